"""Each stage of `layers.py` as a compiled pass with its pullback, outside autograd.

A pass takes the stage, its input, its parameters and a `Sweep`. It returns its output and a
pullback, which takes the output's gradient, fills the parameters' and returns the input's. The
parameters are all plain or all dual (see `dual.py`); the wiring is always plain.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import from_numpy, nn

from rage_lightning.nn import layers
from rage_lightning.nn.cpu import kernels
from rage_lightning.nn.cpu.arrays import Array, chain, empty, lanes_of, matmul, multiply, values, zeros

Pullback = Callable[[Array, Sequence[Array]], Array]


class Sweep:
    """One trip through a stack and back: the wiring as arrays, and the gradients it collects."""

    d_weight: Array | None = None
    d_loop: Array | None = None
    d_gate: Array | None = None

    def __init__(self, wiring: layers.Wiring, remember: bool) -> None:
        edge_index, self.weight, self.loop, self.gate, self.batch, self.keep = (
            tensor.detach().contiguous().numpy() for tensor in wiring
        )
        self.source, self.target = edge_index
        self.remember = remember  # whether batch norm updates its running statistics

    def collect_gradients(self, like: Array) -> None:
        self.d_weight, self.d_loop, self.d_gate = (
            zeros(like, len(vector)) for vector in (self.weight, self.loop, self.gate)
        )


def _aggregate(h: Array, source: Array, target: Array, weight: Array, loop: Array) -> Array:
    out = np.empty_like(h)
    kernels.propagate(h, source, target, weight, loop, out, lanes_of(h))
    return out


def _propagate(_: Any, h: Array, __: Sequence[Array], sweep: Sweep) -> tuple[Array, Pullback]:
    def pullback(d_out: Array, _: Sequence[Array], to_input: bool = True) -> Array:
        if sweep.d_weight is not None:
            kernels.add_weight_gradients(
                h, d_out, sweep.source, sweep.target, sweep.d_weight, sweep.d_loop, lanes_of(h)
            )
        return _aggregate(d_out, sweep.target, sweep.source, sweep.weight, sweep.loop) if to_input else d_out

    return _aggregate(h, sweep.source, sweep.target, sweep.weight, sweep.loop), pullback


def _attend(_: Any, h: Array, parameters: Sequence[Array], sweep: Sweep) -> tuple[Array, Pullback]:
    nodes, edges, lanes = h.shape[-2], len(sweep.source), lanes_of(h)
    sent, received, loop_alpha, scratch = (empty(h, nodes) for _ in range(4))
    unit, edge_alpha = empty(h, edges), empty(h, edges)
    kernels.project(h, *parameters, sent, received, lanes)
    scores = sent, received, sweep.source, sweep.target
    peak = np.empty(nodes, h.dtype)
    kernels.attention(*scores, sweep.weight, peak, unit, edge_alpha, loop_alpha, scratch)

    def pullback(d_out: Array, d_parameters: Sequence[Array]) -> Array:
        d_alpha, d_scores = (zeros(h, edges), zeros(h, nodes)), (empty(h, nodes), empty(h, nodes))
        kernels.add_weight_gradients(h, d_out, sweep.source, sweep.target, *d_alpha, lanes)
        kernels.attention_gradients(
            *scores, unit, edge_alpha, loop_alpha, *d_alpha, scratch, *d_scores, sweep.d_weight
        )
        d_h = _aggregate(d_out, sweep.target, sweep.source, edge_alpha, loop_alpha)
        for vector, d_score, d_vector in zip(parameters, d_scores, d_parameters, strict=True):
            kernels.add_projection_gradients(h, vector, d_score, d_vector, d_h, lanes)
        return d_h

    return _aggregate(h, sweep.source, sweep.target, edge_alpha, loop_alpha), pullback


def _linear(_: Any, h: Array, parameters: Sequence[Array], __: Sweep) -> tuple[Array, Pullback]:
    weight, *bias = parameters
    rows, (width, in_width) = h.shape[-2], weight.shape[-2:]
    out = matmul(h, weight.swapaxes(-1, -2), empty(weight, rows, width))
    if bias:
        out += bias[0][..., None, :]

    def pullback(d_out: Array, d_parameters: Sequence[Array], to_input: bool = True) -> Array:
        matmul(d_out.swapaxes(-1, -2), h, d_parameters[0])
        if bias:
            d_out.sum(-2, out=d_parameters[1])
        return matmul(d_out, weight, empty(weight, rows, in_width)) if to_input else d_out

    return out, pullback


def _norm_relu(
    stage: layers.NormReLU, h: Array, parameters: Sequence[Array], sweep: Sweep
) -> tuple[Array, Pullback]:
    (gain, bias), lanes = parameters, lanes_of(h)
    mean, variance, inverse = (zeros(h, 1, len(lanes)) for _ in range(3))
    from_batch = stage.uses_batch(h.shape[-2])
    if from_batch:
        kernels.moments(h, mean, variance, lanes)
        if sweep.remember:
            stage.remember(from_numpy(mean), from_numpy(variance))
    else:
        values(mean)[:], values(variance)[:] = stage.mean.numpy(), stage.variance.numpy()
    kernels.inverse_deviation(variance[..., 0, :], layers.NORM_EPSILON, inverse[..., 0, :])
    out = np.empty_like(h)
    kernels.norm_relu(h, mean, inverse, gain, bias, out, lanes)

    def pullback(d_out: Array, d_parameters: Sequence[Array]) -> Array:
        d_h = np.empty_like(h)
        kernels.norm_relu_gradients(h, out, mean, inverse, gain, from_batch, d_out, *d_parameters, d_h, lanes)
        return d_h

    return out, pullback


def _pool(stage: layers.Pool, h: Array, _: Sequence[Array], sweep: Sweep) -> tuple[Array, Pullback]:
    shape, lanes = (len(sweep.keep), h.shape[-1]), lanes_of(h)
    peak, ties = np.zeros((2, *shape), h.dtype)
    at_peak, summed = zeros(h, *shape), zeros(h, *shape)
    kernels.pool(h, sweep.gate, sweep.batch, peak, ties, at_peak, summed, lanes)
    np.maximum(ties, 1, out=ties)
    pooled = at_peak / ties
    if stage.with_sum:
        pooled = np.concatenate([pooled, chain(summed, np.log1p, lambda s: 1 / (1 + s))], -1)

    def pullback(d_out: Array, _: Sequence[Array]) -> Array:
        d_out, d_summed, d_h = d_out * sweep.keep, zeros(h, *shape), np.empty_like(h)
        if stage.with_sum:
            slope = chain(summed, lambda s: 1 / (1 + s), lambda s: -1 / (1 + s) ** 2)
            d_summed = multiply(d_out[..., len(lanes) :], slope)
        d_at_peak = d_out[..., : len(lanes)] / ties
        kernels.pool_gradients(
            h, sweep.gate, sweep.batch, peak, d_at_peak, d_summed, d_h, sweep.d_gate, lanes
        )
        return d_h

    return pooled * sweep.keep, pullback


def _pair_ends(_: Any, h: Array, __: Sequence[Array], sweep: Sweep) -> tuple[Array, Pullback]:
    pairs, width = len(sweep.source) // 2, h.shape[-1]
    ends = sweep.source[:pairs], sweep.target[:pairs]
    out = empty(h, 2 * pairs, width)
    kernels.pair(h, *ends, out, lanes_of(h))

    def pullback(d_out: Array, _: Sequence[Array]) -> Array:
        d_h = np.zeros_like(h)
        kernels.add_pair_gradients(h, *ends, d_out.reshape(2 * pairs, width), d_h, lanes_of(h))
        return d_h

    return out.reshape(pairs, 2 * width), pullback


PASSES: dict[type[nn.Module], Callable[..., tuple[Array, Any]]] = {
    layers.Propagate: _propagate,
    layers.Attend: _attend,
    layers.Linear: _linear,
    layers.NormReLU: _norm_relu,
    layers.Pool: _pool,
    layers.PairEnds: _pair_ends,
}


def run(
    stages: Sequence[tuple[nn.Module, slice]], h: Array, parameters: Sequence[Array], sweep: Sweep
) -> tuple[Array, Callable[[Array, Sequence[Array], bool], Array]]:
    """A whole stack, given each stage with the place of its parameters. It starts with Linear or Propagate.

    The pullback's last argument says whether the input's gradient is wanted.
    """
    pullbacks = []
    for stage, own in stages:
        h, pullback = PASSES[type(stage)](stage, h, parameters[own], sweep)
        pullbacks.append((pullback, own))

    def pull_all(d_h: Array, d_parameters: Sequence[Array], to_input: bool) -> Array:
        for pullback, own in reversed(pullbacks[1:]):
            d_h = pullback(d_h, d_parameters[own])
        first, own = pullbacks[0]
        return first(d_h, d_parameters[own], to_input)

    return h, pull_all
