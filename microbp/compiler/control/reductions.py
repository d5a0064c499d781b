"""NumPy's functions on the arrays of `ragged`, whose length a program computes."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp.compiler.control import ragged
from microbp.compiler.control.lists import PackedList
from microbp.compiler.control.ragged import Lazy, Ragged
from microbp.compiler.control.stage import active_stage
from microbp.compiler.trace.dtypes import INTEGER
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Op
from microbp.follow.interpreter import Args, Keywords
from microbp.follow.mutable.array import as_mutable
from microbp.follow.runtime.calls import call
from microbp.ops import reductions
from microbp.ops import shape as moves
from microbp.ops.steps import seen_of


def lazy(x: Any) -> Any:
    """A packed list of unknown length as an array. Anything else stays as it is."""
    if type(x) is PackedList and isinstance(length := x.length(), Traced):
        return x if (rows := x.table()) is None else ragged.of_table(rows, length)
    return x


def _reduced(op: Op, x: Lazy, axis: int | None = None) -> Any:
    if axis is not None and axis % x.ndim:
        if type(x) is not Ragged:
            return NotImplemented
        at, axes = x.reader(), (axis % x.ndim - 1,)
        return x.with_rows(lambda k: op(at(k), axes=axes, keepdims=False))
    found = x.reduced(op)
    if axis is None and x.inner:
        found = op(found, axes=tuple(range(len(x.inner))), keepdims=False)
    return found


_sum = partial(_reduced, moves.total)


def _count(x: Lazy, axis: int | None) -> Number:
    return x.size if axis is None else x.inner[axis % x.ndim - 1] if axis % x.ndim else x.length()


def _mean(x: Lazy, axis: int | None = None) -> Any:
    total = _sum(x, axis)
    return total if total is NotImplemented else total / (1.0 * _count(x, axis))


def _var(x: Lazy, axis: int | None = None, *, ddof: int = 0) -> Any:
    if axis not in (None, 0):
        return NotImplemented
    return _sum((x - _mean(x, axis)) ** 2, axis) / table.maximum(_count(x, axis) - 1.0 * ddof, 0.0)


def _std(x: Lazy, axis: int | None = None, *, ddof: int = 0) -> Any:
    variance = _var(x, axis, ddof=ddof)
    return variance if variance is NotImplemented else _root(variance)


def _root(x: Number) -> Number:
    """With the slope 0 at its kink, as `std` and `norm` have."""
    return table.where(x == 0, 0.0, table.sqrt(x))


def _count_nonzero(x: Lazy) -> Number:
    return _sum(x != 0).seen_as(INTEGER)


def _place_of(op: Op, x: Lazy) -> Any:
    """Of the first entry that is the extreme, or NaN."""
    if type(x) is not Ragged or x.inner:
        return NotImplemented
    at, extreme = x.reader(), x.reduced(op)
    places = x.with_rows(
        lambda k: table.where((at(k) == extreme) | (at(k) != at(k)), k, x.capacity)
    )
    found = traced(seen_of(places.reduced(reductions.smallest)), active_stage().recorder)
    found.recorder.bounds[found.place] = x.capacity
    return found.seen_as(INTEGER)


def _diff(x: Lazy, *, axis: int = -1) -> Any:
    return x[1:] - x[:-1] if type(x) is Ragged and not axis % x.ndim else NotImplemented


def _array(x: Lazy, dtype: Any = None) -> Any:
    return (
        NotImplemented
        if dtype not in (None, float)
        else 1.0 * x
        if dtype
        else x.mapped(_itself, (x,))
    )


def _itself(x: Number) -> Number:
    return x


def _trapezoid(y: Lazy, x: Any = None, dx: Any = 1.0) -> Any:
    if type(y) is not Ragged or y.inner or not (x is None or type(x) is Ragged):
        return NotImplemented
    return _sum((y[1:] + y[:-1]) * (dx if x is None else _diff(x))) / 2


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    """The table goes on past its last point, at the same height."""
    if not (type(xp) is type(fp) is Ragged) or isinstance(x, Lazy):
        return NotImplemented
    beyond = np.arange(xp.capacity) - (xp.length() - 1.0)
    last, height = xp[-1], fp.mapped(lambda y, _: y, (fp, xp))[-1]
    points = table.where(beyond > 0, last + beyond * (1 + abs(last)), xp.padded())
    heights = ragged.Ragged(fp.length(), xp.capacity, (), fp.reader()).padded()
    return call(
        np.interp, x, as_mutable(points), as_mutable(table.where(beyond > 0, height, heights))
    )()


_RULES: dict[Any, Callable[..., Any]] = {
    np.sum: _sum,
    np.prod: partial(_reduced, reductions.product),
    **dict.fromkeys((np.max, np.amax), partial(_reduced, reductions.largest)),
    **dict.fromkeys((np.min, np.amin), partial(_reduced, reductions.smallest)),
    np.argmax: partial(_place_of, reductions.largest),
    np.argmin: partial(_place_of, reductions.smallest),
    np.mean: _mean,
    np.var: _var,
    np.std: _std,
    np.linalg.norm: lambda x: _root(_sum(x * x)),
    np.count_nonzero: _count_nonzero,
    np.any: lambda x: _count_nonzero(x) > 0,
    np.all: lambda x: _count_nonzero(x == 0) == 0,
    np.size: lambda x: x.size,
    np.ndim: lambda x: x.ndim,
    np.diff: _diff,
    np.trapezoid: _trapezoid,
    **dict.fromkeys((np.array, np.copy), _array),
    np.asarray: lambda x, dtype=None: x if dtype is None else _array(x, dtype),
}
_OF_ANY_ARGUMENTS: dict[Any, Callable[..., Any]] = {np.dot: ragged.dot, np.interp: _interp}
_ELEMENTWISE = (abs, np.where, np.clip)


def applied(function: Any, args: Args, kwargs: Keywords) -> Any:
    """The result of a call with such an array among its arguments, or NotImplemented."""
    args = tuple(map(lazy, args))
    first = next((x for x in args if isinstance(x, Lazy)), None)
    if first is None or not isinstance(function, np.ufunc | type(np.sum) | type(abs)):
        return NotImplemented
    is_ufunc = isinstance(function, np.ufunc) and (function.nin, function.nout) == (len(args), 1)
    if (is_ufunc and not getattr(function, "signature", None)) or function in _ELEMENTWISE:
        is_plain = not kwargs and (function is not np.where or len(args) == 3)
        return first.mapped(lambda *x: call(function, *x)(), args) if is_plain else NotImplemented
    rule = _OF_ANY_ARGUMENTS.get(function) or (_RULES.get(function) if first is args[0] else None)
    if rule is None or not _fits(rule, args, kwargs):
        return NotImplemented
    return as_mutable(rule(*args, **kwargs))


def _fits(rule: Callable[..., Any], args: Args, kwargs: Keywords) -> bool:
    try:
        given = inspect.signature(rule).bind(*args, **kwargs).arguments
    except TypeError:
        return False
    return type(given.get("axis")) in (int, type(None))
