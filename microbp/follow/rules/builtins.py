"""Rules for Python's built-in functions, and for the compiled modules that call back or iterate."""

import builtins
import collections
import functools
import itertools
import operator
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.array import is_complex
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.scalars import as_python_float
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import CONSTANTS, SCALARS, frozen, is_tracked, is_whole
from microbp.follow.registry import prepares, without_gradient
from microbp.follow.rules.text import printing, to_text
from microbp.follow.runtime import operators
from microbp.follow.runtime.attributes import attribute, set_attribute
from microbp.follow.runtime.calls import call, following, prepare
from microbp.follow.runtime.escapes import has_gradient, note_text
from microbp.follow.runtime.items import contains, each, item, target, truth
from microbp.follow.runtime.keys import key
from microbp.follow.runtime.operators import made, use
from microbp.follow.runtime.type_tests import is_instance, type_of
from microbp.ops import events, steps
from microbp.ops.shape import shape_of


def always(rule: Function) -> Function:
    """A rule that takes the place of its function, whatever the arguments."""
    return prepares(lambda function, args, kwargs: partial(rule, *args, **kwargs))


def single(x: Any) -> Any:
    """A tracked number, or the one entry of a tracked array."""
    x = frozen(x)
    if shape_of(x):
        float(np.zeros(x.shape))  # NumPy's own error or warning
        return x.reshape(())
    return x


def _converting(rule: Function, method: str) -> Function:
    """A rule for float, int and their like, which ask other objects for a method."""

    @prepares
    def prepared(function: Any, args: Args, kwargs: Keywords) -> Thunk:
        if not CONSTANTS.issuperset(map(type, args)):
            if any(isinstance(stand_in(x), Operand) for x in args):
                return partial(rule, *map(single, args), **kwargs)
            if hasattr(getattr(type(args[0]), method, None), "__code__"):
                return prepare(getattr(type(args[0]), method), args, kwargs)
        return partial(function, *args, **kwargs)

    return prepared


def _float(x: Any) -> Any:
    if not is_tracked(x):
        return float(x)
    x = x.real if is_complex(x) else x * 1.0 if is_whole(x) or type(x) is not Value else x
    return as_python_float(x) if type(x) is Value else x


def whole(function: Function) -> Function:
    """The rule of a function that gives a Python int. Compiled code has a guard on its value."""
    rule = without_gradient(function)
    return lambda x: operator.index(x if is_whole(x) and function is int else rule(x))


def _round(x: Any, ndigits: Any = None) -> Any:
    """Rounding to decimals is how keys are made, and how numbers are shown."""
    if ndigits is None:
        return whole(round)(x)
    result = without_gradient(round)(x, ndigits)
    if has_gradient(x) and isinstance(result, float):
        note_text(str(result))
        events.report(events.Event.ROUND)
    return result


