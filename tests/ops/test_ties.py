"""At repeated eigenvalues and singular values, the gradient is right wherever it exists."""

from functools import partial

import numpy as np
import pytest
from numpy import linalg as la
from numpy.testing import assert_allclose

import microbp as bp
from tests.arrays.calls import assert_derivatives

rng = np.random.default_rng(3)
TURN, OTHER = (la.qr(rng.normal(size=(n, n))).Q for n in (4, 6))
W = rng.normal(size=(4, 4))
SPECTRA = {"equal": [1, 1, 1, 1], "pair": [0.5, 2, 2, 3], "pairs": [1, 1, 3, 3]}
SPECTRA |= {"nearly": [1, 1 + 1e-9, 1 + 1e-6, 2], "zeros": [0, 0, 0, 2]}
MATRICES = {name: TURN * w @ TURN.T for name, w in SPECTRA.items()} | {"identity": np.eye(4)}


def function_of(a, g):
    w, v = la.eigh(a)
    return (v * g(w)) @ v.conj().T


def through_eig(a):
    w, v = la.eig(a)
    return np.sum(W * (v @ np.diag(np.exp(w)) @ la.inv(v)).real)


def polar(a):
    u, _, vh = la.svd(a, full_matrices=False)
    return u @ vh


def shrunk(a):
    u, s, vh = la.svd(a, full_matrices=False)
    return (u * np.tanh(s)) @ vh


SMOOTH = {
    "exponential": lambda a: np.sum(W * function_of(a, np.exp)),
    "whitening": lambda a: np.sum(np.sin(W @ function_of(a, lambda w: (w + 0.5) ** -0.5))),
    "vanishing": lambda a: np.sum(W * function_of(a, lambda w: w - 1)),
    "values": lambda a: np.sum((la.eigvalsh(a) - 1) ** 2 + np.log(1 + la.eigvalsh(a))),
    "values_and_vectors": lambda a: np.sum(np.exp(la.eigh(a)[0])) * function_of(a, np.sin)[0, 1],
    "two_calls": lambda a: np.sum(W * (la.eigh(a)[1] * np.exp(la.eigvalsh(a)) @ la.eigh(a)[1].T)),
    "three_calls": lambda a: np.sum(W * (la.svd(a).U * np.sin(la.svdvals(a)) @ la.svd(a).Vh)),
    "hermitian": lambda a: abs(function_of(a + 1j * (a - a.T), np.exp)[2, 0] + 1j) ** 2,
    "stack": lambda a: np.sum(W * (la.eigh(np.stack([a, a + W]))[1][0] ** 2).sum(1)),
    "singular_values": lambda a: np.sum(np.cos(la.svdvals(a))),
    "odd_function": lambda a: np.sum(W * shrunk(a)),
    "tall": lambda a: np.sum(np.sin(shrunk(OTHER[:, :4] @ a + OTHER[:, 2:] @ (a - a.T)) + 1)),
    "wide": lambda a: np.sum(np.sin(shrunk(a @ OTHER[:4] + (a - a.T) @ OTHER[2:]) + 1)),
    "polar": lambda a: np.sum(W * polar(a + np.eye(4))),
    "nuclear": lambda a: la.norm(a + np.eye(4), "nuc") ** 2,
}


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("name", SMOOTH)
def test_smooth_functions_to_second_order(name, matrix):
    assert_derivatives(SMOOTH[name], x=MATRICES[matrix], h=1e-3)


@pytest.mark.parametrize("name", ["exponential", "values", "tall"])
def test_one_compiled_function_serves_tied_and_distinct_values(name):
    route = partial(bp.compile, backend="python")
    fast = route(bp.grad(SMOOTH[name]))
    for a in (W + W.T, np.eye(4), MATRICES["pair"], W @ W.T):
        assert_allclose(fast(a), bp.grad(SMOOTH[name])(a), atol=1e-9)
    assert_derivatives(SMOOTH[name], route, np.eye(4), 1e-3)


def test_the_square_root_of_the_identity_on_every_route(route):
    gradient = route(bp.grad(lambda a: function_of(a, np.sqrt)[0, 1]))(np.eye(2))
    assert_allclose(gradient, [[0, 0], [0.5, 0]], atol=1e-14)


def test_every_transform_and_backward_know_the_square_root_of_the_identity():
    def root(a):
        return function_of((a + a.T) / 2, np.sqrt)

    half = (W + W.T) / 4  # √(I + εW) = I + εW/2 + …
    assert_allclose(bp.jvp(root, (np.eye(4),), (W,))[1], half, atol=1e-14)
    assert_allclose(np.tensordot(bp.jacobian(root)(np.eye(4)), W), half, atol=1e-14)
    assert_allclose(bp.jacobian(lambda t: root(np.eye(4) + t * W))(0.0), half, atol=1e-14)
    a = bp.Tensor(np.eye(4))
    root(a).backward(W)
    assert_allclose(a.grad, half, atol=1e-14)


def test_the_hessian_of_a_log_determinant_by_eigenvalues():
    hessian = bp.hessian(lambda a: np.log(la.eigvalsh((a + a.T) / 2)).sum())(np.eye(4))
    assert_allclose(np.tensordot(hessian, W), -(W + W.T) / 2, atol=1e-14)


@pytest.mark.parametrize("columns", [slice(2), slice(2, 4)])
def test_a_projector_on_a_repeated_value(columns):
    def projected(a):
        v = la.eigh(a)[1][:, columns]
        return np.sum(W * (v @ v.T))

    assert_derivatives(projected, x=MATRICES["pairs"], h=1e-3)


@pytest.mark.parametrize("a", [np.eye(4), np.diag([1.0, 2, 2, 3]), W * [1, 1, 2, 3] @ la.inv(W)])
def test_a_matrix_function_through_eig(a):
    expm = pytest.importorskip("scipy.linalg").expm_frechet
    assert_allclose(bp.grad(through_eig)(a), expm(a.T, W)[1], rtol=1e-7, atol=1e-9)


def test_two_decompositions_in_a_row():
    def twice(a):
        return np.sum(W * function_of(function_of((a + a.T) / 2, np.sqrt), np.sqrt))

    assert_allclose(bp.grad(twice)(np.eye(4)), (W + W.T) / 8, atol=1e-14)
    with pytest.raises(TypeError, match="repeated eigenvalues"):
        bp.hessian(twice)(np.eye(4))


def test_what_has_no_gradient_gets_no_finite_one():
    assert not np.isfinite(bp.grad(lambda a: la.eigh(a)[1][:, 0] @ W[0])(np.eye(4))).all()


def test_what_has_no_rule_is_refused():
    with pytest.raises(la.LinAlgError, match="defective"):
        bp.grad(lambda a: np.sum(la.eigvals(a).real ** 2))(np.array([[1.0, 1.0], [0.0, 1.0]]))
    with pytest.raises(TypeError, match="full_matrices=False"):
        bp.grad(lambda a: la.svd(a).U[:, -1] @ W[0])(W[:, :2])


def test_values_alone_need_no_second_derivative_of_what_follows():
    plain = bp.array_primitive(
        "plain", np.prod, lambda adjoint, h, w: adjoint * h / np.frombuffer(w)
    )
    assert_allclose(bp.grad(lambda a: plain(la.eigh(a)[0]))(2 * np.eye(3)), 4 * np.eye(3))
