"""For type checkers: which kind of node an operator gives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, overload

from numpy.typing import NDArray

if TYPE_CHECKING:
    from microbp.arrays.tensor import Tensor
    from microbp.engine import Value


class ValueOperator(Protocol):
    @overload
    def __call__(self, other: "Value | float", /) -> "Value": ...
    @overload
    def __call__(self, other: "Tensor | NDArray[Any] | Sequence[Any]", /) -> "Tensor": ...
    @overload
    def __call__(self, other: Any, /) -> Any: ...


class TensorOperator(Protocol):
    def __call__(self, other: Any, /) -> "Tensor": ...
