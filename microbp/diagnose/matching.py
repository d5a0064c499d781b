"""Hold an equation against the homework's numbers, then look for a slip that reproduces them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from microbp.textbook.equations import Array

Site = TypeVar("Site")
Option = TypeVar("Option")

# Relative to the largest entry. The first leaves room for float32, the second also for an ε of up
# to 1e-5 beside an activation, the third for weights that move a little while they are read.
TIGHT, WITH_EPSILON, ROUGH = 1e-4, 8e-4, 0.1


class Free(NamedTuple):
    """The prediction base + k × direction, for some constant k other than 0."""

    base: Array | float
    direction: Array


# What a slip computes from the values at a site, or None where it cannot occur.
Form = Callable[[Site], Array | Free | None]


@dataclass(frozen=True)
class Slip(Generic[Site]):
    """One way to get an equation wrong. It has no id if it can be described but is not catalogued.

    `computes` and `advice` are addressed to the learner; `{k}` in them is the fitted constant.
    """

    id: str | None
    computes: str
    advice: str
    forms: Sequence[Form[Site]]
    everywhere: bool = False  # it counts only if it accounts for every layer


@dataclass(frozen=True, eq=False)
class Case(Generic[Site]):
    """One layer of one probe: the homework's own upstream values, and what it made of them."""

    layer: int
    site: Site
    observed: Array
    fresh: bool  # held back when a constant is fitted
    tolerance: float = TIGHT
    floor: float = 0.0  # differences are measured against at least this size

    def error(self, predicted: Array) -> float:
        return distance(self.observed, predicted, self.floor)

    def fits(self, predicted: Array) -> bool:
        return self.error(predicted) <= self.tolerance


@dataclass(frozen=True)
class Match(Generic[Site]):
    slip: Slip[Site]
    form: Form[Site]
    k: float

    def predict(self, site: Site) -> Array | None:
        return _at(self.form(site), self.k)


@dataclass(frozen=True)
class Fault(Generic[Site]):
    """Layers where an equation fails in one way, with the case that shows it best."""

    layers: tuple[int, ...]
    match: Match[Site] | None
    case: Case[Site]
    right: Array

    @property
    def id(self) -> str | None:
        return self.match.slip.id if self.match else None

    def is_a(self, slip: Slip[Site]) -> bool:
        return self.match is not None and self.match.slip is slip

    def worst_entry(self) -> tuple[int, int]:
        gaps = np.abs(self.case.observed - self.right)
        row, column = np.unravel_index(gaps.argmax(), gaps.shape)
        return int(row), int(column)


def distance(observed: Array, predicted: Array, floor: float = 0.0) -> float:
    """The largest difference, relative to the largest entry. NaN if either holds one."""
    gap = np.abs(observed - predicted).max()
    return float(gap / max(np.abs(observed).max(), np.abs(predicted).max(), floor, 1e-300))


def near(a: float, b: float, tolerance: float = WITH_EPSILON) -> bool:
    return abs(a - b) <= tolerance * max(abs(a), abs(b))


def find_faults(
    cases: Sequence[Case[Site]],
    right: Callable[[Site], Array],
    slips: Sequence[Slip[Site]],
    *,
    by_layer: bool = False,
) -> list[Fault[Site]]:
    """Locate the failing layers, then try the slips. `by_layer` lets each layer have its own."""
    wrong = [case for case in cases if not case.fits(right(case.site))]
    layers = tuple(sorted({case.layer for case in wrong}))
    if not layers:
        return []
    groups = {layers: identify(slips, cases, layers)}
    if groups[layers] is None and by_layer and len(layers) > 1:
        matches = {layer: identify(slips, cases, [layer]) for layer in layers}
        kind = {layer: match and match.slip.computes for layer, match in matches.items()}
        groups = {tuple(n for n in layers if kind[n] == kind[k]): matches[k] for k in layers}
    faults = []
    for group, match in groups.items():
        first = next(case for case in wrong if case.layer == max(group))
        faults.append(Fault(group, match, first, right(first.site)))
    return faults


def identify(
    slips: Iterable[Slip[Site]], cases: Sequence[Case[Site]], layers: Sequence[int] | None = None
) -> Match[Site] | None:
    """The first slip that reproduces every case in these layers, the fresh ones included."""
    chosen = [case for case in cases if layers is None or case.layer in layers]
    for slip in slips:
        for form in slip.forms:
            k = _reproduce(form, cases if slip.everywhere else chosen)
            if k is not None:
                return Match(slip, form, k)
    return None


def _reproduce(form: Form[Site], cases: Sequence[Case[Site]]) -> float | None:
    """The constant with which `form` gives all the observed numbers, if there is one."""
    k = 1.0
    if isinstance(form(cases[0].site), Free):
        along, length = 0.0, 0.0
        for case in cases:
            if not case.fresh and isinstance(free := form(case.site), Free):
                along += float(np.vdot(case.observed - free.base, free.direction))
                length += float(np.vdot(free.direction, free.direction))
        if not (length > 0 and abs(along) > 1e-12 * length):
            return None
        k = along / length
    for case in cases:
        predicted = _at(form(case.site), k)
        if predicted is None or not case.fits(predicted):
            return None
    return k


def _at(prediction: Array | Free | None, k: float) -> Array | None:
    if isinstance(prediction, Free):
        return prediction.base + k * prediction.direction
    return prediction


def least(options: Iterable[Option], doubt: Callable[[Option], float]) -> Option:
    """Like `min`, but it stops at the first option that is beyond doubt."""
    scored = []
    for option in options:
        scored.append((doubt(option), option))
        if scored[-1][0] == 0:
            break
    return min(scored, key=lambda pair: pair[0])[1]
