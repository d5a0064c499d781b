"""Compiled functions of one example."""

import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import microbp as bp


def test_it_returns_what_the_function_returns(backend):
    def f(p, name, scale):
        return {"y": [p["x"] * scale, (p["x"].sum(), 2.5)], "big": p["x"] > 1, name: None, "n": 3}

    fast = bp.compile(f, backend=backend)
    for name in ("a", "b'\"\n"):
        found = fast({"x": np.array([1.0, 2.0])}, name, scale=2.0)
        assert_equal(found, f({"x": np.array([1.0, 2.0])}, name, 2.0))
    kinds = type(found["y"][1][0]), found["big"].dtype, type(found["n"]), fast.backend
    assert kinds == (float, bool, int, backend)


def test_only_another_shape_traces_again(backend):
    fast = bp.compile(lambda x, s: (x * x).sum() * s, backend=backend)
    x = np.arange(6.0).reshape(2, 3)
    forms = [
        x,
        np.asfortranarray(x),
        x.astype("f4"),
        x.astype(">f8"),
        x[::-1],
    ]
    scales = 2.0, np.float32(2), np.float64(2)
    assert [fast(form, s) for form in forms for s in scales] == [110] * 15
    assert "1 program" in repr(fast)
    assert [fast(y, 1.0) for y in (x.T, x[0], x, x.T)] == [55, 5, 55, 55]
    assert "3 program" in repr(fast)


def test_memory_order_does_not_move_entries(backend):
    x = np.arange(6.0).reshape(2, 3)
    assert_array_equal(bp.compile(lambda x: x + 0, backend=backend)(x.T), x.T)


def test_results_are_fresh(backend):
    fast = bp.compile(lambda x: (x, x, np.ones(2), np.arange(2)), backend=backend)
    x = np.zeros(2)
    for array in fast(x):
        array += 5
    assert_array_equal([x, *fast(x)], [[0, 0], [0, 0], [0, 0], [1, 1], [0, 1]])


def test_one_program_serves_each_branch_and_each_trip_count(backend):
    def f(x):
        y = x if x > 0 else -2 * x
        while y < 10:
            y = y * 3
        return y

    fast = bp.compile(bp.value_and_grad(f), backend=backend)
    points = [4.0, -2.0, 5.0, 2.0, 11.0, -3.0, 4.0]
    assert list(map(fast, points)) == [
        (12, 3),
        (12, -6),
        (15, 3),
        (18, 9),
        (11, 1),
        (18, -6),
        (12, 3),
    ]
    assert "1 program" in repr(fast)


def test_masks_and_argmax_are_guarded(backend):
    fast = bp.compile(
        bp.grad(lambda x, m: x[x > 0].sum() + 10 * x[x.argmax()] + x[~m].sum()), backend=backend
    )
    assert_array_equal(fast(np.array([1.0, -1.0, 2.0]), np.array([True, True, False])), [1, 0, 12])
    assert_array_equal(fast(np.array([3.0, -1.0, 2.0]), np.array([True, True, False])), [11, 0, 2])
    assert_array_equal(fast(np.array([3.0, 1.0, 2.0]), np.array([True, True, True])), [11, 1, 1])


def test_where_needs_no_guard(backend):
    def f(x):
        return bp.where(np.True_ & (x > 0) & ~(x > 5), x, 0) + bp.clip(x, -1, 1) + abs(x)

    fast = bp.compile(f, backend=backend)
    assert [fast(2.0), fast(-2.0), fast(6.0)] == [5, 1, 7]
    assert "1 program" in repr(fast)


def test_past_the_cap_it_warns_once_and_stays_right():
    fast = bp.compile(bp.value_and_grad(lambda x: 2 * x[x > 0].sum()), backend="python")
    with pytest.warns(RuntimeWarning, match="again and again") as caught:
        for x in np.random.default_rng(0).normal(size=(120, 9)):
            value, gradient = fast(x)
            assert (type(value), type(gradient)) == (float, np.ndarray)
            assert_allclose([value, *gradient], [2 * x[x > 0].sum(), *(2.0 * (x > 0))])
    assert len(caught) == 1


def test_integers_are_fixed_only_where_they_must_be(backend):
    fast = bp.compile(lambda x, n, picks: sum(x[picks] ** k for k in range(n)), backend=backend)
    x, picks = np.array([2.0, 3.0]), np.array([1])
    assert [fast(x, 2, picks), fast(x, 3, picks)] == [4, 13]
    picks[0] = 0
    assert fast(x, 3, picks) == 7


def test_data_may_be_set_from_data_inside(backend):
    def f(x):
        w = bp.Value(1.0)
        w.data = 2 * bp.Value(x).data
        return w * w

    fast = bp.compile(f, backend=backend)
    assert [fast(1.0), fast(3.0)] == [4, 36]


