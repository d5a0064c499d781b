"""From a script's source to its verdict."""

import ast
import contextlib
import difflib
import importlib
import importlib.util
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from microbp.diagnose.catalogue import SLIPS
from microbp.diagnose.script.advice import TITLES, advice
from microbp.diagnose.script.judge.examination import Examination, examine
from microbp.diagnose.script.judge.trial import from_fresh_weights, together
from microbp.diagnose.script.mend.search import Search
from microbp.diagnose.script.mend.text import Edit
from microbp.diagnose.script.run.execution import Failure, Run
from microbp.diagnose.script.run.processes import Died, afresh, work_done
from microbp.diagnose.script.run.program import Program, normalised
from microbp.diagnose.script.run.watch import Options
from microbp.diagnose.script.verdict import Verdict
from microbp.diagnose.wording import quoted

SEARCH = 4.0  # seconds of the processor's time for a mend; a slow script gets more
TO_THE_END = 6.0  # seconds for which a right script is then run as it is
MOST_TRAININGS, TO_THE_NEXT = 4, 5.0  # of one script; and the seconds to look for each later one
_TRUNCATION = re.compile(r"(\bfor .*range\(.*max\(-?[01], *\w+ *- *)([\w.]+)")  # of a recurrence


def judge_source(
    source: str,
    filename: str,
    *,
    args: Sequence[str] = (),
    stdin: str = "",
    mend: bool = True,
    seconds: float = 60,
    on_verdict: Callable[[Verdict], object] = lambda verdict: None,
) -> Verdict:
    """Run a script for a few training steps, and hold them against the true gradient.

    Each run is in a process of its own. A script that cannot be judged gets a verdict with an
    `error`. `on_verdict` receives the verdict as it stands before any slow work that may follow.

    >>> script = '''
    ... w = 0.5
    ... for x, y in [(1.0, 2.0), (2.0, 3.0), (3.0, 5.0)]:
    ...     error = w * x - y
    ...     w += 0.1 * error * x
    ... '''
    >>> verdict = judge_source(script, "line.py")
    >>> verdict.wrong, verdict.lines[0], verdict.slip
    (['w'], 5, 'uphill')
    >>> verdict.mends["line.py"].splitlines()[-1]
    '    w -= 0.1 * error * x'
    """
    deadline = time.monotonic() + seconds
    program = Program({filename: normalised(source)}, tuple(args), stdin)

    def left() -> float:
        return max(deadline - time.monotonic(), 0.1)

    try:
        compile(program.source, filename, "exec", dont_inherit=True)
        _import_libraries(program)
        start = work_done()
        own = _examined(program, left)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        where = f" at line {n}" if (n := getattr(error, "lineno", None)) else ""
        why = getattr(error, "msg", error)
        return Verdict(error=f"the script is not valid Python 3{where}: {why}", files=program.files)
    except Died as death:
        return Verdict(
            error=f"the script could not be followed: {death.args[0]}", files=program.files
        )
    work, files = work_done() - start, own.program.files
    if own.verdict.wrong and (limit := _TRUNCATION.search(own.program.source)):
        whole = own.program.edited(_TRUNCATION.sub(r"\g<1>1000", own.program.source))
        with contextlib.suppress(Died):
            if (exact := afresh(partial(examine, whole, own.options, left() / 2))).verdict.ok:
                own = exact
                own.verdict.remarks.append(
                    f"`{limit[2]}` cuts the backward pass short, so the steps only come near the "
                    "gradient. They are exact without that limit."
                )
    on_verdict(replace(own.verdict, files=files))
    _import_libraries(own.program)
    found = together(own, from_fresh_weights(own, left()))
    on_verdict(replace(found.verdict, files=files))
    with contextlib.suppress(Died):
        own, found = _later_trainings(own, found, left)
    verdict, files = found.verdict, own.program.files
    verdict.files, verdict.title = files, TITLES.get(verdict.slip or "", "")
    verdict.advice = advice(verdict.slip, quoted(verdict.wrong, 4)) * mend
    on_verdict(verdict)
    if verdict.ok and TO_THE_END:
        with contextlib.suppress(Died):
            _run_to_the_end(verdict, replace(own.program, files=files), min(TO_THE_END, left() / 2))
    elif verdict.wrong:  # the search runs without `mend` too: an edit is the best sign of the line
        search = Search(own, work, SEARCH + min(12 * work, 6 * SEARCH), deadline - 2 * work)
        edits, is_mended = search.mend(found)
        if edits:
            _take_in(verdict, own.program.source, edits, mend)
        if is_mended and mend:
            mended = own.program.edited(edits[-1].source).files
            verdict.mends = {path: text for path, text in mended.items() if text != files[path]}
    return verdict


