"""What the baseline explainers share. A mask acts as edge weights, with one weight for both directions."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import uniform
from rage_lightning.errors import InputError
from rage_lightning.nn.masks import both_ways, concrete, end_vectors
from rage_lightning.nn.networks import node_influence
from rage_lightning.targets.base import Seen
from rage_lightning.training.method import Inference
from rage_lightning.training.posthoc import PostHoc
from rage_lightning.training.schedule import MAIN, Phase


def disagreement(out: Tensor, original: Tensor) -> Tensor:
    """(G,) the cross-entropy with the predicted class, or the squared change of a value."""
    if out.size(-1) == 1:
        return (out - original).square().mean((1, 2))
    return F.cross_entropy(out.transpose(1, 2), original.argmax(-1), reduction="none").mean(1)


def margins(out: Tensor, original: Tensor) -> Tensor:
    """(G, targets, classes - 1): the predicted class's score less that of each rival."""
    if out.size(-1) == 1:
        raise InputError("This explainer needs classes, and the target predicts a value.")
    ranked = out.gather(-1, original.argsort(-1, descending=True))
    return ranked[..., :1] - ranked[..., 1:]


def per_graph(values: Tensor, graphs: Graphs, reduce: str) -> Tensor:
    """From a value for each direction of each edge (2E,)."""
    return scatter(values, graphs.edge_graph.repeat(2), dim_size=len(graphs), reduce=reduce)


@dataclass(eq=False, repr=False, kw_only=True)
class EdgeScorer(PostHoc):
    """An explainer that gives a mask and needs no training."""

    default_epochs = 1

    @abstractmethod
    def mask(self, graphs: Graphs, seen: Seen) -> Tensor:
        """(E,) in [0, 1]."""

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimizer_for(getattr(self, "lr", 0.0))

    def explainer_plan(self, main_epochs: int) -> list[Phase]:
        return [Phase(MAIN, 1, on_labels=False, steps=1)]

    def learn_to_explain(self, graphs: Graphs) -> dict[str, Tensor]:
        return {}

    def validation_losses(self, graphs: Graphs) -> dict[str, Tensor]:
        return {"rows": graphs.rows}

    def judge(self, graphs: Graphs, with_ablations: bool) -> dict[str, Tensor]:
        if with_ablations or self.trains_target:
            return super().judge(graphs, with_ablations)
        return self.validation_losses(graphs)

    def infer(self, graphs: Graphs) -> Inference:
        seen = self.look_at(graphs)
        mask = self.mask(graphs, seen) if len(graphs.truth) else graphs.x.new_empty(0)
        return Inference(seen.out, mask, node_influence(graphs, mask))


def optimise_masks(
    graphs: Graphs,
    original: Tensor,
    loss: Callable[[Graphs, Tensor, Tensor], Tensor],
    mean: float,
    lr: float,
    steps: int,
) -> Tensor:
    """A free logit for each direction of each edge, trained on `loss(graphs, mask, original)` of shape (G,).

    Adam treats each logit alone, so a batch gives every graph the result that it would get alone.
    """
    with torch.inference_mode(False), torch.enable_grad():
        graphs, original = graphs.to(graphs.x.device, copy=True), original.clone()
        direction = torch.arange(2, device=graphs.x.device)[:, None]
        noise = torch.special.ndtri(uniform(direction, graphs.local_edge))
        logits = (
            (mean + noise * (2 / graphs.node_counts[graphs.edge_graph]).sqrt()).flatten().requires_grad_()
        )
        optimizer = torch.optim.Adam([logits], lr)
        for _ in range(steps):
            (logits.grad,) = torch.autograd.grad(loss(graphs, logits.sigmoid(), original).sum(), logits)
            optimizer.step()
    return both_ways(logits.detach().sigmoid())


@dataclass(eq=False, repr=False, kw_only=True)
class LearnedScorer(EdgeScorer):
    """One MLP on [h_i; h_j], and on node tasks the explained node's h, scores the edges of any graph.

    Args:
        lr: Adam's learning rate.
        temperatures: Of the concrete samples, in the first and in the last epoch.
        hidden_channels: The MLP's width.
    """

    default_epochs = 20

    lr: float = 1e-3
    temperatures: tuple[float, float] = (5.0, 2.0)
    hidden_channels: int = 64

    @abstractmethod
    def losses(self, graphs: Graphs, seen: Seen) -> Tensor:
        """(G,)"""

    @property
    def input_width(self) -> int:
        return self.embedding_width * (2 + self.schema.on_nodes)

    def build(self) -> None:
        super().build()
        self.mlp = nn.Sequential(
            nn.Linear(self.input_width, self.hidden_channels), nn.ReLU(), nn.Linear(self.hidden_channels, 1)
        )

    def explainer_plan(self, main_epochs: int) -> list[Phase]:
        return [Phase(MAIN, main_epochs, on_labels=False, batch_size=32)]

    def edge_inputs(self, graphs: Graphs, seen: Seen) -> Tensor:
        ends = end_vectors(seen.embedding, graphs)
        if graphs.centre is None:
            return ends
        return torch.cat([ends, seen.embedding[graphs.centres[graphs.edge_graph.repeat(2)]]], 1)

    def draw(self, inputs: Tensor) -> Tensor:
        """(2E,) a concrete sample in training, and the plain sigmoid otherwise."""
        logits = self.mlp(inputs)[:, 0]
        if not self.training:
            return logits.sigmoid()
        first, last = self.temperatures
        return concrete(logits, 1.0, first * (last / first) ** (self.schedule.epoch / self.phase.epochs))

    def mask(self, graphs: Graphs, seen: Seen) -> Tensor:
        return both_ways(self.draw(self.edge_inputs(graphs, seen)))

    def learn_to_explain(self, graphs: Graphs) -> dict[str, Tensor]:
        values = {"loss": self.losses(graphs, self.look_at(graphs)).mean()} if len(graphs.truth) else {}
        self.update(values.get("loss"), self.explainer_parameters)
        return values

    def validation_losses(self, graphs: Graphs) -> dict[str, Tensor]:
        return {"loss": self.losses(graphs, self.look_at(graphs))}
