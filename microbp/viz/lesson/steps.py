"""What a lesson is made of, before it is written as HTML, Markdown or LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from microbp.viz.formula import Formula

Phase = Literal["Forward pass", "Reverse pass"]
RULE, NUMBERS, SO_FAR = "Rule", "With numbers", "Adjoint so far"


@dataclass
class Table:
    """A cell is words or a formula. The `current` row is the one that the step is about."""

    head: list[str | Formula]
    rows: list[list[str | Formula]]
    current: int | None = None


@dataclass
class Step:
    """One screen of the lesson, and one numbered section of a handout.

    The last three fields name elements of the picture by their ids: those to light during this
    step, and the text and the fill that others take from this step on.
    """

    phase: Phase
    title: str
    note: str
    lines: list[tuple[str, Formula]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    moral: str = ""
    lit: list[str] = field(default_factory=list)
    writes: dict[str, str] = field(default_factory=dict)
    fills: dict[str, str] = field(default_factory=dict)


@dataclass
class Derivation:
    """A whole lesson. Its words are plain text, which each format escapes for itself."""

    title: str
    steps: list[Step]

    def numbered(self) -> Iterator[tuple[int, Step, bool]]:
        """Each step with its number, and whether it is the first of its pass."""
        for i, step in enumerate(self.steps):
            yield i + 1, step, i == 0 or step.phase != self.steps[i - 1].phase
