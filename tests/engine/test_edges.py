"""One test for each row of "Numbers at the edges" in the manual."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import microbp as bp
from microbp import Tensor, Value


def test_integers_and_booleans_become_floats():
    assert type(Value(3).data) is type(Value(True).data) is type(Value(np.float32(1)).data) is float
    assert Tensor([True, False]).data.dtype == (Tensor([1]) * np.ones(1, "f4")).data.dtype == float
    assert (Value(2) ** -1).data == 0.5
    assert bp.grad(lambda x: (x * x).sum())(np.array([100], np.int8)) == [200]


@pytest.mark.filterwarnings("error")
def test_outside_the_domain_gives_infinity_or_nan():
    assert (Value(1) / 0).data == (Value(10) ** 400).data == Value(1000).exp().data == math.inf
    assert Value(0).log().data == -math.inf
    nan = Value(math.nan)
    for y in (Value(-8) ** (1 / 3), Value(-1).sqrt(), nan.relu(), nan.maximum(1), bp.max([1, nan])):
        y.backward()
        assert math.isnan(y.data)


def test_kinks(route):
    zero = np.zeros(2)
    for f in (bp.relu, abs, bp.norm, bp.std):
        assert_array_equal(route(bp.grad(lambda x, f=f: bp.sum(f(x))))(zero), zero)
    for f in (bp.max, bp.min, lambda x: bp.maximum(*x), lambda x: bp.minimum(*x)):
        assert_array_equal(route(bp.grad(f))(zero), [0.5, 0.5])


def test_powers_at_zero(route):
    assert route(bp.grad(lambda x: x**0))(0.0) == 0
    assert route(bp.grad(lambda y: 0**y))(2.0) == 0


def test_a_constant_operands_partial_is_never_evaluated():
    scale = bp.primitive("scale", np.multiply, lambda h, x, k: k, lambda h, x, k: pytest.fail())
    x = Tensor([1.0, 2.0])
    (scale(x, 3.0) + scale(x, Tensor([1.0, 1.0], requires_grad=False))).sum().backward()
    assert_array_equal(x.grad, [4, 4])
    outside = Value(5.0)
    assert bp.grad(lambda x: scale(x, outside * 2))(1.0) == 10


def test_a_zero_adjoint_contributes_zero_and_the_price_of_that(route):
    assert route(bp.grad(lambda x: bp.where(x > 0, bp.log(x), 3 * x)))(0.0) == 3
    assert route(bp.grad(lambda x: bp.sqrt(x) ** 2, check=False))(0.0) == 0
    assert route(bp.grad(lambda x: bp.sqrt(x) ** 2))(0.0) == pytest.approx(1)


def test_saturation_is_small_in_absolute_terms():
    assert bp.grad(bp.sigmoid)(40.0) == bp.grad(bp.tanh)(20.0) == 0
    assert bp.grad(bp.sigmoid)(-40.0) == pytest.approx(math.exp(-40), rel=1e-14, abs=0)
    assert bp.sigmoid([-720.0, 0.0])[0] == math.exp(-720)


def test_backward_again_doubles_leaves_and_replaces_inner_nodes():
    x, W = Value(0.3), Tensor([0.1, 0.7])
    inner, scaled = x.sin() * x, W * x
    y = (scaled.exp() * inner).sum()
    y.backward()
    once = x.grad, W.grad, inner.grad, scaled.grad
    y.backward()
    assert (x.grad, inner.grad, y.grad) == (2 * once[0], once[2], 1)
    assert_array_equal([W.grad, scaled.grad], [2 * once[1], once[3]])
    (3 * scaled).sum().backward()
    assert_array_equal(scaled.grad, [3, 3])


def test_gradients_accumulate_without_being_read_in_between():
    W = Tensor([1.0, 2.0])
    for _ in range(3):
        (W * W).sum().backward()
    assert_array_equal(W.grad, [6, 12])


def fill(node):
    np.zeros(2)[: node.size] = node


@pytest.mark.parametrize(
    ("convert", "node"),
    [
        (float, Value(1)),
        (math.exp, Value(1)),
        (fill, Value(1)),
        (float, Tensor([1])),
        (np.asarray, Tensor([1, 2])),
        (fill, Tensor([1, 2])),
        (lambda x: np.array([x, x], float), Value(1)),
    ],
)
def test_conversion_to_plain_numbers_is_refused(convert, node):
    with pytest.raises(TypeError, match=r"bp\.exp.*\.item\(\).*\.data.*np\.stack"):
        convert(node)


def test_formatting_works():
    assert f"{Value(2 / 3):.3f} {Tensor([0.5, 1]):.2f} {Tensor(2):.1f}" == "0.667 [0.50 1.00] 2.0"
    assert f"{Value(1, label='x')}" == "Value(data=1.0, grad=0.0, label='x')"
    assert (
        repr(Tensor([1], label="X", requires_grad=False))
        == "Tensor([1.], label='X', requires_grad=False)"
    )


def test_comparisons_are_by_value_and_hashing_by_identity():
    x, twin = Value(2), Value(2)
    assert [x == twin, x != 2, x < 3, x <= 1, x > 1, x >= twin] == [
        True,
        False,
        True,
        False,
        True,
        True,
    ]
    assert len({x, twin}) == 2
    assert x and not Value(0) and x != "2"
    assert_array_equal(Tensor([1, 3]) > x, [False, True])
    with pytest.raises(ValueError, match="ambiguous"):
        bool(Tensor([1, 2]))


def test_outside_arrays_are_copied_on_entry():
    start, factor, index, mask = np.ones(3), np.arange(3.0), np.array([0, 0]), [True, False, False]
    x = Tensor(start)
    y = (x * x * factor).sum() + x[index].sum() + x[mask].sum() + factor @ x
    start[:], factor[:], index[:], mask[:] = 9, 9, 2, [False, True, True]
    y.backward()
    assert_array_equal(x.grad, [3, 3, 6])


def test_a_leaf_can_be_stepped_between_passes():
    for w in (Value(4.0), Tensor([4.0]), Tensor(4.0)):
        for _ in range(2):
            w.grad = 0
            (w * w).sum().backward()
            w.data -= 0.25 * w.grad
        assert w.item() == 1


def overwrite(node):
    node.data[...] = 100.0


def assign(node):
    node.data = np.full(node.shape, 100.0)


@pytest.mark.parametrize(
    ("kind", "change"), [(Value, assign), (Tensor, assign), (Tensor, overwrite)]
)
@pytest.mark.parametrize("read_first", [False, True])
def test_data_changed_before_backward_is_not_seen(kind, change, read_first):
    x = kind(2.0 if kind is Value else [2.0])
    if read_first:
        assert x.data == 2
    inner = x.exp()
    piece = x if kind is Value else x[:]
    y = (inner * x + piece * piece).sum()
    change(x)
    change(inner)
    y.backward()
    assert x.grad == pytest.approx(3 * math.exp(2) + 4)
    assert x.data == inner.data == 100


def test_data_changed_before_a_pullback_is_not_seen_at_second_order():
    for w in (Value(3.0), Tensor([3.0])):
        _, pullback = bp.vjp(lambda x, w=w: bp.sum(w * x * w), 2.0)
        assign(w)
        (slope,) = pullback(1.0)
        slope.backward()
        assert (slope.data, w.grad) == (9, 6)


def test_gradients_are_arrays_of_their_own():
    a, b = Tensor([1.0, 2.0]), Tensor([3.0, 4.0])
    total = a + b
    total.sum().backward()
    a.grad[0] = total.grad[1] = 7
    assert_array_equal([a.grad, b.grad, total.grad], [[7, 1], [1, 1], [1, 7]])


def test_the_same_program_gives_the_same_bits():
    def run():
        leaves = [Value(1 / (i + 1)) for i in range(30)]
        sum(a * b.sin() for a in leaves for b in leaves).backward()
        return [x.grad for x in leaves]

    assert run() == run()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("start", [1.0, [1.0]])
def test_a_copy_is_a_leaf_at_any_depth(clone, start):
    x = y = (Value if start == 1.0 else Tensor)(start)
    for _ in range(5000):
        y = y + 1
    y.label = "y"
    (2 * y).backward()
    twin = clone(y)
    assert (type(twin), twin.data, twin.grad, twin.label) == (type(y), 5001, 2, "y")
    (3 * twin).backward()
    assert (twin.grad, x.grad, twin._prev) == (5, 2, set())
    assert not clone(Tensor([1], requires_grad=False)).requires_grad


def test_gradients_may_run_at_once(route):
    f = route(bp.grad(lambda x: sum(bp.grad(lambda y: x * y * y)(x) for _ in range(20))))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(f, map(float, range(100)))) == [80.0 * x for x in range(100)]
