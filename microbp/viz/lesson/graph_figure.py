"""The picture beside a node's lesson: its graph or, failing that, a table of its nodes.

Either way, a node has the id n3 and its two numbers n3-value and n3-grad.
"""

from html import escape
from xml.etree import ElementTree

from microbp.viz import dot
from microbp.viz.dot import Drawing
from microbp.viz.lesson.steps import Step
from microbp.viz.render import HOW_TO_INSTALL, can_render, render

MOST_DRAWN = 200  # boxes

_SVG = "{http://www.w3.org/2000/svg}"


def make_room(drawing: Drawing, steps: list[Step]) -> None:
    """Give each line that the steps rewrite the longest of its texts, for Graphviz to lay out."""
    longest: dict[str, str] = {}
    for step in steps:
        for part, text in step.writes.items():
            longest[part] = max(longest.get(part, ""), text, key=len)
    for box in drawing.boxes:
        box.lines = [longest.get(_part(box.id, line), line) for line in box.lines]


def figure(drawing: Drawing) -> str:
    """HTML for the picture."""
    if len(drawing.boxes) > MOST_DRAWN:
        return _table(drawing, "The graph is too large to draw, so its nodes are listed.")
    if not can_render():
        return _table(drawing, f"To see this as a graph needs Graphviz: {HOW_TO_INSTALL}.")
    root = ElementTree.fromstring(render(dot.source(drawing, "TB"), "svg"))
    boxes = {box.id: box for box in drawing.boxes}
    for group in root.iter(f"{_SVG}g"):
        for title in group.findall(f"{_SVG}title"):  # a tooltip that would only show the id
            group.remove(title)
        if box := boxes.get(group.get("id", "")):
            _mark_lines(group, box)
    for element in root.iter():  # inside HTML, SVG needs no namespace
        element.tag = element.tag.removeprefix(_SVG)
    root.attrib |= {"role": "img", "aria-label": "The graph, with its values and adjoints"}
    return ElementTree.tostring(root, encoding="unicode")


def _part(box: str, line: str) -> str:
    return f"{box}-{line.partition(' ')[0]}"


def _mark_lines(group: ElementTree.Element, box: dot.Box) -> None:
    """Give the value and the gradient their ids, and centre them, as their lengths will change."""
    outline = group[0].get("points") or group[0].get("d") or ""
    xs = [float(point.split(",")[0]) for point in outline.replace("C", " ").lstrip("M").split()]
    texts = group.findall(f"{_SVG}text")
    for text, line in zip(reversed(texts), reversed(box.lines), strict=False):
        if line.startswith(("value ", "grad ")):
            middle = f"{(min(xs) + max(xs)) / 2:.1f}"
            text.attrib |= {"id": _part(box.id, line), "text-anchor": "middle", "x": middle}


def _table(drawing: Drawing, caption: str) -> str:
    rows = []
    for box in drawing.boxes:
        if box.label:
            cells = [f"<th>{escape(box.label)}</th><td>{escape(box.operation)}</td>"] + [
                f'<td id="{_part(box.id, line)}">{escape(line)}</td>'
                for line in box.lines
                if not line.startswith("shape")
            ]
            rows.append(f'<tr id="{box.id}">{"".join(cells)}</tr>')
    body = "\n".join(rows)
    return f"<div><table><caption>{escape(caption)}</caption>\n{body}\n</table></div>"
