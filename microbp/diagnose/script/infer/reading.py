"""A script's run, read as a network: its forward pass, its parameters and its possible losses."""

import ast
import math
from collections.abc import Iterable

import numpy as np

from microbp.diagnose.script.infer import losses
from microbp.diagnose.script.infer.computed import computed_losses, sent_back
from microbp.diagnose.script.infer.losses import Loss
from microbp.diagnose.script.infer.parameters import best_paths, parameters_of, strays
from microbp.diagnose.script.infer.training import Training
from microbp.diagnose.script.run.tape import MOVES, Record, Site, cone, nearby
from microbp.diagnose.script.run.watch import Birth, Watch


class Reading:
    def __init__(self, watch: Watch, training: Training, trains: bool) -> None:
        self.watch, self.training = watch, training
        self.trains = trains  # or else it only computes gradients
        self.tree = ast.parse(watch.program.source)
        self.starts = _statement_starts(self.tree, len(watch.lines))
        for x in (x for x in training.roots if x.line in watch.tape.adding and x.op):
            watch.names.setdefault(x, watch.tape.adding[x.line])  # it started as an int
        self.paths = best_paths(training, watch.paths)
        self.names = watch.names | self.paths
        meetings = losses.meetings(training)
        self.forward, errors = losses.forward_pass(training, meetings), losses.errors(meetings)
        unused = any(sent_back(training, s, errors) - {*s.used} for s in training.steps[:1])
        left_out, self.replaced = strays(training, self.forward, errors, self.names, unused)
        if left_out:
            for root in left_out:
                training.adopt(root)
            training.sweep()
            meetings = losses.meetings(training)
            self.forward = losses.forward_pass(training, meetings)
        self.errors = losses.errors(meetings)
        self.compared = {y for x in watch.compared for y in nearby(x, 3)}
        cornered = [x for x in training.steps[0].used if x.kind in _CORNERS]
        bent = self.compared | {y for x in cornered for y in nearby(x, 3)}
        self.implied = losses.implied_losses(meetings, self.forward, bent)
        self.implied += losses.weighted_losses(training, meetings)
        self.implied += [] if self.errors else losses.with_held_targets(training)
        self.computed = computed_losses(training, self.errors, watch)
        own = [loss for loss in self.computed if loss.is_own]
        self._of_losses = self._behind(own)
        # Whether a loss of its own is on the very outputs that its steps come from.
        self.has_loss = any(not self._of_losses.isdisjoint(step.used) for step in training.steps)
        self.forward = self.forward or self._of_losses
        self.parameters = parameters_of(training, self.forward, watch.names, self.paths)
        self.protected: set[int] = set()  # the lines of the forward pass and of the loss
        self.counts = _counts(self.implied[:1])  # the numbers that a mean might divide by
        self.tolerance = self._tolerance()
        masked = (x for x in training.roots if x.kind == "multiply")
        self.pruned = [x for x in masked if np.any(x.value) and not np.all(x.value)]

    def settle_on(self, loss: Loss) -> None:
        """Take this loss to be the one that is meant."""
        self.forward = self.forward | self._behind([loss])
        needed = {x.site for step in self.training.steps for x in step.used}
        shown = {x for x in self._of_losses if x.site not in needed}
        made = [x for x in self.forward | shown if x.kind not in MOVES]
        protected = {self.starts[x.line] for x in made if x not in self.errors}
        self.protected = {line for line, start in enumerate(self.starts) if start in protected}
        self.counts |= _counts([loss])

    def unread_sites(self) -> set[Site]:
        """Those that update only what no forward pass reads, such as Adadelta's running sizes."""
        training = self.training
        is_read = np.full(training.size + 1, not self.errors)
        for alias in {y for x in self.forward for y in x.parents} & training.aliases:
            is_read[training.positions_of(alias)] = True
        read = {x.site for x in training.old if is_read[training.positions[x]].any()}
        # A running average of the weights starts as a copy of them, and so has their positions.
        behind = cone(self.forward, lambda _: True)
        fed = [x for x in training.old if x in behind]
        is_fed = np.zeros(training.size + 1, bool)
        for x in fed:
            is_fed[training.positions[x]] = True
        averages = {x.site for x in training.old if is_fed[training.positions[x]].all()}
        return ({x.site for x in training.old} - read) | (averages - {x.site for x in fed})

    def lines(self, records: Iterable[Record]) -> list[int]:
        """Their lines. For one from a helper that the forward pass shares, that of the call."""
        found = (
            next((n for n in reversed(x.site.lines) if n not in self.protected), x.line)
            for x in records
        )
        return list(dict.fromkeys(self.starts[line] for line in found))

    def own_lines(self, records: Iterable[Record]) -> set[int]:
        """The lines of the backward pass that computed them, and none that only made a call."""
        return {self.starts[x.line] for x in records} - self.protected

    def fresh_sizes(self) -> dict[Birth, float]:
        """For each starting weight, a size at which the units that it feeds are not saturated."""
        training, step = self.training, self.training.steps[0]
        sizes = np.full(training.size + 1, 0.6)
        for x in (x for x in self.forward & step.live if x.kind in ("matmul", "multiply")):
            for i in (i for i in (0, 1) if x.operands[i] in training.aliases):
                width = np.shape(x.seen[0])[-1] if x.kind == "matmul" else 2
                given = 1 if x.operands[1 - i] in step.live else np.mean(np.square(x.seen[1 - i]))
                at = training.positions_of(x.operands[i])  # type: ignore[arg-type]
                sizes[at] = np.minimum(sizes[at], (width * max(1, given)) ** -0.5)
        return {
            self.watch.births[root]: float(np.min(sizes[training.positions[root]]))
            for root in training.roots
            if root in self.watch.births and root.site not in self.watch.tape.sides
            if root not in self.pruned
        }

    def _behind(self, found: Iterable[Loss]) -> set[Record]:
        ends = {x for loss in found for seeds in loss.seeds.values() for x in seeds}
        return losses.within_steps(self.training, ends)

    def _tolerance(self) -> float:
        """How far a right step may be off: more with an ε, a typed e or a slope by differences."""
        tolerance = 1e-4 if "float32" in self.watch.program.source else 1e-7
        for x in self.training.steps[0].live:
            for operand, v in zip(x.operands, x.seen, strict=True):
                if np.ndim(v) == 0 and operand not in self.training.state:
                    if x.kind in ("add", "subtract") and 0 < abs(v) <= 1e-4:
                        tolerance = max(tolerance, min(200 * abs(v), 2e-3))
                    elif x.kind == "divide" and 0 < v <= 0.02 and x.parents[0].kind == "subtract":
                        tolerance = max(tolerance, 2 * v)
                    elif x.kind == "power" and abs(v - math.e) < 0.01:
                        tolerance = max(tolerance, abs(v - math.e))
        return tolerance


_CORNERS = ("sign", "abs", "maximum", "minimum")


def _counts(found: list[Loss]) -> set[int]:
    counts: set[int] = set()
    for seeds in (seeds for loss in found for seeds in loss.seeds.values()):
        x = next(iter(seeds))
        counts |= {len(seeds), x.size, x.size * len(seeds), *x.shape}
    return counts - {1}


def _statement_starts(tree: ast.Module, length: int) -> list[int]:
    """For each line, the first line of the simple statement that it is part of."""
    starts = list(range(length + 1))
    for x in ast.walk(tree):
        if isinstance(x, ast.stmt) and not hasattr(x, "body") and x.end_lineno:
            starts[x.lineno : x.end_lineno + 1] = [x.lineno] * (x.end_lineno + 1 - x.lineno)
    return starts
