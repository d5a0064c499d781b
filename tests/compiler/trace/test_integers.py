"""Integers and masks in compiled code are NumPy's and Python's own."""

import operator

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import microbp as bp

X, N = np.array([0.3, -0.5, 1.2]), np.array([1, 3, 6])
STAMPS = N + 1_700_000_000_000_000_000
BYTES = np.array([1, 200, 90], np.uint8)


def lcg(seed):
    for _ in range(5):
        seed = (1103515245 * seed + 12345) % 2**31
    return seed / 2**31


def fibonacci(a):
    b = a
    for _ in range(70):
        a, b = b, a + b
    return 1.0 * (b % 10)


def into_zeros(n):
    out = np.zeros_like(n)
    out[:] = n / 2
    return out


def into_a_copy(n):
    m = n.copy()
    m[0] = 2.7
    m[1:] //= 2
    return m


def added_in_place(n):
    m = n + 1
    m += 0.5
    return m


@pytest.mark.parametrize(
    "f",
    [
        lambda t: 0.5 * (t - t[0]),
        lambda t: t == t[0],
        lambda t: np.diff(t) / 2,
        lambda t: t % 7,
        lambda t: t,
        lambda t: t.max() - t.min(),
        lambda t: np.argsort(-t),
        lambda t: np.argmax(t),
        lambda t: np.sort(t),
        lambda t: np.unique(t),
        lambda t: np.isin(t, t[:1]),
        lambda t: np.searchsorted(t, t),
        lambda t: t * t * t,
        lambda t: t.sum(),
        lambda t: t @ t,
        lambda t: np.cumsum(t),
        lambda t: np.cumprod(t),
        lambda t: t.prod(),
        lambda t: np.where(t > 2, t, 0),
        lambda t: t.astype(np.int32),
    ],
)
def test_large_integers_keep_their_digits(f, like_plain):
    like_plain(f, N, STAMPS, N * 2**30, N * 1.0, STAMPS)
    like_plain(f, STAMPS)


@pytest.mark.parametrize(
    "f",
    [
        lambda n: n + 1,
        lambda n: n + 1.0,
        lambda n: 2 - n // 2,
        lambda n: -n % 4,
        lambda n: n**2,
        lambda n: n / 2,
        lambda n: np.multiply(n, N),
        lambda n: X * n,
        lambda n: np.maximum(n, 2),
        lambda n: np.where(n > 2, n, 0),
        lambda n: np.where(n > 2, 1, 0),
        lambda n: np.abs(n[::-1]),
        lambda n: np.concatenate([n, n]),
        lambda n: n.sum(),
        lambda n: n.mean(),
        lambda n: np.cumsum(n),
        lambda n: n @ n,
        lambda n: np.zeros_like(n),
        lambda n: n.astype(float),
        lambda n: 1 / (-n * 0 + X * 0),
    ],
)
@pytest.mark.parametrize("dtype", [np.int64, np.int16])
def test_small_integers_stay_compiled_with_numpys_dtype(f, dtype, like_plain):
    assert like_plain(f, N.astype(dtype), (N - 3).astype(dtype)) == "cc"


@pytest.mark.parametrize(
    "f",
    [
        into_zeros,
        into_a_copy,
        added_in_place,
        lambda n: n**-1,
        lambda n: 2**n,
        lambda n: 7 // n,
        lambda n: np.remainder(7, n),
        lambda n: n & 2,
        lambda n: ~n,
        lambda n: np.bitwise_xor(n, 3),
        lambda n: np.full_like(n, 2.5),
        lambda n: np.clip(n, 2, 4),
        lambda n: np.bincount(n),
        lambda n: np.outer(n, n),
        lambda n: np.convolve(n, n),
        lambda n: n * np.issubdtype(n.dtype, np.integer),
    ],
)
def test_what_only_integers_do(f, like_plain):
    like_plain(f, N, N - 3, BYTES)


@pytest.mark.parametrize(
    "f",
    [
        lcg,
        fibonacci,
        lambda n: n**2 % 10,
        lambda n: 10**-n,
        lambda n: 7 // n,
        lambda n: (2**70 + 1) % (n + 2),
        lambda n: BYTES + n,
        lambda n: [type(n) is int, isinstance(n, int), isinstance(n + 1, float)],
        lambda n: f"{n:d}",
    ],
)
def test_single_integers(f, like_plain):
    like_plain(f, 1, 0, 100, 300, np.int64(3), 2.0)


def test_a_single_integer_is_not_rounded(like_plain):
    like_plain(lambda n: 1.0 * (n * n % 10), 3, 94906269, 2**53 + 1, np.int64(2**53 + 1))
    like_plain(lcg, 42, 2000000011)


