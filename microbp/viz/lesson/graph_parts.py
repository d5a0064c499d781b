"""The names, the numbers and the ids by which a node's lesson speaks of its graph."""

import re
from collections import Counter
from operator import attrgetter

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops.steps import Step, step_of, whole_adjoints
from microbp.viz.colours import ALARM, Scale
from microbp.viz.dot import Drawing
from microbp.viz.formula import Formula, derivative, literal, name
from microbp.viz.graph import box_ids, drawing, values_seen
from microbp.viz.lesson import steps
from microbp.viz.lesson.steps import Given
from microbp.viz.numerals import brief, lowered
from microbp.viz.outline import Outline, label_of
from microbp.viz.rules import Rules


class GraphParts:
    """A whole graph with one output, and the adjoints of a reverse pass of its own."""

    def __init__(self, graph: Outline, digits: int) -> None:
        (self.output,) = graph.outputs
        self.links, self.digits = graph.links, digits
        seeds = {self.output: 1.0} if self.output.requires_grad else {}
        self.adjoints = dict(whole_adjoints(seeds, attrgetter("requires_grad")))
        self.ids, self._values = box_ids(graph), values_seen(graph)
        self.labels = _distinct_labels(graph)
        self.names = {node: name(label) for node, label in self.labels.items()}
        self.made = {x: self.rules(x)[0].forward() for x in self.links if step_of(x)}
        self._scale = Scale(self.adjoints.values())
        self._drawing = drawing(graph, self.adjoints, digits, self.labels)
        self.captions = {x.id: _on_one_line(x.lines) for x in self._drawing.arrows if x.lines}

    def literal(self, x: Number) -> Formula:
        """A number, to the lesson's digits."""
        return literal(x, self.digits)

    def step(self, node: Node) -> Step:
        """How a node that is no leaf was made."""
        step = step_of(node)
        assert step is not None
        return step

    def adjoint_of(self, node: Node) -> Formula:
        """The symbol of an adjoint. Its d tells it from the local ∂ of an edge into the output."""
        return derivative(self.names[self.output], self.names[node], along_all_paths=True)

    def value(self, node: Node) -> Given:
        """A node's value, for a step to start from."""
        return Given(self.names[node], self.literal(self._values[node]), f"{self.ids[node]}-value")

    def grad(self, node: Node, x: Number) -> Given:
        """A node's adjoint, likewise."""
        return Given(self.adjoint_of(node), self.literal(x), f"{self.ids[node]}-grad")

    def values_in(self, rule: Formula, node: Node) -> list[Given]:
        """Those of a step's inputs and result that a rule mentions."""
        text = rule.text.replace(self.adjoint_of(node).text, "")
        near = [*(x for x in self.step(node).operands if isinstance(x, Node)), node]
        return [self.value(x) for x in dict.fromkeys(near) if _mentions(text, self.names[x].text)]

    def text(self, node: Node, caption: str, x: Number | None, more: str = "") -> dict[str, str]:
        """A line of a node's box: its value or its grad, or a question mark for None."""
        written = "?" if x is None else brief(x, self.digits)
        return {f"{self.ids[node]}-{caption}": f"{caption} {written}{more}"}

    def fill(self, node: Node, adjoint: Number = 0.0) -> dict[str, str]:
        """The colour of a node's box."""
        finite = np.isfinite(self._values[node]).all()
        return {self.ids[node]: self._scale.colour(adjoint) if finite else ALARM}

    def rules(self, node: Node) -> tuple[Rules, Rules]:
        """A node's step in symbols, and with numbers."""
        step = self.step(node)
        names = [self.names[x] if isinstance(x, Node) else None for x in step.operands]
        numbers = [known and self.literal(x) for known, x in zip(names, step.seen, strict=True)]
        return (
            Rules(step, self.names[node], names, self.digits),
            Rules(step, self.literal(step.result), numbers, self.digits),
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
    """A name for each node: its label, with #2 and so on for a repeat, or else v₁, v₂ and on."""
    given = {node: label for node in graph.links if (label := label_of(node))}
    reserved, taken, labels = set(given.values()), set(), {}
    counts: Counter[str] = Counter()
    for node in graph.links:
        stem = given.get(node) or ("out" if node is graph.outputs[0] else "")
        label = stem
        while not label or label in taken or (label in reserved and label != given.get(node)):
            counts[stem] += 1
            label = f"{stem}#{counts[stem] + 1}" if stem else f"v{lowered(counts[stem])}"
        labels[node] = label
        taken.add(label)
    return labels
