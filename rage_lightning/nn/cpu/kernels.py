"""The loops over nodes and edges. Each runs on plain or on dual arrays, and allocates nothing.

Matrices are (rows, D) with contiguous rows, and `lanes` is a tuple of length D. `d_name` is the
loss's gradient with respect to `name`. Indices must be in range: they are not checked here.
"""

from typing import Any

import numba
import numpy as np

from rage_lightning.nn.cpu.dual import exp, get, power, put, read, total, value, write
from rage_lightning.nn.cpu.simd import larger
from rage_lightning.nn.layers import LARGEST_EXPONENT, LEAKY_SLOPE

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")

# Sums over nodes go in blocks, because one float32 accumulator drifts over a million rows.
BLOCK = 256


@kernel
def propagate(h: Any, source: Any, target: Any, weight: Any, loop: Any, out: Any, lanes: Any) -> None:
    """out_i = loop_i h_i + sum over edges j -> i of weight_ji h_j."""
    for i in range(h.shape[-2]):
        write(out, i, read(h, i, lanes) * get(loop, i))
    for e in range(len(source)):
        message = read(h, source[e], lanes) * get(weight, e)
        write(out, target[e], read(out, target[e], lanes) + message)


@kernel
def add_weight_gradients(
    h: Any, d_out: Any, source: Any, target: Any, d_weight: Any, d_loop: Any, lanes: Any
) -> None:
    """The gradient of `propagate` for its weights. For `h` it is `propagate` run backwards."""
    for i in range(h.shape[-2]):
        put(d_loop, i, get(d_loop, i) + total(read(h, i, lanes) * read(d_out, i, lanes)))
    for e in range(len(source)):
        both = read(h, source[e], lanes) * read(d_out, target[e], lanes)
        put(d_weight, e, get(d_weight, e) + total(both))


@kernel
def product(a: Any, b: Any, out: Any, accumulate: bool, lanes: Any) -> None:
    """out (+)= a @ b for plain matrices, where `a` may have any strides.

    Four rows of `out` stay in registers while a cache-sized block of `b` streams past.
    """
    rows, depth = a.shape
    zero = read(b, 0, lanes) > np.inf
    for start in range(0, depth, BLOCK):
        for top in range(0, rows, 4):
            i, j, k, m = top, min(top + 1, rows - 1), min(top + 2, rows - 1), min(top + 3, rows - 1)
            out_i = out_j = out_k = out_m = zero
            if accumulate or start:
                out_i, out_j = read(out, i, lanes), read(out, j, lanes)
                out_k, out_m = read(out, k, lanes), read(out, m, lanes)
            for d in range(np.uintp(start), np.uintp(min(start + BLOCK, depth))):
                row = read(b, d, lanes)
                out_i += row * a[i, d]
                out_j += row * a[j, d]
                out_k += row * a[k, d]
                out_m += row * a[m, d]
            write(out, i, out_i)
            write(out, j, out_j)
            write(out, k, out_k)
            write(out, m, out_m)


@kernel
def moments(h: Any, mean: Any, variance: Any, lanes: Any) -> None:
    """Each column's mean and biased variance, in one pass that is centred on the first row."""
    count = h.shape[-2]
    centre = read(h, 0, lanes)
    zero = centre * 0
    first, second = zero, zero
    for start in range(0, count, BLOCK):
        block_first, block_second = zero, zero
        for i in range(start, min(start + BLOCK, count)):
            centred = read(h, i, lanes) - centre
            block_first += centred
            block_second += centred * centred
        first += block_first * (1 / count)
        second += block_second * (1 / count)
    write(mean, 0, centre + first)
    write(variance, 0, second - first * first)


@kernel
def inverse_deviation(variance: Any, epsilon: float, out: Any) -> None:
    for d in range(variance.shape[-1]):
        put(out, d, power(get(variance, d) + epsilon, -0.5))


@kernel
def norm_relu(h: Any, mean: Any, inverse: Any, gain: Any, bias: Any, out: Any, lanes: Any) -> None:
    scale = read(inverse, 0, lanes) * read(gain, 0, lanes)
    centre, offset = read(mean, 0, lanes), read(bias, 0, lanes)
    for i in range(h.shape[-2]):
        row = (read(h, i, lanes) - centre) * scale + offset
        write(out, i, row * (value(row) > 0))


