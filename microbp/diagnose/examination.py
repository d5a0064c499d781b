"""Examine homework on one bench: first one example, then more, then λ."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from microbp.diagnose import cost, lookalikes, many_examples, wording
from microbp.diagnose.conventions import Convention, Wishes
from microbp.diagnose.decoding import best_reading
from microbp.diagnose.findings import EQUATIONS, Finding
from microbp.diagnose.forward import ACROSS_EXAMPLES, CONSTANTS
from microbp.diagnose.homework import Failure, Homework
from microbp.diagnose.matching import Fault
from microbp.diagnose.one_example import Reading
from microbp.diagnose.probes import Answer, Bench, Probe
from microbp.diagnose.rounds import Round, play
from microbp.diagnose.sites import Batch, Weights


@dataclass
class Verdict:
    """What an examination found. `untested` equations are neither passed nor failed."""

    homework: Homework
    bench: Bench
    convention: Convention
    has_cost: bool
    findings: list[Finding] = field(default_factory=list)
    untested: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def ok(self) -> bool:
        return not self.findings and self.error is None

    @property
    def passed(self) -> list[str]:
        failed = {finding.equation for finding in self.findings}
        return [name for name in EQUATIONS if name not in failed | self.untested]


def examine(
    homeworks: Sequence[Homework],
    bench: Bench,
    examples: Sequence[Probe],
    wishes: Wishes,
    generator: np.random.Generator,
) -> Verdict:
    """`homeworks` are the ways to call one function. The one that reads best is examined."""
    homework, reading = best_reading(homeworks, bench, examples, wishes)
    answers, style = reading.forward.answers, homework.style
    rounds = play(homework, bench, reading, generator) if style.batches else []
    convention, of_cost = cost.settle(reading, rounds, wishes, style, bench.copies)
    verdict = Verdict(homework, bench, convention, has_cost=answers[0].cost is not None)
    applies = {"averaging": bench.batches, "ridge": bench.ridge, "cost": verdict.has_cost}
    verdict.untested = {name for name, tested in applies.items() if not tested}

    averaged: list[Fault[Batch]] = []
    excused = False
    if bench.batches:
        averaged, excused = many_examples.averaging(reading, rounds, convention, bench, style)
    stray = 1.0 if excused else many_examples.stray_factor(reading, convention)
    _add_one_example(verdict, reading, stray, excused)
    if _add_averaging(verdict, reading, rounds, averaged):
        verdict.findings += of_cost
    if any(fault.is_a(lookalikes.FIXED_RIDGE) for fault in reading.weights):
        _set_aside(verdict, "cost")  # it cannot be had without its penalty
    elif bench.ridge:
        sign = np.sign(reading.output.k) if reading.output else 1.0
        _add_ridge(verdict, reading, rounds, averaged, sign * stray)
    if homework.layout.faulty:
        verdict.findings.append(
            wording.layout(homework, answers[0], _as_returned(verdict, answers))
        )
    verdict.findings.sort(key=lambda finding: list(EQUATIONS).index(finding.equation))
    return verdict


def _as_returned(verdict: Verdict, answers: Sequence[Answer]) -> Answer | None:
    mended = replace(verdict.homework, layout=verdict.homework.layout.mended())
    try:
        return mended.ask_alone(answers[0].probe, verdict.bench)
    except Failure:
        return None


def _add_one_example(verdict: Verdict, reading: Reading, stray: float, excused: bool) -> None:
    findings, answer = verdict.findings, reading.forward.answers[0]
    if reading.wrong_steps:
        findings.append(wording.forward(reading))
    # A δ that cannot be explained is only at fault if what it was read from can be trusted.
    doubtful = reading.opaque or any(fault.match is None for fault in reading.weights)
    if doubtful and (reading.output is None or stray != 1):
        verdict.untested.add("output_delta")
    elif finding := wording.output_delta(reading, verdict.convention, stray):
        findings.append(finding)
    for fault in reading.recursion:
        wrong_divisor = excused and fault.is_a(lookalikes.SCALED_DELTA)
        if wrong_divisor or (fault.match is None and doubtful):
            verdict.untested.add("recursion")
        else:
            findings.append(wording.recursion(fault))
    for weights in reading.weights:
        other_input = reading.opaque and weights.layers == (1,) and weights.id is None
        if other_input or _shows_wrong_constant(weights, reading):
            verdict.untested.add("weight_gradient")
        else:
            findings.append(wording.weight_gradient(weights))
    if answer.turned:
        _add_turned(verdict, answer)


def _shows_wrong_constant(fault: Fault[Weights], reading: Reading) -> bool:
    """Whether the bias gradient only shows the wrong a₀ that the forward pass is told of."""
    wirings = [reading.forward.steps[layer + 1].wiring for layer in fault.layers]
    if fault.match is None or not CONSTANTS.keys() >= set(wirings):
        return False
    site = fault.case.site
    return fault.case.fits(site.with_bias(CONSTANTS[wirings[-1]] * site.delta_by_weights))


def _add_turned(verdict: Verdict, answer: Answer) -> None:
    """Square matrices show a transpose in their numbers, and the others in their shape."""
    finding = wording.turned(answer, answer.turned, verdict.homework)
    others = [other for other in verdict.findings if other.equation == finding.equation]
    for other in others:
        if other.mistakes == finding.mistakes:
            verdict.findings.remove(other)
            finding = replace(finding, layers=tuple(sorted({*finding.layers, *other.layers})))
    verdict.findings.append(finding)


def _add_averaging(
    verdict: Verdict, reading: Reading, rounds: Sequence[Round], faults: Sequence[Fault[Batch]]
) -> bool:
    """Return False if the forward pass mixes the examples, so that no batch can be judged."""
    mixed = any(step.unit == ACROSS_EXAMPLES for step in reading.wrong_steps.values())
    if faults and many_examples.softmax_over_batch(rounds[0], verdict.convention):
        verdict.findings.append(wording.softmax_over_batch(rounds[0]))
        mixed = True
    if mixed:
        verdict.untested |= {"averaging", "cost"}
        return False
    unexplained = reading.stepped or any(not finding.mistakes for finding in verdict.findings)
    for fault in faults:
        if (fault.match is None and unexplained) or (fault.id is None and reading.stepped):
            verdict.untested.add("averaging")
        else:
            verdict.findings.append(wording.averaging(fault))
    return True


def _add_ridge(
    verdict: Verdict,
    reading: Reading,
    rounds: Sequence[Round],
    averaged: Sequence[Fault[Batch]],
    factor: float,
) -> None:
    homework, convention = verdict.homework, verdict.convention
    faults = many_examples.ridge(rounds, convention)
    if homework.layout.flipped and any(fault.match is None for fault in faults):
        # The term may have been added after the flattening, and so be in its right place.
        mended = replace(homework, layout=homework.layout.mended())
        again = play(mended, verdict.bench, reading, np.random.default_rng(0))
        others = many_examples.ridge(again, convention)
        if all(fault.match for fault in others):
            faults = others
    rescaled = averaged and many_examples.on_the_other_scale(reading, rounds, homework.style)
    for fault in faults:
        shared = rescaled or many_examples.shares_factor(fault, factor, averaged)
        if (fault.match is None and reading.stepped) or (fault.id == "ridge_scale" and shared):
            verdict.untested.add("ridge")
            continue
        finding = wording.ridge(fault, convention)
        verdict.findings.append(
            replace(finding, mistakes=finding.mistakes[:1]) if shared else finding
        )
        if fault.id == "bias_penalised" and cost.counts_biases(rounds, convention.penalty):
            _set_aside(verdict, "cost")
            verdict.notes.append("The cost that you return penalises the biases too.")


def _set_aside(verdict: Verdict, equation: str) -> None:
    verdict.findings = [finding for finding in verdict.findings if finding.equation != equation]
    verdict.untested.add(equation)
