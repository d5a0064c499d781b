"""`compile(f)` returns what `f` returns, whatever `f` reads, draws or changes."""

import dataclasses
import functools
import itertools
import random
import time
import types
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

import microbp as bp

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
compiled = functools.partial(bp.compile, backend="python")
X = np.array([1.0, -2.0, 3.0])

CHANGES = [
    ("a = 2.0", "a", "a = 5.0"),
    ("import threading; a = threading.Lock()", "(2 + 3 * a.locked())", "a.acquire()"),
    ("class C: k = 0; __index__ = lambda s: s.k\no = C()", "[2.0, 5.0][o]", "o.k = 1"),
    ("a = np.full(3, 2.0)", "a[1]", "a[1] = 5"),
    ("a = np.full((99, 99), 2.0, order='F')", "a[7, 1]", "a[7, 1] = 5"),
    ("a = np.full(9999, 2.0); b = a[::2]", "b[1]", "a[2] = 5"),
    ("a = [[0, 2.0]]", "a[0][1]", "a[0][1] = 5.0"),
    ("a = [np.array(2.0)]", "sum(a)", "a.append(3.0)"),
    ("a = {'k': 2.0}", "a['k']", "a['k'] = 5.0"),
    ("a = {}", "a.get('k', 2.0)", "a['k'] = 5.0"),
    ("def h(k=[2.0]): return k[0]", "h()", "h.__defaults__[0][0] = 5.0"),
    ("def h(*, k=2.0): return k", "h()", "h.__kwdefaults__['k'] = 5.0"),
    ("def h(): return 2.0", "h()", "def h(): return 5.0"),
    ("h = (lambda k: lambda: k)(2.0)", "h()", "h.__closure__[0].cell_contents = 5.0"),
    ("a = 2.0; h = bp.compile(bp.grad(lambda y: a * y))", "h(1.0)", "a = 5.0"),
    ("a = [2.0]; h = functools.partial(max, a)", "h()", "a[0] = 5.0"),
    ("class C: k = 2.0\no = C()", "o.k", "o.k = 5.0"),
    ("class C: k = 2.0\no = C()", "o.k", "C.k = 5.0"),
    ("class C: p = property(lambda s: s.k)\no = C(); o.k = 2.0", "o.p", "o.k = 5.0"),
    ("class C: __slots__ = ['k']\no = C(); o.k = 2.0", "o.k", "o.k = 5.0"),
    ("o = types.SimpleNamespace(k=2.0); n = 'k'", "getattr(o, n)", "o.k = 5.0"),
    ("m = types.ModuleType('settings'); m.k = 2.0", "m.k", "m.k = 5.0"),
    ("t = pd.DataFrame({'k': [2.0]})", "t['k'].sum()", "t.loc[0, 'k'] = 5.0"),
    ("w = bp.Value(2.0)", "w.data", "w.data = 5.0"),
    ("w = bp.Value(0.0); w.grad = 2.0", "w.grad", "(3 * w).backward()"),
    ("w = bp.Tensor([2.0], requires_grad=False)", "w[0]", "w.data[0] = 5"),
    ("w = bp.Tensor([2.0])", "bp.stop_gradient(w[0])", "w.data += 3"),
]


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(("setup", "read", "change"), CHANGES)
def test_a_change_gives_the_new_answer(setup, read, change, has_source, tmp_path):
    text, path = f"{setup}\ndef f(x):\n    return x * {read}\n", tmp_path / "script.py"
    path.write_text(text)
    names = {"np": np, "pd": pd, "bp": bp, "types": types, "functools": functools}
    exec(compile(text, str(path) if has_source else "<stdin>", "exec"), names)  # noqa: S102
    fast, frozen = (compiled(bp.grad(names["f"]), frozen=flag) for flag in (False, True))
    assert [f(1.0) for f in (fast, fast, fast, frozen, frozen)] == [2] * 5
    assert "1 program" in repr(fast)
    exec(change, names)  # noqa: S102
    assert [fast(1.0), frozen(1.0)] == [5, 2]


def test_a_captured_node_is_never_stale():
    w = bp.Tensor([1.0, 2.0], label="W")
    fast = compiled(lambda x: (x * w).sum())
    with pytest.warns(RuntimeWarning, match="gradient to a Tensor 'W'"):
        fast(3.0).backward()
    w.data += 1
    assert_equal((w.grad, fast(1.0).data), ([3, 3], 5))


class Model:
    def __init__(self, rate):
        self.rate, self.history, self.calls = rate, [], 0

    @bp.compile
    def at(self, x):
        self.calls += 1
        return self.rate * x


def test_each_object_has_its_own_answer_and_only_what_is_read_matters():
    one, other = Model(2.0), Model(3.0)
    for rate in [2.0, 7.0] * 5:
        one.rate = rate
        one.history.append(rate)
        assert [one.at(1.0), other.at(1.0)] == [rate, 3]
    assert [one.calls, other.calls, len(Model.at._programs)] == [10, 10, 3]


def drawers(seed):
    np.random.seed(seed)
    random.seed(seed)
    rng, ticks, count = np.random.default_rng(seed), itertools.count(), [0]

    def counting(x):
        count[0] += 1
        return x * count[0]

    return [
        lambda x: x * np.random.normal(),
        lambda x: x * rng.normal(),
        lambda x: x * random.random(),
        lambda x: x * next(ticks),
        counting,
    ]