@kernel
def norm_relu_gradients(
    h: Any,
    out: Any,
    mean: Any,
    inverse: Any,
    gain: Any,
    from_batch: bool,
    d_out: Any,
    d_gain: Any,
    d_bias: Any,
    d_h: Any,
    lanes: Any,
) -> None:
    """`from_batch` says whether the mean and variance depend on `h`."""
    count = h.shape[-2]
    centre, spread = read(mean, 0, lanes), read(inverse, 0, lanes)
    zero = read(d_out, 0, lanes) * 0
    plain, centred = zero, zero
    for start in range(0, count, BLOCK):
        block_plain, block_centred = zero, zero
        for i in range(start, min(start + BLOCK, count)):
            d_row = read(d_out, i, lanes) * (value(read(out, i, lanes)) > 0)
            block_plain += d_row
            block_centred += d_row * (read(h, i, lanes) - centre)
        plain += block_plain
        centred += block_centred
    write(d_bias, 0, plain)
    write(d_gain, 0, centred * spread)

    share = from_batch / count
    through_mean, through_variance = plain * share, centred * spread * spread * share
    scale = spread * read(gain, 0, lanes)
    for i in range(count):
        d_row = read(d_out, i, lanes) * (value(read(out, i, lanes)) > 0)
        d_row -= through_mean + (read(h, i, lanes) - centre) * through_variance
        write(d_h, i, d_row * scale)


@kernel
def pool(h: Any, gate: Any, batch: Any, peak: Any, ties: Any, at_peak: Any, summed: Any, lanes: Any) -> None:
    """Per graph: the largest gated value, how many nodes reach it, their sum, and the sum of all.

    `h` is non-negative, and the outputs start at zero. The maximum is `at_peak / ties`, which
    shares its derivative among tied nodes as torch does.
    """
    for i in range(len(batch)):
        row = value(read(h, i, lanes)) * gate[i]
        write(peak, batch[i], larger(read(peak, batch[i], lanes), row))
    for i in range(len(batch)):
        graph, gated = batch[i], read(h, i, lanes) * gate[i]
        reaches = 1 - (read(peak, graph, lanes) > value(gated))
        write(ties, graph, read(ties, graph, lanes) + reaches)
        write(at_peak, graph, read(at_peak, graph, lanes) + gated * reaches)
        write(summed, graph, read(summed, graph, lanes) + gated)


@kernel
def pool_gradients(
    h: Any, gate: Any, batch: Any, peak: Any, d_at_peak: Any, d_summed: Any, d_h: Any, d_gate: Any, lanes: Any
) -> None:
    for i in range(len(batch)):
        graph, row = batch[i], read(h, i, lanes)
        reaches = 1 - (read(peak, graph, lanes) > value(row) * gate[i])
        d_gated = read(d_at_peak, graph, lanes) * reaches + read(d_summed, graph, lanes)
        write(d_h, i, d_gated * gate[i])
        if d_gate is not None:
            put(d_gate, i, total(d_gated * row))


@kernel
def project(h: Any, sending: Any, receiving: Any, sent: Any, received: Any, lanes: Any) -> None:
    """Each node's two halves of an attention score."""
    a, b = read(sending, 0, lanes), read(receiving, 0, lanes)
    for i in range(h.shape[-2]):
        put(sent, i, total(read(h, i, lanes) * a))
        put(received, i, total(read(h, i, lanes) * b))


@kernel
def add_projection_gradients(h: Any, vector: Any, d_score: Any, d_vector: Any, d_h: Any, lanes: Any) -> None:
    a = read(vector, 0, lanes)
    d_a = a * 0
    for i in range(h.shape[-2]):
        d_a += read(h, i, lanes) * get(d_score, i)
        write(d_h, i, read(d_h, i, lanes) + a * get(d_score, i))
    write(d_vector, 0, d_a)


@kernel
def _slope(score: Any) -> float:
    return 1.0 if value(score) > 0 else LEAKY_SLOPE


