"""The rules for SciPy's minimisers. A smooth minimum is a root of the gradient.

Following a minimiser's own steps would give the derivative of its search, not of its answer.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.op import Number
from microbp.engine.table import where
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.operands import flat
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.callback import at_point
from microbp.libraries.scipy.solvers.implicit import Root
from microbp.libraries.scipy.solvers.problem import (
    PlainCallback,
    TrackedResult,
    as_tuple,
    has_operands,
    plain_options,
    solver_rules,
)
from microbp.libraries.scipy.solvers.program import transformed
from microbp.libraries.scipy.solvers.roots import Estimate, gradient, half_squares, slack_of
from microbp.libraries.signatures import arguments_of, existing
from microbp.ops import events
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable

_WRAPPING_ARGS = (optimize.minimize, optimize.minimize_scalar, optimize.leastsq)  # others unpack
_TAKE_ARGS = ("jac", "hess", "hessp", "fprime", "Dfun")


def _ends(routine: Any, options: dict[str, Any], n: int) -> list[Any]:
    """The lower bounds and the upper ones."""
    bounds = (options["x1"], options["x2"]) if "x1" in options else options.get("bounds")
    if bounds is None:
        return [-np.inf, np.inf]
    if isinstance(bounds, optimize.Bounds):
        return [operand(follow.frozen(end)) for end in (bounds.lb, bounds.ub)]
    if routine in (optimize.least_squares, optimize.minimize_scalar, optimize.fminbound):
        return list(map(operand, bounds))
    sides = zip(zip(*bounds, strict=True), (-np.inf, np.inf), strict=True)
    return [operand([none if x is None else x for x in side]) for side, none in sides]


def _minimum(routine: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    name, given = f"scipy.optimize.{routine.__name__}", arguments_of(routine, args, kwargs)
    function, extra = given.pop(next(iter(given))), given.pop("args", ())
    extra = as_tuple(extra) if routine in _WRAPPING_ARGS else tuple(extra)
    function = (
        partial(function, **keywords) if (keywords := given.pop("kwargs", None)) else function
    )
    options, plain = plain_options(name, given), PlainCallback(function, extra)
    options |= {
        key: PlainCallback(options[key], extra) for key in _TAKE_ARGS if callable(options.get(key))
    }
    watched = [plain]
    if options.get("constraints"):
        options["constraints"] = _watched(options["constraints"], watched)
    try:
        result = routine(plain, **options)
    except TrackedResult:
        raise Uncompilable(f"it calls {name}") from None
    x = result["x"] if isinstance(result, dict) else result[0] if type(result) is tuple else result
    ends = _ends(routine, given, np.size(x))
    events.report(events.Event.OVERRIDE, has_operands([given.get("x0"), given.get("bracket")]))
    if not any(f.was_tracked for f in watched) and not has_operands(
        [ends, given.get("constraints")]
    ):
        return result
    if options.get("constraints") or options.get("loss", "linear") != "linear":
        refuse(name, "has no derivative rule with constraints or a robust loss; bounds have one")
    is_full = options.get("full_output")
    if (
        routine not in _SMOOTH
        or options.get("retall")
        or (is_full and routine is not optimize.leastsq)
    ):
        refuse(name, "has no derivative rule in this form; minimize and least_squares have one")
    shape, is_squares = np.shape(x), routine in (optimize.least_squares, optimize.leastsq)

    def objective(x: Number) -> Number:
        value = follow.run(function, (moves.reshaped(x, shape), *extra), {})
        value = operand(value[0] if options.get("jac") is True else value)
        return flat(value) if is_squares else moves.reshaped(value, ())

    x = flat(operand(x))
    program, theta, fixed = at_point(objective, x)
    slope = transformed(program, (half_squares, gradient) if is_squares else (gradient,))
    slack = slack_of(options, 1e-2)
    # A bound holds where x is at it, or as near as the solver goes, and is pushed against it.
    pushed, near = slope(x, *follow.plain((theta, fixed))), 1e-3 * slack * (1 + abs(x)) * 10
    low, high = follow.plain(ends)
    at_low, at_high = (x - low < near) & (pushed > 0), (high - x < near) & (pushed < 0)

    def residual(x: Number, theta: Number, fixed: Number, low: Number, high: Number) -> Number:
        return where(at_low, x - low, where(at_high, x - high, slope(x, theta, fixed)))

    node = Root(name, residual, slack).known(x, theta, fixed, *ends)
    answer = moves.reshaped(node, shape)
    if not isinstance(result, dict) and not is_full:
        return (answer, *result[1:]) if type(result) is tuple else answer
    report = result[2] if is_full else result
    kept = {key: value for key, value in report.items() if key in _COUNTS}
    estimate = Estimate(kept, x=answer, fun=program(node, theta, fixed))
    if is_squares:
        estimate["cost"] = np.sum(estimate.fun**2) / 2
        push = Linearization(program, [node, theta, fixed], [0]).jvp
        estimate["jac"] = moves.stack(*map(push, np.eye(len(x))), axis=1)
    if not is_full:
        return estimate
    covariance = None if result[1] is None else np.linalg.inv(estimate.jac.T @ estimate.jac)
    return answer, covariance, Estimate(kept, fvec=estimate.fun), *result[3:]


def _watched(constraints: Any, watched: list[PlainCallback]) -> list[Any]:
    """The constraints on plain numbers, so that one which is tracked is noticed."""
    found = []
    for constraint in constraints if isinstance(constraints, list | tuple) else [constraints]:
        if isinstance(constraint, dict):
            extra, constraint = constraint.get("args", ()), constraint | {"args": ()}
            callbacks = {
                k: PlainCallback(constraint[k], extra) for k in ("fun", "jac") if k in constraint
            }
            watched += callbacks.values()
            constraint |= callbacks
        found.append(constraint)
    return found


_COUNTS = ("success", "status", "message", "nfev", "njev", "nit", "active_mask")
_SMOOTH = existing(
    "scipy.optimize",
    """minimize minimize_scalar least_squares leastsq fmin fmin_bfgs fmin_cg fmin_powell fminbound
    brent golden differential_evolution dual_annealing""",
)
_OTHERS = existing(
    "scipy.optimize", "basinhopping brute direct shgo fmin_l_bfgs_b fmin_tnc fmin_ncg"
)
RULES = solver_rules(_minimum, [*_SMOOTH, *_OTHERS])
