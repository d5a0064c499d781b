"""What native code does with memory. A buffer is filled once, and only read after that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from microbp.compiler.ir import strided
from microbp.compiler.ir.scalar import ScalarBuilder
from microbp.compiler.ir.strided import Window
from microbp.engine.op import Op
from microbp.ops.shape import Shape


class Buffer:
    """Adjacent floats: in the working memory, unless the driver is given their address."""

    def __init__(self, size: int, *, is_working: bool = True, data: Any = None) -> None:
        self.size, self.is_working, self.data = size, is_working, data
        self.root = self  # the buffer whose writers and readers this one shares
        # A buffer's address, plus a number times a step, plus a constant.
        self.origin: tuple[Buffer, int, int, int] | None = None
        self.later: list[tuple[int, Buffer]] = []  # others that take over as that number grows
        self.is_padded = is_working  # whether a vector may be stored over its end
        self.is_fixed = not is_working  # whether the order of its entries is settled
        self.width = 1  # seen as a matrix of this many columns, it is stored column after column

    def whole(self, shape: Shape) -> "View":
        return View(self, strided.contiguous(shape))

    def shifted(self, index: int, step: int = 1, start: int = 0) -> "Buffer":
        """The same memory from a place that the program computes. `index` is a single number."""
        self.is_fixed = True
        moved = Buffer(self.size, is_working=False)
        moved.root, moved.origin = self.root, (self, index, step, start)
        return moved


class View(NamedTuple):
    buffer: Buffer
    window: Window

    @property
    def shape(self) -> Shape:
        return self.window.shape

    def stored(self, width: int = 0) -> Window | None:
        """Where its entries lie if the buffer has this width; by default, its own."""
        width = width or self.buffer.width
        if width == 1:
            return self.window
        height = self.buffer.size // width
        return strided.within(Window(0, (height, width), (1, height)), self.window)


class Indexed(NamedTuple):
    """The entries of a buffer at `start` plus each of some positions."""

    buffer: Buffer
    start: int
    positions: View


class Term(NamedTuple):
    op: Op
    operands: tuple["Expression", ...]


# An integer is a single number: a value of the scalars.
Expression: TypeAlias = Term | View | Indexed | int


def parts(expression: Expression) -> Iterator[Expression]:
    """The expression and all within it."""
    yield expression
    if isinstance(expression, Term):
        for operand in expression.operands:
            yield from parts(operand)
    elif isinstance(expression, Indexed):
        yield expression.positions


def with_windows(expression: Any, change: Callable[[Window], Window | None]) -> Any:
    """The expression with each window changed, or None if one of them cannot be."""
    if isinstance(expression, Term):
        operands = tuple(with_windows(operand, change) for operand in expression.operands)
        return None if None in operands else Term(expression.op, operands)
    if isinstance(expression, Indexed):
        positions = with_windows(expression.positions, change)
        return positions and expression._replace(positions=positions)
    if isinstance(expression, View):
        window = change(expression.window)
        return window and View(expression.buffer, window)
    return expression


class Statement(NamedTuple):
    """`target = value` at each point of a nest. A stride of 0 in the target reduces."""

    target: View | Indexed
    value: Expression
    combine: Op | None = None  # of the value with what the target holds
    start: float | None = None  # what it holds at first; None if it has been written already

    def parts(self) -> Iterator[Expression]:
        yield from parts(self.target)
        yield from parts(self.value)

    def replaced(self, old: View, new: View) -> "Statement":
        def change(x: Expression) -> Expression:
            if isinstance(x, Term):
                return Term(x.op, tuple(map(change, x.operands)))
            return new if x == old else x

        return self._replace(value=change(self.value))

    def with_windows(self, change: Callable[[Window], Window | None]) -> "Statement":
        target, value = (with_windows(side, change) for side in self[:2])
        return self._replace(target=target, value=value)


class Source(Op):
    """A single number from outside the scalars: an entry in memory, or a state of a loop."""

    def __init__(self, view: View | None = None, after: Buffer | None = None) -> None:
        super().__init__("source", NotImplementedError)
        self.view, self.after = view, after

    def on(self, scalars: ScalarBuilder) -> int:
        scalars.instructions.append((self, ()))
        return len(scalars.instructions) - 1


@dataclass(eq=False)
class KernelStep:
    """`numbers` and `views` are what it reads; `filled` is what it writes."""

    numbers: list[int] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    filled: list[View] = field(default_factory=list)
    reads: set[Buffer] = field(default_factory=set)  # all roots, through the numbers too
    may_stop = False  # such steps keep their order


@dataclass(eq=False)
class Nest(KernelStep):
    """Statements that run together at each point of a shape."""

    shape: Shape = ()
    statements: list[Statement] = field(default_factory=list)
    unstored: set[Buffer] = field(default_factory=set)  # targets that only this nest reads
    is_product: bool = False
    is_chunked: bool = False  # whether each call runs one point of the first axis
    tiling: Any = None


@dataclass(eq=False)
class Put(KernelStep):
    """Store the numbers in the one filled view."""

    adds: bool = False


@dataclass(eq=False)
class Guard(KernelStep):
    """End with a status, unless the one number has this truth."""

    truth: bool = True
    status: int = 0
    may_stop = True


@dataclass(eq=False)
class Callback(KernelStep):
    """Call `function(inputs, outputs)` in Python, with an array for each view."""

    function: Any = None
    may_stop = True


@dataclass(eq=False)
class Rounds(KernelStep):
    """A loop. A state in memory takes turns between two buffers."""

    body: list[KernelStep] = field(default_factory=list)
    rounds: int = 0
    counter: int = 0
    carried: list[tuple[int, int, int, int]] = field(default_factory=list)  # first, now, next, last
    swapped: list[tuple[Buffer, Buffer, Buffer, Buffer]] = field(
        default_factory=list
    )  # 2, now, next
    kept: set[Buffer] = field(default_factory=set)  # what the next single numbers read
    may_stop = True


def nest_of(shape: Shape, statement: Statement, is_product: bool = False) -> Nest:
    """A nest of one statement, without its axes of length 1."""
    kept = [k for k, n in enumerate(shape) if n > 1]
    shape = tuple(shape[k] for k in kept)
    statement = statement.with_windows(
        lambda window: Window(window.offset, shape, tuple(window.strides[k] for k in kept))
    )
    nest = Nest(shape=shape, statements=[statement], is_product=is_product)
    target = statement.target
    found = list(parts(statement.value))
    if isinstance(target, Indexed):
        found.append(target.positions)
    nest.filled = [target.buffer.whole(()) if isinstance(target, Indexed) else target]
    nest.numbers = [x for x in found if isinstance(x, int)]
    nest.views = [x for x in found if isinstance(x, View)]
    nest.views += [x.buffer.whole(()) for x in found if isinstance(x, Indexed)]
    return nest
