"""Calls of NumPy's ufuncs and functions, with their `out=` and `where=`."""

from collections import deque
from contextvars import ContextVar
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from microbp.arrays import dispatch
from microbp.arrays.convert import numeric
from microbp.arrays.numpy.queries import NoGradient
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.op import Op, Operand
from microbp.follow import registry
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.indices import decided
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import (
    SCALARS,
    frozen,
    is_tracked,
    joined,
    reaches,
    store,
    thawed,
)
from microbp.follow.refusal import refused
from microbp.follow.runtime import calls
from microbp.ops.errors import NoRule
from microbp.ops.shape import scatter


def prepare_ufunc(ufunc: np.ufunc, args: Args, kwargs: Keywords) -> Thunk:
    """The call of a ufunc."""
    if id(ufunc) not in calls.DIRECT and registry.find(ufunc) is None and dispatch.has_rule(ufunc):
        calls.DIRECT[id(ufunc)] = ufunc, _direct_rule(ufunc)
    for x in args:
        if _takes_ufuncs(type(x)) and reaches(args):
            return calls.call(x.__array_ufunc__, ufunc, "__call__", *args, **kwargs)
    args = tuple(map(calls.unwrapped, args))
    if is_tracked(args) or (kwargs and is_tracked(kwargs)):
        return partial(apply_ufunc, ufunc, "__call__", args, kwargs)
    return partial(ufunc, *args, **kwargs)


def _with_own_functions(args: Args) -> Any:
    """The first argument, or entry of one, that gives NumPy's functions a meaning of its own."""
    for x in args:
        parts = x if type(x) is list or type(x) is tuple else (x,)
        for kind in set(map(type, parts)) - _USUAL:
            if _takes_ufuncs(kind, "__array_function__"):
                return next(part for part in parts if type(part) is kind)
    return None


_USUAL = SCALARS | {Array, np.ndarray, list, tuple}


def _takes_ufuncs(kind: type, protocol: str = "__array_ufunc__") -> bool:
    """Whether a class, such as xarray's, gives ufuncs a meaning of its own in Python."""
    return (
        type(getattr(kind, protocol, None)) is FunctionType
        and not issubclass(kind, Operand | np.ndarray)
        and not hasattr(kind, "__pandas_priority__")
    )


def _direct_rule(ufunc: np.ufunc) -> Any:
    rule, inputs = dispatch.UFUNCS[ufunc.__name__], ufunc.nin

    if inputs == 1 and type(rule) is Op and rule.partials:
        return calls.unary(rule)
    return lambda *args: rule(*map(numeric, args)) if len(args) == inputs else NotImplemented


def apply_ufunc(ufunc: np.ufunc, method: str, args: Args, kwargs: Keywords) -> Any:
    """A ufunc, or one of its methods, where some argument is tracked."""
    if method == "at":
        return _at(ufunc, *args)
    if method == "__call__" and len(args) > ufunc.nin:
        args, kwargs = args[: ufunc.nin], {**kwargs, "out": args[ufunc.nin :]}
    if not kwargs or kwargs.get("out") is None:
        return _result(ufunc, method, args, kwargs)
    if kwargs["out"] is ...:  # an array, even with no axes
        results = _result(ufunc, method, args, {k: x for k, x in kwargs.items() if k != "out"})
        return results if type(results) is tuple else calls.call(np.asanyarray, results)()
    outs = kwargs["out"] if type(kwargs["out"]) is tuple else (kwargs["out"],)
    options = {name: x for name, x in kwargs.items() if name != "out"}
    mask = options.pop("where", True) if method == "__call__" else True
    results = _result(ufunc, method, args, options)
    results = [
        _written(out, result, mask)
        for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True)
    ]
    return tuple(results) if len(outs) > 1 else results[0]


def _written(out: Any, result: Any, mask: Any = True) -> Any:
    if out is None:
        return result
    store(out, ..., result if mask is True else calls.call(np.where, mask, result, out)())
    return out


def _result(ufunc: np.ufunc, method: str, args: Args, kwargs: Keywords) -> Any:
    if ufunc.__name__.endswith("(vectorized)"):  # from np.frompyfunc
        objects = [calls.call(np.array, x, object)() for x in args]
        return getattr(ufunc, method)(*objects, **kwargs)
    if not SCALARS.issuperset(map(type, args)):
        if (table := _adapter_for(args)) is not None:
            return table.apply_ufunc(ufunc, method, args, kwargs)
        args = tuple(map(joined, args))
    kwargs = kwargs and frozen(kwargs)
    try:
        rule = registry.find(ufunc) if method == "__call__" else None
        result = NotImplemented if rule is None else rule(*args, **kwargs)
        if result is NotImplemented:
            result = getattr(ufunc, method)(*args, **kwargs)
    except TypeError as error:
        raise refused(error, ufunc) from None
    kind = type(result)
    if kind is Value:
        return result
    return Array(result) if kind is Tensor else np.bool_(result) if kind is bool else thawed(result)


