"""An operation that does not work entry by entry."""

from collections.abc import Sequence
from typing import Any

from microbp.engine.op import QUIET, Number, Op, Rule


class ArrayOp(Op):
    """A kernel `(*inputs, **params)`, with a rule `(adjoint, h, *inputs, **params)` for each input.

    The partials would fill a large matrix, so a rule gives their product with the adjoint: its
    input's share, before broadcasting is undone. An operation without rules has no derivative.

    Two options serve native code. A kernel that `fills` takes `out`, a contiguous array for its
    result, and keeps no input. A `formula` is the kernel written with other ops, or NotImplemented
    for shapes that it does not suit. Wherever it gives ∞ or NaN, the kernel is asked.
    """

    elementwise = False
    is_approximate = False  # whether its value or its rule is only as good as an iterative solver

    def __init__(
        self,
        name: str,
        kernel: Rule,
        *rules: Rule,
        symbol: str = "",
        fills: bool = False,
        formula: Rule | None = None,
        kink: Rule | None = None,
    ) -> None:
        super().__init__(name, kernel, *rules, symbol=symbol, kink=kink)
        self.kernel, self.fills, self.formula = kernel, fills, formula

    def compute(self, args: Sequence[Number], **params: Any) -> Number:
        """The result on plain numbers: an array, or a Python number if it has no axes."""
        h = QUIET.copy().run(self.kernel, *args, **params)
        return h.item() if getattr(h, "ndim", None) == 0 else h

    def share(
        self, i: int, adjoint: Number, h: Number, inputs: Sequence[Number], **params: Any
    ) -> Number:
        return self.partials[i](adjoint, h, *inputs, **params)


class Variadic(ArrayOp):
    """An operation with any number of inputs, and one rule `(i, adjoint, **params)` for all."""

    def share(
        self, i: int, adjoint: Number, h: Number, inputs: Sequence[Number], **params: Any
    ) -> Number:
        return self.partials[0](i, adjoint, **params)
