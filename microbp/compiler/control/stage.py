"""What one trace knows about the branches and loops that it is inside."""

import enum
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import CellType
from typing import Any, cast

from microbp.compiler.control.aliases import Aliases
from microbp.compiler.control.failures import Blame, Lessons, Site, Unstageable
from microbp.compiler.ir import graph
from microbp.compiler.trace.integers import NeedsIntegers
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced
from microbp.engine.node import next_number
from microbp.follow.journal.log import Irreversible, Journal
from microbp.follow.journal.places import variable
from microbp.follow.refusal import users_line
from microbp.follow.state import STAGER, current
from microbp.ops import errors

# Whatever a side or a body may end with, short of an interrupt.
FAILURES = (Exception, SystemExit, Irreversible)
_MOST_REGIONS = 64  # side by side, as in a loop that had to be unrolled


class Role(enum.Enum):
    UNROLLING = "a loop that runs as in Python, until it turns out to be worth tracing once"
    SIDE = "a side of a branch"
    BODY = "a loop's body, on symbols"


class TooHeavy(BaseException):
    """The sides of a branch are too costly to compute both. `except Exception` lets it pass."""


class TooIrregular(errors.Uncompilable):
    """A long loop has branches and cannot be traced once, so no program is worth building."""


# These concern the whole trace, wherever they are raised.
FINAL = (NeedsIntegers, TooIrregular)


class Scope:
    """A stretch of the trace that can be taken back.

    Attributes:
        kept: Once it is taken back, its instructions that run even if they are unused.
    """

    def __init__(self, stage: "Stage", role: Role, site: Site | None, cells: Sequence[CellType]):
        self._stage, self.role, self.site = stage, role, site
        self.variables = [(place, place.get()) for place in map(variable, cells)]
        self.noted, self.recorded = stage.journal.mark(), stage.recorder.mark()
        self.oldest, self.regions, self.branches = next_number(), stage.regions, stage.branches
        self.rounds = 1.0  # how often it is to run
        self.kept: list[int] = []
        self.code: object = None  # that of a side
        self._errors = [(found, len(found)) for found in _caught_errors()]
        self._texts = list(current().texts)

    def is_older(self, x: object) -> bool:
        return self._stage.journal.birth_of(x) < self.noted.time

    def check_errors(self) -> None:
        for found, count in self._errors:
            if len(found) > count:
                raise found[count]

    def check(self) -> None:
        """Raise if what ran on symbols may not be what would run on numbers."""
        self.check_errors()
        if reason := self._stage.journal.obstacle(self.noted):
            raise Unstageable(reason)
        if len(current().texts) > len(self._texts):
            raise Unstageable("it makes text of a number that a program computes")
        self._stage.aliases.check()

    def take_back(self) -> None:
        stage = self._stage
        stage.journal.rollback(self.noted)
        for place, old in self.variables:
            place.set(old)
        for found, count in self._errors:
            del found[count:]
        self.kept = stage.recorder.leave(self.recorded)
        current().texts[:], stage.regions = self._texts, self.regions


def _caught_errors() -> list[list[Any]]:
    """The lists of errors that tracing has caused, and that an `except` may have hidden."""
    stops = errors.raised.get()
    return [current().refusals, [] if stops is None else stops]


class Stage:
    """The state of one trace's control flow.

    Attributes:
        limit: While a branch is tried out as a `where`, the instructions that the trace may have.
        regions: How many stand side by side in the innermost scope and those round it.
        guarded: How many branches were left to a guard.
    """

    def __init__(self, recorder: Recorder, journal: Journal, lessons: Lessons) -> None:
        self.recorder, self.journal, self.lessons = recorder, journal, lessons
        self.scopes: list[Scope] = []
        self.sites: list[Site | None] = []  # of all the scopes so far
        self.aliases = Aliases()
        self.limit: int | None = None
        self.regions = self.branches = self.guarded = self.rounds_run = 0
        self.has_staged = self.has_packed = self.has_freed_an_integer = False
        self._integers = dict(lessons.integers)  # as the traces before this one left them
        self._unrolled: list[tuple[Site, str]] = []
        self.views: list[object] = []  # kept alive, since they are known by their ids
        self._tags: dict[tuple[type, object], int] = {}

    @property
    def is_symbolic(self) -> bool:
        return any(scope.role is not Role.UNROLLING for scope in self.scopes)

    @property
    def loop_site(self) -> Site | None:
        """That of the innermost loop which is being traced once."""
        return next((x.site for x in reversed(self.scopes) if x.role is Role.BODY), None)

    @contextmanager
    def entered(self, role: Role, site: Site | None, cells: Sequence[CellType]) -> Iterator[Scope]:
        """A scope on symbols shows nothing, and is always taken back."""
        scope = Scope(self, role, site, cells)
        self.scopes.append(scope)
        self.sites.append(site)
        self.branches += role is Role.SIDE
        with ExitStack() as stack:
            stack.callback(self.scopes.pop)
            if role is not Role.UNROLLING:
                self.has_staged = True
                stack.callback(scope.take_back)
                stack.enter_context(self.journal.speculating())
            if role is Role.BODY:
                stack.enter_context(self.recorder.repeating())
            yield scope

    def check_weight(self) -> None:
        if self.limit is not None and len(self.recorder.instructions) > self.limit:
            raise TooHeavy

    def note_region(self, count: int = 1) -> None:
        """Before a real branch or loop is recorded."""
        if self.limit is not None:
            raise TooHeavy
        self.regions += count
        if self.regions > _MOST_REGIONS and self._unrolled:
            raise TooIrregular(self.why_unrolled())

    @contextmanager
    def unrolling(self, site: Site, reason: str) -> Iterator[None]:
        self._unrolled.append((site, reason))
        try:
            yield
        finally:
            self._unrolled.pop()

    def why_unrolled(self) -> str:
        if not self._unrolled:
            return f"it takes another path at every call\n{users_line()}"
        site, reason = self._unrolled[0]
        return f"its loop cannot be traced once: {reason}\n  in the loop at {site}"

    def is_known(self, x: Traced) -> bool:
        """Whether x has one value in the traced call, and that is cheap to find."""
        return self.recorder.is_known(x.place)

    def is_steady(self, x: Traced, site: Site) -> bool:
        """Whether to guard a count: it has had this value in every trace, as most do."""
        if not self.is_known(x):
            return False
        value, before = float(self.recorder.value(x.place)), self._integers.get(site)
        is_same = not self.has_freed_an_integer if before is None else value in before
        if is_same or not self.lessons.may_free_integers:
            self.lessons.integers[site] = self.lessons.integers.get(site, frozenset()) | {value}
            return True
        self.has_freed_an_integer = True
        return False

    def require(self, mask: Traced, expected: bool, reason: str, site: Site | None) -> bool:
        """Let the program hold only where a mask is as expected. Say whether that could be done."""
        site = self.loop_site or (None if self.is_known(mask) else site)
        if site is not None:
            self.guard(mask, expected, Blame(site, reason))
        return site is not None

    def guard(self, mask: Traced, expected: bool, detail: object) -> None:
        form = self.recorder.form(graph.GUARD, (), detail)
        self.recorder.record(form, (mask.place, self.recorder.constant(float(expected))))

    def tag_of(self, option: object) -> int:
        """A number above 0 for each constant, such as None or a word, that a variable may hold."""
        return self._tags.setdefault((type(option), option), len(self._tags) + 1)


ACTIVE = cast("ContextVar[Stage | None]", STAGER)


def active_stage() -> Stage:
    if (stage := ACTIVE.get()) is None:
        raise TypeError("a traced number was kept after the compiled function had returned")
    return stage
