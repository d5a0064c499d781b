"""One example of a run: its numbers by unit, and the textbook's equations with them put in."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from microbp.engine import table
from microbp.ops.steps import Step
from microbp.textbook import Run, equations
from microbp.textbook.inputs import as_count
from microbp.viz.calculator import Rounding, Way
from microbp.viz.colours import Scale
from microbp.viz.escape import one_line
from microbp.viz.formula import ELLIPSIS, Formula, call, indexed, literal, name, total
from microbp.viz.noise import added_up
from microbp.viz.numerals import Numbers, as_digits, within
from microbp.viz.rules import Rules

Unit = tuple[int, int]  # the layer and the unit, both from 1; unit 0 is the constant a₀
Weight = tuple[int, int, int]  # ℓ, j and k of θ_jk⁽ℓ⁾
Term = Callable[[int, Rounding], Any]  # of a sum, for a unit, from figures so rounded


@dataclass
class Example:
    """A row of a run, and the units that a picture of it has room for."""

    run: Run
    row: int
    digits: int
    shown: dict[int, list[int]] = field(default_factory=dict)
    names: dict[Weight, str] = field(default_factory=dict)
    working_digits: int = 0  # of the numbers put into an equation, where it needs more

    def working_to(self, digits: int) -> "Example":
        """The same example, with the numbers that go into its equations to so many digits."""
        return replace(self, working_digits=digits)

    @property
    def L(self) -> int:
        """The number of the output layer."""
        return len(self.run.network.sizes)

    def size(self, layer: int) -> int:
        """The number of units in a layer."""
        return self.run.network.sizes[layer - 1]

    def function(self, layer: int) -> str:
        """The name of h in a layer."""
        return self.run.network.output if layer == self.L else self.run.network.activation

    def z(self, layer: int, j: int) -> float:
        """z_j⁽ℓ⁾"""
        return float(self.run.z[layer][self.row, j - 1])

    def a(self, layer: int, k: int) -> float:
        """a_k⁽ℓ⁾, where a₀ = 1"""
        return float(self.run.a[layer][self.row, k - 1]) if k else 1.0

    def y(self, k: int) -> float:
        """The target y_k"""
        return float(self.run.Y[self.row, k - 1])

    def delta(self, layer: int, j: int) -> float:
        """δ_j⁽ℓ⁾"""
        return float(self.run.delta[layer][self.row, j - 1])

    def theta(self, layer: int, j: int, k: int) -> float:
        """θ_jk⁽ℓ⁾, from unit k of layer ℓ to unit j of the next"""
        return float(self.run.network.thetas[layer - 1][j - 1, k])

    def weight(self, layer: int, j: int, k: int) -> Formula:
        """The symbol of a weight: θ_jk⁽ℓ⁾, or the name that it was given."""
        given = self.names.get((layer, j, k))
        return name(given) if given else indexed("θ", j, k, layer=layer)

    @np.errstate(all="ignore")
    def slope(self, layer: int, j: int) -> float:
        """h′(z_j⁽ℓ⁾)"""
        return float(equations.slope(np.array(self.z(layer, j)), self.function(layer)))

    def sent_back(self, layer: int, j: int) -> list[float]:
        """δ_t⁽ℓ⁺¹⁾ θ_tj⁽ℓ⁾ for each unit t of the next layer. Their sum is ∂C/∂a_j⁽ℓ⁾."""
        units = range(1, self.size(layer + 1) + 1)
        return [self.delta(layer + 1, t) * self.theta(layer, t, j) for t in units]

    def arrived(self, layer: int, j: int) -> float:
        """∂C/∂a_j⁽ℓ⁾ at a hidden unit"""
        return added_up(self.sent_back(layer, j))

    def cost(self) -> float:
        """This example's own, unscaled cost C."""
        z, y = self.run.z[self.L][[self.row]], self.run.Y[[self.row]]
        with np.errstate(all="ignore"):
            return float(equations.example_costs(z, y, self.run.network.output, self.run.loss)[0])

    def scale(self) -> Scale:
        """The colours for the δs that are shown."""
        layers = range(2, self.L + 1)
        return Scale(self.delta(layer, j) for layer in layers for j in self.shown[layer])

    def literal(self, x: float) -> Formula:
        """A number, to this picture's digits."""
        return literal(x, self.digits)

    def operand(self, x: float) -> Formula:
        """A number that goes into an equation."""
        return literal(x, max(self.digits, self.working_digits))

    def hidden(self, layer: int, term: Term) -> float:
        """The part of a sum over a layer that the dots stand for."""
        units = range(1, self.size(layer) + 1)
        return added_up([term(k, np.float64) for k in units if k not in self.shown[layer]])

    def by_hand(self, layer: int, term: Term, start: int = 1) -> Way:
        """A sum over the units of a layer, as a reader finds it."""
        shown, hidden = [*range(start, 1), *self.shown[layer]], self.hidden(layer, term)
        return lambda r: sum(term(k, r) for k in shown) + r(hidden)

    def share_of(self, layer: int, j: int) -> Term:
        """What a unit of the next layer sends back to unit j."""
        return lambda t, r: r(self.delta(layer + 1, t)) * r(self.theta(layer, t, j))

    def ways_to_delta(self, layer: int, j: int) -> list[Way]:
        """δ_j⁽ℓ⁾ from the numbers of its equation, with each factor worked out or copied."""
        z, a, function = self.z(layer, j), self.a(layer, j), self.function(layer)
        errors: list[Way] = [lambda r: r(a) - r(self.y(j))]
        if layer < self.L:
            arrived = self.arrived(layer, j)
            errors = [self.by_hand(layer + 1, self.share_of(layer, j)), lambda r: r(arrived)]
        if not self.uses_slope(layer):
            return errors
        slopes: list[Way] = [
            lambda r: getattr(table, function).slope(0, r(a), [r(z)]),
            lambda r: r(self.slope(layer, j)),
        ]
        return [partial(_product, error, slope) for error in errors for slope in slopes]

    def over(self, layer: int, term: Callable[[int], Formula], start: int = 1) -> Formula:
        """A sum over the units of a layer, with dots for those that are not shown."""
        terms = []
        for unit in [*range(start, 1), *self.shown[layer]]:
            if unit > 1 and unit - 1 not in self.shown[layer]:
                terms.append(ELLIPSIS)
            terms.append(term(unit))
        return total(terms)

    def delta_rule(self, layer: int, j: int) -> list[Formula]:
        """What δ_j⁽ℓ⁾ equals: in symbols, with the numbers put in, and perhaps part worked out."""
        n, slope = self.operand, call("h′", indexed("z", j, layer=layer))
        slope_value = self.literal(self.slope(layer, j))
        if layer == self.L:
            symbols = indexed("a", j, layer=layer) - indexed("y", j)
            numbers = n(self.a(layer, j)) - n(self.y(j))
            if self.uses_slope(layer):
                return [symbols * slope, numbers * slope_value]
            return [symbols, numbers]
        symbols, numbers, arrived = self.sum_sent_back(layer, j)
        return [symbols * slope, numbers * slope_value, arrived * slope_value]

    def sum_sent_back(self, layer: int, j: int) -> tuple[Formula, Formula, Formula]:
        """∂C/∂a_j⁽ℓ⁾ at a hidden unit: in symbols, with the numbers put in, and added up."""
        n, after = self.operand, layer + 1
        symbols = self.over(
            after, lambda t: indexed("δ", t, layer=after) * self.weight(layer, t, j)
        )
        numbers = self.over(after, lambda t: n(self.delta(after, t)) * n(self.theta(layer, t, j)))
        return symbols, numbers, self.literal(self.arrived(layer, j))

    def slope_rule(self, layer: int, j: int) -> list[Formula]:
        """h′(z_j⁽ℓ⁾) by the activation's row in the rule table, with numbers, and its value."""
        n, z, a = self.operand, self.z(layer, j), self.a(layer, j)
        step = Step(getattr(table, self.function(layer)), [z], [z], a, {})
        z_name = indexed("z", j, layer=layer)
        symbols = Rules(step, indexed("a", j, layer=layer), [z_name], self.digits).partial(0)
        numbers = Rules(step, n(a), [n(z)], self.digits).partial(0)
        return [call("h′", z_name), symbols, numbers, self.literal(self.slope(layer, j))]

    def uses_slope(self, layer: int) -> bool:
        """Whether h′ appears in a layer's δ. At the output, the cost's own slope can cancel it."""
        return layer < self.L or (self.run.loss == "squared" and self.function(layer) == "sigmoid")


