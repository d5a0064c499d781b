"""The palette, and the scale that turns a gradient into a colour.

Blue against orange survives the common kinds of colour blindness. Size is told by lightness, and
NaN and ∞ by black, which need no colour vision at all.
"""

import math
from collections.abc import Iterable

import numpy as np

from microbp.viz.numerals import Numbers, number

FONT = "DejaVu Sans,Verdana,Helvetica,Arial,sans-serif"
INK, MUTED, LINE, FAINT, PAPER = "#1b1f24", "#555e68", "#8b949e", "#d0d7de", "#ffffff"
LIT, LIT_PAPER = "#6a1b9a", "#f3e8fa"
ALARM, ALARM_INK = "#000000", "#ffe14d"

_BLUE, _ORANGE = (77, 163, 230), (245, 150, 40)
_PALEST = 0.16


def leading(gradient: Numbers) -> float:
    """The entry that colours an array: a NaN if it has one, else the largest in size."""
    entries = np.ravel(gradient)
    return float(entries[np.argmax(np.abs(entries))]) if entries.size else 0.0


class Scale:
    """Colours for the gradients of one picture, on a logarithmic scale that just spans them."""

    def __init__(self, gradients: Iterable[Numbers]) -> None:
        sizes = [abs(leading(gradient)) for gradient in gradients]
        self._has_alarm = not all(map(math.isfinite, sizes))
        sizes = [size for size in sizes if 0 < size < math.inf]
        self._largest, self._smallest = max(sizes, default=0.0), min(sizes, default=0.0)

    def colour(self, gradient: Numbers) -> str:
        """The fill for a gradient."""
        x = leading(gradient)
        if not math.isfinite(x):
            return ALARM
        if x == 0:
            return PAPER
        depth = 1.0
        if self._smallest < self._largest:
            top = math.log10(self._largest)
            decades = max(top - math.log10(self._smallest), 1.0)
            depth = min(max(1 - (top - math.log10(abs(x))) / decades, 0.0), 1.0)
        share = _PALEST + (1 - _PALEST) * depth
        channels = (round(255 + share * (full - 255)) for full in (_ORANGE if x > 0 else _BLUE))
        return "#" + "".join(f"{channel:02x}" for channel in channels)

    def legend(self) -> list[tuple[str, str]]:
        """Captions and their fills, from the most negative to the most positive."""
        sizes = {number(size, 3): size for size in (self._smallest, self._largest) if size}
        marks = sorted([0.0, *sizes.values(), *(-size for size in sizes.values())])
        entries = [("+" * (x > 0) + number(x, 3), self.colour(x)) for x in marks]
        return entries + [("NaN or ∞", ALARM)] * self._has_alarm


def ink_on(fill: str) -> str:
    """The colour of text on a fill."""
    return ALARM_INK if fill == ALARM else INK
