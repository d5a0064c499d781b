"""The rules for SciPy's root finders. The solver runs on plain numbers, as the user set it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from scipy import optimize

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Rule
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.operands import flat, is_traced
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.callback import Callback, Inputs, at_point
from microbp.libraries.scipy.solvers.implicit import Root
from microbp.libraries.scipy.solvers.problem import (
    PartialReport,
    PlainCallback,
    TrackedResult,
    as_tuple,
    has_operands,
    plain_options,
    require_success,
    solver_rules,
)
from microbp.libraries.scipy.solvers.program import Program, transformed
from microbp.libraries.signatures import arguments_of, existing
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable
from microbp.ops.events import Event, report
from microbp.ops.shape import Shape, shape_of
from microbp.ops.steps import seen_of

_STARTS = ("a", "b", "x0", "x1", "xin", "bracket")
_DERIVATIVES = ("fprime", "fprime2", "jac")
_TOLERANCES = ("xtol", "rtol", "tol", "f_tol", "x_tol", "ftol", "fatol", "xatol")
_FACTORS = "jac hess hess_inv grad optimality final_simplex fjac qtf r cov_x"


class Estimate(optimize.OptimizeResult):  # type: ignore[misc]
    """A solver's report, without the parts whose derivatives are not known."""

    def __missing__(self, name: str) -> NoReturn:
        if name in _FACTORS.split():
            refuse(f"a solver's {name!r}", "has no derivative rule")
        raise KeyError(name)

    @classmethod
    def of(cls, report: dict[str, Any]) -> "Estimate":
        return cls({key: x for key, x in report.items() if key not in _FACTORS.split()})


def gradient(f: Rule, x: Number, *numbers: Number) -> Number:
    """A transform: the gradient of the sum of the function's entries."""
    at = Linearization(f, [x, *numbers], [0])
    return at.vjp(np.ones(at.value.shape) if shape_of(at.value) else 1.0)[0]


def half_squares(f: Rule, *arguments: Number) -> Number:
    """A transform: what least squares makes least."""
    residuals = flat(f(*arguments))
    return moves.total(residuals * residuals, axes=(0,), keepdims=False) / 2


def slack_of(options: dict[str, Any], least: float) -> float:
    """How far from the exact answer the solver may have stopped, given its tolerances."""
    settings = options | (options.get("options") or {})
    return max(least, *(100 * float(settings.get(name) or 0) for name in _TOLERANCES))


