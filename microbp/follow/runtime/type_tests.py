"""The types that tracked numbers pass for, under `type`, `isinstance`, `match` and `is`."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import Operand
from microbp.follow.mutable.array import Array, plain_type
from microbp.follow.state import current
from microbp.ops import steps
from microbp.ops.errors import Assuming, Traits, Uncompilable

# As a pattern, each of these matches the subject itself, as in `case float(x)`.
_SELF_MATCHING = (float, int, str, bytes, bytearray, list, tuple, dict, set, frozenset)


def is_computed(x: object) -> bool:
    """Whether x stands for plain numbers. A node that was made by hand is itself in any call."""
    return isinstance(x, Operand) and not (
        issubclass(type(x), Node) and current().is_older(cast(Node, x))
    )


def type_of(x: object) -> type:
    return plain_type(x) if is_computed(x) else type(x)


def is_instance(x: object, kinds: Any) -> bool:
    """A tracked number passes for its plain type, and for a node."""
    if isinstance(x, kinds):
        return True
    if not is_computed(x):
        return False
    kind = plain_type(x)
    is_number = issubclass(kind, np.generic | float | int)
    return isinstance(kind(0), kinds) if is_number else issubclass(kind, kinds)


def has_type(function: Any, x: Any, wanted: Any, among: bool) -> bool:
    """The hook on `type(x) is wanted`, or if `among` on `type(x) in wanted`."""
    if function is not type:
        kinds = [function(x)]
    elif not is_computed(x):
        kinds = [type(x)]
    else:
        kinds = [plain_type(x), Value if isinstance(x, Value) else x.__class__]
    return any(kind in wanted if among else kind == wanted for kind in kinds)


def identical(x: object, y: object) -> bool:
    """The hook on `x is y`. A traced argument may stand for the very array that it meets."""
    if x is y:
        return True
    if type(x) is Array:
        _compare_traced(x, y)
    if type(y) is Array:
        _compare_traced(y, x)
    return False


def _compare_traced(x: Array, other: object) -> None:
    node = x._node
    is_given = isinstance(node, Node) and steps.is_leaf(node)
    number = steps.value_of(node) if is_given else node
    if not isinstance(number, Assuming):
        return
    number.depend_on(Traits.IDENTITY)
    # A transform inside the trace gives each of its arguments an Array of its own.
    is_twin = type(other) is Array and other._node is node
    if is_given and (is_twin or (type(other) is np.ndarray and other.shape == x.shape)):
        raise Uncompilable("it asks whether an argument is the same object as another array")


class _Pattern(type):
    """A class for `match`, which tests its subject by `is_instance`."""

    kind: type

    def __instancecheck__(cls, x: object) -> bool:
        return is_instance(x, cls.kind)


@lru_cache(maxsize=256)
def _pattern(kind: type) -> type:
    members = {"kind": kind}
    if hasattr(kind, "__match_args__"):
        members["__match_args__"] = kind.__match_args__
    bases = tuple(base for base in _SELF_MATCHING if issubclass(kind, base))
    return _Pattern(kind.__name__, bases, members)


def patterns(**kinds: Any) -> SimpleNamespace:
    """The hook before a `match`. Its cases find their classes here."""
    return SimpleNamespace(
        **{name: _pattern(x) if isinstance(x, type) else x for name, x in kinds.items()}
    )