@kernel
def attention(
    sent: Any,
    received: Any,
    source: Any,
    target: Any,
    weight: Any,
    peak: Any,
    unit: Any,
    edge_alpha: Any,
    loop_alpha: Any,
    norm: Any,
) -> None:
    """alpha_ji = weight_ji exp(score_ji) / norm_i; `unit` is the same without the weight."""
    for i in range(len(peak)):
        peak[i] = value(get(sent, i))
    for e in range(len(source)):
        if weight[e] > 0:
            peak[target[e]] = max(peak[target[e]], value(get(sent, source[e])))
    for i in range(len(peak)):
        highest = peak[i] + value(get(received, i))
        peak[i] = highest * _slope(highest)
        score = get(sent, i) + get(received, i)
        put(loop_alpha, i, exp(score * _slope(score) - peak[i]))
        put(norm, i, get(loop_alpha, i))
    for e in range(len(source)):
        i = target[e]
        score = get(sent, source[e]) + get(received, i)
        exponent = score * _slope(score) - peak[i]
        put(unit, e, exp(exponent - max(value(exponent) - LARGEST_EXPONENT, 0.0)))
        put(norm, i, get(norm, i) + get(unit, e) * weight[e])
    for i in range(len(peak)):
        put(norm, i, power(get(norm, i), -1))
        put(loop_alpha, i, get(loop_alpha, i) * get(norm, i))
    for e in range(len(source)):
        put(unit, e, get(unit, e) * get(norm, target[e]))
        put(edge_alpha, e, get(unit, e) * weight[e])


@kernel
def attention_gradients(
    sent: Any,
    received: Any,
    source: Any,
    target: Any,
    unit: Any,
    edge_alpha: Any,
    loop_alpha: Any,
    d_edge_alpha: Any,
    d_loop_alpha: Any,
    expected: Any,
    d_sent: Any,
    d_received: Any,
    d_weight: Any,
) -> None:
    """The softmax's gradient. `expected` is scratch: each node's sum of alpha times d_alpha."""
    for i in range(sent.shape[-1]):
        put(expected, i, get(loop_alpha, i) * get(d_loop_alpha, i))
    for e in range(len(source)):
        i = target[e]
        put(expected, i, get(expected, i) + get(edge_alpha, e) * get(d_edge_alpha, e))
    for i in range(sent.shape[-1]):
        slope = _slope(get(sent, i) + get(received, i))
        d_score = get(loop_alpha, i) * (get(d_loop_alpha, i) - get(expected, i)) * slope
        put(d_sent, i, d_score)
        put(d_received, i, d_score)
    for e in range(len(source)):
        j, i = source[e], target[e]
        surplus = get(d_edge_alpha, e) - get(expected, i)
        d_score = get(edge_alpha, e) * surplus * _slope(get(sent, j) + get(received, i))
        put(d_sent, j, get(d_sent, j) + d_score)
        put(d_received, i, get(d_received, i) + d_score)
        if d_weight is not None:
            put(d_weight, e, get(d_weight, e) + get(unit, e) * surplus)


@kernel
def pair(h: Any, source: Any, target: Any, out: Any, lanes: Any) -> None:
    """Rows 2e and 2e + 1 of `out` are the maximum and minimum of edge e's ends. Plain only."""
    for e in range(len(source)):
        a, b = read(h, source[e], lanes), read(h, target[e], lanes)
        write(out, 2 * e, larger(a, b))
        write(out, 2 * e + 1, larger(a * -1, b * -1) * -1)


@kernel
def add_pair_gradients(h: Any, source: Any, target: Any, d_out: Any, d_h: Any, lanes: Any) -> None:
    for e in range(len(source)):
        j, i = source[e], target[e]
        a, b = read(h, j, lanes), read(h, i, lanes)
        d_high, d_low = read(d_out, 2 * e, lanes), read(d_out, 2 * e + 1, lanes)
        leads = ((a > b) - (b > a) + 1) * 0.5
        write(d_h, j, read(d_h, j, lanes) + d_low + (d_high - d_low) * leads)
        write(d_h, i, read(d_h, i, lanes) + d_high - (d_high - d_low) * leads)
