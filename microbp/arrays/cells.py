"""Cells: float arrays in which each tracked number is replaced by its id.

An id is a NaN whose spare bits lead to a node and a position in it. A constant is just itself. So
NumPy does all the work of views, assignment and moving entries about, on the cells. Nothing ever
computes with them: they are gathered into a node first. SciPy's and pandas' ways of moving entries
run on cells too.
"""

import math
import struct
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.arrays.convert import numeric
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves
from microbp.ops.pairs import paired, parts_of
from microbp.ops.shape import Shape, shape_of
from microbp.ops.steps import is_traced

Cells = Any

_TAG = 0x7FFD  # the top 16 bits of an id; then come 32 for its page, and 16 for its place there
_PAGE = 16
_FIRST_PAGE = _TAG << 32
_FLOAT, _INTEGER = struct.Struct("d"), struct.Struct("q")


class _Source:
    """A node whose entries have consecutive ids."""

    __slots__ = ("_flat", "first", "node", "size")

    def __init__(self, node: Number, first: int) -> None:
        self.node, self.first, self.size = node, first, math.prod(node.shape)
        self._flat: Number = None

    def take(self, index: Any) -> Number:
        if self._flat is None:
            self._flat = moves.reshaped(self.node, (self.size,))
        return self._flat if index is None else moves.take(self._flat, index=(index,))

    def block(self, ids: Any, shape: Shape) -> Number | None:
        """Some of the entries in one step, which a trace can see to be a window."""
        places = ids - self.first
        is_part = len(ids) < self.size and places.min() >= 0 and places.max() < self.size
        return self.take(places.reshape(shape)) if is_part else None

    def entries(self, ids: Any) -> Number:
        """The entries with these ids, which ascend."""
        places = ids - self.first
        if len(places) == self.size:
            return self.take(None)
        start, stop = int(places[0]), int(places[-1]) + 1
        return self.take(slice(start, stop) if stop - start == len(places) else places)


