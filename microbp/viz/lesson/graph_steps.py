"""The lesson of a node: each operation forward, then each edge in reverse."""

from collections.abc import Iterator

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops.shape import shape_of
from microbp.ops.steps import step_of
from microbp.viz.colours import ALARM, PAPER
from microbp.viz.formula import Formula, call, derivative, equation, literal
from microbp.viz.graph import arrow_id, is_alarming
from microbp.viz.lesson.activations import spelt_out
from microbp.viz.lesson.graph_parts import GraphParts
from microbp.viz.lesson.graph_questions import ask_adjoint, ask_slope, ask_value, by_hand
from microbp.viz.lesson.ledger import Ledger
from microbp.viz.lesson.steps import FORWARD, GRADIENTS, NUMBERS, RULE, SO_FAR, Given, Step, Table
from microbp.viz.outline import is_named, label_of
from microbp.viz.rules import Rules
from microbp.viz.slopes import carries_gradient, share, slope
from microbp.viz.symbols import Symbol

_ADJOINTS = "Reverse pass: the adjoints"


def graph_steps(parts: GraphParts) -> Iterator[Step]:
    """Replay both passes over a whole graph, in the engine's order, and change no node."""
    made = list(parts.made)
    leaves = [node for node in parts.links if not step_of(node)]
    yield _inputs(parts, leaves, made)
    yield from (_forward(parts, node) for node in made)
    yield _seed(parts)
    edges = [
        (node, i, link.source)
        for node in reversed(made)
        for i, link in enumerate(parts.links[node])
        if node in parts.adjoints and carries_gradient(link)
    ]
    ledgers = {node: Ledger(parts.labels[node], parts.digits) for node in parts.adjoints}
    for node, _, source in edges:
        ledgers[source].expect(parts.labels[node])
    rules: dict[Node, tuple[Rules, Rules]] = {}
    for node, i, source in edges:
        rules = rules if node in rules else {node: parts.rules(node)}
        yield _reverse(parts, node, i, rules[node], ledgers[source])
    if edges:
        yield _gradient(parts, [leaf for leaf in leaves if leaf in parts.adjoints])


def _inputs(parts: GraphParts, leaves: list[Node], made: list[Node]) -> Step:
    rows: list[list[str | Formula]] = [[parts.labels[x], parts.value(x).value] for x in leaves]
    step = Step(
        FORWARD,
        "Start from the inputs",
        "The forward pass computes each node from the nodes before it, and keeps every value, "
        "because the reverse pass will need them.",
        tables=[Table(["Input", "Value"], rows)],
        lit=[parts.ids[leaf] for leaf in leaves],
        writes={f"{edge}-slope": "?" for edge in parts.captions},
        fills=dict.fromkeys([*parts.ids.values(), *parts.captions], PAPER),
        owns=[parts.value(leaf).part for leaf in leaves],
    )
    if any(label_of(leaf) and not is_named(leaf) for leaf in leaves):
        step.note += (
            " A network's parameters are named by place: w₂₁⁽³⁾ is the weight that unit 2 of "
            "layer 3 gives to its input 1, and b₂⁽³⁾ is that unit's bias."
        )
    for leaf in leaves:
        step.fills |= parts.fill(leaf)
    for node in made:
        step.writes |= parts.text(node, "value", None)
    for node in parts.adjoints:
        step.writes |= parts.text(node, "grad", None)
    return step


def _forward(parts: GraphParts, node: Node) -> Step:
    recorded, numbers = parts.step(node), parts.rules(node)[1]
    left, box, links = parts.names[node], parts.ids[node], parts.links[node]
    sources = [link.source for link in links if isinstance(link.source, Node)]
    step = Step(
        FORWARD,
        f"Compute {parts.labels[node]}",
        f"The result has shape {node.shape}." if node.shape else "",
        rules=[(RULE, equation(left, parts.made[node]))],
        givens=[parts.value(source) for source in dict.fromkeys(sources)],
        lines=[(NUMBERS, equation(left, numbers.forward(), parts.value(node).value))],
        lit=[
            box,
            *(arrow_id(box, i) for i in range(len(links))),
            *map(parts.ids.__getitem__, sources),
        ],
        writes=parts.text(node, "value", recorded.result),
        fills=parts.fill(node),
        owns=[
            f"{arrow_id(box, i)}c" for i, x in enumerate(links) if not isinstance(x.source, Node)
        ],
    )
    without_axis = len(sources) == 1 and (recorded.op.elementwise or sources[0].ndim < 2)
    if without_axis and (meaning := spelt_out(recorded.op.name, parts.names[sources[0]])):
        step.rules = [(RULE, equation(left, parts.made[node], meaning))]
    if by_hand(recorded):
        step.questions.append(ask_value(left, recorded, parts.digits))
    return step


def _seed(parts: GraphParts) -> Step:
    output = parts.output
    label, box, adjoint = parts.labels[output], parts.ids[output], parts.adjoint_of(output)
    if not output.requires_grad:
        note = "Every input is marked as data, with requires_grad=False."
        return Step(_ADJOINTS, "Nothing to differentiate", note, lit=[box])
    return Step(
        _ADJOINTS,
        "Start from the output",
        f"The adjoint of a node, its grad, is the derivative of {label} with respect to it, along "
        "all paths. We write it with d, and keep ∂ for the local derivative along one edge. The "
        "output's own adjoint is 1. Each node then hands its adjoint back to its inputs.",
        rules=[(SO_FAR, equation(adjoint, literal(1.0)))],
        lit=[box],
        writes=parts.text(output, "grad", 1.0),
        fills=parts.fill(output, 1.0),
    )


