"""The hooks of code that runs under a journal. `rewrite.journaling` says where each one goes.

Such code may outlive its journal, as a closure does, so each hook also works without one.
"""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from microbp.engine import Value
from microbp.follow.journal import accesses, known
from microbp.follow.journal.log import Journal
from microbp.follow.journal.places import Entry, Place, Tail, member_of, variable
from microbp.follow.journal.whole import ATOMS, is_table, watch
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.origins import Origin, origin_of
from microbp.follow.runtime import attributes, items, operators
from microbp.follow.runtime.calls import call
from microbp.follow.state import journal
from microbp.ops.kinds import Symbolic
from microbp.ops.shape import shape_of

_COUNTS = frozenset({int, float, np.float64, np.int64, Value})
_subject = object.__getattribute__

# New objects. A result to which nothing else refers is new, whatever code has made it.


def _references(x: Any) -> int:
    return sys.getrefcount(x)


_UNSHARED = _references([])


def value(x: Any) -> Any:
    """The hook on the result of an expression."""
    if (active := journal()) is not None:
        if active.pending:
            active.call_ended(x, sys._getframe(1))
        if type(x) not in ATOMS:
            if sys.getrefcount(x) <= _UNSHARED:
                active.made_whole(x)
            if active.notes_reads:
                accesses.look_at(active, x)
    return x


def part(x: Any) -> Any:
    """`value`, where only an attribute or an item is wanted, whose own hook notes the read."""
    if (active := journal()) is not None:
        if active.pending:
            active.call_ended(x, sys._getframe(1))
        if type(x) not in ATOMS and sys.getrefcount(x) <= _UNSHARED:
            active.made_whole(x)
    return x


def born(x: Any) -> Any:
    """The hook on what a statement has made: a function, a class, or the list in `a, *b = x`."""
    if (active := journal()) is not None:
        active.made(x)
    return x


def decorator(decorate: Any) -> Callable[[Any], Any]:
    return lambda x: value(call(decorate, x)())


def starting(probe: Any, keywords: Any = None) -> None:
    """The hook at the start of a function, on its shared variables and its `**keywords`."""
    if (active := journal()) is not None:
        for x in (*(probe.__closure__ or ()), keywords):
            active.made(x)


# Variables


def places_of(probe: Any) -> Iterator[Place]:
    yield from map(variable, probe.__closure__ or ())
    yield from (Entry(probe.__globals__, name) for name in probe.__code__.co_names)


def named(probe: Any, is_narrow: bool, x: Any) -> Any:
    """The hook on a global variable, or one of an enclosing function."""
    if (active := journal()) is not None:
        if cells := probe.__closure__:
            if active.is_outside(cells[0]):
                active.note_read(variable(cells[0]))
        else:
            name, namespace = probe.__code__.co_names[0], probe.__globals__
            if (Entry, id(namespace), name) not in active.read and _may_change(probe, name, x):
                active.note_read(Entry(namespace, name))
        if not is_narrow and type(x) not in ATOMS:
            accesses.look_at(active, x)
    return x


def _may_change(probe: Any, name: str, x: Any) -> bool:
    """A sealed library's globals are taken as fixed, and no library hides a built-in name later."""
    if origin_of(probe.__code__.co_filename) is Origin.USER:
        return True
    return name in probe.__globals__ and not known.is_sealed(str(probe.__globals__.get("__name__")))


def storing(probe: Any) -> None:
    if (active := journal()) is not None:
        for place in places_of(probe):
            active.write(place)


def stored(probe: Any) -> None:
    if (active := journal()) is not None:
        for place in places_of(probe):
            active.write(place, overwrites=True)


def count(probe: Any, name: str, x: Any, y: Any) -> Any:
    """The hook on `x += y` and `x -= y`, where x is not the function's own variable."""
    active = journal()
    if active is None or not _counts(active, next(places_of(probe)), name, y):
        named(probe, False, x)
    return update(name, x, y)


def _counts(active: Journal, place: Place | None, name: str, y: Any) -> bool:
    """Note a step of a counter. A program can add that again, whatever the count is by then."""
    if place is None or name not in ("add", "sub") or not active.is_outside(place.holder):
        return False
    return _is_count(place.get()) and _is_count(y) and active.count(place, name, y)


def _is_count(x: Any) -> bool:
    return type(x) in _COUNTS or (isinstance(x, Symbolic) and not shape_of(x))


def imported(name: str, members: tuple[str, ...]) -> None:
    """The hook after `from name import members`."""
    if (active := journal()) is not None:
        package = sys._getframe(1).f_globals.get("__package__")
        module = sys.modules.get(importlib.util.resolve_name(name, package))
        for member in members:
            accesses.read_attribute(active, module, member)
            accesses.look_at(active, getattr(module, member, None))


# Attributes and items


def attribute(owner: Any, name: str) -> Any:
    if (active := journal()) is not None:
        accesses.read_attribute(active, owner, name)
        if active.notes_reads:
            return _as_old_as(active, owner, attributes.attribute(owner, name))
    return attributes.attribute(owner, name)


def item(owner: Any, index: Any) -> Any:
    if (active := journal()) is not None:
        accesses.read_item(active, owner, index)
        if active.notes_reads and type(index) is str:
            return _as_old_as(active, owner, items.item(owner, index))
    return items.item(owner, index)


def _as_old_as(active: Journal, owner: Any, x: Any) -> Any:
    """Before pandas 3, a table keeps the columns that were asked for, so none seems new."""
    if type(x) not in ATOMS and is_table(x) and is_table(owner) and not active.is_outside(owner):
        active.made(x, like=owner)
    return x


