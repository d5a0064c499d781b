"""Value and Tensor in one graph, and the reverse pass."""

import gc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import microbp as bp
from microbp import Tensor, Value


def test_a_million_nodes_are_differentiated_and_freed_without_the_collector():
    gc.collect()
    gc.disable()
    try:
        y = x = Value(0.0)
        for _ in range(1_000_000):
            y = y + 1.0
        y.backward()
        assert (y.data, x.grad) == (1e6, 1)
        del y
        assert gc.collect() < 100  # no cycles were left for it
    finally:
        gc.enable()


def test_a_deep_tensor_graph_does_not_recurse():
    y = x = Tensor([1.0, 2.0])
    for _ in range(30_000):
        y = -y
    y.sum().backward()
    del y
    assert_array_equal(x.grad, [1, 1])


def test_values_and_tensors_mix():
    x, W = Value(2.0), Tensor([[1.0, 2.0], [3.0, 4.0]])
    y = (W @ [x, 1.0]).sum() * x
    y.backward()
    assert (type(y), type(y.data), type(x.grad)) == (Value, float, float)
    assert (y.data, x.grad) == (28, 22)
    assert_array_equal(W.grad, [[4, 2], [4, 2]])


@pytest.mark.parametrize("other", [3, 3.0, np.float64(3), np.int64(3), np.array(3.0), Value(3)])
def test_operators_with_each_kind_of_number_on_either_side(other):
    x = Value(2.0)
    results = [x + other, other + x, x - other, other - x, x * other, other * x, x**other, other**x]
    assert [y.data for y in [*results, x / other, other / x]] == [
        5,
        5,
        -1,
        1,
        6,
        6,
        8,
        9,
        2 / 3,
        1.5,
    ]
    (other - x).backward()
    assert x.grad == -1


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series])
def test_a_value_broadcasts_against_arrays(wrap):
    x = Value(2.0)
    y = (wrap([1.0, 3.0]) - x) * (x - wrap([5.0, 4.0])) + x * wrap([1.0, 1.0])
    y.sum().backward()
    assert_array_equal(y.data, [5, 0])
    assert x.grad == 7


@pytest.mark.parametrize("wrap", [lambda x: x, np.array, Tensor])
def test_lists_and_object_arrays_of_nodes_are_tensors(wrap):
    a, b = Value(1.0), Value(2.0)
    bp.sum(bp.square(wrap([[a, 3.0], [b, a]]))).backward()
    assert (a.grad, b.grad) == (4, 4)


def test_numpy_works_through_object_arrays():
    a, b = Value(0.0), Value(2.0)
    (np.exp(np.array([a, a])).sum() + np.mean([a, b]) + np.std([a, b])).backward()
    assert (a.grad, b.grad) == (2, 1)


def test_data_gets_no_gradient():
    X, w = Tensor([1.0, 2.0], requires_grad=False), Tensor([3.0, 4.0])
    scaled = X / X.sum()
    (scaled @ w * X[0] * 3).backward()
    assert not scaled.requires_grad and not (X[0] * X[1]).requires_grad
    assert_array_equal([X.grad, scaled.grad, w.grad], [[0, 0], [0, 0], [1, 2]])


def test_backward_takes_a_seed():
    x, v = Tensor([1.0, 2.0]), Value(3.0)
    (x * x).backward([1.0, 10.0])
    (v * v).backward(2)
    assert_array_equal([*x.grad, v.grad], [2, 40, 12])
    x.grad = v.grad = None
    assert_array_equal([*x.grad, v.grad], [0, 0, 0])


def test_iteration_and_the_plain_facts():
    x = Tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    assert (len(x), x.shape, x.ndim, x.size, x.T.shape, x.dtype) == (2, (2, 3), 2, 6, (3, 2), float)
    assert [[entry.item() for entry in row] for row in x] == [[1, 2, 3], [4, 5, 6]]
    assert x[[]].shape == (0, 3)


def test_a_failed_pass_changes_no_gradient():
    broken = bp.primitive("broken", np.sin, lambda h, x: {}["oops"])
    x, w = Value(1.0), Value(2.0)
    y = broken(x) * (w * 2)
    with pytest.raises(KeyError):
        y.backward()
    assert (x.grad, w.grad, y.grad) == (0, 0, 0)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: Value([1, 2]), TypeError, "use Tensor"),
        (lambda: Value("1.5"), TypeError, "got str"),
        (lambda: Value(None), TypeError, "got NoneType"),
        (lambda: Tensor([1j]), TypeError, "complex"),
        (lambda: (Tensor([1.0]) * np.array([1j])).backward(), TypeError, "real number"),
        (lambda: Tensor([1.0, None]), TypeError, "got NoneType"),
        (lambda: Tensor(np.ma.array([1.0], mask=[True])), TypeError, "mask"),
        (lambda: Tensor([Value(1), Tensor([1, 2])]), ValueError, r"part 1 has \(2,\)"),
        (lambda: Value(1) + "a", TypeError, "unsupported operand"),
        (lambda: Tensor([1, 2]).backward(), ValueError, r"\.sum\(\)"),
        (lambda: Tensor([1, 2]).backward([1]), ValueError, r"shape \(2,\)"),
        (lambda: Tensor([1, 2]).item(), ValueError, "single number"),
        (lambda: Tensor([1, 2]).__setitem__(0, 1), TypeError, "np.stack"),
        (lambda: Tensor([1, 2])[Value(0)], TypeError, "cannot be an index"),
        (lambda: Tensor([1, 2]).astype("f4"), TypeError, "float64"),
        (lambda: np.where(~int(Value(1) > 0), Value(1), 0), TypeError, "np.logical_not"),
        (lambda: len(Tensor(1)), TypeError, "no axes"),
        (lambda: setattr(Tensor([1, 2]), "data", [1]), ValueError, r"\.data must have shape"),
        (lambda: setattr(Value(1), "data", Value(2)), TypeError, r"pass its \.data"),
        (lambda: Tensor([[1, 2]]) @ Tensor([[1, 2]]), ValueError, "inner sizes 2 and 1"),
        (lambda: Tensor([1]) @ 2, ValueError, r"use \*"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_an_array_from_data_stays_the_tensors_own_but_not_the_graphs():
    x = Tensor([1.0, 2.0])
    held = x.data
    y = (x * x).sum()
    held[0] = 10
    y.backward()
    assert x.grad.tolist() == [2, 4]
    assert x.data is held


def test_fractions_are_no_index():
    with pytest.raises(IndexError):
        Tensor([1.0, 2.0])[[0.5]]


def test_a_list_of_other_things_is_no_operand():
    with pytest.raises(TypeError, match="real numbers"):
        Value(2.0) * ["1", "2"]


def test_a_zero_factor_stops_an_infinite_one_on_either_side():
    x, y = Value(1.0), Value(1.0)
    (0 * (x * Value(np.inf) + Value(np.inf) * y)).backward()
    assert x.grad == y.grad == 0
    assert bp.grad(lambda x: np.sqrt(x * 0.0).sum())(np.ones(2)).tolist() == [0, 0]
