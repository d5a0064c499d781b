"""One row of samples for each operation: a function that uses it, and points to try it at."""

import numpy as np

import microbp as bp
from microbp.engine import table
from microbp.engine.op import chain
from microbp.ops import complex as complex_forms
from microbp.ops import elementwise, linalg, reductions, special
from microbp.ops import linalg as factors
from microbp.ops import linalg as triangles
from microbp.ops import matmul as products
from microbp.ops import reductions as running
from microbp.ops import shape as moves
from microbp.ops import signal as signals
from microbp.ops import spectral as spectra

rng = np.random.default_rng(7)


def anywhere(*shape):
    return rng.uniform(0.2, 1.5, shape) * rng.choice([-1, 1], shape)


def positive(*shape):
    return rng.uniform(0.3, 2.0, shape)


def small(*shape):
    return rng.uniform(-0.8, 0.8, shape)


def regular(*shape):
    return small(*shape) + 2 * np.eye(shape[-1])[::-1]  # large off the diagonal: it needs pivots


def one(f, draw=anywhere):
    return [(f, draw(4))]


def two(f, left=anywhere, right=anywhere):
    return [(f, left(2, 1), right(3))]


def along_axes(f):
    return [
        (f, anywhere(2, 3)),
        (lambda x: f(x, axis=-1), anywhere(2, 5)),
        (lambda x: f(x, axis=(2, 0), keepdims=True), anywhere(2, 2, 2)),
    ]


def matrix_products(f):
    shapes = [((3,), (3,)), ((2, 3), (3,)), ((2,), (2, 3)), ((2, 1, 2, 2), (2, 2, 1))]
    shapes += [((2,), (2, 2, 1)), ((2, 1, 2), (2,))]
    return [(f, anywhere(*left), anywhere(*right)) for left, right in shapes]


def as_factor(condition):
    """An operation without a derivative, as a factor that is constant nearby."""
    return [(lambda x, y: condition(x, y) * x * y, anywhere(2, 1), anywhere(3))]


