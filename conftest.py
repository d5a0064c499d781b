"""Settings that the doctests share with the tests."""

import doctest
import inspect
import os

import numpy as np
import pytest

import microbp as bp

_from_module = doctest.DocTestFinder._from_module


def _written_in(finder, module, thing):
    """Public names give `microbp` as their module. Their doctests run where they are written."""
    if getattr(thing, "__module__", None) not in ("microbp", "microbp.engine"):
        return _from_module(finder, module, thing)
    function = inspect.unwrap(thing.__init__ if inspect.isclass(thing) else thing)
    return getattr(function, "__globals__", None) is vars(module)


doctest.DocTestFinder._from_module = _written_in


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Each worker has a core, so BLAS and OpenMP get one thread in each. Workers inherit this."""
    for library in ("OPENBLAS", "MKL", "OMP"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace.update(bp=bp, np=np)
