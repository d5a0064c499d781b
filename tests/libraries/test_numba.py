"""numba's functions are followed through their Python source."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.filterwarnings("error")
T = np.array([0.5, 1.0, 2.0])


@numba.njit
def decay(rate, t):
    return np.exp(-rate * t)


@numba.njit
def total(rate, times):
    out = np.zeros(len(times))
    for k in numba.prange(len(times)):
        out[k] = decay(rate, times[k])
    return out.sum()


@numba.vectorize(["f8(f8, f8)"])
def ramp(x, t):
    return x * x * t if t > 0.7 else x


def test_njit(route):
    slope = route(bp.grad(lambda x: total(x, T) + x * total(1.0, T)))
    assert_allclose(slope(0.3), np.sum(np.exp(-T) - T * np.exp(-0.3 * T)))


def test_vectorize(route):
    slope = route(bp.grad(lambda x: np.sum(ramp(x, T) + x * ramp(1.0, T))))
    assert_allclose(slope(0.5), (1 + 1 + 2) + (1 + 1 + 2))


def test_its_own_generator_is_noticed():
    draw = numba.njit(lambda: np.random.random())
    fast = bp.compile(lambda x: x * draw())
    with pytest.warns(RuntimeWarning, match="draws random numbers"):
        assert fast(1.0) != fast(1.0)


def test_guvectorize_is_refused_by_name():
    @numba.guvectorize(["f8[:], f8[:]"], "(n)->()")
    def first(x, out):
        out[0] = x[0]

    with pytest.raises(TypeError, match="numba's first"):
        bp.grad(first)(T)
