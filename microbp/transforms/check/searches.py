"""Notice a search, such as a bisection, whose comparisons close in on a tracked number.

Its result is a fine staircase. Short steps see only the treads, so the check takes long ones too.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.engine.value import on_decision
from microbp.ops.events import Onlooker, has_gradient
from microbp.ops.steps import value_of

_WINDOWS, _EDGE, _SHRINKING = (10, 20, 36), 3, 100.0  # comparisons, and a ratio of their gaps
_MOST = 3000  # comparisons that are looked at in one run


class Searches(Onlooker):
    """Inside `with Searches() as searches:`, the gap in each comparison is noted."""

    def __init__(self) -> None:
        self.is_found, self._left = False, _MOST
        self._gaps: deque[float] = deque(maxlen=max(_WINDOWS))

    def __enter__(self) -> Self:
        self._token = on_decision.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        on_decision.reset(self._token)

    def __call__(self, answer: Number, operands: Iterable[object]) -> None:
        if self.is_found or self._left <= 0 or not any(map(has_gradient, operands)):
            return
        self._left -= 1
        sides: list[Number] = [value_of(x) if isinstance(x, Node) else x for x in operands]
        if len(sides) == 2 and all(map(_is_real, sides)):
            with np.errstate(all="ignore"), suppress(ValueError):  # two arrays need not be compared
                self._gaps.append(float(np.max(abs(sides[0] - sides[1]), initial=0.0)))
            gaps = list(self._gaps)
            firsts = (max(gaps[-n:][:_EDGE]) for n in _WINDOWS if n <= len(gaps))
            self.is_found = any(0 < _SHRINKING * max(gaps[-_EDGE:]) < x < np.inf for x in firsts)


def _is_real(x: object) -> bool:
    return isinstance(x, float) or (type(x) is np.ndarray and x.dtype == float)
