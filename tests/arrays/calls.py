"""Calls of NumPy's functions, as expressions in x, and the check that each must pass.

An expression sees these parts of one array x of shape (2, 3, 3):

    a, b  3×3 matrices     s  a symmetric positive definite matrix     z  a complex matrix
    u, v  vectors          t  a single number                          p  positive entries
    tall  a 6×3 matrix     gappy  x with NaN in some places

MASK and the np.matrix M are constants.
"""

import ast
import linecache
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import microbp as bp

X = np.random.default_rng(1).normal(size=(2, 3, 3))
DIRECTION = np.cos(np.arange(X.size)).reshape(X.shape)
MASK = np.array([[1, 0, 1], [1, 1, 1], [0, 1, 1]], bool)
NAMES = {"np": np, "la": np.linalg, "fft": np.fft, "MASK": MASK, "nan": np.nan, "inf": np.inf}
NAMES |= {"P": np.polynomial.polynomial, "M": np.arange(9.0).reshape(3, 3).view(np.matrix) / 3}
PARTS = {
    "a": "x[0]",
    "b": "x[1]",
    "u": "x[0, 0]",
    "v": "x[1, 1]",
    "t": "x[0, 1, 1]",
    "p": "x[0] ** 2 + 0.5",
    "s": "x[0] @ x[0].T + np.eye(3)",
    "z": "x[0] + 1j * x[1]",
    "tall": "x.reshape(6, 3)",
    "gappy": "np.where(MASK, x, nan)",
}


def source_of(expression, name="f"):
    used = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
    lines = [f"    {part} = {how}\n" for part, how in PARTS.items() if part in used]
    return f"def {name}(x):\n{''.join(lines)}    return {expression}\n"


def function_of(expression):
    """A function with source, as a notebook's cell has, so that it is followed."""
    name, source, scope = f"<call {expression}>", source_of(expression), dict(NAMES)
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)  # noqa: S102
    return scope["f"]


def lines_of(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def parts(result):
    """The real arrays in a result, which may be complex, or a tuple."""
    if isinstance(result, list | tuple):
        return [part for one in result for part in parts(one)]
    result = np.asarray(result) if isinstance(result, np.matrix) else result
    if np.iscomplexobj(result):
        return [result.real, result.imag]
    return [result]


def scalar_of(f):
    """One number that depends on every result differently, and not linearly."""

    def scalar(x):
        total = 0.0
        for k, y in enumerate(parts(f(x))):
            weights = np.cos(k + np.arange(np.size(y))).reshape(np.shape(y))
            y = np.where(np.isfinite(y), y, 0.0)
            total = total + np.sum(weights * y + np.sin(y) / 4)
        return total + 0 * x[0, 0, 0]

    return scalar


def slope(f, x, direction, h):
    """A central difference of the fourth order."""
    near, far = (f(x + k * h * direction) - f(x - k * h * direction) for k in (1, 2))
    return (8 * near - far) / (12 * h)


def assert_values(found, expected):
    found, expected = parts(found), parts(expected)
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        one = one.data if isinstance(one, bp.Value | bp.Tensor) else one
        assert np.shape(one) == np.shape(other)
        assert_allclose(np.asarray(one, float), other, rtol=1e-9, atol=1e-12)


def assert_derivatives(scalar, route=lambda f: f, x=X, h=1e-4):
    """The gradient and the curvature in fixed directions, against differences of plain NumPy."""
    one = np.cos(np.arange(x.size)).reshape(x.shape)
    other = np.sin(2.0 + np.arange(x.size) ** 2).reshape(x.shape)
    both = route(lambda x: (*bp.value_and_grad(scalar)(x), bp.hvp(scalar)(x, one)))
    value, gradient, curvature = both(x)
    assert_allclose(value, scalar(x), rtol=1e-9, atol=1e-12)
    for direction in (one, other):
        assert_allclose(np.vdot(gradient, direction), slope(scalar, x, direction, h), 1e-6, 1e-8)
    second = slope(lambda x: slope(scalar, x, one, h), x, other, h)
    assert_allclose(np.vdot(curvature, other), second, rtol=1e-4, atol=1e-5)
