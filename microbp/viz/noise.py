"""Arithmetic as it goes on paper, where 0.1 × 3 is 0.3 and 0.1 × 3 − 0.3 is 0.

Each number carries an estimate of the noise that binary rounding has left in it. A result that
lies within its noise of 0, or of a short decimal, is taken to be that.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.engine.op import Number
from microbp.viz.numerals import Numbers, rounded

EPSILON = float(np.finfo(float).eps) / 2  # the most that one rounding changes a number, as a share
# Times the noise. For single numbers it is a bound; for arrays, an estimate from a few directions.
_MARGIN, _WIDE_MARGIN = 2, 8
_MOST_NOISE = 1e-12  # as a share of a number; estimates pile up faster than real errors do
_MAGNIFIED = 1024  # times the noise, by which an input is moved to see how far the result follows
_SHORT = 8  # digits
_MOST_APART = 4  # inputs that are moved one at a time
_DIRECTIONS = 3  # in which an array is moved


class Noisy(NamedTuple):
    """A number or an array, and the size of the rounding noise in each entry."""

    value: Number
    noise: Numbers = 0.0


def as_typed(x: Number) -> Noisy:
    """A number that is only as noisy as its binary form makes it."""
    if isinstance(x, float):
        return Noisy(x, EPSILON * abs(x) if x % 1 > 0 else 0.0)
    if isinstance(x, np.ndarray) and x.dtype.kind == "f":
        return Noisy(x, EPSILON * abs(x))
    return Noisy(x)


@np.errstate(all="ignore")
def computed(function: Callable[..., Number], *inputs: Noisy) -> Noisy:
    """The function of the inputs' values, cleared of noise."""
    value = function(*(x.value for x in inputs))
    noisy = [i for i, x in enumerate(inputs) if not isinstance(x.noise, float) or x.noise]
    groups = [[i] for i in noisy] if len(noisy) <= _MOST_APART else [noisy]
    noise = as_typed(value).noise + sum(_spread(function, inputs, x, value) for x in groups)
    is_bound = not np.ndim(value) and not any(np.ndim(inputs[i].value) for i in noisy)
    return cleared(value, noise, _MARGIN if is_bound else _WIDE_MARGIN)


@np.errstate(all="ignore")
def cleared(value: Numbers, noise: Numbers, margin: float = _WIDE_MARGIN) -> Noisy:
    """Put 0, or a short decimal, for each entry that the noise cannot tell from one.

    >>> cleared(0.1 * 3 - 0.3, 1e-16).value, cleared(0.1 * 3, 1e-16).value
    (0.0, 0.3)
    >>> cleared(5e-17, 1e-32).value
    5e-17
    """
    if not np.ndim(value):
        value, noise = float(value), float(noise)
        if abs(value) <= margin * noise < np.inf:
            return Noisy(0.0)
        noise, short = min(_MOST_NOISE * abs(value), noise), rounded(value, _SHORT)
        return as_typed(short) if abs(short - value) <= margin * noise else Noisy(value, noise)
    array = np.where((np.abs(value) <= margin * noise) & np.isfinite(noise), 0.0, value)
    bounds = np.fmin(_MOST_NOISE * abs(array), noise)
    unit = 10.0 ** (np.floor(np.log10(abs(array))) + 1 - _SHORT)
    # This finds the few entries that are worth writing out as decimals.
    gaps = abs(array / unit - np.round(array / unit)) * unit
    near = (gaps <= margin * bounds) & (array % 1 > 0)
    distinct, places = np.unique(array[near], return_inverse=True)
    array[near] = rounded(distinct, _SHORT)[places]
    return Noisy(array, np.where(near, EPSILON * abs(array), bounds))


@np.errstate(all="ignore")
def added_up(terms: Sequence[float] | NDArray[Any]) -> float:
    """A sum, which is 0 if its terms cancel but for noise."""
    return float(cleared(float(np.sum(terms)), 2 * EPSILON * float(np.abs(terms).sum())).value)


def _spread(
    function: Callable[..., Number], inputs: Sequence[Noisy], moved: list[int], value: Number
) -> Numbers:
    """How far the result follows the noise of some inputs."""

    def shift(by: float, turn: int) -> Numbers:
        values = [x.value for x in inputs]
        for i in moved:
            push = inputs[i].noise
            if not alone:
                push = push * _direction(np.shape(values[i]), turn + _DIRECTIONS * i)
            values[i] = values[i] + by * push
        return abs(function(*values) - value)  # type: ignore[no-any-return]

    alone = len(moved) == 1 and not np.ndim(inputs[moved[0]].value)
    spread: Numbers = 0.0
    for turn in range(1 if alone else _DIRECTIONS):
        try:  # the smaller side, since a jump just beside the inputs is no noise
            change = np.minimum(shift(_MAGNIFIED, turn), shift(-_MAGNIFIED, turn))
        except Exception:  # on other numbers than its own, an operation may fail in any way
            break
        spread = np.fmax(spread, change / _MAGNIFIED)
    return spread


def _direction(shape: tuple[int, ...], seed: int) -> NDArray[Any]:
    return np.resize(_pattern(seed), shape)


@lru_cache(maxsize=64)
def _pattern(seed: int) -> NDArray[Any]:
    rng, length = np.random.default_rng(seed), 1009
    return np.copysign(rng.uniform(0.3, 1.0, length), rng.normal(size=length))
