"""Random expression graphs, with shared nodes and broadcasting, beside HIPS autograd."""

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import microbp as bp

# Any two of these shapes broadcast. Each step is smooth, and keeps its result moderate.
SHAPES = [(), (3,), (2, 1), (1, 3), (2, 3)]
STEPS = [
    lambda n, x, y: x + y,
    lambda n, x, y: x - 0.5 * y,
    lambda n, x, y: n.sin(x * y),
    lambda n, x, y: x / (2 + y * y),
    lambda n, x, y: (2 + n.cos(x)) ** n.tanh(y),
    lambda n, x, y: n.logaddexp(x, y),
    lambda n, x, y: n.sqrt(1 + x * x) * n.arctan(y),
    lambda n, x, y: n.mean(x) * n.exp(-y * y),
    lambda n, x, y: n.sum(x + n.zeros((2, 3)), axis=1, keepdims=True) - y,
    lambda n, x, y: n.tanh((x + n.zeros((2, 3))) @ (y + n.ones((2, 3))).T)[:, :1],
    lambda n, x, y: (x * y + n.zeros((2, 3)))[[1, 1], ::-1],
    lambda n, x, y: n.concatenate([n.ravel(x), n.ravel(y), n.ravel(x)])[-3:],
]
choices = st.integers(0, 30)


@pytest.mark.filterwarnings("ignore:Output seems independent")
@given(
    shapes=st.lists(st.sampled_from(SHAPES), min_size=1, max_size=3),
    steps=st.lists(st.tuples(st.sampled_from(STEPS), choices, choices), min_size=1, max_size=9),
    seed=st.integers(0, 999),
    backend=st.sampled_from([None, None, "python", "auto"]),
)
def test_gradient_and_curvature_agree(shapes, steps, seed, backend):
    rng = np.random.default_rng(seed)
    args, direction = ([rng.normal(size=shape) for shape in shapes] for _ in range(2))

    def f(args, n):
        nodes = list(args)
        for step, i, j in steps:
            nodes.append(step(n, nodes[i % len(nodes)], nodes[-1 - j % len(nodes)]))
        return sum(n.sum(n.sin(node)) for node in nodes)

    def along_direction(args):
        return sum(
            anp.sum(g * v) for g, v in zip(autograd.grad(f)(args, anp), direction, strict=True)
        )

    def ours(args):
        return bp.grad(f)(args, np) + bp.hvp(f)(args, direction, np)

    theirs = autograd.grad(f)(args, anp) + autograd.grad(along_direction)(args)
    found = (bp.compile(ours, backend=backend) if backend else ours)(args)
    for a, b in zip(found, theirs, strict=True):
        assert_allclose(a, b, rtol=1e-9, atol=1e-10)
