"""The lesson of a node: each operation forward, then each edge in reverse."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import attrgetter

import numpy as np

from microbp.engine.node import Node
from microbp.ops.shape import shape_of
from microbp.ops.steps import step_of, whole_adjoints
from microbp.viz.colours import ALARM, PAPER
from microbp.viz.formula import Formula, call, derivative, equation, literal
from microbp.viz.graph import arrow_id, is_alarming
from microbp.viz.lesson.activations import spelt_out
from microbp.viz.lesson.graph_parts import GraphParts
from microbp.viz.lesson.graph_questions import ask_adjoint, ask_slope, ask_value, by_hand
from microbp.viz.lesson.graph_replay import Edge
from microbp.viz.lesson.ledger import Ledger
from microbp.viz.lesson.mlp_names import LEGEND
from microbp.viz.lesson.questions import Task, pose
from microbp.viz.lesson.steps import FORWARD, GRADIENTS, NUMBERS, RULE, SO_FAR, Given, Step, Table
from microbp.viz.outline import is_named, label_of
from microbp.viz.rules import Rules
from microbp.viz.symbols import Symbol

_ADJOINTS = "Reverse pass: the adjoints"
_MOST_NAMED = 3  # inputs whose gradient the engine has otherwise

RulesTo = Callable[[int], tuple[Rules, Rules]]  # a step's rules, with numbers of so many digits


def graph_steps(parts: GraphParts) -> Iterator[Step]:
    """Replay both passes over a whole graph, in the engine's order, and change no node."""
    made = list(parts.made)
    leaves = [node for node in parts.links if not step_of(node)]
    yield _inputs(parts, leaves, made)
    yield from (_forward(parts, node) for node in made)
    yield _seed(parts)
    ledgers = {node: Ledger(parts.labels[node], parts.digits) for node in parts.adjoints}
    for edge in parts.edges:
        ledgers[edge.source].expect(parts.labels[edge.node])
    rules: dict[Node, RulesTo] = {}
    for edge in parts.edges:
        if edge.node not in rules:
            rules = {edge.node: cache(partial(parts.rules, edge.node))}
        yield _reverse(parts, edge, rules[edge.node], ledgers[edge.source])
    if parts.edges:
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
        step.note += LEGEND
    for leaf in leaves:
        step.fills |= parts.fill(leaf)
    for node in made:
        step.writes |= parts.text(node, "value", None)
    for node in parts.adjoints:
        step.writes |= parts.text(node, "grad", None)
    return step


