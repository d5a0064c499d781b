"""Every call in calls.txt gives NumPy's value, and the derivatives of NumPy's differences.

The calls in followed.txt work only inside a transform, which follows NumPy's own code.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp
from tests.arrays import calls

LINES = calls.lines_of("calls.txt")
each_call = pytest.mark.parametrize("line", LINES)
followed_too = pytest.mark.parametrize("line", LINES + calls.lines_of("followed.txt"))
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:All-NaN", "ignore:Degrees of", "ignore::PendingDeprecationWarning"
)


@each_call
def test_on_nodes_made_by_hand(line):
    f, x = calls.function_of(line), bp.Tensor(calls.X)
    calls.assert_values(f(x), f(calls.X))
    scalar = calls.scalar_of(f)
    scalar(x).backward()
    expected = calls.slope(scalar, calls.X, calls.DIRECTION, 1e-4)
    assert_allclose(np.vdot(x.grad, calls.DIRECTION), expected, 1e-6, 1e-8)


@followed_too
def test_to_second_order(line):
    calls.assert_derivatives(calls.scalar_of(calls.function_of(line)))


@followed_too
def test_compiled_at_another_point(line):
    scalar = calls.scalar_of(calls.function_of(line))
    fast = bp.compile(bp.value_and_grad(scalar), backend="python")
    for x in (calls.X, calls.X[::-1] * 0.9):
        value, gradient = fast(x)
        assert_allclose(value, scalar(x), rtol=1e-9)
        assert_allclose(gradient, bp.grad(scalar)(x), rtol=1e-7, atol=1e-9)
