"""GSAT (Miao et al. 2022): stochastic attention on edges, from the GIN that also predicts."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import MLP
from torch_geometric.utils import scatter

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.baselines.classifiers.layers import node_inputs
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.masks import both_ways, concrete, divergence_from_share, end_vectors
from rage_lightning.nn.networks import Encoder
from rage_lightning.training.explaining import Explaining
from rage_lightning.training.schedule import MAIN, Phase

FIRST_RATE, DECAY_EPOCHS = 0.9, 10


@dataclass(eq=False, repr=False, kw_only=True)
class GSAT(Classifier, Explaining):
    """An epoch is chosen only once the prior rate has reached its floor, if training lasts that long.

    Args:
        final_rate: The floor of the prior rate r, which falls from 0.9 by 0.1 every ten epochs.
        attention: With `nodes` an edge gets the product of its ends, as in the paper's Mutagenicity runs.
    """

    default_epochs = 100

    final_rate: float = 0.5
    attention: Literal["edges", "nodes"] = "edges"
    hidden_channels: int = 64
    num_layers: int = 2

    def build(self) -> None:
        width = self.hidden_channels
        self.first, self.head = nn.Linear(self.inputs, width), nn.Linear(width, self.schema.outputs)
        self.layers = nn.ModuleList(Encoder("gin", width, width, 1) for _ in range(self.num_layers))
        inputs = width if self.attention == "nodes" else 2 * width
        self.extractor = MLP([inputs, 2 * inputs, width, 1], dropout=0.5, norm="instance_norm")

    def plan(self, main_epochs: int) -> list[Phase]:
        settling = round((FIRST_RATE - self.final_rate) * 10) * DECAY_EPOCHS
        return [Phase(MAIN, main_epochs, self.patience, settling, batch_size=self.usual_batch)]

    @property
    def rate(self) -> float:
        return max(self.final_rate, FIRST_RATE - 0.1 * (self.schedule.epoch // DECAY_EPOCHS))

    def _encode(self, graphs: Graphs, weight: Tensor | None) -> Tensor:
        h, bare = self.first(node_inputs(graphs, weight)), graphs.pair_attr[:, :0]
        for layer in self.layers:
            h = F.dropout(layer(graphs.with_(x=h, pair_attr=bare), weight), 0.3, self.training)
        return h

    def _logits(self, graphs: Graphs) -> Tensor:
        """(N,), or (2E,) for each direction of each edge."""
        h = self._encode(graphs, None)
        if self.attention == "nodes":
            return self.extractor(h, graphs.batch, len(graphs))[:, 0]
        return self.extractor(end_vectors(h, graphs), graphs.edge_graph.repeat(2), len(graphs))[:, 0]

    def _on_edges(self, graphs: Graphs, attention: Tensor) -> Tensor:
        return attention[graphs.pairs].prod(0) if self.attention == "nodes" else both_ways(attention)

    def _predict(self, graphs: Graphs, attention: Tensor) -> Tensor:
        return self.head(scatter(self._encode(graphs, attention), graphs.batch, dim_size=len(graphs)))

    def influence(self, graphs: Graphs) -> Tensor:
        return self._on_edges(graphs, self._logits(graphs).sigmoid())

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return self._predict(graphs, self.influence(graphs) * (1 if weight is None else weight))

    def loss(self, graphs: Graphs) -> Tensor:
        drawn = concrete(self._logits(graphs))
        information = divergence_from_share(torch.logit(drawn, 1e-6), self.rate).mean().nan_to_num()
        return (
            self.prediction_loss(graphs, self._predict(graphs, self._on_edges(graphs, drawn))) + information
        )
