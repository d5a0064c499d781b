"""Jacobians whose seeds go together, against finite differences and closed forms."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp
from microbp.arrays.tensor import apply
from microbp.ops.array_op import ArrayOp
from microbp.transforms import recording
from microbp.transforms.jacobian import batching, passes
from tests.ops.samples import SAMPLES

rng = np.random.default_rng(3)
I, J, MASK = np.array([1, 0, 1]), np.array([[2], [0]]), rng.random((2, 3)) > 0.4  # noqa: E741
INDICES = [
    np.s_[I, :, I],
    np.s_[0, :, I],
    np.s_[:, I, J],
    np.s_[I, ..., J],
    np.s_[I, None, I],
    np.s_[MASK],
    np.s_[MASK, ..., 1],
    np.s_[..., None, 1],
    np.s_[1, 2, 0],
]
FUNCTIONS = [
    pytest.param(f, args, id=f"{op.name}-{k}")
    for op, samples in SAMPLES.items()
    for k, (f, *args) in enumerate(samples)
] + [
    pytest.param(lambda x, i=i: x[i] ** 2, [rng.normal(size=(2, 3, 4))], id=f"index-{k}")
    for k, i in enumerate(INDICES)
]


def on_one_vector(f, args, repeats):
    """With enough repeats of its result, the inputs are the side that is seeded."""
    ends = np.cumsum([x.size for x in args])

    def joined(v):
        y = f(*(v[end - x.size : end].reshape(x.shape) for x, end in zip(args, ends, strict=True)))
        return np.concatenate([np.ravel(y)] * 2 * repeats)

    padding = np.zeros(0 if repeats > 1 else 2 * np.size(f(*args)))
    return joined, np.concatenate([*(x.ravel() for x in args), padding])


def differences(f, v):
    return np.array([(f(v + 1e-6 * e) - f(v - 1e-6 * e)) / 2e-6 for e in np.eye(len(v))]).T


@pytest.fixture
def counted_passes(monkeypatch):
    counted, original = [], recording.reverse_pass
    monkeypatch.setattr(recording, "reverse_pass", lambda *a: counted.append(1) or original(*a))
    return counted


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize(("f", "args"), FUNCTIONS)
def test_every_rule_takes_a_batch(f, args, forward, counted_passes):
    joined, v = on_one_vector(f, args, sum(x.size for x in args) + 1 if forward else 1)
    found = bp.jacobian(joined, check=False)(v)
    assert_allclose(found, differences(joined, v), atol=1e-6, rtol=1e-6)
    assert len(counted_passes) == 1 + forward


def test_traced_and_nested(route):
    A = rng.normal(size=(3, 3))
    x = rng.normal(size=3)
    assert_allclose(route(bp.hessian(lambda x: x @ A @ x))(x), A + A.T)
    third = route(bp.jacobian(bp.hessian(lambda x: np.prod(x))))(x)
    assert_allclose(third, [[[len({i, j, k}) == 3 for i in range(3)] for j in range(3)]
                            for k in range(3)], atol=1e-14)  # fmt: skip


def test_an_op_without_a_batched_form_runs_once_for_each_seed(monkeypatch, counted_passes):
    A, x = rng.normal(size=(2, 4)), rng.normal(size=4)
    monkeypatch.setattr(batching, "FORMS", {})
    assert_allclose(bp.jacobian(lambda x: np.cumsum(A @ x[::-1]))(x), np.cumsum(A[:, ::-1], 0))
    assert len(counted_passes) == 1


def test_a_rule_that_needs_plain_numbers_gets_them():
    def rule(adjoint, h, x):
        return np.array([math.pi * u for u in memoryview(adjoint)])

    scaled = ArrayOp("scaled", lambda x: math.pi * x, rule)
    found = bp.jacobian(lambda x: apply(x, scaled, (x,)))(np.ones(3))
    assert_array_equal(found, math.pi * np.eye(3))


def test_memory_is_bounded_however_many_seeds_there_are():
    t = np.linspace(0, 1, 100_000)
    tracemalloc.start()
    found = bp.jacobian(lambda x: x * np.mean(np.sin(np.sum(x) * t)))(np.zeros(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not found.any()
    assert peak < 30 * t.nbytes  # all the seeds at once would take 100 times, for each array


@pytest.mark.parametrize("most", [1, 40, 10**6])
def test_structures_come_out_the_same_in_any_grouping(most, monkeypatch):
    monkeypatch.setitem(passes._MOST_NUMBERS, False, most)
    a, b = np.array([1.0, 2.0, 3.0]), 5.0
    for rest in (np.zeros(0), np.zeros(9)):  # either side is the shorter
        found = bp.jacobian(lambda p: (p[0] * p[1], p[1] ** 2, np.ones(2), p[0][:0]))([a, b, rest])
        assert_array_equal(found[0][0], b * np.eye(3), strict=True)
        assert_array_equal(found[0][1], a, strict=True)
        assert (found[1][1], type(found[1][1])) == (2 * b, float)
        assert_array_equal(found[2][2], np.zeros((2, len(rest))), strict=True)
        assert found[3][0].shape == (0, 3)
