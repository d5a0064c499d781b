"""The rules for `odeint` and `solve_ivp`."""

from functools import partial
from typing import Any

import numpy as np
from scipy.integrate import odeint, solve_ivp

from microbp import follow
from microbp.arrays.convert import is_complex, numeric, operand
from microbp.engine.op import Number, Rule
from microbp.follow.mutable.tracked import reaches
from microbp.libraries.scipy.operands import flat, is_traced, is_tracked, joined
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.callback import Callback, Inputs, at_point
from microbp.libraries.scipy.solvers.extraction import Extractor
from microbp.libraries.scipy.solvers.implicit import Root
from microbp.libraries.scipy.solvers.problem import (
    PartialReport,
    PlainCallback,
    TrackedResult,
    plain_options,
    require_success,
    solver_rules,
)
from microbp.libraries.scipy.solvers.sensitivities import Accuracy, System, Trajectory
from microbp.libraries.signatures import arguments_of
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of

_ODEINT, _SOLVE_IVP = "scipy.integrate.odeint", "scipy.integrate.solve_ivp"


class _Equation:
    """y′ = function(t, y) from y₀ at t₀, recorded."""

    def __init__(
        self, name: str, function: Rule, y0: Number, t0: Number, times: Any, accuracy: Accuracy
    ) -> None:
        (n,) = y0.shape

        def rhs(t: Number, y: Number) -> Number:
            slopes = flat(operand(function(t, y)))
            if slopes.shape not in ((n,), (1,)):
                raise ValueError(f"{name}'s callback gave {slopes.size} slopes for {n} unknowns")
            return slopes if slopes.shape == (n,) else moves.broadcast(slopes, shape=(n,))

        # A derivative by a time needs the callback's own derivative by time.
        givens = list(Inputs)[: 2 if any(map(is_tracked, (t0, *times))) else 3]
        self._name, self._t0 = name, t0
        self.rhs = Callback(name, rhs, [t0, y0], givens)
        self._initial = Extractor(self.rhs.parameters, [], None).read(y0)
        self._system = System(
            self.rhs, self._initial.program, n, accuracy, is_tracked(t0), is_tracked(y0)
        )
        self.is_traced = self.rhs.is_traced or any(map(is_traced, (y0, t0, *times)))
        self._numbers: tuple[Number, ...] = ()

    @property
    def numbers(self) -> tuple[Number, ...]:
        """The last three inputs of a trajectory. They are settled when the solver has run."""
        self._numbers = self._numbers or (*self.rhs.close(), self._initial.fixed)
        return self._numbers

    def to_solve(self, times: Number, solve: Rule, *more: Number) -> Number:
        """The states at these times, as a step of a compiled program."""
        self.rhs.require_straight()
        return Trajectory(self._name, self._system, solve)(self._t0, times, *self.numbers, *more)

    def solved(self, times: Number, states: Number) -> Number:
        """The states that the solver has found, as a node."""
        trajectory, inputs = Trajectory(self._name, self._system), (self._t0, times, *self.numbers)
        node = trajectory.known(states, *inputs)
        if not self.rhs.is_straight and is_tracked(inputs[2]):
            trajectory.derived.solution(*map(seen_of, inputs))  # while the callback is as it was
        self.rhs.leave()
        return node

    def event_time(self, event: Rule, t: float, y: Number) -> Number:
        """The time at which `event(t, y(t))` is 0, which the solver has found to be t."""
        program, *own = at_point(lambda t, y: moves.reshaped(operand(event(t, y)), ()), t, y)
        trajectory = Trajectory(self._name, self._system)

        def residual(t: Number, theta: Number, fixed: Number, t0: Number, *numbers: Number) -> Any:
            return program(t, flat(trajectory(t0, joined([t]), *numbers)), theta, fixed)

        return Root(self._name, residual, 0.1).known(t, *own, self._t0, *self.numbers)


