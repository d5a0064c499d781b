"""A branch on a traced condition: run both sides, and merge what they wrote.

Light sides are both computed, and `where` chooses. Heavy ones become a region, but for the first
few at the top of a function: there a guard costs nothing, and the other side may never be needed.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from types import CellType
from typing import Any, NamedTuple

from microbp.compiler.control.cutting import Cut, may_be_speculated
from microbp.compiler.control.failures import CopyChanged, Site, Unstageable, reason_of
from microbp.compiler.control.flattening import Builder, Flat
from microbp.compiler.control.jumps import NO_JUMP, Jump, Truth
from microbp.compiler.control.kinds import joined
from microbp.compiler.control.locations import SOMETIMES, Location, Locations, written
from microbp.compiler.control.regions import run_region
from microbp.compiler.control.shots import Camera, Path, Record, Shot
from microbp.compiler.control.stage import (
    FAILURES,
    FINAL,
    Role,
    Scope,
    Stage,
    TooHeavy,
    active_stage,
)
from microbp.compiler.ir import control, graph
from microbp.compiler.trace.dtypes import FLOAT, MASK, DType
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Operand

Block = Callable[[], Any]

_RESULT = "result"
_MOST_GUARDS = 3
_MOST_NESTED = 3  # times that one branch may be inside itself, by recursion
_TRIED = 256  # instructions, before sides at the top of a function are given up as heavy
# The most that both sides may cost as a `where`, in operations on single numbers.
_LIGHT_IN_A_LOOP, _LIGHT = 24, 20_000
_PER_INSTRUCTION, _PER_FUNCTION = 1, 12
_CHEAP = frozenset(
    {table.add, table.subtract, table.multiply, table.divide, table.negative, table.absolute}
    | {table.maximum, table.minimum, table.where, table.sign, table.relu}
)
_MOVING = (graph.UPDATE, graph.PUT, graph.CALL, graph.LOOP)


class _Side(NamedTuple):
    scope: Scope
    locations: Locations
    values: dict[Hashable, Any]  # that it has left there
    shots: dict[Hashable, Shot]


def nothing() -> None:
    """The block of a side that is empty."""


def giving(result: Any) -> Block:
    """It keeps no reference to what it gives, by which the journal knows a new object."""
    return [result].pop


def cells_of(*blocks: Callable[..., Any] | None) -> Sequence[CellType]:
    """The variables that blocks can assign. A lambda assigns none."""
    found = (x for x in blocks if getattr(x, "__name__", "").startswith("<block"))
    return next((x.__closure__ or () for x in found if x), ())


def choose(
    truth: Truth, then: Block, otherwise: Block, site: Site | None, cells: Sequence[CellType] = ()
) -> Block:
    """What gives the result: one of the sides, or a function that returns their merged value."""
    if not isinstance(truth, Traced):
        return then if truth else otherwise
    stage = active_stage()
    is_demoted = site in stage.lessons.peeled or site in stage.lessons.unrolled
    if truth.place < 0 or is_demoted:
        return then if truth else otherwise
    codes = [getattr(block, "__code__", block) for block in (then, otherwise)]
    if sum(x.site == site and x.code in codes for x in stage.scopes) >= _MOST_NESTED:
        raise Unstageable("it calls itself until a computed number says stop", site)
    if stage.scopes or not stage.is_known(truth) or stage.guarded >= _MOST_GUARDS:
        return _Branch(stage, truth, site, cells).run(then, otherwise)
    stage.limit = len(stage.recorder.instructions) + _TRIED
    try:
        return _Branch(stage, truth, site, cells).run(then, otherwise)
    except TooHeavy:
        stage.guarded += 1
        return then if truth else otherwise
    finally:
        stage.limit = None


class _Branch:
    def __init__(
        self, stage: Stage, mask: Traced, site: Site | None, cells: Sequence[CellType]
    ) -> None:
        self._stage, self._mask, self._site, self._cells = stage, mask, site, cells

    def run(self, then: Block, otherwise: Block) -> Block:
        stage, sides = self._stage, []
        links = stage.aliases.mark()
        for block in then, otherwise:
            try:
                sides.append(self._side(block))
            except FINAL:
                raise
            except CopyChanged:  # which the loop is to blame for
                raise
            except FAILURES as error:  # which belongs to this side alone
                stage.aliases.rewind(links)
                return self._without(block is then, reason_of(error), then, otherwise)
        for side, other in sides, sides[::-1]:
            if not all(_can_merge(x, other.locations.get(k)) for k, x in side.locations.items()):
                stage.aliases.rewind(links)
                return self._without(side is sides[0], SOMETIMES, then, otherwise)
        try:
            result = self._merged(*sides)
        except Unstageable as error:
            if not stage.is_known(self._mask):
                raise
            error.withdraw()
            stage.aliases.rewind(links)
            return then if self._mask else otherwise
        return giving(result)

    def _without(self, is_first: bool, reason: str, then: Block, otherwise: Block) -> Block:
        """The side to go on with, where the program cannot have the first, or else the second."""
        if self._stage.require(self._mask, not is_first, reason, self._site):
            return otherwise if is_first else then
        return then if self._mask else otherwise

    def _side(self, block: Block) -> _Side:
        stage = self._stage
        with stage.entered(Role.SIDE, self._site, self._cells) as scope:
            scope.code = getattr(block, "__code__", None)
            result, camera = block(), Camera(scope.is_older)
            stage.check_weight()
            locations = written(stage, scope)
            shots = {key: x.shot(camera) for key, x in locations.items()}
            shots[_RESULT] = camera(result)
            values = {key: x.place.get() for key, x in locations.items()}
            scope.check()
        return _Side(scope, locations, values, shots)

    def _complete(self, side: _Side, locations: Locations) -> None:
        """Add what only the other side has set. It may hold objects that this one has changed."""
        missing = {key: x for key, x in locations.items() if key not in side.shots}
        if not missing:
            return
        with self._stage.entered(Role.SIDE, None, self._cells):
            for key, value in side.values.items():
                side.locations[key].set(value, is_final=False)
            side.shots.update({key: x.shot(Camera()) for key, x in missing.items()})

    def _merged(self, first: _Side, second: _Side) -> Any:
        locations = first.locations | second.locations
        is_jump = any(type(side.shots[_RESULT].value) is Jump for side in (first, second))
        for side in first, second:
            self._complete(side, locations)
            if is_jump and not isinstance(side.shots[_RESULT], Record):
                side.shots[_RESULT] = Camera()(NO_JUMP)
        kinds = {key: joined(x, second.shots[key], self._site) for key, x in first.shots.items()}
        for key, location in locations.items():
            location.check(kinds[key], self._site)
        flats = Flat(kinds, first.shots), Flat(kinds, second.shots)
        is_light = self._is_light(first.scope, flats[0])
        builder = Builder((self._selected if is_light else self._region)(first, second, *flats))
        values = {key: builder.built(kind, (key,)) for key, kind in kinds.items()}
        for key, location in locations.items():
            location.set(values[key])
        self._link(builder.objects, flats, first.scope)
        return values[_RESULT]

    def _is_light(self, scope: Scope, flat: Flat) -> bool:
        recorder = self._stage.recorder
        cost = sum(math.prod(shape) for shape, _ in flat.layouts.values() if shape)
        for place in range(scope.recorded.start, len(recorder.instructions)):
            form = recorder.instructions[place][0]
            is_safe = form.op is graph.GUARD or form.detail is control.EXACT
            if form.op in _MOVING or not (is_safe or may_be_speculated(recorder, place)):
                return False
            is_cheap = form.op in _CHEAP or not form.op.partials
            cost += math.prod(form.shape) * (_PER_INSTRUCTION if is_cheap else _PER_FUNCTION)
        return cost <= (_LIGHT_IN_A_LOOP if recorder.repeats else _LIGHT)

    def _selected(self, first: _Side, second: _Side, one: Flat, other: Flat) -> dict[Path, Number]:
        for side, mask in (first, self._mask), (second, ~self._mask):
            for place in side.scope.kept:
                self._guard_only_where(mask, place)
        numbers = {}
        for path, (_, dtype) in one.layouts.items():
            given = [flat.numbers[path] for flat in (one, other) if path in flat.numbers]
            pair = (given or [one.filled(path)]) * 2
            numbers[path] = selected(self._mask, pair[0], pair[1], dtype)
        return numbers

    def _guard_only_where(self, mask: Traced, place: int) -> None:
        recorder = self._stage.recorder
        form, (x, expected) = recorder.instructions[place]
        choice = recorder.record(recorder.form(table.where, ()), (mask.place, x, expected))
        if form.detail is graph.ASSUMED:
            recorder.assume(choice)
        else:
            recorder.record(form, (choice, expected))

    def _region(self, first: _Side, second: _Side, one: Flat, other: Flat) -> dict[Path, Number]:
        recorder, scope = self._stage.recorder, first.scope
        self._stage.note_region()
        cut = Cut(recorder, scope.recorded.start, scope.oldest)
        sides = cut.graphs(
            ([one.filled(path) for path in one.layouts], first.scope.kept),
            ([other.filled(path) for path in one.layouts], second.scope.kept),
        )
        inputs, layouts = [self._mask, *cut.operands], list(one.layouts.values())
        results = run_region(recorder, control.Branch(*sides), inputs, layouts)
        return dict(zip(one.layouts, results, strict=True))

    def _link(self, made: dict[Path, Any], flats: Sequence[Flat], scope: Scope) -> None:
        """Each new object may be any older one that it stands for, or another of the new ones."""
        aliases = self._stage.aliases
        sides = [{path: x for path, x in flat.objects.items() if path in made} for flat in flats]
        older = [
            (path, aliases.older(x, scope.is_older)) for side in sides for path, x in side.items()
        ]
        pairs = [pair for side in sides for pair in aliases.pairs(side)]
        for path, groups in older:
            aliases.link(made[path], groups, self._site)
        for one, other in pairs:
            aliases.link(made[one], [aliases.group(made[other])], self._site)


def _can_merge(one: Location, other: Location | None) -> bool:
    return one.may_stay() if other is None else one.is_counter == other.is_counter


def selected(mask: Traced, one: Number, other: Number, dtype: DType) -> Number:
    """`where`, for numbers that stand for this dtype."""
    if one is other or (type(one) is type(other) is float and repr(one) == repr(other)):
        return one
    if dtype is FLOAT:
        return table.where(mask, one, other)
    if (
        dtype is MASK
        and not mask.shape
        and not (isinstance(one, Operand) and isinstance(other, Operand))
    ):
        if type(one) is type(other) is float:
            return mask if one else ~mask
        if type(one) is float:
            return mask | other if one else ~mask & other
        if type(other) is float:
            return ~mask | one if other else mask & one
    x, y = (traced(number, mask.recorder) for number in (one, other))
    result: Traced = table.where(mask, x.seen_as(FLOAT), y.seen_as(FLOAT))
    mask.recorder.bounds[result.place] = max(x.bound(), y.bound())
    return result.seen_as(dtype)
