"""What a run's lesson asks of a learner, and the slips that explain wrong answers."""

import math
from collections.abc import Iterable

import numpy as np

from microbp.textbook import equations
from microbp.viz.calculator import Way
from microbp.viz.example import Example, Term
from microbp.viz.formula import ELLIPSIS, Formula, indexed, name
from microbp.viz.lesson.questions import Task
from microbp.viz.lesson.steps import ASKED_DIGITS, Given
from microbp.viz.network import part
from microbp.viz.numerals import Numbers, rounded


class Quiz:
    """The givens and the questions for one example."""

    def __init__(self, example: Example) -> None:
        self._example = example

    def given(self, letter: str, layer: int, units: Iterable[int]) -> list[Given]:
        """The z, a, δ or y of some units."""
        example = self._example
        if letter == "y":
            return [
                Given(indexed("y", j), example.operand(example.y(j)), part("y", j)) for j in units
            ]
        kind = "delta" if letter == "δ" else letter
        value = getattr(example, kind)
        return [
            Given(
                indexed(letter, j, layer=layer),
                example.operand(value(layer, j)),
                part(kind, layer, j),
            )
            for j in units
        ]

    def weight(self, layer: int, j: int, k: int) -> Given:
        """θ_jk⁽ℓ⁾"""
        example = self._example
        return Given(example.weight(layer, j, k), example.operand(example.theta(layer, j, k)))

    def dots(self, layer: int, term: Term) -> list[Given]:
        """The given that stands for the dots in a sum over a layer, if it has any."""
        example = self._example
        if len(example.shown[layer]) == example.size(layer):
            return []
        return [Given(ELLIPSIS, example.operand(example.hidden(layer, term)))]

    def z(self, layer: int, j: int, by_hand: Way) -> Task:
        """A weighted input."""
        example = self._example
        z, bias = example.z(layer, j), example.theta(layer - 1, j, 0)
        slips = [
            (z - bias, "The bias is missing. It is the weight of the constant a₀ = 1."),
            (example.a(layer, j), "That is the activation. z is the sum before h is applied."),
        ]
        return Task(indexed("z", j, layer=layer), z, [by_hand], [*slips])

    def a(self, layer: int, j: int, z_by_hand: Way) -> Task:
        """An activation, other than the softmax."""
        example, function = self._example, self._example.function(layer)
        z, a = example.z(layer, j), example.a(layer, j)

        def h(x: Numbers) -> float:
            return float(equations.activate(np.array(x), function))

        ways: list[Way] = [
            lambda r: h(r(z)),
            lambda r: h(z_by_hand(r)),
            lambda r: h(r(z_by_hand(r))),
        ]
        slips = [
            (z, "That is z. The activation h has yet to be applied."),
            (h(z - example.theta(layer - 1, j, 0)), "The bias is missing from z."),
            *[(1 - a, "The exponent has lost its minus sign.")] * (function == "sigmoid"),
        ]
        return Task(
            indexed("a", j, layer=layer), a, ways, [*slips], lambda r: h(rounded(z, ASKED_DIGITS))
        )

    def softmax(self, j: int, total_by_hand: Way) -> Task:
        """An output's share of the exponentials."""
        example, L = self._example, self._example.L
        z, all_z = example.z(L, j), example.run.z[L][example.row]
        slips = [
            (np.exp(z), "That is the exponential alone. Divide it by the sum over the layer."),
            (z / all_z.sum(), "That is a share of the sum of the z. Take exp of each first."),
            (1 / (1 + np.exp(-z)), "That is the sigmoid. The softmax takes in the whole layer."),
        ]
        ways: list[Way] = [lambda r: np.exp(r(z)) / total_by_hand(r)]
        return Task(indexed("a", j, layer=L), example.a(L, j), ways, [*slips])

    def cost(self, by_hand: Way) -> Task:
        """One example's C."""
        example, L = self._example, self._example.L
        C, a, y = example.cost(), example.run.a[L][example.row], example.run.Y[example.row]
        slips = [(C / len(a), "That is the mean over the outputs. The cost is their sum.")]
        if example.run.loss == "squared":
            slips.insert(0, (2 * C, "The factor ½ is missing."))
        else:
            slips += [
                (C / math.log(10), "That uses logarithms to base 10. Use the natural one, ln."),
                (-y @ np.log(a), "The terms with log(1 − a) are missing."),
                (-C, "The minus sign before the sum is missing."),
            ]
        return Task(name("C"), C, [by_hand], [*slips])

    def arrived(self, symbol: Formula, layer: int, j: int, by_hand: Way) -> Task:
        """∂C/∂a at a hidden unit."""
        example = self._example
        too_soon = "That is δ already. The slope h′ comes in at the next step."
        slips = [*self._sums_gone_wrong(layer, j), (example.delta(layer, j), too_soon)]
        return Task(symbol, example.arrived(layer, j), [by_hand], [*slips])

    def delta(self, layer: int, j: int) -> Task:
        """δ, from the error that reaches the unit: ∂C/∂a or, at the output, a − y."""
        example, function = self._example, self._example.function(layer)
        z, a, delta = example.z(layer, j), example.a(layer, j), example.delta(layer, j)
        error = example.arrived(layer, j) if layer < example.L else a - example.y(j)
        symbol, ways = indexed("δ", j, layer=layer), example.ways_to_delta(layer, j)
        if not example.uses_slope(layer):
            extra = "There is no h′ here: the slope of the cost cancels it."
            slips = [(error * a * (1 - a), extra)] * (function != "linear")
            return Task(symbol, delta, ways, [*slips, (-delta, "That is y − a.")])

        def from_z(x: float) -> float:
            return float(equations.slope(np.array(x), function))

        def from_a(x: float) -> float:
            return {"sigmoid": x * (1 - x), "tanh": 1 - x * x}.get(function, float(x > 0))

        slope = example.slope(layer, j)
        slips = [
            (error, "The slope h′(z) is missing: multiply by it."),
            (error * a, "That multiplies by the activation h(z), not by its slope h′(z)."),
            (error * from_a(z), "That puts z where the formula for h′ has a = h(z)."),
            (error * from_z(a), "That is h′(a), which applies h twice. The slope is h′(z)."),
            (
                slope,
                "That is the slope h′(z) alone. Multiply it by the error that reaches the unit.",
            ),
        ]
        if layer < example.L:
            slips += [(wrong * slope, why) for wrong, why in self._sums_gone_wrong(layer, j)]
        return Task(symbol, delta, ways, [*slips])

    def _sums_gone_wrong(self, layer: int, j: int) -> list[tuple[float, str]]:
        example = self._example
        shares, deltas = example.sent_back(layer, j), example.run.delta[layer + 1][example.row]
        theta = example.run.network.thetas[layer - 1]
        one_path = "That is one path alone. Add what every unit of the next layer sends back."
        slips = [(shares[t - 1], one_path) for t in example.shown[layer + 1]]
        slips.append((deltas.sum(), "The weights are missing: each δ comes back times its weight."))
        slips.append(
            (
                deltas @ theta[:, j - 1],
                "Those weights are one column too far left. Column 0 holds the biases.",
            )
        )
        if len(theta) == example.size(layer):
            turned = "That takes a row of Θ for a column. Use the weights that leave this unit."
            slips.append((deltas @ theta[j - 1, 1:], turned))
        return slips

    def gradient(self, symbol: Formula, layer: int, j: int, k: int) -> Task:
        """∂C/∂θ_jk⁽ℓ⁾"""
        example = self._example
        delta, a = example.delta(layer + 1, j), example.a(layer, k)
        slips = [
            (delta, "That is δ alone. Multiply it by the activation that feeds the weight."),
            (
                delta * example.theta(layer, j, k),
                "That multiplies by the weight, not by its input.",
            ),
            (
                delta * example.a(layer + 1, j),
                "That takes the activation after the weight, not before.",
            ),
        ]
        if example.uses_slope(layer + 1):
            slips.append(
                (delta * a * example.slope(layer + 1, j), "δ holds h′ already: leave it out.")
            )
        return Task(symbol, delta * a, [lambda r: r(delta) * r(a)], [*slips])

    def objective(self, symbol: Formula, layer: int, summed: float) -> Task:
        """The gradient of J or D for θ₁₁⁽ℓ⁾, from the examples' gradients `summed`."""
        example, run = self._example, self._example.run
        m, theta = len(run.X), example.theta(layer, 1, 1)
        of_costs, of_squares = equations.scales(run.loss, m, run.ridge)
        mean, penalty = of_costs * summed, 2 * of_squares * theta
        slips = [
            (mean, "The ridge term is missing."),
            (mean * m + penalty, "That is the sum over the examples. Divide it by m."),
            (mean + run.ridge * theta, "The ridge term has lost the factor that goes with λ."),
            (summed / m + penalty, "The factor 2 of the deviance is missing."),
        ]
        per_ridge = 2 * equations.scales(run.loss, m, 1.0)[1]
        ways: list[Way] = [lambda r: of_costs * r(summed) + per_ridge * r(run.ridge) * r(theta)]
        return Task(symbol, float(run.gradients[layer - 1][0, 1]), ways, [*slips])
