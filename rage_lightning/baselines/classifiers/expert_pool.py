"""ExpertPool (Li et al. 2019): attention over a graph's nodes, averaged over experts."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.networks import Encoder


@dataclass(eq=False, repr=False, kw_only=True)
class ExpertPool(Classifier):
    """Attention pooling.

    Args:
        experts: The number of attention heads.
    """

    experts: int = 1

    def build(self) -> None:
        width = self.hidden_channels
        self.encoder = Encoder("gcn", self.inputs, width, self.num_layers)
        self.score = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, self.experts))
        self.head = nn.Linear(width, self.schema.outputs)

    def attention(self, h: Tensor, batch: Tensor) -> Tensor:
        return softmax(self.score(h), batch).mean(1, keepdim=True)

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        h = self.encoder(graphs, weight)
        return self.head(scatter(h * self.attention(h, graphs.batch), graphs.batch, dim_size=len(graphs)))
