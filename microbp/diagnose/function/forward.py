"""Read a function's forward pass and its loss from its answers for lone examples.

It returns no activations, but each row of one example's weight gradient is a multiple of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.function.conventions import ACTIVATIONS, LOSSES, shifted_targets
from microbp.diagnose.function.gradients import Weights, outer
from microbp.diagnose.function.matching import (
    TIGHT,
    WITH_EPSILON,
    Finding,
    contrast,
    distance,
    worst_entry,
)
from microbp.diagnose.function.probes import Answer
from microbp.diagnose.wording import number
from microbp.textbook.equations import Array, activate, weighted_input

UNKNOWN = "some other function of z"
ACROSS_EXAMPLES = "softmax(z), normalised over the examples and not over the outputs"
_ODD_UNITS: dict[str, Callable[[Array], Array]] = {
    "1/(1 + exp(z)), without the minus sign": lambda z: activate(-z, "sigmoid"),
    "softmax(relu(z))": lambda z: activate(activate(z, "relu"), "softmax"),
    ACROSS_EXAMPLES: np.ones_like,
}
_CONSTANTS = {
    1.0: "Θa",
    0.0: "Θ̃a, without the bias",
    1 / (1 + np.exp(-1)): "Θa, with a constant a₀ that has been through the sigmoid",
    -1.0: "Θ̃a minus the bias",
}


@picklable
class Step(NamedTuple):
    """How one layer is computed: its activation, what stands for a₀, and whether Θ̃ is turned."""

    unit: str
    constant: float = 1.0
    transposed: bool = False


@picklable
@dataclass(frozen=True, eq=False)
class Forward:
    """One account of the pass so far, by layer."""

    answer: Answer
    steps: dict[int, Step]
    z: dict[int, Array]
    a: dict[int, Array]

    @property
    def top(self) -> int:
        return len(self.a)

    def then(self, step: Step) -> Self:
        """Go up one layer. An unknown unit takes its activations from the function's numbers."""
        layer, theta = self.top + 1, self.answer.probe.thetas[self.top - 1]
        z = self.a[self.top] @ (theta[:, 1:] if step.transposed else theta[:, 1:].T)
        z += step.constant * theta[:, 0]
        if step.unit != UNKNOWN:
            a = _ODD_UNITS[step.unit](z) if step.unit in _ODD_UNITS else activate(z, step.unit)
        elif layer > len(self.answer.gradients):  # the output layer, if δ = a − y
            a = self.answer.gradients[-1][:, :, 0] + self.answer.probe.Y
        else:
            rows = largest_rows(self.answer.gradients[layer - 1])
            a = rows[:, 1:] / np.where(rows[:, :1] == 0, 1.0, rows[:, :1])
        steps = self.steps | {layer: step}
        return replace(self, steps=steps, z=self.z | {layer: z}, a=self.a | {layer: a})

    def options(self, units: Sequence[str]) -> list[Step]:
        """Ways to compute the next layer, those with one of `units` first."""
        rows, columns = self.answer.probe.thetas[self.top - 1].shape
        steps = [Step(unit, constant) for constant in _CONSTANTS for unit in units]
        steps += [Step(unit, transposed=True) for unit in units if rows == columns - 1]
        return list(dict.fromkeys([*steps, *map(Step, [*ACTIVATIONS, *LOSSES, *_ODD_UNITS])]))

    def weights(self, layer: int) -> Weights:
        """The site of Θ⁽ℓ⁾'s gradient. Where it has no biases, its weights supply their δ."""
        theta, gradients = self.answer.probe.thetas[layer - 1], self.answer.gradients[layer - 1]
        site = Weights(layer, gradients, theta, self.z[layer], self.a[layer])
        if theta[:, 0].any():
            return site
        return replace(site, observed=np.dstack([site.delta_by_weights, gradients[:, :, 1:]]))

    def finding(self, right: dict[int, Step]) -> Finding:
        wrong = tuple(n for n, step in self.steps.items() if step != right[n])
        layer, step, unit = wrong[0], self.steps[wrong[0]], right[wrong[0]].unit
        z = weighted_input(self.answer.probe.thetas[layer - 2], self.a[layer - 1])
        entry = worst_entry(self.a[layer], activate(z, unit))
        example = f"In layer {layer}, unit {entry[1] + 1} has z = {number(z[entry])}, so a"
        example += contrast(activate(z, unit)[entry], self.a[layer][entry])
        wiring = "Θ̃ᵀa plus the bias" if step.transposed else _CONSTANTS[step.constant]
        parts = [f"z = {wiring}"] * (wiring != "Θa") + [_applied(step.unit)] * (step.unit != unit)
        should = f"z = Θa, bias included, and {_applied(unit)}"
        advice = "Check which function this layer applies, and that every z includes its bias."
        return Finding("forward", wrong, (), ", and ".join(parts), should, example, advice)


