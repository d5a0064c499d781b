"""For type checkers: an elementwise function gives the kind of number that it gets."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from microbp.engine.op import Operand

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
