"""NumPy's functions on nodes give NumPy's results, or are refused by name."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp
from microbp import Tensor, Value

X = np.random.default_rng(1).normal(size=(2, 3, 3))

DIFFERENTIATED = [
    lambda x: scipy.special.expit(x) + np.fabs(x),
    lambda x: np.clip(x, -0.5, 0.5) + np.clip(x, a_min=None, a_max=x[0, 0]) + x.clip(min=0),
    lambda x: np.where(x[0], x, 2.0) + np.copy(x) + x.copy() + x.astype(float),
    lambda x: np.mean(a=x, axis=(0, -1), dtype=float, out=None) + x.mean(),
    lambda x: np.var(x, axis=1, ddof=1, keepdims=True) + x.std(-1, keepdims=True) + x.var(),
    lambda x: np.std(x, axis=(0, 2), ddof=1) + x.prod((0, 1)) + x.max(0)[0] + x.min(),
    lambda x: np.add.reduce(x) + np.maximum.reduce(x, axis=0) + np.add.accumulate(x),
    lambda x: np.subtract.outer(x[0], x[1, 0]),
    lambda x: np.squeeze(np.expand_dims(x, (0, -1))) + x[:1].squeeze(0),
    lambda x: np.ravel(x, "F") + x.flatten() + np.reshape(x, -1) + x.reshape((18,)),
    lambda x: np.transpose(x) + x.T + x.transpose() + x.transpose((2, 1, 0)),
    lambda x: np.hstack([x[0, 0], 1.0, x[0, 0, 0]]),
    lambda x: np.hstack([x[0], x[1]]) + np.vstack([x[0], x[1, :2], x[0, 0]]).T,
    lambda x: np.concatenate([x[0], x[1, 0]], axis=None),
    lambda x: np.concatenate(x) + np.stack(x, axis=-2).reshape(6, 3),
    lambda x: np.dot(x, x) + np.dot(2.0, x[0, 0]) + x[0].dot(x[1, 0]),
    lambda x: np.outer(x[0], b=x[1, 0]),
    lambda x: np.diag(x[0], 1) + np.diag(x[0, :2], -1) + np.diag(x[0, 0, :1], 1),
    lambda x: np.trace(x[0]) + x.trace(1, 1, 2) + np.diagonal(x, -1, 2, 1),
    lambda x: x[0].diagonal() * x.diagonal(1, 2, 1).sum() * sum(x.tolist()[1][2]),
    lambda x: np.diff(x, 2) + np.diff(x, axis=0) + np.diff(x, prepend=0.0) + np.diff(x, 0),
    lambda x: np.diff(x, axis=1, append=x[:, :1]),
    lambda x: np.roll(x, 4) + np.roll(x, (1, -1), (0, 2)),
    lambda x: np.polyval(x[0, 0], x[1]) + np.polyval([1, 2, 3], x[0, 0, 0]),
    lambda x: sum(np.linalg.norm(x, p, axis=-1) for p in (None, 0, 1, 2, 3, -1, np.inf, -np.inf)),
    lambda x: sum(np.linalg.norm(x, p, (1, 2), True) for p in ("fro", 1, -1, np.inf, -np.inf)),
    lambda x: np.linalg.solve(x, x[0, 0]) + np.linalg.inv(x)[0, 0] + np.linalg.det(x)[:, None],
    lambda x: np.einsum("bij,bjk->bki", x, x) + np.einsum("...ij,...jk", x, x[0]),
    lambda x: np.einsum("bii->bi", x) + np.einsum("ii", x[0]) + np.einsum("bij->j", x),
    lambda x: np.einsum("i,ij,bk,j->k", x[0, 0], x[1], x[:, 0], x[1, 1], optimize=True),
    lambda x: np.einsum("ij,ij->ji", x[0, :1], x[1]) + np.einsum("ba", x[0]),
    lambda x: np.einsum(x, [0, 1, 2], x[0], [2, 1], [0]) + np.einsum(",i", x[0, 0, 0], x[:, 0, 0]),
    lambda x: x[0, [0, 2], 1:] + x[np.array([True, False]), 0, :2] + x[np.int64(1), -1, -1],
    lambda x: np.full_like(x, x[0, 0, 0]) + x[:0].sum(0) + x[:0].prod(0),
]


@pytest.mark.parametrize("f", DIFFERENTIATED)
def test_values_are_numpys_and_slopes_are_right(f, route):
    v = np.cos(np.arange(X.size)).reshape(X.shape)
    value, slope = route(lambda x: bp.jvp(f, (x,), (v,)))(X)
    assert_allclose(value, f(X), rtol=1e-11, strict=True)
    assert_allclose(slope, (f(X + 1e-6 * v) - f(X - 1e-6 * v)) / 2e-6, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", [n for n in bp.__all__ if callable(getattr(Tensor, n, None))])
def test_a_method_is_the_function_of_its_name(name):
    x = np.abs(X[0]) / 3
    extra = {"clip": (0.1, 0.3), "reshape": (9,)}.get(name, ())
    if name in ("hypot", "arctan2", "logaddexp", "maximum", "minimum", "dot"):
        extra = (x.T,)
    references = {
        "sigmoid": scipy.special.expit,
        "softplus": lambda x: np.logaddexp(0, x),
        "relu": lambda x: x,
        "norm": np.linalg.norm,
        "logsumexp": scipy.special.logsumexp,
        "softmax": lambda x: scipy.special.softmax(x, -1),
    }
    expected = (references.get(name) or getattr(np, name))(x, *extra)
    plain = getattr(bp, name)(x.tolist(), *extra)
    assert type(plain) is (np.ndarray if expected.ndim else float)
    assert_allclose(plain, expected, rtol=1e-13)
    assert_allclose(getattr(Tensor(x), name)(*extra).data, expected, rtol=1e-13)


WITHOUT_GRADIENT = [
    *(np.shape, np.ndim, np.size, np.argmax, np.argmin, np.isnan, np.isinf, np.isfinite),
    *(np.zeros_like, np.ones_like, np.any, np.all, np.count_nonzero, np.nonzero, np.where),
    *(np.isposinf, np.isneginf, np.flatnonzero, np.argwhere),
    lambda x: np.full_like(x, 7),
    lambda x: (x.argmax(axis=0), x.argmin(0), x.any(0), x.all(0), (x > 1).any(0)),
    lambda x: np.isclose(x, [[1 + 1e-9, 0.1], [np.inf, np.nan]], equal_nan=True),
    lambda x: (np.allclose(x[0], [1, 0]), np.array_equal(x[0], [1, 0]), np.array_equal(x, [1])),
]


@pytest.mark.parametrize("f", WITHOUT_GRADIENT)
def test_functions_without_a_gradient_give_plain_results(f, route):
    x = np.array([[1.0, 0.0], [np.inf, np.nan]])
    assert_array_equal(route(f)(Tensor(x, requires_grad=False)), f(x))
    assert np.asarray(f(Tensor(x))).dtype == np.asarray(f(x)).dtype


def test_keywords_of_functions_without_a_gradient():
    x = Tensor([[1.0, 3.0], [4.0, 2.0]])
    assert np.zeros_like(x, dtype=int).dtype == int
    assert np.argmax(x, axis=1, out=None).tolist() == [1, 0]
    with pytest.raises(TypeError, match="argmax with out="):
        np.argmax(x, axis=1, out=np.zeros(2, int))


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (np.packbits, r"numpy.packbits has no derivative rule.*bp\.array_primitive"),
        (
            np.frompyfunc(abs, 1, 1),
            r"abs .* has no derivative rule.*bp\.primitive, as it is elementwise",
        ),
        (np.frompyfunc(max, 2, 1).reduce, r"max.*reduce.*bp\.array_primitive"),
        (lambda x: np.exp(x, out=np.zeros(2)), "exp with out=.*lose its gradient"),
        (lambda x: np.zeros(2).__iadd__(x), "add with out="),
        (lambda x: np.sum(x, 0, float, np.zeros(())), "sum with out="),
        (lambda x: np.dot(x, x, np.zeros(())), "dot with out="),
        (lambda x: np.add.at(np.zeros(2), [0, 0], x), "add.at would write"),
        (lambda x: np.exp(x, dtype="f4"), "exp with dtype=float32"),
        (lambda x: x.sum(dtype=int), "sum with dtype=int"),
        (lambda x: np.pad(x, 1, "median"), "pad with mode='median'"),
        (lambda x: np.cov(x, aweights=[1, 2]), "cov with aweights="),
        (lambda x: np.asmatrix(np.eye(2)) * x, "np.matrix"),
        (lambda x: x * np.asmatrix(np.eye(2)), "np.matrix"),
        (lambda x: np.logaddexp(x * 1j, 1), "logaddexp of complex numbers"),
    ],
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_anything_else_is_refused_by_name(f, message):
    with pytest.raises(TypeError, match=message):
        f(Tensor([1.0, 2.0]))


PREDICATES = [np.isnan, np.isinf, np.isfinite, np.signbit, np.logical_not, np.isposinf, np.isreal]
PREDICATES += [np.any, np.all, lambda x: x.any(), lambda x: x.all(), lambda x: np.isclose(x, 1)]
PREDICATES += [lambda x: np.less(x, 2), lambda x: np.equal(1, x), lambda x: np.logical_or(x, 0)]
PREDICATES += [lambda x: np.greater(x, 2, dtype=bool), lambda x: np.isnan(x * 1j)]


@pytest.mark.parametrize("predicate", PREDICATES)
def test_a_predicate_of_a_value_is_numpys_boolean(predicate):
    assert predicate(Value(1.0)) is predicate(np.float64(1.0))


def test_array_functions_take_a_value():
    x = Value(3.0)
    y = np.sum(x) + np.mean(x) + np.prod(x) + np.max(x) + np.ravel(x)[0] + x.T + np.cumsum(x)[0]
    (y + np.var(x) + bp.logsumexp(x) + bp.softmax(x) + bp.norm(x) + np.squeeze(x)).backward()
    assert x.grad == 10
    assert bp.grad(bp.norm)(0.0) == bp.grad(bp.std)(1.0) == 0


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: x.sum(3), "out of bounds"),
        (lambda x: x.reshape(-1, order="K"), "order"),
        (lambda x: np.concatenate([x, x[0]]), "equally many axes"),
        (lambda x: bp.stack([]), "at least one"),
        (lambda x: np.diag(x), "vector or a matrix"),
        (lambda x: np.diff(x, -1), "negative"),
        (lambda x: np.linalg.inv(x[0, :2]), "square"),
        (lambda x: np.einsum("ijk,i->k", x, x[0, 0]), "'i' has sizes 2 and 3"),
        (lambda x: np.einsum("ij->k", x[0]), "output subscript"),
    ],
)
def test_bad_arguments_are_named(f, message):
    with pytest.raises(ValueError, match=message):
        f(Tensor(X))


@pytest.mark.parametrize("name", ["var", "std", "trace", "diagonal", "cumsum", "argmax", "argmin"])
def test_methods_have_numpys_defaults(name):
    x = np.random.default_rng(0).normal(size=(2, 3, 4))
    found = getattr(Tensor(x), name)()
    found = found.data if isinstance(found, bp.Value | Tensor) else found
    assert_allclose(found, getattr(x, name)(), rtol=1e-13, strict=True)


def test_the_defaults_of_methods_that_arrays_lack():
    x = np.random.default_rng(0).normal(size=(2, 3, 4))
    assert_allclose(Tensor(x).norm().data, np.linalg.norm(x), strict=True)
    assert_allclose(Tensor(x).logsumexp().data, scipy.special.logsumexp(x), strict=True)
    assert_allclose(Tensor(x).softmax().data, scipy.special.softmax(x, -1), strict=True)


def test_a_stack_of_one():
    assert np.stack([Tensor([1.0, 2.0])], axis=1).data.tolist() == [[1], [2]]


def test_a_computed_index_may_repeat_or_read_a_plain_table(route):
    picked = route(bp.grad(lambda p: p[(p > 0).astype(int)].sum()))
    assert picked(np.array([0.7, -1.3, 2.1])).tolist() == [1, 2, 0]
    slopes = route(bp.grad(lambda x: np.interp(x, [0, 1, 2], [0, 1, 4]).sum()))
    assert [slopes(np.array(x)).tolist() for x in ([0.5, 1.5], [1.5, 3.0])] == [[1, 3], [3, 0]]