def _reverse(
    parts: GraphParts, node: Node, i: int, rules: tuple[Rules, Rules], ledger: Ledger
) -> Step:
    """The step for an edge into a node, whose own adjoint is complete by now."""
    recorded, source, adjoint = parts.step(node), parts.links[node][i].source, parts.adjoints[node]
    edge, passed, before = arrow_id(parts.ids[node], i), share(recorded, i, adjoint), ledger.sum
    step = Step(
        _ADJOINTS,
        f"From {parts.labels[node]} back to {parts.labels[source]}",
        f"Here {equation(parts.names[node], parts.made[node]).text}. ",
        givens=[parts.grad(node, adjoint)],
        lit=[parts.ids[source], edge, parts.ids[node]],
        writes={f"{edge}-slope": parts.captions[edge]},
        fills={edge: ALARM} if is_alarming([parts.captions[edge]]) else {},
    )
    explain = _by_partial if recorded.op.elementwise else _by_jacobian
    rule = explain(parts, step, node, i, rules, passed)
    if rule is not None:
        step.givens += parts.values_in(rule, node)
    ledger.enter(passed)
    asked = parts.adjoint_of(source)
    ledger.add_to(step, asked, is_leaf=not step_of(source))
    if before is not None:
        so_far = parts.grad(source, before)
        step.givens.append(so_far._replace(symbol=so_far.symbol.followed_by(" before")))
        step.note += " Add the contribution to what has arrived before."
    if rule is not None and "…" not in rule.text and by_hand(recorded):
        asked = asked if ledger.complete else asked.followed_by(" so far")
        step.questions.append(ask_adjoint(asked, recorded, i, adjoint, before, parts.digits))
    step.writes |= parts.text(source, "grad", ledger.sum, "" if ledger.complete else " + ?")
    if ledger.complete:
        step.fills |= parts.fill(source, parts.adjoints[source])
    return step


def _by_partial(
    parts: GraphParts, step: Step, node: Node, i: int, rules: tuple[Rules, Rules], passed: Number
) -> Formula:
    recorded, source, n = parts.step(node), parts.links[node][i].source, parts.literal
    local = derivative(parts.names[node], parts.names[source])
    value, adjoint = slope(recorded, i), parts.adjoints[node]
    symbols, numbers = (rule.partial(i) for rule in rules)
    chain = [parts.adjoint_of(node) * local, n(adjoint) * n(value)]
    step.note += (
        f"Multiply the adjoint of {parts.labels[node]} by the local derivative on this edge"
        + (", entry by entry." if node.shape else ".")
    )
    if sum(x is source for x in recorded.operands) > 1:
        step.note += " The same node is used twice here, and each use is an edge of its own."
    if shape_of(passed) != node.shape:
        step.note += " The input was broadcast, so each entry gets the sum over its uses."
        chain = [call("sum", product) for product in chain]
    if np.any(np.isnan(adjoint * value) & ((adjoint == 0) | (value == 0))):
        step.note += " A factor of 0 gives 0, even against ∞ or NaN."
    step.rules = [(RULE, equation(local, symbols))]
    step.lines = [("Contribution", equation(*chain, n(passed)))]
    if symbols.text != n(value).text:
        step.lines.insert(0, (NUMBERS, equation(local, numbers, n(value))))
        if symbols.text.startswith(f"{recorded.op.name}′("):  # no formula for a learner to follow
            step.givens.append(Given(symbols, n(value)))
        elif by_hand(recorded):
            step.questions.append(ask_slope(local, recorded, i, parts.digits))
    return symbols


def _by_jacobian(
    parts: GraphParts, step: Step, node: Node, i: int, rules: tuple[Rules, Rules], passed: Number
) -> Formula | None:
    adjoint, source = parts.adjoints[node], parts.links[node][i].source
    jacobian = derivative(parts.names[node], parts.names[source])
    general = Formula(f"({jacobian.text})ᵀ", rf"\left({jacobian.latex}\right)^{{\top}}")
    symbols = rules[0].share(i, Symbol(adjoint, parts.adjoint_of(node)))
    numbers = rules[1].share(i, Symbol(adjoint, parts.literal(adjoint)))
    step.note += (
        "The contribution is the transposed Jacobian times the adjoint, which the rule finds "
        "without building the Jacobian."
    )
    if symbols and "outer(" in symbols.text:
        step.note += " outer(u, v) is u as a column times v as a row: its entry i, j is uᵢ · vⱼ."
    step.rules = [(RULE, equation(general * parts.adjoint_of(node), symbols))]
    step.lines = [(NUMBERS, equation(numbers, parts.literal(passed)))]
    return symbols


def _gradient(parts: GraphParts, leaves: list[Node]) -> Step:
    givens = [parts.grad(leaf, parts.adjoints[leaf]) for leaf in leaves]
    return Step(
        GRADIENTS,
        "The gradient",
        "One reverse pass has found the derivative for every input. These are the numbers that "
        "backward() adds to each input's .grad.",
        givens=givens,
        tables=[Table(["Derivative", "Value"], [[x.symbol, x.value] for x in givens])],
        sums_up=True,
        lit=[parts.ids[leaf] for leaf in leaves],
    )
