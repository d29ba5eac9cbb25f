"""RAGE 2.3.1, the inner loop: optimiser steps on one flat vector that autograd can pass through."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from rage_lightning.nn.stack import Stack

InnerOptimizer = Literal["adam", "sgd"]

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
# The root has no derivative at 0, which is where a weight without a gradient keeps its variance.
UNDER_ROOT = 1e-30


class InnerState(NamedTuple):
    theta: Tensor  # (P,) the predictor's parameters
    mean: Tensor  # (P,) Adam's first moment
    variance: Tensor  # (P,) Adam's second moment
    steps: int

    @classmethod
    def fresh(cls, theta: Tensor) -> "InnerState":
        return cls(theta, torch.zeros_like(theta), torch.zeros_like(theta), 0)

    @classmethod
    def carried(cls, stack: Stack, moments: Tensor, steps: int) -> "InnerState":
        """From the stack's weights and the (2, P) moments that `store` left."""
        mean, variance = moments.clone()
        return cls(stack.flatten(), mean, variance, steps)

    @torch.no_grad()
    def store(self, stack: Stack, moments: Tensor) -> None:
        stack.assign(self.theta)
        moments.copy_(torch.stack([self.mean, self.variance]))


def sgd_step(state: InnerState, gradient: Tensor, lr: float) -> InnerState:
    return state._replace(theta=state.theta.add(gradient, alpha=-lr), steps=state.steps + 1)


def adam_step(state: InnerState, gradient: Tensor, lr: float) -> InnerState:
    steps = state.steps + 1
    mean = state.mean.lerp(gradient, 1 - BETA_1)
    variance = state.variance.lerp(gradient * gradient, 1 - BETA_2)
    rate = lr * math.sqrt(1 - BETA_2**steps) / (1 - BETA_1**steps)
    theta = state.theta.addcdiv(mean, (variance + UNDER_ROOT).sqrt() + EPSILON, value=-rate)
    return InnerState(theta, mean, variance, steps)


def unroll(
    state: InnerState,
    loss_gradient: Callable[[Tensor], Tensor],
    steps: int,
    optimizer: InnerOptimizer,
    lr: float,
    l2: float,
    truncation: int | None = None,
) -> InnerState:
    """theta_{t+1} = inner-opt(theta_t, grad loss(theta_t, Z) + l2 theta_t), for t < `steps`.

    The result depends on Z through the last `truncation` steps, or through all of them.
    """
    step = adam_step if optimizer == "adam" else sgd_step
    for t in range(steps):
        with torch.set_grad_enabled(truncation is None or t >= steps - truncation):
            state = step(state, loss_gradient(state.theta).add(state.theta, alpha=l2), lr)
    return state
