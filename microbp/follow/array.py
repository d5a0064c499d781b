"""The mutable array that followed code has in the place of a Tensor.

It starts as a thin handle on a node, and its views as handles on the node's views. Cells are made
only when something is written. Its methods and operators are in `methods`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.arrays.array_like import own_index
from microbp.arrays.functions.convert import parts_of
from microbp.arrays.ops import moves
from microbp.arrays.shape import Shape, shape_of
from microbp.arrays.steps import step_of
from microbp.arrays.tensor import Tensor
from microbp.arrays.uncompilable import Uncompilable
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.follow.cells import Cells, Ledger, has_ids
from microbp.follow.state import current_ledger

Move = Callable[[Cells], Cells]
MUTABLE_RANK = 90  # above the nodes, and `convert.numeric` knows it
_blank, _FLOAT = object.__new__, np.dtype(float)


class Memory:
    """What an array shares with its views. For a shadow, that includes a plain buffer."""

    __slots__ = ("buffer", "cells", "is_reshaped", "kind", "own_ledger", "traced", "writes")

    def __init__(self, ledger: Ledger | None, writes: int = 0, kind: Any = None) -> None:
        self.own_ledger, self.writes = ledger, writes
        self.kind = kind  # the dtype of traced masks and integers, whose cells are floats too
        self.traced: Node | None = None  # the traced node that it began as
        self.is_reshaped = False
        self.buffer: Any = None  # flat; it receives the plain value of all that is written
        self.cells: Cells = None  # flat, and laid out like the buffer

    @property
    def ledger(self) -> Ledger:
        if self.own_ledger is None:
            self.own_ledger = current_ledger()
        return self.own_ledger


class Array(Operand):
    """An array of tracked numbers, with NumPy's views and assignment. It passes for a Tensor."""

    __slots__ = ("_cells", "_memory", "_node", "_origin", "_plain", "_seen")
    _rank = MUTABLE_RANK

    _node: Number  # its numbers when `_memory.writes` was `_seen`
    _memory: Memory | None  # None until it is viewed or written; then the slots below are set
    _seen: int
    _cells: Cells
    _origin: "tuple[Array, Move] | None"  # for a view with no cells yet, how to make them
    _plain: Any  # the same view of a shadow's buffer, once it is needed

    def __init__(self, node: Number) -> None:
        self._node, self._memory = node, None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return Tensor if self.shape else Value

    @property
    def shape(self) -> Shape:
        return shape_of(self._cells if self._node is None else self._node)

    @shape.setter
    def shape(self, shape: Shape) -> None:
        cells = self._own_cells().view()
        cells.shape = shape
        self._become(on_cells(cells, self._shared()))

    def _become(self, other: "Array") -> None:
        for name in Array.__slots__:
            setattr(self, name, getattr(other, name))

    def _read(self) -> Number:
        """The numbers as they are now: a node, or a plain array if none is tracked."""
        memory = self._memory
        if memory is not None and memory.writes != self._seen:
            self._node = self._of_kind(memory.ledger.gather(self._own_cells()))
            self._seen = memory.writes if isinstance(self._node, Operand) else -1
        return self._node

    def _of_kind(self, x: Number) -> Number:
        kind = self._shared().kind
        return x if kind is None else x.astype(kind)

    def _shared(self) -> Memory:
        if self._memory is None:
            value = getattr(self._node, "_value", self._node)
            dtype = getattr(value, "dtype", _FLOAT)
            self._memory = Memory(None, 0, dtype if dtype.kind in "biu" else None)
            if type(value) is not np.ndarray and isinstance(self._node, Tensor):
                self._memory.traced = self._node
            self._seen, self._cells, self._origin, self._plain = 0, None, None, None
        return self._memory

    def _note_use_of_order(self, order: str) -> None:
        """A traced array has no memory order, which decides whether `reshape` gives a view."""
        memory = self._shared()
        if memory.traced is not None and len(self.shape) > 1:
            memory.is_reshaped = True
            if order not in ("C", "F") or memory.writes:
                _check_order(memory)

    def _is_untouched(self) -> bool:
        return self._memory is None or not self._memory.writes

    def _view(self, node: Number, move: Move) -> "Array":
        """What `move` makes of an untouched array. `node` is that result."""
        view = _blank(Array)
        view._node, view._memory, view._origin = node, self._shared(), (self, move)
        view._seen, view._cells, view._plain = 0, None, None
        return view

    def _own_cells(self) -> Cells:
        ledger = self._shared().ledger
        waiting, array = [], self
        while array._cells is None and array._origin is not None:
            waiting.append((array, *array._origin))
            array = array._origin[0]
        if array._cells is None:
            array._cells = _laid_out(ledger, array._node)
        for view, base, move in reversed(waiting):
            cells = move(base._cells)
            # A move that copies, as `reshape` may, did so before any write.
            is_view = np.may_share_memory(cells, base._cells)
            view._cells, view._origin = cells if is_view else _laid_out(ledger, view._node), None
        return self._cells

    def _cells_in(self, ledger: Ledger) -> Cells:
        if self._shared().ledger is ledger:
            return self._own_cells()
        return np.asarray(ledger.cells_of(self._read()))

    def _moved(self, cells: Cells) -> Any:
        """The array or the number in cells that came from this array's."""
        memory = self._shared()
        if not isinstance(cells, np.ndarray):
            return self._of_kind(memory.ledger.entry(cells))
        if cells.base is not None and np.may_share_memory(cells, self._cells):
            return on_cells(cells, memory)
        return new_array(cells, memory.ledger, memory.kind)

    def _buffer_view(self) -> Any:
        """The plain array that this one stands in for, if any."""
        memory = self._memory
        if memory is None or memory.buffer is None:
            return None
        if self._plain is None:
            self._plain = same_view(self._cells, memory.cells, memory.buffer)
        return self._plain

    def __getitem__(self, index: Any) -> Any:
        if self._memory is not None and self._memory.writes:
            if type(index) is int or not any(map(_is_operand, _parts(index))):
                return self._moved(self._own_cells()[index])
            if _is_basic(index):
                return self._moved(self._own_cells()[decided(index)])
            self._read()
        node = self._node
        picked = node[index] if type(node) is Tensor else moves.take(node, index=own_index(index))
        if type(index) is int and type(picked) is Value:
            return picked
        if type(picked) is not Tensor and not shape_of(picked) and not _has_ellipsis(index):
            return picked
        if type(index) is slice or _is_basic(index):
            return self._view(picked, lambda cells: cells[decided(index)])
        return Array(picked) if isinstance(picked, Operand) else picked

    def _write(self, index: Any, x: Number) -> None:
        """`self[index] = x`, where x is a node or plain numbers."""
        if isinstance(index, Operand) and not shape_of(x) and shape_of(index) == self.shape:
            mask: Any = index._read() if isinstance(index, Array) else index
            if dtype_of(mask).kind == "b":  # needs no guard
                index, x = ..., np.where(mask, x, self._read())
        memory = self._shared()
        if memory.is_reshaped and memory.traced is not None:
            _check_order(memory)
        index = index if type(index) is int else decided(index)
        self._own_cells()[index] = memory.ledger.cells_of(x)
        memory.writes += 1
        if memory.buffer is not None and (numbers := numbers_of(x)) is not None:
            self._buffer_view()[index] = numbers

    def _replace(self, x: Number) -> None:
        """Write all the entries at once. The result of an in-place operator has their shape."""
        if shape_of(x) != self.shape:
            raise ValueError(
                f"non-broadcastable output operand with shape {self.shape} doesn't match the "
                f"broadcast shape {shape_of(x)}"
            )
        if is_complex(x) and not is_complex(self._cells if self._node is None else self._node):
            raise TypeError("cannot cast the result from complex128 to float64 in place")
        is_same_kind = isinstance(x, Operand) and is_complex(x) == is_complex(self._node)
        if self._memory is None and is_same_kind and not _is_by_columns(self._node):
            self._node = x
            return
        self._write(..., x)
        if is_same_kind and self._node is not None:
            self._node, self._seen = x, self._shared().writes


