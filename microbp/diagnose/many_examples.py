"""Test the averaging against the homework's own single gradients, then what λ adds to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microbp.diagnose import catalogue, lookalikes
from microbp.diagnose.conventions import Convention, usual_penalties
from microbp.diagnose.matching import TIGHT, Case, Fault, distance, find_faults, near
from microbp.diagnose.one_example import Reading
from microbp.diagnose.probes import Bench
from microbp.diagnose.rounds import Round
from microbp.diagnose.sites import Batch, Ridge
from microbp.diagnose.styles import Style
from microbp.textbook.equations import forward


def stray_factor(reading: Reading, convention: Convention) -> float:
    """By how much a lone example's output δ is too large, whatever its sign."""
    ratio = reading.gain / convention.factor if reading.output else 1.0
    return 1.0 if near(ratio, 1.0) else ratio


def on_the_other_scale(reading: Reading, rounds: Sequence[Round], style: Style) -> bool:
    """Whether the gradient is that of J where D was meant, or the other way round."""
    other = 2.0 if reading.convention.factor == 1 else 1.0
    penalties = usual_penalties(other, True, style.penalties)
    return near(reading.gain, other) and any(map(rounds[0].penalises_as, penalties))


def averaging(
    reading: Reading, rounds: Sequence[Round], convention: Convention, bench: Bench, style: Style
) -> tuple[list[Fault[Batch]], bool]:
    """The faults in the averaging, and whether they account for a stray factor in the output δ.

    One example cannot tell a factor in δ from a wrong divisor, such as m + 1 or a fixed number.
    """
    faults = _averaging(reading, rounds, convention, 1.0)
    stray = stray_factor(reading, convention)
    if stray == 1:
        return faults, False
    widths = {size + constant for size in bench.sizes for constant in (0, 1)} - {2}
    if (
        bench.copies > 1
        or near(stray * convention.factor, 1.0)
        or any(near(1 / stray, width) for width in widths)
        or any(fault.id is None or (fault.id == "not_averaged" and stray < 1) for fault in faults)
        or on_the_other_scale(reading, rounds, style)
    ):
        return _averaging(reading, rounds, convention, stray), True
    return faults, False


def _averaging(
    reading: Reading, rounds: Sequence[Round], convention: Convention, stray: float
) -> list[Fault[Batch]]:
    # A bias gradient that is wrong for one example may not add up over several either.
    unsure = {layer for fault in reading.weights for layer in fault.layers}
    cases = []
    for round_ in rounds:
        for layer, gradient in enumerate(round_.plain.gradients, start=1):
            first = int(layer in unsure)
            parts = round_.stacked(layer)[:, :, first:] / stray
            depth = len(round_.plain.gradients) - layer
            site = Batch(parts, convention.mean, convention.factor, depth)
            cases.append(Case(layer, site, gradient[:, first:], round_.fresh, round_.tolerance))
    return find_faults(cases, Batch.right, [*catalogue.AVERAGING, *lookalikes.AVERAGING])


def softmax_over_batch(round_: Round, convention: Convention) -> bool:
    """Whether softmax divides by one sum over all the examples, which one example cannot show."""
    probe = round_.plain.probe
    z, _ = forward(probe.thetas, probe.X, convention.activation, convention.output)
    exponentials = np.exp(z[max(z)])
    delta = exponentials / exponentials.sum() - probe.Y
    expected = convention.of_costs(probe.m) * delta.sum(axis=0)
    observed = round_.plain.gradients[-1][:, 0]
    return convention.output == "softmax" and distance(observed, expected) <= TIGHT


def ridge(rounds: Sequence[Round], convention: Convention) -> list[Fault[Ridge]]:
    """The faults in what λ adds to the gradient."""
    cases = []
    for round_ in rounds:
        assert round_.ridged is not None
        probe = round_.ridged.probe
        for layer, theta in enumerate(probe.thetas, start=1):
            site = Ridge(theta, convention.penalty.of_squares(probe), probe.m)
            # The term is a difference of two gradients, and carries their rounding.
            rounding = 0.02 * np.abs(round_.plain.gradients[layer - 1]).max()
            floor = max(float(np.abs(site.right()).max()), rounding)
            case = Case(
                layer, site, round_.ridge_term(layer), round_.fresh, round_.tolerance, floor
            )
            cases.append(case)
    missing, *others = catalogue.RIDGE
    return find_faults(
        cases, Ridge.right, [missing, lookalikes.RIDGE[0], *others, *lookalikes.RIDGE]
    )


def shares_factor(fault: Fault[Ridge], factor: float, averaged: Sequence[Fault[Batch]]) -> bool:
    """Whether the ridge term is off by just what the rest of the gradient is, as in (Δ + λθ)/m
    without its 1/m. That is one slip and not two. `factor` is the one in the output δ."""
    for other in averaged:
        if other.match and other.id != "last_example_only":
            ones = replace(other.case.site, parts=np.ones((fault.case.site.m, 1, 2)), depth=0)
            predicted = other.match.predict(ones)
            assert predicted is not None
            factor *= predicted[0, 1] / ones.right()[0, 1]
    observed, right = fault.case.observed[:, 1:], fault.right[:, 1:]
    tolerance = 10 * TIGHT + fault.case.tolerance
    factors = [k for k in (factor, abs(factor)) if not near(k, 1.0)]
    return any(distance(observed, k * right) <= tolerance for k in factors)
