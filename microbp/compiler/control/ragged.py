"""Arrays whose length a program computes: `a[:i]`, `a[mask]`, or a list that a `while` has filled.

A program has only arrays of fixed shape. So these are never made: each is a way to find its
entries, and a sum over it is a loop. For a use that `reductions` lacks, the length gets a guard.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from microbp.compiler.control import buffers
from microbp.compiler.control.buffers import Address
from microbp.compiler.control.failures import Unstageable
from microbp.compiler.control.indices import (
    has_fixed_length,
    is_traced,
    located,
    parts_of,
    whole_number,
)
from microbp.compiler.control.regions import repeated
from microbp.compiler.control.shots import Unsized
from microbp.compiler.control.stage import Stage, active_stage
from microbp.compiler.control.updates import checked_index, row, update, window, with_row
from microbp.compiler.ir import graph
from microbp.compiler.trace.dtypes import FLOAT, MASK, PYTHON_INT, DType
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Op
from microbp.engine.value import Arithmetic
from microbp.follow.mutable.array import Array, as_mutable
from microbp.follow.mutable.tracked import joined
from microbp.follow.runtime.operators import OPERATORS
from microbp.ops import ranks
from microbp.ops import shape as moves
from microbp.ops.shape import Shape, shape_of

Function = Callable[..., Any]
Reader = Callable[[Number], Number]  # from k to the entry or the row there

_METHODS = frozenset(
    {
        "argmax",
        "argmin",
        "sum",
        "mean",
        "max",
        "min",
        "prod",
        "var",
        "std",
        "any",
        "all",
        "dot",
        "copy",
    }
)


class Lazy(Arithmetic, Unsized):
    """What both kinds share. `inner` is the shape of one row."""

    __slots__ = ()
    _rank = ranks.MUTABLE + 1
    inner: Shape

    def sized(self) -> Any:
        """The ordinary array, under a guard on its length."""
        raise NotImplementedError

    def mapped(self, function: Function, args: Sequence[Any]) -> Any:
        """An elementwise function of `args`, which include this, or NotImplemented."""
        raise NotImplementedError

    def reduced(self, op: Op) -> Number:
        """One of the graph's reductions, along the first axis."""
        raise NotImplementedError

    def updated(self, name: str, y: Any) -> Any:
        """The result of `self += y` or its like."""
        raise NotImplementedError

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        found = self.mapped(op, args) if op.elementwise and not params else NotImplemented
        return op(*(joined(sized(x)) for x in args), **params) if found is NotImplemented else found

    def __matmul__(self, other: Any) -> Any:
        return dot(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return dot(other, self)

    @property
    def ndim(self) -> int:
        return 1 + len(self.inner)

    @property
    def shape(self) -> Shape:
        return (len(self), *self.inner)

    @property
    def size(self) -> Number:
        return self.length() * math.prod(self.inner)

    def __len__(self) -> int:
        return int(self.length())

    def __bool__(self) -> bool:
        return bool(self.sized())

    def __iter__(self) -> Iterator[Any]:
        yield from self.sized()

    def __getitem__(self, index: Any) -> Any:
        return self.sized()[index]

    def __setitem__(self, index: Any, x: Any) -> None:
        raise Unstageable("it writes into an array whose length a program computes")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(getattr(np, name), self) if name in _METHODS else getattr(self.sized(), name)


def sized(x: Any) -> Any:
    return x.sized() if isinstance(x, Lazy) else x


def dot(x: Any, y: Any) -> Any:
    if np.ndim(x) == 1 if not isinstance(x, Lazy) else not x.inner:
        lazy = x if isinstance(x, Lazy) else y
        if (terms := lazy.mapped(operator.mul, (x, y))) is not NotImplemented and not terms.inner:
            return terms.reduced(moves.total)
    return joined(sized(x)) @ joined(sized(y))


def _floats(x: Number) -> Number:
    return x.seen_as(FLOAT) if isinstance(x, Traced) else x


class Ragged(Lazy):
    """Up to `capacity` rows. A view has the address of its first row, and the step to the next."""

    __slots__ = ("_at", "_length", "_view", "capacity", "inner")

    def __init__(
        self,
        length: Number,
        capacity: int,
        inner: Shape,
        at: Reader | None,
        view: tuple[Any, Address, int] | None = None,
    ) -> None:
        self._length, self.capacity, self.inner = length, capacity, inner
        self._at, self._view = at, view

    def length(self) -> Number:
        return self._length

    @property
    def is_view(self) -> bool:
        return self._view is not None

    @property
    def dtype(self) -> DType:
        first = self._first(self.reader())
        return first.dtype if isinstance(first, Traced) else FLOAT

    @staticmethod
    def _first(at: Reader) -> Number:
        """The first row, for its shape and dtype. There may be none, so its guards are dropped."""
        recorder = active_stage().recorder
        mark = recorder.mark()
        first = at(0)
        recorder.leave(mark)
        return first

    def reader(self) -> Reader:
        """It gives the rows as they are now, whatever is written later."""
        if self._view is None:
            assert self._at is not None
            return self._at
        _, (root, (offset, shape, strides), shift), step = self._view
        whole = root.get()
        return lambda k: window(whole, shift + offset + k * step, shape=shape, strides=strides)

    def with_rows(self, at: Reader, length: Number = None) -> "Ragged":
        inner = shape_of(self._first(at))
        return Ragged(self._length if length is None else length, self.capacity, inner, at)

    def padded(self) -> Number:
        """An array of `capacity` rows, with zeros after the last."""
        at, zeros = self.reader(), np.broadcast_to(0.0, (self.capacity, *self.inner))
        return repeated(self._length, [zeros], lambda k, x: [with_row(x[0], k, _floats(at(k)))])[0]

    def sized(self) -> Any:
        if self._view is not None:
            raise Unstageable("it needs the length of a slice that a loop's counter bounds")
        rows = moves.take(self.padded(), index=(slice(len(self)),))
        return as_mutable(rows if self.dtype is FLOAT else rows.astype(self.dtype))

    def _reader_of(self, x: Any) -> Reader | None:
        """For another operand of an elementwise function."""
        if type(x) is Ragged:
            if x.ndim != self.ndim:
                return None
            _assume_equal(self._length, x.length())
            return x.reader()
        if isinstance(x, Lazy):
            return None
        x = joined(x) if not isinstance(x, list | tuple) else np.asarray(joined(x))
        if len(shape := shape_of(x)) < self.ndim:
            return lambda k: x
        if len(shape) == self.ndim and shape[0] != 1:
            _assume_equal(self._length, shape[0])
            return partial(row, traced(x, active_stage().recorder) if type(x) is np.ndarray else x)
        return None

    def mapped(self, function: Function, args: Sequence[Any]) -> Any:
        readers = [at for x in args if (at := self._reader_of(x)) is not None]
        if len(readers) < len(args):
            return NotImplemented
        return self.with_rows(lambda k: joined(function(*(at(k) for at in readers))))

    def reduced(self, op: Op) -> Number:
        (combine, identity), at = graph.REDUCTIONS[op], self.reader()
        if math.isinf(identity):  # NumPy raises an error where there is no entry
            traced(self._length == 0, active_stage().recorder).assume_zero()
        first = np.full(self.inner, identity) if self.inner else identity
        return repeated(self._length, [first], lambda k, x: [combine(x[0], _floats(at(k)))])[0]

    def __getitem__(self, index: Any) -> Any:
        first, *rest = parts_of(index)
        if type(first) is slice and first.step is None:
            start, length = _clamped(first, self._length)
            if self._view is not None and not rest:
                array, address, step = self._view
                view = array, address._replace(shift=address.shift + start * step), step
                return Ragged(length, self.capacity, self.inner, None, view)
            if self._view is None:
                at = self.reader()
                return self.with_rows(lambda k: _part(at(k + start), rest), length)
        elif isinstance(first, int) or whole_number(first) is not None:
            k = whole_number(first)
            k = traced(first, active_stage().recorder) if k is None else k
            if not (shape_of(x := _part(self.reader()(checked_index(k, self._length)), rest))):
                return x
            active_stage().aliases.note_copy(x := Array(x), active_stage().loop_site)
            return x
        return self.sized()[index]

    def __setitem__(self, index: Any, x: Any) -> None:
        if type(index) is not slice or self._view is None:
            return super().__setitem__(index, x)
        self[index].assign(x)

    def is_view_like(self, x: Any) -> bool:
        def place(view: Ragged) -> object:
            assert view._view is not None
            _, (root, picked, shift), step = view._view
            return (
                root.identity,
                picked,
                step,
                *(getattr(n, "place", n) for n in (shift, view._length)),
            )

        return type(x) is Ragged and x._view is not None and place(x) == place(self)

    def assign(self, x: Any) -> None:
        """The new rows are all computed first, so that the loop which stores them reads nothing."""
        if self._view is None or (at := self._reader_of(x)) is None:
            return super().__setitem__(..., x)
        if self.is_view_like(x):
            return
        stage, (array, (root, (offset, shape, strides), shift), step) = active_stage(), self._view
        buffers.before_writing(stage, buffers.made_writable(stage, array))
        cast = partial(buffers.as_entries, stage, dtype=array.dtype, shape=shape)
        new = self.with_rows(lambda k: cast(at(k)))
        new_at = partial(row, new.padded()) if type(x) is Ragged else new.reader()

        def store(k: Traced, state: list[Number]) -> list[Number]:
            return [
                update(state[0], shift + offset + k * step, _floats(new_at(k)), strides=strides)
            ]

        (whole,) = repeated(self._length, [_floats(root.get())], store)
        root.set(whole)

    def updated(self, name: str, y: Any) -> Any:
        self.assign(OPERATORS[name](self, y if isinstance(y, Lazy) else joined(y)))
        return self


def _part(x: Number, parts: Sequence[Any]) -> Number:
    return moves.take(x, index=moves.own_index(tuple(parts))) if parts else x


def _assume_equal(one: Number, other: Number) -> None:
    if getattr(one, "place", None) != getattr(other, "place", ...):
        traced(one != other, active_stage().recorder).assume_zero()


def _clamped(part: slice, n: Number) -> tuple[Number, Number]:
    """Where a slice starts and how long it is, by Python's rules."""

    def end(x: Any, default: Number) -> Number:
        if x is None:
            return default
        if (k := whole_number(x)) is None:
            i = operator.index(x)
            return table.maximum(i + n, 0) if i < 0 else table.minimum(i, n) if i else 0
        k = k.seen_as(PYTHON_INT)
        return table.where(k < 0, table.maximum(k + n, 0), table.minimum(k, n))

    start, stop = end(part.start, 0), end(part.stop, n)
    return start, stop if part.start is None else table.maximum(stop - start, 0)


def of_table(rows: Number, length: Traced) -> Ragged:
    """The first rows of an array."""
    rows = traced(rows, length.recorder) if type(rows) is np.ndarray else rows
    return Ragged(length, rows.shape[0], rows.shape[1:], partial(row, rows))


class Masked(Lazy):
    """The entries of `values`, or its rows, where a mask is true."""

    __slots__ = ("_mask", "_values", "inner")

    def __init__(self, values: Number, mask: Traced) -> None:
        self._values, self._mask, self.inner = values, mask, values.shape[mask.ndim :]

    def length(self) -> Number:
        return moves.total(self._mask, axes=tuple(range(self._mask.ndim)), keepdims=False)

    def sized(self) -> Any:
        return as_mutable(moves.take(self._values, index=(self._mask.decided(),)))

    def spread(self, x: Any) -> Number | None:
        """Another operand in the shape of the values, or None if it cannot be."""
        if type(x) is Masked:
            is_alike = x._mask.place == self._mask.place and x.ndim == self.ndim
            return x._values if is_alike else None
        return None if isinstance(x, Lazy) or np.ndim(x := joined(x)) >= self.ndim else x

    def where(self, x: Number, otherwise: Number) -> Number:
        mask = moves.reshaped(self._mask, self._mask.shape + (1,) * len(self.inner))
        return table.where(mask, x, otherwise)

    def mapped(self, function: Function, args: Sequence[Any]) -> Any:
        spread = [y for x in args if (y := self.spread(x)) is not None]
        if len(spread) < len(args):
            return NotImplemented
        return Masked(joined(function(*spread)), self._mask)

    def reduced(self, op: Op) -> Number:
        identity = graph.REDUCTIONS[op][1]
        if math.isinf(identity):
            (self.length() == 0).assume_zero()
        entries = self.where(_floats(self._values), identity)
        return op(entries, axes=tuple(range(self._mask.ndim)), keepdims=False)

    def updated(self, name: str, y: Any) -> Any:
        """It is a copy, which nothing else can see."""
        result = OPERATORS[name](self, y if isinstance(y, Lazy) else joined(y))
        if type(result) is not Masked:
            raise Unstageable("it changes entries that a mask has picked")
        self._values = result._values
        return self


def _mask_in(index: Any, array: Any) -> Traced | None:
    mask = index._read() if type(index) is Array else index
    is_mask = type(mask) is Traced and mask.dtype is MASK and mask.shape
    return mask if is_mask and mask.shape == array.shape[: mask.ndim] else None


def part_of(stage: Stage, array: Any, index: Any) -> Lazy | None:
    """`array[index]`, if a program must compute its length."""
    if (mask := _mask_in(index, array)) is not None:
        return Masked(
            array._read() if type(array) is Array else traced(array, stage.recorder), mask
        )
    parts = parts_of(index)
    at = next((k for k, x in enumerate(parts) if type(x) is slice), None)
    if at is None or not is_traced(part := parts[at]) or has_fixed_length(stage.recorder, part):
        return None
    address = buffers.address_of(array)
    placed = located(stage, address.window, (*parts[:at], slice(None), *parts[at + 1 :]))
    if placed is None or part.step is not None or any(x is None or x is ... for x in parts[:at]):
        return None
    _, (n, *shape), (step, *strides) = placed.window
    start, length = _clamped(part, n)
    first = placed.window._replace(shape=tuple(shape), strides=tuple(strides))
    address = Address(address.root, first, address.shift + placed.shift + start * step)
    return Ragged(length, n, tuple(shape), None, (array, address, step))


def store(stage: Stage, array: Array, index: Any, x: Any) -> bool:
    """`array[index] = x`, if a program must compute how many entries that is. Say whether so."""
    if (part := part_of(stage, array, index)) is None:
        return False
    if type(part) is Ragged:
        part.assign(x)
    elif isinstance(part, Masked) and (entries := part.spread(x)) is not None:
        array[...] = part.where(entries, array._read())
    else:
        return False
    return True