@prepares
def _type(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    return partial(type_of if len(args) == 1 else type, *args, **kwargs)


def _getattr(owner: Any, name: str, *default: Any) -> Any:
    if not isinstance(name, str) or len(default) > 1:
        return getattr(owner, name, *default)
    try:
        return attribute(owner, name)
    except AttributeError:
        if default:
            return default[0]
        raise


def _example(x: Operand) -> object:
    """Something with the attributes that x would have in a plain call."""
    return x if (kind := type_of(x)) is type(x) else np.zeros(1) if kind is np.ndarray else kind(0)


def _hasattr(owner: Any, name: str) -> bool:
    if isinstance(owner, Operand):
        return hasattr(owner if isinstance(owner, Proxy) else _example(owner), name)
    return _getattr(owner, name, _hasattr) is not _hasattr


def _sum(parts: Any, /, start: Any = 0) -> Any:
    if type(parts) is not list or not SCALARS.issuperset(map(type, parts)):
        parts = map(use, each(parts))
    return made(sum(parts, use(start)))


def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    return operators.operate("pow", base, exp) if mod is None else pow(base, exp, mod)


def _divmod(x: Any, y: Any) -> Any:
    if isinstance(stand_in(x), Operand) or isinstance(stand_in(y), Operand):
        return operators.operate("floordiv", x, y), operators.operate("mod", x, y)
    return divmod(x, y)


def _iterating(sequences: slice, callback: int | None = None) -> Function:
    """The rule of a function that iterates over some arguments, and may call another back."""

    @prepares
    def prepared(function: Any, args: Args, kwargs: Keywords) -> Thunk:
        given = list(args)
        if function not in (min, max) or len(given) == 1:
            given[sequences] = map(each, given[sequences])
        if callback is not None and len(given) > callback and given[callback] is not None:
            given[callback] = following(given[callback])
        called = {k: following(f) for k, f in kwargs.items() if k in ("key", "func") and f}
        return partial(function, *given, **kwargs | called)

    return prepared


@prepares
def _in_order(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """`iter` and `reversed` ask for the sequence itself."""
    if function is iter and len(args) == 1:
        return partial(iter, each(args[0]))
    if args and type(args[0]) is np.ndarray and args[0].ndim:
        return partial(iter, each(args[0][::-1]))
    return partial(function, *args, **kwargs)


def _accumulate(parts: Any, func: Any = None, *, initial: Any = None) -> Any:
    return itertools.accumulate(each(parts), following(func or operator.add), initial=initial)


def _members(parts: Any) -> list[Any]:
    """The keys for a set. Traced numbers are merged by their order, which needs fewer programs."""
    parts = list(each(parts))
    if not any(type(x) is Value and steps.is_traced(x) for x in parts):
        return list(map(key, parts))
    kept: list[Any] = []
    for x in sorted(x for x in parts if isinstance(x, Value | float | int)):
        if not kept or x != kept[-1]:
            kept.append(x)
    return [*kept, *(key(x) for x in parts if not isinstance(x, Value | float | int))]


def _pairs(pairs: Any) -> Any:
    return pairs if hasattr(pairs, "keys") else [(key(k), x) for k, x in each(pairs)]


def _keys(parts: Any) -> Any:
    return parts if isinstance(parts, dict | set | frozenset | str) else list(map(key, each(parts)))


def _hashing(convert: Function, places: slice) -> Function:
    """The rule of a function that hashes some arguments, or their items."""

    @prepares
    def prepared(function: Any, args: Args, kwargs: Keywords) -> Thunk | None:
        if any(isinstance(x, dict) and stand_in(x) is not x for x in args):
            return None  # a sparse matrix that is a dict, and holds only its plain numbers
        given = list(args)
        given[places] = (x if x is None else convert(x) for x in given[places])
        return partial(function, *given, **kwargs)

    return prepared


def _hash(x: Any) -> int:
    events.report(events.Event.ESCAPE, has_gradient(x))
    if type(method := type(x).__hash__) is FunctionType and not isinstance(x, Operand):
        return hash(prepare(method, (x,), {})())
    return hash(key(x))


def _float_method(name: str) -> Function:
    """`float.__neg__(x)` and its like, as a class that passes for a float may call them."""
    return lambda x, *rest: call(getattr(x, name), *rest)()


def _object_setattr(owner: Any, name: str, value: Any) -> None:
    set_attribute(owner, name, value, is_direct=True)


_FIRST, _SECOND, _ALL, _REST = slice(1), slice(1, 2), slice(None), slice(1, None)
_ITERATING: list[Any] = [list, tuple, enumerate, sorted, min, max, any, all]
_ITERATING += [itertools.cycle, itertools.islice, itertools.pairwise, itertools.tee]
_ITERATING += [itertools.combinations, itertools.permutations, collections.deque]
_ITERATING += [itertools.combinations_with_replacement, itertools.groupby, itertools.compress]
_ZIPPING = (zip, itertools.chain, itertools.product, itertools.zip_longest)
_FILTERING = (filter, itertools.takewhile, itertools.dropwhile, itertools.filterfalse)
_FLOAT_METHODS = [
    f"__{name}__"
    for names in (("neg", "pos", "abs"), *((x, f"r{x}") for x in operators.ARITHMETIC[:7]))
    for name in names
]
_OF_ONE_KEY: list[Any] = [set.add, set.discard, set.remove, collections.OrderedDict.move_to_end]
_OF_ONE_KEY += [
    getattr(kind, name)
    for kind in (dict, collections.OrderedDict)
    for name in ("get", "setdefault", "pop", "__contains__", "__getitem__", "__setitem__")
]
_OF_KEYS = [set.update, set.union, set.intersection, set.difference, set.issuperset, set.isdisjoint]

RULES: dict[Any, Function] = {
    float: _converting(_float, "__float__"),
    int: _converting(whole(int), "__int__"),
    round: _converting(_round, "__round__"),
    complex: _converting(lambda real, imag=0.0: real + 1j * imag, "__complex__"),
    isinstance: always(is_instance),
    type: _type,
    getattr: always(_getattr),
    hasattr: always(_hasattr),
    setattr: always(set_attribute),
    sum: always(_sum),
    pow: always(_pow),
    divmod: always(_divmod),
    **{function: always(rule) for function, rule in operators.BY_FUNCTION.items()},
    operator.getitem: always(item),
    operator.setitem: always(lambda owner, index, x: operator.setitem(target(owner), index, x)),
    **dict.fromkeys(_ITERATING, _iterating(_FIRST)),
    **dict.fromkeys(_ZIPPING, _iterating(_ALL)),
    **dict.fromkeys((*_FILTERING, functools.reduce), _iterating(_SECOND, callback=0)),
    **dict.fromkeys((list.extend, collections.deque.extend), _iterating(_SECOND)),
    **dict.fromkeys((iter, reversed), _in_order),
    map: _iterating(_REST, callback=0),
    list.sort: _iterating(slice(0)),
    itertools.accumulate: always(_accumulate),
    itertools.starmap: always(lambda f, rows: (call(f, *each(row))() for row in each(rows))),
    itertools.chain.from_iterable: always(
        lambda parts: itertools.chain.from_iterable(map(each, each(parts)))
    ),
    **dict.fromkeys((ascii, format, repr, str, str.format, str.format_map), to_text),
    builtins.print: printing,
    hash: always(_hash),
    bool: always(lambda x=False: bool(truth(x))),
    operator.contains: always(lambda container, x: contains(x, container)),
    object.__setattr__: always(_object_setattr),
    **{getattr(float, name): _float_method(name) for name in _FLOAT_METHODS},
    **dict.fromkeys((set, frozenset), _hashing(_members, _FIRST)),
    **dict.fromkeys((dict, collections.OrderedDict), _hashing(_pairs, _FIRST)),
    **dict.fromkeys((dict.update, collections.defaultdict), _hashing(_pairs, _SECOND)),
    **dict.fromkeys((dict.fromkeys, collections.Counter), _hashing(_keys, _FIRST)),
    **dict.fromkeys(_OF_ONE_KEY, _hashing(key, _SECOND)),
    **dict.fromkeys(_OF_KEYS, _hashing(_keys, _REST)),
}
