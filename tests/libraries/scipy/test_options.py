"""Options of SciPy's functions, by position and by name: each gives SciPy's value and its slope."""

import numpy as np
import pytest
import scipy

import microbp as bp
from tests.libraries.scipy.differences import assert_close, differences

pytest.importorskip("scipy")
from scipy import (
    fft,
    integrate,
    interpolate,
    linalg,
    ndimage,
    optimize,
    signal,
    sparse,
    special,
    stats,
)
from scipy.sparse import linalg as sparse_linalg
from scipy.spatial import distance

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.array([0.31, 0.48, 1.16, 0.9, 0.37, 0.72])
T = np.array([0.0, 0.7, 1.5, 2.1, 3.3, 4.0])
GAP = np.array([0, 0, np.nan, 0, 0, 0])
TALL = np.array([[1.0, 0.9, 0.2], [0.9, 1.0, 0.3], [0.5, 0.4, 1.0], [0.3, 0.35, 0.1]])
AT = np.array([-0.5, 0.2, 1.5, 2.5, 4.0, 4.4])
TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def R(x):
    return x.reshape(2, 3)


def A(x):
    """Positive definite in either triangle, but not symmetric."""
    return np.outer(x[:3], x[3:]) + np.diag([3.0, 4, 6])


def P(x):
    return A(x) + A(x).T


def Z(x):
    return A(x) + 0.3j * A(x).T[::-1]


def csr(x):
    return sparse.csr_array(A(x) * np.tri(3, k=1))


def into(buffer, call):
    call(buffer)
    return buffer


