"""Products of vectors and matrices, and linear algebra."""

import math
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays.convert import numeric
from microbp.arrays.numpy import reductions, shapes
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Number
from microbp.ops import linalg
from microbp.ops import matmul as products
from microbp.ops import shape as moves


def matmul(x: Any, y: Any) -> Any:
    """`x @ y`, of vectors, matrices or stacks of matrices.

    >>> bp.matmul([[1, 2], [3, 4]], [1, 1])
    array([3., 7.])
    """
    x, y = numeric(x), numeric(y)
    _check_inner(x, y)
    return products.matmul(x, y)


def _check_inner(x: Number, y: Number) -> None:
    left, right = shape_of(x), shape_of(y)
    if not left or not right:
        raise ValueError(f"cannot multiply shapes {left} @ {right}: use * for a single number")
    if left[-1] != right[-2:][0]:
        raise ValueError(
            f"cannot multiply shapes {left} @ {right}: "
            f"the inner sizes {left[-1]} and {right[-2:][0]} differ"
        )


def dot(x: Any, y: Any) -> Any:
    """NumPy's dot product: over the last axis of x, and the last but one of y.

    >>> bp.dot([1, 2], [3, 4])
    11.0
    """
    x, y = numeric(x), numeric(y)
    left, right = shape_of(x), shape_of(y)
    if not left or not right:
        return table.multiply(x, y)
    if len(right) <= 2:
        return matmul(x, y)
    _check_inner(x, y)
    kept = (*right[:-2], right[-1])
    y = shapes.transpose(y, (-2, *range(len(right) - 2), -1))
    return shapes.reshape(
        matmul(x, shapes.reshape(y, (left[-1], math.prod(kept)))), left[:-1] + kept
    )


def outer(x: Any, y: Any) -> Any:
    """Each entry of x times each entry of y, as a matrix.

    >>> bp.outer([1, 2], [3, 4])
    array([[3., 4.],
           [6., 8.]])
    """
    return table.multiply(shapes.reshape(x, (-1, 1)), shapes.ravel(y))


# The rest are reached through NumPy's functions of the same name.


def trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return reductions.sum(shapes.diagonal(x, offset, axis1, axis2), -1)


def polyval(p: Any, x: Any) -> Any:
    p, x = numeric(p), numeric(x)
    if not shape_of(p):
        raise ValueError("polyval needs a sequence of coefficients, highest power first")
    result = numeric(np.zeros(shape_of(x)))
    for coefficient in p:
        result = table.add(table.multiply(result, x), numeric(coefficient))
    return result


def square_matrix(a: Any) -> Number:
    a = numeric(a)
    shape = shape_of(a)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise np.linalg.LinAlgError(f"expected a square matrix, but got shape {shape}")
    return a


def solve(a: Any, b: Any) -> Any:
    a, b = square_matrix(a), numeric(b)
    _check_inner(a, b)
    if len(b.shape) > 1:
        return linalg.solve(a, b)
    return moves.reshape(linalg.solve(a, shapes.reshape(b, (-1, 1))), shape=a.shape[:-1])


def inv(a: Any) -> Any:
    return linalg.inverse(square_matrix(a))


def det(a: Any) -> Any:
    return linalg.det(square_matrix(a))


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def slogdet(a: Any) -> SlogdetResult:
    a = square_matrix(a)
    return SlogdetResult(linalg.det_sign(a), linalg.log_det(a))