def test_nodes_made_inside_and_backward_compile(backend):
    def f(x):
        w = bp.Tensor(copy.deepcopy(x))
        scale = bp.Value(3.0)
        loss = (w * w).sum() * scale
        loss.backward()
        return loss.data, w.grad, scale.grad

    fast = bp.compile(f, backend=backend)
    fast(np.zeros(2))
    assert_equal(fast(np.array([1.0, 2.0])), (15, [6, 12], 5))


def test_compiled_functions_nest_and_pass_gradients(backend):
    cube = bp.compile(lambda x: x**3, backend=backend)
    assert cube(2.0) == 8
    assert bp.grad(cube)(2.0) == bp.compile(bp.grad(cube), backend=backend)(2.0) == 12
    total = bp.compile(lambda w, x: w * x, backend=backend, rows=(1,), reduce="mean")
    assert bp.grad(total)(2.0, [1.0, 5.0]) == 3


def test_a_nan_from_the_chain_rule_cannot_hide_in_a_condition(backend):
    def clipped(x):
        slope = bp.grad(lambda x: bp.sqrt(x * x) + x / 2)(x)
        return bp.where(abs(slope) < 1, slope, 1.0)

    assert bp.compile(clipped, backend=backend)(0.0) == 0.5


def test_adding_zero_is_not_folded(backend):
    assert bp.compile(lambda x: 1 / (x + 0.0), backend=backend)(-0.0) == np.inf


def test_a_condition_used_as_a_number_is_a_float(backend):
    fast = bp.compile(lambda x: (x > 0, (x > 0) * 1.0, bp.grad(bp.relu)(x)), backend=backend)
    assert list(map(type, fast(1.0))) == [bool, float, float]


@pytest.mark.parametrize("steps", [3, 700])
def test_long_loops_with_changing_constants_and_distant_values(steps, backend):
    rng = np.random.default_rng(steps)
    noise, picks = rng.normal(size=steps), rng.integers(0, 5, steps)

    def f(p):
        path = [p[0]]
        for t in range(steps):
            path.append(np.tanh(path[-1] * p[picks[t]] + noise[t]) + 0.1 * path[t // 2])
        return sum(path[::3]) * path[-1]

    p = rng.normal(size=5)
    for found, expected in zip(
        bp.compile(bp.value_and_grad(f), backend=backend)(p), bp.value_and_grad(f)(p), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-11)


def test_it_pickles(backend):
    fast = bp.compile(bp.grad(bp.square), backend=backend, rows=(0,), reduce="sum")
    assert fast([1.0, 2.0]) == pickle.loads(pickle.dumps(fast))([1.0, 2.0]) == 6


def test_without_llvmlite():
    script = """
import sys
sys.modules["llvmlite"] = None
import microbp as bp
fast = bp.compile(bp.grad(bp.square))
print(fast.backend, fast(2.0))
bp.compile(bp.square, backend="native")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "python 4.0\n"
    assert "pip install llvmlite" in done.stderr and "Warning" not in done.stderr


@pytest.mark.parametrize(
    "obstacle",
    [
        "sys.modules['llvmlite.binding'] = None",
        "if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0): sys.exit(77)",  # PR_SET_MDWE
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="prctl is Linux's")
def test_where_llvm_cannot_run_there_is_one_warning(obstacle):
    pytest.importorskip("llvmlite")
    script = f"import ctypes, sys, microbp as bp\n{obstacle}\n"
    script += "print(*(bp.compile(f)(3.0) for f in (bp.square, abs)))"
    done = subprocess.run(
        [sys.executable, "-Walways", "-c", script], capture_output=True, text=True
    )
    if done.returncode == 77:
        pytest.skip("this kernel cannot forbid executable memory")
    assert (done.stdout, done.stderr.count("slower Python back end")) == ("9.0 3.0\n", 1)


@bp.compile
def line(x, slope, intercept=0.0):
    """A straight line."""
    return slope * x + intercept


def test_it_is_an_ordinary_function():
    assert (line.__name__, line.__doc__) == ("line", "A straight line.")
    assert list(inspect.signature(line).parameters) == ["x", "slope", "intercept"]
    assert pickle.loads(pickle.dumps(line))(2.0, 3.0) == 6


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: bp.compile(3), TypeError, "expected a function"),
        (lambda: bp.compile(abs, backend="gpu"), ValueError, "'gpu'"),
        (lambda: bp.compile(abs, rows=(0,), reduce="max"), ValueError, "'max'"),
        (lambda: bp.compile(abs, reduce="sum"), ValueError, "needs rows="),
        (lambda: bp.compile(abs, rows=(0,), threads=0), ValueError, "at least 1"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
