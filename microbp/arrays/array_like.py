"""What makes an operand stand where NumPy has a number or an array."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from microbp.arrays import dispatch
from microbp.arrays.convert import numeric
from microbp.arrays.methods import Methods
from microbp.arrays.shape import Shape
from microbp.engine import table
from microbp.engine.op import Number, Op, Operand
from microbp.ops import shape as moves


class ArrayLike(Methods):
    """NumPy's methods, functions and attributes, for any operand that has a `shape`."""

    __slots__ = ()
    __pandas_priority__ = 5000  # `series * node` comes to `__rmul__`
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
        return dispatch.call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        return dispatch.call_function(function, args, kwargs)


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


def own_index(index: Any) -> moves.Index:
    """An index as a tuple, in a form that nobody can change afterwards."""
    return tuple(map(_own_part, index)) if isinstance(index, tuple) else (_own_part(index),)


def _own_part(part: Any) -> Any:
    if type(part) is int or part is None or part is ...:
        return part
    if isinstance(part, slice):
        ends = (part.start, part.stop, part.step)
        return slice(*(None if end is None else operator.index(end) for end in ends))
    if isinstance(part, Operand):
        return part._as_index()  # type: ignore[attr-defined]
    array = np.array(part)
    return array if array.size or array.dtype == bool else array.astype(int)
