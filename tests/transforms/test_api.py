"""grad and its relatives, against derivatives worked out by hand."""

import math
import pickle
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import microbp as bp

Pair = namedtuple("Pair", "first second")


def test_a_gradient_has_its_arguments_structure(route):
    def f(p, scale=1.0):
        return scale * (p["w"] * p["more"][0]).sum() * p["more"][1].first

    p = {"w": np.array([1.0, 2.0]), "more": [3, Pair(4.0, np.ones((1, 2)))]}
    found = route(bp.grad(f))(p, scale=2.0)
    assert_equal(found, {"w": [24, 24], "more": [24, (18, [[0, 0]])]})
    assert [type(x) for x in (found["w"], *found["more"])] == [np.ndarray, float, Pair]


def test_argnums(route):
    def f(x, y, z):
        return x * y**2 * z**3

    assert route(bp.grad(f, -1))(1.0, 2.0, 3.0) == 108
    assert route(bp.value_and_grad(f, (1, 0)))(1.0, 2.0, 3.0) == (108, (108, 108))
    assert route(bp.hessian(f, (0, 1)))(1.0, 2.0, 3.0) == ((0, 108), (108, 54))


def test_gradients_are_fresh_and_arguments_untouched():
    x = np.ones(2)
    a, b = bp.grad(lambda x, y: (x + y).sum(), (0, 1))(x, x)
    a[0] = 5
    assert_array_equal([x, b], np.ones((2, 2)))


def test_a_constant_function_has_gradient_zero(route):
    assert_equal(route(bp.value_and_grad(lambda x: 7))(np.ones(2)), (7, [0, 0]))
    assert route(bp.grad(lambda x: x * np.ones((1, 1))))(2.0) == 1


@pytest.mark.parametrize("rows", [1, 2, 6])
def test_jacobian_in_both_directions(rows, route):
    A = np.arange(rows * 2.0).reshape(rows, 2)

    def f(p):
        return {"y": A @ p["W"] * p["s"], "t": p["s"] ** 2}

    W = np.array([[1.0, 2.0], [3.0, 4.0]])
    J = route(bp.jacobian(f))({"W": W, "s": 3.0})
    assert_allclose(J["y"]["W"], 3 * np.einsum("ik,jl->ijkl", A, np.eye(2)), strict=True)
    assert_allclose(J["y"]["s"], A @ W, strict=True)
    assert_equal(J["t"], {"W": np.zeros((2, 2)), "s": 6})


def test_jacobian_of_repeated_empty_and_constant_outputs(route):
    J = route(bp.jacobian(lambda x: (x, x, x[:0], np.ones(3))))(np.ones(2))
    assert_equal(J, (np.eye(2), np.eye(2), np.zeros((0, 2)), np.zeros((3, 2))))


def test_jacobian_takes_the_cheaper_direction(monkeypatch):
    from microbp.transforms import recording

    passes, original = [], recording.reverse_pass
    monkeypatch.setattr(recording, "reverse_pass", lambda *a: passes.append(1) or original(*a))
    A = np.random.default_rng(0).normal(size=(10_000, 5))
    assert_allclose(bp.jacobian(lambda b: A @ b)(np.ones(5)), A)
    assert_allclose(bp.jacobian(lambda r: r @ A)(np.ones(10_000)), A.T)
    assert len(passes) == 2 + 1


def test_vjp_jvp_and_hvp(route):
    def f(x, s):
        return {"a": x * s, "b": (x * x).sum()}

    x = np.array([1.0, 2.0])
    pulled = route(lambda x: bp.vjp(f, x, 3.0)[1]({"b": 1.0, "a": [1.0, 10.0]}))(x)
    assert_equal(pulled, ([5, 34], 21))
    pushed = route(lambda x: bp.jvp(f, (x, 3.0), ([1.0, 0.0], 2.0)))(x)
    assert_equal(pushed, ({"a": [3, 6], "b": 5}, {"a": [5, 4], "b": 2}))
    curvature = route(bp.hvp(lambda p, k: k * p[0] ** 2 * p[1]))(
        [3.0, 5.0], np.array([1.0, 2.0]), 2.0
    )
    assert curvature == [44, 12]


def test_a_pullback_can_be_used_again():
    _, pullback = bp.vjp(lambda x: x[0] * x[1:], np.array([2.0, 3.0]))
    assert_equal([pullback([1.0]), pullback([2.0])], [([3, 2],), ([6, 4],)])


def test_inner_and_outer_variables_stay_apart(route):
    assert route(bp.grad(lambda x: x * bp.grad(lambda y: x + y)(x)))(5.0) == 1
    assert route(bp.grad(lambda x: x * bp.grad(lambda y: x * y)(x)))(5.0) == 10
    assert route(bp.grad(lambda x: bp.value_and_grad(lambda y: x * x)(1.0)[0]))(5.0) == 10
    assert route(bp.grad(lambda v: bp.jvp(bp.exp, (0.0,), (v * v,))[1]))(5.0) == 10
    assert route(bp.grad(lambda u: bp.vjp(bp.exp, 0.0)[1](u * u)[0]))(5.0) == 10
    assert route(bp.grad(lambda x: bp.jvp(lambda y: x * y * y, (x,), (x,))[1]))(5.0) == 150


def test_any_order(route):
    f = bp.sin
    for _ in range(5):
        f = bp.grad(f)
    assert route(f)(0.3) == pytest.approx(math.cos(0.3))
    third = route(bp.jacobian(bp.hessian(lambda x: x[0] ** 2 * x[1])))(np.ones(2))
    assert_array_equal(third, [[[0, 2], [2, 0]], [[2, 0], [0, 0]]])


def test_a_result_that_depends_on_an_outside_node_is_a_node():
    w = bp.Value(3.0)
    slope = bp.grad(lambda x: w * w * x)(1.0)
    assert w.grad == 0
    slope.backward()
    assert (slope.data, w.grad) == (9, 6)
    data = bp.Tensor([1.0, 2.0], requires_grad=False).mean()
    assert type(bp.grad(lambda x: data * x)(1.0)) is float


def test_stop_gradient_at_every_order(route):
    def f(x):
        return x * x * bp.stop_gradient({"x": [x]})["x"][0]

    assert (route(bp.grad(f))(3.0), route(bp.hessian(f))(3.0)) == (18, 6)
    assert bp.stop_gradient(2) == 2


def test_transforms_pickle():
    assert pickle.loads(pickle.dumps(bp.hessian(bp.exp)))(0.0) == 1


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: bp.grad(3), TypeError, "expected a function"),
        (lambda: bp.grad(bp.exp)(np.ones(2)), TypeError, r"shape \(2,\).*bp\.jacobian"),
        (lambda: bp.grad(lambda x: None)(1.0), TypeError, "returned NoneType"),
        (lambda: bp.grad(bp.exp, 1)(1.0), TypeError, "argnums is 1"),
        (lambda: bp.grad(bp.hypot, (0, -2))(1.0, 1.0), ValueError, "twice"),
        (lambda: bp.grad(bp.sum)({"a": [1.0, "b"]}), TypeError, r"args\[0\]\['a'\]\[1\].*str"),
        (lambda: bp.jvp(bp.exp, 1.0, 1.0), TypeError, "a tuple of tangents"),
        (lambda: bp.jvp(bp.exp, (1.0,), (1.0, 2.0)), ValueError, "length 1"),
        (lambda: bp.hvp(bp.sum)(np.ones(2), np.ones(3)), ValueError, r"v must have shape \(2,\)"),
        (lambda: bp.vjp(lambda x: {"a": x}, 1.0)[1]({"b": 1.0}), ValueError, "keys"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
