"""What a followed function receives, and what it leaves behind."""

import _thread
import copy
import dataclasses
import pickle
import threading
import warnings

import numpy as np
import pytest

import microbp as bp
from microbp.ops.steps import ancestors

X = np.array([1.0, -2.0, 3.0])


class Simulation:
    def __init__(self):
        self.old, self.new, self.data = np.ones(3), np.zeros(3), X.copy()

    def __call__(self, x):
        self.old[:] = 1.0
        for _ in range(3):
            self.new[:] = 0.0
            self.new += self.old * x
            self.old, self.new = self.new, self.old
        self.tail, self.doubled, self.first = self.old[1:], 2 * x, x[0]
        return self.old.sum()


def test_attributes_are_left_as_a_plain_call_leaves_them():
    plain, followed = Simulation(), Simulation()
    buffers = {id(followed.old), id(followed.new)}
    for x in (X, 2 * X):
        plain(x)
        np.testing.assert_allclose(bp.grad(followed)(x), 3 * x**2)
        for name in ("old", "new", "tail", "doubled"):
            assert type(getattr(followed, name)) is np.ndarray
            np.testing.assert_array_equal(getattr(followed, name), getattr(plain, name))
    assert {id(followed.old), id(followed.new)} == buffers
    assert np.shares_memory(followed.tail, followed.old)
    assert isinstance(followed.first, float) and followed.first == 2


def test_a_buffer_holds_plain_numbers_after_a_failure_and_after_a_trace():
    kept = np.zeros(3)

    def f(x, fails):
        kept[:] = x**2
        if fails:
            raise KeyError
        return kept.sum()

    with pytest.raises(KeyError):
        bp.grad(f)(X, True)
    np.testing.assert_array_equal(kept, X**2)
    fast = bp.compile(bp.grad(lambda x: f(x, False)))
    for x in (X, 3 * X):
        np.testing.assert_array_equal(fast(x), 2 * x)
    assert kept.dtype == float and np.isfinite(kept).all()


def test_state_carried_in_an_attribute_is_a_constant_for_the_next_call():
    class Warm:
        start = 1.0

        def __call__(self, x):
            self.start = self.start * x
            return self.start

    slope = bp.grad(Warm())
    assert [slope(2.0), slope(2.0)] == [1.0, 2.0]
    assert type(slope(2.0)) is float


def test_the_arguments_pass_for_nodes():
    def f(x, y):
        assert isinstance(x, bp.Tensor) and isinstance(y, bp.Value) and type(x) is bp.Tensor
        assert x.requires_grad and x.data.tolist() == X.tolist()
        x.label = "x"
        assert "x" in bp.draw(x.exp()).source
        return bp.sum(bp.Tensor(x).relu() * x.sigmoid().softmax().sum() * bp.stop_gradient(x)) * y

    np.testing.assert_allclose(bp.grad(f, (0, 1))(X, 2.0)[0], [2, 0, 6])


def test_a_tensor_made_by_hand_stays_immutable():
    W = bp.Tensor(X)

    def f(x):
        V = W
        V += x
        with pytest.raises(TypeError, match="cannot be changed"):
            W[0] = x
        return V.sum()

    assert bp.grad(f)(1.0).data == 3
    np.testing.assert_array_equal(W.data, X)


def test_signs_from_comparisons_work_as_for_floats():
    assert bp.grad(lambda x: x * ((x > 0) - (x < 0)) + x * [1, 10][x < 0])(-2.0) == 9


def test_printing_shows_the_numbers(capsys):
    def f(x):
        out = np.zeros(2)
        out[0] = x[0]
        print(x, x[0], [out], f"{x[1]:.2f} {x[2]} {x!s}", "%.1f" % x[0], "{:g}".format(x[1]))  # noqa: UP031, UP032
        return x.sum()

    f(X)
    expected = capsys.readouterr().out
    bp.grad(f)(X)
    assert capsys.readouterr().out == expected


def test_what_has_a_gradient_is_not_pickled():
    for part in (lambda x: x, lambda x: x[0], lambda x: {"w": [2 * x]}):
        with pytest.raises(TypeError, match="pickle"):
            bp.grad(lambda x, part=part: pickle.dumps(part(x)))(X)

    def filled(x):
        out = np.zeros(3)
        out[:] = x
        return pickle.loads(pickle.dumps(out)).sum()

    with pytest.raises(TypeError, match="pickle"):
        bp.grad(filled)(X)


def test_outside_a_transform_a_copy_is_a_leaf():
    x = bp.Value(2.0, label="x")
    twins = copy.deepcopy([x * x, x, x])
    twins[0].backward()
    assert (x.grad, twins[0].data, twins[1].label, copy.copy(x).data) == (0, 4, "x", 2)
    assert twins[1] is twins[2]


