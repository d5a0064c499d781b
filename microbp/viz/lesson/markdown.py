"""Write a lesson as a Markdown handout. Its formulas are Unicode, so it needs no maths plug-in."""

from microbp.viz import escape
from microbp.viz.formula import Formula
from microbp.viz.lesson.handout import listed, sections
from microbp.viz.lesson.steps import Derivation, Table


def markdown(derivation: Derivation) -> str:
    """A heading for each pass, and a numbered one for each step."""
    blocks = [f"# {escape.markdown(derivation.title)}", derivation.rounding]
    for number, step, opens_phase, _ in sections(derivation):
        if opens_phase:
            blocks.append(f"## {step.phase}")
        lines = (f"- *{_cell(caption)}:* {_cell(formula)}" for caption, formula in step.lines)
        blocks += [
            f"### {number}. {escape.markdown(step.title)}",
            escape.markdown(step.note),
            "\n".join(lines),
            *map(_table, step.tables),
            f"> {escape.markdown(step.moral)}" if step.moral else "",
        ]
    if derivation.worksheet:
        answers = (f"- Step {n}: {_cell(listed(x))}" for n, x in derivation.answers())
        blocks += ["## Answers", "\n".join(answers)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cell(cell: str | Formula) -> str:
    return escape.markdown(cell if isinstance(cell, str) else cell.text)


def _table(table: Table) -> str:
    head, *rows = ("| " + " | ".join(map(_cell, row)) + " |" for row in [table.head, *table.rows])
    return "\n".join([head, "|---" * len(table.head) + "|", *rows])
