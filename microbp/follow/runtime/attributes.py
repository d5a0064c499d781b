"""The hooks on attributes: properties are followed, and so are other descriptors."""

import sys
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.journal import accesses, leaving
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import (
    CONSTANTS,
    frozen,
    thawed,
)
from microbp.follow.origins import Origin, origin_of
from microbp.follow.refusal import drop_gradient, refusal
from microbp.follow.runtime.calls import prepare
from microbp.follow.runtime.flat import Flat
from microbp.follow.runtime.items import target
from microbp.follow.runtime.type_tests import is_computed, type_of
from microbp.follow.state import journal

_LAYOUT = frozenset({"shape", "ndim", "size", "dtype", "flags", "strides", "base", "itemsize"})
_SPECIAL = {"item", "tolist", "data", "astype", "__class__", "__array__"}
_ORDINARY = [frozenset(dir(Value)) - _SPECIAL, frozenset(dir(np.ndarray)) - _SPECIAL]
_PACKAGE = sys.modules["microbp"]


def attribute(owner: Any, name: str) -> Any:
    """The hook on `owner.name`."""
    kind = type(owner)
    if kind is ModuleType or kind is list or owner is _PACKAGE:
        return getattr(owner, name)
    if kind is Array or kind is Value:
        if name in _ORDINARY[kind is Array]:
            return getattr(owner, name)
        return _of_tracked(owner, name)
    if kind is np.ndarray:
        if name in _LAYOUT:
            return getattr(owner, name)
        return Flat(owner) if name == "flat" else _of_array(owner, name)
    return _of_object(owner, name)


def _of_array(array: Any, name: str) -> Any:
    tracked = stand_in(array)
    return getattr(array, name) if tracked is array else _of_tracked(tracked, name)


def _of_tracked(x: Any, name: str) -> Any:
    if name in ("item", "tolist") and type(x) is not Array and is_computed(x):
        return getattr(Array(x), name)
    if name == "data":
        drop_gradient(frozen(x))
    if name == "__array__":
        return partial(np.asarray, x)
    if name == "__class__":
        return type_of(x)
    is_lacking = type(x) is not Array and (name == "astype" or not hasattr(x, name))
    if is_lacking and name in ("hex", "as_integer_ratio"):
        raise refusal(f"float.{name}", "the number would lose its gradient; call it on .data")
    if is_lacking and name[0] != "_" and (hasattr(np.float64, name) or hasattr(np.ndarray, name)):
        return getattr(Array(x), name)
    return getattr(x, name)


def _of_object(owner: Any, name: str) -> Any:
    owner = stand_in(owner)
    kind: Any = type(owner)
    if isinstance(owner, Operand) and not issubclass(kind, Proxy):
        return thawed(_of_tracked(owner, name))
    if kind is super:
        order = owner.__self_class__.__mro__
        later = order[order.index(owner.__thisclass__) + 1 :]
        found = next((vars(base)[name] for base in later if name in vars(base)), None)
        if type(found) is property:
            return prepare(found.fget, (owner.__self__,), {})()
    computed = _computed(kind)
    if name in computed:
        return _by_descriptor(owner, name, computed[name])
    if "__getattr__" not in computed:
        return getattr(owner, name)
    try:
        return kind.__getattribute__(owner, name)
    except AttributeError:
        return prepare(computed["__getattr__"], (owner, name), {})()


def _computed_members(kind: type) -> dict[str, Any]:
    """The members of a class that run Python code when an attribute is read or set."""
    members: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        members |= vars(base)
    return {
        name: member
        for name, member in members.items()
        if (isinstance(member, property) and _is_followed(member.fget))
        or any(_is_followed(getattr(type(member), way, None)) for way in ("__get__", "__set__"))
        or (name in ("__getattr__", "__setattr__") and _is_followed(member))
    }


_computed: Callable[[Any], dict[str, Any]] = lru_cache(maxsize=1024)(_computed_members)


def _is_followed(f: Any) -> bool:
    return type(f) is FunctionType and origin_of(f.__code__.co_filename) is not Origin.OWN


def _by_descriptor(owner: Any, name: str, member: Any) -> Any:
    has_getter = isinstance(member, property) or _is_followed(
        getattr(type(member), "__get__", None)
    )
    if not has_getter or (
        not hasattr(member, "__set__") and name in getattr(owner, "__dict__", ())
    ):
        return getattr(owner, name)
    try:
        if type(member) is property and member.fget is not None:
            return prepare(member.fget, (owner,), {})()
        if type(member) is cached_property:
            value = prepare(member.func, (owner,), {})()
            _note(owner, name, value)
            if (active := journal()) is not None:
                accesses.write_attribute(active, owner, name)
            return vars(owner).setdefault(name, value)
        return prepare(type(member).__get__, (member, owner, type(owner)), {})()
    except AttributeError:
        if "__getattr__" not in _computed(type(owner)):
            raise
        return owner.__getattr__(name)


def set_attribute(owner: Any, name: str, value: Any, is_direct: bool = False) -> None:
    """`owner.name = value`, or if `is_direct` as `object.__setattr__` does it."""
    if (active := journal()) is not None:
        accesses.write_attribute(active, owner, name)
    tracked = stand_in(owner)
    if type(owner) is np.ndarray and name in ("real", "imag", "flat"):
        target(attribute(owner, name))[...] = value
        return
    if type(owner) is np.ndarray and tracked is not owner:
        setattr(owner, name, value)
    computed = _computed(type(tracked))
    member = computed.get(name)
    if isinstance(tracked, Operand):
        setattr(tracked, name, value)
    elif "__setattr__" in computed and not is_direct:
        _note(owner, name, value)
        prepare(computed["__setattr__"], (owner, name, value), {})()
    elif type(member) is property and member.fset is not None:
        prepare(member.fset, (owner, value), {})()
    elif _is_followed(setter := getattr(type(member), "__set__", None)):
        prepare(setter, (member, owner, value), {})()
    else:
        _note(owner, name, value)
        (object.__setattr__ if is_direct else setattr)(owner, name, value)


def _note(owner: Any, name: str, value: Any) -> None:
    if type(value) not in CONSTANTS:
        leaving.note_key(owner, name)
