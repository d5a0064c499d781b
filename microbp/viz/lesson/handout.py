"""What a handout says of each step, in Markdown and in LaTeX alike."""

from collections.abc import Iterator
from dataclasses import replace

from microbp.viz.formula import ELLIPSIS, Formula, Rank, equation
from microbp.viz.lesson.steps import Derivation, Line, Placed

_BLANK = Formula("…………", r"\underline{\hspace{7em}}")
_MOST_USED = 12  # steps that are named, past which the list helps nobody


def sections(derivation: Derivation) -> Iterator[Placed]:
    """The steps, with all that is to be printed in their notes, lines, tables and morals."""
    for placed in derivation.placed():
        step, uses = placed.step, placed.uses(placed.step.givens)
        if 0 < len(uses) <= _MOST_USED:
            used = f"Uses step{'s' * (len(uses) > 1)} {', '.join(map(str, uses))}."
            step = replace(step, note=f"{step.note} {used}".strip())
        if derivation.worksheet and (step.questions or step.sums_up):
            # A number that an earlier step asks for is the learner's to bring.
            blanks = [("Find", equation(question.symbol, _BLANK)) for question in step.questions]
            step = replace(step, lines=[*_given(derivation, placed), *blanks], tables=[], moral="")
        else:
            dots = [("Left out", equation(*x[:2])) for x in step.givens if x.symbol is ELLIPSIS]
            step = replace(step, lines=[*dots, *step.lines])
        yield placed._replace(step=replace(step, lines=[*step.rules, *step.lines]))


def _given(derivation: Derivation, placed: Placed) -> list[Line]:
    known = [
        equation(given.symbol, given.value)
        for given in placed.step.givens
        if not (derivation.asks_at(placed.source(given)) or placed.step.sums_up)
    ]
    return [("Given", listed(known))] if known else []


def listed(formulas: list[Formula]) -> Formula:
    """Several short equations on a line, which may break between them."""
    latex = r";\quad\allowbreak ".join(f"{{{formula.latex}}}" for formula in formulas)
    return Formula("; ".join(formula.text for formula in formulas), latex, Rank.RELATION)
