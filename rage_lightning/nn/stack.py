"""A sequence of stages, run by the compiled CPU passes where they apply and by torch elsewhere."""

import math
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, from_numpy, nn
from torch.autograd.function import once_differentiable

from rage_lightning.nn.cpu import passes
from rage_lightning.nn.layers import Wiring

Flat = TypeVar("Flat", Tensor, np.ndarray)
WIDEST_INPUT = 256  # kernels are compiled for each width, which takes longer for wide rows


def _slices(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


class Stack(nn.ModuleList):
    """Stages of `layers.py`, applied in order. Its parameters can be viewed as one flat vector."""

    use_kernels: ClassVar[bool] = True  # tests turn this off to run the GPU's path on a CPU

    def __init__(self, stages: Iterable[nn.Module]) -> None:
        super().__init__(stages)
        counts = [len(list(stage.parameters())) for stage in self]
        self.layout = list(zip(self, _slices(counts), strict=True))
        self.shapes = [tuple(parameter.shape) for parameter in self.parameters()]
        self.spans = _slices(math.prod(shape) for shape in self.shapes)
        self.has_passes = all(type(stage) in passes.PASSES for stage in self)

    def is_compiled_for(self, h: Tensor) -> bool:
        """The kernels check no sizes, so an input of the wrong width is left to torch to refuse."""
        if not (self.use_kernels and self.has_passes and h.is_cpu):
            return False
        return h.size(1) == self.shapes[0][1] if self.shapes else h.size(1) <= WIDEST_INPUT

    def flatten(self) -> Tensor:
        return nn.utils.parameters_to_vector(self.parameters()).detach()

    @torch.no_grad()
    def assign(self, flat: Tensor) -> None:
        for parameter, value in zip(self.parameters(), self.split(flat), strict=True):
            parameter.copy_(value)

    def split(self, flat: Flat) -> list[Flat]:
        """Views of a flat (..., P) vector in the parameters' shapes."""
        lead = tuple(flat.shape[:-1])
        return [
            flat[..., at].reshape(lead + shape) for at, shape in zip(self.spans, self.shapes, strict=True)
        ]

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """The argument for `torch.func.functional_call`."""
        return dict(zip(dict(self.named_parameters()), self.split(flat), strict=True))

    def call_with(self, flat: Tensor, h: Tensor, wiring: Wiring) -> Tensor:
        return torch.func.functional_call(self, self.named(flat), (h, wiring))

    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:
        if self.is_compiled_for(h):
            inputs = h, wiring.weight, wiring.loop, wiring.gate
            return _CompiledStack.apply(self, wiring, *inputs, *self.parameters())
        for stage in self:
            h = stage(h, wiring)
        return h


class _CompiledStack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stack: Stack, wiring: Wiring, h: Tensor, *tensors: Tensor) -> Tensor:
        ctx.sweep = passes.Sweep(wiring, remember=True)
        ctx.parameters = [parameter.detach().numpy() for parameter in tensors[3:]]
        out, ctx.pullback = passes.run(
            stack.layout, h.detach().contiguous().numpy(), ctx.parameters, ctx.sweep
        )
        return from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        sweep, gradient = ctx.sweep, d_out.contiguous().numpy()
        to_input, *to_wiring = ctx.needs_input_grad[2:6]
        if any(to_wiring):
            sweep.collect_gradients(gradient)
        d_parameters = [np.empty_like(parameter) for parameter in ctx.parameters]
        d_h = ctx.pullback(gradient, d_parameters, to_input)
        arrays = (d_h if to_input else None, sweep.d_weight, sweep.d_loop, sweep.d_gate, *d_parameters)
        return None, None, *(None if array is None else from_numpy(array) for array in arrays)
