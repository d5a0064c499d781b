"""`draw`: the graph behind a node, with its values, gradients and local derivatives."""

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.arrays.steps import parents, step_of
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.textbook.inputs import as_count, one_of
from microbp.viz import dot
from microbp.viz.colours import ALARM, Scale
from microbp.viz.dot import Arrow, Box, Drawing, Kind
from microbp.viz.escape import one_line
from microbp.viz.numerals import DIGITS, as_digits, brief, counted, summary
from microbp.viz.outline import Outline, is_named, outline
from microbp.viz.picture import GraphPicture
from microbp.viz.slopes import carries_gradient, local_captions, total_captions

_SIGNS = {"*": "×", "-": "−", "/": "÷", "**": "power"}


def draw(
    node: Value | Tensor,
    *,
    named_only: bool = False,
    max_nodes: int = 500,
    digits: int = DIGITS,
    rankdir: str = "LR",
) -> GraphPicture:
    """Draw the graph that computed a node. Gradients appear once `backward()` has reached it.

    Args:
        node: The output.
        named_only: Fold the graph down to its labelled nodes, with the total derivative along
            the folded paths on each edge.
        max_nodes: A larger graph is folded or trimmed, and the picture says what was left out.
        digits: The significant digits of each number, 3 or more.
        rankdir: `"LR"` draws from left to right, and `"TB"` from top to bottom.

    Examples:
        >>> x = bp.Value(3.0, label="x")
        >>> y = x * x
        >>> y.backward()
        >>> picture = bp.draw(y)  # picture.save("square.svg")
        >>> "grad 6" in picture.source
        True
    """
    if not isinstance(node, Node):
        raise TypeError(
            f"draw takes a Value or a Tensor, not {type(node).__name__}. For what backprop "
            "returns, use bp.draw_network."
        )
    one_of("rankdir", rankdir, ("LR", "TB"))
    chosen = outline(node, named_only, as_count("max_nodes", max_nodes, least=1))
    # Until a pass has reached the output, any gradient on a leaf belongs to some other graph.
    reached = [x for x in chosen.links if x._adjoint is not None and node._adjoint is not None]
    gradients: dict[Node, Number] = {x: x.grad for x in reached if isinstance(x, Value | Tensor)}
    return GraphPicture(dot.source(drawing(chosen, gradients, as_digits(digits)), rankdir))


def box_ids(chosen: Outline) -> dict[Node, str]:
    """Ids that depend on the graph alone, so that the same program draws the same bytes."""
    return {node: f"n{i}" for i, node in enumerate(chosen.links)}


def arrow_id(box: str, position: int) -> str:
    """The id of an edge into a box."""
    return f"{box}e{position}"


def values_seen(chosen: Outline) -> dict[Node, Number]:
    """Each node's value in the forward pass, even if its `.data` has been changed since."""
    values = {}
    for node, links in chosen.links.items():
        values[node] = step.result if (step := step_of(node)) else node._snapshot()
        for link in links:
            if isinstance(link.source, Node) and step_of(link.source) is None:
                values[link.source] = link.seen
    return values


def drawing(
    chosen: Outline, gradients: dict[Node, Number], digits: int, one_line_each: bool = False
) -> Drawing:
    """A box for each node and constant, and an arrow for each use."""

    def field(caption: str, x: Number) -> list[str]:
        if one_line_each or not shape_of(x):
            return [f"{caption} {brief(x, digits)}"]
        return [f"{caption}:", *summary(x, digits)]

    scale, ids, values = Scale(gradients.values()), box_ids(chosen), values_seen(chosen)
    result = Drawing(fills=scale.legend() if gradients else [], notes=list(chosen.notes))
    if chosen.folded:
        result.on_edges = "total derivative"
    if any(map(shape_of, gradients.values())):
        result.notes.insert(0, "An array takes the colour of its entry largest in size.")
    for node, links in chosen.links.items():
        box = Box(ids[node], _kind(node, chosen), one_line(node.label) if is_named(node) else "")
        if step := step_of(node):
            box.operation = one_line(_SIGNS.get(step.op.symbol, step.op.symbol))
            if chosen.folded and not all(map(is_named, parents(node))):
                box.operation = f"… {box.operation}"  # only the last of the folded operations
        box.lines = [*_shape(values[node]), *field("value", values[node])]
        if node in gradients:
            box.lines += field("grad", gradients[node])
            box.fill = scale.colour(gradients[node])
        if not np.isfinite(values[node]).all():
            box.fill = ALARM
        captions = (total_captions if chosen.folded else local_captions)(node, links, digits)
        for position, (link, lines) in enumerate(zip(links, captions, strict=True)):
            name = arrow_id(box.id, position)
            if isinstance(link.source, Node):
                tail = ids[link.source]
            else:
                tail = f"{name}c"
                result.boxes.append(_constant(tail, link.seen, digits))
            result.arrows.append(Arrow(name, tail, box.id, lines, not carries_gradient(link)))
        if node in chosen.omitted:
            count = chosen.omitted[node]
            words = f"… {counted(count, 'more input')}" if count else "…"
            result.boxes.append(Box(f"{box.id}more", "omitted", lines=[words]))
            result.arrows.append(Arrow(f"{box.id}cut", f"{box.id}more", box.id, faint=True))
        result.boxes.append(box)
    return result


def _kind(node: Node, chosen: Outline) -> Kind:
    if node is chosen.output:
        return "output"
    if step_of(node):
        return "operation"
    return "input" if node.requires_grad else "constant"


def _constant(name: str, value: Number, digits: int) -> Box:
    box = Box(name, "constant", lines=[*_shape(value), *summary(value, digits)])
    if not np.isfinite(value).all():
        box.fill = ALARM
    return box


def _shape(value: Number) -> list[str]:
    return [f"shape {shape_of(value)}"] if shape_of(value) else []
