"""Ask about batches: whole, example by example, and with a ridge."""

from dataclasses import dataclass, replace

import numpy as np

from microbp.diagnose.conventions import Convention, Penalty
from microbp.diagnose.homework import Homework
from microbp.diagnose.matching import ROUGH, TIGHT, distance
from microbp.diagnose.one_example import Reading
from microbp.diagnose.probes import Answer, Bench, Probe
from microbp.textbook.equations import Array, forward, ridge_gradient


@dataclass(frozen=True)
class Round:
    """The homework's answers about one batch."""

    plain: Answer  # with λ = 0
    parts: list[Answer]  # its examples one at a time
    ridged: Answer | None  # with λ > 0
    fresh: bool
    tolerance: float

    @property
    def m(self) -> int:
        return self.plain.probe.m

    def stacked(self, layer: int) -> Array:
        return np.array([part.gradients[layer - 1] for part in self.parts])

    def ridge_term(self, layer: int) -> Array:
        """What λ adds to the homework's own gradient."""
        assert self.ridged is not None
        return self.ridged.gradients[layer - 1] - self.plain.gradients[layer - 1]

    def is_mean(self) -> bool:
        """Whether the top matrix's gradient is the mean of its parts."""
        mean = self.stacked(len(self.plain.gradients)).mean(axis=0)
        return distance(self.plain.gradients[-1][:, 1:], mean[:, 1:]) <= self.tolerance

    def penalises_as(self, penalty: Penalty) -> bool:
        """Whether the top matrix's weights get this penalty's ridge term."""
        if self.ridged is None:
            return False
        probe = self.ridged.probe
        term = penalty.of_squares(probe) * ridge_gradient(probe.thetas[-1])
        observed = self.ridge_term(len(probe.thetas))
        return distance(observed[:, 1:], term[:, 1:]) <= max(self.tolerance, 10 * TIGHT)


def play(
    homework: Homework, bench: Bench, reading: Reading, generator: np.random.Generator
) -> list[Round]:
    """Two rounds that differ in all they can: one to find a slip, and a fresh one to confirm it."""
    sizes = bench.batches or (1,)
    # Weights stepped on the way make one example's gradient depend on the others, and on λ.
    ridges, tolerance = ((0.02, 0.03), ROUGH) if reading.stepped else ((1.7, 3.1), TIGHT)
    rounds = []
    for turn, ridge in enumerate(ridges):
        probe = bench.draw(sizes[-turn], generator, turn)
        if reading.stepped:
            probe = _nearly_learned(probe, homework, bench, reading.convention)
        plain = homework.ask(probe)
        parts = [homework.ask_alone(example, bench) for example in probe.examples()]
        ridged = homework.ask(replace(probe, ridge=ridge)) if bench.ridge else None
        rounds.append(Round(plain, parts, ridged, fresh=turn > 0, tolerance=tolerance))
    return rounds


def _nearly_learned(
    probe: Probe, homework: Homework, bench: Bench, convention: Convention
) -> Probe:
    """Make every δ small, so that code which steps its weights as it goes hardly moves them."""
    if convention.output == "linear" and not homework.style.first_labels:
        _, a = forward(probe.thetas, probe.X, convention.activation, "linear")
        return replace(probe, Y=a[len(a)] + 0.001 * (probe.Y - a[len(a)]))
    probes = []
    for shift in (0, 1, -1):  # the homework may have its labels shifted as well
        top, y = probe.thetas[-1].copy(), np.roll(probe.Y[0], shift)
        top[:, 0] = (4.5 if convention.output == "softmax" else 8.0) * (2 * y - 1)
        probes.append(replace(probe, thetas=[*probe.thetas[:-1], top], Y=probe.Y[[0] * probe.m]))
    tops = [homework.ask_alone(p.rows([0]), bench).gradients[-1] for p in probes]
    return probes[int(np.argmin([np.abs(top).max() for top in tops]))]
