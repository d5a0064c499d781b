"""Plan few passes for a sparse Jacobian: rows that share no column can share a seed.

A column that meets many rows would give each of them a colour of its own. So the fullest columns
are left to forward passes, in which columns that share no row share a seed.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from microbp.transforms.jacobian.passes import Integers

_TRANSPOSING = 2  # what a forward pass needs first, counted in passes


class Plan(NamedTuple):
    """The entries, in the order of their rows, and the seed of each row and column (−1: none)."""

    rows: Integers
    columns: Integers
    row_seeds: Integers
    column_seeds: Integers


@lru_cache(maxsize=2)  # a solver asks for the same pattern at every step
def plan_for(keys: bytes, height: int, width: int, may_go_forward: bool) -> Plan:
    """`keys` holds the sorted integers `column * height + row`."""
    columns, rows = np.divmod(np.frombuffer(keys, np.int64), max(height, 1))
    fullness = np.bincount(columns, minlength=width)[columns]
    ahead = fullness > (_best_limit(rows, fullness) if may_go_forward else height)
    column_seeds = _colours(columns[ahead], rows[ahead], width, height)
    order = np.argsort(rows, kind="stable")
    rows, columns, back = rows[order], columns[order], ~ahead[order]
    return Plan(rows, columns, _colours(rows[back], columns[back], height, width), column_seeds)


def _best_limit(rows: Integers, fullness: Integers) -> int:
    """How full a column may be and still be left to the reverse passes."""

    def fewest_passes(limit: int) -> int:
        ahead = fullness > limit
        forward = _TRANSPOSING + np.bincount(rows[ahead]).max() if ahead.any() else 0
        return int(forward + fullness[~ahead].max(initial=0))

    fullest = int(fullness.max(initial=0))
    return min([*(fullest >> k for k in range(fullest.bit_length())), 0], key=fewest_passes)


def _colours(lines: Integers, crossings: Integers, count: int, across: int) -> Integers:
    """Give each line the first colour that none of its crossings has met. `lines` is sorted."""
    met = [0] * across  # a bit for each colour
    colours = [-1] * count
    places = crossings.tolist()
    bounds = np.searchsorted(lines, np.arange(count + 1)).tolist()
    for line, (start, stop) in enumerate(pairwise(bounds)):
        if mine := places[start:stop]:
            taken = 0
            for k in mine:
                taken |= met[k]
            bit = ~taken & (taken + 1)
            colours[line] = bit.bit_length() - 1
            for k in mine:
                met[k] |= bit
    return np.array(colours, np.int64)
