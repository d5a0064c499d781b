"""A single number in a graph."""

import math
from collections.abc import Sequence
from typing import Any, cast

from microbp.engine.hints import ValueOperator
from microbp.engine.node import Node, Step, Wanted, constant_of, next_number, note_read, plain
from microbp.engine.reverse import backward
from microbp.functions.convert import operand
from microbp.ops import table
from microbp.ops.op import Elementwise, Number, Op, shape_of

_new = object.__new__


def _operator(op: Elementwise, reflected: bool = False) -> ValueOperator:
    """An operator method, with a short way for two single numbers."""
    compute = op.scalar if op in (table.add, table.subtract, table.multiply) else op  # may raise

    def method(self: "Value", other: Any) -> Any:
        if isinstance(other, Value):
            number = other._value
        elif isinstance(other, (float, int)):
            number, other = float(other), None
        elif (other := self._coerce(other)) is NotImplemented:
            return NotImplemented
        else:
            return op(other, self) if reflected else op(self, other)
        if reflected:
            return _result(op, compute(number, self._value), other, self, number, self._value)
        return _result(op, compute(self._value, number), self, other, self._value, number)

    return cast(ValueOperator, method)


class Value(Node):
    """A number that remembers how it was computed.

    >>> x = bp.Value(0.0, label="x")
    >>> y = (3 * x).sigmoid()
    >>> y.backward()
    >>> y.data, x.grad
    (0.5, 0.75)
    """

    # A step on one or two numbers needs no Step: `_record` is its op, and these are its operands
    # (None for a constant) and the numbers that it saw.
    __slots__ = ("_left", "_right", "_x", "_y")
    _left: "Value | None"
    _right: "Value | None"
    _x: Number
    _y: Number

    def __init__(self, data: Any, *, label: str = "", requires_grad: bool = True) -> None:
        self._start_from(_single(data), label, requires_grad)

    def _start(self, value: Number, record: Any, requires_grad: bool) -> None:
        self._value, self._record, self.requires_grad = value, record, requires_grad
        self._adjoint, self.label, self._number = None, "", next_number()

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

    @property
    def data(self) -> float:
        """The number. Setting it changes nothing that was computed from it before."""
        note_read(self)
        number: float = plain(self._value)
        return number

    @data.setter
    def data(self, data: float) -> None:
        number = _detached(data)
        self._record, self._value = self._step(), number

    @property
    def grad(self) -> float:
        """The derivative of the output of `backward()` with respect to this number."""
        note_read(self)
        return 0.0 if self._adjoint is None else plain(self._adjoint)

    @grad.setter
    def grad(self, grad: float | None) -> None:
        self._adjoint = None if grad is None else _detached(grad)

    def backward(self, gradient: float = 1.0) -> None:
        """Set `.grad` on every node that this one was computed from.

        Leaves add to their `.grad`; inner nodes show the latest pass.
        """
        backward(self, _detached(gradient))

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        grad = 0.0 if self._adjoint is None else self._adjoint
        return f"Value(data={self._value}, grad={grad}{label})"

    def _apply(self, op: Op, args: Sequence[Number], params: dict[str, Any]) -> Any:
        if len(args) == 1 and type(op) is Elementwise and op.partials:
            return _result(op, op(self._value), self, None, self._value, None)
        return super()._apply(op, args, params)

    def _step(self) -> Step | None:
        op = self._record
        if type(op) is not Elementwise:
            return super()._step()
        count, left, right, x, y = len(op.partials), self._left, self._right, self._x, self._y
        operands = (x if left is None else left, y if right is None else right)
        return Step(op, operands[:count], (x, y)[:count], self._value, {})

    def _parents(self) -> list[Node]:
        if type(self._record) is not Elementwise:
            return super()._parents()
        return [x for x in (self._left, self._right) if x is not None]

    def _shares(self, adjoint: Number, wanted: Wanted, as_graph: bool) -> list[tuple[Node, Any]]:
        """On plain floats a share is the adjoint times a partial, unless that is not a number."""
        op, h = self._record, self._value
        if type(op) is not Elementwise or as_graph or not type(adjoint) is type(h) is float:
            return super()._shares(adjoint, wanted, as_graph)
        left, right, x, y = self._left, self._right, self._x, self._y
        shares: list[tuple[Node, Any]] = []
        first = second = 0.0
        try:
            if left is not None and wanted(left):
                slope = op.partials[0](h, x) if y is None else op.partials[0](h, x, y)
                first = adjoint if slope == 1.0 else adjoint * slope
                shares.append((left, first))
            if right is not None and wanted(right):
                slope = op.partials[1](h, x, y)
                second = adjoint if slope == 1.0 else adjoint * slope
                shares.append((right, second))
        except ZeroDivisionError:
            first = math.nan
        if first == first and second == second:
            return shares
        return super()._shares(adjoint, wanted, as_graph)

    def _receive(self, adjoint: Number) -> None:
        if self._record is None:
            adjoint = (0.0 if self._adjoint is None else self._adjoint) + adjoint
        self._adjoint = float(adjoint) if isinstance(adjoint, float) else adjoint


def _result(
    op: Elementwise, h: Number, left: Value | None, right: Value | None, x: Number, y: Number
) -> Value:
    node = _new(Value)
    node._value, node._record, node._number = h, op, next_number()
    node._left, node._right = left, right
    node._x, node._y = x, y
    node._adjoint, node.label = None, ""
    node.requires_grad = (left is not None and left.requires_grad) or (
        right is not None and right.requires_grad
    )
    return node


def _single(data: Any) -> Number:
    number = operand(data)
    if shape_of(number):
        raise TypeError(f"a Value holds one number, but got shape {number.shape}; use Tensor")
    return number


def _detached(data: Any) -> Number:
    return data if type(data) is float else constant_of(_single(data))


Node._kinds[False] = Value
