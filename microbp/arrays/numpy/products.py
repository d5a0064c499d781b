"""Products of vectors, matrices and tensors."""

import functools
import math
from typing import Any

import numpy as np

from microbp.arrays.convert import axes_of, numeric
from microbp.arrays.numpy import reductions, shapes
from microbp.arrays.numpy.registry import Function, Rules
from microbp.engine import table
from microbp.engine.op import Number
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.matmul import matmul as _matmul
from microbp.ops.reductions import cumprod
from microbp.ops.shape import shape_of

RULES = Rules()


def matmul(x: Any, y: Any) -> Any:
    """`x @ y`, of vectors, matrices or stacks of matrices.

    >>> bp.matmul([[1, 2], [3, 4]], [1, 1])
    array([3., 7.])
    """
    x, y = numeric(x), numeric(y)
    check_inner(x, y)
    return _matmul(x, y)


def check_inner(x: Number, y: Number) -> None:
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
    check_inner(x, y)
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


@RULES.of("dot")
def _dot(a: Any, b: Any, out: None = None) -> Number:
    return dot(a, b)


@RULES.of("tensordot linalg.tensordot")
def tensordot(x: Any, y: Any, axes: Any = 2) -> Number:
    x, y = numeric(x), numeric(y)
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    left, right = axes_of(x, left), axes_of(y, right)
    inner = [shape_of(x)[k] for k in left]
    if inner != [shape_of(y)[k] for k in right]:
        raise ValueError(f"cannot sum axes {left} of {shape_of(x)} with {right} of {shape_of(y)}")
    rows = [k for k in axes_of(x, None) if k not in left]
    columns = [k for k in axes_of(y, None) if k not in right]
    tall, wide = [shape_of(x)[k] for k in rows], [shape_of(y)[k] for k in columns]
    x = shapes.reshape(shapes.transpose(x, [*rows, *left]), (math.prod(tall), math.prod(inner)))
    y = shapes.reshape(shapes.transpose(y, [*right, *columns]), (math.prod(inner), math.prod(wide)))
    return shapes.reshape(matmul(x, y), tall + wide)


@RULES.of("inner")
def _inner(x: Any, y: Any) -> Number:
    x, y = numeric(x), numeric(y)
    return tensordot(x, y, (-1, -1)) if shape_of(x) and shape_of(y) else table.multiply(x, y)


def _last(x: Any, axis: int) -> Number:
    (axis,) = axes_of(x := numeric(x), axis)
    return shapes.transpose(x, [*(k for k in axes_of(x, None) if k != axis), axis])


@RULES.of("linalg.vecdot")
def _vecdot(x: Any, y: Any, axis: int = -1) -> Number:
    x, y = _last(x, axis), _last(y, axis)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"vecdot needs vectors of one length, not {x.shape[-1]} and {y.shape[-1]}")
    return reductions.sum(pairs.conjugate(x) * y, -1)


@RULES.of("kron")
def _kron(x: Any, y: Any) -> Number:
    x, y = numeric(x), numeric(y)
    ndim = max(len(shape_of(x)), len(shape_of(y)))
    left, right = ((1,) * (ndim - len(shape_of(z))) + shape_of(z) for z in (x, y))
    x = shapes.reshape(x, [size for n in left for size in (n, 1)])
    y = shapes.reshape(y, [size for n in right for size in (1, n)])
    return shapes.reshape(table.multiply(x, y), [m * n for m, n in zip(left, right, strict=True)])


@RULES.of("cross linalg.cross")
def _cross(
    x: Any, y: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Number:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = _last(x, axisa), _last(y, axisb)
    if not {x.shape[-1], y.shape[-1]} <= {2, 3}:
        raise ValueError(f"cross needs vectors of length 2 or 3, not {x.shape[-1]}, {y.shape[-1]}")
    a, b = ([moves.take(z, index=(..., k)) for k in range(z.shape[-1])] + [0.0] for z in (x, y))
    if len(a) == len(b) == 3:
        return a[0] * b[1] - a[1] * b[0]
    return shapes.stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axisc)


@RULES.of("linalg.multi_dot")
def _multi_dot(arrays: Any) -> Number:
    """From the narrower end, which is the best order for a chain that ends in a vector."""
    arrays = [numeric(x) for x in arrays]
    if len(arrays) < 2:
        raise ValueError("multi_dot needs at least two arrays")
    if math.prod(shape_of(arrays[0])[:-1]) <= math.prod(shape_of(arrays[-1])[1:]):
        return functools.reduce(dot, arrays)
    return functools.reduce(lambda y, x: dot(x, y), reversed(arrays))


@RULES.of("vander")
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Number:
    if len(shape_of(x := numeric(x))) != 1:
        raise ValueError(f"vander needs a vector, but got shape {shape_of(x)}")
    first = np.arange(x.shape[0] if N is None else N) == 0
    powers = cumprod(table.where(first, 1.0, shapes.expand_dims(x, 1)), axis=1)
    return powers if increasing else moves.flip(powers, 1)


UFUNCS: dict[str, Function] = {
    "matmul": matmul,
    "vecdot": _vecdot,
    "matvec": lambda a, x: shapes.squeeze(matmul(a, shapes.expand_dims(x, -1)), -1),
    "vecmat": lambda x, a: shapes.squeeze(
        matmul(shapes.expand_dims(pairs.conjugate(x), -2), a), -2
    ),
}
RULES.add(
    {
        "outer linalg.outer": outer,
        "linalg.matmul": matmul,
        "vdot": lambda x, y: matmul(pairs.conjugate(shapes.ravel(x)), shapes.ravel(y)),
        "trace": trace,
        "linalg.trace": lambda x, offset=0: trace(x, offset, -2, -1),
        "polyval": polyval,
    }
)
