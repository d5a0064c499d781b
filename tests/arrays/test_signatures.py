"""Every rule takes NumPy's own signature.

A sample call of each function is spelt in each way that the signature allows, which must work.
Then each optional parameter is given other values: the result is right, or the call is refused, and
`refused_options.txt` pins which.
"""

import inspect
import warnings
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp
from microbp.arrays import dispatch
from tests.arrays import calls

SIMPLE = ["a", "u", "a, b", "u, v", "a, 1", "[a, b]", "a, (3, 3)", "a > 0, a, b", "a, float"]
SIMPLE += ["np.array([1, 2]), (3, 3)"]
VALUES = {
    "axis": [0, -1, None, (0, 1), np.int64(1)],
    "axes": [(1, 0), [0], 1],
    "keepdims": [True],
    "where": [True, np.array([True, False, True])],
    "initial": [0.5],
    "dtype": [float, "f8", complex, np.float32, int],
    "order": ["C", "F", "A", "K"],
    "casting": ["unsafe", "no"],
    "mode": ["wrap", "clip", "same", "r", "edge", "mean"],
    "kind": ["stable", "introselect", "table"],
    "method": ["lower", "weibull"],
    "norm": ["ortho", "forward"],
    "ord": [1, np.inf, 3, "fro"],
    "side": ["right"],
    "indexing": ["ij"],
    "UPLO": ["U"],
    "device": ["cpu"],
    "shape": [(2, 3)],
    "s": [(2, 4)],
    "p": [1],
    **{name: [np.array([1, 2, 4])] for name in ("weights", "fweights", "aweights")},
    **{name: [0.3] for name in ("rcond", "rtol", "atol", "tol", "period", "dx")},
    **{name: [0.3] for name in ("left", "right", "prepend", "append", "to_end", "to_begin")},
    **{name: [0.3] for name in ("min", "max", "a_min", "a_max", "default", "mean", "nan")},
}


class Varying(np.ndarray):
    """Marks the arrays of a sample that are to be tracked, and notes the calls that they meet."""

    found = None

    def __array_function__(self, function, types, args, kwargs):
        found, Varying.found = Varying.found, None  # NumPy's own calls are no samples
        try:
            result = super().__array_function__(function, types, args, kwargs)
        finally:
            Varying.found = found
        if found is not None:
            found[function].append((args, kwargs))
        return result


@cache
def samples():
    found = Varying.found = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):
        for line in calls.lines_of("calls.txt"):
            calls.function_of(line)(calls.X.view(Varying))
        for arguments in SIMPLE:
            args = calls.function_of(f"({arguments},)")(calls.X.view(Varying))
            for function in [f for f in dispatch.FUNCTIONS if not found[f]]:
                if plain_result(function, args, {}) is not None:
                    found[function].append((args, {}))
    Varying.found = None
    return found


def moved(x, t):
    """The argument, with each varying array moved by t in a direction of its own."""
    if isinstance(x, list | tuple):
        return type(x)([moved(part, t) for part in x])
    if not isinstance(x, Varying):
        return x
    x = np.asarray(x)
    return x + t * np.cos(7 * np.nan_to_num(x)) if x.dtype.kind in "fc" else x


def plain_result(function, args, kwargs, t=0.0):
    try:
        return function(*moved(args, t), **{key: moved(x, t) for key, x in kwargs.items()})
    except Exception:
        return None


def weighed(result):
    numbers = (y for y in calls.parts(result) if not isinstance(y, type | np.dtype))
    total = 0.0
    for y in numbers:
        weights = np.cos(np.arange(np.size(y))).reshape(np.shape(y))
        total = total + np.sum(weights * np.where(np.isfinite(y), y, 0.0))
    return total


def assert_right(function, args, kwargs):
    """On nodes made by hand, and in followed code. Nothing, if NumPy itself rejects the call."""
    if (expected := plain_result(function, args, kwargs)) is None:
        return

    def scalar(t):
        given = {key: moved(x, t) for key, x in kwargs.items()}
        return weighed(function(*moved(args, t), **given)) + t

    slope, shown = calls.slope(scalar, 0.0, 1.0, 1e-5), f"{function.__name__} with {kwargs}"
    found = bp.value_and_grad(scalar, check=False)(0.0)
    assert_allclose(found, (scalar(0.0), slope), 1e-6, 1e-7, err_msg=shown)
    t = bp.Value(0.0)
    result = function(*moved(args, t), **{key: moved(x, t) for key, x in kwargs.items()})
    assert list(map(np.shape, calls.parts(result))) == list(map(np.shape, calls.parts(expected)))
    (y := weighed(result) + t).backward()
    assert_allclose((y.data, t.grad), found, 1e-9, 1e-9, err_msg=shown)


