"""Where the units, the edges and their labels go in the diagram of a network.

The weights into a unit stand in a column just before it, in the order of their sources, so that
the column reads as that unit's row of Θ. Each edge runs level through its own weight. No two labels
can meet, and no label lies across another's edge.

A lesson on a small screen has no room for those columns. There a weight stands halfway along its
edge, and is shown only while the edge is lit.
"""

from collections.abc import Mapping
from typing import NamedTuple

from microbp.viz.canvas import Point, width_of
from microbp.viz.example import Example, Unit, Weight

SMALL = 13  # a font size
MARGIN, ROW, BIAS_RADIUS = 14, 17, 16

_TOP = 50  # where the columns start
_BIAS_ROOM, _ELLIPSIS_ROOM = 38, 24
_FAN = 20  # from a weight to its unit
_LONGEST_RUN = 220  # from a unit to the weights that it feeds
_LOOSEST = 1.9  # how far a short column may be spread out


class Look(NamedTuple):
    """The sizes that suit a slide, or the pane beside a lesson."""

    width: int  # to fill, if the network needs less
    height: int  # the same, for the columns
    text: int  # the font size inside a unit
    padding: int  # of a unit
    gap: int  # between units
    run: int  # the least, from a unit to the weights that it feeds
    target: int = 24  # the room for y under an output
    columns: bool = True  # whether the weights stand in columns


SLIDE = Look(width=960, height=290, text=15, padding=20, gap=12, run=64)
LESSON = Look(width=640, height=250, text=SMALL, padding=14, gap=12, run=48)
SMALL_LESSON = Look(
    width=0, height=220, text=SMALL, padding=14, gap=3, run=56, target=16, columns=False
)


class Placement:
    """Positions for the given lines of each unit, and labels of each edge (layer, j, k)."""

    def __init__(
        self,
        example: Example,
        lines: Mapping[Unit, list[str]],
        labels: Mapping[Weight, str],
        look: Look,
    ) -> None:
        self._example, self._look = example, look
        self.in_columns = bool(labels) and look.columns
        self.unit_width = dict.fromkeys(example.shown, 5.6 * look.text)
        self.label_width = dict.fromkeys(example.shown, 0.0)
        for (layer, _), texts in lines.items():
            widest = max(width_of(text, look.text) for text in texts)
            self.unit_width[layer] = max(self.unit_width[layer], widest + look.padding)
        for (layer, _, _), text in labels.items():
            self.label_width[layer] = max(self.label_width[layer], width_of(text, SMALL) + 8)

        self.x: dict[int, float] = {}
        self.width = self._place_columns()
        self.centre: dict[Unit, Point] = {}
        self.gaps: dict[int, list[tuple[float, int]]] = {}  # each ellipsis, and the units it hides
        height = max(look.height, *(sum(self._rooms(layer).values()) for layer in example.shown))
        for layer in example.shown:
            self._place_units(layer, height)
        self.bottom = _TOP + height + 8

    def unit_height(self, layer: int) -> float:
        """An input has one line of text, and other units two."""
        return (
            (self._look.text + 5) * min(layer, 2) + self._look.padding - (6 if layer == 1 else 12)
        )

    def label_x(self, layer: int) -> float:
        """The middle of the weights that lead out of a layer."""
        if not self.in_columns:
            return (self.right(layer) + self.left(layer + 1)) / 2
        return self.left(layer + 1) - _FAN - self.label_width[layer] / 2

    def route(self, layer: int, j: int, k: int) -> tuple[list[Point], Point]:
        """The points and the label of the edge from unit k of a layer to j of the next."""
        sources = [0, *self._example.shown[layer]]
        offset = sources.index(k) - (len(sources) - 1) / 2
        start = self.right(layer), self.centre[layer, k][1]
        level = self.centre[layer + 1, j][1]
        end = self.left(layer + 1) + 2, level + offset * 16 / len(sources)
        y = level + offset * ROW if self.in_columns else (start[1] + end[1]) / 2
        x, half = self.label_x(layer), self.label_width[layer] / 2
        return [start, *[(x - half, y), (x + half, y)] * (half > 0), end], (x, y)

    def left(self, layer: int) -> float:
        """The left side of a layer's units."""
        return self.x[layer] - self.unit_width[layer] / 2

    def right(self, layer: int) -> float:
        """The right side of a layer's units."""
        return self.x[layer] + self.unit_width[layer] / 2

    def _place_columns(self) -> float:
        gaps, wanted = self._example.L - 1, self._look.width
        fixed = sum(self.unit_width.values()) + sum(self.label_width.values()) + 2 * MARGIN
        fan = _FAN if self.in_columns else -_FAN
        run = min(max((wanted - fixed) / gaps - fan, self._look.run), _LONGEST_RUN)
        needed = fixed + gaps * (run + fan)
        width = max(needed, wanted)
        left = MARGIN + (width - needed) / 2
        for layer, unit_width in self.unit_width.items():
            self.x[layer] = left + unit_width / 2
            left += unit_width + run + self.label_width[layer] + fan
        return width

    def _rooms(self, layer: int) -> dict[int, float]:
        """The height needed by each unit, and by the ellipsis before unit j under the key −j."""
        example = self._example
        room = self.unit_height(layer) + self._look.gap + self._look.target * (layer == example.L)
        if layer > 1 and self.in_columns:
            room = max(room, ROW * (len(example.shown[layer - 1]) + 1) + 9)
        rooms: dict[int, float] = {0: _BIAS_ROOM} if layer < example.L else {}
        for j in example.shown[layer]:
            if j > 1 and j - 1 not in example.shown[layer]:
                rooms[-j] = _ELLIPSIS_ROOM
            rooms[j] = room
        return rooms

    def _place_units(self, layer: int, height: float) -> None:
        rooms = self._rooms(layer)
        needed = sum(rooms.values())
        stretch = min(height / needed, _LOOSEST)
        y, last = _TOP + (height - stretch * needed) / 2, 0
        self.gaps[layer] = []
        for j, room in rooms.items():
            middle = y + stretch * room / 2
            if j < 0:
                self.gaps[layer].append((middle, -j - last - 1))
            else:
                if layer == self._example.L and not self._look.columns:
                    middle -= self._look.target / 2
                self.centre[layer, j], last = (self.x[layer], middle), j
            y += stretch * room
