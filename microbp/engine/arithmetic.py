"""Python's operators, each of which applies a row of the table."""

from typing import Any

from microbp.engine import table
from microbp.engine.op import Number, Op, Operand


def operator_for(op: Op, reflected: bool = False) -> Any:
    """The method for `self + other`, say, or if `reflected` for `other + self`."""

    def method(self: "Arithmetic", other: Any) -> Any:
        taker: Operand = self
        if type(other) is not type(self) and type(other) is not float:
            other = float(other) if type(other) is int else self._coerce(other, op)
            if other is NotImplemented:
                return NotImplemented
            if isinstance(other, Operand) and other._rank > self._rank:
                taker = other
        return taker._apply(op, (other, self) if reflected else (self, other))

    return method


class Arithmetic(Operand):
    """An operand with operators."""

    __slots__ = ()
    __array_ufunc__: Any = None  # so that NumPy leaves `number * self` to `__rmul__`

    def _coerce(self, other: Any, op: Op) -> Number:
        """The other side of an operator, as the operation can take it, or NotImplemented."""
        return other

    __add__, __radd__ = operator_for(table.add), operator_for(table.add, True)
    __sub__, __rsub__ = operator_for(table.subtract), operator_for(table.subtract, True)
    __mul__, __rmul__ = operator_for(table.multiply), operator_for(table.multiply, True)
    __truediv__, __rtruediv__ = operator_for(table.divide), operator_for(table.divide, True)
    __pow__, __rpow__ = operator_for(table.power), operator_for(table.power, True)
    __lt__, __le__ = operator_for(table.less), operator_for(table.less_equal)
    __gt__, __ge__ = operator_for(table.greater), operator_for(table.greater_equal)
    __eq__, __ne__ = operator_for(table.equal), operator_for(table.not_equal)
    __hash__ = object.__hash__  # equal by value, but hashed by identity
    __and__ = __rand__ = operator_for(table.logical_and)
    __or__ = __ror__ = operator_for(table.logical_or)
    __xor__ = __rxor__ = operator_for(table.logical_xor)

    def __invert__(self) -> Any:
        return self._apply(table.logical_not, (self,))

    def __neg__(self) -> Any:
        return self._apply(table.negative, (self,))

    def __pos__(self) -> Any:
        return self._apply(table.copy, (self,))

    def __abs__(self) -> Any:
        return self._apply(table.absolute, (self,))
