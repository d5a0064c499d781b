"""The routes that should match the closed form to its last digits, and a user's own gradients."""

import numpy as np
from numpy.typing import NDArray

from microbp.networks import solve
from microbp.networks.compiled import backend_name
from microbp.textbook import Run, equations
from microbp.textbook.equations import Array
from microbp.textbook.problem import Problem
from microbp.textbook.run import closed_form
from microbp.verify.check.comparison import Line, Route, lines, read, restrict, sample, weight_count
from microbp.verify.check.scales import line_scales, sizes_of_z

TOLERANCE = 1e-11
_MOST_ROUNDING = 1e-3  # of a score, between two programs that compute it

# Work is counted as examples × weights. Each of these budgets is about a second.
_VALUE_BUDGET = 150_000
_PYTHON_BUDGET = 5_000_000
_MOST_VALUE_ROWS = 1_000
_MOST_VALUE_WEIGHTS = 500_000
_MOST_COMPILED_WEIGHTS = 100_000


def by_value(problem: Problem) -> Route:
    weights = weight_count(problem)
    if weights > _MOST_VALUE_WEIGHTS:
        return _not_run("Value", _MOST_VALUE_WEIGHTS)
    most_rows = min(_VALUE_BUDGET // weights, _MOST_VALUE_ROWS)
    return _compare(Route("Value"), problem, "value", most_rows)


def by_tensor(problem: Problem) -> Route:
    return _compare(Route("Tensor"), problem, "tensor", len(problem.X))


def by_compiled(problem: Problem) -> Route:
    weights = weight_count(problem)
    if weights > _MOST_COMPILED_WEIGHTS:
        return _not_run("compiled", _MOST_COMPILED_WEIGHTS)
    if backend_name() == "native":
        return _compare(Route("native"), problem, "compiled", len(problem.X))
    advice = "ran as generated Python; for machine code, install microbp's extra `native`"
    route = Route("compiled", notes=[advice])
    return _compare(route, problem, "compiled", _PYTHON_BUDGET // weights)


def as_given(run: Run, gradients: list[Array], allowances: list[Array]) -> Route:
    """Judge someone's own gradients, each to within the digits that it was typed with."""
    route = Route("yours", notes=["each number may be off by half a unit in its last digit"])
    scales = line_scales(run)
    for layer, (found, allowance) in enumerate(zip(gradients, allowances, strict=True), start=1):
        line = Line("gradient", layer)
        expected = read(run, line)
        wrong = np.abs(found - expected) > allowance + 10 * TOLERANCE * scales[line]
        route.record(line, found, expected, scales[line], wrong)
    return route


def _not_run(name: str, most_weights: int) -> Route:
    return Route(name, notes=[f"not run, because the network has over {most_weights:,} weights"])


def _compare(route: Route, problem: Problem, method: str, most_rows: int) -> Route:
    rows = sample(len(problem.X), most_rows)
    sampled = len(rows)
    if sampled < len(problem.X):
        route.notes.append(f"a sample of {sampled:,} of the {len(problem.X):,} examples")
    while len(rows):
        part = restrict(problem, rows)
        run, reference = solve(part, method), closed_form(part)
        torn = _across_the_kink(run, reference)
        if not torn.any():
            scales = line_scales(reference)
            for line in lines(reference):
                found, expected = read(run, line), read(reference, line)
                wrong = ~(np.abs(found - expected) <= TOLERANCE * scales[line])
                route.record(line, found, expected, scales[line], wrong, rows)
            _check_cost_of_scores(route, run, reference)
            break
        rows = rows[~torn]
    if len(rows) < sampled:
        route.notes.append(
            f"left out {sampled - len(rows):,} of the examples, where a relu's z is 0 up to "
            "rounding and either slope is right"
        )
    return route


@np.errstate(all="ignore")
def _check_cost_of_scores(route: Route, run: Run, reference: Run) -> None:
    """Hold a softmax's cost against its own scores as well.

    The rounding of huge scores would excuse any cost, though only their differences matter.
    """
    if run.network.output == "softmax" and run.loss != "squared":
        L, thetas = len(run.a), run.network.thetas
        costs = equations.example_costs(run.z[L], run.Y, "softmax", run.loss)
        expected = equations.objective(costs, thetas, run.ridge, run.loss)
        rounding = min(TOLERANCE * float(sizes_of_z(reference)[L].max()), _MOST_ROUNDING)
        scale = abs(expected) + 1
        if abs(run.cost - expected) > TOLERANCE * scale + rounding:
            found, wrong = np.array([[run.cost]]), np.array([[True]])
            route.record(Line("cost", L), found, np.array([[expected]]), scale, wrong)


def _across_the_kink(run: Run, reference: Run) -> NDArray[np.bool_]:
    """The examples for which rounding alone put a relu's z on different sides of 0."""
    torn = np.zeros(len(run.X), dtype=bool)
    if run.network.activation == "relu":
        sizes = sizes_of_z(reference)
        for layer in range(2, len(run.a)):
            ours, theirs = reference.z[layer], run.z[layer]
            close = np.abs(ours - theirs) <= TOLERANCE * sizes[layer]
            torn |= (close & ((ours > 0) != (theirs > 0))).any(axis=1)
    return torn
