"""Write numbers, arrays and indices for people to read."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp.textbook.inputs import as_count

Numbers = float | NDArray[Any]

DIGITS = 4
_FEWEST_DIGITS, MOST_DIGITS = 3, 17
_MOST_ENTRIES, _ENTRIES_A_LINE = 6, 3
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_RAISED = str.maketrans("0123456789()−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾⁻")


def within(name: str, given: object, least: int, most: int) -> int:
    """Return the option called `name` as an int, or say which values it takes."""
    if isinstance(given, int | np.integer) and not least <= given <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {given}.")
    return as_count(name, given, least)


def as_digits(given: object) -> int:
    """Return the `digits` option of a picture."""
    return within("digits", given, _FEWEST_DIGITS, MOST_DIGITS)


def number(x: float, digits: int = DIGITS) -> str:
    """Round to significant digits. Trailing zeros are dropped only where the rest is exact.

    >>> number(0.5), number(0.50001), number(-0.000043857), number(float("inf"))
    ('0.5', '0.5000', '−4.386e−5', '∞')
    """
    if math.isnan(x):
        return "NaN"
    if math.isinf(x):
        return "∞" if x > 0 else "−∞"
    x = float(x) + 0.0  # −0 becomes 0
    text = f"{x:.{digits}g}"
    if float(text) != x:
        text = f"{x:#.{digits}g}"
    mantissa, _, exponent = text.partition("e")
    text = mantissa.rstrip(".") + (f"e{int(exponent)}" if exponent else "")
    return text.replace("-", "−")


def rounded(x: Numbers, digits: int) -> Any:
    """What a reader copies into a calculator: the number, or each entry, as it is shown."""
    if isinstance(x, np.ndarray):
        return np.reshape([rounded(entry, digits) for entry in x.flat], x.shape)
    return float(f"{x:.{digits}g}")


def shown_whole(x: Numbers) -> bool:
    """Whether every entry is written out."""
    return np.size(x) <= _MOST_ENTRIES


def summary(x: Numbers, digits: int = DIGITS) -> list[str]:
    """Describe a number or an array in a line or a few: a small one in full, else by its range.

    >>> summary(np.array([[1.0, 2.0], [3.0, 4.0]]))
    ['[[1, 2],', '[3, 4]]']
    >>> summary(np.array([*range(9), np.nan]))
    ['0 … 8', 'mean 4', '1 NaN']
    """
    array = np.asarray(x, dtype=float)
    if array.size == 0:
        return ["[]"]
    if shown_whole(array):
        return _entries(array, digits).split("\n")
    finite = array[np.isfinite(array)]
    facts = []
    if finite.size and finite.min() == finite.max():
        count = "all" if finite.size == array.size else f"{finite.size:,} of"
        facts.append(f"{count} {number(finite[0], digits)}")
    elif finite.size:
        with np.errstate(all="ignore"):
            mean = finite.mean()
            if not np.isfinite(mean):  # the sum overflowed
                mean = (finite / finite.size).sum()
        facts.append(f"{number(finite.min(), digits)} … {number(finite.max(), digits)}")
        facts.append(f"mean {number(mean, digits)}")
    for name, found in ("NaN", np.isnan), ("∞", np.isposinf), ("−∞", np.isneginf):
        if how_many := np.count_nonzero(found(array)):
            facts.append(f"{how_many:,} {name}")
    return facts


def _entries(array: NDArray[Any], digits: int) -> str:
    if array.ndim == 0:
        return number(float(array), digits)
    parts = [_entries(part, digits) for part in array]
    each = max(_ENTRIES_A_LINE // array[0].size, 1)
    return (
        "[" + ",\n".join(", ".join(parts[i : i + each]) for i in range(0, len(parts), each)) + "]"
    )


def brief(x: Numbers, digits: int = DIGITS) -> str:
    """The summary on one line, in brackets if it is not the entries themselves."""
    lines = summary(x, digits)
    return " ".join(lines) if shown_whole(x) else f"[{', '.join(lines)}]"


def lowered(text: object) -> str:
    """Write digits as a subscript."""
    return str(text).translate(_LOWERED)


def raised(text: object) -> str:
    """Write digits, signs and brackets as a superscript."""
    return str(text).translate(_RAISED)


def counted(count: int, noun: str) -> str:
    """Write "1 node" or "2,000 nodes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
