"""The control that every explainer must beat."""

from dataclasses import dataclass

from torch import Tensor

from rage_lightning.baselines.explainers.base import EdgeScorer
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import mix, uniform
from rage_lightning.targets.base import Seen


@dataclass(eq=False, repr=False, kw_only=True)
class RandomExplainer(EdgeScorer):
    """Uniform scores, fixed by the seed and by each graph's row and number of edges."""

    def mask(self, graphs: Graphs, seen: Seen) -> Tensor:
        keys = mix(mix(graphs.rows + 1) + graphs.edge_counts) + self.schedule.seed % 2**32
        return uniform(keys[graphs.edge_graph], graphs.local_edge)
