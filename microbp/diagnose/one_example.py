"""Test the equations that one example shows: with no ridge, its bias gradients are the δs.

Each equation is tested on the homework's own upstream values, so a slip is found where it is made
and not again in every layer below. Where the numbers can be read in several ways, the reading
that needs the fewest and plainest faults is taken.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from microbp.diagnose import catalogue, intent, lookalikes
from microbp.diagnose.conventions import ACTIVATIONS, Convention, Wishes
from microbp.diagnose.forward import UNKNOWN, Forward, Step, evident_pass, textbook_pass
from microbp.diagnose.matching import (
    TIGHT,
    WITH_EPSILON,
    Case,
    Fault,
    Form,
    Free,
    Match,
    Slip,
    find_faults,
    identify,
    least,
    near,
)
from microbp.diagnose.probes import Answer
from microbp.diagnose.sites import Hidden, Output, Weights, slope_from_a
from microbp.diagnose.styles import Style
from microbp.textbook.equations import Array, slope

Deltas = dict[int, list[Array]]  # by layer, then by answer


def _times_any_factor(slip: Slip[Output]) -> Slip[Output]:
    def freed(form: Form[Output]) -> Form[Output]:
        return lambda s: None if (delta := form(s)) is None else Free(0.0, delta)  # type: ignore[arg-type]

    return replace(slip, forms=[freed(form) for form in slip.forms])


# The factor of the output δ is judged later, when more examples have shown whose it is.
RIGHT_OUTPUT = _times_any_factor(Slip(None, "the right δ", "", [Output.right]))
_OUTPUT_SLIPS = [*catalogue.OUTPUT_DELTA, *lookalikes.SHARED_SLOPES, *lookalikes.OUTPUT_DELTA]
_OUTPUT_FORMS = [RIGHT_OUTPUT, *map(_times_any_factor, _OUTPUT_SLIPS)]
_WEIGHT_SLIPS = [
    lookalikes.NO_BIAS_GRADIENT,
    *catalogue.WEIGHT_GRADIENT,
    *lookalikes.WEIGHT_GRADIENT,
]
_STEPPED = catalogue.BY_ID["updated_before_propagating"]


@dataclass(frozen=True)
class Reading:
    """One account of what the homework does with a single example."""

    convention: Convention
    forward: Forward
    cost: intent.CostFit | None
    output: Match[Output] | None  # its `k` is the factor in the output δ, sign included
    output_case: Case[Output]
    recursion: list[Fault[Hidden]]
    weights: list[Fault[Weights]]

    @property
    def textbook_steps(self) -> dict[int, Step]:
        steps = dict.fromkeys(self.forward.steps, Step(self.convention.activation))
        return steps | {self.forward.top: Step(self.convention.output)}

    @property
    def wrong_steps(self) -> dict[int, Step]:
        right = self.textbook_steps
        return {n: step for n, step in self.forward.steps.items() if step != right[n]}

    @property
    def opaque(self) -> bool:
        """Whether the forward pass is wrong in a way that could not be worked out."""
        return any(step.unit == UNKNOWN for step in self.forward.steps.values())

    @property
    def gain(self) -> float:
        """The factor in the output δ, without its sign. It is 0 if that δ is not understood."""
        return abs(self.output.k) if self.output else 0.0

    @property
    def stepped(self) -> bool:
        return any(fault.id == _STEPPED.id for fault in self.recursion)

    def doubt(self) -> float:
        """How much has to be wrong for this reading to be true: 0 if nothing."""
        doubt = 2.0 if self.opaque else 1.5 * bool(self.wrong_steps)
        doubt += _doubt(self.weights) + min(_doubt(self.recursion), 1.5 if self.opaque else 9)
        if self.output is None:
            doubt += 1.5 if self.opaque else 2.0
        else:
            doubt += 0.0 if self.output.slip is RIGHT_OUTPUT else _doubt_of(self.output)
            doubt += 0.5 * (not near(self.output.k, self.convention.factor))
        if self.forward.answers[0].cost is not None:
            same_pass = self.cost and self.cost.forward.steps == self.forward.steps
            doubt += (not same_pass) + 0.25 * bool(self.cost and self.cost.labels_shifted)
        return doubt


def read(answers: Sequence[Answer], wishes: Wishes, style: Style) -> Reading:
    """The most believable account of some lone examples' gradients."""
    return least(_readings(answers, wishes, style), Reading.doubt)


def _readings(answers: Sequence[Answer], wishes: Wishes, style: Style) -> Iterator[Reading]:
    likely = wishes.activation or style.activations[0]
    usual = {h: textbook_pass(answers, h) for h in dict.fromkeys([likely, *ACTIVATIONS])}
    output = intent.default_output(wishes, style)
    fit = intent.fit_cost(list(usual.values()), output)
    if answers[0].cost is not None and (fit is None or fit.output.unit == UNKNOWN):
        fit = intent.fit_cost([evident_pass(answers, likely)], output) or fit
    conventions = intent.conventions(wishes, fit, style)
    for convention in conventions:
        yield from _on_pass(usual[convention.activation], convention, fit, wishes)
    for convention in conventions:
        evident = evident_pass(answers, convention.activation)
        if evident.steps != usual[convention.activation].steps:
            yield from _on_pass(evident, convention, fit, wishes)


