"""Synthetic graph-classification sets with a known explanation."""

from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from rage_lightning.data.corpus import Corpus, labelled
from rage_lightning.data.graphs import Graphs

Edges = list[tuple[int, int]]
Random = np.random.Generator
# A graph's node features, its edges, and how many of the last edges are the ground truth.
Sample = tuple[np.ndarray, Edges, int]


def cycle(length: int) -> Edges:
    return [(i, (i + 1) % length) for i in range(length)]


HOUSE: Edges = [*cycle(4), (0, 4), (1, 4)]


def shifted(edges: Iterable[tuple[int, int]], by: int) -> Edges:
    return [(a + by, b + by) for a, b in edges]


def barabasi_albert(nodes: int, links: int, random: Random) -> Edges:
    """Written out, because a checkpoint must find the same graphs under any NetworkX version."""
    edges = [(i, links) for i in range(links)]
    ends = [end for edge in edges for end in edge]
    for node in range(links + 1, nodes):
        chosen: set[int] = set()
        while len(chosen) < links:
            chosen.add(ends[int(random.integers(len(ends)))])
        edges += [(old, node) for old in sorted(chosen)]
        ends += [*sorted(chosen), *[node] * links]
    return edges


def _corpus(name: str, count: int, seed: int, sample: Callable[[int, Random], Sample]) -> Corpus:
    """Alternating classes 0 and 1."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    features, edges, truth, start = [], [], [], 0
    for label in labels:
        x, own, true_edges = sample(int(label), random)
        features.append(x)
        edges.append(np.array(own) + start)
        truth.append(np.arange(len(own)) >= len(own) - true_edges)
        start += len(x)
    graphs, _ = Graphs.from_edges(
        torch.from_numpy(np.concatenate(features)).float(),
        torch.from_numpy(np.concatenate(edges)).T,
        torch.tensor([len(x) for x in features]),
        truth=torch.from_numpy(np.concatenate(truth)),
    )
    return labelled(name, graphs, labels)


def demo(count: int | None, seed: int) -> Corpus:
    """Trees of four node colours. Class 1 has a ring of colours 2 and 3; class 0 has them as leaves."""

    def sample(label: int, random: Random) -> Sample:
        size = int(random.integers(15, 30))
        colours = np.r_[random.integers(2, size=size), 2, 3, 2, 3]
        hosts = random.integers(size, size=1 if label else 4)
        ring = shifted(cycle(4), size) if label else []
        attachments = [(int(host), size + i) for i, host in enumerate(hosts)]
        return (np.eye(4)[colours], [*barabasi_albert(size, 1, random), *attachments, *ring], len(ring))

    return _corpus("demo", count or 600, seed, sample)


def ba_2motifs(count: int | None, seed: int) -> Corpus:
    """Luo et al. 2020: a 20-node tree with a five-cycle (class 0) or a house (class 1)."""

    def sample(label: int, random: Random) -> Sample:
        motif = shifted(HOUSE if label else cycle(5), 20)
        edges = [*barabasi_albert(20, 1, random), (int(random.integers(20)), 20), *motif]
        return np.full((25, 10), 0.1), edges, len(motif)

    return _corpus("ba_2motifs", count or 1000, seed, sample)


def planted_clique(count: int | None, seed: int, clique_size: int) -> Corpus:
    """ER(100, 0.1), with a clique in class 1.

    The first `count` graphs (the paper's 100) train and validate, and ten times as many test.
    """
    possible, count = np.transpose(np.triu_indices(100, 1)), count or 100

    def sample(label: int, random: Random) -> Sample:
        edges = possible[random.random(len(possible)) < 0.1].tolist()
        clique = list(combinations(random.choice(100, clique_size * label, replace=False), 2))
        return np.empty((100, 0)), [*edges, *clique], len(clique)

    corpus = _corpus(f"planted_clique_{clique_size}", 11 * count, seed, sample)
    sizes = [count - count // 5, count // 5, 10 * count]
    corpus.table["split"], corpus.split_column = np.repeat(["train", "val", "test"], sizes), "split"
    return corpus


def add_random_edges(graphs: Graphs, count: int, seed: int) -> Graphs:
    """RAGE's noisy sets: `count` new edges in each graph, or as many as it has room for."""
    random, added = np.random.default_rng(seed), []
    edges = graphs.pairs.split(graphs.edge_counts.tolist(), 1)
    for start, nodes, own in zip(graphs.node_ptr.tolist(), graphs.node_counts.tolist(), edges, strict=False):
        present = set(map(tuple, own.T.tolist()))
        wanted = min(len(present) + count, nodes * (nodes - 1) // 2)
        while len(present) < wanted:
            a, b = sorted((random.integers(nodes, size=2) + start).tolist())
            if a != b and (a, b) not in present:
                present.add((a, b))
                added.append((a, b))
    donors = torch.from_numpy(random.integers(len(graphs.truth), size=len(added)))
    return with_added_edges(graphs, torch.tensor(added, dtype=torch.long).view(-1, 2).T, donors)[0]


def with_added_edges(graphs: Graphs, pairs: Tensor, donors: Tensor) -> tuple[Graphs, Tensor]:
    """The graphs with more edges (2, A), and where their own edges (E,) now lie.

    A new edge takes the features of an existing one, its donor (A,), so that they do not give it away.
    """
    noisy, place = Graphs.from_edges(
        graphs.x,
        torch.cat([graphs.pairs, pairs], 1),
        graphs.node_counts,
        torch.cat([graphs.pair_attr, graphs.pair_attr[donors]]),
        torch.cat([graphs.truth, graphs.truth.new_zeros(len(donors))]),
    )
    return noisy.with_(y=graphs.y, rows=graphs.rows, origin=graphs.origin), place[: len(graphs.truth)]
