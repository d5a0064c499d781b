"""`bp.scan`, against plain loops and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp
from microbp.compiler.api import building

pytestmark = pytest.mark.filterwarnings("error:.*runs uncompiled")
rng = np.random.default_rng(0)
XS = rng.normal(size=(11, 9))


@pytest.fixture(params=["uncompiled", "native", "python"])
def wrap(request):
    if request.param == "uncompiled":
        return lambda f: f
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return lambda f: bp.compile(f, backend=request.param)


def by_loop(step, state, xs):
    ys = []
    for x in xs:
        state, y = step(state, x)
        ys.append(y)
    return state, np.stack(ys)


def recurrent(scan, p):
    gain = np.exp(p[0])

    def step(state, x):
        h, total = state
        h = np.tanh(gain * h + p[1] * x + np.where(h > 0, p[2], 0.0) * bp.stop_gradient(h))
        return (h, total + np.sum(h * h) * p[1]), h[::2] * total

    (h, total), ys = scan(step, (p[2] * np.ones(9), 0), p[0] * XS)
    return np.sum(h) + total + np.sum(np.sin(ys))


def nested(scan, p):
    def outer(a, row):
        b, ys = scan(lambda b, x: (np.sin(b * p[0] + x * a), b * p[1]), a, row)
        return b + p[2], np.sum(ys)

    last, sums = scan(outer, p[0], XS[:4, :5])
    return last * np.sum(sums**2)


def untouched(scan, p):
    (a, b), ys = scan(lambda s, x: ((s[1], s[0]), p[0] * p[1]), (p[2] ** 2, 1.0), XS[:3, 0])
    return a + 2 * b + np.sum(ys**2)


@pytest.mark.parametrize("f", [recurrent, nested, untouched])
@pytest.mark.parametrize("transform", [lambda f: f, bp.grad, bp.hessian])
def test_it_means_what_a_loop_means(f, transform, wrap):
    fast = wrap(transform(lambda p: f(bp.scan, p)))
    for p in (np.array([-0.3, 0.5, 0.2]), np.array([0.1, -0.4, 0.7])):
        assert_allclose(fast(p), transform(lambda p: f(by_loop, p))(p), rtol=1e-10, atol=1e-12)


def test_tangents_pass_through(wrap):
    def path(scan, p):
        return scan(lambda s, x: (np.tanh(p[0] * s + p[1] * x), s), p[0], XS[0])[1]

    p, v = np.array([0.5, -0.7]), np.array([1.0, 2.0])
    expected = bp.jacobian(lambda p: path(by_loop, p))(p)
    assert_allclose(wrap(bp.jacobian(lambda p: path(bp.scan, p)))(p), expected)
    pushed = wrap(lambda p: bp.jvp(lambda p: path(bp.scan, p), (p,), (v,))[1])(p)
    assert_allclose(pushed, expected @ v)


def test_a_long_recursion_is_traced_once_and_has_second_derivatives(monkeypatch, capsys):
    pytest.importorskip("llvmlite")
    traces, trace, n = [], building.trace, 100_000
    monkeypatch.setattr(
        building, "trace", lambda *a, **k: traces.append(trace(*a, **k)) or traces[-1]
    )

    def power(a):
        return bp.scan(lambda x, _: (print("step") or a * x, None), 1.0, length=n)[0]

    a = 1.00001
    assert bp.compile(bp.grad(bp.grad(power)), check=False)(a) == pytest.approx(
        n * (n - 1) * a ** (n - 2)
    )
    assert capsys.readouterr().out == "step\n"
    assert len(list(traces[0].program.forms())) < 100


def test_trees_reverse_and_no_rows(wrap):
    def f(xs):
        def step(s, x):
            return {"sum": s["sum"] + x["a"]}, (s["sum"], None, x["b"] * 2)

        return bp.scan(step, {"sum": 0.0}, {"a": xs, "b": np.outer(xs, [1, 2])}, reverse=True)

    state, (before, nothing, doubled) = wrap(f)(np.array([1.0, 2.0, 4.0]))
    assert (state, before.tolist(), nothing) == ({"sum": 7}, [6, 4, 0], None)
    assert_array_equal(doubled, [[2, 4], [4, 8], [8, 16]])
    state, (before, _, doubled) = wrap(f)(np.zeros(0))
    assert (state, before.shape, doubled.shape) == ({"sum": 0}, (0,), (0, 2))


def test_integers_in_the_rows_and_the_state_are_indices(wrap):
    def f(table):
        def step(state, k):
            t, total = state
            return (t + 1, total + table[k] * table[t]), None

        return bp.scan(step, (0, 0.0), [7, 7, 1])[0][1]

    expected = [7, 7 + 2, 1, 0, 0, 0, 0, 0 + 1]  # of t₇t₀ + t₇t₁ + t₁t₂ at tₖ = k
    assert_array_equal(wrap(bp.grad(f))(np.arange(8.0)), expected)


def test_a_sum_may_start_from_the_integer_zero(wrap):
    before = wrap(lambda xs: bp.scan(lambda s, x: (s + x, s), 0, xs)[1])(np.array([0.5, 0.25, 1]))
    assert_array_equal(before, [0, 0.5, 0.75])


def test_under_rows():
    def f(a, xs):
        return bp.scan(lambda s, x: (a * s + x, None), 0.0, xs)[0]

    found = bp.compile(bp.grad(f), rows=1)(0.5, XS)
    assert_allclose(found, [np.polyval(np.polyder(row), 0.5) for row in XS])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bp.scan(3, 0.0, XS), TypeError, "needs a function"),
        (lambda: bp.scan(lambda s, x: s, 0.0, XS), TypeError, r"pair \(state, y\)"),
        (lambda: bp.scan(lambda s, x: (s + x, s), 0.0, XS), ValueError, r"from \(\) to \(9,\)"),
        (lambda: bp.scan(lambda s, x: (s, s), 0.0), ValueError, "number of steps"),
        (lambda: bp.scan(lambda s, x: (s, s), 0.0, XS, 3), ValueError, r"\[3, 11\]"),
        (lambda: bp.scan(lambda s, x: (s, s), 0.0, 2.0), ValueError, "first axis"),
        (lambda: bp.scan(lambda s, x: (s[:1], None), (1.0, 2.0), XS), ValueError, "length 2"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
