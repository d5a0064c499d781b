"""Do a job in a process of its own, so that a script's run leaves no trace."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from typing import IO, Any, TypeVar

Result = TypeVar("Result")
Setting = Callable[[], contextlib.AbstractContextManager[object]]
around_each: Setting = contextlib.nullcontext  # entered in the new process, and picklable
_spent = 0.0  # the processor's time in jobs that have ended, without that of starting Python


class Died(Exception):
    """A run gave no result."""


def can_fork() -> bool:
    """On macOS a fork crashes in the system's libraries, which NumPy and Matplotlib use."""
    return hasattr(os, "fork") and sys.platform != "darwin"


def afresh(job: Callable[[], Result]) -> Result:
    """What a job returns in a fork of this process, or else in a new Python."""
    global _spent
    with tempfile.TemporaryFile() as file:
        if can_fork():
            with warnings.catch_warnings(action="ignore"):  # about the threads of BLAS
                child = os.fork()
            if child == 0:
                _do(job, around_each, file)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        else:
            start = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
            order, command = pickle.dumps((job, around_each)), [sys.executable, "-c", start]
            status = subprocess.run(command, input=order, stdout=file).returncode
        file.seek(0)
        data = file.read()
    if not data:
        raise Died(f"its process ended with status {status}")
    is_done, answer, seconds = pickle.loads(data)
    _spent += seconds
    if not is_done:
        raise Died(answer.strip().splitlines()[-1], answer)
    return answer  # type: ignore[no-any-return]


def serve() -> None:
    with open(os.dup(1), "wb") as file:
        os.dup2(2, 1)  # what the script's libraries print is no part of the result
        job, around = pickle.load(sys.stdin.buffer)
        _do(job, around, file)


def _do(job: Callable[[], object], around: Setting, file: IO[bytes]) -> None:
    try:
        try:
            with around():
                start = time.process_time()
                result: tuple[bool, Any, float] = (True, job(), time.process_time() - start)
        except BaseException:
            result = (False, traceback.format_exc(), 0.0)
        pickle.dump(result, file)
        file.flush()
    finally:
        os._exit(0)  # without waiting for threads that the script has left running


def work_done() -> float:
    """Processor time, with that of the jobs. A busy machine then comes to the same results."""
    return time.process_time() + _spent
