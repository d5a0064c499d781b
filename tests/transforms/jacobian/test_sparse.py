"""Sparse Jacobians and Hessians, against finite differences and closed forms."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp
from microbp.ops.array_op import ArrayOp
from microbp.transforms.jacobian import passes
from tests.transforms.jacobian.test_dense import FUNCTIONS, differences, on_one_vector

pytestmark = pytest.mark.filterwarnings("error:.*runs uncompiled")
sparse = pytest.importorskip("scipy.sparse")
optimize = pytest.importorskip("scipy.optimize")


def broyden(x):
    padded = np.concatenate([np.zeros(1), x, np.zeros(1)])
    return (3 - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1


def broyden_slopes(x):
    ones = np.ones(len(x) - 1)
    return sparse.diags_array([-ones, 3 - 4 * x, -2 * ones], offsets=[-1, 0, 1])


def assert_same(found, expected):
    assert type(found) is sparse.csr_array and found.has_canonical_format
    assert found.shape == expected.shape
    assert abs(found - expected).max() < 1e-9


@pytest.fixture
def seeds(monkeypatch):
    counts, original = [], passes._one_pass
    monkeypatch.setattr(passes, "_one_pass", lambda *a: counts.append(len(a[2])) or original(*a))
    return counts


@pytest.mark.parametrize("repeats", [1, 8])
@pytest.mark.parametrize(("f", "args"), FUNCTIONS)
def test_no_rule_drops_an_entry(f, args, repeats):
    joined, v = on_one_vector(f, args, repeats)
    found = bp.jacobian(joined, sparse=True)(v).toarray()
    assert_allclose(found, differences(joined, v), atol=1e-6, rtol=1e-6)


BAND = np.eye(6) - 2 * np.eye(6, k=1)


@pytest.mark.parametrize(
    ("f", "pattern"),
    [
        (lambda x: BAND @ x**2, BAND),
        (lambda x: x**2 @ BAND, BAND.T),
        (lambda x: (BAND * x**2).sum(1), BAND),
        (lambda x: np.where(BAND != 0, x[:, None] * x, 0).sum(1), BAND),
        (lambda x: np.cumsum(x * x), np.tri(6)),
        (lambda x: np.maximum(x, 0) * np.roll(x, 1), np.eye(6) + np.roll(np.eye(6), 1, 0)),
        (lambda x: bp.relu(x) + np.where(x > 0, x, 0) + x * (x > 0), np.eye(6)),
        (lambda x: [x[i] * x[i + 1] for i in range(5)], BAND[:5]),
        (lambda x: bp.softmax(x.reshape(3, 2), 1), np.kron(np.eye(3), np.ones((2, 2)))),
        (lambda x: x.reshape(3, 1, 2) @ x.reshape(3, 2, 1), np.kron(np.eye(3), [1, 1])),
        (lambda x: np.convolve(x * x, [1.0, 2.0], "valid"), BAND[:5]),
        (lambda x: np.ones(2), np.zeros((2, 6))),
    ],
)
def test_the_pattern_is_the_structure_at_any_point(f, pattern, route):
    jacobian = route(bp.jacobian(f, sparse=True))
    for x in (np.zeros(6), np.array([1.0, -2, 3, -4, 5, 6])):
        found = jacobian(x)
        if x.any():
            expected = differences(lambda x: np.ravel(f(x)), x)
            assert_allclose(found.toarray(), expected, atol=1e-6)
        found.data[:] = 1
        assert_array_equal(found.toarray(), pattern != 0)
        found.indices[:] = 0  # the result is the caller's own


def test_another_branch_has_another_pattern(route):
    jacobian = route(bp.jacobian(lambda x: x * x if x[0] > 0 else x[::-1], sparse=True))
    assert_array_equal(jacobian(np.ones(3)).toarray(), 2 * np.eye(3))
    assert_array_equal(jacobian(-np.ones(3)).toarray(), np.eye(3)[::-1])


def test_a_long_band_takes_three_seeds_and_linear_memory(seeds):
    x = np.linspace(-1, 0, 100_000)
    tracemalloc.start()
    found = bp.jacobian(broyden, sparse=True)(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(found, broyden_slopes(x))
    assert sum(seeds) == 3 and peak < 100 * x.nbytes


def test_a_full_row_and_a_full_column_take_few_seeds(seeds):
    x = np.linspace(1, 2, 20_000)
    found = bp.hessian(lambda x: x[0] * np.sum(x[1:] ** 2), sparse=True, check=False)(x)
    edge = sparse.csr_array(2 * x[None, 1:])
    arrow = sparse.block_array([[None, edge], [edge.T, 2 * sparse.eye_array(len(x) - 1)]])
    assert_same(found, arrow)
    assert sum(seeds) <= 4


def test_a_sparse_matrix_lends_its_pattern(seeds):
    x = np.linspace(-1, 0, 100_000)
    A = broyden_slopes(x).tocsr()
    assert_same(bp.jacobian(lambda x: A @ x**2, sparse=True)(x), A @ sparse.diags_array(2 * x))
    assert sum(seeds) == 3


def test_a_large_dense_result_is_coloured_too(seeds):
    x = np.linspace(-1, 0, 400)
    assert_allclose(bp.jacobian(broyden)(x), broyden_slopes(x).toarray(), atol=1e-14)
    assert sum(seeds) == 3
    assert_allclose(bp.jacobian(lambda x: x - x.mean())(x), np.eye(400) - 1 / 400)


def test_least_squares_takes_it(route):
    jacobian = route(bp.jacobian(broyden, sparse=True))
    fit = optimize.least_squares(broyden, -np.ones(300), jacobian)
    assert fit.cost < 1e-15 and sparse.issparse(fit.jac)


def test_structures_give_a_matrix_for_each_pair_of_leaves(route):
    def f(p):
        return {"y": p["W"] * p["s"]}, "extra"

    W = np.arange(4.0).reshape(2, 2)
    found, extra = route(bp.jacobian(f, has_aux=True, sparse=True))({"W": W, "s": 3.0})
    assert_same(found["y"]["W"], 3 * np.eye(4))
    assert_same(found["y"]["s"], W.reshape(4, 1))
    assert extra == "extra"


def test_an_opaque_rule_is_a_full_block_and_takes_no_forward_pass():
    def rule(adjoint, h, x):
        return np.array(list(memoryview(adjoint)))[::-1]

    flip = ArrayOp("flip", lambda x: x[::-1], rule)

    def f(x):
        return np.concatenate([flip(x[:2]), x[2] * np.arange(9)])

    x = np.ones(3)
    expected = np.block([[np.eye(2)[::-1], np.zeros((2, 1))], [np.zeros((9, 2)), np.c_[:9]]])
    assert_array_equal(bp.jacobian(f)(x), expected)
    assert_same(bp.jacobian(f, sparse=True)(x), expected)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="not sparse: more than 50,000,000"):
        bp.jacobian(lambda x: x - x.mean(), sparse=True)(np.ones(100_000))
    with pytest.raises(TypeError, match="cannot carry a gradient"):
        bp.grad(lambda s: bp.jacobian(lambda x: s * x, sparse=True)(np.ones(2)).sum())(1.0)
