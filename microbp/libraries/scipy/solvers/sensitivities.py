"""The solution of an ODE as an operation, whose derivative is the solution of a larger ODE.

If y′ = f(t, y, θ), then s = ∂y/∂θ has s′ = ∂f/∂y · s + ∂f/∂θ. The same step, applied to y and s
together, gives the next order. These sensitivities are always integrated by LSODA, which is
compiled and notices stiffness; the value comes from the user's own solver.
"""

import threading
import warnings
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import odeint

from microbp.engine.op import Number, Rule, chain
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.operands import joined
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.callback import Callback
from microbp.libraries.scipy.solvers.discontinuities import Discontinuities
from microbp.libraries.scipy.solvers.problem import Problem
from microbp.libraries.scipy.solvers.program import Program, transformed
from microbp.ops import shape as moves
from microbp.ops.matmul import chain_matmul, transposed
from microbp.ops.shape import shape_of

_ONE_AT_A_TIME = threading.RLock()  # SciPy's LSODA may keep its state in globals
_MOST_STEPS = 200_000


class Accuracy(NamedTuple):
    """What the user asked of their solver."""

    rtol: Any
    atol: Any
    longest_step: float = 0.0  # 0 for no limit
    stops: Any = ()  # times that no step may cross


class Sensitivities(NamedTuple):
    """A transform. The state is y, then ∂y/∂θ for each θ, and last ∂y/∂t₀ if `by_start`."""

    by_start: bool

    def __call__(self, f: Rule, t: Number, state: Number, theta: Number, fixed: Number) -> Number:
        m = theta.shape[0]
        columns = m + self.by_start
        n = state.shape[0] // (1 + columns)
        rows = moves.reshape(state, shape=(1 + columns, n))
        y, s = moves.take(rows, index=(0,)), moves.take(rows, index=(slice(1, None),))
        at = Linearization(f, [t, y, theta, fixed], [1, 2])
        if n > columns:
            push = at.jvp
            units = enumerate(np.eye(columns, m))
            return joined([at.value, *(push(moves.take(s, index=(j,)), e) for j, e in units)])
        by_y, by_theta = at.jacobians()
        sources = joined([transposed(by_theta), np.zeros(n * self.by_start)])
        return joined([at.value, joined([chain_matmul(s, transposed(by_y))]) + sources])


class System(NamedTuple):
    rhs: Callback
    initial: Program  # y₀ from theta, and from fixed numbers of its own
    size: int
    accuracy: Accuracy
    by_start: bool  # whether t₀ is tracked
    start_varies: bool  # whether y₀ is


