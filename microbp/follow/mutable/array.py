"""The mutable array that followed code has in the place of a Tensor.

It starts as a thin handle on a node, and its views as handles on the node's views. Cells are made
only when something is written.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.cells import Cells, Ledger, has_ids
from microbp.arrays.convert import parts_of
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import Number, Op, Operand
from microbp.follow.cells import Memory
from microbp.follow.interpreter import Function, interpreter
from microbp.follow.mutable.indices import decided, has_ellipsis, is_basic, is_traced
from microbp.follow.mutable.memory import check_order, is_by_columns, laid_out, same_view
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.scalars import as_python_float, is_python_number
from microbp.follow.refusal import drop_gradient, refusal
from microbp.follow.state import STAGER, current_ledger, journal
from microbp.ops import events, ranks
from microbp.ops import shape as moves
from microbp.ops.errors import Assuming, NoRule, Traits, Uncompilable
from microbp.ops.shape import Shape, own_index, shape_of
from microbp.ops.steps import value_of

Move = Callable[[Cells], Cells]
_blank, _FLOAT = object.__new__, np.dtype(float)


def _call(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return interpreter().call(function, *args, **kwargs)()


def _refuse(name: str, *args: Any, **kwargs: Any) -> NoReturn:
    raise refusal(name, str(NoRule(name)))


def _reduction(name: str) -> Function:
    """The method that is NumPy's function of this name, with a fast path for a whole node."""
    function, simple = getattr(np, name), {"axis"} if name == "cumsum" else {"axis", "keepdims"}

    def method(self: "Array", *args: Any, **kwargs: Any) -> Any:
        x = self._read()
        if type(x) is Tensor and len(args) < 2 and kwargs.keys() <= simple:
            return as_mutable(getattr(x, name)(*args, **kwargs))
        return _call(function, self, *args, **kwargs)

    return method


def _delegated(function: Function) -> Function:
    return lambda *args, **kwargs: _call(function, *args, **kwargs)


def _operator(name: str) -> Function:
    return lambda x, y: interpreter().operate(name, x, y)


def _operators(name: str) -> tuple[Function, Function, Function]:
    """The methods for `self + y`, `x + self` and `self += y`, or for another operator."""
    return (
        _operator(name),
        lambda y, x: interpreter().operate(name, x, y),
        lambda x, y: interpreter().update(name, x, y),
    )


def _unary(function: Function) -> Function:
    return lambda self: as_mutable(function(self._read()))


def _of_cells(name: str) -> property:
    return property(lambda self: getattr(self._own_cells(), name))


def _of_node(name: str) -> property:
    return property(
        lambda self: getattr(self._read(), name), lambda self, x: setattr(self._read(), name, x)
    )