class Ledger:
    """The table from ids to the entries of nodes."""

    def __init__(self) -> None:
        self._pages: list[_Source] = []
        self._lock = threading.Lock()

    def cells_of(self, x: Number) -> Cells:
        """New ids for an operand's entries. Plain numbers stay as they are."""
        if not isinstance(x, Operand):
            return x
        real, imaginary = parts_of(x)
        if imaginary is not None:
            cells = np.empty(shape_of(x), complex)
            cells.real, cells.imag = self.cells_of(real), self.cells_of(imaginary)
            return cells
        with self._lock:
            source = _Source(x, (_FIRST_PAGE + len(self._pages)) << _PAGE)
            self._pages += [source] * ((source.size >> _PAGE) + 1)
        if not (shape := shape_of(x)):
            return _FLOAT.unpack(_INTEGER.pack(source.first))[0]
        return np.arange(source.first, source.first + source.size).view(float).reshape(shape)

    def has_issued(self, bits: Any) -> Any:
        """Which of these 64-bit integers lie on a page of this ledger's ids."""
        pages = (bits >> _PAGE) - _FIRST_PAGE
        return (pages >= 0) & (pages < len(self._pages))

    def entry(self, cell: Any) -> Number:
        """The number in one cell."""
        if cell == cell:
            return cell
        if isinstance(cell, complex):
            return self.gather(np.asarray(cell))
        (number,) = _INTEGER.unpack(_FLOAT.pack(cell))
        if number >> 48 != _TAG:
            return cell
        source = self._pages[(number >> _PAGE) - _FIRST_PAGE]
        return source.take(number - source.first) if source.node.shape else source.node

    def gather(self, cells: Cells) -> Number:
        """The numbers in some cells: an operand, or a plain array if none of them is tracked."""
        if cells.dtype.kind == "c":
            parts = self.gather(cells.real), self.gather(cells.imag)
            return paired(*parts) if any(isinstance(x, Operand) for x in parts) else cells.copy()
        if cells.ndim > 1 and not cells.flags.c_contiguous:
            steps = [
                abs(s) if n > 1 else 0 for s, n in zip(cells.strides, cells.shape, strict=True)
            ]
            moving = iter(sorted(np.flatnonzero(steps).tolist(), key=lambda k: -steps[k]))
            axes = [next(moving) if step else k for k, step in enumerate(steps)]
            if axes != sorted(axes):  # keep the memory order, which NumPy's results inherit
                inverse = tuple(map(axes.index, range(cells.ndim)))
                return moves.transpose(self.gather(cells.transpose(axes)), axes=inverse)
        flat = cells.ravel()
        ids = flat.view(np.int64)
        is_tracked = ids >> 48 == _TAG
        if not (tracked := np.count_nonzero(is_tracked)):
            return cells.copy("K")
        if not cells.ndim:
            return self.entry(flat[0])
        if tracked == len(ids):
            source = self._pages[(int(ids[0]) >> _PAGE) - _FIRST_PAGE]
            if is_traced(source.node) and (block := source.block(ids, cells.shape)) is not None:
                return block
            pieces, order = self._pieces(ids)
        else:
            pieces, among_tracked = self._pieces(ids[is_tracked])
            pooled = sum(piece.shape[0] for piece in pieces)
            pieces.append(flat[~is_tracked])
            order = np.cumsum(~is_tracked) + (pooled - 1)
            order[is_tracked] = np.arange(tracked) if among_tracked is None else among_tracked
        bounds = (0, *np.cumsum([piece.shape[0] for piece in pieces]).tolist())
        pool = moves.concatenate(*pieces, axis=0, bounds=bounds) if pieces[1:] else pieces[0]
        if order is None:
            return moves.reshaped(pool, cells.shape)
        return moves.take(pool, index=(order.reshape(cells.shape),))

    def read(self, result: Any) -> Any:
        """What a function gave for cells, with an operand for each array in it."""
        if isinstance(result, list | tuple):
            return type(result)(map(self.read, result))
        x = self.gather(np.asarray(result))
        if isinstance(x, Operand) or not self._pages:
            return x
        # No entry is tracked, but the result is of its input's kind.
        none, x = self._pages[0].take(slice(0)), numeric(x)
        flat = moves.reshape(x, shape=(-1,))
        joined = moves.concatenate(none, flat, axis=0, bounds=(0, 0, flat.shape[0]))
        return moves.reshaped(joined, shape_of(x))

    def _whole_sources(self, ids: Any) -> tuple[list[Number], Any] | None:
        """`_pieces` with no sorting, where the ids cover much of a few arrays."""
        pages = (ids >> _PAGE) - _FIRST_PAGE
        lowest = int(pages.min())
        if 64 * (pages.max() - lowest) > len(ids):
            return None
        pages -= lowest
        counts = np.bincount(pages)
        shifts, size = np.zeros(len(counts), np.int64), 0
        starts: dict[_Source, int] = {}
        for page in np.flatnonzero(counts).tolist():
            if (source := self._pages[lowest + page]) not in starts:
                starts[source], size = size, size + source.size
            shifts[page] = starts[source] - source.first
        if size > 2 * len(ids):
            return None
        return [source.take(None) for source in starts], ids + shifts[pages]

    def _pieces(self, ids: Any) -> tuple[list[Number], Any]:
        """Vectors that hold each id once, and where each id is in them, or None if in order."""
        order = None
        if np.count_nonzero(ids[1:] <= ids[:-1]):
            if whole := self._whole_sources(ids):
                return whole
            ids, order = np.unique(ids, return_inverse=True)
        pages = (ids >> _PAGE) - _FIRST_PAGE
        starts = [0, *(np.flatnonzero(pages[1:] != pages[:-1]) + 1).tolist()]
        spans: dict[_Source, int] = {}
        for start, page in zip(starts, pages[starts].tolist(), strict=True):
            spans.setdefault(self._pages[page], start)
        pieces: list[Number] = []
        singles: list[Number] = []
        for (source, start), stop in zip(spans.items(), [*spans.values(), None][1:], strict=True):
            if not source.node.shape:
                singles.append(source.node)
                continue
            if singles:
                pieces.append(moves.stack(*singles, axis=0))
                singles = []
            pieces.append(source.entries(ids[start:stop]))
        return [*pieces, moves.stack(*singles, axis=0)] if singles else pieces, order


def moved(function: Callable[..., Any], *arrays: Any) -> Any:
    """A function that only moves entries, or puts in constants, applied to operands."""
    ledger = Ledger()
    return ledger.read(function(*(ledger.cells_of(numeric(x)) for x in arrays)))


def without_ids(numbers: Any) -> Cells:
    """A flat plain array as cells. `np.empty` may have left old ids in it."""
    cells = numbers.copy()
    parts = cells.view(float)
    parts[parts.view(np.int64) >> 48 == _TAG] = np.nan
    return cells


def has_ids(cells: Cells) -> bool:
    if cells.dtype.kind == "c":
        return has_ids(cells.real) or has_ids(cells.imag)
    return cells.dtype == float and bool(np.count_nonzero(cells.view(np.int64) >> 48 == _TAG))
