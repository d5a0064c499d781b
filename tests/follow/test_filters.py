"""The filters of warnings belong to every thread, so what microbp ignores must be its own."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import microbp as bp
from microbp.follow.rewrite import source
from microbp.follow.rules import numpy_matrix


def elsewhere():
    warnings.warn("from another thread", stacklevel=1)


def with_a_warning(function):
    def interrupted(*args):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(elsewhere).result()
        return function(*args)

    return interrupted


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(("module", "name"), [(source, "_from_tree"), (numpy_matrix, "_like")])
def test_another_threads_warning_is_not_lost(module, name, monkeypatch):
    def f(x):
        return np.sum(np.matrix([[1.0, 2.0]]) * x)

    f.__code__ = f.__code__.replace()  # so that it is rewritten afresh
    monkeypatch.setattr(module, name, with_a_warning(getattr(module, name)))
    with pytest.warns(UserWarning, match="from another thread"):
        assert bp.grad(f)(np.ones((2, 1))).tolist() == [[1], [2]]
