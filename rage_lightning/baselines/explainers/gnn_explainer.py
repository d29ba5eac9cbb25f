"""GNNExplainer (Ying et al. 2019), with PyG's loss and defaults, for a whole batch at once."""

from dataclasses import dataclass

from torch import Tensor

from rage_lightning.baselines.explainers.base import EdgeScorer, disagreement, optimise_masks, per_graph
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.masks import both_ways, entropy
from rage_lightning.targets.base import Seen, Target


def mask_loss(
    target: Target, graphs: Graphs, mask: Tensor, original: Tensor, size: float, sharpness: float
) -> Tensor:
    """(G,) for a mask (2E,): disagreement, plus its sum and its mean entropy."""
    penalty = size * per_graph(mask, graphs, "sum") + sharpness * per_graph(entropy(mask), graphs, "mean")
    return disagreement(target(graphs, both_ways(mask)), original) + penalty


@dataclass(eq=False, repr=False, kw_only=True)
class GNNExplainer(EdgeScorer):
    """A mask that is optimised for each instance.

    Args:
        lr: Adam's learning rate.
        steps: Adam's steps.
        size_weight: Of the mask's sum.
        entropy_weight: Of its mean entropy.
    """

    lr: float = 0.01
    steps: int = 100
    size_weight: float = 0.005
    entropy_weight: float = 1.0

    def mask(self, graphs: Graphs, seen: Seen) -> Tensor:
        def loss(graphs: Graphs, mask: Tensor, original: Tensor) -> Tensor:
            return mask_loss(self.model, graphs, mask, original, self.size_weight, self.entropy_weight)

        return optimise_masks(graphs, seen.out, loss, 0.0, self.lr, self.steps)
