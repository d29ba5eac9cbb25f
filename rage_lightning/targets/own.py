"""Targets that are ours: a GNN trained for the purpose, or the model in one of our checkpoints."""

from typing import Any

import torch
from torch import Tensor, nn

from rage_lightning.data.graphs import Graphs
from rage_lightning.data.schema import Schema
from rage_lightning.nn.backbones import Backbone
from rage_lightning.nn.layers import max_and_sum
from rage_lightning.nn.networks import Encoder
from rage_lightning.targets.base import Seen, Target


class TrainedTarget(Target):
    """A backbone and a linear head, with pooling between them on graph tasks."""

    def __init__(self, schema: Schema, backbone: Backbone, width: int, depth: int) -> None:
        super().__init__()
        self.labels, self.on_nodes = schema.labels, schema.on_nodes
        self.encoder = Encoder(backbone, schema.featuriser.inputs, width, depth)
        self.head = nn.Linear(width if self.on_nodes else 2 * width, schema.outputs)

    def raw(self, graphs: Graphs, weight: Tensor | None = None) -> Seen:
        """With outputs as they are trained: flat, and for regression scaled."""
        h = self.encoder(graphs, weight)
        return Seen(self.head(h if self.on_nodes else max_and_sum(h, graphs.batch, len(graphs))), h)

    def observe(self, graphs: Graphs, weight: Tensor | None = None, embed: bool = True) -> Seen:
        out, embedding = self.raw(graphs, weight)
        return Seen(self.labels.unscaled(out), embedding)


class CheckpointTarget(Target):
    """Any of our graph classifiers. It is saved with its explainer."""

    def __init__(self, method: Any) -> None:
        super().__init__()
        self.method = method.requires_grad_(False)

    def train(self, mode: bool = True) -> "CheckpointTarget":
        return super().train(False)

    def observe(self, graphs: Graphs, weight: Tensor | None = None, embed: bool = True) -> Seen:
        whole = torch.ones_like(graphs.truth, dtype=graphs.x.dtype)
        return Seen(*self.method.observe(graphs, whole if weight is None else weight))
