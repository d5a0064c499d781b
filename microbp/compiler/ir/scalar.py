"""Operations on single numbers, with repeated ones merged and trivial ones left out.

A value is an integer: its place on the scalars, or `~k` for constant k. The inputs come first.
"""

import math

from microbp.engine import table
from microbp.engine.op import Op, chain

# A zero that stands for "no contribution". Adding it does nothing, whereas x + 0.0 turns −0 into 0.
NOTHING = ~0

Instruction = tuple[Op, tuple[int, ...]]
INPUT: Instruction = (Op("input", float, lambda h: 0.0), ())
# Adds a term to a sum in a matrix product. A back end may fuse it with the term's multiplication.
ADD_TERM = Op("add", table.add.scalar, *table.add.partials, symbol="+")
# Fused multiply-add, by the op of the product. The third operand is the sum so far.
FUSED = {op: Op(f"{op.name}_add", NotImplementedError) for op in (table.multiply, chain)}
_CONDITIONS = {op for op in vars(table).values() if isinstance(op, Op) and not op.partials}


class ScalarBuilder:
    """A growing list of instructions."""

    def __init__(self, inputs: int) -> None:
        self.instructions = [INPUT] * inputs
        self.constants = [0.0]
        self.guards: dict[int, bool] = {}
        self._places: dict[Instruction, int] = {}
        self._constant_places: dict[str | float, int] = {}

    def constant(self, number: float) -> int:
        number = float(number)
        key = number or repr(number)  # 0.0 and −0.0 are equal as keys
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
                self.instructions.append(instruction)
            self._places[instruction] = place
        return place

    def is_condition(self, x: int) -> bool:
        return x >= 0 and self.instructions[x][0] in _CONDITIONS

    def _simplified(self, op: Op, inputs: tuple[int, ...]) -> int | None:
        """A cheaper form with the same value at ∞ and NaN too. `x * 0` has none."""
        x, y = inputs[0], inputs[-1]
        if op is chain:
            return self._chain(x, y) if x >= 0 else self._chain(y, x)
        if (op is table.add or op is ADD_TERM) and NOTHING in inputs:
            return x if y == NOTHING else y
        if x >= 0 and y >= 0:
            return None
        if op is table.where:
            return inputs[1 if self.constants[~x] else 2] if x < 0 else None
        if x < 0 and y < 0 and max(inputs) < 0:
            return self.constant(op(*(self.constants[~k] for k in inputs)))
        if op is table.multiply and self.constants[~(x if x < 0 else y)] == 1:
            return y if x < 0 else x
        return None

    def _chain(self, x: int, y: int) -> int | None:
        if y >= 0:
            return self.record(table.where, (y, x, NOTHING)) if self.is_condition(y) else None
        factor = self.constants[~y]
        if factor == 0 or (x < 0 and self.constants[~x] == 0):
            return NOTHING
        return self.record(table.multiply, (x, y)) if x < 0 or math.isfinite(factor) else None
