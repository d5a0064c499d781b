"""A program of operations on whole arrays, whose shapes are known. Every entry is a float64.

A value is an integer: the place of the instruction that makes it, or `~k` for constant k.
"""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from microbp.compiler.ir.program import Buffers
from microbp.engine import table
from microbp.engine.op import Op, chain
from microbp.ops import matmul as products
from microbp.ops import reductions
from microbp.ops import shape as moves
from microbp.ops.shape import Shape, shape_of


def structural(name: str) -> Op:
    op = Op(name, NotImplementedError)
    op.elementwise = False
    return op


# Beside these, an instruction is an elementwise op, one of REDUCTIONS or one of PRODUCTS.
INPUT = structural("input")
WINDOW = structural("window")  # (x, offset); the detail is the strides
GATHER = structural("gather")  # (x, flat positions)
SPREAD = structural("spread")  # (entries, flat positions): zeros, with the entries added there
STACK = structural("stack")  # (part, part, …), along a new first axis
JOIN = structural("join")  # (part, offset, part, offset, …), which tile it; their strides
SCATTER = structural("scatter")  # the same, but the parts are added to zeros
CALL = structural("call")  # the detail is a `Foreign`, which Python runs
LOOP = structural("loop")  # (*first state, *sequences, *invariants); the detail is a `Loop`
REGION = structural("region")  # the detail is a `control.Region`, which says the rest
UPDATE = structural("update")  # (x, offset, part): x with a window replaced; the detail is strides
PUT = structural("put")  # (x, flat positions, entries): x with those replaced; the last one wins
INDEX = structural("index")  # (i, n): i, or i + n if it is negative. It fails outside [-n, n)
STOP = structural("stop_gradient")  # (x): the same numbers, through which no derivative passes
PICK = structural("pick")  # one result of a CALL, LOOP or REGION; the detail says which
GUARD = structural("guard")  # (x, expected): the program holds only where they are equal
CHECK = structural("check")  # (x): see `passes.nan_checks`

# The detail of a GUARD that expects 0, and whose failure means that only the plain function knows
# the outcome: it may raise an error, say. No other trace would do better.
ASSUMED = "assumed"

# With the op that combines two entries, and the result for none. The detail is the axes.
REDUCTIONS: dict[Op, tuple[Op, float]] = {
    moves.total: (table.add, 0.0),
    reductions.product: (table.multiply, 1.0),
    reductions.largest: (table.maximum, float("-inf")),
    reductions.smallest: (table.minimum, float("inf")),
}
PRODUCTS: dict[Op, Op] = {products.matmul: table.multiply, products.chain_matmul: chain}


class Form:
    """What an instruction does. A trace makes each once, so they are compared by identity."""

    __slots__ = ("detail", "kept", "op", "shape")

    def __init__(self, op: Op, shape: Shape, detail: Any = None) -> None:
        self.op, self.shape, self.detail = op, shape, detail
        # Whether it can find that the program does not hold, and so runs even if it is unused.
        self.kept = op in (GUARD, CHECK, INDEX) or (op in (CALL, LOOP, REGION) and detail.kept)

    def __repr__(self) -> str:
        return f"{self.op.name}{list(self.shape)}"


Instruction = tuple[Form, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Graph:
    """Instructions in order, the inputs first."""

    instructions: list[Instruction]
    constants: list[Any] = field(repr=False)
    inputs: int
    outputs: list[int]
    buffers: Buffers = Buffers([], [], [], False)  # noqa: RUF009  (of a whole program)

    def shape(self, x: int) -> Shape:
        return self.instructions[x][0].shape if x >= 0 else shape_of(self.constants[~x])

    def forms(self) -> Iterable[Form]:
        """Those of all instructions, with each loop's body once."""
        for form, _ in self.instructions:
            yield form
            if form.op is LOOP:
                yield from form.detail.body.forms()

    def work(self) -> int:
        """About how many operations it takes."""
        total = 0
        for form, operands in self.instructions[self.inputs :]:
            size = max(math.prod(x) for x in (form.shape, *map(self.shape, operands)))
            if form.op in PRODUCTS:
                size = math.prod(form.shape) * self.shape(operands[0])[-1]
            total += form.detail.rounds * form.detail.body.work() if form.op is LOOP else size
        return total

    def run(self, inputs: Sequence[Any], constant: Callable[[Any], Any], step: Any) -> list[Any]:
        """The outputs, for any kind of value. `step(form, *operands)` runs an instruction."""
        values = list(inputs)
        for form, operands in self.instructions[self.inputs :]:
            found = [values[x] if x >= 0 else constant(self.constants[~x]) for x in operands]
            values.append(step(form, *found))
        return [values[x] if x >= 0 else constant(self.constants[~x]) for x in self.outputs]


class Loop(NamedTuple):
    """The body maps (*state, *a row of each sequence, *invariants) to (*next state, *rows).

    The loop's results are the last state, and then each of those rows stacked over the rounds.
    """

    body: Graph
    rounds: int
    states: int
    sequences: int

    @property
    def kept(self) -> bool:
        return any(form.kept for form, _ in self.body.instructions)


def extract(
    instructions: Sequence[Instruction],
    constants: list[Any],
    inputs: Sequence[int],
    outputs: Sequence[int],
    order: Sequence[int],
    spared: Container[int] = (),
) -> Graph:
    """The part of `order` that the outputs need, and its guards that are not `spared`."""
    live, kept = set(outputs), []
    for place in reversed(order):
        if place in live or (instructions[place][0].kept and place not in spared):
            live.update(instructions[place][1])
            kept.append(place)
    moved = {place: k for k, place in enumerate([*inputs, *reversed(kept)])}.get
    body: list[Instruction] = [(Form(INPUT, instructions[x][0].shape), ()) for x in inputs]
    for place in reversed(kept):
        form, operands = instructions[place]
        body.append((form, tuple(map(moved, operands, operands))))
    return Graph(body, constants, len(inputs), list(map(moved, outputs, outputs)))
