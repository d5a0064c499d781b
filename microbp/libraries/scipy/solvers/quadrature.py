"""The rules for `quad` and `quad_vec`: differentiate under the integral sign, and at the limits."""

from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.integrate import nquad, quad, quad_vec

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine import table
from microbp.engine.op import Number, Rule, chain
from microbp.follow.mutable.tracked import reaches
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.operands import flat, is_traced, is_tracked, joined
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.callback import Callback, Inputs
from microbp.libraries.scipy.solvers.discontinuities import Discontinuities
from microbp.libraries.scipy.solvers.extraction import Parameters
from microbp.libraries.scipy.solvers.problem import (
    PlainCallback,
    Problem,
    TrackedResult,
    as_tuple,
    has_operands,
    plain_options,
    solver_rules,
)
from microbp.libraries.scipy.solvers.program import piece, transformed
from microbp.libraries.signatures import arguments_of
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.errors import Uncompilable
from microbp.ops.matmul import chain_matmul
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of


def _by_theta(f: Rule, x: Number, theta: Number, fixed: Number) -> Number:
    """A transform: the integrand's Jacobian, row after row."""
    at = Linearization(f, [x, theta, fixed], [1])
    if at.value.shape[0] <= theta.shape[0]:
        return flat(at.jacobians()[0])
    return flat(moves.stack(*map(at.jvp, np.eye(theta.shape[0])), axis=1))


