"""Elementwise operations made from a user's own functions."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.engine.op import Number, Op, Operand, Rule, quietly


class Custom(Op):
    """A user's operation. Its function may take arrays, or only single floats."""

    _may_be_constant = False

    def __init__(self, name: str, function: Rule, partials: Sequence[Rule]) -> None:
        super().__init__(name, self._on_floats, *partials)
        self.kernel = self._on_arrays
        self._function = function
        # Each partial as an operation of its own, for the numbers that it cannot take itself.
        self._opaque: dict[int, Custom] = {}

    def compute(self, args: Sequence[Number], **params: Any) -> Number:
        return self._on_arrays(*args) if any(map(shape_of, args)) else self._on_floats(*args)

    @quietly
    def _on_floats(self, *args: float) -> float:
        # NumPy's floats give ∞ and NaN where Python's would raise or turn complex.
        return float(self._checked(self._function(*map(np.float64, args)), ()))

    @quietly
    def _on_arrays(self, *args: Number) -> Number:
        shape = np.broadcast_shapes(*map(shape_of, args))
        if np.prod(shape) > 1:
            try:
                result = self._function(*(np.array(arg, float) for arg in args))
            except (TypeError, ValueError):
                pass  # it takes single floats; an error of its own comes up again below
            else:
                return self._checked(result, shape)
        return np.vectorize(self._on_floats, otypes=[float])(*args)

    def _checked(self, result: Any, shape: tuple[int, ...]) -> Number:
        if isinstance(result, Operand):
            raise TypeError(
                f"the primitive {self.name!r} uses a node from outside, whose gradient would be "
                "lost; make that node one of its inputs"
            )
        array = np.asarray(result)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"the primitive {self.name!r} gave {result!r}, not real numbers")
        if array.shape != shape and (array.shape or not self._may_be_constant):
            raise ValueError(
                f"the primitive {self.name!r} gave shape {array.shape} for inputs of shape "
                f"{shape}; a primitive works entry by entry"
            )
        return np.array(np.broadcast_to(array, shape), float)

    def slope(self, i: int, h: Number, args: Sequence[Number]) -> Number:
        if any(isinstance(x, Operand) for x in (h, *args)):
            with suppress(TypeError, ValueError, AttributeError, ArithmeticError):
                slope = self.partials[i](h, *args)
                if isinstance(slope, Operand) or np.asarray(slope).dtype.kind in "biuf":
                    return slope
        if i not in self._opaque:
            self._opaque[i] = _OpaquePartial(self.name, self.partials[i], 1 + len(args))
        return self._opaque[i](h, *args)


class _OpaquePartial(Custom):
    """A partial that can be computed, but not differentiated."""

    _may_be_constant = True

    def __init__(self, name: str, function: Rule, inputs: int) -> None:
        super().__init__(f"{name}′", function, [partial(_refuse, name)] * inputs)

    def slope(self, i: int, h: Number, args: Sequence[Number]) -> Number:
        return self.partials[i]()


def _refuse(name: str) -> NoReturn:
    raise TypeError(
        f"the primitive {name!r} has no higher derivative, because its rule does not run on "
        "nodes. Write the rule with bp's functions, or wrap what it calls in bp.primitive too."
    )
