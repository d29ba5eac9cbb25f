"""GCN, GAT and GIN in the stack that the RAGE paper gives them: 3 x 20, batch norm, max pooling."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.backbones import BUILT_IN, Backbone, backbone_name
from rage_lightning.nn.networks import GraphPredictor, Readout


@dataclass(eq=False, repr=False, kw_only=True)
class GCN(Classifier):
    """A GNN without an explainer.

    Args:
        backbone: sum, gcn, gat, gin, or the path of your own class.
        readout: Max pooling, or max pooling beside the logarithm of the sum.
        dropout: On the pooled vector.
    """

    backbone: Backbone = "gcn"
    readout: Readout = "max"
    dropout: float = 0.0

    def user_classes(self) -> dict[str, str]:
        return {} if (name := backbone_name(self.backbone)) in BUILT_IN else {"backbone": name}

    def build(self) -> None:
        size = self.hidden_channels, self.num_layers
        self.predictor = GraphPredictor(
            self.inputs, self.schema.outputs, self.backbone, *size, self.readout, dropout=self.dropout
        )

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return self.predictor.stack(*self.predictor.weighted(graphs, weight))

    def observe(self, graphs: Graphs, weight: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.predictor.weighted(graphs, weight)
        return self.schema.labels.unscaled(self.predictor.stack(*inputs)), self.predictor.embed(*inputs)


@dataclass(eq=False, repr=False, kw_only=True)
class GAT(GCN):
    backbone: Backbone = "gat"


@dataclass(eq=False, repr=False, kw_only=True)
class GIN(GCN):
    backbone: Backbone = "gin"


def matching(rage: Any) -> GCN:
    """A RAGE model's predictor, on its own."""
    shared = ("backbone", "hidden_channels", "num_layers", "readout", "dropout", "lr", "patience")
    return GCN(**{name: getattr(rage, name) for name in shared})
