"""Numbers with a gradient that leave as text, bytes or files, where nothing can follow them.

Text that is only printed or logged cannot come back. Any other may, so the check is told. The
check cannot run a function again once it has written a file, so reading that back is refused here.
"""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from microbp.arrays.pytree import flatten
from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import CONSTANTS, frozen_arrays, is_tracked, plain
from microbp.follow.refusal import refusal
from microbp.follow.state import IDLE, Session, current
from microbp.ops import events
from microbp.ops.errors import TRACED_TEXT, Uncompilable
from microbp.ops.pairs import parts_of
from microbp.ops.steps import is_traced

_MOST_TEXTS = 100  # of the latest, that a message is searched for


def has_gradient(x: object) -> bool:
    """Whether x holds a number with a gradient, or a traced one, which has no digits yet."""
    if not is_tracked(x):
        return False
    leaves = list(map(stand_in, flatten(frozen_arrays(x))[0]))
    if any(isinstance(leaf, Proxy) for leaf in leaves):  # a table may hold text, and be no node
        return True
    operands = (leaf for leaf in leaves if isinstance(leaf, Operand))
    return any(events.has_gradient(x) or is_traced(x) for leaf in operands for x in parts_of(leaf))


def note_text(text: str) -> str:
    """Take note of text that was made from a number with a gradient."""
    if (session := current()) is not IDLE:
        session.texts.append(text)
        session.watch()
    return text


def note_printed(parts: Iterable[object]) -> bool:
    """These have left the program, so the texts in them are no escape. Says if there were any."""
    if not (texts := current().texts):
        return False
    count = len(texts)
    message = " ".join(str(x) for x in parts if isinstance(x, str | float))
    for k in range(count - 1, max(count - _MOST_TEXTS, -1), -1):
        if texts[k] in message:
            message = message.replace(texts.pop(k), "", 1)
    current().relax()
    return len(texts) < count


def note_written(target: object, parts: Iterable[object], has_numbers: bool = False) -> None:
    """Texts, or else numbers with a gradient, go to a stream or a path."""
    session = current()
    if not (note_printed(parts) or has_numbers) or target in (None, sys.stdout, sys.stderr):
        return
    if session is not IDLE and (names := list(_names_of(target))):
        session.files.update(dict.fromkeys(names, target))
        session.watch()
    else:
        events.report(events.Event.ESCAPE)


def report_texts(session: Session) -> None:
    if any(TRACED_TEXT in text for text in session.texts):
        session.texts.clear()
        raise Uncompilable("it formats a computed number, and does more than print that")
    events.report(events.Event.ESCAPE, len(session.texts))
    session.texts.clear()


class _Shown:
    """The plain numbers in an f-string, which take note of the text that they become."""

    def __init__(self, numbers: object) -> None:
        self.numbers = numbers

    def __format__(self, spec: str) -> str:
        return note_text(format(self.numbers, spec))

    def __str__(self) -> str:
        return note_text(str(self.numbers))

    def __repr__(self) -> str:
        return note_text(repr(self.numbers))


def shown(x: object) -> object:
    """The hook on a field of an f-string."""
    if type(x) in CONSTANTS:
        return x
    return _Shown(plain(x)) if has_gradient(x) else plain(x)


def _names_of(x: object) -> Iterator[str | int]:
    """What identifies a file: its path, with NumPy's suffixes too, or an open file's id."""
    if isinstance(x, str | os.PathLike):
        path = os.path.abspath(os.fsdecode(x))
        yield from (path, f"{path}.npy", f"{path}.npz")
    elif isinstance(file := getattr(x, "file", x), io.IOBase):  # a temporary file wraps one
        if not isinstance(file, io.StringIO | io.BytesIO):
            yield id(file)
        if isinstance(name := getattr(file, "name", None), str):
            yield os.path.abspath(name)


def watching_files(thunk: Thunk, function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """The call of unfollowed code, which may write noted text to a file, or read such a file."""
    session = current()
    function = getattr(function, "__wrapped__", function)
    given = [getattr(function, "__self__", None), *args, *kwargs.values()]
    places = [x for x in given if isinstance(x, str | os.PathLike | io.IOBase) or _is_wrapper(x)]
    name = getattr(function, "__name__", "")
    if name.startswith("write") and places and not isinstance(places[0], str):
        texts = [x for part in args for x in (part if type(part) is list else [part])]
        texts = [x.decode(errors="replace") if type(x) is bytes else x for x in texts]
        note_written(places[0], texts)
        return thunk
    if not session.files or not any(n in session.files for x in places for n in _names_of(x)):
        return thunk

    def checked() -> Any:
        result = thunk()
        if _is_content(result) or (name.startswith("read") and result):
            raise refusal(
                function,
                "this file was written from numbers with a gradient, and what is read back would "
                "have none. Go on with the numbers themselves, or write their .data.",
            )
        return result

    return checked


def _is_wrapper(x: object) -> bool:
    return type(x).__module__ == "tempfile" and hasattr(x, "file")


def _is_content(result: object) -> bool:
    """Whether a call that was given a file has read numbers from it, or opened it for that."""
    if isinstance(result, io.IOBase):
        return not result.closed and result.readable()
    return isinstance(result, Mapping) or hasattr(result, "__array__")
