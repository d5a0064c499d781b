import warnings

import numpy as np
import pytest

import microbp as bp
from microbp.compiler.api import building, eager
from microbp.compiler.control import loops


def slopes(f, x, *args):
    """Central differences of the plain function."""
    steps = 1e-6 * np.eye(x.size).reshape(x.size, *x.shape)
    found = [np.subtract(f(x + h, *args), f(x - h, *args)) / 2e-6 for h in steps]
    return np.moveaxis(found, 0, -1)


class Compiling:
    """Holds compiled functions to plain Python, and counts what the compiler did."""

    differences = staticmethod(slopes)

    def __init__(self, backend, monkeypatch):
        self.backend, self.programs, self.plain_runs = backend, [], 0
        trace, run = building.trace, eager.run_plainly

        def tracing(*args, **kwargs):
            found = trace(*args, **kwargs)
            self.programs.append(found.program)
            return found

        def running(*args, **kwargs):
            self.plain_runs += 1
            return run(*args, **kwargs)

        monkeypatch.setattr(building, "trace", tracing)
        monkeypatch.setattr(eager, "run_plainly", running)

    def __call__(self, f, **options):
        return bp.compile(f, backend=self.backend, check=False, **options)

    def points(self, size=4, count=4):
        return np.random.default_rng(5).uniform(-1, 1, (count, size))

    def right(self, f, *args, size=4):
        """The value and the gradient at several points, by whatever route."""
        fast = self(bp.value_and_grad(f))
        for x in self.points(size):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*runs uncompiled")
                value, gradient = fast(x.copy(), *args)
            np.testing.assert_allclose(value, f(x.copy(), *args), rtol=1e-10, atol=1e-12)
            np.testing.assert_allclose(gradient, slopes(f, x, *args), rtol=2e-5, atol=2e-6)

    def once(self, f, *args, size=4, most=400):
        """The same, from one program of at most so many instructions."""
        self.right(f, *args, size=size)
        self.assert_built_once(most)

    def assert_built_once(self, most=400):
        assert (len(self.programs), self.plain_runs) == (1, 0)
        assert len(self.programs[0].instructions) <= most


@pytest.fixture
def compiling(backend, monkeypatch):
    monkeypatch.setattr(loops, "_LONGEST", 200)  # so that the tests' loops may be short
    return Compiling(backend, monkeypatch)
