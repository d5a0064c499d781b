"""Floating-point errors that followed code waits for.

A node gives ∞ or NaN in silence. Plain numbers may raise instead: Python's floats on `1 / 0`, and
NumPy's under `np.errstate` or where warnings are errors. So inside a `try` or such an `errstate`,
steps are repeated on the plain numbers, for the sake of their errors. A trace looks after its own.
"""

import math
import warnings
from functools import partial
from types import TracebackType
from typing import Any

import numpy as np

from microbp.arrays import dispatch
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.scalars import OPERATOR_OF, is_python_number
from microbp.follow.mutable.tracked import frozen, is_tracked, mapped, plain
from microbp.follow.state import IDLE, Session, current
from microbp.ops import steps
from microbp.ops.float_errors import settings, trapped
from microbp.ops.matmul import matmul


class waiting:
    """The hook round the body of a `try` whose `except` could catch such an error."""

    __slots__ = ("_session",)

    def __enter__(self) -> None:
        session = self._session = current()
        if session is not IDLE:
            session.waiting += 1
            session.watch()

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if (session := self._session) is not IDLE:
            session.waiting -= 1
            session.relax()


def notice_errstate() -> None:
    """NumPy's settings may have changed."""
    if (session := current()) is not IDLE:
        session.traps = bool(trapped(settings()))
        session.watch() if session.traps else session.relax()


def _numpy_raises(session: Session) -> bool:
    if session.traps and trapped(settings()):
        return True
    ways = (way for way, _, kind, _, _ in warnings.filters if issubclass(RuntimeWarning, kind))
    return bool(session.waiting) and "error" in ways


def replay_formula(result: object) -> None:
    """Raise what plain numbers would have raised in the operators that led to a node."""
    session = current()
    if not isinstance(result, Node) or not (session.waiting or session.traps):
        return
    if steps.is_traced(result) or (type(result) is not Value and not _numpy_raises(session)):
        return
    found: list[tuple[Node, steps.Step]] = []
    waiting = [result]
    while waiting:
        node = waiting.pop()
        serial = steps.serial_of(node)
        if serial > session.watched_since and serial not in session.replayed:
            session.replayed.add(serial)
            if (step := steps.step_of(node)) and (step.op in OPERATOR_OF or step.op is matmul):
                waiting += steps.parents(node)
                if (
                    session.traps
                    or type(step.result) is not float
                    or not math.isfinite(step.result)
                ):
                    found.append((node, step))
    for node, step in sorted(found, key=lambda pair: steps.serial_of(pair[0])):
        if is_python_number(node):
            if session.waiting:
                OPERATOR_OF[step.op](*step.seen)
        elif _numpy_raises(session):
            OPERATOR_OF.get(step.op, np.matmul)(*map(np.asarray, step.seen))


def replaying(thunk: Thunk, function: Function, args: Args, kwargs: Keywords) -> Thunk:
    """The call of one of NumPy's functions, after the same call on copies of the plain numbers."""
    has_rule = isinstance(function, np.ufunc) or dispatch.has_rule(function)
    if not has_rule or not _numpy_raises(current()) or not is_tracked((args, kwargs)):
        return thunk
    numbers, options = mapped(_copied, plain((args, kwargs)))
    if is_tracked((numbers, options)) or any(map(callable, args)):
        return thunk
    return partial(_replayed, thunk, partial(function, *numbers, **options), args)


def _copied(x: object) -> object:
    return x.copy() if isinstance(x, np.ndarray) else x


def _replayed(thunk: Thunk, on_plain_numbers: Thunk, args: Args) -> Any:
    for x in args:
        replay_formula(frozen(x))
    on_plain_numbers()
    result = thunk()
    if isinstance(node := frozen(result), Node):
        current().replayed.add(steps.serial_of(node))
    return result
