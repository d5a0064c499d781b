import copy
import warnings

import numpy as np
import pytest

import microbp as bp
from microbp.compiler.api import eager
from microbp.follow import in_trial


def outcome(f, args):
    """What a call returns, or the class of what it raises."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return f(*copy.deepcopy(args))
    except Exception as error:
        return type(error)


def assert_same(found, expected):
    """Equal numbers of the same kind, in containers of the same class."""
    if isinstance(expected, list | tuple | dict):
        assert (type(found), len(found)) == (type(expected), len(expected))
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = found.values(), expected.values()
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic | int | float):
        assert not isinstance(found, type), found
        if np.ndim(expected):
            assert (type(found), found.dtype) == (type(expected), expected.dtype)
        kinds = [np.asarray(x).dtype.kind.replace("u", "i") for x in (found, expected)]
        assert (kinds[0], np.shape(found)) == (kinds[1], np.shape(expected))
        if kinds[0] == "f":
            np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)
        else:
            np.testing.assert_array_equal(found, expected)
    else:
        assert found == expected


@pytest.fixture
def like_plain(backend, monkeypatch):
    """Hold a compiled function to the plain one, call by call.

    It returns a letter for each call: "c" if a program served it, "p" if the plain function did.
    """
    plain_runs, run = [], eager.run_plainly

    def counted(*args):
        if not in_trial():  # those of the check
            plain_runs.append(0)
        return run(*args)

    monkeypatch.setattr(eager, "run_plainly", counted)

    def compare(f, *calls, plain=None, **options):
        fast, routes = bp.compile(f, backend=backend, **options), ""
        for call in calls:
            args = call if type(call) is tuple else (call,)
            plain_runs.clear()
            assert_same(outcome(fast, args), outcome(plain or f, args))
            routes += "p" if plain_runs else "c"
        return routes

    return compare
