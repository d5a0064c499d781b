"""The losses that a script's errors imply."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from microbp.diagnose.script.infer.training import Step, Training
from microbp.diagnose.script.run.tape import (
    MOVES,
    SUMS,
    Adjoints,
    Record,
    Site,
    adjoints,
    cone,
    sources,
)
from microbp.engine.op import Number
from microbp.ops.shape import unbroadcast

STANDARD = ("softmax cross-entropy", "squared error", "cross-entropy", "logistic loss")


@dataclass(eq=False)
class Loss:
    """A candidate, with the seeds of its reverse pass in each step that has it."""

    kind: str  # "computed", or the name of a usual loss
    output: Record  # the loss itself if it is computed, or else an output that it is taken on
    seeds: dict[Step, Adjoints] = field(default_factory=dict)
    values: dict[Step, float] = field(default_factory=dict)
    is_own: bool = False  # whether the script computes it, and it has the form of a loss
    targets: list[Number] = field(default_factory=list)  # in each step, as a vector
    same_targets: bool = False  # whether every step is on the same batch
    terms: tuple["Loss", ...] = ()  # of a sum that the script does not form itself

    @property
    def computed(self) -> bool:
        return self.kind == "computed"


def total_of(terms: tuple[Loss, ...]) -> Loss:
    total = Loss(terms[0].kind, terms[0].output, is_own=terms[0].is_own, terms=terms)
    for step in (s for s in terms[0].seeds if all(s in term.seeds for term in terms)):
        total.seeds[step] = {x: seed for term in terms for x, seed in term.seeds[step].items()}
        total.values[step] = sum(term.values[step] for term in terms)
    return total


class Meeting(NamedTuple):
    """A place where an output meets its target."""

    record: Record
    output: Record
    target: Number


Meetings = dict[Site, dict[Step, list[Meeting]]]


def meetings(training: Training) -> Meetings:
    """Each `a - y`, `y / a` and, for labels ±1, `y * a` on the way to an update."""
    found: Meetings = defaultdict(lambda: defaultdict(list))
    from_earlier = set()
    for step in training.steps:
        for x in step.used:
            if x.kind not in ("subtract", "divide", "multiply", "add"):
                continue
            live = [y in step.live or y in training.aliases for y in x.operands]
            side = live.index(True)
            output, other, target = x.operands[side], x.operands[1 - side], x.seen[1 - side]
            if all(live) or output not in step.live or output is None:
                continue
            if output.kind == "multiply" and output.shape and _is_decay(training, output):
                continue
            if other in training.state:
                from_earlier.add(x.site)  # a velocity, say
            if x.kind == "add" and (output.kind == "negative" or np.all(target <= 0)):
                output = output.parents[0] if output.kind == "negative" else output
                target = np.abs(target) if output is x.operands[side] else target
            elif x.kind == "divide" and side == 1:
                target = np.abs(target)
            elif x.kind != "subtract" and (x.kind != "multiply" or np.any(np.abs(target) != 1)):
                continue
            is_spread = x.kind != "multiply" and (not side or np.size(target) > 1)
            if np.size(target) >= output.size or is_spread:
                found[x.site][step].append(Meeting(x, output, target))
    _join_turns(found, training.steps)
    # A velocity that starts as zeros meets the gradient at first, but is never an output's target.
    found = {
        site: by_step
        for site, by_step in found.items()
        if len(by_step) == len(training.steps)
        and (site not in from_earlier or _is_bounded(by_step))
        and (not _is_constant(by_step) or _is_bounded(by_step))
    }
    # What is subtracted on the way to an output, as in centring, is no target either.
    outputs = [m.output for m in _errors(found)]
    inner = {x.site for x in cone(outputs, training.state.__contains__)}
    return {site: by_step for site, by_step in found.items() if site not in inner} or found


def _is_decay(training: Training, x: Record) -> bool:
    """Whether it is a plain multiple of an array of parameters, and so no output."""
    pairs = zip(x.operands, x.seen, strict=True)
    return all(y in training.aliases or (y is None and not np.ndim(v)) for y, v in pairs)


def _join_turns(found: Meetings, steps: list[Step]) -> None:
    """Errors on lines that take turns, as when each parameter has a pass of its own, are one."""
    turns = [
        site
        for site, by_step in found.items()
        if len(by_step) < len(steps) and _is_error(by_step) and not _is_constant(by_step)
    ]
    if sorted(steps.index(step) for site in turns for step in found[site]) == [*range(len(steps))]:
        joined = {step: part for site in turns for step, part in found.pop(site).items()}
        found[turns[0]] = {step: joined[step] for step in steps}


def _all(by_step: dict[Step, list[Meeting]]) -> Iterator[Meeting]:
    return (meeting for found in by_step.values() for meeting in found)


def _is_bounded(by_step: dict[Step, list[Meeting]]) -> bool:
    return all(_in_unit_range(m.output.value) and _in_unit_range(m.target) for m in _all(by_step))


def _in_unit_range(x: Number) -> bool:
    return bool(np.min(x) >= 0 and np.max(x) <= 1 + 1e-6)


def _is_constant(by_step: dict[Step, list[Meeting]]) -> bool:
    """Whether it is more like the `1 - a` of a slope, or a change of sign, than like an error."""
    targets = [m.target for m in _all(by_step)]
    return any(all(np.all(y == c) for y in targets) for c in (0, 1, -1))


def _is_error(by_step: dict[Step, list[Meeting]]) -> bool:
    first = next(_all(by_step))
    picked = first.output.kind in MOVES and first.record.operands[0] is first.output
    return first.record.kind in SUMS and (picked or not _is_constant(by_step))


def _errors(found: Meetings) -> list[Meeting]:
    errors = [m for by_step in found.values() if _is_error(by_step) for m in _all(by_step)]
    return errors or [m for by in found.values() for m in _all(by) if m.record.kind not in SUMS]


def errors(found: Meetings) -> set[Record]:
    return {m.record for m in _errors(found)}


def forward_pass(training: Training, found: Meetings) -> set[Record]:
    """All that lies behind the outputs that meet a target."""
    return within_steps(training, {m.output for m in _errors(found)})


def within_steps(training: Training, ends: set[Record]) -> set[Record]:
    """What lies behind each end in its own step. An earlier step's velocity is no part of it."""
    return {x for s in training.steps for x in cone(ends & s.live, s.live.__contains__) & s.live}


