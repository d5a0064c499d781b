"""Run a traced function with its control flow staged, and fall back where that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from microbp.compiler.control import buffers, outputs
from microbp.compiler.control.failures import Lessons
from microbp.compiler.control.stage import Stage
from microbp.compiler.control.syntax import ControlRewriter
from microbp.compiler.trace.recorder import Recorder
from microbp.engine.op import Number
from microbp.follow.journal.log import Journal
from microbp.follow.mutable.array import Array
from microbp.follow.state import STAGER


class _Stager(Stage):
    """A `follow.state.Stager`."""

    def write(self, array: Array, index: Any, x: Number) -> bool:
        return buffers.write(self, array, index, x)

    def settled(self, result: Any) -> Any:
        return outputs.ordinary(result)


@contextmanager
def staged(recorder: Recorder, journal: Journal, lessons: Lessons) -> Iterator[Stage]:
    """Inside, followed code records its branches and loops."""
    stage = _Stager(recorder, journal, lessons)
    if lessons.is_off:
        yield stage
        return
    before, journal.rewriter = journal.rewriter, ControlRewriter
    token = STAGER.set(stage)
    try:
        yield stage
        stage.aliases.check()
    finally:
        STAGER.reset(token)
        journal.rewriter = before
