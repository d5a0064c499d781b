"""Hold each step against the gradient of the script's own loss, or else of a usual one."""

import ast
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from microbp.diagnose.script.infer.computed import is_penalty_term
from microbp.diagnose.script.infer.losses import STANDARD, Loss
from microbp.diagnose.script.infer.parameters import Parameter
from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.infer.training import Step
from microbp.diagnose.script.judge.optimiser import Move, moves
from microbp.diagnose.script.run.tape import Floats, Record, Site, cone
from microbp.engine.op import Number


@dataclass
class Outcome:
    """One step, held against one gradient: it is right if `given` is `-scale * gradient`."""

    step: Step
    move: Move
    given: Floats
    gradient: Floats
    scale: float = 0.0
    scales: dict[Parameter, float] = field(default_factory=dict)  # of those in the right direction
    right: list[Parameter] = field(default_factory=list)
    wrong: list[Parameter] = field(default_factory=list)
    own_rates: bool = False  # whether parameters have learning rates of their own
    cause: str = ""  # "penalty", "not reset" or "varying", where the comparison itself shows it


class Fit:
    """All the steps, held against one loss."""

    def __init__(self, loss: Loss, outcomes: list[Outcome]) -> None:
        self.loss, self.outcomes = loss, outcomes
        self.wrong = {p for outcome in outcomes for p in outcome.wrong}
        self.right = {p for outcome in outcomes for p in outcome.right} - self.wrong


