"""A complex number or array between real inputs and real results."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.array_like import Indexable
from microbp.arrays.shape import shape_of
from microbp.engine.op import Number, Op, Operand
from microbp.ops import complex as complex_forms
from microbp.ops import shape as moves


class Complex(pairs.Pair, Indexable):
    """A real and an imaginary part of one shape. Each is a node, or any other real number."""

    __slots__ = ("imag", "real", "shape")
    real: Number
    imag: Number

    def __init__(self, real: Number, imag: Number) -> None:
        self.real, self.imag, self.shape = real, imag, shape_of(real)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        return complex_forms.form_of(op)(*args, **params)

    @property
    def dtype(self) -> Any:
        return np.dtype(complex)

    @property
    def data(self) -> Any:
        """The numbers, which have no gradient."""
        return pairs.joined(moves.frozen(self.real), moves.frozen(self.imag))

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


pairs.Pair.kind = Complex
