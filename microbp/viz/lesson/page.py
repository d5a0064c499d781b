"""Write a lesson as one HTML page that holds its own picture, style and script."""

import json
from html import escape
from importlib import resources
from itertools import groupby
from string import Template
from typing import Any

import numpy as np

from microbp.viz import colours
from microbp.viz.lesson.figures import Figure, View
from microbp.viz.lesson.sections import answers, section
from microbp.viz.lesson.steps import ASKED_DIGITS, Derivation, Entry, Placed, Question, Step
from microbp.viz.numerals import Numbers, brief, rounded

_SCRIPTS = ("picture.js", "pane.js", "marking.js", "practice.js", "page.js")
_SPARE_DIGITS = 4  # of an answer, beyond those shown


def page(derivation: Derivation, figure: Figure) -> str:
    """Every step is in the page, so it prints as a handout; the script shows them one by one."""
    placed = list(derivation.placed())
    slips: dict[str, int] = {}  # each explanation is stored once, and known by its number
    data = {
        "asked": ASKED_DIGITS,
        "alarm": colours.ALARM,
        "steps": [_data(step, slips, derivation.digits) for step in placed],
        "slips": list(slips),
    }
    scale = colours.Scale([1.0])
    palette = {name.lower(): value for name, value in vars(colours).items() if name.isupper()}
    return Template(_asset("page.html")).substitute(
        title=escape(derivation.title),
        style=Template(_asset("page.css")).substitute(
            palette, negative=scale.colour(-1.0), positive=scale.colour(1.0)
        ),
        mode="practising" if derivation.worksheet else "",
        count=len(placed),
        contents=_contents(placed),
        picture=figure.views[0].markup,
        views="\n".join(map(_view, figure.views)),
        caption=figure.caption,
        coloured=figure.coloured,
        digits=derivation.digits,
        asked=ASKED_DIGITS,
        steps="\n".join(section(derivation, step) for step in placed),
        answers=answers(derivation),
        # With no "<" in it, the data cannot close its own element.
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
        script="\n".join(map(_asset, _SCRIPTS)),
    )


def framed(document: str) -> str:
    """Wrap a page for a notebook, where its ids, style and keys must keep to themselves."""
    # An untrusted notebook strips the frame and the style, which leaves the advice in sight.
    return (
        f'<iframe class="microbp-lesson" srcdoc="{escape(document)}" '
        'title="A lesson in backpropagation" style="width: 100%; height: 760px; border: 0">'
        "</iframe><p>A lesson belongs here, but a notebook that is not trusted hides it. Run this "
        "cell again, or trust the notebook (<code>jupyter trust NOTEBOOK.ipynb</code>), or save "
        'the lesson with <code>.save("lesson.html")</code> and open that file in a browser.</p>'
        "<style>iframe.microbp-lesson + p { display: none; }</style>"
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _view(view: View) -> str:
    columns = json.dumps(np.round(view.columns or []).tolist())
    return f'<template data-name="{view.name}" data-columns="{columns}">{view.markup}</template>'


def _contents(placed: list[Placed]) -> str:
    groups = []
    for phase, steps in groupby(placed, lambda x: x.step.phase):
        links = [
            f'<li><a href="#step-{x.number}"><span>{x.number}</span> '
            f"{escape(x.step.title)}</a></li>"
            for x in steps
        ]
        listed = f"<h3>{phase}</h3><ol>{''.join(links)}</ol>"
        groups.append(f'<div style="--steps: {len(links)}">{listed}</div>')
    return "\n".join(groups)


def _data(placed: Placed, slips: dict[str, int], digits: int) -> dict[str, Any]:
    """What the script needs to know of a step."""

    def text(x: Numbers) -> str:  # JSON has no NaN or ∞
        return " ".join(f"{entry:.{digits + _SPARE_DIGITS}g}" for entry in np.ravel(x).tolist())

    def asked(question: Question, last: Question) -> dict[str, Any]:
        answer = question.answer
        right = [answer, rounded(answer, digits), *question.by_hand]
        return {
            "symbol": question.symbol.text,
            "shape": np.shape(answer),
            "shown": brief(answer, digits if question is last else max(digits, step.digits)),
            "right": list(dict.fromkeys(map(text, right))),
            "noise": text(np.broadcast_to(question.noise, np.shape(answer))),
            "slips": [(text(x), slips.setdefault(why, len(slips))) for x, why in question.slips],
        }

    def task(of: Step | Entry) -> dict[str, Any]:
        uses = [number - 1 for number in placed.uses(of.givens)]
        questions = [asked(question, of.questions[-1]) for question in of.questions]
        return {"lit": of.lit, "uses": uses, "questions": questions}

    step = placed.step
    return {
        **task(step),
        "writes": step.writes,
        "fills": step.fills,
        "owns": step.owns,
        "entries": {part: {"name": x.name, **task(x)} for part, x in step.entries.items()},
    }
