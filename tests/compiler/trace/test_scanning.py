"""A compiled `scan` does what the loop does, whatever its step changes."""

import itertools
import math
import random
import types

import numpy as np
import pytest

import microbp as bp


def repeated(term):
    return bp.scan(lambda total, _: (total + term(total), None), 0.0, length=5)[0]


def draws_from_numpy(x):
    rng = np.random.default_rng(0)
    return repeated(lambda _: x * rng.normal())


def draws_from_random(x):
    rng = random.Random(0)
    return repeated(lambda _: x * rng.random())


def counts_in_a_cell(x):
    count = 0

    def term(total):
        nonlocal count
        count += 1
        return count * x + math.log(1 + total)

    return repeated(term)


def appends(x):
    log = []
    return repeated(lambda total: log.append(total) or x) + sum(log)


def pops(x):
    waiting = [1.0, 2, 3, 4, 5]
    return repeated(lambda _: x * waiting.pop())


def fills_an_array(x):
    buffer = np.zeros(2)

    def term(_):
        buffer[0] += x
        return buffer[0]

    return repeated(term)


def sets_an_attribute(x):
    model = types.SimpleNamespace(gain=x)

    def term(_):
        model.gain = 2 * model.gain
        return 1.0

    return repeated(term) + model.gain


def advances_an_iterator(x):
    counter = itertools.count()
    return repeated(lambda _: x * next(counter))


def advances_a_generator(x):
    squares = (k * k for k in range(9))
    return repeated(lambda _: x * next(squares))


@pytest.mark.parametrize(
    "f",
    [
        draws_from_numpy,
        draws_from_random,
        counts_in_a_cell,
        appends,
        pops,
        fills_an_array,
        sets_an_attribute,
    ],
)
def test_a_step_with_effects_is_traced_for_each_round(f, like_plain):
    assert like_plain(f, 1.0, 2.0, check=False) == "cc"
    assert like_plain(bp.grad(f), 1.0, 2.0, check=False) == "cc"


@pytest.mark.parametrize("f", [advances_an_iterator, advances_a_generator])
def test_an_iterator_moves_on_in_each_round(f, like_plain):
    like_plain(f, 1.0, 2.0, check=False)


def test_a_sum_from_the_integer_zero_may_assume_things(like_plain):
    def f(xs):
        return bp.scan(lambda total, x: (total + math.log(x), None), 0, xs)[0]

    assert like_plain(f, np.array([1.0, 2.0]), np.array([1.0, -2.0])) == "cp"
