"""Refusals, which name the call and the user's line, and which no `except` can swallow."""

import inspect
import linecache
import re
import sys
import warnings
from collections.abc import Iterable
from traceback import walk_stack, walk_tb
from types import FrameType, TracebackType
from typing import Any

from microbp._pickles import picklable
from microbp.arrays.tensor import NodeMethods
from microbp.follow.origins import FOLLOW, Origin, is_library_calling, name_of, origin_of
from microbp.follow.state import IDLE, current
from microbp.ops import events
from microbp.ops.errors import NoRule, Uncompilable

Frames = Iterable[tuple[FrameType, int]]
NO_LINE = "from a library"
_MOST_CAUGHT = 10
_OURS = re.compile(r"['.](Value|Tensor|Array|Sparse)'|\b(Value|Tensor)\(|incompatible function arg")


@picklable
class Refusal(TypeError):
    """Something has a meaning on plain numbers, but microbp cannot give its derivative."""

    is_placed = False  # whether the message names the user's line


@picklable
class GradientWarning(UserWarning):
    """A derivative may not be the one that was meant."""


def refusal(callee: Any, why: str, frames: Frames = ()) -> Refusal:
    """A refusal that names the call and the user's line. The session takes note of it."""
    name = callee if callee is None or isinstance(callee, str) else name_of(callee)
    if name and not why.startswith((name, name.rpartition(".")[2])):
        why = f"{name}: {why}"
    error = Refusal(f"{why}\n{_place([*frames, *walk_stack(sys._getframe())])}")
    error.is_placed = True
    if current() is not IDLE:
        current().refusals.append(error)
    return error


def refused(error: BaseException, callee: Any = None) -> BaseException:
    """The refusal for an error out of a rule, unless it is one already."""
    if getattr(error, "is_placed", False) or isinstance(error, Uncompilable):
        return error
    frames = reversed(list(walk_tb(error.__traceback__)))
    placed = refusal(callee, str(error), frames).with_traceback(error.__traceback__)
    for note in getattr(error, "__notes__", ()):
        placed.add_note(note)
    return placed


def drop_gradient(node: object) -> None:
    """`.data` was read. A user means that, but a library takes it for an ndarray's memory."""
    if events.has_gradient(node):
        events.report(events.Event.ESCAPE if is_library_calling() else events.Event.OVERRIDE)


def users_line() -> str:
    return _place(walk_stack(sys._getframe()))


def line_in(trail: TracebackType | None, function: Any) -> str:
    """The user's line where an error arose, or else the one that defines the function."""
    place = _place(reversed(list(walk_tb(trail))))
    function = inspect.unwrap(function)
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    if not place.endswith(NO_LINE) or code is None:
        return place
    return f"  {_quoted(code.co_filename, code.co_firstlineno)}"


def _quoted(filename: str, number: int) -> str:
    line = linecache.getline(filename, number).strip()
    return f'at "{filename}", line {number}' + (line and f": {line}")


def _place(frames: Frames) -> str:
    """The innermost line of the user's, and the library function that it called."""
    inside = unseen = ""
    for frame, number in frames:
        code = frame.f_code
        origin = origin_of(code.co_filename)
        if origin is Origin.USER:
            place = f"  {inside}{_quoted(code.co_filename, number)}"
            if linecache.getline(code.co_filename, number).strip():
                return unseen + place
            unseen, inside = unseen or f"{place}\n", ""  # it has no source, but its caller may
        elif origin is Origin.LIBRARY:
            module = frame.f_globals.get("__name__", "").split(".")
            name = ".".join([*(part for part in module if part[:1] != "_"), code.co_qualname])
            inside = f"inside {name}, called "
    return unseen.rstrip() or f"  {inside}{NO_LINE}"


def caught(error: BaseException | None = None) -> None:
    """The hook where an exception may be swallowed. The call's end raises a refusal again.

    A loop that tries until it succeeds would have no end, so after many it is raised here.
    """
    error, refusals = error or sys.exception(), current().refusals
    for suspect in (error, error and error.__cause__):
        if suspect is not None and is_refusal(suspect):
            refused(suspect)
            if len(refusals) > _MOST_CAUGHT:
                raise refusals[0]


def is_refusal(error: BaseException | None) -> bool:
    """Whether microbp raised this where plain numbers would have been taken."""
    if not isinstance(error, TypeError):
        return False
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    return isinstance(error, Refusal | NoRule) or bool(
        frames and frames[-1].f_code is NodeMethods._refuse_conversion.__code__
    )


def is_about_nodes(error: BaseException) -> bool:
    """Whether a library has stumbled over one of our classes, which plain numbers are not."""
    if not isinstance(error, TypeError | AttributeError) or not _OURS.search(str(error)):
        return False
    origins = [origin_of(frame.f_code.co_filename) for frame, _ in walk_tb(error.__traceback__)]
    return [x for x in origins if x is not Origin.OWN][-1:] == [Origin.LIBRARY]


def warn(message: str, category: type[Warning] = GradientWarning) -> None:
    """Warn at the user's line."""
    frames = enumerate(walk_stack(sys._getframe()), start=1)
    outside = (k for k, (f, _) in frames if origin_of(f.f_code.co_filename) is not Origin.OWN)
    warnings.warn(message, category, stacklevel=next(outside, 1))


def without_hooks(error: BaseException) -> BaseException:
    """The error with the traceback that the plain function would have given it."""
    entry = error.__traceback__
    while entry is not None:
        following = entry.tb_next
        while following is not None and following.tb_frame.f_code.co_filename.startswith(FOLLOW):
            following = following.tb_next
        entry.tb_next, entry = following, following
    return error
