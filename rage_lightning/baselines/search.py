"""Monte-Carlo tree search over the connected subgraphs of one graph, for SubgraphX and ProtGNN."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from rage_lightning.data.graphs import Graphs

Nodes = frozenset[int]


def as_masks(sets: list[Nodes], graph: Graphs) -> Tensor:
    """(sets, N) membership."""
    masks = torch.zeros(len(sets), len(graph.x), dtype=torch.bool)
    for mask, nodes in zip(masks, sets, strict=True):
        mask[list(nodes)] = True
    return masks.to(graph.x.device)


def with_only(graph: Graphs, masks: Tensor) -> Graphs:
    """A copy of the graph for each row of `masks`, in which the other nodes' features are zero."""
    copies = graph.take(graph.rows.new_zeros(len(masks)))
    kept = masks.flatten()
    return copies.with_(
        x=copies.x * kept[:, None], pair_attr=copies.pair_attr * kept[copies.pairs].all(0)[:, None]
    )


def _pieces(nodes: Nodes, neighbours: list[set[int]]) -> Iterator[Nodes]:
    """The connected components among `nodes`. NetworkX's subgraph views would take most of a search."""
    left = set(nodes)
    while left:
        piece = [min(left)]
        left.remove(piece[0])
        for node in piece:
            piece += (met := neighbours[node] & left)
            left -= met
        yield frozenset(piece)


def tree_search(
    graph: Graphs,
    score: Callable[[Tensor], Tensor],
    rollouts: int,
    exploration: float,
    children: int,
    leaf_size: int,
) -> dict[Nodes, float]:
    """The score of every state that was met. `score` takes membership masks (states, N).

    A move deletes a node of low degree, and keeps the largest piece (on node tasks, the centre's).
    """
    root, centre = frozenset(range(len(graph.x))), None if graph.centre is None else int(graph.centre)
    neighbours: list[set[int]] = [set() for _ in root]
    for source, target in graph.edge_index.T.tolist():
        neighbours[source].add(target)
    scores = {root: float(score(as_masks([root], graph)))}
    below: dict[Nodes, list[Nodes]] = {}
    visits, total = Counter[Nodes](), defaultdict[Nodes, float](float)

    def without(state: Nodes, node: int) -> Nodes:
        pieces = _pieces(state - {node}, neighbours)
        return max(pieces, key=lambda piece: (centre in piece, len(piece)))

    def expand(state: Nodes) -> list[Nodes]:
        removable = sorted(state - {centre}, key=lambda node: (len(state & neighbours[node]), node))
        found = list(dict.fromkeys(without(state, node) for node in removable[:children]))
        if new := [child for child in found if child not in scores]:
            scores.update(zip(new, score(as_masks(new, graph)).tolist(), strict=True))
        return found

    def promise(child: Nodes, siblings: int) -> float:
        bonus = exploration * scores[child] * math.sqrt(siblings) / (1 + visits[child])
        return total[child] / max(visits[child], 1) + bonus

    for _ in range(rollouts):
        path = [root]
        while len(state := path[-1]) > leaf_size:
            options = below[state] = below.get(state) or expand(state)
            siblings = sum(visits[child] for child in options)
            path.append(max(options, key=lambda child: (promise(child, siblings), scores[child])))
        for state in path:
            visits[state] += 1
            total[state] += scores[path[-1]]
    return scores


def best_states(scores: dict[Nodes, float], max_nodes: int, count: int) -> list[Nodes]:
    return sorted((state for state in scores if len(state) <= max_nodes), key=lambda state: -scores[state])[
        :count
    ]
