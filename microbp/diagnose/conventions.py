"""What a piece of homework sets out to compute. No consistent convention is a mistake."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from microbp.diagnose.probes import Probe
from microbp.textbook import Network, Run
from microbp.textbook.equations import Array, ridge_gradient
from microbp.textbook.problem import Problem
from microbp.textbook.run import closed_form

ACTIVATIONS = ("sigmoid", "tanh", "relu")
LOSSES = {"sigmoid": ("cross_entropy", "squared"), "softmax": ("cross_entropy",)}
LOSSES["linear"] = ("squared",)


class Penalty(NamedTuple):
    """The ridge term of an objective: a multiple of S, the sum of the squared weights."""

    share: float
    over_m: bool
    in_cost: str
    in_gradient: str

    def of_squares(self, probe: Probe) -> float:
        return self.share * probe.ridge / (probe.m if self.over_m else 1)


HALF_OVER_M = Penalty(0.5, True, "λ/(2m)·S", "(λ/m)θ")
HALF = Penalty(0.5, False, "(λ/2)·S", "λθ")
WHOLE = Penalty(1.0, False, "λ·S", "2λθ")
PENALTIES = (HALF_OVER_M, HALF, WHOLE, Penalty(1.0, True, "(λ/m)·S", "(2λ/m)θ"))


@dataclass(frozen=True)
class Wishes:
    """The keywords that the caller gave, with None for each that was left open."""

    activation: str | None
    output: str | None
    loss: str | None


@dataclass(frozen=True)
class Convention:
    """The objective is `factor` times the mean or the sum of the examples' C, plus the penalty."""

    activation: str
    output: str
    loss: str  # "cross_entropy" or "squared"; the deviance is a factor of 2
    factor: float = 1.0
    mean: bool = True
    penalty: Penalty = HALF_OVER_M

    def of_costs(self, m: int) -> float:
        return self.factor / m if self.mean else self.factor

    def run(self, probe: Probe) -> Run:
        """The closed form's pass over a probe, on the scale of J and without the penalty."""
        network = Network(probe.thetas, self.activation, self.output)
        return closed_form(Problem(network, probe.X, probe.Y, 0.0, self.loss))

    def gradients(self, run: Run, probe: Probe) -> list[Array]:
        """Put the gradients of `self.run(probe)` on this convention's scale."""
        of_mean, of_squares = self.of_costs(probe.m) * probe.m, self.penalty.of_squares(probe)
        pairs = zip(run.gradients, probe.thetas, strict=True)
        return [of_mean * g + of_squares * ridge_gradient(theta) for g, theta in pairs]

    def formula_of_one(self) -> str:
        if self.loss == "squared":
            return "½‖a − y‖²"
        return "−Σ y log a" if self.output == "softmax" else "−Σ [y log a + (1 − y) log(1 − a)]"

    def scale(self) -> str:
        """The factor before a sum over the examples, such as '(1/m) '."""
        for number in (1, 2):
            if self.factor == number:
                return f"({number}/m) " if self.mean else "2 " * (number - 1)
        return f"({np.round(self.factor, 4):g}/m) "

    def formula(self, *, batches: bool = True, ridge: bool = True) -> str:
        if not batches:
            return "C" if self.factor == 1 else f"{self.factor:.4g} C"
        return f"{self.scale()}ΣC" + (f" + {self.penalty.in_cost}" if ridge else "")

    def network(self) -> str:
        loss = "squared error" if self.loss == "squared" else "cross-entropy"
        if (self.loss, self.factor) == ("cross_entropy", 2):
            loss = "deviance"
        return f"{self.activation} units, {self.output} output, {loss}"


def usual_penalties(factor: float, mean: bool, of_style: tuple[Penalty, ...]) -> list[Penalty]:
    """The penalties that go with a scale in J, in D, in a plain sum, or in the style's course."""
    if factor == 2:
        return [WHOLE]
    return list(of_style) if mean else [HALF, *of_style]
