"""A structured program whose arrays have places in memory, and change there.

Single numbers are still values, and the `Node`s on them are steps as they stand.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.structured import Field, Node, Value
from microbp.ops.shape import Shape


@dataclass(eq=False)
class Slot:
    """A variable that always has a buffer of its own. Two of one size may swap theirs."""

    size: int


@dataclass(eq=False)
class Argument:
    """An input or an output of the kernel."""

    position: int
    size: int


@dataclass(eq=False)
class Table:
    """A constant array."""

    data: Any

    @property
    def size(self) -> int:
        return int(self.data.size)


# A field is that of the frame which its tape has last pushed or popped.
Storage: TypeAlias = Slot | Argument | Table | Field


class Place(NamedTuple):
    """A window of some storage, at an offset that the program may compute."""

    storage: Storage
    offset: Value
    shape: Shape = ()
    strides: Shape = ()


class Read(NamedTuple):
    result: Value
    place: Place


class Write(NamedTuple):
    value: Value
    place: Place
    adds: bool = False


class Target(NamedTuple):
    place: Place
    adds: bool = False
    is_final: bool = False  # whether nothing else in its segment writes to that storage


class Segment(NamedTuple):
    """Work on arrays, to be fused. No storage is both an input and a target.

    The graph's outputs are the single numbers, and then what goes to each target, in order.
    """

    graph: Graph
    inputs: list[Value | Place]
    numbers: list[Value]
    targets: list[Target]


class Swap(NamedTuple):
    one: Slot
    other: Slot


class Body(NamedTuple):
    """Like a `Block`, with only single numbers for parameters and results."""

    parameters: list[Value]
    steps: list["Step"]
    results: list[Value]


class Rounds(NamedTuple):
    """Like a `REPEAT`."""

    most: Value
    firsts: list[Value]
    body: Body
    results: list[Value]


class Choice(NamedTuple):
    """Like a `BRANCH`."""

    condition: Value
    sides: list[Body]
    results: list[Value]


Step: TypeAlias = Node | Read | Write | Segment | Swap | Rounds | Choice


def all_steps(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Rounds):
            yield from all_steps(step.body.steps)
        elif isinstance(step, Choice):
            for side in step.sides:
                yield from all_steps(side.steps)


def work(steps: Iterable[Step], most_rounds: float) -> float:
    """About how many operations they take at most, if no loop has more than so many rounds."""
    total = 0.0
    for step in steps:
        if isinstance(step, Rounds):
            rounds = min(max(step.most.high, 0), most_rounds)
            total += 1 + rounds * (1 + work(step.body.steps, most_rounds))
        elif isinstance(step, Choice):
            total += 1 + max(work(side.steps, most_rounds) for side in step.sides)
        else:
            total += step.graph.work() if isinstance(step, Segment) else 1
    return total
