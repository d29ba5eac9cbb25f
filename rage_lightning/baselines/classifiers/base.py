"""The training code that the baseline classifiers share."""

from abc import abstractmethod
from dataclasses import dataclass
from math import inf
from typing import ClassVar

import torch
from torch import Tensor, nn

from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.networks import node_influence
from rage_lightning.nn.objective import Objective
from rage_lightning.settings import check_ranges
from rage_lightning.training.method import Inference, Method
from rage_lightning.training.schedule import MAIN, Phase


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(Method):
    """A graph classifier.

    Args:
        hidden_channels: The width of the GNN.
        num_layers: Its depth.
        lr: Adam's learning rate.
        weight_decay: Adam's.
        halve_every: Halve the learning rate after so many epochs.
        patience: Stop after this many epochs without a lower validation loss.
    """

    default_epochs = 1000
    usual_batch: ClassVar[int] = 128
    max_gradient_norm: ClassVar[float | None] = None

    hidden_channels: int = 20
    num_layers: int = 3
    lr: float = 1e-3
    weight_decay: float = 0.0
    halve_every: int | None = None
    patience: int | None = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        positive = dict.fromkeys(["hidden_channels", "num_layers", "halve_every", "patience"], (1, inf))
        check_ranges("model", self.settings, lr=(0, inf), weight_decay=(0, inf), **positive)

    @property
    def inputs(self) -> int:
        return self.schema.featuriser.inputs

    @abstractmethod
    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        """(G, outputs) as they are trained, with a weight (E,) on each edge."""

    def influence(self, graphs: Graphs) -> Tensor:
        return torch.ones_like(graphs.truth, dtype=graphs.x.dtype)

    def prediction_loss(self, graphs: Graphs, out: Tensor) -> Tensor:
        return Objective.of(graphs.y, self.schema.labels.width).loss(out)

    def loss(self, graphs: Graphs) -> Tensor:
        return self.prediction_loss(graphs, self.outputs(graphs))

    @property
    def trained(self) -> list[nn.Parameter]:
        return list(self.parameters())

    @property
    def carried(self) -> list[Tensor]:
        """What changes outside the optimiser, and is averaged over the ranks."""
        return [buffer for buffer in self.buffers() if buffer.is_floating_point()]

    def plan(self, main_epochs: int) -> list[Phase]:
        return [Phase(MAIN, main_epochs, self.patience, batch_size=self.usual_batch)]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.lr, weight_decay=self.weight_decay, fused=True)

    def learn(self, graphs: Graphs) -> dict[str, Tensor]:
        if self.halve_every:
            self.trainer.optimizers[0].param_groups[0]["lr"] = self.lr / 2 ** (
                self.schedule.epoch // self.halve_every
            )
        values = (
            {"loss": self.loss(graphs.with_(y=self.schema.labels.scaled(graphs.y)))}
            if len(graphs) > 1
            else {}
        )
        self.update(values.get("loss"), self.trained, self.carried, self.max_gradient_norm)
        return values

    def classify(self, graphs: Graphs) -> Tensor:
        return self.schema.labels.unscaled(self.outputs(graphs))

    def predict_keeping(self, graphs: Graphs, influence: Tensor, keep: Tensor) -> Tensor:
        return self.schema.labels.unscaled(self.outputs(graphs, keep.to(graphs.x.dtype)))

    def judge(self, graphs: Graphs, with_ablations: bool) -> dict[str, Tensor]:
        """Choosing an epoch needs no explanations, which can be costly."""
        if with_ablations:
            return super().judge(graphs, with_ablations)
        out = self.outputs(graphs)
        return {
            "out": self.schema.labels.unscaled(out),
            "y": graphs.y,
            "loss": self.loss_by_graph(graphs, out),
        }

    def infer(self, graphs: Graphs) -> Inference:
        out, influence = self.outputs(graphs), self.influence(graphs)
        nodes = node_influence(graphs, influence)
        return Inference(self.schema.labels.unscaled(out), influence, nodes, self.loss_by_graph(graphs, out))
