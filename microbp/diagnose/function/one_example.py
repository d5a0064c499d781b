"""Test the equations that lone examples show: with no ridge, their bias gradients are the δs.

Each equation is tested on the function's own upstream values, so a slip is found where it is made
and not again in every layer below. Where the numbers can be read in several ways, the reading
that needs the fewest and plainest faults is taken.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.function import deltas, gradients
from microbp.diagnose.function.conventions import (
    ACTIVATIONS,
    LOSSES,
    Convention,
    Keywords,
    slope_from_a,
)
from microbp.diagnose.function.forward import (
    UNKNOWN,
    Forward,
    Loss,
    Step,
    fitting_losses,
    hidden_layers,
    largest_rows,
    shows,
    usual_factors,
)
from microbp.diagnose.function.homework import Failure, Homework
from microbp.diagnose.function.matching import (
    TIGHT,
    WITH_EPSILON,
    Fault,
    distance,
    find_faults,
    identify,
    least,
    near,
)
from microbp.diagnose.function.probes import Answer, Design, Probe
from microbp.textbook.equations import Array, slope


@picklable
@dataclass(frozen=True)
class Reading:
    """One account of what a function does with a single example."""

    homework: Homework
    convention: Convention
    forward: Forward
    loss: Loss | None
    output: Fault  # even if its form is the right one; its `k` is the factor in δ, with its sign
    recursion: list[Fault]
    weights: list[Fault]

    @property
    def textbook_steps(self) -> dict[int, Step]:
        steps = dict.fromkeys(self.forward.steps, Step(self.convention.activation))
        return steps | {self.forward.top: Step(self.convention.output)}

    @property
    def wrong_pass(self) -> bool:
        return self.forward.steps != self.textbook_steps

    @property
    def unknown_pass(self) -> bool:
        return any(step.unit == UNKNOWN for step in self.forward.steps.values())

    @property
    def gain(self) -> float:
        """The factor in the output δ, without its sign. It is 0 if that δ is not understood."""
        return abs(self.output.k) if self.output.form else 0.0

    @property
    def stepped(self) -> bool:
        """Whether the function changes the weights while it runs."""
        return any(fault.form in deltas.STEPPED for fault in self.recursion)

    def doubt(self) -> float:
        """How much has to be wrong for this reading to be true: 0 if nothing."""
        layout, most = self.homework.layout, 1.5 if self.unknown_pass else 2.0
        if layout.bias_last and self.wrong_pass:  # it is the forward pass that would show it
            return np.inf
        # A faulty layout wins a tie with the slip that looks the same: aδᵀ, when it is unrolled.
        doubt = 0.9 if layout.flipped else 1.4 * layout.faulty
        doubt += 2.0 if self.unknown_pass else 1.5 * self.wrong_pass
        doubt += _doubt(self.weights) + min(_doubt(self.recursion), most)
        doubt += min(_doubt([self.output]), most) * (self.output.form is not deltas.RIGHT_OUTPUT)
        doubt += 0.5 * (bool(self.output.form) and not near(self.output.k, self.convention.factor))
        if self.forward.answer.has_cost:
            doubt += not (self.loss and self.loss.forward.steps == self.forward.steps)
        return doubt + 0.25 * bool(self.loss and self.loss.labels_shifted)


def best_reading(
    homeworks: Sequence[Homework], design: Design, probe: Probe, keywords: Keywords
) -> Reading:
    """`homeworks` are the right ways to call one function. Faulty layouts are tried after them."""
    ways = _plausible(homeworks, design, probe.rows([0]))
    readings = (r for h in ways for r in _readings(h, h.ask_each(probe, design), keywords))
    return least(readings, Reading.doubt)


def _plausible(homeworks: Sequence[Homework], design: Design, one: Probe) -> Iterator[Homework]:
    """One example's gradients are outer products. Keep the layouts in which most of them are."""

    def score(homework: Homework) -> int:
        with contextlib.suppress(Failure):
            found = homework.ask_each(one, design).gradients
            return sum(shows(g, largest_rows(g)[:, 1:]) for g in found) + shows(found[0], one.X)
        return -2

    scores = list(map(score, homeworks))
    yield from (h for h, points in zip(homeworks, scores, strict=True) if points == max(scores))
    faults = [
        (h, layout) for h in homeworks for layout in h.layout.faults(len(one.thetas), h.style)
    ]
    faulty = [(score(other := replace(h, layout=layout)), other) for h, layout in faults]
    # The order in which a vector was read leaves no trace in the score.
    faulty = [(n, h) for n, h in faulty if n + bool(h.layout.flipped) > max(scores)]
    yield from (h for points, h in faulty if points == max(n for n, _ in faulty))


def _readings(homework: Homework, answer: Answer, keywords: Keywords) -> Iterator[Reading]:
    """The keywords decide what is meant, then the returned cost, then the style."""
    style, output = homework.style, homework.style.default_output(keywords)
    units = [keywords.activation] if keywords.activation else list(style.activations)
    passes = {h: hidden_layers(answer, h) for h in [*units, *ACTIVATIONS]}
    loss = next(fitting_losses(list(passes.values()), output), None)
    if answer.has_cost and (loss is None or loss.output.unit == UNKNOWN):
        loss = next(fitting_losses([hidden_layers(answer, units[0], as_shown=True)], output), loss)

    name = "cross_entropy" if keywords.loss == "deviance" else keywords.loss
    if loss and not keywords.output and (name or loss.name) in LOSSES.get(loss.output.unit, ()):
        output = loss.output.unit
    names = [name, loss and loss.name, style.loss * (output == "sigmoid"), *LOSSES[output]]
    name = next(name for name in names if name in LOSSES[output])
    any_units = units if keywords.activation else list(passes)
    seen = {step.unit for step in list(loss.forward.steps.values())[:-1]} if loss else set()
    if len(seen) == 1 and seen <= set(any_units):
        units = list(seen)
    elif not all(theta[:, 0].any() for theta in answer.probe.thetas):
        units = any_units  # without biases it is not the course's network

    for as_shown, h in product((False, True), units):
        hidden = hidden_layers(answer, h, as_shown=True) if as_shown else passes[h]
        if not as_shown or hidden.steps != passes[h].steps:
            yield from _on_pass(homework, hidden, Convention(h, output, str(name)), loss, keywords)
    # No slip looks like squared error on a tanh, or with a factor. Those need no cost to vouch.
    if not answer.has_cost and keywords.loss in (None, "squared"):
        for h, unit in product(any_units, [keywords.output] if keywords.output else LOSSES):
            meant = Convention(h, unit, "squared")
            for reading in _on_pass(homework, passes[h], meant, None, keywords, [Step(unit)]):
                plain = unit != "tanh" and reading.convention.factor == 1
                if reading.output.form is deltas.RIGHT_OUTPUT and not plain:
                    yield reading


