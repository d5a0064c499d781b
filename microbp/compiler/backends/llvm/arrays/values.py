"""The forms that an array takes before it is in memory, and the steps that put it there."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from microbp.compiler.backends.llvm.arrays.steps import (
    Buffer,
    Expression,
    KernelStep,
    Put,
    Source,
    Statement,
    Term,
    View,
    nest_of,
    parts,
    with_windows,
)
from microbp.compiler.ir import strided
from microbp.compiler.ir.scalar import ScalarBuilder
from microbp.compiler.ir.strided import Window
from microbp.compiler.passes import scalarize
from microbp.engine import table
from microbp.engine.op import chain
from microbp.ops.shape import Shape

_LONGEST_SIDE, _MOST_ENTRIES = 6, 36  # of an array that is held as single numbers
_QUICK = {table.add, table.subtract, table.multiply, table.negative, chain, table.where}
_QUICK |= {table.equal, table.not_equal, table.less, table.greater}


class Lazy(NamedTuple):
    """An array that is computed where it is used. Each of its views has its shape."""

    shape: Shape
    expression: Expression


class Pending(NamedTuple):
    """An array that `write(target, adds)` computes straight into its place, or adds to it."""

    shape: Shape
    write: Callable[[View, bool], None]
    pieces: tuple[tuple[Any, Window], ...] = ()  # if it only joins other arrays
    depth: int = 0  # of the calls that `write` makes


# A View, a Lazy or a Pending; or an integer, or an array of them: single numbers on the scalars.
Array: TypeAlias = Any


def is_small(shape: Shape) -> bool:
    return not shape or (max(shape) <= _LONGEST_SIDE and math.prod(shape) <= _MOST_ENTRIES)


def in_numbers(x: Array) -> bool:
    return isinstance(x, int | np.ndarray)


def shape_of(x: Array) -> Shape:
    return () if isinstance(x, int) else x.shape


def is_cheap(x: Lazy, spread_only: bool = False) -> bool:
    """Whether computing it again costs less than storing it and reading it back."""
    found = set(parts(x.expression))
    ops = [part.op for part in found if isinstance(part, Term)]
    read = sum(part.window.distinct() for part in found if isinstance(part, View))
    if not _QUICK.issuperset(ops) or not all(isinstance(p, Term | View | int) for p in found):
        return False
    size = math.prod(x.shape)
    if 2 * read <= size:
        return len(ops) <= (1 if spread_only else 4)
    return not ops or (not spread_only and len(ops) <= 2 and read <= 1.5 * size)


class Block:
    """Steps in the order in which they were asked for."""

    def __init__(self, scalars: ScalarBuilder) -> None:
        self.scalars = scalars
        self.steps: list[KernelStep] = []
        self._loaded: dict[tuple[Buffer, int], int] = {}
        self._spilled: dict[bytes, Buffer] = {}

    def constant(self, x: Any) -> Array:
        if is_small(np.shape(x)) or not x.size:
            return scalarize.constant(self.scalars, x)
        if not any(x.strides):
            return Lazy(x.shape, self.scalars.constant(x.flat[0]))
        return Buffer(x.size, is_working=False, data=np.ascontiguousarray(x)).whole(x.shape)

    def numbers(self, x: Array) -> Any:
        if in_numbers(x):
            return x
        if isinstance(x, Lazy) and isinstance(x.expression, int):
            return np.full(x.shape, x.expression) if x.shape else x.expression
        buffer, window = self.view(x)
        places = [self._load(buffer, k) for k in window.positions().ravel().tolist()]
        return np.array(places, np.int64).reshape(x.shape) if x.shape else places[0]

    def _load(self, buffer: Buffer, position: int) -> int:
        if buffer.data is not None:
            return self.scalars.constant(buffer.data.flat[position])
        if (buffer, position) not in self._loaded:
            source = Source(View(buffer, Window(position, (), ())))
            self._loaded[buffer, position] = source.on(self.scalars)
        return self._loaded[buffer, position]

    def view(self, x: Array) -> View:
        if isinstance(x, View):
            return x
        if isinstance(x, Lazy) and isinstance(x.expression, View):
            return x.expression
        if not in_numbers(x):
            return self.copy(x)
        key = np.asarray(x, np.int64).tobytes()
        if key not in self._spilled:
            self._spilled[key] = self.copy(x).buffer
        return self._spilled[key].whole(shape_of(x))

    def copy(self, x: Array) -> View:
        target = Buffer(math.prod(shape_of(x))).whole(shape_of(x))
        self.write(x, target)
        return target

    def dense(self, x: Array) -> View:
        """The array in memory, row after row."""
        found = self.view(x)
        if found.window.strides != strided.contiguous(found.shape).strides:
            found = self.copy(found)
        found.buffer.is_fixed = True
        return found

    def expression(self, x: Array, shape: Shape, uses: int = 1) -> Expression:
        """The array broadcast to a shape, each of whose entries is read `uses` times."""
        if in_numbers(x) and np.size(x) and (np.ravel(x) == np.ravel(x)[0]).all():
            return int(np.ravel(x)[0])
        repeated = uses * math.prod(shape) > math.prod(x.shape)
        inline = isinstance(x, Lazy) and (not repeated or is_cheap(x, spread_only=True))
        found = x.expression if inline else self.view(x)
        return found if x.shape == shape else with_windows(found, lambda w: w.broadcast(shape))

    def write(self, x: Array, target: View, adds: bool = False) -> None:
        if isinstance(x, Pending):
            x.write(target, adds)
        elif in_numbers(x) or (is_small(x.shape) and isinstance(x, View)):
            numbers = np.ravel(self.numbers(x)).tolist()
            self.steps.append(Put(numbers, filled=[target], adds=adds))
        else:
            value = self.expression(x, x.shape)
            self.steps.append(
                nest_of(x.shape, Statement(target, value, table.add if adds else None))
            )

    def clear(self, target: View) -> None:
        self.write(Lazy(target.shape, self.scalars.constant(0.0)), target)
