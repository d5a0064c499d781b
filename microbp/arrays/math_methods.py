"""The elementwise methods that Value and Tensor share. Each calls the function of its name."""

from typing import Any, Self

from microbp.arrays.numpy import elementwise
from microbp.engine.value import Arithmetic


class MathMethods(Arithmetic):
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
