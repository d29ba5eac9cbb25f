"""Whole-matrix arithmetic on plain (rows, D) or dual (2, rows, D) NumPy arrays."""

from collections.abc import Callable

import numpy as np
import torch
from torch import from_numpy

Array = np.ndarray


def is_dual(matrix: Array) -> bool:
    return matrix.ndim == 3


def values(matrix: Array) -> Array:
    return matrix[0] if is_dual(matrix) else matrix


def empty(like: Array, *shape: int) -> Array:
    """An array of the given plain shape, dual if the matrix `like` is."""
    return np.empty(like.shape[:-2] + shape, like.dtype)


def zeros(like: Array, *shape: int) -> Array:
    return np.zeros(like.shape[:-2] + shape, like.dtype)


def matmul(a: Array, b: Array, out: Array) -> Array:
    """out = a @ b, through torch so that its BLAS and its thread setting apply."""
    if not is_dual(out):
        torch.mm(from_numpy(a), from_numpy(b), out=from_numpy(out))
        return out
    left, right, tangent = from_numpy(values(a)), from_numpy(values(b)), from_numpy(out[1])
    torch.mm(left, right, out=from_numpy(out[0]))
    if is_dual(a):
        torch.mm(from_numpy(a[1]), right, out=tangent)
    if is_dual(b):
        tangent.addmm_(left, from_numpy(b[1]), beta=int(is_dual(a)))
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
