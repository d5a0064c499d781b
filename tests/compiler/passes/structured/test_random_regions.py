"""Seeded random programs of loops, branches and writes, against plain Python and differences."""

import random

import numpy as np
import pytest

from microbp.compiler.passes.structured import checkpoints
from microbp.engine import table
from microbp.ops import elementwise
from microbp.ops import shape as moves
from tests.compiler.passes.structured.programs import Plain, compiled, differences


class Writer:
    """Makes a function of (flow, numbers, arrays, integers), which gives new lists of the three."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.n = self.random.choice([3, 5, 11, 40])

    def block(self, depth):
        kinds = [self.number, self.number, self.read, self.write, self.write, self.whole]
        kinds += [self.window, self.swap, self.integer, self.scattered]
        kinds += [self.branch, self.loop, self.loop] * (depth > 0)
        steps = [
            self.random.choice(kinds)(depth - 1, *self.picks())
            for _ in range(self.random.randint(2, 5))
        ]

        def run(flow, x, a, i):
            x, a, i = list(x), list(a), list(i)
            for step in steps:
                step(flow, x, a, i)
            return x, a, i

        return run

    def picks(self):
        return [self.random.randrange(3) for _ in range(4)]

    def formula(self):
        return self.random.choice(
            [
                lambda x, y: table.tanh(x * y + 0.3),
                lambda x, y: table.sin(x) - 0.5 * y,
                lambda x, y: x / (1.5 + y * y) + 0.1,
                lambda x, y: table.where(x > 0.71 * y + 0.013, 0.5 * x, table.cos(y)),
                lambda x, y: 0.6 * x + 0.3 * y,
                lambda x, y: table.sqrt(1 + 0.2 * x * x + 0.3 * y * y),
            ]
        )

    def index(self, n):
        k, shift = self.random.randrange(3), self.random.choice([0, n])
        return lambda flow, i: flow.exact(
            table.subtract, flow.exact(elementwise.remainder, i[k], n), shift
        )

    def number(self, depth, p, q, r, s):
        f = self.formula()
        return lambda flow, x, a, i: x.__setitem__(p, f(x[q], x[r]))

    def integer(self, depth, p, q, r, s):
        op, other = self.random.choice([table.add, table.subtract]), self.random.randint(1, 7)
        return lambda flow, x, a, i: i.__setitem__(p, flow.exact(op, i[q if s else p], other))

    def read(self, depth, p, q, r, s):
        f, index = self.formula(), self.index(self.n)
        return lambda flow, x, a, i: x.__setitem__(p, f(flow.read(a[q], index(flow, i)), x[r]))

    def write(self, depth, p, q, r, s):
        f, source, target = self.formula(), self.index(self.n), self.index(self.n)

        def step(flow, x, a, i):
            entry = f(flow.read(a[q], source(flow, i)), x[r])
            a[p] = flow.write(a[p if s else q], target(flow, i), entry)

        return step

    def window(self, depth, p, q, r, s):
        f, length = self.formula(), self.random.randint(1, self.n)
        source, target = (self.index(self.n - length + 1) for _ in range(2))

        def step(flow, x, a, i):
            part = flow.read(a[q], source(flow, i), length)
            a[p] = flow.write(a[p], target(flow, i), f(part, x[r]) if s else part[::-1])
            if s == 1:
                x[r] = table.tanh(moves.total(part * part, axes=(0,), keepdims=False) / length)

        return step

    def whole(self, depth, p, q, r, s):
        f, matrix = self.formula(), np.cos(np.arange(self.n**2.0)).reshape(self.n, -1) / self.n
        other = [lambda x, a: a[r], lambda x, a: x[r], lambda x, a: matrix @ a[r][::-1]][s]
        return lambda flow, x, a, i: a.__setitem__(p, f(a[q], other(x, a)))

    def scattered(self, depth, p, q, r, s):
        places = np.array([self.random.randrange(self.n - 1) for _ in range(4)], float)

        def step(flow, x, a, i):
            moved = places + flow.exact(elementwise.remainder, i[r], 2)
            a[p] = flow.put(a[p], moved, 0.9 * flow.gather(a[q], moved[::-1] if s else moved))

        return step

    def swap(self, depth, p, q, r, s):
        def step(flow, x, a, i):
            a[p], a[q] = a[q], a[p if s else r]

        return step

    def branch(self, depth, p, q, r, s):
        sides = self.block(depth), self.block(depth) if s else lambda flow, *state: state

        def step(flow, x, a, i):
            condition = (
                x[p] > 0.9 * x[q] + 0.017 if r else flow.exact(elementwise.remainder, i[p], 2)
            )
            functions = [lambda side=side: flat(side(flow, x, a, i)) for side in sides]
            x[:], a[:], i[:] = split(flow.branch(condition, *functions))

        return step

    def loop(self, depth, p, q, r, s):
        inner, rounds = self.block(depth), self.random.choice([0, 2, 5, 6])

        def step(flow, x, a, i):
            def body(counter, *state):
                x, a, i = split(state)
                i[p] = counter if r else i[p]
                x, a, i = inner(flow, x, a, i)
                return [x[q] > -0.13 if s == 1 else 1.0, *x, *a, *i]

            most = flow.exact(elementwise.remainder, i[q], 5) if s == 2 else float(rounds)
            x[:], a[:], i[:] = split(flow.repeat(most, body, *x, *a, *i))

        return step


def flat(state):
    return [x for part in state for x in part]


def split(state):
    return [list(state[k : k + 3]) for k in (0, 3, 6)]


def random_program(seed):
    """A function of one number for `compiled`, and a point."""
    writer = Writer(seed)
    first, main = writer.block(1), writer.block(2)
    weights = np.sin(np.arange(1.0, writer.n + 1))

    def f(flow, p, v):
        def body(counter, *state):
            x, a, i = split(state)
            return [1.0, *flat(main(flow, x, a, [counter, *i[1:]]))]

        state = first(
            flow, [p[0], p[1], 0.0], [v, v * p[2], np.zeros(writer.n) + 0 * p[0]], [0, 1, 5]
        )
        x, a, _ = split(flow.repeat(5.0, body, *flat(state)))
        return [x[0] + x[1] * x[2] + (a[0] * a[1] + table.sin(a[2])) @ weights]

    rng = np.random.default_rng(seed)
    return f, [rng.normal(size=3), rng.normal(size=writer.n)]


def assert_close(found, expected, tolerance):
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_allclose(x, y, rtol=tolerance, atol=tolerance)


def check_gradient(seed, backend):
    f, point = random_program(seed)
    fast, rng = compiled(f, *point, backend=backend, order=1), np.random.default_rng(seed)
    for xs in (point, [-0.7 * x for x in point]):
        value, *gradient = fast(*xs)
        assert_close([value], f(Plain(), *xs), 1e-10)
        ways = [rng.normal(size=x.shape) for x in xs]

        def along(t, xs=xs, ways=ways):
            return f(Plain(), *(x + t * way for x, way in zip(xs, ways, strict=True)))[0]

        assert_close([sum(map(np.dot, gradient, ways))], differences(along, [0.0], 1e-7), 1e-5)


def check_higher_order(seed, backend, order):
    """The last results are the slopes of those before, in the direction of the point."""
    f, (p, v) = random_program(seed)
    fast, step = compiled(f, p, v, backend=backend, order=order), 1e-7
    high, low = (fast(p * (1 + t), v * (1 + t))[-4:-2] for t in (step, -step))
    slopes = [(x - y) / (2 * step) for x, y in zip(high, low, strict=True)]
    *_, of_p, of_v, last_p, last_v = fast(p, v)
    assert_close([last_p + (order - 2) * of_p, last_v + (order - 2) * of_v], slopes, 2e-5)


def check_checkpoints(seed, backend, monkeypatch):
    f, point = random_program(seed)
    expected = compiled(f, *point, backend=backend, order=1)(*point)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "MOST_TAPED", 1 + seed % 3 * 8)
        found = compiled(f, *point, backend=backend, order=1)(*point)
    assert [x.tobytes() for x in found] == [x.tobytes() for x in expected]


@pytest.mark.parametrize("seed", range(12))
def test_value_and_gradient(seed, backend):
    check_gradient(seed, backend)


@pytest.mark.parametrize(("seed", "order"), [(20, 2), (21, 2), (22, 2), (23, 3)])
def test_higher_derivatives(seed, order, backend):
    check_higher_order(seed, backend, order)


@pytest.mark.parametrize("seed", range(30, 34))
def test_checkpoints_change_no_bit(seed, backend, monkeypatch):
    check_checkpoints(seed, backend, monkeypatch)
