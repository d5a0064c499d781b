"""Control flow in a graph: branches, loops of any length, and their derivatives.

A `REGION` instruction stands for one of them, and `PICK` takes out its results. Like the rest of a
graph it is functional: `UPDATE` gives a new array, and it is for a back end to work in place.

Inside a region, a `GUARD` or an `INDEX` that fails raises `RegionFailed`. Only the instructions on
the path that is taken may fail, or take time without end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from microbp.compiler.ir.graph import Graph
from microbp.ops.shape import Shape


class RegionFailed(Exception):
    """The path that was taken meets an error, or code that the trace could not follow.

    Its argument is the detail of the guard that failed, or `ASSUMED` for an index or an integer.
    """


# The detail of an elementwise instruction on single numbers whose operands and result are Python's
# integers. In a region it is exact, and fails if it overflows 64 bits.
EXACT = "exact"
_USUAL_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Branch:
    """Its operands are (condition, *inputs). Both sides map the inputs to the results."""

    then: Graph
    otherwise: Graph

    @property
    def kept(self) -> bool:
        return _may_fail(self.then) or _may_fail(self.otherwise)


@dataclass(frozen=True, eq=False)
class Repeat:
    """Its operands are (most rounds, *first state, *invariants), and its results the last state.

    The body maps (counter, *state, *invariants) to (whether to go on, *next state). The counter
    starts from 0. For a `while`, the most rounds are ∞; if they are 0 or fewer, none is run.
    """

    body: Graph
    states: int

    @property
    def kept(self) -> bool:
        return _may_fail(self.body)


@dataclass(frozen=True)
class Pullback:
    """The VJP of a region. Its operands are that region's, and then the adjoints.

    There is an adjoint for each result in `seeded`, and a result for each operand in `wanted`.
    """

    of: "Region"
    seeded: tuple[int, ...]
    wanted: tuple[int, ...]
    kept = False


Region: TypeAlias = Branch | Repeat | Pullback


def result_shapes(region: Region, operands: Sequence[Shape]) -> list[Shape]:
    if isinstance(region, Branch):
        return list(map(region.then.shape, region.then.outputs))
    if isinstance(region, Repeat):
        return list(operands[1 : 1 + region.states])
    return [operands[k] for k in region.wanted]


def work(program: Graph) -> int:
    """A guess at how many operations a graph takes, its regions included."""
    total = program.work()
    for form, operands in program.instructions:
        region, sweeps = form.detail, 1
        while isinstance(region, Pullback):
            region, sweeps = region.of, 2 * sweeps
        if isinstance(region, Branch):
            total += sweeps * max(work(region.then), work(region.otherwise))
        elif isinstance(region, Repeat):
            most = program.constants[~operands[0]] if operands[0] < 0 else math.inf
            total += (
                sweeps * int(most if 0 <= most < math.inf else _USUAL_ROUNDS) * work(region.body)
            )
    return total


def _may_fail(body: Graph) -> bool:
    return any(form.kept for form, _ in body.instructions)
