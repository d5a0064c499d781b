"""Sums, extremes and moments along axes, with NumPy's `initial`, `where` and skipping of NaN."""

import math
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.convert import Axis, axes_of, numeric
from microbp.arrays.numpy import reductions, shapes
from microbp.arrays.numpy.registry import Function, rule, rules
from microbp.arrays.numpy.ufuncs import is_nan
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Number
from microbp.ops import cumulative as running


def _mask(x: Number, where: Any, skips_nan: bool) -> Number:
    """Which entries count, or None if all do."""
    mask = None
    if where is not True:
        mask = table.not_equal(shapes.broadcast_to(where, shape_of(x)), 0.0)
    if skips_nan:
        mask = table.equal(x, x) if mask is None else table.logical_and(mask, table.equal(x, x))
    return mask


def _count(mask: Number, axis: Axis, keepdims: bool) -> Number:
    return reductions.sum(mask, axis, keepdims=keepdims)


def reduction(of: Function, combine: Function, neutral: float, skips_nan: bool = False) -> Function:
    """The rule of `ufunc.reduce`, from the plain reduction and the function of two numbers."""

    def reduce(
        x: Any, axis: Axis = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Number:
        if initial is None and where is True and not skips_nan:
            return of(x, axis, keepdims=keepdims)
        x = numeric(x)
        if initial is not None and any(shape_of(x)[k] == 0 for k in axes_of(x, axis)):
            return reductions.sum(x, axis, keepdims=keepdims) + numeric(initial)
        mask = _mask(x, where, skips_nan)
        result = of(x if mask is None else table.where(mask, x, neutral), axis, keepdims=keepdims)
        if initial is not None:
            return combine(result, numeric(initial))
        if skips_nan and math.isinf(neutral):  # the extreme of nothing
            return table.where(table.equal(_count(mask, axis, keepdims), 0.0), math.nan, result)
        return result

    return reduce


def _mean(
    skips_nan: bool, x: Any, axis: Axis = None, *, keepdims: bool = False, where: Any = True
) -> Number:
    if where is True and not skips_nan:
        return reductions.mean(x, axis, keepdims=keepdims)
    mask = _mask(x := numeric(x), where, skips_nan)
    total = reductions.sum(table.where(mask, x, 0.0), axis, keepdims=keepdims)
    return table.divide(total, _count(mask, axis, keepdims))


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
        return (reductions.std if root else reductions.var)(x, axis, ddof=ddof, keepdims=keepdims)
    mask = _mask(x := numeric(x), np.True_ if where is True else where, skips_nan)
    centre = _mean(False, x, axis, keepdims=True, where=mask) if mean is None else numeric(mean)
    deviations = table.where(mask, x - centre, 0.0)
    freedom = table.maximum(_count(mask, axis, keepdims) - float(ddof), 0.0)
    if skips_nan:
        freedom = table.where(table.equal(freedom, 0.0), math.nan, freedom)
    if root:
        return table.divide(reductions.norm(deviations, None, axis, keepdims), table.sqrt(freedom))
    squares = reductions.sum(pairs.squared_size(deviations), axis, keepdims=keepdims)
    return table.divide(squares, freedom)


@rule("ptp")
def _ptp(x: Any, axis: Axis = None, *, keepdims: bool = False) -> Number:
    return reductions.max(x, axis, keepdims=keepdims) - reductions.min(x, axis, keepdims=keepdims)


@rule("average")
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
    total = reductions.sum(weights, axis, keepdims=keepdims)
    average = table.divide(reductions.sum(x * weights, axis, keepdims=keepdims), total)
    return (average, shapes.broadcast_to(total, shape_of(average))) if returned else average


def cumprod(x: Any, axis: int | None = None) -> Number:
    x = numeric(x)
    if axis is None or not shape_of(x):
        x, axis = shapes.ravel(x), 0
    return running.cumprod(x, axis=axes_of(x, axis)[0])


def _nan_running(of: Function, neutral: float, x: Any, axis: int | None = None) -> Number:
    return of(table.where(is_nan(x := numeric(x)), neutral, x), axis)


def _cumulative(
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


@rule("cov")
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
    x = x - reductions.mean(x, 1, keepdims=True)
    freedom = max(x.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return shapes.squeeze(table.divide(x @ pairs.conjugate(x).T, float(freedom)))


@rule("corrcoef")
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Number:
    """NumPy clips the result to ±1 against rounding, which here would only halve a slope."""
    c = _cov(x, y, rowvar)
    if not shape_of(c):
        return table.divide(c, c)
    spread = table.sqrt(pairs.real_part(shapes.diagonal(c)))
    return c / shapes.expand_dims(spread, 1) / spread


for _prefix, _skips in (("", False), ("nan", True)):
    rules(
        {
            f"{_prefix}sum": reduction(reductions.sum, table.add, 0.0, _skips),
            f"{_prefix}prod": reduction(reductions.prod, table.multiply, 1.0, _skips),
            f"{_prefix}max {_prefix}amax": reduction(
                reductions.max, table.maximum, -math.inf, _skips
            ),
            f"{_prefix}min {_prefix}amin": reduction(
                reductions.min, table.minimum, math.inf, _skips
            ),
            f"{_prefix}mean": partial(_mean, _skips),
            f"{_prefix}var": partial(_spread, False, _skips),
            f"{_prefix}std": partial(_spread, True, _skips),
        }
    )
rules(
    {
        "cumsum": reductions.cumsum,
        "cumprod": cumprod,
        "nancumsum": partial(_nan_running, reductions.cumsum, 0.0),
        "nancumprod": partial(_nan_running, cumprod, 1.0),
        "cumulative_sum": partial(_cumulative, reductions.cumsum, 0.0),
        "cumulative_prod": partial(_cumulative, cumprod, 1.0),
    }
)