class Integral(Problem):
    """From `(a, b, theta, fixed)`, the integrals of a vector, and last an estimate of the error."""

    def __init__(
        self,
        integrand: Callback,
        routine: Rule,
        options: dict[str, Any],
        rtol: float = 1e-10,
        order: int = 0,
    ) -> None:
        """The integrals of derivatives are found to `rtol`, or to the user's finer tolerance."""
        super().__init__(integrand.name)
        self._integrand, self._routine, self._options = integrand, routine, options
        self._rtol, self._transforms = rtol, (_by_theta,) * order

    @cached_property
    def derived(self) -> "Integral":
        order = len(self._transforms) + 1
        return Integral(self._integrand, self._routine, self._options, self._rtol, order)

    def share(self, i: int, adjoint: Number, h: Number, *inputs: Number) -> Number:
        a, b, theta, fixed = inputs
        n, adjoint = h.shape[0] - 1, moves.take(adjoint, index=(slice(-1),))
        if i == 2:
            return chain_matmul(adjoint, piece(self.derived(*inputs), 0, (n, theta.shape[0])))
        limit, other = (b, a) if i else (a, b)
        finite = abs(limit) < np.inf
        x = table.where(finite, limit, table.where(abs(other) < np.inf, other, 0.0))
        if not self._integrand.is_straight or self._integrand.first.program.marks:
            # The limit may be a kink, of which only the inner side counts.
            gap, size = seen_of(other - x), abs(seen_of(x))
            x = x + 4e-15 * table.sign(gap) * (size + table.minimum(abs(gap), 1.0))
        values = transformed(self._integrand, self._transforms)(x, theta, fixed)
        values = table.where(finite, values, 0.0)
        if any(map(is_traced, inputs)):  # on plain numbers, `_integral` has seen to this
            values = values * _bounded(*map(seen_of, (limit, other, theta, fixed)), integral=self)
        slope = moves.total(chain(adjoint, values), axes=(0,), keepdims=False)
        return slope if i else -slope

    def found(self, a: Number, b: Number, total: Number, error: float) -> Number:
        """The node for what the user's own routine has found."""
        inputs = a, b, *self._integrand.close()
        node = self.known(np.append(total, error), *inputs)
        if not self._integrand.is_straight and is_tracked(inputs[2]):
            self.derived.solution(*map(seen_of, inputs))  # while the callback is as it was
        self._integrand.leave()
        return node

    def near(self, limit: float, other: float, *numbers: Number) -> list[Number]:
        """The integrand at a finite limit, one and two short steps from it, and further inside."""
        f = self._integrand.on_plain(self._transforms, *numbers)
        gap = other - limit if np.isfinite(other) else np.sign(other)
        steps = 4e-15 * (1 + abs(limit / gap)), 1e-6, 2e-6, 0.4
        return [f(float(limit + step * gap)) for step in steps]

    def is_singular_at(self, limit: float, other: float) -> bool:
        """Whether the integrand or its slope grows without bound towards this limit."""
        if not np.isfinite(limit) or limit == other:
            return False
        at, first, second, far = self.near(limit, other)
        allowed = 1.5 * abs(first - second) + 1e-7 * (abs(first) + abs(far))
        return not np.all(abs(at - first) <= allowed)

    def require_bounded(self, limit: float, other: float, *numbers: Number) -> float:
        """1, for a compiled program, which cannot turn to another variable of integration."""
        if np.isfinite(limit) and limit != other:
            at, first, _, far = self.near(limit, other, *numbers)
            if not np.all(abs(at) <= 1.5 * (abs(first) + abs(far))):
                raise Uncompilable(
                    f"{self.name} has a tracked limit where its integrand has a pole"
                )
        return 1.0

    def by_users_options(self, f: Rule, a: float, b: float) -> Any:
        return self._routine(
            f if self._routine is quad_vec else lambda x: f(x)[0], a, b, **self._options
        )

    def solve(self, *inputs: Number) -> Number:
        a, b, theta, fixed = inputs
        if not self._transforms:
            return np.append(
                *self.by_users_options(self._integrand.on_plain((), theta, fixed), a, b)
            )
        f = cache(self._watched(theta, fixed))
        options = {key: value for key, value in self._options.items() if key != "full_output"}
        wanted = options.get("epsabs", 1.49e-8), options.get("epsrel", 1.49e-8)
        options["epsrel"] = min(max(wanted[1], 1e-13), self._rtol)
        if self._routine is quad_vec:
            options["epsabs"] = min(wanted[0], 1e-200)
            totals, errors = quad_vec(f, a, b, **options | {"workers": 1})
            errors = np.where(abs(totals) == abs(totals).max(), errors, 0.0)
        else:
            size = len(f(inside(a, b)))
            options["limit"] = max(options.get("limit", 0), 200)
            options["epsabs"] = wanted[0] / 100
            found = [quad(_entry(f, k), a, b, full_output=1, **options)[:2] for k in range(size)]
            totals, errors = np.transpose(found)
        allowed = 100 * wanted[0] + max(100 * wanted[1], 1e-6) * abs(totals).max()
        is_lost = not np.isfinite(totals).all() and np.isfinite(f(inside(a, b))).all()
        if is_lost or np.any(errors > allowed):
            refuse(
                self.name, "has an integrand whose derivative cannot be integrated at this point"
            )
        return np.append(totals, 0.0)

    def _watched(self, theta: Number, fixed: Number) -> Rule:
        f = self._integrand.on_plain(self._transforms, theta, fixed)
        if (marker := self._integrand.marker(theta, fixed, len(self._transforms))) is None:
            return f
        before = self._integrand.on_plain(self._transforms[1:], theta, fixed)
        discontinuities = Discontinuities(
            self.name,
            len(self._transforms),
            lambda point: marker(point.item()),
            lambda point: before(point.item()),
            0.0,
        )

        def watched(x: float) -> Number:
            discontinuities.visit(np.array([x]))
            return f(x)

        return watched


_bounded = ArrayOp("is_bounded", lambda *numbers, integral: integral.require_bounded(*numbers))


def _between_fixed_limits(name: str, f: Rule, a: Number, b: Number, total: Number) -> Number:
    """The node for a known `total`, by a variable of integration that runs from 0 to 1.

    Where f has a pole at a limit that moves, both terms of Leibniz's rule are infinite. In this
    variable the limits stand still, and a square root at either of them becomes smooth.
    """

    def substituted(v: Number) -> Number:
        u, slope = v * v * (3 - 2 * v), 6 * v * (1 - v)
        if np.isfinite(seen_of(a) - seen_of(b)):
            return f(a + (b - a) * u) * ((b - a) * slope)
        end, sign = (
            (a, np.sign(seen_of(b))) if np.isfinite(seen_of(a)) else (b, np.sign(seen_of(a)))
        )
        return f(end + sign * u / (1 - u)) * (np.sign(seen_of(b - a)) * slope / (1 - u) ** 2)

    # The derivatives by a limit and by what places the pole are finite only when taken together.
    parameters = Parameters(are_inputs=True)
    integrand = Callback(name, substituted, [0.5], [Inputs.TRACERS, Inputs.NODES], parameters)
    # A finer tolerance would drive the points so near the pole that rounding swamps the integrand.
    integral = Integral(integrand, quad_vec, {"epsabs": 1e-10, "epsrel": 1e-6}, rtol=1e-6)
    return integral.found(0.0, 1.0, total, 0.0)


