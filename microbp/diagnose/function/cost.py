"""Let the returned cost settle the scale and the penalty, and find it at fault if it fits none."""

from collections.abc import Sequence
from dataclasses import replace

from microbp.diagnose.catalogue import SLIPS
from microbp.diagnose.function.batches import Round, usual_penalties
from microbp.diagnose.function.conventions import PENALTIES, WHOLE, Convention, Keywords, Penalty
from microbp.diagnose.function.forward import example_costs, usual_factors
from microbp.diagnose.function.matching import ROUGH, WITH_EPSILON, Finding, contrast, near
from microbp.diagnose.function.one_example import Reading
from microbp.diagnose.wording import number
from microbp.textbook.equations import squared_weights

_TOGETHER = "The gradient is the derivative of the cost, so the two must share every factor."


def only_measures(reading: Reading) -> bool:
    """Whether the cost is a squared error such as `np.mean`'s, beside a gradient that is right for
    another usual scale. Both have the same minimum."""
    loss, meant = reading.loss, reading.convention
    if loss is None or (loss.name, meant.loss) != ("squared", "squared"):
        return False
    usual = usual_factors(reading.output.site.y.shape[1])
    return loss.factor in usual and loss.factor not in (1, meant.factor)


def settle(
    reading: Reading, rounds: Sequence[Round], keywords: Keywords, copies: int
) -> tuple[Convention, Finding | None]:
    """Complete the reading's convention, and judge the cost by it."""
    meant, style, measures = reading.convention, reading.homework.style, only_measures(reading)
    if measures or not reading.forward.answer.has_cost:
        meant = replace(meant, mean=not (measures and rounds and rounds[0].combines_by(1)))
        usual = usual_penalties(meant, style)
        free = rounds and (measures or (meant.loss == "squared" and meant.factor != 1))
        shown = [p for p in usual if free and rounds[0].penalises_as(p)]
        return replace(meant, penalty=[*shown, *usual][0]), None

    penalty = next((p for p in PENALTIES if charges(rounds, p)), None)
    if not keywords.loss and penalty not in (WHOLE, None) and near(reading.gain, 1.0):
        meant = replace(meant, factor=1.0)  # a factor of 2 alone does not make it D
    adds_up = all(_adds_up(round_, round_.plain.probe.m) for round_ in rounds)
    if not adds_up and all(_adds_up(round_, copies) for round_ in rounds):
        # Beside a mean of the gradients, a sum has only lost its 1/m, or has the wrong divisor.
        suspect = (penalty and penalty.over_m) or meant.factor not in (1, 2)
        adds_up = not (suspect and rounds[0].combines_by(rounds[0].plain.probe.m))
        meant = replace(meant, mean=not adds_up)
        if meant.factor not in (1, 2) and meant.loss != "squared":
            meant, adds_up = replace(meant, factor=1.0, mean=True), False

    usual = usual_penalties(meant, style)
    shown = [p for p in usual if rounds and rounds[0].penalises_as(p)]
    trusted = penalty and (penalty in usual or not shown)
    meant = replace(meant, penalty=penalty if penalty and trusted else [*shown, *usual][0])

    finding = _of_one_example(reading, meant)
    if finding is None and not adds_up and not reading.stepped:
        plain, parts = rounds[0].plain, rounds[0].parts
        example = f"By your own costs of {plain.probe.m} examples, the cost of them all"
        example += contrast(float(parts.cost.mean()), float(plain.cost))
        computes = "a cost that is not the mean over the examples"
        finding = Finding("cost", (), (), computes, meant.formula(ridge=False), example, _TOGETHER)
    if finding is None and rounds and rounds[0].ridged.probe.ridge and penalty != meant.penalty:
        finding = _of_the_penalty(rounds, meant, penalty)
    return meant, finding


def charges(rounds: Sequence[Round], penalty: Penalty, *, biases: bool = False) -> bool:
    """Whether λ adds this penalty to the cost. `biases` counts those in as well."""
    for round_ in rounds:
        probe = round_.ridged.probe
        S = sum(float((theta[:, 1 - biases :] ** 2).sum()) for theta in probe.thetas)
        added, tolerance = (
            round_.ridged.cost - round_.plain.cost,
            max(round_.tolerance, WITH_EPSILON),
        )
        if not (probe.ridge and near(added, penalty.of_squares(probe) * S, tolerance)):
            return False
    return bool(rounds)


def _adds_up(round_: Round, divisor: int) -> bool:
    tolerance = max(round_.tolerance, WITH_EPSILON)
    return near(round_.plain.cost, round_.parts.cost.sum() / divisor, tolerance)


def _of_one_example(reading: Reading, meant: Convention) -> Finding | None:
    loss, slip, site = reading.loss, reading.output.id, reading.output.site
    if (loss is None and reading.unknown_pass) or reading.stepped:
        return None  # nothing says which activations or weights the cost was computed from
    # A cost that shares a slip with the gradient is not a second slip.
    if loss is None:
        computes = "a cost that is no known loss of the outputs"
        advice = "Check each sign, bracket, log or square, and the number that you divide by."
    elif loss.forward.steps not in (reading.forward.steps, reading.textbook_steps):
        computes, advice = "the cost from another forward pass", "Use one pass for both."
    elif loss.labels_shifted and slip != "labels_shifted":
        computes, advice = "the cost of targets that are one place off", "Use δ's targets."
    elif loss.name != meant.loss and "slope" not in slip:
        computes, advice = f"the {loss.name.replace('_', '-')} cost", "It belongs to another δ."
    elif loss.factor != meant.factor and not near(reading.gain, loss.factor):
        computes, advice = f"that cost times {loss.factor / meant.factor:.4g}", _TOGETHER
    else:
        return None
    C = example_costs(site.a, site.y, meant.loss, categorical=site.h == "softmax")[0]
    example = f"One example has C = {number(C)}, so its cost"
    example += contrast(meant.factor * C, reading.forward.answer.cost[0])
    should = f"{meant.formula(ridge=False)}, where C = {meant.formula_of_one()}"
    return Finding("cost", (), (), computes, should, example, advice)


def _of_the_penalty(
    rounds: Sequence[Round], meant: Convention, penalty: Penalty | None
) -> Finding | None:
    probe, added = rounds[0].ridged.probe, [float(r.ridged.cost - r.plain.cost) for r in rounds]
    S = squared_weights(probe.thetas)
    due = meant.penalty.of_squares(probe) * S
    example = f"With λ = {probe.ridge:g}, m = {probe.m} and S = {number(S)}, the penalty"
    example += contrast(due, added[0])
    should = f"{meant.formula()}, where S is the sum of the squared weights"
    if max(map(abs, added)) <= rounds[0].tolerance * due:
        slip = SLIPS["cost_without_ridge"]
        return Finding("cost", (), (slip.id,), slip.computes, should, example, slip.advice)
    if penalty is None and rounds[0].tolerance == ROUGH:
        return None  # it may be the right penalty, of weights that have moved
    computes = f"the penalty {penalty.in_cost}" if penalty else "a different penalty"
    if charges(rounds, meant.penalty, biases=True):
        computes = "a penalty that counts the biases too"
    advice = "S runs over the weights of every layer, and over no bias. Check its factor too."
    return Finding("cost", (), (), computes, should, example, advice)
