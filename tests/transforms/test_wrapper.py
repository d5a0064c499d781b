"""Transforms pass for functions, carry extras along, and take dataclasses."""

import dataclasses
import inspect
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

import microbp as bp

TRANSFORMS = [bp.grad, bp.value_and_grad, bp.jacobian, bp.hessian]


def decay(t, size, rate=1.0):
    """What is left."""
    return size * np.exp(-rate * t)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_name_docstring_and_signature(transform):
    f = transform(decay)
    assert (f.__name__, f.__doc__) == ("decay", "What is left.")
    assert inspect.signature(f) == inspect.signature(decay)


def test_the_signature_of_hvp_has_the_vector():
    assert list(inspect.signature(bp.hvp(decay)).parameters) == ["t", "v", "size", "rate"]


def test_curve_fit_counts_the_parameters():
    t = np.linspace(0, 2, 9)
    slope = bp.grad(lambda t, size, rate: np.sum(decay(t, size, rate)))
    assert_allclose(curve_fit(slope, t, -3 * 0.5 * np.exp(-0.5 * t))[0], [3, 0.5])


class Cubic:
    size = 2.0

    def at(self, x):
        return self.size * x**3

    slope, slope_by_number, bend, along = bp.grad(at), bp.grad(at, 1), bp.hessian(at), bp.hvp(at)
    without_self = bp.grad(lambda x: x * x)


def test_on_a_method():
    cubic = Cubic()
    assert cubic.slope(3.0) == cubic.slope_by_number(3.0) == bp.grad(cubic.at)(3.0) == 54
    assert (cubic.bend(3.0), cubic.along(3.0, 0.5)) == (36, 18)
    assert cubic.without_self(3.0) == 6
    assert pickle.loads(pickle.dumps(cubic.slope))(3.0) == 54


def test_a_decorated_function_pickles_here_and_for_another_process(tmp_path):
    (tmp_path / "model.py").write_text(
        "import microbp as bp\n@bp.grad\n@bp.grad\ndef bend(x, *, n=3):\n    return x**n\n"
    )
    dump = "import model, pickle, sys; sys.stdout.buffer.write(pickle.dumps(model.bend))"
    load = "import pickle, sys; print(pickle.loads(sys.stdin.buffer.read())(2.0))"
    stored = subprocess.check_output([sys.executable, "-c", dump], cwd=tmp_path)
    shown = subprocess.check_output([sys.executable, "-c", load], input=stored, cwd=tmp_path)
    assert float(shown) == 12


def with_extra(x):
    return np.sum(x**3), {"twice": 2 * x, "name": "cube", "count": 2}


def test_each_transform_hands_the_extra_back_last(route):
    x, v = np.array([1.0, 2.0]), np.array([1.0, -1.0])
    (value, extra), gradient = route(bp.value_and_grad(with_extra, has_aux=True))(x)
    _, pullback, of_vjp = bp.vjp(with_extra, x, has_aux=True)
    cases = [
        ((gradient, extra), 3 * x**2),
        (route(bp.grad(with_extra, has_aux=True))(x), 3 * x**2),
        (route(bp.jacobian(with_extra, has_aux=True))(x), 3 * x**2),
        (route(bp.hessian(with_extra, has_aux=True))(x), np.diag(6 * x)),
        (route(bp.hvp(with_extra, has_aux=True))(x, v), 6 * x * v),
        (bp.jvp(with_extra, (x,), (v,), has_aux=True)[1:], 3 - 12),
        ((pullback(2.0)[0], of_vjp), 6 * x**2),
    ]
    assert value == 9
    for (found, extra), expected in cases:
        assert_allclose(found, expected)
        assert (type(extra["twice"]), extra["name"], extra["count"]) == (np.ndarray, "cube", 2)
        assert_allclose(extra["twice"], 2 * x)


def test_an_extra_keeps_an_outer_derivative():
    def outer(a):
        return bp.grad(lambda x: (x * x, a * x**2), has_aux=True)(a)[1]

    assert bp.grad(outer)(2.0) == 12


def test_a_pair_and_has_aux_must_go_together():
    with pytest.raises(TypeError, match="must return a pair"):
        bp.grad(np.sin, has_aux=True)(1.0)
    with pytest.raises(TypeError, match="has_aux=True"):
        bp.grad(with_extra)(np.ones(2))


@dataclasses.dataclass(frozen=True, slots=True)
class Spring:
    stiffness: float
    lengths: np.ndarray
    copies: int = 2
    name: str = "spring"

    def __post_init__(self):
        assert self.stiffness > 0

    def energy(self):
        return -sum(self.stiffness * np.sum(self.lengths**2) for _ in range(self.copies))


def test_a_dataclass_has_a_gradient_and_keeps_its_settings(route):
    gradient = route(bp.grad(Spring.energy))(Spring(3, np.array([1.0, 2.0])))
    assert (type(gradient), gradient.stiffness) == (Spring, -10)
    assert (gradient.copies, gradient.name) == (2, "spring")
    assert_allclose(gradient.lengths, [-12, -24])


def test_a_bad_field_is_named():
    with pytest.raises(TypeError, match=r"args\[0\]\.lengths"):
        bp.grad(Spring.energy)(Spring(1.0, {1, 2}))


@pytest.mark.parametrize("kind", [bp.Value, lambda a: bp.Tensor([a])])
def test_backward_may_not_drop_an_outer_derivative(kind):
    def slope(a):
        v = kind(a)
        (v * v).backward()
        return np.sum(v.grad)

    with pytest.raises(TypeError, match="outer derivative"):
        bp.grad(slope)(3.0)
    assert bp.grad(lambda a: a * slope(2.0))(3.0) == 4


@pytest.mark.parametrize("order", [bp.grad, bp.hessian])
def test_the_origin_is_a_kink_of_arctan2(order, route):
    assert not route(order(lambda p: np.arctan2(p[0], p[1])))(np.zeros(2)).any()
    assert_allclose(route(bp.grad(bp.arctan2))(1e-200, 1e-200), 0.5e200)
    assert math.isclose(bp.grad(bp.arctan2, 1)(1.0, 2.0), -0.2)
