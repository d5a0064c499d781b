"""Elementwise operations made from a user's own functions."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import numpy as np

from microbp import follow
from microbp.engine.op import Number, Op, Operand, Rule, quietly
from microbp.ops.shape import Shape, shape_of


class NotElementwise(TypeError, ValueError):
    """The wrong kind of function, as the values of its results show."""


def real_result(name: str, result: Any) -> Any:
    """What a primitive's function returned, as an array."""
    parts = result if isinstance(result, list | tuple) else [result]
    if any(isinstance(part, Operand) for part in parts):
        raise TypeError(
            f"the primitive {name!r} uses a node from outside, whose gradient would be "
            "lost; make that node one of its inputs"
        )
    if len({np.shape(part) for part in parts}) > 1:
        raise TypeError(f"the primitive {name!r} gave arrays of several shapes; join them into one")
    array = np.asarray(result)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the primitive {name!r} gave {result!r}, not real numbers")
    return array


class Custom(Op):
    """A user's operation. Its function may take arrays, or only single floats."""

    is_custom = True
    _may_be_constant = False
    _tried: frozenset[Shape] = frozenset()  # the shapes on which it has proved elementwise

    def __init__(self, name: str, function: Rule, partials: Sequence[Rule]) -> None:
        super().__init__(name, self._on_floats, *partials, kernel=self._on_arrays)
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
                result = self._checked(result, shape)
                if shape not in self._tried and not self._may_be_constant:
                    self._try_entries(args, result)
                    self._tried |= {shape}
                return result
        return np.vectorize(self._on_floats, otypes=[float])(*args)

    def _try_entries(self, args: Sequence[Number], result: Number) -> None:
        """Refuse a function if changing some entries changes its results for the others."""
        rng, shape = np.random.default_rng(0), result.shape
        floor = 1e-9 * np.max(abs(result), where=np.isfinite(result), initial=0.0)
        alternate = np.arange(result.size).reshape(shape) % 2 == 0
        for kept in (alternate, ~alternate, rng.random(shape) < 0.5):
            # Beyond the largest and the smallest, since sorted or equal entries could hide it.
            for end, side in ((np.max, 1), (np.min, -1)):
                step = side * rng.uniform(0.01, 0.02, shape)
                trial = [np.where(kept, x, end(x) + step * (abs(end(x)) + 1)) for x in args]
                try:
                    found = self._checked(self._function(*trial), shape)
                except Exception:  # these are not the user's inputs, and may be out of the domain
                    continue
                if not np.allclose(found[kept], result[kept], 1e-5, floor, equal_nan=True):
                    raise self._not_elementwise("gives entries that depend on the other entries")

    def _not_elementwise(self, fault: str) -> NotElementwise:
        return NotElementwise(
            f"the primitive {self.name!r} {fault}. bp.primitive is for elementwise functions, "
            "which work entry by entry; for any other, use bp.array_primitive"
        )

    def _checked(self, result: Any, shape: Shape) -> Number:
        array = real_result(self.name, result)
        if array.shape != shape and (array.shape or not self._may_be_constant):
            raise self._not_elementwise(f"gave shape {array.shape} for inputs of shape {shape}")
        return np.array(np.broadcast_to(array, shape), float)

    def slope(self, i: int, h: Number, args: Sequence[Number]) -> Number:
        if any(isinstance(x, Operand) for x in (h, *args)):
            with suppress(TypeError, ValueError, AttributeError, ArithmeticError):
                slope = follow.attempt(self.partials[i], (h, *args), {})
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
