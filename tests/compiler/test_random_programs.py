"""Random programs of array operations, compiled and uncompiled."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

SIDES = [1, 2, 3, 5, 7, 8, 9, 16, 19, 37, 70]
PROGRAMS = 25
pytestmark = pytest.mark.filterwarnings("error:.*runs uncompiled")


def sliced(choose, x, y):
    def part(n):
        low = choose.randrange(n)
        return choose.choice(
            [
                slice(None),
                slice(low, None),
                slice(low + 1),
                slice(None, None, -1),
                slice(low, None, 2),
                low,
            ]
        )

    return x[tuple(map(part, x.shape))] if x.shape else x


def gathered(choose, x, y):
    if not x.shape:
        return x
    axis = choose.randrange(x.ndim)
    picks = [choose.randrange(x.shape[axis]) for _ in range(choose.choice(SIDES[:8]))]
    return x[(slice(None),) * axis + (picks,)]


def fitted(choose, y, shape):
    """An array made from y that broadcasts to the shape."""
    shape = tuple(n if choose.random() < 0.7 else 1 for n in shape)
    if y.shape == shape:
        return y
    size, flat = int(np.prod(shape)), np.ravel(y)
    return (flat[:size] if size <= y.size else flat[np.arange(size) % y.size]).reshape(shape)


def binary(choose, x, y):
    ops = [np.add, np.subtract, np.multiply, np.logaddexp, lambda x, y: np.where(x > 0.123, x, y)]
    return choose.choice(ops)(x, y if y.shape == x.shape else fitted(choose, y, x.shape))


def reduced(choose, x, y):
    axes = tuple(k for k in range(x.ndim) if choose.random() < 0.5)
    op = choose.choice([np.mean, np.mean, bp.logsumexp, np.max, np.min])
    if op in (np.max, np.min):  # rounding must not decide a tie
        x = x + 1e-3 * np.sin(np.arange(x.size)).reshape(x.shape)
    return op(x, axis=axes, keepdims=choose.random() < 0.5)


def multiplied(choose, x, y):
    if not x.shape:
        return x
    shape = (x.shape[-1], *[choose.choice(SIDES)] * choose.randrange(2))
    return x @ np.broadcast_to(fitted(choose, y, shape), shape) / x.shape[-1]


def joined(choose, x, y):
    other = np.broadcast_to(fitted(choose, y, x.shape), x.shape)
    parts = [
        choose.choice([x, other, 2 * x, np.ones(x.shape)]) for _ in range(choose.choice([1, 2, 8]))
    ]
    if x.size > 500:
        return x
    if x.shape and choose.random() < 0.6:
        return np.concatenate([x, *parts], choose.randrange(x.ndim))
    return np.stack([x, *parts], choose.randrange(x.ndim + 1)) if x.ndim < 4 else x


def widened(choose, x, y):
    if x.size > 300 or x.ndim > 2:
        return x
    return x[..., None] * np.ravel(y)[:9] if x.shape else x * y


def looped(choose, x, y):
    """A recurrence that reads a row in each round, and of which every round is used."""
    rounds, lag, seed = choose.choice([4, 25, 60]), choose.choice([1, 1, 2]), choose.random()
    if x.size > 400:
        return x
    path, inputs = [x, 0.5 * x], np.ravel(y)
    for t in range(rounds):
        inner = random.Random(seed)
        mixed = binary(inner, path[-lag], x) + inputs[t % y.size] + np.mean(path[-1]) * np.cos(t)
        path.append(np.tanh(mixed) / 2)
    return choose.choice([path[-1], path[-3], sum(path) / rounds, np.stack(path[1::2])])


STEPS = [
    lambda choose, x, y: choose.choice([np.tanh, np.sin, bp.sigmoid, np.square, np.negative])(x),
    lambda choose, x, y: np.transpose(x, choose.sample(range(x.ndim), x.ndim)),
    lambda choose, x, y: x.reshape(choose.choice([(-1,), x.shape[::-1], (*x.shape[:1], -1)])),
    lambda choose, x, y: np.cumsum(x, choose.randrange(x.ndim)) / 8 if x.shape else x,
    *[sliced, binary, reduced] * 2,
    binary,
    gathered,
    multiplied,
    joined,
    widened,
    looped,
]


def program(seed):
    def f(inputs):
        choose, values = random.Random(seed), list(inputs)
        for _ in range(choose.randrange(4, 14)):
            x, y = choose.choice(values[-3:]), choose.choice(values)
            values.append(choose.choice(STEPS)(choose, x, y))
        return sum(np.sum(np.sin(x + k)) for k, x in enumerate(values[-3:]))

    choose = random.Random(seed)
    shapes = [[choose.choice(SIDES[: 11 - 2 * n]) for _ in range(n + 1)] for n in range(3)]
    return f, shapes


def check(seed, backend):
    f, shapes = program(seed)
    slow = bp.value_and_grad(f)
    fast, rng = bp.compile(slow, backend=backend), np.random.default_rng(seed)
    for _ in range(2):
        inputs = [rng.normal(size=shape) for shape in shapes]
        (value, gradients), (expected, by_nodes) = fast(inputs), slow(inputs)
        for found, wanted in zip([value, *gradients], [expected, *by_nodes], strict=True):
            assert_allclose(found, wanted, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program_gives_what_it_gives_uncompiled(seed, backend):
    check(seed, backend)
