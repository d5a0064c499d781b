"""The losses that a script computes itself."""

import itertools
import re
from typing import Any

import numpy as np

from microbp.diagnose.script.infer.losses import Loss, Seeds, total_of
from microbp.diagnose.script.infer.training import Step, Training
from microbp.diagnose.script.run.tape import SUMS, Record, Site, cone, in_order

LOSS_WORDS = re.compile(r"(?i:loss|cost|err|mse|sse|objective)|\b[JL]\s*[-+]?(=|$)")


def sent_back(training: Training, step: Step, errors: set[Record]) -> set[Record]:
    """What is computed from an error that has passed through a weight, whatever it is called."""
    carrying = errors & step.live
    found: set[Record] = set()
    for x in in_order(step.live):
        if not carrying.isdisjoint(x.operands):
            carrying.add(x)
            is_weighted = x.kind not in SUMS and not training.aliases.isdisjoint(x.operands)
            if is_weighted or not found.isdisjoint(x.operands):
                found.add(x)
    return found


def computed_losses(training: Training, errors: set[Record], lines: list[str]) -> list[Loss]:
    """The single numbers at which a step's computing ends, and that no update needs."""
    losses: dict[Site, Loss] = {}
    needed = {x.site for step in training.steps for x in step.used}
    for step in training.steps:
        spare = {x for x in step.live if x.site not in needed}
        consumed = {x for record in [*step.live, *training.roots] for x in record.operands}
        extended = {x for r in spare for x in r.parents if x.site == r.site}
        for x in in_order(spare - extended - sent_back(training, step, errors)):
            named = x.site.depth == 0 and LOSS_WORDS.search(lines[x.line - 1].split("=")[0])
            if (x.size == 1 and named) or (x not in consumed and (x.size == 1 or named)):
                loss = losses.setdefault(x.site, Loss("computed", x))
                loss.seeds.setdefault(step, {})[x] = np.ones(x.shape) if x.shape else 1.0
                loss.values[step] = loss.values.get(step, 0.0) + float(np.sum(x.value))
    for loss in losses.values():
        text = " ".join(lines[line - 1].split("#")[0] for line in loss.output.site.lines[-2:])
        loss.likely = bool(LOSS_WORDS.search(text)) or "print" in text
        loss.likely &= not re.search(
            r"grad|back|delta|deriv|prime", text.split("=")[0], re.IGNORECASE
        )
    found = sorted(losses.values(), key=lambda loss: not loss.likely)[:24]
    return found + _totals(training, found)


def with_hinges(found: list[Loss], margins: set[Record], names: dict[Record, str]) -> list[Loss]:
    """A number that is only compared with 1 is no loss. It is the margin of a hinge loss."""
    for loss in found:
        if loss.output in margins and not LOSS_WORDS.search(names.get(loss.output, "")):
            loss.kind, loss.likely = "hinge loss", True
            for step, seeds in loss.seeds.items():
                loss.seeds[step] = {x: -seed * (x.value < 1) for x, seed in seeds.items()}
                loss.values[step] = sum(float(np.sum(np.maximum(0, 1 - x.value))) for x in seeds)
    return found


def _totals(training: Training, found: list[Loss]) -> list[Loss]:
    """The sums of terms that the script keeps apart, such as a data loss and a penalty."""
    usual = [loss for loss in found if 2 * len(loss.seeds) > len(training.steps)]
    inner = cone((y for x in usual for y in x.output.parents), training.state.__contains__)
    terms = [loss for loss in usual if loss.output not in inner]
    counts = range(2, 4) if len(terms) < 4 else ()
    return [total_of(parts) for n in counts for parts in itertools.combinations(terms, n)]


def penalty_terms(training: Training, adjoints: dict[Record, Any]) -> Seeds:
    """The squares and absolute values of parameters in a loss, each with its adjoint."""
    return {
        x: adjoint
        for x, adjoint in adjoints.items()
        if x not in training.aliases
        and training.aliases.issuperset(x.parents)
        and (
            x.kind in ("square", "abs", "norm")
            or (x.kind == "power" and x.operands[0])
            or (
                len(x.parents) == 2 and x.kind != "add" and x.parents[0].marks == x.parents[1].marks
            )
        )
    }
