"""Trace a loop's body once, on symbols.

Its state is what the body writes. That is found by running the body: each pass starts from symbols
for all that the passes before it have changed, and the last is the one that changes nothing else.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from types import CellType
from typing import Any, NamedTuple

from microbp.compiler.control.aliases import Group
from microbp.compiler.control.cutting import Cut
from microbp.compiler.control.failures import Site, Unstageable
from microbp.compiler.control.flattening import Builder, Flat
from microbp.compiler.control.jumps import NO_JUMP, Jump, Truth
from microbp.compiler.control.kinds import joined, signature
from microbp.compiler.control.locations import SOMETIMES, Locations, written
from microbp.compiler.control.regions import counter, placeholder, run_region
from microbp.compiler.control.shots import Camera, Path, Record, Rows, Shot
from microbp.compiler.control.stage import Role, Scope, Stage
from microbp.compiler.ir import control
from microbp.compiler.trace.traced import Traced
from microbp.engine.op import Number, Operand
from microbp.ops.steps import seen_of

# From the counter to whether the loop goes on, and how the round ended.
Round = Callable[[Number], tuple[Truth, Jump]]

_JUMP = "jump"
_MOST_PASSES = 10
_MOST_ROWS = 2**24  # that are set aside for a list which may stay much shorter


class _Pass(NamedTuple):
    scope: Scope
    bound: list[Number]
    goes_on: Truth
    ends: dict[Hashable, Shot]


class Repeat:
    """One loop. It runs at most `rounds` times, which may be traced or ∞."""

    def __init__(
        self, stage: Stage, site: Site, cells: Sequence[CellType], rounds: Number, step: Round
    ) -> None:
        self._stage, self._site, self._cells = stage, site, cells
        self._rounds, self._step = rounds, step
        self._most = rounds.bound() if isinstance(rounds, Traced) else rounds
        self._locations: Locations = {}
        self._firsts: dict[Hashable, Shot] = {_JUMP: Camera()(NO_JUMP)}
        self._kinds = dict(self._firsts)
        self._growth: dict[Hashable, tuple[int, float]] = {}  # of each list in a round
        # What each object of the state may be after a round: an older one, or another in the state.
        self._origins: dict[Path, set[Group]] = {}
        self._pairs: set[tuple[Path, Path]] = set()
        self.passes = 0

    def run(self) -> Jump:
        aliases = self._stage.aliases
        while self.passes < _MOST_PASSES:
            before, links = self._summary(), aliases.mark()
            last = self._pass()
            self.passes += 1
            self._widen(last.ends)
            lasts = Flat(self._kinds, last.ends)
            self._note_aliases(lasts.objects, last.scope)
            aliases.rewind(links, keeps=last.scope.is_older)
            if self._summary() == before:
                return self._finish(last, lasts)
        raise Unstageable("the state of a loop changes its form in every round", self._site)

    def _summary(self) -> object:
        kinds = {key: signature(kind) for key, kind in self._kinds.items() if key is not _JUMP}
        origins = {path: len(groups) for path, groups in self._origins.items() if groups}
        return kinds, origins, len(self._pairs), self._stage.aliases.mark()

    def _pass(self) -> _Pass:
        stage, recorder = self._stage, self._stage.recorder
        kinds = {key: kind for key, kind in self._kinds.items() if key is not _JUMP}
        firsts = Flat(kinds, self._firsts)
        with stage.entered(Role.BODY, self._site, self._cells) as scope:
            k = counter(recorder, self._most)
            self._symbols = {
                path: placeholder(recorder, firsts.filled(path), dtype)
                for path, (_, dtype) in firsts.layouts.items()
            }
            recorder.python_floats.update(seen_of(self._symbols[x]).place for x in firsts.python)
            self._install(kinds, self._symbols, firsts.objects, is_final=False)
            goes_on, jump = self._step(k)
            camera = Camera(scope.is_older)
            new = {key: x for key, x in written(stage, scope).items() if key not in self._locations}
            self._locations |= new
            if not all(x.is_written_as_before() for x in self._locations.values()):
                raise Unstageable(SOMETIMES, self._site)
            ends = {key: x.shot(camera) for key, x in self._locations.items()}
            ends[_JUMP] = camera(jump._replace(skips=False))
            scope.check()
        self._firsts |= {key: x.shot(Camera()) for key, x in new.items()}
        return _Pass(scope, [k], goes_on, ends)

    def _install(
        self,
        kinds: dict[Hashable, Shot],
        numbers: dict[Path, Number],
        firsts: dict[Path, Any],
        is_final: bool = True,
    ) -> dict[Hashable, Any]:
        """Set the state. It may still hold the objects in `firsts`."""
        aliases, builder = self._stage.aliases, Builder(numbers)
        values = {key: builder.built(kind, (key,)) for key, kind in kinds.items()}
        for key, location in self._locations.items():
            location.set(values[key], is_final)
        made = builder.objects
        around = {path: aliases.around(x) for path, x in firsts.items()}
        pairs = self._pairs | aliases.pairs(firsts)
        for path, x in made.items():
            aliases.link(x, around.get(path, set()) | self._origins.get(path, set()), self._site)
        for one, other in pairs:
            if one in made and other in made:
                aliases.link(made[one], [aliases.group(made[other])], self._site)
        return values

    def _note_aliases(self, objects: dict[Path, Any], scope: Scope) -> None:
        aliases = self._stage.aliases
        self._pairs |= aliases.pairs(objects)
        for path, x in objects.items():
            older = aliases.older(x, scope.is_older)
            self._origins.setdefault(path, set()).update(older)

    def _widen(self, ends: dict[Hashable, Shot]) -> None:
        for key, end in ends.items():
            start = self._kinds.get(key, self._firsts[key])
            kind = joined(start, end, self._site)
            if key is not _JUMP:
                self._locations[key].check(kind, self._site)
                if isinstance(kind, Rows) and self._locations[key].place.is_whole:
                    (least, most), (after_least, after_most) = map(_lengths, (start, end))
                    if after_least < least:
                        raise Unstageable("a list shrinks in a loop", self._site)
                    growth = 0.0 if after_most == most < math.inf else after_most - most
                    self._growth[key] = after_least - least, growth if growth >= 0 else math.inf
                    kind = self._grown(key, kind, 0, max(self._most - 1, 1))
            self._kinds[key] = kind

    def _grown(self, key: Hashable, kind: Rows, fewest: int, rounds: float) -> Rows:
        """The kind of a list after so many rounds, with room for it after the last."""
        (least, most), (slowest, fastest) = _lengths(self._firsts[key]), self._growth[key]
        room = most + (fastest and fastest * max(self._most, 2))
        if room > _MOST_ROWS and (room == math.inf or slowest != fastest):
            before = getattr(self._firsts[key], "capacity", least)
            room, most = max(self._stage.lessons.capacity, before), math.inf
        longest = most + (fastest and fastest * rounds)
        return replace(kind, capacity=int(room), least=least + slowest * fewest, most=longest)

    def _finish(self, last: _Pass, lasts: Flat) -> Jump:
        stage, recorder = self._stage, self._stage.recorder
        stage.note_region()
        may_skip = isinstance(self._rounds, Traced)
        if may_skip and not all(x.may_stay() for x in self._locations.values()):
            raise Unstageable(SOMETIMES, self._site)
        firsts, paths = Flat(self._kinds, self._firsts), list(lasts.layouts)
        # The body never reads the jump that the round before it has ended with.
        symbols = [
            self._symbols.get(path)
            if path in self._symbols
            else placeholder(recorder, firsts.filled(path), lasts.layouts[path][1])
            for path in paths
        ]
        cut = Cut(recorder, last.scope.recorded.start, last.scope.oldest, [*last.bound, *symbols])
        goes_on = last.goes_on if isinstance(last.goes_on, Traced) else float(last.goes_on)
        (body,) = cut.graphs(([goes_on, *map(lasts.filled, paths)], last.scope.kept))
        rounds = self._rounds if isinstance(self._rounds, Traced) else float(self._rounds)
        inputs = [rounds, *map(firsts.filled, paths), *cut.operands]
        region = control.Repeat(body, len(paths))
        found = run_region(recorder, region, inputs, list(lasts.layouts.values()))
        numbers = dict(zip(paths, found, strict=True))

        fewest = 0 if may_skip else 1
        if fewest:  # what every round ends with is known
            numbers |= {path: x for path, x in lasts.numbers.items() if not isinstance(x, Operand)}
        fewest = int(rounds) if fewest and last.goes_on is True and rounds < math.inf else fewest
        kinds = dict(self._kinds)
        for key in self._growth:
            if isinstance(kind := kinds[key], Rows):
                kinds[key] = self._grown(key, kind, fewest, self._most)
        jump: Jump = self._install(kinds, numbers, {} if fewest else firsts.objects)[_JUMP]
        return jump


def _lengths(shot: Shot) -> tuple[int, float]:
    if isinstance(shot, Rows):
        return shot.least, shot.most
    assert isinstance(shot, Record)
    return len(shot.parts), len(shot.parts)
