"""Run a script as the main program, repeatably, and in a fork so that it leaves no trace."""

import contextlib
import io
import os
import pickle
import random
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, TypeVar
from unittest import mock

import numpy as np

Result = TypeVar("Result")


class Stop(BaseException):
    """Ends a script that has shown enough. It passes through `except Exception`."""


class OutOfTime(Stop):
    pass


class Died(Exception):
    """A forked run gave no result."""


def forked(job: Callable[[], Result]) -> Result:
    """What a job returns in a copy of this process; or in this one, where there is no fork."""
    if not hasattr(os, "fork"):
        return job()
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore"):  # about the threads of BLAS
        child = os.fork()
    if child == 0:
        try:
            try:
                result: tuple[bool, Any] = (True, job())
            except BaseException:
                result = (False, traceback.format_exc())
            with open(writing, "wb") as pipe:
                pickle.dump(result, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not data:
        raise Died(f"its process ended with status {status}")
    is_done, answer = pickle.loads(data)
    if not is_done:
        raise Died(answer.strip().splitlines()[-1], answer)
    return answer  # type: ignore[no-any-return]


def run_as_main(code: CodeType, seconds: float) -> tuple[dict[str, Any], BaseException | None]:
    """The script's globals, and the exception that ended it. Its random numbers are seeded."""
    module = ModuleType("__main__")
    module.__file__ = code.co_filename
    generator, seed = np.random.default_rng, np.random.seed
    random.seed(0)
    seed(0)
    with (
        mock.patch.dict(sys.modules, {"__main__": module}),
        mock.patch(
            "numpy.random.default_rng", lambda seed=None: generator(0 if seed is None else seed)
        ),
        mock.patch("sys.stdin", io.StringIO()),
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            _alarm(seconds)
            exec(code, vars(module))  # noqa: S102
        except SystemExit:
            pass
        except BaseException as ending:
            return vars(module), ending
        finally:
            _alarm(0)
    return vars(module), None


def _alarm(seconds: float) -> None:
    def ring(*_: Any) -> None:
        raise OutOfTime

    if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, seconds, 0.5 if seconds else 0)
