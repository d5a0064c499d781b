"""The hooks on loads, items and in-place operators, where a program computes part of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp.compiler.control import buffers, lists, lookups, ragged
from microbp.compiler.control.branches import choose
from microbp.compiler.control.choices import NOTHING, OneOf
from microbp.compiler.control.failures import Lost
from microbp.compiler.control.indices import is_traced, parts_of, whole_number, with_arrays
from microbp.compiler.control.lists import PackedList
from microbp.compiler.control.shots import is_packed
from microbp.compiler.control.sources import Range
from microbp.compiler.control.stage import ACTIVE, Role, Stage
from microbp.compiler.trace.traced import Traced
from microbp.engine.op import Operand
from microbp.follow.journal import accesses
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import stand_in, writable
from microbp.follow.mutable.tracked import is_tracked
from microbp.follow.runtime import journaled
from microbp.follow.runtime.attributes import set_attribute
from microbp.ops.errors import Uncompilable

_SPECIAL = frozenset({list, PackedList, OneOf, Lost})
_subject = object.__getattribute__


def loaded(x: Any) -> Any:
    """The hook on the value of a name, an attribute, an item or a call."""
    if (kind := type(x)) not in _SPECIAL:
        return x
    if kind is list:
        return PackedList(x) if is_packed(x) else x
    if kind is PackedList:
        return x if is_packed(x.subject) else x.subject
    return x.fail() if kind is Lost else loaded(y) if (y := x.bound()) is not x else x


def _is_unknown(stage: Stage, index: Any) -> bool:
    """Whether a guard on this index would be impossible, or costly."""
    for part in parts_of(index):
        for x in (part.start, part.stop) if type(part) is slice else (part,):
            if is_traced(x) and not isinstance(x, ragged.Lazy):
                x = x._read() if type(x) is Array else x
                x = x if type(x) is Traced else whole_number(x)
                if x is not None and not stage.is_known(x):
                    return True
    return False


def item(owner: Any, index: Any) -> Any:
    """The hook on `owner[index]`."""
    if (stage := ACTIVE.get()) is None:
        return journaled.item(owner, index)
    if type(owner) is OneOf:
        owner = loaded(owner.plain())
    if type(index) is OneOf:
        look_up = partial(item, owner)
        return by_option(index, look_up) if index.other is NOTHING else look_up(index.plain())
    if type(owner) is PackedList or isinstance(owner, ragged.Lazy):
        return owner[index]
    index = with_arrays(index) if type(owner) in (Array, np.ndarray) else index
    if not _is_unknown(stage, index):
        return journaled.item(owner, index)
    accesses.use(stage.journal, owner)
    if type(array := stand_in(owner)) in (Array, np.ndarray) and array.dtype.kind in "fiub":
        part = ragged.part_of(stage, array, index)
        return buffers.read(stage, array, index) if part is None else part
    if (k := whole_number(index)) is not None:
        if type(owner) in (list, tuple):
            return lists.item_at(lists.rows_of(owner), k)
        if type(owner) is range:
            return item(np.array(owner), k)
        if type(owner) is dict and (place := lookups.position(owner, k)) is not None:
            return lookups.value_at(owner, place)
    return _asked(stage, owner.plain() if type(owner) is Range else owner, index)


def _asked(stage: Stage, owner: Any, index: Any) -> Any:
    """What an object gives for a symbol, or else for each integer that the symbol may be."""
    parts = parts_of(index)
    computed = [(at, k) for at, x in enumerate(parts) if (k := whole_number(x)) is not None]
    if len(computed) != 1 or stage.loop_site is None:
        return journaled.item(owner, index)
    with stage.entered(Role.UNROLLING, None, ()) as scope:
        try:
            return journaled.item(owner, index)
        except Uncompilable as error:
            reason, ((at, k),) = str(error), computed
    scope.take_back()

    def look_up(key: int) -> Any:
        plain = (*parts[:at], key, *parts[at + 1 :])
        return journaled.item(owner, plain if type(index) is tuple else key)

    return lookups.tabulated(stage, look_up, k, reason)


def by_option(key: OneOf, look_up: Callable[[Any], Any], start: int = 0) -> Any:
    """A branch for each of the constants that the key may be."""
    first = partial(look_up, key.options[start])
    if start + 1 == len(key.options):
        return first()
    rest = partial(by_option, key, look_up, start + 1)
    return choose(key.is_(key.options[start]), first, rest, None)()


class target:
    """The hook on the `owner` in `owner[index] = x`."""

    __slots__ = ("subject",)

    def __init__(self, subject: Any) -> None:
        self.subject = subject

    def __setitem__(self, index: Any, x: Any) -> None:
        owner, stage = self.subject, ACTIVE.get()
        if type(owner) is OneOf:
            owner = loaded(owner.plain())
        if stage is not None:
            if type(owner) is PackedList or isinstance(owner, ragged.Lazy):
                owner[index] = x
                return
            index = with_arrays(index) if type(owner) in (Array, np.ndarray) else index
            is_unknown = _is_unknown(stage, index)
            if type(owner) is list and is_unknown and whole_number(index) is not None:
                return lists.set_item(owner, index, x)
            if type(owner) is np.ndarray and (is_unknown or _is_computed_whole(stage, owner, x)):
                owner = buffers.made_writable(stage, owner)
            if type(owner) is Array and is_unknown and ragged.store(stage, owner, index, x):
                return
        journaled.target(owner)[index] = ragged.sized(x)

    def __delitem__(self, index: Any) -> None:
        del journaled.target(self.subject)[index]


def _is_computed_whole(stage: Stage, array: Any, x: Any) -> bool:
    """Whether a plain array of integers or truths is to receive what a loop computes."""
    return array.dtype.kind in "iub" and stage.is_symbolic and is_tracked(x)


def update(name: str, x: Any, y: Any) -> Any:
    """The hook on `x += y` and its like."""
    x = loaded(x)
    if type(x) is OneOf:
        x = loaded(x.plain())
    if type(x) is PackedList and name == "add":
        return x.__iadd__(y)
    if isinstance(x, ragged.Lazy):
        return x.updated(name, y)
    if type(x) is np.ndarray and (stage := ACTIVE.get()) and _is_computed_whole(stage, x, y):
        writable(x, may_be_whole=True)
    return journaled.update(name, x, ragged.sized(y) if type(x) in (Array, np.ndarray) else y)


def _updating(name: str) -> Callable[["_Updated", Any], Any]:
    return lambda self, y: update(name, self.old, journaled.used(y))


class _Updated:
    """The old value in `a[i] += y` or `a.name += y`. Python asks it for the new one."""

    __slots__ = ("old",)

    def __init__(self, old: Any) -> None:
        self.old = old

    __iadd__, __isub__, __imul__ = _updating("add"), _updating("sub"), _updating("mul")
    __itruediv__, __ipow__, __imod__ = _updating("truediv"), _updating("pow"), _updating("mod")
    __ifloordiv__, __imatmul__ = _updating("floordiv"), _updating("matmul")
    __iand__, __ior__, __ixor__ = _updating("and"), _updating("or"), _updating("xor")
    __ilshift__, __irshift__ = _updating("lshift"), _updating("rshift")


class updating:
    """The hook on the `x` in `x[index] += y` and `x.name += y`.

    What lies outside the function is left to the journal, which knows how to repeat a count.
    """

    __slots__ = ("subject",)

    def __new__(cls, subject: Any) -> Any:
        stage = ACTIVE.get()
        is_array = isinstance(subject, Operand | np.ndarray)
        if stage is None or (stage.journal.is_outside(subject) and not is_array):
            return journaled.updating(subject)
        self = object.__new__(cls)
        object.__setattr__(self, "subject", subject)
        return self

    def __getattribute__(self, name: str) -> _Updated:
        return _Updated(journaled.value(journaled.attribute(_subject(self, "subject"), name)))

    def __getitem__(self, index: Any) -> _Updated:
        return _Updated(journaled.value(item(_subject(self, "subject"), index)))

    def __setattr__(self, name: str, x: Any) -> None:
        set_attribute(_subject(self, "subject"), name, x)

    def __setitem__(self, index: Any, x: Any) -> None:
        target(_subject(self, "subject"))[index] = x
