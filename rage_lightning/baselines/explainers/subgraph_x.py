"""SubgraphX (Yuan et al. 2021): a tree search for the subgraph with the highest Shapley value."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from rage_lightning.baselines.explainers.base import EdgeScorer
from rage_lightning.baselines.search import as_masks, best_states, tree_search, with_only
from rage_lightning.data.batches import EVALUATION_SIZE
from rage_lightning.data.graphs import Graphs
from rage_lightning.targets.base import Seen

RADIUS, VOTERS = 3, 20


def shapley(value: Callable[[Tensor], Tensor], graph: Graphs, members: Tensor, ranks: Tensor) -> Tensor:
    """The Shapley value of the `members` (N,) as one player, among the nodes near them.

    `ranks` (orderings, N + 1) gives each node's turn, and last the subgraph's. Far nodes are always present.
    """
    near = graph.distances(members.nonzero()[:, 0], RADIUS) <= RADIUS
    before = ~members & (~near | (ranks[:, :-1] < ranks[:, -1:]))
    with_it, without = value(torch.cat([before | members, before])).chunk(2)
    return (with_it - without).mean()


@dataclass(eq=False, repr=False, kw_only=True)
class SubgraphX(EdgeScorer):
    """An edge's influence is the share of the 20 best subgraphs that hold it.

    Args:
        rollouts: Of the search.
        orderings: For each Shapley value.
        max_nodes: Of a subgraph that may be chosen.
    """

    rollouts: int = 20
    orderings: int = 100
    max_nodes: int = 15

    def _explain_one(self, graph: Graphs, original: Tensor) -> Tensor:
        ranks = torch.rand(self.orderings, len(graph.x) + 1, generator=torch.Generator().manual_seed(0)).to(
            graph.x
        )

        def value(masks: Tensor) -> Tensor:
            pieces = masks.split(max(1, EVALUATION_SIZE // len(graph.x)))
            out = torch.cat([self.model(with_only(graph, piece)) for piece in pieces])[:, 0]
            return (
                out.softmax(-1)[:, original[0].argmax()] if out.size(1) > 1 else -(out - original)[:, 0].abs()
            )

        def score(states: Tensor) -> Tensor:
            return torch.stack([shapley(value, graph, members, ranks) for members in states])

        scores = tree_search(
            graph, score, self.rollouts, exploration=10, children=14, leaf_size=min(5, self.max_nodes)
        )
        return (
            as_masks(best_states(scores, self.max_nodes, VOTERS), graph)[:, graph.pairs]
            .all(1)
            .float()
            .mean(0)
        )

    def mask(self, graphs: Graphs, seen: Seen) -> Tensor:
        singles = torch.arange(len(graphs), device=graphs.x.device)[:, None]
        return torch.cat(
            [self._explain_one(graphs.take(one), out) for one, out in zip(singles, seen.out, strict=True)]
        )
