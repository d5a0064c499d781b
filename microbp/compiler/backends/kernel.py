"""A program that can be run, on the fast version first and on the nan_safe one if need be."""

from collections.abc import Callable, Sequence
from typing import Any

from microbp.compiler.ir.status import DONE, GUARD_FAILED

# It returns a status. Its arguments are the packed single numbers, the shared arrays, the arrays
# of rows, the output arrays, the number of rows, and what to divide their sums by.
Run = Callable[..., int]


class Kernel:
    def __init__(self, build: Callable[[bool], Run]) -> None:
        """`build` is told whether to make the nan_safe version."""
        self._build = build
        self._nan_safe: Run | None = None
        self.run = build(False)
        self.on_nan: Callable[[], None] | None = None  # while set, the fast version stays first

    def recover(self, status: int, buffers: Sequence[Any]) -> bool:
        """Follow up a run that was not DONE. Return whether the outputs are now right."""
        if status == GUARD_FAILED:
            return False
        if (on_nan := self.on_nan) is not None:
            on_nan()
        if self._nan_safe is None:
            self._nan_safe = self._build(True)
        status = self._nan_safe(*buffers)
        if status == DONE and on_nan is None:  # it relies on the zero rule, so stop trying without
            self.run = self._nan_safe
        return status != GUARD_FAILED

    def fill(self, *buffers: Any) -> bool:
        """Compute the outputs, unless a guard fails."""
        status = self.run(*buffers)
        return status == DONE or self.recover(status, buffers)
