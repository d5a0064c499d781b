"""The formula that native code runs for a search among sorted knots."""

import math

from microbp.engine.op import Number
from microbp.engine.table import where

_MOST_KNOTS = 256  # it compares with each


def knots_up_to(x: Number, knots: Number) -> Number:
    """`np.searchsorted(knots, x, "right")`, or NaN if the knots do not ascend."""
    if knots.ndim != 1 or not 1 < len(knots) <= _MOST_KNOTS:
        return NotImplemented
    beyond = (knots.reshape(-1, *[1] * x.ndim) > x).sum(0)
    ascends = (knots[1:] >= knots[:-1]).sum() == len(knots) - 1
    return where(ascends, float(len(knots)), math.nan) - beyond
