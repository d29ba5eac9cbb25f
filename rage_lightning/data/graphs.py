"""Many undirected graphs packed into a few tensors. A data set and a batch are the same type."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import cumsum, scatter

NODE_FIELDS = ("x", "origin", "loops", "node_number")
EDGE_FIELDS = ("pair_attr", "truth", "ways")


def ranges(starts: Tensor, counts: Tensor) -> Tensor:
    """The concatenation of arange(start, start + count) for each pair."""
    offsets = cumsum(counts)
    size = int(offsets[-1])
    shifts = (starts - offsets[:-1]).repeat_interleave(counts, output_size=size)
    return shifts + torch.arange(size, device=starts.device)


@dataclass(eq=False)
class Graphs:
    """G graphs with N nodes and E undirected edges in all, without self-loops or repeats."""

    x: Tensor  # (N, F)
    pairs: Tensor  # (2, E): smaller node first, sorted
    pair_attr: Tensor  # (E, edge features)
    truth: Tensor  # (E,) whether the edge is in the ground-truth explanation
    node_ptr: Tensor  # (G + 1,) where each graph's nodes start
    edge_ptr: Tensor  # (G + 1,)
    y: Tensor  # (G, targets): class numbers or values, NaN where missing
    rows: Tensor  # (G,) each graph's row in the input
    origin: Tensor  # (N,) each node's number in the input
    # How a PyG graph listed its edges, so that a user's own model can be shown the same.
    ways: Tensor | None = None  # (E, 2) how often from the smaller node, and from the larger
    loops: Tensor | None = None  # (N,) self-loops
    # On node tasks, where each graph is the neighbourhood of one node of a larger graph.
    centre: Tensor | None = None  # (G,) that node, within its graph
    node_number: Tensor | None = None  # (N,) in the larger graph
    whole: Any = None  # the `Balls` that these were taken from

    @classmethod
    def from_edges(
        cls,
        x: Tensor,
        edge_index: Tensor,
        node_counts: Tensor,
        edge_attr: Tensor | None = None,
        truth: Tensor | None = None,
        as_given: bool = False,
    ) -> tuple["Graphs", Tensor]:
        """Pack edges given in any order and direction. Repeats merge, with their mean features.

        Also returns each given edge's place among the packed ones, which is E for a self-loop.
        """
        nodes, (source, target) = len(x), edge_index
        low, high = torch.minimum(source, target), torch.maximum(source, target)
        keys, place = (low * nodes + high).masked_fill(low == high, nodes**2).unique(return_inverse=True)
        keys = keys[keys < nodes**2]
        pairs, edges = torch.stack([keys // nodes, keys % nodes]), len(keys)
        pair_attr, marked = x.new_empty(edges, 0), keys.new_zeros(edges + 1, dtype=torch.bool)
        if edge_attr is not None:
            pair_attr = scatter(edge_attr, place, dim_size=edges + 1, reduce="mean")[:edges]
        if truth is not None:
            marked[place[truth.bool()]] = True
        node_ptr, count = cumsum(node_counts), len(node_counts)
        graphs = cls(
            x=x,
            pairs=pairs,
            pair_attr=pair_attr,
            truth=marked[:edges],
            node_ptr=node_ptr,
            edge_ptr=torch.searchsorted(pairs[0], node_ptr),
            y=x.new_empty(count, 0),
            rows=torch.arange(count, device=x.device),
            origin=torch.arange(nodes, device=x.device),
        )
        if as_given:
            ways = torch.bincount(2 * place + (source > target), minlength=2 * edges + 2)
            graphs.ways = ways.view(-1, 2)[:edges].int()
            graphs.loops = torch.bincount(source[source == target], minlength=nodes).int()
        return graphs, place

    @classmethod
    def concatenate(cls, parts: Sequence["Graphs"]) -> "Graphs":
        def joined(name: str) -> Tensor:
            return torch.cat([getattr(part, name) for part in parts])

        starts = cumsum(torch.tensor([len(part.x) for part in parts]))[:-1]
        return cls(
            **{name: joined(name) for name in ("x", "pair_attr", "truth", "y", "rows", "origin")},
            pairs=torch.cat([p.pairs + start for p, start in zip(parts, starts, strict=True)], 1),
            node_ptr=cumsum(joined("node_counts")),
            edge_ptr=cumsum(joined("edge_counts")),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def node_counts(self) -> Tensor:
        return self.node_ptr.diff()

    @cached_property
    def edge_counts(self) -> Tensor:
        return self.edge_ptr.diff()

    @cached_property
    def batch(self) -> Tensor:
        """(N,) each node's graph."""
        return torch.repeat_interleave(self.node_counts, output_size=len(self.x))

    @cached_property
    def edge_graph(self) -> Tensor:
        """(E,) each undirected edge's graph."""
        return torch.repeat_interleave(self.edge_counts, output_size=len(self.truth))

    @cached_property
    def edge_index(self) -> Tensor:
        """(2, 2E): the pairs, then the pairs reversed."""
        return torch.cat([self.pairs, self.pairs.flip(0)], 1)

    @property
    def edge_attr(self) -> Tensor:
        """(2E, edge features), in the order of `edge_index`."""
        return self.pair_attr.repeat(2, 1)

    @property
    def explained(self) -> Tensor:
        return torch.arange(len(self))

    def sizes(self, index: Tensor) -> Tensor:
        """Of the given graphs, in nodes plus edges."""
        return self.node_counts[index] + self.edge_counts[index]

    def nodes_of(self, index: Tensor) -> Tensor:
        return ranges(self.node_ptr[index], self.node_counts[index])

    def edges_of(self, index: Tensor) -> Tensor:
        """The positions of the given graphs' edges."""
        return ranges(self.edge_ptr[index], self.edge_counts[index])

    def take(self, index: Tensor) -> "Graphs":
        """The graphs at the given positions, in that order."""
        node_counts, edge_counts = self.node_counts[index], self.edge_counts[index]
        nodes, edges = self.nodes_of(index), self.edges_of(index)
        node_ptr = cumsum(node_counts)
        moved = (node_ptr[:-1] - self.node_ptr[index]).repeat_interleave(edge_counts, output_size=len(edges))
        return self.gathered(
            nodes,
            edges,
            pairs=torch.stack([end.index_select(0, edges) for end in self.pairs]) + moved,
            node_ptr=node_ptr,
            edge_ptr=cumsum(edge_counts),
            y=self.y[index],
            rows=self.rows[index],
            centre=None if self.centre is None else self.centre[index],
        )

    def gathered(self, nodes: Tensor | None, edges: Tensor, **structure: Any) -> "Graphs":
        """The fields of the given nodes (None is all) and edges, in a new structure."""
        picked = {
            name: value.index_select(0, index)
            for names, index in ((NODE_FIELDS, nodes), (EDGE_FIELDS, edges))
            for name in names
            if (value := getattr(self, name)) is not None and index is not None
        }
        return self.with_(**picked | structure)

    def part(self, edges: Tensor, nodes: Tensor | None = None) -> "Graphs":
        """The marked edges (E,), and all nodes or the marked ones (N,), which must hold their ends."""
        kept = edges.nonzero()[:, 0]
        pairs = torch.stack([end.index_select(0, kept) for end in self.pairs])
        edge_ptr = torch.searchsorted(kept, self.edge_ptr)
        if nodes is None:
            return self.gathered(None, kept, pairs=pairs, edge_ptr=edge_ptr)
        number = cumsum(nodes.long())
        node_ptr = number[self.node_ptr]
        return self.gathered(
            nodes.nonzero()[:, 0],
            kept,
            pairs=number[pairs],
            node_ptr=node_ptr,
            edge_ptr=edge_ptr,
            centre=None if self.centre is None else number[self.centres] - node_ptr[:-1],
        )

    @property
    def centres(self) -> Tensor:
        """(G,) the explained nodes, among all N."""
        assert self.centre is not None
        return self.node_ptr[:-1] + self.centre

    @cached_property
    def local_node(self) -> Tensor:
        """(N,) each node's place within its graph."""
        return torch.arange(len(self.x), device=self.x.device) - self.node_ptr[self.batch]

    @cached_property
    def local_edge(self) -> Tensor:
        return torch.arange(len(self.truth), device=self.x.device) - self.edge_ptr[self.edge_graph]

    def distances(self, sources: Tensor, limit: int, edges: Tensor | None = None) -> Tensor:
        """(N,) hops from the source nodes, along all or the marked edges. Beyond `limit`, limit + 1."""
        low, high = self.pairs if edges is None else self.pairs[:, edges]
        reached = torch.zeros_like(self.origin, dtype=torch.bool).index_fill_(0, sources, True)
        distance = (~reached).long()
        for _ in range(limit):
            crossing = (reached.index_select(0, low) ^ reached.index_select(0, high)).nonzero()[:, 0]
            if not len(crossing):
                break
            reached[low[crossing]] = reached[high[crossing]] = True
            distance += ~reached
        return distance.masked_fill_(~reached, limit + 1)

    def renumbered(self, number: Tensor) -> "Graphs":
        """One graph, with node i moved to place number[i]."""
        order = number.argsort()
        moved, _ = Graphs.from_edges(
            self.x[order], number[self.pairs], self.node_counts, self.pair_attr, self.truth
        )
        return moved.with_(origin=self.origin[order])

    def with_(self, **changes: Any) -> "Graphs":
        return replace(self, **changes)

    def to(self, device: torch.device | str, **options: Any) -> "Graphs":
        tensors = {field.name: getattr(self, field.name) for field in fields(self)}
        return self.with_(**{k: v.to(device, **options) for k, v in tensors.items() if isinstance(v, Tensor)})
