"""The δs of a run's lesson, each beside the adjoint that the graph has in its place."""

from collections.abc import Iterable, Iterator

import numpy as np

from microbp.networks import backprop
from microbp.textbook.equations import Array
from microbp.viz.example import Example
from microbp.viz.formula import Formula, call, derivative, equation, indexed, literal, name
from microbp.viz.lesson.network_questions import Quiz
from microbp.viz.lesson.questions import pose
from microbp.viz.lesson.steps import NUMBERS, RULE, SO_FAR, Given, Step, Table
from microbp.viz.network import part, reading
from microbp.viz.noise import added_up

_DELTAS = "Reverse pass: the δs"
_COMPARED_DIGITS = 10
_NOISE = 1e-14  # in an adjoint, as a share of the largest, or of 1
_C = name("C")


def delta_steps(example: Example) -> Iterator[Step]:
    """δ from the output back to layer 2."""
    run, scale = example.run, example.scale()
    alone = run.network, run.X[[example.row]], run.Y[[example.row]]
    by_graph = backprop(*alone, loss=run.loss, method="tensor").delta
    noise = _NOISE * max(1.0, *(np.nan_to_num(abs(x), posinf=0).max() for x in by_graph.values()))
    for layer in range(example.L, 1, -1):
        deltas, adjoints = run.delta[layer][example.row], by_graph[layer][0]
        adjoints = np.where((deltas == 0) & (abs(adjoints) <= noise), 0.0, adjoints)
        for j in example.shown[layer]:
            if layer < example.L and example.size(layer + 1) > 1:
                yield _contributions(example, layer, j)
            step = _delta(example, layer, j)
            step.tables.append(_comparison(example, adjoints, layer, [j]))
            step.fills[part("unit", layer, j)] = scale.colour(example.delta(layer, j))
            if _at_a_kink(example, layer) and not np.isclose(deltas[j - 1], adjoints[j - 1]):
                step.moral = (
                    "The two differ because a z is 0, where relu's slope jumps. Binary rounding "
                    "leaves the graph's z just above 0, so it takes the slope 1."
                )
            yield step
        if example.size(layer) > 1:
            yield _whole_layer(example, adjoints, layer)


def _at_a_kink(example: Example, layer: int) -> bool:
    """Whether a relu of this layer, or of a later one, has z = 0."""
    relus = (x for x in range(layer, example.L) if example.function(x) == "relu")
    return any((example.run.z[x][example.row] == 0).any() for x in relus)


def _paths_out(example: Example, layer: int, j: int) -> list[str]:
    ends = example.shown[layer + 1]
    return [*(part("edge", layer, t, j) for t in ends), *(part("unit", layer + 1, t) for t in ends)]


def _sent_back(example: Example, layer: int, j: int) -> list[Given]:
    """The numbers from which a learner finds what comes back to a hidden unit."""
    quiz, after = Quiz(example), layer + 1
    weights = [quiz.weight(layer, t, j) for t in example.shown[after]]
    dots = quiz.dots(after, example.share_of(layer, j))
    return [*quiz.given("δ", after, example.shown[after]), *weights, *dots]