def on_cells(cells: Cells, memory: Memory) -> Array:
    array = _blank(Array)
    array._cells, array._memory, array._seen = cells, memory, -1
    array._node = array._origin = array._plain = None
    memory.writes = memory.writes or 1
    return array


def new_array(cells: Cells, ledger: Ledger, kind: Any = None) -> Any:
    """The array in cells that nobody else has. It is a plain one if none of them is an id."""
    if has_ids(cells):
        return on_cells(cells, Memory(ledger, 1, kind))
    return cells if kind is None else cells.astype(kind)


def same_view(view: Any, of: Any, onto: Any) -> Any:
    """The view of the flat array `onto` that lies in it as `view` lies in `of`."""
    offset = view.__array_interface__["data"][0] - of.__array_interface__["data"][0]
    twin = np.ndarray(view.shape, view.dtype, onto, offset if view.size else 0, view.strides)
    twin.flags.writeable = view.flags.writeable
    return twin


def _laid_out(ledger: Ledger, node: Number) -> Cells:
    """New cells in the memory order of the node's value, which decides what is a view later."""
    cells = np.asarray(ledger.cells_of(node))
    cells = cells if cells.dtype.kind in "fc" else cells.astype(float)
    if _is_by_columns(node):
        ordered = np.empty_like(node._value, cells.dtype)
        ordered[...] = cells
        return ordered
    return cells


