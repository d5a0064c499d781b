"""The hook on calls: those that would need a plain number get a form that a program computes."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from microbp.compiler.control import folds, lookups, ragged, reductions
from microbp.compiler.control.accesses import by_option, loaded
from microbp.compiler.control.branches import giving
from microbp.compiler.control.choices import NOTHING, OneOf
from microbp.compiler.control.conditions import branch, callers_site, position_in, truth
from microbp.compiler.control.folds import Generated, producer_of
from microbp.compiler.control.jumps import negated
from microbp.compiler.control.lists import PackedList
from microbp.compiler.control.sources import Copied, Source, combined, is_plain_table, traced_range
from microbp.compiler.control.stage import ACTIVE, Stage
from microbp.compiler.control.states import Unsized, is_packed
from microbp.compiler.trace.dtypes import FLOAT, PYTHON_INT
from microbp.compiler.trace.traced import Traced
from microbp.engine.node import Node
from microbp.engine.op import Op, Operand
from microbp.follow import registry
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.tracked import is_tracked, mapped
from microbp.follow.origins import is_stateless
from microbp.follow.runtime import hooks as followed
from microbp.ops import elementwise, steps

# From a call's arguments to its result, or to NotImplemented where Python's own will do.
Form = Callable[..., Any]


def call(function: Any, /, *args: Any, **kwargs: Any) -> Thunk:
    """The call hook. It only prepares the call, so that the user's frame makes it."""
    if (stage := ACTIVE.get()) is not None:
        stage.check_weight()
        if type(function) is BuiltinMethodType and is_packed(function.__self__):
            function = getattr(PackedList(function.__self__), function.__name__)
        if type(function) is MethodType and type(function.__self__) is PackedList:
            return partial(function, *map(_plain, args), **kwargs)
        if type(function) is BuiltinMethodType and function.__name__ == "get":
            if (found := _get(function.__self__, *args)) is not None:
                return found
        if type(function) is partial and isinstance(next(iter(function.args), None), ragged.Lazy):
            return call(function.func, *function.args, *args, **function.keywords | kwargs)
        if (form := _FORMS.get(id(function))) is not None and args:
            if (result := form(stage, *args, **kwargs)) is not NotImplemented:
                return giving(result)
        if stage.has_packed and _only_reads(function):
            args = mapped(loaded, args, is_leaf=is_packed)
        if not _SPECIAL.isdisjoint(map(type, (*args, *kwargs.values()))):
            return _with_special(function, args, kwargs)
        if getattr(registry.find(function), "is_solver", False):
            return partial(_unstaged, followed.call(function, *map(_plain, args), **kwargs))
    return followed.call(function, *map(_plain, args), **kwargs)


def _unstaged(thunk: Thunk) -> Any:
    """A solver's rule traces its callback in a way of its own."""
    token = ACTIVE.set(None)
    try:
        return thunk()
    finally:
        ACTIVE.reset(token)


def call_to_iterate(function: Any, /, *args: Any, **kwargs: Any) -> Thunk:
    """The call hook, where the result is only looped over or handed to another such call."""
    source = None if ACTIVE.get() is None else combined(function, args, kwargs, folds.read)
    if source is None and ACTIVE.get() and is_plain_table(getattr(function, "__self__", None)):
        return partial(_from_a_table, partial(call, function, *args, **kwargs))
    return call(function, *args, **kwargs) if source is None else lambda: source


def _from_a_table(prepare: Callable[[], Thunk]) -> Any:
    """What a method such as `itertuples` goes through is data, which can all be read at once."""

    def made() -> Any:
        return followed.journaled.value(prepare()())

    return Copied(found, made, folds.read) if isinstance(found := made(), Iterator) else found


def _only_reads(function: Any) -> bool:
    """Whether it may be handed copies of the containers in which packed lists lie."""
    return str(getattr(function, "__module__", "")).partition(".")[0] in (
        "numpy",
        "scipy",
        "pandas",
    )


def _plain(x: Any) -> Any:
    if type(x) is Generated:
        return followed.journaled.born(x.generator())
    return x.plain() if isinstance(x, Source) else x


def _with_special(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """Code that is followed can be handed anything. Other code gets ordinary values."""
    inner = function.__func__ if type(function) is MethodType else function
    is_followed = type(inner) is FunctionType and not is_stateless(inner.__code__.co_filename)
    holds = type(getattr(function, "__self__", None)) in (list, dict) or (
        isinstance(function, type) and type(function.__init__) is FunctionType
    )
    if is_followed or holds:
        return followed.call(function, *map(_plain, args), **kwargs)
    args = tuple(
        loaded(x.plain()) if type(x) is OneOf and function is not print else _plain(x) for x in args
    )
    kwargs = {name: loaded(x.plain()) if type(x) is OneOf else x for name, x in kwargs.items()}
    if (result := reductions.applied(function, args, kwargs)) is not NotImplemented:
        return giving(result)
    return followed.call(
        function, *map(ragged.sized, args), **{k: ragged.sized(x) for k, x in kwargs.items()}
    )


def _get(mapping: Any, key: Any = None, default: Any = None, *_: Any) -> Thunk | None:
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
        is_computed = type(x) in _SPECIAL and type(x) is not Generated
    else:
        is_computed = bool(stage.scopes) or not stage.is_known(value)
    return truth(x) if is_computed and not more else NotImplemented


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


_SPECIAL = frozenset({Generated, OneOf, PackedList, ragged.Ragged, ragged.Masked})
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
    math.prod: _folding(folds.product),
    min: _extreme("lt"),
    max: _extreme("gt"),
    any: _finding(True),
    all: _finding(False),
}
_FORMS = {id(function): form for function, form in _BY_FUNCTION.items()}
