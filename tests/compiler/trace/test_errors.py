"""A compiled function raises what the plain one raises, and catches what it catches."""

import contextlib
import math
import warnings

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg

import microbp as bp

X = np.array([0.3, 1.5, 2.0])


def penalised(f, error=np.linalg.LinAlgError):
    def cost(*args):
        try:
            return f(*args)
        except error:
            return 1e10

    return cost


def only_as_a_test(factorise):
    def trace(a):
        factorise(a)
        return np.trace(a)

    return trace


@pytest.mark.parametrize("n", [2, 8, 50])
@pytest.mark.parametrize(
    "factorise",
    [np.linalg.cholesky, np.linalg.inv, scipy.linalg.cholesky, scipy.linalg.cho_factor],
)
def test_a_factorisation_that_is_only_a_test_still_runs(factorise, n, like_plain):
    good, bad = np.eye(n) + 0.1, np.ones((n, n))
    f = only_as_a_test(factorise)
    assert like_plain(f, good, bad, 2 * good) == "cpc"
    assert like_plain(penalised(f), bad, good, bad, good) == "pcpc"


@pytest.mark.parametrize(
    "bad",
    [np.ones((2, 2)), np.zeros((1, 1)), np.arange(1.0, 10).reshape(3, 3), np.ones((5, 2, 2))],
)
def test_a_singular_system_raises_where_lapack_says_so(bad, like_plain):
    n = bad.shape[-1]
    like_plain(lambda a: np.linalg.solve(a, np.ones(n)), bad + np.eye(n), bad)
    like_plain(penalised(np.linalg.inv), bad + np.eye(n), bad)


def test_a_badly_scaled_system_stays_compiled(like_plain):
    assert like_plain(np.linalg.inv, np.diag([1e-30, 1e30])) == "c"


def test_one_singular_example_among_many_raises(like_plain):
    stack = np.eye(2) * np.arange(1.0, 20)[:, None, None]
    assert like_plain(np.linalg.inv, stack, stack * (stack != 7), rows=0) == "cp"


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        (math.sqrt, -1.0),
        (math.log, 0.0),
        (math.exp, 1000.0),
        (math.acos, 2.0),
        (math.sin, math.inf),
        (lambda x: math.pow(x, 0.3), -1.0),
        (lambda x: math.fmod(1.0, x), 0.0),
        (lambda x: min(1.0, math.exp(-math.exp(x))), 1000.0),
        (lambda x: [math.log(x), x][1], -1.0),
        (lambda x: x * math.floor(x), math.nan),
    ],
)
def test_math_raises_outside_its_domain(f, bad, like_plain):
    assert like_plain(f, 0.5, bad, 0.75) == "cpc"
    assert like_plain(penalised(f, (ValueError, OverflowError)), bad, 0.5, bad) == "pcp"


def test_errors_cost_no_further_programs():
    fast = bp.compile(penalised(math.log, ValueError))
    assert [fast(x) for x in [1.0, -1.0] * 50] == [0, 1e10] * 50
    assert "1 program" in repr(fast)


def test_a_loop_on_a_nan_is_not_traced_past_the_error(like_plain):
    def f(x):
        y = math.sqrt(x)
        while not y < 1:
            y = y / 2
        return y

    assert like_plain(f, -1.0, 9.0) == "pc"


def test_math_raises_under_rows_and_in_a_scan(like_plain):
    def each(xs):
        return np.array([math.log(x) for x in xs])

    def walk(xs):
        return bp.scan(lambda s, x: (s + math.log(x), s), 0.0, xs)

    assert like_plain(math.log, X, X - 1, rows=0, plain=each) == "cp"
    total = {"rows": 0, "reduce": "sum", "plain": lambda xs: each(xs).sum()}
    assert like_plain(math.log, X, X - 1, **total) == "cp"
    assert like_plain(walk, X, 1 - X) == "cp"
    assert like_plain(bp.grad(lambda xs: walk(xs)[0]), X, 1 - X) == "cp"


@pytest.mark.parametrize(
    "f", [lambda x, i: x[i], lambda x, i: X[i] * x[0], lambda x, i: [x[i], x][1]]
)
def test_an_index_out_of_range_raises(f, like_plain):
    assert like_plain(f, (X, 1), (X, 3), (X, -3), (X, -4)) == "cpcp"
    assert like_plain(penalised(f, IndexError), (X, 3), (X, 1), (X, 3)) == "pcp"


