"""The hook on calls, which keeps a trace's stand-ins from code that would not understand them."""

from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from microbp.compiler.control import builtins, folds, ragged, reductions
from microbp.compiler.control.accesses import loaded
from microbp.compiler.control.branches import giving
from microbp.compiler.control.builtins import FORMS, STAND_INS
from microbp.compiler.control.choices import OneOf
from microbp.compiler.control.folds import Generated
from microbp.compiler.control.lists import PackedList
from microbp.compiler.control.shots import is_packed
from microbp.compiler.control.sources import Copied, Source, combined, is_plain_table
from microbp.compiler.control.stage import ACTIVE
from microbp.follow import registry
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.journal.places import member_of
from microbp.follow.mutable.tracked import mapped
from microbp.follow.origins import is_stateless
from microbp.follow.runtime import hooks as followed


def call(function: Any, /, *args: Any, **kwargs: Any) -> Thunk:
    """The call hook. It only prepares the call, so that the user's frame makes it."""
    if (stage := ACTIVE.get()) is None:
        return followed.call(function, *map(_plain, args), **kwargs)
    stage.check_weight()
    if type(function) is BuiltinMethodType:
        owner: Any = function.__self__
        if is_packed(owner):
            function = getattr(PackedList(owner), function.__name__)
        elif function.__name__ == "get" and (found := builtins.get(owner, *args)):
            return found
    if type(function) is MethodType and type(function.__self__) is PackedList:
        return partial(function, *map(_plain, args), **kwargs)
    if type(function) is partial and isinstance(next(iter(function.args), None), ragged.Lazy):
        return call(function.func, *function.args, *args, **function.keywords | kwargs)
    form = FORMS.get(id(function)) if args else None
    if form is not None and (result := form(stage, *args, **kwargs)) is not NotImplemented:
        return giving(result)
    if stage.has_packed and _only_reads(function):
        args = mapped(loaded, args, is_leaf=is_packed)
    if not STAND_INS.isdisjoint(map(type, (*args, *kwargs.values()))):
        return _with_stand_ins(function, args, kwargs)
    thunk = followed.call(function, *map(_plain, args), **kwargs)
    is_solver = getattr(registry.find(function), "is_solver", False)
    return partial(_unstaged, thunk) if is_solver else thunk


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


def _with_stand_ins(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """Code that is followed can be handed anything. Other code gets ordinary values."""
    inner = function.__func__ if type(function) is MethodType else function
    is_followed = type(inner) is FunctionType and not is_stateless(inner.__code__.co_filename)
    holds = type(getattr(function, "__self__", None)) in (list, dict) or (
        isinstance(function, type) and type(member_of(function, "__init__")) is FunctionType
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
