"""The check of one program: at its first call, and at a later one that meets a tie or a pole.

A compiled transform is screened by differences of the plain function. Where that leaves a doubt,
and for any other function, the result is compared with the uncompiled one, whose transforms check
themselves. A long loop is never run on nodes for this, nor is more than one example of `rows`.
"""

import math
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from timeit import timeit
from typing import Any, NamedTuple
from weakref import proxy

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.compiler.api import eager
from microbp.compiler.api.matching import MISS, Entry
from microbp.compiler.backends.kernel import Kernel
from microbp.compiler.ir import control, graph
from microbp.compiler.trace.signature import Kind, read_call
from microbp.compiler.trace.tracing import Trace
from microbp.engine.node import Node
from microbp.engine.op import quietly
from microbp.ops.steps import seen_of
from microbp.transforms.check.claim import Vector, weights
from microbp.transforms.check.history import PASSES, Passes
from microbp.transforms.check.probe import PlainProbe, Trials, are_close
from microbp.transforms.check.schedule import Inquiry
from microbp.transforms.check.screen import NUDGE, Screen, is_explained
from microbp.transforms.differentiated import Differentiated
from microbp.transforms.recording import Tree

_LONG, _ENDLESS = 50_000, 10**9  # operations in a program with loops
_LONG_RUN = {"native": 3e-5, "python": 1e-3}  # seconds, for about as many
_BRIEF = 1e-3  # seconds for one run, within which a function is short whatever its loops
_PATIENCE = 3.0  # seconds for one run of such a function, after which the check gives up
_BESIDE = 1e-8  # a relative step off a special point, which balances rounding against curvature
_is_busy = ContextVar("is_busy", default=False)


class Special(Exception):
    """The program is not right at this point, so the call must run uncompiled."""


class Disagrees(Exception):
    """The program is not right, for no reason that it could notice at another call."""


class _Trials(Trials):
    may_draw = False  # or it would have no program


class _Outcome(NamedTuple):
    """Of one run of the program."""

    result: Tree
    doubts: float