class _Search:
    """One call of a root finder, whose first argument is the function."""

    def __init__(self, routine: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self._routine, self._name = routine, f"scipy.optimize.{routine.__name__}"
        self._options = arguments_of(routine, args, kwargs)
        self._function = self._options.pop(next(iter(self._options)))
        extra = self._options.pop("args", ())
        self._extra = tuple(extra) if routine in _UNPACKING else as_tuple(extra)
        self._starts = {
            x: self._options.pop(x) for x in _STARTS if self._options.get(x) is not None
        }
        self._options = plain_options(self._name, self._options)
        # With `jac=True`, say, the function returns its derivatives after its value.
        flags = (self._options.get(name) for name in _DERIVATIVES)
        self._gives_more = any(flag and not callable(flag) for flag in flags)

    def _residual(self, shape: Shape, x: Number) -> Number:
        result = follow.run(self._function, (moves.reshaped(x, shape), *self._extra), {})
        result = operand(result[0] if self._gives_more else result)
        result = flat(result) if shape else moves.reshaped(result, ())
        return result - x if self._routine is optimize.fixed_point else result

    def _root(self, program: Program, solve: Rule | None = None) -> Root:
        slack = slack_of(self._options, 1e-3)
        if self._options.get("method") == "lm":  # which takes more equations than unknowns
            least = transformed(program, (half_squares, gradient))
            return Root(self._name, partial(_of_three, least), slack, solver=solve)
        return Root(self._name, partial(_of_three, program), slack, program.is_elementwise(), solve)

    def result(self) -> Any:
        if any(map(is_traced, trees.flatten(self._starts)[0])):
            return self._for_program()
        function = PlainCallback(self._function, self._extra)
        derivatives = {
            name: PlainCallback(self._options[name], self._extra)
            for name in _DERIVATIVES
            if callable(self._options.get(name))
        }
        try:
            result = self._routine(
                function, **follow.plain(self._starts), **self._options | derivatives
            )
        except TrackedResult:
            return self._for_program()
        if not function.was_tracked:
            report(Event.OVERRIDE, has_operands(self._starts))
            return result
        x = _answer(result)
        if np.iscomplexobj(x):
            refuse(self._name, "has no derivative rule for a complex root")
        shape, x = np.shape(x), operand(x)
        program, *numbers = at_point(partial(self._residual, shape), flat(x) if shape else x)
        node = self._root(program).known(flat(x) if shape else x, *numbers)
        if self._routine is optimize.root:
            result = Estimate.of(result)
            if self._options.get("method") == "lm":  # whose residuals need not be 0
                result["fun"] = program(node, *numbers)
        elif self._routine is optimize.fsolve and isinstance(result, tuple):
            result = result[0], Estimate.of(result[1]), *result[2:]
        return _with_answer(result, moves.reshaped(node, shape))

    def _for_program(self) -> Any:
        routine, options = self._routine, dict(self._options)
        leaves, structure = trees.flatten({k: _as_start(k, x) for k, x in self._starts.items()})
        shape = shape_of(leaves[0])
        if routine is optimize.fsolve or options.get("method", "hybr") in ("hybr", "lm"):
            shape = (math.prod(shape),) if routine in (optimize.fsolve, optimize.root) else shape
        start = flat(leaves[0]) if shape else leaves[0]
        callback = Callback(self._name, partial(self._residual, shape), [start], [Inputs.TRACERS])
        callback.require_straight()
        if routine is optimize.fixed_point or self._gives_more or options.get("callback"):
            raise Uncompilable(f"it calls {self._name} in a form that a program cannot hold")
        wanted = [name for name in _DERIVATIVES if options.pop(name, None)]
        is_full = options.pop("full_output", False)
        if is_full and routine is not optimize.fsolve:
            raise Uncompilable(f"it asks {self._name} for its full output")

        def solve(theta: Number, fixed: Number, *starts: Number) -> Number:
            def plain(order: int) -> Rule:
                f = callback.on_plain((gradient,) * order, theta, fixed)
                if not shape:
                    return lambda x: f(float(x))
                return lambda x: f(np.ravel(x)).reshape(shape if len(shape) > 1 else -1)

            more: dict[str, Any] = {"full_output": True} if is_full else {}
            if routine in (optimize.newton, optimize.root_scalar):
                more = {name: plain(1 + (name == "fprime2")) for name in wanted}
            result = routine(plain(0), **trees.build(structure, starts), **options, **more)
            if is_full or isinstance(result, dict):
                success = (
                    result[2] == 1 if is_full else result.get("success", result.get("converged"))
                )
                require_success(self._name, success)
            return np.array(_answer(result), float).reshape(shape_of(start))

        root = self._root(callback.first.program, solve)
        x = moves.reshaped(root(*callback.close(), *leaves), shape)
        if routine is optimize.root:
            return PartialReport(x=x, success=True)
        if routine is optimize.root_scalar:
            return PartialReport(root=x, converged=True, flag="converged")
        return (x, PartialReport(), 1, "The solution converged.") if is_full else x


def _of_three(f: Rule, x: Number, theta: Number, fixed: Number, *starts: Number) -> Number:
    return f(x, theta, fixed)


def _as_start(name: str, x: Any) -> Any:
    return [seen_of(operand(end)) for end in x] if name == "bracket" else seen_of(operand(x))


def _answer(result: Any) -> Any:
    if isinstance(result, dict):
        return result["x" if "x" in result else "root"]
    return result[0] if isinstance(result, tuple) else result


def _with_answer(result: Any, x: Number) -> Any:
    if isinstance(result, dict):
        result["x" if "x" in result else "root"] = x
        return result
    if not isinstance(result, tuple):
        return x
    parts = [x, *(_with_answer(part, x) if _is_report(part) else part for part in result[1:])]
    return type(result)(*parts) if hasattr(result, "_fields") else tuple(parts)


def _is_report(part: Any) -> bool:
    return isinstance(part, dict) and "root" in part


def _root(routine: Rule, /, *args: Any, **kwargs: Any) -> Any:
    return _Search(routine, args, kwargs).result()


_UNPACKING = (optimize.newton, optimize.fixed_point)
_ROUTINES = "brentq brenth ridder bisect toms748 newton root_scalar fsolve root fixed_point"
RULES = solver_rules(_root, existing("scipy.optimize", _ROUTINES))
