"""Events in a differentiated run that bear on whether its derivative can be trusted.

Whoever sees one calls `report`. The check of the outermost transform listens.
"""

import enum
from collections.abc import Callable
from contextvars import ContextVar


class Event(enum.Enum):
    TIE = "a number with a gradient decided something by an exact tie"
    ESCAPE = "a number with a gradient left as text, bytes or a key"
    OVERRIDE = "the user chose the derivative: by `stop_gradient`, `.data` or a rule of their own"


listener: ContextVar[Callable[[Event, int], None] | None] = ContextVar("listener", default=None)


def report(event: Event, count: int = 1) -> None:
    """`count` says how many entries of an array the event concerns. It may be 0."""
    if count and (listen := listener.get()) is not None:
        listen(event, count)
