"""An array in a graph."""

import operator
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from microbp.engine.hints import TensorOperator
from microbp.engine.node import Node, constant_of, new_node, next_number, note_read, plain
from microbp.engine.protocols import FILL_ADVICE
from microbp.engine.reverse import backward
from microbp.functions.convert import operand
from microbp.ops import moves
from microbp.ops.op import Number, Operand, shape_of

_ZERO = np.array(0.0)


class Tensor(Node):
    """An array that remembers how it was computed. A result with no axes is a Value.

    `requires_grad=False` marks data, for which no gradient is computed.

    >>> W = bp.Tensor([[1.0, 2.0], [3.0, 4.0]], label="W")
    >>> (W @ [0.5, -1.0]).sum().backward()
    >>> W.grad
    array([[ 0.5, -1. ],
           [ 0.5, -1. ]])
    """

    # The graph shares arrays and never writes to them. `.data` and `.grad` hand out arrays of the
    # user's own, which are made on first use. Once `.data` is out, each step takes a copy of it.
    __slots__ = ("_grad", "_lent", "_shape")
    _grad: Number
    _lent: bool

    __add__: TensorOperator
    __radd__: TensorOperator
    __sub__: TensorOperator
    __rsub__: TensorOperator
    __mul__: TensorOperator
    __rmul__: TensorOperator
    __truediv__: TensorOperator
    __rtruediv__: TensorOperator
    __pow__: TensorOperator
    __rpow__: TensorOperator

    def __init__(self, data: Any, *, label: str = "", requires_grad: bool = True) -> None:
        self._start_from(data, label, requires_grad)

    def _start(self, value: Number, record: Any, requires_grad: bool) -> None:
        self._value, self._record, self.requires_grad = value, record, requires_grad
        self._shape, self._number = getattr(value, "shape", ()), next_number()
        self._adjoint = self._grad = None
        self.label, self._lent = "", False

    @property
    def data(self) -> NDArray[np.float64]:
        """The array. Changing it changes nothing that was computed from it before."""
        note_read(self)
        if not self._lent and not isinstance(self._value, Operand):
            self._value, self._lent = np.array(self._value), True
        array: NDArray[np.float64] = plain(self._value)
        return array

    @data.setter
    def data(self, data: Any) -> None:
        if data is not self._value:  # `.data -= step` has already done its work
            self._value, self._lent = self._fitted(data, ".data"), False

    @property
    def grad(self) -> NDArray[np.float64]:
        """The derivative of the output of `backward()` with respect to each entry."""
        note_read(self)
        if self._grad is None:
            self._grad = (
                np.zeros(self.shape) if self._adjoint is None else _summed(self._adjoint, _ZERO)
            )
        array: NDArray[np.float64] = plain(self._grad)
        return array

    @grad.setter
    def grad(self, grad: Any) -> None:
        if grad is None:
            self._grad = self._adjoint = None
        elif grad is not self._grad:
            filled = grad if np.ndim(grad) else moves.broadcast(operand(grad), shape=self.shape)
            self._grad = _summed(np.zeros(self.shape), self._fitted(filled, ".grad"))

    @property
    def dtype(self) -> np.dtype[np.float64]:
        return np.dtype(np.float64)

    def backward(self, gradient: Any = None) -> None:
        """Like `Value.backward`. With more than one entry, `gradient` must give their adjoints."""
        if gradient is None and self.size != 1:
            raise ValueError(
                f"backward() needs a single number, but this Tensor has shape {self.shape}; "
                "call .sum() first, or pass a gradient of that shape"
            )
        seed = np.ones(self.shape) if gradient is None else gradient
        backward(self, self._fitted(seed, "the gradient"))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a Tensor with no axes has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        params = {"index": tuple(map(_own_index, parts))}
        # Only the entries picked are copied, so that reading one does not cost the whole array.
        picked = moves.take(self._value, **params)
        if self._lent and shape_of(picked):
            picked = picked.copy()
        step = (moves.take, (self,), (self._value,), picked, params)
        return new_node(picked, step, self.requires_grad)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError(f"a Tensor cannot be changed in place. {FILL_ADVICE}")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self._refuse_conversion("np.asarray, np.array or `out[i] = ...`")

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        data = "" if self.requires_grad else ", requires_grad=False"
        entries = str(self._value).replace("\n", "\n" + " " * len("Tensor("))
        return f"Tensor({entries}{label}{data})"

    def _snapshot(self) -> Number:
        return operand(self._value.copy()) if self._lent else self._value

    def _receive(self, adjoint: Number) -> None:
        if self._record is not None:
            self._grad = None
        elif self._grad is not None or self._adjoint is not None:
            self._grad = _summed(self._adjoint if self._grad is None else self._grad, adjoint)
        self._adjoint = adjoint

    def _fitted(self, data: Any, what: str) -> Number:
        array = constant_of(operand(data))
        if shape_of(array) != self.shape:
            raise ValueError(f"{what} must have shape {self.shape}, but has {shape_of(array)}")
        return array


def _summed(x: Number, y: Number) -> Number:
    total = x + y
    return total if isinstance(total, Operand) else np.asarray(total, order="C")


def _own_index(part: Any) -> Any:
    """One part of an index, in a form that nobody can change afterwards."""
    if type(part) is int or part is None or part is ...:
        return part
    if isinstance(part, slice):
        ends = (part.start, part.stop, part.step)
        return slice(*(None if end is None else operator.index(end) for end in ends))
    if isinstance(part, Node):
        if not isinstance(part._value, Operand):
            raise TypeError("a node cannot be an index; use integers, or a mask such as x > 0")
        return part._value.as_index()  # type: ignore[attr-defined]
    array = np.array(part)
    return array if array.size or array.dtype == bool else array.astype(int)


Node._kinds[True] = Tensor
