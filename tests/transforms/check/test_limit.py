"""At a special point: the limit where nearby derivatives agree, and the convention at a true kink."""

# ruff: noqa: E501

import math

import numpy as np
import pytest

import microbp as bp

T = np.array([0.3, 1.1, 2.0])
DATA, LABELS = np.array([[1.0, 2], [3, -1], [0.5, 0.5]]), np.array([1.0, 0, 1])
LOG3 = math.log(3)


def box_cox(lam):
    return LOG3 if lam == 0 else (3.0**lam - 1) / lam


def skipping_zeros(c):
    return sum(c[k] * T[k] for k in range(3) if c[k] != 0)


def logistic(w):
    z = DATA @ w
    return np.sum(np.maximum(z, 0) - z * LABELS + np.log1p(np.exp(-np.abs(z))))


def newton_from_the_root(a):
    x = 1.0
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return x


LIMITS = {
    "branch": (box_cox, 0.0, LOG3**2 / 2),
    "where": (lambda x: np.where(x == 0, 1.0, np.expm1(x) / x), 0.0, 0.5),
    "threshold": (lambda x: 1.0 if abs(x) < 1e-8 else math.expm1(x) / x, 0.0, 0.5),
    "isclose": (lambda x: LOG3 if np.isclose(x, 2) else (3 ** (x - 2) - 1) / (x - 2), 2.0, LOG3**2 / 2),
    "cancelling digits": (lambda x: 0.5 if x == 0 else (np.exp(x) - 1 - x) / x**2, 0.0, 1 / 6),
    "tiny scale": (lambda x: 1.0 if x == 0 else np.expm1(1e7 * x) / (1e7 * x), 0.0, 5e6),
    "huge scale": (lambda x: 1.0 if x == 0 else np.expm1(x / 1e4) / (x / 1e4), 0.0, 5e-5),
    "skipped zeros": (skipping_zeros, np.array([0.0, 2.0, 0.0]), T),
    "mask as a factor": (lambda c: np.sum(c * T * (c != 0)), np.array([0.0, 2.0, 0.0]), T),
    "equal rates": (
        lambda k: np.exp(-k[0]) if k[0] == k[1] else (np.exp(-k[0]) - np.exp(-k[1])) / (k[1] - k[0]),
        np.array([0.7, 0.7]),
        -np.exp(-0.7) / 2 * np.ones(2),
    ),
    "relus that cancel": (lambda x: bp.relu(x) - bp.relu(-x), 0.0, 1.0),
    "kinks away from 0": (lambda x: bp.relu(x - 3) - bp.relu(3 - x), 3.0, 1.0),
    "sign times size": (lambda x: np.sum(np.sign(x) * np.abs(x) * T), np.zeros(3), T),
    "zero meets pole": (lambda x: np.sqrt(x) ** 2, 0.0, 1.0),
    "cube root of a cube": (lambda x: np.cbrt(x**3), 0.0, 1.0),
    "parallel resistors": (lambda r: 1 / (1 / r[0] + 1 / r[1]), np.array([0.0, 2.0]), [1.0, 0.0]),
    "started at the root": (newton_from_the_root, 1.0, 0.5),
    "beside a true kink": (lambda p: box_cox(p[0]) + 5 * bp.relu(p[1]), np.zeros(2), [LOG3**2 / 2, 0]),
    "under a lasso": (lambda c: skipping_zeros(c) + 0.01 * np.abs(c).sum(), np.zeros(3), T),
    "small beside the rest": (lambda p: 1e-4 * box_cox(p[0]) + p[1] ** 2, np.array([0.0, 1.0]), [1e-4 * LOG3**2 / 2, 2]),
    "with stop_gradient": (lambda x: box_cox(x) * bp.stop_gradient(x + 2), 0.0, LOG3**2),
}  # fmt: skip

CONVENTIONS = {
    "relu": (lambda x: bp.relu(x), 0.0, 0.0),
    "abs": (lambda x: abs(x) + 2 * x, 0.0, 2.0),
    "leaky relu": (lambda x: bp.relu(x) - 0.9 * bp.relu(-x), 0.0, 0.0),
    "if": (lambda x: x if x > 0 else 0.1 * x, 0.0, 0.1),
    "clip": (lambda x: np.clip(x, 0, 1), 1.0, 0.5),
    "max of three": (np.max, np.ones(3), np.ones(3) / 3),
    "max of ten": (np.max, np.zeros(10), np.ones(10) / 10),
    "norm": (np.linalg.norm, np.zeros(3), np.zeros(3)),
    "std": (np.std, np.ones(3), np.zeros(3)),
    "floor": (lambda x: np.floor(x) + x, 2.0, 1.0),
    "sqrt": (np.sqrt, 0.0, np.inf),
    "a power near 1": (lambda x: x**1.1, 0.0, 0.0),
    "masked zero": (lambda x: np.where(x != 0, np.exp(x), 0.0), 0.0, 0.0),
    "barrier": (lambda x: 1e10 if x <= 0 else x, 0.0, 0.0),
    "softened sign": (lambda x: x / (abs(x) + 1e-12), 0.0, 1e12),
    "softened direction": (lambda x: T @ (x / (np.linalg.norm(x) + 1e-12)), np.zeros(3), 1e12 * T),
    "floored length": (lambda x: x / max(abs(x), 1e-12), 0.0, 1e12),
    "steep and narrow": (lambda x: x + 1e-9 * np.tanh(1e9 * x) + 0 * abs(x), 0.0, 2.0),
}


