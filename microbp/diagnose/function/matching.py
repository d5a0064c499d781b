"""Hold an equation against a function's numbers, then look for a slip that reproduces them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.catalogue import SLIPS, Slip
from microbp.diagnose.wording import number
from microbp.textbook.equations import Array

Option = TypeVar("Option")

# Relative to the largest entry. The first leaves room for float32, the second also for an ε of up
# to 1e-5 beside an activation, the third for weights that move a little while they are read.
TIGHT, WITH_EPSILON, ROUGH = 1e-4, 8e-4, 0.1


@dataclass(frozen=True, eq=False)
class Site(ABC):
    """One equation at one layer: the function's own upstream values, and what it made of them."""

    equation: ClassVar[str]
    advice: ClassVar[str]  # where the slip has none of its own

    layer: int
    observed: Array
    tolerance: float = field(default=TIGHT, kw_only=True)
    floor: float = field(default=0.0, kw_only=True)  # differences are measured against this or more

    @abstractmethod
    def right(self) -> Array:
        """What the equation makes of the upstream values."""

    @abstractmethod
    def words(self, entry: tuple[int, ...]) -> tuple[str, str]:
        """The equation, and the start of a sentence that works out one entry."""

    def fits(self, predicted: Array) -> bool:
        return distance(self.observed, predicted, self.floor) <= self.tolerance


class Free(NamedTuple):
    """The prediction base + k × direction, for some constant k other than 0."""

    direction: Array
    base: Array | float = 0.0


class Form(NamedTuple):
    """One way to write a slip: what it computes at a site, or None where it cannot occur."""

    slip: Slip
    predict: Callable[[Any], Any]
    everywhere: bool = False  # it counts only if it accounts for every layer


def forms(slip: str, *predictions: Callable[[Any], Any], advice: str = "") -> list[Form]:
    """`slip` is an id in the catalogue, or the words for a slip that has none."""
    everywhere = slip in ("not_averaged", "averaged_every_layer", "ridge_missing")
    return [Form(SLIPS.get(slip, Slip(slip, advice)), p, everywhere) for p in predictions]


@picklable
class Finding(NamedTuple):
    """One fault, in the words in which the learner is told of it."""

    equation: str
    layers: tuple[int, ...]
    mistakes: tuple[str, ...]
    computes: str
    should: str
    example: str
    advice: str


@picklable
class Fault(NamedTuple):
    """Layers where an equation fails in one way. `form` is None if no slip reproduces it."""

    layers: tuple[int, ...]
    site: Any
    form: Form | None
    k: float

    @property
    def id(self) -> str:
        return self.form.slip.id if self.form else ""

    def finding(self) -> Finding:
        site, right = self.site, self.site.right()
        entry = worst_entry(site.observed, right)
        should, example = site.words(entry)
        example += contrast(right[entry], site.observed[entry])
        slip = self.form.slip if self.form else Slip("something that matches no known slip", "")
        computes, advice = slip.computes.format(k=number(self.k)), slip.advice or site.advice
        names = (slip.id,) if slip.id else ()
        return Finding(site.equation, self.layers, names, computes, should, example, advice)


def contrast(right: float, observed: float) -> str:
    return f" should be {number(right, observed)}. Your code has {number(observed, right)}."


def worst_entry(observed: Array, right: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.abs(observed - right).argmax(), right.shape)))


def distance(observed: Array, predicted: Array, floor: float = 0.0) -> float:
    """The largest difference, relative to the largest entry. NaN if either holds one."""
    gap = np.abs(observed - predicted).max()
    return float(gap / max(np.abs(observed).max(), np.abs(predicted).max(), floor, 1e-300))


def near(a: Any, b: Any, tolerance: float = WITH_EPSILON) -> bool:
    return bool(abs(a - b) <= tolerance * max(abs(a), abs(b)))


def find_faults(
    sites: Sequence[Site], known: Sequence[Form], *, by_layer: bool = False
) -> list[Fault]:
    """Locate the failing layers, then try the slips. `by_layer` lets each layer have its own."""
    wrong = {site.layer: site for site in sites[::-1] if not site.fits(site.right())}
    layers = tuple(sorted(wrong))
    groups = {layers: identify(known, sites, layers)} if wrong else {}
    if by_layer and len(layers) > 1 and groups[layers][0] is None:
        found = {layer: identify(known, sites, [layer]) for layer in layers}
        slips = {layer: form and form.slip for layer, (form, _) in found.items()}
        groups = {tuple(n for n in layers if slips[n] == slips[k]): found[k] for k in layers}
    return [Fault(group, wrong[group[-1]], *match) for group, match in groups.items()]


def identify(
    known: Iterable[Form], sites: Sequence[Site], layers: Sequence[int]
) -> tuple[Form | None, float]:
    """The first form that reproduces every number in these layers, and its constant."""
    for form in known:
        pairs = [(s, form.predict(s)) for s in sites if form.everywhere or s.layer in layers]
        if any(prediction is None for _, prediction in pairs):
            continue
        k = 1.0
        if isinstance(pairs[0][1], Free):
            along = sum(np.vdot(s.observed - free.base, free.direction) for s, free in pairs)
            length = sum(np.vdot(free.direction, free.direction) for _, free in pairs)
            k = float(along / length) if abs(along) > 1e-12 * length else np.nan
            pairs = [(site, free.base + k * free.direction) for site, free in pairs]
        if all(site.fits(prediction) for site, prediction in pairs):
            return form, k
    return None, 1.0


def least(options: Iterable[Option], doubt: Callable[[Option], float]) -> Option:
    """Like `min`, but it stops at the first option that is beyond doubt."""
    scored = []
    for option in options:
        scored.append((doubt(option), option))
        if scored[-1][0] == 0:
            break
    return min(scored, key=lambda pair: pair[0])[1]
