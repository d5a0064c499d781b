"""Write down a read or a write of one variable, attribute or item."""

import gc
import threading
from collections.abc import Iterator
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Operand
from microbp.follow.journal import known, whole
from microbp.follow.journal.log import Journal
from microbp.follow.journal.places import (
    ABSENT,
    CONTAINERS,
    IMMUTABLE,
    Attribute,
    Contents,
    Entry,
    Item,
    Member,
    Numbers,
    Place,
    Slot,
    Table,
    member_of,
)
from microbp.follow.journal.whole import ATOMS, BUFFERS
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.ops.steps import value_of

_VIEWS: tuple[type, ...] = (
    type({}.keys()),
    type({}.values()),
    type({}.items()),
    type(type.__dict__),
)


def look_at(journal: Journal, *things: Any) -> None:
    """A container or an array from outside is in the open, where any use may read all of it.

    Other objects are read through the hooks on their attributes.
    """
    waiting = list(things) if journal.notes_reads else []
    while waiting:
        x = whole.behind_proxy(waiting.pop())
        if type(x) in ATOMS or id(x) in journal.looked_at or not journal.is_outside(x):
            continue
        if isinstance(x, np.ndarray) and x.base is not None and journal.extent_of(x) is not x:
            waiting.append(journal.extent_of(x))
        elif (parts := _contents(journal, x)) is not None:
            if type(x) is not tuple or len(x) > 8:
                journal.looked_at[id(x)] = x
            if not ATOMS.issuperset(map(type, parts)):
                waiting += parts


def _contents(journal: Journal, x: Any) -> Any:
    if type(x) is Array:
        return None
    if isinstance(x, tuple | frozenset):
        return x
    if isinstance(x, CONTAINERS):
        journal.note_read(place := Contents(x))
        parts = place.get()
        return parts.values() if type(parts) is dict else parts
    if isinstance(x, BUFFERS):
        journal.note_read(Numbers(x))
        if type(x) is not np.ndarray and type(x).__dictoffset__:
            return [x.__dict__]
        return list(x.flat) if type(x) is np.ndarray and x.dtype == object else ()
    if isinstance(x, Node):
        for name in ("_value", "requires_grad"):
            journal.note_read(Slot(x, member_of(type(x), name)))
        return [value_of(x)]
    if isinstance(x, _VIEWS):
        return gc.get_referents(x)
    if whole.is_table(x):
        journal.note_read(Table(x))
        return ()
    return None


def place_of_attribute(owner: Any, name: str) -> Place | None:
    """Where an object itself keeps an attribute, unless some code computes it."""
    member = member_of(type(owner), name)
    if type(member) is MemberDescriptorType and "__slots__" in vars(member.__objclass__):
        return Slot(owner, member)
    if hasattr(type(member), "__set__"):
        return None
    has_dict = type(owner).__dictoffset__ or isinstance(owner, threading.local)
    return Attribute(owner, name) if has_dict else None


def read_attribute(journal: Journal, owner: Any, name: str) -> None:
    kind = type(owner := whole.behind_proxy(owner))
    if kind is ModuleType or isinstance(owner, type):
        if journal.notes_reads and not whole.is_fixed(owner) and journal.is_outside(owner):
            journal.note_read((Attribute if kind is ModuleType else Member)(owner, name))
    elif kind in ATOMS or kind is Array:
        return
    elif kind is super:
        for base in owner.__self_class__.__mro__:
            if not whole.is_fixed(base) and journal.is_outside(base):
                journal.note_read(Attribute(base, name))
    elif isinstance(owner, Operand):
        if isinstance(owner, Node) and name in ("grad", "data") and journal.is_outside(owner):
            look_at(journal, owner)
            for slot in ("_adjoint", "_grad") if name == "grad" else ():
                if hasattr(owner, slot):
                    journal.note_read(Slot(owner, member_of(type(owner), slot)))
    elif isinstance(owner, BUFFERS) or whole.is_table(owner):
        look_at(journal, owner)
        if name in ("flat", "loc", "iloc", "at", "iat"):
            whole.watch(journal, [owner])
    else:
        _of_instance(journal, owner, name)


