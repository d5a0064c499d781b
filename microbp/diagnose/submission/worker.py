"""The process in which a script runs: `python -m` this, with the folder that holds its job."""

import builtins
import contextlib
import ctypes
import json
import os
import struct
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from microbp._files import write_whole
from microbp.diagnose.script import Verdict, judge_source
from microbp.diagnose.submission.process import MEMORY, OUT_OF_MEMORY


class _Shell:
    """Stands for IPython in a script that was exported from a notebook."""

    def __getattr__(self, name: str) -> object:
        return lambda *arguments, **keywords: None


def main(scratch: Path) -> None:
    job = json.loads((scratch / "job.json").read_text("ascii"))
    script = Path(job["filename"])
    if script.suffix.lower() == ".ipynb" or not script.exists():  # tracebacks quote its lines
        script.write_text(job["source"], "utf-8", "replace")
    _set_limits(job["seconds"])
    if "matplotlib" in job["source"] and "use(" in job["source"]:  # it may ask for windows
        with contextlib.suppress(ImportError):
            vars(import_module("matplotlib"))["use"] = lambda *arguments, **keywords: None
    vars(builtins).update(display=lambda *things, **keywords: None, get_ipython=_Shell)

    def save(verdict: Verdict) -> None:
        write_whole(scratch / "verdict.json", json.dumps(asdict(verdict)))

    try:
        save(judge_source(**job, on_verdict=save))
    except Exception as error:
        if not (scratch / "verdict.json").exists():
            failure = f"The check itself failed, with {error!r}."
            save(Verdict(error=OUT_OF_MEMORY if isinstance(error, MemoryError) else failure))
    os._exit(0)  # without waiting for threads that the script has left running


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
        for kind, most in (limits | {resource.RLIMIT_CORE: 0}).items():
            with contextlib.suppress(ValueError, OSError):  # a lower limit is in force
                resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
