"""Notice what any code does, followed or not, with files, seeds and the terminal.

While a journal is open, a few functions of Python's and NumPy's are replaced by ones that first
tell the journal of their own context. For other threads they act as before.
"""

import builtins
import io
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from traceback import walk_stack
from typing import Any, Protocol

import numpy as np

from microbp.follow import origins
from microbp.follow.journal.known import RANDOM
from microbp.follow.state import JOURNAL


class _Listener(Protocol):
    """The part of a journal that the taps use."""

    notes_reads: bool
    is_silent: bool
    unseeded: dict[int, Any]

    def obstruct(self, reason: str, is_irreversible: bool = False) -> None: ...
    def after_call(self, judge: Callable[[Any], None]) -> None: ...


# A tap says whether the call is to be made.
Tap = Callable[..., bool]
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def _opened(journal: _Listener, file: Any = None, mode: Any = "r", *_: Any, **named: Any) -> bool:
    """Python's own reading, of a module or of the source for a message, is no part of the run."""
    modules = {frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe())}
    if modules.isdisjoint(("importlib._bootstrap", "linecache", origins.__name__)):
        mode = named.get("flags", mode)
        writes = bool(mode & _WRITING if isinstance(mode, int) else set(mode) & set("wax+"))
        journal.obstruct(f"it {'writes' if writes else 'reads'} a file", writes)
    return True


def _seeded(journal: _Listener, *_: Any) -> bool:
    """A generator that takes its seed from the system is no obstacle until it is drawn from."""

    def judge(result: Any) -> None:
        if isinstance(result, np.random.Generator | np.random.RandomState):
            journal.unseeded[id(result)] = result
        else:
            journal.obstruct(RANDOM)

    journal.after_call(judge)
    return True


def _logged(journal: _Listener, logger: Any, record: logging.LogRecord) -> bool:
    """A silent run logs nothing. A program would not either, which is fair only on the terminal."""
    while logger and journal.notes_reads:
        for handler in logger.handlers:
            is_idle = record.levelno < handler.level or isinstance(handler, logging.NullHandler)
            if not is_idle and not is_terminal(getattr(handler, "stream", None)):
                journal.obstruct("it writes to a log")
        logger = logger.propagate and logger.parent
    return not journal.is_silent


def _shown(journal: _Listener, *_: Any) -> bool:
    return not journal.is_silent


_TAPS: list[tuple[Any, str, Tap]] = [
    *((module, "open", _opened) for module in (builtins, io, os)),
    (np.random.bit_generator, "randbits", _seeded),
    (logging.Logger, "callHandlers", _logged),
    (warnings, "_showwarnmsg", _shown),
]
_lock = threading.Lock()
_originals: list[Any] = []
_users = _silent = 0
_stand_ins: dict[Any, Any] = {}  # for each function that has been replaced
BY_ID: dict[int, Tap] = {}  # their taps, for a caller that took the function earlier


def _tapped(function: Any, tap: Tap) -> Any:
    @wraps(function)
    def tapped(*args: Any, **kwargs: Any) -> Any:
        journal = JOURNAL.get()
        is_wanted = journal is None or tap(journal, *args, **kwargs)
        return function(*args, **kwargs) if is_wanted else None

    BY_ID[id(function)] = tap
    return _stand_ins.setdefault(function, tapped)


def install() -> None:
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _originals[:] = [getattr(holder, name) for holder, name, _ in _TAPS]
            for (holder, name, tap), original in zip(_TAPS, _originals, strict=True):
                setattr(holder, name, _tapped(original, tap))


def remove() -> None:
    global _users
    with _lock:
        _users -= 1
        if not _users:
            for (holder, name, _), original in zip(_TAPS, _originals, strict=True):
                if getattr(holder, name) is _stand_ins[original]:
                    setattr(holder, name, original)


class _Muted:
    """Stands in for the terminal's stream, and drops what a silent run writes."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        journal = JOURNAL.get()
        return len(text) if journal and journal.is_silent else int(self.stream.write(text) or 0)


@contextmanager
def silence() -> Iterator[None]:
    global _silent
    with _lock:
        _silent += 1
        if _silent == 1:
            sys.stdout, sys.stderr = (x and _Muted(x) for x in (sys.stdout, sys.stderr))
    try:
        yield
    finally:
        with _lock:
            _silent -= 1
            if not _silent:
                streams = sys.stdout, sys.stderr
                sys.stdout, sys.stderr = (x.stream if type(x) is _Muted else x for x in streams)


def is_terminal(x: Any) -> bool:
    streams = sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__
    return x is not None and any(x is s or (type(s) is _Muted and x is s.stream) for s in streams)
