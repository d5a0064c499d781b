"""Programs of whole arrays: loops that roll, calls back to Python, threads, masks and edges."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import microbp as bp
from microbp.compiler.api import building
from microbp.compiler.ir import graph
from microbp.compiler.passes.gather_to_slice import gather_to_slice
from microbp.compiler.passes.rolling import roll_loops
from microbp.compiler.trace import recorder

rng = np.random.default_rng(0)
pytestmark = pytest.mark.filterwarnings("error")  # running uncompiled would warn


@pytest.fixture
def graphs(monkeypatch):
    """Those that have been traced."""
    found, trace = [], building.trace

    def tracing(*args, **options):
        traced = trace(*args, **options)
        found.append(traced.program)
        return traced

    monkeypatch.setattr(building, "trace", tracing)
    return found


def agrees(f, backend, *shapes, **options):
    slow = bp.value_and_grad(f)
    fast = bp.compile(slow, backend=backend, **options)
    for _ in range(2):
        args = [rng.uniform(0.1, 1, shape) for shape in shapes]
        for found, expected in zip(fast(*args), slow(*args), strict=True):
            assert_allclose(found, expected, rtol=1e-9, atol=1e-10)


def in_place(u):
    u = u.copy()
    for _ in range(40):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[1:-1, :-2] - 2 * u[1:-1, 1:-1] ** 2)
    return np.sum(u**2)


def periodic(u):
    for _ in range(40):
        u = np.tanh(np.roll(u, 1, 0) - 0.5 * np.roll(u, -2, 1))
    return np.sum(u * u)


def filled(u):
    out = np.zeros(u.size)
    for t in range(2, u.size):
        out[t] = np.sin(u[t // 19, t % 19] + out[t - 1] - 0.3 * out[t - 2])
    return out @ out


def paired(u):
    x = u[:, :3]
    return sum(1 / (1 + np.sum((x[i] - x[j]) ** 2)) for i in range(len(x)) for j in range(i))


def filtered(u):
    P, total = np.eye(2), 0.0
    for row in u.reshape(-1, 2):
        S = P + u[:2, :2] @ u[:2, :2].T
        total = total + row @ np.linalg.solve(S, row) + np.linalg.slogdet(S)[1]
        P = P - P @ np.linalg.inv(S) @ P + np.eye(2)
    return total


@pytest.mark.parametrize("f", [in_place, periodic, filled, paired, filtered])
def test_a_plain_loop_is_built_once(f, backend, graphs):
    agrees(f, backend, (20, 19))
    (program,) = graphs
    assert len(list(roll_loops(program).forms())) < len(program.instructions) / 4


@pytest.mark.parametrize("f", [in_place, periodic])
def test_updates_in_place_move_whole_windows(f, graphs):
    agrees(f, "python", (20, 19))
    loops = [
        form for form in gather_to_slice(roll_loops(graphs[0])).forms() if form.op is graph.LOOP
    ]
    inside = [form for loop in loops for form in loop.detail.body.forms()]
    assert loops
    assert not [x for x in inside if x.op in (graph.GATHER, graph.SPREAD) and np.prod(x.shape) > 64]


@pytest.mark.parametrize("sides", [(3, 4, 5), (50, 50, 50), (90, 70, 80), (1, 300, 2), (300, 1, 9)])
def test_products_of_any_size(sides, backend):
    n, k, m = sides
    agrees(lambda a, b: np.sum(np.tanh(a @ b.T / k)), backend, (2, n, k), (m, k))


def test_unknown_operations_run_inside_one_program(backend, graphs):
    cube = bp.primitive("cube", lambda x: x**3, lambda h, x: 3 * x**2)

    def f(x):
        solved = np.linalg.solve(np.outer(x, x) + np.eye(12), cube(x[np.argsort(x)]))
        return np.cumsum(solved) @ np.sort(x) + cube(x[np.argmax(x)])

    agrees(f, backend, 12)
    assert len(graphs) == 1


def test_an_error_in_a_call_back_reaches_the_caller(backend):
    fast = bp.compile(lambda a: np.linalg.inv(2 * a), backend=backend)
    assert_allclose(fast(np.eye(9)), np.eye(9) / 2)
    with pytest.raises(np.linalg.LinAlgError):
        fast(np.zeros((9, 9)))
    assert_allclose(fast(np.eye(9)), np.eye(9) / 2)


def test_a_shape_that_depends_on_values_is_guarded(backend):
    fast = bp.compile(lambda x: x[0] * len(np.flatnonzero(x)), backend=backend)
    assert [fast(np.array(x)) for x in ([2.0, 0, 1], [2.0, 1, 1], [3.0, 1, 0])] == [4, 6, 6]


def test_a_computed_index_may_repeat_and_may_differ_by_row(backend):
    fast = bp.compile(bp.grad(lambda p: p[(p > 0).astype(int)].sum()), backend=backend)
    assert fast(np.array([0.7, -1.3, 2.1])).tolist() == [1, 2, 0]
    by_row = bp.compile(bp.grad(lambda p, k: p[k]), backend=backend, rows=1)
    assert_array_equal(by_row(np.ones(3), np.array([2, 0, 2])), np.eye(3)[[2, 0, 2]])


def test_a_computed_index_wraps_and_is_bounded(backend):
    fast = bp.compile(lambda x, k: x[:, k.astype(int)], backend=backend)
    x = rng.normal(size=(3, 20))
    for k in ([0, 19], [-1, -20]):
        assert_array_equal(fast(x, np.array(k, float)), x[:, k])
    with pytest.raises(IndexError):
        fast(x, np.array([0.0, 20.0]))


@pytest.mark.parametrize("n", [3, 50])
def test_masks_act_as_booleans(n, backend):
    def f(x):
        a, b = x > 0, x > 0.5
        return np.diff(a), a + b, a @ b, a * b, a.astype(int) + b, np.sum(a), np.argmin(x)

    x = rng.normal(size=n)
    for found, expected in zip(bp.compile(f, backend=backend)(x), f(x), strict=True):
        assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.parametrize("n", [3, 40, 80])
def test_the_zero_rule_holds_in_vectors_products_and_loops(n, backend):
    def f(x, data):
        y = np.where(x > 0, np.sqrt(x), x)
        for _ in range(50):
            y = np.where(y > 0, np.sqrt(y * y), y)
        return np.sum(y) + np.sum((data @ np.diag(x))[1:])

    x, data = np.resize([4.0, 0.0, -1.0], n), np.ones((n, n))
    data[0] = np.inf
    expected = np.resize([0.25, 1, 1], n) + n - 1
    assert_allclose(bp.compile(bp.grad(f), backend=backend)(x, data), expected)


@pytest.mark.parametrize("n", [5, 77])
def test_extremes_keep_a_nan_and_share_ties(n, backend):
    fast = bp.compile(bp.value_and_grad(np.max), backend=backend)
    x = -1.0 - np.arange(n)
    x[-1] = -1
    assert_equal(fast(x), (-1, 0.5 * (x == -1)))
    x[2] = np.nan
    assert np.isnan(fast(x)[0])


@pytest.mark.parametrize("exponent", [0, 1, 2, 5, -1, -3, 0.5, -0.5, 1.5, -1.5])
def test_powers_at_the_edges_are_those_of_c(exponent, backend):
    x = np.array([-np.inf, -2.0, -0.0, 0.0, 0.3, np.inf, np.nan] * 3)
    with np.errstate(all="ignore"):
        expected = [np.float64(a) ** np.float64(exponent) for a in x]
    for options in ({}, {"rows": 0}):
        assert_allclose(bp.compile(lambda a: a**exponent, backend=backend, **options)(x), expected)


@pytest.mark.parametrize("shape", [(700_001,), (3, 250_001), (9001, 70)])
def test_threads_change_no_bit_of_a_large_loop(shape, monkeypatch):
    pytest.importorskip("llvmlite")
    from microbp.compiler.backends.llvm.arrays import sharing

    shared, share = [], sharing.share
    monkeypatch.setattr(sharing, "share", lambda *args: shared.append(args[1]) or share(*args))

    def f(x):
        y = np.tanh(x)
        return y, np.sum(y), np.max(y, axis=0), np.sum(y * x, axis=-1)

    x = rng.normal(size=shape)
    one, three = (bp.compile(f, backend="native", threads=n)(x) for n in (1, 3))
    assert set(shared) == {3}
    for a, b, expected in zip(one, three, f(x), strict=True):
        assert_array_equal(a, b)
        assert_allclose(a, expected, rtol=1e-9)


def test_nothing_is_written_past_a_result(monkeypatch):
    pytest.importorskip("llvmlite")

    def f(x):
        for _ in range(100):
            x = np.sin(x) + 1
        return 2 * x

    kernels, make = [], building.make_entry
    monkeypatch.setattr(
        building, "make_entry", lambda *a, **k: kernels.append(a[2]) or make(*a, **k)
    )
    x, out = rng.normal(size=21), np.full(40, 7.0)
    bp.compile(f, backend="native")(x)
    kernels[0].run(b"", x, np.empty(0), out, 1, 1)
    assert_allclose(out, [*f(x), *[7.0] * 19])


def test_rows_too_large_for_single_numbers(backend):
    W, X = rng.normal(size=(500, 400)) / 20, rng.normal(size=(3, 400))
    fast = bp.compile(
        bp.grad(lambda W, x: np.sum(np.tanh(W @ x))), backend=backend, rows=1, reduce="mean"
    )
    assert_allclose(fast(W, X), (1 - np.tanh(W @ X.T) ** 2) @ X / 3, atol=1e-12)


def test_an_endless_trace_is_stopped(monkeypatch):
    def f(x):
        for _ in iter(range(2000)):
            x = x + 1
        return x

    monkeypatch.setattr(recorder, "MOST_OPERATIONS", 1000)
    with pytest.warns(RuntimeWarning, match="1,000 operations"):
        assert bp.compile(f)(0.0) == 2000


def test_rows_are_shared_out_after_the_main_thread_has_ended():
    script = """
