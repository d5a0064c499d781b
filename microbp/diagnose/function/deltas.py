"""The two equations for δ, and the numbers that each slip in them gives. A row is an example.

The first form that reproduces a function's numbers is named, so the plainer slips come first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.function.conventions import (
    ACTIVATIONS,
    output_delta,
    shifted_targets,
    slope_from_a,
)
from microbp.diagnose.function.matching import Form, Free, Site, forms
from microbp.diagnose.wording import number
from microbp.textbook.equations import Array, slope

_SLOPES = {"tanh": "1 − a²", "relu": "1 where z > 0 and else 0", "linear": "1"}


@picklable
@dataclass(frozen=True, eq=False)
class Output(Site):
    equation, advice = "output_delta", "Work out ∂C/∂z for one output by hand."

    z: Array
    a: Array
    y: Array
    h: str
    loss: str

    @property
    def has_slope(self) -> bool:
        return self.loss == "squared" and self.h != "linear"

    @property
    def incoming(self) -> Array:
        return self.a - self.y

    def right(self) -> Array:
        return output_delta(self.a, self.y, self.h, self.loss)

    def words(self, entry: tuple[int, ...]) -> tuple[str, str]:
        times = f"⊙ ({_SLOPES[self.h]})" if self.h in _SLOPES else "⊙ a(1 − a)"
        times = "times the Jacobian of softmax" if self.h == "softmax" else times
        return (
            f"δ⁽ᴸ⁾ = (a − y) {times}" if self.has_slope else "δ⁽ᴸ⁾ = a − y",
            f"Output {entry[1] + 1} has a = {number(self.a[entry])} and y = {self.y[entry]:g}, "
            "so δ",
        )


@picklable
@dataclass(frozen=True, eq=False)
class Hidden(Site):
    equation = "recursion"
    advice = "Check which layer each of Θ, δ and z is taken from, and the range of the sum."

    theta: Array  # from this layer to the next
    gradients: Array  # the function's own, for `theta`
    next_delta: Array
    z: Array
    a: Array
    h: str
    slope: Array

    @property
    def incoming(self) -> Array:
        return self.next_delta @ self.theta[:, 1:]

    def right(self) -> Array:
        return self.incoming * self.slope

    def words(self, entry: tuple[int, ...]) -> tuple[str, str]:
        return (
            f"δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ h′(z), where h′(z) = {_SLOPES.get(self.h, 'a(1 − a)')}",
            f"In layer {self.layer}, unit {entry[1] + 1} has z = {number(self.z[entry])}, h′(z) = "
            f"{number(self.slope[entry])} and Θ̃ᵀδ = {number(self.incoming[entry])}, so δ",
        )


def _with_slope(formula: Callable[[Array, str], Array], of: str, h: str, s: Any) -> Any:
    """The incoming error times a formula for the slope, put to `of`, which is "z" or "a"."""
    return s.incoming * formula(getattr(s, of), h or (s.h if s.h in ACTIVATIONS else "sigmoid"))


def _last_entry_dropped(s: Hidden, of_constant: Callable[[Array, str], Array]) -> Array:
    slopes = np.hstack([of_constant(np.ones((len(s.a), 1)), s.h), s.slope])
    return np.asarray((s.next_delta @ s.theta) * slopes)[:, :-1]


def _shifted_labels(which: int, s: Output) -> Array | None:
    shifted = shifted_targets(s.y)
    return output_delta(s.a, shifted[which], s.h, s.loss) if shifted else None


# One faulty slope function spoils the recursion, and may spoil the output δ as well.
WRONG_SLOPES = [
    *forms("slope_of_activation", partial(_with_slope, slope, "a", "")),
    *forms(
        "slope_formula_on_z", *(partial(_with_slope, slope_from_a, "z", h) for h in ("", "sigmoid"))
    ),
    *forms(
        "slope_of_other_activation", *(partial(_with_slope, slope, "z", h) for h in ACTIVATIONS)
    ),
    *forms(
        "slope_of_other_activation",
        *(partial(_with_slope, slope_from_a, "a", h) for h in ACTIVATIONS),
    ),
]
STEPPED = forms(
    "updated_before_propagating",
    lambda s: Free(-(s.next_delta**2).sum(axis=1, keepdims=True) * s.a * s.slope, s.right()),
    lambda s: Free(
        -np.einsum("ij,ijk->ik", s.next_delta, s.gradients[..., 1:]) * s.slope, s.right()
    ),
)
(SCALED,) = forms(
    "the right δ times {k}", lambda s: Free(s.right()), advice="Look for a stray factor."
)
RECURSION = [
    *forms("slope_missing", lambda s: s.incoming),
    *WRONG_SLOPES,
    *forms(
        "wrong_column_dropped",
        lambda s: s.next_delta @ s.theta[:, :-1] * s.slope,
        lambda s: _last_entry_dropped(s, slope_from_a),
        lambda s: _last_entry_dropped(s, slope),
    ),
    *forms(
        "transpose_missing",
        lambda s: (
            s.next_delta @ s.theta[:, 1:].T * s.slope if len(s.theta) == s.a.shape[1] else None
        ),
    ),
    *STEPPED,
    *forms("δ = 0", lambda s: 0 * s.z, advice="Does the backward loop reach this layer?"),
    SCALED,
    *forms("δ⁽ℓ⁾ = (Θ̃ᵀδ⁽ℓ⁺¹⁾) ⊙ a, with a where its slope belongs", lambda s: s.incoming * s.a),
    *forms("δ⁽ℓ⁾ = Θ̃ᵀδ⁽ℓ⁺¹⁾ + h′(z), with + where ⊙ belongs", lambda s: s.incoming + s.slope),
]


def _times_any_factor(form: Form) -> Form:
    return form._replace(predict=lambda s: None if (d := form.predict(s)) is None else Free(d))


# The factor in the output δ is judged later, when batches have shown whose it is.
_OUTPUT = [
    *forms("the right δ", Output.right, advice="Look for a stray factor."),
    *forms(
        "output_slope_extra",
        lambda s: None if s.loss == "squared" else s.incoming * s.a * (1 - s.a),
        lambda s: None if s.loss == "squared" else s.incoming * slope(s.z, "sigmoid"),
        lambda s: output_delta(s.a, s.y, s.h, "squared") if s.h == "softmax" else None,
    ),
    *forms("output_slope_missing", lambda s: s.incoming),
    *forms("labels_shifted", *(partial(_shifted_labels, which) for which in range(4))),
    *forms(
        "softmax_diagonal_only",
        lambda s: -s.y * (1 - s.a) if s.h == "softmax" else None,
    ),
    *WRONG_SLOPES,
    *forms(
        "δ⁽ᴸ⁾ = z − y",
        lambda s: s.z - s.y,
        advice="Either z stands where a belongs, or the output layer has lost its activation.",
    ),
    *forms(
        "δ⁽ᴸ⁾ = ∂C/∂a",
        lambda s: s.incoming / (s.a * (1 - s.a)),
        lambda s: -s.y / s.a,
        advice="δ is the derivative by z, so one more step of the chain rule is needed.",
    ),
]
RIGHT_OUTPUT, *OUTPUT = map(_times_any_factor, _OUTPUT)
