"""Write SVG by hand, for the pictures that need no Graphviz."""

import cmath
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

from microbp.viz.colours import FONT, INK, PAPER

Point = tuple[float, float]

# Advances in ems, rounded up from DejaVu Sans, the widest font that the pictures ask for.
_ADVANCES = {
    **dict.fromkeys(" .,:;·′il", 0.34),
    **dict.fromkeys("()[]frt₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾", 0.42),
    **dict.fromkeys("+−=×∞>CGNOΘw", 0.84),
    **dict.fromkeys("m…⋯→", 1.0),
}
_OTHER_ADVANCE = 0.64


def width_of(text: str, size: float) -> float:
    """The room that a line of numbers and words needs."""
    return size * sum(_ADVANCES.get(character, _OTHER_ADVANCE) for character in text)


class Canvas:
    """Shapes in the order of painting. An attribute `stroke_width` is written stroke-width."""

    def __init__(self) -> None:
        self._elements: list[str] = []

    @contextmanager
    def group(self, name: str, kind: str) -> Iterator[None]:
        """Gather what is added meanwhile under an id and a class, as Graphviz does."""
        self._elements.append(f'<g id="{name}" class="{kind}">')
        yield
        self._elements.append("</g>")

    def box(self, centre: Point, width: float, height: float, **style: object) -> None:
        """Add a rectangle."""
        x, y = centre[0] - width / 2, centre[1] - height / 2
        self._elements.append(_tag("rect", "", x=x, y=y, width=width, height=height, **style))

    def line(self, points: list[Point], **style: object) -> None:
        """Add a line through the points."""
        self._elements.append(_tag("polyline", "", points=_points(points), fill="none", **style))

    def arrowhead(self, start: Point, end: Point, **style: object) -> None:
        """Add a triangle halfway along a line, pointing to its end."""
        back = complex(*start) - complex(*end)
        tip = complex(*end) + back * 0.45
        barbs = (tip + cmath.rect(17, cmath.phase(back) + turn) for turn in (-0.38, 0.38))
        corners = _points([(corner.real, corner.imag) for corner in (tip, *barbs)])
        self._elements.append(_tag("polygon", "", points=corners, **style))

    def text(self, at: Point, words: str, size: int, **style: object) -> None:
        """Add a line of text whose middle is at the height of `at`."""
        style = {"text_anchor": "middle", "fill": INK, **style}
        baseline = at[1] + 0.35 * size
        self._elements.append(_tag("text", words, x=at[0], y=baseline, font_size=size, **style))

    def svg(self, width: float, height: float, description: str) -> str:
        """The finished picture, on white so that it reads on a dark page too."""
        width, height = round(width), round(height)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
                f'width="{width}" height="{height}" font-family="{FONT}" role="img" '
                f'aria-label="{escape(description)}">',
                _tag("rect", "", width=width, height=height, fill=PAPER),
                *self._elements,
                "</svg>\n",
            ]
        )


def _points(points: list[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _tag(name: str, words: str, **attributes: object) -> str:
    written = "".join(
        f' {key.replace("_", "-")}="{round(value, 1) if isinstance(value, float) else value}"'
        for key, value in attributes.items()
    )
    return f"<{name}{written}>{escape(words)}</{name}>" if words else f"<{name}{written}/>"
