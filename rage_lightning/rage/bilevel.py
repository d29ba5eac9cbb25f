"""One outer iteration of RAGE's Algorithm 1, as a plain function."""

from collections.abc import Callable

import torch
from torch import Tensor

from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.gradient import LossGradient
from rage_lightning.nn.networks import GraphPredictor
from rage_lightning.nn.objective import Objective
from rage_lightning.nn.unroll import InnerState


def support_loss(
    predictor: GraphPredictor,
    graphs: Graphs,
    z: Tensor,
    classes: int,
    solve: Callable[[LossGradient], InnerState],
) -> tuple[Tensor, InnerState]:
    """l_sup(theta*(Z), Z) of equation 1, with theta* from `solve` on equation 2.

    The first half of the (shuffled) batch is the training set and the rest is the support set.
    """
    train, support = (
        graphs.take(half) for half in torch.arange(len(graphs), device=z.device).tensor_split(2)
    )
    z_train, z_support = z.split([len(train.truth), len(support.truth)])
    stack = predictor.stack
    state = solve(LossGradient(stack, *predictor.weighted(train, z_train), Objective.of(train.y, classes)))
    out = stack.call_with(state.theta, *predictor.weighted(support, z_support))
    return Objective.of(support.y, classes).loss(out), state