def test_a_computed_index_out_of_range_raises(like_plain):
    f = penalised(lambda x: x[(x * 2).astype(int)], IndexError)
    assert like_plain(f, X, X / 2, X) == "pcp"


@pytest.mark.parametrize(
    ("f", "bad"),
    [(np.log, X - 1), (np.exp, X * 500), (np.exp, X * -500), (lambda x: 1 / x > 0, X - 2)],
)
def test_errstate_traps_inside_and_outside(f, bad, like_plain):
    def strict(x):
        with np.errstate(all="raise"):
            return f(x)

    assert like_plain(strict, X, bad, X) == "cpc"
    assert like_plain(penalised(strict, FloatingPointError), bad, X, bad) == "pcp"
    fast = bp.compile(f)
    with np.errstate(all="ignore"):
        fast(bad)
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        fast(bad)


def test_the_functions_own_checks_raise(like_plain):
    def f(x):
        assert np.all(x > 0)
        if x.sum() > 5:
            raise ValueError
        return x

    assert like_plain(f, X, -X, 2 * X, X) == "cppc"


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        (lambda x: 1 / x, 0.0),
        (lambda x: min(1.0, 1 / (1 / x)), 0.0),
        (lambda x: 3 % x, 0.0),
        (lambda x: 3 // x, 0.0),
        (lambda x: x**-2, 0.0),
        (lambda x: x**400, 10.0),
        (lambda x: np.average(X, weights=x * X), 0.0),
    ],
)
def test_pythons_arithmetic_raises_for_an_except_that_waits(f, bad, like_plain):
    assert like_plain(penalised(f, ArithmeticError), 0.5, bad, 0.75) == "cpc"


def test_a_suppressed_error_is_waited_for_too(like_plain):
    def f(x):
        with contextlib.suppress(ZeroDivisionError):
            return 1 / x
        return 7.0

    assert like_plain(f, 0.0, 2.0) == "pc"


def test_an_except_outside_the_function_changes_nothing(backend):
    with contextlib.suppress(ZeroDivisionError):
        found = bp.compile(lambda x: 1 / x, backend=backend)(0.0)
    assert found == math.inf


def test_a_warning_that_the_function_listens_for_is_heard(like_plain):
    def strict(x):
        with warnings.catch_warnings(action="error"):
            return np.log(x)

    def recording(x):
        with warnings.catch_warnings(record=True, action="always") as heard:
            y = np.log(x)
        return X if heard else y

    def deaf(x):
        with warnings.catch_warnings(action="ignore"):
            return np.log(x)

    assert like_plain(penalised(strict, RuntimeWarning), X, X - 1) == "cp"
    assert like_plain(recording, X, X - 1) == "cp"
    assert like_plain(deaf, X, X - 1) == "cc"


@pytest.mark.parametrize(
    "f", [scipy.linalg.det, lambda a: scipy.linalg.solve_triangular(a, np.ones(2))]
)
def test_scipy_checks_for_nan(f, like_plain):
    assert like_plain(f, np.eye(2), np.eye(2) * np.nan) == "cp"


def test_an_error_in_the_first_call_is_not_built_into_the_program(like_plain):
    f = penalised(lambda x: scipy.interpolate.interp1d([0, 1], [1, 3])(x) + 0, ValueError)
    assert like_plain(f, 3.0, 0.5, 3.0) == "pcp"


def test_fsum_keeps_what_a_plain_sum_loses(like_plain):
    assert like_plain(math.fsum, np.array([1e16, 1, -1e16]), X * [np.inf, -np.inf, 1]) == "cp"


def test_a_pole_in_the_reverse_pass_stays_compiled(like_plain):
    assert like_plain(bp.grad(lambda x: np.sqrt(x).sum()), X, X * [0, 1, 1], check=False) == "cc"


@pytest.mark.parametrize(
    "f",
    [
        lambda x: math.sin(2 * math.exp(x) - 1),
        lambda x: math.sin(1 / math.exp(x)),
        lambda x: math.atan(math.exp(x)),
        lambda x: math.sqrt(math.exp(-math.exp(x))),
    ],
)
def test_an_overflow_raises_whatever_becomes_of_it(f, like_plain):
    assert like_plain(f, 1.0, 1000.0) == "cp"
