"""Look a computed integer up in a dict, a set or a table: by an array of all the answers."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from microbp.compiler.control import lists
from microbp.compiler.control.failures import Unstageable
from microbp.compiler.control.stage import Role, Stage
from microbp.compiler.control.updates import checked_index, row
from microbp.compiler.trace.dtypes import PYTHON_INT
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.follow.mutable.tracked import is_tracked

_WIDEST = 2**20  # integers from the first key to the last


def position(keys: Collection[Any], k: Traced) -> Traced | None:
    """Where k is among these integers, or −1. None if they are no such integers."""
    if not keys or not all(type(x) is int or isinstance(x, np.integer) for x in keys):
        return None
    numbers = list(map(int, keys))
    before, after = min(numbers) - 1, max(numbers) + 1
    if after - before > _WIDEST or max(-before, after) > _WIDEST**2:
        return None
    places = np.full(after - before + 1, -1.0)
    places[np.subtract(numbers, before)] = np.arange(len(numbers))
    inside = table.minimum(table.maximum(k.seen_as(PYTHON_INT), before), after) - before
    found: Traced = row(traced(places, k.recorder), checked_index(inside, len(places)))
    k.recorder.bounds[found.place] = len(numbers)
    return found.seen_as(PYTHON_INT)


def value_at(mapping: dict[Any, Any], place: Traced) -> Any:
    """The value at a `position`. Where there is none, the plain function raises its KeyError."""
    (place < 0).assume_zero()
    return lists.item_at(lists.rows_of(list(mapping.values())), place)


def tabulated(stage: Stage, look_up: Callable[[int], Any], k: Traced, reason: str) -> Any:
    """`look_up(k)`, where that needs a plain k, changes nothing and gives plain data."""
    if k.bound() > _WIDEST:
        raise Unstageable(reason)
    answers = {}
    with stage.entered(Role.SIDE, None, ()) as scope:
        for key in range(int(k.bound()) + 1):
            try:
                answers[key] = look_up(key)
            except LookupError:
                continue
        scope.check()
        if stage.journal.writes(scope.noted) or is_tracked(answers):
            raise Unstageable(reason)
    if (place := position(answers, k)) is None:
        raise Unstageable(reason)
    stage.require(place >= 0, True, reason, None)
    return lists.item_at(lists.rows_of(list(answers.values())), place)
