"""NumPy's functions that have no gradient. On nodes they give plain results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.functions import shapes
from microbp.arrays.functions.convert import operand
from microbp.arrays.ops.op import ArrayOp
from microbp.engine.op import Operand

Function = Callable[..., Any]


class Query(ArrayOp):
    """A NumPy function that looks at values, as an operation without a derivative."""

    def __init__(self, function: Function, inputs: int = 1) -> None:
        super().__init__(function.__name__, self._ask)
        self.function = function
        self._inputs = inputs

    def _ask(self, *arrays: Any, more: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return self.function(*arrays, *more, **keywords)

    def on_arguments(self, *args: Any, **keywords: Any) -> Any:
        arrays = map(operand, args[: self._inputs])
        return self(*arrays, more=args[self._inputs :], keywords=keywords)


def _by_shape(function: Function, x: Any, *args: Any, **keywords: Any) -> Any:
    return function(np.empty_like(shapes.outline(operand(x)), order="C"), *args, **keywords)


def _full_like(x: Any, fill_value: Any, *args: Any, **keywords: Any) -> Any:
    if isinstance(fill_value, Operand):
        return shapes.broadcast_to(fill_value, _by_shape(np.empty_like, x, *args, **keywords).shape)
    return _by_shape(np.full_like, x, fill_value, *args, **keywords)


def _result_type(*args: Any) -> Any:
    return np.result_type(*(float if isinstance(arg, Operand) else arg for arg in args))


_OF_SHAPE: list[Function] = [np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj]
_OF_SHAPE += [np.zeros_like, np.ones_like, np.empty_like]
_OF_ONE: list[Function] = [np.argmax, np.argmin, np.argsort, np.any, np.all, np.count_nonzero]
_OF_ONE += [np.nonzero, np.flatnonzero, np.argwhere, np.isposinf, np.isneginf]
_OF_TWO: list[Function] = [np.isclose, np.allclose, np.array_equal, np.searchsorted]

WITHOUT_GRADIENT: dict[Function, Function] = {
    **{function: partial(_by_shape, function) for function in _OF_SHAPE},
    **{function: Query(function).on_arguments for function in _OF_ONE},
    **{function: Query(function, 2).on_arguments for function in _OF_TWO},
    np.full_like: _full_like,
    np.result_type: _result_type,
}
