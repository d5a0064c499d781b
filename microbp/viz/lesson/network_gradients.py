"""The end of a run's lesson: each matrix's gradient, for the one example and then for all."""

from collections.abc import Callable, Iterator

from microbp.viz.example import Example
from microbp.viz.formula import Formula, derivative, equation, indexed, literal, name, total
from microbp.viz.lesson.network_questions import Quiz
from microbp.viz.lesson.questions import pose
from microbp.viz.lesson.steps import GRADIENTS, NUMBERS, RULE, Entry, Given, Step, Table
from microbp.viz.network import part
from microbp.viz.noise import added_up
from microbp.viz.numerals import counted

_MOST_WORKED = 4  # weights of a matrix; of a larger one, θ₁₁ stands for all
_C = name("C")


def gradient_steps(example: Example) -> Iterator[Step]:
    """From the last matrix back to the first."""
    run, layers = example.run, range(example.L - 1, 0, -1)
    yield from (_of_cost(example, layer) for layer in layers)
    if len(run.X) > 1 or run.ridge or run.loss == "deviance":
        yield from (_of_objective(example, layer) for layer in layers)


def _matrix(example: Example, layer: int, entry: Callable[[int, int], float]) -> Table:
    sources = [0, *example.shown[layer]]
    rows: list[list[str | Formula]] = [
        [f"j = {j}", *(example.literal(entry(j, k)) for k in sources)]
        for j in example.shown[layer + 1]
    ]
    return Table(["", *(f"k = {k}" for k in sources)], rows)


def _path(layer: int, j: int, k: int) -> list[str]:
    return [
        part("edge", layer, j, k),
        *[part("unit", layer, k)] * (k > 0),
        part("unit", layer + 1, j),
    ]


def _of_cost(example: Example, layer: int) -> Step:
    n, after, quiz = example.literal, layer + 1, Quiz(example)
    sources, ends = example.shown[layer], example.shown[after]

    def entry(j: int, k: int) -> float:
        return example.delta(after, j) * example.a(layer, k)

    def left(j: int, k: int) -> Formula:
        return derivative(_C, example.weight(layer, j, k))

    def worked(j: int, k: int) -> Formula:
        symbols = indexed("δ", j, layer=after) * indexed("a", k, layer=layer)
        numbers = n(example.delta(after, j)) * n(example.a(layer, k))
        return equation(left(j, k), symbols, numbers, n(entry(j, k)))

    def cell(row: int, j: int, k: int) -> Entry:
        givens = [*quiz.given("δ", after, [j]), *quiz.given("a", layer, [k])]
        asked = pose([quiz.gradient(left(j, k), layer, j, k)], example.digits).questions
        column, line = [0, *sources].index(k) + 1, (NUMBERS, worked(j, k))
        return Entry(row, column, f"weight-{j}-{k}", line, givens, asked, _path(layer, j, k))

    cells = {(j, k): cell(row, j, k) for row, j in enumerate(ends) for k in [0, *sources]}
    chosen = [(j, k) for j in ends for k in sources]
    chosen = chosen if len(chosen) <= _MOST_WORKED else [(1, 1)]
    rule = Formula(
        f"∂C/∂θⱼₖ{indexed('', layer=layer).text} = δⱼ{indexed('', layer=after).text} · "
        f"aₖ{indexed('', layer=layer).text}",
        rf"\frac{{\partial C}}{{\partial\theta_{{jk}}^{{({layer})}}}} = "
        rf"\delta_j^{{({after})}} \cdot a_k^{{({layer})}}",
    )
    named = [
        equation(example.weight(layer, j, k), indexed("θ", j, k, layer=layer)).text
        for j, k in chosen
        if (layer, j, k) in example.names
    ]
    return Step(
        GRADIENTS,
        f"The gradient of C for {indexed('Θ', layer=layer).text}",
        "A weight reaches the cost by one path only. Its gradient is the δ of the unit j that it "
        "feeds, times the activation of the unit k that feeds it. Column 0 holds the biases."
        + f" Here {', '.join(named)}."
        * bool(named),
        rules=[(RULE, rule)],
        givens=[
            *quiz.given("δ", after, dict.fromkeys(j for j, _ in chosen)),
            *quiz.given("a", layer, dict.fromkeys(k for _, k in chosen)),
        ],
        questions=[question for weight in chosen for question in cells[weight].questions],
        lines=[(NUMBERS, worked(j, k)) for j, k in chosen],
        tables=[_matrix(example, layer, entry)],
        lit=list(dict.fromkeys(lit for j, k in chosen for lit in _path(layer, j, k))),
        owns=[part("gradient", layer)],
        entries={part("edge", layer, *weight): cell for weight, cell in cells.items()},
    )


def _of_objective(example: Example, layer: int) -> Step:
    run, m = example.run, len(example.run.X)
    deviance = run.loss == "deviance"
    objective, gradient = name("D" if deviance else "J"), run.gradients[layer - 1]

    def rule(summed: Formula, m: Formula, ridge: Formula, theta: Formula) -> Formula:
        penalty = literal(2) * ridge if deviance else (ridge / m).bracketed()
        terms = [(literal(1 + deviance) / m).bracketed() * summed, penalty * theta]
        return total(terms if run.ridge else terms[:1])

    each, left = (derivative(x, example.weight(layer, 1, 1)) for x in (_C, objective))
    summed = added_up(run.delta[layer + 1][:, 0] * run.a[layer][:, 0])
    questions, digits, remark = pose([Quiz(example).objective(left, layer, summed)], example.digits)
    example = example.working_to(digits)
    n, result = example.operand, example.literal(gradient[0, 1])
    givens = [
        Given(Formula(f"Σ {each.text}", rf"\sum {each.latex}"), n(summed)),
        Given(name("m"), Formula(str(m), str(m), numeric=True)),
        Given(indexed("λ"), n(run.ridge)),
        Quiz(example).weight(layer, 1, 1),
    ]
    own = example.literal(example.delta(layer + 1, 1) * example.a(layer, 1))
    return Step(
        GRADIENTS,
        f"The gradient of {objective.text} for {indexed('Θ', layer=layer).text}",
        f"The objective {objective.text} = {example.literal(run.cost).text} takes "
        f"{'twice ' * deviance}the mean of C over {counted(m, 'example')}, so its gradient does "
        "the same. The example that we followed gives one term of the sum."
        + " The ridge adds a term for each weight, but never for a bias." * bool(run.ridge)
        + remark,
        rules=[(RULE, equation(left, rule(*(given.symbol for given in givens))))],
        givens=[Given(each, own, part("gradient", layer)), *givens[: 4 if run.ridge else 2]],
        questions=questions,
        digits=digits,
        lines=[(NUMBERS, equation(left, rule(*(x.value for x in givens)), result))],
        tables=[_matrix(example, layer, lambda j, k: gradient[j - 1, k])],
        lit=_path(layer, 1, 1),
    )
