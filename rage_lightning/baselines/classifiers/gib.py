"""GIB (Yu et al. 2021), and the RAGE paper's GIB-edge, which trains a GCN on its edge weights."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.baselines.classifiers.layers import GCNLayers, head
from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.networks import GraphPredictor
from rage_lightning.training.explaining import Explaining
from rage_lightning.training.schedule import MAIN, Phase


def connectivity_loss(assignment: Tensor, graphs: Graphs) -> Tensor:
    """The mean squared gap between 1 and the diagonal of the row-normalised S^T A S, for S of (N, 2)."""
    source, target = graphs.edge_index
    outer = assignment[source, :, None] * assignment[target, None, :]
    blocks = scatter(outer, graphs.batch[source], dim_size=len(graphs))
    return (F.normalize(blocks, p=1, dim=2).diagonal(dim1=1, dim2=2) - 1).square().mean()


def mutual_information(critic: nn.Module, whole: Tensor, part: Tensor) -> Tensor:
    """The Donsker-Varadhan bound between graph and subgraph vectors."""
    shuffled = whole[torch.randperm(len(whole), device=whole.device)]
    paired, unpaired = critic(torch.cat([torch.cat([whole, shuffled]), part.repeat(2, 1)], 1)).chunk(2)
    return paired.mean() - (unpaired.logsumexp((0, 1)) - math.log(len(whole)))


@dataclass(eq=False, repr=False, kw_only=True)
class GIB(Classifier, Explaining):
    """A subgraph that predicts the label and shares little else with its graph.

    Args:
        critic_steps: Of the critic that estimates mutual information, before each step of the model.
        information_weight: Of that estimate in the loss. At the paper's 0.1 the encoder turns constant.
    """

    default_epochs = 100

    critic_steps: int = 50
    information_weight: float = 0.001
    hidden_channels: int = 32
    num_layers: int = 2
    lr: float = 0.01
    halve_every: int | None = 50

    def build(self) -> None:
        width = self.hidden_channels
        self.layers = GCNLayers(self.inputs, width, self.num_layers)
        self.assign = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 2), nn.Softmax(1))
        self.head, self.critic = (
            head(width, width, self.schema.outputs),
            head(2 * width, width, 1, dropout=0),
        )

    @property
    def trained(self) -> list[nn.Parameter]:
        return [*self.layers.parameters(), *self.assign.parameters(), *self.head.parameters()]

    @property
    def carried(self) -> list[Tensor]:
        return [*super().carried, *self.critic.parameters()]

    def _subgraph(self, graphs: Graphs, weight: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """The node vectors, their assignment (N, 2), and the subgraph's vector."""
        h = self.layers(graphs, weight)[-1]
        assignment = self.assign(h)
        return h, assignment, scatter(h * assignment[:, :1], graphs.batch, dim_size=len(graphs))

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return self.head(self._subgraph(graphs, weight)[2])

    def influence(self, graphs: Graphs) -> Tensor:
        return self._subgraph(graphs, None)[1][graphs.pairs, 0].mean(0)

    def loss(self, graphs: Graphs) -> Tensor:
        h, assignment, part = self._subgraph(graphs, None)
        whole = scatter(h, graphs.batch, reduce="mean")
        optimizer = torch.optim.Adam(self.critic.parameters(), 1e-3, maximize=True, fused=True)
        for _ in range(self.critic_steps):
            mutual_information(self.critic, whole.detach(), part.detach()).backward()
            optimizer.step()
            optimizer.zero_grad()
        information = mutual_information(self.critic, whole, part).clamp(min=0)
        bottleneck = self.prediction_loss(graphs, self.head(part)) + self.information_weight * information
        return 0.7 * bottleneck + 0.3 * connectivity_loss(assignment, graphs)


@dataclass(eq=False, repr=False, kw_only=True)
class GIBEdge(GIB):
    """GIB, then a fresh 3 x 20 GCN on its frozen edge weights.

    Args:
        gib_epochs: Of the first stage.
    """

    default_epochs = 300

    gib_epochs: int = 100

    def build(self) -> None:
        super().build()
        self.predictor = GraphPredictor(self.inputs, self.schema.outputs)

    def plan(self, main_epochs: int) -> list[Phase]:
        return [
            Phase("gib", self.gib_epochs, self.patience, batch_size=self.usual_batch),
            *super().plan(main_epochs),
        ]

    @property
    def _is_first_stage(self) -> bool:
        return self.schedule.phase == 0

    @property
    def trained(self) -> list[nn.Parameter]:
        return list(self.predictor.parameters()) if self.phase.name == MAIN else super().trained

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        if self._is_first_stage:
            return super().outputs(graphs, weight)
        z = self.influence(graphs).detach()
        return self.predictor.stack(*self.predictor.weighted(graphs, z if weight is None else z * weight))

    def loss(self, graphs: Graphs) -> Tensor:
        return super().loss(graphs) if self._is_first_stage else Classifier.loss(self, graphs)
