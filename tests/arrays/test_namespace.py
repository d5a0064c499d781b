"""Whatever NumPy offers, called on tracked arrays, is right or is refused: never wrong."""

import importlib
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp
from tests.arrays import calls

MODULES = ["numpy", "numpy.linalg", "numpy.fft", "numpy.lib.scimath", "numpy.ma"]
MODULES += [
    f"numpy.polynomial.{name}"
    for name in ("polynomial", "chebyshev", "legendre", "hermite", "hermite_e", "laguerre")
]
# These use files, change settings, print, read raw memory, or drop the gradient as asked.
LEFT_OUT = re.compile(
    r"save|load|file|txt|regex|memmap|dump|^set(?!diff|xor)|^show_|^info$|^test$|printoptions"
    r"|empty|masked_all|^ndarray$|recarray|^resize$|getfield|^item$|^data$"
)
ARGUMENTS = ["u", "s", "t", "u, v", "s, b", "s, u", "u, 2", "s, 1", "t, u", "u, t", "3, t"]
ARGUMENTS += ["u, v, b[0]", "u, v, 1", "s, 0, 1"]


def names():
    for path in MODULES:
        module = importlib.import_module(path)
        for name in sorted(set(module.__all__)):
            if callable(getattr(module, name)) and not LEFT_OUT.search(name):
                yield f"{path.replace('numpy', 'np', 1)}.{name}"
    methods = (name for name in dir(np.ndarray) if name[0] != "_" and not LEFT_OUT.search(name))
    yield from (f"(1 * b).{name}" for name in methods)


def is_numbers(result):
    kinds = [np.asarray(part).dtype.kind for part in calls.parts(result)]
    return bool(kinds) and set(kinds) <= set("biuf")


def calls_of(name):
    """Those with which NumPy itself gives numbers that are smooth enough to take differences of."""
    is_ufunc = name.startswith("np.") and isinstance(f := eval(name, calls.NAMES), np.ufunc)  # noqa: S307
    forms = [f"{name}({x})" for x in ARGUMENTS if not is_ufunc or x.count(",") + 1 == f.nin]
    if not name.startswith("np."):
        forms += [name, f"{name}()", f"{name}(0)", f"{name}(0, 1)", f"{name}([0, 1])"]
    for form in forms:
        f = calls.function_of(form)
        scalar = calls.scalar_of(f)
        try:
            x = calls.X.copy()
            if not is_numbers(f(x)) or not np.array_equal(x, calls.X):
                continue
            slopes = [calls.slope(scalar, calls.X, calls.DIRECTION, h) for h in (1e-4, 3e-5)]
        except Exception:
            continue
        if np.isclose(*slopes, rtol=1e-7, atol=1e-8):
            yield form, scalar, slopes[0]


@pytest.mark.parametrize("name", list(names()))
def test_right_or_refused(name):
    with warnings.catch_warnings(action="ignore"):
        for form, scalar, expected in calls_of(name):
            try:
                with warnings.catch_warnings(action="error", category=bp.follow.GradientWarning):
                    value, gradient = bp.value_and_grad(scalar)(calls.X)
            except (TypeError, bp.follow.GradientWarning):
                continue
            except AttributeError:
                assert name.startswith("np.ma.")  # masked arrays are not supported
                continue
            assert_allclose(value, scalar(calls.X), rtol=1e-9, atol=1e-12, err_msg=form)
            assert_allclose(np.vdot(gradient, calls.DIRECTION), expected, 1e-5, 1e-7, err_msg=form)
