"""The check leaves no mark, and warns only where it has a doubt and cannot run."""

import functools
import itertools
import logging
import random
import warnings

import numpy as np
import pytest

import microbp as bp
from microbp.follow import GradientWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*runs uncompiled")


def softplus(z):
    return np.maximum(z, 0) + np.log1p(np.exp(-abs(z)))


@functools.lru_cache
def cached(k):
    return k


class World:
    """A function that touches much, and what there is to see afterwards."""

    def __init__(self):
        random.seed(0), np.random.seed(0)
        self.calls, self.log, self.seen, self.buffer = 0, [], set(), np.zeros(2)
        self.rng = np.random.default_rng(0)

    def __call__(self, x):
        self.calls += 1
        self.log.append(float(x))
        self.seen.add(self.calls)
        self.buffer += 1
        print("call", self.calls)
        logging.getLogger("world").warning("call")
        warnings.warn("call", stacklevel=1)
        return softplus(x) + 0 * (self.rng.normal() + random.random() + np.random.rand())

    def state(self):
        draws = self.rng.normal(), random.random(), np.random.rand()
        return self.calls, self.log, self.seen, self.buffer.tolist(), draws


@pytest.mark.parametrize("points", [[1.0], [0.0], [1.0, 2.0, 0.0]], ids=["plain", "tie", "later"])
def test_all_is_as_after_the_plain_calls(points, capsys, caplog):
    def observed(transform):
        world = World()
        caplog.clear()
        with warnings.catch_warnings(record=True, action="always") as caught:
            list(map(transform(world), points))
        return world.state(), capsys.readouterr(), len(caplog.records), len(caught)

    assert observed(bp.grad) == observed(lambda f: f)


def test_a_cache_is_filled_once():
    cached.cache_clear()
    bp.grad(lambda x: x + 0 * cached(int(1e9 * x)))(1.5)
    assert cached.cache_info().currsize == 1


def test_a_file_is_written_once(route, tmp_path):
    def f(x):
        with open(tmp_path / "log", "a") as file:
            file.write("call\n")
        return x * x

    with warnings.catch_warnings(action="error", category=GradientWarning):
        assert route(bp.grad(f))(3.0) == 6
    assert (tmp_path / "log").read_text() == "call\n"


def test_a_doubt_about_what_cannot_be_run_again_is_one_warning():
    ticks = itertools.count()
    slope = bp.grad(lambda x: softplus(x) + 0 * next(ticks))
    with pytest.warns(GradientWarning, match=r"(?s)test_marks.py\", line.*iterator") as caught:
        slope(0.0), slope(0.0)
    assert (len(caught), next(ticks)) == (1, 2)