def _examined(program: Program, left: Callable[[], float]) -> Examination:
    """The first run tracks little and is strict. Others follow where that was not enough."""
    best = last = afresh(partial(examine, program, Options(), left() * 0.6))
    for literals, lenient in ((True, False), (False, True), (True, True)):
        is_needed = best.verdict.error or (best.try_literals and not lenient)
        if is_needed and best.try_literals >= literals and last.try_lenient >= lenient:
            _import_libraries(best.program)
            last = afresh(partial(examine, best.program, Options(literals, lenient), left() * 0.6))
            last.try_lenient |= best.try_lenient
            best = best if last.verdict.error else last
    return best


def _later_trainings(
    own: Examination, found: Examination, left: Callable[[], float]
) -> tuple[Examination, Examination]:
    """A script's first wrong training. A right one is left out, to reach the next."""
    last, verdict = own, found.verdict
    for _ in range(MOST_TRAININGS - 1 if verdict.ok else 0):
        if not last.trainer:
            break
        options = replace(last.options, skipped=last.options.skipped | {last.trainer})
        last = afresh(partial(examine, last.program, options, min(TO_THE_NEXT, left() / 4)))
        if last.verdict.steps < 2 or last.crashed:
            break
        if (later := together(last, from_fresh_weights(last, left() / 2))).verdict.wrong:
            later.verdict.remarks.append("A training that comes before this one is right.")
            return last, later
        own.program = last.program  # which may have imported more
        verdict.right = [*dict.fromkeys(verdict.right + later.verdict.right)]
        verdict.right_lines = sorted({*verdict.right_lines, *later.verdict.right_lines})
    return own, found


def _import_libraries(program: Program) -> None:
    """Import the installed packages that the script will, once for all its runs."""
    for node in ast.walk(ast.parse(program.source)):
        names = [x.name for x in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module:  # `signal` in `scipy` is a module
            names = [node.module, *(f"{node.module}.{x.name}" for x in node.names)]
        for name in names:
            with contextlib.suppress(Exception):  # the run itself will report it
                spec = importlib.util.find_spec(name.partition(".")[0])
                if spec and re.search(r"(site|dist)-packages", spec.origin or ""):
                    importlib.import_module(name)


def _plain_run(program: Program, seconds: float) -> tuple[bool, list[Failure], set[int]]:
    run = Run(program)
    return run.execute(seconds) is None, run.failures, run.nan_lines


def _run_to_the_end(verdict: Verdict, program: Program, seconds: float) -> None:
    """Right steps at first do not show that a script works."""
    has_ended, failures, nan_lines = afresh(partial(_plain_run, program, seconds))
    if (lines := nan_lines.intersection(verdict.right_lines)) and not verdict.warnings:
        verdict.warnings.append(
            f"Later in training, line {min(lines)} gives NaN. Try a smaller learning rate."
        )
    for x in failures[:1]:  # the others may only follow from it
        if x.is_its_own:
            verdict.crash = f"Run as it is, the script stops {x.text}"
        else:
            verdict.remarks.append(f"The check went on past a part that stopped {x.text}")
    if not has_ended:
        verdict.remarks.append(f"It was run for {seconds:.0f} seconds, and not to its end.")


def _take_in(verdict: Verdict, source: str, edits: list[Edit], advises: bool) -> None:
    """The lines that the edits change are the wrong ones."""
    lines, before, first = [], source, edits[0]
    for edit in edits:
        matcher = difflib.SequenceMatcher(None, source.split("\n"), before.split("\n"), False)
        blocks = matcher.get_matching_blocks()
        original = {j + k + 1: i + k + 1 for i, j, size in blocks for k in range(size)}
        lines += [original[line] for line in edit.lines if line in original]
        before = edit.source
    if not first.finding:  # quote the line whose number is given
        lines.sort(key=lambda n: f"where line {n} " not in verdict.finding)
    slip = verdict.slip or first.slip or ("wrong_formula" if first.old else None)
    verdict.slip, verdict.title = slip if slip in SLIPS else None, TITLES.get(slip or "", "")
    verdict.advice = advice(slip, quoted(verdict.wrong, 4), first.old, first.new) * advises
    verdict.finding = first.finding or verdict.finding
    verdict.lines = list(dict.fromkeys(lines + verdict.lines))[:5]
    if verdict.slip != "never_updated":
        verdict.affected_lines = sorted({*verdict.affected_lines, *verdict.wrong_lines} - {*lines})
        verdict.wrong_lines = sorted(set(lines))
        verdict.right_lines = sorted(set(verdict.right_lines) - set(lines))
