"""Hold each step against the gradient of each candidate loss, and keep the loss that fits best."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from microbp.diagnose.script.infer.computed import penalty_terms
from microbp.diagnose.script.infer.losses import Loss, Seeds
from microbp.diagnose.script.infer.parameters import Parameter
from microbp.diagnose.script.infer.training import Step, Training
from microbp.diagnose.script.judge.optimiser import Move, moves
from microbp.diagnose.script.run.tape import Record, Site


@dataclass
class Outcome:
    """One step, held against one gradient: it is right if `given` is `-scale * gradient`."""

    step: Step
    move: Move
    given: Any
    gradient: Any
    scale: float = 0.0
    scales: dict[Parameter, float] = field(
        default_factory=dict
    )  # of those with the right direction
    right: list[Parameter] = field(default_factory=list)
    wrong: list[Parameter] = field(default_factory=list)
    own_rates: bool = False  # whether parameters have learning rates of their own
    cause: str = ""  # "penalty", "not reset" or "varying", where the comparison itself shows it


@dataclass
class Fit:
    """All the steps, held against one loss."""

    loss: Loss
    outcomes: list[Outcome]

    @cached_property
    def wrong(self) -> set[Parameter]:
        return {p for outcome in self.outcomes for p in outcome.wrong}

    @cached_property
    def right(self) -> set[Parameter]:
        return {p for outcome in self.outcomes for p in outcome.right} - self.wrong


class Comparison:
    def __init__(
        self,
        training: Training,
        parameters: list[Parameter],  # those nearest the output first
        forward: set[Record],
        rates: set[float],
        tolerance: float,
    ) -> None:
        self.training, self.parameters = training, parameters
        self.rates, self.tolerance = rates, tolerance
        self.moves = {step: moves(training, step, forward) for step in training.steps}
        self.penalised: Any = None  # which entries the script's own loss has a penalty for
        self._outcomes: dict[tuple[Loss, Step], Outcome] = {}
        self._narrow = True
        has_moved = [np.any(found[0].parts.fresh) for found in self.moves.values()]
        starts_at_zero = len(has_moved) > 2 and not has_moved[0] and all(has_moved[1:])
        self._warming_up = training.steps[:1] if starts_at_zero else []  # a rate that rises from 0

    def best_fit(self, computed: list[Loss], implied: list[Loss]) -> Fit:
        """A loss that all steps descend, or else the one that is right nearest the output."""
        self._narrow = not implied or all(
            sum(x.size for x in seeds) == 1 for seeds in implied[0].seeds.values()
        )
        passed = [loss for loss in computed if self._passes(loss)]
        for loss in computed:
            if any(o.cause == "penalty" for (key, _), o in self._outcomes.items() if key is loss):
                return self.fit(loss)
        for loss in implied[:3] if passed else ():  # a log-likelihood that is taken for a loss
            o = self.outcome(loss, self.training.steps[0])
            uphill = [p for p, scale in o.scales.items() if self.close(scale, -o.scale)]
            if (
                uphill == o.wrong
                and not o.right
                and not self._narrow
                and sum(p.size for p in uphill) > 1
            ):
                return self.fit(loss)
        for loss in passed:
            if len(loss.seeds) == len(self.training.steps):
                return self.fit(loss)
        for loss in implied:
            if self._passes(loss):
                return self.fit(loss)
        for loss in passed:  # a loss of the script's own, which it computes only now and then
            if not any(self._passes(other, list(loss.seeds)) for other in implied):
                return self.fit(loss)
        first = self.training.steps[:2]
        candidates = [loss for loss in computed + implied if loss not in passed]
        ranked = sorted(
            candidates, key=lambda loss: self._merit(self.fit(loss, first)), reverse=True
        )
        return max(map(self.fit, ranked[:4]), key=self._merit)

    def _merit(self, fit: Fit) -> Any:
        aligned = [
            all(p in o.scales for o in fit.outcomes if p in o.wrong) for p in self.parameters
        ]
        complete = len(fit.loss.seeds) == len(self.training.steps)
        steady = not any(o.cause == "varying" for o in fit.outcomes)
        nearest = [
            a and steady and bool(fit.outcomes) and p in fit.right | fit.wrong
            for a, p in zip(aligned, self.parameters, strict=True)
        ]
        return nearest, len(fit.right), complete, fit.loss.likely

    def _passes(self, loss: Loss, steps: list[Step] | None = None) -> bool:
        steps = [step for step in steps or loss.seeds if step in loss.seeds]
        if any(self.outcome(loss, step).wrong for step in steps):
            return False
        fit = self.fit(loss, steps)
        return not fit.wrong and (bool(fit.right) or not loss.computed)

    def fit(self, loss: Loss, steps: list[Step] | None = None) -> Fit:
        outcomes = [self.outcome(loss, step) for step in steps or loss.seeds if step in loss.seeds]
        scaled = [o for o in outcomes if o.scale and o.right]
        # With one output and one example, any error at all gives a multiple of the gradient.
        if self._narrow or all(sum(p.size for p in o.right) == 1 for o in scaled):
            adaptive = any(o.move.has_gain for o in outcomes)
            if scaled and not adaptive and not self._is_steady(scaled):
                meant = [rate * k for rate in self.rates for k in (1, 2)] or [1.0]
                scale = min(meant, key=lambda c: abs(math.log(c / scaled[0].scale)))
                outcomes = [
                    Outcome(o.step, o.move, o.given, o.gradient, scale, {}, [], o.right + o.wrong,
                            cause="varying")
                    for o in outcomes
                ]  # fmt: skip
        return Fit(loss, outcomes)

    def _is_steady(self, outcomes: list[Outcome]) -> bool:
        """Whether the steps have one multiple, but for plain factors such as a falling rate."""
        scales = np.array([o.scale for o in outcomes])
        by_step = [self.factors(o.step) for o in outcomes]
        if len(outcomes) == 1:
            plain = [1.0, *by_step[0].values(), *self.rates]
            return any(self.close(scales[0], abs(f) * k) for f in plain for k in (0.5, 1, 2))
        if np.all(self.close(scales, scales[0])):
            return True
        series = [[f.get(site, 1.0) for f in by_step] for site in by_step[-1]]
        changing = [np.array(s) for s in {tuple(s) for s in series if len(set(s)) > 1}][:12]
        changing += [1 / s for s in changing]
        for f, g in itertools.combinations_with_replacement([1.0, *changing], 2):
            if np.all(self.close(scales / f / g, (scales / f / g)[0])):
                return True
        return False

    def factors(self, step: Step) -> dict[Site, float]:
        """The plain numbers that a step multiplies or divides by, where a site has just one."""
        found: dict[Site, set[float]] = {}
        for x in step.live:
            if x.kind in ("multiply", "divide"):
                for operand, value in zip(x.operands, x.seen, strict=True):
                    is_live = operand in step.live or operand in self.training.aliases
                    if not is_live and np.ndim(value) == 0 and value:
                        found.setdefault(x.site, set()).add(float(value))
        return {site: min(values) for site, values in found.items() if len(values) == 1}

    def close(self, a: Any, b: Any) -> Any:
        return np.abs(a - b) <= 10 * self.tolerance * np.abs(b)

    def outcome(self, loss: Loss, step: Step) -> Outcome:
        if (loss, step) not in self._outcomes:
            adjoints = self.training.adjoints(step, loss.seeds[step])
            gradient = self.training.gradient(adjoints)
            terms = penalty_terms(self.training, adjoints) if loss.computed else {}
            tried = [self._held(step, move, gradient, terms) for move in self.moves[step]]
            if self._narrow and tried[-1].move.has_gain:  # so the steps need not be steady
                tried.reverse()
            best = min(tried, key=lambda o: (len(o.wrong), not o.cause))
            self._check_memory(best)
            self._outcomes[loss, step] = best
        return self._outcomes[loss, step]

    def _held(self, step: Step, move: Move, gradient: Any, terms: Seeds) -> Outcome:
        """The outcome. Decay must be the slope of the loss's penalty, if it has one."""
        fresh, decay, _ = move.parts
        whole = self._compare(Outcome(step, move, fresh + decay, gradient))
        penalty = self.training.gradient(self.training.adjoints(step, terms)) if terms else 0.0
        if not np.any(penalty):
            if not np.any(decay):
                return whole
            unfounded = decay * move.start > 0
            if self.penalised is not None and not self.training.adjusted:
                unfounded |= ~self.penalised
            free = self._compare(Outcome(step, move, fresh + decay * unfounded, gradient))
            if free.wrong and not self._compare(Outcome(step, move, fresh, gradient)).wrong:
                free.cause = "penalty"
            return min(free, whole, key=lambda o: len(o.wrong))
        data = self._compare(Outcome(step, move, fresh, gradient - penalty))
        if not data.wrong and data.right:
            self.penalised = np.zeros(self.training.size + 1, bool)
            for term in terms:
                self.penalised[self.training.positions_of(term.parents[0])] = True
            self.penalised = self.penalised[:-1]
            if whole.wrong and self.training.adjusted:
                return data
            if whole.wrong:
                whole = self._compare(Outcome(step, move, whole.given, gradient), data.scale)
                whole.cause = "penalty"
        return whole

    def _compare(self, o: Outcome, scale: float | None = None) -> Outcome:
        """Fill in an outcome."""
        known = np.isfinite(o.given) & np.isfinite(o.gradient)
        given, gradient = np.where(known, o.given, 0.0), np.where(known, o.gradient, 0.0)
        noise, flat = 1e-11 * np.abs(given).max(), 1e-11 * np.abs(gradient).max()
        tested = []
        for p in [] if o.step in self._warming_up else self.parameters:
            if p.is_updated and not o.move.touched[p.positions].any():
                continue
            d, g = given[p.positions], gradient[p.positions]
            if np.abs(g).max() > flat:
                tested.append(p)
                own = -float(d @ g / (g @ g))
                if own and np.abs(d + own * g).max() <= self.tolerance * np.abs(d).max() + noise:
                    o.scales[p] = own
            elif np.abs(d).max() > 100 * noise:
                tested.append(p)
        fitted = abs(float(given @ gradient / (gradient @ gradient))) if flat else 0.0
        o.scale = scale or self._agreed(o.scales) or fitted
        for p in tested:
            own = o.scales.get(p, 0.0)
            error = abs(own - o.scale) * np.abs(gradient[p.positions]).max()
            is_right = own > 0 and (o.move.has_gain or self.close(own, o.scale) or error <= noise)
            if not is_right and own > 0 and self._has_own_rate(own / o.scale):
                is_right = o.own_rates = True
            (o.right if is_right and not p.grows else o.wrong).append(p)
        return o

    def _agreed(self, scales: dict[Parameter, float]) -> float:
        """The multiple that the last layer has, or else that most parameters have."""
        positive = {p: scale for p, scale in scales.items() if scale > 0}
        values = np.array(list(positive.values()))
        if (
            len(values) > 1
            and self.close(values[0], values[1])
            and list(positive)[:2] == self.parameters[:2]
        ):
            return float(values[0])
        votes = {
            p: (int(self.close(values, c).sum()), p.size > 1, p.multiplies)
            for p, c in positive.items()
        }
        return positive[max(votes, key=votes.__getitem__)] if votes else 0.0

    def _has_own_rate(self, ratio: float) -> bool:
        return any(self.close(a / b, ratio) for a, b in itertools.permutations(self.rates, 2))

    def _check_memory(self, o: Outcome) -> None:
        """Momentum fades. If the last step comes back whole, a sum has not been reset."""
        index = self.training.steps.index(o.step)
        if index == 0 or o.move.adaptive or o.wrong:
            return
        before = self.moves[self.training.steps[index - 1]][0].parts
        for p in list(o.right):
            old = o.move.parts.old[p.positions]
            if np.any(old) and np.allclose(old, (before.fresh + before.old)[p.positions], 1e-9, 0):
                o.right.remove(p)
                o.wrong.append(p)
                o.given, o.cause = o.given.copy(), "not reset"
                o.given[p.positions] += old


def tolerance_for(training: Training, source: str) -> float:
    """How far a right step may be off: more if the script guards with ε, or has its own e.

    So too if it takes a slope from a difference.
    """
    tolerance = 1e-4 if "float32" in source else 1e-7
    for x in training.steps[0].live:
        for operand, value in zip(x.operands, x.seen, strict=True):
            if np.ndim(value) == 0 and operand not in training.state:
                if x.kind in ("add", "subtract") and 0 < abs(value) <= 1e-4:
                    tolerance = max(tolerance, min(200 * abs(value), 2e-3))
                elif x.kind == "divide" and 0 < value <= 0.02 and x.parents[0].kind == "subtract":
                    tolerance = max(tolerance, 2 * value)
                elif x.kind == "power" and abs(value - math.e) < 0.01:
                    tolerance = max(tolerance, abs(value - math.e))
    return tolerance
