"""What an operation is: a name, a way to compute it, and one derivative rule per input."""

from collections.abc import Callable, Sequence
from contextvars import Context
from math import inf, isnan
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy import ndarray

Number: TypeAlias = Any  # a float, a float64 array, or an Operand
Shape: TypeAlias = tuple[int, ...]
Rule: TypeAlias = Callable[..., Number]

# ∞ and NaN are results like any other, so NumPy must not warn of them. Kernels run in a copy of
# a context that says so, which is far cheaper to enter than the decorator.
quietly = np.errstate(all="ignore")
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")


class Operand:
    """Another kind of number, such as a node or a symbol, that applies operations its own way.

    Rules are written with operations, so every rule runs on every kind of number. Where kinds
    meet in one call, the one of highest rank takes it.
    """

    __slots__ = ()
    _rank: ClassVar[int] = 0

    def _apply(self, op: "Op", args: Sequence[Number], params: dict[str, Any]) -> Number:
        raise NotImplementedError


class Op:
    """An operation on arrays, with a rule `(adjoint, h, *inputs, **params)` for each input.

    h is the result. A rule returns its input's share of the adjoint. An operation without rules,
    such as a comparison, has no derivative.
    """

    def __init__(self, name: str, kernel: Rule, *rules: Rule, symbol: str = "") -> None:
        self.name = name
        self.symbol = symbol or name
        self.kernel = kernel
        self.rules = rules

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __call__(self, *args: Number, **params: Any) -> Number:
        taker = None
        for arg in args:
            if isinstance(arg, Operand) and (taker is None or arg._rank > taker._rank):
                taker = arg
        return self.compute(args, params) if taker is None else taker._apply(self, args, params)

    def compute(self, args: Sequence[Number], params: dict[str, Any]) -> Number:
        """The result on plain numbers: an array, or a Python number if it has no axes."""
        h = _QUIET.copy().run(self.kernel, *args, **params)
        return h.item() if getattr(h, "ndim", None) == 0 else h

    def share(
        self, i: int, adjoint: Number, h: Number, args: Sequence[Number], params: dict[str, Any]
    ) -> Number:
        """What input `i` receives of the result's adjoint, before broadcasting is undone."""
        return self.rules[i](adjoint, h, *args, **params)


class Elementwise(Op):
    """An operation on single numbers. Its rules are its partials, `(h, *inputs) -> ∂h/∂input`."""

    def __init__(
        self, name: str, scalar: Rule, kernel: Rule, *partials: Rule, symbol: str = ""
    ) -> None:
        super().__init__(name, kernel, *partials, symbol=symbol)
        self.scalar = scalar
        self.partials = partials

    def compute(self, args: Sequence[Number], params: dict[str, Any]) -> Number:
        for arg in args:
            if isinstance(arg, ndarray):
                return _QUIET.copy().run(self.kernel, *args)
        try:
            return self.scalar(*args)
        except (ArithmeticError, ValueError):  # where Python raises, NumPy gives ∞ or NaN
            return super().compute(args, params)

    def slope(self, i: int, h: Number, *args: Number) -> Number:
        """The partial derivative of the result h with respect to input `i`."""
        try:
            return self.partials[i](h, *args)
        except ZeroDivisionError:
            numbers = [np.float64(x) if isinstance(x, float) else x for x in (h, *args)]
            return quietly(self.partials[i])(*numbers)

    def share(
        self, i: int, adjoint: Number, h: Number, args: Sequence[Number], params: dict[str, Any]
    ) -> Number:
        slope = self.slope(i, h, *args)
        if type(slope) is float and 0 < abs(slope) < inf:
            return adjoint if slope == 1 else adjoint * slope
        if type(slope) is type(adjoint) is ndarray:
            return _chain_arrays(adjoint, slope)
        return chain(adjoint, slope)


def shape_of(x: Number) -> Shape:
    return getattr(x, "shape", ())


def has_nan(x: Number) -> bool:
    flat = x.ravel("K")
    return isnan(flat.dot(flat))  # one pass, and no temporary array


def _chain_floats(x: float, y: float) -> float:
    product = x * y
    return 0.0 if product != product and (x == 0 or y == 0) else product


def _chain_arrays(x: Number, y: Number) -> Number:
    product = x * y
    if has_nan(product):
        return np.where(np.isnan(product) & ((x == 0) | (y == 0)), 0.0, product)
    return product


# The product in the chain rule. A zero factor gives 0 even where the other is ∞ or NaN, so that a
# discarded branch cannot spoil a gradient. Its own partials are those of any product.
chain = Elementwise(
    "chain", _chain_floats, _chain_arrays, lambda h, x, y: y, lambda h, x, y: x, symbol="*"
)