class Array(Operand):
    """An array of tracked numbers, with NumPy's views and assignment. It passes for a Tensor."""

    __slots__ = ("_cells", "_memory", "_node", "_origin", "_plain", "_seen", "_whole")
    _rank = ranks.MUTABLE
    __hash__ = object.__hash__
    __array_priority__ = 100.0
    __pandas_priority__ = 5000

    _node: Number  # its numbers when `_memory.writes` was `_seen`
    _memory: Memory | None  # None until it is viewed or written; then the slots below are set
    _seen: int
    _cells: Cells
    _origin: "tuple[Array, Move] | None"  # for a view with no cells yet, how to make them
    _plain: Any  # the same view of a shadow's buffer, once it is needed
    _whole: "tuple[Array, Cells, Any] | None"  # for a large block: an array, its cells, the index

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
            memory = Memory(current_ledger(), 0, dtype if dtype.kind in "biu" else None)
            if (active := journal()) is not None:
                active.made(memory, like=self)
            self._memory = memory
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
        if (stager := STAGER.get()) is None or not stager.write(self, index, x):
            self._store(index, x)

    def _store(self, index: Any, x: Number) -> None:
        memory = self._shared()
        if (active := journal()) is not None:
            active.write_tracked(self)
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
        if (kind := dtype_of(self._node)).kind in "biu" and (found := dtype_of(x)) != kind:
            if not np.can_cast(found, kind, "same_kind"):
                raise TypeError(f"cannot cast the result from {found} to {kind} in place")
            x = (value_of(x) if isinstance(x, Node) else x).astype(kind)
        is_same_kind = isinstance(x, Operand) and is_complex(x) == is_complex(self._node)
        if (active := journal()) is not None:
            if (stager := STAGER.get()) is not None and stager.write(self, ..., x):
                return
            active.write_tracked(self)
        if self._memory is None and is_same_kind and not is_by_columns(self._node):
            self._node = x
            return
        self._store(..., x)
        if is_same_kind and self._node is not None:
            self._node, self._seen = x, self._shared().writes

    def _put(self, x: Number) -> None:
        """Write all the entries at once, and read them back as this very node."""
        self._store(..., x)
        if isinstance(x, Operand):
            self._node, self._seen = x, self._shared().writes

    def _apply(self, op: Op, args: Sequence[Any], **params: Any) -> Any:
        return as_mutable(op(*map(interpreter().frozen, args), **params))

    def _as_plain(self) -> Any:
        """A copy of the plain numbers, or the node while they are only traced."""
        numbers = numbers_of(node := self._read())
        return node if numbers is None else np.array(numbers)

    def _as_index(self) -> Any:
        x = self._read()
        return x if type(x) is np.ndarray else x._as_index()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in Array.__slots__:
            raise AttributeError(name)
        x = self._read()
        if callable(getattr(np.ndarray, name, None)) and not hasattr(x, name):
            return partial(_refuse, f"ndarray.{name}")
        member = getattr(x, name)
        return (
            partial(lambda *a, **k: interpreter().prepare(member, a, k)())
            if callable(member)
            else member
        )

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return interpreter().apply_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        return interpreter().prepare(function, args, kwargs)()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        x = self._read()
        if isinstance(x, Operand):
            return np.asarray(x, dtype)
        x = np.array(x, dtype)
        x.flags.writeable = bool(copy)  # a write to this copy would be lost
        return x

    # Python's protocols

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("truediv")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __mod__, __rmod__, __imod__ = _operators("mod")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floordiv")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("and")
    __or__, __ror__, __ior__ = _operators("or")
    __xor__, __rxor__, __ixor__ = _operators("xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("lshift")
    __rshift__, __rrshift__, __irshift__ = _operators("rshift")
    __lt__ = _operator("lt")
    __le__ = _operator("le")
    __gt__ = _operator("gt")
    __ge__ = _operator("ge")
    __eq__ = _operator("eq")
    __ne__ = _operator("ne")
    __neg__ = _unary(operator.neg)
    __pos__ = _unary(operator.pos)
    __abs__ = _unary(operator.abs)
    __invert__ = _unary(operator.invert)

    def __setitem__(self, index: Any, x: Any) -> None:
        interpreter().store(self, index, x)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(self.shape[0]))

    def __contains__(self, x: Any) -> bool:
        return bool(np.any(self == x))

    def __bool__(self) -> bool:
        return bool(self._read())

    def __float__(self) -> float:
        return float(self._read())

    def __index__(self) -> int:
        return operator.index(self._read())

    def __format__(self, spec: str) -> str:
        return format(self._read() if spec else self._as_plain(), spec)

    def __repr__(self) -> str:
        return repr(self._as_plain())

    def __str__(self) -> str:
        return str(self._as_plain())

    def __divmod__(self, y: Any) -> Any:
        return self // y, self % y

    # Attributes: an ndarray's, and then a Tensor's

    flags = _of_cells("flags")
    strides = _of_cells("strides")
    itemsize = _of_cells("itemsize")
    nbytes = _of_cells("nbytes")
    base = _of_cells("base")
    device = _of_cells("device")
    grad = _of_node("grad")
    label = _of_node("label")
    requires_grad = _of_node("requires_grad")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return (self._cells if self._node is None else self._node).size

    @property
    def dtype(self) -> Any:
        if self._node is None:
            return self._shared().kind or self._cells.dtype
        return dtype_of(self._node)

    @property
    def data(self) -> Any:
        drop_gradient(self._read())
        return self._read().data

    @data.setter
    def data(self, x: Any) -> None:
        self._read().data = x

    @property
    def flat(self) -> Any:
        return interpreter().Flat(self)

    @flat.setter
    def flat(self, x: Any) -> None:
        self.flat[...] = x

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._read().__reduce_ex__(protocol)

    # An ndarray's methods

    sum = _reduction("sum")
    mean = _reduction("mean")
    prod = _reduction("prod")
    max = _reduction("max")
    min = _reduction("min")
    var = _reduction("var")
    std = _reduction("std")
    cumsum = _reduction("cumsum")
    all = _delegated(np.all)
    any = _delegated(np.any)
    argmax = _delegated(np.argmax)
    argmin = _delegated(np.argmin)
    argpartition = _delegated(np.argpartition)
    argsort = _delegated(np.argsort)
    choose = _delegated(np.choose)
    cumprod = _delegated(np.cumprod)
    diagonal = _delegated(np.diagonal)
    dot = _delegated(np.dot)
    nonzero = _delegated(np.nonzero)
    put = _delegated(np.put)
    repeat = _delegated(np.repeat)
    round = _delegated(np.round)
    searchsorted = _delegated(np.searchsorted)
    swapaxes = _delegated(np.swapaxes)
    take = _delegated(np.take)
    trace = _delegated(np.trace)

    def astype(self, dtype: Any, order: Any = "K", *_: Any, copy: bool = True, **__: Any) -> Any:
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self.copy(order) if copy else self
        x: Number = self._read()
        if not isinstance(self._read(), Operand):
            return np.asarray(x).astype(dtype)
        if dtype.kind == "O":
            return np.array(self.tolist(), object)
        if dtype.kind in "biuUS":
            if (numbers := numbers_of(x)) is not None:
                answer = np.asarray(numbers).astype(dtype)
            elif dtype.kind == "b":
                answer = x != 0
            else:
                whole: Any = x if self.dtype.kind in "biu" else _call(np.trunc, x)
                answer = getattr(whole, "_value", whole).astype(dtype)
            events.report_decision(answer, [x])
            return as_mutable(answer)
        if dtype.itemsize < (16 if dtype.kind == "c" else 8):
            raise refusal("astype", f"numbers with a gradient are float64, and cannot be {dtype}")
        return Array(x + 0j if dtype.kind == "c" else x.real if is_complex(x) else x * 1.0)

    def tolist(self) -> Any:
        if len(self.shape) > 1:
            return [row.tolist() for row in self]
        return list(map(_as_python, self)) if self.shape else _as_python(self[()])

    def item(self, *index: Any) -> Any:
        """One entry as a Python number, with its gradient."""
        if len(index) == 1 and type(index[0]) is tuple:
            index = index[0]
        if not index and self.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        if len(index) == 1 and len(self.shape) != 1:
            return _as_python(self.flat[index[0]])
        return _as_python(self[index or (0,) * len(self.shape)])

    def tobytes(self, order: Any = "C") -> bytes:
        """The plain numbers' bytes, as for the key of a cache."""
        x = self._read()
        if (numbers := numbers_of(x)) is None:
            raise Uncompilable("it reads the bytes of a computed array")
        events.report(events.Event.ESCAPE, any(map(events.has_gradient, parts_of(x))))
        return np.asarray(numbers).tobytes(order)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = _call(np.sort, self, *args, **kwargs)

    def partition(self, *args: Any, **kwargs: Any) -> None:
        self[...] = _call(np.partition, self, *args, **kwargs)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return _call(np.clip, self, min, max, out=out)

    def compress(self, condition: Any, *args: Any, **kwargs: Any) -> Any:
        return _call(np.compress, condition, self, *args, **kwargs)

    def conj(self) -> Any:
        return _call(np.conjugate, self) if self.dtype.kind == "c" else self

    conjugate = conj

    def setflags(self, *args: Any, **kwargs: Any) -> None:
        self._own_cells().setflags(*args, **kwargs)

    def is_integer(self) -> Any:
        return _call(np.floor, self) == self

    # Each of these gives a view or a copy, whichever NumPy's would.

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Any:
        return self._part("real") if self.dtype.kind == "c" else self

    @real.setter
    def real(self, x: Any) -> None:
        self.real[...] = x

    @property
    def imag(self) -> Any:
        return self._part("imag") if self.dtype.kind == "c" else np.zeros(self.shape)

    @imag.setter
    def imag(self, x: Any) -> None:
        self.imag[...] = x

    def _part(self, name: str) -> Any:
        part = operator.attrgetter(name)
        return self._rearranged(part, part)

    def _rearranged(self, on_node: Function, on_cells: Function) -> Any:
        """A view where NumPy gives one. Until something is written, it needs no cells."""
        if self._is_untouched():
            return self._view(on_node(self._node), on_cells)
        return self._moved(on_cells(self._own_cells()))

    def transpose(self, *axes: Any) -> Any:
        move = operator.methodcaller("transpose", *axes)
        return self._rearranged(move, move)

    def squeeze(self, axis: Any = None) -> Any:
        move = operator.methodcaller("squeeze", axis)
        return self._rearranged(move, move)

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> Any:
        shape = tuple(map(_fixed, shape))
        move = operator.methodcaller("reshape", *shape, order=order)
        array = self.copy("K") if copy else self
        array._note_use_of_order(order)
        if order in ("C", "F"):
            return array._rearranged(move, move)
        return array._moved(move(array._own_cells()))

    def ravel(self, order: Any = "C") -> Any:
        move = operator.methodcaller("ravel", order)
        self._note_use_of_order(order)
        if order in ("C", "F"):
            return self._rearranged(move, move)
        return self._moved(move(self._own_cells()))

    def flatten(self, order: Any = "C") -> Any:
        return self.ravel(order).copy()

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        if all(kind is None or kind is np.ndarray or kind == self.dtype for kind in (dtype, type)):
            return self[...]
        kind = getattr(type or dtype, "__name__", dtype)
        raise refusal("view", f"numbers with a gradient cannot be seen as {kind}; use an ndarray")

    def copy(self, order: Any = "C") -> Any:
        x = self._read()
        if len(self.shape) < 2 or (self._is_untouched() and _keeps_order(x, order)):
            return Array(x) if isinstance(x, Operand) else np.array(x)
        return new_array(self._own_cells().copy(order), self._shared().ledger, self._shared().kind)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")


