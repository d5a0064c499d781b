"""Tracked numbers as the keys of dicts and the members of sets.

A node is hashed by its identity, and a number by its value. So a container gets a `Key`, which is
a float, and wherever followed code takes that out again the node stands in for it.
"""

from typing import Any

from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import CONSTANTS
from microbp.follow.state import IDLE, current
from microbp.ops import events, steps
from microbp.ops.errors import Uncompilable


class Key(float):
    """The value of a tracked number. Finding it equal to another number is a tie."""

    __slots__ = ()
    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        is_equal = float.__eq__(self, other)
        if is_equal is True and (mine := stand_in(self)) is not (theirs := stand_in(other)):
            events.report(events.Event.TIE, any(map(events.has_gradient, (mine, theirs))))
        return is_equal

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return float, (float(self),)


def key(x: Any) -> Any:
    """The hook on what is about to be hashed."""
    kind = type(x)
    if kind is Value:
        return _key_of(x)
    if isinstance(x, tuple) and not CONSTANTS.issuperset(map(type, x)):
        parts = list(map(key, x))
        if any(new is not old for new, old in zip(parts, x, strict=True)):
            return tuple.__new__(kind, parts)
    return x


def _key_of(node: Value) -> Key | Value:
    session = current()
    if session is IDLE or session.is_older(node):
        return node
    value = steps.value_of(node)
    if isinstance(value, Operand):
        if not hasattr(value, "decided"):
            raise Uncompilable("it uses a computed number as a key")
        value = value.decided()
    new = Key(value)
    session.stand_ins[id(new)] = new, node
    return new
