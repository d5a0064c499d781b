"""Run a function again near a point, in trials that leave no mark."""

import math
import operator
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import numpy as np

from microbp import follow
from microbp._pickles import picklable
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.arrays.tensor import new_leaf
from microbp.engine.op import Number
from microbp.ops.events import Listener, listening
from microbp.ops.shape import shape_of
from microbp.transforms.check import stops
from microbp.transforms.check.claim import Mode, Vector, distance, largest, split, vector
from microbp.transforms.check.log import Log, ignore
from microbp.transforms.check.run import Run, record
from microbp.transforms.check.watchdog import Overdue, time_limit
from microbp.transforms.invocation import Invocation
from microbp.transforms.recording import Tree

Result = TypeVar("Result")
MOST_RUNS = 6  # on plain numbers, unless the answer is about to be refused or mended


@picklable
class CheckFailed(follow.Refusal):
    """The derivative, or the value, is not the plain function's."""

    is_placed = True


class Trials:
    """Runs that are undone. With a `patience` in seconds, they end once one has taken longer.

    Attributes:
        may_hang: Whether to limit their time: a loop may wait for a tie that it no longer meets.
        obstacle: Why one was stopped before an effect that could not have been undone.
    """

    may_draw = True

    def __init__(self, seconds: float = 0.0, patience: float | None = None) -> None:
        self.may_hang = self._has_hung = False
        self.obstacle: str | None = None
        self._seconds = seconds  # of the slowest run so far
        self._patience = patience

    def result(self, run: Callable[[], Result], listen: Listener | None = ignore) -> Result | None:
        """What `run` gives, or None if it fails. With no listener, its transforms are checked."""
        if self.obstacle or self._has_hung:
            return None
        start = time.perf_counter()
        most = self._patience or (self.may_hang and 1 + 30 * self._seconds)
        limit = time_limit(most) if most else nullcontext()
        try:
            with (
                follow.Journal().trial(self.may_draw),
                listening(listen),
                stops.filtered(None),
                limit,
            ):
                return run()
        except CheckFailed:
            raise
        except follow.Irreversible as error:
            self.obstacle = str(error)
        except Overdue:
            self._has_hung = True
        except (Exception, SystemExit):
            pass
        finally:
            self._seconds = max(self._seconds, time.perf_counter() - start)
        return None


