"""The lesson of a node: each operation forward, then each edge in reverse."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.arrays.steps import step_of
from microbp.engine.node import Node
from microbp.engine.op import Number, quietly
from microbp.viz.colours import ALARM, PAPER, Scale
from microbp.viz.escape import one_line
from microbp.viz.formula import Formula, call, derivative, equation, literal, name
from microbp.viz.graph import arrow_id, box_ids, values_seen
from microbp.viz.lesson.ledger import Ledger
from microbp.viz.lesson.steps import NUMBERS, RULE, SO_FAR, Step, Table
from microbp.viz.numerals import brief, lowered
from microbp.viz.outline import Outline, is_named
from microbp.viz.rules import Rules
from microbp.viz.slopes import carries_gradient, share, slope
from microbp.viz.symbols import Symbol


class GraphSteps:
    """Replays both passes over a whole graph, in the engine's order, and changes no node."""

    def __init__(self, graph: Outline, adjoints: dict[Node, Number], digits: int) -> None:
        self._graph, self._adjoints, self._digits = graph, adjoints, digits
        self._ids, self._values = box_ids(graph), values_seen(graph)
        self.labels = _distinct_labels(graph)
        self._names = {node: name(label) for node, label in self.labels.items()}
        self._scale = Scale(adjoints.values())
        self._ledgers = {node: Ledger(self.labels[node], digits) for node in adjoints}
        for node in reversed(graph.links):
            for link in filter(carries_gradient, graph.links[node] if node in adjoints else []):
                self._ledgers[link.source].expect(self.labels[node])

    def __iter__(self) -> Iterator[Step]:
        made = [node for node in self._graph.links if step_of(node)]
        yield self._inputs(made)
        yield from map(self._forward, made)
        yield self._seed()
        for node in reversed(made):
            if node in self._adjoints:
                yield from self._reverse(node)
        if made and self._graph.output.requires_grad:
            yield self._gradient()

    def _literal(self, x: Number) -> Formula:
        return literal(x, self._digits)

    def _adjoint_of(self, node: Node) -> Formula:
        return derivative(self._names[self._graph.output], self._names[node])

    def _text(self, node: Node, caption: str, x: Number | None, more: str = "") -> dict[str, str]:
        written = "?" if x is None else brief(x, self._digits)
        return {f"{self._ids[node]}-{caption}": f"{caption} {written}{more}"}

    def _fill(self, node: Node, adjoint: Number = 0.0) -> dict[str, str]:
        finite = np.isfinite(self._values[node]).all()
        return {self._ids[node]: self._scale.colour(adjoint) if finite else ALARM}

    def _rules(self, node: Node) -> tuple[Rules, Rules]:
        """A node's step in symbols, and with numbers."""
        step = step_of(node)
        assert step is not None
        names = [self._names[x] if isinstance(x, Node) else None for x in step.operands]
        numbers = [known and self._literal(x) for known, x in zip(names, step.seen, strict=True)]
        return (
            Rules(step, self._names[node], names, self._digits),
            Rules(step, self._literal(step.result), numbers, self._digits),
        )

    def _leaves(self) -> list[Node]:
        return [node for node in self._graph.links if not step_of(node)]

    def _inputs(self, made: list[Node]) -> Step:
        rows: list[list[str | Formula]] = [
            [self.labels[leaf], self._literal(self._values[leaf])] for leaf in self._leaves()
        ]
        step = Step(
            "Forward pass",
            "Start from the inputs",
            "The forward pass computes each node from the nodes before it, and keeps every "
            "value, because the reverse pass will need them.",
            tables=[Table(["Input", "Value"], rows)],
            lit=[self._ids[leaf] for leaf in self._leaves()],
            fills=dict.fromkeys(self._ids.values(), PAPER),
        )
        for leaf in self._leaves():
            step.fills |= self._fill(leaf)
        for node in made:
            step.writes |= self._text(node, "value", None)
        for node in self._adjoints:
            step.writes |= self._text(node, "grad", None)
        return step

    def _forward(self, node: Node) -> Step:
        symbols, numbers = self._rules(node)
        left, box, value = self._names[node], self._ids[node], self._values[node]
        worked = equation(left, numbers.forward(), self._literal(value))
        return Step(
            "Forward pass",
            f"Compute {self.labels[node]}",
            f"The result has shape {node.shape}." if node.shape else "",
            [(RULE, equation(left, symbols.forward())), (NUMBERS, worked)],
            lit=[box, *(arrow_id(box, i) for i in range(len(self._graph.links[node])))],
            writes=self._text(node, "value", value),
            fills=self._fill(node),
        )

    def _seed(self) -> Step:
        output = self._graph.output
        label, box = self.labels[output], self._ids[output]
        if not output.requires_grad:
            note = "Every input is marked as data, with requires_grad=False."
            return Step("Reverse pass", "Nothing to differentiate", note, lit=[box])
        return Step(
            "Reverse pass",
            "Start from the output",
            f"The adjoint of a node, its grad, is the derivative of {label} with respect to it. "
            "The output's own is 1. Each node then hands its adjoint back to its inputs.",
            [(SO_FAR, equation(self._adjoint_of(output), literal(1.0)))],
            lit=[box],
            writes=self._text(output, "grad", 1.0),
            fills=self._fill(output, 1.0),
        )

    def _reverse(self, node: Node) -> Iterator[Step]:
        """A step for each edge into a node, whose own adjoint is complete by now."""
        recorded, rules, adjoint = step_of(node), self._rules(node), self._adjoints[node]
        assert recorded is not None
        made = equation(self._names[node], rules[0].forward())
        for i, link in enumerate(self._graph.links[node]):
            if not carries_gradient(link):
                continue
            source, passed = link.source, share(recorded, i, adjoint)
            step = Step(
                "Reverse pass",
                f"From {self.labels[node]} back to {self.labels[source]}",
                f"Here {made.text}. ",
                lit=[self._ids[source], arrow_id(self._ids[node], i)],
            )
            if recorded.op.elementwise:
                self._by_partial(step, node, i, rules, passed)
            else:
                self._by_jacobian(step, node, i, rules, passed)
            ledger = self._ledgers[source]
            ledger.enter(passed)
            ledger.add_to(step, self._adjoint_of(source), is_leaf=not step_of(source))
            step.writes |= self._text(source, "grad", ledger.sum, "" if ledger.complete else " + ?")
            if ledger.complete:
                step.fills |= self._fill(source, self._adjoints[source])
            yield step

    @quietly
    def _by_partial(
        self, step: Step, node: Node, i: int, rules: tuple[Rules, Rules], passed: Number
    ) -> None:
        recorded, source = step_of(node), self._graph.links[node][i].source
        assert recorded is not None
        local = derivative(self._names[node], self._names[source])
        value, adjoint = slope(recorded, i), self._adjoints[node]
        symbols, numbers = (rule.partial(i) for rule in rules)
        chain = [self._adjoint_of(node) * local, self._literal(adjoint) * self._literal(value)]
        step.note += (
            f"Multiply the adjoint of {self.labels[node]} by the local derivative on this edge"
            + (", entry by entry." if node.shape else ".")
        )
        if sum(x is source for x in recorded.operands) > 1:
            step.note += " The same node is used twice here, and each use is an edge of its own."
        if shape_of(passed) != node.shape:
            step.note += " The input was broadcast, so each entry gets the sum over its uses."
            chain = [call("sum", product) for product in chain]
        if np.any(np.isnan(adjoint * value) & ((adjoint == 0) | (value == 0))):
            step.note += " A factor of 0 gives 0, even against ∞ or NaN."
        step.lines = [
            (RULE, equation(local, symbols)),
            (NUMBERS, equation(local, numbers, self._literal(value))),
            ("Contribution", equation(*chain, self._literal(passed))),
        ]

    def _by_jacobian(
        self, step: Step, node: Node, i: int, rules: tuple[Rules, Rules], passed: Number
    ) -> None:
        adjoint, source = self._adjoints[node], self._graph.links[node][i].source
        jacobian = derivative(self._names[node], self._names[source])
        general = Formula(f"({jacobian.text})ᵀ", rf"\left({jacobian.latex}\right)^{{\top}}")
        symbols = rules[0].share(i, Symbol(adjoint, self._adjoint_of(node)))
        numbers = rules[1].share(i, Symbol(adjoint, self._literal(adjoint)))
        step.note += (
            "The contribution is the transposed Jacobian times the adjoint, which the rule finds "
            "without building the Jacobian."
        )
        step.lines = [
            (RULE, equation(general * self._adjoint_of(node), symbols)),
            (NUMBERS, equation(numbers, self._literal(passed))),
        ]

    def _gradient(self) -> Step:
        leaves = [leaf for leaf in self._leaves() if leaf in self._adjoints]
        rows: list[list[str | Formula]] = [
            [self._adjoint_of(leaf), self._literal(self._adjoints[leaf])] for leaf in leaves
        ]
        return Step(
            "Reverse pass",
            "The gradient",
            "One reverse pass has found the derivative for every input. These are the numbers "
            "that backward() adds to each input's .grad.",
            tables=[Table(["Derivative", "Value"], rows)],
            lit=[self._ids[leaf] for leaf in leaves],
        )


def _distinct_labels(graph: Outline) -> dict[Node, str]:
    """A name for each node: its label, with #2 and so on for a repeat, or else v₁, v₂ and on."""
    given = {node: one_line(node.label) for node in graph.links if is_named(node)}
    reserved, taken, labels = set(given.values()), set(), {}
    counts: Counter[str] = Counter()
    for node in graph.links:
        stem = given.get(node) or ("out" if node is graph.output else "")
        label = stem
        while not label or label in taken or (label in reserved and label != given.get(node)):
            counts[stem] += 1
            label = f"{stem}#{counts[stem] + 1}" if stem else f"v{lowered(counts[stem])}"
        labels[node] = label
        taken.add(label)
    return labels
