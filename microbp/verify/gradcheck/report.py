"""`GradcheckReport`: how many derivatives got each verdict, and the worst of them."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from microbp._pickles import picklable
from microbp.verify.differences import Array, Finding, Verdict
from microbp.verify.outcome import Outcome

_VALUE_TOLERANCE = 1e-6  # a solver may take other steps when it carries derivatives


@picklable
class _Entry(NamedTuple):
    """One derivative, as claimed and as the differences found it."""

    name: str
    claim: float
    slope: float
    gap: float
    error: float

    def __str__(self) -> str:
        found = f"{self.slope:.10g}"
        if self.gap:
            digits = 6 - math.floor(math.log10(abs(self.gap)))
            left, right = (round(self.slope + s * self.gap, digits) + 0.0 for s in (-0.5, 0.5))
            found = f"{left:.10g} to the left and {right:.10g} to the right"
        return f"{self.name} is {self.claim:.10g}, and finite differences give {found}"


@picklable
class GradcheckReport(Outcome):
    """What `gradcheck` found. Print it for the details."""

    _wrong_value = ""  # how the function's value under differentiation leaves its plain one

    def __init__(self) -> None:
        self._counts: Counter[Verdict] = Counter()
        self._worst: dict[Verdict, _Entry] = {}
        self._notes: list[str] = []
        self._order = 0

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong. At a kink, any slope between the two sides is right."""
        return Verdict.WRONG not in self._worst and not self._wrong_value

    @property
    def max_error(self) -> float:
        """The relative error of the worst entry, leaving out kinks."""
        entry = self._worst.get(Verdict.WRONG) or self._worst.get(Verdict.AGREES)
        return entry.error if entry else 0.0

    @property
    def worst(self) -> str:
        """The name of the worst entry, such as `∂f/∂args[0][2]`."""
        return self._worst[max(self._worst)].name

    @property
    def kinks(self) -> int:
        """How many entries lie at a kink, and were given a slope between its two sides."""
        return self._counts[Verdict.KINK]

    def _compare_values(self, found: Array, plain: Array, name: Callable[[int], str]) -> None:
        floor = _VALUE_TOLERANCE * max(np.abs(plain).max(where=np.isfinite(plain), initial=0), 1e-4)
        if found.shape != plain.shape:
            difference = f"f gives {len(found)} numbers, and {len(plain)}"
        elif (wrong := ~np.isclose(found, plain, 0, floor, equal_nan=True)).any():
            k = int(wrong.argmax())
            difference = f"{name(k)} is {found[k]:.10g}, and {plain[k]:.10g}"
        else:
            return
        self._wrong_value = f"WRONG VALUE: when differentiated, {difference} on plain numbers."

    def _add(self, order: int, finding: Finding, claims: Array, name: Callable[[int], str]) -> None:
        self._order = order
        size = np.maximum(np.abs(claims), np.abs(finding.slope))
        size = np.where(finding.verdict == Verdict.WRONG, size, size + finding.resolution)
        errors = np.abs(claims - finding.slope) / np.where(size == 0, 1.0, size)
        errors[np.isnan(errors)] = np.inf
        for verdict in map(Verdict, np.unique(finding.verdict)):
            rows = np.flatnonzero(finding.verdict == verdict)
            self._counts[verdict] += len(rows)
            row = int(rows[errors[rows].argmax()])
            if verdict not in self._worst or errors[row] > self._worst[verdict].error:
                numbers = claims[row], finding.slope[row], finding.gap[row], errors[row]
                self._worst[verdict] = _Entry(name(row), *map(float, numbers))

    def _text(self) -> str:
        text = [self._wrong_value] if self._wrong_value else []
        for verdict, entry in sorted(self._worst.items(), reverse=True):
            share = f"{self._counts[verdict]:,} of {self._counts.total():,} derivatives"
            if verdict == Verdict.WRONG:
                text += [f"WRONG at order {self._order}: {share}. The worst:", f"  {entry}."]
                text += [f"  {_advice(entry)}"]
            elif verdict == Verdict.UNSETTLED:
                text += [f"NOT JUDGED: {share}, such as {entry.name} = {entry.claim:.10g}."]
                text += ["  f jumps there, ends there, or changes by less than its rounding."]
            elif verdict == Verdict.KINK:
                text += [f"KINK: {share}, where any slope between the two sides will do."]
                text += [f"  {entry}.", "  To test the rule itself, move the point off the kink."]
            elif self.ok:
                text += [f"OK: {share} up to order {self._order} agree. The worst:", f"  {entry}."]
        return "\n".join(text + self._notes)


def _advice(entry: _Entry) -> str:
    if not math.isfinite(entry.claim + entry.slope):
        return "f or its derivative is not finite here; bp.find_nan names the operation."
    if entry.gap:
        return "This is a kink, but the derivative lies outside the range of its two slopes."
    return "f is smooth here, so a derivative rule is wrong, or a path was cut."
