"""Derivatives of any order pass through loops and branches, and may be taken inside them."""

import math

import numpy as np
from numpy.testing import assert_allclose

import microbp as bp

DATA = np.cos(np.arange(300.0) ** 2)


def path(p):
    x, xs = 0.1, np.zeros(len(DATA))
    for t, d in enumerate(DATA):
        x = math.sin(x * p[0] + d) if x > p[2] / 2 else x * p[1] + p[3] ** 2 + 0.6
        while abs(x) > 1.2:
            x *= 0.7 + 0.1 * p[0]
        xs[t] = x
    return xs


def cost(p):
    return np.mean(path(p) ** 2)


def test_a_tall_jacobian(compiling):
    fast = compiling(bp.jacobian(path))
    for p in compiling.points():
        assert_allclose(fast(p), compiling.differences(path, p), atol=1e-6)
    compiling.assert_built_once()


def test_a_wide_jacobian(compiling):
    fast = compiling(bp.jacobian(lambda p: path(p)[-3:]))
    for p in compiling.points():
        assert_allclose(fast(p), compiling.differences(path, p)[-3:], atol=1e-6)
    compiling.assert_built_once()


def test_a_sparse_jacobian_keeps_its_entries(compiling):
    p = compiling.points()[0]
    found = compiling(bp.jacobian(path, sparse=True))(p)
    assert_allclose(found.toarray(), compiling.differences(path, p), atol=1e-6)


def test_a_sparse_jacobian_of_a_scan_keeps_its_entries(compiling):
    fast = compiling(
        bp.jacobian(lambda x: bp.scan(lambda s, y: (s + y,) * 2, 0.0, x)[1], sparse=True)
    )
    assert fast(np.ones(3)).toarray().tolist() == np.tri(3).tolist()


def test_a_hessian_and_its_product(compiling):
    hessian, product = compiling(bp.hessian(cost)), compiling(bp.hvp(cost))
    for p in compiling.points(count=2):
        expected = compiling.differences(bp.grad(cost, check=False), p)
        assert_allclose(hessian(p), expected, atol=1e-5)
        assert_allclose(product(p, p), expected @ p, atol=1e-5)
    assert (len(compiling.programs), compiling.plain_runs) == (2, 0)


def test_one_parameter_needs_no_tape(compiling):
    def f(a):
        return cost(a[0] * np.ones(4)) + path(np.append(a, [0.1, 0.2, 0.3]))[-1]

    def decay(rate):
        x = np.ones(3)
        while x[0] > 0.01:
            x = x * (1 - rate * np.arange(1, 4) / 10)
        return x.sum()

    compiling.once(f, size=1)
    fast = compiling(bp.grad(decay))
    # There are 90 rounds.
    assert_allclose(fast(0.5), sum(-9 * k * (1 - k / 20) ** 89 for k in (1, 2, 3)), rtol=1e-12)


def test_a_zero_that_meets_a_pole_still_decides_a_branch(compiling):
    def f(x):
        slope, total = bp.grad(lambda y: np.where(y > 0, np.sqrt(y), y).sum()), 0.0
        for d in DATA:
            total += 1 if slope(x * d * np.ones(2))[0] == 1 else 0
        return total

    assert compiling(f)(1.0) == np.sum(DATA <= 0)


def test_a_third_derivative_of_a_while(compiling):
    def root(a):
        x = 1.0
        while abs(x * x - a) > 1e-15 * a:
            x = (x + a / x) / 2
        return (x + a / x) / 2

    third = compiling(bp.grad(bp.grad(bp.grad(root))))
    assert_allclose([third(2.0), third(9.0)], [3 / 8 * 2**-2.5, 3 / 8 * 9**-2.5], rtol=1e-9)
    compiling.assert_built_once()


def descend(f, x):
    while np.sum((g := bp.grad(f)(x)) ** 2) > 1e-24:
        x = x - 0.3 * g
    return x


def test_the_gradient_of_a_search_that_takes_gradients(compiling):
    def f(p):
        best = descend(lambda x: np.sum((x - p[:2] * p[2:]) ** 2), np.zeros(2))
        return best @ best

    fast = compiling(bp.grad(f))
    for p in compiling.points():
        assert_allclose(fast(p), 2 * np.tile(p[:2] * p[2:], 2) * np.roll(p, 2), atol=1e-9)
    compiling.assert_built_once()


def test_an_inner_derivative_is_not_confused_with_the_outer(compiling):
    def f(x):
        def inner(y):
            total = 0.0
            while total < 100:
                total += x * y * y
            return total

        return x * bp.grad(inner)(x)

    # At x = 2 there are 13 rounds, so f is 26 x³.
    assert compiling(bp.grad(f))(2.0) == 78 * 4
