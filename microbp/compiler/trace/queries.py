"""NumPy's functions without a gradient, written with ops so that they need no call to Python."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.numpy import reductions
from microbp.arrays.numpy.queries import Query
from microbp.compiler.trace.dtypes import INTEGER
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Op
from microbp.ops.shape import shape_of

_MOST_KNOTS = 8192


def _count_nonzero(x: Number, axis: Any = None, *, keepdims: bool = False) -> Number:
    return reductions.sum(x != 0, axis, keepdims=keepdims)


def _any(x: Number, axis: Any = None, *, keepdims: bool = False) -> Number:
    return _count_nonzero(x, axis, keepdims=keepdims) > 0


def _all(x: Number, axis: Any = None, *, keepdims: bool = False) -> Number:
    return _count_nonzero(x == 0, axis, keepdims=keepdims) == 0


def _isclose(
    x: Number, y: Number, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Number:
    near = (abs(x - y) <= atol + rtol * abs(y)) & table.less(abs(y), math.inf)
    return near | (x == y) | (table.logical_and(x != x, y != y) & equal_nan)


def _place_of(
    extreme: Callable[..., Number], x: Number, axis: Any = None, *, keepdims: Any = False
) -> Any:
    """The first of the extreme entries, or the first NaN."""
    hits = (x == extreme(x, axis, keepdims=True)) | (x != x)
    along = x.shape if axis is None else [1] * x.ndim
    if axis is not None:
        along[axis] = x.shape[axis]
    numbers = np.arange(float(math.prod(along))).reshape(along)
    first = reductions.min(table.where(hits, numbers, math.inf), axis, keepdims=keepdims)
    return first.seen_as(INTEGER)


def _searchsorted(knots: Number, x: Number, side: str = "left") -> Number:
    """For one number, as in a loop, by counting the knots that lie beyond it."""
    shape = shape_of(knots)
    is_short = len(shape) == 1 and 1 < shape[0] <= _MOST_KNOTS
    if not (is_short and isinstance(x, Traced) and not x.shape and side in ("left", "right")):
        return NotImplemented
    knots = traced(knots, x.recorder)
    (~(knots[1:] >= knots[:-1])).assume_zero()
    return shape[0] - _count_nonzero(knots >= x if side == "left" else knots > x)


def _digitize(x: Number, bins: Number, right: bool = False) -> Number:
    if isinstance(bins, Traced) or np.ndim(bins) != 1 or not np.all(np.diff(bins) > 0):
        return NotImplemented
    return _searchsorted(np.asarray(bins), x, "left" if right else "right")


_REWRITTEN: dict[Callable[..., Any], Callable[..., Any]] = {
    np.count_nonzero: _count_nonzero,
    np.any: _any,
    np.all: _all,
    np.isclose: _isclose,
    np.allclose: lambda *args, **keywords: _all(_isclose(*args, **keywords)),
    np.array_equal: lambda x, y: shape_of(x) == shape_of(y) and _all(x == y),
    np.isposinf: lambda x: x == math.inf,
    np.isneginf: lambda x: x == -math.inf,
    np.searchsorted: _searchsorted,
    np.digitize: _digitize,
    np.argmax: partial(_place_of, reductions.max),
    np.argmin: partial(_place_of, reductions.min),
}


def rewritten(op: Op, inputs: Sequence[Number], params: dict[str, Any]) -> Any:
    """The answer to a query, or NotImplemented if Python must be asked."""
    if not isinstance(op, Query) or op.function not in _REWRITTEN:
        return NotImplemented
    rule, more, keywords = _REWRITTEN[op.function], params["more"], params["keywords"]
    try:
        inspect.signature(rule).bind(*inputs, *more, **keywords)
    except TypeError:
        return NotImplemented
    return rule(*inputs, *more, **keywords)
