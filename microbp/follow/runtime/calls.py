"""Decide what a call in followed code does: apply a rule, follow the callee, or run it as it is."""

import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, MethodWrapperType
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np

from microbp.arrays.convert import numeric
from microbp.arrays.numpy import elementwise
from microbp.arrays.tensor import Tensor
from microbp.engine import Value, table
from microbp.engine.op import Op, Operand
from microbp.follow import registry
from microbp.follow.interpreter import Args, Function, Keywords, Thunk, interpreter
from microbp.follow.journal import leaving
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import holds_shadowed, stand_in
from microbp.follow.mutable.tracked import (
    CONSTANTS,
    SCALARS,
    frozen,
    is_tracked,
    live,
    reaches,
    thawed,
)
from microbp.follow.origins import Origin, is_stateless, module_of, name_of, origin_of
from microbp.follow.refusal import is_refusal, refusal, refused
from microbp.follow.registry import Rule
from microbp.follow.rewrite.functions import followed
from microbp.follow.runtime import journaled_calls
from microbp.follow.runtime.escapes import watching_files
from microbp.follow.runtime.float_errors import replaying
from microbp.follow.runtime.instances import instance_of
from microbp.follow.runtime.integers import takes_only_integers, with_numpys_dtype
from microbp.follow.runtime.memos import memoized
from microbp.follow.runtime.unfollowed import on_nodes, own, transform, without_source
from microbp.follow.state import WATCHED, current, journal
from microbp.ops.errors import NoRule

Preparer = Callable[[Any, Args, Keywords], Thunk]

# These neither read numbers nor call back, and some of them look at their caller's frame.
_INERT = frozenset(map(id, (len, range, id, callable, slice, super, locals, globals, vars, next)))
_OF_NUMPY = (np.ufunc, type(np.sum))

_ARRAY_METHODS = frozenset(f for f in vars(Array).values() if type(f) is FunctionType)
_ONLY_CALLED: list[Function] = [len, range, *_ARRAY_METHODS]

# The fast path for the commonest calls: by id, a function and what it does to bare nodes. With
# None, it is only called. An entry is added when its function first takes the general path.
DIRECT: dict[int, tuple[Function, Function | None]] = {id(f): (f, None) for f in _ONLY_CALLED}
DIRECT[id(abs)] = abs, abs


def call(function: Any, /, *args: Any, **kwargs: Any) -> Thunk:
    """The call hook. It only prepares the call, so that the user's frame makes it."""
    active = journal()
    if active is not None and active.notes_reads and takes_only_integers(function, args, kwargs):
        by_its_rule = prepare(function, args, kwargs)
        return partial(with_numpys_dtype, by_its_rule, function, args, kwargs)
    if WATCHED and current() in WATCHED:
        return _watched(function, args, kwargs)
    if type(function) is MethodType:
        function, args = function.__func__, (function.__self__, *args)
    if active is not None and (id(function) not in DIRECT or kwargs or not _are_numbers(args)):
        return prepare(function, args, kwargs)
    if (direct := DIRECT.get(id(function))) is not None and not kwargs:
        if (rule := direct[1]) is None:
            return partial(function, *args)
        nodes, is_plain = [], True
        for x in args:
            kind = type(x)
            if kind is Value:
                is_plain = False
            elif kind is Array:
                x, is_plain = x._node if x._memory is None else x._read(), False
            elif kind not in CONSTANTS and not _is_plain_array(x):
                break
            nodes.append(x)
        else:
            if is_plain:
                return partial(function, *args)
            return partial(_directly, rule, nodes, function, args)
    return _BY_TYPE.get(type(function), _object)(function, args, kwargs)


