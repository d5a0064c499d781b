"""The hooks on indexing, on assignment to items, and on iteration."""

import operator
from collections.abc import Iterator
from types import FunctionType, GeneratorType, MappingProxyType
from typing import Any

import numpy as np

from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.journal import leaving
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.indices import decided, is_traced
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import CONSTANTS, SCALARS, store, thawed
from microbp.follow.runtime.calls import prepare
from microbp.follow.runtime.keys import key
from microbp.follow.runtime.operators import signed, use
from microbp.follow.state import current
from microbp.ops.shape import shape_of

_SIMPLE = frozenset({list, tuple, range, dict, str, set, zip, enumerate, GeneratorType})
_KEYED = (dict, MappingProxyType)
_HASHING: tuple[Any, ...] = (*_KEYED, set, frozenset, type({}.keys()))


def _python_method(x: Any, name: str) -> Any:
    method = getattr(type(x), name, None)
    return method if type(method) is FunctionType and not isinstance(x, Operand) else None


def item(owner: Any, index: Any) -> Any:
    """The hook on `owner[index]`."""
    kind = type(owner)
    if kind is Array:
        return owner[index]
    if kind is dict:
        return owner[index if type(index) is str else key(index)]
    if kind is list or kind is tuple:
        return owner[index] if type(index) is not np.bool_ else owner[bool(index)]
    owner = stand_in(owner)
    if kind is np.ndarray:
        if type(index) in CONSTANTS or type(owner) is Array or not is_traced(index):
            return owner[index]
        return Array(owner)[index] if owner.dtype == float else owner[decided(index)]
    if isinstance(owner, _KEYED):
        index = key(index)
    if method := _python_method(owner, "__getitem__"):
        return prepare(method, (owner, index), {})()
    if isinstance(owner, Value) or (isinstance(owner, Operand) and not shape_of(owner)):
        return thawed(Array(owner)[index])
    x = operator.getitem(owner, index)
    return thawed(x) if isinstance(x, Operand) else x


def used_item(owner: Any, index: Any, is_signed: bool) -> Any:
    """`use(item(owner, index))`, in one step."""
    if type(owner) is Array and type(owner._node) is Tensor and owner._is_untouched():
        return owner._node[index]
    is_listed = type(owner) is (dict if type(index) is str else list) and type(index) in (str, int)
    x = owner[index] if is_listed else item(owner, index)
    if type(x) is Array and x._memory is None:
        return x._node
    return x if type(x) is float or type(x) is Value else signed(x) if is_signed else use(x)


class _Target:
    """Takes `owner[index] = x` for a plain array, a dict, or an object written in Python."""

    __slots__ = ("owner",)

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def __setitem__(self, index: Any, x: Any) -> None:
        if method := _python_method(self.owner, "__setitem__"):
            prepare(method, (self.owner, index, x), {})()
        elif isinstance(self.owner, dict):
            self.owner[index := key(index)] = x
            if type(self.owner) is dict and not (type(x) in CONSTANTS and type(index) in CONSTANTS):
                leaving.note_key(self.owner, index)
        else:
            store(self.owner, index, x)

    def __delitem__(self, index: Any) -> None:
        del self.owner[key(index)]


def target(owner: Any) -> Any:
    """The hook on the `owner` in `owner[index] = x`."""
    kind = type(owner)
    if kind is Array:
        return owner
    if kind is list:
        if (entry := current().written.get(id(owner))) is None or entry[1]:
            leaving.note(owner)
        return owner
    if kind is dict:
        return _Target(owner)
    if (kind is not np.ndarray or owner.dtype == object) and not isinstance(owner, Operand):
        leaving.note(owner)
    owner = stand_in(owner)
    is_plain = type(owner) is not Array and isinstance(owner, np.ndarray | dict)
    return _Target(owner) if is_plain or _python_method(owner, "__setitem__") else owner


def contains(x: Any, container: Any) -> bool:
    """The hook on `x in container`."""
    kind = type(container)
    if kind is list or kind is tuple or kind is str:
        return x in container
    if isinstance(container, _HASHING) and not _python_method(container, "__contains__"):
        return (x if type(x) in CONSTANTS else key(x)) in container
    container = stand_in(container)
    if method := _python_method(container, "__contains__"):
        return bool(prepare(method, (container, x), {})())
    return x in container


def truth(x: Any) -> Any:
    """The hook on a condition. Where an object decides that in Python, its method is followed."""
    if type(x) in SCALARS or type(x) in _SIMPLE:
        return x
    x = stand_in(x)
    if method := _python_method(x, "__bool__"):
        return prepare(method, (x,), {})()
    return x


def each(iterable: Any, depth: int = 0) -> Any:
    """The hook on what is iterated over. Each of its items is unpacked to `depth` levels."""
    if type(iterable) not in _SIMPLE:
        iterable = stand_in(iterable)
        if type(iterable) is np.ndarray:
            if iterable.ndim == 1 and iterable.dtype.kind in "fc" and iterable.flags.writeable:
                return _entries(iterable)
        elif method := _python_method(iterable, "__iter__"):
            iterable = prepare(method, (iterable,), {})()
            if method := _python_method(iterable, "__next__"):
                iterable = _steps(iterable, method)
    return _all_unpacked(iter(iterable), depth) if depth else iterable


def _entries(array: Any) -> Iterator[Any]:
    """The loop may write tracked numbers into the entries that are still to come."""
    stand_ins = current().stand_ins
    for k, x in enumerate(array):
        yield stand_in(array)[k] if stand_ins else x


def _steps(iterator: Any, step: Any) -> Iterator[Any]:
    while True:
        try:
            yield prepare(step, (iterator,), {})()
        except StopIteration:
            return


def _all_unpacked(items: Iterator[Any], depth: int) -> Iterator[Any]:
    for x in items:
        yield x if type(x) is tuple and depth == 1 else unpacked(x, depth)


def unpacked(x: Any, depth: int) -> Any:
    """The hook on the value in `a, b = x`, or for a `depth` of 2 in `a, (b, c) = x`."""
    if depth > 1 and current().stand_ins and (type(x) is tuple or type(x) is list):
        return type(x)(unpacked(part, depth - 1) for part in x)
    return stand_in(x)
