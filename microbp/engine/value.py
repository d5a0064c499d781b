"""A single number in a graph, and the operators that make one from others."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from numpy import float64

from microbp.engine import table
from microbp.engine.extensions import ArrayMethods, NodeMethods
from microbp.engine.node import Node, record
from microbp.engine.op import Number, Op, Operand
from microbp.engine.reverse import backward

Kind = TypeVar("Kind", bound=Operand)
_blank, _LIKE_FLOAT = object.__new__, {int, float64}
# Whoever checks a derivative listens here, for two numbers that were compared and found equal.
on_tie: ContextVar[Callable[[Number, Number], None] | None] = ContextVar("on_tie", default=None)
# A solver listens here for each answer that such numbers decide, since a jump may lie there.
on_decision: ContextVar[Callable[..., None] | None] = ContextVar("on_decision", default=None)


def method_for(op: Op) -> Callable[[Kind], Kind]:
    def method(self: Kind) -> Kind:
        return self._apply(op, (self,))  # type: ignore[no-any-return]

    method.__name__, method.__doc__ = op.name, f"`bp.{op.name}` of this."
    method.__module__, method.__qualname__ = "microbp.engine", f"Value.{op.name}"  # for pickles
    return method


def operator_for(op: Op, reflected: bool = False) -> Any:
    """The method for `self + other`, say, or if `reflected` for `other + self`."""
    scalar, has_partials = op.scalar, bool(op.partials)

    def method(self: Any, other: Any) -> Any:
        right: Any
        if type(other) is Value:
            right, y = other, other._value
        else:
            right, y = None, float(other) if type(other) in _LIKE_FLOAT else other
        if type(self) is Value and type(x := self._value) is float and type(y) is float:
            left = self
            if reflected:
                left, right, x, y = right, left, y, x
            try:
                h = scalar(x, y)
            except (ArithmeticError, ValueError):
                h = op.compute((x, y))
            if has_partials:
                return record(_blank(Value), h, op, left, right, x, y)
            if x == y and (listen := on_tie.get()):
                listen(left, right)
            if note := on_decision.get():
                note(h, (x if left is None else left, y if right is None else right))
            return h
        # Not two floats: the kind of operand says what is to be done.
        if type(other) is type(self) or type(other) is float:
            return self._apply(op, (other, self) if reflected else (self, other))
        if (other := self._coerce(other, op)) is NotImplemented:
            return NotImplemented
        return op(other, self) if reflected else op(self, other)

    return method


class Arithmetic(Operand):
    """Python's operators and the table's functions, for a Value and any other kind of operand."""

    __slots__ = ()
    __array_ufunc__: Any = None  # so that NumPy leaves `number * self` to `__rmul__`
    __pandas_priority__ = 5000  # and pandas likewise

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
    __neg__, __pos__ = method_for(table.negative), method_for(table.copy)
    __abs__, __invert__ = method_for(table.absolute), method_for(table.logical_not)

    # NumPy calls these too, for `np.exp` of an object array.
    sigmoid, tanh, relu = map(method_for, (table.sigmoid, table.tanh, table.relu))
    exp, expm1, sqrt, square = map(method_for, (table.exp, table.expm1, table.sqrt, table.square))
    log, log1p, log2, log10 = map(method_for, (table.log, table.log1p, table.log2, table.log10))
    sin, cos, tan, sinh = map(method_for, (table.sin, table.cos, table.tan, table.sinh))
    arcsin, arccos, arctan = map(method_for, (table.arcsin, table.arccos, table.arctan))
    cosh, softplus = method_for(table.cosh), method_for(table.softplus)
    abs, sign = method_for(table.absolute), method_for(table.sign)


class Value(NodeMethods, Node, ArrayMethods, Arithmetic):
    """A number that remembers how it was computed.

    >>> x = Value(0, label="x")
    >>> y = (3 * x).sigmoid()
    >>> y.backward(1)
    >>> y.data, x.grad
    (0.5, 0.75)
    >>> x.grad = 0
    """

    __module__ = "microbp.engine"  # for pickles
    __slots__ = ()
    _rank = 10

    def __init__(self, data: Any, *, label: str = "", requires_grad: bool = True) -> None:
        if isinstance(data, float | int):
            record(self, float(data), None, None, None, None, None)
            self.label, self.requires_grad = label, bool(requires_grad)
        else:
            self._start_from(self._single(data), label, requires_grad)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Any:
        """Compute a function of this number, such as the sigmoid, and record it in a new node."""
        x = self._value
        if type(op) is Op and len(op.partials) == 1 and type(x) is float:
            return record(_blank(Value), op.compute((x,)), op, self, None, x, None)
        return super()._apply(op, args, **params)

    @property
    def data(self) -> float:
        """The number. Setting it changes nothing that was computed from it before."""
        return self._value  # type: ignore[no-any-return]

    @data.setter
    def data(self, data: float) -> None:
        number = data if type(data) is float else self._as_number(data)
        if self._made_by is not None:
            self._keep_result()
        self._value = number

    @property
    def grad(self) -> float:
        """The derivative of the output of `backward()` with respect to this number."""
        return 0.0 if self._adjoint is None else self._adjoint

    @grad.setter
    def grad(self, grad: float | None) -> None:
        self._adjoint = grad if grad is None or type(grad) is float else self._as_number(grad)

    def backward(self, gradient: float = 1.0) -> None:
        """Set `.grad` on every node that this one was computed from.

        Leaves add to their `.grad`; inner nodes show the latest pass.
        """
        backward(self, gradient if type(gradient) is float else self._as_number(gradient))

    def _as_number(self, x: Any) -> Number:
        return float(x) if isinstance(x, float | int) else self._constant(x)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._value}, grad={self.grad}{label})"
