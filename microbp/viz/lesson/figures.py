"""The picture beside a lesson, in several views, of which the page shows the first that fits.

A graph has its natural layout, then narrower ones, and then a table of its nodes. In each, a node
has the id n3, its two numbers n3-value and n3-grad, and the number on an edge n3e0-slope.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from typing import NamedTuple
from xml.etree import ElementTree

from microbp.viz import dot
from microbp.viz.dot import Drawing
from microbp.viz.example import Example
from microbp.viz.lesson.network_forward import COST, cost_reading
from microbp.viz.network import Diagram
from microbp.viz.placement import LESSON, SMALL_LESSON
from microbp.viz.render import HOW_TO_INSTALL, can_render, render

_MOST_DRAWN = 120  # boxes
_ABREAST = (5, 4, 3, 2.5)  # boxes to a rank, in the narrower layouts
_CONSTANT = 0.4  # of a box's width
_NARROW_ENOUGH, _WORTH_KEEPING = 420, 0.93  # points, and a share of the last layout's width
_SVG = "{http://www.w3.org/2000/svg}"


class View(NamedTuple):
    """One way to show the picture. The page may show only some of its `columns` at a time."""

    name: str
    markup: str
    columns: list[tuple[float, float]] | None = None


class Figure(NamedTuple):
    """The views, what their colours stand for, and HTML to go beneath them."""

    views: list[View]
    coloured: str
    caption: str


def of_network(example: Example) -> Figure:
    """The diagram with all its weights, and with those alone that are lit."""
    looks = {"Weights": LESSON, "Compact": SMALL_LESSON}
    views = [View(name, *Diagram(example, None, True, look).bare()) for name, look in looks.items()]
    return Figure(views, "δ", f'<span id="{COST}">{cost_reading(example)}</span>')


def of_graph(drawing: Drawing, texts: dict[str, str]) -> Figure:
    """`texts` has what each part reads in the end, and for each box how it was computed."""
    views, caption = [], ""
    if len(drawing.boxes) > _MOST_DRAWN:
        caption = "The graph is too large to draw, so its nodes are listed."
    elif not can_render():
        caption = f"To see this as a graph needs Graphviz: {HOW_TO_INSTALL}."
    else:
        views = [View("Graph", svg) for svg in _layouts(drawing, texts)]
    edges = '<span class="of-edges">on an edge: local derivative</span>'
    return Figure([*views, View("Table", _table(drawing, texts, caption))], "grad", edges)


def _layouts(drawing: Drawing, texts: dict[str, str]) -> Iterator[str]:
    narrowest = float("inf")
    for abreast in (None, *_ABREAST):
        laid_out = _narrowed(drawing, abreast) if abreast else drawing
        root = ElementTree.fromstring(render(dot.source(laid_out, "TB", bare=True), "svg"))
        width = float(root.attrib["viewBox"].split()[2])
        if width < _WORTH_KEEPING * narrowest or width <= _NARROW_ENOUGH:
            yield _marked(root, drawing, texts)
            narrowest = width
        if narrowest <= _NARROW_ENOUGH:
            return


def _tails(drawing: Drawing) -> dict[str, list[str]]:
    """The inputs of each operation, in the order of computing."""
    tails: dict[str, list[str]] = {}
    for arrow in drawing.arrows:
        tails.setdefault(arrow.head, []).append(arrow.tail)
    return tails


def _narrowed(drawing: Drawing, abreast: float) -> Drawing:
    """Move each operation down until it, and the inputs that it is first to use, have room."""
    widths = {box.id: _CONSTANT if box.kind == "constant" else 1 for box in drawing.boxes}
    ranks: dict[str, int] = {}
    taken: dict[int, float] = defaultdict(float)
    for head, sources in _tails(drawing).items():
        new = {tail for tail in sources if tail not in ranks}
        room = sum(widths[tail] for tail in new)
        rank = 1 + max(ranks.get(tail, 0) for tail in sources)
        while taken[rank] + 1 > abreast or (new and 0 < taken[rank - 1] > abreast - room):
            rank += 1
        ranks |= {head: rank, **dict.fromkeys(new, rank - 1)}
        taken[rank] += 1
        taken[rank - 1] += room
    arrows = [replace(a, span=ranks[a.head] - ranks[a.tail]) for a in drawing.arrows]
    return replace(drawing, arrows=arrows)


def _marked(root: ElementTree.Element, drawing: Drawing, finished: dict[str, str]) -> str:
    """Give the numbers their ids."""
    boxes = {box.id: box for box in drawing.boxes}
    for group in root.iter(f"{_SVG}g"):
        for title in group.findall(f"{_SVG}title"):  # a tooltip that would only show the id
            group.remove(title)
        name, texts = group.get("id", ""), group.findall(f"{_SVG}text")
        if group.get("class") == "edge" and texts:
            texts[0].set("id", f"{name}-slope")
        elif box := boxes.get(name):
            outline = group[0].get("points") or group[0].get("d") or ""
            xs = [float(xy.split(",")[0]) for xy in outline.replace("C", " ").lstrip("M").split()]
            for text, line in zip(reversed(texts), reversed(box.lines), strict=False):
                if box.label:  # its lines will change in length, so they are centred
                    middle = f"{(min(xs) + max(xs)) / 2:.1f}"
                    text.attrib |= {"id": _part(name, line), "text-anchor": "middle", "x": middle}
                    text.text = finished.get(_part(name, line), line)
    for element in root.iter():  # inside HTML, SVG needs no namespace
        element.tag = element.tag.removeprefix(_SVG)
    root.attrib |= {"role": "img", "aria-label": "The graph, with its values and adjoints"}
    return ElementTree.tostring(root, encoding="unicode")


def _part(box: str, line: str) -> str:
    return f"{box}-{line.partition(' ')[0]}"


def _table(drawing: Drawing, texts: dict[str, str], caption: str) -> str:
    """Each input stands just before the operation that is first to use it."""
    boxes = {box.id: box for box in drawing.boxes if box.label}
    order = [box for head, tails in _tails(drawing).items() for box in (*tails, head)]
    rows = []
    for box in (boxes[name] for name in dict.fromkeys([*order, *boxes]) if name in boxes):
        made = f" = {texts[box.id]}" if box.id in texts else ""
        parts = {_part(box.id, line): line for line in box.lines}
        cells = "".join(
            f'<td><span id="{part}">{escape(texts.get(part, line))}</span></td>'
            for part, line in parts.items()
        )
        head = f"<th><strong>{escape(box.label)}</strong>{escape(made)}</th>"
        rows.append(f'<tr id="{box.id}">{head}{cells}{"<td></td>" * (2 - len(box.lines))}</tr>')
    body = "\n".join(rows)
    return f"<table><caption>{escape(caption)}</caption>\n{body}\n</table>"
