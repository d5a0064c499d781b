"""The slips that have names, in words. The script form and the function form both report these."""

from typing import NamedTuple

# The equations in the order in which they are listed, each with its name in a sentence.
EQUATIONS = {
    "forward": "forward pass",
    "output_delta": "output δ",
    "recursion": "recursion",
    "weight_gradient": "weight gradient",
    "averaging": "averaging",
    "ridge": "ridge term",
    "layout": "layout",
    "cost": "cost",
}


class Slip(NamedTuple):
    """`computes` and `advice` are addressed to the learner. `{k}` is a constant that was fitted."""

    computes: str
    advice: str
    equation: str = ""
    id: str = ""


_WORDS = {
    "output_delta": {
        "output_sign": (
            "δ⁽ᴸ⁾ with y − a in place of a − y",
            "That is minus the gradient. It trains if the update adds it, but the gradient itself "
            "has a − y.",
        ),
        "uphill": (
            "a step along the gradient, which makes the loss grow",
            "Subtract a step that is built on a − y, or add one that is built on y − a.",
        ),
        "output_slope_extra": (
            "δ⁽ᴸ⁾ = (a − y) ⊙ h′(z)",
            "That is right for squared error. With cross-entropy the slope cancels against the "
            "derivative of the log, and a − y is all that is left.",
        ),
        "output_slope_missing": (
            "δ⁽ᴸ⁾ = a − y",
            "That is right for cross-entropy. With squared error nothing cancels the output's "
            "slope, so multiply by it: a(1 − a) for the sigmoid.",
        ),
        "labels_shifted": (
            "δ⁽ᴸ⁾ from one-hot targets whose 1 is one place off",
            "Check whether your labels count from 0 or from 1. Python's indices count from 0, and "
            "index −1 quietly means the last class.",
        ),
        "softmax_diagonal_only": (
            "δ⁽ᴸ⁾ = (−y/a) ⊙ a(1 − a), from the diagonal of softmax's Jacobian alone",
            "Each output of a softmax depends on every z. With the other entries, −a_j a_k, the "
            "sum comes to a − y.",
        ),
    },
    "recursion": {
        "slope_missing": (
            "δ⁽ℓ⁾ = Θ̃ᵀδ⁽ℓ⁺¹⁾, with no h′",
            "The error passes through each unit's activation on its way back, so multiply by "
            "h′(z).",
        ),
        "slope_of_activation": (
            "δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ h′(a), with a where z belongs",
            "a is already h(z), so the activation is applied twice. Give the slope function z, or "
            "write the slope in terms of a: a(1 − a) for the sigmoid, 1 − a² for tanh.",
        ),
        "slope_formula_on_z": (
            "δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ z(1 − z), or 1 − z² for tanh",
            "That short formula is meant for the activation a = h(z). Put a into it, not z.",
        ),
        "slope_of_other_activation": (
            "δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ g′, the slope of another activation than the forward pass uses",
            "The two must belong together: a(1 − a) for the sigmoid, 1 − a² for tanh, and z > 0 "
            "for relu. If the slope is the one you meant, change the forward pass.",
        ),
        "wrong_column_dropped": (
            "the recursion with the last column of Θ dropped, and the biases kept",
            "The biases are column 0, so that is the one to drop: theta[:, 1:], not theta[:, :-1].",
        ),
        "transpose_missing": (
            "δ⁽ℓ⁾ = (Θ̃δ⁽ℓ⁺¹⁾) ⊙ h′(z), with no transpose",
            "The weights are used backwards here, so they need the opposite orientation to the "
            "forward pass. Only square layers let this run without an error.",
        ),
        "updated_before_propagating": (
            "the recursion with weights that have already taken a step of size {k}",
            "Every δ belongs to the weights that the forward pass used. Finish the backward pass "
            "first, and update afterwards.",
        ),
        "raw_error_sent_back": (
            "the recursion from the error a − y, before the slope of the layer above is applied",
            "What goes back through the weights is δ, the error times the slope: the same δ that "
            "gives those weights their gradient.",
        ),
    },
    "weight_gradient": {
        "outer_product_transposed": (
            "aδᵀ, the transpose of the gradient",
            "Swap the two factors. A gradient has the shape of its weights, entry for entry.",
        ),
        "bias_summed_over_units": (
            "a bias gradient that is added up over the layer's units",
            "Each unit has a bias of its own. Sum δ along the other axis, over the examples.",
        ),
        "initial_state_missed": (
            "the gradient of the recurrent weights with the last state in the initial one's place",
            "At t = 0, index t − 1 quietly means the last state. Use the initial state there.",
        ),
        "stray_factor": (
            "one parameter's gradient times a factor that the others do not have",
            "Every parameter's gradient has the same scale. Look for a stray factor.",
        ),
        "never_updated": (
            "no step for a parameter that the forward pass uses",
            "It keeps its first values for good. Update it beside the others: a bias by its δ.",
        ),
    },
    "averaging": {
        "not_averaged": (
            "the sum of the examples' gradients, with no 1/m",
            "The cost is a mean over the examples, so divide its gradient by m too.",
        ),
        "averaged_every_layer": (
            "a gradient that is divided by m again at each layer on the way back",
            "Divide by m once: in the output δ or in the gradients, but not in the recursion.",
        ),
        "last_example_only": (
            "the gradient of the last example alone",
            "Each example overwrites the one before. Look for = where += belongs, or for a sum "
            "that is reset inside the loop.",
        ),
        "mean_and_sum_mixed": (
            "the mean over the examples for some parameters, and the sum for others",
            "Divide every gradient by the number of examples, or none of them.",
        ),
        "gradient_not_reset": (
            "the gradient plus those of all the steps before",
            "Set the sums back to 0 before each backward pass.",
        ),
    },
    "ridge": {
        "ridge_missing": (
            "the same gradient whatever λ is",
            "The penalty is part of the objective, so its slope is part of the gradient.",
        ),
        "bias_penalised": (
            "the ridge term for the biases too",
            "A bias is never penalised. Add the term to the weights alone.",
        ),
        "ridge_scale": (
            "the ridge term times {k}",
            "Differentiate the penalty once more: the square brings down a 2, and whatever stands "
            "before the sum stays.",
        ),
    },
    "layout": {
        "unroll_order": (
            "a gradient that is flattened in another order than the parameters were rebuilt in",
            "Use the same order in reshape and in ravel. NumPy goes by rows unless told "
            "order='F', and Octave by columns. Flattening aδᵀ in place of δaᵀ has the same effect.",
        ),
    },
    "cost": {
        "cost_without_ridge": (
            "a cost that leaves out the penalty",
            "Add the penalty to the cost that you return. An optimiser or a gradient check relies "
            "on cost and gradient belonging together.",
        ),
    },
}
SLIPS = {
    name: Slip(*words, equation, name)
    for equation, slips in _WORDS.items()
    for name, words in slips.items()
}
