"""A jump in a solver's callback is refused if tracked numbers move it, however it comes about."""

import bisect
import math

import numpy as np
import pytest

import microbp as bp

pytest.importorskip("scipy")
from scipy import interpolate, special, stats
from scipy.integrate import quad, solve_ivp

from microbp.engine import table
from microbp.engine.op import Op
from microbp.libraries.scipy.solvers.extraction import BENDS, JUMPS
from microbp.ops import elementwise, reductions

LEVELS = np.array([1.0, 3.0, 2.0, 5.0])


def counted(t, s):
    k = 0
    while (k + 1) * s < t:
        k += 1
    return LEVELS[k]


# Each jumps at t = s, if not elsewhere too.
STEPS = {
    "if": lambda t, s: 1.0 if t < s else 0.0,
    "mask": lambda t, s: 2.0 * (t > s),
    "while": counted,
    "int": lambda t, s: LEVELS[int(t / s)],
    "floor": lambda t, s: LEVELS.tolist()[math.floor(t / s)],
    "quotient": lambda t, s: t // s,
    "remainder": lambda t, s: t % s,
    "round": lambda t, s: round(t / s / 2),
    "digits": lambda t, s: np.round(t / s / 20, 1) + round(t / s / 20, 1),
    "astype": lambda t, s: LEVELS[np.array([t / s]).astype(int)][0],
    "dict": lambda t, s: {0: 1.0, 1: 4.0}[int(t / s)],
    "sign": lambda t, s: np.sign(t - s),
    "copysign": lambda t, s: math.copysign(1, t - s),
    "angle": lambda t, s: np.arctan2(t - s, -1.0),
    "searchsorted": lambda t, s: LEVELS[np.searchsorted([s, 9], t)],
    "digitize": lambda t, s: LEVELS[np.digitize(t, [s])],
    "bisect": lambda t, s: LEVELS[bisect.bisect([s, 9], t)],
    "argmin": lambda t, s: LEVELS[np.argmin(abs(np.array([0, 2 * s]) - t))],
    "count": lambda t, s: np.count_nonzero(np.array([s, 9]) < t),
    "piecewise": lambda t, s: np.piecewise(t, [t < s], [1.0, 2.0]),
    "select": lambda t, s: np.select([t < s], [1.0], 2.0),
    "interp": lambda t, s: np.interp(t, [-1, s], [1, 2], right=0),
    "previous": lambda t, s: interpolate.interp1d([-1, s, 9], LEVELS[:3], "previous")(t),
    "nearest": lambda t, s: interpolate.interp1d([-3, 3 + 2 * s], [1, 2], "nearest")(t),
    "delayed": lambda t, s: interpolate.interp1d([-9, 0, 9], LEVELS[:3], "zero")(t - s),
    "support": lambda t, s: stats.truncnorm.pdf(t, -1, s),
    "later crossing": lambda t, s: np.where((t - 0.25) * (t - s) > 0, t - 0.25, 0.0),
}
SOLVERS = {
    "ode": lambda f: solve_ivp(lambda t, y: f(t) - y, (0, 2), [0.0], rtol=1e-8, atol=1e-9).y[0, -1],
    "quad": lambda f: quad(f, 0, 2)[0],
    # Tracers cannot pass through a function with no rule.
    "unrecorded": lambda f: quad(lambda t: f(t) + special.struve(0, t), 0, 2, epsrel=1e-4)[0],
}


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", STEPS)
def test_a_jump_that_moves_is_refused(name, solver):
    with pytest.raises(TypeError, match="jumps"):
        bp.grad(lambda s: SOLVERS[solver](lambda t: STEPS[name](t, s)), check=False)(1.2)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", ["if", "int", "digitize", "previous", "sign"])
def test_a_jump_that_stays_has_a_derivative(name, solver):
    def f(a):
        return SOLVERS[solver](lambda t: a * STEPS[name](t, 1.25) if t < 1.5 else 0.5)

    assert bp.grad(f, check=False)(0.7) == pytest.approx(f(1.7) - f(0.7), rel=1e-3)


def test_every_op_with_a_kink_is_watched_unless_it_is_continuous_between_its_poles():
    ops = [x for module in (table, elementwise, reductions) for x in vars(module).values()]
    unwatched = {op.name for op in ops if isinstance(op, Op) and op.kink} - {
        op.name for op in JUMPS | BENDS
    }
    assert unwatched <= {"divide", "power", "hypot", "arcsin", "arccos", "arccosh", "norm"}


@pytest.mark.filterwarnings("ignore:.*uncompiled")
def test_a_pole_at_a_limit_that_moves():
    """A pendulum's period is an elliptic integral."""

    def period(a):
        return quad(lambda x: 1 / np.sqrt(np.cos(x) - np.cos(a)), 0, a)[0]

    exact = bp.grad(lambda a: math.sqrt(2) * special.ellipk(np.sin(a / 2) ** 2))(1.0)
    for slope in bp.grad(period), bp.compile(bp.grad(period)):
        assert slope(1.0) == pytest.approx(exact, rel=1e-6)
    assert bp.grad(lambda a: quad(lambda x: np.log(x - a), a, 2)[0])(0.5) == pytest.approx(
        -math.log(1.5), rel=1e-5
    )
