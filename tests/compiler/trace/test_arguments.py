"""Arguments and results keep their classes and their identities."""

import collections
import dataclasses
import enum
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import OptimizeResult

import microbp as bp

X = np.array([0.3, -0.5, 1.2])


class Namespace(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self

    def __deepcopy__(self, memo):
        return Namespace(**self)


class Logarithms(dict):
    def __getitem__(self, key):
        return np.exp(super().__getitem__(key))


class Weighted(list):
    def __init__(self, items, weight):
        super().__init__(items)
        self.weight = weight

    def total(self):
        return self.weight * sum(self)


class Doubled(collections.namedtuple("Doubled", "x")):
    def __new__(cls, x):
        return super().__new__(cls, 2 * x)

    def __deepcopy__(self, memo):
        return self


class Percent(float):
    def __mul__(self, other):
        return float(self) / 100 * other


class Reversed(np.ndarray):
    def sum(self):
        return -np.asarray(self).sum()


@dataclasses.dataclass
class Signal:
    samples: np.ndarray
    rate: float = 2.0


class Recording:
    def __init__(self, samples):
        self.samples = samples

    def __array__(self, dtype=None, copy=None):
        return self.samples

    def sum(self):
        return 10 * self.samples.sum()


class Mode(enum.IntEnum):
    ON = 1


@pytest.mark.parametrize(
    ("f", "make"),
    [
        (lambda p: p.a * 2, lambda x: Namespace(a=x)),
        (lambda p: p.x * 2, lambda x: OptimizeResult(x=x)),
        (lambda p: p["a"], lambda x: Logarithms(a=x)),
        (lambda p: p["a"] + p["missing"], lambda x: collections.Counter(a=x)),
        (lambda p: p.total(), lambda x: Weighted([x, 1.0], weight=x)),
        (lambda p: p.x, Doubled),
        (lambda p: p * 3.0, Percent),
        (lambda p: p.sum(), lambda x: (x * X).view(Reversed)),
        (lambda p: p.sum(), lambda x: Recording(x * X)),
        (lambda p: p.samples / p.rate, lambda x: Signal(x * X)),
        (lambda p: (p * p).sum(), lambda x: np.ma.array(x * X, mask=[0, 1, 0])),
        (lambda p: 2.0 * (p is Mode.ON), lambda x: Mode.ON),
        (lambda p: p / np.timedelta64(1, "s"), lambda x: np.timedelta64(int(x), "m")),
        (lambda p: 1.0 * (p[0] % 7), lambda x: np.array([3**50 + int(x)], object)),
    ],
)
def test_an_argument_keeps_its_class(f, make, like_plain):
    assert like_plain(f, (make(1.0),), (make(2.0),)) == "cc"


def test_a_default_is_filled_in_for_the_caller():
    counts = collections.defaultdict(lambda: 5.0, a=1.0)
    with pytest.warns(RuntimeWarning, match="writes into"):
        assert bp.compile(lambda p: p["a"] + p["b"])(counts) == 6
    assert counts == {"a": 1, "b": 5}


def test_a_gradient_has_its_arguments_class(backend):
    gradient = bp.compile(bp.grad(lambda p: p.a**2), backend=backend)(Namespace(a=3.0))
    assert (type(gradient), gradient.a) == (Namespace, 6)


def test_a_subclass_of_ndarray_may_change_in_place():
    x, fast = X.copy().view(Reversed), bp.compile(lambda x, y: x.sum() * y)
    fast(x, 1.0)
    x[:] = 1
    assert fast(x, 1.0) == -3


def test_rows_do_not_lose_their_class_in_silence():
    with pytest.raises(TypeError, match="Reversed"):
        bp.compile(np.sum, rows=0)(np.ones((2, 2)).view(Reversed))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: OptimizeResult(x=x),
        lambda x: collections.defaultdict(list, a=x),
        lambda x: Doubled(x),
        lambda x: (x, Mode.ON, b"raw"),
        lambda x: (x, X.view(Reversed)),
        lambda x: (x, f"{x:.3f}"),
        lambda x: {f"{x:.1f}": x},
    ],
)
def test_a_result_keeps_its_class(f, like_plain):
    like_plain(f, 1.0, 2.0)


def test_a_returned_table_keeps_its_labels():
    column = pd.Series([1.0, 2.0], ["a", "b"])
    fast = bp.compile(lambda x: (column * x, pd.DataFrame({"p": column, "q": x})))
    for x in (2.0, 3.0):
        scaled, frame = fast(x)
        assert scaled.to_dict() == {"a": x, "b": 2 * x}
        assert frame.to_dict() == {"p": {"a": 1, "b": 2}, "q": {"a": x, "b": x}}


