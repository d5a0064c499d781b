"""pandas' tables as arguments of a compiled function, against pandas itself."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import microbp as bp

rng = np.random.default_rng(0)


def frames(index=None):
    return [pd.DataFrame(rng.normal(size=(5, 2)), index, ["x", "y"]) for _ in range(12)]


def fill(w, t):
    out = np.zeros(len(t))
    out[1:] = w * t["x"].to_numpy()[:-1]
    return out @ t["y"]


FUNCTIONS = {
    "ddof": lambda w, t: (w * t["x"]).std() + t["y"].var(),
    "by column": lambda w, t: (w * t).mean().max(),
    "aligned": lambda w, t: (w * t["x"].iloc[1:] - t["y"].iloc[:-1]).sum(),
    "gaps": lambda w, t: (w * t["x"].shift(1)).mean() + t["y"].diff().mean(),
    "dot": lambda w, t: (t.dot(np.array([w, 2.0])) ** 2).sum(),
    "described": lambda w, t: (w * t).describe().loc["25%", "y"] + (w * t.x).describe()["std"],
    "filled": fill,
}
AWKWARD = {
    "ranked": lambda w, t: (w * t["x"].rank()).sum() * t["y"].iloc[0],
    "filtered": lambda w, t: (w * t[t["x"] > 0]["y"]).sum(),
    "sorted": lambda w, t: w * t.sort_values("x")["y"].iloc[0],
    "counted": lambda w, t: w * t["x"].where(t["y"] > 0).count(),
    "smoothed": lambda w, t: w * t["x"].ewm(span=2).mean().sum(),
    "dropped": lambda w, t: w * t.diff().dropna()["x"].std(),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("index", [None, list("abcde")])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_table_keeps_its_meaning_and_its_numbers_may_change(name, index, backend):
    f = FUNCTIONS[name]
    fast = bp.compile(bp.value_and_grad(f), backend=backend)
    for t in frames(index):
        slope = (f(0.7 + 1e-6, t) - f(0.7 - 1e-6, t)) / 2e-6
        assert_allclose(fast(0.7, t), (f(0.7, t), slope), rtol=1e-6, atol=1e-9)
    assert len(fast._programs) <= 3


@pytest.mark.parametrize("name", AWKWARD)
def test_what_cannot_be_traced_on_changing_numbers_is_still_right(name, backend):
    f = AWKWARD[name]
    fast = bp.compile(f, backend=backend)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        for t in frames():
            assert_allclose(fast(0.7, t), f(0.7, t))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_column_that_is_taken_out_again_finds_its_program():
    t = pd.DataFrame({"n": [1, 2, 4], "name": list("abc")})
    fast = bp.compile(lambda w, n: w * n.std())
    assert_allclose([fast(3.0, t["n"]) for _ in range(50)], np.sqrt(21))
    assert "1 program" in repr(fast)
    t.loc[2, "n"] = 3
    assert_allclose(fast(3.0, t["n"]), 3)


def test_other_labels_gaps_and_arrays_get_their_own_answers():
    fast = bp.compile(lambda x, y: (x - y).mean() + x.std())
    y = pd.Series([1.0, 5.0, 9.0])
    columns = [pd.Series([1.0, 2.0, k]) for k in (3.0, 4.0, np.nan)]
    for x in [*columns, pd.Series([1.0, 2.0, 3.0], [1, 2, 3]), np.array([1.0, 2.0, 3.0])]:
        assert_allclose(fast(x, y), (x - y).mean() + x.std())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_gradient_by_a_series():
    fast = bp.compile(bp.grad(lambda p: p.var() + p["b"]))
    for _ in range(20):
        p = pd.Series(rng.normal(size=3), list("abc"))
        assert_allclose(fast(p), p - p.mean() + [0, 1, 0])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_function_that_is_written_for_arrays_gets_them():
    fast = bp.compile(bp.grad(lambda w, X: (w * X[:, 0]).sum()))
    for t in frames():
        assert_allclose(fast(2.0, t), t["x"].sum())
    assert "1 program" in repr(fast)
    with pytest.raises(KeyError, match="z"):
        bp.compile(lambda t: t["z"].sum())(t)


def test_a_write_into_a_table_is_kept():
    def f(w, t):
        t["x"] = t["x"] + 1
        return w * t["x"].sum()

    fast, t = bp.compile(f), pd.DataFrame({"x": [0.0, 1.0]})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        assert [fast(1.0, t) for _ in range(4)] == [3, 5, 7, 9]
    assert t["x"].tolist() == [4, 5]
