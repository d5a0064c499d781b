"""Linear algebra, distances, interpolation, filters, transforms and sparse matrices."""

import numpy as np
import pytest

import microbp as bp
from tests.libraries.scipy.differences import check

pytest.importorskip("scipy")
from scipy import fft, ndimage, signal, sparse
from scipy import interpolate as ip
from scipy import linalg as la
from scipy.sparse.linalg import factorized, splu, spsolve
from scipy.spatial import distance

rng = np.random.default_rng(0)
BASE, DIRECTIONS = rng.normal(size=(4, 4)), rng.normal(size=(4, 4, 2))
X = np.array([0.0, 0.4, 1.1, 1.5, 2.3, 3.0, 3.2])
QUERIES = np.array([0.1, 0.9, 2.0, 3.1])
WIDE = np.array([-0.5, 0.9, 2.0, 3.9])
S = sparse.csr_array(np.triu(BASE) + 3 * np.eye(4))


def M(p):
    return BASE + DIRECTIONS @ p


def P(p):
    """Positive definite in either triangle, but not symmetric."""
    return M(p) / 4 + np.diag([3.0, 4, 5, 6])


def Q(p):
    return M(p) @ M(p).T + np.eye(4)


def Y(p):
    return np.sin(p[0] * X) + p[1] * X


def both(z):
    return [z.real, z.imag]


def parts(results):
    return np.concatenate([np.ravel(x) for x in results])


