"""Rules for `math` and `cmath`. They raise where those do on plain numbers."""

import cmath
import math
from functools import partial, reduce
from typing import Any

import numpy as np

from microbp.arrays.convert import is_complex, numeric, operand, parts_of
from microbp.engine import Value, table
from microbp.engine.op import Op, chain
from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.array import numbers_of
from microbp.follow.mutable.scalars import mark_as_python
from microbp.follow.mutable.tracked import frozen, is_tracked, plain
from microbp.follow.registry import prepares, without_gradient
from microbp.follow.rules.builtins import always, single, whole
from microbp.follow.runtime.calls import DIRECT
from microbp.follow.runtime.items import each
from microbp.follow.runtime.operators import made, use
from microbp.ops import special as gamma
from microbp.ops.errors import Assuming
from microbp.ops.steps import seen_of, value_of


def _of_numbers(rule: Function) -> Function:
    def checked(function: Function, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 or type(args[0]) is not Value:
            args = tuple(map(_number, args))
        result = rule(*args, **kwargs)
        number = result._value if type(result) is Value else None
        if type(number) is not float or not math.isfinite(number):
            numbers = list(map(numbers_of, args))
            if not any(x is None for x in numbers):
                function(*numbers, **kwargs)  # for its error, as for the logarithm of 0
            else:
                _assume_finite(result)
        return result if result is args[0] else mark_as_python(result)

    @prepares
    def prepared(function: Function, args: Args, kwargs: Keywords) -> Thunk:
        DIRECT[id(function)] = function, partial(checked, function)
        if not is_tracked(args):
            return partial(function, *args, **kwargs)
        return partial(checked, function, *args, **kwargs)

    return prepared


def _assume_finite(result: Any) -> None:
    """Where a result is ∞ or NaN, compiled code leaves it to the plain function to raise."""
    for part in parts_of(result) if is_complex(result) else [result]:
        if isinstance(part, Value) and isinstance(number := value_of(part), Assuming):
            number.assume_finite()


def _number(x: Any) -> Any:
    return x if type(x) is int else numeric(single(x))


def _real(op: Op) -> Function:
    return lambda *args: op(*map(operand, args))


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _hypot(*sides: Any) -> Any:
    return reduce(table.hypot, map(operand, sides), 0.0)


def _frexp(x: Any) -> Any:
    exponent = whole(lambda x: math.frexp(x)[1])(x)
    return x * 2.0 ** -(exponent // 2) * 2.0 ** (exponent // 2 - exponent), exponent


def of_sequences(rule: Function) -> Function:
    @prepares
    def prepared(function: Function, args: Args, kwargs: Keywords) -> Thunk:
        sequences = [list(each(x)) if hasattr(x, "__iter__") else x for x in args]
        if is_tracked((sequences, kwargs)):
            return partial(rule, *frozen(sequences), **kwargs)
        return partial(function, *sequences, **kwargs)

    return prepared


def _rounding_error(parts: list[Any]) -> Any:
    """What `sum(parts)` loses, by Knuth's two-sum. The corrected sum has twice the precision."""
    total, lost = 0.0, 0.0
    for x in parts:
        before, total = total, total + x
        added = total - before
        lost = lost + ((before - (total - added)) + (x - added))
    return lost


def _fsum(parts: list[Any]) -> Any:
    """The sum, with a constant added that makes its value exact."""
    total, numbers = sum(parts), plain(parts)
    if is_tracked(numbers):
        _assume_finite(total)
        return total + _rounding_error(list(map(seen_of, parts)))
    if not math.isfinite(plain(total)):
        return total
    return total - plain(total) + math.fsum(numbers)


_ROWS = ("exp", "expm1", "log1p", "log2", "log10", "sqrt", "sin", "cos", "tan")
_ROWS += ("sinh", "cosh", "tanh")  # type: ignore[assignment]
_INVERSES = {f"a{name}": getattr(np, f"arc{name}") for name in _ROWS[6:]}
_OF_NUMBERS: dict[str, Function] = {
    **{name: _real(getattr(table, name)) for name in _ROWS},
    **{name: getattr(np, name) for name in ("cbrt", "exp2", "degrees", "radians", "fmod")},
    **_INVERSES,
    "log": _log,
    "pow": _real(table.power),
    "fabs": _real(table.absolute),
    "atan2": _real(table.arctan2),
    "hypot": _hypot,
    "copysign": np.copysign,
    "ldexp": lambda x, exponent: x * 2.0**exponent,
    "frexp": _frexp,
    "modf": lambda x: (x - np.trunc(x), np.trunc(x)),
    "remainder": lambda x, y: x - chain(np.rint(x / y), operand(y)),
    "fma": lambda x, y, z: x * y + z,
    **{name: _real(getattr(gamma, name)) for name in ("erf", "erfc", "gamma", "lgamma")},
    **{name: getattr(np, name) for name in ("isnan", "isinf", "isfinite")},
    **{name: whole(getattr(math, name)) for name in ("floor", "ceil", "trunc")},
    **{name: without_gradient(getattr(math, name)) for name in ("isclose", "ulp")},
}
_OF_COMPLEX: dict[str, Function] = {
    **{name: getattr(np, name) for name in (*_ROWS, "isnan", "isinf", "isfinite")},
    **_INVERSES,
    "log": _log,
    "phase": np.angle,
    "polar": lambda z: (abs(z), np.angle(z)),
    "isclose": without_gradient(cmath.isclose),
}
_OF_SEQUENCES: dict[str, Function] = {
    "fsum": _fsum,
    "dist": lambda p, q: _hypot(*(x - y for x, y in zip(p, q, strict=True))),
    "sumprod": lambda p, q: sum(x * y for x, y in zip(p, q, strict=True)),
}

RULES: dict[Any, Function] = {
    **{getattr(math, k): _of_numbers(f) for k, f in _OF_NUMBERS.items() if hasattr(math, k)},
    **{getattr(math, k): of_sequences(f) for k, f in _OF_SEQUENCES.items() if hasattr(math, k)},
    math.prod: always(lambda xs, start=1: made(math.prod(map(use, each(xs)), start=use(start)))),
    **{
        getattr(cmath, name): _of_numbers(lambda z, *more, rule=rule: rule(z + 0j, *more))
        for name, rule in _OF_COMPLEX.items()
        if hasattr(cmath, name)
    },
    cmath.rect: _of_numbers(lambda r, angle: r * np.exp(1j * angle)),
}
