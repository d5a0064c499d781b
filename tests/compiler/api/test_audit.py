"""Each program is held against the plain function."""

import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp
from microbp.compiler.trace import instructions
from microbp.engine import table

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(50, 3)), (RNG.random(50) < 0.5) * 1.0


def logistic(w, x, y):
    z = x @ w
    return np.sum(np.maximum(z, 0) - z * y + np.log1p(np.exp(-np.abs(z))))


@pytest.fixture
def miscompiled(monkeypatch):
    """A planted bug: programs take the square for a doubling."""
    monkeypatch.setitem(instructions._SIMPLER, table.square, lambda x: x + x)


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (np.square, 9),
        (lambda x: {"y": [np.square(x)]}["y"][0], 9),
        (bp.grad(lambda x: x * np.square(x)), 27),
        (lambda x: x - bp.grad(lambda x: x * np.square(x))(x), -24),
    ],
)
def test_a_wrong_program_is_dropped(miscompiled, backend, f, expected):
    fast = bp.compile(f, backend=backend)
    with pytest.warns(RuntimeWarning, match="another result") as caught:
        assert [fast(3.0) for _ in range(3)] == [expected] * 3
    assert [w.filename for w in caught] == [__file__]
    assert bp.compile(f, backend=backend, check=False)(3.0) != expected


def test_a_wrong_program_over_rows_is_dropped(miscompiled):
    fast = bp.compile(lambda w, x: np.square(w * x), rows=1, reduce="sum")
    with pytest.warns(RuntimeWarning, match="another result"):
        assert fast(3.0, np.array([1.0, 2.0])) == 45


def bisected(a):
    low, high = 0.0, 4.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if middle * middle < a else (low, middle)
    return low


@pytest.mark.filterwarnings("ignore:.*runs uncompiled")
def test_a_dropped_term_is_refused_at_every_call(backend):
    fast = bp.compile(bp.grad(lambda a: a + bisected(a)), backend=backend)
    for _ in range(2):
        with pytest.raises(TypeError, match="on plain numbers"):
            fast(2.0)


@pytest.mark.parametrize("reduce", [None, "sum", "mean"])
@pytest.mark.parametrize("is_later", [False, True])
def test_kinks_that_cancel_in_every_row(backend, reduce, is_later):
    fast = bp.compile(bp.grad(logistic), rows=(1, 2), reduce=reduce, backend=backend)
    if is_later:
        fast(np.ones(3), X, Y)
    each = X * (0.5 - Y)[:, None]
    expected = each if reduce is None else getattr(each, reduce)(0)
    assert_allclose(fast(np.zeros(3), X, Y), expected, atol=1e-6)


def test_a_kink_that_cancels_in_one_row(backend):
    rows, w = X.copy(), np.array([1.0, -1.0, 0.0])
    rows[37] = [2, 2, 1]
    fast = bp.compile(bp.grad(logistic), rows=(1, 2), reduce="sum", backend=backend)
    fast(np.ones(3), rows, Y)
    assert_allclose(fast(w, rows, Y), rows.T @ (1 / (1 + np.exp(-rows @ w)) - Y), atol=1e-6)


def test_a_training_step_that_takes_the_gradient_inside(backend):
    step = bp.compile(lambda w: w - 0.1 * bp.grad(logistic)(w, X, Y), backend=backend)
    step(np.ones(3))
    assert_allclose(step(np.zeros(3)), -0.1 * X.T @ (0.5 - Y), atol=1e-6)


def test_a_branch_for_a_special_value(backend):
    fast = bp.compile(bp.grad(lambda x: 1.0 if x == 0 else math.expm1(x) / x), backend=backend)
    assert_allclose([fast(1.0), fast(0.0), fast(1.0), fast(0.0)], [1, 0.5, 1, 0.5], rtol=1e-6)


def test_effects_happen_once_for_each_call(backend):
    log = []

    def loss(w):
        log.append(len(w))
        return logistic(w, X, Y)

    fast = bp.compile(bp.grad(loss), backend=backend)
    for w in (np.ones(3), np.zeros(3), np.ones(3), np.zeros(3)):
        fast(w)
    assert log == [3] * 4


@pytest.fixture
def runs():
    """A function that counts how often it really ran on plain numbers, and on nodes."""
    from microbp.transforms.check.probe import Trials

    counts, usual = [], Trials.result
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trials, "result", lambda *args: counts.append(1) or usual(*args))
        yield counts


def test_the_check_costs_a_few_runs_at_first_and_then_none(backend, runs):
    fast = bp.compile(bp.value_and_grad(logistic), backend=backend)
    fast(np.ones(3), X, Y)
    assert 3 <= len(runs) <= 6
    runs.clear()
    fast(np.full(3, 0.5), X, Y)
    assert not runs


def test_harmless_ties_are_soon_let_through(backend, runs):
    fast = bp.compile(bp.grad(lambda x: np.sum(np.abs(x) + x * x)), backend=backend)
    for k in range(20):
        runs.clear()
        assert_allclose(fast(np.array([0.0, k + 1.0])), [0, 2 * k + 3])
    assert not runs


def chaotic(x):
    def step(x, _):
        return 3.9 * x * (1 - x) + 1e-3 * np.sin(x), None

    return bp.scan(step, x, length=200)[0]


@pytest.mark.parametrize("f", [chaotic, bp.value_and_grad(chaotic)])
def test_rounding_that_chaos_blows_up_is_no_fault(backend, f):
    fast = bp.compile(f, backend=backend)
    with warnings.catch_warnings(action="error"):
        fast(0.3)
    assert len(fast._programs) == 1


def test_a_long_loop_is_mended_without_running_on_nodes(monkeypatch):
    def simulate(z):
        def step(total, _):
            return total + np.maximum(z, 0) + np.log1p(np.exp(-abs(z))), None

        return bp.scan(step, np.zeros(1000), length=100)[0].sum()

    fast = bp.compile(bp.grad(simulate))
    monkeypatch.setattr("microbp.compiler.api.eager.run_plainly", None)
    assert_allclose(fast(np.zeros(1000)), 50, rtol=1e-6)


def test_a_while_of_many_rounds_is_not_run_on_nodes(backend, monkeypatch):
    def decay(rate):
        x = 1.0
        while x > 1e-9:
            x *= 1 - rate
        return 1e9 * x

    fast = bp.compile(bp.grad(decay), backend=backend)
    monkeypatch.setattr("microbp.compiler.api.eager.run_plainly", None)
    rounds = np.ceil(np.log(1e-9) / np.log1p(-1e-4))
    assert_allclose(fast(1e-4), -1e9 * rounds * (1 - 1e-4) ** (rounds - 1))


def test_a_pole_in_the_reverse_pass_leaves_the_rows_to_the_program(backend, monkeypatch):
    fast = bp.compile(bp.grad(lambda x: bp.sqrt(x * x)), backend=backend, rows=0, reduce="sum")
    monkeypatch.setattr("microbp.compiler.api.eager.run_by_rows", None)
    assert fast(np.array([4.0, 4.0, 0.0])) == 2
