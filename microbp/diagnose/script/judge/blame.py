"""Find where the backward pass first leaves the chain rule.

Each number of a right backward pass is a multiple of a forward node's adjoint, or leads to one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from microbp.diagnose.script.infer.losses import Loss
from microbp.diagnose.script.infer.parameters import Parameter
from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.judge.comparison import Outcome
from microbp.diagnose.script.run.tape import MOVES, SUMS, Floats, Record, cone, in_order, sources
from microbp.engine.op import Number


def largest(x: Number, count: int) -> Floats:
    """The largest magnitudes in an array, in descending order. No layout changes them."""
    sizes = np.abs(np.asarray(x, float)).ravel()
    if sizes.size > count:
        sizes = np.partition(sizes, -count)[-count:]
    return np.sort(sizes)[::-1]


def _profile(x: Number, top: Floats) -> Floats | None:
    """Two ratios that an array shares with its multiples; or None where they tell too little."""
    if len(top) < 2 or not top[0] > top[1] * (1 + 1e-9) > 0:
        return None
    return np.array([top[1] / top[0], np.abs(x).sum() / top[0]])


class Truth:
    """The true adjoints of one step, in a form that tells whether a number is one of them."""

    def __init__(self, adjoints: list[Number], scales: Iterable[float], tolerance: float) -> None:
        tops = [largest(x, 4096) for x in adjoints]
        profiles = [_profile(x, top) for x, top in zip(adjoints, tops, strict=True)]
        self.profiles = np.array([p for p in profiles if p is not None]).reshape(-1, 2)
        self.sizes = np.unique(np.concatenate([*tops, [0.0, np.inf]]))
        self.scales, self.tolerance = np.array(sorted(set(scales)))[:, None], tolerance

    def has_multiple(self, x: Number, top: Floats | None = None) -> bool:
        if (profile := _profile(x, largest(x, 2) if top is None else top)) is None:
            return False
        return bool((abs(self.profiles / profile - 1).max(1) < 10 * self.tolerance).any())

    def has(self, x: Number, count: int = 3) -> bool:
        """Whether it is a multiple of an adjoint, or so many of its largest entries are true."""
        top = largest(x, count)
        if not len(top) or not 0 < top[0] < np.inf or top[0] == 1:  # as in a mask
            return False
        if self.has_multiple(x, top):
            return True
        wanted = top[top > (1e-3 * top[0] if count > 3 else 0)] / self.scales
        tolerance = self.tolerance if len(top) > 1 else self.tolerance / 100
        at = np.searchsorted(self.sizes, wanted * (1 - tolerance)).clip(0, len(self.sizes) - 1)
        return bool((self.sizes[at] <= wanted * (1 + tolerance)).all(1).any())


def truth_of(reading: Reading, loss: Loss, o: Outcome) -> Truth:
    adjoints = reading.training.adjoints(o.step, loss.seeds[o.step])
    found = [x for record, x in adjoints.items() if record.kind not in MOVES]
    for record, adjoint in adjoints.items():
        if record in o.step.live and record.kind in ("multiply", "matmul", "add"):
            shared = (x in adjoints and (x.uses > 1 or x.kind in MOVES) for x in record.operands)
            found += [record.share(i, adjoint) for i, is_so in enumerate(shared) if is_so]
    if loss.kind == "cross-entropy":  # which is seeded at z
        found += [x * (2 + 2 * np.cosh(z.value)) for z, x in loss.seeds[o.step].items()]
    sizes = [1, *reading.counts, *(1 / n for n in reading.counts)]
    scales = [k * n * c for k in (0.5, 1, 2) for n in sizes for c in (1, o.scale or 1)]
    truth = Truth(found, scales, reading.tolerance)
    if o.cause == "varying":  # then every array has the right direction
        truth.profiles = truth.profiles[:0]
    return truth


@dataclass
class Blame:
    lines: list[int] = field(default_factory=list)  # the likeliest first
    origins: list[int] = field(default_factory=list)  # where a wrong number starts
    affected: set[int] = field(default_factory=set)
    early_updates: list[int] = field(default_factory=list)  # whose results the backward pass uses
    wrong: set[Record] = field(default_factory=set)
    cleared: set[Record] = field(default_factory=set)  # what a true number vouches for
    too_new: list[Record] = field(default_factory=list)  # the updated weights that a line uses


def updates_of(reading: Reading, o: Outcome, parameters: Iterable[Parameter]) -> list[Record]:
    among = np.zeros(reading.training.size + 1, bool)
    for p in parameters:
        among[p.positions] = True
    return [u for u in o.step.updates if among[reading.training.positions[u]].any()]


def blame(reading: Reading, o: Outcome, truth: Truth) -> Blame:
    training, step, forward, errors = reading.training, o.step, reading.forward, reading.errors
    bad = updates_of(reading, o, o.wrong)

    def behind(ends: Iterable[Record], vouched_for: bool = False) -> set[Record]:
        ends, inside = set(ends), step.live - forward
        if vouched_for:  # a zero hides what it is made of, and so does a norm that clips
            inside = {x for x in inside if x.kind not in ("sqrt", "norm") and np.any(x.value)}
        return cone(ends, (ends | inside).__contains__)

    matched: set[Record] = set()
    carrying: set[Record] = set()
    sound: set[Record] = set()
    for x in step.used:
        if x not in forward or x in errors:
            if x.kind not in MOVES and truth.has(x.value, 256):
                matched.add(x)
            if x in matched or x in errors or not carrying.isdisjoint(x.operands):
                carrying.add(x)
            parts = [y for y in x.parents if y in step.live or y in training.aliases]
            is_sum = x.kind in MOVES or x.kind == "add" or not np.any(x.value)
            if x in matched or (is_sum and parts and sound.issuperset(parts)):
                sound.add(x)  # such as a sum over examples that is not yet complete
    of_wrong, good = behind(bad), {*updates_of(reading, o, o.right)} - {*bad}
    of_right = behind(good, True)
    cleared = behind(matched, True) | of_right | sound
    carrying = carrying or {x for x in step.used if x not in forward}
    culprits = in_order((of_wrong & carrying) - cleared - forward)
    spoilt: set[Record] = set()
    origins = []
    for x in step.used:
        if not spoilt.isdisjoint(x.operands):
            spoilt.add(x)
        elif x in of_wrong and x in carrying and x not in cleared and x not in forward:
            spoilt.add(x)
            origins.append(x)

    def lines(records: Iterable[Record]) -> list[int]:
        return reading.lines(x for x in records if x.kind not in MOVES)

    alone = sorted(
        in_order((of_wrong & step.live) - of_right - forward), key=lambda x: x not in carrying
    )
    if o.move.rescaled.any():  # the optimiser's numbers are no adjoints, even where it is right
        shared = set(lines([*behind(good) - of_wrong, *bad]))
        origins = [x for x in origins if shared.isdisjoint(lines([x]))]
    products = (x for x in in_order(of_wrong & carrying) if x.kind in ("matmul", "multiply"))
    late = {x: y for x in products for z in x.parents for y in sources(z) if y in step.updates}
    origins = [*late][:1] + origins
    if not late and (all(p in o.scales for p in o.wrong) or not origins):
        # Only a size or a sign is off, which no comparison of directions can place.
        ratios = {o.scales[p] / o.scale for p in o.wrong if p in o.scales and o.scale}
        marked = [x for x in alone if _scales_by(x, ratios)]
        if all(p.size > 1 for p in o.wrong) or not origins or marked:
            origins = marked[:1] or ([] if o.right or max(ratios, default=0) > 0 else bad[:1])
            ranked = lines(origins + marked) + lines(
                alone if o.right else [*errors & of_wrong, *alone]
            )
            ranked = list(dict.fromkeys(ranked))
            others = in_order(
                (of_right & carrying) - of_wrong
            )  # which may be the ones that are off
            ranked = ranked[:3] + lines(bad)[:2] + ranked + lines(others)
            return Blame(ranked, ranked[:1], set(ranked), [], set(alone), of_right)
    # The first wrong number may be wrong through a slope, or through the choice of what is fed in.
    statement = {x for x in culprits if x.site.lines == origins[0].site.lines}
    inputs = cone(
        statement,
        lambda x: (
            x in statement
            or x.kind in MOVES
            or (x in step.live and x not in forward and x not in carrying)
        ),
    )
    helpers = [
        x for x in in_order(inputs) if x in step.live and x not in forward and x not in carrying
    ]
    feeders = [x for x in in_order(inputs) if x in carrying and x not in spoilt]
    early = [late[x] for x in origins if x in late]
    depth = len(origins[0].site.lines)
    callers = [x.site.lines[depth - 1] for x in helpers[-1:] if len(x.site.lines) > depth]
    callers = [reading.starts[line] for line in callers]
    ranked = lines(origins)[:2] + lines(early)[:1] + lines(helpers[::-1])[:2] + callers
    ranked += lines(feeders[::-1])[:1]
    ranked += lines(origins) + lines(culprits) + lines(helpers) + lines(bad) + lines(alone[::-1])
    affected = set(lines([*culprits, *bad]))
    return Blame(ranked, lines(origins), affected, lines(early), set(culprits), cleared, early[:1])


def _scales_by(x: Record, ratios: set[float]) -> bool:
    if x.kind == "negative" or x.kind in SUMS:
        return x.kind != "add" and any(r < 0 for r in ratios)
    factors = (
        [v for v in x.seen if np.ndim(v) == 0 and v] if x.kind in ("multiply", "divide") else []
    )
    return any(np.isclose(r, f if x.kind == "multiply" else 1 / f) for f in factors for r in ratios)
