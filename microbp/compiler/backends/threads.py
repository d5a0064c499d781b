"""Run one piece of work on several threads at once."""

import os
import threading
from collections.abc import Callable


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share(work: Callable[[], None], threads: int, stop: Callable[[], None]) -> None:
    """Call `work` here and on other threads. Each call takes tasks until there are none left.

    An error or Ctrl-C calls `stop`, and is raised here once the others have ended. A pool from
    `concurrent.futures` would refuse its work in a thread that outlives the main one.
    """
    errors: list[BaseException] = []
    helpers: list[threading.Thread] = []

    def attempt() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)
            stop()

    try:
        for _ in range(threads - 1):
            helper = threading.Thread(target=attempt)
            try:
                helper.start()
            except RuntimeError:  # Python is shutting down, or out of threads
                break
            helpers.append(helper)
        work()
    except BaseException:
        stop()
        raise
    finally:
        for helper in helpers:
            helper.join()
    if errors:
        raise errors[0]
