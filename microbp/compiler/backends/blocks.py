"""Many rows, in blocks of a fixed size that threads share out.

The blocks' sums are added in order, so the number of threads cannot change a bit. Only a few
blocks are converted or held at a time, and Python answers Ctrl-C between two of them.
"""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.compiler.backends.kernel import Kernel
from microbp.compiler.backends.threads import count_cores, share
from microbp.engine.op import quietly

_WORK = {"native": 2**25, "python": 2**21}  # operations in a block: a few milliseconds' worth
_MOST_ROWS = 2**15
_MOST_AHEAD = 16  # blocks for each thread whose sums may wait for a slower, earlier one


class Blocks:
    def __init__(
        self, kernel: Kernel, work: int, stacked: bool, backend: str, threads: int | None
    ) -> None:
        """`work` counts the operations for one row."""
        self.size = min(_MOST_ROWS, _WORK[backend] // (work + 1) // 8 * 8 + 8)
        self.kernel, self.stacked = kernel, stacked
        self._threads = threads or (count_cores() if backend == "native" else 1)

    def fill(
        self,
        shared: Sequence[Any],
        rows: Sequence[Any],
        outputs: Sequence[Any],
        count: int,
        divisor: int,
    ) -> bool:
        """Like `Kernel.fill`, for any number of rows of any real type and memory order."""
        starts = range(0, count, self.size)
        threads = min(self._threads, len(starts))
        job = _Job(self, shared, rows, outputs, starts, _MOST_AHEAD * threads)
        share(job.work, threads, job.stop)
        if not self.stacked:
            for total in outputs:
                total /= divisor
        return not job.stopped


class _Job:
    def __init__(
        self,
        blocks: Blocks,
        shared: Sequence[Any],
        rows: Sequence[Any],
        outputs: Sequence[Any],
        starts: range,
        most_ahead: int,
    ) -> None:
        self._blocks, self._shared, self._rows, self._outputs = blocks, shared, rows, outputs
        self._starts, self._most_ahead = starts, most_ahead
        self._taken = self._added = 0
        self._finished: dict[int, list[Any]] = {}
        self._changed = threading.Condition()
        self.stopped = False
        if not blocks.stacked:
            for total in outputs:
                total[...] = 0.0

    def stop(self) -> None:
        with self._changed:
            self.stopped = True
            self._changed.notify_all()

    @quietly
    def work(self) -> None:
        while (block := self._take()) is not None:
            self._run(block)

    def _take(self) -> int | None:
        with self._changed:
            while self._taken - self._added >= self._most_ahead and not self.stopped:
                self._changed.wait()
            if self.stopped or self._taken == len(self._starts):
                return None
            self._taken += 1
            return self._taken - 1

    def _run(self, block: int) -> None:
        span = slice(self._starts[block], self._starts[block] + self._starts.step)
        rows = [np.ascontiguousarray(array[span], float) for array in self._rows]
        stacked = self._blocks.stacked
        outputs = [out[span] if stacked else np.empty_like(out) for out in self._outputs]
        if not self._blocks.kernel.fill(*self._shared, *rows, *outputs, len(rows[0]), 1):
            self.stop()
            return
        with self._changed:
            self._finished[block] = outputs
            while (sums := self._finished.pop(self._added, None)) is not None:
                if not stacked:
                    for total, part in zip(self._outputs, sums, strict=True):
                        total += part
                self._added += 1
            self._changed.notify_all()
