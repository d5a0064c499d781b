"""The steps of a lesson as HTML. Whatever gives a result away has the class `result`."""

from html import escape

import numpy as np

from microbp.viz.formula import ELLIPSIS, Formula, equation, literal
from microbp.viz.lesson.steps import Derivation, Given, Line, Placed, Step, Table

_HINT = (
    '<p class="aside note hint">Click or tap any number in the picture, or any “?”, to go to its '
    "step. Switch on Practise to work out each result yourself.</p>"
)
_MOST_COLUMNS = 3  # of numbers side by side; a wider table is cut into several


def section(derivation: Derivation, placed: Placed) -> str:
    """One step."""
    number, step = placed.number, placed.step
    kinds = ["step", *["task"] * (number > 1 and bool(step.lines or step.tables))]
    kinds += ["asks"] * bool(step.questions) + ["sums-up"] * step.sums_up
    entries = (
        f'<dl class="result entry" data-part="{part}">{_lines([entry.line])}</dl>'
        for part, entry in step.entries.items()
    )
    pieces = [
        f'<section class="{" ".join(kinds)}" id="step-{number}">',
        f'<p class="phase">Step {number} · {step.phase}</p>',
        f'<h2 tabindex="-1">{escape(step.title)}</h2>',
        _headline(step, derivation.digits),
        f'<p class="note">{escape(step.note)}</p>' if step.note else "",
        f'<p class="aside note">{derivation.rounding}</p>{_HINT}' if number == 1 else "",
        f'<div class="lines"><dl>{_lines(step.rules)}</dl>' if step.rules else "",
        f'<dl class="result worked">{_lines(step.lines)}</dl>' if step.lines else "",
        *entries,
        "</div>" if step.rules else "",
        *(_table(table, step) for table in step.tables),
        _givens(derivation, placed, step.givens),
        *(_givens(derivation, placed, x.givens, part) for part, x in step.entries.items()),
        _blanks(step) if "task" in kinds else "",
        f'<p class="result moral">{escape(step.moral)}</p>' if step.moral else "",
        "</section>",
    ]
    return "\n".join(filter(None, pieces))


def answers(derivation: Derivation) -> str:
    """The end of a worksheet."""
    return "".join(
        f"<dt>Step {number}</dt><dd>{'; '.join(_block(x.text) for x in found)}</dd>"
        for number, found in derivation.answers()
    )


def _lines(lines: list[Line]) -> str:
    captions = ["", *(caption for caption, _ in lines)]
    return "".join(
        f"<dt>{escape(caption)}</dt>" * (caption != above) + f"<dd>{_formula(formula)}</dd>"
        for (caption, formula), above in zip(lines, captions, strict=False)
    )


def _formula(formula: Formula) -> str:
    """Each term is a block, so that a long formula breaks between terms and not inside one."""
    return " ".join(map(_block, formula.terms()))


def _block(text: str) -> str:
    return f"<span>{escape(text)}</span>"


def _headline(step: Step, digits: int) -> str:
    """The result alone, for a screen on which the working runs past the edge."""
    found = [equation(x.symbol, literal(x.answer, digits)).text for x in step.questions]
    if not found and step.lines and len(sides := step.lines[-1][1].text.split(" = ")) > 1:
        found = [f"{sides[0]} = {sides[-1]}"]
    return f'<p class="result headline">{"; ".join(map(_block, found))}</p>' if found else ""


def _givens(derivation: Derivation, placed: Placed, givens: list[Given], part: str = "") -> str:
    """What a step or one of its cells starts from. A number leads to the step that found it."""
    items = []
    for given in givens:
        source = placed.source(given)
        kind = "found" if derivation.asks_at(source) else "known"
        value = f'<span class="{kind}"> = {escape(given.value.text)}</span>'
        text = escape(given.symbol.text) + value * (not placed.step.sums_up)
        if source:
            items.append(
                f'<li><a href="#step-{source}">{text} <small>step {source}</small></a></li>'
            )
        else:  # outside practice, the worked line shows it, unless it hides behind dots
            items.append(
                f'<li class="{"dots" if given.symbol is ELLIPSIS else "fixed"}">{text}</li>'
            )
    kind = f'class="givens entry" data-part="{part}"' if part else 'class="givens"'
    return f'<ul {kind} aria-label="Uses">{"".join(items)}</ul>' if items else ""


def _blanks(step: Step) -> str:
    """The questions as they are printed. On the screen, the script makes a form of them."""
    asked = "".join(f"<p>{escape(question.symbol.text)} =</p>" for question in step.questions)
    return f'<div class="blanks">{asked}</div>'


def _table(table: Table, step: Step) -> str:
    parts = {(entry.row, entry.column): part for part, entry in step.entries.items()}

    def text(content: str | Formula) -> str:
        return escape(content if isinstance(content, str) else content.text)

    def cell(i: int, k: int) -> str:
        words = text(table.rows[i][k])
        if (i, k) in parts:
            words = f'<button type="button" data-part="{parts[i, k]}">{words}</button>'
        return f'<td data-head="{text(table.head[k])}">{words}</td>'

    pieces, others = [], range(1, len(table.head))
    for columns in np.array_split(others, -(-len(others) // _MOST_COLUMNS)):
        head = "".join(f"<th>{text(table.head[k])}</th>" for k in (0, *columns))
        body = "".join(
            ('<tr class="current">' if i == table.current else "<tr>")
            + "".join(cell(i, k) for k in (0, *columns))
            + "</tr>"
            for i in range(len(table.rows))
        )
        pieces.append(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")
    return f'<div class="result table">{"".join(pieces)}</div>'
