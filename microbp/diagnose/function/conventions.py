"""What a function sets out to compute. No consistent convention is a mistake."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.function.probes import Probe
from microbp.textbook import equations
from microbp.textbook.equations import Array

ACTIVATIONS = ("sigmoid", "tanh", "relu")
# For each output layer, its usual loss comes first.
LOSSES = dict.fromkeys(("sigmoid", "softmax"), ("cross_entropy", "squared"))
LOSSES |= dict.fromkeys(("linear", "tanh"), ("squared",))  # type: ignore[arg-type]


class Keywords(NamedTuple):
    """What the caller has fixed, with None for each that was left open."""

    activation: str | None
    output: str | None
    loss: str | None


@picklable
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


@picklable
@dataclass(frozen=True)
class Convention:
    """The objective is `factor` times the mean or the sum of the examples' C, plus the penalty."""

    activation: str
    output: str
    loss: str  # "cross_entropy" or "squared"; the deviance is a factor of 2
    factor: float = 1.0
    mean: bool = True
    penalty: Penalty = HALF_OVER_M

    def solve(self, probe: Probe) -> tuple[float, list[Array]]:
        """The objective and its gradients, in closed form."""
        z, a = equations.forward(probe.thetas, probe.X, self.activation, self.output)
        of_costs = self.factor / probe.m if self.mean else self.factor
        of_squares, L = self.penalty.of_squares(probe), len(a)
        cost = of_costs * equations.example_costs(z[L], probe.Y, self.output, self.loss).sum()
        delta, gradients = of_costs * output_delta(a[L], probe.Y, self.output, self.loss), []
        for layer, theta in reversed(list(enumerate(probe.thetas, start=1))):
            ridge = of_squares * equations.ridge_gradient(theta)
            gradients.append(equations.weight_gradient(delta, a[layer]) + ridge)
            delta = (delta @ theta[:, 1:]) * slope_from_a(a[layer], self.activation)
        return cost + of_squares * equations.squared_weights(probe.thetas), gradients[::-1]

    @property
    def deviance(self) -> bool:
        return (self.loss, self.factor) == ("cross_entropy", 2)

    def formula(self, *, batches: bool = True, ridge: bool = True) -> str:
        factor = f"{self.factor:.4g}"
        scale = f"({factor}/m) " if self.mean and batches else f"{factor} " * (self.factor != 1)
        return f"{scale}{'Σ' * batches}C" + f" + {self.penalty.in_cost}" * ridge

    def formula_of_one(self) -> str:
        if self.loss == "squared":
            return "½‖a − y‖²"
        return "−Σ y log a" if self.output == "softmax" else "−Σ [y log a + (1 − y) log(1 − a)]"

    def words(self) -> list[str]:
        loss = "squared error" if self.loss == "squared" else "cross-entropy"
        loss = "deviance" if self.deviance else loss
        return [f"{self.activation} units", f"{self.output} output", loss]


def slope_from_a(a: Array, h: str) -> Array:
    """The slope as courses write it, in terms of the activation. Of softmax, the diagonal."""
    slopes = {"tanh": 1 - a**2, "relu": np.heaviside(a, 0.0), "linear": np.ones_like(a)}
    return np.asarray(slopes.get(h, a * (1 - a)))


def output_delta(a: Array, y: Array, h: str, loss: str) -> Array:
    if loss != "squared":
        return a - y
    if h == "softmax":
        return np.asarray(a * (a - y - (a * (a - y)).sum(axis=1, keepdims=True)))
    return (a - y) * slope_from_a(a, h)


def shifted_targets(y: Array) -> list[Array]:
    """Targets moved along by one class: down or up, and with or without wrapping round."""
    K = y.shape[1]
    moves = [(np.eye(K, k=by), np.eye(K, k=by * (1 - K))) for by in (-1, 1) if K > 1]
    return [y @ (move + wraps * corner) for move, corner in moves for wraps in (1, 0)]
