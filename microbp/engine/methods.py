"""The methods that Value and Tensor share. Each calls the function of its name."""

from typing import Any, cast

import numpy as np

from microbp.functions import elementwise, products, reductions, shapes
from microbp.functions.convert import Axis
from microbp.ops.arithmetic import Arithmetic


class Methods(Arithmetic):
    """NumPy also calls these, for a function such as `np.exp` of an object array of nodes."""

    __slots__ = ()

    def exp(self) -> Any:
        return elementwise.exp(self)

    def expm1(self) -> Any:
        return elementwise.expm1(self)

    def log(self) -> Any:
        return elementwise.log(self)

    def log1p(self) -> Any:
        return elementwise.log1p(self)

    def log2(self) -> Any:
        return elementwise.log2(self)

    def log10(self) -> Any:
        return elementwise.log10(self)

    def sqrt(self) -> Any:
        return elementwise.sqrt(self)

    def square(self) -> Any:
        return elementwise.square(self)

    def sin(self) -> Any:
        return elementwise.sin(self)

    def cos(self) -> Any:
        return elementwise.cos(self)

    def tan(self) -> Any:
        return elementwise.tan(self)

    def arcsin(self) -> Any:
        return elementwise.arcsin(self)

    def arccos(self) -> Any:
        return elementwise.arccos(self)

    def arctan(self) -> Any:
        return elementwise.arctan(self)

    def sinh(self) -> Any:
        return elementwise.sinh(self)

    def cosh(self) -> Any:
        return elementwise.cosh(self)

    def tanh(self) -> Any:
        return elementwise.tanh(self)

    def abs(self) -> Any:
        return elementwise.abs(self)

    def sign(self) -> Any:
        return elementwise.sign(self)

    def sigmoid(self) -> Any:
        return elementwise.sigmoid(self)

    def softplus(self) -> Any:
        return elementwise.softplus(self)

    def relu(self) -> Any:
        return elementwise.relu(self)

    def hypot(self, other: Any) -> Any:
        return elementwise.hypot(self, other)

    def arctan2(self, other: Any) -> Any:
        return elementwise.arctan2(self, other)

    def logaddexp(self, other: Any) -> Any:
        return elementwise.logaddexp(self, other)

    def maximum(self, other: Any) -> Any:
        return elementwise.maximum(self, other)

    def minimum(self, other: Any) -> Any:
        return elementwise.minimum(self, other)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return elementwise.clip(self, min, max)

    def sum(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.sum(self, axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.mean(self, axis, keepdims=keepdims)

    def prod(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.prod(self, axis, keepdims=keepdims)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.max(self, axis, keepdims=keepdims)

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.min(self, axis, keepdims=keepdims)

    def logsumexp(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.logsumexp(self, axis, keepdims=keepdims)

    def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
        return reductions.var(self, axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
        return reductions.std(self, axis, ddof=ddof, keepdims=keepdims)

    def norm(self, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Any:
        return reductions.norm(self, ord, axis, keepdims)

    def softmax(self, axis: Axis = -1) -> Any:
        return reductions.softmax(self, axis)

    def cumsum(self, axis: int | None = None) -> Any:
        return reductions.cumsum(self, axis)

    def __matmul__(self, other: Any) -> Any:
        return products.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return products.matmul(other, self)

    def dot(self, other: Any) -> Any:
        return products.dot(self, other)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        return products.trace(self, offset, axis1, axis2)

    @property
    def T(self) -> Any:
        return shapes.transpose(self)

    def transpose(self, *axes: Any) -> Any:
        return shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def ravel(self, order: str = "C") -> Any:
        return shapes.ravel(self, order)

    flatten = ravel

    def squeeze(self, axis: Axis = None) -> Any:
        return shapes.squeeze(self, axis)

    def copy(self) -> Any:
        """A new node with the same data, through which the gradient flows."""
        return +self

    conjugate = copy

    def astype(self, dtype: Any) -> Any:
        if np.dtype(dtype) != np.float64:
            raise TypeError(f"nodes hold float64, not {np.dtype(dtype)}; convert .data instead")
        return self.copy()

    # These have no gradient, and give plain results.

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Any:
        return np.argmax(cast(Any, self), axis, keepdims=cast(Any, keepdims))

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Any:
        return np.argmin(cast(Any, self), axis, keepdims=cast(Any, keepdims))

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.sum(self != 0, axis, keepdims=keepdims) > 0

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.sum(self == 0, axis, keepdims=keepdims) == 0
