"""Settings that the doctests share with the tests."""

import os

import numpy as np
import pytest

import microbp as bp


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Each worker has a core, so BLAS and OpenMP get one thread in each. Workers inherit this."""
    for library in ("OPENBLAS", "MKL", "OMP"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace.update(bp=bp, np=np)
