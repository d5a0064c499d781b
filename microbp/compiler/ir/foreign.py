"""An operation that the compiler does not know. A program calls back to Python to run it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from microbp.arrays import pytree as trees
from microbp.engine.op import Number, Op
from microbp.ops.errors import Uncompilable
from microbp.ops.packed import Part
from microbp.ops.shape import Shape, shape_of


class GuardFailed(Exception):
    """The program does not hold for these inputs."""


class Slot:
    """Stands in an op's options for a traced array, which arrives with the inputs."""

    def __init__(self, position: int, dtype: np.dtype[Any]) -> None:
        self.position, self.dtype = position, dtype


def replaced(options: Any, change: Callable[[Any], Any]) -> Any:
    """Options, with `change` applied to whatever is no plain container."""
    if type(options) is dict:
        return {key: replaced(part, change) for key, part in options.items()}
    if type(options) in (list, tuple):
        return type(options)(replaced(part, change) for part in options)
    return change(options)


def key_of(options: Any) -> Hashable:
    """Equal for options that mean the same."""
    if type(options) in (dict, list, tuple, Part):
        parts = options.items() if type(options) is dict else options
        return type(options), *map(key_of, parts)
    if isinstance(options, np.ndarray):
        return options.dtype, options.shape, options.tobytes()
    if isinstance(options, Slot):
        return Slot, options.position, options.dtype
    if isinstance(options, int | float | str | slice | np.generic):
        return type(options).__name__, repr(options)
    return id(options)  # the call keeps the object alive


class Foreign:
    """`op.compute` on the first `arity` inputs. The others fill the slots in the options."""

    def __init__(self, op: Op, options: dict[str, Any], arity: int) -> None:
        self.op, self.options, self.arity = op, options, arity
        self.shapes: list[Shape] = []  # of the results, as traced
        self.sample: tuple[list[Number], list[Number]] | None = None  # its inputs and results then
        self.kept = False  # whether it runs even if its results are unused

    def compute(self, inputs: Sequence[Number]) -> Any:
        def filled(x: Any) -> Any:
            if not isinstance(x, Slot):
                return x
            return np.asarray(inputs[x.position]).astype(x.dtype)[()]

        options = replaced(self.options, filled) if len(inputs) > self.arity else self.options
        return self.op.compute(inputs[: self.arity], **options)

    def __call__(self, inputs: Sequence[Number]) -> list[Number]:
        """The results, as floats. A shape that depends on the values acts as a guard."""
        result = self.compute(inputs)
        plain = type(result) in (float, np.ndarray)
        if type(result) is np.ndarray and result.dtype == float and [result.shape] == self.shapes:
            return [result if result.ndim else float(result)]
        results = [self.real(x) for x in ([result] if plain else trees.flatten(result)[0])]
        if list(map(shape_of, results)) != self.shapes:
            raise GuardFailed
        return results

    def real(self, x: Any) -> Number:
        array = np.asarray(x)
        if array.dtype.kind not in "biuf":
            raise Uncompilable(f"{self.op.name} gives {array.dtype}, not real numbers")
        return array.astype(float, copy=False) if array.ndim else float(array)
