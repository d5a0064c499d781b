"""An array with arithmetic of its own keeps its meaning, or is refused by name."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp


class Kilometres:
    """It wraps its numbers, as pint's quantities do, and loses its unit as an array."""

    def __init__(self, numbers):
        self.numbers = numbers

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.numbers)

    def __array_function__(self, function, types, args, kwargs):
        inner = [x.numbers for x in args[0]] if type(args[0]) is list else args[0].numbers
        return Kilometres(function(inner, *args[1:], **kwargs))

    def __float__(self):
        return 1000 * float(self.numbers)


class Degrees(np.ndarray):
    """A subclass whose operators end in NumPy's, as astropy's do."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        plain = [np.radians(x.view(np.ndarray)) if type(x) is Degrees else x for x in inputs]
        return getattr(ufunc, method)(*plain, **options)

    def __rmul__(self, other):
        return super().__mul__(other)


def test_a_wrapper_gives_numpys_functions_their_meaning(route):
    def f(x):
        return float(np.sum(np.concatenate([Kilometres(x), Kilometres(x * x)])))

    assert_allclose(route(bp.grad(f))(np.array([1.0, 2.0])), [3000, 5000])


def test_a_subclass_is_refused_by_name():
    with pytest.raises(TypeError, match="Degrees does not compute as its bare numbers"):
        bp.grad(lambda x: np.sum(x * np.array([30.0, 60.0]).view(Degrees)))(1.0)


class Positive:
    def __set__(self, owner, value):
        owner.kept = abs(float(value))


class Model:
    rate = Positive()


def test_a_descriptor_that_only_sets(route):
    def f(x):
        model = Model()
        model.rate = x
        return model.kept**2

    assert route(bp.grad(f))(-3.0) == -6


def test_a_dead_weak_proxy_beside_stored_numbers():
    log = [weakref.proxy(Model())]

    def f(x):
        log.insert(0, 2 * x)
        return x * x

    assert (bp.grad(f)(3.0), log[0], type(log[0])) == (6, 6, float)
