"""A gradient is never dropped in silence."""

import fractions
import math
import multiprocessing.pool
import struct
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import microbp as bp

X = np.array([1.0, -2.0, 3.0])
pytestmark = pytest.mark.filterwarnings("error")


def into(array, x):
    array[0] = x[0]
    return array.sum()


def filled(x):
    out = np.zeros(3)
    out[0] = x[0]
    return out


def in_a_process(x):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(math.exp, x[0]).result()


REFUSED = {
    "int64": lambda x: into(np.arange(3), x),
    "float32": lambda x: into(np.zeros(3, np.float32), x),
    "astype": lambda x: x.astype(np.float32).sum(),
    "pack": lambda x: struct.pack("d", x[0]),
    "memoryview": lambda x: sum(memoryview(filled(x))),
    "gamma": lambda x: np.random.default_rng(0).gamma(filled(x) + 1).sum(),
    "MaskedArray": lambda x: np.ma.masked_less(x, 0).sum(),
    "as_integer_ratio": lambda x: float(fractions.Fraction(x[0])),
    "another process": in_a_process,
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_call_and_the_users_line(name):
    with pytest.raises(TypeError, match=rf'(?s){name}.*test_refusals.py", line \d+: \S'):
        bp.grad(REFUSED[name])(X)


def test_a_pool_of_threads_is_no_other_process():
    def f(x):
        with multiprocessing.pool.ThreadPool(2) as pool:
            return sum(pool.map(math.exp, x))

    np.testing.assert_allclose(bp.grad(f)(X), np.exp(X))


def test_a_table_over_an_array_that_is_filled_later_is_refused():
    pd = pytest.importorskip("pandas")

    def f(x):
        array = np.zeros(3)
        series = pd.Series(array, copy=False)
        array[:] = x
        return series.sum()

    with pytest.raises(TypeError, match="shares its memory"):
        bp.grad(f)(X)


def test_chained_assignment_means_what_this_pandas_makes_of_it():
    pd = pytest.importorskip("pandas")

    def f(x):
        table = pd.DataFrame({"a": np.ones(2), "b": np.ones(2)})
        table["a"][0] = x
        return x + table.to_numpy().sum()

    with warnings.catch_warnings(action="ignore"):
        assert bp.value_and_grad(f)(5.0) == (f(5.0), f(6.0) - f(5.0))


def test_a_frame_that_receives_a_column_holds_plain_numbers():
    table = pytest.importorskip("pandas").DataFrame({"t": X})

    def f(a):
        table["fit"] = a * table["t"]
        return (table["fit"] ** 2).sum()

    assert [bp.grad(f)(2.0), bp.grad(f)(1.0)] == [56, 28]
    assert table["fit"].dtype == float and table["fit"].tolist() == X.tolist()


def test_a_swallowed_refusal_is_raised():
    def f(x):
        try:
            return into(np.arange(3), x)
        except:  # noqa: E722
            return 1e9

    with pytest.raises(TypeError, match=r"(?s)int64.*array\[0\] = x\[0\].*except"):
        bp.grad(f)(X)


def test_errors_that_plain_numbers_give_too_are_caught_quietly():
    def f(x):
        for probe in (len, iter, lambda x: math.log(x - 2), lambda x: x + None):
            try:
                probe(x)
            except (TypeError, ValueError):
                x = x * 1.1
        return x

    assert bp.grad(f)(1.0) == pytest.approx(1.1**4)


def test_only_data_and_stop_gradient_drop_a_gradient():
    assert bp.grad(lambda x: x * x.item())(3.0) == 6
    assert bp.grad(lambda x: x * x.data)(3.0) == 3
    assert bp.grad(lambda x: bp.stop_gradient(x) * bp.Value(2.0).data)(3.0) == 0


def test_a_traceback_has_the_users_frames_and_no_hooks():
    def helper(x):
        return x[7]

    def f(x):
        return 1 + helper(x)

    def lines(call):
        with pytest.raises(IndexError) as caught:
            call(X)
        frames = traceback.extract_tb(caught.tb)
        start = next(k for k, frame in enumerate(frames) if frame.name == "f")
        return [(s.name, s.lineno, s.colno, s.end_colno) for s in frames[start : start + 2]]

    assert lines(bp.grad(f)) == lines(f)


def test_warnings_name_the_users_line():
    def f(x):
        warnings.warn("careful", stacklevel=1)
        return x + np.exp(np.log(np.zeros(1))[0]) + 1 / (np.ones(1) / 0)[0]

    with pytest.warns(Warning) as caught:
        bp.grad(f)(1.0)
    assert [w.filename for w in caught] == [__file__] * 3
