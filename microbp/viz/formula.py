"""`Formula`: a piece of mathematics written twice, in Unicode and in LaTeX, with its brackets."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from microbp.viz import escape
from microbp.viz.numerals import DIGITS, Numbers, brief, lowered, number, raised

_GREEK = {"δ": r"\delta", "θ": r"\theta", "Θ": r"\Theta", "λ": r"\lambda"}


class Rank(IntEnum):
    """How tightly a formula holds together. A looser one needs brackets inside a tighter one."""

    RELATION = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


@dataclass(frozen=True)
class Formula:
    """Python's operators build larger formulas, and simplify nothing.

    >>> h = name("h")
    >>> (h * (1 - h)).text, (literal(-0.5) ** 2 / h).latex
    ('h · (1 − h)', '\\\\frac{(-0.5)^{2}}{h}')
    """

    text: str
    latex: str
    rank: Rank = Rank.ATOM
    numeric: bool = False  # made of numbers, between which a dot would be misread

    def bracketed(self, unless: Rank = Rank.ATOM) -> "Formula":
        """Add brackets, unless the formula holds at least as tightly as that rank."""
        if self.rank >= unless:
            return self
        return Formula(f"({self.text})", f"({self.latex})", numeric=self.numeric)

    def followed_by(self, text: str) -> "Formula":
        """The formula with some words straight after it."""
        return Formula(self.text + text, self.latex + words(text).latex)

    def terms(self) -> list[str]:
        """The text, cut where a line may best be broken."""
        return re.split(r" (?=[+=@] |· h′)", self.text)

    def __add__(self, other: "Formula | float") -> "Formula":
        return infix(self, "+", "+", other, Rank.SUM, regroups=True)

    def __sub__(self, other: "Formula | float") -> "Formula":
        return infix(self, "−", "-", other, Rank.SUM)

    def __rsub__(self, other: float) -> "Formula":
        return literal(other) - self

    def __mul__(self, other: "Formula | float") -> "Formula":
        other = as_formula(other)
        sign = ("×", r"\times") if self.numeric and other.numeric else ("·", r"\cdot")
        return infix(self, *sign, other, Rank.PRODUCT, regroups=True)

    def __truediv__(self, other: "Formula | float") -> "Formula":
        other = as_formula(other)
        flat = infix(self, "/", "/", other, Rank.PRODUCT)
        return Formula(
            flat.text, rf"\frac{{{self.latex}}}{{{other.latex}}}", flat.rank, flat.numeric
        )

    def __pow__(self, other: "Formula | float") -> "Formula":
        base, power = self.bracketed(), as_formula(other)
        whole = re.fullmatch("−?[0-9]+", power.text)
        text = base.text + (raised(power.text) if whole else f"^{power.bracketed().text}")
        latex = f"{{{base.latex}}}" if "^" in base.latex else base.latex
        return Formula(
            text, f"{latex}^{{{power.latex}}}", Rank.POWER, base.numeric and power.numeric
        )

    def __neg__(self) -> "Formula":
        inner = _after_a_sign(self, Rank.PRODUCT)
        return Formula(f"−{inner.text}", f"-{inner.latex}", Rank.PRODUCT, self.numeric)


ELLIPSIS = Formula("⋯", r"\cdots", numeric=True)


def infix(
    left: Formula, sign: str, latex: str, right: Formula | float, rank: Rank, regroups: bool = False
) -> Formula:
    """Join two formulas. If the operator `regroups`, a + (b + c) is written a + b + c."""
    left = left.bracketed(unless=rank)
    right = _after_a_sign(as_formula(right), rank if regroups else Rank(rank + 1))
    return Formula(
        f"{left.text} {sign} {right.text}",
        f"{left.latex} {latex} {right.latex}",
        rank,
        left.numeric and right.numeric,
    )


def _after_a_sign(formula: Formula, rank: Rank) -> Formula:
    return formula.bracketed(unless=Rank.ATOM if formula.text.startswith("−") else rank)


def as_formula(x: Formula | Numbers) -> Formula:
    """Return a formula as it is, and write a number as one."""
    return x if isinstance(x, Formula) else literal(x)


def literal(x: Numbers, digits: int = DIGITS) -> Formula:
    """A number, or the summary of an array."""
    if np.ndim(x):
        summary = brief(x, digits)
        return Formula(summary, words(summary).latex, numeric=True)
    text = number(float(x), digits)
    latex = text.replace("−", "-").replace("∞", r"\infty").replace("NaN", r"\mathrm{NaN}")
    latex = re.sub("e(.*)", r" \\times 10^{\1}", latex)
    rank = Rank.SUM if text.startswith("−") else Rank.PRODUCT if "e" in text else Rank.ATOM
    return Formula(text, latex, rank, numeric=True)


def words(text: str) -> Formula:
    """Text set as it stands."""
    return Formula(text, rf"\text{{{escape.latex(text)}}}")


def name(label: str) -> Formula:
    """A variable. A label such as "w*x" gets brackets, so that it reads as one thing."""
    if re.fullmatch("[A-Za-z]", label):
        return Formula(label, label)
    written = words(label)
    if re.fullmatch(r"[^\W\d]([\w′⁽⁾#]|,(?=[₀-₉]))*(\[[\w, ]*\])*", label):
        return written
    return Formula(f"({written.text})", f"({written.latex})")


def indexed(letter: str, *indices: int, layer: int | None = None) -> Formula:
    """A textbook symbol, such as θ₂₁⁽³⁾."""
    below = ("," if max(indices, default=0) > 9 else "").join(map(str, indices))
    text, latex = letter + lowered(below), _GREEK.get(letter, letter)
    if indices:
        latex += f"_{{{below}}}"
    if layer is not None:
        text, latex = text + raised(f"({layer})"), f"{latex}^{{({layer})}}"
    return Formula(text, latex)


def call(function: str, *arguments: Formula) -> Formula:
    """A function applied to its arguments."""
    head = {"h": "h", "h′": "h'"}.get(function) or rf"\text{{{escape.latex(function)}}}"
    return Formula(
        f"{function}({', '.join(argument.text for argument in arguments)})",
        f"{head}({', '.join(argument.latex for argument in arguments)})",
        numeric=all(argument.numeric for argument in arguments),
    )


def derivative(of: Formula, by: Formula, along_all_paths: bool = False) -> Formula:
    """A partial derivative with ∂, or a total one with d."""
    d, tex = ("d", r"\mathrm{d}") if along_all_paths else ("∂", r"\partial")
    latex = rf"\frac{{{tex} {of.latex}}}{{{tex} {by.latex}}}"
    return Formula(f"{d}{of.text}/{d}{by.text}", latex, Rank.POWER)


def total(terms: Iterable[Formula]) -> Formula:
    """The sum of one or more terms."""
    result, *others = terms
    for term in others:
        result = result + term
    return result


def equation(*given: Formula | None) -> Formula:
    """Join the sides by equals signs, leaving out None and any that repeats the side before."""
    sides = [side for side in given if side is not None]
    kept = [side for i, side in enumerate(sides) if i == 0 or side.text != sides[i - 1].text]
    text, latex = " = ".join(s.text for s in kept), " = ".join(s.latex for s in kept)
    return Formula(text, latex, Rank.RELATION)