def _cross_entropy(a: Record, y: Number) -> tuple[Record, Number, Number] | None:
    if not (_in_unit_range(a.value) and _in_unit_range(y)):
        return None
    p = np.clip(a.value, 1e-300, 1 - 1e-16)
    value = -y * np.log(p) - (1 - y) * np.log1p(-p)
    level = [a]
    for _ in range(7):  # Start from z if it can be found, since a saturated sigmoid has no slope.
        level = [x for record in level for x in record.parents if x.shape == a.shape][:8]
        for z in level:
            is_alike = np.allclose(1 / (1 + np.exp(-np.asarray(z.value))), a.value, 1e-9, 1e-14)
            if is_alike and (np.any(z.value) or _has_sigmoid_slope(a, z)):  # at 0, −z is alike too
                return z, a.value - y, value
    return a, (p - y) / (p * (1 - p)), value


def _has_sigmoid_slope(a: Record, z: Record) -> bool:
    slopes = adjoints({a: ones(a)}, lambda x: x.number >= z.number)
    return bool(np.allclose(slopes.get(z, 0.0), a.value * (1 - a.value)))


def ones(x: Record) -> Number:
    return np.ones(x.shape) if x.shape else 1.0


def is_softmax(a: Record) -> bool:
    level = [a]
    for _ in range(8):
        for x in level:
            if x.kind == "softmax" or (x.kind == "divide" and all(x.operands) and _has_exp(x)):
                return True
            if x.kind == "exp" and x is a:
                return True
        passing = MOVES | {"maximum", "minimum", "add"}
        level = [y for x in level if x.kind in passing for y in x.parents][:8]
    return False


def _has_exp(quotient: Record) -> bool:
    top = quotient.parents[0]
    behind = cone([top], lambda x: x.kind in MOVES)
    return any(x.kind in ("exp", "power") for x in behind)


def _categorical(a: Record, y: Number) -> tuple[Record, Number, Number] | None:
    if not (_in_unit_range(a.value) and _in_unit_range(y) and is_softmax(a)):
        return None
    p = np.maximum(a.value, 1e-300)
    return a, -y / p, -y * np.log(p)


# Each gives the record to seed, its adjoint, and the loss by entry; or None if it cannot apply.
Usual = Callable[[Record, Number], tuple[Record, Number, Number] | None]
OF_ERRORS: dict[str, Usual] = {
    "softmax cross-entropy": _categorical,
    "squared error": lambda a, y: (a, a.value - y, np.square(a.value - y) / 2),
    "cross-entropy": _cross_entropy,
    "absolute error": lambda a, y: (a, np.sign(a.value - y), np.abs(a.value - y)),
    "Huber loss": lambda a, y: (a, np.clip(a.value - y, -1, 1), np.abs(a.value - y)),
}
OF_QUOTIENTS = {kind: OF_ERRORS[kind] for kind in ("softmax cross-entropy", "cross-entropy")}
OF_MARGINS: dict[str, Usual] = {
    "logistic loss": lambda a, y: (
        a,
        -y / (1 + np.exp(y * a.value)),
        np.logaddexp(0, -y * a.value),
    ),
    "hinge loss": lambda a, y: (a, -y * (y * a.value < 1), np.maximum(0, 1 - y * a.value)),
}


