"""Have a script judged in a process of its own, and stop that with all its children."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from microbp.diagnose.script import Verdict
from microbp.diagnose.submission.scratch import copy_surroundings
from microbp.textbook.inputs import as_number

SECONDS, MEMORY = 45.0, 4 * 2**30
OUT_OF_MEMORY = f"It needs more than the {MEMORY >> 30} GB of memory that it may use."
_GRACE = 5.0  # for Python to start, and for the judge to say where it ran out of time
_ENVIRONMENT = {
    "MPLBACKEND": "Agg",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8",
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
}


def time_limit(seconds: float) -> float:
    if not 0 < as_number("timeout", seconds) <= 86_400:
        raise ValueError(f"timeout must be more than 0 s and at most a day, not {seconds!r}.")
    return float(seconds)


def judged(
    path: Path,
    source: str,
    mend: bool,
    seconds: float,
    cancelled: threading.Event | None,
    args: Sequence[str],
    stdin: str,
) -> Verdict:
    """The verdict on `source`, run as if it were the file at `path`.

    Its files are named relative to that file's folder.
    """
    with tempfile.TemporaryDirectory(prefix="microbp-", ignore_cleanup_errors=True) as name:
        scratch, folder = Path(name).resolve(), path.absolute().parent.resolve()
        home = copy_surroundings(folder, source, scratch / "files")
        script, result = home / path.name, scratch / "verdict.json"
        job = {"source": source, "filename": str(script), "mend": mend, "seconds": seconds}
        job |= {"args": args, "stdin": stdin}
        (scratch / "job.json").write_text(json.dumps(job), "ascii")
        search = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", str(scratch)]
        child = subprocess.Popen(
            command,
            cwd=home,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": search},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            ending = _wait(child, seconds, cancelled or threading.Event())
        finally:
            _stop(child)
        if not result.exists():
            return Verdict(error=ending)
        verdict = Verdict(**json.loads(result.read_text("ascii")))
    verdict.error = verdict.error and verdict.error.replace(str(home), str(folder))
    verdict.files, verdict.mends = (
        {Path(os.path.relpath(file, home)).as_posix(): text for file, text in files.items()}
        for files in (verdict.files, verdict.mends)
    )
    return verdict


def _wait(child: subprocess.Popen[bytes], seconds: float, cancelled: threading.Event) -> str:
    """Return what to say if the child turns out to have left no verdict."""
    deadline = time.monotonic() + seconds + _GRACE
    while time.monotonic() < deadline and not cancelled.is_set():
        with contextlib.suppress(subprocess.TimeoutExpired):
            return f"Its process ended with status {child.wait(0.25)} before it could be checked."
        if (
            sys.platform == "darwin" and _memory_of_group(child.pid) > MEMORY
        ):  # no limit binds there
            return OUT_OF_MEMORY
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
