"""LDS-GNN (Franceschi et al. 2019), adapted to many graphs: a network predicts the edge probabilities."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.baselines.classifiers.layers import completed, head
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import uniform
from rage_lightning.nn.gradient import LossGradient
from rage_lightning.nn.networks import GraphPredictor
from rage_lightning.nn.objective import Objective
from rage_lightning.nn.unroll import InnerState, unroll

PRIOR_LOGIT, INNER_L2 = 3.0, 5e-4


def straight_through(probability: Tensor) -> Tensor:
    """A Bernoulli sample whose derivative is taken to be 1."""
    return probability.detach().bernoulli() + (probability - probability.detach())


@dataclass(eq=False, repr=False, kw_only=True)
class LDSGNN(Classifier):
    """A GCN is trained on graphs drawn from P(ij) = sigmoid(3 (2 A_ij - 1) + u_i . u_j).

    Args:
        inner_steps: Tau, the steps that a held-out loss is differentiated through.
        samples: The graphs that a prediction averages over.
        restart_steps: The inner steps after which the GCN starts afresh.
        inner_lr: Adam's learning rate in the inner steps. The paper's 0.02 and 400 steps are for a full
            batch, and never settle on small ones.
    """

    default_epochs = 200

    inner_steps: int = 5
    samples: int = 16
    inner_lr: float = 0.002
    restart_steps: int = 4000
    lr: float = 0.01
    patience: int | None = 20

    def build(self) -> None:
        self.codes = head(self.schema.featuriser.node_features, 16, 16, dropout=0)
        size = self.hidden_channels, self.num_layers
        self.predictor = GraphPredictor(self.inputs, self.schema.outputs, "gcn", *size, dropout=0.5)
        self.moments = nn.Buffer(torch.zeros(2, len(self.predictor.stack.flatten())))

    @property
    def trained(self) -> list[nn.Parameter]:
        return list(self.codes.parameters())

    @property
    def carried(self) -> list[Tensor]:
        return [*super().carried, *self.predictor.parameters()]

    def probabilities(self, graphs: Graphs, weight: Tensor | None = None) -> tuple[Graphs, Tensor]:
        (complete, real), u = completed(graphs), self.codes(graphs.x)
        adjacency = u.new_zeros(len(complete.truth)).index_copy(
            0, real, self.influence(graphs) if weight is None else weight
        )
        low, high = (u.index_select(0, end) for end in complete.pairs)
        return complete, (PRIOR_LOGIT * (2 * adjacency - 1) + (low * high).sum(1)).sigmoid()

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        complete, probability = self.probabilities(graphs, weight)
        drawn = (complete.part(uniform(complete.local_edge, k) < probability) for k in range(self.samples))
        return torch.stack([self.predictor.stack(*self.predictor.weighted(one)) for one in drawn]).mean(0)

    def loss(self, graphs: Graphs) -> Tensor:
        halves = torch.arange(len(graphs), device=self.device).tensor_split(2)
        (train, p_train), (held_out, p_held_out) = (self.probabilities(graphs.take(half)) for half in halves)
        predictor, stack = self.predictor, self.predictor.stack
        age = self.schedule.step % max(1, self.restart_steps // self.inner_steps)
        if not age:
            predictor.reset_parameters()
            self.moments.zero_()
        objective = Objective.of(train.y, self.schema.labels.width)

        def gradient(theta: Tensor) -> Tensor:
            return LossGradient(stack, *predictor.weighted(train, straight_through(p_train)), objective)(
                theta
            )

        start = InnerState.carried(stack, self.moments, age * self.inner_steps)
        end = unroll(start, gradient, self.inner_steps, "adam", self.inner_lr, INNER_L2)
        out = stack.call_with(end.theta, *predictor.weighted(held_out, straight_through(p_held_out)))
        end.store(stack, self.moments)
        return self.prediction_loss(held_out, out)
