"""RCExplainer (Bajaj et al. 2021): the kept edges stay in the decision region, and the rest leave it."""

from dataclasses import dataclass

from torch import Tensor

from rage_lightning.baselines.explainers.base import LearnedScorer, margins, per_graph
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.masks import both_ways
from rage_lightning.targets.base import Seen


def region_losses(full: Tensor, kept: Tensor, removed: Tensor) -> tuple[Tensor, Tensor]:
    """The same-side and opposite-side losses (G,), from the boundaries' values (G, boundaries)."""
    return (-full * kept).sigmoid().mean(1), (full * removed).sigmoid().amin(1)


@dataclass(eq=False, repr=False, kw_only=True)
class RCExplainer(LearnedScorer):
    """The region's boundaries are the logit differences. Under a linear head they are exact.

    Args:
        factual: Lambda, the weight of the same-side loss. The opposite-side loss gets the rest.
        size_weight: Of the mask's sum.
    """

    factual: float = 0.1
    size_weight: float = 0.003
    temperatures: tuple[float, float] = (0.5, 5.0)

    def losses(self, graphs: Graphs, seen: Seen) -> Tensor:
        mask = self.draw(self.edge_inputs(graphs, seen))
        outputs = (seen.out, self.model(graphs, both_ways(mask)), self.model(graphs, 1 - both_ways(mask)))
        same, opposite = region_losses(*(margins(out, seen.out).flatten(1) for out in outputs))
        return (
            self.factual * same
            + (1 - self.factual) * opposite
            + self.size_weight * per_graph(mask, graphs, "sum")
        )
