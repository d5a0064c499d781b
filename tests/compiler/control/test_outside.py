"""Loops and branches that write to objects which outlive the call."""

import copy
import math
import warnings

import numpy as np
import pytest

DATA = np.cos(np.arange(3000.0) ** 2)


class Model:
    def __init__(self):
        self.evaluations, self.resets, self.time, self.log = 0, 0, 0.5, []
        self.x = self.last = 0.0

    def rate(self, x):
        self.evaluations += 1
        return math.sin(x)


def keeps_its_state(model, p):
    model.x, model.log = 0.0, []
    for d in DATA:
        model.x += 0.1 * (p * d - model.x)
        if model.x > 0.1:
            model.log.append(model.x)
    return model.x


def counts(model, p):
    x = p
    for d in DATA:
        x += 0.1 * model.rate(x + d)
        if x > 2:
            model.resets += 1
            x -= model.rate(x) + 1
    return x


def notes_each_round(model, p):
    for d in DATA:
        model.last = p = math.cos(p * d + p)
    return p


@pytest.mark.parametrize("f", [keeps_its_state, counts, notes_each_round])
def test_one_program_repeats_the_writes(compiling, f):
    held_to_plain(compiling, f)
    compiling.assert_built_once()


def notes_some_rounds(model, p):
    for d in DATA[:50]:
        if d > p:
            model.last = d
    return p


def notes_unless_it_is_done(model, p):
    while p < 1:
        model.last = p = p + 0.3
    return p


def counts_or_starts_again(model, p):
    for d in DATA[:50]:
        if d < p:
            model.resets += 1
        else:
            model.resets = 0
    return p


def adds_floats(model, p):
    for d in np.tile(DATA, 2):
        model.time += p * d
    return p


def appends(model, p):
    if p > 1:
        model.log.append(p)
    else:
        model.log.append(-p)
    return p


@pytest.mark.parametrize(
    "f", [notes_some_rounds, notes_unless_it_is_done, counts_or_starts_again, adds_floats, appends]
)
def test_what_was_there_before_is_never_stale(compiling, f):
    held_to_plain(compiling, f)


def held_to_plain(compiling, f):
    model = Model()
    twin, fast = copy.deepcopy(model), compiling(lambda p: f(model, p))
    for k, p in enumerate([0.3, 2.0, 0.9, 1.5, 2.0, 0.1, 1.5]):
        model.last = twin.last = k
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*runs uncompiled")
            assert fast(p) == pytest.approx(f(twin, p), rel=1e-7)
        assert model.log == pytest.approx(twin.log)
        assert vars(model) | {"log": 0} == pytest.approx(vars(twin) | {"log": 0}, rel=1e-7)
        assert type(model.evaluations) is int
