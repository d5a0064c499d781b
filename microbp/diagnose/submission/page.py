"""A script's report as HTML: the verdict, the mend, and the code with its backward lines marked."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from microbp.diagnose.script import Verdict
from microbp.diagnose.submission.source import Source

MEND = "This mend passes the same check:"
# Blue against orange survives the common kinds of colour blindness, and each mark has its word.
_MARKS = {"right": "✓ right", "wrong": "✗ wrong", "affected": "↳ passes it on"}
_STYLE = """<style>
.microbp-report { background: #fff; color: #1b1f24; font: 15px/1.45 system-ui, sans-serif;
  max-width: 62em; margin: 0 auto; padding: 1em; overflow-wrap: break-word }
.microbp-report h2 { font-size: 1.3em; margin: 0 0 .5em }
.microbp-report p { margin: .2em 0; overflow-x: auto }
.microbp-report p.apart, .microbp-report .listing { margin-top: 1em }
.microbp-report code, .microbp-report pre, .microbp-report .listing {
  font: 13px/1.5 ui-monospace, Consolas, monospace; color: inherit; white-space: pre-wrap;
  overflow-wrap: normal; word-break: keep-all; overflow-x: auto }
.microbp-report pre { margin: .3em 0; background: none }
.microbp-report .listing { border: 1px solid #d0d7de; padding: .3em 0 }
.microbp-report .rows { min-width: min-content }
.microbp-report .row { display: flex; gap: 1ch; margin: 0; padding: 0 1ch; min-height: 1.5em }
.microbp-report .number, .microbp-report .mark { flex: none; user-select: none; color: #555e68 }
.microbp-report .number { width: 4ch; text-align: right }
.microbp-report .mark { margin-left: auto; font-weight: bold; position: sticky; right: 0;
  padding: 0 .5ch; background: inherit }
@media (max-width: 30em) { .microbp-report .row { flex-wrap: wrap }
  .microbp-report .number + span { flex: 1 1 80% } }
.microbp-report .cell { background: #eef1f4; color: #555e68 }
.microbp-report .right { background: #dcedfa }
.microbp-report .wrong { background: #fbcf9c }
.microbp-report .affected { background: #fef3e6 }
.microbp-report table { border-collapse: collapse; margin: .5em 0 1.5em }
.microbp-report th, .microbp-report td { text-align: left; vertical-align: top; padding: .3em .5em;
  border-bottom: 1px solid #d0d7de }
.microbp-report .table { overflow-x: auto }
.student:not(:target) { display: none }
@media print { .student:not(:target) { display: block; break-before: page } }
</style>"""


def document(title: str, sections: Iterable[str]) -> bytes:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    body = _STYLE + "\n".join(section.removeprefix(_STYLE) for section in sections)
    text = f'<!DOCTYPE html>\n<html lang="en">{head}<title>{escape(title)}</title>\n{body}</html>\n'
    return text.encode(errors="replace")


def of_class(
    title: str,
    counts: str,
    slips: Sequence[tuple[str, Sequence[int]]],
    rows: Sequence[dict[str, Any]],
    sections: Sequence[str],
) -> Iterable[str]:
    """The counts, the slips and a table. A student's report shows when its link is followed."""
    links = [f'<a href="#student-{k}">{escape(r["student"])}</a>' for k, r in enumerate(rows, 1)]
    yield f'<section class="microbp-report" id="top"><h1>{escape(title)}</h1>'
    yield f"<p>{escape(counts)}</p>"
    by_slip = [(str(len(at)), escape(x), ", ".join(links[k] for k in at)) for x, at in slips]
    yield _table(("Count", "Slip", "Students"), by_slip) * bool(slips)
    found = [r["error"] or "; ".join(filter(None, [r["trouble"], *r["places"][:1]])) for r in rows]
    found = [re.split(r"[:.]\s", x)[0] for x in found]  # the report has the rest
    cells = zip(links, (r["verdict"] for r in rows), map(_prose, found), strict=True)
    yield _table(("Student", "Verdict", "Finding"), cells) + "</section>"
    for k, (row, report) in enumerate(zip(rows, sections, strict=True), 1):
        others = "".join(f"<p>Also handed in: {escape(x)}</p>" for x in row["others"])
        back = f'<nav class="microbp-report"><a href="#top">Back to the class</a>{others}</nav>'
        report = report.removeprefix(_STYLE)
        yield f'<article class="student" id="student-{k}">{back}{report}</article>'


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{x}</th>" for x in heads)
    body = "".join("<tr>" + "".join(f"<td>{x}</td>" for x in row) + "</tr>\n" for row in rows)
    return f'<div class="table"><table><tr>{head}</tr>\n{body}</table></div>'


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _listing(rows: Iterable[str]) -> str:
    """Code wraps between names only. Where one is wider than the screen, the listing scrolls."""
    return f'<div class="listing"><div class="rows">{"".join(rows)}</div></div>'


def section(
    headline: str,
    paragraphs: Iterable[tuple[str, str]],
    diff: Sequence[str],
    source: Source,
    verdict: Verdict,
) -> str:
    parts = [f"<h2>{escape(headline)}</h2>"]
    for kind, text in paragraphs:
        is_code = kind == "code"
        parts.append(
            f"<pre>{escape(text)}</pre>" if is_code else f'<p class="{kind}">{_prose(text)}</p>'
        )
    if diff:
        kinds = {"@": "cell", "-": "wrong", "+": "right"}
        rows = (_row(kinds[line[0]], escape(line)) for line in diff)
        parts.append(f'<p class="apart">{MEND}</p>{_listing(rows)}')
    if source.text.strip():
        parts.append(_listing(_code(source, verdict)))
    # The last two classes keep a notebook from typesetting whatever stands between two $ signs.
    classes = "microbp-report tex2jax_ignore mathjax_ignore"
    return f'{_STYLE}<section class="{classes}">\n' + "\n".join(parts) + "</section>"


def _code(source: Source, verdict: Verdict) -> Iterable[str]:
    marks = dict.fromkeys(verdict.right_lines, "right")
    marks |= dict.fromkeys(verdict.affected_lines, "affected")
    marks |= dict.fromkeys(verdict.wrong_lines or verdict.lines[:1], "wrong")
    files = (verdict.files or {"": source.text}).items()
    lines = [
        (file, k, line) for file, text in files for k, line in enumerate(f"{text}\n".split("\n"), 1)
    ]
    lengths = {file: text.rstrip().count("\n") + 1 for file, text in files}
    for n, (file, number, line) in enumerate(lines, start=1):
        if number > lengths[file]:
            continue
        cell, number = source.origin(n) if n <= len(source.cells) else (0, number)
        if number == 1 and (cell or len(files) > 1):
            yield _row("cell", f"cell {cell}" if cell else escape(file))
        mark = f'<span class="mark">{_MARKS[marks[n]]}</span>' if n in marks else ""
        code = f'<span class="number">{number}</span><span>{escape(line)}</span>{mark}'
        yield _row(marks.get(n, ""), code)


def _row(kind: str, content: str) -> str:
    return f'<div class="row {kind}">{content}</div>'
