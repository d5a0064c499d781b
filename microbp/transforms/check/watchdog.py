"""Stop a trial that does not end, as `while x != 1: x += 0.25` does not from a nearby x."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Overdue(BaseException):
    """It is no `Exception`, so that the function's own `except` lets it through."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `Overdue` in the block, if it takes longer."""
    thread = ctypes.c_ulong(threading.get_ident())
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(seconds, interrupt, [thread, ctypes.py_object(Overdue)])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