class Comparison:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.training = reading, reading.training
        self.parameters, steps = reading.parameters, reading.training.steps
        signs: dict[tuple[Site, Site], float] = {}
        self.moves = {step: [*moves(reading, step, signs)] for step in steps}
        self._penalised: Number = None  # which entries the script's own loss has a penalty for
        self._outcomes: dict[tuple[Loss, Step], list[Outcome]] = {}
        self._rounding = 0.0  # how far off any entry may be, where units are saturated
        # With one output and one example, any error at all gives a multiple of the gradient.
        self._narrow = all(
            sum(x.size for x in seeds) == 1
            for x in reading.implied[:1]
            for seeds in x.seeds.values()
        )
        has_moved = [np.any(found[0].parts.fresh) for found in self.moves.values()]
        starts_at_zero = len(has_moved) > 2 and not has_moved[0] and all(has_moved[1:])
        self._warming_up = steps[:1] if starts_at_zero else []  # a rate that rises from 0
        self._pruned = self.training.flat([(x, x.value == 0) for x in reading.pruned]) > 0

    def best_fit(self, only: str | None) -> Fit:
        """A loss that all steps descend, or else the one that is right nearest the output.

        The script's own comes first, and only a standard loss may stand in for it.
        """
        reading, steps = self.reading, self.training.steps
        computed, implied = reading.computed, reading.implied
        if reading.has_loss:
            implied = [loss for loss in implied if loss.kind in STANDARD and reading.trains]
            own = [loss for loss in computed if loss.is_own and not loss.terms]
            implied = [x for x in implied if not all(self._is_term(x, whole) for whole in own)]
        if given := [loss for loss in computed if loss.output in reading.watch.costs]:
            computed, implied = given[-1:], []
        if same := [loss for loss in computed + implied if loss.kind == only]:
            computed, implied = ([x for x in xs if x in same] for xs in (computed, implied))
        passed = [loss for loss in computed if self._passes(loss)]
        for loss in implied[:3] if passed and not self._narrow else ():
            o = self.fit(loss, steps[:1]).outcomes[0]  # it may descend a log-likelihood
            uphill = [p for p, scale in o.scales.items() if self.close(scale, -o.scale)]
            if uphill == o.wrong and not o.right and sum(p.size for p in uphill) > 1:
                return self.fit(loss)
        for loss in passed:
            if len(loss.seeds) == len(steps):
                return self.fit(loss)
        for (loss, _), outcomes in [*self._outcomes.items()]:
            if any(o.cause == "penalty" for o in outcomes) and loss in computed and not passed:
                return self.fit(loss)
        for loss in filter(self._passes, implied):
            return self.fit(loss)
        for loss in passed:  # a loss of the script's own, which it computes only now and then
            if not any(self._passes(other, list(loss.seeds)) for other in implied):
                return self.fit(loss)
        for total in (loss for loss in computed if loss.terms):  # if the steps show it is meant
            if self.fit(total).right.difference(*(self.fit(x).right for x in total.terms)):
                return self.fit(total)
        candidates = [loss for loss in computed + implied if loss not in passed]
        candidates = [loss for loss in candidates if loss.is_own or loss in implied] or candidates
        candidates.sort(key=lambda loss: self._merit(self.fit(loss, steps[:2])), reverse=True)
        return max(map(self.fit, candidates[:4]), key=self._merit)

    def _is_term(self, loss: Loss, whole: Loss) -> bool:
        """Whether the script's loss adds something of the inner layers to one on the outputs."""
        spare = self.training.steps[0].live - self.reading.forward
        sums = (x for x in cone([whole.output], spare.__contains__) & spare if x.kind == "add")
        terms = (y for x in sums for y in x.parents if y.size == 1 and y.layered)
        return any(loss.output.marks & ~y.marks and not y.marks & ~loss.output.marks for y in terms)

    def _merit(self, fit: Fit) -> tuple[list[bool], int, bool, bool]:
        steady = bool(fit.outcomes) and not any(o.cause == "varying" for o in fit.outcomes)
        nearest = [
            steady
            and p in fit.right | fit.wrong
            and all(p in o.scales for o in fit.outcomes if p in o.wrong)
            for p in self.parameters
        ]
        is_own = fit.loss.is_own and self.reading.has_loss
        return nearest, len(fit.right), is_own, len(fit.loss.seeds) == len(self.training.steps)

    def _passes(self, loss: Loss, steps: list[Step] | None = None) -> bool:
        steps = [step for step in steps or loss.seeds if step in loss.seeds]
        if any(all(o.wrong for o in self._held(loss, step)) for step in steps):
            return False
        fit = self.fit(loss, steps)
        return not fit.wrong and (bool(fit.right) or not loss.computed or not self.reading.implied)

    def fit(self, loss: Loss, steps: list[Step] | None = None) -> Fit:
        """The best of the ways to see through the optimiser."""
        held = [self._held(loss, step) for step in steps or loss.seeds if step in loss.seeds]
        levels = range(max(map(len, held), default=1))
        fits = [Fit(loss, self._steadied([x[: k + 1][-1] for x in held])) for k in levels]

        def demerit(fit: Fit) -> tuple[int, int]:
            return len(fit.wrong), -sum(len(o.scales) + bool(o.cause) for o in fit.outcomes)

        return min(fits[::-1] if all(fit.wrong for fit in fits) else fits, key=demerit)

    def _steadied(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Where a direction proves nothing, the multiple must be the same in each step."""
        scaled = [o for o in outcomes if o.scale and o.right]
        is_narrow = self._narrow or all(sum(p.size for p in o.right) == 1 for o in scaled)
        is_alike = len({o.move.rescaled.any() for o in scaled}) == 1
        if not (is_narrow and is_alike) or self._is_steady(scaled):
            return outcomes
        meant = [rate * k for rate in self.rates for k in (1, 2)] or [1.0]
        scale = min(meant, key=lambda c: abs(math.log(c / scaled[0].scale)))
        return [
            replace(o, scale=scale, scales={}, right=[], wrong=o.right + o.wrong, cause="varying")
            for o in outcomes
        ]

    def _is_steady(self, outcomes: list[Outcome]) -> bool:
        """Whether the steps have one multiple, but for plain factors such as a falling rate."""
        scales = np.array([o.scale for o in outcomes])
        by_step = [self._factors(o.step.live, o.step) for o in outcomes]
        if len(outcomes) == 1:
            plain = [1.0, *by_step[0].values()]
            return any(self.close(scales[0], abs(f) * k) for f in plain for k in (0.5, 1, 2))
        series = [[f.get(site, 1.0) for f in by_step] for site in by_step[-1]]
        changing = [np.array(s) for s in {tuple(s) for s in series if len(set(s)) > 1}][:12]
        pairs = itertools.combinations_with_replacement(
            [1.0, *changing, *(1 / s for s in changing)], 2
        )
        return any(np.all(self.close(scales / f / g, (scales / f / g)[0])) for f, g in pairs)

    def _factors(self, records: set[Record], step: Step) -> dict[Site, float]:
        """The plain numbers that some records multiply or divide by, where a site has just one."""
        found: dict[Site, set[float]] = {}
        for x, _, value in self._products(records, step):
            found.setdefault(x.site, set()).add(value)
        return {site: min(values) for site, values in found.items() if len(values) == 1}

    def _products(self, records: set[Record], step: Step) -> Iterator[tuple[Record, int, float]]:
        for x in (x for x in records if x.kind in ("multiply", "divide")):
            for i, (y, value) in enumerate(zip(x.operands, x.seen, strict=True)):
                is_live = y in step.live or y in self.training.aliases
                if not is_live and np.ndim(value) == 0 and value:
                    yield x, i, float(value)

    @cached_property
    def rates(self) -> set[float]:
        """The fractions that a step multiplies its gradients by, other than inputs and 1/m."""
        step, forward = self.training.steps[len(self._warming_up)], self.reading.forward
        inputs = {abs(value) for *_, value in self._products(forward & step.live, step)}
        found = self._products(set(step.used) - forward, step)
        rates = {
            abs(f) for x, i, f in found if x.kind == "multiply" and x.operands[1 - i] in step.live
        }
        return {
            f
            for f in rates - inputs - {2.0}
            if round(1 / f, 9) not in self.reading.counts or f in self._typed
        }

    @cached_property
    def _typed(self) -> set[float]:
        """The floats that the script spells out, or keeps in a variable."""
        constants = (x.value for x in ast.walk(self.reading.tree) if isinstance(x, ast.Constant))
        return {
            abs(x) for x in [*constants, *self.reading.watch.variables.values()] if type(x) is float
        }

    def _has_own_rate(self, ratio: float) -> bool:
        """Whether two rates explain it. A count, or a 2, is a slip unless both rates are typed."""
        counts, n = self.reading.counts, round(max(ratio, 1 / ratio), 6)
        widths = {k for root in self.training.roots for k in root.shape} - counts - {2}
        rates = self.rates
        if n.is_integer() and n not in widths:
            rates = {
                a for a in rates for k in (1, *counts) for b in self._typed if self.close(a * k, b)
            }
            rates &= self._typed if n in counts else rates
        return any(self.close(a / b, ratio) for a, b in itertools.permutations(rates, 2))

    def close(self, a: Number, b: Number) -> Number:
        return np.abs(a - b) <= 10 * self.reading.tolerance * np.abs(b)

    def _held(self, loss: Loss, step: Step) -> list[Outcome]:
        """An outcome for each of the step's moves."""
        if (loss, step) not in self._outcomes:
            training = self.training
            adjoints = training.adjoints(step, loss.seeds[step])
            gradient = training.gradient(adjoints)
            terms = {
                x: a for x, a in adjoints.items() if loss.computed and is_penalty_term(training, x)
            }
            penalty = training.gradient(training.adjoints(step, terms))
            inputs = [x.seen[0] for x in adjoints if x.kind in ("exp", "tanh", "sigmoid")][:200]
            steepest = max((np.abs(z).max() for z in inputs), default=0)
            size = max(1, min(abs(loss.values[step]), 1e8)) if steepest > 12 else 0
            self._rounding = 1e-15 * size * np.nan_to_num(steepest)
            found = [self._with_decay(step, move, gradient, penalty) for move in self.moves[step]]
            for level, outcome in enumerate(found):
                self._check_memory(outcome, level)
            self._outcomes[loss, step] = found
        return self._outcomes[loss, step]

    def _with_decay(self, step: Step, move: Move, gradient: Floats, penalty: Floats) -> Outcome:
        """The outcome. Decay must be the slope of the loss's penalty, if it has one."""
        fresh, decay, _ = move.parts
        decays_apart = self.training.adjusted or move.decays_later
        whole = self._compare(Outcome(step, move, fresh + decay, gradient))
        if not np.any(penalty):
            if not np.any(decay):
                return whole
            unfounded = decay * move.start > 0
            if self._penalised is not None and not decays_apart:
                unfounded |= ~self._penalised
            free = self._compare(Outcome(step, move, fresh + decay * unfounded, gradient))
            if free.wrong and not self._compare(Outcome(step, move, fresh, gradient)).wrong:
                free.cause = "penalty"
            return min(free, whole, key=lambda o: len(o.wrong))
        data = self._compare(Outcome(step, move, fresh, gradient - penalty))
        if not data.wrong and data.right:
            self._penalised = penalty != 0
            if whole.wrong and decays_apart:
                return data
            if whole.wrong:
                whole = self._compare(Outcome(step, move, whole.given, gradient), data.scale)
                whole.cause = "penalty"
        return whole

    def _compare(self, o: Outcome, scale: float | None = None) -> Outcome:
        """Fill in an outcome. A parameter whose gradient is lost in rounding is not tested."""
        known = np.isfinite(o.given) & np.isfinite(o.gradient) & ~(self._pruned & (o.given == 0))
        given, gradient = np.where(known, o.given, 0.0), np.where(known, o.gradient, 0.0)
        noise = 1e-11 * np.abs(given).max()
        flat = max(1e-11 * np.abs(gradient).max(), 1e4 * self._rounding)
        groups: dict[bool, list[Parameter]] = {}
        for p in [] if o.step in self._warming_up else self.parameters:
            if p.is_updated and not o.move.touched[p.positions].any():
                continue
            d, g = given[p.positions], gradient[p.positions]
            if np.abs(g).max() > flat:
                own = -float(d @ g / (g @ g))
                slack = self.reading.tolerance * np.abs(d).max() + noise + abs(own) * self._rounding
                if np.abs(d + own * g).max() <= slack < np.abs(d).max():
                    o.scales[p] = own
            elif not np.abs(d).max() > 100 * max(noise, 1e4 * self._rounding):
                continue
            groups.setdefault(bool(o.move.rescaled[p.positions].any()), []).append(p)
        fitted = abs(float(given @ gradient / (gradient @ gradient))) if gradient.any() else 0.0
        scale = scale or (None if self.reading.trains or not self.reading.has_loss else 1.0)
        for group in sorted(groups.values(), key=len):  # what is rescaled has a scale of its own
            o.scale = scale or self._agreed({p: o.scales.get(p, 0) for p in group}) or fitted
            for p in group:
                own, size = o.scales.get(p, 0.0), np.abs(gradient[p.positions]).max()
                is_near = abs(own - o.scale) * size <= noise + o.scale * self._rounding
                is_right = own > 0 and (is_near or self.close(own, o.scale))
                if not is_right and own > 0 and self.reading.trains:
                    is_right = self._has_own_rate(own / o.scale)
                    o.own_rates |= is_right
                (o.right if is_right and not p.grows else o.wrong).append(p)
        return o

    def _agreed(self, scales: dict[Parameter, float]) -> float:
        """The multiple that the last layer has, or else that most parameters have."""
        positive = {p: scale for p, scale in scales.items() if scale > 0}
        values = np.array(list(positive.values()))
        if not positive:  # if they all go uphill, they may agree on that
            return -min(scales.values())
        if len(values) > 1 and self.close(*values[:2]) and [*positive][:2] == self.parameters[:2]:
            return float(values[0])
        rates = np.outer([*self.rates] * self.reading.has_loss, [0.5, 1])
        votes = {
            p: (self.close(values, c).sum(), self.close(rates, c).any(), p.size > 1, p.multiplies)
            for p, c in positive.items()
        }
        return positive[max(votes, key=votes.__getitem__)]

    def _check_memory(self, o: Outcome, level: int) -> None:
        """Momentum fades. If the last step comes back whole, a sum has not been reset."""
        if o.wrong or not (index := self.training.steps.index(o.step)):
            return
        before = self.moves[self.training.steps[index - 1]][: level + 1][-1].parts
        for p in list(o.right):
            old = o.move.parts.old[p.positions]
            if np.any(old) and np.allclose(old, (before.fresh + before.old)[p.positions], 1e-9, 0):
                o.right.remove(p)
                o.wrong.append(p)
                o.given, o.cause = o.given.copy(), "not reset"
                o.given[p.positions] += old
