"""NumPy's functions that have no gradient. On nodes they give plain results."""

from functools import partial
from typing import Any

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.convert import holds_operand, numeric
from microbp.arrays.numpy import shapes
from microbp.arrays.numpy.queries import ask
from microbp.arrays.numpy.registry import FUNCTIONS, WITHOUT_GRADIENT, Function, named, rule
from microbp.arrays.shape import shape_of

_OF_SHAPE = """shape ndim size iscomplexobj isrealobj zeros_like ones_like empty_like result_type
    common_type can_cast diag_indices_from tril_indices_from triu_indices_from"""
_OF_VALUES = """argmax argmin nanargmax nanargmin argsort argpartition lexsort searchsorted digitize
    any all count_nonzero nonzero flatnonzero argwhere isposinf isneginf isreal iscomplex isin
    linalg.matrix_rank unravel_index ravel_multi_index"""
_OF_TWO = "isclose allclose array_equal array_equiv"


def _blank(x: Any) -> Any:
    """A plain array of the shape and the kind of x."""
    if not holds_operand([x]):
        return x
    x = numeric(x)
    return np.empty(shape_of(x), complex if pairs.is_complex(x) else getattr(x, "dtype", float))


def _by_shape(function: Function, /, *args: Any, **options: Any) -> Any:
    return function(*map(_blank, args), **options)


def _of_two(function: Function, x: Any, y: Any, /, **options: Any) -> Any:
    return ask(function, numeric(x), numeric(y), **options)


@rule("full_like")
def _full_like(x: Any, fill_value: Any, **options: Any) -> Any:
    if not holds_operand([fill_value]):
        return np.full_like(_blank(x), fill_value, **options)
    like = np.empty_like(_blank(x), **options)
    return shapes.broadcast_to(fill_value, like.shape).astype(like.dtype)


@rule("empty_like")
def _empty_like(
    prototype: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Any:
    return np.zeros_like(_blank(prototype), dtype, order, shape=shape)


for _names, _way in ((_OF_SHAPE, _by_shape), (_OF_VALUES, ask), (_OF_TWO, _of_two)):
    for _function in named(_names):
        FUNCTIONS.setdefault(_function, partial(_way, _function))
        WITHOUT_GRADIENT.add(_function)