import threading, numpy as np, microbp as bp
def work():
    threading.main_thread().join()
    print(bp.compile(lambda x: x * x, rows=0, reduce="sum", threads=2)(np.ones(100_000)))
threading.Thread(target=work).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "100000.0\n", done.stderr


def test_a_large_block_sees_later_writes_and_a_new_shape(route):
    def f(x):
        u = x.copy()
        u[0, 0] = 2 * x[1, 1]
        block = u[1:, 1:]
        first = block.sum()
        u[2, 2] = x[0, 1] ** 2
        second = block.sum()
        u.shape = (-1,)
        u[-1] = 0.0
        return first + second + block.sum()

    x, expected = rng.normal(size=(5, 5)), np.zeros((5, 5))
    expected[1:, 1:] = 3
    expected[2, 2], expected[0, 1], expected[4, 4] = 1, 4 * x[0, 1], 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of assigning to `shape`
        assert_allclose(route(bp.grad(f))(x), expected)


def test_a_sliding_view_of_an_argument_is_no_write(backend):
    def f(x):
        return np.sum(np.lib.stride_tricks.sliding_window_view(x[1], 3)[::-1] ** 2)

    x = rng.normal(size=(2, 6))
    assert_allclose(bp.compile(bp.grad(f), backend=backend)(x)[1], 2 * x[1] * [1, 2, 3, 3, 2, 1])