def _as_python(entry: Number) -> Number:
    if type(entry) is Value:
        return as_python_float(entry)
    return entry.item() if isinstance(entry, np.generic | Value) else entry


def _fixed(shape: Any) -> Any:
    return tuple(shape) if isinstance(shape, list | np.ndarray) else shape


def _keeps_order(x: Any, order: Any) -> bool:
    """Whether a node's value is laid out as its copy in this order would be."""
    value = getattr(x, "_value", None)
    flags = value.flags if type(value) is np.ndarray else None
    return order in ("K", "A") or (order == "C" and (flags is None or flags.c_contiguous))


def _is_large_block(part: Any, cells: Cells, index: tuple[Any, ...]) -> bool:
    if type(part) is not Array or 2 * part._cells.size <= cells.size:
        return False
    return not part._cells.flags.forc and all(type(x) is slice for x in index)


def as_mutable(x: Any) -> Any:
    """A new Array for an immutable operand that has axes. Anything else stays as it is."""
    kind = type(x)
    if kind is Tensor or (
        kind is not Value and isinstance(x, Operand) and x._rank < ranks.MUTABLE and shape_of(x)
    ):
        return Array(x)
    return x


def on_cells(cells: Cells, memory: Memory) -> Array:
    """The Array that reads and writes these cells, which lie in `memory`."""
    array = _blank(Array)
    array._cells, array._memory, array._seen = cells, memory, -1
    array._node = array._origin = array._plain = array._whole = None
    memory.writes = memory.writes or 1
    return array


def new_array(cells: Cells, ledger: Ledger, kind: Any = None) -> Any:
    """The array in cells that nobody else has. It is a plain one if none of them is an id."""
    if has_ids(cells):
        memory = Memory(ledger, 1, kind)
        if (active := journal()) is not None:
            active.made(memory)
        return on_cells(cells, memory)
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
    if isinstance(x, Proxy):
        return x._plain_type
    if type(x) is Array or shape_of(x):
        return np.ndarray
    if isinstance(x, Value) and isinstance(number := value_of(x), Assuming):
        number.depend_on(Traits.FLOAT_TYPES)
    if is_python_number(x):
        return float
    if dtype_of(x).metadata:  # which marks a Python int that was passed to a compiled function
        return int
    return dtype_of(x).type  # type: ignore[no-any-return]


def dtype_of(x: Number) -> Any:
    """A node holds floats, unless its value is a traced mask or traced integers."""
    return getattr(getattr(x, "_value", x), "dtype", _FLOAT)
