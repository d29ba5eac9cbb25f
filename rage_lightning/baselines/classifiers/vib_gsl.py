"""VIB-GSL (Sun et al. 2022): a learned graph, under a variational information bottleneck."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.nn import GCNConv
from torch_geometric.utils import scatter

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.baselines.classifiers.layers import GCNLayers, completed, head, node_inputs
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.masks import concrete

CODE, TEMPERATURE, BETA = 16, 0.05, 1e-5


@dataclass(eq=False, repr=False, kw_only=True)
class VIBGSL(Classifier):
    """The GCN runs on pairs of nodes that are drawn by the likeness of their features.

    Args:
        keep_input_edges: Add the given edges to the learned ones. The reference code discards them.
    """

    default_epochs = 200
    usual_batch = 100

    keep_input_edges: bool = True
    hidden_channels: int = 32
    num_layers: int = 2
    weight_decay: float = 5e-5
    halve_every: int | None = 50

    def build(self) -> None:
        self.codes = head(self.inputs, CODE, CODE, dropout=0)
        self.layers = GCNLayers(self.inputs, self.hidden_channels, max(1, self.num_layers - 1))
        self.last, self.head = (
            GCNConv(self.hidden_channels, 2 * CODE),
            head(CODE, CODE, self.schema.outputs),
        )

    def learned_graph(self, graphs: Graphs, weight: Tensor | None) -> tuple[Graphs, Tensor]:
        x = node_inputs(graphs, weight)
        (complete, real), u = (completed(graphs.with_(x=x, pair_attr=graphs.pair_attr[:, :0])), self.codes(x))
        low, high = (u.index_select(0, end) for end in complete.pairs)
        drawn = concrete((low * high).sum(1).clamp(0.01, 0.99).logit(), float(self.training), TEMPERATURE)
        drawn = drawn * (drawn > 0.5)
        if self.keep_input_edges:
            drawn = drawn.index_add(0, real, self.influence(graphs) if weight is None else weight)
        return complete.part(drawn > 0), drawn[drawn > 0]

    def encode(self, graphs: Graphs, weight: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The mean and standard deviation of each graph's code."""
        learned, z = self.learned_graph(graphs, weight)
        h = self.last(self.layers(learned, z)[-1], learned.edge_index, z.repeat(2))
        mean, spread = scatter(h, graphs.batch, dim_size=len(graphs), reduce="mean").chunk(2, 1)
        return mean, F.softplus(spread - CODE)

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return self.head(self.encode(graphs, weight)[0])

    def loss(self, graphs: Graphs) -> Tensor:
        mean, deviation = self.encode(graphs)
        divergence = ((mean**2 + deviation**2 - 1) / 2 - deviation.clamp(min=1e-30).log()).sum(1).mean()
        return (
            self.prediction_loss(graphs, self.head(mean + deviation * torch.randn_like(mean)))
            + BETA * divergence
        )
