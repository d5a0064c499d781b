"""From δ to the gradient: the outer product, the mean and the ridge term, with their slips."""

from dataclasses import dataclass

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.catalogue import SLIPS
from microbp.diagnose.function.conventions import Penalty
from microbp.diagnose.function.matching import Form, Free, Site, forms
from microbp.diagnose.function.probes import Probe
from microbp.diagnose.wording import number
from microbp.textbook.equations import Array, ridge_gradient, with_constant

OUTER = "δ⁽ℓ⁺¹⁾a⁽ℓ⁾ᵀ for the weights, and δ⁽ℓ⁺¹⁾ for the biases"


def outer(delta: Array, a: Array) -> Array:
    return delta[:, :, None] * a[:, None, :]


@picklable
@dataclass(frozen=True, eq=False)
class Weights(Site):
    """Each example's gradient of one matrix. It holds δ twice: as column 0, and times a."""

    equation = "weight_gradient"
    advice = "A weight's gradient is the δ of the unit it leads to, times the a it comes from."

    theta: Array
    z: Array  # of the same layer as `a`; for the input, x again
    a: Array

    @property
    def delta_by_bias(self) -> Array:
        return self.observed[:, :, 0]

    @property
    def delta_by_weights(self) -> Array:
        length = (self.a**2).sum(axis=1, keepdims=True)
        along = np.einsum("ijk,ik->ij", self.observed[:, :, 1:], self.a)
        return np.where(length > 0, along / length, self.delta_by_bias)

    @property
    def delta_by_row(self) -> Array:
        """Where δ lies if the whole matrix is transposed, which only a square one can hide."""
        return self.observed[:, 0] if len(set(self.theta.shape)) == 1 else self.delta_by_bias

    def with_bias(self, column: Array | float) -> Array:
        """The weights' own part of the gradient, beside some other bias gradient."""
        gradient = outer(self.delta_by_weights, with_constant(self.a))
        gradient[:, :, 0] = column
        return gradient

    def with_weights(self, block: Array) -> Array | None:
        fits = block.shape[1:] == self.theta[:, 1:].shape
        return np.dstack([self.delta_by_bias, block]) if fits else None

    def right(self) -> Array:
        by_weights = self.delta_by_weights.any() and self.fits(self.with_bias(self.delta_by_bias))
        return outer(
            self.delta_by_weights if by_weights else self.delta_by_bias, with_constant(self.a)
        )

    def words(self, entry: tuple[int, ...]) -> tuple[str, str]:
        i, j, k = entry
        unit = f"a unit of layer {self.layer + 1} with δ = {number(self.right()[i, j, 0])}"
        if k == 0:
            return OUTER, f"Its weights' gradients show {unit}, so its bias gradient"
        return (
            OUTER,
            f"A weight leads from a = {number(self.a[i, k - 1])} to {unit}, so its gradient",
        )


@picklable
@dataclass(frozen=True, eq=False)
class Batch(Site):
    equation, advice = "averaging", "Each example alone is right. Look at how they are combined."

    parts: Array  # the function's own gradient of one matrix, for each example
    mean: bool
    factor: float  # the convention's, which the parts already carry
    depth: int  # how many matrices lie above this one

    @property
    def m(self) -> int:
        return len(self.parts)

    @property
    def total(self) -> Array:
        return np.asarray(self.parts.sum(axis=0))

    def right(self) -> Array:
        return self.total / self.m if self.mean else self.total

    def words(self, entry: tuple[int, ...]) -> tuple[str, str]:
        word, total = "mean" if self.mean else "sum", number(self.total[entry])
        return (
            f"the {word} of the m examples' gradients",
            f"For one entry, {self.m} examples' gradients add up to {total}, so their {word}",
        )


@picklable
@dataclass(frozen=True, eq=False)
class Ridge(Site):
    equation = "ridge"
    advice = "Check which entries get the term, and that it is linear in both λ and θ."

    probe: Probe
    penalty: Penalty

    def with_biases(self) -> Array:
        return 2 * self.penalty.of_squares(self.probe) * self.probe.thetas[self.layer - 1]

    def right(self) -> Array:
        return ridge_gradient(self.with_biases()) / 2

    def words(self, entry: tuple[int, ...]) -> tuple[str, str]:
        probe, kind = self.probe, "weight" if entry[1] else "bias"
        return (
            f"{self.penalty.in_gradient} added for each weight, and nothing for a bias",
            f"With λ = {probe.ridge:g} and m = {probe.m}, a {kind} is "
            f"{number(probe.thetas[self.layer - 1][entry])}, so its ridge term",
        )


