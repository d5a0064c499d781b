"""One path through a callback, as a pure function `(*variables, theta, fixed)` made of ops.

`theta` is a vector of the tracked numbers that the callback reads from outside, and `fixed` of the
rest. A program holds none of them, so the next call of the solver finds it compiled already.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from microbp import compiler
from microbp.arrays.convert import operand
from microbp.engine import table
from microbp.engine.op import Number, Op, Rule
from microbp.libraries.scipy.operands import joined
from microbp.ops import shape as moves
from microbp.ops.shape import Shape
from microbp.ops.steps import seen_of

# Each makes a function into another, such as its derivative: `transform(function, *arguments)`.
Transforms = tuple[Rule, ...]


class Instruction(NamedTuple):
    """One step. Its operands index the earlier values: the arguments, then the steps' results."""

    op: Rule
    operands: tuple[int, ...]
    params: dict[str, Any]


class Program:
    """Programs that compute the same are equal.

    `guards` pairs the place of each choice with the place of the value that this path needs.
    `marks` are the places of values that change where the function may jump or bend.
    """

    _is_pure = True  # so the compiler need not trace what it holds

    def __init__(
        self,
        instructions: Sequence[Instruction],
        result: int,
        guards: Sequence[tuple[int, int]] = (),
        marks: Sequence[int] = (),
    ) -> None:
        self.instructions, self.result, self.guards, self.marks = (
            instructions,
            result,
            guards,
            marks,
        )
        steps = tuple((op, operands, as_key(params)) for op, operands, params in instructions)
        self._key = (steps, result, tuple(guards), tuple(marks))
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key == other._key

    def _values(self, arguments: Sequence[Number]) -> list[Number]:
        values = list(arguments)
        for op, operands, params in self.instructions:
            values.append(op(*[values[i] for i in operands], **params))
        return values

    def __call__(self, *arguments: Number) -> Number:
        return self._values(arguments)[self.result]

    def inspect(self, *arguments: Number) -> Number:
        """One vector: how many of the guards fail, and then the marks."""
        values = self._values(arguments)
        failed = [table.not_equal(values[i], values[j]) for i, j in self.guards]
        count = moves.total(joined([0.0, *failed]), axes=(0,), keepdims=False)
        return joined([count, *(values[i] for i in self.marks)])

    def is_elementwise(self) -> bool:
        """Whether each entry of the result depends on that entry alone of the one variable."""
        varying = {0}
        for place, (op, operands, _) in enumerate(self.instructions, 3):
            if not varying.isdisjoint(operands):
                if not (isinstance(op, Op) and op.elementwise):
                    return False
                varying.add(place)
        return True


def piece(vector: Number, start: int, shape: Shape) -> Number:
    """The array of this shape that begins at `start` in the vector."""
    if not shape:
        return moves.take(vector, index=(start,))
    entries = moves.take(vector, index=(slice(start, start + math.prod(shape)),))
    return moves.reshaped(entries, shape)


def literal(value: float) -> float:
    return value


def inspected(program: Program, *arguments: Number) -> Number:
    """`Program.inspect`, as a transform."""
    return program.inspect(*arguments)


def transformed(function: Rule, transforms: Transforms) -> Rule:
    for transform in transforms:
        function = partial(transform, function)
    return function


@lru_cache(maxsize=256)
def compiled(program: Program, transforms: Transforms, backend: str = "auto") -> Callable[..., Any]:
    function = transformed(program, transforms)

    def callback_of_a_solver(*arguments: Any) -> Number:
        return function(*(seen_of(operand(x)) for x in arguments))

    return compiler.compile(callback_of_a_solver, backend=backend, frozen=True, check=False)


class _Itself:
    """Any object, equal to itself alone."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Itself) and self.thing is other.thing


def as_key(thing: Any) -> Hashable:
    """Something hashable that is equal for equal options, or equal constants."""
    if thing is None or isinstance(thing, int | str):
        return type(thing).__name__, thing
    if isinstance(thing, float):
        return thing.hex()
    if isinstance(thing, tuple | list):
        return tuple(map(as_key, thing))
    if isinstance(thing, dict):
        return tuple((name, as_key(value)) for name, value in thing.items())
    if isinstance(thing, slice):
        return slice, thing.start, thing.stop, thing.step
    if isinstance(thing, np.ndarray | np.generic):
        return thing.dtype, thing.shape, thing.tobytes()
    return _Itself(thing)
