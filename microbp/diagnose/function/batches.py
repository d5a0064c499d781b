"""Hold a batch against the function's own gradients of its examples, then see what λ adds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.function import gradients
from microbp.diagnose.function.conventions import HALF, PENALTIES, WHOLE, Convention, Penalty
from microbp.diagnose.function.matching import ROUGH, TIGHT, Fault, distance, find_faults, near
from microbp.diagnose.function.one_example import Reading
from microbp.diagnose.function.probes import Answer, Design, Probe
from microbp.diagnose.function.styles import Style
from microbp.textbook.equations import forward


@picklable
@dataclass(frozen=True)
class Round:
    """The function's answers about one batch."""

    plain: Answer  # with λ = 0
    parts: Answer  # its examples one at a time
    ridged: Answer  # with λ > 0, where it runs so
    tolerance: float

    def combines_by(self, divisor: int) -> bool:
        """Whether the top matrix's gradient is the sum of its parts over this divisor."""
        expected = self.parts.gradients[-1].sum(axis=0)[:, 1:] / divisor
        return distance(self.plain.gradients[-1][:, 1:], expected) <= self.tolerance

    def ridge(self, layer: int, penalty: Penalty) -> gradients.Ridge:
        plain = self.plain.gradients[layer - 1]
        site = gradients.Ridge(
            layer, self.ridged.gradients[layer - 1] - plain, self.ridged.probe, penalty
        )
        # The term is a difference of two gradients, and carries their rounding.
        floor = max(np.abs(site.right()).max(), 0.02 * np.abs(plain).max())
        return replace(site, tolerance=self.tolerance, floor=floor)

    def penalises_as(self, penalty: Penalty) -> bool:
        """Whether the top matrix's weights get this penalty's ridge term."""
        site = self.ridge(len(self.plain.gradients), penalty)
        error = distance(site.observed[:, 1:], site.right()[:, 1:])
        return self.ridged.probe.ridge > 0 and error <= max(self.tolerance, 10 * TIGHT)


def play(reading: Reading, design: Design, generator: np.random.Generator) -> list[Round]:
    """Two rounds that differ in all they can, so that no constant can be fitted by chance."""
    sizes, homework = design.batches or (1,), reading.homework
    # Weights stepped on the way make one example's gradient depend on the others, and on λ.
    ridges, tolerance = ((0.02, 0.03), ROUGH) if reading.stepped else ((1.7, 3.1), TIGHT)
    rounds = []
    for m, ridge in zip((sizes[0], sizes[-1]), ridges, strict=True):
        probe = design.draw(m, generator)
        probe = _nearly_learned(probe, reading, design) if reading.stepped else probe
        ridged = homework.ask(replace(probe, ridge=ridge * design.ridge))
        rounds.append(
            Round(homework.ask(probe), homework.ask_each(probe, design), ridged, tolerance)
        )
    return rounds


def _nearly_learned(probe: Probe, reading: Reading, design: Design) -> Probe:
    """Make every δ small, so that code which steps its weights as it goes hardly moves them."""
    convention, homework = reading.convention, reading.homework
    near_enough = convention.output in ("linear", "tanh") or design.unbiased
    if near_enough and not homework.style.first_labels:
        *_, a = forward(probe.thetas, probe.X, convention.activation, convention.output)[1].values()
        return replace(probe, Y=a + 0.001 * (probe.Y - a))
    probes = []
    for shift in (0, 1, -1):  # the function may have its labels shifted as well
        top, y = probe.thetas[-1].copy(), np.roll(probe.Y[0], shift)
        top[:, 0] = (4.5 if convention.output == "softmax" else 8.0) * (2 * y - 1) * top[:, 0].any()
        probes.append(replace(probe, thetas=[*probe.thetas[:-1], top], Y=probe.Y[[0] * probe.m]))
    return min(
        probes, key=lambda p: abs(homework.ask_each(p.rows([0]), design).gradients[-1]).max()
    )


