"""Choose the nodes and edges to draw: the whole graph, its labelled nodes, or its last part."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops.steps import ancestors, serial_of, step_of
from microbp.viz.escape import one_line
from microbp.viz.formula import indexed
from microbp.viz.numerals import counted

_TRIMMED_NODES = 100  # more would fit in a file, but nobody could read them
_EDGES_PER_NODE = 2
_SPARE_WORK = 200_000  # nodes that folding may visit, beyond twice the graph


class Link(NamedTuple):
    """An edge into a node."""

    source: Any  # a node, or the number of a constant
    seen: Number  # the source's value, when it was used
    slot: int | None  # which input of the step it is, or None for a folded edge


@dataclass
class Outline:
    """The nodes to draw, oldest first, each with the edges into it."""

    outputs: list[Node]
    links: dict[Node, list[Link]] = field(default_factory=dict)
    omitted: dict[Node, int] = field(default_factory=dict)  # how many edges into a node are cut
    folded: bool = False
    notes: list[str] = field(default_factory=list)


def is_named(node: Node) -> bool:
    """Whether a node has a label."""
    return node.label is not None and node.label != ""


def label_of(node: Node) -> str:
    """A node's label or, for an MLP's parameter without one, its place: w₂₁⁽¹⁾ or b₂⁽¹⁾."""
    if place := getattr(node.label, "place", None):
        layer, unit, source = place
        letter, *indices = ("w", unit, source) if source else ("b", unit)
        return indexed(letter, *indices, layer=layer).text
    return one_line(node.label) if is_named(node) else ""


def outline(outputs: list[Node], named_only: bool, max_nodes: int) -> Outline:
    """All that lies behind the outputs, if that is within `max_nodes`."""
    nodes = ancestors(outputs)
    whole = None if named_only else _walk(outputs, _inputs, max_nodes)
    if whole and not whole.omitted and len(whole.links) == len(nodes):
        return whole
    folding = _Folding(2 * len(nodes) + _SPARE_WORK, set(outputs))
    named = len({*filter(is_named, nodes), *outputs})
    folded = named_only or len(outputs) < named < len(nodes)
    links = folding.links if folded else _inputs
    result = _walk(outputs, links, max_nodes) if named_only else None
    if result is None or result.omitted:
        result = _walk(outputs, links, min(max_nodes, _TRIMMED_NODES))
    result.folded = folded
    if folded and named < len(nodes):
        hidden = counted(len(nodes) - named, "unlabelled node")
        result.notes.append(f"Folded: {hidden} of {len(nodes):,} left out.")
    candidates = named if folded else len(nodes)
    if len(result.links) < candidates:
        result.notes.append(
            f"Trimmed to the {counted(len(result.links), 'node')} nearest the output: "
            f"{candidates - len(result.links):,} of {candidates:,} left out."
        )
    if result.omitted:
        result.notes.append(f"Edges are cut short at {counted(len(result.omitted), 'node')}.")
    return result


def _walk(outputs: list[Node], links: Callable[[Node], list[Link] | None], most: int) -> Outline:
    """Go back from the outputs, nearest first, until there is no room for more."""
    result = Outline(outputs[:most])
    found: dict[Node, list[Link]] = {output: [] for output in result.outputs}
    queue, room = list(found), _EDGES_PER_NODE * most
    for node in queue:  # the list grows as we go
        incoming = links(node)
        for link in incoming or []:
            new = isinstance(link.source, Node) and link.source not in found
            if room == 0 or (new and len(found) == most):
                continue
            if new:
                found[link.source] = []
                queue.append(link.source)
            found[node].append(link)
            room -= 1
        if incoming is None or len(incoming) > len(found[node]):
            result.omitted[node] = len(incoming or []) - len(found[node])
    result.links = {node: found[node] for node in sorted(found, key=serial_of)}
    return result


def _inputs(node: Node) -> list[Link]:
    step = step_of(node)
    return list(map(Link, step.operands, step.seen, range(len(step.seen)))) if step else []


class Region(NamedTuple):
    """The unlabelled nodes just behind a node, and the labelled ones that bound them."""

    links: list[Link]
    size: int
    elementwise: bool


def region(node: Node, outputs: Container[Node]) -> Region:
    """Go back from a node as far as the nearest labels and outputs."""
    inside, visited, bounds, elementwise = [node], set(), [], True
    for current in inside:  # the list grows as we go
        if (step := step_of(current)) is None:
            continue
        elementwise = elementwise and step.op.elementwise
        for source, seen in zip(step.operands, step.seen, strict=True):
            if isinstance(source, Node) and source not in visited:
                visited.add(source)
                if is_named(source) or source in outputs:
                    bounds.append(Link(source, seen, None))
                else:
                    inside.append(source)
    bounds.sort(key=lambda link: serial_of(link.source))
    return Region(bounds, len(visited), elementwise)


class _Folding:
    """Many labelled nodes can share one large region, so the work is given a bound."""

    def __init__(self, work: int, outputs: Container[Node]) -> None:
        self._work_left, self._outputs = work, outputs
        self._known: dict[Node, list[Link]] = {}

    def links(self, node: Node) -> list[Link] | None:
        """The edges from the nearest labelled nodes, or None once the work is used up."""
        if node not in self._known:
            if self._work_left < 0 and step_of(node):
                return None
            self._known[node], size, _ = region(node, self._outputs)
            self._work_left -= size
        return self._known[node]
