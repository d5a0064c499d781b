"""For type checkers: which kind of number an operator or an elementwise function gives."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from microbp.engine.op import Operand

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


_Node = TypeVar("_Node", bound=Operand)


class _Unary(Protocol):
    @overload
    def __call__(self, x: _Node) -> _Node: ...
    @overload
    def __call__(self, x: float) -> float: ...
    @overload
    def __call__(self, x: NDArray[np.floating[Any]]) -> NDArray[np.float64]: ...
    @overload
    def __call__(self, x: Any) -> Any: ...


def unary(function: Callable[[Any], Any]) -> _Unary:
    return cast(_Unary, function)
