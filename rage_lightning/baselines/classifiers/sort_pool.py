"""SortPool (Zhang et al. 2018), with the linear head that the RAGE paper gives it."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch_geometric.nn import SortAggregation

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.networks import Encoder


@dataclass(eq=False, repr=False, kw_only=True)
class SortPool(Classifier):
    """Keeps the k nodes with the largest last channel; 60% of the training graphs have more than k."""

    def build(self) -> None:
        counts = self.schema.node_counts.sort().values
        kept = max(1, int(counts[int(0.4 * len(counts))]) - 1)
        self.encoder = Encoder("gcn", self.inputs, self.hidden_channels, self.num_layers)
        self.pool, self.head = (
            SortAggregation(kept),
            nn.Linear(kept * self.hidden_channels, self.schema.outputs),
        )

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return self.head(self.pool(self.encoder(graphs, weight), graphs.batch))
