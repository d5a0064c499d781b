"""What a lesson is made of, before it is written as HTML, Markdown or LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from microbp.viz.formula import Formula, equation, literal
from microbp.viz.numerals import Numbers

FORWARD, GRADIENTS = "Forward pass", "Gradients"
RULE, NUMBERS, SO_FAR = "Rule", "With numbers", "Adjoint so far"

ASKED_DIGITS = 3  # that must be right in an answer

Line = tuple[str, Formula]  # a caption and what it heads


@dataclass
class Table:
    """A cell is words or a formula. The `current` row is the one that the step is about."""

    head: list[str | Formula]
    rows: list[list[str | Formula]]
    current: int | None = None


class Given(NamedTuple):
    """A number that a step starts from, and the part as which an earlier step found it."""

    symbol: Formula
    value: Formula
    part: str = ""


@dataclass
class Question:
    """A result for the learner to type."""

    symbol: Formula
    answer: Numbers
    by_hand: list[Numbers]  # what the rounded figures give, which is right too
    slips: list[tuple[Numbers, str]]  # wrong answers, and what explains each
    noise: Numbers = 0.0  # what a computer may give in place of an answer of 0


class Entry(NamedTuple):
    """A cell of a step's table, to be worked out for the reader who asks for it."""

    row: int
    column: int
    name: str  # in the page's address
    line: Line
    givens: list[Given]
    questions: list[Question]
    lit: list[str]


@dataclass
class Step:
    """One screen of the lesson, and one numbered section of a handout.

    The note, the rules and the givens set the task. The lines, the tables and the moral hold its
    result, and are withheld from a learner who practises.

    The last five fields name parts of the picture by their ids: those to light during this step
    (its subject first), the text and the fill that others take from this step on, and yet others
    that lead to this step.
    """

    phase: str
    title: str
    note: str
    rules: list[Line] = field(default_factory=list)
    givens: list[Given] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    moral: str = ""
    digits: int = 0  # of its givens, where its arithmetic needs more than the lesson's
    sums_up: bool = False  # it only repeats the results of its givens
    lit: list[str] = field(default_factory=list)
    writes: dict[str, str] = field(default_factory=dict)
    fills: dict[str, str] = field(default_factory=dict)
    owns: list[str] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)


class Placed(NamedTuple):
    """A step in its lesson."""

    number: int
    step: Step
    opens_phase: bool
    found: dict[str, int]  # by part, the number of the earlier step that found it

    def source(self, given: Given) -> int:
        """The number of the step that found a given, or else 0."""
        return self.found.get(given.part, 0)

    def uses(self, givens: list[Given]) -> list[int]:
        """The steps that found these givens."""
        return sorted(set(map(self.source, givens)) - {0})


@dataclass
class Derivation:
    """A whole lesson. Its words are plain text, which each format escapes for itself."""

    title: str
    steps: list[Step]
    digits: int
    worksheet: bool

    @property
    def rounding(self) -> str:
        """What a reader with a calculator needs to know."""
        return (
            f"Figures are rounded to {self.digits} significant digits, or more where a step needs "
            "them. Each is computed from unrounded ones, so a calculator may differ in the last "
            "digit. log is the natural logarithm, and angles are in radians."
        )

    def placed(self) -> Iterator[Placed]:
        """Each step with its number, and with the steps that it uses."""
        found: dict[str, int] = {}
        for i, step in enumerate(self.steps):
            opens = i == 0 or step.phase != self.steps[i - 1].phase
            givens = [*step.givens, *(x for entry in step.entries.values() for x in entry.givens)]
            known = {x.part: found[x.part] for x in givens if x.part in found}
            yield Placed(i + 1, step, opens, known)
            found |= dict.fromkeys([*step.writes, *step.owns], i + 1)

    def answers(self) -> Iterator[tuple[int, list[Formula]]]:
        """The end of a worksheet: each step that asks, with the digits that later ones need."""
        digits = [self.digits] * (len(self.steps) + 1)
        for placed in self.placed():
            for used in placed.uses(placed.step.givens):
                digits[used] = max(digits[used], placed.step.digits)
        for number, step in enumerate(self.steps, start=1):
            if asked := step.questions:
                yield number, [equation(q.symbol, literal(q.answer, digits[number])) for q in asked]

    def asks_at(self, number: int) -> bool:
        """Whether there is a step of this number, and it asks for its result."""
        return number > 0 and bool(self.steps[number - 1].questions)
