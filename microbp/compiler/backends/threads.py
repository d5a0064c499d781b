"""Run one piece of work on several threads at once."""

import os
import threading
from collections.abc import Callable

_helping = threading.local()  # `is_stopped`, in a thread that shares some work


class _Stopped(Exception):
    """Another thread has met an error, or Ctrl-C."""


def poll() -> None:
    """For long work to call now and then. It raises if shared work has been stopped."""
    if (is_stopped := getattr(_helping, "is_stopped", None)) and is_stopped.is_set():
        raise _Stopped


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share(work: Callable[[], None], threads: int, stop: Callable[[], None]) -> None:
    """Call `work` here and on other threads. Each call takes tasks until there are none left.

    An error or Ctrl-C calls `stop`, and is raised here once the others have ended. A pool from
    `concurrent.futures` would refuse its work in a thread that outlives the main one.
    """
    errors: list[BaseException] = []
    helpers: list[threading.Event] = []  # each is set when its thread has ended
    is_stopped = threading.Event()

    def fail(error: BaseException) -> None:
        errors.append(error)
        is_stopped.set()
        stop()

    def attempt(has_ended: threading.Event) -> None:
        outer, _helping.is_stopped = getattr(_helping, "is_stopped", None), is_stopped
        try:
            work()
        except BaseException as error:
            fail(error)
        finally:
            _helping.is_stopped = outer
            has_ended.set()

    try:
        for _ in range(threads - 1):
            try:
                threading.Thread(target=attempt, args=[has_ended := threading.Event()]).start()
            except RuntimeError:  # Python is shutting down, or out of threads
                break
            helpers.append(has_ended)
        attempt(threading.Event())
        for has_ended in helpers:
            has_ended.wait()
    except BaseException as error:
        fail(error)
        for has_ended in helpers:
            has_ended.wait()
    if errors:
        raise next((x for x in errors if not isinstance(x, Exception)), errors[0])
