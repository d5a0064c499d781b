"""Every rule against finite differences, to first and second order, on every route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp
from microbp.engine.op import Op
from microbp.ops.array_op import ArrayOp
from microbp.ops.matmul import chain_matmul
from tests.ops.samples import SAMPLES

ROWS = [
    pytest.param(op, f, args, id=f"{op.name}-{k}")
    for op, samples in SAMPLES.items()
    for k, (f, *args) in enumerate(samples)
]
each_sample = pytest.mark.parametrize(("op", "f", "args"), ROWS)


def as_one_function(f, args):
    """A function of one vector that depends on each of f's outputs differently, and nonlinearly."""
    ends = np.cumsum([x.size for x in args])

    def joined(v):
        y = f(*(v[end - x.size : end].reshape(x.shape) for x, end in zip(args, ends, strict=True)))
        weights = np.cos(np.arange(np.size(y))).reshape(np.shape(y))
        return np.sum(weights * y + y * y / 8)

    return joined, np.concatenate([x.ravel() for x in args])


def differences(f, v, h):
    return np.array([(f(v + h * e) - f(v - h * e)) / (2 * h) for e in np.eye(len(v))])


def assert_close(found, expected, tolerance):
    assert_allclose(found, expected, atol=tolerance * max(1, np.abs(expected).max()))


@each_sample
def test_a_row_uses_its_op(op, f, args, monkeypatch):
    joined, v = as_one_function(f, args)
    used = set()
    for kind in (Op, ArrayOp):

        def compute(self, *rest, original=kind.compute, **params):
            used.add(self)
            return original(self, *rest, **params)

        monkeypatch.setattr(kind, "compute", compute)
    bp.grad(joined)(v)
    assert op in used


@each_sample
def test_first_and_second_order(op, f, args, route):
    joined, v = as_one_function(f, args)
    u = np.sin(1.0 + np.arange(len(v)))
    both = route(lambda v: (*bp.value_and_grad(joined)(v), bp.hvp(joined)(v, u)))
    value, gradient, curvature = both(v)
    assert value == pytest.approx(joined(v), rel=1e-12)
    assert_close(gradient, differences(joined, v, 1e-6), 1e-7)
    along_u = differences(lambda w: (joined(w + 1e-4 * u) - joined(w - 1e-4 * u)) / 2e-4, v, 1e-4)
    assert_close(curvature, along_u, 1e-5)


ELEMENTWISE = [row for row in ROWS if row.values[0].elementwise]


@pytest.mark.parametrize(("op", "f", "args"), ELEMENTWISE)
def test_as_values(op, f, args):
    for point in zip(*(x.ravel().tolist() for x in np.broadcast_arrays(*args)), strict=True):
        leaves = [bp.Value(x) for x in point]
        y = f(*leaves)
        y.backward()

        def plain(v):
            return f(*v)

        v = np.array(point)
        assert y.data == pytest.approx(plain(v), rel=1e-14)
        assert_close([leaf.grad for leaf in leaves], differences(plain, v, 1e-6), 1e-7)
        second = differences(lambda w: differences(plain, w, 1e-4), v, 1e-4)
        assert_close(bp.hessian(plain)(list(point)), second, 1e-5)


EDGES = [0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 800.0, -800.0, 5e-324, 1e300, np.inf, -np.inf, np.nan]
BY_FORMULA = {
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "relu": lambda x: np.maximum(x, 0),
    "gap": lambda x, y: np.where(x == y, 0, x - y),
    "chain": lambda x, y: np.where((x == 0) | (y == 0), 0, x * y),
    "copy": np.positive,
}
OF_MATH = "erf", "erfc", "gamma", "lgamma"  # see test_special.py
ON_FLOATS = [op for op in SAMPLES if op.elementwise and op.name not in ("where", *OF_MATH)]


@pytest.mark.parametrize("op", ON_FLOATS, ids=lambda op: op.name)
def test_one_answer_at_the_edges(op, backend):
    """Values are NumPy's, and slopes are the same as Value, as Tensor, compiled and in lanes."""
    reference = BY_FORMULA.get(op.name) or getattr(np, op.name)
    count = len(op.partials) or reference.nin
    columns = [grid.ravel() for grid in np.meshgrid(*[EDGES] * count)]
    with np.errstate(all="ignore"):
        expected = reference(*columns) * 1.0
    both = bp.value_and_grad(lambda *args: op(*args) * 1.0, tuple(range(count)), check=False)
    slopes = bp.grad(lambda *args: bp.sum(op(*args)), tuple(range(count)), check=False)(*columns)

    def assert_same(values, found):
        assert_allclose(values, expected, rtol=1e-14, atol=1e-320)
        assert_allclose(found, slopes, rtol=1e-14, atol=1e-15)

    assert_same(op(*columns) * 1.0, slopes)
    for f in (both, bp.compile(both, backend=backend)):
        values, gradients = zip(*map(f, *(x.tolist() for x in columns)), strict=True)
        assert_same(values, np.transpose(gradients))
    assert_same(*bp.compile(both, backend=backend, rows=range(count))(*columns))


def test_a_zero_factor_gives_zero_in_a_matrix_product():
    rng = np.random.default_rng(0)
    for _ in range(60):
        x, y = (rng.choice([0, 0, 0, 1, -2, np.inf, -np.inf, np.nan], s) for s in ((3, 2), (2, 4)))
        with np.errstate(all="ignore"):
            expected = BY_FORMULA["chain"](x[:, :, None], y).sum(axis=1)
        assert_allclose(chain_matmul(x, y), expected)


@pytest.mark.parametrize("rank", [8, 9, 10])
def test_the_gradient_of_a_large_ill_conditioned_determinant(rank):
    rng = np.random.default_rng(rank)
    a = rng.normal(size=(10, rank)) @ rng.normal(size=(rank, 10))
    a[0] *= -1e-5
    minors = [[np.delete(np.delete(a, i, 0), j, 1) for j in range(10)] for i in range(10)]
    cofactors = np.linalg.det(minors) * (-1.0) ** np.add.outer(range(10), range(10))
    assert_close(bp.grad(np.linalg.det)(a), cofactors, 1e-7)


def test_the_log_determinant_of_a_singular_matrix_is_no_error(route):
    value, gradient = route(bp.value_and_grad(lambda a: np.linalg.slogdet(a)[1]))(np.ones((2, 2)))
    assert value == -np.inf
    assert np.isnan(gradient).all()
