"""Where the plain function would notice a floating-point error. A program never raises one.

It gives ∞ or NaN, as NumPy does by default. Where the function asks for more, by `np.errstate`, a
warnings filter or an `except`, the trace assumes that no such error occurs.
"""

import dis
import sys
import warnings
from contextvars import ContextVar
from functools import lru_cache
from types import CodeType, FrameType
from typing import NamedTuple

import numpy as np

from microbp.ops.float_errors import settings, trapped


class Caller(NamedTuple):
    """What surrounds a trace. Handlers and filters out there are not the function's own."""

    frame: FrameType
    filters: object


_CATCHING_NOTHING = ("microbp.", "numpy._core._ufunc_config")  # the second wraps a reverse pass
caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


@lru_cache(maxsize=32)
def _reported(current_settings: object) -> frozenset[str]:
    return trapped(current_settings) | {kind for kind, way in np.geterr().items() if way == "warn"}


def noticed() -> frozenset[str]:
    """The kinds of error of which the traced function would learn, at this point in it."""
    now, outside = settings(), caller.get()
    if outside is not None and _reported(now):
        action = _action_on_warnings()
        has_own_filters = warnings.filters is not outside.filters
        if action != "ignore" if has_own_filters else action == "error" and is_in_try():
            return _reported(now)
    return trapped(now)


def _action_on_warnings() -> str:
    """What may become of a RuntimeWarning."""
    for action, message, category, module, _ in warnings.filters:
        if issubclass(RuntimeWarning, category) and (action == "error" or not (message or module)):
            return action
    return "default"


def is_in_try() -> bool:
    """Whether the traced function is in a `try` or `with` block, which could catch an error."""
    if (outside := caller.get()) is None:
        return False
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame is not outside.frame:
        code, at = frame.f_code, frame.f_lasti
        if (
            code.co_exceptiontable
            and not frame.f_globals.get("__name__", "").startswith(_CATCHING_NOTHING)
            and any(at in block for block in _protected_blocks(code))
        ):
            return True
        frame = frame.f_back
    return False


@lru_cache(maxsize=64)
def _protected_blocks(code: CodeType) -> list[range]:
    return [range(x.start, x.end) for x in dis.Bytecode(code).exception_entries]  # type: ignore[attr-defined]