def _contributions(example: Example, layer: int, j: int) -> Step:
    """The units of the next layer each send something back to a hidden unit, and it adds up."""
    after, a = layer + 1, indexed("a", j, layer=layer)
    shares, adjoint = example.sent_back(layer, j), derivative(_C, a)
    by_hand = example.by_hand(after, example.share_of(layer, j))
    task = Quiz(example).arrived(adjoint, layer, j, by_hand)
    questions, digits, remark = pose([task], example.digits)
    example, last = example.working_to(digits), 0
    rows: list[list[str | Formula]] = []

    def add_row(source: str, first: int, end: int) -> None:
        n = example.literal if end == len(shares) else example.operand
        share = example.operand(added_up(shares[first:end]))
        rows.append([source, share, n(added_up(shares[:end]))])

    for t in example.shown[after]:
        if t > last + 1:
            add_row(f"{t - last - 1:,} more", last, t - 1)
        add_row(f"unit {t}", t - 1, t)
        last = t
    symbols, numbers, arrived = example.sum_sent_back(layer, j)
    return Step(
        _DELTAS,
        f"What comes back to {a.text}",
        f"It feeds {len(shares):,} units of layer {after}. Each sends back its δ times the "
        f"weight between them.{remark}",
        rules=[(RULE, equation(adjoint, symbols))],
        givens=_sent_back(example, layer, j),
        questions=questions,
        digits=digits,
        lines=[(NUMBERS, equation(adjoint, numbers, arrived))],
        tables=[Table(["From", "Contribution", SO_FAR], rows)],
        moral=f"A change in {a.text} reaches the cost along every one of these paths, so they add "
        f"up. The unit must wait for every δ of layer {after}: a partial sum, once passed on, "
        "would leave paths out of every gradient behind it.",
        lit=[part("unit", layer, j), *_paths_out(example, layer, j)],
        owns=[part("arrived", layer, j)],
    )


def _delta(example: Example, layer: int, j: int) -> Step:
    questions, digits, remark = pose([Quiz(example).delta(layer, j)], example.digits)
    example = example.working_to(digits)
    delta, z, quiz = indexed("δ", j, layer=layer), indexed("z", j, layer=layer), Quiz(example)
    value, function = example.literal(example.delta(layer, j)), example.function(layer)
    symbols, *numbers = example.delta_rule(layer, j)
    step = Step(
        _DELTAS,
        f"{delta.text}: layer {layer}, unit {j}",
        "The recursion: all that came back, times the slope of the unit's own activation.",
        rules=[(RULE, equation(delta, derivative(_C, z), symbols))],
        givens=quiz.given("z" if function == "relu" else "a", layer, [j]),
        questions=questions,
        digits=digits,
        lines=[(NUMBERS, equation(delta, *numbers, value))],
        lit=[part("unit", layer, j)],
        writes={part("delta", layer, j): reading(example, "δ", layer, j)},
    )
    if example.uses_slope(layer):
        slope, rule, *worked = example.slope_rule(layer, j)
        step.rules.append((f"Slope of {function}", equation(slope, rule)))
        step.lines.insert(0, ("Slope here", equation(slope, *worked)))
    if layer < example.L:
        step.givens += _sent_back(example, layer, j)
        if example.size(layer + 1) > 1:
            arrived = derivative(_C, indexed("a", j, layer=layer))
            value = example.operand(example.arrived(layer, j))
            step.givens.append(Given(arrived, value, part("arrived", layer, j)))
        step.lit += _paths_out(example, layer, j)
    else:
        step.givens += quiz.given("y", layer, [j])
        step.lit.append(part("y", j))
        step.note = "The error δ of a unit is ∂C/∂z. At the output it comes straight from the cost."
        if example.run.loss != "squared":
            step.note += (
                f" The slopes of the cross-entropy and the {function} cancel, and leave a plain "
                "difference."
            )
    step.note += remark
    return step


def _comparison(example: Example, adjoints: Array, layer: int, units: Iterable[int]) -> Table:
    digits = max(example.digits, _COMPARED_DIGITS)
    return Table(
        ["", "By the recursion", "Adjoint in the graph"],
        [
            [
                indexed("δ", j, layer=layer),
                literal(example.delta(layer, j), digits),
                literal(adjoints[j - 1], digits),
            ]
            for j in units
        ],
    )


def _whole_layer(example: Example, adjoints: Array, layer: int) -> Step:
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
    gap = abs(example.run.delta[layer][example.row] - adjoints).max()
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
        tables=[_comparison(example, adjoints, layer, range(1, example.size(layer) + 1))],
        sums_up=True,
        lit=[part("unit", layer, j) for j in example.shown[layer]],
    )