def _on_pass(
    hidden: Forward, convention: Convention, fit: intent.CostFit | None, wishes: Wishes
) -> Iterator[Reading]:
    sites = {layer: hidden.weights(layer) for layer in hidden.a}
    cases = [
        Case(layer, site, site.gradient, fresh=False) for layer in sites for site in sites[layer]
    ]
    weights = find_faults(cases, Weights.right, _WEIGHT_SLIPS, by_layer=True)
    for deltas in _deltas(sites, weights):
        recursion = least(_recursions(hidden, deltas, convention.activation), _doubt)
        for step in _output_steps(hidden, convention, fit):
            forward = hidden.then(step)
            outputs = _output_cases(forward, deltas, convention)
            match = identify(_OUTPUT_FORMS, outputs)
            factor = intent.factor(wishes, fit, convention.loss, match.k if match else None)
            scaled = replace(convention, factor=factor)
            yield Reading(scaled, forward, fit, match, outputs[0], recursion, weights)
            if match and match.slip is RIGHT_OUTPUT and (fit is None or fit.output == step):
                break


def _deltas(sites: dict[int, list[Weights]], faults: list[Fault[Weights]]) -> Iterator[Deltas]:
    """The δs are the bias gradients, unless it is those that the weight gradient gets wrong."""
    failing = {layer for fault in faults for layer in fault.layers}
    by_bias = attrgetter("delta_by_bias")
    others = [attrgetter("delta_by_weights"), attrgetter("delta_by_row")] if failing else []
    for source in [by_bias, *others]:
        yield {n + 1: list(map(source if n in failing else by_bias, sites[n])) for n in sites}


def _output_steps(
    hidden: Forward, convention: Convention, fit: intent.CostFit | None
) -> list[Step]:
    if fit and all(fit.forward.steps[n] == step for n, step in hidden.steps.items()):
        return list(dict.fromkeys([Step(convention.output), fit.output]))
    # Without a cost, nothing tells a lost activation from z − y. That is left to the output δ.
    lost = Step("linear") if convention.output != "linear" else None
    return [step for step in hidden.options([convention.output]) if step != lost]


def _output_cases(forward: Forward, deltas: Deltas, convention: Convention) -> list[Case[Output]]:
    L, unit = forward.top, forward.steps[forward.top].unit
    h = unit if unit in (*ACTIVATIONS, "linear", "softmax") else convention.output
    cases = []
    for i, answer in enumerate(forward.answers):
        site = Output(forward.z[L][i], forward.a[L][i], answer.probe.Y, h, convention.loss)
        cases.append(Case(L, site, deltas[L][i], _fresh(i), WITH_EPSILON))
    return cases


def _recursions(hidden: Forward, deltas: Deltas, h: str) -> Iterator[list[Fault[Hidden]]]:
    """The recursion's faults. After a wrong activation, its slope and the right one both do."""

    def own_slope(z: Array, a: Array, unit: str) -> tuple[str, Array]:
        return (
            (unit, slope_from_a(a, unit)) if unit in (*ACTIVATIONS, "linear") else (h, slope(z, h))
        )

    choices = [own_slope]
    if any(step.unit != h for step in hidden.steps.values()):
        choices += [lambda z, a, unit: (h, slope(z, h)), lambda z, a, unit: (h, slope_from_a(a, h))]
    for choice in choices:
        cases = []
        for n, step in hidden.steps.items():
            layer = []
            for i, answer in enumerate(hidden.answers):
                theta, gradient = answer.probe.thetas[n - 1], answer.gradients[n - 1]
                z, a = hidden.z[n][i], hidden.a[n][i]
                site = Hidden(theta, gradient, deltas[n + 1][i], z, a, *choice(z, a, step.unit))
                layer.append(Case(n, site, deltas[n][i], _fresh(i), floor=0.05 * site.largest_term))
            cases += _sharpened(layer)
        slips = [*catalogue.RECURSION, *lookalikes.RECURSION]
        yield find_faults(cases, Hidden.right, slips, by_layer=True)


def _sharpened(cases: list[Case[Hidden]]) -> list[Case[Hidden]]:
    """A tiny step of the weights is within the tolerance, but unlike rounding it has a shape."""
    error = max(case.error(case.site.right()) for case in cases)
    if not 1e-12 < error < 30 * TIGHT:
        return cases
    # Among a few numbers, rounding can take that shape by chance, so they must match more closely.
    numbers = sum(np.count_nonzero(case.observed) for case in cases)
    sharper = [replace(case, tolerance=error / (30 if numbers >= 8 else 1e5)) for case in cases]
    return sharper if identify([_STEPPED], sharper) else cases


def _fresh(i: int) -> bool:
    return i % 2 == 1


def _doubt(faults: Sequence[Fault[Any]]) -> float:
    return max((_doubt_of(fault.match) for fault in faults), default=0.0)


def _doubt_of(match: Match[Any] | None) -> float:
    return 2.0 if match is None else 1.0 if match.slip.id else 1.5
