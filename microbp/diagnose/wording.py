"""Turn each kind of fault into a finding, with one entry worked out in numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.diagnose import catalogue, lookalikes
from microbp.diagnose.conventions import Convention
from microbp.diagnose.findings import Finding, number
from microbp.diagnose.forward import NO_BIAS, PLAIN, UNKNOWN
from microbp.diagnose.homework import Homework
from microbp.diagnose.matching import Fault
from microbp.diagnose.one_example import RIGHT_OUTPUT, Reading
from microbp.diagnose.probes import Answer
from microbp.diagnose.rounds import Round
from microbp.diagnose.sites import Batch, Hidden, Ridge, Weights
from microbp.textbook.equations import activate, weighted_input

_NO_KNOWN_SLIP = "something else, which matches no known slip"
_SLOPES = {"sigmoid": "a(1 − a)", "tanh": "1 − a²", "relu": "1 where z > 0 and else 0"}


def forward(reading: Reading) -> Finding:
    wrong, own = reading.wrong_steps, reading.forward
    layer, step = next(iter(wrong.items()))
    unit = reading.textbook_steps[layer].unit
    rights = [
        activate(weighted_input(answer.probe.thetas[layer - 2], below), unit)
        for answer, below in zip(own.answers, own.a[layer - 1], strict=True)
    ]
    gaps = np.abs(np.vstack(rights) - np.vstack(own.a[layer]))
    i, j = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
    z = weighted_input(own.answers[i].probe.thetas[layer - 2], own.a[layer - 1][i])[0, j]
    example = f"In layer {layer}, unit {j + 1} has z = {number(z)}, "
    example += _contrast("a", rights[i][0, j], own.a[layer][i][0, j])
    parts = [f"z = {step.wiring}"] * (step.wiring != PLAIN)
    parts += [f"a = {_applied(step.unit)}"] * (step.unit != unit)
    advice = "Check the activation function, and that every z includes its bias."
    if step.wiring == NO_BIAS:
        advice = "Every unit adds its bias: the weight on the constant a₀ = 1."
    elif step.unit != UNKNOWN and step.wiring == PLAIN:
        advice = "Check which function this layer applies."
    should = f"z = Θa, bias included, and a = {_applied(unit)}"
    return Finding("forward", tuple(wrong), (), ", and ".join(parts), should, example, advice)


def softmax_over_batch(round_: Round) -> Finding:
    return Finding(
        "forward",
        (len(round_.plain.gradients) + 1,),
        (),
        "a softmax that divides by one sum over all the examples",
        "a softmax with a sum of its own for each example",
        f"Each of {round_.m} examples should have outputs that add up to 1. In your code they "
        f"add up to {number(1 / round_.m)} on average.",
        "Give the sum an axis, and keepdims=True.",
    )


def output_delta(reading: Reading, convention: Convention, stray: float) -> Finding | None:
    """None if the output δ is right. `stray` is a factor in it that nothing else accounts for."""
    match, case = reading.output, reading.output_case
    if match and match.slip is RIGHT_OUTPUT and match.k > 0 and stray == 1:
        return None
    computes, advice, names = _NO_KNOWN_SLIP, "Work out ∂C/∂z for one output by hand.", []
    if match:
        slips = [match.slip] * (match.slip is not RIGHT_OUTPUT)
        slips += [catalogue.BY_ID["output_sign"]] * (match.k < 0 and stray == 1)
        computes = (slips or [RIGHT_OUTPUT])[0].computes + ", with the sign reversed" * len(
            slips[1:]
        )
        advice = " ".join(slip.advice for slip in slips) or "Look for a stray factor."
        names = [name for slip in slips if (name := _output_name(slip.id, reading))]
        if stray != 1:
            computes, names = f"{computes}, times {number(np.copysign(stray, match.k))}", []
    right = case.site.right()
    # The convention's factor is no part of δ, and neither is one that the averaging accounts for.
    observed = case.observed / (abs(match.k) / stray if match else convention.factor)
    j = int(np.abs(observed - right).argmax())
    example = f"Output {j + 1} has a = {number(case.site.a[0, j])} and y = {case.site.y[0, j]:g}, "
    example += _contrast("δ", right[0, j], observed[0, j])
    should = "δ⁽ᴸ⁾ = (a − y) ⊙ a(1 − a)" if case.site.has_slope else "δ⁽ᴸ⁾ = a − y"
    return Finding("output_delta", (case.layer,), tuple(names), computes, should, example, advice)


def _output_name(name: str | None, reading: Reading) -> str | None:
    """A wrong slope in the output δ has a name only if the recursion shares it."""
    if name not in [slip.id for slip in lookalikes.SHARED_SLOPES]:
        return name
    if name not in [fault.id for fault in reading.recursion]:
        return None
    return name if reading.output_case.site.has_slope else "output_slope_extra"


def recursion(fault: Fault[Hidden]) -> Finding:
    site, (_, j) = fault.case.site, fault.worst_entry()
    example = (
        f"In layer {fault.case.layer}, unit {j + 1} has z = {number(site.z[0, j])}, "
        f"h′(z) = {number(site.slope[0, j])} and Θ̃ᵀδ = {number(site.incoming[0, j])}, "
    )
    example += _contrast("δ", fault.right[0, j], fault.case.observed[0, j])
    should = f"δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ h′(z), where h′(z) = {_SLOPES.get(site.h, '1')}"
    advice = "Check which layer each of Θ, δ and z is taken from, and the range of the sum."
    return _finding("recursion", fault, should, example, advice)


def weight_gradient(fault: Fault[Weights]) -> Finding:
    site = fault.case.site
    if fault.is_a(lookalikes.FIXED_RIDGE):
        entry = fault.worst_entry()
        example = f"With λ = 0, a weight is {number(site.theta[entry])}, "
        example += _contrast("its ridge term", 0, (site.gradient - fault.right)[entry])
        return _finding("ridge", fault, "a term in proportion to λ", example, "")
    by_bias, by_weights = site.delta_by_bias, site.delta_by_weights
    transposed = fault.id == "outer_product_transposed"
    if not transposed and np.allclose(site.with_bias(by_bias), site.gradient, 1e-3, 1e-9):
        j = int(np.abs(by_bias - by_weights).argmax())
        example = (
            f"On one example, the gradients of unit {j + 1}'s weights in layer "
            f"{fault.case.layer + 1} imply δ = {number(by_weights[0, j], by_bias[0, j])}. Its bias "
            f"gradient must be that same δ, but is {number(by_bias[0, j], by_weights[0, j])}."
        )
    else:
        whole = transposed and site.with_weights(site.a.T @ by_bias) is None
        delta = site.delta_by_row if whole else by_bias
        right, observed = delta.T @ site.a, site.gradient[:, 1:]
        j, k = map(int, np.unravel_index(np.abs(right - observed).argmax(), right.shape))
        example = (
            f"A weight leads from a = {number(site.a[0, k])} in layer {fault.case.layer} to a unit "
            f"with δ = {number(delta[0, j])}, "
        ) + _contrast("its gradient", right[j, k], observed[j, k])
    advice = "A weight's gradient is the δ of the unit it leads to, times the a it comes from."
    return _finding("weight_gradient", fault, _OUTER, example, advice)


_OUTER = "δ⁽ℓ⁺¹⁾a⁽ℓ⁾ᵀ for the weights, and δ⁽ℓ⁺¹⁾ for the biases"


def turned(answer: Answer, layers: Sequence[int], homework: Homework) -> Finding:
    slip, layer = catalogue.BY_ID["outer_product_transposed"], layers[0]
    rows, columns = answer.gradients[layer - 1].shape
    shape = (rows, columns if homework.style.joined else columns - 1)
    shape = shape[::-1] if homework.style.name == "cs231n" else shape
    name = f"The gradient of {homework.style.matrix_name(layer)}"
    example = f"{name} should have shape {shape}. In your code it has shape {shape[::-1]}."
    names = (str(slip.id),)
    return Finding(
        "weight_gradient", tuple(layers), names, slip.computes, _OUTER, example, slip.advice
    )


def averaging(fault: Fault[Batch]) -> Finding:
    site, entry = fault.case.site, fault.worst_entry()
    word = "mean" if site.mean else "sum"
    example = f"For one entry, {site.m} examples' gradients add up to {number(site.total[entry])}, "
    example += _contrast(f"their {word}", fault.right[entry], fault.case.observed[entry])
    advice = "Each example alone comes out right, so look at how the examples are combined."
    return _finding("averaging", fault, f"the {word} of the m examples' gradients", example, advice)


def ridge(fault: Fault[Ridge], convention: Convention) -> Finding:
    site, (j, k) = fault.case.site, fault.worst_entry()
    penalty = convention.penalty
    strength = site.of_squares / penalty.share * (site.m if penalty.over_m else 1)
    example = (
        f"With λ = {strength:g} and m = {site.m}, a {'weight' if k else 'bias'} is "
        f"{number(site.theta[j, k])}, "
    ) + _contrast("its ridge term", fault.right[j, k], fault.case.observed[j, k])
    should = f"{penalty.in_gradient} added for each weight, and nothing for a bias"
    advice = "Check which entries get the term, and that it is linear in both λ and θ."
    constant = None
    if fault.match and len(forms := fault.match.slip.forms) > 1:
        k_text = number(fault.match.k)
        times_m = "m" if k_text == "1" else f"{k_text}m"
        constant = (k_text, times_m, f"{k_text}/m")[forms.index(fault.match.form)]
    also = ["ridge_scale"] * fault.is_a(lookalikes.SCALED_WITH_BIASES)
    return _finding("ridge", fault, should, example, advice, constant, also)


def layout(homework: Homework, own: Answer, as_returned: Answer | None) -> Finding:
    """`own` is an answer as the homework lays it out, `as_returned` the same at face value."""
    fault = homework.layout
    layers = fault.flipped or tuple(range(1, len(own.gradients) + 1))
    if fault.bias_last:
        return Finding(
            "layout",
            layers,
            (),
            "with the biases in the last column of Θ",
            "with the biases in column 0",
            "A row (1, 2, 3) and inputs (10, 100) should give z = 321. Your code has 213.",
            "Put the constant 1 before the activations, not after them.",
        )
    name = homework.style.matrix_name(layers[0])
    if as_returned is None:
        example = (
            f"The gradient of {name} should be the first of the {len(layers)}. It is the last."
        )
    else:
        right, observed = own.gradients[layers[0] - 1], as_returned.gradients[layers[0] - 1]
        entry = np.unravel_index(np.abs(right - observed).argmax(), right.shape)
        example = (
            f"You work out {number(right[entry])} as the gradient of one entry of {name}, but "
            f"what you return has {number(observed[entry])} in that entry's place."
        )
    should = "each gradient in the place where its parameter came in"
    if fault.flipped:
        slip = catalogue.UNROLL_ORDER
        read, written = ("rows", "columns") if fault.order == "C" else ("columns", "rows")
        computes = f"matrices that are rebuilt by {read}, but gradients flattened by {written}"
        return Finding("layout", layers, (str(slip.id),), computes, should, example, slip.advice)
    advice = "The backward pass meets the layers in reverse. Turn them round before returning."
    computes = "the gradients with the last layer first"
    return Finding("layout", layers, (), computes, should, example, advice)


def _finding(
    equation: str,
    fault: Fault[Any],
    should: str,
    example: str,
    advice: str,
    constant: str | None = None,
    also: Sequence[str] = (),
) -> Finding:
    computes = _NO_KNOWN_SLIP
    if fault.match:
        computes = fault.match.slip.computes.format(k=constant or number(fault.match.k))
        advice = fault.match.slip.advice
    names = (fault.id, *also) if fault.id else ()
    return Finding(equation, fault.layers, names, computes, should, example, advice)


def _contrast(name: str, right: float, observed: float) -> str:
    return (
        f"so {name} should be {number(right, observed)}. Your code has {number(observed, right)}."
    )


def _applied(unit: str) -> str:
    if unit == "linear":
        return "z, with no activation"
    return f"{unit}(z)" if unit.isalpha() else unit
