"""The forward half of a run's lesson: from one example's inputs to its cost."""

from collections.abc import Iterator

from microbp.viz.colours import PAPER
from microbp.viz.example import Example
from microbp.viz.formula import Formula, call, equation, indexed, literal, name
from microbp.viz.lesson.steps import NUMBERS, RULE, Step, Table
from microbp.viz.network import part, reading
from microbp.viz.numerals import counted


def forward_steps(example: Example) -> Iterator[Step]:
    """The inputs, each shown unit in turn, and the cost."""
    yield _inputs(example)
    for layer in range(2, example.L + 1):
        for j in example.shown[layer]:
            yield _unit(example, layer, j)
    if example.function(example.L) == "softmax":
        yield _softmax(example)
    yield _cost(example)


def _inputs(example: Example) -> Step:
    run, L = example.run, example.L
    units = [(layer, j) for layer in range(2, L + 1) for j in example.shown[layer]]
    which = f"row {example.row:,} of the {len(run.X):,}" if len(run.X) > 1 else "the one example"
    note = (
        f"We follow {which} in X. Its inputs are the activations of layer 1. Each layer but the "
        "last also has a constant a₀ = 1, whose weights are the biases."
    )
    if any(len(shown) < example.size(layer) for layer, shown in example.shown.items()):
        note += " In a wide layer we follow a few of the units; dots stand for the others."
    inputs = [(indexed("a", k, layer=1), example.a(1, k)) for k in example.shown[1]]
    targets = [(indexed("y", k), example.y(k)) for k in example.shown[L]]
    return Step(
        "Forward pass",
        "Start from the inputs",
        note,
        tables=[
            Table([kind, "Value"], [[symbol, example.literal(x)] for symbol, x in numbers])
            for kind, numbers in [("Input", inputs), ("Target", targets)]
        ],
        lit=[part("unit", 1, k) for k in example.shown[1]],
        writes={
            part(kind, layer, j): f"{indexed(letter, j).text} = ?"
            for layer, j in units
            for kind, letter in [("a", "a"), ("delta", "δ")]
        },
        fills={part("unit", *unit): PAPER for unit in units},
    )


def _unit(example: Example, layer: int, j: int) -> Step:
    n, before, h = example.literal, layer - 1, example.function(layer)
    z, a = indexed("z", j, layer=layer), indexed("a", j, layer=layer)
    symbols = example.over(
        before, lambda k: indexed("θ", j, k, layer=before) * indexed("a", k, layer=before), start=0
    )
    numbers = example.over(
        before, lambda k: n(example.theta(before, j, k)) * n(example.a(before, k)), start=0
    )
    z_value, a_value = n(example.z(layer, j)), n(example.a(layer, j))
    note = f"Weigh the activations of layer {before} and add them up."
    lines = [(RULE, equation(z, symbols)), (NUMBERS, equation(z, numbers, z_value))]
    writes = {part("a", layer, j): reading(example, "a", layer, j)}
    if h == "softmax":
        note, writes = f"{note} The softmax has to wait for every z of this layer.", {}
    elif h == "linear":
        lines.append(("Activation", equation(a, z, a_value)))
    else:
        note += f" Then apply the activation h, which is {h}."
        lines.append(("Activation", equation(a, call("h", z), call(h, z_value), a_value)))
    edges = [part("edge", before, j, k) for k in [0, *example.shown[before]]]
    lit = [part("unit", layer, j), *edges]
    return Step("Forward pass", f"Layer {layer}, unit {j}", note, lines, lit=lit, writes=writes)


def _softmax(example: Example) -> Step:
    n, L = example.literal, example.L

    def symbol(k: int) -> Formula:
        return call("exp", indexed("z", k, layer=L))

    def figure(k: int) -> Formula:
        return call("exp", n(example.z(L, k)))

    a = indexed("a", 1, layer=L)
    rows: list[list[str | Formula]] = [
        [str(k), n(example.z(L, k)), n(example.a(L, k))] for k in example.shown[L]
    ]
    return Step(
        "Forward pass",
        f"Layer {L}: the softmax",
        "Each unit takes its share of the sum of exponentials, so the activations add up to 1.",
        [
            (RULE, equation(a, symbol(1) / example.over(L, symbol))),
            (NUMBERS, equation(a, figure(1) / example.over(L, figure), n(example.a(L, 1)))),
        ],
        [Table(["Unit", name("z"), name("a")], rows)],
        lit=[part("unit", L, k) for k in example.shown[L]],
        writes={part("a", L, k): reading(example, "a", L, k) for k in example.shown[L]},
    )


def _cost(example: Example) -> Step:
    n, L, C = example.literal, example.L, name("C")
    squared, softmax = example.run.loss == "squared", example.function(L) == "softmax"

    def term(a: Formula, y: Formula) -> Formula:
        if squared:
            return (a - y) ** 2
        return y * call("log", a) if softmax else y * call("log", a) + (1 - y) * call("log", 1 - a)

    sums = (
        example.over(L, lambda k: term(indexed("a", k, layer=L), indexed("y", k))),
        example.over(L, lambda k: term(n(example.a(L, k)), n(example.y(k)))),
    )
    symbols, numbers = (s / literal(2) if squared else -s for s in sums)
    kind = "half the squared error" if squared else "the cross-entropy"
    note = f"The cost of this one example is {kind} over {counted(example.size(L), 'output')}."
    rounded = {float(f"{example.a(L, k):.{example.digits}g}") for k in example.shown[L]}
    if not squared and rounded & {0, 1}:
        note += " An activation rounds to 0 or 1 here, so the result is computed from z instead."
    return Step(
        "Forward pass",
        "The cost",
        note,
        [(RULE, equation(C, symbols)), (NUMBERS, equation(C, numbers, n(example.cost())))],
        lit=[lit for k in example.shown[L] for lit in (part("unit", L, k), part("y", k))],
    )
