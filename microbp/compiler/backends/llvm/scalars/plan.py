"""Cut a program into short parts, and give each value that outlives its part a place in memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.backends.llvm.scalars.loops import stretches
from microbp.compiler.backends.llvm.scalars.schedule import SUMS, schedule
from microbp.compiler.ir.program import Program

# In instructions, on floats and on vectors. LLVM's time grows faster than a function's length.
_STRAIGHT = {False: 1000, True: 1500}  # the longest code that stays one function
_PART = {False: 500, True: 120}  # the length of the functions into which longer code is cut
_SMALL, _LONG_BODY = 600, 250  # rolled code this small can afford loop bodies this long
_ABREAST = (4, 200), (2, 1500)  # vectors of rows at once, for code up to this long
_NEAR = 12


class Part(NamedTuple):
    """A piece of a stretch's body. `places[k, j]` is its instruction j in round k."""

    places: Any
    in_register: Any  # for each instruction and operand: is it always made earlier in this part?


class Plan:
    def __init__(self, program: Program, lanes: int) -> None:
        self.program, self.lanes = program, lanes
        instructions, varying, outputs, order = schedule(program)
        inputs = program.buffers.inputs
        # Constants keep their numbers, which are negative and so index this array from its end.
        moved = np.arange(-len(instructions) - len(program.constants), 0)
        moved[order] = range(len(order))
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
        # What goes into a sum is cleared to 0 in the lanes past the last row. Masking the sums
        # themselves takes more instructions, and masked stores are slow on many processors.
        sums = np.array([op in SUMS for op in self.ops], bool)
        terms = self.operands[sums]
        self.cleared = np.zeros(len(order), bool)
        self.cleared[terms[terms >= 0]] = True
        self.cleared &= self.varying
        self.written = 0  # instructions in the IR
        for loop in self.once + self.each_row:
            for part in loop:  # one body serves every round, so all rounds do the same
                for flags in (self.stored, self.cleared):
                    flags[part.places] = flags[part.places].any(axis=0)
                self.written += part.places.shape[1]

        # Vectors come first in memory, where they are aligned. Offsets count floats.
        # More rows give the processor work while some wait for a result. Long code has enough.
        self.abreast = next((n for n, most in _ABREAST if self.written <= most), 1)
        widths = (self.stored & self.varying) * np.where(sums, lanes, lanes * self.abreast)
        singles, first_single = self.stored & ~self.varying, int(widths.sum())
        self.offsets = np.where(
            self.varying, widths.cumsum() - widths, first_single + singles.cumsum() - 1
        )
        self.memory = first_single + int(singles.sum())

    def _loops(self, start: int, stop: int, on_vectors: bool) -> Iterator[list[Part]]:
        if stop - start <= _STRAIGHT[on_vectors]:
            if stop > start:
                yield [self._part(np.arange(start, stop)[None])]
            return
        text = self._spelled(start, stop)
        found = list(stretches(text))
        if sum(stretch.period for stretch in found) <= _SMALL:
            # Values pass between rounds through memory, so fewer and longer rounds are quicker.
            found = list(stretches(text, _LONG_BODY))
        for first, period, repeats in found:
            places = start + first + np.arange(period * repeats).reshape(repeats, period)
            yield [
                self._part(x)
                for x in np.array_split(places, -(-period // _PART[on_vectors]), axis=1)
            ]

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
        return str((codes + 0x10000).astype("<u4").tobytes(), "utf-32-le")
