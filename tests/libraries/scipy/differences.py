"""Compare a function's derivatives with differences of the plain function, which SciPy computes."""

import warnings

import numpy as np

import microbp as bp


def differences(f, x, step):
    """The five-point rule, with the input's axis last."""
    columns = []
    for unit in np.eye(len(x)) * step:
        far, near = (np.asarray(f(x + k * unit)) - f(x - k * unit) for k in (2, 1))
        columns.append((8 * near - far) / (12 * step))
    return np.stack(columns, -1)


def assert_close(found, expected, tolerance):
    scale = max(np.max(np.abs(expected)), 1e-3)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def mixed(f):
    """One number that depends on every entry of the result, in a way of its own."""

    def total(x):
        entries = np.ravel(f(x))
        return np.sum(np.sin(0.3 * entries + np.arange(len(entries))))

    return total


def check(f, x, tolerance=1e-7, step=1e-3, second=True, compiles=True):
    """The value, the gradient and the Hessian, and the first two again from compiled code."""
    f, x = mixed(f), np.array(x, float)
    value, gradient = bp.value_and_grad(f)(x)
    assert_close(value, f(x), tolerance / 100)
    assert_close(gradient, differences(f, x, step), tolerance)
    if second:
        assert_close(bp.hessian(f)(x), differences(bp.grad(f), x, step), 10 * tolerance)
    fast = bp.compile(bp.value_and_grad(f), backend="python")
    with warnings.catch_warnings():
        warnings.filterwarnings("error" if compiles else "ignore", ".*uncompiled")
        for point in [x, x * 1.01][: 1 + compiles]:  # the second meets the first one's program
            for found, expected in zip(fast(point), bp.value_and_grad(f)(point), strict=True):
                assert_close(found, expected, tolerance)
