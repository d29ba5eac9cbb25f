"""CF2 (Tan et al. 2022): a mask that is sufficient (factual) and necessary (counterfactual)."""

from dataclasses import dataclass

from torch import Tensor

from rage_lightning.baselines.explainers.base import EdgeScorer, margins, optimise_masks, per_graph
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.masks import both_ways
from rage_lightning.targets.base import Seen

MARGIN = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class CF2(EdgeScorer):
    """A mask that is optimised for each instance.

    Args:
        lr: Adam's learning rate.
        steps: Adam's steps.
        strength: Lambda, the weight of the two hinge losses against the mask's sum.
        factual: Alpha, the factual loss's share of that.
    """

    lr: float = 0.05
    steps: int = 500
    strength: float = 500.0
    factual: float = 0.6

    def loss(self, graphs: Graphs, mask: Tensor, original: Tensor) -> Tensor:
        weight = both_ways(mask)
        kept, removed = (
            margins(self.model(graphs, w).softmax(-1), original).amin(-1) for w in (weight, 1 - weight)
        )
        hinges = self.factual * (MARGIN - kept).relu() + (1 - self.factual) * (MARGIN + removed).relu()
        return per_graph(mask, graphs, "sum") + self.strength * hinges.mean(1)

    def mask(self, graphs: Graphs, seen: Seen) -> Tensor:
        return optimise_masks(graphs, seen.out, self.loss, 1.0, self.lr, self.steps)
