"""A program with branches and loops, in static single assignment form.

A `Block` is a list of `Node`s, and a node may hold blocks, which see every value before them. The
ops are those of a graph, and the few below. Arrays are still values: `UPDATE` gives a new one.
Unlike in a graph, a single number may be a 64-bit integer. It is converted where a float is needed.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from microbp.compiler.ir import graph
from microbp.compiler.ir.graph import structural
from microbp.compiler.ir.strided import contiguous
from microbp.engine import table
from microbp.engine.op import Op
from microbp.ops.shape import Shape

# (most rounds, *first state) -> (rounds done, *last state).
# Its block maps (counter, *state) to (whether to go on, *next state).
REPEAT = structural("repeat")
BRANCH = structural("branch")  # (condition) -> the results of its first block, or else its second
ADD_AT = structural("add_at")  # (x, offset, part): like UPDATE, but the part is added
TO_INTEGER = structural("to_integer")  # (x): it fails unless x is whole, and exact as a float
WITHIN = structural("within")  # (i, n) -> i. It fails unless 0 ≤ i < n
VARY = structural("vary")  # (x) -> x, as a variable of its own to differentiate by
OUTPUT = structural("output")  # (x, offset): write x to the output whose number is the detail

# The forward sweep keeps values for the reverse one on tapes. The detail is a `Tape` or a `Field`.
PUSH = structural("push")  # begin a frame
SAVE = structural("save")  # (x): fill a field of that frame
POP = structural("pop")  # take off the last frame
LOAD = structural("load")  # -> a field of that frame
TOP = structural("top")  # -> how many numbers are on the tape
RESET = structural("reset")  # (top): drop the frames above an earlier top

IN_ANY_ORDER = "in any order"  # the detail of an addition whose sum may be split over lanes

CONDITIONS = frozenset(op for op in vars(table).values() if isinstance(op, Op) and not op.partials)
ENDLESS = 2**62  # rounds
WIDEST = 2**63 - 1
LAST_EXACT = 2**53  # up to here, a float holds every integer


class Value:
    """A float, an integer between `low` and `high`, or an array of floats."""

    __slots__ = ("constant", "depth", "high", "is_integer", "low", "node", "shape")

    def __init__(self, shape: Shape = (), is_integer: bool = False, depth: int = 0) -> None:
        self.shape, self.is_integer = shape, is_integer
        self.depth = depth  # of the block that defines it
        self.low, self.high = -WIDEST - 1, WIDEST
        self.constant: Any = None
        self.node: Node | None = None  # None for a constant, an input or a block's parameter

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def like(self) -> "Value":
        """A new value of the same type and range."""
        other = Value(self.shape, self.is_integer, self.depth)
        other.low, other.high = self.low, self.high
        return other

    def made_by(self, op: Op) -> "Node | None":
        return self.node if self.node and self.node.op is op else None


class Failure(NamedTuple):
    """How a program ends where a check does not hold: with a status, or else `RegionFailed`."""

    detail: Any = None
    status: int | None = None


@dataclass(eq=False)
class Block:
    parameters: list[Value] = field(default_factory=list)
    nodes: list["Node"] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Node:
    op: Op
    operands: list[Value]
    results: list[Value]
    detail: Any = None
    blocks: tuple[Block, ...] = ()
    failure: Failure | None = None  # None if it is known to succeed

    def __post_init__(self) -> None:
        for x in self.results:
            x.node = self

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def is_kept(self) -> bool:
        """Whether it runs even if its results are unused."""
        is_call = self.op in (graph.CALL, graph.LOOP)
        may_raise = self.failure and self.op not in _NEVER_RAISING
        return bool(may_raise or self.op is OUTPUT or (is_call and self.detail.kept))


# These fail only where their result does not fit, which is no error in Python.
_NEVER_RAISING = (table.add, table.subtract, table.multiply, table.negative, table.absolute)


class Tape:
    """A stack with one frame for each run of one block."""

    def __init__(self) -> None:
        self.fields: list[Field] = []

    def add_field(self, like: Value) -> "Field":
        self.fields.append(Field(self, like.shape, like.is_integer))
        return self.fields[-1]

    @property
    def frame(self) -> int:
        """How many numbers a frame holds."""
        return sum(x.size for x in self.fields)


@dataclass(eq=False)
class Field:
    tape: Tape
    shape: Shape
    is_integer: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def offset(self) -> int:
        return sum(x.size for x in self.tape.fields[: self.tape.fields.index(self)])


def constant(x: Any) -> Value:
    """The value of a Python integer, a float or an array."""
    value = Value(getattr(x, "shape", ()), type(x) is int)
    value.constant = x
    if value.is_integer:
        value.low = value.high = x
    return value


def uniform(x: Value) -> float | None:
    """The number in every entry, if this is such a constant."""
    if x.constant is None or not x.size or (x.shape and any(x.constant.strides)):
        return None
    return float(x.constant.flat[0] if x.shape else x.constant)


def is_view(x: Value) -> bool:
    """Whether it is an array that only looks at another."""
    return bool(x.shape and x.made_by(graph.WINDOW))


def is_in_rows(window: Node) -> bool:
    """Whether the entries of a window are adjacent, and in order."""
    return (
        bool(window.operands[0].shape) and window.detail == contiguous(window.result.shape).strides
    )


def unshaped(x: Value) -> Value:
    """The array that x only gives another shape, or else x."""
    if is_view(x) and x.node and is_in_rows(x.node) and x.node.operands[0].size == x.size:
        return x.node.operands[0]
    return x


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes and all within them, in order."""
    for node in nodes:
        yield node
        for block in node.blocks:
            yield from walk(block.nodes)


def captured(blocks: Sequence[Block]) -> list[Value]:
    """The values from outside that these blocks use, constants aside."""
    found: dict[Value, None] = {}
    for block in blocks:
        own = set(block.parameters)
        for node in block.nodes:
            found.update((x, None) for x in uses(node) if x not in own)
            own.update(node.results)
        found.update((x, None) for x in block.results if x not in own)
    return [x for x in found if x.constant is None]


def uses(node: Node) -> list[Value]:
    return node.operands + captured(node.blocks) if node.blocks else node.operands


def substitute(block: Block, new: dict[Value, Value]) -> None:
    """Change the uses of some values, at any depth."""
    for node in block.nodes:
        node.operands = [new.get(x, x) for x in node.operands]
        for inner in node.blocks:
            substitute(inner, new)
    block.results = [new.get(x, x) for x in block.results]


def cloned(node: Node, new: dict[Value, Value]) -> Node:
    """A copy that uses the `new` values in the place of the old. Its own are added to them."""

    def fresh(values: list[Value]) -> list[Value]:
        new.update((x, x.like()) for x in values)
        return [new[x] for x in values]

    operands, blocks = [new.get(x, x) for x in node.operands], []
    for block in node.blocks:
        parameters, nodes = fresh(block.parameters), [cloned(x, new) for x in block.nodes]
        blocks.append(Block(parameters, nodes, [new.get(x, x) for x in block.results]))
    return Node(node.op, operands, fresh(node.results), node.detail, tuple(blocks), node.failure)


def ends_early(loop: Node) -> bool:
    """Whether a loop may end before its most rounds."""
    return not loop.blocks[0].results[0].constant
