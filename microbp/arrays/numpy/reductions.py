"""Functions along axes. `axis` is None for all of them, a number (negative too) or a tuple."""

import builtins
import math
from typing import Any

from microbp.arrays import pairs
from microbp.arrays.convert import Axis, axes_of, numeric
from microbp.arrays.numpy import singular_values as spectra
from microbp.arrays.shape import Shape, shape_of
from microbp.engine import table
from microbp.engine.op import Number, Op, Operand, Rule
from microbp.ops import reductions
from microbp.ops import shape as moves


def _reduce(op: Op, x: Any, axis: Axis, keepdims: bool) -> Any:
    x = numeric(x)
    return op(x, axes=axes_of(x, axis), keepdims=bool(keepdims))


def _count(x: Number, axes: Shape) -> float:
    return float(math.prod(shape_of(x)[k] for k in axes))


def sum(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The sum.

    >>> bp.sum([[1, 2], [3, 4]], axis=0)
    array([4., 6.])
    """
    return _reduce(moves.total, x, axis, keepdims)


def mean(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The arithmetic mean.

    >>> bp.mean([1, 2, 6])
    3.0
    """
    x = numeric(x)
    return table.divide(sum(x, axis, keepdims=keepdims), _count(x, axes_of(x, axis)))


def prod(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The product. Its derivatives never divide, so they are right where an entry is 0.

    >>> bp.grad(bp.prod)([5.0, 0.0, 3.0])
    [0.0, 15.0, 0.0]
    """
    return _reduce(reductions.product, x, axis, keepdims)


def max(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The largest entry. It keeps a NaN, and ties share the gradient equally.

    >>> bp.grad(bp.max)([7.0, 1.0, 7.0])
    [0.5, 0.0, 0.5]
    """
    return _reduce(reductions.largest, x, axis, keepdims)


def min(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The smallest entry. It keeps a NaN, and ties share the gradient equally.

    >>> bp.min([[1, 5], [4, 2]], axis=-1)
    array([1., 2.])
    """
    return _reduce(reductions.smallest, x, axis, keepdims)


def _deviations(x: Any, axis: Axis, ddof: float) -> tuple[Number, float]:
    """The distances from the mean, and the degrees of freedom."""
    x = numeric(x)
    axes = axes_of(x, axis)
    # Measured from the first entry, equal entries deviate by exactly 0 however their mean rounds.
    first = tuple(slice(1 if k in axes else None) for k in range(len(shape_of(x))))
    x = table.subtract(x, moves.frozen(moves.take(x, index=first)))
    return table.subtract(x, mean(x, axes, keepdims=True)), builtins.max(
        _count(x, axes) - ddof, 0.0
    )


def var(x: Any, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    """The variance, with divisor n − ddof.

    >>> bp.var([1, 2, 3], ddof=1)
    1.0
    """
    deviations, freedom = _deviations(x, axis, ddof)
    return table.divide(sum(pairs.squared_size(deviations), axis, keepdims=keepdims), freedom)


def std(x: Any, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    """The standard deviation, with divisor n − ddof. Its gradient is 0 where all are equal.

    >>> bp.std([1, 5])
    2.0
    """
    deviations, freedom = _deviations(x, axis, ddof)
    return table.divide(_reduce(reductions.norm, deviations, axis, keepdims), math.sqrt(freedom))


def cumsum(x: Any, axis: int | None = None) -> Any:
    """The running sum along one axis, or along all entries in order.

    >>> bp.cumsum([1, 2, 3])
    array([1., 3., 6.])
    """
    x = numeric(x)
    if axis is None or not axes_of(x, axis):
        x, axis = moves.reshape(x, shape=(-1,)), 0
    (axis,) = axes_of(x, axis)
    return moves.cumsum(x, axis=axis)


def norm(x: Any, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Any:
    """The Euclidean length, or another order of `np.linalg.norm`. Its gradient at 0 is 0.

    >>> bp.norm([3, 4]), bp.norm([3, -4], 1)
    (5.0, 7.0)
    """
    x = numeric(x)
    axes = axes_of(x, axis)
    if isinstance(ord, Operand) and len(axes) == 1:
        result = _power_norm(table.absolute(x), numeric(ord), axes, max)
        return moves.reshaped(result, reductions.reduced_shape(x, axes, keepdims))
    if ord is None or (ord, len(axes)) in [(2, 1), ("fro", 2), ("f", 2)]:
        return _reduce(reductions.norm, x, axes, keepdims)
    size = table.absolute(x)
    if len(axes) == 1 and not isinstance(ord, str):
        result = _vector_norm(size, float(ord), axes)
    elif len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        summed, compared = axes if abs(ord) == 1 else axes[::-1]
        result = (max if ord > 0 else min)(
            sum(size, summed, keepdims=True), compared, keepdims=True
        )
    elif len(axes) == 2 and ord in (2, -2, "nuc"):
        others = (k for k in axes_of(x, None) if k not in axes)
        values = spectra.singular_values(moves.transpose(x, axes=(*others, *axes)))
        result = {2: max, -2: min, "nuc": sum}[ord](values, -1)
    else:
        raise ValueError(f"there is no norm with ord={ord!r} over {len(axes)} axes")
    return moves.reshaped(result, reductions.reduced_shape(x, axes, keepdims))


def _vector_norm(size: Number, order: float, axes: Shape) -> Number:
    if order in (0, 1):
        return sum(size if order else table.sign(size), axes, keepdims=True)
    extreme = max if order > 0 else min
    if math.isinf(order):
        return extreme(size, axes, keepdims=True)
    return _power_norm(size, order, axes, extreme)


def _power_norm(size: Number, order: Number, axes: Shape, extreme: Rule) -> Number:
    """In units of the entry that matters most, the powers neither overflow nor underflow."""
    unit = extreme(size, axes, keepdims=True)
    unit = moves.frozen(table.where((unit > 0) & (unit < math.inf), unit, 1.0))
    powers = sum(table.power(table.divide(size, unit), order), axes, keepdims=True)
    return table.multiply(unit, table.power(powers, 1 / order))


def logsumexp(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """log Σ eˣ, without overflow.

    >>> bp.logsumexp([1000.0, 0.0])
    1000.0
    """
    return _reduce(reductions.logsumexp, x, axis, keepdims)


def softmax(x: Any, axis: Axis = -1) -> Any:
    """eˣ / Σ eˣ, without overflow. Unlike the others, it runs along the last axis by default.

    >>> bp.softmax([1000.0, 1000.0])
    array([0.5, 0.5])
    """
    x = numeric(x)
    return reductions.softmax(x, axes=axes_of(x, axis if shape_of(x) else None))
