"""Branches on traced numbers give one program, which is right on both sides."""

import enum
import math
from dataclasses import dataclass

import numpy as np
import pytest

import microbp as bp

DATA = np.cos(np.arange(60.0) ** 2)


def chain_of_ifs(p):
    if p[0] > 0.5:
        y = p[1] ** 2
    elif p[0] > 0:
        y = p[2] * 3
    else:
        y = 1
    return y * p[3]


def conditional_expressions(p):
    return (p[0] if p[1] > 0 else -p[2]) * (2 if p[3] > 0 and not p[0] < 0 else 3)


def values_of_and_and_or(p):
    return (max(p[0], 0) or p[1]) + (min(p[2], 0) and p[3] * 2)


def chained_comparison(p):
    return p[0] ** 2 if -0.5 < math.sin(p[1] * 2) < p[2] + 0.5 else p[3]


def early_returns(p):
    if p[0] > 0:
        if p[1] > 0:
            return p[2]
        p = p * 2
    if p[3] < 0:
        return p[0] * p[1]
    return p[2] * p[3]


def domain_of_one_side(p):
    return math.log(p[0]) if p[0] > 0 else math.sqrt(-p[0])


def array_written_on_one_side(p):
    a = p * 2
    if p[0] > 0:
        a[1] = p[2] ** 2
    return a @ a


def written_or_replaced(p):
    a, box = p * 1, {"x": p[0]}
    if p[0] > 0:
        a[1], box["x"] = a[2] ** 2, p[3]
    else:
        a, box = np.tanh(a[::-1]), {"x": box["x"] * p[1]}
    return a @ a + box["x"]


def extremes(p):
    return min(p[0], p[1], 0.1) * max([p[2], p[3]]) + max(p) + min(x * x for x in p)


@pytest.mark.parametrize(
    "f",
    [
        chain_of_ifs,
        conditional_expressions,
        values_of_and_and_or,
        chained_comparison,
        early_returns,
        domain_of_one_side,
        array_written_on_one_side,
        written_or_replaced,
        extremes,
    ],
)
def test_light_sides_need_no_second_trace(compiling, f):
    compiling.once(f)


class Phase(enum.Enum):
    RISING, FALLING = 1, 2


def words(p):
    phase, x, rates = "up", 0.0, {"up": p[0], "down": -p[1] * p[2], "rest": 0.5}
    for d in DATA:
        x += 0.1 * rates[phase]
        if phase == "up" and d + x > 0.6:
            phase = "down"
        elif phase in ("down", "rest") and d < p[3] - 0.3:
            phase = "up" if phase != "down" else "rest"
    return x


def enums(p):
    phase, x = Phase.RISING, 0.0
    for _ in range(3000):
        x += (1 + p[0] ** 2) / 99 if phase is Phase.RISING else -(1 + p[1] ** 2) / 77
        if abs(x) > 1:
            phase = Phase.FALLING if x > 0 else Phase.RISING
    return x


def none_until_found(p):
    best, previous, total = None, None, 0.0
    for d in np.tile(DATA, 20):
        x = math.sin(d * p[0] + p[1])
        if best is None or x < best:
            best = x
        if previous is not None:
            total += (x - previous) ** 2 * p[2]
        previous = x
    return best + total / 100


def search(p, level):
    for k, d in enumerate(DATA):
        if d * p[0] + p[1] > level:
            return k * p[2]
    return None


def optional_result(p):
    found = search(p, 0.4)
    return p[3] if found is None else found * p[3]


@dataclass
class Point:
    x: float
    y: float


def records(p):
    point, pair = Point(p[0], p[1]), (p[2], 1)
    for d in np.tile(DATA, 20):
        if point.x > d:
            point, pair = Point(point.y * 0.9, d * p[3]), (pair[0] * 0.9 + d, pair[1] + 1)
        else:
            point = Point(point.x + 0.1 * p[2], point.y)
    return point.x + point.y + pair[0] / pair[1]


def flags(p):
    is_on, switches, x = False, 0, 0.0
    for d in np.tile(DATA, 20):
        x += 0.1 * (p[0] ** 2 + 1 if is_on else -0.3) + 0.01 * d * p[1]
        if is_on == (x > 0.2):
            is_on, switches = not is_on, switches + 1
    return x * switches


@pytest.mark.parametrize("f", [words, enums, none_until_found, optional_result, records, flags])
def test_what_differs_between_sides_need_not_be_a_float(compiling, f):
    compiling.once(f, most=4000)


def test_min_and_max_keep_the_first_of_equals(compiling):
    fast = compiling(bp.grad(lambda p: min(p[0], p[1]) + 2 * max(p[0], p[1])))
    assert fast(np.ones(2)).tolist() == [3, 0]


def test_a_side_that_is_not_taken_shows_nothing(compiling, capsys):
    def f(p):
        x = p[0]
        for _ in range(2000):
            x = math.cos(x) * p[1]
            if x > 5:
                print(f"diverged at {x}")
        return x

    compiling.once(f)
    assert capsys.readouterr().out == ""


def test_a_side_that_is_not_taken_writes_no_file(compiling, tmp_path):
    def f(p):
        x = p[0]
        for _ in range(2000):
            x = math.cos(x) * p[1]
            if x > 5:
                (tmp_path / "log").write_text("diverged")
        return x

    compiling.once(f)
    assert not list(tmp_path.iterdir())


def test_branches_on_each_example(compiling):
    def loss(w, x):
        z, steps = w @ x, 0
        while abs(z) > 0.1:
            z, steps = z / 2, steps + 1
        return z**2 if steps % 2 else math.exp(z)

    w, X = compiling.points(3, 1)[0], 3 * compiling.points(3, 40)
    found = compiling(bp.grad(loss), rows=1)(w, X)
    np.testing.assert_allclose(found, [compiling.differences(loss, w, x) for x in X], atol=1e-7)
    compiling.assert_built_once()


def test_branches_in_the_step_of_a_scan(compiling):
    def f(p):
        def step(x, d):
            if x > d:
                return x * p[0] + p[1], x
            while x < d - 0.5:
                x = x + 0.3 + p[2] ** 2
            return x + d * p[3], 0.0

        last, ys = bp.scan(step, 0.1, DATA)
        return last + ys.sum()

    compiling.once(f)


def test_a_heavy_side_at_the_top_gets_a_guard(compiling):
    def f(p):
        if p[0] > 0:
            return p[1]
        return np.sum(np.sin(p[2] * np.arange(30_000.0) / 1e4)) / 1e3

    compiling.right(f)
    assert (len(compiling.programs), compiling.plain_runs) == (2, 0)


def test_recursion_on_a_traced_number(compiling):
    def halved(x):
        return x if abs(x) < 0.01 else halved(x / 2) * 1.5

    compiling.right(lambda p: halved(p[0] * p[1]))
