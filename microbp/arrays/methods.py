"""The methods and operators that Value and Tensor share with NumPy's arrays."""

from typing import Any

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.convert import Axis
from microbp.arrays.dispatch import call_function
from microbp.arrays.math_methods import MathMethods
from microbp.arrays.numpy import products, reductions, shapes
from microbp.arrays.numpy.ufuncs import converted, rounded
from microbp.engine.op import Op
from microbp.engine.value import operator_for
from microbp.ops import elementwise as rows
from microbp.ops import shape as moves


class Methods(MathMethods):
    """Each calls the function of its name."""

    __slots__ = ()

    def clip(self, min: Any = None, max: Any = None, out: None = None, **options: Any) -> Any:
        return _as(np.clip, self, min, max, out=out, **options)

    def round(self, decimals: int = 0, out: None = None) -> Any:
        return _as(np.round, self, decimals, out)

    # After `axis` come NumPy's other arguments, such as `dtype`, `initial` and `where`.

    def sum(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        if more or options:
            return _along(np.sum, self, axis, more, keepdims, options)
        return reductions.sum(self, axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        if more or options:
            return _along(np.mean, self, axis, more, keepdims, options)
        return reductions.mean(self, axis, keepdims=keepdims)

    def prod(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        return _along(np.prod, self, axis, more, keepdims, options)

    def max(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        return _along(np.max, self, axis, more, keepdims, options)

    def min(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        return _along(np.min, self, axis, more, keepdims, options)

    def var(
        self, axis: Axis = None, *more: Any, ddof: float = 0, keepdims: bool = False, **options: Any
    ) -> Any:
        return _along(np.var, self, axis, more, keepdims, {"ddof": ddof, **options})

    def std(
        self, axis: Axis = None, *more: Any, ddof: float = 0, keepdims: bool = False, **options: Any
    ) -> Any:
        return _along(np.std, self, axis, more, keepdims, {"ddof": ddof, **options})

    def argmax(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        return _along(np.argmax, self, axis, more, keepdims, options)

    def argmin(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        return _along(np.argmin, self, axis, more, keepdims, options)

    def any(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        return _along(np.any, self, axis, more, keepdims, options)

    def all(self, axis: Axis = None, *more: Any, keepdims: bool = False, **options: Any) -> Any:
        return _along(np.all, self, axis, more, keepdims, options)

    def logsumexp(self, axis: Axis = None, *, keepdims: bool = False) -> Any:
        return reductions.logsumexp(self, axis, keepdims=keepdims)

    def norm(self, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Any:
        return reductions.norm(self, ord, axis, keepdims)

    def softmax(self, axis: Axis = -1) -> Any:
        return reductions.softmax(self, axis)

    def cumsum(self, axis: int | None = None, dtype: Any = None, out: None = None) -> Any:
        return _as(np.cumsum, self, axis, dtype, out)

    def cumprod(self, axis: int | None = None, dtype: Any = None, out: None = None) -> Any:
        return _as(np.cumprod, self, axis, dtype, out)

    def argsort(self, axis: int | None = -1, *more: Any, **options: Any) -> Any:
        return _as(np.argsort, self, axis, *more, **options)

    def nonzero(self) -> Any:
        return _as(np.nonzero, self)

    def __matmul__(self, other: Any) -> Any:
        return products.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return products.matmul(other, self)

    def dot(self, other: Any, out: None = None) -> Any:
        return _as(np.dot, self, other, out)

    def trace(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: None = None
    ) -> Any:
        return _as(np.trace, self, offset, axis1, axis2, dtype, out)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        return shapes.diagonal(self, offset, axis1, axis2)

    @property
    def T(self) -> Any:
        return shapes.transpose(self)

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    def transpose(self, *axes: Any) -> Any:
        return shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: int, axis2: int) -> Any:
        return _as(np.swapaxes, self, axis1, axis2)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def ravel(self, order: str = "C") -> Any:
        return shapes.ravel(self, order)

    flatten = ravel

    def squeeze(self, axis: Axis = None) -> Any:
        return shapes.squeeze(self, axis)

    def repeat(self, repeats: Any, axis: int | None = None) -> Any:
        return _as(np.repeat, self, repeats, axis)

    def take(
        self, indices: Any, axis: int | None = None, out: None = None, mode: str = "raise"
    ) -> Any:
        return _as(np.take, self, indices, axis, out, mode)

    def copy(self, order: str = "C") -> Any:
        """A new node with the same data, through which the gradient flows."""
        return +self

    def astype(self, dtype: Any, *more: Any, **options: Any) -> Any:
        """A copy as float64 or complex128. Integers and booleans are plain: they have no slope."""
        return converted(self, dtype)

    @property
    def real(self) -> Any:
        return self

    @property
    def imag(self) -> Any:
        return pairs.imaginary_part(self)

    def conjugate(self) -> Any:
        return pairs.conjugate(self.copy())

    conj = conjugate

    __mod__, __rmod__ = operator_for(rows.remainder), operator_for(rows.remainder, True)
    __floordiv__ = operator_for(rows.floor_divide)
    __rfloordiv__ = operator_for(rows.floor_divide, True)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return self.__rfloordiv__(other), self.__rmod__(other)

    # As for a float, these give Python's integers, which have no slope.

    def __round__(self, ndigits: int | None = None) -> Any:
        return _whole(rows.rint, self) if ndigits is None else rounded(self, ndigits)

    def __floor__(self) -> int:
        return _whole(rows.floor, self)

    def __ceil__(self) -> int:
        return _whole(rows.ceil, self)

    def __int__(self) -> int:
        return _whole(rows.trunc, self)

    __trunc__ = __int__


def _as(function: Any, *args: Any, **options: Any) -> Any:
    return call_function(function, args, options)


def _along(
    function: Any, x: Any, axis: Axis, more: tuple[Any, ...], keepdims: bool, options: Any
) -> Any:
    if keepdims:
        options["keepdims"] = True
    return call_function(function, (x, axis, *more), options)


def _whole(step: Op, x: Any) -> int:
    if x.shape:
        raise TypeError(f"only a single number can become an int, but the shape is {x.shape}")
    return int(step(moves.frozen(x)))
