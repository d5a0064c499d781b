"""Solvers, against closed forms and against differences of SciPy's own answers."""

import math
import threading

import numpy as np
import pytest

import microbp as bp
from tests.libraries.scipy.differences import assert_close, check

pytest.importorskip("scipy")
from scipy import integrate, interpolate, optimize, special, stats
from scipy.integrate import odeint, quad, solve_ivp

TIMES = np.linspace(0, 3, 5)
TIGHT = {"rtol": 1e-11, "atol": 1e-12}
DRIVE = interpolate.interp1d(np.arange(5.0), [0.3, 1.0, 0.2, 0.5, 0.1])


def sir(t, y, spread, heal):
    s, i, _ = y
    return [-spread * s * i, spread * s * i - heal * i, heal * i]


def filled(p):
    def slopes(y, t):
        dy = np.zeros(2)
        dy[0] = y[1]
        dy[1] = -p[0] * math.sin(y[0]) - p[1] * y[1] + math.cos(t)
        return dy

    return odeint(slopes, [p[1], 0.0], TIMES, **TIGHT)


class Heat:
    def __init__(self, p):
        self.matrix = p[0] * (np.eye(12, k=1) + np.eye(12, k=-1) - 2 * np.eye(12))

    def __call__(self, t, y):
        return self.matrix @ y - y**3


def ivp(f, y0, span=(0, 3), **options):
    return solve_ivp(f, span, y0, **TIGHT | {"method": "DOP853"} | options)


def in_two_parts(p):
    first = ivp(lambda t, y: -p[0] * y * t, [1.0], (0, p[1]), t_eval=[p[1]])
    return ivp(lambda t, y: np.sin(t) - y * y, first.y[:, -1], (p[1], 3), t_eval=[2.5]).y


def energy(state, stiffness):
    return state[1] ** 2 / 2 + stiffness * state[0] ** 4


ODES = {
    "args": lambda p: ivp(sir, [0.9, 0.1, 0], t_eval=TIMES, args=tuple(p)).y,
    "time first": lambda p: odeint(sir, [1 - p[1], p[1], 0], TIMES, tuple(p), tfirst=True, **TIGHT),
    "filled": filled,
    "only the start": lambda p: odeint(lambda y, t: -y * y[::-1], p, TIMES, **TIGHT),
    "times": lambda p: odeint(lambda y, t: t * np.cos(y), 1.0, p[0] + p[1] * TIMES, **TIGHT),
    "backwards": lambda p: odeint(lambda y, t: p[0] * y - t, p[1], -TIMES, **TIGHT),
    "matrix": lambda p: ivp(Heat(p), p[1] * np.sin(np.arange(12)), t_eval=TIMES).y,
    "complex": lambda p: ivp(lambda t, y: -1j * p * y[::-1], [1j, p[1]], t_eval=TIMES).y.imag,
    "two parts": in_two_parts,
    "forcing": lambda p: ivp(lambda t, y: DRIVE(t) * p[1] - p[0] * y, [1.0], t_eval=TIMES).y,
    "clipped": lambda p: odeint(lambda y, t: -p[0] * np.maximum(y, 0), p[1], TIMES, **TIGHT),
    "vectorized": lambda p: ivp(lambda t, y: -p[0] * y[::-1, :], p, t_eval=[3], vectorized=True).y,
    "grad inside": lambda p: odeint(
        lambda y, t: bp.grad(energy)(y, p[0])[::-1] * [1, -1], [p[1], 0], TIMES, **TIGHT
    ),
}


@pytest.mark.parametrize("name", ODES)
def test_odes(name):
    check(ODES[name], [1.2, 0.4], 2e-6)


def bounce(p):
    def ground(t, y):
        return y[0] - p[1]

    ground.terminal, ground.direction = True, -1
    result = ivp(lambda t, y: [y[1], -p[0] + 0.1 * y[1] ** 2], [2.0, 1.0], (0, 9), events=ground)
    return [result.t_events[0][0], result.y_events[0][0, 1], result.t[-1], result.y[1, -1]]


