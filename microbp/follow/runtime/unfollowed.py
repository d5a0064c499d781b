"""Run code that has no hooks: microbp's own, compiled code, and what cannot be decompiled."""

from types import FunctionType
from typing import Any

import numpy as np

from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.journal import leaving
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import (
    frozen,
    live,
    mapped,
    reaches,
    thawed,
)
from microbp.follow.origins import module_of, name_of
from microbp.follow.refusal import is_refusal, refusal, refused
from microbp.follow.state import current
from microbp.ops.errors import NoRule


def without_source(function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    """Such a function has no hooks. It can use an Array, but would misread a shadowed buffer."""
    args, kwargs = live(args), live(kwargs)
    session = current()
    if session.stand_ins:
        hidden = (function, *args, *kwargs.values())
        if reaches(hidden, lambda x: stand_in(x) is not x):
            raise refusal(
                function,
                "it has no source to follow, and could read an array that has received numbers "
                "with a gradient. Define it in a file or a notebook, or pass it that array.",
            )
    leaving.note_unfollowed(function, args)
    try:
        return _thawed_result(function(*args, **kwargs))
    except (TypeError, ValueError) as error:
        if is_refusal(error) or is_refusal(error.__cause__):
            error.add_note(
                f"microbp could not follow {name_of(function)}: it has no source, or its file has "
                "changed since it was imported. Define it in a file or a notebook cell, or reload."
            )
        raise


def own(function: Function, args: Args, kwargs: Keywords) -> Any:
    """microbp's own functions take nodes."""
    try:
        result = function(*frozen(args), **frozen(kwargs)) if kwargs else function(*frozen(args))
    except NoRule as error:
        raise refused(error) from None
    return result if type(result) is Value else _thawed_result(result)


def _thawed_result(result: Any) -> Any:
    return Array(result) if type(result) is Tensor and result._made_by else mapped(_made, result)


def _made(x: Any) -> Any:
    """A Tensor that was made by hand stays itself."""
    return x if isinstance(x, Node) and x._made_by is None and x.requires_grad else thawed(x)


def transform(function: Function, args: Args, kwargs: Keywords) -> Any:
    """A transform follows its function itself, and its other arguments stay mutable."""
    return thawed(function(*live(args), **live(kwargs)))


def on_nodes(function: Any, args: Args, kwargs: Keywords) -> Any:
    """A node never turns into plain numbers, so compiled code uses its operators or fails."""
    try:
        result = function(*live(args), **live(kwargs))
    except Exception as error:
        if getattr(error, "is_placed", False) or module_of(function) in _BY_OPERATORS:
            raise
        raise refusal(function, str(NoRule(name_of(function)))) from error
    return thawed(result) if not isinstance(result, np.ndarray) else result


_BY_OPERATORS = ("_operator", "itertools", "_heapq", "_bisect")
