"""The names that the examples in docstrings take for granted."""

import numpy as np
import pytest

import microbp as bp


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace.update(bp=bp, np=np)
