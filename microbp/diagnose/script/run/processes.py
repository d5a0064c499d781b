"""Do a job in a copy of this process, so that a script's run leaves no trace."""

import os
import pickle
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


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


def work_done() -> float:
    """Processor time, with that of the forks. A busy machine then comes to the same results."""
    return time.process_time() + sum(os.times()[2:4])
