"""Each kind of loop is traced once, so its program is short however many rounds it runs."""

import itertools
import math

import numpy as np
import pytest

import microbp as bp

N = 900
DATA = np.cos(np.arange(float(N)) ** 2)
LISTED = DATA.tolist()
LINKS = (np.arange(N) * 7) % 4


def over_a_range(p):
    x = 0
    for t in range(3, 3000, 2):
        x = 0.9 * x + math.sin(p[0] * t / 1000) * p[1]
    return x + t


def backwards(p):
    x = 1.0
    for t in range(N - 1, -1, -1):
        x = math.tanh(x * p[0] + DATA[t] * p[1])
    for d in reversed(DATA):
        x = math.tanh(x * p[2] + d)
    for t in reversed(range(N)):
        x = math.tanh(x * p[3] + DATA[-1 - t])
    return x


def zipped(p):
    total = 0.0
    for k, (d, e) in enumerate(zip(DATA[1:], LISTED, strict=False), 1):
        total += max(d * p[0], e * p[1]) / k
    return total


def over_rows(p):
    total = 0.0
    for x, y, z in DATA.reshape(-1, 3) * p[0]:
        total += x * y if z > p[1] else z
    return total


def over_pairs(p):
    total = 0.0
    for i, j in itertools.product(range(40), range(30)):
        total += abs(DATA[i] * p[0] - DATA[j] * p[1])
    return total / 100


def triangular(p):
    total = 0.0
    for i in range(60):
        for j in range(i + 1, 60, 2):
            for k in range(j - i, 0, -3):
                total += math.sin(p[0] * i / 50 + p[1] * j / 50) * DATA[k]
    return total / 100


def newton(p):
    x, rounds = 3.0, 0
    while abs(step := (x * x - 2 - p[0]) / (2 * x)) > 1e-14:
        x -= step
        rounds += 1
    return x * p[1]


def on_plain_time(p):
    t, x = 0.0, 1.0
    while t < 30:
        x += 0.01 * (p[0] * math.sin(t) - x)
        t += 0.01
    return x


def breaks_and_continues(p):
    total = 0.0
    for k, d in enumerate(DATA):  # noqa: B007
        if d < p[0]:
            continue
        total += d * d * (1 + p[1] ** 2)
        if total > 90 + 80 * p[2]:
            break
    else:
        total *= p[3]
    return total + k


def returns_from_two_loops(p):
    for i in range(30):
        for j in range(30):
            if DATA[30 * i + j] * p[0] > 0.6 + 0.3 * math.exp(-i):
                return p[1] * i + p[2] * j
    return p[3]


def counts(p):
    x = p[0]
    for k in itertools.count(1):
        x = x / 2 + p[1]
        if abs(x - 2 * p[1]) < 1e-3:
            return x * k


def traced_bound(p):
    total = 0.0
    for k in range(int(50 * abs(p[0])) - 10):
        total += p[1] ** k
    return total