def _of_instance(journal: Journal, owner: Any, name: str) -> None:
    kind, is_outside = type(owner), journal.is_outside(owner)
    if name == "__dict__" and hasattr(owner, "__dict__"):
        journal.made(owner.__dict__, like=owner)
    if not journal.notes_reads:
        return
    place = place_of_attribute(owner, name) if is_outside else None
    if place is not None:
        journal.note_read(place)
    is_own = type(place) is Slot or (place is not None and place.get() is not ABSENT)
    if not is_own and not kind.__flags__ & IMMUTABLE:
        read_attribute(journal, kind, name)
    is_computed = type(member_of(kind, name)) in (GetSetDescriptorType, MemberDescriptorType)
    if is_outside and place is None and is_computed and not name.startswith("__"):
        use(journal, owner)


def use(journal: Journal, x: Any) -> None:
    """Compiled code is about to ask an object for something, as an operator or a subscript does."""
    if type(x) in ATOMS or not journal.is_outside(x):
        return
    if known.is_opaque(x) and not known.is_routine(x):
        whole.watch(journal, [x])
    else:
        look_at(journal, x)


def write_attribute(journal: Journal, owner: Any, name: str) -> None:
    """Before an attribute is set or deleted."""
    if type(owner) is Array or journal.is_new(owner):
        return
    if isinstance(owner, (*BUFFERS, Node)) or whole.is_table(owner):
        whole.watch(journal, [owner])
    elif (place := place_of_attribute(owner, name)) is not None:
        journal.write(place, overwrites=True)
    elif type(member := member_of(type(owner), name)) is GetSetDescriptorType:
        if known.is_opaque(owner) or isinstance(owner, whole.GENERATORS):
            whole.watch(journal, [owner])
        else:
            journal.write(Slot(owner, member))


def place_of_item(owner: Any, index: Any) -> Place | None:
    """The place that `owner[index]` names, if it is a single one."""
    if type(owner) is dict and _is_plain_key(index):
        return Entry(owner, index)
    if type(owner) is list and type(index) is int and -len(owner) <= index < len(owner):
        return Item(owner, index % len(owner))
    return None


def _is_plain_key(key: Any) -> bool:
    if type(key) is tuple:
        return all(map(_is_plain_key, key))
    return not isinstance(key, Operand | slice) and type(key).__hash__ is not None


def use_as_integer(journal: Journal, x: Any) -> None:
    """Compiled code may ask an object for its `__index__`, which then runs without hooks."""
    if type(x) not in ATOMS and not isinstance(x, Operand):
        asks = type(member_of(type(x), "__index__")) is FunctionType
        whole.watch(journal, [x] if asks and journal.is_outside(x) else [])


def read_item(journal: Journal, owner: Any, index: Any) -> None:
    if type(index) is not int and journal.notes_reads:
        use_as_integer(journal, index)
    if type(owner) is Array:
        return
    if isinstance(owner, dict) and hasattr(type(owner), "__missing__"):
        if index not in owner:
            journal.write(Contents(owner))
    elif type(owner) is dict and (place := place_of_item(owner, index)):
        if journal.is_outside(owner):
            journal.note_read(place)
        return
    use(journal, owner)


def write_item(journal: Journal, owner: Any, index: Any) -> None:
    """Before `owner[index]` is set."""
    if type(owner) is Array or journal.is_new(owner):
        return
    if (place := place_of_item(owner, index)) is not None:
        journal.write(place, overwrites=True)
    elif type(owner) is np.ndarray and _is_everything(index) and journal.extent_of(owner) is owner:
        journal.write(Numbers(owner), overwrites=True)
    else:
        change(journal, owner)


def _is_everything(index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    bounds = ((x.start, x.stop, x.step) if type(x) is slice else (x,) for x in parts)
    return all(x is ... or (x is None and len(b) == 3) for b in bounds for x in b)


def change(journal: Journal, x: Any) -> None:
    """Before compiled code changes an object in a way that may depend on what it holds."""
    if journal.time and isinstance(stand_in(x), Proxy) and not journal.is_new(x):
        journal.obstruct("it writes into a table or a matrix of computed numbers", True)
    if type(x) in ATOMS or isinstance(x, Operand) or journal.is_new(x):
        return
    if isinstance(x, CONTAINERS):
        look_at(journal, x)
        journal.write(Contents(x))
    elif isinstance(x, BUFFERS) or whole.is_table(x) or known.compiled_base(type(x)) is not object:
        whole.watch(journal, [x])


def iterate(journal: Journal, x: Any) -> None:
    """Before a loop over x."""
    if isinstance(x, Iterator) and known.compiled_base(type(x)) is not object:
        if not journal.is_new(x):
            whole.watch(journal, [x])
    else:
        use(journal, x)
