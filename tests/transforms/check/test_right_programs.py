"""The check refuses no right program, changes no right answer, and takes at most six plain runs."""

# ruff: noqa: E501, SIM300

import math
import os
import random
import time

import numpy as np
import pytest
from scipy import integrate, optimize, sparse
from scipy.sparse.linalg import cg

import microbp as bp
from microbp.transforms.check.probe import Probe

pytestmark = pytest.mark.filterwarnings("error::microbp.follow.GradientWarning")

X = np.array([0.31, -0.48, 1.16, 0.9])
SINGLES = np.linspace(1, 2, 50, dtype=np.float32)
SAMPLES = np.random.default_rng(0).normal(size=20_000)
ROD = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(30, 30)).tocsr()
rounded = bp.primitive("rounded", np.round, lambda h, x: 1.0)
reversed_ = bp.array_primitive("reversed", lambda x: x, lambda adjoint, h, x: -adjoint)


def logistic_map(x):
    y = x[0]
    for _ in range(200):
        y = (3.9 + 0.01 * x[2]) * y * (1 - y)
    return y


def tent_map(x):
    y = x[0]
    for _ in range(30):
        y = 1.99 * min(y, 1 - y)
    return y


def bouncing(x):
    height, speed = x[2], 0.0
    for _ in range(600):
        speed = -x[0] * speed if height < 0 and speed < 0 else speed - 0.0981
        height += 0.01 * speed
    return height + speed


def newton(x, tolerance=1e-2):
    y = 1.0
    while abs(y * y - x[0]) > tolerance:
        y = (y + x[0] / y) / 2
    return y


def oscillator(x, **options):
    def field(t, y):
        return [y[1], -30 * x[2] * y[0] - x[0] * y[1]]

    return integrate.solve_ivp(field, (0, 5), [1.0, 0.0], **options).y[0, -1]


def bowl(x, method, start=(0.0, 0.0), **options):
    def cost(p):
        return (p[0] - x[0]) ** 2 + 10 * (p[1] - p[0] ** 2 - x[1]) ** 2

    return optimize.minimize(cost, start, method=method, **options).x.sum()


def on_the_simplex(x):
    if abs(x.sum() - X.sum()) > 1e-12:
        raise ValueError("the shares must add up")
    return np.sum(x**2)


def counted_up(x):
    t = 0.0
    while t != 1:
        t = t + x[0] / X[0] * 0.25
    return t * x[1]


