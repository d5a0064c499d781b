"""Check a class side by side, and sum it up: as text, as a table and as a page."""

import csv
import io
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from microbp.diagnose.script import Verdict
from microbp.diagnose.submission import page
from microbp.diagnose.submission.process import Settings
from microbp.diagnose.submission.report import ScriptDiagnosis, diagnose_script, legible
from microbp.diagnose.submission.source import Source
from microbp.diagnose.submission.students import Student, files_in, gather, is_script, programs_in
from microbp.diagnose.wording import wrap

MOST_PROGRAMS = 8  # that are run for one student
_COLUMNS = "student file ok verdict slip mistakes parameters places finding warnings error others"
_VERDICTS = ("wrong", "right", "not checked")


@dataclass
class Mark:
    student: str
    report: ScriptDiagnosis
    others: list[str] = field(default_factory=list)  # what became of the student's other programs

    @property
    def verdict(self) -> str:
        return _verdict(self.report)

    def to_dict(self) -> dict[str, Any]:
        more = {"verdict": self.verdict, "others": self.others}
        return {"student": legible(self.student), **self.report.to_dict(), **more}


def _verdict(report: ScriptDiagnosis) -> str:
    return _VERDICTS[2 if report.error else report.ok]


def mark_all(
    students: Sequence[Student], settings: Settings, entry: str | None, trust: bool, workers: int
) -> list[Mark]:
    pool = ThreadPoolExecutor(workers)  # each thread only waits for a process
    try:
        futures = [pool.submit(_mark, student, settings, entry, trust) for student in students]
        for _ in tqdm(as_completed(futures), total=len(students), unit="student", leave=False):
            pass
        return [future.result() for future in futures]
    finally:
        settings.cancelled.set()
        pool.shutdown(cancel_futures=True)


def _mark(student: Student, settings: Settings, entry: str | None, trust: bool) -> Mark:
    """Of several programs, a wrong one counts before a right one."""
    with tempfile.TemporaryDirectory(prefix="microbp-", ignore_cleanup_errors=True) as name:
        try:
            home, files = _laid_out(student, Path(name).resolve() / "work")
            own = student.beside or [home]
            settings = replace(settings, within=None if trust else [x.resolve() for x in own])
            named = [x for x in files if entry and x.match(entry)]
            tiers = [named] if entry else programs_in(files)
            if not any(tiers):
                held = ", ".join(x.name for x in files[:8]) or "nothing"
                raise ValueError(f"It has no {entry or 'script or notebook'}. It holds {held}.")
            reports: list[ScriptDiagnosis] = []
            others, prefix = [], "" if student.beside else f"{student.name}/"
            for tier in tiers:
                for path in tier if all(report.error for report in reports) else ():
                    shown = prefix + path.relative_to(home).as_posix()
                    if len(reports) < MOST_PROGRAMS:
                        reports.append(diagnose_script(path, shown, settings))
                    else:
                        others.append(f"{legible(shown)}: not run")
        except (ValueError, OSError) as error:
            verdict = Verdict(error=str(error))
            return Mark(student.name, ScriptDiagnosis(Path(), student.name, Source(), verdict))
    reports.sort(key=lambda x: (_VERDICTS.index(_verdict(x)), "trained nothing" in str(x.error)))
    others[:0] = [f"{x.to_dict()['file']}: {_verdict(x)}" for x in reports[1:]]
    return Mark(student.name, reports[0], others)


def _laid_out(student: Student, spare: Path) -> tuple[Path, list[Path]]:
    """The folder of a student's work, and its files. It is `spare` if they must be put together."""
    first = min(student.parts.values())
    if first.is_symlink():
        raise ValueError(f"{first.name} is a link, and links are not followed.")
    if student.beside:
        return first.parent, [first]
    files = files_in(first)
    if [*student.parts] == [""] and not any(x.suffix.lower() == ".zip" for x in files):
        return first, files
    gather(student, spare)
    return spare, files_in(spare)


def _overview(marks: Sequence[Mark]) -> tuple[str, list[tuple[str, list[int]]]]:
    """The counts, and each slip with the places of those who made it, the commonest first."""
    verdicts, groups = [mark.verdict for mark in marks], defaultdict(list)
    counts = ", ".join(f"{verdicts.count(word)} {word}" for word in ("right", *_VERDICTS[::2]))
    for k, mark in enumerate(marks):
        groups[mark.report._trouble].append(k)
    groups.pop("", None)
    slips = sorted(groups.items(), key=lambda group: -len(group[1]))
    return f"{len(marks)} submission{'s' * (len(marks) != 1)}: {counts}.", slips


def left_out(files: Sequence[Path]) -> str:
    names = [f"{x.name}{' (a module)' * is_script(x)}" for x in files]
    return legible(f"Nobody's submission: {', '.join(names)}.") * bool(names)


def summary(marks: Sequence[Mark], note: str) -> str:
    counts, slips = _overview(marks)
    lines = [counts, *[""] * bool(slips)]
    for slip, places in slips:
        lines += wrap(
            f"{slip}: " + ", ".join(marks[k].student for k in places), f"{len(places):4}  "
        )
    unchecked = [mark for mark in marks if mark.report.error]
    lines += ["", "Not checked:"] * bool(unchecked)
    for mark in unchecked:
        lines += wrap(f"{mark.student}: {' '.join(str(mark.report.error).split())}", "  ")
    return legible("\n".join([*lines, *[""] * bool(note), *wrap(note)]))


def as_page(title: str, marks: Sequence[Mark], note: str) -> bytes:
    counts, slips = _overview(marks)
    rows = [mark.to_dict() | {"trouble": mark.report._trouble} for mark in marks]
    sections = [mark.report._repr_html_() for mark in marks]
    return page.document(title, page.of_class(title, f"{counts} {note}", slips, rows, sections))


def as_table(marks: Sequence[Mark]) -> bytes:
    """A CSV file with a row for each. Its byte-order mark tells Excel that it is UTF-8."""
    columns, results = _COLUMNS.split(), [mark.to_dict() for mark in marks]
    rows = [[_cell(result[column]) for column in columns] for result in results]
    csv.writer(file := io.StringIO()).writerows([columns, *rows])
    return file.getvalue().encode("utf-8-sig", "replace")


def _cell(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula, and one may split cells at a ;.

    It would also read text such as 007 as a number, and lose digits of it.
    """
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    if isinstance(value, str) and re.fullmatch(r"0\d+|\d{16,}|\d+[eE]\d+", text):
        return f"'{text}"
    return re.sub(r"(^|;)(?= *[=+@-])", r"\1'", " ".join(text.split()))
