"""Complex numbers as pairs of real operands, so that the engine only ever sees real ones."""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from microbp._pickles import picklable
from microbp.engine import table
from microbp.engine.extensions import ArrayMethods
from microbp.engine.op import Number, Op, Operand
from microbp.engine.value import Arithmetic
from microbp.ops import ranks
from microbp.ops import shape as moves
from microbp.ops.shape import shape_of


@picklable
class Complex(ArrayMethods, Arithmetic):
    """A real and an imaginary part of one shape. Each is a node, or any other real number."""

    __slots__ = ("imag", "real", "shape")
    _rank = ranks.COMPLEX
    real: Number
    imag: Number

    def __init__(self, real: Number, imag: Number) -> None:
        self.real, self.imag, self.shape = real, imag, shape_of(real)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        from microbp.ops import complex as decompositions  # which are written with this class

        return decompositions.form_of(op)(*args, **params)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a Complex with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Complex"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return moves.take(self, index=moves.own_index(index))

    @property
    def dtype(self) -> Any:
        return np.dtype(complex)

    @property
    def data(self) -> Any:
        """The numbers, which have no gradient."""
        return joined(moves.frozen(self.real), moves.frozen(self.imag))

    def item(self) -> Any:
        return self.reshape(()).data.item()

    def backward(self, gradient: Any = None) -> NoReturn:
        raise TypeError("backward() needs a real number; take .real, .imag or abs() first")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if isinstance(self.real, Operand) or isinstance(self.imag, Operand):
            raise TypeError(
                "a complex node cannot become plain numbers: its gradient would be lost. "
                "For the numbers alone, use .item() or .data."
            )
        return np.asarray(self.data, dtype)

    def __complex__(self) -> complex:
        return complex(self.__array__())

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"Complex({self.real!r}, {self.imag!r})"


def is_complex(x: Any) -> bool:
    return isinstance(x, Complex)


def paired(real: Number, imag: Number) -> Number:
    """real + i·imag. None is a missing imaginary part, and gives a real number."""
    if imag is None:
        return real
    if shape_of(real) != shape_of(imag):
        shape = np.broadcast_shapes(shape_of(real), shape_of(imag))
        real, imag = (
            x if shape_of(x) == shape else moves.broadcast(x, shape=shape) for x in (real, imag)
        )
    return Complex(real, imag)


def parts_of(x: Number) -> tuple[Number, Number]:
    """The real part, and the imaginary part or None."""
    return (x.real, x.imag) if is_complex(x) else (x, None)


def real_part(x: Number) -> Number:
    return x.real if is_complex(x) else x


def imaginary_part(x: Number) -> Number:
    if is_complex(x):
        return x.imag
    return np.zeros(x.shape) if shape_of(x) else 0.0


def as_complex(x: Number) -> Number:
    return x if is_complex(x) else paired(x, 0.0)


def conjugate(x: Number) -> Number:
    return paired(x.real, table.negative(x.imag)) if is_complex(x) else x


def squared_size(x: Number) -> Number:
    """|x|², with no root taken."""
    if is_complex(x):
        return table.add(table.square(x.real), table.square(x.imag))
    return table.square(x)


def joined(real: Number, imag: Number) -> Any:
    """Plain parts as NumPy's complex numbers. `real + 1j * imag` would turn ∞ into NaN."""
    z = np.empty(shape_of(real), complex)
    z.real, z.imag = real, imag
    return z[()]