@pytest.mark.parametrize("case", [*LIMITS, *CONVENTIONS])
def test_gradient(case):
    f, x, expected = (LIMITS | CONVENTIONS)[case]
    slope = bp.grad(f)
    for _ in range(2):
        np.testing.assert_allclose(slope(x), expected, rtol=1e-7, atol=1e-9 * (case in LIMITS))


HESSIANS = {
    "logistic": (logistic, np.zeros(2), DATA.T @ DATA / 4),
    "logistic and lasso": (lambda w: logistic(w) + np.abs(w).sum(), np.zeros(2), DATA.T @ DATA / 4),
    "gaussian": (lambda x: np.exp(-(np.sqrt(np.sum(x**2)) ** 2)), np.zeros(2), -2 * np.eye(2)),
    "branch": (box_cox, 0.0, LOG3**3 / 3),
    "sinc": (lambda x: 1.0 if x == 0 else np.sin(x) / x, 0.0, -1 / 3),
    "squared hinge": (lambda x: bp.relu(x) ** 2, 0.0, 0.0),
    "cone": (np.linalg.norm, np.zeros(2), np.zeros((2, 2))),
}


@pytest.mark.parametrize("case", HESSIANS)
def test_hessian(case):
    f, x, expected = HESSIANS[case]
    np.testing.assert_allclose(bp.hessian(f)(x), expected, rtol=1e-6, atol=1e-8)


def test_each_transform_takes_the_limit():
    def f(c):
        return np.array([skipping_zeros(c), c[1] ** 2])

    x, matrix = np.array([0.0, 2.0, 0.0]), np.array([T, [0, 4, 0]])
    close, curvature = np.testing.assert_allclose, DATA.T @ DATA / 4
    close(bp.jacobian(f)(x), matrix)
    close(bp.jacobian(f, sparse=True)(x).toarray(), matrix)
    close(bp.jvp(f, (x,), (T,))[1], matrix @ T)
    close(bp.vjp(f, x)[1](np.array([2.0, -1.0]))[0], [2, -1] @ matrix)
    close(bp.hvp(logistic)(np.zeros(2), T[:2]), curvature @ T[:2])
    close(bp.hessian(logistic, sparse=True)(np.zeros(2)).toarray(), curvature)
    close(bp.value_and_grad(bp.grad(box_cox))(0.0), (LOG3**2 / 2, LOG3**3 / 3), rtol=1e-6)


def test_trees_and_extras_keep_their_form():
    def f(scale, p):
        return scale * box_cox(p["lam"]) + np.sum(p["w"] ** 2), "extra"

    slopes = bp.value_and_grad(f, (0, 1), has_aux=True)
    (value, extra), (by_scale, by_p) = slopes(2.0, {"lam": 0.0, "w": T})
    assert (value, extra, by_scale) == (2 * LOG3 + np.sum(T**2), "extra", LOG3)
    assert type(by_p["lam"]) is float and by_p["lam"] == pytest.approx(LOG3**2)
    assert by_p["w"].tolist() == (2 * T).tolist()  # what was right keeps its bits


def test_a_limit_can_be_differentiated_by_a_node_from_outside():
    scale = bp.Value(2.0)
    bp.grad(lambda lam: scale * box_cox(lam))(0.0).backward()
    assert scale.grad == pytest.approx(LOG3**2 / 2)


def test_a_later_call_at_a_tie_is_checked():
    slope = bp.grad(box_cox)
    for lam in np.linspace(1, 2, 10):
        slope(lam)
    for _ in range(10):
        assert slope(0.0) == pytest.approx(LOG3**2 / 2)


def test_a_tie_that_was_harmless_by_chance_is_not_trusted():
    slope = bp.grad(lambda a, gain: 0.0 if a == 0 else a * gain)
    for _ in range(10):
        assert slope(0.0, 0.0) == 0
    assert slope(0.0, 3.0) == pytest.approx(3)


def test_a_trusted_tie_does_not_hide_another():
    def f(x):
        gaps = x[:, None] - x
        return np.sum(np.where(gaps == 0, 1.0, np.expm1(gaps) / gaps) * np.triu(np.ones((3, 3))))

    slope = bp.grad(f)
    for k in range(10):
        slope(T + k)
    np.testing.assert_allclose(slope(np.ones(3)), [1, 0, -1], atol=1e-8)


def test_a_cache_of_the_last_point():
    last = {}

    def f(x):
        if not last or not np.allclose(x, last["x"]):
            last.update(x=x.copy(), y=np.exp(x))
        return np.sum(last["y"] + x)

    slope = bp.grad(f)
    for k in range(3):
        f(T + k)
        np.testing.assert_allclose(slope(T + k), np.exp(T + k) + 1)


def test_a_later_call_that_takes_a_shortcut_without_a_tie():
    last = [1.0]

    def root(a):
        x = last[0]
        while abs(x * x - a) > 1e-12:
            x = (x + a / x) / 2
        last[0] = float(x)
        return x

    slope = bp.grad(root)
    np.testing.assert_allclose([slope(4.0), slope(9.0), slope(9.0)], [1 / 4, 1 / 6, 1 / 6], 1e-6)
