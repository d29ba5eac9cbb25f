"""What an explainer may ask of the model that it explains."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from rage_lightning.data.graphs import Graphs


class Seen(NamedTuple):
    out: Tensor  # (G, targets, width) logits or values; on node tasks a row for each node
    embedding: Tensor  # (N, D)


class Target(nn.Module, ABC):
    @abstractmethod
    def observe(self, graphs: Graphs, weight: Tensor | None = None, embed: bool = True) -> Seen:
        """One pass, with a weight (E,) on each edge. Without `embed` the embedding may be empty."""

    def at_instances(self, graphs: Graphs, weight: Tensor | None = None, embed: bool = True) -> Seen:
        """`observe`, with one output for each graph: on node tasks, that of its centre."""
        out, embedding = self.observe(graphs, weight, embed)
        return Seen(out if graphs.centre is None else out[graphs.centres], embedding)

    def forward(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return self.at_instances(graphs, weight, embed=False).out
