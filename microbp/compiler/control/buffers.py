"""Arrays that a program indexes at computed places, or writes in place.

An array and its views share one flat *root*. A read is a window on the root's present value, and a
write makes its next value, so that in a loop neither costs more than the entries that it touches.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays.convert import operand
from microbp.compiler.control import updates
from microbp.compiler.control.aliases import SHARED
from microbp.compiler.control.failures import CopyChanged, Lost, Unstageable
from microbp.compiler.control.indices import Placed, is_traced, located, parts_of
from microbp.compiler.control.stage import Stage
from microbp.compiler.ir import strided
from microbp.compiler.ir.strided import Window
from microbp.compiler.trace.dtypes import FLOAT, dtype_of
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.op import Number, Operand
from microbp.follow.cells import Memory
from microbp.follow.journal import accesses
from microbp.follow.journal.log import active_journal
from microbp.follow.journal.places import Place
from microbp.follow.mutable.array import Array, as_mutable, is_complex, on_cells
from microbp.follow.mutable.shadows import owner_of, stand_in, writable
from microbp.follow.state import current_ledger
from microbp.ops import shape as moves
from microbp.ops import steps
from microbp.ops.shape import Shape, shape_of


class Root(Place):
    """All the entries in one array's memory. The holder is the plain array or the cells there."""

    __slots__ = ("_memory",)

    def __init__(self, array: Any) -> None:
        memory = array._shared() if type(array) is Array else None
        if memory is not None and memory.buffer is not None:
            array, memory = memory.buffer, None
        self._memory = memory
        super().__init__(owner_of(array if memory is None else array._own_cells()))

    @property
    def identity(self) -> Hashable:
        return Root, id(self.holder)

    def _flat(self) -> Any:
        flat = self.holder.ravel("K")
        return flat if self._memory is None else on_cells(flat.view(float), self._memory)

    def get(self) -> Number:
        flat = stand_in(self._flat())
        return flat._read() if type(flat) is Array else flat.copy()

    def set(self, value: Number) -> None:
        flat = self._flat()
        if type(flat) is not Array:
            flat = writable(flat, may_be_whole=True)
        if (active := active_journal()) is not None:
            active.write_tracked(flat)
        flat._put(value)

    def window_of(self, array: Any) -> Window:
        if type(array) is Array:
            array = array._buffer_view() if self._memory is None else array._own_cells()
        size = self.holder.itemsize
        offset = array.ctypes.data - self.holder.ravel("K").ctypes.data
        if array.itemsize != size or any(n % size for n in (offset, *array.strides)):
            raise Unstageable("it indexes a complex or a structured array by a loop's counter")
        lengths = zip(array.shape, array.strides, strict=True)
        steps = tuple(stride // size if n > 1 else 0 for n, stride in lengths)
        return Window(offset // size, array.shape, steps)


class Address(NamedTuple):
    """Where an array lies in its root. The program computes `shift`, to be added to the offset."""

    root: Root
    window: Window
    shift: Number = 0

    def read(self) -> Number:
        whole, (offset, shape, strides) = self.root.get(), self.window
        if self.window.may_overlap():
            return moves.take(whole, index=(self.shift + self.window.positions(),))
        return updates.window(whole, self.shift + offset, shape=shape, strides=strides)


class _ViewMemory(Memory):
    """That of a view at a computed place. It reads its root again whenever that has changed."""

    __slots__ = ("_count", "_seen", "address", "base", "own")

    def __init__(self, address: Address, base: Any) -> None:
        self.address, self.base, self._count = address, base, 1
        self._seen: object = None
        self.own = np.empty(address.window.shape)
        kind = dtype_of(np.empty(0, base.dtype))
        super().__init__(current_ledger(), 0, None if kind is FLOAT else kind)

    @property
    def writes(self) -> int:
        base = stand_in(self.base)
        version = (
            (base._shared().writes, base._own_cells().flat[:1].tobytes())
            if type(base) is Array
            else ()
        )
        if version != self._seen:
            self.own[...] = self.ledger.cells_of(self.address.read())
            self._seen, self._count = version, self._count + 1
        return self._count

    @writes.setter
    def writes(self, _: int) -> None:
        """Only its root is ever written."""


def address_of(array: Any) -> Address:
    memory = array._memory if type(array) is Array else None
    if is_complex(array if type(array) is not Array else np.empty(0, array.dtype)):
        raise Unstageable("it indexes a complex array by a loop's counter")
    if not isinstance(memory, _ViewMemory):
        root = Root(array)
        return Address(root, root.window_of(array))
    root, outer, shift = memory.address
    inner = Root(memory.own).window_of(array._own_cells())
    if (window := strided.within(outer, inner)) is None:
        raise Unstageable("it reshapes a view whose place a program computes")
    return Address(root, window, shift)


def _moved(address: Address, placed: Placed) -> Address:
    return Address(address.root, placed.window, address.shift + placed.shift)


def read(stage: Stage, array: Any, index: Any) -> Any:
    """`array[index]`, where the program computes some of the index."""
    if type(array) is not Array and (array.dtype != owner_of(array).dtype or not array.size):
        array = np.array(array)
        array.flags.writeable = False
    address, parts = address_of(array), parts_of(index)
    if (placed := located(stage, address.window, parts)) is None:
        whole = array._read() if type(array) is Array else traced(array, stage.recorder)
        return as_mutable(moves.take(whole, index=moves.own_index(parts)))
    address = _moved(address, placed)
    if not address.window.shape and not any(part is ... for part in parts):
        return address.read()
    memory = _ViewMemory(address, array)
    view = on_cells(memory.own, memory)
    if not (array._own_cells() if type(array) is Array else array).flags.writeable:
        view = on_cells(np.broadcast_to(memory.own, memory.own.shape), memory)
    stage.aliases.bases[id(memory)] = array
    stage.views.append(memory)
    stage.journal.made(memory, like=array)
    return view


def write(stage: Stage, array: Array, index: Any, x: Number) -> bool:
    """`array[index] = x`. The answer is False if an ordinary write is left to do."""
    before_writing(stage, array)
    parts = parts_of(index)
    is_view = isinstance(array._memory, _ViewMemory)
    is_computed = any(map(is_traced, parts))
    if not (is_view or stage.recorder.repeats or (is_computed and _is_unknown(stage, parts))):
        return False
    address = address_of(array)
    root = address.root
    if (placed := located(stage, address.window, parts)) is None:
        index = moves.own_index(parts)
        places = address.shift + moves.take(address.window.positions(), index=index)
        root.set(
            updates.put(root.get(), places, as_entries(stage, x, array.dtype, shape_of(places)))
        )
        return True
    _, (offset, shape, strides), shift = _moved(address, placed)
    x, size = as_entries(stage, x, array.dtype, shape), root.holder.size
    if math.prod(shape) == size and strides == strided.contiguous(shape).strides:
        root.set(moves.reshaped(x, (size,)))
    elif 0 not in shape:
        root.set(updates.update(root.get(), shift + offset, x, strides=strides))
    return True


def _is_unknown(stage: Stage, parts: tuple[Any, ...]) -> bool:
    """Whether a write's place is better computed than guarded."""
    ends = [x for p in parts for x in ((p.start, p.stop) if type(p) is slice else (p,))]
    found = [x for x in map(moves.as_index, ends) if isinstance(x, Traced)]
    return not all(map(stage.is_known, found)) or all(not x.shape for x in found)


def _of_kind(stage: Stage, x: Number, dtype: Any) -> Number:
    if is_complex(x):
        raise Unstageable("it stores a complex number in a real array")
    if dtype.kind == "f":
        return x.seen_as(FLOAT) if isinstance(x, Traced) else operand(x)
    if not isinstance(x, Operand):
        return np.asarray(x).astype(dtype)[()]
    return traced(steps.seen_of(x), stage.recorder).astype(dtype)


def as_entries(stage: Stage, x: Number, dtype: Any, shape: Shape) -> Number:
    """x, converted and broadcast as an assignment does it."""
    x = _of_kind(stage, x, dtype)
    if shape_of(x) == shape:
        return x
    np.empty(shape, bool)[...] = np.broadcast_to(False, shape_of(x))  # for NumPy's error
    return moves.broadcast(
        moves.reshaped(x, shape_of(x)[-len(shape) :] if shape else ()), shape=shape
    )


def made_writable(stage: Stage, array: Any) -> Array:
    """The tracked array that stands for a plain one, which is about to be partly written."""
    if type(array) is not Array:
        accesses.change(stage.journal, array)
    found: Array = array if type(array) is Array else writable(array, may_be_whole=True)
    return found


def before_writing(stage: Stage, array: Array) -> None:
    """Spoil the arrays that this one may be."""
    aliases, memory = stage.aliases, array._memory
    if memory is not None and memory.writes and not array._own_cells().flags.writeable:
        raise ValueError("assignment destination is read-only")
    for group in aliases.partners(array):
        member, site = group.member, aliases.group(array).site
        if group is aliases.copied:
            raise CopyChanged(site)
        if stage.journal.is_outside(member):
            raise Unstageable(SHARED, site)
        root = address_of(member).root
        root.set(Lost(site, SHARED, (root.holder.size,)))