def hidden_layers(answer: Answer, activation: str, *, as_shown: bool = False) -> Forward:
    """The hidden layers as they should be, or as the weight gradients show them."""
    forward = Forward(answer, {}, {1: answer.probe.X}, {1: answer.probe.X})
    for layer in range(2, len(answer.gradients) + 1):
        steps = [*forward.options([activation, *ACTIVATIONS]), Step(UNKNOWN)]
        options = [forward.then(step) for step in (steps if as_shown else steps[:1])]
        sites = [option.weights(layer) for option in options] if as_shown else []
        exact = [site.fits(site.right()) for site in sites]
        fits = [*exact[:-1], *(shows(site.observed, site.a) for site in sites[:-1])]
        unknown = options[-1 if exact and exact[-1] else 0]
        forward = options[fits.index(True) % (len(options) - 1)] if any(fits) else unknown
    return forward


def largest_rows(gradients: Array) -> Array:
    largest = np.abs(gradients[:, :, 1:]).sum(axis=2).argmax(axis=1)
    return np.asarray(gradients[np.arange(len(gradients)), largest])


def shows(gradients: Array, a: Array) -> bool:
    """Whether each gradient is an outer product with `a`, whatever its other factor or order."""
    unit = a / np.maximum(np.linalg.norm(a, axis=1, keepdims=True), 1e-300)
    blocks = gradients[:, :, 1:], gradients[:, :, 1:].mT, gradients[:, 1:].mT
    return any(
        distance(block, outer(np.einsum("ijk,ik->ij", block, unit), unit)) <= TIGHT
        for block in blocks
        if block.shape[2] == a.shape[1] and block.size
    )


class Loss(NamedTuple):
    """The cost that is returned for a lone example is `factor` times this loss, on this pass."""

    forward: Forward
    name: str
    factor: float
    labels_shifted: bool

    @property
    def output(self) -> Step:
        return self.forward.steps[self.forward.top]


def example_costs(a: Array, y: Array, loss: str, *, categorical: bool) -> Array:
    """C from the outputs. The closed form starts from z, which a faulty pass may not match."""
    if loss == "squared":
        return np.asarray(((a - y) ** 2).sum(axis=1) / 2)
    return np.asarray(-(y * np.log(a) + (0 if categorical else (1 - y) * np.log(1 - a))).sum(1))


def usual_factors(outputs: int) -> tuple[float, ...]:
    """Those of J and of D, and of a mean over the outputs too, as in `np.mean((a - y) ** 2)`."""
    return 1.0, 2.0, 1 / outputs, 2 / outputs


def fitting_losses(passes: Sequence[Forward], output: str) -> Iterator[Loss]:
    """Ways to get the returned costs from one of these hidden passes, the plainest first."""
    costs, y = passes[0].answer.cost, passes[0].answer.probe.Y
    units = [output, *LOSSES]
    plain = [(hidden, Step(unit)) for hidden in passes for unit in units]
    odd = [(hidden, step) for hidden in passes for step in [*hidden.options(units), Step(UNKNOWN)]]
    for hidden, step in dict.fromkeys(plain + odd if passes[0].answer.has_cost else []):
        forward, unknown = hidden.then(step), step.unit == UNKNOWN
        categorical = "softmax" in (output if unknown else step.unit)
        for name in LOSSES.get(step.unit, LOSSES["sigmoid"][: 2 - unknown]):
            for Y in [y, *shifted_targets(y)]:
                C = example_costs(forward.a[forward.top], Y, name, categorical=categorical)
                for factor in (*usual_factors(y.shape[1]), float(costs.sum() / C.sum())):
                    floor = 0.3 * min(abs(factor), 1)
                    if abs(factor) > 1e-4 and distance(costs, factor * C, floor) <= WITH_EPSILON:
                        yield Loss(forward, name, factor, Y is not y)


def _applied(unit: str) -> str:
    if unit == "linear":
        return "a = z, with no activation"
    return f"a = {unit}(z)" if unit.isalpha() else f"a = {unit}"
