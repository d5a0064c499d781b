"""Try to make a program for a call. If there can be none, leave no trace of having tried."""

import copy
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any, NamedTuple

from microbp import follow
from microbp.compiler.api.building import build
from microbp.compiler.api.matching import Entry
from microbp.compiler.captured import effects
from microbp.compiler.captured.checks import Check, check_of
from microbp.compiler.captured.draws import Draws
from microbp.compiler.captured.origins import origin_of
from microbp.compiler.captured.reads import place_of
from microbp.compiler.captured.walk import Walk
from microbp.compiler.trace import integers, results
from microbp.compiler.trace.arguments import Arguments
from microbp.compiler.trace.signature import Call, Kind, Leaf
from microbp.compiler.trace.tables import floats_of, same_table
from microbp.follow.state import current
from microbp.ops import errors as uncompilable
from microbp.ops.errors import Deferred, Uncompilable


class ChangesState(Uncompilable):
    """The next trace may not: this one may only have filled a cache."""


class _Again(Exception):
    """The trace has taught something that the next one needs."""


class Options(NamedTuple):
    backend: str
    reduce: str | None
    threads: int | None


class Lessons:
    """What earlier traces of one function have shown."""

    def __init__(self) -> None:
        self.strangers: dict[tuple[str, int], FunctionType] = {}  # run, but found by no name
        self.integers: dict[int, set[int]] = {}  # the leaves to fix, by the count of leaves
        self.tables: dict[int, Any] = {}  # as the latest trace saw them
        self.tables_may_vary = True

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

    def surroundings(self, function: Any, call: Call) -> Walk:
        return Walk([function, *call.objects()], self.strangers.values())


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
    function: Callable[..., Any], call: Call, options: Options, lessons: Lessons
) -> tuple[Entry, Check]:
    """The program, and the test that what the function read from outside is still the same."""
    draws = Draws()
    while True:
        draws.start()
        attempt = _Attempt(function, call, lessons, draws)
        try:
            return attempt.built(options), attempt.check
        except _Again:
            continue


class _Attempt:
    """One trace. It is also the observer of the followed code."""

    def __init__(
        self, function: Callable[..., Any], call: Call, lessons: Lessons, draws: Draws
    ) -> None:
        self._function, self._lessons, self._draws = function, lessons, draws
        self._walk = walk = lessons.surroundings(function, call)
        if obstacle := walk.effects.obstacle_given(walk.attributes, walk.own_names):
            raise Uncompilable(obstacle)
        self._fixed = lessons.integers.setdefault(len(call.leaves), set())
        self._tables = lessons.varying_tables(call)
        self._call = call.with_integers_fixed(self._fixed).with_leaves(self._tables)
        self.check = check_of(walk.read, walk.absent)
        self._before = effects.Before(walk.effects)
        self._seeded: set[Any] = set()
        self._has_learnt = False

    def built(self, options: Options) -> Entry:
        stops: list[Uncompilable] = []
        token = uncompilable.raised.set(stops)
        try:
            entry = build(self._traced, self._call, *options)
        except BaseException as error:
            self._before.restore()
            self._draws.take_back()
            if isinstance(error, Exception) and self._learn(stops[0] if stops else error):
                raise _Again from None
            if stops and isinstance(error, Exception):
                raise stops[0] from None
            raise
        finally:
            uncompilable.raised.reset(token)
        return entry

    def _learn(self, error: Exception) -> bool:
        """Whether there is more to try: any error may come from an integer that is a float."""
        if self._draws.is_in_doubt:
            return True
        if isinstance(error, Deferred):
            return False
        if self._tables and not isinstance(error, _Again | integers.NeedsIntegers):
            self._lessons.tables_may_vary = False  # not all of pandas can be traced
            return True
        free = {
            k for k, x in enumerate(self._call.leaves) if x.is_integer and x.kind is not Kind.ROWS
        }
        if isinstance(error, integers.NeedsIntegers):
            free &= error.sources
        elif isinstance(error, _Again | ChangesState) or str(error) == effects.RANDOM:
            free = set()
        self._fixed |= free
        return bool(free) or self._has_learnt

    def _traced(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = Arguments(self._call, args, kwargs)
        try:
            with self._draws.watching(self._walk.effects), follow.observed(self):
                result = follow.run(
                    self._function, arguments.args, arguments.kwargs, freeze=results.frozen
                )
            self._judge()
            arguments.check_unchanged()
        finally:
            arguments.restore()
        return result

    def _judge(self) -> None:
        """Stop, before anything is built, if a program would not do what the function does."""
        walk, session = self._walk, current()
        for module in filter(None, map(sys.modules.get, walk.unloaded)):
            self._has_learnt |= origin_of(module) == "own"
        if self._has_learnt or self._draws.is_in_doubt:
            raise _Again
        if stops := uncompilable.raised.get():
            raise stops[0]
        makers = walk.effects.makers.items()
        if self._draws.drew or any(
            not walk.given_constants.get(name) and x not in self._seeded for name, x in makers
        ):
            raise Uncompilable(effects.RANDOM)
        if session.refusals:
            raise Uncompilable("it catches an error that tracing has caused")
        if self._before.kept_a_number(session.shadows):
            raise Uncompilable("it stores a computed number outside itself")
        if not self.check.passes():
            raise ChangesState("it changes what it reads from outside")

    def entered(self, function: FunctionType) -> None:
        place = place_of(function.__code__)
        known = place in self._walk.code_places or place in self._lessons.strangers
        if not known and origin_of(function) != "known" and function.__code__.co_filename[0] != "<":
            self._lessons.strangers[place] = function
            self._has_learnt = True

    def called(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self._draws.stop_before(function)
        if type(function) is FunctionType:
            self.entered(function)
        elif self._walk.effects.makers and effects.is_seeded_maker(function):
            if all(seed is None for seed in (*args, *kwargs.values())):
                raise Uncompilable(effects.RANDOM)
            self._seeded.add(function)

    def loaded(self, owner: Any, name: str, value: Any) -> None:
        pass