def _watched(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """`call`, while the session looks out for floating-point errors or for escaped numbers."""
    session, thunk = current(), prepare(function, args, kwargs)
    if type(function) in _OF_NUMPY and (session.waiting or session.traps):
        thunk = replaying(thunk, function, args, kwargs)
    if session.texts or session.files:
        thunk = watching_files(thunk, function, args, kwargs)
    return thunk


def _are_numbers(args: Args) -> bool:
    return all(type(x) in SCALARS or type(x) is Array for x in args)


def _is_plain_array(x: Any) -> bool:
    return type(x) is np.ndarray and stand_in(x) is x and not x.dtype.hasobject


def _directly(rule: Function, nodes: list[Any], function: Any, args: Args) -> Any:
    try:
        result = rule(*nodes)
    except TypeError:
        result = NotImplemented  # the general path finds another rule, or words the refusal
    kind = type(result)
    if kind is Value:
        return result
    if result is NotImplemented:
        return prepare(function, args, {})()
    return Array(result) if kind is Tensor else np.bool_(result) if kind is bool else thawed(result)


def prepare(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """`call`, without its fast path."""
    if (active := journal()) is not None:
        return journaled_calls.prepared(active, function, args, kwargs, _by_type, entered)
    return _BY_TYPE.get(type(function), _object)(function, args, kwargs)


def _by_type(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    return _BY_TYPE.get(type(function), _object)(function, args, kwargs)


def following(function: Any) -> Function:
    """A callback through which compiled code reaches followed code."""
    return lambda *args, **kwargs: call(function, *args, **kwargs)()


def _function(function: FunctionType, args: Args, kwargs: Keywords) -> Thunk:
    origin = origin_of(function.__code__.co_filename)
    if origin is Origin.USER:
        return entered(function, args, kwargs)
    if origin is Origin.OWN:
        if function in _ARRAY_METHODS:
            return partial(function, *args, **kwargs)
        is_pure = function.__globals__["__name__"].startswith(_PURE) and not function.__closure__
        if is_pure or function in _UNARY:
            DIRECT[id(function)] = function, _UNARY.get(function, function)
        return partial(own, function, args, kwargs)
    return by_rule(function, args, kwargs, _library)


def unary(op: Op) -> Function:
    """An elementwise operation, with a fast path for a node."""
    return lambda x: x._apply(op, (x,)) if type(x) is Value or type(x) is Tensor else op(numeric(x))


_UNARY = {
    getattr(home, name): unary(op)
    for name, op in vars(table).items()
    for home in (elementwise, Value)
    if type(op) is Op and len(op.partials) == 1 and name not in ("copy", "negative")
    if type(getattr(home, name, None)) is FunctionType
}
_PURE = ("microbp.arrays.numpy", "microbp.arrays.methods")


def _library(function: FunctionType, args: Args, kwargs: Keywords) -> Thunk:
    """Unfollowed code uses a node or fails, but it would misread a plain array with a shadow."""
    code = function.__code__
    has_state = not is_stateless(code.co_filename)
    if has_state and (current().shadows or id(code) in _FOLLOWED):
        return entered(function, args, kwargs)
    if reaches((*args, *kwargs.values(), function)):
        if has_state:
            _FOLLOWED[id(code)] = code
        return entered(function, args, kwargs)
    return partial(function, *args, **kwargs)


# By id, the code of libraries that has been followed once. To follow it again is cheaper than to
# search its arguments, which may lead to a whole registry of units, say.
_FOLLOWED: WeakValueDictionary[int, CodeType] = WeakValueDictionary()


def entered(function: FunctionType, args: Args, kwargs: Keywords) -> Thunk:
    """The call of a Python function's rewritten copy."""
    active = journal()
    twin = followed(function) if active is None else followed(function, active.rewriter)
    if twin is None:
        return partial(without_source, function, *args, **kwargs)
    if kwargs or len(args) != twin.__code__.co_argcount:
        return partial(twin, *args, **kwargs)
    twin.__defaults__ = args  # a call with no C code in between, which would limit recursion
    return twin


def _method(method: MethodType, args: Args, kwargs: Keywords) -> Thunk:
    return prepare(method.__func__, (method.__self__, *args), kwargs)


def _rule(rule: Rule, args: Args, kwargs: Keywords) -> Thunk:
    """A Rule that followed code holds, as the method of a Proxy."""
    if rule.in_place:
        return partial(rule.function, *args, **kwargs)
    return prepare(rule.function, args, kwargs)


def _partial(function: "partial[Any]", args: Args, kwargs: Keywords) -> Thunk:
    return call(function.func, *function.args, *args, **{**function.keywords, **kwargs})


def _builtin(function: BuiltinFunctionType, args: Args, kwargs: Keywords) -> Thunk:
    owner = function.__self__
    if id(function) in _INERT:
        return partial(function, *args, **kwargs)
    if type(owner) is list and function.__name__ == "append":
        if id(owner) not in current().written:
            leaving.note(owner, len(owner))
        return partial(function, *args, **kwargs)
    leaving.note_call(function, args, kwargs)
    if owner is None or type(owner) is type(sys) or isinstance(owner, type):
        return by_rule(function, args, kwargs, compiled)
    unbound = getattr(type(owner), function.__name__, None)
    if type(unbound) is not type(list.append):  # as when `super()` skips a Python method
        return compiled(function, args, kwargs)
    return by_rule(unbound, (owner, *args), kwargs, compiled)


def _slot(method: MethodWrapperType, args: Args, kwargs: Keywords) -> Thunk:
    """A compiled special method that is bound, as `super().__mul__` is."""
    if isinstance(owner := method.__self__, np.ndarray) and is_tracked(args):
        return by_rule(getattr(method.__objclass__, method.__name__), (owner, *args), {}, compiled)
    return _object(method, args, kwargs)


def _object(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    if rule := registry.find_for_instance(function):
        return cast(Thunk, rule.function(function, args, kwargs))
    method = getattr(type(function), "__call__", None)  # noqa: B004
    if type(method) is FunctionType:
        if origin_of(method.__code__.co_filename) is Origin.OWN and hasattr(
            function, "__wrapped__"
        ):
            return partial(transform, function, args, kwargs)
        return _function(method, (function, *args), kwargs)
    if isinstance(function, type):
        if id(function) in _INERT:
            return partial(function, *args, **kwargs)
        return by_rule(function, args, kwargs, _class)
    if hasattr(function, "cache_info") and reaches((*args, *kwargs.values(), function.__wrapped__)):
        return partial(memoized, function, args, kwargs)
    if isinstance(function, partial):
        return _partial(function, args, kwargs)
    if isinstance(function, staticmethod):
        return prepare(function.__func__, args, kwargs)
    leaving.note_call(function, args, kwargs)
    return by_rule(function, args, kwargs, compiled)


def _class(kind: Any, args: Args, kwargs: Keywords) -> Thunk:
    steps = [f for f in (kind.__new__, kind.__init__) if type(f) is FunctionType]
    if not steps:
        return compiled(kind, args, kwargs)
    if origin_of(steps[-1].__code__.co_filename) is Origin.OWN:
        return partial(kind, *frozen(args), **frozen(kwargs))
    if issubclass(kind, tuple) and "_fields" in vars(kind):
        return partial(kind, *args, **kwargs)
    return partial(instance_of, kind, args, kwargs, prepare)


def by_rule(function: Any, args: Args, kwargs: Keywords, otherwise: Preparer) -> Thunk:
    """The call of a function's rule, if it has one and needs it."""
    rule = registry.find(function)
    if rule is None:
        return otherwise(function, args, kwargs)
    if rule.prepares:
        return rule.function(function, args, kwargs) or otherwise(function, args, kwargs)
    if rule.is_solver or reaches((*args, *kwargs.values())):
        return partial(apply_rule, rule, function, args, kwargs, otherwise)
    return partial(function, *args, **kwargs)


def apply_rule(rule: Rule, function: Any, args: Args, kwargs: Keywords, otherwise: Preparer) -> Any:
    try:
        if rule.in_place:
            result = rule.function(*args, **kwargs)
        else:
            result = thawed(rule.function(*frozen(args), **frozen(kwargs)))
    except TypeError as error:
        if isinstance(error, NoRule) and otherwise is not compiled:
            return otherwise(function, args, kwargs)()
        if is_refusal(error) or not (rule.is_solver or rule.in_place):
            raise refused(error, function) from None
        raise
    return otherwise(function, args, kwargs)() if result is NotImplemented else result


def compiled(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """Compiled code with no rule. It is never given the plain numbers of anything tracked."""
    if current().shadows and holds_shadowed((function, *args, *kwargs.values())):
        raise refusal(function, str(NoRule(name_of(function))))
    if SCALARS.issuperset(map(type, args)) and Value not in map(type, args) and not kwargs:
        return partial(function, *args)
    module = module_of(function).partition(".")[0]
    if function is memoryview or function is bytes or function is bytearray:
        module = "array"  # these do read an array's memory
    if any(isinstance(x, dict) and stand_in(x) is not x for x in args):  # as SciPy's dok is
        module = "array"
    if module in _HOLDING or (isinstance(function, type) and issubclass(function, BaseException)):
        return partial(function, *args, **kwargs)
    if module not in sys.stdlib_module_names:
        args = tuple(_callback(x) if _may_give_tracked(x) else unwrapped(x) for x in args)
        kwargs = {key: _callback(x) if _may_give_tracked(x) else x for key, x in kwargs.items()}
        if not is_tracked((args, kwargs)) and not any(map(_may_give_tracked, args)):
            return partial(function, *args, **kwargs)
    elif not is_tracked((args, kwargs)):
        return partial(function, *args, **kwargs)
    return partial(on_nodes, function, args, kwargs)


# Compiled code of these modules holds objects or asks them, and never reads an array's memory.
_HOLDING = ("builtins", "collections", "_collections", "functools", "_functools", "_weakref")


def _may_give_tracked(x: Any) -> bool:
    return type(x) in (FunctionType, MethodType, partial) and reaches((x,))


def _callback(function: Any) -> Function:
    return lambda *args, **kwargs: live(call(function, *args, **kwargs)())


def unwrapped(x: Any) -> Any:
    """The tracked array in an object, such as a polynomial, that NumPy would ask for one."""
    if type(x) in CONSTANTS or type(getattr(type(x), "__array__", None)) is not FunctionType:
        return x
    return x if isinstance(x, Operand) or not reaches((x,)) else call(x.__array__)()


_BY_TYPE: dict[type, Preparer] = {
    FunctionType: _function,
    MethodType: _method,
    BuiltinFunctionType: _builtin,
    MethodWrapperType: _slot,
    partial: _partial,
    Rule: _rule,
    np.ufunc: lambda ufunc, args, kwargs: interpreter().prepare_ufunc(ufunc, args, kwargs),
    type(np.sum): lambda f, args, kwargs: interpreter().prepare_function(f, args, kwargs),
}