def spellings(signature, args, kwargs):
    """With the defaults written out: all that can be by position, and then by keyword."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    yield bound.args, bound.kwargs
    kinds = [p.kind for p in signature.parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        count = kinds.count(inspect.Parameter.POSITIONAL_ONLY)
        named = zip(list(signature.parameters)[count:], bound.args[count:], strict=False)
        yield bound.args[:count], dict(named) | bound.kwargs


def variations(signature, args, kwargs):
    """Each optional parameter with each other value."""
    for name, parameter in signature.parameters.items():
        if (default := parameter.default) is parameter.empty or name == "out":
            continue
        usual = [not default] if type(default) is bool else [0, 1, 2, True]
        for value in VALUES.get(name, usual):
            bound = signature.bind(*args, **kwargs)
            bound.arguments[name] = value
            yield name, value, bound.args, bound.kwargs


def name_of(function):
    return f"{getattr(function, '__module__', 'numpy')}.{function.__name__}".removeprefix("numpy.")


def signature_of(function):
    try:
        return inspect.signature(function)
    except ValueError:
        pytest.skip("this NumPy gives no signature for a compiled function")


def calls_of(function):
    if not isinstance(function, np.ufunc):
        found = samples()[function]
        return found[:1] if function is np.linalg.svd else found[:1] + found[1:][-1:]
    a, b = (0.5 + 0.4 * np.tanh(calls.X)).view(Varying)
    return [((a, b)[: function.nin], {})]


UFUNCS = {f for f in vars(np).values() if isinstance(f, np.ufunc) and dispatch.has_rule(f)}
WITH_RULES = sorted({*dispatch.FUNCTIONS, *UFUNCS} - {np.empty_like}, key=name_of)
REFUSED = set(calls.lines_of("refused_options.txt"))
each_function = pytest.mark.parametrize("function", WITH_RULES, ids=name_of)
pytestmark = pytest.mark.filterwarnings("ignore")


@each_function
def test_each_spelling_of_a_call(function):
    signature = signature_of(function)
    assert calls_of(function)
    for sample in calls_of(function):
        for args, kwargs in spellings(signature, *sample):
            assert_right(function, args, kwargs)


@each_function
def test_other_values_of_each_option(function):
    signature = signature_of(function)
    for sample in calls_of(function):
        for name, value, args, kwargs in variations(signature, *sample):
            if name == "where" and isinstance(function, np.ufunc):
                continue  # without `out`, NumPy leaves the other entries unset
            try:
                assert_right(function, args, kwargs)
            except (TypeError, ValueError) as error:
                is_narrower = name == "dtype" and (
                    value in (np.float32, int) or "imaginary" in str(error)
                )
                assert is_narrower or f"{name_of(function)} {name}" in REFUSED, (name, value, error)


@each_function
def test_out_is_filled_in_followed_code(function):
    signature = signature_of(function)
    args, kwargs = calls_of(function)[0]
    expected = plain_result(function, args, kwargs)
    if "out" not in signature.parameters or not isinstance(expected, np.ndarray | np.generic):
        return

    def scalar(t):
        bound = signature.bind(*moved(args, t), **{k: moved(x, t) for k, x in kwargs.items()})
        bound.arguments["out"] = out = np.ones_like(expected)
        if isinstance(function, np.ufunc) and function.signature is None:
            bound.arguments["where"] = calls.MASK
        assert function(*bound.args, **bound.kwargs) is out
        return weighed(out) + t

    if plain_result(scalar, (0.0,), {}) is None:
        return
    found = bp.value_and_grad(scalar, check=False)(0.0)
    assert_allclose(found, (scalar(0.0), calls.slope(scalar, 0.0, 1.0, 1e-5)), 1e-6, 1e-7)


@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize("layout", [lambda a: a, np.transpose])
def test_the_memory_order_of_a_result(order, layout):
    def f(x):
        a = layout(x[:, 0] * 1)
        results = np.exp(a, order=order), np.add(a, a[0], order=order), *np.modf(a, order=order)
        results += (np.greater(a, 0, order=order), np.clip(a, 0, 1, order=order))
        return weighed([y.ravel("K") for y in results])

    assert_allclose(bp.value_and_grad(f, check=False)(calls.X)[0], f(calls.X))
