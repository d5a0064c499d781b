"""From a script's source to its verdict."""

import ast
import contextlib
import difflib
import importlib
import importlib.util
import re
import time
from collections.abc import Callable
from functools import partial

from microbp.diagnose.script.judge.examination import Examination, examine
from microbp.diagnose.script.mend import search as mending
from microbp.diagnose.script.mend.text import Edit
from microbp.diagnose.script.run.processes import Died, forked
from microbp.diagnose.script.verdict import Verdict

_TRUNCATION = re.compile(r"(\w*trunc\w* *= *)\d+\b", re.IGNORECASE)  # of a pass through time
SEARCH = 2.2  # seconds of the processor's time for a mend; a slow script gets more


def judge_source(
    source: str,
    filename: str,
    *,
    mend: bool = True,
    seconds: float = 60,
    on_verdict: Callable[[Verdict], object] | None = None,
) -> Verdict:
    """Run a script for a few training steps, and hold them against the true gradient.

    Each run is in a fork of this process. A script that cannot be judged gets a verdict with an
    `error`. `on_verdict` receives the verdict as it stands before the search for a mend.

    >>> script = '''
    ... w = 0.5
    ... for x, y in [(1.0, 2.0), (2.0, 3.0), (3.0, 5.0)]:
    ...     error = w * x - y
    ...     w += 0.1 * error * x
    ... '''
    >>> verdict = judge_source(script, "line.py")
    >>> verdict.wrong, verdict.lines[0], verdict.slip
    (['w'], 5, 'uphill')
    >>> verdict.mended.splitlines()[-1]
    '    w -= 0.1 * error * x'
    """
    deadline = time.monotonic() + seconds
    newline = "\r\n" if "\r\n" in source else "\n"
    source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
    try:
        compile(source, filename, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        where = f" at line {error.lineno}" if getattr(error, "lineno", None) else ""  # type: ignore[union-attr]
        return Verdict(
            error=f"the script is not valid Python 3{where}: {getattr(error, 'msg', error)}"
        )
    _import_libraries(source)
    start = mending.work_done()
    literals = not re.search(r"(rand(?!int|range)|zeros|normal|uniform|gauss)\w*\s*\(", source)
    try:
        found = forked(partial(examine, source, filename, literals, seconds * 0.8))
        if (
            found.try_literals
            and not literals
            and (left := deadline - time.monotonic()) > seconds / 2
        ):
            again = forked(partial(examine, source, filename, True, left * 0.8))
            if not again.verdict.error:
                found, literals = again, True
    except Died as death:
        return Verdict(error=f"the script could not be followed: {death.args[0]}")
    verdict, work = found.verdict, mending.work_done() - start
    if verdict.wrong and (limit := _TRUNCATION.search(source)):
        with contextlib.suppress(Died):
            whole = _TRUNCATION.sub(r"\g<1>1000", source)
            left = (deadline - time.monotonic()) / 2
            if (exact := forked(partial(examine, whole, filename, literals, left)).verdict).ok:
                exact.remarks.append(
                    f"`{limit[0]}` cuts the backward pass short, so the steps only come near the "
                    "gradient. They are exact without that limit."
                )
                return exact
    if verdict.wrong:
        if on_verdict:
            on_verdict(verdict)

        def check(edited: str, wrong: list[str] | None, steps: int) -> Examination:
            most = 3 * found.records + 1000  # an edit may leave no steps to stop at
            return examine(edited, filename, literals, 1 + 10 * work, wrong, steps, most)

        # The search runs without `mend` too: an edit that works is the best sign of the line.
        edits, is_mended = mending.mend(
            source, filename, found, check, SEARCH + min(3 * work, 14), deadline - 2 * work
        )
        if is_mended:
            _take_in(verdict, source, edits)
            verdict.mended = edits[-1].source.replace("\n", newline) if mend else None
    return verdict


def _import_libraries(source: str) -> None:
    """Import the installed packages that the script will, once for all its runs."""
    for node in ast.walk(ast.parse(source)):
        names = [x.name for x in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module:  # `signal` in `scipy` is a module
            names = [node.module, *(f"{node.module}.{x.name}" for x in node.names)]
        for name in names:
            with contextlib.suppress(Exception):  # the run itself will report it
                spec = importlib.util.find_spec(name.partition(".")[0])
                if spec and re.search(r"(site|dist)-packages", spec.origin or ""):
                    importlib.import_module(name)


def _take_in(verdict: Verdict, source: str, edits: list[Edit]) -> None:
    """The lines that a mend changes are the wrong ones."""
    lines, before = [], source
    for edit in edits:
        matcher = difflib.SequenceMatcher(None, source.split("\n"), before.split("\n"), False)
        original = {
            j + k + 1: i + k + 1
            for i, j, size in matcher.get_matching_blocks()
            for k in range(size)
        }
        lines += [original[line] for line in edit.lines if line in original]
        before = edit.source
    verdict.slip = verdict.slip or edits[0].slip
    verdict.lines = list(dict.fromkeys(lines + verdict.lines))[:5]
    if verdict.slip != "never_updated":
        verdict.affected_lines = sorted(
            {*verdict.affected_lines, *verdict.wrong_lines} - set(lines)
        )
        verdict.wrong_lines = sorted(set(lines))
        verdict.right_lines = sorted(set(verdict.right_lines) - set(lines))
