"""Try to make a program for a call. If there can be none, leave no trace of having tried."""

import copy
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from microbp import follow
from microbp.compiler.api import paths
from microbp.compiler.api.audit import Audit
from microbp.compiler.api.building import build
from microbp.compiler.api.effects import Effects
from microbp.compiler.api.guards import Guards, guards_for
from microbp.compiler.api.matching import Entry
from microbp.compiler.control import failures, outputs
from microbp.compiler.control.stage import Stage, TooIrregular
from microbp.compiler.control.staging import staged
from microbp.compiler.trace import integers
from microbp.compiler.trace.arguments import Arguments
from microbp.compiler.trace.signature import Call, Kind, Leaf
from microbp.compiler.trace.tables import floats_of, same_table
from microbp.compiler.trace.tracing import recording
from microbp.follow.origins import Origin, origin_of
from microbp.follow.state import current
from microbp.ops import errors as uncompilable
from microbp.ops.errors import Deferred, Uncompilable


class _Again(Exception):
    """The trace has taught something that the next one needs."""


class Options(NamedTuple):
    backend: str
    reduce: str | None
    threads: int | None


class Lessons:
    """What earlier traces of one function have shown."""

    def __init__(self) -> None:
        self.integers: dict[int, set[int]] = {}  # the leaves to fix, by the count of leaves
        self.tables: dict[int, Any] = {}  # as the latest trace saw them
        self.tables_may_vary = True
        self.control = failures.Lessons()
        self.paths = paths.Paths()

    def varying_tables(self, call: Call) -> dict[int, Leaf]:
        """New leaves for the tables that have other numbers than before, under the same labels."""
        found = {}
        for k, x in call.tables().items():
            before = self.tables.get(k)
            numbers = floats_of(x, before) if self.tables_may_vary else None
            if numbers is None:
                self.tables[k] = copy.deepcopy(x)
            elif not same_table(x, before):
                found[k] = Leaf(Kind.ARRAY, numbers, table=before)
        return found


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A build makes many objects and no cycles. Searching them would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def program_for(
    function: Callable[..., Any],
    call: Call,
    options: Options,
    lessons: Lessons,
    audit: Audit | None,
) -> tuple[Entry, Guards]:
    """The program, and the test that what the function read from outside is still the same."""
    is_first, before = True, lessons.control.copy()
    while True:
        try:
            return _Attempt(function, call, lessons, is_first).built(options, audit)
        except _Again:
            is_first = False
        except paths.Unconfirmed:
            raise Deferred("it has not yet taken this path twice") from None
        except paths.Strayed as strayed:
            raise TooIrregular(str(strayed)) from None
        except Exception:  # so its loops and branches were not to blame
            lessons.control = before
            raise


class _Attempt:
    """One trace, under a journal. Whatever it changes outside itself is taken back."""

    def __init__(
        self, function: Callable[..., Any], call: Call, lessons: Lessons, is_first: bool
    ) -> None:
        self._function, self._lessons, self._is_first = function, lessons, is_first
        self._fixed = lessons.integers.setdefault(len(call.leaves), set())
        self._tables = lessons.varying_tables(call)
        self._call = call.with_integers_fixed(self._fixed).with_leaves(self._tables)
        self._journal = follow.Journal(reads=True, strict=True)
        self._is_final = False  # whether it failed for a reason that other leaves would not mend
        self._stage: Stage | None = None

    def built(self, options: Options, audit: Audit | None) -> tuple[Entry, Guards]:
        stops: list[Uncompilable] = []
        token = uncompilable.raised.set(stops)
        try:
            entry = build(self._traced, self._call, audit, *options)
        except BaseException as error:
            if isinstance(error, _Again):
                raise
            if isinstance(error, Exception) and self._learn(stops[0] if stops else error):
                raise _Again from None
            if stops and isinstance(error, Exception):
                raise stops[0] from None
            raise
        finally:
            uncompilable.raised.reset(token)
        if audit is not None:
            audit.has_effects, audit.has_extras = bool(self._effects), bool(self._effects.outputs)
        return self._effects.after(entry, self._call) if self._effects else entry, guards_for(
            self._read
        )

    def _learn(self, error: Exception) -> bool:
        """Whether there is more to try: any error may come from an integer that is a float."""
        if self._is_final or isinstance(error, Deferred | TooIrregular):
            return False
        control, has_staged = self._lessons.control, self._stage and self._stage.has_staged
        if self._stage and self._stage.has_freed_an_integer:
            control.may_free_integers = False
            return True
        is_too_deep = isinstance(error, RecursionError) and not control.is_off  # sides add frames
        if is_too_deep or (has_staged and not isinstance(error, integers.NeedsIntegers)):
            if isinstance(error, failures.Unstageable):
                control.learn_from(error)
            else:
                control.is_off = True
            return True
        if self._tables and not isinstance(error, integers.NeedsIntegers):
            self._lessons.tables_may_vary = False  # not all of pandas can be traced
            return True
        free = {
            k for k, x in enumerate(self._call.leaves) if x.is_integer and x.kind is not Kind.ROWS
        }
        if isinstance(error, integers.NeedsIntegers):
            free &= error.sources
        self._fixed |= free
        return bool(free)

    def _traced(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments, journal = Arguments(self._call, args, kwargs), self._journal
        modules, written = set(sys.modules), dict(current().written)
        try:
            with staged(recording.get(), journal, self._lessons.control) as self._stage:
                self._lessons.paths.watch(self._stage)
                freeze = outputs.stackable if self._call.has_rows else outputs.final
                with journal:
                    arguments.introduce(journal)
                    given = arguments.args, arguments.kwargs
                    result = follow.run(self._function, *given, freeze=freeze)
                self._judge(sys.modules.keys() - modules)
                arguments.check_unchanged()
                self._is_final = not self._stage.has_staged
                self._effects = Effects(journal, self._call.has_rows)
            self._is_final, self._read = False, dict(journal.read)
        except follow.Irreversible as error:
            self._is_final = True
            raise Uncompilable(str(error)) from None
        finally:
            journal.rollback(journal.start)
            arguments.restore()
            current().written = written  # nothing of a trace is left to be made plain
        return (result, self._effects.outputs) if self._effects.outputs else result

    def _judge(self, imported: set[str]) -> None:
        """Stop, before anything is built, if a program would not do what the function does."""
        files = (getattr(sys.modules.get(name), "__file__", None) for name in imported)
        is_users = any(file and origin_of(file) is Origin.USER for file in files)
        if self._is_first and (self._journal.is_warming_up or is_users):
            raise _Again  # what has just been made must be seen from outside
        if stops := uncompilable.raised.get():
            raise stops[0]
        if obstacle := self._journal.unrepeatable:
            self._is_final = True
            raise Uncompilable(obstacle)
        if current().refusals:
            raise Uncompilable("it catches an error that tracing has caused")