def _on_pass(
    homework: Homework,
    hidden: Forward,
    convention: Convention,
    loss: Loss | None,
    keywords: Keywords,
    steps: Sequence[Step] = (),
) -> Iterator[Reading]:
    sites = [hidden.weights(layer) for layer in hidden.a]
    weights = find_faults(sites, gradients.WEIGHT_GRADIENT, by_layer=True)
    failing = {layer for fault in weights for layer in fault.layers}
    if loss and loss.forward.steps.items() >= hidden.steps.items():
        steps = list(dict.fromkeys([Step(convention.output), loss.output]))
    elif not steps:  # nothing tells a lost activation from z − y. That is left to the output δ
        first, *others = hidden.options([convention.output])
        steps = [first, *(step for step in others if step != Step("linear"))]
    # The δs are the bias gradients, unless it is those that the weight gradient gets wrong.
    for source in ("delta_by_bias", "delta_by_weights", "delta_by_row")[: 3 if failing else 1]:
        delta = {
            s.layer + 1: getattr(s, source) if s.layer in failing else s.delta_by_bias
            for s in sites
        }
        if not delta[hidden.top + 1].any() and source != "delta_by_weights":
            continue
        recursion = least(_recursions(hidden, delta, convention.activation), _doubt)
        for step in steps:
            forward, L = hidden.then(step), hidden.top + 1
            h = step.unit if step.unit in (*ACTIVATIONS, *LOSSES) else convention.output
            values = forward.z[L], forward.a[L], hidden.answer.probe.Y, h, convention.loss
            site = deltas.Output(L, delta[L], *values, tolerance=WITH_EPSILON)
            output = Fault(
                (L,), site, *identify([deltas.RIGHT_OUTPUT, *deltas.OUTPUT], [site], [L])
            )
            scaled = replace(convention, factor=_factor(convention, loss, output, keywords))
            yield Reading(homework, scaled, forward, loss, output, recursion, weights)
            if output.form is deltas.RIGHT_OUTPUT and (loss is None or loss.output == step):
                break


def _factor(convention: Convention, loss: Loss | None, output: Fault, keywords: Keywords) -> float:
    """The factor before C: 1 in J, 2 in D, and for squared error any of the usual ones."""
    usual = usual_factors(output.site.y.shape[1])
    in_delta = next((k for k in usual if output.form and near(abs(output.k), k)), None)
    if keywords.loss == "deviance":
        return 2.0
    if loss and (loss.name != convention.loss or loss.factor not in usual):
        return 1.0
    in_cost = loss.factor if loss else None
    if convention.loss == "squared" and in_cost != 1:
        return in_delta or in_cost or 1.0
    if in_cost == 2:
        return 1.0 if keywords.loss else 2.0
    return 1.0 if in_delta == 1 else in_cost or 1.0


def _recursions(hidden: Forward, delta: dict[int, Array], h: str) -> Iterator[list[Fault]]:
    """The recursion's faults. After a wrong activation, its slope and the right one both do."""
    for choice in range(3 if any(step.unit != h for step in hidden.steps.values()) else 1):
        sites = []
        for n, step in hidden.steps.items():
            z, a, known = hidden.z[n], hidden.a[n], step.unit in (*ACTIVATIONS, "linear")
            unit = step.unit if known and choice == 0 else h
            slopes = (
                slope_from_a(a, unit)
                if choice == (0 if known else 2) or choice == 2
                else slope(z, h)
            )
            theta, own = hidden.answer.probe.thetas[n - 1], hidden.answer.gradients[n - 1]
            # The terms of the sum can cancel, but their rounding errors do not.
            floor = 0.05 * float((np.abs(delta[n + 1]) @ np.abs(theta[:, 1:]) * slopes).max())
            values = theta, own, delta[n + 1], z, a, unit, slopes
            sites.append(_sharpened(deltas.Hidden(n, delta[n], *values, floor=floor)))
        yield find_faults(sites, deltas.RECURSION, by_layer=True)


def _sharpened(site: deltas.Hidden) -> deltas.Hidden:
    """A tiny step of the weights is within the tolerance, but unlike rounding it has a shape."""
    error = distance(site.observed, site.right(), site.floor)
    # Among a few numbers, rounding can take that shape by chance, so they must match more closely.
    sharper = replace(site, tolerance=error / (30 if np.count_nonzero(site.observed) > 8 else 1e5))
    tiny = 1e-12 < error < 30 * TIGHT and identify(deltas.STEPPED, [sharper], [site.layer])[0]
    return sharper if tiny else site


def _doubt(faults: Sequence[Fault]) -> float:
    return max((2.0 if not f.form else 1.0 if f.id else 1.5 for f in faults), default=0.0)
