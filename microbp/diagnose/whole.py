"""Compare whole answers with the closed form: the last word before anything is called right."""

from dataclasses import replace
from itertools import cycle, product

import numpy as np

from microbp.diagnose.conventions import (
    ACTIVATIONS,
    HALF,
    LOSSES,
    WHOLE,
    Convention,
)
from microbp.diagnose.examination import Verdict
from microbp.diagnose.findings import listing
from microbp.diagnose.matching import WITH_EPSILON, distance
from microbp.diagnose.probes import Answer, Bench, Probe
from microbp.textbook import Run
from microbp.textbook.equations import squared_weights, weight_gradient

_LOSS_NAMES = {"cross_entropy": "cross-entropy", "squared": "squared error"}


def whole_probes(bench: Bench, generator: np.random.Generator) -> list[Probe]:
    """Probes that hold every label between them, and in which everything happens at once."""
    sizes = bench.batches or (1,) * min(len(bench.classes), 4)
    probes = [bench.draw(m, generator, turn) for turn, m in enumerate(sizes)]
    ridges = cycle((0.3, 5.0) if bench.ridge else (0.0,))
    return [replace(probe, ridge=ridge) for probe, ridge in zip(probes, ridges, strict=False)]


def agrees(answer: Answer, convention: Convention) -> bool:
    """Whether the gradients, and the cost if there is one, are the closed form's."""
    probe, run = answer.probe, convention.run(answer.probe)
    cost = convention.of_costs(probe.m) * probe.m * run.cost
    cost += convention.penalty.of_squares(probe) * squared_weights(probe.thetas)
    if answer.cost is not None and abs(answer.cost - cost) > WITH_EPSILON * max(cost, 0.3):
        return False
    return _gradients_agree(answer, convention, run)


def _gradients_agree(answer: Answer, convention: Convention, run: Run) -> bool:
    rights = convention.gradients(run, answer.probe)
    for layer, (observed, right) in enumerate(zip(answer.gradients, rights, strict=True), start=1):
        # Examples can cancel in the gradient, but their rounding errors do not.
        magnitudes = weight_gradient(np.abs(run.delta[layer + 1]), np.abs(run.a[layer]))
        floor = convention.of_costs(answer.probe.m) * float(magnitudes.max())
        if not distance(observed, right, floor) <= WITH_EPSILON:
            return False
    return not answer.turned


def other_reading(verdict: Verdict, answer: Answer) -> str | None:
    """Say so if the gradients that failed are exactly right for some other network or scale."""
    meant, style = verdict.convention, verdict.homework.style
    scales = [(1.0, True, penalty) for penalty in style.penalties]
    scales = [(meant.factor, meant.mean, meant.penalty), *scales, (2.0, True, WHOLE)]
    scales += [(1.0, False, HALF)]
    if _gradients_agree(answer, meant, meant.run(answer.probe)):
        return None
    for activation, output in product(dict.fromkeys([meant.activation, *ACTIVATIONS]), LOSSES):
        for loss in LOSSES[output]:
            run = Convention(activation, output, loss).run(answer.probe)
            for scale in scales:
                other = Convention(activation, output, loss, *scale)
                if _gradients_agree(answer, other, run):
                    return _offer(other, verdict)
    return None


def _offer(other: Convention, verdict: Verdict) -> str:
    meant, style = verdict.convention, verdict.homework.style
    deviance = (other.factor, other.loss) == (2, "cross_entropy")
    keywords = {
        "activation": other.activation if other.activation != meant.activation else None,
        "output": other.output if other.output != meant.output else None,
        "loss": "deviance" if deviance else other.loss,
    }
    if other.loss == meant.loss and (other.factor == meant.factor or other.loss == "squared"):
        del keywords["loss"]
    passed = ", ".join(f'{name}="{value}"' for name, value in keywords.items() if value)
    scale = other.formula(batches=style.batches, ridge=verdict.bench.ridge)
    rescaled = scale != meant.formula(batches=style.batches, ridge=verdict.bench.ridge)
    what = [f"{other.activation} units"] * (other.activation != meant.activation)
    what += [f"a {other.output} output"] * (other.output != meant.output)
    what += [_LOSS_NAMES[other.loss]] * (other.loss != meant.loss)
    what += [f"{'the deviance' if deviance else 'the objective'} {scale}"] * rescaled
    remedies = [f"pass {passed}"] * bool(passed)
    remedies += ["return that as your cost"] * (rescaled and not deviance)
    return (
        f"Another reading: your gradients are exactly right for {listing(what)}. "
        f"If you meant that, {' and '.join(remedies)}."
    )