DOSES = [0.5, 0.0, 2.0, 1.0]
UNCOMPILED_ODES = {
    "own steps": lambda p: ivp(sir, [0.9, 0.1, 0], (0, 3 * p[0]), args=tuple(p)).y[:, -1],
    "dense": lambda p: ivp(sir, [0.9, 0.1, 0], args=p, dense_output=True).sol(TIMES * p[1]),
    "event": bounce,
    "branch on time": lambda p: ivp(lambda t, y: -y * (p[0] if t < 1 else p[1]), [1.0]).y[:, -1],
    "table": lambda p: ivp(lambda t, y: DOSES[int(t)] * p[1] - p[0] * y, [1.0]).y[:, -1],
    "no rule for time": lambda p: ivp(lambda t, y: special.struve(1, t) - p * y, p).y[:, -1],
    "in a loop": lambda p: [
        ivp(lambda t, y: -k * y * (p[0] if t < 1 else p[1]), [1.0], t_eval=[3]).y  # noqa: B023
        for k in (0.5,)
    ],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", UNCOMPILED_ODES)
def test_odes_that_no_program_holds(name):
    check(
        UNCOMPILED_ODES[name],
        [1.2, 0.4],
        2e-5,
        step=1e-2,
        second=name != "no rule for time",
        compiles=False,
    )


@pytest.mark.parametrize("method", ["RK45", "RK23", "Radau", "BDF", "LSODA"])
def test_the_value_is_the_solvers_own_at_a_loose_tolerance(method):
    def final(k):
        return solve_ivp(lambda t, y: -k * y, (0, 2), [1.0], method).y[0, -1]

    value, slope = bp.value_and_grad(final)(0.7)
    assert value == pytest.approx(final(0.7), rel=1e-12)
    assert slope == pytest.approx(-2 * math.exp(-1.4), rel=1e-4)


def test_a_stiff_system():
    def robertson(p):
        def slopes(t, y):
            slow, back, fast = 0.04 * p[0] * y[0], 1e4 * p[1] * y[1] * y[2], 3e7 * p[2] * y[1] ** 2
            return [back - slow, slow - back - fast, fast]

        return ivp(slopes, [1.0, 0, 0], (0, 1e3), method="LSODA", t_eval=[1, 1e3], atol=1e-15).y

    check(robertson, [1.0, 1.0, 1.0], 1e-5, step=1e-2)


def test_sensitivities_have_an_error_control_of_their_own():
    """The solution is 0, so the solver's own steps are enormous."""
    slope = bp.grad(lambda a: ivp(lambda t, y: a * np.cos(9 * t) - y, [0.0]).y[0, -1])(0.0)
    assert slope == pytest.approx((math.cos(27) + 9 * math.sin(27) - math.exp(-3)) / 82, rel=1e-7)


def test_the_third_derivative():
    def final(k):
        return odeint(lambda y, t: -k * y, 1.0, [0, 2], **TIGHT)[-1, 0]

    assert bp.grad(bp.grad(bp.grad(final)))(0.5) == pytest.approx(-8 / math.e, rel=1e-7)


def test_threads_solve_at_once():
    found = {}

    def work(k):
        found[k] = bp.grad(lambda k: ivp(lambda t, y: -k * y, [1.0]).y[0, -1])(k)

    threads = [threading.Thread(target=work, args=(k,)) for k in (0.1, 0.2, 0.3, 0.4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert found == pytest.approx({k: -3 * math.exp(-3 * k) for k in (0.1, 0.2, 0.3, 0.4)})


INTEGRALS = {
    "closure": lambda p: quad(lambda x: math.exp(-p[0] * x * x) * np.cos(p[1] * x), 0, 2)[0],
    "limits": lambda p: quad(lambda x, a: np.sin(a * x * x), p[1], 2 * p[0], args=p[0])[0],
    "only limits": lambda p: quad(math.sin, p[0], p[1])[0],
    "infinite": lambda p: quad(lambda x: x ** p[0] * np.exp(-x / p[1]), 0, np.inf)[0],
    "whole line": lambda p: quad(lambda x: stats.norm.pdf(x, *p) * np.cos(x), -np.inf, np.inf)[0],
    "singular": lambda p: quad(lambda x: x ** -p[1] / (p[0] + x), 0, 1)[0],
    "weight": lambda p: quad(lambda x: p[1] / (p[0] + x), 0, 3, weight="sin", wvar=4)[0],
    "kink at a limit": lambda p: quad(lambda x: np.maximum(x - p[1], 0) * x, p[1], p[0])[0],
    "double": lambda p: integrate.dblquad(lambda y, x: np.exp(p[1] * x * y), 0, p[0], 0, np.sin)[0],
    "vector": lambda p: integrate.quad_vec(lambda x: np.exp(-p * x * x), 0, p[0])[0],
    "fixed": lambda p: integrate.fixed_quad(lambda x: np.exp(-p[1] * x), 0, p[0])[0],
    "trapezoid": lambda p: integrate.trapezoid(np.exp(p[0] * TIMES), TIMES * p[1]),
    "simpson": lambda p: integrate.simpson(np.exp(p[0] * TIMES[1:]), x=TIMES[1:] ** p[1]),
    "cumulative": lambda p: integrate.cumulative_trapezoid(TIMES ** p[0], TIMES * p[1], initial=0),
}


@pytest.mark.parametrize("name", INTEGRALS)
def test_integrals(name):
    check(INTEGRALS[name], [1.2, 0.4], 1e-6)


def test_an_integrand_that_branches():
    check(
        lambda p: quad(lambda x: p[0] * x if x < 1 else p[1] ** x, 0, 2)[0],
        [1.2, 0.4],
        compiles=False,
    )


def kepler(x, mean, e):
    return x - e * np.sin(x) - mean


def system(v, a, b):
    return [v[0] + a * v[1] ** 3 - 1, np.exp(v[0]) - b - v[1]]


ROOTS = {
    **{
        name: lambda p, name=name: getattr(optimize, name)(kepler, 0, 3 * p[0], tuple(p))
        for name in ("brentq", "brenth", "ridder", "bisect", "toms748")
    },
    "secant": lambda p: optimize.newton(lambda x: kepler(x, *p), p[0], tol=1e-13),
    "newton": lambda p: optimize.newton(kepler, 1.0, lambda x, m, e: 1 - e * np.cos(x), p, 1e-13),
    "arrays": lambda p: optimize.newton(kepler, TIMES, args=(p[0] + TIMES, p[1]), tol=1e-12),
    "root_scalar": lambda p: optimize.root_scalar(kepler, tuple(p), bracket=[0, 4]).root,
    "fsolve": lambda p: optimize.fsolve(system, [0.5, 0.5], tuple(p), xtol=1e-12),
    "full": lambda p: optimize.fsolve(system, p, tuple(p), full_output=True, xtol=1e-11)[0],
    "one unknown": lambda p: optimize.fsolve(lambda x: kepler(x[0], *p), 1.0, xtol=1e-12),
    "root": lambda p: optimize.root(lambda v: system(v, *p), [0.5, 0.5], tol=1e-11).x,
    "lm": lambda p: optimize.root(system, [0.5, 0.5], tuple(p), method="lm", tol=1e-13).x,
    "of an integral": lambda p: optimize.brentq(
        lambda b: quad(lambda x: np.exp(p[1] * x * x), 0, b)[0] - p[0], 0, 3
    ),
    "in an integral": lambda p: quad(lambda m: optimize.brentq(kepler, 0, 4, (m, p[1])), 1, p[0])[
        0
    ],
}


@pytest.mark.parametrize("name", ROOTS)
def test_roots(name):
    check(ROOTS[name], [1.2, 0.4], 1e-6)


def bowl(x, p):
    return np.sum(np.cosh(x - p)) + x[0] * x[1] * p[1]


def curve(p):
    return optimize.least_squares(
        lambda c: c[0] * np.exp(-c[1] * TIMES) - p[0] / (p[1] + TIMES),
        [1, 1],
        gtol=1e-14,
        ftol=None,
        xtol=1e-14,
        jac="3-point",
    )


EXACT = {"jac": "3-point", "tol": 1e-13}
OTHERS = {
    "fixed point": lambda p: optimize.fixed_point(
        lambda x: p[1] * np.cos(x) + p[0], 1.0, xtol=1e-13
    ),
    "broyden": lambda p: optimize.root(system, [0.2, 0.9], tuple(p), "broyden1", tol=1e-12).x,
    "report": lambda p: optimize.brentq(kepler, 0, 4, tuple(p), full_output=True)[1].root,
    "branches": lambda p: optimize.brentq(lambda x: -1 if x < 0 else kepler(x, *p), -3, 4),
    "minimize": lambda p: optimize.minimize(bowl, [0, 0], (p,), **EXACT).x,
    "least value": lambda p: optimize.minimize(bowl, [0, 0], (p,), **EXACT).fun,
    "at a bound": lambda p: (
        optimize.minimize(bowl, [0, 0], (p,), bounds=[(None, p[1]), (-3, 3)], **EXACT).x
    ),
    "scalar": lambda p: optimize.minimize_scalar(lambda x: np.cosh(x - p[0]) + p[1] * x).x,
    "least squares": lambda p: [*(fit := curve(p)).x, fit.cost],
}


@pytest.mark.parametrize("name", OTHERS)
def test_searches_that_no_program_holds(name):
    check(OTHERS[name], [1.2, 0.4], 1e-4, step=2e-2, compiles=False)


REFUSED = {
    "jumps": lambda p: ivp(lambda t, y: -y * (1.0 if t < p else 2.0), [p]).y[0, -1],
    "jumps ": lambda p: odeint(lambda y, t: np.where(y > 0.5, -p, -0.1), 1.0, TIMES)[-1, 0],
    "jumps  ": lambda p: quad(lambda x: x * (x < p), 0, 2)[0],
    "jumps   ": lambda p: quad(lambda x: stats.expon.pdf(x, loc=p), 0, 2)[0],
    "jumps    ": lambda p: quad(lambda x: np.heaviside(x - p, 0.5), 0, 2)[0],
    "random": lambda p: ivp(lambda t, y: -p * y * np.random.rand(), [1.0], rtol=1e-2).y[0, -1],
    "not converged": lambda p: optimize.fsolve(lambda x: x * x + p, 1.0, full_output=True)[0][0],
    "constraints": lambda p: (
        optimize.minimize(
            np.linalg.norm, [1, 1], constraints={"type": "eq", "fun": lambda x: x[0] - p}
        ).fun
    ),
}


@pytest.mark.parametrize("why", REFUSED)
def test_what_would_be_wrong_is_refused(why):
    with pytest.raises(TypeError, match=f"(?s)scipy.*{why.strip()}"):
        bp.grad(REFUSED[why])(1.2)


@pytest.mark.parametrize("larger", [max, np.max, lambda pair: np.maximum(*pair)])
def test_a_kink_that_moves_has_a_slope_but_its_curvature_is_refused(larger):
    def payoff(strike):
        return quad(lambda x: larger([x - strike, 0.0]), 0, 2)[0]

    assert bp.grad(payoff)(0.7) == pytest.approx(-1.3, rel=1e-7)
    with pytest.raises(TypeError, match="kink"):
        bp.grad(bp.grad(payoff))(0.7)


def test_the_solvers_own_errors_come_through_compiled_code_too():
    def root(c):
        return optimize.brentq(lambda x: x * x - c, 0, 2)

    fast = bp.compile(bp.grad(root))
    assert_close(fast(1.0), 0.5, 1e-10)
    for gradient in bp.grad(root), fast:
        with pytest.raises(ValueError, match="different signs"):
            gradient(9.0)
