"""The instances of a node task: each node's k-hop neighbourhood, cut out when it is asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import cumsum

from rage_lightning.data.graphs import Graphs, ranges
from rage_lightning.errors import InputError

MAX_BALL_NODES = 200_000


def node_numbers(given: Any, nodes: int) -> Tensor:
    """Node numbers, from one number, several, or a mask."""
    try:
        index = torch.as_tensor(given).cpu().reshape(-1)
    except (TypeError, ValueError) as error:
        raise InputError("This graph's nodes have no names. Give their numbers.") from error
    index = index.nonzero()[:, 0] if index.dtype == torch.bool else index
    if not len(index) or index.is_floating_point() or index.min() < 0 or index.max() >= nodes:
        raise InputError(f"The nodes to explain must be one or more numbers from 0 to {nodes - 1}.")
    return index.long()


@dataclass(eq=False)
class Balls:
    """Instance i is node i of one graph. The work follows the neighbourhood's size alone."""

    graph: Graphs  # its `y` has a row for each node
    hops: int
    explained: Tensor  # the nodes that will be asked for

    def __len__(self) -> int:
        return len(self.graph.x)

    @cached_property
    def _adjacency(self) -> tuple[Tensor, Tensor, Tensor]:
        """Where each node's neighbours start, the neighbours, and where its pairs start."""
        (low, high), nodes = self.graph.pairs, len(self)
        source = torch.cat([low, high])
        neighbours = torch.cat([high, low])[source.argsort()]
        return (cumsum(source.bincount(minlength=nodes)), neighbours, cumsum(low.bincount(minlength=nodes)))

    @cached_property
    def _size_bounds(self) -> Tensor:
        """The number of walks, which bounds the nodes plus edges of a ball up to a small factor."""
        (low, high), walks = self.graph.pairs, torch.ones(len(self))
        for _ in range(self.hops):
            walks = torch.ones(len(self)).index_add_(0, low, walks[high]).index_add_(0, high, walks[low])
        return walks.clamp(max=len(self) + len(low)).long()

    def sizes(self, index: Tensor) -> Tensor:
        return self._size_bounds[index]

    def _reach(self, keys: Tensor, hops: int) -> Tensor:
        """Sorted keys (instance * nodes + node) of all that lies within `hops` of the given ones."""
        (starts, neighbours, _), nodes, frontier = self._adjacency, len(self), keys
        for _hop in range(hops):
            node = frontier % nodes
            degree = starts[node + 1] - starts[node]
            met = (frontier - node).repeat_interleave(degree) + neighbours[ranges(starts[node], degree)]
            met = met.unique()
            frontier = met[~torch.isin(met, keys, assume_unique=True)]
            keys = torch.cat([keys, frontier])
        return keys.sort().values

    def surroundings(self, hops: int) -> Graphs:
        """The one subgraph that holds all nodes within `hops` of an explained node."""
        near = self._reach(self.explained.unique(), hops)
        inside = torch.zeros(len(self), dtype=torch.bool).index_fill_(0, near, True)
        whole = self.graph.with_(origin=torch.arange(len(self)))
        return whole.part(inside[whole.pairs].all(0), inside)

    @cached_property
    def _pair_keys(self) -> Tensor:
        return self.graph.pairs[0] * len(self) + self.graph.pairs[1]

    def pair_numbers(self, balls: Graphs) -> Tensor:
        """Which of the graph's pairs each edge of these balls is."""
        assert balls.node_number is not None
        low, high = balls.node_number[balls.pairs]
        return torch.searchsorted(self._pair_keys, low * len(self) + high)

    def take(self, index: Tensor) -> Graphs:
        """The induced balls. Their nodes keep their order, and `node_number` says which they are."""
        graph, nodes, starts = self.graph, len(self), self._adjacency[2]
        first = torch.arange(len(index) + 1) * nodes
        keys = self._reach(first[:-1] + index, self.hops)
        node, node_ptr = keys % nodes, torch.searchsorted(keys, first)
        if len(index) and node_ptr.diff().max() > MAX_BALL_NODES:
            raise InputError(
                f"A {self.hops}-hop neighbourhood has over {MAX_BALL_NODES:,} nodes. Lower --model.hops."
            )
        count = starts[node + 1] - starts[node]
        edges, low = ranges(starts[node], count), torch.repeat_interleave(count)
        wanted = (keys - node)[low] + graph.pairs[1, edges]
        high = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        inside = keys[high] == wanted
        pairs = torch.stack([low[inside], high[inside]])
        return graph.gathered(
            node,
            edges[inside],
            pairs=pairs,
            node_ptr=node_ptr,
            edge_ptr=torch.searchsorted(pairs[0], node_ptr),
            y=graph.y[index],
            rows=index,
            centre=torch.searchsorted(keys, first[:-1] + index) - node_ptr[:-1],
            node_number=node,
            whole=self,
        )
