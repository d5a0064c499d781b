"""Random programs with loops and branches, compiled, against plain Python."""

import runpy

import numpy as np
import pytest

import microbp as bp
from microbp.compiler.control import loops
from tests.compiler.control.random_source import source

# The last four once went wrong.
SEEDS = [*range(16), 29, 35, 287, 427]


@pytest.mark.filterwarnings("ignore:.*runs uncompiled")
@pytest.mark.parametrize("seed", SEEDS)
def test_the_value_and_the_gradient_at_several_points(compiling, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(loops, "_LONGEST", 30)
    (path := tmp_path / "program.py").write_text(source(seed))
    f = runpy.run_path(str(path))["f"]
    fast = compiling(bp.value_and_grad(f))
    for p in compiling.points():
        value, gradient = fast(p.copy())
        assert value == pytest.approx(f(p.copy()), rel=1e-10)
        np.testing.assert_allclose(gradient, compiling.differences(f, p), rtol=1e-5, atol=1e-6)
    has_aliases = seed % 2
    assert has_aliases or not compiling.plain_runs
