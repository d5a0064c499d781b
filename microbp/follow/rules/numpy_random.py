"""Random numbers with tracked parameters: the same draws, shifted and stretched, or as places."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.arrays.convert import operand
from microbp.follow.mutable.tracked import frozen, plain, store
from microbp.follow.registry import in_place
from microbp.follow.runtime.calls import call
from microbp.ops.shape import shape_of

Function = Callable[..., Any]


def _draws(draw: Function, size: Any, *parameters: Any) -> Any:
    shape = np.broadcast_shapes(*(shape_of(operand(x)) for x in parameters))
    return draw(size=(shape or None) if size is None else size)


def _shifted(draw: Function, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    if np.any(operand(scale) < 0):
        raise ValueError("scale < 0")
    return operand(loc) + operand(scale) * _draws(draw, size, loc, scale)


def _uniform(draw: Function, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return operand(low) + (operand(high) - operand(low)) * _draws(draw, size, low, high)


def _lognormal(draw: Function, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return np.exp(_shifted(lambda size: np.log(draw(size=size)), mean, sigma, size))


def _permutation(draw: Function, x: Any, axis: int = 0) -> Any:
    """The same draws pick places, in the place of entries."""
    return call(np.take, x, draw(np.shape(x)[axis]), axis)()


def _choice(
    draw: Function, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0,
    *more: Any, **options: Any,
) -> Any:  # fmt: skip
    if not np.ndim(a):  # only the probabilities are tracked
        return draw(a, size, replace, plain(p), **options)
    if more:
        options["shuffle"] = more[0]
    return call(np.take, a, draw(np.shape(a)[axis], size, replace, plain(p), **options), axis)()


@in_place
def _shuffle(source: Any, x: Any, axis: int = 0) -> Any:
    if isinstance(x, list):
        return source.shuffle(x)
    return store(x, ..., _permutation(source.permutation, frozen(x), axis=axis))


def _exponential(draw: Function, scale: Any = 1.0, size: Any = None) -> Any:
    return _shifted(draw, 0.0, scale, size)


_RULES: dict[str, Function] = {
    **dict.fromkeys(("normal", "laplace", "logistic", "gumbel"), _shifted),
    "exponential": _exponential,
    "permutation": _permutation,
    "choice": _choice,
    "uniform": _uniform,
    "lognormal": _lognormal,
}


def rule_for(function: Any) -> Function | None:
    kind, _, name = getattr(function, "__qualname__", "").partition(".")
    if kind not in ("Generator", "RandomState") or name not in _RULES:
        return _shuffle if name == "shuffle" else None
    return lambda source, *args, **kwargs: _RULES[name](getattr(source, name), *args, **kwargs)
