"""The methods that Value and Tensor share. Each calls the function of its name."""

from typing import Any, Self, cast

import numpy as np

from microbp.arrays.functions import elementwise, products, reductions, shapes
from microbp.arrays.functions.convert import Axis
from microbp.engine.value import Arithmetic


class Methods(Arithmetic):
    """NumPy also calls these, for a function such as `np.exp` of an object array of nodes."""

    __slots__ = ()

    def exp(self) -> Self:
        return elementwise.exp(self)

    def expm1(self) -> Self:
        return elementwise.expm1(self)

    def log(self) -> Self:
        return elementwise.log(self)

    def log1p(self) -> Self:
        return elementwise.log1p(self)

    def log2(self) -> Self:
        return elementwise.log2(self)

    def log10(self) -> Self:
        return elementwise.log10(self)

    def sqrt(self) -> Self:
        return elementwise.sqrt(self)

    def square(self) -> Self:
        return elementwise.square(self)

    def sin(self) -> Self:
        return elementwise.sin(self)

    def cos(self) -> Self:
        return elementwise.cos(self)

    def tan(self) -> Self:
        return elementwise.tan(self)

    def arcsin(self) -> Self:
        return elementwise.arcsin(self)

    def arccos(self) -> Self:
        return elementwise.arccos(self)

    def arctan(self) -> Self:
        return elementwise.arctan(self)

    def sinh(self) -> Self:
        return elementwise.sinh(self)

    def cosh(self) -> Self:
        return elementwise.cosh(self)

    def tanh(self) -> Self:
        return elementwise.tanh(self)

    def abs(self) -> Self:
        return elementwise.abs(self)

    def sign(self) -> Self:
        return elementwise.sign(self)

    def sigmoid(self) -> Self:
        return elementwise.sigmoid(self)

    def softplus(self) -> Self:
        return elementwise.softplus(self)

    def relu(self) -> Self:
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

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        return shapes.diagonal(self, offset, axis1, axis2)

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
