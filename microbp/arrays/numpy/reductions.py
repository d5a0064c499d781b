"""Functions along axes. `axis` is None for all of them, a number (negative too) or a tuple."""

import builtins
import math
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.convert import Axis, axes_of, numeric
from microbp.arrays.numpy import shapes
from microbp.arrays.numpy.registry import Function, Rules
from microbp.engine import table
from microbp.engine.op import Number, Op, Operand, Rule
from microbp.ops import pairs, reductions
from microbp.ops import shape as moves
from microbp.ops import spectral as spectra
from microbp.ops.shape import Shape, shape_of

RULES: Rules = Rules()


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


# The rest are reached through NumPy, with its `initial`, `where` and skipping of NaN.


def _mask(x: Number, where: Any, skips_nan: bool) -> Number:
    """Which entries count, or None if all do."""
    mask = None
    if where is not True:
        mask = table.not_equal(shapes.broadcast_to(where, shape_of(x)), 0.0)
    if skips_nan:
        mask = table.equal(x, x) if mask is None else table.logical_and(mask, table.equal(x, x))
    return mask


def _count_of(mask: Number, axis: Axis, keepdims: bool) -> Number:
    return sum(mask, axis, keepdims=keepdims)


def reduction(of: Function, combine: Function, neutral: float, skips_nan: bool = False) -> Function:
    """The rule of `ufunc.reduce`, from the plain reduction and the function of two numbers."""

    def reduce(
        x: Any, axis: Axis = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Number:
        if initial is None and where is True and not skips_nan:
            return of(x, axis, keepdims=keepdims)
        x = numeric(x)
        if initial is not None and any(shape_of(x)[k] == 0 for k in axes_of(x, axis)):
            return sum(x, axis, keepdims=keepdims) + numeric(initial)
        mask = _mask(x, where, skips_nan)
        result = of(x if mask is None else table.where(mask, x, neutral), axis, keepdims=keepdims)
        if initial is not None:
            return combine(result, numeric(initial))
        if skips_nan and math.isinf(neutral):  # the extreme of nothing
            return table.where(table.equal(_count_of(mask, axis, keepdims), 0.0), math.nan, result)
        return result

    return reduce


def _mean(
    skips_nan: bool, x: Any, axis: Axis = None, *, keepdims: bool = False, where: Any = True
) -> Number:
    if where is True and not skips_nan:
        return mean(x, axis, keepdims=keepdims)
    mask = _mask(x := numeric(x), where, skips_nan)
    total = sum(table.where(mask, x, 0.0), axis, keepdims=keepdims)
    return table.divide(total, _count_of(mask, axis, keepdims))


def _spread(
    root: bool,
    skips_nan: bool,
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
) -> Number:
    if where is True and mean is None and not skips_nan:
        return (std if root else var)(x, axis, ddof=ddof, keepdims=keepdims)
    mask = _mask(x := numeric(x), np.True_ if where is True else where, skips_nan)
    centre = _mean(False, x, axis, keepdims=True, where=mask) if mean is None else numeric(mean)
    deviations = table.where(mask, x - centre, 0.0)
    freedom = table.maximum(_count_of(mask, axis, keepdims) - float(ddof), 0.0)
    if skips_nan:
        freedom = table.where(table.equal(freedom, 0.0), math.nan, freedom)
    if root:
        return table.divide(norm(deviations, None, axis, keepdims), table.sqrt(freedom))
    squares = sum(pairs.squared_size(deviations), axis, keepdims=keepdims)
    return table.divide(squares, freedom)


@RULES.of("ptp")
def _ptp(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Number:
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


@RULES.of("average")
def _average(
    x: Any, axis: Axis = None, weights: Any = None, returned: bool = False, keepdims: bool = False
) -> Any:
    x = numeric(x)
    weights = np.ones(shape_of(x)) if weights is None else numeric(weights)
    if shape_of(weights) != shape_of(x):
        axes = axes_of(x, axis)
        if axis is None or shape_of(weights) != tuple(shape_of(x)[k] for k in axes):
            raise ValueError(
                f"weights of shape {shape_of(weights)} do not fit axis={axis} of {shape_of(x)}"
            )
        weights = shapes.transpose(weights, np.argsort(axes).tolist())
        weights = shapes.expand_dims(weights, [k for k in axes_of(x, None) if k not in axes])
    total = sum(weights, axis, keepdims=keepdims)
    average = table.divide(sum(x * weights, axis, keepdims=keepdims), total)
    return (average, shapes.broadcast_to(total, shape_of(average))) if returned else average


def cumprod(x: Any, axis: int | None = None) -> Number:
    x = numeric(x)
    if axis is None or not shape_of(x):
        x, axis = shapes.ravel(x), 0
    return reductions.cumprod(x, axis=axes_of(x, axis)[0])


def _nan_running(of: Function, neutral: float, x: Any, axis: int | None = None) -> Number:
    return of(table.where(table.not_equal(x := numeric(x), x), neutral, x), axis)


def cumulative(
    of: Function, neutral: float, x: Any, *, axis: int | None = None, include_initial: bool = False
) -> Number:
    if axis is None and len(shape_of(x := numeric(x))) > 1:
        raise ValueError("an array with more than one axis needs axis=")
    result = of(x, axis)
    if not include_initial:
        return result
    (axis,) = axes_of(result, axis or 0)
    first = np.full([1 if k == axis else n for k, n in enumerate(result.shape)], neutral)
    return shapes.concatenate([first, result], axis)


@RULES.of("cov")
def _cov(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None
) -> Number:
    def as_rows(x: Any, is_first: bool) -> Number:
        if len(shape_of(x := numeric(x))) > 2:
            raise ValueError(f"cov needs vectors or matrices, but got shape {x.shape}")
        if len(shape_of(x)) < 2:
            return shapes.reshape(x, (1, -1))
        return x if rowvar or (x.shape[0] == 1 and not is_first) else shapes.transpose(x)

    x = as_rows(m, True) if y is None else shapes.concatenate([as_rows(m, True), as_rows(y, False)])
    x = x - mean(x, 1, keepdims=True)
    freedom = builtins.max(x.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return shapes.squeeze(table.divide(x @ pairs.conjugate(x).T, float(freedom)))


@RULES.of("corrcoef")
def _corrcoef(
    x: Any, y: Any = None, rowvar: bool = True, bias: Any = None, ddof: Any = None
) -> Number:
    """NumPy clips the result to ±1 against rounding, which here would only halve a slope.

    Older versions take `bias` and `ddof`, which cancel.
    """
    c = _cov(x, y, rowvar)
    if not shape_of(c):
        return table.divide(c, c)
    spread = table.sqrt(pairs.real_part(shapes.diagonal(c)))
    return c / shapes.expand_dims(spread, 1) / spread


for _prefix, _skips in (("", False), ("nan", True)):
    RULES.add(
        {
            f"{_prefix}sum": reduction(sum, table.add, 0.0, _skips),
            f"{_prefix}prod": reduction(prod, table.multiply, 1.0, _skips),
            f"{_prefix}max {_prefix}amax": reduction(max, table.maximum, -math.inf, _skips),
            f"{_prefix}min {_prefix}amin": reduction(min, table.minimum, math.inf, _skips),
            f"{_prefix}mean": partial(_mean, _skips),
            f"{_prefix}var": partial(_spread, False, _skips),
            f"{_prefix}std": partial(_spread, True, _skips),
        }
    )
RULES.add(
    {
        "cumsum": cumsum,
        "cumprod": cumprod,
        "nancumsum": partial(_nan_running, cumsum, 0.0),
        "nancumprod": partial(_nan_running, cumprod, 1.0),
        "cumulative_sum": partial(cumulative, cumsum, 0.0),
        "cumulative_prod": partial(cumulative, cumprod, 1.0),
    }
)


@RULES.of("minmax")
def _minmax(
    x: Any, axis: Axis = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> tuple[Number, ...]:
    starts = initial if isinstance(initial, tuple) else (initial, initial)
    return tuple(
        RULES[extreme](x, axis, keepdims=keepdims, initial=start, where=where)
        for extreme, start in zip((np.min, np.max), starts, strict=True)
    )
