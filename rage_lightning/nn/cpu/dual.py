"""Dual numbers, which turn a first-derivative kernel into its own second derivative.

A kernel that computes the gradient g(theta), run on `theta + v * epsilon` with epsilon^2 = 0, gives
`g + (H v) * epsilon`. Numba compiles each kernel twice, for plain and for dual inputs, so the
Hessian-vector products of the unrolled gradient need no mathematics of their own.

A dual array has one more leading axis than its plain form: the values, then the tangents.
"""

import math
import operator
from typing import Any, NamedTuple

from numba.extending import overload

from rage_lightning.nn.cpu.simd import load, store, sum_lanes


class Dual(NamedTuple):
    """`value + tangent * epsilon`, where both parts are floats or both are rows."""

    value: Any
    tangent: Any


def _is_dual(kind: Any) -> bool:
    return getattr(kind, "instance_class", None) is Dual


def _define(operators: list[Any], both: Any, left: Any, right: Any) -> None:
    """Give Numba an operator's rule for when both sides, the left or the right is dual."""
    rules = {(True, True): both, (True, False): left, (False, True): right}

    def select(a: Any, b: Any) -> Any:
        return rules.get((_is_dual(a), _is_dual(b)))

    for function in operators:
        overload(function, strict=False)(select)


_define(
    [operator.add, operator.iadd],
    both=lambda a, b: Dual(a.value + b.value, a.tangent + b.tangent),
    left=lambda a, b: Dual(a.value + b, a.tangent),
    right=lambda a, b: Dual(a + b.value, b.tangent),
)
_define(
    [operator.sub, operator.isub],
    both=lambda a, b: Dual(a.value - b.value, a.tangent - b.tangent),
    left=lambda a, b: Dual(a.value - b, a.tangent),
    right=lambda a, b: Dual(a - b.value, b.tangent * -1),
)
_define(
    [operator.mul, operator.imul],
    both=lambda a, b: Dual(a.value * b.value, a.value * b.tangent + a.tangent * b.value),
    left=lambda a, b: Dual(a.value * b, a.tangent * b),
    right=lambda a, b: Dual(a * b.value, a * b.tangent),
)


def _compiled(select: Any) -> Any:
    """A function for kernels, whose body `select` picks from the types of the arguments."""

    def function(*args: Any) -> Any:
        raise TypeError("Only a compiled kernel can call this.")

    overload(function, strict=False)(select)
    return function


@_compiled
def value(x: Any) -> Any:
    return (lambda x: x.value) if _is_dual(x) else (lambda x: x)


@_compiled
def exp(x: Any) -> Any:
    if _is_dual(x):
        return lambda x: Dual(1.0, x.tangent) * math.exp(x.value)
    return lambda x: math.exp(x)


@_compiled
def power(x: Any, exponent: Any) -> Any:
    if _is_dual(x):
        return lambda x, exponent: Dual(1.0, exponent * x.tangent / x.value) * x.value**exponent
    return lambda x, exponent: x**exponent


@_compiled
def total(row: Any) -> Any:
    """The sum of a row's lanes."""
    if _is_dual(row):
        return lambda row: Dual(sum_lanes(row.value), sum_lanes(row.tangent))
    return lambda row: sum_lanes(row)


@_compiled
def read(matrix: Any, i: Any, lanes: Any) -> Any:
    """Row i of a plain or dual matrix."""
    if matrix.ndim == 3:
        return lambda matrix, i, lanes: Dual(load(matrix, 0, i, lanes), load(matrix, 1, i, lanes))
    return lambda matrix, i, lanes: load(matrix, 0, i, lanes)


@_compiled
def write(matrix: Any, i: Any, row: Any) -> Any:
    def write_dual(matrix: Any, i: Any, row: Any) -> None:
        store(matrix, 0, i, row.value)
        store(matrix, 1, i, row.tangent)

    return write_dual if matrix.ndim == 3 else lambda matrix, i, row: store(matrix, 0, i, row)


@_compiled
def get(vector: Any, i: Any) -> Any:
    """Element i of a plain or dual vector."""
    if vector.ndim == 2:
        return lambda vector, i: Dual(vector[0, i], vector[1, i])
    return lambda vector, i: vector[i]


@_compiled
def put(vector: Any, i: Any, x: Any) -> Any:
    def put_dual(vector: Any, i: Any, x: Any) -> None:
        vector[0, i], vector[1, i] = x.value, x.tangent

    def put_plain(vector: Any, i: Any, x: Any) -> None:
        vector[i] = x

    return put_dual if vector.ndim == 2 else put_plain
