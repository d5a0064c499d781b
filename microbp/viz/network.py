"""`draw_network`: the textbook's diagram of a network, with one example's a and δ at each unit."""

from collections.abc import Mapping

from microbp.textbook import Run
from microbp.viz import colours
from microbp.viz.calculator import digits_needed
from microbp.viz.canvas import Canvas, Point, width_of
from microbp.viz.colours import FAINT, INK, LINE, LIT, LIT_PAPER, MUTED, PAPER
from microbp.viz.example import Example, Unit, Weight, pick
from microbp.viz.formula import Formula, equation, indexed
from microbp.viz.numerals import counted, number, within
from microbp.viz.picture import NetworkPicture
from microbp.viz.placement import BIAS_RADIUS, MARGIN, ROW, SLIDE, SMALL, Look, Placement

_FORMULA, _FORMULA_ROW = 18, 25
_NOTES_ROW = 24


def draw_network(
    run: Run,
    example: int = 0,
    focus: tuple[int, int] | None = None,
    *,
    weights: bool = True,
    max_units: int = 6,
    digits: int = 3,
    names: Mapping[Weight, str] | None = None,
) -> NetworkPicture:
    """Draw a network in layers, with a and δ at each unit and the weights on the edges.

    Args:
        run: What `backprop` returned.
        example: The row of X whose numbers are shown, from 0.
        focus: A unit, as `(layer, unit)` with both counted from 1. The edges that feed its δ are
            lit, and its equation is written out with the numbers put in.
        weights: Whether to write the weights on the edges. A deep network is narrower without.
        max_units: A wider layer than this is shortened with an ellipsis.
        digits: The significant digits of each number, 3 or more.
        names: Names for weights, by the `(layer, j, k)` of θ_jk⁽ℓ⁾, such as `{(1, 1, 1): "w1"}`.

    Examples:
        >>> import microbp as bp
        >>> run = bp.backprop(bp.Network.random((3, 4, 2), seed=0), [[1, 2, 3]], [[0, 1]])
        >>> picture = bp.draw_network(run, focus=(2, 1))  # picture.save("slide.svg")
        >>> "δ₁⁽²⁾" in picture.svg
        True
    """
    view = pick(run, example, digits, max_units, names)
    if focus is not None:
        layer, unit = focus = _as_unit(focus, view)
        view.shown[layer] = sorted({*view.shown[layer], unit})
    return NetworkPicture(Diagram(view, focus, weights, SLIDE).slide())


def _as_unit(focus: object, example: Example) -> Unit:
    if not isinstance(focus, tuple | list) or len(focus) != 2:
        raise ValueError(f"focus must be a pair (layer, unit) such as (2, 1), not {focus!r}.")
    layer = within("the layer of focus (layer 1 is the input, with no δ)", focus[0], 2, example.L)
    return layer, within(f"the unit of focus in layer {layer}", focus[1], 1, example.size(layer))


def part(kind: str, *indices: int) -> str:
    """The id of an element of the diagram, by which a lesson lights or rewrites it."""
    return "-".join([kind, *map(str, indices)])


def reading(example: Example, letter: str, layer: int, j: int) -> str:
    """The line "a₁ = 0.593", or its like for δ or y, as a unit shows it."""
    value = (
        example.y(j) if letter == "y" else (example.a if letter == "a" else example.delta)(layer, j)
    )
    return f"{indexed(letter, j).text} = {number(value, example.digits)}"


