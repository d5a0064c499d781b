"""The forward half of a run's lesson: from one example's inputs to its cost."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from microbp.viz.calculator import CALCULATOR_DIGITS, Rounding
from microbp.viz.colours import PAPER
from microbp.viz.example import Example
from microbp.viz.formula import Formula, call, equation, indexed, literal, name
from microbp.viz.lesson.activations import spelt_out
from microbp.viz.lesson.network_questions import Quiz
from microbp.viz.lesson.questions import pose
from microbp.viz.lesson.steps import FORWARD, NUMBERS, RULE, Step, Table
from microbp.viz.network import part, reading
from microbp.viz.numerals import counted, rounded

COST = "cost"  # the id of the cost in the picture
_log = partial(call, "log")


def forward_steps(example: Example) -> Iterator[Step]:
    """The inputs, each shown unit in turn, and the cost."""
    yield _inputs(example)
    for layer in range(2, example.L + 1):
        for j in example.shown[layer]:
            yield _unit(example, layer, j)
    if example.function(example.L) == "softmax":
        yield _softmax(example)
    yield _cost(example)


def cost_reading(example: Example) -> str:
    """The cost as the picture shows it."""
    return f"cost C = {example.literal(example.cost()).text}"


def _inputs(example: Example) -> Step:
    run, L, quiz = example.run, example.L, Quiz(example)
    units = [(layer, j) for layer in range(2, L + 1) for j in example.shown[layer]]
    which = f"row {example.row:,} of the {len(run.X):,}" if len(run.X) > 1 else "the one example"
    note = (
        f"We follow {which} in X. Its inputs are the activations of layer 1. Each layer but the "
        "last also has a constant a₀ = 1, whose weights are the biases."
    )
    if any(len(shown) < example.size(layer) for layer, shown in example.shown.items()):
        note += " In a wide layer we follow a few of the units; dots stand for the others."
    known = {
        "Input": quiz.given("a", 1, example.shown[1]),
        "Target": quiz.given("y", L, example.shown[L]),
    }
    blanks = {
        part(kind, layer, j): f"{indexed(letter, j).text} = ?"
        for layer, j in units
        for kind, letter in [("a", "a"), ("delta", "δ")]
    }
    return Step(
        FORWARD,
        "Start from the inputs",
        note,
        tables=[
            Table([kind, "Value"], [[given.symbol, given.value] for given in givens])
            for kind, givens in known.items()
        ],
        lit=[part("unit", 1, k) for k in example.shown[1]],
        writes={**blanks, COST: "cost C = ?"},
        fills={part("unit", *unit): PAPER for unit in units},
        owns=[given.part for givens in known.values() for given in givens],
    )


def _unit(example: Example, layer: int, j: int) -> Step:
    before, h, quiz = layer - 1, example.function(layer), Quiz(example)
    z, a = indexed("z", j, layer=layer), indexed("a", j, layer=layer)
    theta, sources = partial(example.theta, before, j), [0, *example.shown[before]]

    def term(k: int, r: Rounding) -> Any:
        return r(theta(k)) * r(example.a(before, k))

    by_hand, has_h = example.by_hand(before, term, start=0), h not in ("softmax", "linear")
    tasks = [quiz.z(layer, j, by_hand), *([quiz.a(layer, j, by_hand)] if has_h else [])]
    questions, digits, remark = pose(tasks, example.digits)
    example = example.working_to(digits)
    n, quiz = example.operand, Quiz(example)
    symbols = example.over(
        before, lambda k: example.weight(before, j, k) * indexed("a", k, layer=before), start=0
    )
    numbers = example.over(before, lambda k: n(theta(k)) * n(example.a(before, k)), start=0)
    z_value = (n if has_h else example.literal)(example.z(layer, j))
    a_value = example.literal(example.a(layer, j))
    step = Step(
        FORWARD,
        f"Layer {layer}, unit {j}",
        f"Weigh the activations of layer {before} and add them up.",
        rules=[(RULE, equation(z, symbols))],
        givens=[
            *quiz.given("a", before, sources),
            *(quiz.weight(before, j, k) for k in sources),
            *quiz.dots(before, term),
        ],
        questions=questions,
        digits=digits,
        lines=[(NUMBERS, equation(z, numbers, z_value))],
        lit=[part("unit", layer, j), *(part("edge", before, j, k) for k in sources)],
        owns=[part("z", layer, j)],
    )
    step.lit += [part("unit", before, k) for k in example.shown[before]]
    if h == "softmax":
        step.note += " The softmax has to wait for every z of this layer."
    elif h == "linear":
        step.rules.append(("Activation", equation(a, z)))
        step.lines.append(("Result", equation(a, a_value)))
    else:
        step.note += f" Then apply the activation h, which is {h}."
        step.rules.append(("Activation", equation(a, call("h", z), spelt_out(h, z))))
        step.lines.append(("Result", equation(a, call(h, z_value), a_value)))
    if h != "softmax":
        step.writes[part("a", layer, j)] = reading(example, "a", layer, j)
    step.note += remark
    return step


def _softmax(example: Example) -> Step:
    L, units = example.L, example.shown[example.L]

    def term(k: int, r: Rounding) -> Any:
        return np.exp(r(example.z(L, k)))

    tasks = [Quiz(example).softmax(k, example.by_hand(L, term)) for k in units]
    questions, digits, remark = pose(tasks, example.digits)
    example = example.working_to(digits)
    n, result, quiz = example.operand, example.literal, Quiz(example)

    def symbol(k: int) -> Formula:
        return call("exp", indexed("z", k, layer=L))

    def figure(k: int) -> Formula:
        return call("exp", n(example.z(L, k)))

    a = indexed("a", 1, layer=L)
    worked = equation(a, figure(1) / example.over(L, figure), result(example.a(L, 1)))
    return Step(
        FORWARD,
        f"Layer {L}: the softmax",
        "Each unit takes its share of the sum of exponentials, so the activations add up to 1."
        + remark,
        rules=[(RULE, equation(a, symbol(1) / example.over(L, symbol)))],
        givens=[*quiz.given("z", L, units), *quiz.dots(L, term)],
        questions=questions,
        digits=digits,
        lines=[(NUMBERS, worked)],
        tables=[
            Table(
                ["Unit", name("z"), name("a")],
                [[str(k), n(example.z(L, k)), result(example.a(L, k))] for k in units],
            )
        ],
        lit=[part("unit", L, k) for k in units],
        writes={part("a", L, k): reading(example, "a", L, k) for k in units},
    )


def _cost(example: Example) -> Step:
    L, C = example.L, name("C")
    squared, softmax = example.run.loss == "squared", example.function(L) == "softmax"
    units = example.shown[L]

    def term(a: Any, y: Any, log: Callable[[Any], Any] = _log) -> Any:
        if squared:
            return (a - y) ** 2
        return y * log(a) if softmax else y * log(a) + (1 - y) * log(1 - a)

    def figures(k: int, r: Rounding) -> Any:
        return term(np.float64(r(example.a(L, k))), r(example.y(k)), np.log)

    saturated = {rounded(example.a(L, k), CALCULATOR_DIGITS) for k in units} & {0, 1}
    from_z, by_hand = bool(saturated) and not squared, example.by_hand(L, figures)
    task = Quiz(example).cost(lambda r: by_hand(r) * (0.5 if squared else -1))
    questions, digits, remark = pose([] if from_z else [task], example.digits)
    example = example.working_to(digits)
    n, quiz = example.operand, Quiz(example)
    sums = (
        example.over(L, lambda k: term(indexed("a", k, layer=L), indexed("y", k))),
        example.over(L, lambda k: term(n(example.a(L, k)), n(example.y(k)))),
    )
    symbols, numbers = (s / literal(2) if squared else -s for s in sums)
    kind = "half the squared error" if squared else "the cross-entropy"
    step = Step(
        FORWARD,
        "The cost",
        f"The cost of this one example is {kind} over {counted(example.size(L), 'output')}."
        + remark,
        rules=[(RULE, equation(C, symbols))],
        givens=[*quiz.given("a", L, units), *quiz.given("y", L, units), *quiz.dots(L, figures)],
        questions=questions,
        digits=digits,
        lines=[(NUMBERS, equation(C, numbers, example.literal(example.cost())))],
        lit=[*(lit for k in units for lit in (part("unit", L, k), part("y", k))), COST],
        writes={COST: cost_reading(example)},
    )
    if from_z:
        step.note += (
            " An activation rounds to 0 or 1 here, so the result is computed from z instead."
        )
        formula = "log(Σ exp(z)) − Σ y · z" if softmax else "Σ (log(1 + exp(z)) − y · z)"
        step.note += f" That is {formula}, over the outputs."
        step.givens += quiz.given("z", L, units)
    return step