def _check_order(memory: Memory) -> None:
    """Stop a trace if a reshaped matrix came from a transposed one, and so may lie by columns."""
    waiting: list[Any] = [memory.traced]
    memory.traced = None
    seen = set(waiting)
    while waiting:
        if (step := step_of(waiting.pop())) is None:
            continue
        is_turned = any(type(x) is np.ndarray and not x.flags.c_contiguous for x in step.operands)
        if step.op is moves.transpose or (is_turned and step.op.elementwise):
            raise Uncompilable("it depends on the memory order of a transposed array")
        if step.op.elementwise:
            new = {x for x in step.operands if isinstance(x, Node) and x.ndim > 1} - seen
            seen |= new
            waiting += new


def _is_by_columns(node: Number) -> bool:
    value = getattr(node, "_value", None)
    return type(value) is np.ndarray and value.ndim > 1 and not value.flags.c_contiguous


def is_complex(x: Number) -> bool:
    if isinstance(x, Node):
        return False
    return isinstance(x, complex) or getattr(getattr(x, "dtype", None), "kind", "") == "c"


def numbers_of(x: Number) -> Any:
    """The plain numbers in an operand, or None while they are only traced."""
    if isinstance(x, Node):
        return None if isinstance(x._value, Operand) else x._value
    if not isinstance(x, Operand):
        return x
    if not is_complex(x):
        return None
    real, imaginary = map(numbers_of, parts_of(x))
    if real is None or imaginary is None:
        return None
    numbers = np.empty(shape_of(x), complex)
    numbers.real, numbers.imag = real, imaginary
    return numbers[()]


def decided(index: Any) -> Any:
    """An index with plain values for its traced parts. Compiled code then has a guard on them."""
    if type(index) is tuple:
        return tuple(map(decided, index))
    if not isinstance(index, Operand):
        return index
    plain = index._as_index()  # type: ignore[attr-defined]
    if not isinstance(plain, Operand):
        return plain
    return np.asarray(plain) if shape_of(plain) else operator.index(plain)  # type: ignore[arg-type]


def _parts(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def _is_operand(part: Any) -> bool:
    return isinstance(part, Operand)


def _has_ellipsis(index: Any) -> bool:
    return any(part is ... for part in _parts(index))


def _is_basic(index: Any) -> bool:
    """Whether NumPy gives a view for this index."""
    if type(index) is tuple:
        return all(type(part) is not tuple and _is_basic(part) for part in index)
    if type(index) in (int, slice) or index is None or index is ...:
        return True
    return isinstance(index, np.integer | Operand) and not shape_of(index)


def plain_type(x: Any) -> type:
    """The type that a tracked array or number passes for."""
    if hasattr(type(x), "_plain_type"):
        return x._plain_type  # type: ignore[no-any-return]
    if type(x) is Array or shape_of(x):
        return np.ndarray
    if isinstance(x, Value) and type(x) is not Value and hasattr(type(x), "__index__"):
        return int  # a whole number that was passed to a compiled function
    return dtype_of(x).type  # type: ignore[no-any-return]


def dtype_of(x: Number) -> Any:
    """A node holds floats, unless its value is a traced mask or traced integers."""
    return getattr(getattr(x, "_value", x), "dtype", _FLOAT)
