"""NumPy's many products, as matrix products and elementwise ones."""

import functools
import math
from typing import Any

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.convert import axes_of, numeric
from microbp.arrays.numpy import products, reductions, shapes
from microbp.arrays.numpy.einsum import einsum
from microbp.arrays.numpy.registry import UFUNCS, rule, rules
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Number
from microbp.ops import cumulative as running
from microbp.ops import shape as moves


@rule("dot")
def _dot(a: Any, b: Any, out: None = None) -> Number:
    return products.dot(a, b)


@rule("tensordot linalg.tensordot")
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
    return shapes.reshape(products.matmul(x, y), tall + wide)


@rule("inner")
def _inner(x: Any, y: Any) -> Number:
    x, y = numeric(x), numeric(y)
    return tensordot(x, y, (-1, -1)) if shape_of(x) and shape_of(y) else table.multiply(x, y)


def _last(x: Any, axis: int) -> Number:
    (axis,) = axes_of(x := numeric(x), axis)
    return shapes.transpose(x, [*(k for k in axes_of(x, None) if k != axis), axis])


@rule("linalg.vecdot")
def _vecdot(x: Any, y: Any, axis: int = -1) -> Number:
    x, y = _last(x, axis), _last(y, axis)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"vecdot needs vectors of one length, not {x.shape[-1]} and {y.shape[-1]}")
    return reductions.sum(pairs.conjugate(x) * y, -1)


@rule("kron")
def _kron(x: Any, y: Any) -> Number:
    x, y = numeric(x), numeric(y)
    ndim = max(len(shape_of(x)), len(shape_of(y)))
    left, right = ((1,) * (ndim - len(shape_of(z))) + shape_of(z) for z in (x, y))
    x = shapes.reshape(x, [size for n in left for size in (n, 1)])
    y = shapes.reshape(y, [size for n in right for size in (1, n)])
    return shapes.reshape(table.multiply(x, y), [m * n for m, n in zip(left, right, strict=True)])


@rule("cross linalg.cross")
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


@rule("linalg.multi_dot")
def _multi_dot(arrays: Any) -> Number:
    """From the narrower end, which is the best order for a chain that ends in a vector."""
    arrays = [numeric(x) for x in arrays]
    if len(arrays) < 2:
        raise ValueError("multi_dot needs at least two arrays")
    if math.prod(shape_of(arrays[0])[:-1]) <= math.prod(shape_of(arrays[-1])[1:]):
        return functools.reduce(products.dot, arrays)
    return functools.reduce(lambda y, x: products.dot(x, y), reversed(arrays))


@rule("linalg.matrix_power")
def _matrix_power(a: Any, n: int) -> Number:
    a = products.square_matrix(a)
    if n != int(n):
        raise TypeError(f"the exponent of matrix_power must be an integer, not {n}")
    if (n := int(n)) < 0:
        return _matrix_power(products.inv(a), -n)
    if n < 2:
        return a if n else np.broadcast_to(np.eye(a.shape[-1]), a.shape).copy()
    half = _matrix_power(products.matmul(a, a), n // 2)
    return products.matmul(half, a) if n % 2 else half


@rule("vander")
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Number:
    if len(shape_of(x := numeric(x))) != 1:
        raise ValueError(f"vander needs a vector, but got shape {shape_of(x)}")
    first = np.arange(x.shape[0] if N is None else N) == 0
    powers = running.cumprod(table.where(first, 1.0, shapes.expand_dims(x, 1)), axis=1)
    return powers if increasing else moves.flip(powers, 1)


UFUNCS.update(
    matmul=products.matmul,
    vecdot=_vecdot,
    matvec=lambda a, x: shapes.squeeze(products.matmul(a, shapes.expand_dims(x, -1)), -1),
    vecmat=lambda x, a: shapes.squeeze(
        products.matmul(shapes.expand_dims(pairs.conjugate(x), -2), a), -2
    ),
)
rules(
    {
        "einsum": einsum,
        "outer linalg.outer": products.outer,
        "linalg.matmul": products.matmul,
        "vdot": lambda x, y: products.matmul(pairs.conjugate(shapes.ravel(x)), shapes.ravel(y)),
        "trace": products.trace,
        "linalg.trace": lambda x, offset=0: products.trace(x, offset, -2, -1),
        "polyval": products.polyval,
    }
)
