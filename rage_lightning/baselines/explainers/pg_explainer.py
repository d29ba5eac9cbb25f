"""PGExplainer (Luo et al. 2020): GNNExplainer's loss, for one network that serves all instances."""

from dataclasses import dataclass

from torch import Tensor

from rage_lightning.baselines.explainers.base import LearnedScorer
from rage_lightning.baselines.explainers.gnn_explainer import mask_loss
from rage_lightning.data.graphs import Graphs
from rage_lightning.targets.base import Seen


@dataclass(eq=False, repr=False, kw_only=True)
class PGExplainer(LearnedScorer):
    """A learned edge scorer.

    Args:
        size_weight: Of the mask's sum.
        entropy_weight: Of its mean entropy.
    """

    size_weight: float = 0.005
    entropy_weight: float = 0.1
    lr: float = 3e-3

    def losses(self, graphs: Graphs, seen: Seen) -> Tensor:
        mask = self.draw(self.edge_inputs(graphs, seen))
        return mask_loss(self.model, graphs, mask, seen.out, self.size_weight, self.entropy_weight)