SAMPLES = {
    table.sigmoid: one(bp.sigmoid),
    table.tanh: one(np.tanh),
    table.relu: one(bp.relu),
    table.softplus: one(bp.softplus),
    table.add: two(np.add),
    table.subtract: two(np.subtract),
    table.multiply: two(np.multiply),
    table.divide: two(np.divide),
    table.power: two(np.power, positive) + one(lambda x: x**3 + x**-1 + x**4 + x**5 + 2**x),
    table.negative: one(np.negative),
    table.copy: one(np.positive),
    table.exp: one(np.exp),
    table.expm1: one(np.expm1),
    table.log: one(np.log, positive),
    table.log1p: one(np.log1p, small),
    table.log2: one(np.log2, positive),
    table.log10: one(np.log10, positive),
    table.logaddexp: two(np.logaddexp),
    table.gap: two(table.gap),
    table.sqrt: one(np.sqrt, positive),
    table.square: one(np.square),
    table.hypot: two(np.hypot),
    table.sin: one(np.sin),
    table.cos: one(np.cos),
    table.tan: one(np.tan, small),
    table.arcsin: one(np.arcsin, small),
    table.arccos: one(np.arccos, small),
    table.arctan: one(np.arctan),
    table.arctan2: two(np.arctan2),
    table.sinh: one(np.sinh),
    table.cosh: one(np.cosh),
    table.absolute: one(np.abs),
    table.sign: one(lambda x: np.sign(x) * x),
    table.maximum: two(np.maximum),
    table.minimum: two(np.minimum),
    table.where: two(lambda x, y: np.where(x > y, x * x, y)),
    chain: two(chain),
    table.less: as_factor(np.less),
    table.less_equal: as_factor(np.less_equal),
    table.greater: as_factor(np.greater),
    table.greater_equal: as_factor(np.greater_equal),
    table.equal: as_factor(lambda x, y: np.sign(x) == np.sign(y)),
    table.not_equal: as_factor(lambda x, y: np.sign(x) != np.sign(y)),
    table.logical_and: as_factor(lambda x, y: np.logical_and(x * (x > 0), y * (y > 0))),
    table.logical_or: as_factor(lambda x, y: np.logical_or(x * (x > 0), y > 0)),
    table.logical_xor: as_factor(lambda x, y: np.logical_xor(x * (x > 0), y > 0)),
    table.logical_not: as_factor(lambda x, y: np.logical_not(x * (x > y))),
    moves.reshape: [(lambda x: x.reshape(3, -1, order="F"), anywhere(2, 3))],
    moves.transpose: [(lambda x: x.transpose(1, -1, 0), anywhere(2, 3, 2))],
    moves.broadcast: [(lambda x: np.broadcast_to(x, (2, 2, 3)), anywhere(2, 1))],
    moves.total: along_axes(np.sum),
    moves.cumsum: [(np.cumsum, anywhere(2, 2)), (lambda x: x.cumsum(-2), anywhere(3, 2))],
    moves.take: [
        (lambda x: x[1:, None, ::-2] * x[0, -1] + x.sum(), anywhere(2, 3)),
        (lambda x: x.sum() * x[[1, 1, 0], [2, 2, 0]] * x[..., 0].sum(), anywhere(2, 3)),
        (lambda x: x[x > 0], anywhere(2, 3)),
    ],
    moves.scatter: [(lambda x: np.diag(x, -1), anywhere(2))],
    moves.stack: [(lambda x, y: np.stack([x, y, x], -1), anywhere(2), anywhere(2))],
    moves.concatenate: [
        (lambda x, y: np.concatenate([x, y, x], 1), anywhere(2, 1), anywhere(2, 2))
    ],
    moves.frozen: [(lambda x: np.var(x, 0, ddof=1) + np.std(x), anywhere(3, 2))],
    products.matmul: matrix_products(np.matmul),
    products.chain_matmul: [(products.chain_matmul, anywhere(2, 3), anywhere(3, 2))],
    products.sparse_matmul: [
        (lambda x: products.sparse_matmul(x, matrix=np.tri(3, 2)), anywhere(2, 2))
    ],
    reductions.largest: along_axes(np.max),
    reductions.smallest: along_axes(np.min),
    reductions.product: along_axes(np.prod),
    reductions.norm: along_axes(np.linalg.norm),
    reductions.logsumexp: along_axes(bp.logsumexp),
    reductions.softmax: [
        (bp.softmax, anywhere(2, 3)),
        (lambda x: bp.softmax(x, 0), anywhere(3, 2)),
    ],
    linalg.solve: [
        (np.linalg.solve, regular(3, 3), anywhere(3)),
        (np.linalg.solve, regular(2, 2, 2), anywhere(2, 1)),
        (np.linalg.inv, regular(2, 2)),
    ],
    linalg.det: [(np.linalg.det, regular(3, 3)), (np.linalg.det, regular(2, 1, 1))],
    linalg.is_regular: [(np.linalg.det, np.outer(anywhere(3), anywhere(3)))],
    linalg.log_det: [(lambda a: np.linalg.slogdet(a)[1], regular(2, 2, 2))],
    linalg.inverse_or_nan: [(lambda a: np.linalg.slogdet(a)[1], regular(3, 3))],
    linalg.det_sign: [(lambda a: np.linalg.slogdet(a).sign * a, regular(3, 3))],
    elementwise.arcsinh: one(np.arcsinh),
    elementwise.arccosh: one(lambda x: np.arccosh(1 + x), positive),
    elementwise.arctanh: one(np.arctanh, small),
    elementwise.cbrt: one(np.cbrt),
    elementwise.exp2: one(np.exp2),
    elementwise.floor: one(lambda x: np.floor(x) * x),
    elementwise.ceil: one(lambda x: np.ceil(x) * x),
    elementwise.trunc: one(lambda x: np.trunc(2 * x) * x),
    elementwise.rint: one(lambda x: np.rint(x) * x),
    elementwise.spacing: one(lambda x: np.spacing(x) * 1e15 * x),
    elementwise.floor_divide: as_factor(np.floor_divide),
    elementwise.heaviside: two(lambda x, y: np.heaviside(np.maximum(x, 0) * (y > 0), y) * x),
    elementwise.remainder: two(np.remainder),
    elementwise.fmod: two(np.fmod),
    elementwise.nextafter: two(np.nextafter),
    elementwise.copysign: two(np.copysign),
    elementwise.signbit: one(lambda x: np.signbit(x) * x),
    special.erf: one(special.erf),
    special.erfc: one(special.erfc),
    special.gamma: one(special.gamma, positive),
    special.lgamma: one(special.lgamma, positive),
    running.cumprod: [(np.cumprod, anywhere(5)), (lambda x: x.cumprod(0), anywhere(3, 2))],
    signals.convolve: [(np.convolve, anywhere(3), anywhere(2))],
    signals.fourier: [(lambda x: abs(np.fft.fft(x)), anywhere(2, 3))],
    complex_forms.analytic: [(lambda x: np.sqrt(x + 1j).real, anywhere(3))],
    factors.cholesky: [(lambda a: np.linalg.cholesky(a + 3 * np.eye(3)), small(3, 3))],
    triangles.lower_inverse: [(lambda a: np.linalg.cholesky(a + 3 * np.eye(4)), small(4, 4))],
    factors.qr: [(lambda a: np.linalg.qr(a).Q, regular(3, 3))],
    factors.pinv: [(lambda a: np.linalg.pinv(a[:2]), regular(3, 3))],
    factors.complex_logdet: [(lambda a: np.linalg.det(a + 1j).imag, regular(2, 2))],
    factors.largest_size: [(lambda a: np.linalg.eigh(a).eigenvectors, regular(2, 2))],
    factors.free_of_basis: [(lambda a: np.linalg.qr(a[:, :2], "complete").Q, regular(3, 3))],
    spectra.eigh: [(lambda a: np.linalg.eigh(a).eigenvectors, regular(3, 3))],
    spectra.svd: [(lambda a: np.linalg.svd(a + np.diag([0, 2])).U, regular(2, 2))],
    spectra.eig: [(lambda a: np.linalg.eig(a).eigenvectors.real, regular(2, 2))],
    spectra.independent: [(lambda a: np.linalg.eigvals(a).real, regular(2, 2))],
    spectra.largest_real: [(lambda a: np.linalg.eig(a * [1, -2]).eigenvectors.imag, regular(2, 2))],
}
