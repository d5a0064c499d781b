"""Hold what `stop_gradient` gives at its value at the point, while the function runs nearby.

The differences of that function are what the gradient should be.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy

from microbp.engine.op import Number
from microbp.ops.shape import shape_of

Filter = Callable[[Number], Number]
active: ContextVar[Filter | None] = ContextVar("stops", default=None)


class Stops(list[Number]):
    """The numbers that were stopped in one run."""

    def noted(self, x: Number) -> Number:
        self.append(copy(x))
        return x

    @contextmanager
    def replayed(self) -> Iterator[None]:
        """In the block, they take the place of those that are stopped. A misfit is a ValueError."""
        waiting = self[::-1]

        def earlier(x: Number) -> Number:
            if not waiting or shape_of(x) != shape_of(waiting[-1]):
                waiting.append(None)
                raise ValueError("this run stops other numbers")
            return copy(waiting.pop())

        with filtered(earlier):
            yield
        if waiting:
            raise ValueError("this run stops other numbers")


@contextmanager
def filtered(through: Filter | None) -> Iterator[None]:
    token = active.set(through)
    try:
        yield
    finally:
        active.reset(token)
