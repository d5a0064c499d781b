"""The known slips, as data: what each computes, in words and in numbers, and how to mend it.

A slip has several forms where people write it in several ways. The first entry that reproduces the
homework's numbers is named, so where two can coincide the plainer one comes first.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from microbp.diagnose.conventions import ACTIVATIONS
from microbp.diagnose.matching import Free, Slip
from microbp.diagnose.sites import (
    SHIFTS,
    Batch,
    Hidden,
    Output,
    Ridge,
    Weights,
    shifted,
    slope_from_a,
)
from microbp.textbook.equations import Array, slope, weight_gradient


def _other_slope(s: Hidden, h: str, from_a: bool) -> Array:
    return s.incoming * (slope_from_a(s.a, h) if from_a else slope(s.z, h))


def _last_entry_dropped(s: Hidden, slope_of_constant: Array) -> Array:
    return ((s.next_delta @ s.theta) * np.hstack([slope_of_constant, s.slope]))[:, :-1]


def _untransposed(s: Hidden) -> Array | None:
    if s.next_delta.shape != s.z.shape:
        return None
    return s.next_delta @ s.theta[:, 1:].T * s.slope


def _stepped(s: Hidden, gradient: Array) -> Free:
    return Free(s.right(), -(s.next_delta @ gradient[:, 1:]) * s.slope)


def _shifted_labels(s: Output, by: int, wrap: bool) -> Array | None:
    return s.delta(shifted(s.y, by, wrap=wrap)) if s.y.size > 1 else None


def _through_softmax(s: Output) -> Array | None:
    return s.a * (s.a - s.y - np.vdot(s.a, s.a - s.y)) if s.h == "softmax" else None


def _all_transposed(s: Weights) -> Array | None:
    return weight_gradient(s.delta_by_row, s.a).T if len(set(s.gradient.shape)) == 1 else None


_ONE = np.ones((1, 1))

RECURSION: Sequence[Slip[Hidden]] = (
    Slip(
        "slope_missing",
        "δ⁽ℓ⁾ = Θ̃ᵀδ⁽ℓ⁺¹⁾, with no h′",
        "The error passes through each unit's activation on its way back, so multiply by h′(z).",
        [lambda s: s.incoming],
    ),
    Slip(
        "slope_of_activation",
        "δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ h′(a), with a where z belongs",
        "a is already h(z), so the activation is applied twice. Give the slope function z, or "
        "write the slope in terms of a: a(1 − a) for the sigmoid, 1 − a² for tanh.",
        [lambda s: s.incoming * slope(s.a, s.h)],
    ),
    Slip(
        "slope_formula_on_z",
        "δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ z(1 − z), or 1 − z² for tanh",
        "That short formula is meant for the activation a = h(z). Put a into it, not z.",
        [lambda s: s.incoming * slope_from_a(s.z, s.h), lambda s: s.incoming * s.z * (1 - s.z)],
    ),
    Slip(
        "slope_of_other_activation",
        "δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ g′, the slope of another activation than the forward pass uses",
        "The two must belong together: a(1 − a) for the sigmoid, 1 − a² for tanh, and z > 0 for "
        "relu. If the slope is the one you meant, change the forward pass.",
        [partial(_other_slope, h=h, from_a=on) for h in ACTIVATIONS for on in (False, True)],
    ),
    Slip(
        "wrong_column_dropped",
        "the recursion with the last column of Θ dropped, and the biases kept",
        "The biases are column 0, so that is the one to drop: theta[:, 1:], not theta[:, :-1].",
        [
            lambda s: s.next_delta @ s.theta[:, :-1] * s.slope,
            lambda s: _last_entry_dropped(s, slope_from_a(_ONE, s.h)),
            lambda s: _last_entry_dropped(s, slope(_ONE, s.h)),
        ],
    ),
    Slip(
        "transpose_missing",
        "δ⁽ℓ⁾ = (Θ̃δ⁽ℓ⁺¹⁾) ⊙ h′(z), with no transpose",
        "The weights are used backwards here, so they need the opposite orientation to the "
        "forward pass. Only square layers let this run without an error.",
        [_untransposed],
    ),
    Slip(
        "updated_before_propagating",
        "the recursion with weights that have already taken a step of size {k}",
        "Every δ belongs to the weights that the forward pass used. Finish the backward pass "
        "first, and update afterwards.",
        [
            lambda s: _stepped(s, weight_gradient(s.next_delta, s.a)),
            lambda s: _stepped(s, s.gradient),
        ],
    ),
)

OUTPUT_DELTA: Sequence[Slip[Output]] = (
    Slip(
        "output_sign",
        "δ⁽ᴸ⁾ with y − a in place of a − y",
        "That is minus the gradient. It trains if the update adds it, but the gradient itself "
        "has a − y.",
        [],  # any form of this equation with a negative factor
    ),
    Slip(
        "output_slope_extra",
        "δ⁽ᴸ⁾ = (a − y) ⊙ h′(z)",
        "That is right for squared error. With cross-entropy the slope cancels against the "
        "derivative of the log, and a − y is all that is left.",
        [
            lambda s: None if s.loss == "squared" else (s.a - s.y) * s.a * (1 - s.a),
            lambda s: None if s.loss == "squared" else (s.a - s.y) * slope(s.z, "sigmoid"),
            _through_softmax,
        ],
    ),
    Slip(
        "output_slope_missing",
        "δ⁽ᴸ⁾ = a − y",
        "That is right for cross-entropy. With squared error nothing cancels the sigmoid's "
        "slope, so multiply by a(1 − a).",
        [lambda s: s.a - s.y],
    ),
    Slip(
        "labels_shifted",
        "δ⁽ᴸ⁾ from one-hot targets whose 1 is one place off",
        "Check whether your labels count from 0 or from 1. Python's indices count from 0, and "
        "index −1 quietly means the last class.",
        [partial(_shifted_labels, by=by, wrap=wrap) for by, wrap in SHIFTS],
    ),
    Slip(
        "softmax_diagonal_only",
        "δ⁽ᴸ⁾ = (−y/a) ⊙ a(1 − a), from the diagonal of softmax's Jacobian alone",
        "Each output of a softmax depends on every z. With the other entries, −a_j a_k, the "
        "sum comes to a − y.",
        [lambda s: -s.y * (1 - s.a) if s.h == "softmax" else None],
    ),
)

WEIGHT_GRADIENT: Sequence[Slip[Weights]] = (
    Slip(
        "outer_product_transposed",
        "aδᵀ, the transpose of the gradient",
        "Swap the two factors. A gradient has the shape of its weights, entry for entry.",
        [lambda s: s.with_weights(s.a.T @ s.delta_by_bias), _all_transposed],
    ),
    Slip(
        "bias_summed_over_units",
        "a bias gradient that is added up over the layer's units",
        "Each unit has a bias of its own. Sum δ along the other axis, over the examples.",
        [
            lambda s: s.with_bias(s.delta_by_weights.sum()),
            lambda s: s.with_bias(s.delta_by_weights.mean()),
        ],
    ),
)

AVERAGING: Sequence[Slip[Batch]] = (
    Slip(
        "not_averaged",
        "the sum of the examples' gradients, with no 1/m",
        "The cost is a mean over the examples, so divide its gradient by m too.",
        [lambda s: s.total, lambda s: s.total / s.factor],
        everywhere=True,
    ),
    Slip(
        "averaged_every_layer",
        "a gradient that is divided by m again at each layer on the way back",
        "Divide by m once: in the output δ or in the gradients, but not in the recursion.",
        [lambda s: s.total / s.m ** (s.depth + 1), lambda s: s.total / s.m ** (s.depth + 2)],
        everywhere=True,
    ),
    Slip(
        "last_example_only",
        "the gradient of the last example alone",
        "Each example overwrites the one before. Look for = where += belongs, or for a sum "
        "that is reset inside the loop.",
        [lambda s: s.parts[-1] / s.m, lambda s: s.parts[-1]],
    ),
)

RIDGE: Sequence[Slip[Ridge]] = (
    Slip(
        "ridge_missing",
        "the same gradient whatever λ is",
        "The penalty is part of the objective, so its slope is part of the gradient.",
        [lambda s: 0 * s.theta],
        everywhere=True,
    ),
    Slip(
        "bias_penalised",
        "the ridge term for the biases too",
        "A bias is never penalised. Add the term to the weights alone.",
        [Ridge.with_biases],
    ),
    Slip(
        "ridge_scale",
        "the ridge term times {k}",
        "Differentiate the penalty once more: the square brings down a 2, and whatever stands "
        "before the sum stays.",
        [
            lambda s: Free(0.0, s.right()),
            lambda s: Free(0.0, s.right() * s.m),
            lambda s: Free(0.0, s.right() / s.m),
        ],
    ),
)

# These two have no forms: the first is a `Layout`, and the second needs no more than a comparison.
UNROLL_ORDER: Slip[None] = Slip(
    "unroll_order",
    "a gradient that is flattened in another order than the parameters were rebuilt in",
    "Use the same order in reshape and in ravel. NumPy goes by rows unless told order='F', and "
    "Octave by columns. Flattening aδᵀ in place of δaᵀ has the same effect.",
    [],
)
COST_WITHOUT_RIDGE: Slip[None] = Slip(
    "cost_without_ridge",
    "a cost that leaves out the penalty",
    "Add the penalty to the cost that you return. An optimiser or a gradient check relies on "
    "cost and gradient belonging together.",
    [],
)

CATALOGUE: Mapping[str, Sequence[Slip[Any]]] = {
    "output_delta": OUTPUT_DELTA,
    "recursion": RECURSION,
    "weight_gradient": WEIGHT_GRADIENT,
    "averaging": AVERAGING,
    "ridge": RIDGE,
    "layout": [UNROLL_ORDER],
    "cost": [COST_WITHOUT_RIDGE],
}
BY_ID = {slip.id: slip for slips in CATALOGUE.values() for slip in slips}
