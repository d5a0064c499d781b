"""Cut a program into short parts, and give each value that outlives its part a place in memory.

Under `rows`, what depends on no example is computed once, on single floats. The rest is computed
on vectors, with one example in each lane.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.native.loops import Stretch, stretches
from microbp.compiler.program import Program
from microbp.compiler.tape import Instruction
from microbp.ops import table
from microbp.ops.op import Elementwise

_PART = 400  # instructions in one function; LLVM's time grows faster than a function's length
_UNROLLED = {False: 1000, True: 3000}  # the longest code left straight: on floats, on vectors
_NEAR = 12

# An instruction that adds its input to the running sum kept in its own place.
ACCUMULATE = Elementwise("accumulate", float, float, lambda h, x: 1.0)


class Part(NamedTuple):
    """A piece of a stretch's body. `places[k, j]` is its instruction j in round k."""

    places: Any
    in_register: Any  # for each instruction and operand: is it always made earlier in this part?


class Plan:
    def __init__(self, program: Program, lanes: int) -> None:
        self.program, self.lanes = program, lanes
        instructions, varying, outputs = _with_sinks(program)
        inputs = program.buffers.inputs
        order = _in_running_order(instructions, varying, inputs)
        moved = np.concatenate([np.argsort(order), np.arange(-len(program.constants), 0)])
        self.ops = [instructions[place][0] for place in order]
        self.arities = [len(instructions[place][1]) for place in order]
        self.constants = np.array(program.constants)
        padded = [(*instructions[place][1], -1, -1, -1)[:3] for place in order]
        self.operands = moved[np.array(padded, np.int64).reshape(-1, 3)]
        self.varying = np.array(varying, bool)[order]
        self.outputs, self.guards = moved[outputs], moved[list(program.guards)]

        self.stored = np.zeros(len(order), bool)
        self.stored[:inputs] = self.stored[self.outputs] = self.stored[self.guards] = True
        first_varying = len(order) - int(self.varying[inputs:].sum())
        self.once = list(self._loops(inputs, first_varying, on_vectors=False))
        self.each_row = list(self._loops(first_varying, len(order), on_vectors=True))
        self.written = 0  # instructions in the IR
        for loop in self.once + self.each_row:
            for part in loop:  # one body serves every round, so all rounds store the same
                self.stored[part.places] = self.stored[part.places].any(axis=0)
                self.written += part.places.shape[1]

        # Vectors come first in memory, where they are aligned. Offsets count floats.
        vectors, singles = self.stored & self.varying, self.stored & ~self.varying
        first_single = lanes * int(vectors.sum())
        self.offsets = np.where(
            self.varying, lanes * (vectors.cumsum() - 1), first_single + singles.cumsum() - 1
        )
        self.memory = first_single + int(singles.sum())

    def _loops(self, start: int, stop: int, on_vectors: bool) -> Iterator[list[Part]]:
        if stop - start > _UNROLLED[on_vectors]:
            found = list(stretches(self._spelled(start, stop)))
        else:
            found = [Stretch(0, stop - start, 1)] if stop > start else []
        for first, period, repeats in found:
            places = start + first + np.arange(period * repeats).reshape(repeats, period)
            yield [self._part(x) for x in np.array_split(places, -(-period // _PART), axis=1)]

    def _part(self, places: Any) -> Part:
        sources = self.operands[places]
        distances = places[..., None] - sources
        in_register = (distances == distances[0]).all(axis=0) & (sources[0] >= places[0, 0])
        self.stored[sources[~in_register & (sources >= 0)]] = True
        return Part(places, in_register)

    def _spelled(self, start: int, stop: int) -> str:
        """One character for each instruction, equal where the same code can serve both.

        It tells the op, and for each operand whether that is a constant, a float or a vector.
        The distance to a near operand is no need, but leads to loops that stay in registers.
        """
        numbers = {op: k for k, op in enumerate(dict.fromkeys(self.ops))}
        codes = np.array([numbers[op] for op in self.ops[start:stop]])
        for sources in self.operands[start:stop].T:
            distances = np.arange(start, stop) - sources
            far = np.where(sources < 0, 0, 1 + self.varying[np.maximum(sources, 0)])
            near = (distances <= _NEAR) & (sources >= start)
            codes = codes * (_NEAR + 3) + np.where(near, 2 + distances, far)
        return (codes + 0x10000).astype("<u4").tobytes().decode("utf-32-le")


def _with_sinks(program: Program) -> tuple[list[Instruction], list[bool], list[int]]:
    """The instructions, whether each varies by row, and outputs that all have a place to be read."""
    layout = program.buffers
    instructions = list(program.instructions)
    varying = [False] * sum(layout.shared) + [True] * sum(layout.per_row)
    if layout.per_row:
        for _, operands in instructions[layout.inputs :]:
            varying.append(any(x >= 0 and varying[x] for x in operands))
    else:
        varying = [False] * len(instructions)
    summed = bool(layout.per_row) and not layout.stacked
    sinks = {}
    for x in dict.fromkeys(program.outputs):
        if summed or x < 0 or (layout.stacked and not varying[x]):
            sinks[x] = len(instructions)
            instructions.append((ACCUMULATE if summed else table.copy, (x,)))
            varying.append(bool(layout.per_row))
    return instructions, varying, [sinks.get(x, x) for x in program.outputs]


def _in_running_order(instructions: list[Instruction], varying: list[bool], inputs: int) -> Any:
    """Inputs, what is computed once, and the rest. A sum follows its term, still in a register."""
    ranks = np.arange(len(instructions), dtype=float)
    for place, (op, operands) in enumerate(instructions):
        if op is ACCUMULATE and operands[0] >= inputs and varying[operands[0]]:
            ranks[place] = operands[0] + 0.5
    ranks[inputs:] += len(instructions) * np.array(varying[inputs:])
    return np.argsort(ranks)
