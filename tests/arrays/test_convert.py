"""An array with a class of its own keeps its meaning beside a node, or is refused by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

DATA = np.array([0.5, 1.0, 2.0])


class Degrees(np.ndarray):
    """It changes only the trigonometric functions."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        scale = np.pi / 180 if ufunc in (np.sin, np.cos) else 1
        plain = [scale * x.view(np.ndarray) if isinstance(x, Degrees) else x for x in inputs]
        return getattr(ufunc, method)(*plain, **options)


class Metres:
    """A wrapper, as pint's quantities are."""

    def __array__(self, dtype=None, copy=None):
        return DATA

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return NotImplemented


class Circulant(np.ndarray):
    """It changes only an operator."""

    def __mul__(self, other):
        return np.convolve(self.view(np.ndarray), other, "same")


class Named(np.ndarray):
    name = "only a label"


class Counting(np.ndarray):
    """It overrides the protocol, and changes no number."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        plain = [x.view(np.ndarray) if isinstance(x, Counting) else x for x in inputs]
        return getattr(ufunc, method)(*plain, **options).view(Counting)


MEETINGS = {
    "operator": lambda x, a: x * a,
    "value": lambda x, a: x[0] - a,
    "ufunc": np.multiply,
    "matmul": lambda x, a: x @ a,
    "dot": np.dot,
    "concatenate": lambda x, a: np.concatenate([x, a]),
    "moved": np.append,
    "where": lambda x, a: np.where(x > 1, x, a),
    "weights": lambda x, a: np.average(x, weights=a),
    "interp": lambda x, a: np.interp(x, a, DATA),
    "bp": lambda x, a: bp.hypot(x, a),
    "leaf": lambda x, a: x + bp.Tensor(a),
}
each_meeting = pytest.mark.parametrize("meet", MEETINGS.values(), ids=MEETINGS)


@each_meeting
@pytest.mark.parametrize(
    "a", [DATA.view(Degrees), DATA.view(Circulant), Metres()], ids=["deg", "op", "m"]
)
def test_an_array_with_its_own_arithmetic_is_refused_by_name(meet, a):
    with pytest.raises(TypeError, match=type(a).__name__):
        meet(bp.Tensor(DATA), a)


@each_meeting
def test_a_mask_is_not_dropped(meet):
    with pytest.raises(TypeError, match="masked array"):
        meet(bp.Tensor(DATA), np.ma.masked_greater(DATA, 1.5))


@each_meeting
@pytest.mark.parametrize("kind", [Named, Counting, np.memmap, np.ma.MaskedArray])
def test_any_other_class_is_read_as_its_numbers(meet, kind):
    assert_allclose(meet(bp.Tensor(DATA), DATA.view(kind)).data, meet(bp.Tensor(DATA), DATA).data)
