"""Check a course's submissions side by side, sum them up by slip, and tabulate them."""

import csv
import io
import os
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from tqdm import tqdm

from microbp.diagnose.script import Verdict
from microbp.diagnose.submission.report import ScriptDiagnosis, diagnose_script
from microbp.diagnose.submission.scratch import is_clutter
from microbp.diagnose.submission.source import Source
from microbp.diagnose.wording import wrap

_COLUMNS = (
    "file",
    "ok",
    "verdict",
    "mistakes",
    "parameters",
    "places",
    "finding",
    "warnings",
    "error",
)
_UNCHECKED = "not checked"


def submissions(folder: Path) -> list[Path]:
    """The scripts and notebooks in a folder and in those below it."""
    found = []
    for place, below, files in os.walk(folder):
        below[:] = [name for name in below if not is_clutter(Path(place, name))]
        found += [Path(place, name) for name in files if name.lower().endswith((".py", ".ipynb"))]
    found = [path for path in found if path.is_file() and not is_clutter(path)]
    if not found:
        raise ValueError(f"{folder} holds no script (.py) and no notebook (.ipynb).")
    return sorted(found)


def diagnose_all(
    folder: Path, paths: Sequence[Path], mend: bool, seconds: float, workers: int
) -> list[ScriptDiagnosis]:
    cancelled = threading.Event()

    def diagnose(path: Path) -> ScriptDiagnosis:
        name = path.relative_to(folder).as_posix()
        try:
            return diagnose_script(path, name, mend, seconds, cancelled)
        except OSError as error:
            return ScriptDiagnosis(path, name, Source(), Verdict(error=str(error)))

    pool = ThreadPoolExecutor(workers)  # each thread only waits for a process
    try:
        futures = [pool.submit(diagnose, path) for path in paths]
        for _ in tqdm(as_completed(futures), total=len(paths), unit="file", leave=False):
            pass
        return [future.result() for future in futures]
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def summary(results: Sequence[dict[str, Any]]) -> str:
    """Who made which slip, the commonest first, and why some could not be checked."""
    verdicts = list(map(_verdict, results))
    counts = ", ".join(f"{verdicts.count(word)} {word}" for word in ("right", "wrong", _UNCHECKED))
    groups = defaultdict(list)
    for result, verdict in zip(results, verdicts, strict=True):
        if verdict == "wrong":
            groups[[*result["mistakes"], "a slip with no name"][0]].append(result["file"])
        elif result["warnings"]:
            groups["right, but cannot learn"].append(result["file"])
    lines = [
        f"{len(results)} submission{'s' * (len(results) != 1)}: {counts}.",
        *[""] * bool(groups),
    ]
    for slip, files in sorted(groups.items(), key=lambda group: -len(group[1])):
        lines += wrap(", ".join(files), f"{len(files):4}  {slip:28}")
    lines += ["", "Not checked:"] * (_UNCHECKED in verdicts)
    for result in results:
        if result["error"]:
            lines += wrap(f"{result['file']}: {' '.join(result['error'].split())}", "  ")
    return "\n".join(lines)


def marks(results: Sequence[dict[str, Any]]) -> bytes:
    """A CSV file with a row for each. Its byte-order mark tells Excel that it is UTF-8."""
    rows = [[(r | {"verdict": _verdict(r)})[column] for column in _COLUMNS] for r in results]
    csv.writer(file := io.StringIO()).writerows([_COLUMNS, *([*map(_cell, row)] for row in rows)])
    return file.getvalue().encode("utf-8-sig", "replace")


def _verdict(result: dict[str, Any]) -> str:
    return _UNCHECKED if result["error"] else "right" if result["ok"] else "wrong"


def _cell(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula, and one may split cells at a ;."""
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return re.sub(r"(^|;)(?= *[=+@-])", r"\1'", " ".join(text.split()))