# It shows with λ = 0, among the faults of the weight gradient, but it is one of the ridge term.
(FIXED_RIDGE,) = forms(
    "a ridge term that is there even when λ is 0",
    lambda s: Free(ridge_gradient(s.theta) + 0 * s.observed, s.right()),
    advice="Multiply by the λ that the function is given, not by a fixed number or a global.",
)
WEIGHT_GRADIENT = [
    # With softmax, δ sums to 0 over the units. Only the lack of rounding error tells the two apart.
    *forms(
        "0 for every bias",
        lambda s: None if s.delta_by_bias.any() else s.with_bias(0.0),
        advice="A bias is a weight on the constant a₀ = 1, so its gradient is δ itself.",
    ),
    *forms(
        "outer_product_transposed",
        lambda s: s.with_weights(outer(s.a, s.delta_by_bias)),
        lambda s: (
            outer(with_constant(s.a), s.delta_by_row) if len(set(s.theta.shape)) == 1 else None
        ),
    ),
    *forms(
        "bias_summed_over_units",
        lambda s: s.with_bias(s.delta_by_weights.sum(axis=1, keepdims=True)),
        lambda s: s.with_bias(s.delta_by_weights.mean(axis=1, keepdims=True)),
    ),
    FIXED_RIDGE,
    *forms(
        "a bias gradient that is {k} times the δ in the weights' gradient",
        lambda s: Free(s.with_bias(s.delta_by_weights) - s.with_bias(0.0), s.with_bias(0.0)),
        advice="Both hold the same δ. Look for a factor that only one of them has.",
    ),
    *forms("δzᵀ, with z where a belongs", lambda s: s.with_weights(outer(s.delta_by_bias, s.z))),
]

_WRONG_MEANS = {
    "the sum, with no 1/m in this layer": lambda s: s.total,
    "the sum divided by m − 1": lambda s: s.total / (s.m - 1),
    "the sum divided by m + 1": lambda s: s.total / (s.m + 1),
    "the sum divided by m twice": lambda s: s.total / s.m**2,
    "the mean, although the cost that you return is a sum": lambda s: s.total / s.m,
    "the right gradient times {k}": lambda s: Free(s.right()),
    "the sum times {k}, however many examples there are": lambda s: Free(s.total),
    "no 1/m for the biases": lambda s: np.c_[s.total[:, 0], s.total[:, 1:] / s.m],
    "no 1/m for the weights": lambda s: np.c_[s.total[:, 0] / s.m, s.total[:, 1:]],
    "the gradient of the first example alone": lambda s: s.parts[0],
    "the gradient of the first example alone, over m": lambda s: s.parts[0] / s.m,
    "a mean that skips the first example": lambda s: (s.total - s.parts[0]) / s.m,
    "a mean that skips the last example": lambda s: (s.total - s.parts[-1]) / s.m,
}
AVERAGING = [
    *forms("not_averaged", lambda s: s.total, lambda s: s.total / s.factor),
    *forms(
        "averaged_every_layer",
        lambda s: s.total / s.m ** (s.depth + 1),
        lambda s: s.total / s.m ** (s.depth + 2),
    ),
    *forms("last_example_only", lambda s: s.parts[-1] / s.m, lambda s: s.parts[-1]),
    *(form for words, predict in _WRONG_MEANS.items() for form in forms(words, predict)),
]


def _rescaled(unit: str, power: int, biases: bool) -> Form:
    slip = SLIPS["ridge_scale"]
    slip = slip._replace(computes=slip.computes + unit + ", and for the biases too" * biases)
    term = Ridge.with_biases if biases else Ridge.right
    return Form(slip, lambda s: Free(term(s) * float(s.probe.m) ** power))


_SCALES = (("", 0), ("·m", 1), ("/m", -1))
RESCALED_WITH_BIASES = [_rescaled(unit, power, True) for unit, power in _SCALES]
RIDGE = [
    *forms("ridge_missing", lambda s: 0 * s.observed),
    *forms("no ridge term in this layer", lambda s: 0 * s.observed),
    *forms("bias_penalised", Ridge.with_biases),
    *(_rescaled(unit, power, False) for unit, power in _SCALES),
    *RESCALED_WITH_BIASES,
]