def implied_losses(found: Meetings, forward: set[Record], bent: set[Record]) -> list[Loss]:
    """The usual losses at each meeting, the likeliest first.

    Those with a corner need an error that is `bent`: clipped, compared or cut down to its sign.
    """
    errors = [by_step for by_step in found.values() if _is_error(by_step)]
    errors = [by_step for by_step in errors if next(_all(by_step)).output in forward]
    others = [by_step for by_step in found.values() if all(by_step is not e for e in errors)]
    groups = errors + others
    if len({next(_all(by_step)).output for by_step in errors}) > 1:  # an output on each line
        each = {step: {m.output: m for e in errors for m in e[step]} for step in errors[0]}
        groups.insert(0, {step: list(by_output.values()) for step, by_output in each.items()})
    losses, known = [], set()
    for by_step in groups:
        first = next(_all(by_step))
        usual = {"divide": OF_QUOTIENTS, "multiply": OF_MARGINS}.get(first.record.kind, OF_ERRORS)
        if _is_constant(by_step) and not _is_error(by_step):
            usual = {k: rule for k, rule in usual.items() if "entropy" in k or "squared" in k}
            usual = usual if not errors else {k: usual[k] for k in usual if k.startswith("soft")}
        elif first.record.kind in SUMS and first.record not in bent:
            usual = {k: rule for k, rule in usual.items() if k in STANDARD}
        for kind, rule in usual.items():
            key = (kind, *((m.output, np.asarray(m.target).tobytes()) for m in _all(by_step)))
            if key not in known and (loss := _implied(kind, rule, by_step)):
                known.add(key)
                losses.append(loss)
    outputs = dict.fromkeys(next(_all(by_step)).output for by_step in errors)
    if len(outputs) == 2:  # two heads, such as a regression and a classifier
        usual_at = (
            [x for k, rule in [*OF_ERRORS.items()][:3] if (x := _implied(k, rule, by_step))]
            for by_step in (errors[0], errors[-1])
        )
        losses += [total_of(x) for x in itertools.product(*usual_at) if x[0].kind != x[1].kind]
    return losses


def weighted_losses(training: Training, found: Meetings) -> list[Loss]:
    """Where each error is first multiplied by a table, such as rewards or a mask."""
    errors = {m.record: m for m in _errors(found)}
    weights: Adjoints = {}
    for step in training.steps:
        for x in (x for x in step.used if x.kind == "multiply"):
            own = [y for y in x.parents if y in training.state or y in training.aliases]
            if len(own) != 1 or own[0].shape != x.shape or not errors.keys() >= {*sources(own[0])}:
                continue
            if np.ptp(x.seen[1 - x.operands.index(own[0])]):
                passed = training.adjoints(step, {x: ones(x)})
                weights |= {y: passed[y] for y in sources(own[0]) if y not in weights}
    if any(_is_of_target(weight, errors[x].target) for x, weight in weights.items()):
        return []
    if weights.keys() != errors.keys() or not weights:
        return []
    by_step = {s: [m for x, m in errors.items() if x in s.live] for s in training.steps}
    made = (_implied(f"weighted {k}", OF_ERRORS[k], by_step, weights) for k in [*OF_ERRORS][:3])
    return [loss for loss in made if loss]


def _is_of_target(weight: Number, y: Number) -> bool:
    """Whether it is an activation's slope, or a part of one, taken of the target by mistake."""
    slopes = y, 1 - y, y * (1 - y), 1 - y**2, np.cosh(y) ** -2, np.cosh(y / 2) ** -2 / 4
    return np.size(weight) > 1 and any(np.allclose(weight, slope) for slope in slopes)


def with_held_targets(training: Training) -> list[Loss]:
    """Squared errors whose targets the network computes too, and which are then held fixed."""
    gaps = {}
    for step in training.steps:
        squared = {x.operands[0] for x in step.live if x.kind in ("square", "power")}
        both = (x for x in step.used if x.kind == "subtract" and step.live >= {*x.operands})
        gaps[step] = [x for x in both if x in squared and x.parents[0].shape == x.parents[1].shape]
    if not all(gaps.values()):
        return []
    sides = (
        {step: [Meeting(x, x.parents[k], x.seen[1 - k]) for x in gaps[step]] for step in gaps}
        for k in (0, 1)
    )
    made = (_implied("squared error", OF_ERRORS["squared error"], side) for side in sides)
    return [loss for loss in made if loss]


def _implied(
    kind: str, rule: Usual, by_step: dict[Step, list[Meeting]], weights: Adjoints | None = None
) -> Loss | None:
    loss = Loss(kind, next(_all(by_step)).output)
    targets = [np.concatenate([np.ravel(m.target) for m in found]) for found in by_step.values()]
    loss.targets = targets
    loss.same_targets = all(np.array_equal(y, targets[0]) for y in targets) and len(targets[0]) > 3
    for step, found in by_step.items():
        seeds: Adjoints = {}
        loss.seeds[step], loss.values[step] = seeds, 0.0
        for error, output, target in found:
            if (result := rule(output, target)) is None:
                return None
            record, seed, value = result
            if weights:
                seed, value = seed * weights[error], value * weights[error]
            seed = unbroadcast(np.asarray(seed, float), record.shape)
            seeds[record] = seeds.get(record, 0.0) + (seed if record.shape else float(seed))
            loss.values[step] += float(np.sum(value))
    return loss