LINALG = {
    "solve": lambda p: la.solve(M(p), M(p)[0], transposed=True) + la.inv(P(p)) + la.det(P(p)) / 99,
    "solve pos": lambda p: (
        la.solve(P(p), M(p), assume_a="pos") + la.solve(P(p), BASE, True, assume_a="sym")
    ),
    "triangular": lambda p: (
        la.solve_triangular(P(p), M(p)[0], "T", True)
        + la.solve_triangular(P(p), M(p), unit_diagonal=True)
    ),
    "cholesky": lambda p: la.cholesky(P(p)) + la.cholesky(P(p), True) + la.cho_factor(P(p))[0],
    "cho_solve": lambda p: [
        la.cho_solve(la.cho_factor(P(p), low), M(p)[1]) for low in (True, False)
    ],
    "lu": lambda p: [*la.lu(M(p)), *(la.lu_solve(la.lu_factor(M(p)), P(p), k) for k in (0, 1))],
    "banded": lambda p: la.solve_banded((2, 1), M(p) + np.c_[[0, 5, 0, 0]], M(p)[0]),
    "symmetric bands": lambda p: [
        la.solveh_banded(bands := M(p)[:2] + np.c_[[0, 9]], M(p)[2]),
        la.cho_solve_banded((la.cholesky_banded(bands), False), M(p)[2]),
        la.solveh_banded(bands[::-1], M(p)[2], lower=True),
    ],
    "toeplitz": lambda p: (
        la.solve_toeplitz((P(p)[0], M(p)[1]), BASE) + la.toeplitz(M(p)[0], M(p)[1])
    ),
    "blocks": lambda p: la.block_diag(M(p), p[0], la.circulant(p), la.hankel(p)),
    "expm": lambda p: la.expm(M(p) / 2) + la.cosm(M(p) / 3),
    "complex expm": lambda p: both(la.expm(-1j * Q(p) / 9)),
    "sqrtm": lambda p: la.sqrtm(P(p)) + la.logm(P(p)) + la.fractional_matrix_power(P(p), p[1]),
    "eigh": lambda p: parts(la.eigh(P(p), lower=False)) ** 2,
    "two matrices": lambda p: parts(la.eigh(M(p), P(p), subset_by_index=[1, 2])),
    "eigenvalues": lambda p: parts([la.eigvalsh(M(p)), *both(la.eigvals(P(p))), la.svdvals(M(p))]),
    "tridiagonal": lambda p: parts(la.eigh_tridiagonal(M(p)[0], M(p)[1, 1:])) ** 2,
    "svd": lambda p: parts([*la.svd(M(p)), *la.qr(M(p)[:, :2], mode="economic"), *la.qr(M(p))]),
    "least squares": lambda p: parts(
        [*la.lstsq(M(p)[:, :2], M(p)[3]), la.pinv(M(p)[:2]), la.pinvh(P(p))]
    ),
    "norm": lambda p: [la.norm(M(p)), la.norm(p), la.norm(M(p), 1)],
    "sylvester": lambda p: (
        la.solve_sylvester(P(p), Q(p), M(p)) + la.solve_continuous_lyapunov(P(p), M(p))
    ),
    "lyapunov": lambda p: la.solve_discrete_lyapunov(M(p) / 9, P(p)),
    "riccati": lambda p: [
        f(M(p) / 4, P(p), Q(p), Q(p)) for f in (la.solve_discrete_are, la.solve_continuous_are)
    ],
}
METRICS = (
    "euclidean sqeuclidean cityblock chebyshev cosine correlation seuclidean braycurtis canberra"
)
DISTANCES = {
    **{m: lambda p, m=m: distance.cdist(M(p), P(p)[:2], m) for m in METRICS.split()},
    "with itself": lambda p: np.exp(-(distance.cdist(M(p), M(p)) ** 2) / 9),
    "pdist": lambda p: distance.squareform(
        distance.pdist(M(p), "minkowski", p=3, w=Q(p).diagonal())
    ),
    "mahalanobis": lambda p: distance.pdist(M(p)[:, :2], "mahalanobis"),
    "callable": lambda p: distance.pdist(M(p), lambda u, v: np.sum(u * v**2)),
    "of two points": lambda p: [
        f(M(p)[0], M(p)[1]) for f in (distance.euclidean, distance.cosine, distance.sqeuclidean)
    ],
}
MAKERS = {
    **{
        kind: lambda x, y, kind=kind: ip.interp1d(x, y, kind)
        for kind in ("linear", "quadratic", "cubic")
    },
    "CubicSpline": ip.CubicSpline,
    "natural": lambda x, y: ip.CubicSpline(x, y, bc_type="natural"),
    "Pchip": ip.PchipInterpolator,
    "Akima": ip.Akima1DInterpolator,
    "B-spline": ip.make_interp_spline,
    "clamped": lambda x, y: ip.make_interp_spline(x, y, bc_type="clamped"),
    "splrep": lambda x, y: lambda at: ip.splev(at, ip.splrep(x, y, k=4), der=1),
    "Univariate": ip.InterpolatedUnivariateSpline,
}
INTERPOLATION = {
    **{f"{name}, values": lambda p, f=f: f(X, Y(p))(QUERIES) for name, f in MAKERS.items()},
    **{
        f"{name}, points": lambda p, f=f: f(X, np.cos(X))(QUERIES + p[1] / 9)
        for name, f in MAKERS.items()
    },
    **{
        f"{name}, knots": lambda p, f=f: f(X * p[0], Y(p))(p[1] + 0.6) for name, f in MAKERS.items()
    },
    "filled": lambda p: ip.interp1d(X, [Y(p), X], bounds_error=False, fill_value=(p[1], 2))(
        WIDE * p[0]
    ),
    "extrapolated": lambda p: ip.interp1d(X, Y(p), fill_value="extrapolate")(WIDE * p[0]),
    "nearest": lambda p: ip.interp1d(X, Y(p), "nearest")(QUERIES),
    "periodic": lambda p: [
        f(X, np.append(Y(p)[:-1], Y(p)[0]), bc_type="periodic")(WIDE * p[0])
        for f in (ip.CubicSpline, ip.make_interp_spline)
    ],
    "calculus": lambda p: [
        [s.derivative()(p[0]), s.antiderivative(2)(p[0]), s.integrate(p[1], 3 * p[0]), s(p[0], 2)]
        for s in (ip.CubicSpline(X, Y(p)), ip.make_interp_spline(X, Y(p)))
    ],
    "coefficients": lambda p: ip.BSpline(np.arange(10.0) - 2, Y(p), 2)(QUERIES),
    "fitted": lambda p: ip.LSQUnivariateSpline(X, Y(p), [1.3], k=2).integral(0.2, p[0]),
    "grid": lambda p: ip.RegularGridInterpolator((X[:4], X[3:]), M(p))(
        [[p[1] + 0.1, 2.0], [1, 2 * p[0]]]
    ),
    "interpn": lambda p: ip.interpn(
        (X[:4], X[3:]), M(p), (WIDE, 2 * p[0]), bounds_error=False, fill_value=0.0
    ),
    "cubic grid": lambda p: ip.RegularGridInterpolator((X[:4], X[3:]), BASE, "cubic")(
        (p[1], 2 * p[0])
    ),
    "surface": lambda p: ip.RectBivariateSpline(X[:4], X[3:], BASE).ev(p, 2 * p[0]),
}
FILTERS = {
    "lfilter": lambda p: signal.lfilter([1, p[0], 0.2], [p[0], p[1]], M(p), axis=0),
    "with a state": lambda p: parts(signal.lfilter(p, [2, p[1], 0.1], Y(p), zi=p)),
    "filtfilt": lambda p: signal.filtfilt([p[0]], [1, -p[1]], Y(p)),
    "sosfilt": lambda p: signal.sosfilt(signal.butter(3, 0.3, output="sos"), Y(p)),
    **{
        f"{f.__name__} {mode}": lambda p, f=f, mode=mode: f(M(p), P(p)[:2, :3], mode)
        for f in (
            signal.convolve,
            signal.correlate,
            signal.fftconvolve,
            signal.convolve2d,
            signal.correlate2d,
        )
        for mode in ("full", "same", "valid")
    },
    "wrapped": lambda p: signal.convolve2d(M(p), P(p)[:2, :3], "same", "wrap"),
    **{
        f"{f.__name__} {mode}": lambda p, f=f, mode=mode: f(
            M(p), P(p)[:2, :3], mode=mode, origin=(0, 1)
        )
        for f in (ndimage.convolve, ndimage.correlate)
        for mode in ("reflect", "mirror", "nearest", "wrap", "constant")
    },
    "convolve1d": lambda p: ndimage.convolve1d(M(p), p, 0) + ndimage.uniform_filter(M(p), 2),
    "gaussian": lambda p: ndimage.gaussian_filter(M(p), 0.8) + ndimage.laplace(M(p)),
    "its width": lambda p: ndimage.gaussian_filter1d(X, p[0]),
    "fourier": lambda p: parts(
        [*both(fft.fft2(M(p))), fft.irfft(fft.rfft(Y(p), 8) ** 2), *both(fft.ifft(p))]
    ),
    **{
        f"{f.__name__} {norm}": lambda p, f=f, norm=norm: [
            f(Y(p), k, 5, norm=norm) for k in (1, 2, 3, 4)
        ]
        for f in (fft.dct, fft.idct, fft.dst, fft.idst)
        for norm in (None, "ortho", "forward")
    },
    "dctn": lambda p: fft.dctn(M(p), norm="ortho"),
}
SPARSE = {
    "products": lambda p: S @ M(p) + M(p) @ S + S.dot(M(p)[0]) + M(p)[1] @ S.T.tocoo(),
    "old classes": lambda p: sparse.csc_matrix(S) * M(p)[0] + M(p)[1] * sparse.lil_matrix(S),
    "large": lambda p: (sparse.eye(60_000, 4, -1) @ M(p))[:5],
    "solves": lambda p: (
        spsolve(S, M(p)[0]) + splu(S.tocsc()).solve(M(p)) + factorized(S.tocsc())(M(p)[1])
    ),
    "tracked": lambda p: spsolve((sparse.eye(4) - p[1] * S @ (S / p[0])).tocsc(), M(p)[0]),
    "diags": lambda p: sparse.diags([p[0], M(p)[0, 1:]], [0, 1], (4, 4)) @ BASE,
    "entries": lambda p: sparse.csr_array((M(p)[0], ([0, 1, 1, 1], [0, 1, 1, 0]))).toarray(),
    "kron": lambda p: sparse.kron(S * p[0], sparse.eye(2)) @ M(p).ravel()[:8],
}
CASES = LINALG | DISTANCES | INTERPOLATION | FILTERS | SPARSE


@pytest.mark.parametrize("name", CASES)
def test_against_differences(name):
    check(CASES[name], [1.2, 0.4], 1e-6, step=1e-4)


def test_scipys_own_errors_keep_their_meaning():
    with pytest.raises(ValueError, match="infs or NaNs"):
        bp.grad(lambda x: la.cholesky(x * np.eye(2))[0, 0])(np.nan)
    with pytest.raises(la.LinAlgError):
        bp.grad(lambda x: la.cho_factor(x * np.eye(2))[0][0, 0])(-1.0)
    with pytest.raises(ValueError, match="interpolation range"):
        bp.grad(ip.interp1d(X, X))(9.0)


def test_a_smoothing_spline_is_refused():
    with pytest.raises(TypeError, match="knots jump"):
        bp.grad(lambda p: ip.UnivariateSpline(X, Y(p))(1.0))(np.ones(2))
