"""The shared generators belong to every thread. Only a function's own draws count against it."""

import cProfile
import ctypes
import functools
import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import microbp as bp

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
compiled = functools.partial(bp.compile, backend="python")
SOURCES = pytest.mark.parametrize("draw", [random.random, np.random.rand], ids=["random", "numpy"])


def seed():
    random.seed(0)
    np.random.seed(0)


@pytest.fixture
def neighbour(draw, monkeypatch):
    """A thread that draws in every trace, between the function's calls. Gives its numbers."""
    drawn = []

    def run_after_draws(*args, run=bp.follow.run, **options):
        asked.put(True)
        asked.join()
        return run(*args, **options)

    def keep_drawing():
        while asked.get():
            drawn.extend([draw(), draw()])
            asked.task_done()

    seed()
    asked, thread = queue.Queue(), threading.Thread(target=keep_drawing)
    monkeypatch.setattr(bp.follow, "run", run_after_draws)
    thread.start()
    yield drawn
    asked.put(False)
    thread.join()


@pytest.fixture
def idle_thread():
    """As there always is in a notebook."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        yield pool


@SOURCES
@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda x, n: np.sum(x**2) * n, 6.0),
        (lambda x, n: np.power(x, 3), 6.75),  # a generator has a method of this name too
        (lambda x, n: sum([x * x] * n), 6.0),  # traced again, with n fixed
        (lambda x, n: stats.norm.logpdf(x, n), 0.5),
        (lambda x, n: np.trace(linalg.logm(x * np.array([[2.0, 1.0], [0.0, 3.0]]))), 2 / 1.5),
    ],
)
def test_another_threads_draws_are_no_obstacle_and_are_not_repeated(f, slope, neighbour):
    fast = compiled(bp.grad(f))
    assert_allclose(fast(1.5, 2), slope)
    assert "1 program" in repr(fast)
    time.sleep(0.05)
    assert len(set(neighbour)) == len(neighbour)


def without_source(text, **names):
    exec(f"f = {text}", names)  # noqa: S102
    return names["f"]


DRAWERS = {
    "numpy": lambda x: x * np.random.normal(),
    "random": lambda x: x * random.gauss(0, 1),
    "by a computed name": lambda x, name="normal": x * getattr(np.random, name)(),
    "scipy": lambda x: x * stats.norm.rvs(),
    "scipy, then numpy": lambda x: x * stats.norm.rvs() + np.random.normal(),
    "frozen": lambda x, law=stats.gamma(2.0): x * law.rvs(),  # noqa: B008
    "pandas": lambda x: x * pd.Series(np.arange(1e4)).sample(9).mean(),
    "a new neuron": lambda x: x * bp.nn.Neuron(1).w[0].data,
    "an alias with no source": without_source("lambda x, draw=g: x * draw()", g=np.random.normal),
    "a library's alias": without_source("lambda x: x * g()", g=np.random.normal, __name__="scipy"),
}


@SOURCES
@pytest.mark.parametrize("f", DRAWERS.values(), ids=DRAWERS)
def test_its_own_draws_are_noticed_among_another_threads(f, neighbour):
    fast = compiled(f)
    with pytest.warns(RuntimeWarning, match="draws random numbers"):
        assert len({fast(1.0) for _ in range(4)}) == 4


@pytest.mark.parametrize("f", DRAWERS.values(), ids=DRAWERS)
def test_beside_an_idle_thread_the_draws_are_those_of_the_plain_function(f, idle_thread):
    seed()
    expected = list(map(f, [1.0] * 3))
    seed()
    with pytest.warns(RuntimeWarning, match="draws random numbers"):
        assert list(map(compiled(f), [1.0] * 3)) == expected


@SOURCES
def test_a_function_that_draws_does_not_make_another_thread_repeat(draw, neighbour):
    with pytest.warns(RuntimeWarning, match="draws random numbers"):
        mine = compiled(lambda x: x * draw())(1.0)
    time.sleep(0.05)
    assert len({mine, *neighbour}) == 1 + len(neighbour)


def test_draws_that_it_leaves_to_another_thread_are_its_own(idle_thread):
    fast = compiled(lambda x: x * idle_thread.submit(stats.norm.rvs).result())
    with pytest.warns(RuntimeWarning, match="draws random numbers"):
        assert fast(1.0) != fast(1.0)


def test_a_profiler_keeps_running(idle_thread):
    def afterwards():
        pass

    with cProfile.Profile() as profile, pytest.warns(RuntimeWarning, match="draws random"):
        compiled(DRAWERS["scipy"])(1.0)
        afterwards()
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]


def test_a_compiled_extension_may_draw_unseen():
    draw = ctypes.CDLL(None).rand
    fast = compiled(lambda x: x * draw())
    with pytest.warns(RuntimeWarning, match="cannot be seen"):
        assert fast(1.0) != fast(1.0)
