"""What an operation is, and the chain rule."""

from collections.abc import Callable, Sequence
from contextvars import Context
from math import isfinite, isnan
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy import ndarray

Number: TypeAlias = Any  # a float, or anything else on which the rules can run
Rule: TypeAlias = Callable[..., Number]

# ∞ and NaN are results like any other, so NumPy must not warn of them.
quietly = np.errstate(all="ignore")
QUIET = Context()  # the same, and cheaper for a single call
QUIET.run(np.seterr, all="ignore")


class Operand:
    """A kind of number, such as a node, that applies operations in its own way."""

    __slots__ = ()
    _rank: ClassVar[int] = 0  # where kinds meet in one call, the highest rank takes it

    def _apply(self, op: "Op", args: Sequence[Number], **params: Any) -> Number:
        raise NotImplementedError


def one(h: Number, *inputs: Number) -> float:
    """The partial of a sum."""
    return 1.0


class Op:
    """A function of numbers, with a partial `(h, *inputs) -> ∂h/∂input` for each input."""

    elementwise = True

    def __init__(self, name: str, scalar: Rule, *partials: Rule, symbol: str = "",
                 kernel: Rule | None = None, kink: Rule | None = None, native: str = ""
                 ) -> None:  # fmt: skip
        self.name, self.symbol = name, symbol or name
        self.scalar, self.partials = scalar, partials
        self.kernel: Rule = kernel or getattr(np, name, scalar)  # the value on arrays
        self.kink = kink  # `(h, *inputs) ->` whether the slope is only a convention there
        self.native = native  # the name of a routine by which compiled code computes it
        self.reads_pass = False  # if so, `within` gives the op to use in a reverse pass
        self.passes_on = all(partial is one for partial in partials)  # the adjoint, as it is
        # A node has room for two inputs. A step with more gets an op of its own to hold them.
        self.more_operands: tuple[Any, ...] = ()
        self.more_inputs: tuple[Number, ...] = ()

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __call__(self, *args: Number, **params: Any) -> Number:
        taker = None
        for arg in args:
            if isinstance(arg, Operand) and (taker is None or arg._rank > taker._rank):
                taker = arg
        if taker is None:
            return self.compute(args, **params) if params else self.compute(args)
        return taker._apply(self, args, **params) if params else taker._apply(self, args)

    def compute(self, args: Sequence[Number], **params: Any) -> Number:
        """The result on plain numbers. What Python cannot do, such as log(0), NumPy does."""
        for arg in args:
            if type(arg) is ndarray:
                break
        else:
            try:
                return self.scalar(*args)
            except (ArithmeticError, ValueError):
                pass
        h = QUIET.copy().run(self.kernel, *args)
        return h if h.ndim else h.item()

    def slope(self, i: int, h: Number, inputs: Sequence[Number]) -> Number:
        """The partial of the result h with respect to input `i`."""
        rule = self.partials[i]
        try:  # two inputs are the commonest, and quicker without the star
            return rule(h, inputs[0], inputs[1]) if len(inputs) == 2 else rule(h, *inputs)
        except ZeroDivisionError:  # NumPy's floats give ∞ instead
            return rule(*(np.float64(x) if type(x) is float else x for x in (h, *inputs)))

    def share(self, i: int, adjoint: Number, h: Number, inputs: Sequence[Number]) -> Number:
        """The chain rule: input `i` receives the result's adjoint times the partial."""
        partial = self.slope(i, h, inputs)
        if type(partial) is float and partial and isfinite(partial):
            return adjoint if partial == 1.0 else adjoint * partial
        return chain(adjoint, partial)


def _product_or_zero(x: float, y: float) -> float:
    product = float(x * y)
    return 0.0 if product != product and (x == 0 or y == 0) else product


def _chain_on_arrays(x: Number, y: Number) -> Number:
    flat = (product := x * y).ravel("K")
    if isnan(flat.dot(flat)):  # one pass, and no temporary array
        return np.where(np.isnan(product) & ((x == 0) | (y == 0)), 0.0, product)
    return product


# A product in which 0 times ∞ or NaN is 0, so that a discarded branch cannot spoil a gradient.
chain = Op("chain", _product_or_zero, lambda h, x, y: y, lambda h, x, y: x, symbol="*",
           kernel=_chain_on_arrays)  # fmt: skip
