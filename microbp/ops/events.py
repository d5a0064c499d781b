"""Events in a differentiated run that bear on whether its derivative can be trusted.

Whoever sees one calls `report`. The check of the outermost transform listens.
"""

import enum
from collections.abc import Callable, Iterable
from contextvars import ContextVar

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.engine.value import on_decision, on_tie


class Event(enum.Enum):
    TIE = "a number with a gradient decided something by an exact tie"
    KINK = "an operation was differentiated exactly at a kink, a jump or a pole"
    ESCAPE = "a number with a gradient left as text, bytes or a key"
    ROUND = "such a number was rounded to decimals, which is an escape if it becomes a key"
    OVERRIDE = "a gradient was dropped on purpose, by `.data` or as that of a solver's guess"
    OWN_RULE = "a primitive of the user's was applied"
    STOP = "a number went through `stop_gradient`"


Listener = Callable[[Event, int], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class TraceListener:
    """A listener that is told of comparisons of traced numbers, whose ties are not known yet."""

    def compared(self, x: Number, y: Number) -> None:
        raise NotImplementedError


class listening:
    """`with listening(listen):` sends the block's events to `listen`. None is nobody."""

    __slots__ = ("_listen", "_tokens")

    def __init__(self, listen: Listener | None) -> None:
        self._listen = listen

    def __enter__(self) -> None:
        self._tokens = listener.set(self._listen), on_tie.set(_report_tie)

    def __exit__(self, *error: object) -> None:
        listener.reset(self._tokens[0])
        on_tie.reset(self._tokens[1])


def report(event: Event, count: int = 1) -> None:
    """`count` says how many entries of an array the event concerns. It may be 0."""
    if count and (listen := listener.get()) is not None:
        listen(event, count)


def has_gradient(x: object) -> bool:
    return isinstance(x, Node) and x.requires_grad


def report_comparison(left: object, right: object, x: Number, y: Number) -> None:
    """Two operands were compared, and x and y are their numbers. `x == x` only looks for NaN."""
    listen = listener.get()
    if listen is None or left is right or not (has_gradient(left) or has_gradient(right)):
        return
    if not (isinstance(x, Operand) or isinstance(y, Operand)):
        report(Event.TIE, int(np.count_nonzero(x == y)))
    elif isinstance(listen, TraceListener):
        listen.compared(x, y)


def report_decision(answer: Number, operands: Iterable[object]) -> None:
    """An answer that has no gradient, such as a mask or an index, was read off these operands."""
    if note := on_decision.get():
        note(answer, operands)


class Onlooker:
    """A listener for decisions that is content with those which are made anyway."""


def is_every_decision_wanted() -> bool:
    return not isinstance(on_decision.get(), Onlooker | None)


def _report_tie(left: object, right: object) -> None:
    if left is not right and (has_gradient(left) or has_gradient(right)):
        report(Event.TIE)


def note_pole(*_: object) -> None:
    report(Event.KINK)


# `quietly`, for a reverse pass. A partial at a pole, as that of sqrt at 0, divides by zero, and
# the processor flags that for free.
noting_poles = np.errstate(all="ignore", divide="call", call=note_pole)
