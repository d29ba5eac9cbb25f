"""Synthetic node-classification graphs with a known explanation (Ying et al. 2019)."""

from collections.abc import Callable

import numpy as np
import torch

from rage_lightning.data.corpus import Corpus, labelled
from rage_lightning.data.generators import HOUSE, Edges, Random, barabasi_albert, cycle, shifted
from rage_lightning.data.graphs import Graphs

GRID: Edges = [(i, i + 1) for i in range(9) if i % 3 < 2] + [(i, i + 3) for i in range(6)]
TREE: Edges = [((child - 1) // 2, child) for child in range(1, 511)]
FEATURES = 10
# Node features, the other edges, the motifs' edges, classes, and the nodes to explain.
Planted = tuple[np.ndarray, Edges, Edges, np.ndarray, range]


def _random_edges(count: int, nodes: int, random: Random) -> Edges:
    return [(int(a), int(b)) for a, b in random.integers(nodes, size=(count, 2))]


def _plant(
    base: Edges, motif: Edges, roles: list[int], count: int, extra: int, random: Random
) -> tuple[np.ndarray, Edges, Edges, np.ndarray]:
    """`count` motifs hang by their first node from evenly spaced nodes of the base, of class 0."""
    size = max(map(max, base)) + 1
    starts = range(size, size + count * len(roles), len(roles))
    links = [(i * (size // count), start) for i, start in enumerate(starts)]
    motifs = [edge for start in starts for edge in shifted(motif, start)]
    y = np.array([0] * size + roles * count)
    return (np.ones((len(y), FEATURES)), base + links + _random_edges(extra, len(y), random), motifs, y)


def ba_shapes(random: Random) -> Planted:
    base = barabasi_albert(300, 5, random)
    return *_plant(base, HOUSE, [1, 1, 2, 2, 3], 80, 20, random), range(400, 700, 5)


def ba_community(random: Random) -> Planted:
    """Two BA-Shapes, told apart by two of their ten Gaussian features."""
    (_, edges, motifs, y, explained), (_, edges_2, motifs_2, y_2, _) = (ba_shapes(random), ba_shapes(random))
    size = len(y)
    bridges = [(a, b + size) for a, b in _random_edges(350, size, random)]
    x = random.normal(size=(2 * size, FEATURES))
    x[:, -2:] = x[:, -2:] / 2 + np.repeat([-1, 1], size)[:, None]
    others = edges + shifted(edges_2, size) + bridges
    return x, others, motifs + shifted(motifs_2, size), np.r_[y, y_2 + 4], explained


def tree_cycles(random: Random) -> Planted:
    return *_plant(TREE, cycle(6), [1] * 6, 60, 41, random), range(511, 871, 6)


def tree_grid(random: Random) -> Planted:
    return *_plant(TREE, GRID, [1] * 9, 80, 15, random), range(511, 800)


GENERATORS: dict[str, Callable[[Random], Planted]] = {
    generator.__name__: generator for generator in (ba_shapes, ba_community, tree_cycles, tree_grid)
}


def generate(name: str, seed: int) -> Corpus:
    x, others, motifs, y, explained = GENERATORS[name](np.random.default_rng(seed))
    edges = torch.tensor(others + motifs).T
    truth = torch.arange(edges.size(1)) >= len(others)
    graph, _ = Graphs.from_edges(torch.from_numpy(x).float(), edges, torch.tensor([len(x)]), truth=truth)
    return labelled(name, graph, y, explained=list(explained))