def test_a_returned_table_keeps_its_integers():
    with pytest.warns(RuntimeWarning, match="does not hold floats"):
        frame = bp.compile(lambda x: pd.DataFrame({"n": [1, 2, 3], "x": x}))(X)
    assert frame.dtypes.tolist() == [int, float]


@pytest.mark.parametrize("make", [lambda: X.copy(), lambda: [1.0, 2.0], lambda: N.copy()])
def test_one_object_passed_twice_is_itself(make, like_plain):
    def f(a, b, c):
        return 1.0 * a[0] + 10 * (a is b) + 100 * (b is c)

    a, b, c = make(), make(), make()
    assert like_plain(f, (a, a, c), (a, b, c), (a, b, b), (a, a, a), (a, a, c)) == "ccccc"


N = np.arange(3)


def test_a_write_into_integers_happens_once_a_call():
    def count(x, tally):
        tally[len(range(tally[0]))] += 1
        return x

    tally, fast = np.array([1, 0]), bp.compile(count)
    with pytest.warns(RuntimeWarning, match="writes into"):
        for _ in range(3):
            fast(1.0, tally)
    assert tally.tolist() == [1, 3]


def test_an_array_with_no_axes_can_be_written_to():
    def advance(clock):
        clock += 1
        return 2 * clock

    clock, fast = np.array(0.0), bp.compile(advance)
    with pytest.warns(RuntimeWarning, match="writes into"):
        assert [fast(clock), fast(clock), clock] == [2, 4, 2]


def test_keys_that_are_equal_may_still_differ(like_plain):
    for keys in [1, True, 1.0], [0.0, -0.0], [(1,), (True,)]:
        routes = like_plain(lambda d: [repr(key) for key in d], *({key: 1.0} for key in keys))
        assert "p" not in routes


@pytest.mark.parametrize(
    "twins",
    [
        (slice(1), slice(1.0)),
        (range(0), range(1, 1)),
        (0j, complex(-0.0)),
        (np.timedelta64(1, "m"), np.timedelta64(60, "s")),
    ],
)
def test_settings_that_are_equal_may_still_differ(twins, like_plain):
    assert like_plain(lambda x: repr(x), *twins) == "cc"


def test_the_memory_order_of_an_argument_counts_where_numpy_shows_it(like_plain):
    def through_a_view(a):
        b = 2 * a
        b.ravel()[0] = 0
        return b

    a = np.outer(X, N + 1)
    assert like_plain(lambda a: a.ravel("K"), a, a.T) == "cp"
    assert like_plain(through_a_view, a, a.T) == "cp"
    assert like_plain(lambda a: a.ravel(), a, a.T) == "cc"


def test_a_computed_key_or_attribute_comes_back_as_a_number():
    with pytest.warns(RuntimeWarning, match="uncompiled"):
        assert bp.compile(lambda x: Weighted([x], 2 * x))(3.0).total() == 18
    with warnings.catch_warnings(action="ignore"):
        assert bp.compile(lambda x: {2 * x: x})(3.0) == {6.0: 3.0}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_returned_matrix_is_one(like_plain):
    assert like_plain(lambda a: np.matrix(a) * 2, np.eye(2)) == "c"


def test_an_argument_may_be_an_array_that_the_function_knows():
    with pytest.warns(RuntimeWarning, match="same object"):
        fast = bp.compile(lambda x: x.sum() + 10 * (x is X))
        assert [fast(X.copy()), fast(X)] == [X.sum(), X.sum() + 10]


@pytest.mark.parametrize(
    "asks",
    [
        lambda x: type(x) is float,
        lambda x: isinstance(2 * x, np.floating),
        lambda x: type(x).__name__ == "float64",
    ],
)
def test_a_function_may_tell_pythons_float_from_numpys(asks, like_plain):
    assert like_plain(lambda x: x + asks(x), 1.0, np.float64(1), 2.0) == "ccc"


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * len(str(x)),
        lambda x: {"0.5": 2.0}.get(f"{x:.1f}", 1.0),
        lambda x: 1.0 * f"{x}".startswith("-"),
    ],
)
def test_text_that_is_read_has_the_numbers_digits(f, like_plain):
    like_plain(f, 0.5, -1.25)


def test_text_that_is_only_printed_is_no_obstacle(like_plain):
    def f(x):
        message = f"x = {x:.3f}"
        print(message, x, str(2 * x))
        return 2 * x

    assert like_plain(f, 0.5, 1.5) == "cc"


@pytest.mark.parametrize(
    "f",
    [lambda q: {0.5: 3.0}.get(2 * q, 0.0), lambda q: q in {0.25, 1}, lambda q: len({q, 0.25})],
)
def test_a_float_is_a_key_by_its_value(f, like_plain):
    assert like_plain(f, 0.25, 1.0, 0.3) == "ccc"
