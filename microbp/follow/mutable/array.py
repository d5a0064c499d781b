"""The mutable array that followed code has in the place of a Tensor.

It starts as a thin handle on a node, and its views as handles on the node's views. Cells are made
only when something is written. Its methods and operators are in `methods`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from microbp.arrays.array_like import own_index
from microbp.arrays.convert import parts_of
from microbp.arrays.shape import Shape, shape_of
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.follow.cells import Cells, Ledger, has_ids
from microbp.follow.mutable.indices import decided, has_ellipsis, is_basic, is_traced
from microbp.follow.mutable.memory import Memory, check_order, is_by_columns, laid_out, same_view
from microbp.ops import shape as moves

Move = Callable[[Cells], Cells]
MUTABLE_RANK = 90  # above the nodes, and `convert.numeric` knows it
_blank, _FLOAT = object.__new__, np.dtype(float)


class Array(Operand):
    """An array of tracked numbers, with NumPy's views and assignment. It passes for a Tensor."""

    __slots__ = ("_cells", "_memory", "_node", "_origin", "_plain", "_seen", "_whole")
    _rank = MUTABLE_RANK

    _node: Number  # its numbers when `_memory.writes` was `_seen`
    _memory: Memory | None  # None until it is viewed or written; then the slots below are set
    _seen: int
    _cells: Cells
    _origin: "tuple[Array, Move] | None"  # for a view with no cells yet, how to make them
    _plain: Any  # the same view of a shadow's buffer, once it is needed
    _whole: "tuple[Array, Cells, Any] | None"  # for a large block: an array, its cells, the index

    if TYPE_CHECKING:  # `methods` adds an ndarray's members

        def __getattr__(self, name: str) -> Any: ...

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
        # The count is 1 once a view needs cells, and above that after a write.
        if memory is not None and (memory.writes or 1) != (self._seen or 1):
            self._node = self._gathered(memory.ledger)
            self._seen = memory.writes if isinstance(self._node, Operand) else -1
        return self._node

    def _gathered(self, ledger: Ledger) -> Number:
        """A stencil reads many large blocks of one array, which is then gathered only once."""
        if self._whole is not None and has_ids(self._cells):
            whole, cells, index = self._whole
            if whole._cells is cells:
                return whole._read()[index]
        return self._of_kind(ledger.gather(self._own_cells()))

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
            self._seen = 0
            self._cells = self._origin = self._plain = self._whole = None
        return self._memory

    def _note_use_of_order(self, order: str) -> None:
        """A traced array has no memory order, which decides whether `reshape` gives a view."""
        memory = self._shared()
        if memory.traced is not None and len(self.shape) > 1:
            memory.is_reshaped = True
            if order not in ("C", "F") or memory.writes:
                check_order(memory)

    def _is_untouched(self) -> bool:
        return self._memory is None or not self._memory.writes

    def _view(self, node: Number, move: Move) -> "Array":
        """What `move` makes of an untouched array. `node` is that result."""
        view = _blank(Array)
        view._node, view._memory, view._origin = node, self._shared(), (self, move)
        view._seen, view._cells, view._plain, view._whole = 0, None, None, None
        return view

    def _own_cells(self) -> Cells:
        ledger = self._shared().ledger
        waiting, array = [], self
        while array._cells is None and array._origin is not None:
            waiting.append((array, *array._origin))
            array = array._origin[0]
        if array._cells is None:
            array._cells = laid_out(ledger, array._node)
        for view, base, move in reversed(waiting):
            cells = move(base._cells)
            # A move that copies, as `reshape` may, did so before any write.
            is_view = np.may_share_memory(cells, base._cells)
            view._cells, view._origin = cells if is_view else laid_out(ledger, view._node), None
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
            if type(index) is int or not is_traced(index):
                cells = self._own_cells()
                part = self._moved(cells[index])
                if type(index) is tuple and _is_large_block(part, cells, index):
                    part._whole = self, cells, index
                return part
            if is_basic(index):
                return self._moved(self._own_cells()[decided(index)])
            self._read()
        node = self._node
        picked = node[index] if type(node) is Tensor else moves.take(node, index=own_index(index))
        if type(index) is int and type(picked) is Value:
            return picked
        if type(picked) is not Tensor and not shape_of(picked) and not has_ellipsis(index):
            return picked
        if type(index) is slice or is_basic(index):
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
            check_order(memory)
        index = index if type(index) is int else decided(index)
        self._own_cells()[index] = memory.ledger.cells_of(x)
        memory.writes = (memory.writes or 1) + 1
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
        if self._memory is None and is_same_kind and not is_by_columns(self._node):
            self._node = x
            return
        self._write(..., x)
        if is_same_kind and self._node is not None:
            self._node, self._seen = x, self._shared().writes


def _is_large_block(part: Any, cells: Cells, index: tuple[Any, ...]) -> bool:
    if type(part) is not Array or 2 * part._cells.size <= cells.size:
        return False
    return not part._cells.flags.forc and all(type(x) is slice for x in index)


def on_cells(cells: Cells, memory: Memory) -> Array:
    array = _blank(Array)
    array._cells, array._memory, array._seen = cells, memory, -1
    array._node = array._origin = array._plain = array._whole = None
    memory.writes = memory.writes or 1
    return array


def new_array(cells: Cells, ledger: Ledger, kind: Any = None) -> Any:
    """The array in cells that nobody else has. It is a plain one if none of them is an id."""
    if has_ids(cells):
        return on_cells(cells, Memory(ledger, 1, kind))
    return cells if kind is None else cells.astype(kind)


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
