"""Work out which forward pass the homework ran.

It returns no activations, but each row of one example's weight gradient is a multiple of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from microbp.diagnose.conventions import ACTIVATIONS
from microbp.diagnose.matching import TIGHT, distance
from microbp.diagnose.probes import Answer
from microbp.diagnose.sites import Weights
from microbp.textbook.equations import Array, activate, weighted_input

PLAIN, NO_BIAS = "Θa", "Θ̃a, without the bias"
SQUASHED = "Θa, with a constant a₀ that has been through the sigmoid"
# What stands for a₀ = 1 in these wirings. It may show in the bias gradient too.
CONSTANTS = {NO_BIAS: 0.0, SQUASHED: float(activate(np.ones(1), "sigmoid")[0])}
UNKNOWN = "some other function of z"
ACROSS_EXAMPLES = "softmax(z), normalised over the examples and not over the outputs"

_WIRINGS: dict[str, Callable[[Array, Array], Array]] = {
    PLAIN: weighted_input,
    NO_BIAS: lambda theta, a: a @ theta[:, 1:].T,
    SQUASHED: lambda theta, a: a @ theta[:, 1:].T + CONSTANTS[SQUASHED] * theta[:, 0],
    "Θ̃a minus the bias": lambda theta, a: a @ theta[:, 1:].T - theta[:, 0],
    "Θ̃ᵀa plus the bias": lambda theta, a: a @ theta[:, 1:] + theta[:, 0],
}
_ODD_UNITS: dict[str, Callable[[Array], Array]] = {
    "1/(1 + exp(z)), without the minus sign": lambda z: activate(-z, "sigmoid"),
    "softmax(relu(z))": lambda z: activate(activate(z, "relu"), "softmax"),
    ACROSS_EXAMPLES: np.ones_like,
}
_UNITS = (*ACTIVATIONS, "linear", "softmax", *_ODD_UNITS)


class Step(NamedTuple):
    """How one layer is computed: z by `wiring`, then a by `unit`."""

    unit: str
    wiring: str = PLAIN


@dataclass(frozen=True, eq=False)
class Forward:
    """One account of the pass so far. `z[ℓ][i]` and `a[ℓ][i]` belong to the i-th answer."""

    answers: Sequence[Answer]
    steps: dict[int, Step]
    z: dict[int, list[Array]]
    a: dict[int, list[Array]]

    @classmethod
    def start(cls, answers: Sequence[Answer]) -> Self:
        x = [answer.probe.X for answer in answers]
        return cls(answers, {}, {1: x}, {1: x})

    @property
    def top(self) -> int:
        return max(self.a)

    def then(self, step: Step) -> Self:
        """Go up one layer. An unknown unit takes its activations from the homework's numbers."""
        below, layer = self.top, self.top + 1
        thetas = [answer.probe.thetas[below - 1] for answer in self.answers]
        z = [_WIRINGS[step.wiring](*pair) for pair in zip(thetas, self.a[below], strict=True)]
        if step.unit == UNKNOWN:
            a = [_own_activations(answer, layer) for answer in self.answers]
        elif step.unit in _ODD_UNITS:
            a = [_ODD_UNITS[step.unit](row) for row in z]
        else:
            a = [activate(row, step.unit) for row in z]
        return type(self)(
            self.answers, self.steps | {layer: step}, self.z | {layer: z}, self.a | {layer: a}
        )

    def options(self, units: Sequence[str]) -> Iterator[Step]:
        """Ways to compute the next layer, those with one of `units` first."""
        rows, columns = self.answers[0].probe.thetas[self.top - 1].shape
        wirings = list(_WIRINGS)[: None if rows == columns - 1 else -1]
        usual = [Step(unit, wiring) for wiring in wirings for unit in units]
        yield from dict.fromkeys([*usual, *map(Step, _UNITS)])

    def weights(self, layer: int) -> list[Weights]:
        """The sites of the weight gradient of Θ⁽ℓ⁾, one for each answer."""
        return [
            Weights(answer.gradients[layer - 1], a, z, answer.probe.thetas[layer - 1])
            for answer, a, z in zip(self.answers, self.a[layer], self.z[layer], strict=True)
        ]


def textbook_pass(answers: Sequence[Answer], activation: str) -> Forward:
    """The hidden layers as they should be."""
    forward = Forward.start(answers)
    for _ in answers[0].gradients[1:]:
        forward = forward.then(Step(activation))
    return forward


def evident_pass(answers: Sequence[Answer], activation: str) -> Forward:
    """The hidden layers as the weight gradients show them, each computed from the one below."""
    forward = Forward.start(answers)
    for layer in range(2, len(answers[0].gradients) + 1):
        options = [forward.then(step) for step in forward.options([activation, *ACTIVATIONS])]
        unknown = forward.then(Step(UNKNOWN))
        trials = [
            *((option, _exactly) for option in options),
            *((option, _in_direction) for option in options),
            (unknown, _exactly),
        ]
        fitting = (option for option, test in trials if all(map(test, option.weights(layer))))
        forward = next(fitting, options[0])
    return forward


def shows(gradient: Array, a: Array) -> bool:
    """Whether the gradient is an outer product with `a`, whatever its other factor or its order."""
    block = gradient[:, 1:]
    blocks = [b for b in (block, block.T, gradient[1:].T) if b.shape[1] == a.size and b.size]
    length = float(np.vdot(a, a)) or 1.0
    return any(distance(b, b @ a.T @ a / length) <= TIGHT for b in blocks)


def _in_direction(site: Weights) -> bool:
    return shows(site.gradient, site.a)


def _exactly(site: Weights) -> bool:
    return distance(site.gradient, site.right()) <= TIGHT


def _own_activations(answer: Answer, layer: int) -> Array:
    if layer > len(answer.gradients):  # the output layer, if δ = a − y
        return answer.gradients[-1][:, :1].T + answer.probe.Y
    gradient = answer.gradients[layer - 1]
    delta = gradient[:, :1].T
    return np.asarray(delta @ gradient[:, 1:] / (np.vdot(delta, delta) or 1.0))
