"""Write a lesson as one HTML page that holds its own picture, style and script."""

import json
from html import escape
from importlib import resources
from string import Template

from microbp.viz import colours
from microbp.viz.formula import Formula
from microbp.viz.lesson.steps import Derivation, Step, Table


def page(derivation: Derivation, picture: str) -> str:
    """Every step is in the page, so it prints as a handout; the script shows them one by one."""
    steps = derivation.steps
    changes = [{"lit": step.lit, "writes": step.writes, "fills": step.fills} for step in steps]
    return Template(_asset("page.html")).substitute(
        title=escape(derivation.title),
        style=Template(_asset("page.css")).substitute(
            lit=colours.LIT,
            lit_paper=colours.LIT_PAPER,
            ink=colours.INK,
            muted=colours.MUTED,
            faint=colours.FAINT,
            alarm_ink=colours.ALARM_INK,
        ),
        alarm=colours.ALARM,
        count=len(steps),
        picture=picture,
        steps="\n".join(_section(step, number) for number, step in enumerate(steps, start=1)),
        # With no "<" in it, the data cannot close its own element.
        changes=json.dumps(changes, ensure_ascii=False).replace("<", "\\u003c"),
        script=_asset("page.js"),
    )


def framed(document: str) -> str:
    """Wrap a page for a notebook, where its ids, style and keys must keep to themselves."""
    return (
        f'<iframe srcdoc="{escape(document)}" title="A lesson in backpropagation" '
        'style="width: 100%; height: 760px; border: 0"></iframe>'
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _section(step: Step, number: int) -> str:
    lines = "".join(
        f"<dt>{escape(caption)}</dt><dd>{_formula(formula)}</dd>" for caption, formula in step.lines
    )
    pieces = [
        f'<section class="step" id="step-{number}">',
        f'<p class="phase">{step.phase}</p><h2>{escape(step.title)}</h2>',
        f"<p>{escape(step.note)}</p>" if step.note else "",
        f"<dl>{lines}</dl>" if lines else "",
        *map(_table, step.tables),
        f'<p class="moral">{escape(step.moral)}</p>' if step.moral else "",
        "</section>",
    ]
    return "\n".join(filter(None, pieces))


def _formula(formula: Formula) -> str:
    """Each term is a block, so that a long formula breaks between terms and not inside one."""
    return " ".join(f"<span>{escape(term)}</span>" for term in formula.terms())


def _table(table: Table) -> str:
    def row(cells: list[str | Formula], tag: str, attributes: str = "") -> str:
        texts = (escape(cell if isinstance(cell, str) else cell.text) for cell in cells)
        return f"<tr{attributes}>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    body = (
        row(cells, "td", ' class="current"' if i == table.current else "")
        for i, cells in enumerate(table.rows)
    )
    return f'<div class="table"><table>{row(table.head, "th")}{"".join(body)}</table></div>'
