"""The losses that a script computes itself. They are known by their form, and not by a name."""

import itertools

import numpy as np

from microbp.diagnose.script.infer.losses import Loss, ones, total_of
from microbp.diagnose.script.infer.training import Step, Training
from microbp.diagnose.script.run.tape import (
    SUMS,
    Record,
    Site,
    adjoints,
    cone,
    descendants,
    in_order,
    is_linear,
)
from microbp.diagnose.script.run.watch import Watch


def sent_back(training: Training, step: Step, errors: set[Record]) -> set[Record]:
    """What is computed from an error that has passed through a weight, or met a layer's input."""
    records = in_order(step.live)
    carrying = errors | descendants(records, errors)
    first = {
        x
        for x in carrying & step.live - errors
        if (x.kind not in SUMS and not training.aliases.isdisjoint(x.operands))
        or (x.kind == "matmul" and x.size > 1 and not carrying.issuperset(x.operands))
    }
    return first | descendants(records, first)


def computed_losses(training: Training, errors: set[Record], watch: Watch) -> list[Loss]:
    """The numbers at which a step's computing ends, and that no update needs.

    Each is taken whole: a number that goes into another is only a term. One that bends, as a square
    or a log does, has the form of a loss. One that is only compared with 1 is a hinge's margin.
    """
    losses: dict[tuple[Site, float], Loss] = {}
    needed = {x.site for step in training.steps for x in step.used}
    for step in training.steps:
        spare = {x for x in step.live if x.site not in needed} - sent_back(training, step, errors)
        bends = {x for x in spare if not is_linear(x, step.live.__contains__, training.aliases)}
        bent = bends | descendants(in_order(spare), bends)
        ends = spare - {y for x in [*step.live, *training.roots] for y in x.operands}
        ends -= {x for x in ends if x.size > 1} - (bent & descendants(in_order(spare), errors))
        cores = {_core(x, step, bent): x for x in in_order(ends)}
        terms = cone((y for x in cores for y in x.parents), spare.__contains__)
        for x, end in cores.items():
            chain = in_order(cone([end], lambda y: y.number > x.number) & (bent | {x}))  # noqa: B023
            shown = next((y for y in chain if y in watch.names and y.number >= x.number), end)
            unit = adjoints({shown: ones(shown)}, set(chain).__contains__, [x])[x]
            kind, seed, value = "computed", abs(unit), float(np.sum(x.value * abs(unit)))
            if x in watch.margins and x not in bent:
                kind, seed = "hinge loss", -seed * (x.value < 1)
                value = float(np.sum(np.maximum(0, 1 - x.value)))
            # A loss is positive. A number below 0 may be one too, or a likelihood that should grow.
            signs = (-1, 1)[: 1 + int(np.sum(end.value) < 0)] if value < 0 else (1,)
            for sign in signs if x not in terms else ():
                is_own = x in bent or kind != "computed"
                loss = losses.setdefault((x.site, sign), Loss(kind, x, is_own=is_own))
                loss.seeds.setdefault(step, {})[x] = sign * seed
                loss.values[step] = loss.values.get(step, 0.0) + sign * value
    found = sorted(losses.values(), key=lambda loss: (not loss.is_own, -len(loss.seeds)))[:24]
    with_data = [loss for loss in found if not _is_penalty(training, loss.output)]
    usual = [loss for loss in found if loss.is_own and 2 * len(loss.seeds) > len(training.steps)]
    usual.sort(key=lambda loss: loss not in with_data)
    counts = range(2, 4) if len(usual) < 4 else ()  # the script may keep the terms of a sum apart
    totals = [total_of(parts) for n in counts for parts in itertools.combinations(usual, n)]
    return (with_data if errors or with_data else found) + totals


def _core(x: Record, step: Step, bent: set[Record]) -> Record:
    """A number before what only presents it: a sign, a unit, a root, or its change since before."""
    while len(inner := step.live.intersection(x.parents)) == 1 and inner <= bent:
        if (y := inner.pop()).size > 1 or len(x.parents) > 2:
            break
        x = y
    return x


def _is_penalty(training: Training, x: Record) -> bool:
    behind = cone([x], lambda y: y in training.state and not is_penalty_term(training, y))
    return training.aliases.isdisjoint(behind)


def is_penalty_term(training: Training, x: Record) -> bool:
    """Whether it is the square or the absolute value of a parameter."""
    if x in training.aliases or not training.aliases.issuperset(x.parents):
        return False
    is_square = len(x.parents) == 2 and x.kind != "add" and x.parents[0].marks == x.parents[1].marks
    is_power = x.kind == "power" and x.operands[0] is not None
    return is_square or is_power or x.kind in ("square", "abs", "norm")
