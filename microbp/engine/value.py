"""A single number in a graph."""

from collections.abc import Sequence
from typing import Any

from microbp.engine.node import Node, record
from microbp.engine.op import Number, Op
from microbp.engine.reverse import backward

_blank = object.__new__


class Value(Node):
    """A number that remembers how it was computed.

    >>> x = bp.Value(0.0, label="x")
    >>> y = (3 * x).sigmoid()
    >>> y.backward()
    >>> y.data, x.grad
    (0.5, 0.75)
    """

    __slots__ = ()
    _rank = 10

    def __init__(self, data: Any, *, label: str = "", requires_grad: bool = True) -> None:
        if isinstance(data, float | int):
            record(self, float(data), None, None, None, None, None)
            self.label, self.requires_grad = label, bool(requires_grad)
        else:
            self._start_from(self._single(data), label, requires_grad)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Any:
        """Compute the operation on one or two floats, and record it in a new node."""
        x, y = args[0], args[-1]
        left = right = None
        if isinstance(x, Value):
            left, x = x, x._value
        if isinstance(y, Value):
            right, y = y, y._value
        if type(x) is not float or type(y) is not float or len(args) > 2 or type(op) is not Op:
            return super()._apply(op, args, **params)
        if len(args) == 1:
            h, right, y = op.compute((x,)), None, None
        else:
            h = op.compute((x, y))
        return record(_blank(Value), h, op, left, right, x, y) if op.partials else h

    @property
    def data(self) -> float:
        """The number. Setting it changes nothing that was computed from it before."""
        return self._value  # type: ignore[no-any-return]

    @data.setter
    def data(self, data: float) -> None:
        number = data if type(data) is float else self._constant(data)
        if self._made_by is not None:
            self._keep_result()
        self._value = number

    @property
    def grad(self) -> float:
        """The derivative of the output of `backward()` with respect to this number."""
        return 0.0 if self._adjoint is None else self._adjoint

    @grad.setter
    def grad(self, grad: float | None) -> None:
        self._adjoint = grad if grad is None or type(grad) is float else self._constant(grad)

    def backward(self, gradient: float = 1.0) -> None:
        """Set `.grad` on every node that this one was computed from.

        Leaves add to their `.grad`; inner nodes show the latest pass.
        """
        backward(self, gradient if type(gradient) is float else self._constant(gradient))

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._value}, grad={self.grad}{label})"
