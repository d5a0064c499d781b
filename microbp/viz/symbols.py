"""Run the rule table on symbols, so that the formulas shown are the rules that the engine uses."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from microbp.engine import table
from microbp.engine.op import Number, Op, quietly
from microbp.engine.value import Arithmetic
from microbp.ops import ranks
from microbp.ops.shape import Shape, shape_of
from microbp.viz.formula import Formula

_MOST_OPERATIONS = 40  # a longer formula explains nothing
_ROWS = {op.kernel: op for op in vars(table).values() if isinstance(op, Op)}
_USUAL_NAMES = {"psi": "digamma"}


class Symbol(Arithmetic):
    """A formula, or an operation on other symbols, with the number that it stands for.

    The number answers a rule that asks for a shape or takes a branch. What a symbol cannot do
    raises TypeError, on which a primitive falls back to the bare name of its partial.
    """

    __slots__ = ("args", "formula", "operation", "operations", "params", "value")
    _rank = ranks.SYMBOL

    def __init__(self, value: Number, formula: Formula | None = None) -> None:
        """Without a formula, the symbol is a constant."""
        self.value, self.formula = value, formula
        self.operation, self.operations = "", 0
        self.args: list[Symbol] = []
        self.params: dict[str, Any] = {}

    @property
    def shape(self) -> Shape:
        return shape_of(self.value)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> "Symbol":
        return _call(op.name, op, args, params)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **params: Any) -> Any:
        if method != "__call__" or params:
            return NotImplemented
        name = _ROWS[ufunc].name if ufunc in _ROWS else ufunc.__name__
        return _call(name, ufunc, args, params)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, params: dict[str, Any]
    ) -> Any:
        if params or not all(isinstance(x, Symbol | int | float | np.ndarray) for x in args):
            return NotImplemented
        return _call(function.__name__, function, args, params)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError("a symbol is not an array")

    def __bool__(self) -> bool:
        return bool(self.value)


def applied(
    operation: str, args: Sequence[Number], params: dict[str, Any], value: Number
) -> Symbol:
    """The symbol of an operation whose value is already known."""
    symbol = Symbol(value)
    symbol.operation, symbol.params = operation, params
    symbol.args = [x if isinstance(x, Symbol) else Symbol(x) for x in args]
    symbol.operations = 1 + sum(x.operations for x in symbol.args)
    return symbol


@quietly
def _call(
    name: str, function: Callable[..., Number], args: Sequence[Number], params: dict[str, Any]
) -> Symbol:
    value = function(*(x.value if isinstance(x, Symbol) else x for x in args), **params)
    symbol = applied(_USUAL_NAMES.get(name, name), args, params, value)
    if symbol.operations > _MOST_OPERATIONS:
        raise TypeError("the formula is too long to show")
    return symbol
