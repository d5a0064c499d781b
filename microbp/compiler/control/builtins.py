"""Forms of the built-in functions that a program computes, where they would need a plain value."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from microbp.compiler.control import folds, lookups, ragged
from microbp.compiler.control.accesses import by_option
from microbp.compiler.control.choices import NOTHING, OneOf
from microbp.compiler.control.conditions import branch, callers_site, position_in, truth
from microbp.compiler.control.folds import Generated, producer_of
from microbp.compiler.control.jumps import negated
from microbp.compiler.control.lists import PackedList
from microbp.compiler.control.shots import Unsized
from microbp.compiler.control.sources import Source, traced_range
from microbp.compiler.control.stage import Stage
from microbp.compiler.trace.dtypes import FLOAT, PYTHON_INT
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Op, Operand
from microbp.follow.interpreter import Thunk
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.tracked import is_tracked
from microbp.follow.runtime import hooks as followed
from microbp.ops import elementwise, steps

# From a call's arguments to its result, or to NotImplemented where Python's own will do.
Form = Callable[..., Any]


def get(mapping: Any, key: Any = None, default: Any = None, *_: Any) -> Thunk | None:
    """`mapping.get`, for a computed integer or one of several words."""
    if type(mapping) is not dict:
        return None
    if type(key) is OneOf and key.other is NOTHING:
        return partial(by_option, key, lambda x: followed.call(mapping.get, x, default)())
    if (place := position_in(mapping, key)) is None:
        return None
    return branch(place >= 0, partial(lookups.value_at, mapping, place), lambda: default)


def _range(stage: Stage, *args: Any, **options: Any) -> Any:
    if options or (found := traced_range(*args)) is None:
        return NotImplemented
    ends, site = [x for x in (found.start, found.stop) if isinstance(x, Traced)], callers_site()
    return found.plain() if all(stage.is_steady(x, site) for x in ends) else found


def _len(stage: Stage, x: Any, *more: Any) -> Any:
    return x.length() if isinstance(x, Unsized) and not more else NotImplemented


def _single(x: Any) -> Traced | None:
    """The traced number that x is, if it is one."""
    x = x._read() if type(x) is Array and not x.shape else x
    value = steps.value_of(x) if isinstance(x, Node) else x
    return value if type(value) is Traced and not value.shape else None


def _whole(rounding: Op) -> Form:
    def form(stage: Stage, x: Any, *more: Any, **options: Any) -> Any:
        if more or options or (value := _single(x)) is None:
            return NotImplemented
        whole = rounding(value) + 0.0 if value.dtype is FLOAT else value
        if not stage.scopes and stage.is_steady(whole, callers_site()):
            return NotImplemented
        whole = whole.astype(int).seen_as(PYTHON_INT)
        if value.dtype is FLOAT:
            whole.assume_exact()
        return whole

    return form


def _bool(stage: Stage, x: Any, *more: Any) -> Any:
    if (value := _single(x)) is None:
        is_computed = type(x) in STAND_INS and type(x) is not Generated
    else:
        is_computed = bool(stage.scopes) or not stage.is_known(value)
    return truth(x) if is_computed and not more else NotImplemented


def _isclose(stage: Stage, *args: Any, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    numbers = [x if type(x) in (int, float, np.float64) else _single(x) for x in args]
    is_valid = all(type(t) in (int, float) and t >= 0 for t in (rel_tol, abs_tol))
    if not (is_valid and stage.is_symbolic) or len(args) != 2 or any(x is None for x in numbers):
        return NotImplemented
    x, y = (traced(number, stage.recorder).seen_as(FLOAT) for number in numbers)
    gap, size = abs(x - y), table.maximum(abs(x), abs(y))
    return truth((x == y) | ((gap <= table.maximum(rel_tol * size, abs_tol)) & (size < math.inf)))


def _is_a_loop(x: Any) -> bool:
    is_array = type(x) is Array and x.ndim == 1
    return is_array or type(x) is Generated or isinstance(x, Unsized | Source)


def _folding(fold: Callable[..., Any]) -> Form:
    def form(stage: Stage, items: Any, *start: Any, **options: Any) -> Any:
        is_loop = _is_a_loop(items) and len(start) + len(options) < 2 and set(options) <= {"start"}
        return fold(producer_of(items), *start, **options) if is_loop else NotImplemented

    return form


def _extreme(name: str) -> Form:
    def form(stage: Stage, *args: Any, **options: Any) -> Any:
        if len(args) > 1:
            is_traced = not options and any(isinstance(x, Operand) for x in args)
            return reduce(partial(folds.better, name), args) if is_traced else NotImplemented
        is_loop = _is_a_loop(args[0]) or (type(args[0]) in (list, tuple) and is_tracked(args[0]))
        if not is_loop or not set(options) <= {"default"}:
            return NotImplemented
        return folds.extreme(name, producer_of(args[0]), **options)

    return form


def _finding(wanted: bool) -> Form:
    def form(stage: Stage, items: Any, *more: Any) -> Any:
        if more or not (_is_a_loop(items) or (type(items) in (list, tuple) and is_tracked(items))):
            return NotImplemented
        found = folds.finds(wanted, producer_of(items))
        return found if wanted else negated(found)

    return form


def _list(stage: Stage, items: Any, *more: Any) -> Any:
    if type(items) is PackedList and not more:
        return items.copy()
    is_loop = type(items) is Generated or isinstance(items, ragged.Lazy)
    return folds.listed(producer_of(items)) if is_loop and not more else NotImplemented


STAND_INS = frozenset({Generated, OneOf, PackedList, ragged.Ragged, ragged.Masked})
_BY_FUNCTION: dict[Any, Form] = {
    range: _range,
    len: _len,
    bool: _bool,
    list: _list,
    int: _whole(elementwise.trunc),
    round: _whole(elementwise.rint),
    math.floor: _whole(elementwise.floor),
    math.ceil: _whole(elementwise.ceil),
    math.trunc: _whole(elementwise.trunc),
    sum: _folding(folds.total),
    math.isclose: _isclose,
    math.prod: _folding(folds.product),
    min: _extreme("lt"),
    max: _extreme("gt"),
    any: _finding(True),
    all: _finding(False),
}
FORMS = {id(function): form for function, form in _BY_FUNCTION.items()}
