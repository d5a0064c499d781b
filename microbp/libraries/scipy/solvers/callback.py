"""The user's callback, as a function that a solver can call on plain numbers, and differentiate.

It is called on tracers, and what it did is replayed. If it branches, each path is recorded when
the solver first takes it. If tracers cannot pass through it, it is recorded afresh at every point.
"""

import enum
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.tensor import new_leaf
from microbp.engine.op import QUIET, Number, Rule
from microbp.engine.value import on_decision
from microbp.follow.state import current
from microbp.libraries.scipy.operands import is_traced, joined
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.extraction import Decision, Extractor, Parameters, Path
from microbp.libraries.scipy.solvers.program import (
    Program,
    Transforms,
    compiled,
    inspected,
    transformed,
)
from microbp.libraries.scipy.solvers.tracer import BRANCHES, Trace, Tracer
from microbp.ops.errors import Uncompilable
from microbp.ops.events import has_gradient
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of

Marks = dict[Hashable, Any]
_MOST_PATHS = 32  # that are kept; each may be tried at each point
_USES_TO_COMPILE = 4


class Inputs(enum.IntEnum):
    """What the callback receives, from the quickest to replay to the most like a plain call."""

    TRACERS = 0
    NODES = 1
    PLAIN_FIRST = 2  # the time, or the variable of integration, is a float


class Callback:
    """`function(*variables)`, where the solver `name` starts at `point`."""

    def __init__(
        self,
        name: str,
        function: Rule,
        point: Sequence[Number],
        givens: Sequence[Inputs],
        parameters: Parameters | None = None,
    ) -> None:
        self.name, self._function, self._givens = name, function, list(givens)
        self._shapes = [shape_of(x) for x in point]
        self.parameters = parameters or Parameters()
        self._points: list[tuple[Sequence[Number], Path]] = []  # where kept paths were recorded
        self._paths: list[Path] = []
        self._uses: Counter[Hashable] = Counter()
        self._theta = np.zeros(0)
        self._is_late = False
        self.first = self._record([seen_of(x) for x in point])
        self.is_straight = bool(self._paths) and not self.first.program.guards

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

    def _read(self, point: Sequence[Number], given: Inputs) -> Path:
        trace = Trace() if given is Inputs.TRACERS else None
        variables = [new_leaf(Tracer(trace, x) if trace else seen_of(x), True) for x in point]
        decisions: list[Decision] = []
        token = on_decision.set(partial(_note, decisions, on_decision.get()))
        try:
            plain = given is Inputs.PLAIN_FIRST
            result = self._function(point[0] if plain else variables[0], *variables[1:])
            extractor = Extractor(self.parameters, variables, trace)
            return extractor.read(result, decisions[:])._replace(given=given)
        finally:
            on_decision.reset(token)
            if trace:
                trace.is_over = True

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
                # An error of the user's own comes up again below.
                del self._givens[0], refusals[count:]
        else:
            path = self._read(point, self._givens[0])
        if path.given is Inputs.TRACERS:
            self._paths = [path, *self._paths[: _MOST_PATHS - 1]]
        if path.given is Inputs.TRACERS or not self._points:
            self._points.append((point, path))
        return path

    def _run(self, path: Path, transforms: Transforms, variables: Sequence[Number]) -> Number:
        if len(self._theta) != self.parameters.size:
            self._theta = joined([seen_of(x) for x in self.parameters.nodes])
        if is_traced(self._theta) or is_traced(path.fixed):
            raise Uncompilable(BRANCHES)
        function = transformed(path.program, transforms)
        if path.given is Inputs.TRACERS:
            self._uses[path.program, transforms] += 1
            if self._uses[path.program, transforms] > _USES_TO_COMPILE:
                function = compiled(path.program, transforms, "python")  # which builds sooner
        return QUIET.copy().run(function, *variables, self._theta, path.fixed)

    def _point(self, variables: Sequence[Number]) -> list[Number]:
        """The callback's own variables. A transform's state begins with them."""
        pairs = zip(map(seen_of, variables), self._shapes, strict=True)
        return [x[: shape[0]] if shape else x for x, shape in pairs]

    def _path_at(self, variables: Sequence[Number]) -> tuple[Path, Marks]:
        point = self._point(variables)
        for i, path in enumerate(self._paths):
            try:
                found = self._run(path, (inspected,), point)
            except (ArithmeticError, ValueError, IndexError):  # off its path, a program may fail
                continue
            if found[0] == 0:
                self._paths.insert(0, self._paths.pop(i))
                break
        else:
            path = self._record(point)
            has_marks = path.given is Inputs.TRACERS or path.mark_names
            found = self._run(path, (inspected,), point) if has_marks else np.zeros(1)
        return path, dict(zip(path.mark_names, found[1:].tolist(), strict=True)) | path.answers

    def __call__(self, *arguments: Number) -> Number:
        """The result for `(*variables, theta, fixed)`, which may be any kind of number."""
        if self.is_straight:
            return self.first.program(*arguments)
        path, _ = self._path_at(arguments[:-2])
        return path.program(*arguments[:-1], path.fixed)

    def on_plain(self, transforms: Transforms, theta: Number = None, fixed: Number = None) -> Rule:
        """The callback under the transforms, as a quick function of plain variables."""
        if not self.is_straight:
            return lambda *variables: self._run(self._path_at(variables)[0], transforms, variables)
        if theta is None:
            theta, fixed = joined([seen_of(x) for x in self.parameters.nodes]), self.first.fixed
        function = compiled(self.first.program, transforms)
        return lambda *variables: function(*variables, theta, fixed)

    def marker(self, theta: Number, fixed: Number, order: int) -> Callable[..., Marks] | None:
        """Names the piece that a point lies in. None if no border moves with theta.

        A bend is a border only for derivatives of an `order` above the first.
        """

        def wanted(name: Hashable) -> bool:
            return order > 1 or not getattr(name, "is_bend", False)

        if not self.is_straight:
            return lambda *at: {k: x for k, x in self._path_at(at)[1].items() if wanted(k)}
        if not (places := np.flatnonzero([False, *map(wanted, self.first.mark_names)])).size:
            return None
        inspect = self.on_plain((inspected,), theta, fixed)
        return lambda *variables: dict(enumerate(inspect(*self._point(variables))[places].tolist()))


def _note(
    decisions: list[Decision],
    outer: Callable[..., None] | None,
    answer: Number,
    operands: Iterable[object],
) -> None:
    """Keep a decision that tracked numbers had a part in. An enclosing solver hears of it too."""
    nodes = list(filter(has_gradient, trees.flatten(follow.frozen(list(operands)))[0]))
    if nodes:
        answer = answer.copy() if type(answer) is np.ndarray else answer
        decisions.append(Decision(answer, nodes))
        if outer:
            outer(answer, nodes)


def at_point(function: Rule, *point: Number) -> tuple[Program, Number, Number]:
    """The program of one call, with its theta and fixed. It is valid at that point only."""
    parameters = Parameters()
    variables = [new_leaf(seen_of(x), True) for x in point]
    path = Extractor(parameters, variables, None).read(function(*variables))
    return path.program, joined(parameters.nodes), path.fixed
