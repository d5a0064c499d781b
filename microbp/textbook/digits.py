"""How far a number may lie from the truth, given the digits that it was typed with."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from microbp.textbook.equations import Array


class _Typed(NamedTuple):
    unit: float  # the worth of the last digit: 0.001 for 0.120
    digits: int  # significant digits: 3 for 0.120, and none for 0.000
    whole: bool  # written like 3 or 3.0


def allowances(matrices: Sequence[Sequence[Sequence[str | float]]]) -> list[Array]:
    """Half a unit in the last digit of each number.

    A program that writes JSON turns 0.0000 into 0 or 0.0, and half a unit of that would let any
    small gradient pass. So a whole number is taken to be as precise as the numbers around it.

    >>> allowances([[["0.123", "4.5e-5", "0.678", "0"]]])
    [array([[5.e-04, 5.e-07, 5.e-04, 5.e-04]])]
    """
    typed = [[[_read(str(text)) for text in row] for row in matrix] for matrix in matrices]
    numbers = [number for matrix in typed for row in matrix for number in row]
    usual_unit = statistics.median_high([n.unit for n in numbers if not n.whole] or [0.0])
    most_digits = max(number.digits for number in numbers)

    def unit(number: _Typed) -> float:
        if not number.whole:
            return number.unit
        at_most_digits = number.unit * 10.0 ** (number.digits - most_digits) if number.digits else 0
        return min(number.unit, max(usual_unit, at_most_digits))

    return [np.array([[unit(number) / 2 for number in row] for row in matrix]) for matrix in typed]


def _read(text: str) -> _Typed:
    mantissa, _, exponent = text.lower().partition("e")
    before, _, after = mantissa.partition(".")
    digits = len((before + after).lstrip("-0"))
    if exponent and not digits:  # 0.000e+00: zero has no last significant digit
        return _Typed(unit=1.0, digits=0, whole=True)
    unit = float(f"1e{exponent or 0}") * float(f"1e-{len(after)}")
    return _Typed(unit, digits, whole=not exponent and after in ("", "0"))
