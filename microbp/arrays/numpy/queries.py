"""Ask a plain function about the numbers in nodes, as NumPy's functions without a gradient do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from microbp.arrays.convert import holds_operand, numeric
from microbp.arrays.numpy import shapes
from microbp.arrays.numpy.registry import Function, Rules, named
from microbp.engine.op import QUIET, Operand
from microbp.ops import events, pairs
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import shape_of
from microbp.ops.steps import is_traced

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
            formula, function = function.formula, function.function
        super().__init__(getattr(function, "__name__", "query"), self._ask)
        self.function = function
        if formula:
            self.formula = lambda *arrays, more, keywords: formula(*arrays, *more, **keywords)

    def _ask(self, *arrays: Any, more: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return self.function(*arrays, *more, **keywords)


_query = lru_cache(maxsize=256)(Query)


def ask(function: Function, /, *args: Any, **keywords: Any) -> Any:
    """`function(*args, **keywords)`, with numbers in the place of nodes. Traced, if they are."""
    return ask_with(function, args, keywords, as_floats="fb")


def ask_with(
    function: Function, args: Sequence[Any], keywords: dict[str, Any], as_floats: str
) -> Any:
    """`as_floats` has the kinds of dtype that the function may receive as floats."""
    answer = _answer(function, args, keywords, as_floats)
    events.report_decision(answer, (*args, *keywords.values()))
    return answer


def _answer(
    function: Function, args: Sequence[Any], keywords: dict[str, Any], as_floats: str
) -> Any:
    arrays = list(map(_numbers, args))
    keywords = {key: _numbers(x) for key, x in keywords.items()}
    traced = {
        key: x for key, x in (*enumerate(arrays), *keywords.items()) if isinstance(x, Operand)
    }
    if not traced:
        return QUIET.copy().run(function, *arrays, **keywords)
    if list(traced) == [1] and type(arrays[0]) is np.ndarray and arrays[0].dtype == float:
        traced = dict(enumerate(arrays[:2]))  # a table of floats, as for `searchsorted`
    places = [(key, getattr(x, "dtype", np.dtype(float))) for key, x in traced.items()]
    if all(key == k and dtype.kind in as_floats for k, (key, dtype) in enumerate(places)):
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
        given[key] = int(x) if dtype.metadata else np.asarray(x, dtype)[()]  # see `PYTHON_INT`
    args = [given.pop(k) for k in range(len(given)) if k in given]
    return function(*args, **given)


def report_ties(ties: Function, /, *args: Any, **keywords: Any) -> None:
    """Tell the check where `ties`, on the same arguments as a query, finds an exact tie."""
    if events.listener.get() is None:
        return
    given = [numeric(x) if holds_operand([x]) else x for x in (*args, *keywords.values())]
    parts = [part for x in given for part in pairs.parts_of(x)]
    if any(map(events.has_gradient, parts)) and not any(map(is_traced, parts)):
        numbers = list(map(_numbers, given))
        named = dict(zip(keywords, numbers[len(args) :], strict=True))
        mask = QUIET.copy().run(ties, *numbers[: len(args)], **named)
        events.report(events.Event.TIE, int(np.count_nonzero(mask)))


def at_zero(a: Any, *_: Any, **__: Any) -> Any:
    return np.equal(a, 0)


def repeated(a: Any, axis: int | None = -1, *_: Any, **__: Any) -> Any:
    ordered = np.sort(np.atleast_1d(a), axis)
    return np.diff(ordered, axis=axis or 0) == 0


def _repeated_extreme(
    extreme: Function, a: Any, axis: int | None = None, *_: Any, **__: Any
) -> Any:
    return np.sum(a == extreme(a, axis, keepdims=True), axis) > 1


def _shared(*args: Any, **keywords: Any) -> Any:
    """Which entries of the first array are also in the second."""
    arrays = [x for key, x in keywords.items() if key not in ("side", "right", "sorter")]
    return np.isin(*(*args, *arrays)[:2])


def _equal(x: Any, y: Any) -> Any:
    try:
        return np.equal(x, y)
    except ValueError:  # shapes that differ are an answer for `array_equal`
        return False


_OF_SHAPE = """shape ndim size iscomplexobj isrealobj zeros_like ones_like empty_like result_type
    common_type can_cast diag_indices_from tril_indices_from triu_indices_from"""
# The functions of values, each with the test for where an exact tie decides its answer.
_OF_VALUES: dict[str, Function | None] = {
    "argmax nanargmax": partial(_repeated_extreme, np.fmax.reduce),
    "argmin nanargmin": partial(_repeated_extreme, np.fmin.reduce),
    "argsort": repeated,
    "argpartition": lambda a, kth, *args, **keywords: repeated(a, *args, **keywords),
    "lexsort": lambda keys, axis=-1: repeated(np.asarray(keys)[-1], axis),
    "searchsorted digitize isin": _shared,
    "any all count_nonzero nonzero flatnonzero argwhere": at_zero,
    "isreal iscomplex": lambda x: np.iscomplexobj(x) and at_zero(np.imag(x)),
    "linalg.matrix_rank": lambda A, *args, **keywords: (
        np.linalg.matrix_rank(A, *args, **keywords) < min(np.shape(A)[-2:], default=0)
    ),
    "isposinf isneginf unravel_index ravel_multi_index": None,
}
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
    ties: Function | None = None

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        answer = ask(self.function, *args, **options)
        if self.ties:
            report_ties(self.ties, *args, **options)
        return answer


class _OfTwo(NoGradient):
    def __call__(self, x: Any, y: Any, /, *args: Any, **options: Any) -> Any:
        x, y = numeric(x), numeric(y)
        if x is not y:
            report_ties(_equal, x, y)
        return ask(self.function, x, y, *args, **options)


class OfLayout(NoGradient):
    """The function looks only at the shapes and types of its arguments."""

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self.function(*map(_blank, args), **options)


for _function in named(_OF_SHAPE):
    # `empty_like` gives zeros, since stale memory could pass for the ids of tracked numbers.
    RULES.enter(_function, OfLayout(np.zeros_like if _function is np.empty_like else _function))
for _names, _ties in _OF_VALUES.items():
    for _function in named(_names):
        RULES.enter(_function, NoGradient(_function, _ties))
for _function in named(_OF_TWO):
    RULES.enter(_function, _OfTwo(_function))
