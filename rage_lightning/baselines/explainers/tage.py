"""TAGE (Xie et al. 2022): explains the embedding, and is told only later which dimensions matter."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from rage_lightning.baselines.explainers.base import LearnedScorer, disagreement, per_graph
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.masks import both_ways, entropy
from rage_lightning.targets.base import Seen


def contrastive_loss(full: Tensor, masked: Tensor) -> Tensor:
    """(G,) the Jensen-Shannon bound: each masked embedding should match its own graph's and no other."""
    products = full @ masked.T
    own = products.diagonal()
    return F.softplus(-own) + (F.softplus(products).sum(1) - F.softplus(own)) / max(len(own) - 1, 1)


def _instance_vectors(graphs: Graphs, embedding: Tensor) -> Tensor:
    return (
        scatter(embedding, graphs.batch, reduce="max") if graphs.centre is None else embedding[graphs.centres]
    )


@dataclass(eq=False, repr=False, kw_only=True)
class TAGE(LearnedScorer):
    """The condition for explaining comes from a linear head that is fitted to the target's predictions."""

    default_epochs = 5

    temperatures: tuple[float, float] = (5.0, 1.0)
    hidden_channels: int = 600

    def build(self) -> None:
        super().build()
        self.gate = nn.Linear(self.embedding_width, self.input_width)
        self.head = nn.Linear(self.embedding_width, self.schema.outputs)

    def _conditioned(self, graphs: Graphs, seen: Seen, condition: Tensor) -> Tensor:
        return self.draw(
            self.edge_inputs(graphs, seen) * self.gate(condition).relu()[graphs.edge_graph.repeat(2)]
        )

    def losses(self, graphs: Graphs, seen: Seen) -> Tensor:
        full = _instance_vectors(graphs, seen.embedding)
        noise = torch.distributions.Laplace(full.new_zeros(full.size(1)), 0.2).sample().relu()
        condition = noise.expand_as(full)
        mask = self._conditioned(graphs, seen, condition)
        masked = _instance_vectors(graphs, self.model.observe(graphs, both_ways(mask)).embedding)
        penalty = per_graph(0.05 * mask + 0.002 * entropy(mask), graphs, "mean")
        fit = disagreement(self.head(full).view_as(seen.out), seen.out)
        return contrastive_loss(condition * full, condition * masked) + penalty + fit

    def validation_losses(self, graphs: Graphs) -> dict[str, Tensor]:
        return {"rows": graphs.rows}  # the loss depends on a random condition, so the last epoch is kept

    def mask(self, graphs: Graphs, seen: Seen) -> Tensor:
        weights = self.head.weight[: self.schema.labels.width]
        gradient = (weights - weights.mean(0) * (len(weights) > 1))[seen.out[:, 0].argmax(-1)]
        return both_ways(
            self._conditioned(graphs, seen, (gradient / gradient.abs().mean(1, keepdim=True)).relu())
        )
