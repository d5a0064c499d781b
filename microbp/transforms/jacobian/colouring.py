"""Greedy bidirectional colouring of a sparse Jacobian: rows that share no column share a seed.

A column that meets many rows would give each of them a colour of its own. So the densest columns
are left to forward passes, in which columns that share no row share a seed.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from microbp.transforms.jacobian.passes import Integers

_TRANSPOSING = 2  # what a forward pass needs first, counted in passes


class Colouring(NamedTuple):
    """The entries, in the order of their rows, and the seed of each row and column (−1: none)."""

    rows: Integers
    columns: Integers
    row_seeds: Integers
    column_seeds: Integers


@lru_cache(maxsize=2)  # a solver asks for the same pattern at every step
def colouring_for(keys: bytes, height: int, width: int, may_go_forward: bool) -> Colouring:
    """`keys` holds the sorted integers `column * height + row`."""
    columns, rows = np.divmod(np.frombuffer(keys, np.int64), max(height, 1))
    degree = np.bincount(columns, minlength=width)[columns]
    is_forward = degree > (_best_limit(rows, degree) if may_go_forward else height)
    column_seeds = _colours(columns[is_forward], rows[is_forward], width, height)
    order = np.argsort(rows, kind="stable")
    rows, columns, back = rows[order], columns[order], ~is_forward[order]
    return Colouring(
        rows, columns, _colours(rows[back], columns[back], height, width), column_seeds
    )


def _best_limit(rows: Integers, degree: Integers) -> int:
    """How full a column may be and still be left to the reverse passes."""

    def fewest_passes(limit: int) -> int:
        is_forward = degree > limit
        forward = _TRANSPOSING + np.bincount(rows[is_forward]).max() if is_forward.any() else 0
        return int(forward + degree[~is_forward].max(initial=0))

    densest = int(degree.max(initial=0))
    return min([*(densest >> k for k in range(densest.bit_length())), 0], key=fewest_passes)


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
