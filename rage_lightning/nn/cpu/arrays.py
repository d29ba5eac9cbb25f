"""Whole-matrix arithmetic on plain (rows, D) or dual (2, rows, D) NumPy arrays."""

from collections.abc import Callable

import numpy as np
from torch import from_numpy

from rage_lightning.nn.cpu import kernels

Array = np.ndarray

# Up to here four rows fit in registers, and our product beats BLAS, which is tuned for wide ones.
WIDEST_ROW = 64


def is_dual(matrix: Array) -> bool:
    return matrix.ndim == 3


def values(matrix: Array) -> Array:
    return matrix[0] if is_dual(matrix) else matrix


def empty(like: Array, *shape: int) -> Array:
    """An array of the given plain shape, dual if the matrix `like` is."""
    return np.empty(like.shape[:-2] + shape, like.dtype)


def zeros(like: Array, *shape: int) -> Array:
    return np.zeros(like.shape[:-2] + shape, like.dtype)


def lanes_of(matrix: Array) -> tuple[int, ...]:
    return (0,) * matrix.shape[-1]


def _product(a: Array, b: Array, out: Array, accumulate: bool = False) -> None:
    if out.shape[1] <= WIDEST_ROW and len(b):
        kernels.product(a, np.ascontiguousarray(b), out, accumulate, lanes_of(out))
    else:
        from_numpy(out).addmm_(from_numpy(a), from_numpy(b), beta=int(accumulate))


def matmul(a: Array, b: Array, out: Array) -> Array:
    """out = a @ b, where either factor or both may be dual."""
    left, right = values(a), values(b)
    _product(left, right, values(out))
    if is_dual(a):
        _product(a[1], right, out[1])
    if is_dual(b):
        _product(left, b[1], out[1], accumulate=is_dual(a))
    return out


def multiply(a: Array, b: Array) -> Array:
    """The elementwise product of two plain or two dual matrices."""
    if not is_dual(a):
        return a * b
    product = a * b[0]
    product[1] += a[0] * b[1]
    return product


def chain(x: Array, function: Callable[[Array], Array], slope: Callable[[Array], Array]) -> Array:
    """An elementwise function of a plain or dual matrix."""
    return np.stack([function(x[0]), slope(x[0]) * x[1]]) if is_dual(x) else function(x)
