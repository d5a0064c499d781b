"""A script's report as HTML: the verdict, the mend, and the code with its backward lines marked."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from microbp.diagnose.script import Verdict
from microbp.diagnose.submission.source import Source

MEND = "This mend passes the same check:"
# Blue against orange survives the common kinds of colour blindness, and each mark has its word.
_MARKS = {"right": "✓ right", "wrong": "✗ wrong", "affected": "↳ passes it on"}
_STYLE = """<style>
.microbp-report { background: #fff; color: #1b1f24; font: 15px/1.45 system-ui, sans-serif;
  max-width: 62em; margin: 0 auto; padding: 1em; overflow-wrap: anywhere }
.microbp-report h2 { font-size: 1.3em; margin: 0 0 .5em }
.microbp-report p { margin: .2em 0 }
.microbp-report p.apart, .microbp-report .listing { margin-top: 1em }
.microbp-report code, .microbp-report pre, .microbp-report .listing {
  font: 13px/1.5 ui-monospace, Consolas, monospace; color: inherit; white-space: pre-wrap }
.microbp-report pre { margin: .3em 0; background: none }
.microbp-report .listing { border: 1px solid #d0d7de; padding: .3em 0 }
.microbp-report .row { display: flex; gap: 1ch; margin: 0; padding: 0 1ch; min-height: 1.5em }
.microbp-report .number, .microbp-report .mark { flex: none; user-select: none; color: #555e68 }
.microbp-report .number { width: 4ch; text-align: right }
.microbp-report .mark { margin-left: auto; font-weight: bold }
.microbp-report .cell { background: #eef1f4; color: #555e68 }
.microbp-report .right { background: #dcedfa }
.microbp-report .wrong { background: #fbcf9c }
.microbp-report .affected { background: #fef3e6 }
</style>"""


def document(title: str, sections: Iterable[str]) -> bytes:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    body = _STYLE + "\n".join(section.removeprefix(_STYLE) for section in sections)
    text = f'<!DOCTYPE html>\n<html lang="en">{head}<title>{escape(title)}</title>\n{body}</html>\n'
    return text.encode(errors="replace")


def section(
    headline: str,
    paragraphs: Iterable[tuple[str, str]],
    diff: Sequence[str],
    source: Source,
    verdict: Verdict,
) -> str:
    parts = [f"<h2>{escape(headline)}</h2>"]
    for kind, text in paragraphs:
        prose = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
        parts.append(
            f"<pre>{escape(text)}</pre>" if kind == "code" else f'<p class="{kind}">{prose}</p>'
        )
    if diff:
        kinds = {"@": "cell", "-": "wrong", "+": "right"}
        rows = "".join(_row(kinds[line[0]], escape(line)) for line in diff)
        parts.append(f'<p class="apart">{MEND}</p><div class="listing">{rows}</div>')
    if source.text.strip():
        parts.append(f'<div class="listing">{"".join(_code(source, verdict))}</div>')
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
    for n, (file, number, line) in enumerate(lines, start=1):
        cell, number = source.cells[n - 1] if n <= len(source.cells) else (0, number)
        if number == 1 and (cell or len(files) > 1):
            yield _row("cell", f"cell {cell}" if cell else escape(file))
        mark = f'<span class="mark">{_MARKS[marks[n]]}</span>' if n in marks else ""
        code = f'<span class="number">{number}</span><span>{escape(line)}</span>{mark}'
        yield _row(marks.get(n, ""), code)


def _row(kind: str, content: str) -> str:
    return f'<div class="row {kind}">{content}</div>'