def _adapter_for(args: Args) -> registry.Adapter | None:
    """The adapter for tables or for np.matrix, if an argument is one."""
    for x in args:
        if (kind := type(x)) is Array or kind in SCALARS or kind is np.ndarray:
            continue
        kinds = set(map(type, x)) if kind is list or kind is tuple else (kind,)
        if any(k is np.matrix or (issubclass(k, Proxy) and k._is_matrix) for k in kinds):
            return registry.adapter("numpy_matrix")
        is_node = isinstance(x, Operand) and not issubclass(kind, Proxy)
        if hasattr(kind, "__pandas_priority__") and not is_node:
            return registry.adapter("pandas")
    return None


def _at(ufunc: np.ufunc, array: Any, index: Any, *others: Any) -> None:
    """`ufunc.at`. An entry that is named k times takes part in k rounds, or for a sum in one."""
    index, shape = decided(index), array.shape
    axes = [np.broadcast_to(axis, shape)[index] for axis in np.indices(shape, sparse=True)]
    places = np.ravel_multi_index(axes, shape)
    operands = [calls.call(np.broadcast_to, joined(x), places.shape)().ravel() for x in others]
    waiting = np.arange(np.size(places))
    while len(waiting):
        entries, first, slots = np.unique(
            np.ravel(places)[waiting], return_index=True, return_inverse=True
        )
        where, chosen = np.unravel_index(entries, shape), waiting[first]
        if ufunc in (np.add, np.subtract):
            parts = [scatter(frozen(operands[0]), indices=[(slots,)], shape=entries.shape)]
            waiting = waiting[:0]
        else:
            parts, waiting = [x[chosen] for x in operands], np.delete(waiting, first)
        store(array, where, calls.call(ufunc, stand_in(array)[where], *parts)())


def prepare_function(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """One of NumPy's functions that ask their arguments first."""
    if id(function) not in calls.DIRECT and _is_direct(function):
        calls.DIRECT[id(function)] = function, partial(_by_position, function)
    if not is_tracked(args) and not reaches((*args, *kwargs.values())):
        return partial(function, *args, **kwargs)
    args = tuple(list(x) if type(x) is deque else x for x in args)
    if (owner := _with_own_functions((*args, *kwargs.values()))) is not None:
        return calls.call(owner.__array_function__, function, (type(owner),), args, kwargs)
    if (tables := _adapter_for(args)) and (thunk := tables.prepare(function, args, kwargs)):
        return thunk
    if dispatch.has_rule(function):
        args = tuple(map(calls.unwrapped, args))
    position = _position_of_out(function)
    if position is not None and len(args) > position:
        names = _names_of(function)[position:]
        args, kwargs = (
            args[:position],
            {**dict(zip(names, args[position:], strict=False)), **kwargs},
        )
    if kwargs and "out" in kwargs:
        kwargs = dict(kwargs)
        if (out := kwargs.pop("out")) is not None:
            return lambda: _written(out, prepare_function(function, args, kwargs)())
    return calls.by_rule(function, args, kwargs, by_dispatch)


@cache
def _is_direct(function: Any) -> bool:
    has_rule = dispatch.has_rule(function) and registry.find(function) is None
    return has_rule and not isinstance(dispatch.FUNCTIONS[function], NoGradient)


def _by_position(function: Any, *args: Any) -> Any:
    return dispatch.call_function(function, args, {})  # which refuses an `out`


def _names_of(function: Any) -> tuple[str, ...]:
    """The positional parameters. Of a compiled function, only the place of `out` matters."""
    source = function._implementation
    if type(source) is not FunctionType:
        return ("", "", "out") if function in (np.dot, np.concatenate) else ()
    return source.__code__.co_varnames[: source.__code__.co_argcount]


@cache
def _position_of_out(function: Any) -> int | None:
    names = _names_of(function)
    return names.index("out") if "out" in names else None


def by_dispatch(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """The rule that a hand-made node would get, or else NumPy's own source."""
    if dispatch.has_rule(function) and is_tracked((args, kwargs) if kwargs else args):
        return partial(_dispatched, function, args, kwargs)
    return _by_source(function, args, kwargs)


def _dispatched(function: Any, args: Args, kwargs: Keywords) -> Any:
    try:
        result = dispatch.call_function(function, frozen(args), dict(frozen(kwargs)))
    except TypeError as error:
        has_source = type(function._implementation) is FunctionType
        if not isinstance(error, NoRule) or not has_source or function in _by_source_now.get():
            raise refused(error, function) from None
    else:
        return np.bool_(result) if type(result) is bool and function in _TRUTHS else thawed(result)
    token = _by_source_now.set((*_by_source_now.get(), function))
    try:
        return _by_source(function, args, kwargs)()
    finally:
        _by_source_now.reset(token)


# A source such as `np.cumsum`'s calls the array's method, which comes back to the same rule.
_by_source_now: ContextVar[tuple[Any, ...]] = ContextVar("by_source_now", default=())
_TRUTHS = (np.any, np.all, np.isclose, np.isposinf, np.isneginf)


def _by_source(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    if type(function._implementation) is FunctionType:
        return calls.entered(function._implementation, args, kwargs)
    return calls.compiled(function, args, kwargs)
