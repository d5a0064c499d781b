"""Decide what the homework means to compute: by the keywords, then its cost, then its style."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from microbp.diagnose.conventions import ACTIVATIONS, LOSSES, Convention, Wishes
from microbp.diagnose.forward import UNKNOWN, Forward, Step
from microbp.diagnose.matching import WITH_EPSILON, distance, near
from microbp.diagnose.sites import SHIFTS, shifted
from microbp.diagnose.styles import Style
from microbp.textbook.equations import Array


@dataclass(frozen=True)
class CostFit:
    """The returned cost of one example is `factor` times this loss, on this forward pass."""

    forward: Forward
    loss: str
    factor: float
    labels_shifted: bool

    @property
    def output(self) -> Step:
        return self.forward.steps[self.forward.top]

    @property
    def activation(self) -> str | None:
        units = {step.unit for step in list(self.forward.steps.values())[:-1]}
        return units.pop() if len(units) == 1 and units <= set(ACTIVATIONS) else None


def example_cost(a: Array, y: Array, loss: str, *, categorical: bool) -> Array:
    """C from the outputs. The closed form starts from z, which a faulty pass may not match."""
    if loss == "squared":
        terms = (a - y) ** 2 / 2
    else:
        terms = -y * np.log(a) - (0.0 if categorical else (1 - y) * np.log(1 - a))
    return np.asarray(terms.sum(axis=1))


def fit_cost(hidden_passes: Sequence[Forward], output: str) -> CostFit | None:
    """Find the forward pass and the loss that give the returned costs of the lone examples."""
    answers = hidden_passes[0].answers
    if answers[0].cost is None:
        return None
    costs = np.array([answer.cost for answer in answers], dtype=np.float64)
    y = np.vstack([answer.probe.Y for answer in answers])
    K = y.shape[1]
    targets = [y, *(shifted(y, by, wrap=wrap) for by, wrap in SHIFTS if K > 1)]
    for forward in _whole_passes(hidden_passes, output):
        a, unit = np.vstack(forward.a[forward.top]), forward.steps[forward.top].unit
        categorical = "softmax" in unit or (unit == UNKNOWN and output == "softmax")
        for loss in ("cross_entropy",) if unit == UNKNOWN else LOSSES.get(unit, LOSSES["sigmoid"]):
            for Y in targets:
                C = example_cost(a, Y, loss, categorical=categorical)
                for factor in (*_usual_factors(K), float(costs.sum() / C.sum())):
                    floor = 0.3 * min(abs(factor), 1)
                    if abs(factor) > 1e-4 and distance(costs, factor * C, floor) <= WITH_EPSILON:
                        return CostFit(forward, loss, factor, Y is not y)
    return None


def _usual_factors(outputs: int) -> tuple[float, ...]:
    """Those of J and of D, and of a mean over the outputs too, as in `np.mean((a - y) ** 2)`."""
    return 1.0, 2.0, 1 / outputs, 2 / outputs


def _whole_passes(hidden_passes: Sequence[Forward], output: str) -> Iterator[Forward]:
    for forward in hidden_passes:
        yield from (forward.then(Step(unit)) for unit in dict.fromkeys([output, *LOSSES]))
    for forward in hidden_passes:
        steps = [*forward.options([output, *LOSSES]), Step(UNKNOWN)]
        yield from map(forward.then, steps)


def default_output(wishes: Wishes, style: Style) -> str:
    if wishes.output is not None:
        return wishes.output
    return "linear" if (wishes.loss, style.output) == ("squared", "softmax") else style.output


def conventions(wishes: Wishes, fit: CostFit | None, style: Style) -> list[Convention]:
    """The networks that the homework may be for. There are two if its course uses two."""
    asked_loss = "cross_entropy" if wishes.loss == "deviance" else wishes.loss
    output = default_output(wishes, style)
    if (
        wishes.output is None
        and fit
        and (asked_loss or fit.loss) in LOSSES.get(fit.output.unit, ())
    ):
        output = fit.output.unit
    losses = [asked_loss, fit and fit.loss, style.loss, *LOSSES[output]]
    loss = next(name for name in losses if isinstance(name, str) and name in LOSSES[output])
    activation = wishes.activation or (fit.activation if fit else None)
    return [
        Convention(h, output, loss) for h in ([activation] if activation else style.activations)
    ]


def factor(wishes: Wishes, fit: CostFit | None, loss: str, gain: float | None) -> float:
    """The factor before C: 1 in J, 2 in D. `gain` is the one seen in the homework's output δ.

    Another usual factor in the cost is a convention too, unless the gradient goes without it.
    """
    if wishes.loss == "deviance":
        return 2.0
    if fit is None or fit.loss != loss:
        return 1.0
    if fit.factor not in _usual_factors(fit.forward.answers[0].probe.sizes[-1]):
        return 1.0
    if (fit.factor, loss) == (2, "cross_entropy"):
        return 1.0 if wishes.loss else 2.0
    return 1.0 if gain is not None and near(abs(gain), 1.0) else fit.factor