class _Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Audit:
    """What an entry asks before it returns, if the check `is_due` or its program has doubts.

    Attributes:
        has_effects: Whether the function writes outside itself.
        has_extras: Whether the program's result is a pair, whose second part is for those writes.
        give_up: It is told the arguments for which the program `Disagrees`.
    """

    give_up: Callable[[Any, Any], None]

    def __init__(
        self, function: Callable[..., Any], rows: tuple[int, ...], reduce: str | None, backend: str
    ) -> None:
        self._backend = backend
        self._function, self._rows, self._reduce = function, rows, reduce
        self.is_due = self._is_first = True
        self.has_effects = self.has_extras = False
        self._ties, self._poles = Passes(), 0
        self._has_met_pole, self._lock = False, threading.Lock()

    def watch(self, entry: Entry, kernel: Kernel, trace: Trace) -> None:
        """Learn of the program, once it is built."""
        # The entry owns all, and native code is freed with it.
        self._entry, self._kernel, doubts = proxy(entry), proxy(kernel), trace.doubts
        assert doubts is not None
        self._has_transforms = doubts.has_transforms
        self._is_opaque, self._is_solved = doubts.is_opaque, doubts.is_solved
        self._has_loops = has_loops = doubts.has_loops
        work = control.work(trace.program) if has_loops else 0
        is_kept = any(form.op in (graph.LOOP, graph.REGION) for form in trace.program.forms())
        self._is_long = work > _LONG or (has_loops and not is_kept)
        self._is_endless = work > _ENDLESS
        self._may_search = doubts.comparisons >= (1 if has_loops else 10)
        if doubts.has_transforms:
            kernel.on_nan = self._note_pole

    @property
    def _patience(self) -> float | None:
        return _PATIENCE if self._is_long else None

    def _note_pole(self) -> None:
        self.is_due = self._has_met_pole = True

    def reviewed(self, args: Any, kwargs: Any, result: Tree, doubts: float) -> Tree:
        """The result to return. `doubts` is the count of ties and kinks, for each example."""
        if _is_busy.get():
            return _Outcome(result, doubts)
        if (not self.is_due and self._is_familiar(doubts)) or follow.in_trial():
            return result
        with self._lock:
            return self._reviewed(_Arguments(args, kwargs), result, doubts)

    def _reviewed(self, given: _Arguments, result: Tree, doubts: float) -> Tree:
        token, has_met_pole = _is_busy.set(True), self._has_met_pole
        try:
            mended = self._review(given, _Outcome(result, doubts), has_met_pole)
        except Disagrees:
            self.give_up(*given)
            raise
        finally:
            _is_busy.reset(token)
            self.is_due, self._has_met_pole = self._is_first, False
        if mended is not None:
            return mended
        self.is_due = self._is_first = False
        if doubts:
            self._ties.add(doubts)
        self._poles += has_met_pole
        if has_met_pole and (self._poles >= PASSES or all(map(_is_finite, _leaves(result)))):
            self._kernel.on_nan = None
        return result

    def _is_familiar(self, doubts: float) -> bool:
        ties = self._ties
        return ties.times >= PASSES and ties.least / 2 <= doubts <= 1.25 * ties.most

    @quietly
    def _review(self, given: _Arguments, outcome: _Outcome, has_met_pole: bool) -> Tree | None:
        """None if the result stands, or else a better one."""
        if self._is_endless:
            return None
        is_special = bool(outcome.doubts) or has_met_pole
        if not self._rows:
            self._note_length(given)
            return self._judge(given, given, outcome.result, is_special)
        if (sample := self._one_row(given, outcome, has_met_pole)) is None:
            return None
        if (alone := self._run(sample)) is None:
            return None
        self._note_length(sample)
        example = self._by_row(sample, lambda x: x[0])
        mended = self._judge(sample, example, alone.result, is_special)
        return None if mended is None else self._beside(given)

    def _judge(
        self, given: _Arguments, example: _Arguments, result: Tree, is_special: bool
    ) -> Tree | None:
        """`given` is for the program, and `example` the same for the function."""
        example, found = _Arguments(*_in_float64(tuple(example))), self._own(result)
        is_for_nodes = self._is_first and self._may_search and not self._is_long
        if not is_for_nodes and (screen := self._screen(example)) is not None:
            value, derivative = self._function.parts_of(found)  # type: ignore[attr-defined]
            has_other_value = value is not None and screen.doubts_value(value)
            if self._is_long and self._may_search and screen.seconds < _BRIEF:
                self._is_long = False  # its `while` has few rounds after all
                return self._judge(given, example, result, is_special)
            if self._is_long:
                return self._of_long(screen, given, derivative, has_other_value)
            if not has_other_value and not screen.doubts_slopes(derivative, is_special):
                return None
        elif self._is_long and self._has_transforms:
            return None
        with Inquiry() as inquiry:
            expected = self._plain(example)
        if expected is None or len(expected) != len(_leaves(found)) or self._agree(found, expected):
            return None
        if inquiry.has_mended:
            beside = self._beside(given) if self._rows else None
            if beside is None or not self._agree(self._own(beside), expected):
                raise Special
            return beside
        near = self._plain(self._moved(example, NUDGE))
        if near is None:
            return None
        point = np.concatenate([np.zeros(0), *_leaves(_floats_in(example))])
        triples = zip(_leaves(found), expected, near, strict=False)
        if all(are_close(y, x, 1e-6) or is_explained(x, y, z, point) for x, y, z in triples):
            return None
        raise Special if is_special else Disagrees

    def _of_long(
        self, screen: Screen, given: _Arguments, derivative: Tree, has_other_value: bool
    ) -> Tree | None:
        if has_other_value:
            raise Disagrees
        if self._is_opaque or not screen.doubts_slopes(derivative, False):
            return None
        beside = self._beside(given)
        _, derivative = self._function.parts_of(self._own(beside))  # type: ignore[attr-defined]
        if screen.doubts_slopes(derivative, False):
            raise Special
        return beside

    def _screen(self, example: _Arguments) -> Screen | None:
        function = self._function
        if not isinstance(function, Differentiated) or not function.is_checked:
            return None
        if self._is_long and isinstance(function.__wrapped__, Differentiated):
            return None
        call, mode = function.plan(*example)
        trials, is_pure = _Trials(patience=self._patience), self._is_long and not self.has_effects
        probe = PlainProbe(call, trials, self._is_long, is_pure)
        return Screen(probe, mode, self._is_solved)

    def _plain(self, example: _Arguments) -> list[Vector] | None:
        """What the function gives uncompiled, or None if it fails."""
        function = self._function

        def run() -> list[Vector]:
            args, kwargs = example
            if self._is_long and not self.has_effects:
                return _leaves(eager.as_results(function(*args, **kwargs)))
            return _leaves(eager.as_results(eager.run_plainly(function, args, kwargs)))

        return _Trials(patience=self._patience).result(run, None)

    def _agree(self, found: Tree, expected: list[Vector]) -> bool:
        leaves, tolerance = _leaves(found), 1e-2 if self._is_solved else 1e-6
        return len(leaves) == len(expected) and all(
            are_close(y, x, tolerance) for x, y in zip(leaves, expected, strict=True)
        )

    # Runs of the program

    def _run(self, given: _Arguments) -> _Outcome | None:
        outcome = _Trials().result(partial(self._entry_when_due, given))
        return None if outcome is MISS else outcome

    def _note_length(self, given: _Arguments) -> None:
        """Only a run can tell how many rounds a `while` has."""
        if self._has_loops and self._is_first and not self._is_long:
            runs = (timeit(partial(self._entry_when_due, given), number=1) for _ in range(3))
            self._is_long = all(seconds > _LONG_RUN[self._backend] for seconds in runs)

    def _entry_when_due(self, given: _Arguments) -> Any:
        self.is_due, self._has_met_pole = True, False
        return self._entry(*given)

    def _own(self, result: Tree) -> Tree:
        """The function's own result, for one example."""
        result = result[0] if self.has_extras else result
        if self._rows and self._reduce is None:
            return trees.map_leaves(lambda x: x[0] if isinstance(x, np.ndarray) else x, result)
        return result

    def _beside(self, given: _Arguments) -> Tree:
        """The mean of the results on both sides, which is the limit where kinks cancel."""
        sides = [self._run(self._moved(given, step, True)) for step in (_BESIDE, -_BESIDE)]
        if sides[0] is None or sides[1] is None:
            raise Special
        (left, structure), (right, _) = (trees.flatten(x.result) for x in sides if x)
        means = ((x + y) / 2 if _is_float(x) else x for x, y in zip(left, right, strict=True))
        return trees.build(structure, means)

    def _moved(self, given: _Arguments, step: float, moves_zeros: bool = False) -> _Arguments:
        """With every float that the examples share moved, in proportion to its size."""
        rows = {k % len(given.args) for k in self._rows}
        shared = [None if k in rows else x for k, x in enumerate(given.args)]
        leaves, structure = trees.flatten((shared, given.kwargs))
        sizes = [np.size(x) if _is_float(x) else 0 for x in leaves]
        parts = np.split(step * weights(sum(sizes)), np.cumsum(sizes))
        moved: dict[int, Any] = {}  # so that aliases stay aliases
        for x, size, part in zip(leaves, sizes, parts, strict=False):
            if size:
                y = x - part.reshape(np.shape(x)) * np.where(x == 0, -float(moves_zeros), x)
                moved[id(x)] = float(y) if type(x) is float else y
        shared, kwargs = trees.build(structure, (moved.get(id(x), x) for x in leaves))
        pairs = enumerate(zip(given.args, shared, strict=True))
        return _Arguments(tuple(x if k in rows else y for k, (x, y) in pairs), kwargs)

    def _one_row(
        self, given: _Arguments, outcome: _Outcome, has_met_pole: bool
    ) -> _Arguments | None:
        """The first example, or the first that gives reason for doubt."""
        start, stop = 0, read_call(*given, self._rows).count_rows()
        if not stop:
            return None
        while stop - start > 1 and (outcome.doubts or has_met_pole):
            middle = (start + stop) // 2
            first = self._run(self._by_row(given, lambda x: x[start:middle]))  # noqa: B023
            is_first = first is not None and (first.doubts or self._has_met_pole)
            start, stop = (start, middle) if is_first else (middle, stop)
        return self._by_row(given, lambda x: x[start : start + 1])

    def _by_row(self, given: _Arguments, cut: Callable[[Any], Any]) -> _Arguments:
        call = read_call(*given, self._rows)
        values = [cut(x.value) if x.kind is Kind.ROWS else x.value for x in call.leaves]
        return _Arguments(*call.with_values(values))


