"""The reverse half of a run's lesson: each δ beside the graph's adjoint, then the gradients."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from microbp.networks import backprop
from microbp.textbook import Run
from microbp.viz.colours import Scale
from microbp.viz.example import Example
from microbp.viz.formula import (
    Formula,
    call,
    derivative,
    equation,
    indexed,
    literal,
    name,
    total,
)
from microbp.viz.lesson.steps import NUMBERS, RULE, SO_FAR, Step, Table
from microbp.viz.network import part, reading
from microbp.viz.numerals import counted

_COMPARED_DIGITS = 10
_C = name("C")


def reverse_steps(example: Example, scale: Scale) -> Iterator[Step]:
    """δ from the output back to layer 2, and then the gradient of each matrix."""
    run = example.run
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
    for layer in range(example.L - 1, 0, -1):
        yield _weight_gradients(example, layer)
    if len(run.X) > 1 or run.ridge or run.loss == "deviance":
        for layer in range(example.L - 1, 0, -1):
            yield _objective_gradients(example, layer)


def _edges_out(example: Example, layer: int, j: int) -> list[str]:
    return [part("edge", layer, t, j) for t in example.shown[layer + 1]]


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
    return Step(
        "Reverse pass",
        f"What comes back to {a.text}",
        f"It feeds {len(shares):,} units of layer {after}. Each sends back its δ times the "
        "weight between them.",
        [(RULE, equation(adjoint, symbols)), (NUMBERS, equation(adjoint, numbers, arrived))],
        [Table(["From", "Contribution", SO_FAR], rows)],
        f"A change in {a.text} reaches the cost along every one of these paths, so they add up. "
        f"The unit must wait for every δ of layer {after}: a partial sum, once passed on, would "
        "leave paths out of every gradient behind it.",
        lit=[part("unit", layer, j), *_edges_out(example, layer, j)],
    )


def _delta(example: Example, layer: int, j: int) -> Step:
    delta, z = indexed("δ", j, layer=layer), indexed("z", j, layer=layer)
    value = example.literal(example.delta(layer, j))
    symbols, *numbers = example.delta_rule(layer, j)
    lines = [(RULE, equation(delta, symbols)), (NUMBERS, equation(delta, *numbers, value))]
    if example.uses_slope(layer):
        lines.append((f"Slope of {example.function(layer)}", example.slope_equation(layer, j)))
    lines.append((SO_FAR, equation(derivative(_C, z), delta, value)))
    if layer < example.L:
        note = "The recursion: all that came back, times the slope of the unit's own activation."
        feeding = _edges_out(example, layer, j)
    else:
        note = "The error δ of a unit is ∂C/∂z. At the output it comes straight from the cost."
        feeding = [part("y", j)]
        if example.run.loss != "squared":
            note += (
                f" The slopes of the cross-entropy and the {example.function(layer)} cancel, and "
                "leave a plain difference."
            )
    return Step(
        "Reverse pass",
        f"{delta.text}: layer {layer}, unit {j}",
        note,
        lines,
        lit=[part("unit", layer, j), *feeding],
        writes={part("delta", layer, j): reading(example, "δ", layer, j)},
    )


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
        "Reverse pass",
        f"Every δ of layer {layer}",
        "The engine knows no recursion. It only applies the chain rule to the graph of C, one "
        "operation at a time, and the adjoint that it finds at each z is that unit's δ."
        + " The tilde drops the column of biases."
        * (layer < example.L),
        [
            ("As a vector", equation(indexed("δ", layer=layer), rule)),
            ("Largest difference", literal(gap, 3)),
        ],
        [_comparison(example, by_graph, layer, range(1, example.size(layer) + 1))],
        lit=[part("unit", layer, j) for j in example.shown[layer]],
    )


def _matrix_step(
    example: Example, layer: int, title: str, note: str, entries: dict[tuple[int, int], float]
) -> Step:
    """A step about one matrix, with the entries in a table and the weight θ₁₁ lit."""
    sources = [0, *example.shown[layer]]
    rows: list[list[str | Formula]] = [
        [f"j = {j}", *(example.literal(entries[j, k]) for k in sources)]
        for j in example.shown[layer + 1]
    ]
    table = Table(["", *(f"k = {k}" for k in sources)], rows)
    lit = [part("edge", layer, 1, 1), part("unit", layer, 1), part("unit", layer + 1, 1)]
    return Step("Reverse pass", title, note, tables=[table], lit=lit)


def _weights(example: Example, layer: int) -> list[tuple[int, int]]:
    return [(j, k) for j in example.shown[layer + 1] for k in [0, *example.shown[layer]]]


def _weight_gradients(example: Example, layer: int) -> Step:
    n, after = example.literal, layer + 1
    entries = {
        (j, k): example.delta(after, j) * example.a(layer, k) for j, k in _weights(example, layer)
    }
    step = _matrix_step(
        example,
        layer,
        f"The gradient of C for {indexed('Θ', layer=layer).text}",
        "A weight reaches the cost by one path only. Its gradient is the δ of the unit j that it "
        "feeds, times the activation of the unit k that feeds it. Column 0 holds the biases.",
        entries,
    )
    left = derivative(_C, indexed("θ", 1, 1, layer=layer))
    numbers = n(example.delta(after, 1)) * n(example.a(layer, 1))
    step.lines = [
        (RULE, equation(left, indexed("δ", 1, layer=after) * indexed("a", 1, layer=layer))),
        (NUMBERS, equation(left, numbers, n(entries[1, 1]))),
    ]
    return step


def _objective_gradients(example: Example, layer: int) -> Step:
    n, run, m = example.literal, example.run, len(example.run.X)
    deviance = run.loss == "deviance"
    objective = name("D" if deviance else "J")
    gradient = run.gradients[layer - 1]
    entries = {(j, k): float(gradient[j - 1, k]) for j, k in _weights(example, layer)}
    step = _matrix_step(
        example,
        layer,
        f"The gradient of {objective.text} for {indexed('Θ', layer=layer).text}",
        f"The objective {objective.text} = {n(run.cost).text} takes {'twice ' * deviance}the mean "
        f"of C over {counted(m, 'example')}, so its gradient does the same."
        + " The ridge adds a term for each weight, but never for a bias."
        * bool(run.ridge),
        entries,
    )

    def rule(summed: Formula, m: Formula, ridge: Formula, theta: Formula) -> Formula:
        penalty = literal(2) * ridge if deviance else (ridge / m).bracketed()
        terms = [(literal(1 + deviance) / m).bracketed() * summed, penalty * theta]
        return total(terms if run.ridge else terms[:1])

    theta = indexed("θ", 1, 1, layer=layer)
    each = derivative(_C, theta)
    symbols = rule(Formula(f"Σ {each.text}", rf"\sum {each.latex}"), name("m"), indexed("λ"), theta)
    summed = float(run.delta[layer + 1][:, 0] @ run.a[layer][:, 0])
    count = Formula(str(m), str(m), numeric=True)
    numbers = rule(n(summed), count, n(run.ridge), n(example.theta(layer, 1, 1)))
    left = derivative(objective, theta)
    step.lines = [
        (RULE, equation(left, symbols)),
        (NUMBERS, equation(left, numbers, n(entries[1, 1]))),
    ]
    return step