def _odeint(routine: Rule, /, *args: Any, **kwargs: Any) -> Any:
    options = arguments_of(routine, args, kwargs)
    function, y0, times = map(options.pop, ("func", "y0", "t"))
    extra = options.pop("args", ())
    if not isinstance(extra, tuple):
        return NotImplemented  # SciPy says what is wrong
    options = plain_options(_ODEINT, options)
    if options.get("Dfun"):
        options["Dfun"] = PlainCallback(options["Dfun"], extra)
    is_time_first = options.get("tfirst")
    if not reaches([function, y0, times, extra]):
        try:
            on_numbers, start = (
                PlainCallback(function, extra, stop=True),
                np.array(y0, float, ndmin=1),
            )
            on_numbers(*(float(times[0]), start)[:: 1 if is_time_first else -1])
            return odeint(on_numbers, y0, times, **options)
        except TrackedResult:
            pass

    def rhs(t: Number, y: Number) -> Any:
        return follow.run(function, (t, y, *extra) if is_time_first else (y, t, *extra), {})

    def solve(f: Rule, y0: Number, t0: float, times: Number) -> Any:
        return odeint(f if is_time_first else lambda y, t: f(t, y), y0, times, **options)

    y0, times = operand(y0), operand(times)
    if len(shape_of(y0)) > 1 or len(shape_of(times)) != 1:
        raise ValueError(f"{_ODEINT} needs y0 and t to be one-dimensional")
    y0, t0 = flat(y0), moves.take(times, index=(0,))
    rtol, atol = (1.49012e-8 if options.get(x) is None else options[x] for x in ("rtol", "atol"))
    stops = () if options.get("tcrit") is None else options["tcrit"]
    accuracy = Accuracy(np.asarray(rtol), np.asarray(atol), options.get("hmax", 0.0), stops)
    equation = _Equation(_ODEINT, rhs, y0, t0, [times], accuracy)
    if equation.is_traced:
        if options.get("full_output"):
            raise Uncompilable("it asks odeint for its full output")
        options["Dfun"] = None
        return equation.to_solve(times, solve)
    result = solve(equation.rhs.on_plain(()), *map(seen_of, (y0, t0, times)))
    if options.get("full_output"):
        return equation.solved(times, result[0]), result[1]
    return equation.solved(times, result)


def _solve_ivp(routine: Rule, /, *args: Any, **kwargs: Any) -> Any:
    options = arguments_of(routine, args, kwargs)
    function, span, y0 = map(options.pop, ("fun", "t_span", "y0"))
    times, extra, events = (options.pop(name, None) for name in ("t_eval", "args", "events"))
    extra = () if extra is None else tuple(extra)
    events = [events] if callable(events) else events
    options = plain_options(_SOLVE_IVP, options)
    if callable(options.get("jac")):
        options["jac"] = PlainCallback(options["jac"], extra)

    def with_events(stop: bool) -> Any:
        return options | {"events": events and [PlainCallback(g, extra, stop) for g in events]}

    if not reaches([function, events, span, y0, times, extra]):
        try:
            plain = PlainCallback(function, extra, stop=True)
            return solve_ivp(plain, span, y0, t_eval=times, **with_events(stop=True))
        except TrackedResult:
            pass
    if is_complex(y0 := numeric(y0)):
        if events or options.get("dense_output") or options.get("jac") is not None:
            refuse(_SOLVE_IVP, "has no rule for a complex state with events, `jac` or dense output")
        return _in_real_parts(partial(_call, function, extra), span, y0, times, options)
    is_vectorized = options.pop("vectorized", False)

    def rhs(t: Number, y: Number) -> Any:
        return follow.run(function, (t, y[:, None] if is_vectorized else y, *extra), {})

    (t0, end), y0 = map(operand, span), operand(y0)
    times = None if times is None else operand(times)
    if len(shape_of(y0)) != 1:
        raise ValueError("`y0` must be 1-dimensional.")
    tolerances = np.asarray(options.get("rtol", 1e-3)), np.asarray(options.get("atol", 1e-6))
    longest = options.get("max_step", np.inf)
    accuracy = Accuracy(*tolerances, longest if longest < np.inf else 0.0)
    equation = _Equation(_SOLVE_IVP, rhs, y0, t0, [end, times], accuracy)
    if equation.is_traced:
        if times is None or events or options.get("dense_output"):
            raise Uncompilable("it calls solve_ivp without t_eval, or with events or dense output")
        return _for_program(equation, end, times, options)
    try:
        result = solve_ivp(
            equation.rhs.on_plain(()),
            (seen_of(t0), seen_of(end)),
            seen_of(y0),
            t_eval=seen_of(times),
            **with_events(stop=False),
        )
    except TrackedResult:
        raise Uncompilable("it gives solve_ivp an event that reads computed numbers") from None
    reached = len(result.t)
    last = end if result.status == 0 or not reached else float(result.t[-1])
    for k, event in enumerate(events or ()):
        if len(result.t_events[k]):
            pairs = zip(result.t_events[k].tolist(), result.y_events[k], strict=True)
            found = [equation.event_time(partial(_call, event, extra), t, y) for t, y in pairs]
            if result.status == 1 and reached and result.t_events[k][-1] == result.t[-1]:
                last = found[-1]
            result.t_events[k] = joined(found)
            result.y_events[k] = equation.solved(result.t_events[k], result.y_events[k])
    if times is None:  # the steps between the two ends are constants
        result.t = joined([t0, result.t[1:-1], last][: 1 if reached == 1 else 3])
    elif reached:
        result.t = moves.take(times, index=(slice(reached),))
    if reached:
        result.y = equation.solved(result.t, result.y.T).T
    if result.sol is not None:
        result.sol = DenseOutput(equation, result.sol)
    return result


