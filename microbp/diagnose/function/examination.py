"""Examine a function on one network: first lone examples, then batches, then λ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.catalogue import EQUATIONS, SLIPS
from microbp.diagnose.function import batches, cost, deltas, gradients
from microbp.diagnose.function.conventions import Keywords
from microbp.diagnose.function.forward import ACROSS_EXAMPLES
from microbp.diagnose.function.homework import Homework
from microbp.diagnose.function.matching import Fault, Finding, near
from microbp.diagnose.function.one_example import best_reading
from microbp.diagnose.function.probes import MOST_CLASSES, Design

_SOFTMAX_OVER_BATCH = (
    "a softmax that divides by one sum over all the examples",
    "a softmax with a sum of its own for each example",
    "Each example's outputs should add up to 1. In your code all examples' together do.",
    "Give the sum an axis, and keepdims=True.",
)
_BIAS_LAST = (
    "with the biases in the last column of Θ",
    "with the biases in column 0",
    "A row (1, 2, 3) and inputs (10, 100) should give z = 321. Your code has 213.",
    "Put the constant 1 before the activations, not after them.",
)
_IN_PLACE = "each gradient in the place where its parameter came in"


@picklable
class Examination:
    """What one network shows. The `untested` equations are neither passed nor failed."""

    def __init__(
        self,
        homeworks: Sequence[Homework],
        design: Design,
        keywords: Keywords,
        generator: np.random.Generator,
    ) -> None:
        examples = design.draw(max(6, min(len(design.classes), MOST_CLASSES)), generator)
        self.reading = reading = best_reading(homeworks, design, examples, keywords)
        self.homework, self.design = reading.homework, design
        self.rounds = (
            batches.play(reading, design, generator) if self.homework.style.batches else []
        )
        self.convention, of_cost = cost.settle(reading, self.rounds, keywords, design.copies)
        self.findings: list[Finding] = [of_cost] if of_cost else []
        self.notes: list[str] = []
        self.error: str | None = None
        self.untested = set(self._out_of_reach())

        stray = reading.gain / self.convention.factor
        stray, excused = 1.0 if near(stray, 1.0) or not stray else stray, False
        averaged: list[Fault] = []
        if design.batches:
            averaged, excused = batches.averaging(
                reading, self.rounds, self.convention, design, stray
            )
        self._add_one_example(1.0 if excused else stray, excused)
        self._add_averaging(averaged)
        if any(fault.form is gradients.FIXED_RIDGE for fault in reading.weights):
            self._set_aside("cost")  # it cannot be had without its penalty
        elif design.ridge:
            self._add_ridge(averaged, np.sign(reading.output.k) * (1.0 if excused else stray))
        if self.homework.layout.faulty:
            self.findings.append(self._layout())
        self.findings.sort(key=lambda finding: list(EQUATIONS).index(finding.equation))

    @property
    def ok(self) -> bool:
        return not self.findings and self.error is None

    @property
    def passed(self) -> list[str]:
        failed = {finding.equation for finding in self.findings}
        return [name for name in EQUATIONS if name not in failed | self.untested]

    def _out_of_reach(self) -> Iterator[str]:
        """The equations that the function does not have, or whose inputs nothing has shown."""
        reading, design = self.reading, self.design
        unexplained = any(fault.form is None for fault in reading.weights)
        vouched = reading.loss and reading.loss.forward.steps == reading.forward.steps
        unknown_cost = reading.stepped or (reading.unknown_pass and not reading.loss)
        hidden = [reading.forward.a[n] for n in range(2, len(design.sizes))]
        always_on = self.convention.activation == "relu" and all(a.all() for a in hidden)
        tested = {
            "forward": vouched or (reading.output.form and not unexplained),
            "recursion": hidden and not always_on and reading.output.site.observed.any(),
            "weight_gradient": not reading.unknown_pass,
            "averaging": design.batches,
            "ridge": design.ridge,
            "layout": not unexplained,
            "cost": reading.forward.answer.has_cost and not unknown_cost,
        }
        yield from (name for name in tested if not tested[name])
        if cost.only_measures(reading):
            self.notes.append(
                "The cost that you return is the squared error on another scale than your "
                f"gradients, which are those of {self.convention.formula(ridge=design.ridge)} with "
                "C = ½‖a − y‖². That will do to watch training, but not for a gradient check."
            )
            yield "cost"

    def _set_aside(self, equation: str) -> None:
        self.findings = [finding for finding in self.findings if finding.equation != equation]
        self.untested.add(equation)

    def _add(self, finding: Finding, *, unless: object = False) -> None:
        if unless:
            self.untested.add(finding.equation)
        else:
            self.findings.append(finding)

    def _add_one_example(self, stray: float, excused: bool) -> None:
        reading, output = self.reading, self.reading.output
        if reading.wrong_pass:
            self._add(reading.forward.finding(reading.textbook_steps))
        # A δ that cannot be explained is only at fault if what it was read from can be trusted.
        doubtful = reading.unknown_pass or any(fault.form is None for fault in reading.weights)
        if output.form is not deltas.RIGHT_OUTPUT or output.k < 0 or stray != 1:
            self._add(
                self._output_delta(stray), unless=doubtful and (not output.form or stray != 1)
            )
        for fault in reading.recursion:
            wrong_divisor = excused and fault.form is deltas.SCALED
            self._add(fault.finding(), unless=wrong_divisor or (doubtful and not fault.form))
        for fault in reading.weights:
            # A wrong a₀ in the forward pass shows in the bias gradient, and so may a wrong input.
            site, a0 = fault.site, [reading.forward.steps[n + 1].constant for n in fault.layers]
            follows = 1 not in a0 and site.fits(site.with_bias(a0[-1] * site.delta_by_weights))
            follows |= reading.unknown_pass and fault.layers == (1,) and not fault.id
            finding = fault.finding()
            if fault.form is gradients.FIXED_RIDGE:
                finding = finding._replace(equation="ridge", should="no ridge term where λ is 0")
            self._add(finding, unless=follows)
        if turned := reading.forward.answer.turned:
            # Square matrices show a transpose in their numbers, and the others in their shape.
            slip, style = SLIPS["outer_product_transposed"], self.homework.style
            same = [finding for finding in self.findings if finding.mistakes == (slip.id,)]
            self.findings = [finding for finding in self.findings if finding not in same]
            layers = tuple(sorted({*turned, *(n for finding in same for n in finding.layers)}))
            inputs, units = self.design.sizes[turned[0] - 1 : turned[0] + 1]
            shape = (units, inputs + (style.joined and self.homework.layout.biases))
            shape = shape[::-1] if style.name == "cs231n" else shape
            example = (
                f"The gradient of {style.matrix_name(turned[0])} should have shape {shape}. In "
                f"your code it has shape {shape[::-1]}."
            )
            words = slip.computes, gradients.OUTER, example, slip.advice
            self._add(Finding(slip.equation, layers, (slip.id,), *words))

    def _output_delta(self, stray: float) -> Finding:
        """`stray` is a factor in that δ which nothing else accounts for."""
        fault, site = self.reading.output, self.reading.output.site
        # The convention's factor is no part of δ, and neither is one that the averaging explains.
        scale = abs(fault.k) / stray if fault.form else self.convention.factor
        finding = fault._replace(site=replace(site, observed=site.observed / scale)).finding()
        if fault.id in [form.slip.id for form in deltas.WRONG_SLOPES]:
            # It has a name only if the recursion shares it.
            shared = fault.id in [other.id for other in self.reading.recursion]
            names = (fault.id if site.has_slope else "output_slope_extra",) * shared
            computes = finding.computes.replace("δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾)", "δ⁽ᴸ⁾ = (a − y)")
            finding = finding._replace(mistakes=names, computes=computes)
        if stray != 1:
            computes = f"{finding.computes}, times {np.copysign(stray, fault.k):.3g}"
            return finding._replace(mistakes=(), computes=computes)
        sign = SLIPS["output_sign"]
        if fault.form is deltas.RIGHT_OUTPUT:
            return finding._replace(mistakes=(sign.id,), computes=sign.computes, advice=sign.advice)
        if fault.k < 0:
            computes = f"{finding.computes}, with the sign reversed"
            return finding._replace(mistakes=(*finding.mistakes, sign.id), computes=computes)
        return finding

    def _add_averaging(self, faults: Sequence[Fault]) -> None:
        reading = self.reading
        mixed = any(step.unit == ACROSS_EXAMPLES for step in reading.forward.steps.values())
        if faults and batches.softmax_over_batch(self.rounds[0].plain, self.convention):
            self._add(Finding("forward", (len(self.design.sizes),), (), *_SOFTMAX_OVER_BATCH))
            mixed = True
        if mixed:  # the forward pass mixes the examples, so no batch can be judged
            self._set_aside("cost")
            self._set_aside("averaging")
            return
        unnamed = any(not f.mistakes and f.equation != "cost" for f in self.findings)
        for fault in faults:
            blurred = (unnamed and not fault.form) or (reading.stepped and not fault.id)
            self._add(fault.finding(), unless=blurred)

    def _add_ridge(self, averaged: Sequence[Fault], factor: float) -> None:
        reading, homework, penalty = self.reading, self.homework, self.convention.penalty
        faults = batches.ridge(self.rounds, penalty)
        if homework.layout.flipped and not all(fault.form for fault in faults):
            # The term may have been added after the flattening, and so be in its right place.
            mended = replace(reading, homework=replace(homework, layout=homework.layout.mended()))
            again = batches.ridge(
                batches.play(mended, self.design, np.random.default_rng(0)), penalty
            )
            faults = again if all(fault.form for fault in again) else faults
        rescaled = averaged and batches.on_the_other_scale(reading, self.rounds)
        for fault in faults:
            finding, shared = (
                fault.finding(),
                rescaled or batches.shares_factor(fault, factor, averaged),
            )
            if fault.form in gradients.RESCALED_WITH_BIASES:
                finding = finding._replace(
                    mistakes=("bias_penalised", "ridge_scale")[: 2 - bool(shared)]
                )
            explained = shared and finding.mistakes == ("ridge_scale",)
            self._add(finding, unless=explained or (reading.stepped and not fault.form))
            if "bias_penalised" in finding.mistakes and cost.charges(
                self.rounds, penalty, biases=True
            ):
                self._set_aside("cost")
                self.notes.append("The cost that you return penalises the biases too.")

    def _layout(self) -> Finding:
        fault, slip = self.homework.layout, SLIPS["unroll_order"]
        layers = fault.flipped or tuple(range(1, len(self.design.sizes)))
        name = self.homework.style.matrix_name(layers[0])
        if fault.bias_last:
            return Finding("layout", layers, (), *_BIAS_LAST)
        if fault.backwards:
            computes = "the gradients with the last layer first"
            example = f"The gradient of {name} should be the first. It is the last."
            advice = "The backward pass meets the layers in reverse. Turn them round at the end."
            return Finding("layout", layers, (), computes, _IN_PLACE, example, advice)
        read, written = ("rows", "columns") if fault.order == "C" else ("columns", "rows")
        computes = f"matrices that are rebuilt by {read}, but gradients flattened by {written}"
        example = f"The gradients of {name}[0, 1] and {name}[1, 0] are each in the wrong place."
        return Finding("layout", layers, (slip.id,), computes, _IN_PLACE, example, slip.advice)
