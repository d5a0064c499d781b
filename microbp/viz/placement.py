"""Where the units, the edges and their labels go in the diagram of a network.

The weights into a unit stand in a column just before it, in the order of their sources, so that
the column reads as that unit's row of Θ. Each edge runs level through its own weight. No two labels
can meet, and no label lies across another's edge.
"""

from collections.abc import Mapping

from microbp.viz.canvas import Point, width_of
from microbp.viz.example import Example, Unit

TEXT, SMALL = 15, 13  # font sizes
MARGIN, ROW, BIAS_RADIUS = 14, 17, 16

_TOP, _LOWEST = 50, 290  # where the columns start, and their least height
_BIAS_ROOM, _ELLIPSIS_ROOM, _TARGET_ROOM = 38, 24, 36
_FAN = 20  # from a weight to its unit
_SHORTEST_RUN, _LONGEST_RUN = 64, 220  # from a unit to the weights that it feeds
_LOOSEST = 1.9  # how far a short column may be spread out


class Placement:
    """Positions for the given lines of each unit, and labels of each edge (layer, j, k)."""

    def __init__(
        self,
        example: Example,
        lines: Mapping[Unit, list[str]],
        labels: Mapping[tuple[int, int, int], str],
        width: float,
    ) -> None:
        self._example, self._labelled = example, bool(labels)
        self.unit_width = dict.fromkeys(example.shown, 84.0)
        self.label_width = dict.fromkeys(example.shown, 0.0)
        for (layer, _), texts in lines.items():
            widest = max(width_of(text, TEXT) for text in texts)
            self.unit_width[layer] = max(self.unit_width[layer], widest + 20)
        for (layer, _, _), text in labels.items():
            self.label_width[layer] = max(self.label_width[layer], width_of(text, SMALL) + 8)

        self.x: dict[int, float] = {}
        self.width = self._place_columns(width)
        self.centre: dict[Unit, Point] = {}
        self.gaps: dict[int, list[tuple[float, int]]] = {}  # each ellipsis, and the units it hides
        height = max(_LOWEST, *(sum(self._rooms(layer).values()) for layer in example.shown))
        for layer in example.shown:
            self._place_units(layer, height)
        self.bottom = _TOP + height + 8

    def unit_height(self, layer: int) -> float:
        """An input has one line of text, and other units two."""
        return 34 if layer == 1 else 48

    def label_x(self, layer: int) -> float:
        """The middle of the weights that lead out of a layer."""
        return self._left(layer + 1) - _FAN - self.label_width[layer] / 2

    def route(self, layer: int, j: int, k: int) -> tuple[Point, Point, Point]:
        """The start, the label and the end of the edge from unit k of a layer to j of the next."""
        sources = [0, *self._example.shown[layer]]
        offset = sources.index(k) - (len(sources) - 1) / 2
        x, y = self.centre[layer, k]
        start = x + self.unit_width[layer] / 2, y
        level = self.centre[layer + 1, j][1]
        end = self._left(layer + 1) + 2, level + offset * 16 / len(sources)
        return start, (self.label_x(layer), level + offset * ROW), end

    def _left(self, layer: int) -> float:
        return self.x[layer] - self.unit_width[layer] / 2

    def _place_columns(self, wanted: float) -> float:
        gaps = self._example.L - 1
        fixed = sum(self.unit_width.values()) + sum(self.label_width.values()) + 2 * MARGIN
        fan = _FAN if self._labelled else -_FAN
        run = min(max((wanted - fixed) / gaps - fan, _SHORTEST_RUN), _LONGEST_RUN)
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
        room = self.unit_height(layer) + (_TARGET_ROOM if layer == example.L else 12)
        if layer > 1 and self._labelled:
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
                self.centre[layer, j], last = (self.x[layer], middle), j
            y += stretch * room
