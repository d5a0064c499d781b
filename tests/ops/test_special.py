"""The derivatives of math.lgamma, against mpmath's."""

import pytest

from microbp.ops.special import polygamma


@pytest.mark.parametrize("order", range(4))
@pytest.mark.parametrize("x", [-7.3, -0.2, 1e-3, 0.5, 3.0, 19.9, 1e6])
def test_polygamma(order, x):
    expected = float(pytest.importorskip("mpmath").psi(order, x))
    assert polygamma(order)(x) == pytest.approx(expected, rel=1e-12)
