"""RAGE 2.2.1: from a graph to one influence per undirected edge."""

import torch
from torch import Tensor, nn

from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.backbones import Backbone
from rage_lightning.nn.layers import PairEnds
from rage_lightning.nn.masks import concrete
from rage_lightning.nn.networks import Encoder
from rage_lightning.nn.objective import Objective

EDGE_MLP_WIDTH = 64
NEWTON_STEPS = 8
SHIFT_MOMENTUM, LOSS_MOMENTUM = 0.3, 0.1
SOLVED = 0.2
DECOY_LOGIT, DECOY_SPREAD, DECOY_NOISE = 2.0, 3.0, 2.0  # most decoys keep most of their edges


class EdgeExplainer(Encoder):
    """g_Phi: the logit of z_ij = sigmoid(MLP([max(h_i, h_j); min(h_i, h_j)])), of shape (E,).

    Given a `share`, all logits of the batch move by one amount so that the mean influence equals
    it. Like batch norm, evaluation uses the running amount, and so does not depend on the batch.
    """

    shift: Tensor

    def __init__(self, inputs: int, backbone: Backbone, width: int, depth: int) -> None:
        super().__init__(backbone, inputs, width, depth, [PairEnds()])
        self.mlp = nn.Sequential(
            nn.Linear(2 * width, EDGE_MLP_WIDTH), nn.ReLU(inplace=True), nn.Linear(EDGE_MLP_WIDTH, 1)
        )
        self.register_buffer("shift", torch.zeros(()))

    def forward(self, graphs: Graphs, share: float | None = None) -> Tensor:  # type: ignore[override]
        logits = self.mlp(super().forward(graphs))[:, 0]
        if share is None or not len(logits):
            return logits + self.shift
        shift = shift_to_share(logits, share, start=self.shift)
        self.shift.lerp_(shift.detach(), SHIFT_MOMENTUM)
        return logits + shift


def shift_to_share(logits: Tensor, share: float, start: Tensor) -> Tensor:
    """The c with mean sigmoid(logits + c) = share, differentiable by the implicit function theorem.

    Raising one edge thus lowers the rest: edges compete for a budget that needs no penalty weight.
    """
    with torch.no_grad():
        shift = start.clone()
        for _ in range(NEWTON_STEPS):
            z = (logits + shift).sigmoid()
            slope = z * (1 - z) + 1e-6
            shift -= ((z.mean() - share) / slope.mean()).clamp(-1, 1)
    return shift - (slope / slope.sum()) @ (logits - logits.detach())


def with_decoys(z: Tensor, graphs: Graphs, share: float) -> Tensor:
    """Random masks of any density in place of the influences (E,) of the first `share` of the graphs.

    A predictor that also learns from these must read a mask as plain evidence. The explainer then
    cannot agree with it on a code, such as hiding a group to signal that it is there.
    """
    if not share:
        return z
    is_decoy = torch.arange(len(graphs), device=z.device) < share * len(graphs)
    density = torch.randn(len(graphs), device=z.device) * DECOY_SPREAD + DECOY_LOGIT
    return torch.where(is_decoy[graphs.edge_graph], concrete(density[graphs.edge_graph], DECOY_NOISE), z)


class Separation(nn.Module):
    """How nearly the classes are separated: 0 until the loss is a fifth of a blind guess's, then up to 1.

    A solved task gives no gradient, and the explanation would stay at the first clue that was found,
    padded with arbitrary edges. RAGE then makes the task harder again, with fewer and less reliable edges.
    """

    losses: Tensor  # running means: of the model, and of guessing by the classes' shares

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("losses", torch.ones(2))

    def forward(self) -> float:
        return max(0.0, float(1 - self.losses[0] / (SOLVED * self.losses[1])))

    @torch.no_grad()
    def track(self, loss: Tensor, objective: Objective) -> None:
        if not objective.is_regression:
            self.losses.lerp_(torch.stack([loss, objective.blind_loss()]), LOSS_MOMENTUM)
