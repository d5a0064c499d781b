"""A graph in single numbers: the instructions that matter, and the buffers that they use."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from microbp.compiler.ir.scalar import Instruction, ScalarBuilder
from microbp.engine import table
from microbp.engine.op import chain
from microbp.primitives.elementwise import Custom


class Buffers(NamedTuple):
    """How many floats each buffer holds. The first shared one holds all the single numbers."""

    shared: list[int]
    per_row: list[int]  # for one row; empty without `rows`
    outputs: list[int]
    stacked: bool  # whether each row has outputs of its own, or they are added up

    @property
    def inputs(self) -> int:
        return sum(self.shared) + sum(self.per_row)

    def for_one_row(self) -> "Buffers":
        return Buffers(self.shared + self.per_row, [], self.outputs, False)


@dataclass(frozen=True)
class Program:
    """Instructions in order, inputs first. It is valid where each guard has its recorded truth."""

    instructions: list[Instruction]
    constants: list[float]
    outputs: list[int]
    guards: dict[int, bool]
    buffers: Buffers

    @classmethod
    def from_builder(cls, scalars: ScalarBuilder, outputs: list[int], buffers: Buffers) -> Self:
        """The part of the scalars that the outputs and guards depend on."""
        live = behind(scalars.instructions, {*range(buffers.inputs), *outputs, *scalars.guards})
        # Constants keep their numbers, which are negative and so index this list from its end.
        moved = [0] * len(scalars.instructions) + list(range(-len(scalars.constants), 0))
        instructions: list[Instruction] = []
        for place, (op, inputs) in enumerate(scalars.instructions):
            if place in live:
                moved[place] = len(instructions)
                instructions.append((op, tuple([moved[x] for x in inputs])))
        guards = {moved[x]: truth for x, truth in scalars.guards.items()}
        constants = list(map(float, scalars.constants))
        return cls(instructions, constants, [moved[x] for x in outputs], guards, buffers)

    def fast(self) -> Self:
        """The program with plain products in the chain rule. It is right unless it gives a NaN.

        A condition or a primitive could swallow that NaN, so whatever feeds them stays nan_safe.
        """
        swallowers = {
            place
            for place, (op, _) in enumerate(self.instructions)
            if not op.partials or isinstance(op, Custom)
        }
        nan_safe = behind(self.instructions, swallowers)
        instructions = [
            (table.multiply, step[1]) if step[0] is chain and place not in nan_safe else step
            for place, step in enumerate(self.instructions)
        ]
        return replace(self, instructions=instructions)


def behind(instructions: list[Instruction], places: set[int]) -> set[int]:
    """`places`, grown by all that they are computed from."""
    for place in range(len(instructions) - 1, -1, -1):
        if place in places:
            places.update(instructions[place][1])
    return places
