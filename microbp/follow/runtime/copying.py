"""Inside a transform, a node's copy keeps the gradient, and a node that has one is not pickled."""

import copy
from typing import Any

from microbp.engine import extensions
from microbp.engine.op import Operand
from microbp.follow.refusal import refusal
from microbp.follow.state import IDLE, current


def _is_followed(node: Any) -> bool:
    return current() is not IDLE and (node.requires_grad or isinstance(node._value, Operand))


def _deep_copy(node: Any, memo: dict[int, Any] | None = None) -> Any:
    if _is_followed(node):
        return +node
    new = object.__new__(type(node))
    if memo is not None:
        memo[id(node)] = new
    state = node.__getstate__()
    new.__setstate__(state if memo is None else copy.deepcopy(state, memo))
    return new


def _reduce(node: Any, protocol: Any) -> Any:
    if _is_followed(node):
        raise refusal(
            "pickle",
            "a number would lose its gradient on the way to a file or another process. "
            "Pickle its .data, or do this work in the same process.",
        )
    return object.__reduce_ex__(node, protocol)


def install() -> None:
    members = {"__copy__": _deep_copy, "__deepcopy__": _deep_copy, "__reduce_ex__": _reduce}
    for name, member in members.items():
        setattr(extensions.NodeExtensions, name, member)
