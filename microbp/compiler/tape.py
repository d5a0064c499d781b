"""The scalar operations of a trace, with repeated ones merged and trivial ones left out.

A value is an integer: its place on the tape, or `~k` for constant k. The inputs come first.
"""

import math
from collections.abc import Sequence

from microbp.engine import table
from microbp.engine.op import Op, chain

MOST_OPERATIONS = 2_000_000

# A zero that stands for "no contribution". Adding it does nothing, whereas x + 0.0 turns −0 into 0.
NOTHING = ~0

Instruction = tuple[Op, tuple[int, ...]]
INPUT: Instruction = (Op("input", float, lambda h: 0.0), ())
# Adds a term to a sum in a matrix product. A back end may fuse it with the term's multiplication.
ADD_TERM = Op("add", table.add.scalar, *table.add.partials, symbol="+")


class TooLarge(ValueError):
    """The function has more operations than the compiler takes."""


def check_size(operations: int) -> None:
    if operations > MOST_OPERATIONS:
        raise TooLarge(
            f"this function has more than {MOST_OPERATIONS:,} scalar operations, which is too many "
            "to compile. Run it on Tensors without bp.compile, or write it for one example and "
            "compile it with rows=."
        )


class Tape:
    """A growing list of instructions. `shared` inputs have known values; `per_row` ones do not."""

    def __init__(self, shared: Sequence[float], per_row: int) -> None:
        self.instructions = [INPUT] * (len(shared) + per_row)
        self.constants = [0.0]
        self.guards: dict[int, bool] = {}
        self.finished = False
        self._places: dict[Instruction, int] = {}
        self._constant_places: dict[str | float, int] = {}
        self._values: list[float | None] = [*shared, *[None] * per_row]

    def constant(self, number: float) -> int:
        if type(number) is not bool:
            number = float(number)
        # 0.0, −0.0 and False are equal as keys, and so are 1.0 and True.
        key = repr(number) if number in (0, 1) else number
        place = self._constant_places.get(key)
        if place is None:
            place = self._constant_places[key] = ~len(self.constants)
            self.constants.append(number)
        return place

    def record(self, op: Op, inputs: tuple[int, ...]) -> int:
        """The value of `op` on these inputs."""
        instruction = (op, inputs)
        place = self._places.get(instruction)
        if place is None:
            place = self._simplified(op, inputs)
            if place is None:
                place = len(self.instructions)
                if place > MOST_OPERATIONS:
                    check_size(place)
                self.instructions.append(instruction)
            self._places[instruction] = place
        return place

    def is_condition(self, x: int) -> bool:
        if x < 0:
            return isinstance(self.constants[~x], bool)
        return not self.instructions[x][0].partials

    def value(self, x: int) -> float | None:
        """What x is in the traced call, or None if it varies from row to row."""
        if x < 0:
            return self.constants[~x]
        for op, inputs in self.instructions[len(self._values) : x + 1]:
            numbers = [self.constants[~k] if k < 0 else self._values[k] for k in inputs]
            self._values.append(None if None in numbers else op(*numbers))
        return self._values[x]

    def decide(self, condition: int) -> bool:
        """Whether the condition holds now. The program will be used only where it does the same."""
        truth = self.value(condition)
        if truth is None:
            raise TypeError(
                "under rows=, an `if`, `while`, mask or argmax cannot depend on an example's data, "
                "because many examples run at once. Use bp.where(condition, a, b), or bp.maximum."
            )
        if condition >= 0:
            self.guards[condition] = bool(truth)
        return bool(truth)

    def _simplified(self, op: Op, inputs: tuple[int, ...]) -> int | None:
        """A cheaper form with the same value at ∞ and NaN too. `x * 0` has none."""
        x, y = inputs[0], inputs[-1]
        if op is chain:
            return self._chain(x, y) if x >= 0 else self._chain(y, x)
        if (op is table.add or op is ADD_TERM) and NOTHING in inputs:
            return self._as_number(x if y == NOTHING else y)
        if op is table.copy and not self.is_condition(x):
            return x
        if op is table.square:
            return self.record(table.multiply, (x, x))
        if x >= 0 and y >= 0:
            return None
        if op is table.where:
            return self._as_number(inputs[1 if self.constants[~x] else 2]) if x < 0 else None
        if x < 0 and y < 0 and max(inputs) < 0:
            return self.constant(op(*(self.constants[~k] for k in inputs)))
        if op is table.multiply and self.constants[~(x if x < 0 else y)] == 1:
            return self._as_number(y if x < 0 else x)
        if op is table.not_equal and y < 0 and self.constants[~y] == 0 and self.is_condition(x):
            return x
        if op is table.power and y < 0:
            return self._whole_power(x, self.constants[~y])
        return None

    def _as_number(self, x: int) -> int:
        return self.record(table.copy, (x,)) if self.is_condition(x) else x

    def _chain(self, x: int, y: int) -> int | None:
        if y >= 0:
            if self.is_condition(y):
                return self.record(table.where, (y, x, NOTHING))
            return None
        factor = self.constants[~y]
        if factor == 0 or (x < 0 and self.constants[~x] == 0):
            return NOTHING
        return self.record(table.multiply, (x, y)) if x < 0 or math.isfinite(factor) else None

    def _whole_power(self, x: int, exponent: float) -> int | None:
        if exponent == 0:
            return self.constant(1.0)
        if exponent == -1:
            return self.record(table.divide, (self.constant(1.0), x))
        if exponent not in (1, 2, 3, 4):
            return None
        power = self._as_number(x)
        for _ in range(int(exponent) - 1):
            power = self.record(table.multiply, (power, x))
        return power