class target:
    """The hook on the `owner` in `owner[index] = x`."""

    __slots__ = ("subject",)

    def __init__(self, subject: Any) -> None:
        self.subject = subject

    def __setitem__(self, index: Any, x: Any) -> None:
        if (active := journal()) is not None:
            accesses.write_item(active, self.subject, index)
        items.target(self.subject)[index] = x

    def __delitem__(self, index: Any) -> None:
        del items.target(deleting(self.subject))[index]


def deleting(owner: Any) -> Any:
    """The hook on the `owner` in `del owner.name`."""
    if (active := journal()) is not None and not active.is_new(owner):
        if type(owner) in (list, dict):
            accesses.change(active, owner)
        else:
            watch(active, [owner])
    return owner


def update(name: str, x: Any, y: Any) -> Any:
    if (active := journal()) is not None and type(x) not in ATOMS:
        if type(x) is list and name == "add":
            active.write(Tail(x, len(x)))
            accesses.iterate(active, y)
        else:
            accesses.change(active, x)
    return part(operators.update(name, x, y))


def _applying(name: str) -> Callable[["_Updated", Any], Any]:
    def apply(self: "_Updated", y: Any) -> Any:
        active, place = journal(), self.place
        if active is not None and active.notes_reads and place and _counts(active, place, name, y):
            return _Counted(place, update(name, place.get(), y))
        old = self.read()
        return update(name, old if type(old) is list and name == "add" else value(old), used(y))

    return apply


class _Updated:
    """Reads an old number only when the operator is known, since a counter needs no guard."""

    __slots__ = ("place", "read")

    def __init__(self, place: Place | None, read: Callable[[], Any]) -> None:
        self.place, self.read = place, read
        if place is None or not _is_count(place.get()):
            old = read()
            self.place, self.read = None, lambda: old

    __iadd__ = _applying("add")
    __isub__ = _applying("sub")
    __imul__ = _applying("mul")
    __itruediv__ = _applying("truediv")
    __ipow__ = _applying("pow")
    __imod__ = _applying("mod")
    __ifloordiv__ = _applying("floordiv")
    __imatmul__ = _applying("matmul")
    __iand__ = _applying("and")
    __ior__ = _applying("or")
    __ixor__ = _applying("xor")
    __ilshift__ = _applying("lshift")
    __irshift__ = _applying("rshift")


class _Counted:
    def __init__(self, place: Place, total: Any) -> None:
        self.place, self.total = place, total


class updating:
    """The hook on the `x` in `x[index] += y` and `x.name += y`."""

    __slots__ = ("subject",)

    def __init__(self, subject: Any) -> None:
        object.__setattr__(self, "subject", subject)

    def __getattribute__(self, name: str) -> Any:
        owner = _subject(self, "subject")
        is_plain = type(member_of(type(owner), "__setattr__")) is not FunctionType
        place = accesses.place_of_attribute(owner, name) if is_plain else None
        return _Updated(place, lambda: attribute(owner, name))

    def __getitem__(self, index: Any) -> Any:
        owner = _subject(self, "subject")
        return _Updated(accesses.place_of_item(owner, index), lambda: item(owner, index))

    def __setattr__(self, name: str, x: Any) -> None:
        if type(x) is _Counted:
            x.place.set(x.total)
        else:
            attributes.set_attribute(_subject(self, "subject"), name, x)

    def __setitem__(self, index: Any, x: Any) -> None:
        if type(x) is _Counted:
            x.place.set(x.total)
        else:
            target(_subject(self, "subject"))[index] = x


# What Python asks of an object without a call


def each(iterable: Any, depth: int = 0) -> Any:
    if (active := journal()) is not None:
        accesses.iterate(active, iterable)
    return items.each(iterable, depth)


def used(x: Any) -> Any:
    """The hook on an operand."""
    if type(x) not in ATOMS and (active := journal()) is not None:
        accesses.use(active, x)
    return x


def whole(x: Any) -> Any:
    """The hook on the subject of `match`, and on what is formatted."""
    if (active := journal()) is not None:
        watch(active, [x], may_write=False)
    return x


def truth(x: Any) -> Any:
    if type(x) in ATOMS or journal() is None:
        return items.truth(x)
    by_length = not _python_method(x, "__bool__") and _python_method(x, "__len__")
    return call(by_length, x)() if by_length and stand_in(x) is x else items.truth(used(x))


def tested(x: Any) -> Any:
    """The hook on the `x` in `x or y`. Its method runs once more, to show what it reads."""
    truth(x)
    return x


def contains(x: Any, container: Any) -> bool:
    if (active := journal()) is not None and not _python_method(container, "__contains__"):
        if type(container) is dict:
            accesses.read_item(active, container, x)
        else:
            spread(container)
    return items.contains(x, container)


def spread(x: Any) -> Any:
    """The hook on the `x` in `**x`, which Python takes apart by itself."""
    if (active := journal()) is not None and type(x) not in ATOMS:
        if _python_method(x, "__iter__") or _python_method(x, "__getitem__"):
            watch(active, [x], may_write=False)
        else:
            accesses.iterate(active, x)
    return x


def _python_method(x: Any, name: str) -> FunctionType | None:
    method = member_of(type(x), name)
    is_python = type(method) is FunctionType
    return (
        method if is_python and origin_of(method.__code__.co_filename) is not Origin.OWN else None
    )
