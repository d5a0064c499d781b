"""The user's callback, as a function that a solver can call on plain numbers, and differentiate.

It is called on probes, and what it did is replayed. If it branches, each path is recorded when
the solver first takes it. If probes cannot pass through it, it is recorded afresh at every point.
"""

import enum
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.arrays.steps import new_leaf, seen_of
from microbp.arrays.uncompilable import Uncompilable
from microbp.engine.op import QUIET, Number, Rule
from microbp.follow.state import current
from microbp.libraries.scipy.operands import is_traced, joined
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.extraction import Parameters, Path, Reader
from microbp.libraries.scipy.solvers.program import Layers, Tape, compiled, inspected, layered
from microbp.libraries.scipy.solvers.tracer import BRANCHES, Probe, Watch

Marks = dict[Hashable, Any]
_MOST_PATHS = 32  # that are kept; each may be tried at each point
_USES_TO_COMPILE = 4


class Given(enum.IntEnum):
    """What the callback receives, from the quickest to replay to the most like a plain call."""

    PROBES = 0
    NODES = 1
    PLAIN_FIRST = 2  # the time, or the variable of integration, is a float


class Callback:
    """`function(*variables)`, where the solver `name` starts at `point`."""

    def __init__(
        self, name: str, function: Rule, point: Sequence[Number], givens: Sequence[Given]
    ) -> None:
        self.name, self._function, self._givens = name, function, list(givens)
        self._shapes = [shape_of(x) for x in point]
        self.parameters = Parameters()
        self._points: list[tuple[Sequence[Number], Path]] = []  # where kept paths were recorded
        self._paths: list[Path] = []
        self._uses: Counter[Hashable] = Counter()
        self._theta = np.zeros(0)
        self._is_late = False
        self.first = self._record([seen_of(x) for x in point])
        self.is_straight = bool(self._paths) and not self.first.tape.guards

    @property
    def is_traced(self) -> bool:
        return is_traced(self.first.fixed) or any(map(is_traced, self.parameters.nodes))

    def require_straight(self) -> None:
        """For a solver that is to run inside a compiled program, where nothing can be recorded."""
        if not self.is_straight:
            raise Uncompilable(BRANCHES)

    def close(self) -> tuple[Number, Number]:
        """theta and fixed, once the solver has been everywhere that it goes."""
        self._check_unchanged()
        self.parameters.is_closed = True
        return joined(self.parameters.nodes), self.first.fixed

    def leave(self) -> None:
        """The user's code goes on, and may change what the callback reads."""
        self._is_late = True

    def _check_unchanged(self) -> None:
        for point, path in self._points[:_MOST_PATHS]:
            if self._read(point, path.given).identity != path.identity:
                refuse(
                    self.name,
                    "needs a callback that gives the same result whenever it is called with the "
                    "same numbers, but this one draws random numbers or reads something that has "
                    "changed. Pass what changes through `args`",
                )

    def _read(self, point: Sequence[Number], given: Given) -> Path:
        watch = Watch() if given is Given.PROBES else None
        variables = [new_leaf(Probe(watch, x) if watch else seen_of(x), True) for x in point]
        try:
            plain = given is Given.PLAIN_FIRST
            result = self._function(point[0] if plain else variables[0], *variables[1:])
            return Reader(self.parameters, variables, watch).read(result)._replace(given=given)
        finally:
            if watch:
                watch.is_over = True

    def _record(self, point: Sequence[Number]) -> Path:
        if self._is_late:
            self._check_unchanged()
            self._is_late = False
        refusals = current().refusals
        while len(self._givens) > 1:
            count = len(refusals)
            try:
                path = self._read(point, self._givens[0])
                break
            except (TypeError, ValueError, AttributeError, IndexError):
                del (
                    self._givens[0],
                    refusals[count:],
                )  # an error of the user's own comes up again below
        else:
            path = self._read(point, self._givens[0])
        if path.given is Given.PROBES:
            self._paths = [path, *self._paths[: _MOST_PATHS - 1]]
        if path.given is Given.PROBES or not self._points:
            self._points.append((point, path))
        return path

    def _run(self, path: Path, layers: Layers, variables: Sequence[Number]) -> Number:
        if len(self._theta) != self.parameters.size:
            self._theta = joined([seen_of(x) for x in self.parameters.nodes])
        if is_traced(self._theta) or is_traced(path.fixed):
            raise Uncompilable(BRANCHES)
        function = layered(path.tape, layers)
        if path.given is Given.PROBES:
            self._uses[path.tape, layers] += 1
            if self._uses[path.tape, layers] > _USES_TO_COMPILE:
                function = compiled(path.tape, layers, "python")  # which builds sooner
        return QUIET.copy().run(function, *variables, self._theta, path.fixed)

    def _point(self, variables: Sequence[Number]) -> list[Number]:
        """The callback's own variables. A layer's state begins with them."""
        pairs = zip(map(seen_of, variables), self._shapes, strict=True)
        return [x[: shape[0]] if shape else x for x, shape in pairs]

    def _path_at(self, variables: Sequence[Number]) -> tuple[Path, Marks]:
        point = self._point(variables)
        for i, path in enumerate(self._paths):
            try:
                found = self._run(path, (inspected,), point)
            except (ArithmeticError, ValueError, IndexError):  # off its path, a tape may fail
                continue
            if found[0] == 0:
                self._paths.insert(0, self._paths.pop(i))
                break
        else:
            path = self._record(point)
            if path.given is not Given.PROBES:
                return path, {"path": path.tape}
            found = self._run(path, (inspected,), point)
        return path, dict(zip(path.mark_names, found[1:].tolist(), strict=True))

    def __call__(self, *arguments: Number) -> Number:
        """The result for `(*variables, theta, fixed)`, which may be any kind of number."""
        if self.is_straight:
            return self.first.tape(*arguments)
        path, _ = self._path_at(arguments[:-2])
        return path.tape(*arguments[:-1], path.fixed)

    def on_plain(self, layers: Layers, theta: Number = None, fixed: Number = None) -> Rule:
        """The callback under the layers, as a quick function of plain variables."""
        if not self.is_straight:
            return lambda *variables: self._run(self._path_at(variables)[0], layers, variables)
        if theta is None:
            theta, fixed = joined([seen_of(x) for x in self.parameters.nodes]), self.first.fixed
        function = compiled(self.first.tape, layers)
        return lambda *variables: function(*variables, theta, fixed)

    def marker(self, theta: Number, fixed: Number) -> Callable[..., Marks] | None:
        """Names the smooth piece that a point lies in. None if no border moves with theta."""
        if not self.is_straight:
            return lambda *variables: self._path_at(variables)[1]
        if not self.first.tape.marks:
            return None
        inspect = self.on_plain((inspected,), theta, fixed)
        return lambda *variables: dict(enumerate(inspect(*self._point(variables)).tolist()))


def at_point(function: Rule, *point: Number) -> tuple[Tape, Number, Number]:
    """The tape of one call, with its theta and fixed. It has the function's derivatives there."""
    parameters = Parameters()
    variables = [new_leaf(seen_of(x), True) for x in point]
    path = Reader(parameters, variables, None).read(function(*variables))
    return path.tape, joined(parameters.nodes), path.fixed