CALLS = {
    # linalg
    "solve transposed": lambda x: linalg.solve(A(x), x[:3], transposed=True),
    "solve sym": lambda x: linalg.solve(Z(x), x[:3], True, assume_a="sym"),
    "solve her": lambda x: linalg.solve(Z(x), x[:3], assume_a="her"),
    "solve pos": lambda x: linalg.solve(A(x), R(x).T, assume_a="pos"),
    "solve one": lambda x: linalg.solve(x[0], x[1:3][None]),
    "triangular": lambda x: linalg.solve_triangular(A(x), x[:3], "C", True, True),
    "cholesky complex": lambda x: linalg.cholesky(Z(x)),
    "cho": lambda x: linalg.cho_solve(linalg.cho_factor(A(x), True), x[:3]),
    "lu_solve": lambda x: linalg.lu_solve(linalg.lu_factor(A(x)[::-1]), x[:3], 2),
    "lu indices": lambda x: linalg.lu(A(x)[[1, 2, 0]], p_indices=True),
    "toeplitz solve": lambda x: linalg.solve_toeplitz((np.add(x[:3], [3, 0, 0]), x[3:]), R(x).T),
    "toeplitz matrix": lambda x: linalg.toeplitz(c=x[:2], r=x[2:]),
    "toeplitz complex": lambda x: linalg.toeplitz(x[:3] + 1j * x[3:]),
    "hankel": lambda x: linalg.hankel(x[:3]),
    "banded": lambda x: linalg.solve_banded((0, 1), R(x) + 1, x[:3]),
    "banded lower": lambda x: linalg.solveh_banded(
        np.add(R(x), [[4], [0]]), x[:3], False, False, True
    ),
    "eigh subset": lambda x: linalg.eigh(A(x), lower=False, subset_by_index=[1, 2]),
    "eigh by value": lambda x: linalg.eigvalsh(A(x), P(x[::-1]), subset_by_value=[0, 0.5]),
    "eigh driver": lambda x: linalg.eigh(A(x), driver="ev"),
    "tridiagonal": lambda x: linalg.eigh_tridiagonal(x[:3], x[3:5], False, "i", (0, 1)),
    "eig": lambda x: linalg.eig(A(x)),
    "svd thin": lambda x: linalg.svd(R(x), False),
    "qr r": lambda x: linalg.qr(R(x).T, mode="r"),
    "lstsq cut": lambda x: linalg.lstsq(TALL * x[:3], x[:4], 0.3)[::2],
    "lstsq gelsy": lambda x: linalg.lstsq(TALL * x[:3], x[:4], 0.3, lapack_driver="gelsy")[0],
    "lstsq gelss": lambda x: linalg.lstsq(TALL * x[:3], x[:4], lapack_driver="gelss")[:2],
    "lstsq residual": lambda x: x[0] * np.size(linalg.lstsq(TALL, x[:4], 0.3)[1]),
    "pinv cut": lambda x: linalg.pinv(TALL * x[:3], rtol=0.3),
    "pinv atol": lambda x: linalg.pinv(TALL * x[:3], atol=0.1, return_rank=True),
    "pinvh cut": lambda x: linalg.pinvh(A(x), None, 0.6, False),
    "pinvh atol": lambda x: linalg.pinvh(A(x), 3.6, return_rank=True),
    "norm": lambda x: linalg.norm(R(x), 1, 0, True),
    "power": lambda x: linalg.fractional_matrix_power(A(x), t=x[0]),
    "lyapunov": lambda x: linalg.solve_discrete_lyapunov(A(x) / 9, P(x), "bilinear"),
    "null space": lambda x: (N := linalg.null_space(R(x))) @ N.T,
    "polar": lambda x: linalg.polar(A(x), "left"),
    # special
    "logsumexp": lambda x: special.logsumexp(R(x), 1, R(x) - 0.6, True, True),
    "softmax": lambda x: special.softmax(R(x), (0, 1)) + special.log_softmax(x=R(x), axis=0),
    "comb": lambda x: special.comb(N=5 + x, k=2, repetition=True),
    "factorial": lambda x: special.factorial(x - 0.4, False),
    "ufunc out": lambda x: into(np.ones(6), lambda out: special.erf(x, out, where=T > 1)),
    "negative degrees": lambda x: [
        f(-3, x) for f in (special.eval_legendre, special.eval_chebyu, special.eval_chebyt)
    ],
    "shifted degrees": lambda x: special.eval_sh_legendre(-2, x) + special.eval_chebys(-4, x),
    "bdtr": lambda x: special.bdtr(0, 2.5, x / 2) + special.bdtrc(1.5, 3.5, x / 2),
    "nbdtr": lambda x: special.nbdtr(1.5, 2.5, x / 2) + special.pdtr(1.5, x),
    "spherical": lambda x: special.spherical_jn(n=2, z=x, derivative=True),
    "zeta": lambda x: special.zeta(x=2.5, q=x),
    # stats
    "by name": lambda x: stats.binom.pmf(k=2, n=5, p=x[0]) + stats.poisson.cdf(k=2, mu=x[1]),
    "quantile by name": lambda x: stats.gamma.isf(q=x[0], a=x[1], scale=x[2]),
    "discrete loc": lambda x: stats.poisson.logpmf([0, 1, 3, 2.5], x[0], 1) * [0, 1, 1, 0] + 0,
    "normal cdf": lambda x: stats.multivariate_normal.cdf([0.3, 0.1], cov=[[1, x[0]], [x[1], 1]]),
    "normal triangle": lambda x: stats.multivariate_normal.logpdf(x[:3], None, A(x)),
    "normal singular": lambda x: stats.multivariate_normal.logpdf(x[:3], x[3:], P(x), True),
    "kde": lambda x: stats.gaussian_kde(x, "silverman", weights=x[::-1])(points=T),
    "moments": lambda x: stats.gamma.stats(x[0], x[1], x[2], "mvsk"),
    "interval": lambda x: stats.t.interval(x[0], 3 + x[1], scale=x[2]),
    "omit": lambda x: stats.skew(R(x + GAP), 1, False, "omit") + stats.zscore(x, ddof=1)[0],
    "boxcox": lambda x: [stats.boxcox_llf(x[0] - X[0], T + x), *stats.boxcox(T + 1, x[0] - X[0])],
    "yeojohnson": lambda x: [stats.yeojohnson_llf(x[0] - X[0] + k, T - 1) for k in (0, 2)],
    "pmean": lambda x: stats.pmean(R(x), float(x[0] - X[0]), axis=1, weights=R(T + 1)),
    # interpolate
    "beside a gap": lambda x: np.nansum(interpolate.interp1d(T, x + GAP)(T)),
    "repeated knot": lambda x: interpolate.interp1d([0, 1, 1, 2, 3, 4], np.stack([x, x]))(1.0),
    **{
        f"interp1d {kind}": lambda x, kind=kind: interpolate.interp1d(
            T[::-1], np.stack([x, x**2], 1), kind, 0, True, False, (x[0], 2.0)
        )([*AT, 0.35])
        for kind in ("linear", "nearest", "nearest-up", "previous", "next", "zero", "quadratic")
    },
    **{
        f"extrapolated {kind}": lambda x, kind=kind: interpolate.interp1d(
            T, x, kind, fill_value="extrapolate"
        )([*AT, np.nan])
        for kind in ("linear", "nearest", "previous", "next", "cubic")
    },
    "cubic ends": lambda x: interpolate.CubicSpline(T, x, 0, ((1, x[0]), "natural"), False)(AT, 1),
    "cubic periodic": lambda x: interpolate.CubicSpline(T, x[[0, 1, 2, 3, 4, 0]], 0, "periodic")(
        AT
    ),
    "cubic integral": lambda x: interpolate.CubicSpline(T, x).integrate(5 * x[3], -1, "periodic"),
    "antiderivative": lambda x: interpolate.PchipInterpolator(T, x).antiderivative(2)(AT),
    "akima": lambda x: interpolate.Akima1DInterpolator(T, x, method="makima")(AT),
    "spline k": lambda x: interpolate.make_interp_spline(T, x, 2)(AT, 1, False),
    "splev": lambda x: [interpolate.splev(AT, interpolate.splrep(T, x), 1, k) for k in (0, 1, 3)],
    "splint": lambda x: interpolate.splint(-1, 4 * x[3], interpolate.splrep(T, x, k=2)),
    "univariate": lambda x: interpolate.UnivariateSpline(T, x, s=0, ext="const")(AT),
    "lsq": lambda x: interpolate.LSQUnivariateSpline(T, x, [2.0], T + 1, k=2)(AT),
    **{
        f"grid {method}": lambda x, method=method, fill=fill: interpolate.RegularGridInterpolator(
            (T[:2], T[2::-1]), R(x), method, False, fill
        )([[np.nan, 0.3], [0.2, x[1]], [0.9, 0.1]])
        for method, fill in (("linear", 0.0), ("nearest", None))
    },
    "interpn": lambda x: interpolate.interpn(
        (T[:2], T[:3]), R(x), [0.9, x[1]], "linear", False, None
    ),
    # signal, ndimage and fft
    "same": lambda x: signal.convolve(x[:2], x, "same"),
    "correlate even": lambda x: signal.correlate(x, x[:4], "same"),
    "correlate valid": lambda x: signal.correlate(x[:2], x, "valid"),
    "correlate longer": lambda x: signal.correlate(x[:3], x, "same", "direct"),
    "fftconvolve axes": lambda x: signal.fftconvolve(R(x), R(x), "same", 1),
    **{
        f"{f.__name__} {mode}": lambda x, f=f, mode=mode, edge=edge: f(
            A(x), R(x)[:, :2], mode, edge, 0.5
        )
        for f in (signal.convolve2d, signal.correlate2d)
        for mode, edge in (("same", "fill"), ("full", "symm"), ("valid", "wrap"))
    },
    "swapped valid": lambda x: signal.correlate2d(R(x)[:, :2], A(x), "valid"),
    "lfilter": lambda x: signal.lfilter(x[:2], [2, x[2], 0.1], A(x), 0, R(x)),
    "filtfilt": lambda x: signal.filtfilt(x[:2], [1, x[0]], x, padtype="even", padlen=3),
    "sosfilt": lambda x: signal.sosfilt([[*x[:3], 1, 0.1, x[0]]], R(x), 1, x[:4].reshape(1, 2, 2)),
    "savgol": lambda x: signal.savgol_filter(x, 5, 2, deriv=1, delta=0.5),
    "detrend": lambda x: signal.detrend(x, bp=3),
    "bilinear": lambda x: signal.lfilter(*signal.bilinear(x[:2] - X[0], [1, 2, x[3]], 2), T),
    "step": lambda x: signal.step((x[:2] - X[0], [1, 2.0, 3]), T=np.linspace(0, 1, 4))[1],
    "impulse": lambda x: signal.impulse((x[:2] - X[0], [1, 2.0, 3]), T=np.linspace(0, 1, 4))[1],
    "proper": lambda x: signal.lsim((x[:3] - X[0], [1, 2.0, 3]), T, np.arange(6.0))[1],
    "freqs": lambda x: signal.freqs(x[:2] - X[0], x[2:], T)[1],
    "freqz": lambda x: signal.freqz(x[:2] - X[0], [1, x[3]], T)[1],
    "transfer": lambda x: signal.TransferFunction(x[:2] - X[0], x[3:]).freqresp(T)[1],
    "discretised": lambda x: signal.cont2discrete((x[:2] - X[0], x[3:]), 0.1)[0],
    "dlsim": lambda x: signal.dlsim((x[:2] - X[0], [1, 0.2, x[3]], 1), T)[1],
    "gaussian": lambda x: ndimage.gaussian_filter(
        A(x), (0.6, 1), (1, 0), None, ("wrap", "constant"), 1.0
    ),
    "uniform": lambda x: ndimage.uniform_filter(A(x), (2, 3), origin=(-1, 1), mode="mirror"),
    "convolve origin": lambda x: ndimage.convolve(A(x), R(x), None, "nearest", 0, (0, -1)),
    "convolve1d": lambda x: ndimage.convolve1d(x, x[:4], origin=1),
    "laplace": lambda x: ndimage.laplace(A(x), mode="grid-wrap") + ndimage.sobel(A(x), 0),
    "fftn": lambda x: fft.fftn(R(x), 4, 0, "ortho"),
    "fftn whole": lambda x: fft.rfftn(R(x), (-1, 4)),
    "fft2": lambda x: fft.irfft2(R(x) + 1j, (3, 5), norm="forward", workers=1),
    "dct": lambda x: fft.dct(R(x), 1, 4, 0, "ortho", orthogonalize=False),
    "dstn": lambda x: fft.idstn(R(x), 3, 4, None, "forward"),
    # spatial
    "cdist out": lambda x: into(np.zeros((2, 3)), lambda out: distance.cdist(R(x), A(x), out=out)),
    "pdist out": lambda x: into(np.zeros(3), lambda out: distance.pdist(A(x), "cosine", out=out)),
    "minkowski": lambda x: distance.cdist(R(x), A(x), "minkowski", p=3, w=x[:3]),
    "alias": lambda x: distance.pdist(A(x), "cheb") + distance.pdist(A(x), distance.correlation),
    "euclidean": lambda x: distance.euclidean(x, T, w=x),
    # sparse
    "power of zeros": lambda x: sparse.csr_array(np.diag(x)).power(-1).sum(),
    "power zero": lambda x: (sparse.csr_array(np.diag(x)) ** 2).sum(),
    "matrix power": lambda x: (sparse.csr_matrix(A(x)) ** 2).toarray(),
    "integers": lambda x: x[0] * sparse.csr_array(4.1 * R(x), dtype=int).sum(),
    "offsets": lambda x: sparse.dia_array((R(x), [0, -1]), (3, 3)).toarray(),
    "compressed": lambda x: sparse.csc_array((x[:3], [0, 2, 1], [0, 2, 3])).toarray(),
    "diags": lambda x: sparse.diags(
        diagonals=[x[0], x[:2]], offsets=[0, 1], shape=(3, 3)
    ).toarray(),
    "spdiags": lambda x: sparse.spdiags(data=R(x), diags=[0, 1], m=3, n=3).toarray(),
    "sum options": lambda x: csr(x).sum(axis=-1, dtype=float) + csr(x).mean(0, None),
    "toarray order": lambda x: csr(x).toarray(order="F").ravel("K"),
    "diagonal": lambda x: csr(x).diagonal(k=-1) * csr(x).trace(1),
    "broadcast": lambda x: csr(x)[[0], :].multiply(A(x)).toarray(),
    "divided": lambda x: (csr(x) / x[:3]).toarray(),
    "kron": lambda x: sparse.kron(A=csr(x), B=R(x), format="csc").toarray(),
    "hstack": lambda x: sparse.hstack([csr(x), csr(x).T], "csr", float).toarray(),
    "triangle": lambda x: (sparse.triu(csr(x), 1) + sparse.tril(csr(x))).toarray(),
    "sparse norm": lambda x: sparse_linalg.norm(csr(x)),
    "spsolve": lambda x: sparse_linalg.spsolve(A=csr(x), b=x[:3], permc_spec="NATURAL"),
    "spsolve triangular": lambda x: sparse_linalg.spsolve_triangular(
        sparse.csr_array(np.tril(A(x))), x[:3]
    ),
    "splu": lambda x: sparse_linalg.splu(csr(x).tocsc()).solve(R(x).T, trans="T"),
    "expm_multiply": lambda x: sparse_linalg.expm_multiply(csr(x) / 9, x[:3], traceA=1.0),
    # solvers
    "root lm": lambda x: (
        optimize.root(lambda p: TALL @ p - x[:4], [1, 1, 1], method="lm", jac=lambda p: TALL).fun
    ),
    "args in a list": lambda x: (
        optimize.least_squares(
            lambda p, y, k: TALL @ p - k * y, [1, 1, 1], lambda p, y, k: TALL, args=[x[:4], 2]
        ).x
    ),
    "nnls": lambda x: optimize.nnls(TALL, x[:4], maxiter=50),
    "curve_fit": lambda x: optimize.curve_fit(
        lambda t, a, b: a + b * t, T, x, None, x + 1, True, jac=lambda t, a, b: np.c_[t**0, t]
    ),
    "bracket args": lambda x: optimize.brentq(lambda r, a: r**3 - a, a=0, b=2, args=x[0]),
    "fixed point": lambda x: optimize.fixed_point(
        lambda r, a: a * np.cos(r), [1.0, 1], [x[:2]], 1e-13
    ),
    "quad points": lambda x: integrate.quad(lambda t, a: abs(t - 1) * a, 0, 3, x[0], points=[1])[0],
    "quad weight": lambda x: integrate.quad(
        lambda t: np.exp(x[0] * t), 0, 1, weight="alg", wvar=(-0.5, 0)
    )[0],
    "quad cauchy": lambda x: integrate.quad(
        lambda t: np.exp(x[0] * t), 0, 1, weight="cauchy", wvar=0.3
    )[0],
    "quad complex": lambda x: integrate.quad(
        lambda t: np.exp(1j * x[0] * t), 0, x[1], complex_func=True
    )[0],
    "ivp backwards": lambda x: (
        integrate.solve_ivp(
            lambda t, y, k: -k * y,
            (1, 0),
            x[:2],
            "Radau",
            [0.5, 0],
            vectorized=True,
            args=[x[2]],
            **TIGHT,
        ).y
    ),
    "odeint jacobian": lambda x: integrate.odeint(
        lambda y, t: -R(x)[:, :2] @ y, [1, 2], T[:3], (), lambda y, t: -R(x)[:, :2].T, True, **TIGHT
    ),
}


def numbers(result):
    """All entries as one real vector, with 7 for a NaN."""
    if isinstance(result, tuple | list):
        return np.concatenate([numbers(part) for part in result])
    entries = np.ravel(result) + 0j
    entries = np.concatenate([entries.real, entries.imag, np.shape(result)])
    return np.where(np.isfinite(entries), entries, 7.0)


@pytest.mark.parametrize("name", CALLS)
def test_an_option_is_honoured(name):
    if name == "omit" and scipy.__version__.startswith("1.13"):
        pytest.skip("its `skew` writes into a single number, which is refused")

    def f(x):
        return numbers(CALLS[name](x))

    assert_close(bp.vjp(f, X)[0], f(X), 1e-8)
    assert_close(bp.jacobian(f, check=False)(X), differences(f, X, 1e-3), 1e-5)
