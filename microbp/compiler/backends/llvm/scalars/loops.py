"""Find where a program repeats itself, as it does wherever the traced function had a loop.

Rolled up again, such code is built in a fraction of the time, and fits the instruction cache.
"""

from collections.abc import Iterator
from typing import NamedTuple

_LONGEST = 6000  # instructions in a loop's body
_WINDOW = 24  # instructions that must recur for a period to be tried
_TRIES = 200
_FEWEST_REPEATS = 4


class Stretch(NamedTuple):
    """Instructions from `start` that form `repeats` rounds of `period` each."""

    start: int
    period: int
    repeats: int


def stretches(text: str, shortest: int = _WINDOW) -> Iterator[Stretch]:
    """Cover a text with one character for each instruction by loops and straight runs."""
    covered = at = 0
    while at < len(text):
        loop = _best_loop(text, at, shortest)
        if loop is None:
            at += _WINDOW
            continue
        if covered < at:
            yield Stretch(covered, at - covered, 1)
        yield loop
        covered = at = at + loop.period * loop.repeats
    if covered < len(text):
        yield Stretch(covered, len(text) - covered, 1)


def _best_loop(text: str, start: int, shortest: int) -> Stretch | None:
    window, at = text[start : start + _WINDOW], start + shortest
    best, most_saved = None, 0
    for _ in range(_TRIES):
        at = text.find(window, at, start + _LONGEST + _WINDOW)
        if at < 0:
            break
        body, period, repeats = text[start:at], at - start, 1
        while text.startswith(body, start + repeats * period):
            repeats += 1
        if repeats >= _FEWEST_REPEATS and (repeats - 1) * period > most_saved:
            best, most_saved = Stretch(start, period, repeats), (repeats - 1) * period
        # A longer period that ends inside this run would only find the same run again.
        at = max(at + 1, start + (repeats - 1) * period)
    return best
