"""The names, the numbers and the ids by which a node's lesson speaks of its graph."""

import re
from collections import Counter

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.viz.colours import ALARM, Scale
from microbp.viz.dot import Drawing
from microbp.viz.formula import Formula, derivative, literal, name
from microbp.viz.graph import arrow_id, box_ids, drawing, values_seen
from microbp.viz.lesson import steps
from microbp.viz.lesson.graph_replay import Replay
from microbp.viz.lesson.mlp_names import unit_names
from microbp.viz.lesson.steps import Given
from microbp.viz.numerals import brief, lowered, summary
from microbp.viz.outline import Outline, label_of
from microbp.viz.rules import Rules


class GraphParts:
    """A whole graph with one output, and the adjoints of a reverse pass of its own."""

    def __init__(self, graph: Outline, digits: int) -> None:
        (self.output,) = graph.outputs
        self.links, self.digits = graph.links, digits
        replay = Replay(graph.links, self.output)
        self.steps, self.edges, self.adjoints = replay.steps, replay.edges, replay.adjoints
        self.slopes = {
            (x.node, x.slot): replay.slope(x.node, x.slot)
            for x in self.edges
            if self.steps[x.node].op.elementwise
        }
        self.ids, self._values = box_ids(graph), values_seen(graph, self.steps.get)
        self.labels = _distinct_labels(graph)
        self.names = {node: name(label) for node, label in self.labels.items()}
        self.made = {node: self.rules(node, digits)[0].forward() for node in self.steps}
        self._scale = Scale(self.adjoints.values())
        self._drawing = drawing(graph, self.adjoints, digits, self.labels, self.steps.get)
        lines = {arrow.id: arrow.lines for arrow in self._drawing.arrows if arrow.lines}
        for (node, slot), slope in self.slopes.items():
            lines[arrow_id(self.ids[node], slot)] = summary(slope, digits)
        self.captions = {edge: _on_one_line(caption) for edge, caption in lines.items()}

    def literal(self, x: Number, digits: int = 0) -> Formula:
        """A number, to the lesson's digits or to more."""
        return literal(x, max(digits, self.digits))

    def adjoint_of(self, node: Node) -> Formula:
        """The symbol of an adjoint. Its d tells it from the local ∂ of an edge into the output."""
        return derivative(self.names[self.output], self.names[node], along_all_paths=True)

    def value(self, node: Node, digits: int = 0) -> Given:
        """A node's value, for a step to start from."""
        value = self.literal(self._values[node], digits)
        return Given(self.names[node], value, f"{self.ids[node]}-value")

    def grad(self, node: Node, x: Number, digits: int = 0) -> Given:
        """A node's adjoint, likewise."""
        return Given(self.adjoint_of(node), self.literal(x, digits), f"{self.ids[node]}-grad")

    def values_in(self, rule: Formula, node: Node, digits: int) -> list[Given]:
        """Those of a step's inputs and result that a rule mentions."""
        text = rule.text.replace(self.adjoint_of(node).text, "")
        near = dict.fromkeys([*(x for x in self.steps[node].operands if isinstance(x, Node)), node])
        return [self.value(x, digits) for x in near if _mentions(text, self.names[x].text)]

    def text(self, node: Node, caption: str, x: Number | None, more: str = "") -> dict[str, str]:
        """A line of a node's box: its value or its grad, or a question mark for None."""
        written = "?" if x is None else brief(x, self.digits)
        return {f"{self.ids[node]}-{caption}": f"{caption} {written}{more}"}

    def fill(self, node: Node, adjoint: Number = 0.0) -> dict[str, str]:
        """The colour of a node's box."""
        finite = np.isfinite(self._values[node]).all()
        return {self.ids[node]: self._scale.colour(adjoint) if finite else ALARM}

    def rules(self, node: Node, digits: int) -> tuple[Rules, Rules]:
        """A node's step in symbols, and with numbers."""
        step = self.steps[node]
        names = [self.names[x] if isinstance(x, Node) else None for x in step.operands]
        numbers = [known and literal(x, digits) for known, x in zip(names, step.seen, strict=True)]
        return (
            Rules(step, self.names[node], names, digits),
            Rules(step, literal(step.result, digits), numbers, digits),
        )

    def picture(self, lesson: list[steps.Step]) -> tuple[Drawing, dict[str, str]]:
        """The drawing, with room for each text that the steps write, and the finished texts.

        Among those, a box's own id stands for the formula that computed it.
        """
        longest: dict[str, str] = {}
        finished = {self.ids[node]: formula.text for node, formula in self.made.items()}
        for step in lesson:
            finished |= step.writes
            for part, text in step.writes.items():
                longest[part] = max(longest.get(part, ""), text, key=len)
        nodes = {box: node for node, box in self.ids.items()}
        for box in self._drawing.boxes:
            if (node := nodes.get(box.id)) is not None:
                box.lines = list(self.text(node, "value", self._values[node]).values())
                box.lines += [longest[f"{box.id}-grad"]] if node in self.adjoints else []
        for arrow in self._drawing.arrows:
            arrow.lines = [self.captions[arrow.id]] if arrow.lines else []
            arrow.alarming = False  # until its step
        return self._drawing, finished


def _on_one_line(caption: list[str]) -> str:
    """An edge has one line to rewrite. Of a Jacobian, that is its rule if it has one."""
    if caption[0].startswith("Jacobian"):
        return caption[-1]
    return (" " if caption[0].startswith("[") else ", ").join(caption)


def _mentions(text: str, symbol: str) -> bool:
    return re.search(rf"(?<![^\W\d]){re.escape(symbol)}(?![a-zA-Z0-9₀-₉#])", text) is not None


def _distinct_labels(graph: Outline) -> dict[Node, str]:
    """A name for each node: its label or its place, with #2 and on for a repeat, or v₁ and on."""
    given = {node: label for node in graph.links if (label := label_of(node))}
    reserved, taken, labels = set(given.values()), set(), {}
    counts: Counter[str] = Counter()
    places = unit_names(graph)
    for node in graph.links:
        stem = given.get(node) or ("out" if node is graph.outputs[0] else places.get(node, ""))
        label = stem
        while not label or label in taken or (label in reserved and label != given.get(node)):
            counts[stem] += 1
            label = f"{stem}#{counts[stem] + 1}" if stem else f"v{lowered(counts[stem])}"
        labels[node] = label
        taken.add(label)
    return labels
