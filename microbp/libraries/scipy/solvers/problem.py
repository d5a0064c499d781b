"""What the solvers' rules share: a whole solve as one operation, and the handling of calls."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Operand, Rule
from microbp.follow.mutable.tracked import frozen_arrays
from microbp.follow.registry import in_place, solver
from microbp.libraries.scipy.operands import is_traced
from microbp.libraries.signatures import positional_names
from microbp.ops.array_op import ArrayOp
from microbp.ops.errors import Uncompilable
from microbp.ops.steps import seen_of


class Problem:
    """A solver with its callback and options. Calling it on any numbers applies one op."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._last: tuple[Any, Number] = (None, None)

    def solve(self, *inputs: Number) -> Number:
        raise NotImplementedError

    def share(self, i: int, adjoint: Number, h: Number, *inputs: Number) -> Number:
        raise NotImplementedError

    def __call__(self, *inputs: Number) -> Number:
        return _op(self.name)(*inputs, problem=self)

    def known(self, result: Number, *inputs: Number) -> Number:
        """The same, where the solver has run already."""
        self._last = _key(inputs), np.array(result, float)
        return self(*inputs)

    def solution(self, *inputs: Number) -> Number:
        """`solve`, remembered: a Jacobian asks for the same one in each of its passes."""
        key, (last_key, result) = _key(inputs), self._last
        if key != last_key:
            result = self.solve(*inputs)
            self._last = key, result
        return result


def _key(inputs: Iterable[Number]) -> list[bytes]:
    return [np.asarray(seen_of(x), float).tobytes() for x in inputs]


class _Solve(ArrayOp):
    is_approximate = True

    def share(
        self, i: int, adjoint: Number, h: Number, inputs: Sequence[Number], **params: Any
    ) -> Number:
        return params["problem"].share(i, adjoint, h, *inputs)


@cache
def _op(name: str) -> ArrayOp:
    def kernel(*inputs: Number, problem: Problem) -> Number:
        return problem.solution(*inputs)

    return _Solve(name.rpartition(".")[2], kernel, Problem.share)


def solver_rules(rule: Rule, routines: Iterable[Rule]) -> dict[Any, Rule]:
    """`rule(routine, ...)` for each routine. A table in `args` reaches the callback as a table."""

    def with_nodes(routine: Rule, /, *args: Any, **kwargs: Any) -> Any:
        args = tuple(map(_frozen, (*positional_names(routine), *[""] * len(args)), args))
        return follow.thawed(rule(routine, *args, **{k: _frozen(k, x) for k, x in kwargs.items()}))

    return {routine: solver(in_place(partial(with_nodes, routine))) for routine in routines}


def _frozen(name: str, x: Any) -> Any:
    return frozen_arrays(x) if name in ("args", "kwargs") else follow.frozen(x)


class TrackedResult(Exception):
    """A callback gave what the solver cannot go on with."""


class PlainCallback:
    """A user's callback for the solver itself to call. It notes whether anything was tracked."""

    def __init__(self, function: Rule, args: Sequence[Any] = (), stop: bool = False) -> None:
        self._function, self._args, self._stop = function, args, stop
        self.was_tracked = False
        for name in ("terminal", "direction"):  # of an event
            if hasattr(function, name):
                setattr(self, name, getattr(function, name))

    def __call__(self, *variables: Any) -> Any:
        result = follow.run(self._function, (*variables, *self._args), {})
        if type(result) is np.ndarray and result.dtype == object:
            result = operand(result)
        leaves, structure = trees.flatten(result)
        if not any(isinstance(x, Operand) for x in leaves):
            return result
        self.was_tracked = True
        if self._stop or any(map(is_traced, leaves)):
            raise TrackedResult
        return trees.build(structure, map(follow.plain, leaves))


def has_operands(tree: Any) -> bool:
    return any(isinstance(x, Operand) for x in trees.flatten(tree)[0])


def plain_options(name: str, options: Any) -> Any:
    """Tolerances, guesses and the like, on which the exact answer does not depend."""
    leaves = trees.flatten(options)[0]
    if any(map(is_traced, leaves)):
        raise Uncompilable(f"it gives {name} an option that is a computed number")
    return follow.plain(options)


def as_tuple(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


class PartialReport(dict[str, Any]):
    """The part of a solver's report that a compiled program knows."""

    def __missing__(self, name: str) -> Any:
        raise Uncompilable(f"it reads {name!r} from a solver's report")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


def require_success(name: str, success: Any) -> None:
    """In a compiled program, whose trace took success for granted."""
    if not success:
        raise Uncompilable(f"{name} has failed")
