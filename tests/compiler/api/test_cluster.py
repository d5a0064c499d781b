"""Dask arrays as rows, on a cluster of two processes on loopback."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

rng = np.random.default_rng(0)
W, X, Y = rng.normal(size=3), rng.normal(size=(1000, 3)), rng.normal(size=1000)
ERRORS = X @ W - Y
MEAN = [np.mean(ERRORS**2), *(2 * ERRORS @ X / len(X))]


def step(reduce="mean"):
    return bp.compile(
        bp.value_and_grad(lambda w, x, y: (w @ x - y) ** 2), rows=(1, 2), reduce=reduce
    )


def assert_mean(result):
    assert_allclose(np.hstack(result), MEAN, rtol=1e-12)


def test_on_a_cluster_with_uneven_and_empty_chunks_and_after_a_restart():
    lazy = da.from_array(X, chunks=((1, 0, 600, 399, 0), (2, 1))), da.from_array(Y, chunks=170)
    fast = step()
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert_mean(fast(W, *lazy))
        assert "0 program" in repr(fast._shipped.summing)  # the workers did it all
        client.restart_workers(list(client.nthreads())[:1])
        assert_mean(fast(W, *lazy))
    assert_mean(fast(W, X, Y))


def test_numpy_rows_beside_dask_rows_and_chunks_of_unknown_size():
    assert_mean(step()(W, da.from_array(X, chunks=300), Y))
    x, y = da.from_array(X, chunks=300), da.from_array(Y, chunks=300)
    assert step("sum")(W, x[y > 0], y[y > 0])[0] == pytest.approx(
        np.sum(ERRORS[Y > 0] ** 2), rel=1e-12
    )


def test_mistakes_are_named():
    x, y = da.from_array(X, chunks=300), da.from_array(Y, chunks=500)
    for call, error, message in [
        (lambda: step(None)(W, x, y), ValueError, "only sums come back"),
        (lambda: step()(W, x, y[1:]), ValueError, "equally many rows"),
        (lambda: step()(W, x[:0], y[:0]), ValueError, "no rows"),
        (lambda: step()(W, x, y[y > 0]), ValueError, "compute_chunk_sizes"),
        (lambda: step()(da.from_array(W), x, y), TypeError, "one of the rows="),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_what_the_function_captures_is_sent_again_when_it_changes():
    scale = np.ones(1)
    fast = bp.compile(lambda y: scale[0] * y, rows=0, reduce="sum")
    for scale[0] in (1.0, 3.0):
        assert fast(da.ones(4, chunks=2)) == 4 * scale[0]
        shipped = pickle.loads(pickle.dumps(fast._shipped))
        assert shipped.summing(np.ones(4)) == 4 * scale[0]


def noisy(x):
    return x * x + 0 * np.random.rand()


def test_empty_chunks_of_a_function_that_runs_uncompiled():
    fast = bp.compile(noisy, rows=0, reduce="sum")
    with pytest.warns(RuntimeWarning, match="draws random numbers") as caught:
        for _ in range(2):
            assert fast(da.from_array(np.arange(4.0), chunks=((0, 3, 0, 1),))) == 14
    assert len(caught) == 1


def test_the_sum_of_no_rows_is_zero():
    cost, gradient = step("sum")(W, da.from_array(X)[:0], da.from_array(Y)[:0])
    assert (cost, gradient.tolist()) == (0, [0, 0, 0])


def test_the_caller_hears_once_that_the_workers_run_uncompiled():
    fast = bp.compile(lambda x: x * x + 0 * np.random.rand(), rows=0, reduce="sum")
    with (
        dask.config.set(scheduler="processes", num_workers=1),
        pytest.warns(RuntimeWarning, match="draws random numbers") as caught,
    ):
        assert [fast(da.arange(4.0, chunks=2)) for _ in range(2)] == [14, 14]
    assert [warning.filename for warning in caught] == [__file__]
