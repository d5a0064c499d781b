"""The numeric route: nudge a z or a weight, and see how the cost moves.

It uses the textbook's forward pass alone: neither the recursion nor the engine.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from microbp.textbook import Run, equations
from microbp.textbook.equations import Array
from microbp.textbook.problem import Problem
from microbp.textbook.run import closed_form
from microbp.verify.check.comparison import Line, Route, Rows, read, restrict, sample, weight_count
from microbp.verify.check.scales import line_scales
from microbp.verify.differences import TOLERANCE, Finding, Verdict, judge

_FLOOR = 1e-9  # of a line's scale: a smaller error is beneath what differences can show
_BUDGET = 100_000  # examples × weights, for one forward pass
_MOST_ROWS, _MOST_LAYERS, _MOST_NUDGES = 200, 16, 600


def by_differences(problem: Problem) -> Route:
    """Compare every δ and gradient with central differences, or a sample of a large problem's."""
    route = Route("numeric")
    weights, depth = weight_count(problem), len(problem.network.thetas)
    rows = sample(len(problem.X), min(_BUDGET // weights, _MOST_ROWS))
    run = closed_form(restrict(problem, rows))
    scales = line_scales(run)
    layers = [int(layer) + 1 for layer in sample(depth, min(_MOST_LAYERS, _MOST_NUDGES // depth))]
    per_line = _MOST_NUDGES // (len(layers) * max(depth, weights // _BUDGET))

    nudged = unsettled = 0
    for layer in layers:
        theta = run.network.thetas[layer - 1]
        units, entries = sample(len(theta), per_line), sample(theta.size, per_line)
        nudged += len(entries)
        for line, findings in [
            (Line("delta", layer + 1), _nudge_units(run, layer + 1, units)),
            (Line("gradient", layer), _nudge_weights(run, layer, entries)),
        ]:
            unsettled += _record(route, line, findings, read(run, line), scales[line], rows)

    if len(rows) < len(problem.X) or nudged < weights:
        route.notes.append(
            f"a sample of {len(rows):,} of the {len(problem.X):,} examples "
            f"and {nudged:,} of the {weights:,} weights"
        )
    if unsettled:
        route.notes.append(f"rounding hid {unsettled:,} of the slopes, which were not judged")
    return route


Findings = Iterator[tuple[tuple[slice, int], Finding]]


def _record(
    route: Route, line: Line, findings: Findings, expected: Array, scale: float, rows: Rows
) -> int:
    """Enter a line's findings, unless none of them settled. Return how many did not."""
    found, wrong = expected.copy(), np.zeros(expected.shape, dtype=bool)
    judged = unsettled = 0
    for place, finding in findings:
        near = np.abs(finding.slope - expected[place]) <= TOLERANCE * scale
        wrong[place] = finding.verdict == Verdict.WRONG
        settled = wrong[place] | ((finding.verdict == Verdict.AGREES) & near)
        found[place] = np.where(settled, finding.slope, expected[place])
        judged, unsettled = judged + int(settled.sum()), unsettled + int((~settled).sum())
    if judged:
        wrong &= np.abs(found - expected) > _FLOOR * scale
        route.record(line, found, expected, scale, wrong, rows)
    return unsettled


def _nudge_units(run: Run, layer: int, units: Rows) -> Findings:
    """δ_j = ∂C/∂z_j. The examples do not interact, so one nudge serves them all."""

    def costs(j: int, nudge: float) -> Array:
        z = run.z[layer].copy()
        z[:, j] += nudge
        return _costs_from(run, layer, z)

    for j in map(int, units):
        yield (slice(None), j), judge(partial(costs, j), 0.0, run.delta[layer][:, j])


def _nudge_weights(run: Run, layer: int, entries: Rows) -> Findings:
    thetas = list(run.network.thetas)
    original, a = thetas[layer - 1], run.a[layer]
    theta = thetas[layer - 1] = original.copy()
    reach = np.abs(equations.with_constant(a)).max(axis=0)

    def objective(j: int, k: int, nudge: float) -> Array:
        theta[j, k] = original[j, k] + nudge
        costs = _costs_from(run, layer + 1, equations.weighted_input(theta, a))
        value = equations.objective(costs, thetas, run.ridge, run.loss)
        theta[j, k] = original[j, k]
        return np.array([value])

    for entry in entries:
        j, k = divmod(int(entry), theta.shape[1])
        place = slice(j, j + 1), k
        unit = 1 / max(float(reach[k]), 1.0)  # a nudge that moves z by 1 at most
        yield place, judge(partial(objective, j, k), 0.0, run.gradients[layer - 1][place], unit)


def _costs_from(run: Run, layer: int, z: Array) -> Array:
    """Each example's cost, given the z of one layer.

    A relu stays on the side of 0 where `run` found it. Among many examples some z is always near
    0, and a step across the kink would measure neither slope.
    """
    net = run.network
    for n in range(layer, len(run.a)):
        relu = net.activation == "relu"
        a = np.where(run.z[n] > 0, z, 0.0) if relu else equations.activate(z, net.activation)
        z = equations.weighted_input(net.thetas[n - 1], a)
    return equations.example_costs(z, run.Y, net.output, run.loss)
