"""A finding: one fault, in the words in which the learner is told of it."""

from collections.abc import Sequence
from dataclasses import dataclass

# The equations in the order in which they are listed, each with its name in a sentence.
EQUATIONS = {
    "forward": "forward pass",
    "output_delta": "output δ",
    "recursion": "recursion",
    "weight_gradient": "weight gradient",
    "averaging": "averaging",
    "ridge": "ridge term",
    "layout": "layout",
    "cost": "cost",
}
# These concern a matrix Θ⁽ℓ⁾, and their layers are its ℓ. The others concern a layer of units.
OF_MATRICES = ("weight_gradient", "averaging", "ridge", "layout")


@dataclass(frozen=True)
class Finding:
    equation: str
    layers: tuple[int, ...]
    mistakes: tuple[str, ...]
    computes: str
    should: str
    example: str
    advice: str


def number(x: float, beside: float | None = None) -> str:
    """Three digits, or as many as it takes to tell `x` from the number it stands `beside`."""
    x = 0.0 if abs(x) < 1e-14 else x
    digits = 3
    while beside is not None and digits < 15 and f"{x:.{digits}g}" == f"{beside:.{digits}g}":
        digits += 1
    return f"{x:.{digits}g}".replace("-", "−", int(x < 0))


def listing(items: Sequence[object]) -> str:
    """'a', 'a and b', 'a, b and c'."""
    words = [str(item) for item in items]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)