def usual_penalties(convention: Convention, style: Style) -> list[Penalty]:
    """Those that go with D, with a plain sum, or with the style's course."""
    if convention.loss == "squared" and convention.factor != 1:  # no course has fixed one
        return [*style.penalties, *PENALTIES]
    return (
        [WHOLE] if convention.factor == 2 else [HALF] * (not convention.mean) + [*style.penalties]
    )


def on_the_other_scale(reading: Reading, rounds: Sequence[Round]) -> bool:
    """Whether the gradient is that of J where D was meant, or the other way round."""
    other = Convention("", "", "cross_entropy", 2.0 if reading.convention.factor == 1 else 1.0)
    penalties = usual_penalties(other, reading.homework.style)
    return near(reading.gain, other.factor) and any(map(rounds[0].penalises_as, penalties))


def averaging(
    reading: Reading, rounds: Sequence[Round], convention: Convention, design: Design, stray: float
) -> tuple[list[Fault], bool]:
    """The faults in the averaging, and whether they account for a `stray` factor in the output δ.

    One example cannot tell a factor in δ from a wrong divisor, such as m + 1 or a fixed number.
    """
    # A bias gradient that is wrong for one example may not add up over several either.
    unsure = {layer for fault in reading.weights for layer in fault.layers}

    def faults(stray: float) -> list[Fault]:
        sites = []
        for round_ in rounds:
            for layer, gradient in enumerate(round_.plain.gradients, start=1):
                first, depth = int(layer in unsure), len(design.sizes) - 1 - layer
                parts = round_.parts.gradients[layer - 1][:, :, first:] / stray
                values = gradient[:, first:], parts, convention.mean, convention.factor, depth
                sites.append(gradients.Batch(layer, *values, tolerance=round_.tolerance))
        return find_faults(sites, gradients.AVERAGING)

    found, widths = faults(1.0), {size + one for size in design.sizes for one in (0, 1)} - {2}
    if stray != 1 and (
        design.copies > 1
        or near(stray * convention.factor, 1.0)
        or any(near(1 / stray, width) for width in widths)
        or any(not fault.id or (fault.id == "not_averaged" and stray < 1) for fault in found)
        or on_the_other_scale(reading, rounds)
    ):
        return faults(stray), True
    return found, False


def softmax_over_batch(answer: Answer, convention: Convention) -> bool:
    """Whether softmax divides by one sum over all the examples, which one example cannot show."""
    probe = answer.probe
    *_, z = forward(probe.thetas, probe.X, convention.activation, convention.output)[0].values()
    delta = convention.factor * (np.exp(z) / np.exp(z).sum() - probe.Y)
    expected = delta.mean(axis=0) if convention.mean else delta.sum(axis=0)
    return (
        convention.output == "softmax" and distance(answer.gradients[-1][:, 0], expected) <= TIGHT
    )


def ridge(rounds: Sequence[Round], penalty: Penalty) -> list[Fault]:
    layers = range(1, len(rounds[0].plain.gradients) + 1)
    return find_faults([r.ridge(n, penalty) for r in rounds for n in layers], gradients.RIDGE)


def shares_factor(fault: Fault, factor: float, averaged: Sequence[Fault]) -> bool:
    """Whether the ridge term is off by just what the rest of the gradient is, as in (Δ + λθ)/m
    without its 1/m. That is one slip and not two. `factor` is the one in the output δ."""
    for other in averaged:
        if other.form and other.id != "last_example_only":
            ones = replace(other.site, parts=np.ones((fault.site.probe.m, 1, 2)), depth=0)
            predicted = other.form.predict(ones)
            factor *= (
                other.k * getattr(predicted, "direction", predicted)[0, 1] / ones.right()[0, 1]
            )
    observed, right = fault.site.observed[:, 1:], fault.site.right()[:, 1:]
    factors = [k for k in (factor, abs(factor)) if not near(k, 1.0)]
    return any(distance(observed, k * right) <= 10 * TIGHT + fault.site.tolerance for k in factors)
