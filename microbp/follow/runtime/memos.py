"""`functools.lru_cache`, for a function that can reach tracked numbers.

The real cache must not keep nodes, and its plain results have no gradient. So the function is
followed, and its results are remembered until the outermost call ends.
"""

from typing import Any

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Function, Keywords, interpreter
from microbp.follow.mutable.tracked import is_tracked, plain
from microbp.follow.state import IDLE, current
from microbp.ops import steps


def memoized(cached: Any, args: Args, kwargs: Keywords) -> Any:
    function: Function = cached.__wrapped__
    session, given = current(), (*args, *kwargs.values())
    if session is IDLE or cached.cache_parameters()["maxsize"] == 0:
        return interpreter().prepare(function, args, kwargs)()
    entries = session.memos.setdefault((cached, *kwargs, _outline(given)), [])
    for earlier, result in entries:
        if _is_same(earlier, given):
            return result
    result = interpreter().prepare(function, args, kwargs)()
    entries.append((given, result))
    return result


def _outline(x: object) -> object:
    """A key that equal arguments share."""
    if isinstance(x, tuple):
        return tuple(map(_outline, x))
    number = plain(x) if isinstance(x, Operand) else x
    return None if is_tracked(number) and isinstance(x, Node) else number


def _is_same(x: Any, y: Any, depth: int = 8) -> bool:
    """Whether two arguments are the same function of the inputs, and not only equal here."""
    if x is y:
        return True
    if isinstance(x, Node) and isinstance(y, Node):
        a, b = steps.step_of(x), steps.step_of(y)
        if a is None or b is None or a.op is not b.op or not depth:
            return False
        return _is_same(
            [*a.operands, *a.params.values()], [*b.operands, *b.params.values()], depth - 1
        )
    if isinstance(x, tuple | list) and isinstance(y, tuple | list):
        return len(x) == len(y) and all(_is_same(a, b, depth) for a, b in zip(x, y, strict=True))
    if isinstance(x, Operand) or isinstance(y, Operand):
        return False
    return bool(
        np.array_equal(x, y) if isinstance(x, np.ndarray) or isinstance(y, np.ndarray) else x == y
    )