class Probe:
    """Evaluates one invocation at displacements from its point.

    Attributes:
        origin: The entries of the point.
        runs_left: How many more runs on plain numbers the check may take.
        stops: What passed through `stop_gradient` at the point.
        aux: The extra that the plain function returned there, if it `has_aux`.
    """

    def __init__(self, call: Invocation, trials: Trials) -> None:
        self.call, self.trials = call, trials
        self._leaves, self._structure = trees.flatten(call.point)
        self._numbers = list(map(operand, self._leaves))
        self._reading: Callable[[list[Number]], Tree] = self._as_given
        self.origin = vector(self._numbers)
        self.sizes = [math.prod(shape_of(x)) for x in self._numbers]
        self.runs_left = MOST_RUNS
        self.stops = stops.Stops()
        self.aux: Tree = None

    def centre(self, expected: Vector | None) -> Vector | None:
        """The value at the point. Transforms inside the function check themselves meanwhile.

        It also settles how the function is given its numbers from now on. A tracked number passes
        for a Python float, for NumPy's and for a node, so the function may count on any of them.
        """
        found = self._first_value(self._as_given)
        if found is None:
            found = self._first_value(self._as_nodes)
        elif expected is not None and not are_close(found, expected, 1e-4) and self._has_floats():
            other = self._first_value(self._with_other_floats)
            if other is not None and are_close(other, expected, 1e-4):
                return other
            self._reading = self._as_given
        return found

    def _first_value(self, reading: Callable[[list[Number]], Tree]) -> Vector | None:
        self._reading, self.stops = reading, stops.Stops()
        return self._plain(0.0, stops.filtered(self.stops.noted), None)

    def value(self, shift: Vector | float, listen: Listener | None = ignore) -> Vector | None:
        """The plain function's result, at the point plus the shift."""
        return self._plain(shift, self.stops.replayed(), listen)

    def sample(self, shift: Vector) -> Vector | None:
        """`value`, but from nodes once the plain runs are spent."""
        if self.runs_left > 0:
            return self.value(shift)

        def evaluate() -> Vector:
            with self.stops.replayed():
                return vector(self.call.record(self._moved(shift)).outputs)

        return self.trials.result(evaluate)

    def _plain(
        self, shift: Vector | float, setting: AbstractContextManager[None], listen: Listener | None
    ) -> Vector | None:
        def evaluate() -> Vector:
            point = self._reading(split(self.origin + shift, self._numbers))
            with setting:
                result = self._called(self.call.arguments_at(point))
            if self.call.has_aux:
                result, aux = result
                self.aux = aux if self.aux is None else self.aux
            return vector(result)

        self.runs_left -= 1
        return self.trials.result(evaluate, listen)

    def _called(self, args: list[Tree]) -> Tree:
        return follow.run(self.call.function, args, self.call.kwargs, self.call.has_aux)

    def run(self, shift: Vector | float, mode: Mode) -> Run | None:
        """The function on nodes, at the point plus the shift."""
        log = Log()

        def differentiate() -> Run:
            recording = record(self.call, self._moved(shift))
            run = Run(mode, recording, mode.derive(recording), log)
            run.claim  # noqa: B018 (a user's pullback may run, which belongs in the trial)
            return run

        return self.trials.result(differentiate, log)

    def _moved(self, shift: Vector | float) -> Tree:
        moves = split(np.broadcast_to(shift, self.origin.shape), self._numbers)
        return trees.build(self._structure, map(operator.add, self._numbers, moves))

    @contextmanager
    def far_away(self) -> Iterator[None]:
        """For steps so long that the function may take much longer than at the point."""
        before, self.trials.may_hang = self.trials.may_hang, True
        try:
            yield
        finally:
            self.trials.may_hang = before

    def _has_floats(self) -> bool:
        return not all(map(shape_of, self._numbers))

    def _as_given(self, numbers: list[Number]) -> Tree:
        return trees.build(self._structure, map(_like, self._leaves, numbers))

    def _with_other_floats(self, numbers: list[Number]) -> Tree:
        other: dict[type, type] = {float: np.float64, np.float64: float}
        parts = map(_like, self._leaves, numbers)
        return trees.build(
            self._structure, (other[type(x)](x) if type(x) in other else x for x in parts)
        )

    def _as_nodes(self, numbers: list[Number]) -> Tree:
        nodes = trees.build(self._structure, (new_leaf(x, False) for x in numbers))
        return follow.with_labels(nodes, self.call.point)


class PlainProbe(Probe):
    """A probe that takes no sample from nodes.

    A function that `is_long` is not even tried on nodes if it fails on plain numbers. One that
    `is_pure` has been seen to write nothing outside itself, and runs at full speed, with no hooks.
    """

    def __init__(self, call: Invocation, trials: Trials, is_long: bool, is_pure: bool) -> None:
        super().__init__(call, trials)
        self._is_long, self._is_pure, self.seconds = is_long, is_pure, math.inf

    def centre(self, expected: Vector | None) -> Vector | None:
        return self._first_value(self._as_given) if self._is_long else super().centre(expected)

    def sample(self, shift: Vector) -> Vector | None:
        return self.value(shift)

    def _called(self, args: list[Tree]) -> Tree:
        call, start = self.call, time.thread_time()
        result = call.function(*args, **call.kwargs) if self._is_pure else super()._called(args)
        self.seconds = min(self.seconds, time.thread_time() - start)
        return result


def _like(leaf: object, numbers: Number) -> object:
    """The numbers, in the class and with the labels of the leaf whose place they take."""
    if isinstance(leaf, np.ndarray) and leaf.dtype != object:
        moved = leaf.astype(float)
        np.asarray(moved)[...] = numbers
        return moved
    if isinstance(leaf, np.generic):
        return np.float64(numbers)
    if isinstance(leaf, int | float):
        return numbers
    return follow.plain(follow.with_labels(new_leaf(numbers, False), leaf))


def are_close(x: Vector, y: Vector, tolerance: float = 0.0) -> bool:
    """Whether two results have one shape, and differ by at most this part of the largest entry."""
    return x.shape == y.shape and bool(np.all(distance(x, y) <= tolerance * largest(x)))
