"""`draw`: the graph behind a node, with its values, gradients and local derivatives."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops.shape import shape_of
from microbp.ops.steps import Step, adjoint_of, ancestors, parents, seen_of, step_of
from microbp.textbook.inputs import as_count, one_of
from microbp.viz import dot
from microbp.viz.colours import ALARM, Scale
from microbp.viz.dot import Arrow, Box, Drawing, Kind
from microbp.viz.escape import one_line
from microbp.viz.long_graphs import fold, is_long, wrap
from microbp.viz.numerals import DIGITS, as_digits, counted, summary
from microbp.viz.outline import Outline, is_named, label_of, outline
from microbp.viz.picture import GraphPicture
from microbp.viz.slopes import carries_gradient, local_captions, total_captions

Reading = Callable[[Node], Step | None]  # how a node was made

_SIGNS = {"*": "×", "-": "−", "/": "÷", "**": "power"}


def draw(
    node: Value | Tensor | Iterable[Value | Tensor],
    *others: Value | Tensor,
    named_only: bool = False,
    max_nodes: int = 500,
    digits: int = DIGITS,
    rankdir: str = "LR",
    fold_repeats: bool = True,
) -> GraphPicture:
    """Draw the graph that computed a node. Gradients appear once `backward()` has reached it.

    Args:
        node: The output, or a list, tuple or dict of outputs.
        others: More outputs.
        named_only: Fold the graph down to its labelled nodes, with the total derivative along
            the folded paths on each edge.
        max_nodes: A larger graph is folded or trimmed, and the picture says what was left out.
        digits: The significant digits of each number, 3 or more.
        rankdir: `"LR"` draws from left to right, and `"TB"` from top to bottom.
        fold_repeats: In a long graph, draw a stretch that repeats only the first and the last
            time. What is still long is wrapped.

    Examples:
        >>> x = bp.Value(3.0, label="x")
        >>> y = x * x
        >>> y.backward()
        >>> picture = bp.draw(y)  # picture.save("square.svg")
        >>> "grad 6" in picture.source
        True
    """
    outputs = list(dict.fromkeys(_nodes_in([node, *others])))
    if not outputs:
        raise ValueError("draw needs at least one Value or Tensor, but was given none.")
    one_of("rankdir", rankdir, ("LR", "TB"))
    chosen = outline(outputs, named_only, as_count("max_nodes", max_nodes, least=1))
    # Until a pass has reached an output, any gradient on a leaf belongs to some other graph.
    behind = set(ancestors(output for output in outputs if adjoint_of(output) is not None))
    reached = [x for x in chosen.links if adjoint_of(x) is not None and x in behind]
    gradients: dict[Node, Number] = {x: x.grad for x in reached if isinstance(x, Value | Tensor)}
    labels = {x: label_of(x) for x in chosen.links}
    picture = drawing(chosen, gradients, as_digits(digits), labels)
    if fold_repeats and is_long(picture) and not chosen.omitted:  # a trimmed count would mislead
        fold(picture)
    if is_long(picture):
        wrap(picture, rankdir)
    return GraphPicture(dot.source(picture, rankdir))


def _nodes_in(given: object) -> Iterator[Node]:
    if isinstance(given, Node):
        yield given
    elif isinstance(given, Iterable) and not isinstance(given, str):
        for part in given.values() if isinstance(given, Mapping) else given:
            yield from _nodes_in(part)
    else:
        raise TypeError(
            f"draw takes a Value or a Tensor, or several, not {type(given).__name__}. For what "
            "backprop returns, use bp.draw_network."
        )


def box_ids(chosen: Outline) -> dict[Node, str]:
    """Ids that depend on the graph alone, so that the same program draws the same bytes."""
    return {node: f"n{i}" for i, node in enumerate(chosen.links)}


def arrow_id(box: str, position: int) -> str:
    """The id of an edge into a box."""
    return f"{box}e{position}"


def values_seen(chosen: Outline, read: Reading = step_of) -> dict[Node, Number]:
    """Each node's value in the forward pass, even if its `.data` has been changed since."""
    values = {}
    for node, links in chosen.links.items():
        values[node] = step.result if (step := read(node)) else seen_of(node)
        for link in links:
            if isinstance(link.source, Node) and step_of(link.source) is None:
                values[link.source] = link.seen
    return values


def drawing(
    chosen: Outline,
    gradients: dict[Node, Number],
    digits: int,
    labels: dict[Node, str],
    read: Reading = step_of,
) -> Drawing:
    """A box for each node and constant, and an arrow for each use."""

    def field(caption: str, x: Number) -> list[str]:
        lines = summary(x, digits)
        return [f"{caption}:", *lines] if shape_of(x) else [f"{caption} {lines[0]}"]

    outputs = set(chosen.outputs)
    scale, ids, values = Scale(gradients.values()), box_ids(chosen), values_seen(chosen, read)
    result = Drawing(fills=scale.legend() if gradients else [], notes=list(chosen.notes))
    if chosen.folded:
        result.on_edges = "total derivative"
    if any(map(shape_of, gradients.values())):
        result.notes.insert(0, "An array takes the colour of its entry largest in size.")
    for node, links in chosen.links.items():
        box = Box(ids[node], _kind(node, outputs), labels[node], shape=node.shape)
        if step := read(node):
            box.operation = one_line(_SIGNS.get(step.op.symbol, step.op.symbol))
            if chosen.folded and not all(is_named(x) or x in outputs for x in parents(node)):
                box.operation = f"… {box.operation}"  # only the last of the folded operations
        box.lines = field("value", values[node])
        if node in gradients:
            box.lines += field("grad", gradients[node])
            box.fill = scale.colour(gradients[node])
        if not np.isfinite(values[node]).all():
            box.fill = ALARM
        if chosen.folded:
            captions = total_captions(node, links, digits, outputs)
        else:
            captions = local_captions(node, step, links, digits, labels)
        for position, (link, lines) in enumerate(zip(links, captions, strict=True)):
            name = arrow_id(box.id, position)
            if isinstance(link.source, Node):
                tail = ids[link.source]
            else:
                tail = f"{name}c"
                result.boxes.append(_constant(tail, link.seen, digits))
            faint = not carries_gradient(link)
            result.arrows.append(Arrow(name, tail, box.id, lines, faint, is_alarming(lines)))
        if node in chosen.omitted:
            count = chosen.omitted[node]
            words = f"… {counted(count, 'more input')}" if count else "…"
            result.boxes.append(Box(f"{box.id}more", "omitted", lines=[words]))
            result.arrows.append(Arrow(f"{box.id}cut", f"{box.id}more", box.id, faint=True))
        result.boxes.append(box)
    return result


def is_alarming(caption: list[str]) -> bool:
    """Whether an edge shows a derivative that is not finite."""
    return any(mark in line for line in caption for mark in ("NaN", "∞") if "↦" not in line)


def _kind(node: Node, outputs: set[Node]) -> Kind:
    if node in outputs:
        return "output"
    if step_of(node):
        return "operation"
    return "input" if node.requires_grad else "constant"


def _constant(name: str, value: Number, digits: int) -> Box:
    box = Box(name, "constant", lines=summary(value, digits), shape=shape_of(value))
    if not np.isfinite(value).all():
        box.fill = ALARM
    return box
