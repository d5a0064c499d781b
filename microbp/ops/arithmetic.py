"""Python's operators, for any kind of number that applies operations its own way."""

from typing import Any

from microbp.ops import table
from microbp.ops.op import Number, Op, Operand


def _operator(op: Op, reflected: bool = False) -> Any:
    def method(self: "Arithmetic", other: Any) -> Any:
        other = self._coerce(other)
        if other is NotImplemented:
            return NotImplemented
        taker = other if isinstance(other, Operand) and other._rank > self._rank else self
        return taker._apply(op, (other, self) if reflected else (self, other), {})

    return method


class Arithmetic(Operand):
    """An operand whose operators call the operations of the rule table."""

    __slots__ = ()
    __array_ufunc__: Any = None  # `array * self` comes to `__rmul__`

    def _coerce(self, other: Any) -> Number:
        """The other side of an operator, as an operation can take it, or NotImplemented."""
        return other

    __add__ = _operator(table.add)
    __radd__ = _operator(table.add, reflected=True)
    __sub__ = _operator(table.subtract)
    __rsub__ = _operator(table.subtract, reflected=True)
    __mul__ = _operator(table.multiply)
    __rmul__ = _operator(table.multiply, reflected=True)
    __truediv__ = _operator(table.divide)
    __rtruediv__ = _operator(table.divide, reflected=True)
    __pow__ = _operator(table.power)
    __rpow__ = _operator(table.power, reflected=True)

    __lt__ = _operator(table.less)
    __le__ = _operator(table.less_equal)
    __gt__ = _operator(table.greater)
    __ge__ = _operator(table.greater_equal)
    __eq__ = _operator(table.equal)
    __ne__ = _operator(table.not_equal)
    __hash__ = object.__hash__  # equal by value, but hashed by identity

    __and__ = __rand__ = _operator(table.logical_and)
    __or__ = __ror__ = _operator(table.logical_or)
    __xor__ = __rxor__ = _operator(table.logical_xor)

    def __invert__(self) -> Any:
        return table.logical_not(self)

    def __neg__(self) -> Any:
        return table.negative(self)

    def __pos__(self) -> Any:
        return table.copy(self)

    def __abs__(self) -> Any:
        return table.absolute(self)
