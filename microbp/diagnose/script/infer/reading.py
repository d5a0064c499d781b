"""A script's run, read as a network: its forward pass, its parameters and its possible losses."""

import ast
import re
from collections.abc import Iterable

import numpy as np

from microbp.diagnose.script.infer import losses
from microbp.diagnose.script.infer.computed import computed_losses, sent_back, with_hinges
from microbp.diagnose.script.infer.losses import Loss
from microbp.diagnose.script.infer.parameters import (
    best_paths,
    forgotten,
    frozen_layer,
    parameters_of,
)
from microbp.diagnose.script.infer.training import Training
from microbp.diagnose.script.judge.blame import line_of
from microbp.diagnose.script.judge.comparison import tolerance_for
from microbp.diagnose.script.run.tape import MOVES, Record, Site, cone
from microbp.diagnose.script.run.watch import Watch

_FRACTION = re.compile(r"(?<![\w.])(0?\.\d+|\d\.?\d*e-\d+)\s*\*(?!\*)")  # a rate that is typed in


class Reading:
    def __init__(self, watch: Watch, training: Training) -> None:
        self.watch, self.training, self.text = watch, training, watch.source.split("\n")
        self.starts = _statement_starts(watch.source)
        self.paths = best_paths(training, watch.paths)
        meetings = losses.meetings(training)
        self.forward = losses.forward_pass(training, meetings)
        errors = losses.error_records(meetings)
        unused = any(sent_back(training, s, errors) - {*s.used} for s in training.steps[:1])
        left_out = frozen_layer(training, self.forward, watch.names | self.paths, unused)
        if left_out := left_out or forgotten(training, self.forward, watch.names, self.paths):
            for root in left_out:
                training.adopt(root)
            training.sweep()
            meetings = losses.meetings(training)
            self.forward = losses.forward_pass(training, meetings)
        self.errors = losses.error_records(meetings)
        self.implied = losses.implied_losses(meetings, self.forward)
        self.implied += losses.weighted_losses(training, meetings, self.text)
        self.implied += [] if self.errors else losses.with_held_targets(training)
        computed = computed_losses(training, self.errors, self.text)
        self.computed = with_hinges(computed, watch.margins, watch.names)
        self._of_losses = self._behind(loss for loss in self.computed if loss.likely)
        self.forward = self.forward or self._of_losses
        self.parameters = parameters_of(training, self.forward, watch.names, self.paths)
        self.tolerance = tolerance_for(training, watch.source)
        updates = " ".join({self.text[x.line - 1].split("#")[0] for x in training.old})
        self.rates = watch.rates | {*map(float, _FRACTION.findall(updates))} - {0.0}
        self.protected: set[int] = set()  # the lines of the forward pass and of the loss
        self.counts = _counts(self.implied[:1])  # the numbers that a mean might divide by
        self.rates |= self._rates_by_width()

    def _rates_by_width(self) -> set[float]:
        """The rates that updates divide by a layer's width or its root, where no mean could."""
        widths = {n for root in self.training.roots for n in root.shape}
        divisors = {n**power for n in widths for power in (0.5, 1)} - {1, 2, *self.counts}
        step = self.training.steps[0]
        lines = {update.line for update in step.updates}
        products = (x for x in step.used if x.kind in ("multiply", "divide") and x.line in lines)
        factors = [abs(float(v)) for x in products for v in x.seen if np.ndim(v) == 0]
        return {
            rate / n
            for rate in self.rates
            for n in divisors
            if np.isclose(np.c_[factors], [n, 1 / n, rate / n], 1e-9, 0).any()
        }

    def settle_on(self, loss: Loss) -> None:
        """Take this loss to be the one that is meant."""
        self.forward = self.forward | self._behind([loss])
        made = [x for x in self.forward | self._of_losses if x.kind not in MOVES]
        protected = {self.starts[x.line] for x in made}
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
        return list(dict.fromkeys(self.starts[line_of(x, self.protected)] for x in records))

    def _behind(self, found: Iterable[Loss]) -> set[Record]:
        ends = {x for loss in found for seeds in loss.seeds.values() for x in seeds}
        return losses.within_steps(self.training, ends)


def _counts(found: list[Loss]) -> set[int]:
    counts: set[int] = set()
    for seeds in (seeds for loss in found for seeds in loss.seeds.values()):
        x = next(iter(seeds))
        counts |= {len(seeds), x.size, x.size * len(seeds), *x.shape}
    return counts - {1}


def _statement_starts(source: str) -> list[int]:
    """For each line, the first line of the simple statement that it is part of."""
    starts = list(range(source.count("\n") + 3))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt) and not hasattr(node, "body") and node.end_lineno:
            starts[node.lineno : node.end_lineno + 1] = [node.lineno] * (
                node.end_lineno + 1 - node.lineno
            )
    return starts
