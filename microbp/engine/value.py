"""A single number in a graph."""

from collections.abc import Callable, Sequence
from typing import Any

from microbp.engine.node import Node, Step, Wanted, constant_of, next_number, note_read, plain
from microbp.engine.reverse import backward
from microbp.functions.convert import operand
from microbp.ops import table
from microbp.ops.op import Elementwise, Number, Op, shape_of


def _operator(op: Elementwise, reflected: bool = False) -> Callable[[Any, Any], Any]:
    """`+`, `-` or `*`, by a short way for single numbers. These three never raise."""
    compute = op.scalar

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

    return method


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

    __add__ = _operator(table.add)
    __radd__ = _operator(table.add, reflected=True)
    __sub__ = _operator(table.subtract)
    __rsub__ = _operator(table.subtract, reflected=True)
    __mul__ = _operator(table.multiply)
    __rmul__ = _operator(table.multiply, reflected=True)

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
        if type(op) is Elementwise and op.partials:
            if len(args) == 1:
                return _result(op, op(self._value), self, None, self._value, None)
            if len(args) == 2 and all(isinstance(arg, (Value, float)) for arg in args):
                left, right = (arg if isinstance(arg, Value) else None for arg in args)
                x, y = (arg._value if isinstance(arg, Value) else arg for arg in args)
                return _result(op, op(x, y), left, right, x, y)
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
        op, h = self._record, self._value
        if type(op) is Elementwise and type(adjoint) is type(h) is float and not as_graph:
            # Plain floats: each share is the adjoint times a partial, unless that is not a number.
            seen = (h, self._x) if self._y is None else (h, self._x, self._y)
            shares: list[tuple[Node, Any]] = []
            try:
                for x, partial in ((self._left, op.partials[0]), (self._right, op.partials[-1])):
                    if x is not None and wanted(x):
                        slope = partial(*seen)
                        share = adjoint if slope == 1 else adjoint * slope
                        if share != share:
                            break
                        shares.append((x, share))
                else:
                    return shares
            except ZeroDivisionError:
                pass
        return super()._shares(adjoint, wanted, as_graph)

    def _receive(self, adjoint: Number) -> None:
        if self._record is None:
            adjoint = (0.0 if self._adjoint is None else self._adjoint) + adjoint
        self._adjoint = float(adjoint) if isinstance(adjoint, float) else adjoint


def _result(
    op: Elementwise, h: Number, left: Value | None, right: Value | None, x: Number, y: Number
) -> Value:
    node = object.__new__(Value)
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
