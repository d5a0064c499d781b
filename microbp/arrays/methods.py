"""The methods and operators that nodes and other operands share with NumPy's arrays."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from microbp.arrays.convert import Axis, numeric
from microbp.arrays.dispatch import call_function, call_ufunc
from microbp.arrays.numpy import elementwise, products, reductions, shapes
from microbp.arrays.numpy.ufuncs import converted, rounded
from microbp.engine import table
from microbp.engine.op import Number, Op, Operand
from microbp.engine.value import Arithmetic, operator_for
from microbp.ops import elementwise as rows
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.events import report_comparison
from microbp.ops.shape import Shape, own_index


class ArrayLike(Arithmetic):
    """NumPy's methods, functions and attributes, for any operand that has a `shape`.

    Value and Complex lie beneath this package, and borrow these through `engine.extensions`.
    """

    __slots__ = ()
    shape: Shape = ()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def item(self) -> float:
        """The one number in this node, as a float that has no gradient."""
        if self.size != 1:
            raise ValueError(f"item() needs a single number, but the shape is {self.shape}")
        number: float = moves.frozen(self.reshape(()))
        return number

    def tolist(self) -> Any:
        """Nested lists of Values, through which the gradient flows."""
        array: Any = self
        return [part.tolist() for part in array] if self.shape else self.reshape(())

    def _coerce(self, other: Any, op: Op) -> Number:
        if isinstance(other, Operand):
            return other
        if type(other) is np.matrix and (
            op is table.power or (op is table.multiply and self.shape)
        ):
            raise TypeError(
                f"with an np.matrix, {op.symbol} is not elementwise, as it is for nodes. "
                "Convert it with np.asarray, and write @ for the matrix product."
            )
        try:
            return numeric(other)
        except TypeError:
            if isinstance(other, np.ndarray | list | tuple):
                raise
            return NotImplemented

    def _as_index(self) -> Any:
        raise TypeError("a node cannot be an index; use integers, or a mask such as x > 0")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        return call_function(function, args, kwargs)

    # Each of the rest calls the function of its name.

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


class Indexable(ArrayLike):
    """An operand that may have axes."""

    __slots__ = ()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"a {type(self).__name__} with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return moves.take(self, index=own_index(index))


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
    whole = int(step(number := moves.frozen(x)))
    if step is not rows.rint:
        report_comparison(x, whole, number, whole)
    return whole
