"""An array in a graph."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from microbp.arrays import steps
from microbp.arrays.array_like import Indexable, own_index
from microbp.arrays.convert import operand
from microbp.arrays.hints import TensorOperator
from microbp.arrays.protocols import FILL_ADVICE, constant_of
from microbp.arrays.shape import Shape, shape_of
from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.engine.reverse import backward
from microbp.ops import shape as moves
from microbp.ops.matmul import matmul

# mypy: disable-error-code=assignment
_ZERO, _FLOAT = np.array(0.0), np.dtype(float)
_OPERATORS = {op.kernel: op for op in (table.add, table.subtract, table.multiply, table.divide)}
_OPERATORS[np.matmul] = matmul


class Tensor(Node, Indexable):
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
    __slots__ = ("_data_is_out", "_grad", "shape")
    _rank = 11
    _grad: Number

    # These always give a Tensor, which is narrower than what other nodes declare.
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

    @property
    def data(self) -> NDArray[np.float64]:
        """The array. Changing it changes nothing that was computed from it before."""
        if not self._data_is_out and not isinstance(self._value, Operand):
            self._value, self._data_is_out = np.array(self._value), True
        array: NDArray[np.float64] = self._value
        return array

    @data.setter
    def data(self, data: Any) -> None:
        if data is not self._value:  # `.data -= step` has already done its work
            self._value, self._data_is_out = self._fitted(data, ".data"), False

    @property
    def grad(self) -> NDArray[np.float64]:
        """The derivative of the output of `backward()` with respect to each entry."""
        if self._grad is None:
            self._grad = (
                np.zeros(self.shape) if self._adjoint is None else _summed(self._adjoint, _ZERO)
            )
        array: NDArray[np.float64] = self._grad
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

    def __getitem__(self, index: Any) -> Any:
        params = {"index": own_index(index)}
        # Only the entries picked are copied, so that reading one does not cost the whole array.
        picked = moves.take(self._value, **params)
        if self._data_is_out and shape_of(picked):
            picked = picked.copy()
        return steps.recorded(moves.take, (self,), (self._value,), picked, params)

    def __matmul__(self, other: Any) -> Any:
        if type(other) is Tensor and _are_factors(self.shape, other.shape):
            return steps.apply(self, matmul, (self, other))
        return super().__matmul__(other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        """With a short way for an operator whose left side is an array of floats."""
        x, op = args[0], _OPERATORS.get(ufunc)
        is_short = op and method == "__call__" and type(x) is np.ndarray and not kwargs
        if is_short and x.dtype is _FLOAT and x.ndim:  # noqa: SIM102
            if op is not matmul or _are_factors(x.shape, self.shape):
                return steps.apply(self, op, args)  # type: ignore[arg-type]
        return super().__array_ufunc__(ufunc, method, *args, **kwargs)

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
        return operand(self._value.copy()) if self._data_is_out else self._value

    def _receive(self, adjoint: Number) -> None:
        adjoint = steps.whole(adjoint)
        if self._made_by is not None:
            self._grad = None
        elif self._grad is not None or self._adjoint is not None:
            self._grad = _summed(self._adjoint if self._grad is None else self._grad, adjoint)
        self._adjoint = adjoint

    def _fitted(self, data: Any, what: str) -> Number:
        array = constant_of(operand(data))
        if shape_of(array) != self.shape:
            raise ValueError(f"{what} must have shape {self.shape}, but has {shape_of(array)}")
        return array


def _are_factors(left: Shape, right: Shape) -> bool:
    return 0 < len(right) < 3 and left[-1:] == right[:1]


def _summed(x: Number, y: Number) -> Number:
    total = x + y
    return total if isinstance(total, Operand) else np.asarray(total, order="C")


steps.KINDS.append(Tensor)