class Trajectory(Problem):
    """The states at `times`, a row for each, from `(t0, times, theta, fixed, fixed of y₀)`.

    Any further inputs are for `solver` alone.
    """

    def __init__(
        self,
        name: str,
        system: System,
        solver: Rule | None = None,
        parent: "Trajectory | None" = None,
    ) -> None:
        super().__init__(name)
        self._system, self._solver, self._parent = system, solver, parent
        self._transforms: tuple[Any, ...] = ()
        if parent:
            self._transforms = (*parent._transforms, Sensitivities(system.by_start))

    @cached_property
    def derived(self) -> "Trajectory":
        return Trajectory(self.name, self._system, parent=self)

    def share(self, i: int, adjoint: Number, h: Number, *inputs: Number) -> Number:
        _, times, theta, fixed, *_ = inputs
        count, n = h.shape
        if i == 1:
            f = transformed(self._system.rhs, self._transforms)
            rows = ([moves.take(x, index=(k,)) for x in (times, h)] for k in range(count))
            slopes = moves.stack(*(f(t, y, theta, fixed) for t, y in rows), axis=0)
            return moves.total(chain(adjoint, slopes), axes=(1,), keepdims=False)
        m = theta.shape[0]
        blocks = moves.reshape(
            self.derived(*inputs), shape=(count, 1 + m + self._system.by_start, n)
        )
        wanted = moves.take(blocks, index=(slice(None), slice(1, 1 + m) if i else slice(-1, None)))
        terms = chain(moves.reshape(adjoint, shape=(count, 1, n)), wanted)
        return moves.reshaped(moves.total(terms, axes=(0, 2), keepdims=False), shape_of(inputs[i]))

    def _start(self, t0: Number, theta: Number, fixed: Number, fixed0: Number) -> Number:
        if self._parent is None:
            return self._system.initial(theta, fixed0)
        if len(self._transforms) == 1 and not (self._system.start_varies or self._system.by_start):
            y0 = self._system.initial(theta, fixed0)
            return joined([y0, np.zeros(self._system.size * theta.shape[0])])
        at = Linearization(self._parent._start, [t0, theta, fixed, fixed0], [0, 1])
        push, m = at.jvp, theta.shape[0]
        columns = [push(0.0, unit) for unit in np.eye(m)]
        if self._system.by_start:
            f = transformed(self._system.rhs, self._parent._transforms)
            columns.append(push(1.0, np.zeros(m)) - f(t0, at.value, theta, fixed))
        return joined([at.value, *columns])

    def solve(self, *inputs: Number) -> Number:
        t0, times, theta, fixed, fixed0, *more = inputs
        start = self._start(t0, theta, fixed, fixed0)
        if self._solver:
            rhs = self._system.rhs.on_plain((), theta, fixed)
            return self._solver(rhs, start, t0, times, *more)
        states = np.tile(start, (len(times), 1))
        expected = self._parent.solution(*inputs) if self._parent else states
        reached = np.isfinite(expected).all(axis=1) & np.isfinite(times)
        states[~reached] = np.nan
        for direction in (1.0, -1.0):
            side = reached & (direction * (times - t0) > 0)
            if side.any():
                states[side] = self._checked(start, t0, times[side], theta, fixed, expected[side])
        return states

    def _checked(
        self, start: Number, t0: float, times: Number, theta: Number, fixed: Number, values: Number
    ) -> Number:
        """The states, which should follow the solution that the user's solver found."""
        n, (rtol, atol, longest, _) = self._system.size, self._system.accuracy
        span = np.max(abs(times - t0))
        rhs = self._watched(theta, fixed, span)
        slack = np.maximum(300 * rtol, 1e-3) * abs(values[:, :n]).max(axis=0) + 300 * atol
        finer = min(0.01, 1e-6 / np.max(rtol))

        def follows(states: Number, rows: Any) -> bool:
            gaps = abs(states[:, :n] - values[rows, :n])
            return not self._parent or bool(np.all(gaps <= slack))

        found = None
        # LSODA may step over a short pulse, or be unable to reach so fine a tolerance.
        for factor, step in (finer, longest), (1.0, longest), (finer, span / 2000):
            if found is None or step != longest:
                states = self._integrated(rhs, start, t0, times, theta, fixed, factor, step)
                found = found if states is None else states
                if states is not None and follows(states, slice(None)):
                    return states
        if found is None:
            refuse(self.name, "has sensitivity equations that cannot be integrated at this point")
        # In a chaotic system any two solutions part, so begin anew from each of the user's states.
        for k in np.argsort(abs(times - t0), kind="stable"):
            if times[k] != t0:
                end = self._integrated(rhs, start, t0, times[[k]], theta, fixed, finer, longest)
                if end is None or not follows(end, [k]):
                    refuse(
                        self.name,
                        f"has found a solution far from the true one at t = {times[k]:.6g}, "
                        "so it has no reliable derivative. Tighten rtol and atol, or limit the "
                        "step; for a chaotic system, ask for the solution at more times",
                    )
                t0, start = times[k], np.concatenate([values[k], end[0, values.shape[1] :]])
            found[k] = start
        return found

    def _watched(self, theta: Number, fixed: Number, span: float) -> Rule:
        callback = self._system.rhs
        rhs = callback.on_plain(self._transforms, theta, fixed)
        marker = self._parent and callback.marker(theta, fixed, len(self._transforms))
        if self._parent is None or marker is None:
            return rhs
        before = callback.on_plain(self._parent._transforms, theta, fixed)
        blocks = 1 + len(theta) + self._system.by_start
        discontinuities = Discontinuities(
            self.name,
            len(self._transforms),
            lambda point: marker(float(point[0]), point[1:]),
            lambda point: before(float(point[0]), point[1:]),
            np.min(self._system.accuracy.atol) / span,
        )

        def watched(t: float, state: Number) -> Number:
            discontinuities.visit(np.concatenate([[t], state[: len(state) // blocks]]))
            return rhs(t, state)

        return watched

    def _integrated(
        self,
        rhs: Rule,
        start: Number,
        t0: float,
        times: Number,
        theta: Number,
        fixed: Number,
        factor: float,
        longest: float,
        flush: bool = False,
    ) -> Number:
        """One run of LSODA, forwards in `sign * t`. None if it fails.

        Slopes near underflow, as in the tail of a pulse, can make it give NaN: `flush` drops them.
        """
        n, accuracy = self._system.size, self._system.accuracy
        sign = 1.0 if times[0] > t0 else -1.0
        grid, back = np.unique(sign * times, return_inverse=True)
        stops = sign * np.ravel(accuracy.stops)
        stops = np.sort([*stops[(stops > sign * t0) & (stops < grid[-1])], grid[-1]])
        outputs = np.union1d(grid, stops)
        # A large parameter changes by large amounts, so its sensitivities need more digits.
        scales = np.concatenate([[1.0], np.maximum(abs(theta), 1.0), [1.0] * self._system.by_start])
        atol = np.broadcast_to(np.maximum(factor * accuracy.atol, 1e-30), n)
        for _ in self._transforms:
            atol = np.ravel(atol / scales[:, None])
        slopes = partial(_flushed, rhs, 1e-60 * atol) if flush else rhs
        options: dict[str, Any] = {}
        if len(start) > max(n, 24):
            f = self._system.rhs.on_plain((), theta, fixed)
            options = {"ml": n - 1, "mu": n - 1}
            options["Dfun"] = lambda t, state: sign * _banded(f, sign * t, state, atol[:n])
        with _ONE_AT_A_TIME, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* Run with full_output = 1")
            states, report = odeint(
                slopes if sign > 0 else lambda t, state: -slopes(-t, state),
                start,
                [sign * t0, *outputs],
                rtol=max(factor * np.min(accuracy.rtol), 1e-13),
                atol=atol,
                tcrit=stops,
                hmax=longest,
                mxstep=_MOST_STEPS,
                tfirst=True,
                full_output=True,
                **options,
            )
        if report["message"] != "Integration successful.":
            return None
        if np.isnan(states).any() and not flush:
            return self._integrated(rhs, start, t0, times, theta, fixed, factor, longest, True)
        return states[1:][np.searchsorted(outputs, grid)][back]


def _flushed(rhs: Rule, least: Number, t: float, state: Number) -> Number:
    slopes = rhs(t, state)
    return np.where(abs(slopes) < least, 0.0, slopes)


def _banded(f: Rule, t: float, state: Number, least: Number) -> Number:
    """∂f/∂y once for each block of the state: near enough the Jacobian for LSODA's iterations."""
    n = len(least)
    y = state[:n]
    here, bands = f(t, y), np.zeros((2 * n - 1, n))
    for j in range(n):
        moved = y.copy()
        moved[j] += 1e-8 * abs(y[j]) + least[j]
        bands[n - 1 - j : 2 * n - 1 - j, j] = (f(t, moved) - here) / (moved[j] - y[j])
    return np.tile(bands, len(state) // n)
