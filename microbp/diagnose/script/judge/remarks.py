"""The sentences of a verdict."""

import numpy as np

from microbp.diagnose.script.infer.losses import Loss
from microbp.diagnose.script.infer.parameters import Parameter
from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.judge.blame import updates_of
from microbp.diagnose.script.judge.comparison import Comparison, Fit, Outcome
from microbp.diagnose.script.run.tape import Record, cone, descendants, in_order, nearby, sources
from microbp.diagnose.wording import entry, number, quoted


def loss_phrase(reading: Reading, loss: Loss) -> str:
    names, x = reading.watch.names, loss.output
    if loss.terms:
        return " plus ".join(loss_phrase(reading, term) for term in loss.terms)
    if loss.computed:
        near = [y for y in reading.training.records if x.number <= y.number < x.number + 6]
        name = next((names[y] for y in [x, *in_order(descendants(near, {x}))] if y in names), "")
        line = reading.starts[x.line]
        return f"`{name}`, as line {line} computes it" if name else f"the loss on line {line}"
    name = next((names[y] for y in [x, *nearby(x, 2)] if y in names), "")
    line = sources(x)[-1].site.lines[0]
    return f"the {loss.kind} of " + (f"`{name}`" if name else f"the output of line {line}")


def finding(reading: Reading, p: Parameter, o: Outcome) -> str:
    """Put the entry of a parameter whose step is furthest off beside its true step."""
    if not p.is_updated:
        return f"The forward pass uses `{p.name}`, but no line changes it."
    line = reading.lines(updates_of(reading, o, [p]))[0]
    if p.grows:
        return f"Line {line} makes `{p.name}` larger: its step must be summed over the examples."
    given, true = o.given[p.positions], -o.scale * o.gradient[p.positions]
    k = int(np.argmax(np.nan_to_num(np.abs(given - true))))
    name = entry(p.name, p.root.shape if p.size == p.root.size else None if p.size > 1 else (), k)
    if not reading.trains:
        has, needs = number(-given[k], -true[k]), number(-true[k], -given[k])
        return f"Line {line} gives {name} the gradient {has}, where it should be {needs}."
    aside = " apart from momentum" * bool(np.any(o.move.parts.old) and not o.cause)
    aside = " before the optimiser rescales it" if o.move.rescaled[p.positions].any() else aside
    moved, asked = number(given[k], true[k]), number(true[k], given[k])
    return (
        f"This shows in step {reading.training.steps.index(o.step) + 1}, where line {line} moves "
        f"{name} by {moved}{aside}. The gradient asks for {asked}."
    )


def too_new(reading: Reading, update: Record) -> str:
    new, old = np.broadcast_arrays(update.value, reading.training.old[update].value)
    k = int(np.argmax(np.abs(new - old)))
    at = np.ravel(reading.training.positions[update])[k]
    p = next(p for p in reading.parameters if at in p.positions or at < 0)
    name = entry(p.name, new.shape if p.size == new.size else None, k)
    return (
        f"Here {name} is already {number(new.flat[k], old.flat[k])}, since line {update.line} has "
        f"updated it. The forward pass used {number(old.flat[k], new.flat[k])}."
    )


def remarks(comparison: Comparison, fit: Fit) -> list[str]:
    """What is worth knowing about a right script."""
    reading, found = comparison.reading, []
    own = [loss for loss in reading.computed if loss.is_own]
    descended = [loss for loss in own if not comparison.fit(loss).wrong]
    for loss in descended[:1]:
        o = comparison.fit(loss).outcomes[0]
        ratios = np.outer([o.scale / rate for rate in comparison.rates], [0.5, 1, 2])
        for word, other, power in (("sum", "mean", 1), ("mean", "sum", -1)):
            is_off = any(np.isclose(ratios, float(n) ** power).any() for n in reading.counts)
            if is_off and not (o.move.rescaled.any() or np.isclose(ratios, 1).any()):
                found.append(
                    f"The loss on line {reading.starts[loss.output.line]} is a {other}, and the "
                    f"steps follow the {word}. That only rescales the learning rate."
                )
    if own and not descended and not fit.loss.computed:
        found.append(
            f"The steps do not descend {loss_phrase(reading, own[0])}. They descend the "
            f"{fit.loss.kind} of each step's examples, so that was taken in its place."
        )
    if any(o.own_rates for o in fit.outcomes):
        found.append("The parameters have different learning rates.")
    if lines := [x.line for x in cone(reading.training.old, bool) if x in reading.watch.unrounded]:
        found.append(
            f"The check leaves out rounding, as on line {min(lines)}. With it, a step that is "
            "smaller than the last digit is lost."
        )
    return found


def warnings(reading: Reading, fit: Fit, losses: list[float]) -> list[str]:
    """Why training cannot work, although the gradient is right. `losses` are of one batch."""
    training, found = reading.training, []
    values = np.array(losses or [fit.loss.values[o.step] for o in fit.outcomes])
    is_rising = values[0] > 0 and (values[-2:] > (1.5 if losses else 1e3) * values[0]).all()
    if (is_rising and len(values) > 2) or not all(np.isfinite(x.value).all() for x in training.old):
        found.append(
            f"Training diverges: in {len(values)} steps the loss goes from {number(values[0])} to "
            f"{number(values[-1])}. Try a smaller learning rate."
        )
    weights = [p for p in reading.parameters if p.multiplies and p.is_updated]
    step = training.steps[0]
    products = (x for x in step.live & reading.forward if x.kind in ("multiply", "matmul"))
    has_layers = any(training.aliases & {*x.parents} and step.live & {*x.parents} for x in products)
    if has_layers and weights and len(fit.outcomes) > 1:
        at = np.concatenate([p.positions for p in weights])
        kinds = np.unique(fit.outcomes[0].move.start[at]).size
        _, counts = np.unique(fit.outcomes[-1].move.start[at].round(12), return_counts=True)
        if kinds <= len(weights) and len(at) > 2 * kinds and (counts > 1).all():
            found.append(
                "All the units of a layer start equal, so they receive equal steps and stay equal. "
                "Start the weights at small random numbers."
            )
    for loss in reading.implied[:1]:
        y, a = max(np.concatenate(loss.targets), key=abs), loss.output
        is_squashed = any(x.kind in ("tanh", "exp", "sigmoid") for x in nearby(a, 3))
        if abs(y) > 1.01 and is_squashed and sources(a)[-1].kind in ("tanh", "divide", "sigmoid"):
            found.append(
                f"The output is squashed to a size below 1, so it cannot reach a target of "
                f"{number(y)}. Scale the targets, or leave out the last activation."
            )
    stuck = [p.name for p in weights if p not in fit.right and (p.size > 1 or not fit.right)]
    if len(losses) > 2 and losses[-1] > 1e-6 and not fit.outcomes[-1].right:
        stuck = [p.name for p in weights]
    if stuck and not found:
        found.append(
            f"The gradient of {quoted(stuck)} is 0 from the start, or soon after: units are dead "
            "or saturated. Scale the inputs, and try small random weights and a smaller rate."
        )
    return found