def _is_float(x: object) -> bool:
    return isinstance(x, float | np.floating) or (type(x) is np.ndarray and x.dtype.kind == "f")


def _floats_in(given: _Arguments) -> list[Any]:
    return list(filter(_is_float, trees.flatten(tuple(given))[0]))


def _in_float64(tree: Tree) -> Tree:
    """As a program computes."""
    leaves, structure = trees.flatten(tree)
    narrow = {id(x): x.astype(float) for x in leaves if _is_float(x) and _width(x) != 8}
    return trees.build(structure, (narrow.get(id(x), x) for x in leaves)) if narrow else tree


def _width(x: object) -> int:
    return getattr(x, "itemsize", 8)


def _leaves(tree: Tree) -> list[Vector]:
    """The numbers of each leaf that has any."""
    leaves = (seen_of(x) if isinstance(x, Node) else x for x in trees.flatten(tree)[0])
    arrays = (np.asarray(x.toarray() if _is_small_and_sparse(x) else x) for x in leaves)
    return [x.astype(float).ravel() for x in arrays if x.dtype.kind in "biuf"]


def _is_small_and_sparse(x: Any) -> bool:
    return hasattr(x, "toarray") and math.prod(x.shape) < 2**22


def _is_finite(x: Vector) -> bool:
    return bool(np.isfinite(x).all())
