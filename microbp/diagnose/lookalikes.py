"""Faults that have no name in the catalogue, but can still be described to the learner."""

from collections.abc import Sequence

import numpy as np

from microbp.diagnose.matching import Free, Slip
from microbp.diagnose.sites import Batch, Hidden, Output, Ridge, Weights
from microbp.textbook.equations import Array, ridge_gradient, slope


def _only_averaged(s: Batch, columns: slice) -> Array:
    gradient = s.total
    gradient[:, columns] /= s.m
    return gradient


SCALED_DELTA: Slip[Hidden] = Slip(
    None, "the right δ times {k}", "Look for a stray factor.", [lambda s: Free(0.0, s.right())]
)
RECURSION: Sequence[Slip[Hidden]] = (
    Slip(
        None,
        "δ = 0 for every unit",
        "Does the backward loop reach this layer?",
        [lambda s: 0 * s.z],
    ),
    SCALED_DELTA,
    Slip(
        None,
        "δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ a",
        "That is the activation itself, where its slope belongs.",
        [lambda s: s.incoming * s.a],
    ),
    Slip(
        None,
        "δ⁽ℓ⁾ = Θ̃ᵀδ⁽ℓ⁺¹⁾ + h′(z)",
        "The chain rule multiplies by the slope.",
        [lambda s: s.incoming + s.slope],
    ),
)

# One faulty slope function can spoil the output δ as well as the recursion.
SHARED_SLOPES: Sequence[Slip[Output]] = (
    Slip(
        "slope_of_activation",
        "δ⁽ᴸ⁾ = (a − y) ⊙ h′(a)",
        "The slope is to be taken at z.",
        [lambda s: (s.a - s.y) * slope(s.a, "sigmoid")],
    ),
    Slip(
        "slope_formula_on_z",
        "δ⁽ᴸ⁾ = (a − y) ⊙ z(1 − z)",
        "The sigmoid's slope is a(1 − a).",
        [lambda s: (s.a - s.y) * s.z * (1 - s.z)],
    ),
    Slip(
        "slope_of_other_activation",
        "δ⁽ᴸ⁾ = (a − y) times the slope of another activation",
        "The sigmoid's slope is a(1 − a).",
        [
            lambda s: (s.a - s.y) * (1 - s.a**2),
            lambda s: (s.a - s.y) * slope(s.z, "tanh"),
            lambda s: (s.a - s.y) * slope(s.z, "relu"),
        ],
    ),
)
OUTPUT_DELTA: Sequence[Slip[Output]] = (
    Slip(
        None,
        "δ⁽ᴸ⁾ = z − y",
        "Either z stands where a belongs, or the output layer has lost its activation.",
        [lambda s: s.z - s.y],
    ),
    Slip(
        None,
        "δ⁽ᴸ⁾ = ∂C/∂a",
        "δ is the derivative by z, so one more step of the chain rule is needed.",
        [lambda s: (s.a - s.y) / (s.a * (1 - s.a)), lambda s: -s.y / s.a],
    ),
)

# With softmax, δ sums to 0 over the units. Only the lack of rounding error tells the two apart.
NO_BIAS_GRADIENT: Slip[Weights] = Slip(
    None,
    "0 for every bias",
    "A bias is a weight on the constant a₀ = 1, so its gradient is δ itself.",
    [lambda s: None if s.delta_by_bias.any() else s.with_bias(0.0)],
)
# It shows with λ = 0, among the faults of the weight gradient, but it is one of the ridge term.
FIXED_RIDGE: Slip[Weights] = Slip(
    None,
    "a ridge term that is there even when λ is 0",
    "Multiply by the λ that the function is given, not by a fixed number or a global.",
    [lambda s: Free(s.right(), ridge_gradient(s.theta) / 2)],
)
WEIGHT_GRADIENT: Sequence[Slip[Weights]] = (
    FIXED_RIDGE,
    Slip(
        None,
        "a bias gradient that is {k} times the δ in the weights' gradient",
        "Both hold the same δ. Look for a factor that only one of them has.",
        [lambda s: Free(s.with_bias(0.0), s.with_bias(s.delta_by_weights) - s.with_bias(0.0))],
    ),
    Slip(
        None,
        "δzᵀ, with z where the activation a belongs",
        "A weight multiplies the activation of the layer before it.",
        [lambda s: s.with_weights(s.delta_by_bias.T @ s.z)],
    ),
)

_DIVIDE_BY_M = "Divide the sum by m, the number of examples, and only once."
AVERAGING: Sequence[Slip[Batch]] = (
    Slip(None, "the sum, with no 1/m in this layer", _DIVIDE_BY_M, [lambda s: s.total]),
    Slip(None, "the sum divided by m − 1", _DIVIDE_BY_M, [lambda s: s.total / (s.m - 1)]),
    Slip(None, "the sum divided by m + 1", _DIVIDE_BY_M, [lambda s: s.total / (s.m + 1)]),
    Slip(None, "the sum divided by m twice", _DIVIDE_BY_M, [lambda s: s.total / s.m**2]),
    Slip(
        None,
        "the mean of the examples' gradients",
        "The cost that you return is a sum. Either both have the 1/m, or neither.",
        [lambda s: s.total / s.m],
    ),
    Slip(
        None,
        "the right gradient times {k}",
        "Check the factor before the sum over the examples.",
        [lambda s: Free(0.0, s.right())],
    ),
    Slip(
        None,
        "the sum times {k}, however many examples there are",
        "Is m taken from the right axis?",
        [lambda s: Free(0.0, s.total)],
    ),
    Slip(
        None,
        "the mean for the weights, but the sum for the biases",
        "The bias gradients need the 1/m too.",
        [lambda s: _only_averaged(s, np.s_[1:])],
    ),
    Slip(
        None,
        "the mean for the biases, but the sum for the weights",
        "The weight gradients need the 1/m too.",
        [lambda s: _only_averaged(s, np.s_[:1])],
    ),
    Slip(
        None,
        "the gradient of the first example alone",
        "Look for a return inside the loop, or an index that never moves.",
        [lambda s: s.parts[0], lambda s: s.parts[0] / s.m],
    ),
    Slip(
        None,
        "a mean that skips the first example",
        "Python counts from 0: the loop is over range(m).",
        [lambda s: s.parts[1:].sum(axis=0) / s.m],
    ),
    Slip(
        None,
        "a mean that skips the last example",
        "range(m) already stops at m − 1.",
        [lambda s: s.parts[:-1].sum(axis=0) / s.m],
    ),
)

SCALED_WITH_BIASES: Slip[Ridge] = Slip(
    "bias_penalised",
    "the ridge term times {k}, and for the biases too",
    "A bias is never penalised. Check the term's factor as well.",
    [
        lambda s: Free(0.0, s.with_biases()),
        lambda s: Free(0.0, s.with_biases() * s.m),
        lambda s: Free(0.0, s.with_biases() / s.m),
    ],
)
RIDGE: Sequence[Slip[Ridge]] = (
    Slip(
        None,
        "no ridge term in this layer",
        "Every matrix of weights is penalised.",
        [lambda s: 0 * s.theta],
    ),
    SCALED_WITH_BIASES,
)