def integer_data(p):
    total = 0.0
    for k in range(N):
        total += p[LINKS[k]] * p[LINKS[(k * k + 1) % N]] * DATA[k // 2]
    return total


def table_lookup(p):
    x = 0.0
    for _ in range(N):
        at = (math.sin(x) + 1) * 10
        k = math.floor(at)
        x = 0.02 * (DATA[k] + (at - k) * (DATA[k + 1] - DATA[k])) + p[0]
    return x


def own_generator(p):
    seed, total = 1, 0.0
    for _ in range(2000):
        seed = (1103515245 * seed + 12345) % 2**31
        total += max(seed / 2**31 - p[0], 0) * p[1]
    return total / 100


def comprehensions(p):
    ys = [d * p[0] if d > 0 else d * d for d in DATA]
    total = sum(y * p[1] for y in ys if y > 0.1) + max(abs(y - p[2]) for y in ys)
    return total + np.mean(ys) + (p[3] if any(y > 0.999 for y in ys) else 0)


class Oscillator:
    def __init__(self, p):
        self.x, self.v, self.p = 1.0, 0.0, p

    @property
    def force(self):
        return -self.x * (2 + self.p[0])

    def advance(self):
        self.v += 0.01 * self.force
        self.x += 0.01 * self.v


class Walled(Oscillator):
    def advance(self):
        super().advance()
        if self.x < -0.5:
            self.v = abs(self.v) * (0.8 + 0.1 * self.p[1])


def objects(p):
    bodies, state = [Oscillator(p), Walled(p), Walled(-p)], {"work": 0}

    def note(body):
        nonlocal furthest
        furthest = max(furthest, -body.x)
        state["work"] += body.v**2

    furthest = 0.0
    for _ in range(N):
        for body in bodies:
            body.advance()
            note(body)
    return state["work"] / N + furthest + bodies[1].x


def small_arrays(p):
    y, A = np.array([1.0, 0.0]), np.array([[0, 1], [-1 - p[0] ** 2, -0.1]])
    for _ in range(N):
        y = y + 0.01 * (A @ y)
        if np.linalg.norm(y) > 1.1:
            y = y * 0.9
    return y @ p[2:]


def complex_state(p):
    z = 0
    for _ in range(N):
        z = 0.3 * z * z + complex(p[0], p[1]) / 2
    return abs(z)


def bits(p):
    total = 0.0
    for k in range(N):
        if k & 1:
            total += p[(k >> 1) & 3] * DATA[k] / (1 << k % 3)
    return total


def matches(p):
    x = 0.0
    for k in LINKS:
        match k:
            case 0 | 3 if x < 1:
                x += p[0]
            case 1:
                x *= 0.9
            case _:
                x -= 0.1 * p[1] * x
    return x


def pairs_of_objects(p):
    bodies = [Oscillator(p * k / 6) for k in range(6)]
    for _ in range(100):
        for one in bodies:
            one.v += sum(0.001 * math.cos(b.x - one.x) for b in bodies if b is not one)
        for k in range(6):
            if bodies[k].x < 0.5:
                bodies[k].v += 0.01 * (0.5 - bodies[k].x)
            bodies[k].advance()
    return sum(body.x**2 for body in bodies)


def searches(p):
    grid, x, total = np.linspace(-2, 2, 300), 0.0, 0.0
    for d in DATA:
        x = 0.5 * x + d * p[0]
        k = np.searchsorted(grid, x) + np.searchsorted(grid, grid[7] + 0 * x, "right")
        total += DATA[k] * x + np.digitize(x, [-0.3, 0.4]) * np.interp(x, grid, grid**2) * p[1]
    return total


def converges_or_raises(p):
    x = 3.0
    for _ in range(N):
        before, x = x, (x + (2 + p[0]) / x) / 2
        if math.isclose(before, x, rel_tol=1e-14):
            break
    else:
        raise RuntimeError("no convergence")
    return x


LOOPS = [searches, converges_or_raises]
LOOPS += [bits, matches, pairs_of_objects]
LOOPS += [over_a_range, backwards, zipped, over_rows, over_pairs, triangular, newton, on_plain_time]
LOOPS += [breaks_and_continues, returns_from_two_loops, counts, integer_data]
LOOPS += [table_lookup, own_generator, comprehensions, objects, small_arrays, complex_state]


@pytest.mark.parametrize("f", LOOPS)
def test_a_loop_is_traced_once(compiling, f):
    compiling.once(f)


def test_integer_arguments_index_and_bound(compiling):
    def f(p, links, n):
        total = 0.0
        for k in links:
            total += p[k] ** 2 if k != n else p[0]
        return total

    compiling.once(f, np.tile(LINKS, 3), 2)


def test_a_bound_that_changes_becomes_a_symbol(compiling):
    compiling.right(traced_bound)
    assert (len(compiling.programs), compiling.plain_runs) == (2, 0)


def test_a_count_that_changes_becomes_a_symbol(compiling):
    fast = compiling(lambda x, n: sum(x / k for k in range(1, n)))
    assert [fast(6.0, n) for n in (2, 3, 4, 0, 2)] == [6, 9, 11, 0, 6]
    assert (len(compiling.programs), compiling.plain_runs) == (2, 0)


def test_a_count_that_gives_a_shape_keeps_its_guard(compiling):
    fast = compiling(lambda x: np.linspace(0, x, int(x)).sum())
    assert [fast(x) for x in (3.0, 4.0, 5.0, 3.0)] == pytest.approx([4.5, 8, 12.5, 4.5])
    assert (len(compiling.programs), compiling.plain_runs) == (3, 0)


def test_a_short_loop_is_unrolled(compiling):
    def f(p):
        for _ in range(10):
            p = np.sin(p)
        return p.sum()

    compiling.once(f)
    assert not any(form.op.name == "region" for form in compiling.programs[0].forms())


def test_a_loop_over_objects_is_unrolled_round_the_loops_in_it(compiling):
    def f(p):
        functions, x = [math.sin, math.cos, math.tanh, math.atan, abs], p[0]
        for k in range(5):
            for t in range(N):
                x = functions[k](x * p[1] + DATA[t])
        return x

    compiling.once(f)


def test_a_key_made_from_the_counter_unrolls_the_loop(compiling):
    def f(p):
        table, x = {f"k{k}": DATA[k] for k in range(0, 50, 2)} | {7: 2.0}, 0.0
        for k in range(50):
            while x < k / 10:
                x += 0.3 + p[0] ** 2
            x += table.get(f"k{k}", 0.0) * p[1] + table.get(k, 0.0)
        return x

    compiling.right(f)


def test_stop_gradient_holds_inside_a_loop(compiling):
    def f(p):
        total = 0.0
        for d in np.tile(DATA, 3):
            total += p[0] * bp.stop_gradient(p[0] * d + total / 1e9) + p[1] * p[1].data
        return total

    gradient = compiling(bp.grad(f))(np.array([2.0, 3.0]))
    np.testing.assert_allclose(gradient, [6 * DATA.sum(), 9 * N], rtol=1e-3)
    compiling.assert_built_once()


def test_a_closure_that_outlives_its_trace_still_runs(compiling):
    def make(scale):
        def clipped(xs):
            total = 0
            for x in xs:
                if x > 2:
                    break
                total += x * scale if x else 10
            return total

        return clipped

    kept = []
    compiling(lambda x: x + (kept.append(make(2)) or 0))(1.0)
    assert kept[0]([0, 1, 2, 3, 1]) == 16