def _forward(parts: GraphParts, node: Node) -> Step:
    recorded, left = parts.steps[node], parts.names[node]
    box, links = parts.ids[node], parts.links[node]
    sources = [link.source for link in links if isinstance(link.source, Node)]
    tasks = [ask_value(left, recorded)] if by_hand(recorded) else []
    questions, digits, remark = pose(tasks, parts.digits)
    symbols, numbers = (rules.forward() for rules in parts.rules(node, digits))
    step = Step(
        FORWARD,
        f"Compute {parts.labels[node]}",
        (f"The result has shape {node.shape}." * bool(node.shape) + remark).strip(),
        rules=[(RULE, equation(left, symbols))],
        givens=[parts.value(source, digits) for source in dict.fromkeys(sources)],
        questions=questions,
        lines=[(NUMBERS, equation(left, numbers, parts.value(node).value))],
        digits=digits,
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
    without_axis = len(sources) == 1 and (recorded.op.elementwise or len(sources[0].shape) < 2)
    if without_axis and (meaning := spelt_out(recorded.op.name, parts.names[sources[0]])):
        step.rules = [(RULE, equation(left, symbols, meaning))]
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


def _reverse(parts: GraphParts, edge: Edge, rules: RulesTo, ledger: Ledger) -> Step:
    """The step for an edge into a node, whose own adjoint is complete by now."""
    node, source, arrow = edge.node, edge.source, arrow_id(parts.ids[edge.node], edge.slot)
    ledger.enter(edge)
    tasks = _tasks(parts, edge, rules(parts.digits)[0], ledger.complete)
    questions, digits, remark = pose(tasks, parts.digits)
    step = Step(
        _ADJOINTS,
        f"From {parts.labels[node]} back to {parts.labels[source]}",
        f"Here {equation(parts.names[node], parts.made[node]).text}. ",
        givens=[parts.grad(node, parts.adjoints[node], digits)],
        questions=questions,
        digits=digits,
        lit=[parts.ids[source], arrow, parts.ids[node]],
        writes={f"{arrow}-slope": parts.captions[arrow]},
        fills={arrow: ALARM} if is_alarming([parts.captions[arrow]]) else {},
    )
    explain = _by_partial if parts.steps[node].op.elementwise else _by_jacobian
    if (rule := explain(parts, step, edge, rules(digits))) is not None:
        step.givens += parts.values_in(rule, node, digits)
    ledger.add_to(step, parts.adjoint_of(source), is_leaf=not step_of(source))
    if edge.before is not None:
        so_far = parts.grad(source, edge.before, digits)
        step.givens.append(so_far._replace(symbol=so_far.symbol.followed_by(" before")))
        step.note += " Add the contribution to what has arrived before."
    step.note += remark
    step.writes |= parts.text(source, "grad", edge.after, "" if ledger.complete else " + ?")
    if ledger.complete:
        step.fills |= parts.fill(source, edge.after)
    return step


def _tasks(parts: GraphParts, edge: Edge, symbols: Rules, is_last: bool) -> list[Task]:
    """The local derivative, unless it is a constant or has no formula, and then the adjoint."""
    node, i, tasks = edge.node, edge.slot, []
    recorded, adjoint, slope = parts.steps[node], parts.adjoints[node], parts.slopes.get((node, i))
    if not by_hand(recorded):
        return []
    if recorded.op.elementwise:
        rule = symbols.partial(i)
        if rule.text != parts.literal(slope).text and not _is_bare(rule, recorded.op.name):
            local = derivative(parts.names[node], parts.names[edge.source])
            tasks.append(ask_slope(local, recorded, i, slope))
    else:
        written = symbols.share(i, Symbol(adjoint, parts.adjoint_of(node)))
        if written is None or "…" in written.text:
            return []
    asked = parts.adjoint_of(edge.source)
    asked = asked if is_last else asked.followed_by(" so far")
    return [*tasks, ask_adjoint(asked, recorded, edge, adjoint, slope)]


def _is_bare(rule: Formula, function: str) -> bool:
    """Whether a rule is only the name f′, and no formula for a learner to follow."""
    return rule.text.startswith(f"{function}′(")


def _by_partial(parts: GraphParts, step: Step, edge: Edge, rules: tuple[Rules, Rules]) -> Formula:
    node, source, passed = edge.node, edge.source, edge.passed
    recorded, n = parts.steps[node], partial(parts.literal, digits=step.digits)
    local = derivative(parts.names[node], parts.names[source])
    value, adjoint = parts.slopes[node, edge.slot], parts.adjoints[node]
    symbols, numbers = (rule.partial(edge.slot) for rule in rules)
    may_cancel = edge.before is not None or shape_of(passed) != node.shape
    shown = n(value) if may_cancel or symbols.text == n(value).text else parts.literal(value)
    chain = [parts.adjoint_of(node) * local, n(adjoint) * shown]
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
    step.lines = [("Contribution", equation(*chain, _contribution(parts, step, edge)))]
    if symbols.text != n(value).text:
        step.lines.insert(0, (NUMBERS, equation(local, numbers, shown)))
        if _is_bare(symbols, recorded.op.name):
            step.givens.append(Given(symbols, n(value)))
    return symbols


def _contribution(parts: GraphParts, step: Step, edge: Edge) -> Formula:
    """It is the step's result, unless it has yet to be added to another."""
    return parts.literal(edge.passed, 0 if edge.before is None else step.digits)


def _by_jacobian(
    parts: GraphParts, step: Step, edge: Edge, rules: tuple[Rules, Rules]
) -> Formula | None:
    node, source, i, adjoint = edge.node, edge.source, edge.slot, parts.adjoints[edge.node]
    jacobian = derivative(parts.names[node], parts.names[source])
    general = Formula(f"({jacobian.text})ᵀ", rf"\left({jacobian.latex}\right)^{{\top}}")
    symbols = rules[0].share(i, Symbol(adjoint, parts.adjoint_of(node)))
    numbers = rules[1].share(i, Symbol(adjoint, parts.literal(adjoint, step.digits)))
    step.note += (
        "The contribution is the transposed Jacobian times the adjoint, which the rule finds "
        "without building the Jacobian."
    )
    if symbols and "outer(" in symbols.text:
        step.note += " outer(u, v) is u as a column times v as a row: its entry i, j is uᵢ · vⱼ."
    step.rules = [(RULE, equation(general * parts.adjoint_of(node), symbols))]
    step.lines = [(NUMBERS, equation(numbers, _contribution(parts, step, edge)))]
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
        moral=_unlike_the_engine(parts, leaves),
        sums_up=True,
        lit=[parts.ids[leaf] for leaf in leaves],
    )


def _unlike_the_engine(parts: GraphParts, leaves: list[Node]) -> str:
    """At a kink or a pole, the noise that the lesson leaves out decides what the engine finds."""
    engine = dict(whole_adjoints({parts.output: 1.0}, attrgetter("requires_grad")))
    size = max(np.abs(x)[np.isfinite(x)].max(initial=0) for x in map(np.array, engine.values()))
    unlike = [
        equation(*parts.grad(leaf, engine[leaf])[:2]).text
        for leaf in leaves
        if not np.allclose(engine[leaf], parts.adjoints[leaf], 1e-4, 1e-10 * size, equal_nan=True)
    ]
    if not unlike:
        return ""
    return (
        "Here backward() differs. Binary rounding leaves a number just beside a point where a "
        "rule changes, so it takes the rule of that side, and finds "
        f"{', '.join(unlike[:_MOST_NAMED])}{' and so on' * (len(unlike) > _MOST_NAMED)}."
    )