def _product(first: Way, second: Way, r: Rounding) -> Numbers:
    return first(r) * second(r)


def pick(run: object, row: object, digits: object, max_units: object, names: object) -> Example:
    """Check the options that `draw_network` and `explain` share."""
    if not isinstance(run, Run):
        raise TypeError(
            f"expected a run, not {type(run).__name__}. Make one with bp.backprop(net, X, Y)."
        )
    example = Example(run, within("example", row, 0, len(run.X) - 1), as_digits(digits))
    most = as_count("max_units", max_units, least=3)
    for layer, size in enumerate(run.network.sizes, start=1):
        # The ellipsis takes the room of one unit, and a focus may take another.
        first = size if size <= most else max(most - 3, 1)
        example.shown[layer] = sorted({*range(1, first + 1), size})
    if names is not None:
        example.names = _as_names(names, example)
    return example


def _as_names(names: object, example: Example) -> dict[Weight, str]:
    if not isinstance(names, Mapping) or not all(
        isinstance(key, tuple) and len(key) == 3 for key in names
    ):
        raise ValueError(
            "names must be a dict from (layer, j, k) to the name of the weight θ_jk that leads "
            f"out of that layer, such as {{(1, 1, 1): 'w1'}}, not {reprlib.repr(names)}."
        )
    for key in names:
        layer = within(f"in names, the layer of {key}", key[0], 1, example.L - 1)
        within(f"in names, the j of {key}", key[1], 1, example.size(layer + 1))
        within(f"in names, the k of {key}", key[2], 0, example.size(layer))
    return {key: one_line(given) for key, given in names.items()}
