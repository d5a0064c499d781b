"""Ask a plain function about the numbers in nodes. Its answer has no gradient."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.convert import holds_operand, numeric
from microbp.engine.op import QUIET, Operand
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp

Function = Callable[..., Any]
FORMULAS: dict[Function, Function] = {}  # see `ArrayOp`


class Query(ArrayOp):
    """A function that looks at traced values, as an operation without a derivative."""

    def __init__(self, function: Function) -> None:
        super().__init__(getattr(function, "__name__", "query"), self._ask)
        self.function = function
        if formula := FORMULAS.get(function):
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
