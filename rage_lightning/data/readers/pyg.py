"""Graphs held in memory as PyG objects."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import cumsum

from rage_lightning.data.corpus import Corpus, numbered_table
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.splits import PARTS, UNUSED
from rage_lightning.errors import InputError

PyGGraphs: TypeAlias = Data | Iterable[Data]


def as_list(graphs: PyGGraphs | str | Iterable[str]) -> list[Any]:
    if isinstance(graphs, Batch):
        return graphs.to_data_list()
    return [graphs] if isinstance(graphs, Data | str) else list(graphs)


def edges_of(graph: Data) -> Tensor:
    edge_index = graph.edge_index
    return torch.empty(2, 0, dtype=torch.long) if edge_index is None else edge_index


def _stacked(graphs: list[dict[str, Any]], key: str, counts: list[int]) -> Tensor | None:
    """A per-node or per-edge attribute of all graphs, as one float matrix."""
    values: list[tuple[int, Any]] = [(i, graph.get(key)) for i, graph in enumerate(graphs) if counts[i]]
    if all(value is None for _, value in values):
        return None
    shape = next(value.shape[1:] for _, value in values if value is not None)
    for i, value in values:
        if value is None or value.shape != (counts[i], *shape):
            found = "missing" if value is None else f"of shape {tuple(value.shape)}"
            raise InputError(f"Graph {i}: {key} is {found}, but should be {(counts[i], *shape)}.")
    matrix = (
        torch.cat([value for _, value in values]).detach().cpu().float().reshape(sum(counts), shape.numel())
    )
    _refuse(~matrix.isfinite().all(1), counts, f"{key} holds NaN or infinity")
    return matrix


def _refuse(faulty: Tensor, counts: list[int], fault: str) -> None:
    if faulty.any():
        graph = torch.repeat_interleave(torch.tensor(counts))[faulty][0]
        raise InputError(f"Graph {graph}: {fault}.")


def pack(graphs: list[Data]) -> tuple[Graphs, Tensor]:
    """See `Graphs.from_edges`. `edge_weight` becomes an edge feature; `edge_mask` is the truth."""
    if not all(isinstance(graph, Data) for graph in graphs):
        raise InputError("Graphs must be torch_geometric.data.Data objects, in a list or a dataset.")
    edges = [edges_of(graph) for graph in graphs]
    nodes, edge_counts = [graph.num_nodes or 0 for graph in graphs], [e.size(1) for e in edges]
    if not graphs or 0 in nodes:
        raise InputError(f"Graph {nodes.index(0)} has no nodes." if graphs else "There are no graphs.")
    node_counts, edge_index = torch.tensor(nodes), torch.cat(edges, 1).long().cpu()
    owner = torch.repeat_interleave(torch.tensor(edge_counts))
    outside = ((edge_index < 0) | (edge_index >= node_counts[owner])).any(0)
    _refuse(outside, edge_counts, "edge_index names a node that the graph does not have")
    plain = [graph.to_dict() for graph in graphs]  # far quicker to ask
    x = _stacked(plain, "x", nodes)
    attributes = [_stacked(plain, key, edge_counts) for key in ("edge_attr", "edge_weight")]
    given = [matrix for matrix in attributes if matrix is not None]
    truth = _stacked(plain, "edge_mask", edge_counts)
    return Graphs.from_edges(
        torch.empty(sum(nodes), 0) if x is None else x,
        edge_index + cumsum(node_counts)[owner],
        node_counts,
        torch.cat(given, 1) if given else None,
        None if truth is None else truth[:, 0],
        as_given=True,
    )


def label_corpus(graphs: Graphs, y: Tensor) -> Corpus:
    """Labels (rows, targets): whole-number types are classes, as are floats that are all 0 or 1."""
    known = y[~y.isnan()]
    are_classes = not y.is_floating_point() or bool(((known == 0) | (known == 1)).all())
    names = ["y"] if y.size(1) == 1 else [f"y{k}" for k in range(y.size(1))]
    columns = {
        name: ["" if v != v else str(v) for v in y[:, k].double().tolist()] for k, name in enumerate(names)
    }
    return Corpus(
        "graphs",
        graphs,
        numbered_table(**columns).reindex(range(1, len(y) + 1)),
        targets=names,
        task="classification" if are_classes else "regression",
        positive_label=str(float(known.max())) if known.numel() else None,
    )


def read_pyg(source: PyGGraphs) -> Corpus:
    graphs = as_list(source)
    packed, _ = pack(graphs)
    labels = [torch.as_tensor([] if g.y is None else g.y).detach().cpu().flatten() for g in graphs]
    for i, y in enumerate(labels):
        if len(y) != len(labels[0]):
            raise InputError(f"Graph {i} has {len(y)} labels in y, but graph 0 has {len(labels[0])}.")
    return label_corpus(packed, torch.stack(labels))


def read_pyg_nodes(source: PyGGraphs) -> Corpus:
    graphs = as_list(source)
    packed, _ = pack(graphs)
    graph, nodes = graphs[0], len(packed.x)
    y = torch.empty(nodes, 0) if graph.y is None else graph.y.detach().cpu()
    if len(graphs) > 1 or len(y) != nodes:
        raise InputError("NodeDataModule takes one graph, whose y, if it has one, has a row for each node.")
    corpus = label_corpus(packed, y.reshape(nodes, y.shape[1:].numel()))
    if "train_mask" in graph:
        parts = np.full(nodes, UNUSED, dtype=object)
        for part in PARTS:
            if (mask := graph.get(f"{part}_mask")) is not None:
                parts[mask.reshape(nodes, -1)[:, 0].cpu().numpy().astype(bool)] = part
        corpus.table["split"], corpus.split_column = parts, "split"
    return corpus