def _in_real_parts(function: Rule, span: Any, y0: Number, times: Any, options: Any) -> Any:
    """A complex equation, as a real one of twice the size."""
    n = len(y0)

    def rhs(t: Number, y: Number) -> Number:
        y = operand(y)
        slopes = numeric(function(t, y[:n] + 1j * y[n:]))
        return np.concatenate([slopes.real, slopes.imag])

    doubled = {x: np.tile(options[x], 2) for x in ("rtol", "atol") if np.ndim(options.get(x))}
    start = np.concatenate([y0.real, y0.imag])
    result = _solve_ivp(solve_ivp, rhs, span, start, t_eval=times, **options | doubled)
    result["y"] = result.y[:n] + 1j * result.y[n:]
    return result


def _call(function: Rule, extra: tuple[Any, ...], *variables: Number) -> Any:
    return follow.run(function, (*variables, *extra), {})


def _for_program(equation: _Equation, end: Number, times: Number, options: dict[str, Any]) -> Any:
    if callable(options.get("jac")):
        del options["jac"]

    def solve(f: Rule, y0: Number, t0: float, times: Number, end: float) -> Number:
        result = solve_ivp(f, (t0, end), y0, t_eval=times, **options)
        require_success(_SOLVE_IVP, result.success)
        return result.y.T

    y = equation.to_solve(times, solve, seen_of(end)).T
    return PartialReport(
        t=times, y=y, success=True, status=0, sol=None, t_events=None, y_events=None
    )


class DenseOutput:
    """Stands for the `sol` of a result."""

    def __init__(self, equation: _Equation, plain: Any) -> None:
        self._equation, self._plain = equation, plain
        self.ts, self.t_min, self.t_max = plain.ts, plain.t_min, plain.t_max

    def __call__(self, t: Any) -> Number:
        t = operand(follow.frozen(t))
        if is_traced(t):
            raise Uncompilable("it reads solve_ivp's dense output at a computed time")
        states, times = self._plain(seen_of(t)), seen_of(t)
        if np.any(abs(np.clip(times, self.t_min, self.t_max) - times) > 1e-9 * np.ptp(self.ts)):
            refuse(_SOLVE_IVP, "has no derivative rule for dense output beyond the solved span")
        node = self._equation.solved(flat(t), np.atleast_2d(states.T))
        return node.T if shape_of(t) else flat(node)


RULES = solver_rules(_odeint, [odeint]) | solver_rules(_solve_ivp, [solve_ivp])
