"""The δs of a run's lesson, each beside the adjoint that the graph has in its place."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from microbp.networks import backprop
from microbp.textbook import Run
from microbp.viz.example import Example
from microbp.viz.formula import Formula, call, derivative, equation, indexed, literal, name
from microbp.viz.lesson.network_questions import Quiz
from microbp.viz.lesson.steps import NUMBERS, RULE, SO_FAR, Given, Step, Table
from microbp.viz.network import part, reading

_DELTAS = "Reverse pass: the δs"
_COMPARED_DIGITS = 10
_C = name("C")


def delta_steps(example: Example) -> Iterator[Step]:
    """δ from the output back to layer 2."""
    run, scale = example.run, example.scale()
    # Whichever method made the run, one column is the recursion and the other is the graph.
    alone = run.network, run.X[[example.row]], run.Y[[example.row]]
    by_recursion = replace(example, run=backprop(*alone, loss=run.loss), row=0)
    by_graph = backprop(*alone, loss=run.loss, method="tensor")
    for layer in range(example.L, 1, -1):
        for j in example.shown[layer]:
            if layer < example.L and example.size(layer + 1) > 1:
                yield _contributions(by_recursion, layer, j)
            step = _delta(by_recursion, layer, j)
            step.tables.append(_comparison(by_recursion, by_graph, layer, [j]))
            step.fills[part("unit", layer, j)] = scale.colour(example.delta(layer, j))
            yield step
        if example.size(layer) > 1:
            yield _whole_layer(by_recursion, by_graph, layer)


def _paths_out(example: Example, layer: int, j: int) -> list[str]:
    ends = example.shown[layer + 1]
    return [*(part("edge", layer, t, j) for t in ends), *(part("unit", layer + 1, t) for t in ends)]


def _sent_back(example: Example, layer: int, j: int) -> tuple[float, list[Given]]:
    """What comes back to a hidden unit as a learner finds it, and from which numbers."""
    quiz, after = Quiz(example), layer + 1
    by_hand, dots = quiz.total(
        after, lambda t, r: r(example.delta(after, t)) * r(example.theta(layer, t, j))
    )
    weights = [quiz.weight(layer, t, j) for t in example.shown[after]]
    return by_hand, [*quiz.given("δ", after, example.shown[after]), *weights, *dots]


def _contributions(example: Example, layer: int, j: int) -> Step:
    """The units of the next layer each send something back to a hidden unit, and it adds up."""
    n, after, a = example.literal, layer + 1, indexed("a", j, layer=layer)
    shares, adjoint = example.sent_back(layer, j), derivative(_C, a)
    sums, last = list(accumulate(shares)), 0
    rows: list[list[str | Formula]] = []
    for t in example.shown[after]:
        if t > last + 1:
            rows.append([f"{t - last - 1:,} more", n(sum(shares[last : t - 1])), n(sums[t - 2])])
        rows.append([f"unit {t}", n(shares[t - 1]), n(sums[t - 1])])
        last = t
    symbols, numbers, arrived = example.sum_sent_back(layer, j)
    by_hand, givens = _sent_back(example, layer, j)
    return Step(
        _DELTAS,
        f"What comes back to {a.text}",
        f"It feeds {len(shares):,} units of layer {after}. Each sends back its δ times the "
        "weight between them.",
        rules=[(RULE, equation(adjoint, symbols))],
        givens=givens,
        questions=[Quiz(example).arrived(adjoint, layer, j, by_hand)],
        lines=[(NUMBERS, equation(adjoint, numbers, arrived))],
        tables=[Table(["From", "Contribution", SO_FAR], rows)],
        moral=f"A change in {a.text} reaches the cost along every one of these paths, so they add "
        f"up. The unit must wait for every δ of layer {after}: a partial sum, once passed on, "
        "would leave paths out of every gradient behind it.",
        lit=[part("unit", layer, j), *_paths_out(example, layer, j)],
        owns=[part("arrived", layer, j)],
    )


def _delta(example: Example, layer: int, j: int) -> Step:
    delta, z, quiz = indexed("δ", j, layer=layer), indexed("z", j, layer=layer), Quiz(example)
    value, function = example.literal(example.delta(layer, j)), example.function(layer)
    symbols, *numbers = example.delta_rule(layer, j)
    step = Step(
        _DELTAS,
        f"{delta.text}: layer {layer}, unit {j}",
        "The recursion: all that came back, times the slope of the unit's own activation.",
        rules=[(RULE, equation(delta, derivative(_C, z), symbols))],
        givens=quiz.given("z" if function == "relu" else "a", layer, [j]),
        lines=[(NUMBERS, equation(delta, *numbers, value))],
        lit=[part("unit", layer, j)],
        writes={part("delta", layer, j): reading(example, "δ", layer, j)},
    )
    if example.uses_slope(layer):
        slope, rule, *worked = example.slope_rule(layer, j)
        step.rules.append((f"Slope of {function}", equation(slope, rule)))
        step.lines.insert(0, ("Slope here", equation(slope, *worked)))
    if layer < example.L:
        error, (by_hand, givens) = sum(example.sent_back(layer, j)), _sent_back(example, layer, j)
        if example.size(layer + 1) > 1:
            arrived = derivative(_C, indexed("a", j, layer=layer))
            givens.append(Given(arrived, example.literal(error), part("arrived", layer, j)))
        step.lit += _paths_out(example, layer, j)
    else:
        a, y = example.a(layer, j), example.y(j)
        error, by_hand, givens = a - y, quiz.r(a) - quiz.r(y), quiz.given("y", layer, [j])
        step.lit.append(part("y", j))
        step.note = "The error δ of a unit is ∂C/∂z. At the output it comes straight from the cost."
        if example.run.loss != "squared":
            step.note += (
                f" The slopes of the cross-entropy and the {function} cancel, and leave a plain "
                "difference."
            )
    step.givens += givens
    step.questions.append(quiz.delta(layer, j, error, by_hand))
    return step


def _comparison(example: Example, by_graph: Run, layer: int, units: Iterable[int]) -> Table:
    digits = max(example.digits, _COMPARED_DIGITS)
    return Table(
        ["", "By the recursion", "Adjoint in the graph"],
        [
            [
                indexed("δ", j, layer=layer),
                literal(example.delta(layer, j), digits),
                literal(by_graph.delta[layer][0, j - 1], digits),
            ]
            for j in units
        ],
    )


def _whole_layer(example: Example, by_graph: Run, layer: int) -> Step:
    slope = call("h′", indexed("z", layer=layer))
    if layer == example.L:
        rule = indexed("a", layer=layer) - name("y")
    else:
        theta, delta = indexed("Θ", layer=layer), indexed("δ", layer=layer + 1)
        rule = Formula(
            f"(Θ̃{theta.text[1:]}ᵀ {delta.text})",
            rf"(\tilde\Theta^{{({layer})\top}} {delta.latex})",
        )
    if example.uses_slope(layer):
        rule = rule.bracketed()
        rule = Formula(f"{rule.text} ⊙ {slope.text}", rf"{rule.latex} \odot {slope.latex}")
    gap = abs(example.run.delta[layer] - by_graph.delta[layer]).max()
    return Step(
        _DELTAS,
        f"Every δ of layer {layer}",
        "The engine knows no recursion. It only applies the chain rule to the graph of C, one "
        "operation at a time, and the adjoint that it finds at each z is that unit's δ."
        + " The tilde drops the column of biases."
        * (layer < example.L),
        rules=[("As a vector", equation(indexed("δ", layer=layer), rule))],
        givens=Quiz(example).given("δ", layer, example.shown[layer]),
        lines=[("Largest difference", literal(gap, 3))],
        tables=[_comparison(example, by_graph, layer, range(1, example.size(layer) + 1))],
        sums_up=True,
        lit=[part("unit", layer, j) for j in example.shown[layer]],
    )
