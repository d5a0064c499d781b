"""A derivative that differences contradict is refused, at the user's line."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize

import microbp as bp
from microbp.engine import table

X = np.array([0.31, -0.48, 1.16, 0.9])


def searched(x, halvings=45):
    """x, found by bisection: no gradient passes."""
    low, high = -4.1, 4.3
    for _ in range(halvings):
        middle = (low + high) / 2
        low, high = (low, middle) if middle > x else (middle, high)
    return middle


def decay(rate):
    return integrate.solve_ivp(lambda t, y: -rate * y, (0, 1), [1.0]).y[0, -1]


doubled = bp.primitive("doubled", lambda x: 2 * x, lambda h, x: 7.0)
MANY = np.random.default_rng(0).normal(size=5000)

DROPPED = {
    "all": (lambda x: searched(x[0]), X),
    "a term": (lambda x: np.sum(np.sin(x)) + searched(x[1]) ** 2, X),
    "a small term": (lambda x: np.sum(np.sin(x)) + 1e-5 * searched(x[1]), X),
    "a share of one entry in many": (lambda x: np.sum(x**2) + 0.1 * searched(x[7]), MANY),
    "a tiny term of its own entry": (lambda x: np.sum(x[1:] ** 2) + 1e-5 * searched(x[0]), MANY),
    "an entry near 0": (lambda x: np.sum(np.exp(x)) + searched(x[0]), np.array([1e-9, 1.0])),
    "at zeros": (lambda x: np.sum(np.exp(x)) + searched(x[0]), np.zeros(3)),
    "on a large offset": (lambda x: 1e6 + x[0] + searched(x[1]), X),
    "a loose search": (lambda x: x[0] + searched(x[1], 24), X),
    "a looser search": (lambda x: x[0] + searched(x[1], 15), X),
    "a loose search alone": (lambda x: searched(x[1], 18), X),
    "at the edge of a domain": (lambda x: np.sqrt(x[0]) ** 4 + searched(x[0]), np.zeros(1)),
    "in a tree": (lambda p: p["a"] * searched(p["b"][1]), {"a": 2.0, "b": [1.0, 0.7]}),
    "beside a loose solver": (lambda x: decay(x[0]) + 0.1 * searched(x[0]), X),
    "beside a root": (lambda x: optimize.brentq(lambda y: y**3 - x[0], 0, 2) + searched(x[0]), X),
    "beside a user's rule": (lambda x: doubled(x[0]) + searched(x[0]), X),
    "beside stop_gradient": (lambda x: x[0] * bp.stop_gradient(x[1]) + searched(x[2]), X),
    "beside floor": (lambda x: np.floor(x[0]) * x[1] + searched(x[2]), X),
    "with node methods": (lambda x: x.tanh().sum() + searched(x[2]), X),
}


@pytest.mark.parametrize("case", DROPPED)
def test_a_dropped_term_is_refused_at_every_call(case):
    f, x = DROPPED[case]
    slope = bp.grad(f)
    for _ in range(2):
        with pytest.raises(TypeError, match=r"test_refusals.py\", line \d+: .*(middle|decay)"):
            slope(x)


def vector_valued(x):
    return np.array([1e3 * x[0] * x[1], x[2] + searched(x[3])])


def scalar(x):
    return x[0] ** 3 + searched(x[1]) ** 2


TRANSFORMS = {
    "grad": lambda **k: bp.grad(scalar, **k)(X),
    "value_and_grad": lambda **k: bp.value_and_grad(lambda x: (scalar(x), x), has_aux=True, **k)(X),
    "jacobian": lambda **k: bp.jacobian(vector_valued, **k)(X),
    "sparse jacobian": lambda **k: bp.jacobian(vector_valued, sparse=True, **k)(X),
    "hessian": lambda **k: bp.hessian(scalar, **k)(X),
    "sparse hessian": lambda **k: bp.hessian(scalar, sparse=True, **k)(X),
    "hvp": lambda **k: bp.hvp(scalar, **k)(X, X),
    "vjp": lambda **k: bp.vjp(vector_valued, X, **k),
    "jvp": lambda **k: bp.jvp(vector_valued, (X,), (X,), **k),
    "grad of grad": lambda **k: bp.grad(bp.grad(lambda x: searched(x) * x * x), **k)(0.7),
    "grad of compiled": lambda **k: bp.grad(bp.compile(scalar), **k)(X),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_each_transform_checks_unless_told_not_to(name):
    with pytest.raises(TypeError, match="check=False"):
        TRANSFORMS[name]()
    TRANSFORMS[name](check=False)


def test_a_tangent_that_avoids_the_fault_is_right():
    assert bp.jvp(scalar, (X,), (np.eye(4)[0],))[1] == pytest.approx(3 * X[0] ** 2)


def test_the_message_gives_both_slopes():
    with pytest.raises(TypeError, match=r"slope 2, but on plain numbers its slope is (3|2.9999)"):
        bp.grad(lambda x: 2 * x + searched(x))(0.7)


def test_a_wrong_rule_is_refused(monkeypatch):
    monkeypatch.setattr(table.sinh, "partials", (lambda h, x: 1.0001 * table.cosh(x),))
    with pytest.raises(TypeError, match=r"np.sinh\(x\)"):
        bp.grad(lambda x: np.sum(np.sinh(x)))(X)


def test_a_wrong_value_is_refused(monkeypatch):
    def inner(x):
        return np.sinh(x)

    monkeypatch.setattr(table.sinh, "kernel", lambda x: np.sinh(x) + 0.01)
    with pytest.raises(TypeError, match=r"(?s)returns 2.*but 2.*return np.sinh\(x\)"):
        bp.grad(lambda x: np.sum(inner(x) ** 2) - 1)(X)


def test_a_term_with_no_slope_at_the_first_point_is_found_at_the_second():
    slope = bp.grad(lambda x: np.sum(x) + searched(x[0]) ** 4)
    slope(np.zeros(4))
    with pytest.raises(TypeError):
        slope(X)


def test_functions_that_share_their_code_do_not_share_a_verdict():
    def slope_of(term):
        return bp.grad(lambda x: x + term(x))(0.7)

    for _ in range(10):
        slope_of(np.sin)
    with pytest.raises(TypeError):
        slope_of(searched)


def golden(target):
    low, high = 0.0, 3.0
    while high - low > 1e-6:
        left, right = low + 0.382 * (high - low), low + 0.618 * (high - low)
        low, high = (low, right) if (left - target) ** 2 < (right - target) ** 2 else (left, high)
    return low


def through_a_table(x, path):
    pd.DataFrame({"a": [x, x]}).to_csv(path)
    return x * pd.read_csv(path).a[0]


LOST = {
    "a search that ends at a tolerance": lambda x, _: x + golden(x),
    "text with few digits": lambda x, _: x + float(f"{x:.4f}"),
    "hex": lambda x, _: float.fromhex(x.hex()),
    "a table in a file": through_a_table,
}


@pytest.mark.filterwarnings("ignore:.*runs uncompiled")
@pytest.mark.parametrize("name", LOST)
def test_a_lost_slope_is_refused_on_every_route(name, route, tmp_path):
    with pytest.raises(TypeError, match=r"test_refusals.py\", line"):
        route(bp.grad(LOST[name]))(0.31, str(tmp_path / "x.csv"))
