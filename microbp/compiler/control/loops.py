"""Decide how each `for` and `while` is traced: once, or round by round.

A short loop with no branch to speak of is unrolled, since the passes make more of straight code. To
see whether it is one, it first runs as in Python. If not, that is taken back.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import partial
from types import CellType
from typing import Any

import numpy as np

from microbp.compiler.control.branches import choose
from microbp.compiler.control.failures import CopyChanged, Site, Unstageable, reason_of
from microbp.compiler.control.jumps import NO_JUMP, Jump, Truth
from microbp.compiler.control.repeats import Repeat
from microbp.compiler.control.shots import Packed, is_packed
from microbp.compiler.control.sources import Source
from microbp.compiler.control.stage import FAILURES, Role, Scope, Stage
from microbp.compiler.trace.traced import Traced
from microbp.engine import table
from microbp.engine.op import Number, Operand

# From an item to whether the loop goes on, and how the round ended.
Step = Callable[[Any], tuple[Truth, Jump]]

_FEW = 3  # rounds, which are always unrolled
_FEW_OBJECTS = 32  # and over objects, which a loop on symbols could only copy
_LONGEST = 20_000  # instructions, to which a loop is unrolled by choice
_PER_BRANCHING = 5  # what one counts for in a loop with branches, which gains less by that
_LONGEST_INSIDE = 20_000  # and by need, in the body of another
_PER_ROUND = 0.2  # instructions, which take as long to trace as a round on plain numbers
_MOST_BY_CHOICE = 32  # loops side by side that are traced once for their length alone


def as_in_python(items: Iterable[Any], step: Step) -> Jump:
    """The loop where no trace is under way."""
    for item in items:
        goes_on, jump = step(item)
        if not goes_on:
            return jump
    return NO_JUMP


class Loop:
    """`items` gives the items as Python does, and `source` gives them for a traced counter."""

    def __init__(
        self,
        stage: Stage,
        site: Site,
        cells: Sequence[CellType],
        step: Step,
        items: Callable[[], Iterable[Any]],
        source: Source | None,
    ) -> None:
        self._stage, self._site, self._cells, self._step = stage, site, cells, step
        self._items, self._source = items, source

    def run(self, starts: Truth = True) -> Jump:
        stage, source = self._stage, self._source
        if source is None or self._site in stage.lessons.unrolled:
            return self._unrolled(goes_on=starts)
        rounds = source.count() if starts is True else table.where(starts, math.inf, 0.0)
        if not isinstance(rounds, Traced):
            if rounds <= (_FEW_OBJECTS if _has_objects(source, rounds) else _FEW):
                return self._unrolled()
            if not stage.recorder.repeats and (jump := self._if_short(rounds)) is not None:
                return jump
        while self._site not in stage.lessons.unrolled:
            if (jump := self._attempt(source, rounds)) is not None:
                return jump
        return self._unrolled(goes_on=starts)

    def _if_short(self, rounds: float) -> Jump | None:
        """Unroll the loop, or take that back and give None."""
        stage, jump = self._stage, NO_JUMP
        with stage.entered(Role.UNROLLING, self._site, self._cells) as scope:
            scope.rounds = rounds if rounds < math.inf else 1.0
            links, before, items = stage.aliases.mark(), stage.rounds_run, iter(self._items())
            for done, item in enumerate(items, start=1):
                goes_on, jump = self._round(item)
                if goes_on is False:
                    return jump
                if isinstance(goes_on, Traced) or self._is_worth_it(scope, before, done):
                    break
            else:
                return NO_JUMP
        if stage.journal.obstacle(scope.noted):
            return self._unrolled(items, goes_on, jump)
        scope.take_back()
        stage.aliases.rewind(links)
        return None

    def _is_worth_it(self, scope: Scope, rounds_before: int, done: int) -> bool:
        stage, recorder = self._stage, self._stage.recorder
        if stage.regions > scope.regions or recorder.decisions > scope.recorded.decisions:
            return True
        cost = len(recorder.instructions) - scope.recorded.start
        cost += int(_PER_ROUND * (stage.rounds_run - rounds_before))
        cost *= _PER_BRANCHING if stage.branches > scope.branches else 1
        times = math.prod(x.rounds for x in stage.scopes) / min(done, scope.rounds)
        return (cost + _PER_ROUND) * times > _LONGEST and stage.regions < _MOST_BY_CHOICE

    def _round(self, item: Any) -> tuple[Truth, Jump]:
        self._stage.rounds_run += 1
        self._stage.check_weight()
        if type(item) is Packed:
            item.fail()
        return self._step(item)

    def _attempt(self, source: Source, rounds: Number) -> Jump | None:
        """Trace the body once, or learn how to try next."""
        stage, lessons, site = self._stage, self._stage.lessons, self._site
        stage.note_region(0)
        links, peeled, unrolled = stage.aliases.mark(), dict(lessons.peeled), dict(lessons.unrolled)
        self._has_run_a_pass, inner = False, len(stage.sites)
        with stage.entered(Role.UNROLLING, site, self._cells) as scope:
            try:
                jump = self._from(0, source, rounds)
                scope.check_errors()
            except FAILURES as error:
                failure = error
            else:
                return jump
        scope.take_back()
        stage.aliases.rewind(links)
        blamed = failure.site if isinstance(failure, Unstageable) else None
        if blamed is not None and blamed not in stage.sites[inner:]:  # round it, or earlier
            raise failure
        if isinstance(failure, CopyChanged) and blamed and blamed not in lessons.unrolled:
            lessons.learn_from(failure)
            return None
        # What failed inside may have failed only because this loop's counter was a symbol.
        lessons.peeled, lessons.unrolled = peeled, unrolled
        lessons.demote(site, reason_of(failure), self._has_run_a_pass or blamed is not None)
        return None

    def _from(self, first: int, source: Source, rounds: Number) -> Jump:
        """The rounds from this one on. The first few may be peeled off."""
        site, cells = self._site, self._cells
        if not isinstance(rounds, Traced) and first >= rounds:
            return NO_JUMP
        if first >= self._stage.lessons.peeled.get(site, 0):
            left = rounds - first if first else rounds
            repeat = Repeat(self._stage, site, cells, left, partial(self._at, source, first))
            try:
                return repeat.run()
            finally:
                self._has_run_a_pass = repeat.passes > 0

        def one_round() -> Jump:
            goes_on, jump = self._step(source.at(first))
            rest = partial(self._from, first + 1, source, rounds)
            found: Jump = choose(goes_on, rest, lambda: jump, None, cells)()
            return found

        found: Jump = choose(first < rounds, one_round, lambda: NO_JUMP, None, cells)()
        return found

    def _at(self, source: Source, first: int, k: Number) -> tuple[Truth, Jump]:
        before = list(map(_length, source.lists()))
        outcome = self._step(source.at(k + first if first else k))
        if before != list(map(_length, source.lists())):
            raise Unstageable("a list changes its length while a loop runs over it")
        return outcome

    def _unrolled(
        self, items: Iterable[Any] | None = None, goes_on: Truth = True, jump: Jump = NO_JUMP
    ) -> Jump:
        stage, recorder, site = self._stage, self._stage.recorder, self._site
        start, reason = len(recorder.instructions), stage.lessons.unrolled.get(site)
        items = self._items() if items is None else items
        is_finite = (
            self._source.count() != math.inf
            if self._source is not None
            else isinstance(items, Sized)
        )
        with stage.unrolling(site, reason or "a loop takes its items from an iterator"):
            iterator = iter(items)
            while goes_on is not False:
                if isinstance(goes_on, Traced) and (not is_finite or stage.is_known(goes_on)):
                    if not goes_on:
                        return jump
                    goes_on = True
                if (item := next(iterator, _END)) is _END:
                    break
                sides = partial(self._round, item), partial(tuple, (False, jump))
                goes_on, jump = choose(goes_on, *sides, None, self._cells)()
                if recorder.repeats and len(recorder.instructions) > start + _LONGEST_INSIDE:
                    raise Unstageable(reason or "an inner loop is too long to unroll")
        return NO_JUMP if goes_on is True else jump


_END = object()


def _has_objects(source: Source, rounds: float) -> bool:
    items = (x for part in source.lists() for x in part) if rounds <= _FEW_OBJECTS else ()
    return any(not isinstance(x, int | float | tuple | np.generic | Operand) for x in items)


def _length(items: list[Any]) -> object:
    n = items[0].rows.length if is_packed(items) else len(items)
    return (n.place,) if isinstance(n, Traced) else n


def endless() -> Iterable[None]:
    return itertools.repeat(None)


def after(
    jump: Jump, orelse: Callable[[], Any] | None, site: Site, cells: Sequence[CellType]
) -> Jump | None:
    """How the statement ends: a `break` goes no further, but skips the `else`."""
    onward = (
        None if jump.returns is False else jump._replace(skips=jump.returns, stops=jump.returns)
    )
    if orelse is not None:
        found: Jump | None = choose(jump.stops, lambda: onward, orelse, site, cells)()
        return found
    return onward