PROGRAMS = {
    "wiggles": lambda x: np.sum(x**2 + 1e-7 * np.sin(1e9 * x)),
    "fast wave": lambda x: np.sum(np.sin(3e4 * x)),
    "noise from the bits": lambda x: np.sum(x**2) + 1e-7 * (hash(float(x[0]) * 1e6 // 1e-3) % 97),
    "sawtooth": lambda x: np.sum(x + x % 1e-9),
    "quantised": lambda x: np.sum(np.round(x, 6)) + np.sum(np.floor(x * 1e9)) / 1e9,
    "counts": lambda x: x[1] * np.mean(SAMPLES < x[0]),
    "many kinks": lambda x: np.sum(np.maximum(SAMPLES * x[0] + x[1], 0)),
    "a kink nearby": lambda x: abs(x[0] - X[0] - 1e-10) + x[1],
    "a jump nearby": lambda x: x[0] + (x[0] > X[0] + 1e-10),
    "a narrow ramp": lambda x: x[0] + np.clip(x[0] - X[0], -1e-9, 1e-9),
    "logistic map": logistic_map,
    "tent map": tent_map,
    "cancellation": lambda x: np.sum((1e13 + x) - 1e13),
    "saturation": lambda x: np.sum(np.log1p(-np.tanh(15 + x))),
    "ill-conditioned": lambda x: np.linalg.solve(1 / (np.arange(11) + np.arange(11)[:, None] + x[2]), np.ones(11)).sum(),
    "huge": lambda x: np.sum(np.exp(500 * x)),
    "tiny": lambda x: np.sum(np.exp(-700 - x)),
    "scales apart": lambda x: 1e15 * x[0] ** 2 + 1e-15 * x[1] + x[2] ** 3,
    "a date": lambda x: x[0] + np.sin(1.7e9 * x[2]) / 1.7e9,
    "float32 data": lambda x: np.sum((math.exp(x[0]) * SINGLES - 1) ** 2),
    "float32 offset": lambda x: np.sum(1000 + 1e-3 * float(x[0]) * SINGLES),
    "outside the domain": lambda x: np.sum(np.log(x)),
    "near a pole": lambda x: 1 / (x[0] - X[0] + 1e-9),
    "near an edge": lambda x: np.sqrt(X[0] + 1e-12 - x[0]),
    "a constraint": on_the_simplex,
    "a loop that waits for a tie": counted_up,
    "a constant": lambda x: 3.0,
    "loose Newton": newton,
    "tight Newton": lambda x: newton(1e4 * x, 1e-9),
    "a ball that settles": bouncing,
    "loose ODE": lambda x: oscillator(x, rtol=1e-2),
    "default ODE": oscillator,
    "stiff ODE": lambda x: oscillator(x, method="BDF"),
    "decayed ODE": lambda x: integrate.odeint(lambda y, t: -90 * x[0] * y, 1.0, [0, 2], atol=1e-4)[-1, 0],
    "loose root": lambda x: optimize.brentq(lambda y: y**3 + y - x[0], 0, 2, xtol=0.05),
    "loose bisection": lambda x: optimize.bisect(lambda y: y**3 + y - x[0], 0, 2, xtol=1e-3),
    "root from a tracked guess": lambda x: optimize.newton(lambda y: y**3 - 2, x[2], tol=0.1),
    "loose BFGS": lambda x: bowl(x, "BFGS", tol=0.05),
    "Nelder-Mead": lambda x: bowl(x, "Nelder-Mead"),
    "from a tracked start": lambda x: bowl(X, "Nelder-Mead", x[2:], tol=0.03),
    "loose quad": lambda x: integrate.quad(lambda t: np.sqrt(t) * np.cos(40 * x[0] * t), 0, 1, epsabs=0.1)[0],
    "loose cg": lambda x: cg(ROD + x[0] * sparse.eye_array(30), np.arange(30.0), rtol=0.05)[0][3],
    "stop_gradient": lambda x: np.sum(x * bp.stop_gradient(np.sin(x))),
    "straight through": lambda x: np.sum((x + bp.stop_gradient(np.round(x) - x)) ** 2),
    "stopped in compiled code": lambda x: np.sum(half_stopped(x)),
    "data": lambda x: np.sum(x * x.data),
    "own rule": lambda x: np.sum(rounded(x) * x),
    "own pullback": lambda x: np.sum(np.sin(reversed_(x))),
    "own rule in a solver": lambda x: integrate.quad(lambda t: rounded(x[0] + 0 * t) * t, 0, 1)[0],
    "seeded": lambda x: np.sum(x**2 * np.random.default_rng(0).normal(size=4)),
    "an inner gradient": lambda x: np.sum(bp.grad(lambda y: np.sum(np.sin(y) * x))(x)),
}  # fmt: skip
half_stopped = bp.compile(lambda x: x * bp.stop_gradient(x))
half_stopped(X)


@pytest.fixture
def runs(monkeypatch):
    """The plain runs that the check makes."""
    made, plain = [], Probe._plain
    monkeypatch.setattr(Probe, "_plain", lambda *args: made.append(1) or plain(*args))
    return made


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_answer_stands(name, runs):
    f = PROGRAMS[name]
    np.testing.assert_equal(bp.value_and_grad(f)(X), bp.value_and_grad(f, check=False)(X))
    assert 1 <= len(runs) <= 6 or name == "an inner gradient"


def test_a_date_as_an_argument():
    slope = bp.grad(lambda t: t + np.sin(t) - int(t))(1.7e9 + 0.25)
    assert slope == pytest.approx(1 + math.cos(1.7e9 + 0.25))


def test_a_float32_argument():
    x = X.astype(np.float32)
    np.testing.assert_allclose(bp.grad(lambda x: np.sum(1000 + x**2))(x), 2 * x)


UNREPEATABLE = {
    "unseeded": lambda: np.random.default_rng().normal(),
    "a coin": lambda: float(np.random.default_rng().random() < 0.5),
    "the system's": lambda: random.SystemRandom().choice([1.0, 2.0]),
    "urandom": lambda: float(os.urandom(1)[0] < 40),
    "a clock": lambda: time.perf_counter() % 1,
    "global NumPy": np.random.normal,
    "global Python": random.random,
}


@pytest.mark.parametrize("name", UNREPEATABLE)
def test_random_programs(name):
    draw = UNREPEATABLE[name]

    def f(x):
        return (factor := draw()) * x**2, factor

    for _ in range(4):
        slope, factor = bp.grad(f, has_aux=True)(1.5)
        assert slope == pytest.approx(3 * factor)
