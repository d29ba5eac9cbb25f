"""The gradient of a stack's loss as a differentiable function that stores no activations.

Differentiating T optimiser steps normally keeps T forward and backward passes alive. Here a step
keeps only its parameter vector, and the backward sweep recomputes what it needs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, from_numpy
from torch.autograd.function import once_differentiable
from torch.func import functional_call

from rage_lightning.nn.cpu import passes
from rage_lightning.nn.layers import Wiring
from rage_lightning.nn.objective import Objective
from rage_lightning.nn.stack import Stack


class LossGradient:
    """theta (P,) -> d objective(stack_theta(h, wiring)) / d theta, for fixed inputs.

    The result can be differentiated once more, for theta, `h` and the wiring's weights. The
    stack's own parameters and buffers are left alone.
    """

    def __init__(self, stack: Stack, h: Tensor, wiring: Wiring, objective: Objective) -> None:
        self.inputs = h, wiring.weight, wiring.loop, wiring.gate
        path = _Compiled if stack.is_compiled_for(h) else _Autograd
        self.path = path(stack, h, wiring, objective)

    def __call__(self, theta: Tensor) -> Tensor:
        return _Recomputed.apply(self.path, theta, *self.inputs)


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, path: "_Compiled | _Autograd", theta: Tensor, *_: Tensor) -> Tensor:
        ctx.path = path
        ctx.save_for_backward(theta)
        return path.gradient(theta.detach())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, v: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.path.curvature(ctx.saved_tensors[0].detach(), v)


class _Compiled:
    """Forward over reverse: the gradient's own passes, run on theta + v epsilon."""

    def __init__(self, stack: Stack, h: Tensor, wiring: Wiring, objective: Objective) -> None:
        self.stack, self.objective, self.to_input = stack, objective, h.requires_grad
        self.h, self.sweep = h.detach().numpy(), passes.Sweep(wiring, remember=False)

    def _pull(self, theta: np.ndarray, to_input: bool) -> tuple[np.ndarray, np.ndarray]:
        out, pullback = passes.run(self.stack.layout, self.h, self.stack.split(theta), self.sweep)
        d_theta = np.empty_like(theta)
        return d_theta, pullback(self.objective.gradient(out), self.stack.split(d_theta), to_input)

    def gradient(self, theta: Tensor) -> Tensor:
        return from_numpy(self._pull(theta.numpy(), to_input=False)[0])

    def curvature(self, theta: Tensor, v: Tensor) -> Sequence[Tensor | None]:
        """The derivatives of v . gradient for theta, h, and the wiring's weight, loop and gate."""
        dual, sweep = np.array([theta.numpy(), v.numpy()]), self.sweep
        sweep.collect_gradients(like=dual[:, None])
        d_theta, d_h = self._pull(dual, self.to_input)
        duals = d_theta, d_h if self.to_input else None, sweep.d_weight, sweep.d_loop, sweep.d_gate
        return [None if array is None else from_numpy(array[1]) for array in duals]


class _Autograd:
    """The same by double backward, for GPUs and users' backbones."""

    def __init__(self, stack: Stack, h: Tensor, wiring: Wiring, objective: Objective) -> None:
        self.stack, self.wiring, self.objective = stack, wiring, objective
        self.inputs = h, wiring.weight, wiring.loop, wiring.gate
        self.scratch = {name: buffer.clone() for name, buffer in stack.named_buffers()}
        self.seed = int(torch.randint(2**62, ()))

    def _loss(self, theta: Tensor, h: Tensor, weight: Tensor, loop: Tensor, gate: Tensor) -> Tensor:
        wiring = self.wiring._replace(weight=weight, loop=loop, gate=gate)
        # A user's dropout must fall the same way when a step is recomputed.
        with torch.random.fork_rng([h.device] if h.is_cuda else []):
            torch.manual_seed(self.seed)
            out = functional_call(self.stack, (self.stack.named(theta), self.scratch), (h, wiring))
        return self.objective.loss(out)

    @torch.enable_grad()
    def gradient(self, theta: Tensor) -> Tensor:
        loss = self._loss(theta.requires_grad_(), *(tensor.detach() for tensor in self.inputs))
        return torch.autograd.grad(loss, theta)[0]

    @torch.enable_grad()
    def curvature(self, theta: Tensor, v: Tensor) -> Sequence[Tensor | None]:
        leaves = [tensor.detach().requires_grad_() for tensor in (theta, *self.inputs)]
        (gradient,) = torch.autograd.grad(self._loss(*leaves), leaves[0], create_graph=True)
        return torch.autograd.grad(gradient, leaves, v, allow_unused=True)