def test_bytes_wrap_round(like_plain):
    def f(a, b):
        return np.abs(a - b).sum()

    def each(a, b):
        return np.abs(a - b).sum(1)

    assert like_plain(f, (BYTES, BYTES // 2), (BYTES, BYTES[::-1])) == "cp"
    rows = np.stack([BYTES, BYTES[::-1]])
    assert like_plain(f, (rows, rows // 2), (rows, rows[::-1]), rows=(0, 1), plain=each) == "cp"
    assert like_plain(lambda a: (a - 128.0) / 255, rows, rows=0) == "c"


def test_a_gradient_by_an_integer_is_a_float(like_plain):
    assert like_plain(bp.value_and_grad(lambda n: n * n), 3, 4) == "cc"


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.array([True, False, True]) + (x > 0),
        lambda x: x * ((x > 0) + (X > 1)),
        lambda x: np.add(x > 0, X > 1),
        lambda x: (x > 0) * (X > 1),
        lambda x: (x > 0) * 2,
        lambda x: (x > 0) * 2.0,
        lambda x: (x > 0) * 1,
        lambda x: (x > 0) + True,
        lambda x: (x > 0).sum() * 1e30,
        lambda x: (x > 0).sum() // 2,
        lambda x: (x > 0).sum() & 2,
        lambda x: ~(x > 0).sum(),
        lambda x: (x > 0).astype(int) | 2,
        lambda x: (x > 0).astype(np.uint8).sum(),
        lambda x: np.where(x > 0, True, X > 1),
        lambda x: ~np.where(x > 0, False, True),
        lambda x: np.where(x > 0, 1, 0.5),
        lambda x: np.maximum(x > 0, X > 1),
        lambda x: np.concatenate([x > 0, X > 1]),
        lambda x: np.concatenate([x > 0, N]),
        lambda x: np.diff(x > 0),
        lambda x: np.cumsum(x > 0),
        lambda x: (x > 0) @ (X > 0),
        lambda x: (x > 0) @ N,
        lambda x: (x > 0).mean(),
        lambda x: (x * 100).astype(np.int16),
    ],
)
def test_masks_and_counts(f, like_plain):
    assert like_plain(f, X, -X) == "cc"


def test_integers_that_come_from_floats_are_exact(like_plain):
    like_plain(lambda x: (x * 1e9).astype(int) * 1103515245 % 1000, X * 1e-6, X)
    like_plain(lambda x: 1.0 * (int(x) % 7), 3.5, 1e30)
    like_plain(lambda x: (x > 0).astype(np.uint8) - 1, abs(X), X)


def test_pythons_booleans_add_up_and_numpys_do_not(like_plain):
    like_plain(lambda x, y: (x > 0) + (y > 0) + x, (1.0, -2.0), (1.0, 2.0))
    like_plain(lambda x: (x[0] > 0) + (x[2] > 0) + x, -X, X)
    assert like_plain(lambda x: (x > 0) - (x < 0), 1.0, -1.0) == "cc"


@pytest.mark.parametrize(
    "f",
    [
        lambda n, m: n - m,
        lambda n, m: n ^ m,
        lambda n, m: N | m,
        lambda n, m: n // m,
        lambda n, m: m[0] * n,
        lambda n, m: np.int16(7) << n % 3,
        lambda n, m: np.convolve(m, m),
        lambda n, m: np.nansum(m),
        lambda n, m: scipy.ndimage.gaussian_filter(n, 1.0),
        lambda n, m: scipy.signal.convolve(n, N),
        lambda n, m: np.diag(m),
        lambda n, m: np.reciprocal(n),
        lambda n, m: np.round(n, -1),
        lambda n, m: np.polyval(n, 2),
        lambda n, m: np.append(n, 2),
        lambda n, m: np.fabs(n + N),
        lambda n, m: np.arange(n[1]),
        lambda n, m: operator.iadd(n.copy(), N.astype(np.uint16) * 3000),
    ],
)
def test_numpy_decides_the_dtype_where_there_are_no_floats(f, like_plain):
    like_plain(f, (N, X > 0), (N.astype(np.int16) * 5000, X < 0))


@pytest.mark.parametrize(
    "step",
    [
        lambda s, x: ((1103515245 * s + 12345) % 2**31, s),
        lambda s, x: (s // 2, s & 1),
        lambda s, x: (s + (x > 0), s * x),
        lambda s, x: (s / 2 + x, x),
        lambda s, x: (s + s, x),
    ],
)
def test_a_scan_keeps_an_integer_state_exact(step, like_plain):
    like_plain(lambda s, xs: bp.scan(step, s, xs), (13, X), (-13, -X), (2**52 + 1, X))


def test_a_scan_from_an_integer_has_its_gradient(like_plain):
    gradient = bp.grad(lambda xs: bp.scan(lambda s, x: (s * x + x, None), 1, xs)[0])
    a, b, c = X
    exact = np.array([2 * b * c, (2 * a + 1) * c, (2 * a + 1) * b + 1])
    assert like_plain(gradient, X, plain=lambda _: exact) == "c"
