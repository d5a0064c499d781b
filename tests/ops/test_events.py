"""A run reports its exact ties, kinks and poles, and nothing where there is none."""

import collections
import math

import numpy as np
import pytest

import microbp as bp
from microbp.ops import steps
from microbp.ops.events import Event, listening
from microbp.transforms.recording import Recording

SPECIAL, ORDINARY = np.array([0.0, 1.0, 1.0]), np.array([0.31, 0.72, 0.93])


def events_of(f, x):
    log = collections.Counter()
    with listening(lambda event, count: log.update({event: count})):
        recording = Recording(lambda x: np.sum(f(x) * x), x, "x")
        recording.pull_back([1.0])
    log[Event.KINK] += sum(map(steps.kinks_in, steps.ancestors(recording.outputs)))
    return +log


TIES = {
    "array_and_number": lambda x: x > 0,
    "two_arrays": lambda x: np.sum(x[1:] == x[:-1]),
    "array_on_the_left": lambda x: np.sum(np.ones(3) >= x),
    "value": lambda x: x[0] == 0,
    "two_values": lambda x: max(x[1], x[2]),
    "truth": lambda x: bool(x[0]),
    "where": lambda x: np.where(x, 1.0, 2.0),
    "int": lambda x: int(x[1]),
    "math_floor": lambda x: math.floor(x[1]),
    "astype": lambda x: x.astype(int),
    "mask": lambda x: x.astype(bool),
    "array_equal": lambda x: np.array_equal(x, SPECIAL) + np.array_equal(x, [1, 2]),
    "allclose": lambda x: np.allclose(SPECIAL, x),
    "argmax": np.argmax,
    "argmin": lambda x: (-x).argmin(axis=0),
    "argsort": np.argsort,
    "argpartition": lambda x: np.argpartition(x, 1),
    "lexsort": lambda x: np.lexsort(x[None]),
    "sort": np.sort,
    "median": np.median,
    "unique": lambda x: np.unique(x).sum(),
    "searchsorted": lambda x: np.searchsorted([1.0, 2.0], x, side="right"),
    "digitize": lambda x: np.digitize(x, bins=[0.0, 2.0]),
    "interp": lambda x: np.interp(x, [-1.0, 1.0, 2.0], [0.0, 1.0, 5.0]),
    "count_nonzero": np.count_nonzero,
    "all": lambda x: x.all(),
    "rank": lambda x: np.linalg.matrix_rank(np.diag(x)),
}
KINKS = {
    **{f.__name__: f for f in (np.abs, np.sign, bp.relu, np.floor, np.ceil, np.max)},
    **{f.__name__: f for f in (np.sqrt, np.cbrt, np.arcsin, np.arccos)},
    "clip": lambda x: x.clip(0, 2),
    "min": lambda x: np.min(-x),
    "norm": lambda x: np.linalg.norm(x[:1]),
    "hypot": lambda x: np.hypot(x[0], 0),
    "remainder": lambda x: x % 0.5,
    "power": lambda x: x**1.5,
    "sqrt_of_a_value": lambda x: x[0].sqrt() ** 2,
    "log": lambda x: np.exp(np.log(x)),
    "resistors": lambda x: 1 / (1 / x[0] + 1 / x[1]),
}


@pytest.mark.parametrize(
    ("event", "f"),
    [pytest.param(Event.TIE, f, id=name) for name, f in TIES.items()]
    + [pytest.param(Event.KINK, f, id=name) for name, f in KINKS.items()],
)
def test_only_the_special_point_is_reported(event, f):
    assert events_of(f, SPECIAL)[event] > 0
    assert not events_of(f, ORDINARY)


def test_smooth_functions_and_tests_for_nan_report_nothing():
    def smooth(x):
        return x**2 + np.nansum(x) + np.isnan(x) + (x[0] != x[1]) + np.var(x) + bp.softmax(x)

    assert not events_of(smooth, SPECIAL)


def test_a_tie_between_constants_is_no_event():
    data = bp.Tensor(SPECIAL, requires_grad=False)
    assert not events_of(lambda x: (data > 0) + (data[0] == 0) + np.argmax(data), ORDINARY)


def test_the_count_is_of_entries():
    assert events_of(lambda x: x >= 1, SPECIAL) == {Event.TIE: 2}
