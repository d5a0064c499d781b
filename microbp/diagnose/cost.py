"""Let the returned cost settle the scale and the penalty, and find it at fault if it fits none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microbp.diagnose import catalogue, intent
from microbp.diagnose.conventions import (
    PENALTIES,
    WHOLE,
    Convention,
    Penalty,
    Wishes,
    usual_penalties,
)
from microbp.diagnose.findings import Finding, number
from microbp.diagnose.matching import ROUGH, WITH_EPSILON, near
from microbp.diagnose.one_example import Reading
from microbp.diagnose.rounds import Round
from microbp.diagnose.styles import Style
from microbp.textbook.equations import squared_weights

_TOGETHER = "The gradient is the derivative of the cost, so the two must share every factor."


def settle(
    reading: Reading, rounds: Sequence[Round], wishes: Wishes, style: Style, copies: int
) -> tuple[Convention, list[Finding]]:
    """Complete the reading's convention, and judge the cost by it."""
    convention = reading.convention
    if reading.forward.answers[0].cost is None:
        usual = usual_penalties(convention.factor, True, style.penalties)
        return replace(convention, penalty=usual[0]), []

    penalty = next((p for p in PENALTIES if _charges(rounds, p)), None)
    if wishes.loss is None and penalty not in (WHOLE, None) and near(reading.gain, 1.0):
        convention = replace(convention, factor=1.0)  # a factor of 2 alone does not make it D
    adds_up = _combines(rounds, mean=True)
    if not adds_up and _combines(rounds, mean=False, copies=copies):
        # Beside a penalty over m, or a mean of the gradients, a sum has only lost its 1/m.
        adds_up = not (penalty and penalty.over_m and rounds[0].is_mean())
        convention = replace(convention, mean=not adds_up)
        if convention.factor not in (1, 2):  # it is divided by the number of outputs, not by m
            convention, adds_up = replace(convention, factor=1.0, mean=True), False

    usual = usual_penalties(convention.factor, convention.mean, style.penalties)
    in_gradient = [p for p in usual if rounds and rounds[0].penalises_as(p)]
    if penalty is None or (penalty not in usual and in_gradient):
        convention = replace(convention, penalty=(in_gradient or usual)[0])
    else:
        convention = replace(convention, penalty=penalty)

    finding = _of_one_example(reading, convention)
    if finding is None and not adds_up and not reading.stepped:
        finding = _of_a_batch(rounds[0], convention)
    if finding is None and rounds and rounds[0].ridged and penalty != convention.penalty:
        finding = _of_the_penalty(rounds, convention, penalty)
    return convention, [finding] if finding else []


def counts_biases(rounds: Sequence[Round], penalty: Penalty) -> bool:
    """Whether the cost's penalty is this one, taken over the biases as well."""
    return _charges(rounds, penalty, biases=True)


def _charged(round_: Round) -> float:
    """What λ adds to the homework's own cost."""
    return _cost(round_.ridged.cost if round_.ridged else None) - _cost(round_.plain.cost)


def _cost(cost: float | None) -> float:
    return np.nan if cost is None else cost


def _charges(rounds: Sequence[Round], penalty: Penalty, biases: bool = False) -> bool:
    for round_ in rounds:
        if round_.ridged is None:
            return False
        probe = round_.ridged.probe
        squares = squared_weights(probe.thetas)
        squares += biases * sum(float((theta[:, 0] ** 2).sum()) for theta in probe.thetas)
        tolerance = max(round_.tolerance, WITH_EPSILON)
        if not near(_charged(round_), penalty.of_squares(probe) * squares, tolerance):
            return False
    return bool(rounds)


def _combines(rounds: Sequence[Round], mean: bool, copies: int = 1) -> bool:
    return all(
        near(
            _cost(round_.plain.cost),
            sum(_cost(part.cost) for part in round_.parts) / (round_.m if mean else copies),
            max(round_.tolerance, WITH_EPSILON),
        )
        for round_ in rounds
    )


def _of_one_example(reading: Reading, convention: Convention) -> Finding | None:
    fit, output = reading.cost, reading.output
    if (fit is None and reading.opaque) or reading.stepped:
        return None  # nothing says which activations or weights the cost was computed from
    slip = output.slip.id if output else None
    # A cost that shares a slip with the gradient is not a second slip.
    if fit is None:
        computes, advice = "a cost that is no known loss of the outputs", _advice(convention)
    elif fit.forward.steps not in (reading.forward.steps, reading.textbook_steps):
        computes, advice = "the cost from another forward pass", "Use one pass for both."
    elif fit.labels_shifted and slip != "labels_shifted":
        computes, advice = "the cost of targets that are one place off", "Use δ's targets."
    elif fit.loss != convention.loss and not (slip and "slope" in slip):
        computes, advice = f"the {fit.loss.replace('_', '-')} cost", "It belongs to another δ."
    elif fit.factor != convention.factor and not near(reading.gain, fit.factor):
        computes, advice = f"that cost times {fit.factor / convention.factor:.4g}", _TOGETHER
    else:
        return None
    site = reading.output_case.site
    C = intent.example_cost(site.a, site.y, convention.loss, categorical=site.h == "softmax")[0]
    example = (
        f"One example has C = {number(C)}, so its cost is {number(convention.factor * C)}. "
        f"Your code returns {number(_cost(reading.forward.answers[0].cost))}."
    )
    should = f"{convention.scale()}ΣC, where C = {convention.formula_of_one()}"
    return Finding("cost", (), (), computes, should, example, advice)


def _advice(convention: Convention) -> str:
    if convention.loss == "squared":
        return "Check the square, the ½ and the number that you divide by."
    return "Check each sign, bracket and log, and the number that you divide by."


def _of_a_batch(round_: Round, convention: Convention) -> Finding:
    mean = sum(_cost(part.cost) for part in round_.parts) / round_.m
    example = (
        f"Your own costs of {round_.m} examples have the mean {number(mean)}. For all of them "
        f"at once your code returns {number(_cost(round_.plain.cost))}."
    )
    computes = "a cost that is not the mean over the examples"
    return Finding("cost", (), (), computes, f"{convention.scale()}ΣC", example, _TOGETHER)


def _of_the_penalty(
    rounds: Sequence[Round], convention: Convention, penalty: Penalty | None
) -> Finding | None:
    assert rounds[0].ridged is not None
    probe = rounds[0].ridged.probe
    S = squared_weights(probe.thetas)
    due = convention.penalty.of_squares(probe) * S
    example = (
        f"With λ = {probe.ridge:g}, m = {probe.m} and S = {number(S)}, the penalty is "
        f"{number(due)}. In your code λ adds {number(_charged(rounds[0]))} to the cost."
    )
    should = f"{convention.formula()}, where S is the sum of the squared weights"
    if all(abs(_charged(round_)) <= round_.tolerance * due for round_ in rounds):
        slip = catalogue.COST_WITHOUT_RIDGE
        return Finding("cost", (), (str(slip.id),), slip.computes, should, example, slip.advice)
    if penalty is None and rounds[0].tolerance == ROUGH:
        return None  # it may be the right penalty, of weights that have moved
    computes = f"the penalty {penalty.in_cost}" if penalty else "a different penalty"
    if counts_biases(rounds, convention.penalty):
        computes = "a penalty that counts the biases too"
    advice = "S runs over the weights of every layer, and over no bias. Check its factor too."
    return Finding("cost", (), (), computes, should, example, advice)
