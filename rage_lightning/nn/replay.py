"""CUDA graphs for the inner loop, whose steps launch the same small kernels on new parameters."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import ClassVar

import torch
from torch import Tensor

Outputs = Sequence[Tensor | None]


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


class Replayed:
    """A function of CUDA tensors of fixed shapes that never waits for the GPU.

    The first call runs it, which also sets up the libraries that it uses. The second records its
    kernels, and from then on a call is one launch.
    """

    # A new recording shares the memory of the one before, which must be alive for that.
    latest: ClassVar[dict[torch.device, torch.cuda.CUDAGraph]] = {}

    def __init__(self, function: Callable[..., Outputs]) -> None:
        self.function, self.has_run = function, False
        self.graph: torch.cuda.CUDAGraph | None = None

    def _record(self, inputs: Sequence[Tensor]) -> torch.cuda.CUDAGraph:
        device, graph = inputs[0].device, torch.cuda.CUDAGraph()
        self.inputs, before = [tensor.clone() for tensor in inputs], self.latest.get(device)
        # `torch.cuda.graph` would also empty the allocator's cache, in every outer step.
        with torch.cuda.stream(_recording_stream(device)):
            graph.capture_begin(before.pool() if before else None, "thread_local")
            try:
                self.outputs = self.function(*self.inputs)
            finally:
                graph.capture_end()
        self.latest[device] = graph
        return graph

    def __call__(self, *inputs: Tensor) -> Outputs:
        if not self.has_run:
            self.has_run = True
            return self.function(*inputs)
        self.graph = self.graph or self._record(inputs)
        for recorded, given in zip(self.inputs, inputs, strict=True):
            recorded.copy_(given)
        self.graph.replay()
        return [None if output is None else output.clone() for output in self.outputs]
