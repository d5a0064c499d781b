"""`fit` on Dask arrays: the same steps as in memory, with the chunks left where they are."""

import numpy as np
import pytest

import microbp as bp
from microbp.networks import data, sums
from tests.equations.network import equal

dask = pytest.importorskip("dask", reason="Dask is not installed")
da = pytest.importorskip("dask.array")

NET = bp.Network.random((2, 4, 3), seed=0, output="softmax")
X = np.random.default_rng(0).normal(size=(50, 2))
Y = np.arange(50) % 3
UNEVEN = (7, 0, 30, 13)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_fits_as_in_memory(lazy_x, lazy_y, **options):
    options = {"ridge": 0.7, "optimizer": "sgd", "steps": 4} | options
    found, expected = bp.fit(NET, lazy_x, lazy_y, **options), bp.fit(NET, X, Y, **options)
    assert equal(found.costs, expected.costs)
    assert all(map(equal, found.network.thetas, expected.network.thetas))


@pytest.mark.parametrize("batch_size", [None, 20])
def test_chunks_may_be_uneven_empty_or_unlike_each_other(batch_size):
    lazy_x = da.from_array(X, chunks=(UNEVEN, 1))
    assert_fits_as_in_memory(lazy_x, da.from_array(Y, chunks=16), batch_size=batch_size)


def test_one_of_the_two_may_be_in_memory():
    assert_fits_as_in_memory(da.from_array(X, chunks=20), Y.tolist())
    assert_fits_as_in_memory(X, da.from_array(Y, chunks=20))


def test_chunks_of_unknown_length():
    lazy_x = da.from_array(np.r_[X, np.full((5, 2), np.nan)], chunks=20)
    complete = lazy_x[~da.isnan(lazy_x[:, 0])]
    assert_fits_as_in_memory(complete, Y)
    assert np.isnan(complete.shape[0])


def test_a_dask_data_frame():
    pytest.importorskip("pyarrow", reason="Dask's data frames need pyarrow")
    frame = pytest.importorskip("dask.dataframe").from_array(np.c_[X, Y], 20, columns=[*"aby"])
    assert_fits_as_in_memory(frame[["a", "b"]], frame["y"])


def test_the_rows_are_never_gathered(monkeypatch):
    lengths = set()

    def route(model, weights, x, y):
        lengths.add(len(x))
        return sums.sums_over(model, weights, x, y)

    monkeypatch.setattr(data, "sums_over", route)
    monkeypatch.setattr(da.Array, "compute", None)
    bp.fit(NET, da.from_array(X, chunks=(UNEVEN, 2)), da.from_array(Y), steps=2)
    assert lengths == {7, 30, 13}


def test_a_bad_cell_is_named_by_its_row_in_the_whole_array():
    spoilt = X.copy()
    spoilt[41, 1] = np.nan
    with pytest.raises(ValueError, match=r"X at row 41, column 1 .* is empty"):
        bp.fit(NET, da.from_array(spoilt, chunks=(UNEVEN, 2)), Y)
    with pytest.raises(ValueError, match=r"Y at row 9, .* class numbers"):
        bp.fit(NET, da.from_array(X, chunks=(UNEVEN, 2)), np.where(np.arange(50) == 9, 3, Y))
    with pytest.raises(ValueError, match="X has 50 rows but Y has 49"):
        bp.fit(NET, da.from_array(X), Y[1:])


def test_on_a_cluster_of_two_processes():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster, cluster.get_client():
        assert_fits_as_in_memory(da.from_array(X, chunks=(UNEVEN, 2)).persist(), Y)


def test_a_mask_is_never_dropped():
    masked_x, masked_y = np.ma.masked_equal(X, X[4, 1]), np.ma.array(Y, mask=np.arange(50) == 4)
    for x, y in [
        (da.from_array(X), masked_y),
        (masked_x, da.from_array(Y)),
        (da.from_array(masked_x, chunks=3), Y),
    ]:
        with pytest.raises(ValueError, match=r"at row 4, .* is empty"):
            bp.fit(NET, x, y)


def test_an_xarray_is_lazy_only_if_its_data_are(monkeypatch):
    xarray = pytest.importorskip("xarray")
    assert_fits_as_in_memory(xarray.DataArray(X).chunk(20), xarray.DataArray(Y))
    monkeypatch.setattr(dask, "compute", None)
    assert_fits_as_in_memory(xarray.DataArray(X), xarray.DataArray(Y))
