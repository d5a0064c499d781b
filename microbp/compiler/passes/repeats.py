"""Find where a graph repeats itself, as it does wherever the traced function had a loop."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.ir.graph import PICK, Graph

_SAMPLE = 6  # instructions that must recur for a period to be tried
_TRIES, _LONGEST = 48, 200_000  # periods for each start, and instructions in one
_FEWEST_ROUNDS = 3
_MOST_LAG = 12  # rounds between a value and its use
_WORTHWHILE = 300  # operations on single numbers that a loop must spare
_WIDEST = 16  # what an instruction on an array counts for, at most
_MOST_STRAIGHT = 30_000  # instructions; so many without a loop end the search


class Repeat(NamedTuple):
    """`operands[k]` lists those of all the instructions in round k."""

    start: int
    period: int
    operands: Any

    @property
    def rounds(self) -> int:
        return len(self.operands)

    @property
    def stop(self) -> int:
        return self.start + self.rounds * self.period


class Search:
    def __init__(self, program: Graph) -> None:
        self._program = program
        forms, operands = zip(*program.instructions, strict=True)
        arities = np.fromiter(map(len, operands), int, len(forms))
        self.operands = np.fromiter(chain.from_iterable(operands), int)
        self.bounds = np.concatenate([[0], arities.cumsum()])  # of each instruction's operands

        kinds = {form: k for k, form in enumerate(dict.fromkeys(forms))}
        codes = np.fromiter(map(kinds.__getitem__, forms), int, len(forms))
        self._sizes = np.array([math.prod(form.shape) for form in kinds])[codes]
        self._spent = np.concatenate([[0], np.minimum(self._sizes, _WIDEST).cumsum()])
        # Constants are negative, and so index this array from its end.
        shapes: dict[Any, int] = {}
        numbered = [shapes.setdefault(form.shape, len(shapes)) for form in kinds]
        fixed = [shapes.setdefault(getattr(x, "shape", ()), len(shapes)) for x in program.constants]
        self._shapes = np.concatenate([np.array(numbered)[codes], np.array(fixed[::-1], int)])

        # One character for each instruction, so that `str.find` can propose periods.
        codes = np.unique(codes * (arities.max() + 1) + arities, return_inverse=True)[1]
        self._text = str((codes % 0xF0000 + 0x10000).astype("<u4").tobytes(), "utf-32-le")
        self._codes = codes
        self._resting: dict[int, int] = {}  # for a period that has failed, where to try it again

    def repeats(self) -> Iterator[Repeat]:
        at, straight = self._program.inputs, 0
        while at < len(self._text) and straight < _MOST_STRAIGHT:
            if best := self._best(at):
                yield (best := self._narrowest(best))
                at = best.stop
            else:
                stride = 1 + straight // 2000
                at, straight = at + stride, straight + stride

    def _best(self, start: int) -> Repeat | None:
        text, best, most_saved = self._text, None, 0
        sample, at = text[start : start + _SAMPLE], start
        reach = start + min(_LONGEST, (len(text) - start) // _FEWEST_ROUNDS) + _SAMPLE
        for _ in range(_TRIES):
            if (at := text.find(sample, at + 1, reach)) < 0:
                break
            period = at - start
            if self._resting.get(period, 0) > start or not text.startswith(text[start:at], at):
                continue
            found = self._repeat(start, period)
            if found is None:
                self._resting[period] = start + period // 8
                continue
            # A multiple of the period may happen to end a little later, and is no better for that.
            if (saved := (found.rounds - 1) * period) > 1.2 * most_saved:
                best, most_saved = found, saved
            at = max(at, found.stop - period)
        return best

    def _repeat(self, start: int, period: int) -> Repeat | None:
        instructions, rounds = self._program.instructions, _FEWEST_ROUNDS
        most = (len(instructions) - start) // period
        if most < rounds or instructions[start][0].op is PICK:
            return None
        while len(operands := self._regular(start, period, rounds)) == rounds < most:
            rounds = min(most, 8 * rounds)
        found = Repeat(start, period, operands)
        if found.stop < len(instructions) and instructions[found.stop][0].op is PICK:
            found = Repeat(start, period, operands[:-1])  # a call stays with its results
        saved = self._spent[found.stop] - self._spent[start + period]
        return found if found.rounds >= _FEWEST_ROUNDS and saved >= _WORTHWHILE else None

    def _regular(self, start: int, period: int, rounds: int) -> Any:
        """The operands of as many of these rounds as one body can serve.

        An operand comes from before the loop in every round, or from a fixed distance behind.
        """
        codes = self._codes[start : start + rounds * period].reshape(rounds, period)
        rounds = _leading((codes == codes[0]).all(axis=1))
        operands = self.operands[self.bounds[start] : self.bounds[start + rounds * period]]
        operands = operands.reshape(rounds, -1)
        k, inside = np.arange(rounds)[:, None], operands >= start
        relative = operands - (start + k * period)
        first = inside.argmax(axis=0)
        usual = relative[first, np.arange(len(first))]
        steady = (relative == usual) & (first == -(usual // period)) & (first <= _MOST_LAG)
        fits = ~inside.any(axis=0) | (k < first) | steady
        fits &= self._shapes[operands] == self._shapes[operands[0]]
        return operands[: _leading(fits.all(axis=1))]

    def _narrowest(self, found: Repeat) -> Repeat:
        """The same loop, begun where its rounds hand the fewest entries to one another."""
        start, period, operands = found
        sizes = self._sizes[start : start + period]
        if sizes.max() <= _WIDEST // 2:
            return found
        users = np.repeat(np.arange(period), np.diff(self.bounds[start : start + period + 1]))
        inside = operands[-1] >= start
        sources = operands[-1][inside] - (found.stop - period)
        lifetimes = np.zeros(period, int)
        np.maximum.at(lifetimes, sources % period, users[inside] - sources)
        crossing = np.zeros(period)
        for slot in np.flatnonzero(lifetimes):
            crossing[np.arange(slot + 1, slot + 1 + lifetimes[slot]) % period] += sizes[slot]
        shift = int(crossing.argmin())
        if crossing[shift] > 0.8 * crossing[0]:
            return found
        shifted = self._repeat(start + shift, period)
        return shifted if shifted and shifted.rounds >= found.rounds - 1 else found


def _leading(truths: Any) -> int:
    """How many are true before the first that is not."""
    return len(truths) if truths.all() else int(truths.argmin())
