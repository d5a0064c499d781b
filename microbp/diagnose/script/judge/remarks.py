"""The sentences of a verdict."""

import numpy as np

from microbp.diagnose.script.infer.computed import LOSS_WORDS
from microbp.diagnose.script.infer.losses import Loss
from microbp.diagnose.script.infer.parameters import Parameter
from microbp.diagnose.script.infer.training import Training
from microbp.diagnose.script.judge.comparison import Comparison, Fit, Outcome
from microbp.diagnose.script.run.tape import Record, cone, nearby, sources
from microbp.diagnose.script.verdict import Verdict


def loss_phrase(loss: Loss, names: dict[Record, str], text: list[str]) -> str:
    lines = sources(loss.output)[-1].site.lines
    if loss.terms:
        return " plus ".join(loss_phrase(term, names, text) for term in loss.terms)
    if loss.computed:
        line = next((n for n in reversed(lines) if LOSS_WORDS.search(text[n - 1])), lines[-1])
        name = names.get(loss.output, "")
        return (
            f"`{name}`, as line {line} computes it"
            if LOSS_WORDS.search(name)
            else f"the loss that line {line} computes"
        )
    name = next((names[x] for x in [loss.output, *nearby(loss.output, 2)] if x in names), "")
    line = next((n for n in reversed(lines) if "return" not in text[n - 1]), lines[-1])
    return f"the {loss.kind} of " + (f"`{name}`" if name else f"the output of line {line}")


def state_finding(verdict: Verdict, p: Parameter, o: Outcome, training: Training) -> None:
    """Put the entry of a parameter whose step is furthest off beside its true step."""
    given, true = o.given[p.positions], -o.scale * o.gradient[p.positions]
    k = int(np.argmax(np.nan_to_num(np.abs(given - true))))
    verdict.given, verdict.true = float(given[k]) + 0.0, float(true[k]) + 0.0
    entry = f"`{p.name}`" if p.size == 1 else f"an entry of `{p.name}`"
    if p.size == p.root.size > 1:
        entry = f"`{p.name}[{', '.join(map(str, np.unravel_index(k, p.root.shape)))}]`"
    digits = next((n for n in range(4, 12) if f"{given[k]:.{n - 1}g}" != f"{true[k]:.{n - 1}g}"), 4)
    aside = " before the optimiser rescales it" if o.move.adaptive else ""
    if np.any(o.move.parts.old) and not o.cause:
        aside = aside or " apart from momentum"
    verdict.finding = (
        f"In step {training.steps.index(o.step) + 1}, {entry} moves by "
        f"{verdict.given:.{digits}g}{aside}, "
        f"where the gradient asks for {verdict.true:.{digits}g}."
    )
    if not p.is_updated:
        verdict.finding = f"`{p.name}` is never updated. {verdict.finding}"
    elif p.grows:
        verdict.finding = (
            f"The update of `{p.name}` makes it larger: its step must be summed over the examples."
        )
        verdict.given = verdict.true = None
    elif o.scales.get(p, 0) < 0 and p.size > 1:
        verdict.finding += " That is uphill."


def remarks(
    comparison: Comparison, fit: Fit, computed: list[Loss], counts: set[int], starts: list[int]
) -> list[str]:
    """What is worth knowing about a right script."""
    found = []
    printed = [loss for loss in computed if loss.likely]
    descended = [loss for loss in printed if not comparison.fit(loss).wrong]
    for loss in descended[:1]:
        o = comparison.fit(loss).outcomes[0]
        ratios = [o.scale / rate for rate in comparison.rates]
        if not o.move.adaptive and not any(np.isclose(r, [0.5, 1, 2]).any() for r in ratios):
            for word, other, power in (("sum", "mean", 1), ("mean", "sum", -1)):
                if any(
                    np.isclose(r, k * n**power) for r in ratios for n in counts for k in (0.5, 1, 2)
                ):
                    found.append(
                        f"The loss on line {starts[loss.output.line]} is a {other}, and the "
                        f"steps follow the {word}. That only rescales the learning rate."
                    )
    if printed and not descended and len(printed[0].seeds) and not fit.loss.computed:
        found.append(
            f"The number that line {starts[printed[0].output.line]} computes is not the loss that "
            f"the steps descend, which is the {fit.loss.kind} of each step's examples."
        )
    if any(o.own_rates for o in fit.outcomes):
        found.append("The parameters have different learning rates.")
    if idle := [f"`{p.name}`" for p in comparison.parameters if p not in fit.right]:
        found.append(
            f"This loss gave {', '.join(idle[:8])} no gradient in any step, "
            "so nothing could be checked there."
        )
    return found


def of_rounding(unrounded: set[Record | None], training: Training) -> list[str]:
    """Rounding that the check left out, where it would have changed a step."""
    lines = [x.line for x in cone(training.old, lambda _: True) if x in unrounded]
    if not lines:
        return []
    return [
        f"The check leaves out rounding, as on line {min(lines)}. With it, a step that is smaller "
        "than the last digit is lost."
    ]


def warnings(
    comparison: Comparison, fit: Fit, implied: list[Loss], forward: set[Record]
) -> list[str]:
    """Why training cannot work, although the gradient is right."""
    found, training = [], comparison.training
    values = np.array([fit.loss.values[o.step] for o in fit.outcomes])
    same_examples = bool(implied) and implied[0].same_targets
    growth = 1.5 if same_examples else 1e3
    is_rising = values[0] > 0 and len(values) > 2 and (values[-2:] > growth * values[0]).all()
    if is_rising or not all(
        np.isfinite(o.given[o.move.touched]).all() or o.move.adaptive for o in fit.outcomes
    ):
        found.append(
            f"Training diverges: in {len(values)} steps the loss goes from {values[0]:.4g} to "
            f"{values[-1]:.4g}. Try a smaller learning rate."
        )
    step = training.steps[0]
    has_layers = any(
        x.kind in ("multiply", "matmul")
        and not training.aliases.isdisjoint(x.operands)
        and not step.live.isdisjoint(x.operands)
        for x in step.live & forward
    )
    first, last = fit.outcomes[0].move, fit.outcomes[-1].move
    weights = [p.positions for p in comparison.parameters if p.multiplies and p.is_updated]
    if has_layers and weights and len(fit.outcomes) > 1:
        at = np.concatenate(weights)
        alike = (
            np.unique(first.start[at]).size <= len(weights)
            and len(at) > 2 * np.unique(first.start[at]).size
        )
        _, counts = np.unique(last.start[at].round(12), return_counts=True)
        if alike and (counts > 1).all():
            found.append(
                "All the units of a layer start equal, so they receive equal steps and stay equal. "
                "Start the weights at small random numbers."
            )
    if not fit.right and not found:
        found.append("The gradient is 0 in every step, so training does not move.")
    return found
