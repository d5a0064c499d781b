"""Users' own functions of whole arrays."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

A = np.array([[2.0, 1.0], [0.5, 3.0]])
B = np.array([1.0, -2.0])


def solved_back(adjoint, h, a, b):
    share = np.linalg.solve(a.T, adjoint)
    return -np.outer(share, h), share


def plain_only(adjoint, h, a, b):
    return solved_back(*(np.frombuffer(x).reshape(x.shape) for x in (adjoint, h, a, b)))


solve = bp.array_primitive("solve", np.linalg.solve, solved_back)
opaque = bp.array_primitive("opaque", np.linalg.solve, plain_only)
either = pytest.mark.parametrize("route", [lambda f: f, bp.compile], ids=["eager", "auto"])


@either
@pytest.mark.parametrize("f", [solve, opaque])
def test_first_derivatives_by_every_transform(f, route):
    inverse = np.linalg.inv(A)
    da, db = route(bp.grad(lambda a, b: f(a, b).sum(), (0, 1)))(A, B)
    assert_allclose(da, -np.outer(inverse.sum(0), inverse @ B))
    assert_allclose(db, inverse.sum(0))
    assert_allclose(route(bp.jacobian(lambda b: f(A, b)))(B), inverse)
    assert_allclose(route(bp.jacobian(lambda s: f(A, [s, 2 * s])))(1.0), inverse @ [1, 2])
    assert_allclose(route(lambda b: bp.jvp(lambda b: f(A, b), (b,), (B,))[1])(B), inverse @ B)


@either
def test_higher_derivatives_need_a_pullback_that_runs_on_nodes(route):
    def curvature(f):
        return route(bp.hessian(lambda s: f(A + s * np.eye(2), B)[0]))(0.0)

    assert curvature(solve) == pytest.approx(2 * (np.linalg.matrix_power(A, -3) @ B)[0])
    with pytest.raises(TypeError, match="'opaque' has no higher derivative"):
        curvature(opaque)


def test_the_pullback_is_called_once_and_constants_arrive_as_they_are():
    calls = []

    def pullback(adjoint, h, x, n, y, kind):
        calls.append((n, kind))
        return adjoint * y * np.ones(3), None, adjoint * x.sum()

    f = bp.array_primitive("f", lambda x, n, y, kind: x.sum() * y, pullback)
    x, y = bp.Tensor([1.0, 2.0, 3.0]), bp.Value(2.0)
    f(x, 3, y, kind="fast").backward()
    assert (x.grad.tolist(), y.grad, calls) == ([2, 2, 2], 6, [(3, "fast")])
    assert type(calls[0][0]) is int


def test_functions_that_write_to_their_arguments_harm_nothing():
    def pullback(adjoint, h, x):
        adjoint *= 2
        h[:] = x[:] = 0
        return adjoint

    f = bp.array_primitive("f", lambda x: np.multiply(x, 2, out=x), pullback)
    x = bp.Tensor(B)
    y = f(x)
    (y + x).sum().backward()
    assert (x.data.tolist(), y.data.tolist(), x.grad.tolist()) == ([1, -2], [2, -4], [3, 3])


def test_it_is_an_ordinary_function():
    assert solve.__name__ == "solve"
    assert_allclose(pickle.loads(pickle.dumps(solve))(A, B), np.linalg.solve(A, B))


@pytest.mark.parametrize(
    ("pullback", "error", "message"),
    [
        (lambda adjoint, h, a, b: adjoint, TypeError, "each of its 2 input"),
        (lambda adjoint, h, a, b: (a, b, b), TypeError, "but gave 3"),
        (lambda adjoint, h, a, b: None, TypeError, "NoneType"),
        (lambda adjoint, h, a, b: (b, b), ValueError, r"shape \(2,\) for input 0.*\(2, 2\)"),
        (lambda adjoint, h, a, b: (a, b * bp.Value(1.0)), TypeError, "node from outside"),
    ],
)
def test_a_wrong_pullback_is_named(pullback, error, message):
    f = bp.array_primitive("f", np.dot, pullback)
    with pytest.raises(error, match=message):
        bp.grad(lambda a, b: f(a, b).sum(), (0, 1))(A, B)


def test_a_node_that_would_get_no_share_is_refused():
    w = bp.Value(2.0)
    with pytest.raises(TypeError, match="node from outside"):
        bp.array_primitive("f", lambda x: w * x, solved_back)(bp.Tensor(B))
    with pytest.raises(TypeError, match="by position"):
        solve(A, b=bp.Tensor(B))


@pytest.mark.filterwarnings("error")
def test_a_pullback_is_plain_code_at_second_order_too():
    def pullback(adjoint, h, x):
        share = np.zeros(2)
        view = share[:]
        view += np.asarray(x) * math.sqrt(adjoint**2) * 2
        return share

    squares = bp.array_primitive("squares", lambda x: x @ x, pullback)
    assert_allclose(bp.hessian(squares)(B), 2 * np.eye(2))
    outer = bp.grad(lambda s: s * bp.grad(lambda b: s * opaque(A, b).sum())(B)[0])
    assert outer(3.0) == pytest.approx(6 * np.linalg.inv(A).sum(0)[0])
