"""Ask a plain function about the numbers in nodes, as NumPy's functions without a gradient do."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from microbp.arrays.convert import holds_operand, numeric
from microbp.arrays.numpy import shapes
from microbp.arrays.numpy.registry import Function, Rules, named
from microbp.engine.op import QUIET, Operand
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import shape_of

RULES = Rules()


@dataclass(frozen=True)
class WithFormula:
    """A function to `ask`, with the formula that native code runs for it. See `ArrayOp`."""

    function: Function
    formula: Function

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.function(*args, **keywords)


class Query(ArrayOp):
    """A function that looks at traced values, as an operation without a derivative."""

    def __init__(self, function: Function) -> None:
        formula = None
        if isinstance(function, WithFormula):
            function, formula = function.function, function.formula
        super().__init__(getattr(function, "__name__", "query"), self._ask)
        self.function = function
        if formula:
            self.formula = lambda *arrays, more, keywords: formula(*arrays, *more, **keywords)

    def _ask(self, *arrays: Any, more: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return self.function(*arrays, *more, **keywords)


_query = lru_cache(maxsize=256)(Query)


def ask(function: Function, /, *args: Any, **keywords: Any) -> Any:
    """`function(*args, **keywords)`, with numbers in the place of nodes. Traced, if they are."""
    arrays = list(map(_numbers, args))
    keywords = {key: _numbers(x) for key, x in keywords.items()}
    traced = {
        key: x for key, x in (*enumerate(arrays), *keywords.items()) if isinstance(x, Operand)
    }
    if not traced:
        return QUIET.copy().run(function, *arrays, **keywords)
    places = [(key, getattr(x, "dtype", np.dtype(float))) for key, x in traced.items()]
    if all(key == k and dtype.kind in "fb" for k, (key, dtype) in enumerate(places)):
        more = tuple(arrays[len(traced) :])
        return _query(function)(*traced.values(), more=more, keywords=keywords)
    others = {key: x for key, x in (*enumerate(arrays), *keywords.items()) if key not in traced}
    parts = (part for x in traced.values() for part in pairs.parts_of(x) if part is not None)
    return Query(partial(_put_back, function, places))(*parts, more=(), keywords={"known": others})


def _numbers(x: Any) -> Any:
    if not holds_operand([x]):
        return x
    x = moves.frozen(numeric(x))
    if pairs.is_complex(x) and not holds_operand(pairs.parts_of(x)):
        return pairs.joined(x.real, x.imag)
    return np.float64(x) if type(x) is float else x


def _put_back(function: Function, places: Any, *parts: Any, known: dict[Any, Any]) -> Any:
    given, rest = dict(known), iter(parts)
    for key, dtype in places:
        x = pairs.joined(next(rest), next(rest)) if dtype == np.complex128 else next(rest)
        given[key] = np.asarray(x, dtype)[()]
    args = [given.pop(k) for k in range(len(given)) if k in given]
    return function(*args, **given)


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


@RULES.of("full_like")
def _full_like(x: Any, fill_value: Any, **options: Any) -> Any:
    if not holds_operand([fill_value]):
        return np.full_like(_blank(x), fill_value, **options)
    like = np.empty_like(_blank(x), **options)
    return shapes.broadcast_to(fill_value, like.shape).astype(like.dtype)


@dataclass(frozen=True)
class NoGradient:
    """The rule of a function whose result is plain."""

    function: Function

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return ask(self.function, *args, **options)


class _OfTwo(NoGradient):
    def __call__(self, x: Any, y: Any, /, *args: Any, **options: Any) -> Any:
        return ask(self.function, numeric(x), numeric(y), *args, **options)


class OfLayout(NoGradient):
    """The function looks only at the shapes and types of its arguments."""

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self.function(*map(_blank, args), **options)


for _names, _kind in ((_OF_SHAPE, OfLayout), (_OF_VALUES, NoGradient), (_OF_TWO, _OfTwo)):
    for _function in named(_names):
        # `empty_like` gives zeros, since stale memory could pass for the ids of tracked numbers.
        RULES.enter(_function, _kind(np.zeros_like if _function is np.empty_like else _function))