def _entry(f: Rule, k: int) -> Rule:
    return lambda x: f(x)[k]


def inside(a: Number, b: Number) -> Number:
    """A point between the limits, at which QUADPACK too begins."""
    a, b = table.minimum(a, b), table.maximum(a, b)
    open_above = table.where(a == -np.inf, 1.0, a + 1)
    return table.where(b == np.inf, open_above, table.where(a == -np.inf, b - 1, (a + b) / 2))


def _integral(routine: Rule, /, *args: Any, **kwargs: Any) -> Any:
    name, options = f"scipy.integrate.{routine.__name__}", arguments_of(routine, args, kwargs)
    if options.get("complex_func"):
        return NotImplemented  # SciPy integrates the two parts by calls of their own
    function, a, b = map(options.pop, ("func" if routine is quad else "f", "a", "b"))
    extra = as_tuple(options.pop("args", ()))
    if not reaches([function, a, b, extra, options.get("wvar")]):
        if not callable(function):
            return routine(*args, **kwargs)
        try:
            return routine(
                PlainCallback(function, extra, stop=True), a, b, **plain_options(name, options)
            )
        except TrackedResult:
            pass
    a, b = (moves.reshaped(operand(x), ()) for x in (a, b))
    moving = is_tracked(a) or is_tracked(b)
    if not callable(function):
        refuse(name, "has no derivative rule for a compiled integrand")
    if options.get("weight") and (moving or has_operands(options.get("wvar"))):
        refuse(name, "has no derivative rule for a weight whose limits or `wvar` are tracked")
    shapes: list[Any] = []

    def values(x: Number) -> Number:
        result = operand(follow.run(function, (x, *extra), {}))
        if routine is quad and np.prod(shape_of(result)) != 1:
            raise TypeError(f"{name} needs an integrand that returns one number")
        shapes[:] = [shape_of(result) if routine is quad_vec else ()]
        return joined([result])

    givens = list(Inputs)[: 2 if moving else 3]
    integrand = Callback(name, values, [inside(seen_of(a), seen_of(b))], givens)
    integral = Integral(integrand, routine, plain_options(name, options))
    if integrand.is_traced or is_traced(a) or is_traced(b):
        integrand.require_straight()
        if options.get("full_output"):
            raise Uncompilable(f"it asks {name} for its full output")
        node = integral(a, b, *integrand.close())
        return piece(node, 0, shapes[0]), seen_of(moves.take(node, index=(-1,)))
    total, *report = integral.by_users_options(integrand.on_plain(()), seen_of(a), seen_of(b))
    ends = [(seen_of(x), seen_of(other)) for x, other in ((a, b), (b, a)) if is_tracked(x)]
    if any(integral.is_singular_at(*pair) for pair in ends):
        node = _between_fixed_limits(name, values, a, b, total)
    else:
        node = integral.found(a, b, total, report[0])
    return piece(node, 0, shapes[0]), *report


def _nquad(
    routine: Rule,
    func: Any,
    ranges: Any,
    args: Any = None,
    opts: Any = None,
    full_output: bool = False,
) -> Any:
    """SciPy's keeps the largest error estimate between calls, which no recording can hold."""
    if full_output or not callable(func):
        return NotImplemented
    settings = opts if isinstance(opts, list | tuple) else [opts or {}] * len(ranges)

    def given(x: Any, outer: Any) -> Any:
        return follow.run(x, outer, {}) if callable(x) else x

    def integral(axis: int, *outer: Number) -> Any:
        inner = func if axis == 0 else lambda *outer: integral(axis - 1, *outer)[0]
        return _integral(
            quad, inner, *given(ranges[axis], outer), outer, **given(settings[axis], outer)
        )

    return integral(len(ranges) - 1, *(() if args is None else args))


RULES = solver_rules(_integral, [quad, quad_vec]) | solver_rules(_nquad, [nquad])
