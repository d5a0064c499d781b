"""Have a script judged in a process of its own, and stop that with all its children."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from microbp.diagnose.script import Verdict
from microbp.diagnose.submission.scratch import copy_surroundings
from microbp.textbook.inputs import as_number

SECONDS, MEMORY = 45.0, 4 * 2**30
OUT_OF_MEMORY = f"It needs more than the {MEMORY >> 30} GB of memory that it may use."
_GRACE = 5.0  # for Python to start, and for the judge to say where it ran out of time
_NEEDED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "PYTHONHOME")  # for Python to start at all
_ENVIRONMENT = {
    "MPLBACKEND": "Agg",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8",
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
}
_WORKER = f"from {__package__}.worker import main; main()"


@dataclass(frozen=True)
class Settings:
    """How to run a script. With `within` it is a stranger's, and may read those paths only."""

    mend: bool = True
    seconds: float = SECONDS
    args: Sequence[str] = ()
    stdin: str = ""
    handout: Path | None = None
    within: Sequence[Path] | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)


def require_handout(given: str | os.PathLike[str] | None) -> Path | None:
    return None if given is None else Path(given).resolve(strict=True)


def time_limit(seconds: float) -> float:
    if not 0 < as_number("timeout", seconds) <= 86_400:
        raise ValueError(f"timeout must be more than 0 s and at most a day, not {seconds!r}.")
    return float(seconds)


def judged(path: Path, source: str, settings: Settings) -> Verdict:
    """The verdict on `source`, run as if it were the file at `path`.

    Its files are named relative to that file's folder.
    """
    with tempfile.TemporaryDirectory(prefix="microbp-", ignore_cleanup_errors=True) as name:
        scratch, folder = Path(name).resolve(), path.absolute().parent.resolve()
        within, handout = settings.within, settings.handout
        home = copy_surroundings(folder, source, scratch / "files", within, handout)
        job = {key: getattr(settings, key) for key in ("mend", "seconds", "args", "stdin")}
        readable = None if within is None else [str(x) for x in [*within, handout] if x]
        job |= {"source": source, "filename": str(home / path.name), "readable": readable}
        (scratch / "job.json").write_text(json.dumps(job), "ascii")
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER, str(scratch)],
            cwd=home,
            env=_environment(scratch, within is None),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            ending = _wait(child, settings.seconds, settings.cancelled)
        finally:
            _stop(child)
        try:  # the script can write there too
            result = next(x for x in scratch.glob("verdict.json") if x.is_file())
            verdict = Verdict(**json.loads(result.read_text("ascii")))
        except (StopIteration, ValueError, TypeError):
            return Verdict(error=ending)
    verdict.error = verdict.error and verdict.error.replace(f"{home}{os.sep}", "")
    verdict.files, verdict.mends = (
        {Path(os.path.relpath(file, home)).as_posix(): text for file, text in files.items()}
        for files in (verdict.files, verdict.mends)
    )
    return verdict


def _environment(scratch: Path, is_trusted: bool) -> dict[str, str]:
    (temporary := scratch / "temporary").mkdir()
    for cache in (".cache/matplotlib", ".matplotlib"):  # a search for fonts takes seconds
        for fonts in Path(os.path.expanduser("~"), cache).glob("fontlist-*.json"):
            shutil.copy(fonts, temporary)
    given = {key: value for key, value in os.environ.items() if is_trusted or key in _NEEDED}
    own = ("TMPDIR", "MPLCONFIGDIR", *("HOME", "USERPROFILE") * (not is_trusted))
    search = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)
    return given | _ENVIRONMENT | dict.fromkeys(own, str(temporary)) | {"PYTHONPATH": search}


def _wait(child: subprocess.Popen[bytes], seconds: float, cancelled: threading.Event) -> str:
    """Return what to say if the child turns out to have left no verdict."""
    deadline = time.monotonic() + seconds + _GRACE
    while time.monotonic() < deadline and not cancelled.is_set():
        with contextlib.suppress(subprocess.TimeoutExpired):
            return f"Its process ended with status {child.wait(0.25)} before it could be checked."
        if sys.platform == "darwin" and _memory_of_group(child.pid) > MEMORY:
            return OUT_OF_MEMORY  # no limit binds there
    return f"It was stopped at the time limit of {seconds:g} s."


def _memory_of_group(leader: int) -> int:
    listed = subprocess.run(["ps", "-o", "rss=", "-g", str(leader)], capture_output=True)
    return 1024 * max(map(int, listed.stdout.split()), default=0)


def _stop(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        child.kill()  # its job takes the children with it
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # all are gone already
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
