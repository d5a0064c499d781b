"""Rules for Python's built-in functions, and for the compiled modules that call back or iterate."""

import builtins
import collections
import functools
import itertools
import operator
from functools import partial
from typing import Any

import numpy as np

from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.array import is_complex, plain_type
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import CONSTANTS, SCALARS, frozen, is_tracked, is_whole, plain
from microbp.follow.origins import is_library_calling
from microbp.follow.registry import Rule, prepares, without_gradient
from microbp.follow.runtime import operators
from microbp.follow.runtime.attributes import attribute, set_attribute
from microbp.follow.runtime.calls import call, following, prepare
from microbp.follow.runtime.items import each, item, target
from microbp.follow.runtime.operators import made, use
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
    return x.real if is_complex(x) else x * 1.0 if is_whole(x) or type(x) is not Value else x


def whole(function: Function) -> Function:
    """The rule of a function that gives a Python int. Compiled code has a guard on its value."""
    rule = without_gradient(function)
    return lambda x: operator.index(x if is_whole(x) and function is int else rule(x))


def _round(x: Any, ndigits: Any = None) -> Any:
    return whole(round)(x) if ndigits is None else without_gradient(round)(x, ndigits)


def _isinstance(x: Any, kinds: Any) -> bool:
    if isinstance(x, kinds):
        return True
    if not isinstance(x, Operand):
        return False
    kind = plain_type(x)
    return isinstance(kind(0), kinds) if hasattr(kind, "__float__") else issubclass(kind, kinds)


@prepares
def _type(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    if len(args) == 1 and isinstance(args[0], Operand):
        is_plain = is_whole(args[0]) or is_library_calling()
        kind = plain_type(args[0]) if is_plain else args[0].__class__
        return lambda: kind
    return partial(type, *args, **kwargs)


def _getattr(owner: Any, name: str, *default: Any) -> Any:
    if not isinstance(name, str) or len(default) > 1:
        return getattr(owner, name, *default)
    try:
        return attribute(owner, name)
    except AttributeError:
        if default:
            return default[0]
        raise


def _hasattr(owner: Any, name: str) -> bool:
    if isinstance(owner, Operand):
        return hasattr(owner, name) or (name[:1] != "_" and hasattr(np.float64, name))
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


def _on_plain_numbers(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    return partial(function, *plain(args), **plain(kwargs))


# The rule of a function that only shows numbers, or keeps a record of them.
showing = Rule(_on_plain_numbers, prepares=True, has_gradient=False)


def _accumulate(parts: Any, func: Any = None, *, initial: Any = None) -> Any:
    return itertools.accumulate(each(parts), following(func or operator.add), initial=initial)


def _set(parts: Any = ()) -> set[Any]:
    """A node is hashed by its identity, so equal ones are merged here."""
    parts = list(each(parts))
    if not any(isinstance(x, Value) for x in parts):
        return set(parts)
    kept: list[Any] = []
    for x in sorted(x for x in parts if isinstance(x, Value | float | int)):
        if not kept or x != kept[-1]:
            kept.append(x)
    return {*kept, *(x for x in parts if not isinstance(x, Value | float | int))}


_FIRST, _SECOND, _ALL, _REST = slice(1), slice(1, 2), slice(None), slice(1, None)
_ITERATING: list[Any] = [list, tuple, enumerate, sorted, min, max, any, all]
_ITERATING += [itertools.cycle, itertools.islice, itertools.pairwise, itertools.tee]
_ITERATING += [itertools.combinations, itertools.permutations, collections.deque]
_ITERATING += [itertools.combinations_with_replacement, itertools.groupby, itertools.compress]
_ZIPPING = (zip, itertools.chain, itertools.product, itertools.zip_longest)
_FILTERING = (filter, itertools.takewhile, itertools.dropwhile, itertools.filterfalse)

RULES: dict[Any, Function] = {
    float: _converting(_float, "__float__"),
    int: _converting(whole(int), "__int__"),
    round: _converting(_round, "__round__"),
    complex: _converting(lambda real, imag=0.0: real + 1j * imag, "__complex__"),
    set: always(_set),
    isinstance: always(_isinstance),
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
    **dict.fromkeys(
        (builtins.print, str, repr, ascii, format, str.format, str.format_map), showing
    ),
}
