"""Programs as people write them, against their own plain values and central differences."""

import warnings

import numpy as np
import pytest

import microbp as bp
from tests.follow.tools import differences

pytest.importorskip("pandas")
pytest.importorskip("scipy")
from tests.follow.idioms import IDIOMS, POINT
from tests.follow.programs import CASES

PROGRAMS = CASES | {name: (f, POINT) for name, f in IDIOMS.items()}
pytestmark = [
    pytest.mark.parametrize("name", PROGRAMS),
    pytest.mark.filterwarnings("error::microbp.follow.GradientWarning"),
]


def close(found, expected, tolerance):
    assert np.shape(found) == np.shape(expected)
    assert np.abs(found - expected).max() <= tolerance * (1 + np.abs(expected).max())


def test_value_and_first_derivatives(name):
    f, start = PROGRAMS[name]
    x = start.copy()
    close(bp.vjp(f, x)[0], f(start.copy()), 1e-9)
    close(bp.jacobian(f)(x), differences(f, x), 1e-5)
    assert np.array_equal(x, start)


def test_second_derivatives(name):
    f, x = PROGRAMS[name]
    gradient = bp.grad(lambda x: np.sum(f(x) ** 2))
    direction = np.cos(np.arange(len(x)))
    expected = differences(lambda t: gradient(x + t * direction), np.zeros(1))[:, 0]
    close(bp.hvp(lambda x: np.sum(f(x) ** 2))(x, direction), expected, 1e-5)


UNCOMPILED = {"memory_order_decides_views", "syntax", "pandas_sorts_and_joins"}


def test_compiled(name):
    f, x = PROGRAMS[name]
    warnings.filterwarnings("ignore" if name in UNCOMPILED else "error", ".*runs uncompiled")
    fast = bp.compile(bp.value_and_grad(lambda x: np.sum(f(x) ** 2)), backend="python")
    for point in (x, 1.001 * x):
        value, gradient = fast(point)
        close(value, np.sum(f(point.copy()) ** 2), 1e-9)
        close(gradient, differences(lambda x: np.sum(f(x) ** 2), point), 1e-5)