@pytest.mark.parametrize("k", range(5))
def test_draws_and_counts_are_those_of_the_plain_function(k):
    expected = list(map(drawers(0)[k], [1.0] * 5))
    with pytest.warns(RuntimeWarning, match="runs uncompiled") as caught:
        assert list(map(compiled(bp.grad(drawers(0)[k])), [1.0] * 5)) == expected
    assert len(caught) == 1


@pytest.mark.parametrize("seed", [None, 3])
def test_a_generator_made_inside_compiles_only_with_a_seed(seed):
    fast = compiled(lambda x: x * np.random.default_rng(seed).normal())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert (fast(1.0) == fast(1.0), len(caught)) == (seed is not None, seed is None)


def test_a_clock_is_read_afresh():
    with pytest.warns(RuntimeWarning, match="clock"):
        assert compiled(lambda x: x + time.time())(0.0) > 0


def test_numbers_that_are_stored_are_real():
    kept, total = [], np.zeros(1)

    def accumulate(x):
        total[0] += x
        return total[0]

    list(map(compiled(lambda x: kept.append(2 * x)), [1.0, 2.0]))
    with pytest.warns(RuntimeWarning, match="changes what it reads"):
        assert (kept, list(map(compiled(accumulate), [1.0] * 3))) == ([2, 4], [1, 2, 3])


def test_state_that_keeps_changing_stops_the_tracing_until_it_settles():
    model = Model(0.0)
    fast = compiled(Model.at.__wrapped__)
    with pytest.warns(RuntimeWarning, match="again and again") as caught:
        for model.rate in np.arange(200.0):
            assert fast(model, 1.0) == model.rate
    assert len(caught) == 1 and len(fast._programs) < 40
    assert {fast(model, 1.0) for _ in range(600)} == {199}
    assert fast._by_programs((model, 1.0), {}) == 199


def sliced_or_all(x, n):
    try:
        return x[:n].sum()
    except TypeError:
        return x.sum()


@pytest.mark.parametrize(
    "f",
    [
        lambda x, n: np.stack([x] * (n + 1)),
        lambda x, n: x * (n & 2),
        lambda x, n: x * {1: 20.0}.get(n, 1.0),
        lambda x, n: x * isinstance(n, int) * np.isscalar(n),
        lambda x, n: x[n // 2] * (n % 2) + (1 << n),
        lambda x, n: (x, n * n),
        sliced_or_all,
    ],
)
def test_integers_act_as_integers(f):
    fast = compiled(f)
    for n in (1, 2, 3):
        assert_equal(fast(X, n), f(X, n))


def test_integers_used_as_numbers_or_indices_need_one_program(backend):
    def f(x, n, labels):
        return x[labels].sum() / (n + 1) + x @ labels

    fast = bp.compile(f, backend=backend)
    for n in range(1, 9):
        labels = np.array([n % 3, 0, n % 2])
        assert fast(X, n, labels) == pytest.approx(f(X, n, labels))
    assert "1 program" in repr(fast)


@dataclasses.dataclass
class Spring:
    stiffness: float
    power: int = 2


def test_dataclasses_and_extras(backend):
    f = bp.grad(lambda s: (s.stiffness**s.power, {"k": s.stiffness}), has_aux=True)
    fast = bp.compile(f, backend=backend)
    assert fast(Spring(3.0)) == (Spring(6.0), {"k": 3})
    assert fast(Spring(2.0, 3)) == (Spring(12.0, 3), {"k": 2})


def test_an_error_inside_a_program_can_be_caught_by_the_function():
    def f(a):
        try:
            return np.linalg.cholesky(a).sum()
        except np.linalg.LinAlgError:
            return np.inf

    assert list(map(compiled(f), [np.eye(30), -np.eye(30)])) == [30, np.inf]


def test_a_write_into_an_argument_reaches_the_caller():
    def double(u):
        u[1:] *= 2

    u = np.ones(2)
    with pytest.warns(RuntimeWarning, match="writes into"):
        compiled(double)(u)
    assert_equal(u, [1, 2])


def test_an_examples_class_picks_its_score(backend):
    step = bp.compile(bp.grad(lambda w, k: w[k]), backend=backend, rows=1, reduce="sum")
    assert_equal(step(X, np.array([0, 2, 2])), [1, 0, 2])


def test_an_integer_index_goes_through_a_batch_of_seeds():
    fast = compiled(bp.jacobian(lambda x, i: x[i, :, i] ** 2))
    x = np.arange(12.0).reshape(2, 3, 2)
    for i in np.array([[0, 1], [1, 1]]):
        assert_equal(fast(x, i), fast.__wrapped__(x, i))


def test_a_float_finds_its_entry():
    assert list(map(compiled(lambda x: {0.5: 7.0}.get(x, 1.0)), [0.5, 0.6])) == [7, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rounds", [5, 300])
def test_an_iterator_that_it_makes_itself_is_no_obstacle_in_a_loop(rounds):
    def f(x):
        signs, total = itertools.cycle([1.0, -2.0]), 0.0
        for _ in range(rounds):
            total += next(signs) * x if x > 0 else 0.0
        return total

    assert compiled(f)(2.0) == f(2.0)


def test_a_weak_proxy_is_seen_through_and_a_dead_one_does_no_harm():
    model = Model(2.0)
    near, others = weakref.proxy(model), [Model(weakref.proxy(Model(0.0)))]
    fast = bp.compile(bp.grad(lambda x: x * near.rate * len(sorted(others, key=id))))
    assert fast(1.0) == 2
    model.rate = 5.0
    assert fast(1.0) == 5