class Diagram:
    """Paints the edges, then the units over them, then the notes beneath."""

    def __init__(self, example: Example, focus: Unit | None, weights: bool, look: Look) -> None:
        self._example, self._focus, self._weights, self._look = example, focus, weights, look
        self._canvas = Canvas()
        units = [(layer, j) for layer, shown in example.shown.items() for j in shown]
        self._scale = example.scale()
        self._lines = {unit: self._lines_of(*unit) for unit in units}
        self._edges = {
            (layer - 1, j, k): self._label_of(layer - 1, j, k)
            for layer, j in units
            if layer > 1
            for k in [0, *example.shown[layer - 1]]
        }
        labels = self._edges if weights else {}
        self._at = Placement(example, self._lines, labels, look)

    def slide(self) -> str:
        """The diagram with its legend, its cost and the equation of its focus."""
        self._paint()
        bottom = self._notes(self._at.bottom)
        if self._focus:
            bottom = self._recursion(*self._focus, bottom)
        return self._svg(bottom + 6)

    def bare(self) -> tuple[str, list[tuple[float, float]]]:
        """The diagram alone, and the left and right side of each layer."""
        self._paint()
        sides = [(self._at.left(layer), self._at.right(layer)) for layer in self._example.shown]
        return self._svg(self._at.bottom), sides

    def _svg(self, height: float) -> str:
        sizes = "-".join(map(str, self._example.run.network.sizes))
        return self._canvas.svg(self._at.width, height, f"A {sizes} network with its a and δ")

    def _paint(self) -> None:
        if not self._look.columns:  # the page shows only the lit edges, over this faint copy
            for edge in self._edges:
                path, _ = self._at.route(*edge)
                self._canvas.line([path[0], path[-1]], stroke=FAINT)
        for edge in sorted(self._edges, key=self._is_lit):
            with self._canvas.group(part("edge", *edge), "edge"):
                self._edge(*edge)
        for layer, shown in self._example.shown.items():
            self._layer(layer)
            for j in shown:
                with self._canvas.group(part("unit", layer, j), "node"):
                    self._unit(layer, j)
        for j in self._example.shown[self._example.L]:
            self._target(j)

    def _label_of(self, *weight: *Weight) -> str:
        value = number(self._example.theta(*weight), self._example.digits)
        given = self._example.names.get(weight)
        return f"{given} = {value}" if given else value

    def _lines_of(self, layer: int, j: int) -> list[str]:
        return [reading(self._example, letter, layer, j) for letter in "aδ"[:layer]]

    def _is_lit(self, edge: Weight) -> bool:
        return (edge[0], edge[2]) == self._focus

    def _edge(self, layer: int, j: int, k: int) -> None:
        canvas, lit = self._canvas, self._is_lit((layer, j, k))
        path, label = self._at.route(layer, j, k)
        style: dict[str, object] = {"stroke": FAINT if self._focus else LINE, "stroke_width": 1.1}
        if lit:
            style = {"stroke": LIT, "stroke_width": 3}
        if k == 0:
            style["stroke_dasharray"] = "5 3"
        canvas.line(path, **style)
        if self._weights:
            paper = LIT if lit else PAPER
            ink = PAPER if lit else MUTED if self._focus else INK
            canvas.box(label, self._at.label_width[layer], ROW - 1, rx=4, fill=paper)
            canvas.text(label, self._edges[layer, j, k], SMALL, fill=ink)
        if lit:  # δ flows against the direction of the layers
            canvas.arrowhead(path[1], path[0], fill=LIT)

    def _layer(self, layer: int) -> None:
        canvas, example, x = self._canvas, self._example, self._at.x[layer]
        canvas.text((x, 17), f"Layer {layer}", 15, font_weight="bold")
        canvas.text((x, 36), example.function(layer) if layer > 1 else "input", SMALL, fill=MUTED)
        if layer < example.L:
            centre = self._at.centre[layer, 0]
            size = 2 * BIAS_RADIUS
            dashes = {"stroke": LINE, "stroke_width": 1.2, "stroke_dasharray": "5 3"}
            canvas.line([centre, (self._at.right(layer), centre[1])], **dashes)
            canvas.box(centre, size, size, rx=BIAS_RADIUS, fill=PAPER, **dashes)
            canvas.text(centre, "+1", SMALL)
        if layer > 1 and self._weights:
            matrix = indexed("Θ", layer=layer - 1).text
            canvas.text((self._at.label_x(layer - 1), 30), matrix, _FORMULA, fill=MUTED)
        for y, hidden in self._at.gaps[layer]:
            canvas.text((x, y), f"⋮ {hidden:,} more", SMALL, fill=MUTED)

    def _unit(self, layer: int, j: int) -> None:
        canvas, example, lines = self._canvas, self._example, self._lines[layer, j]
        x, y = self._at.centre[layer, j]
        width, height = self._at.unit_width[layer], self._at.unit_height(layer)
        fill = self._scale.colour(example.delta(layer, j)) if layer > 1 else PAPER
        focused = (layer, j) == self._focus
        outline = {"stroke": LIT if focused else MUTED, "stroke_width": 4 if focused else 1.3}
        canvas.box((x, y), width, height, rx=17, fill=fill, **outline)
        for i, (kind, line) in enumerate(zip(("a", "delta"), lines, strict=False)):
            at = x, y + (self._look.text + 5) * (i - (len(lines) - 1) / 2)
            canvas.text(
                at, line, self._look.text, id=part(kind, layer, j), fill=colours.ink_on(fill)
            )

    def _target(self, j: int) -> None:
        example = self._example
        x, y = self._at.centre[example.L, j]
        below = x, y + self._at.unit_height(example.L) / 2 + self._look.target / 2 + 1
        text = reading(example, "y", example.L, j)
        lit = (example.L, j) == self._focus
        style = {"fill": LIT, "font_weight": "bold"} if lit else {"fill": MUTED}
        self._canvas.text(below, text, SMALL, id=part("y", j), **style)

    def _notes(self, top: float) -> float:
        """The colour legend, and which example this is."""
        canvas, example = self._canvas, self._example
        x, y = float(MARGIN), top + _NOTES_ROW / 2
        canvas.text((x, y), "δ = ∂C/∂z", SMALL, text_anchor="start", fill=MUTED)
        x += width_of("δ = ∂C/∂z ", SMALL) + 6
        for caption, fill in self._scale.legend():
            width = width_of(caption, SMALL) + 16
            if x + width > self._at.width:
                x, y = MARGIN, y + _NOTES_ROW
            canvas.box((x + width / 2, y), width, 20, fill=fill, stroke=FAINT)
            canvas.text((x + width / 2, y), caption, SMALL, fill=colours.ink_on(fill))
            x += width
        rows = len(example.run.X)
        which = f"row {example.row:,} of {counted(rows, 'example')}, " * (rows > 1)
        note = f"{which}cost C = {number(example.cost(), example.digits)}"
        if x + width_of(note, SMALL) + 2 * MARGIN > self._at.width:
            y += _NOTES_ROW
        at = self._at.width - MARGIN, y
        canvas.text(at, note, SMALL, text_anchor="end", fill=MUTED)
        return y + _NOTES_ROW / 2

    def _recursion(self, layer: int, j: int, top: float) -> float:
        """The focused δ, written out."""
        example, delta = self._example, indexed("δ", j, layer=layer)
        results = [(example.delta(layer, j), way) for way in example.ways_to_delta(layer, j)]
        example = example.working_to(digits_needed(results, example.digits) or 0)
        symbols, *numbers = example.delta_rule(layer, j)
        left = MARGIN + 14 + width_of(delta.text + " ", _FORMULA)
        room = self._at.width - left - 2 * MARGIN
        worked = equation(*numbers, example.literal(example.delta(layer, j)))
        lines = [*_wrapped("=", symbols, room), *_wrapped("=", worked, room)]
        if example.uses_slope(layer):
            lines += _wrapped("where", equation(*example.slope_rule(layer, j)), room)
        height = len(lines) * _FORMULA_ROW + 10
        centre: Point = self._at.width / 2, top + 4 + height / 2
        self._canvas.box(centre, self._at.width - 2 * MARGIN, height, rx=10, fill=LIT_PAPER)
        y = top + 9 + _FORMULA_ROW / 2
        self._canvas.text((left - 6, y), delta.text, _FORMULA, text_anchor="end", fill=LIT)
        for i, line in enumerate(lines):
            self._canvas.text((left, y + i * _FORMULA_ROW), line, _FORMULA, text_anchor="start")
        return top + 4 + height


def _wrapped(opening: str, formula: Formula, room: float) -> list[str]:
    """Break a formula into lines that fit."""
    first, *pieces = formula.terms()
    lines = [f"{opening} {first}"]
    for piece in pieces:
        if width_of(f"{lines[-1]} {piece}", _FORMULA) <= room:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines
