"""One example in each lane, in blocks, on threads."""

import _thread
import signal
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import microbp as bp
from microbp.compiler.backends import blocks

W = np.array([0.5, -1.0, 2.0])


def loss(w, x, y):
    return (w @ x - y) ** 2 + np.log(y) + np.exp(w).sum()


def data(count):
    rng = np.random.default_rng(count)
    return rng.normal(size=(count, 3)), rng.uniform(1, 2, count)


def by_hand(X, Y):
    errors = X @ W - Y
    return errors**2 + np.log(Y) + np.exp(W).sum(), 2 * errors[:, None] * X + np.exp(W)


def step(backend, reduce, **options):
    return bp.compile(
        bp.value_and_grad(loss), backend=backend, rows=(1, 2), reduce=reduce, **options
    )


@pytest.mark.parametrize("reduce", [None, "sum", "mean"])
def test_any_number_of_rows(reduce, backend):
    fast = step(backend, reduce)
    for count in [*range(reduce == "mean", 19), 1000, 70_001]:
        X, Y = data(count)
        for found, each in zip(fast(W, X, Y), by_hand(X, Y), strict=True):
            expected = each if reduce is None else getattr(np, reduce)(each, axis=0)
            assert_allclose(found, expected, rtol=1e-11, atol=1e-12, strict=True)


def test_any_memory_order_and_type(backend):
    fast = step(backend, "sum")
    X, Y = np.arange(33.0).reshape(11, 3), np.arange(1.0, 12)
    wide = np.repeat(np.repeat(X[::-1], 2, 0), 2, 1)
    for form in (np.asfortranarray(X), wide[::-2, ::2], X.astype(int), X.tolist(), pd.DataFrame(X)):
        assert_allclose(fast(W, form, pd.Series(Y))[1], by_hand(X, Y)[1].sum(0))


def test_padding_never_leaks(backend):
    fast = bp.compile(lambda x: (1 / x, 1.0, x > 0), backend=backend, rows=0, reduce="sum")
    assert fast(np.array([1.0, 2.0, 4.0])) == (1.75, 3, 3)
    assert fast(np.array([1.0, 0.0])) == (np.inf, 2, 1)


def test_rows_may_be_structures_masks_and_matrices(backend):
    def f(batch, s):
        return bp.where(batch["keep"], batch["m"].T * s, 0), s, batch["keep"]

    m, keep = np.arange(12.0).reshape(2, 2, 3), np.array([False, True])
    found = bp.compile(f, backend=backend, rows=(0,))({"m": m, "keep": keep}, 2.0)
    assert_equal(found, ([np.zeros((3, 2)), 2 * m[1].T], [2, 2], keep))


def test_a_branch_may_depend_on_the_parameters_or_the_example(backend):
    fast = bp.compile(lambda w, x: w * x if w > 0 else x, backend=backend, rows=(1,), reduce="sum")
    assert [fast(w, np.ones(n)) for n in (3, 100_000) for w in (2.0, -2.0)] == [6, 3, 2e5, 1e5]
    fast = bp.compile(lambda x: x if x > 0 else -x, backend=backend, rows=(0,))
    assert fast(np.array([1.0, -2.0, 3.0])).tolist() == [1, 2, 3]


def test_the_zero_rule_holds_in_a_late_block(backend):
    x = np.full(100_000, 4.0)
    x[-1] = 0
    fast = bp.compile(bp.grad(lambda x: bp.sqrt(x * x)), backend=backend, rows=(0,), reduce="sum")
    assert fast(x) == 99_999


def test_a_wide_network_matches_the_tensor_route(backend):
    rng = np.random.default_rng(0)
    params, X = [rng.normal(size=(40, 30)), rng.normal(size=(30, 3))], rng.normal(size=(21, 40))

    def f(params, x):
        return bp.sum(bp.logsumexp(np.tanh(x @ params[0]) @ params[1], axis=-1))

    found = bp.compile(bp.grad(f), backend=backend, rows=(1,), reduce="sum")(params, X)
    for a, b in zip(found, bp.grad(f)(params, X), strict=True):
        assert_allclose(a, b, rtol=1e-10, atol=1e-13)


def test_any_number_of_threads_gives_the_same_bits(backend):
    X, Y = data(300_000)
    one, *others = (step(backend, "mean", threads=n)(W, X, Y) for n in (1, 2, 5))
    for other in others:
        assert_array_equal(np.hstack(other), np.hstack(one))


def test_memory_does_not_grow_with_the_rows(backend):
    fast = step(backend, "sum", threads=1)
    fast(W, *data(9))
    peaks = []
    for count in (100_000, 1_000_000):
        X, Y = np.ones((count, 3), "f4", order="F"), np.ones(count, int)
        tracemalloc.start()
        fast(W, X, Y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_ctrl_c_stops_the_threads(backend, monkeypatch, request):
    ignored = signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, ignored))
    fast = step(backend, "sum", threads=2)
    fast(W, *data(9))
    started, original = [], blocks._Job._run

    def run(job, block):
        started.append(block)
        if block == 3:
            _thread.interrupt_main()
        original(job, block)

    monkeypatch.setattr(blocks._Job, "_run", run)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        fast(W, np.broadcast_to(1.0, (10**9, 3)), np.broadcast_to(1.0, 10**9))
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()
    assert len(started) < 1000  # of 30,000 or more


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ((W, np.ones((3, 3)), np.ones(4)), ValueError, r"args\[1\] has 3, args\[2\] has 4"),
        ((W, np.ones((3, 3)), 1.0), ValueError, r"args\[2\].*first axis"),
        ((W, np.ones((0, 3)), np.ones(0)), ValueError, "no rows"),
        ((W, np.ones((3, 3))), TypeError, "2 positional"),
        ((W, [["a", "b", "c"]], [1.0]), TypeError, r"args\[1\].*real numbers"),
    ],
)
def test_mistakes_are_named_even_after_a_good_call(args, error, message):
    fast = step("python", "mean")
    fast(W, *data(3))
    with pytest.raises(error, match=message):
        fast(*args)
