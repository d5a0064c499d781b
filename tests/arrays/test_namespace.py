"""Whatever NumPy offers, called on tracked arrays, is right or is refused: never wrong.

`namespace.txt` lists what may be refused, and the names that do not compute with floats. Every
other name must be called, and every other call must work.
"""

import importlib
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp
from tests.arrays import calls

MODULES = ["numpy", "numpy.linalg", "numpy.fft", "numpy.lib.scimath"]
MODULES += [
    f"numpy.polynomial.{name}"
    for name in ("polynomial", "chebyshev", "legendre", "hermite", "hermite_e", "laguerre")
]
# These use files, change settings, print, read raw memory, or drop the gradient as asked.
LEFT_OUT = re.compile(
    r"save|load|file|txt|regex|memmap|dump|^set(?!diff|xor)|^show_|^info$|^test$|printoptions"
    r"|empty|masked_all|^ndarray$|recarray|^resize$|getfield|^item$|^data$|promotion|nep50"
)
ARGUMENTS = ["u", "s", "t", "u, v", "s, b", "s, u", "u, 2", "s, 1", "t, u", "u, t", "3, t"]
ARGUMENTS += ["u, v, b[0]", "u, v, 1", "s, 0, 1"]
# Tried only where none of those fits.
RARER = ["u, v, b[0], x", "u, v, [1, 2]", "u, v, b[0], [1, 2, 1]", "u, (3, 1)", "u, (2, 3)", "9"]
RARER += ["x, 3", "[0, 1, 1], u", "[0, 1, 0], [u, v]", "[u > 0], [v]", "'ij,j', s, u", "[s, b, u]"]
RARER += ["np.sin, 0, s", "np.sum, s, [0]", "u, [u > 0], [np.sin]", "u, np.array([2, 0]), 0"]
RARER += ["u, [0.0, 1.0]", "lambda y: y * t, 2", "lambda y: y * t, (2,)"]
# Those that write into their first argument, or make a function.
SPECIAL = {
    **{f"np.{name}": f"(lambda y: (np.{name}(y, {rest}), y)[1])(1 * b)" for name, rest in [
        ("copyto", "u"), ("fill_diagonal", "u"), ("place", "MASK, u"), ("putmask", "MASK, u"),
        ("put", "[0, 5], u"), ("put_along_axis", "np.array([[0], [2], [1]]), t, 1"),
    ]},
    **{f"(1 * b).{name}": f"(lambda y: (y.{name}({rest}), y)[1])(1 * b)" for name, rest in [
        ("fill", "t"), ("partition", "1"), ("put", "[0, 5], u"), ("sort", ""),
    ]},
    "(1 * b).astype": "(1 * b).astype(float)",
    "(1 * b).flat": "(1 * b).flat[::2]",
    "(1 * b).searchsorted": "np.sort(u).searchsorted(v)",
    "(1 * b).choose": "np.array([0, 1, 0]).choose([u, v])",
    "np.bmat": "np.bmat([[s, b], [b, s]])",
    "np.astype": "np.astype(u, float)",
    "np.fromiter": "np.fromiter(u, float)",
    "np.frompyfunc": "np.frompyfunc(np.sin, 1, 1)(u).astype(float)",
    "np.vectorize": "np.vectorize(np.sin)(u)",
}  # fmt: skip


def listed(heading):
    text = Path(__file__).with_name("namespace.txt").read_text("utf-8")
    section = text.partition(f"[{heading}]\n")[2].partition("\n[")[0]
    lines = [line for line in section.splitlines() if not line.startswith("#")]
    return {entry.strip() for line in lines for entry in line.split(";")}


REFUSED, NO_FLOATS = listed("refused"), listed("no floats")


def names_in(path):
    module = importlib.import_module(path)
    for name in sorted(set(module.__all__)):
        if callable(getattr(module, name)) and not LEFT_OUT.search(name):
            yield f"{path.replace('numpy', 'np', 1)}.{name}"


def names():
    methods = (name for name in dir(np.ndarray) if name[0] != "_" and not LEFT_OUT.search(name))
    found = [name for path in MODULES for name in names_in(path)]
    found += [f"(1 * b).{name}" for name in methods]
    return [name for name in found if NO_FLOATS.isdisjoint([name, name.rpartition(".")[2]])]


def is_numbers(result):
    kinds = [np.asarray(part).dtype.kind for part in calls.parts(result)]
    return bool(kinds) and set(kinds) <= set("biuf")


def calls_of(name):
    """Those with which NumPy itself gives numbers that are smooth enough to take differences of."""
    is_ufunc = name.startswith("np.") and isinstance(f := eval(name, calls.NAMES), np.ufunc)  # noqa: S307
    forms = [f"{name}({x})" for x in ARGUMENTS if not is_ufunc or x.count(",") + 1 == f.nin]
    if not name.startswith("np."):
        forms += [name, f"{name}()", f"{name}(0)", f"{name}(0, 1)", f"{name}([0, 1])"]
    if name in SPECIAL:
        return list(smooth([SPECIAL[name]]))
    if name.endswith(("Polynomial", "Chebyshev", "Legendre", "Hermite", "HermiteE", "Laguerre")):
        forms = [f"{name}(u)(v)", f"({name}(u) * {name}(v)).deriv().coef"]
    return list(smooth(forms)) or list(smooth(f"{name}({x})" for x in RARER if not is_ufunc))


def smooth(forms):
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


def refusals_among(found):
    """The calls that are refused. The others are held to NumPy's value and its differences."""
    for form, scalar, expected in found:
        try:
            value, gradient = bp.value_and_grad(scalar, check=False)(calls.X)
        except TypeError:
            yield form
            continue
        assert_allclose(value, scalar(calls.X), rtol=1e-9, atol=1e-12, err_msg=form)
        assert_allclose(np.vdot(gradient, calls.DIRECTION), expected, 1e-5, 1e-7, err_msg=form)


@pytest.mark.parametrize("name", names())
def test_right_or_refused(name):
    with warnings.catch_warnings(action="ignore"):
        found = calls_of(name)
        assert found, "no sample call fits"
        refused = set(refusals_among(found))
    assert name in REFUSED or not refused - REFUSED


def test_masked_arrays_are_right_or_refused():
    names = set(names_in("numpy.ma")) - {"np.ma.angle"}  # it asks a float for its `ndim`
    with warnings.catch_warnings(action="ignore"):
        found = [call for name in names for call in calls_of(name)]
        refused = list(refusals_among(found))
    assert len(found) - len(refused) > 100