def test_threads_take_gradients_at_once():
    meeting, found = threading.Barrier(4), {}

    def f(x):
        out = np.zeros(3)
        for k in range(3):
            out[k] = x[k] ** 2
            meeting.wait(10)
        return out.sum()

    def work(k):
        found[k] = bp.grad(f)(k * X)

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal([found[k] for k in range(4)], np.outer(range(4), 2 * X))


def test_threads_that_the_function_starts_see_its_buffers():
    def f(x):
        kept, found = np.zeros(1), []
        kept[0] = x

        class Worker(threading.Thread):
            def run(self):
                found.append(2 * kept[0])

        workers = [Worker(), threading.Thread(None, lambda: found.append(3 * kept[0]))]
        for worker in workers:
            worker.start()
            worker.join()
        done = threading.Event()
        _thread.start_new_thread(lambda: (found.append(4 * kept[0]), done.set()), ())
        done.wait(10)
        return sum(found)

    assert bp.grad(f)(1.0) == 9


def test_a_dataclass_that_is_filled_and_returned_keeps_its_gradient():
    @dataclasses.dataclass
    class Result:
        square: float = 0.0

    def f(x):
        result = Result()
        result.square = x**2
        return result

    assert bp.jacobian(f)(3.0).square == 6


def test_a_series_that_is_differentiated_keeps_its_meaning():
    series = pytest.importorskip("pandas").Series([1.0, 3.0, np.nan], index=list("abc"))
    value, gradient = bp.value_and_grad(lambda s: s.var() + s["a"])(series)
    assert (value, gradient.tolist()) == (3, [-1, 2, 0])
    assert bp.grad(lambda p: p["s"].var())({"s": series})["s"].tolist() == [-2, 2, 0]
    assert bp.hessian(lambda s: s.var())(series)[0].tolist() == [1, -1, 0]
    assert bp.vjp(lambda s: s.var(), series)[0] == 2


def test_a_masked_array_is_data_if_nothing_is_masked():
    assert bp.grad(lambda x: np.sum(np.ma.array(X) * x))(1.0) == 2
    with pytest.raises(TypeError, match="would lose its mask"):
        bp.grad(lambda x: np.sum(np.ma.masked_less(X, 0) * x))(1.0)


def test_an_inner_transform_shares_buffers_with_the_outer():
    def outer(a):
        kept = np.zeros(2)
        kept[0] = a**2

        def inner(x):
            kept[1] = x**3
            return kept.prod()

        return bp.grad(inner)(a) + kept[1]  # 3a⁴ + a³

    assert bp.grad(outer)(2.0) == 12 * 8 + 3 * 4


def test_filling_records_numbers_in_proportion_to_the_entries():
    def recorded(n):
        sizes = []

        def f(x):
            out = np.ones(n)
            for k in range(1, n):
                out[k] = out[k - 1] * x[0] + out[max(k - 2, 0) : k].sum()
            total = out.sum()
            sizes.extend(node.size for node in ancestors([total]))
            return total

        bp.grad(f)(np.array([-1.0]))
        return sum(sizes)

    assert recorded(400) < 4.2 * recorded(100)


def test_arrays_larger_than_a_page_of_ids():
    def f(x):
        out = np.zeros(len(x) + 1)
        out[1:] = x**2
        out[70_000] = x[0]
        return out[::2].sum() + out[140_001]

    x = np.arange(150_000.0)
    expected = 2 * x * (x % 2)
    expected[[0, 69_999, 140_000]] = 1, 0, 280_000
    np.testing.assert_array_equal(bp.grad(f)(x), expected)


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return 2

    def __getitem__(self, k):
        return (self.x, self.y)[k]


def test_a_result_that_numpy_reads_as_an_array_keeps_its_gradient():
    def f(x):
        return Point(x, x * x)

    assert bp.jacobian(f)(2.0).tolist() == [1, 4]
    assert bp.jvp(f, (2.0,), (1.0,))[1].tolist() == [1, 4]
    slopes, extra = bp.jacobian(lambda x: (f(x), f(x)), has_aux=True)(2.0)
    assert slopes.tolist() == [1, 4] and (type(extra), extra.y) == (Point, 4)
    with warnings.catch_warnings(action="ignore"):
        assert bp.compile(bp.jacobian(f), backend="python")(3.0).tolist() == [1, 6]


def test_an_object_with_slots_that_passes_on_other_attributes():
    class Wrapped:
        __slots__ = ("inner",)

        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    assert bp.grad(lambda x: Wrapped(x * x).sum())(np.array([1.0, 2.0])).tolist() == [2, 4]
