"""The process in which a script is judged. Its argument is the folder that holds its job."""

import builtins
import contextlib
import ctypes
import json
import struct
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path

from microbp._files import write_whole
from microbp.diagnose.script import Verdict, judge_source
from microbp.diagnose.script.run import processes
from microbp.diagnose.submission import confinement
from microbp.diagnose.submission.process import MEMORY, OUT_OF_MEMORY
from microbp.diagnose.submission.shadow import Shadow


class _Shell:
    """Stands for IPython in a notebook, or in a script that was exported from one."""

    def __getattr__(self, name: str) -> object:
        return lambda *arguments, **keywords: None


def main() -> None:
    scratch = Path(sys.argv[1])
    job = json.loads((scratch / "job.json").read_text("ascii"))
    Path(job["filename"]).write_text(job["source"], "utf-8", "replace")  # tracebacks quote it
    _set_limits(job["seconds"])
    if (readable := job.pop("readable")) is not None:
        readable = [scratch, *map(Path, readable), *confinement.installation()]
    listable = [] if processes.can_fork() else [confinement.PACKAGE.parent]  # to import this again
    has_kernel = confinement.by_the_kernel(scratch, readable, listable)
    shadow = Shadow(
        [x for x in sorted(scratch.glob("files/**/*")) if x.is_file() and x.suffix != ".py"]
    )
    processes.around_each = partial(_confined, shadow, readable, has_kernel, processes.can_fork())

    def save(verdict: Verdict) -> None:
        write_whole(scratch / "verdict.json", json.dumps(asdict(verdict)))

    with shadow.installed():  # once for all forks
        try:
            save(judge_source(**job, on_verdict=save))
        except Exception as error:
            if not (scratch / "verdict.json").exists():
                failure = f"The check itself failed, with {error!r}."
                save(Verdict(error=OUT_OF_MEMORY if isinstance(error, MemoryError) else failure))


@contextlib.contextmanager
def _confined(
    shadow: Shadow, readable: list[Path] | None, has_kernel: bool, is_fork: bool
) -> Iterator[None]:
    """Set up the process of one run."""
    vars(builtins).update(display=lambda *things, **keywords: None, get_ipython=_Shell)
    if "matplotlib" in sys.modules:  # the script may ask for windows
        vars(import_module("matplotlib"))["use"] = lambda *arguments, **keywords: None
    installing = contextlib.nullcontext() if is_fork else shadow.installed()
    with installing, shadow.fresh() as twins:
        confinement.by_audit_hooks(twins, readable, has_kernel)
        yield


def _set_limits(seconds: float) -> None:
    if sys.platform == "win32":
        # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION (class 9), whose flags limit each process's memory
        # (0x100) and end them all when this one ends (0x2000).
        limits = struct.pack("2qI2NIN2I6Q4N", 0, 0, 0x2100, *[0] * 12, MEMORY, 0, 0, 0)
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        kernel.SetInformationJobObject(job, 9, limits, len(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))  # −1 is this process
    else:
        import resource

        # The limit on processor time ends a script whose parent has been killed.
        limits = {resource.RLIMIT_DATA: MEMORY, resource.RLIMIT_CPU: int(seconds) + 10}
        limits |= {resource.RLIMIT_FSIZE: MEMORY // 4, resource.RLIMIT_CORE: 0}
        for kind, most in limits.items():
            with contextlib.suppress(ValueError, OSError):  # a lower limit is in force
                resource.setrlimit(kind, (most, most))
