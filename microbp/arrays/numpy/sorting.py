"""Sorting and quantiles: find the order on the plain numbers, and then pick the entries."""

import math
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.convert import Axis, axes_of, numeric, operand
from microbp.arrays.numpy import reductions, shapes
from microbp.arrays.numpy.queries import ask, repeated, report_ties
from microbp.arrays.numpy.registry import Rules
from microbp.engine import table
from microbp.engine.op import Number, Operand, chain
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.errors import NoRule
from microbp.ops.shape import shape_of

RULES = Rules()


def _picked(x: Number, places: Any) -> Number:
    return moves.take(shapes.ravel(x), index=(places,))


def _flat_places(order: Any, axis: int) -> Any:
    return np.take_along_axis(np.arange(order.size).reshape(order.shape), order, axis)


def _sorted_places(x: Any, axis: int) -> Any:
    return _flat_places(np.argsort(x, axis, kind="stable"), axis)


def _partitioned_places(x: Any, kth: Any, axis: int, descending: bool) -> Any:
    """NumPy's `partition` and `argpartition` may arrange the two sides differently."""
    newer: dict[str, Any] = {"descending": True} if descending else {}  # from NumPy 2.6 on
    arranged = np.partition(x, kth, axis, **newer)
    ranks = np.argsort(np.argsort(arranged, axis, kind="stable"), axis)
    return np.take_along_axis(_sorted_places(x, axis), ranks, axis)


@RULES.of("sort")
def sort(x: Any, axis: int | None = -1, *, descending: bool | None = None) -> Number:
    x = shapes.ravel(x) if axis is None else numeric(x)
    ordered = _picked(x, ask(_sorted_places, -x if descending else x, axis or 0))
    report_ties(_equal_neighbours, ordered, axis or 0)
    return ordered


def _equal_neighbours(ordered: Any, axis: int) -> Any:
    return np.diff(ordered, axis=axis) == 0


@RULES.of("partition")
def _partition(
    x: Any, kth: Any, axis: int | None = -1, *, descending: bool | None = None
) -> Number:
    x = shapes.ravel(x) if axis is None else numeric(x)
    report_ties(repeated, x, axis or 0)
    return _picked(x, ask(_partitioned_places, x, kth, axis or 0, bool(descending)))


def _unique_places(x: Any, **options: Any) -> Any:
    return np.unique(x, return_index=True, **options)[1:]


@RULES.of("unique")
def _unique(x: Any, return_index: bool = False, axis: int | None = None, **options: Any) -> Any:
    """Each value takes the gradient of its first occurrence."""
    x = numeric(x)
    report_ties(repeated, x, axis)
    first, *others = ask(_unique_places, x, axis=axis, **options)
    if axis is None:
        values = _picked(x, first)
    else:
        values = moves.take(x, index=moves.along(axes_of(x, axis)[0], first))
    results = (values, *[first] * bool(return_index), *others)
    return results if len(results) > 1 else values


def _positions(ordered: Any, q: Any, method: str, skips_nan: bool) -> tuple[Any, Any, Any]:
    """For each quantile of each sorted row: the places below and above, and the fraction between.

    Every method interpolates between two neighbours, so it tells which when it runs on the ranks.
    """
    count = ordered.shape[-1]
    ranks = np.where(np.isnan(ordered), np.nan, np.arange(count))
    if skips_nan:
        is_empty = np.isnan(ranks[:, :1]).ravel()
        ranks[is_empty, :1] = 0.0
        rank = np.where(is_empty, np.nan, np.nanquantile(ranks, q, -1, method=method))  # type: ignore[call-overload]
    else:
        rank = np.quantile(ranks, q, -1, method=method)  # type: ignore[call-overload]
    below = np.nan_to_num(np.floor(rank)).astype(int)
    above = np.minimum(below + 1, np.maximum(np.sum(ranks >= 0, -1) - 1, 0))
    starts = np.arange(len(ordered)) * count
    return starts + below, starts + above, rank - below


def _quantile(
    skips_nan: bool,
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Number:
    x, q = numeric(x), operand(q)
    axes, shape = axes_of(x, axis), shape_of(x)
    kept = [k for k in range(len(shape)) if k not in axes]
    sizes = [math.prod(shape[k] for k in group) for group in (kept, axes)]
    result_shape = [1 if k in axes else n for k, n in enumerate(shape) if keepdims or k in kept]
    if not sizes[1]:
        return np.full((*shape_of(q), *result_shape), np.nan)[()]
    ordered = sort(shapes.reshape(shapes.transpose(x, [*kept, *axes]), sizes))
    if skips_nan or isinstance(q, Operand):
        below, above, fraction = ask(_positions, ordered, q, method, skips_nan)
    else:  # the places are known, and a NaN is sorted last
        below, above, fraction = _positions(np.zeros(sizes), q, method, skips_nan)
        last = moves.frozen(ordered)[:, -1]
        fraction = table.where(table.equal(last, last), fraction, np.nan)
    if isinstance(q, Operand):
        if method != "linear":
            raise NoRule(f"a quantile with method={method!r}, at a level that is a node")
        count = reductions.sum(table.equal(ordered, ordered), -1)
        fraction = fraction + shapes.expand_dims(q - moves.frozen(q), -1) * (count - 1.0)
    result = chain(_picked(ordered, below), 1.0 - fraction) + chain(
        _picked(ordered, above), fraction
    )
    result = table.where(table.equal(fraction, fraction), result, math.nan)
    return shapes.reshape(result, (*shape_of(q), *result_shape))


def _percentile(
    skips_nan: bool,
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Number:
    return _quantile(skips_nan, x, operand(q) / 100, axis, method=method, keepdims=keepdims)


def _median(skips_nan: bool, x: Any, axis: Axis = None, *, keepdims: bool = False) -> Number:
    return _quantile(skips_nan, x, 0.5, axis, keepdims=keepdims)


for _prefix, _skips in (("", False), ("nan", True)):
    RULES.add(
        {
            f"{_prefix}quantile": partial(_quantile, _skips),
            f"{_prefix}percentile": partial(_percentile, _skips),
            f"{_prefix}median": partial(_median, _skips),
        }
    )
RULES.add({"sort_complex": lambda x: pairs.as_complex(sort(x))})
