"""Node features that describe a graph's shape."""

import numba
import numpy as np
import torch
from torch import Tensor

from rage_lightning.data.graphs import Graphs

TRUSS_LEVELS = 4
MAX_PEELINGS = 20  # a long mesh loses one layer each time, which would take quadratic time


def degrees(graphs: Graphs) -> Tensor:
    return torch.bincount(graphs.pairs.flatten(), minlength=len(graphs.x))


def structural_features(graphs: Graphs) -> Tensor:
    """(N, 7): log degree, log triangles, clustering, and membership of the 3- to 6-truss.

    Message passing cannot count triangles. The k-truss is the largest subgraph in which every
    edge lies in k - 2 triangles.
    """
    degree, nodes = degrees(graphs).cpu().numpy(), len(graphs.x)
    # Pointing each edge at its busier end bounds the work by E^1.5, whatever the hubs.
    a, b = graphs.pairs.cpu().numpy()
    source, target = np.where(degree[a] > degree[b], [b, a], [a, b])
    order = source.argsort(kind="stable")
    source, target = source[order], target[order]

    def per_node(per_edge: np.ndarray) -> np.ndarray:
        return np.bincount(source, per_edge, nodes) + np.bincount(target, per_edge, nodes)

    support = _triangles_per_edge(source, target, nodes)
    triangles = per_node(support) / 2
    clustering = 2 * triangles / np.maximum(degree * (degree - 1), 1)
    columns = [np.log1p(degree), np.log1p(triangles), clustering]
    for needed in range(1, TRUSS_LEVELS + 1):
        for _ in range(MAX_PEELINGS):
            if (holds := support >= needed).all():
                break
            source, target = source[holds], target[holds]
            support = _triangles_per_edge(source, target, nodes)
        columns.append(per_node(support >= needed) > 0)
    return torch.from_numpy(np.stack(columns, 1)).to(graphs.x)


@numba.njit(cache=True)
def _triangles_per_edge(source: np.ndarray, target: np.ndarray, nodes: int) -> np.ndarray:
    """For acyclically directed edges that are sorted by source."""
    starts = np.searchsorted(source, np.arange(nodes + 1))
    support, edge_to = np.zeros(len(source)), np.full(nodes, -1)
    for u in range(nodes):
        for uv in range(starts[u], starts[u + 1]):
            edge_to[target[uv]] = uv
        for uv in range(starts[u], starts[u + 1]):
            for vw in range(starts[target[uv]], starts[target[uv] + 1]):
                uw = edge_to[target[vw]]
                if uw >= starts[u]:
                    support[uv] += 1
                    support[vw] += 1
                    support[uw] += 1
    return support
