"""Users' own operations."""

import inspect
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma, gammaln, polygamma, softmax

import microbp as bp


def outside(x):
    """As a C library would, it reads the numbers' memory."""
    return digamma(np.frombuffer(np.array(x))).reshape(np.shape(x))


opaque = bp.primitive("gammaln", gammaln, lambda h, x: outside(x))
psi = bp.primitive("digamma", digamma, lambda h, x: polygamma(1, x))
twice = bp.primitive("lgamma", math.lgamma, lambda h, x: psi(x))
X = np.array([0.5, 2.0, 7.0])

either = pytest.mark.parametrize("route", [lambda f: f, bp.compile], ids=["eager", "auto"])


@either
@pytest.mark.parametrize("f", [opaque, twice])
def test_first_derivatives_by_every_transform(f, route):
    assert route(bp.value_and_grad(f))(1.0) == pytest.approx((0, -np.euler_gamma))
    assert_allclose(route(bp.grad(lambda x: f(x).sum()))(X), digamma(X))
    assert_allclose(route(bp.jacobian(lambda s: f(s * X)))(1.0), X * digamma(X))


@either
def test_higher_derivatives_need_a_differentiable_rule(route):
    assert route(bp.grad(bp.grad(twice)))(1.0) == pytest.approx(math.pi**2 / 6)
    with pytest.raises(TypeError, match="'gammaln' has no higher derivative"):
        route(bp.grad(bp.grad(opaque)))(1.0)


def test_an_opaque_rule_serves_where_it_is_not_itself_differentiated():
    assert bp.grad(lambda a: bp.grad(lambda x: a * opaque(x))(2.0))(5.0) == pytest.approx(
        digamma(2)
    )


@either
def test_two_inputs_broadcast_and_a_partial_may_branch_or_be_constant(route):
    f = bp.primitive(
        "f", lambda x, y: max(x, 0) + 3 * y, lambda h, x, y: 1 if x > 0 else 0, lambda h, x, y: 3
    )
    dx, dy = route(bp.grad(lambda x, y: f(x, y).sum(), (0, 1)))(X - 1, np.ones((2, 1)))
    assert (dx.tolist(), dy.tolist()) == ([0, 2, 2], [[9], [9]])


def test_compiled_code_calls_it_back(backend):
    fast = bp.compile(bp.grad(opaque), rows=(0,), backend=backend)
    assert_allclose(fast(X), digamma(X))
    assert fast.backend == backend


def test_a_primitive_is_not_called_on_the_branch_not_taken():
    root = bp.primitive("root", math.sqrt, lambda h, x: 0.5 / h)
    fast = bp.compile(lambda x: root(x) if x > 0 else -x)
    assert [fast(4.0), fast(-3.0)] == [2, 3]


def test_a_function_that_writes_to_its_input_harms_no_node():
    doubled = bp.primitive("doubled", lambda x: np.multiply(x, 2, out=x), lambda h, x: 2.0)
    x = bp.Tensor([1.0, 2.0])
    assert (doubled(x).data.tolist(), x.data.tolist()) == ([2, 4], [1, 2])


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="one partial for each input"):
        bp.primitive("f", np.sin)
    with pytest.raises(TypeError, match="is its name"):
        bp.primitive(np.sin, np.cos)
    with pytest.raises(TypeError, match="but got 2 input"):
        opaque(1.0, 2.0)
    with pytest.raises(ValueError, match="entry by entry"):
        bp.primitive("total", np.sum, lambda h, x: 1.0)(bp.Tensor(X))
    with pytest.raises(TypeError, match="not real numbers"):
        bp.primitive("nothing", lambda x: None, lambda h, x: 1.0)(1.0)
    w = bp.Value(2.0)
    with pytest.raises(TypeError, match="gradient would be lost"):
        bp.primitive("scaled", lambda x: w * x, lambda h, x: 2.0)(bp.Value(1.0))


def test_a_constant_partial_has_the_derivative_zero():
    triple = bp.primitive("triple", lambda x: 3 * x, lambda h, x: 3.0)
    assert bp.grad(bp.grad(lambda x: triple(x) ** 2))(1.0) == 18


NOT_ELEMENTWISE = [np.flip, np.cumsum, np.sort, softmax, lambda x: x - x.mean(), np.sum]


@pytest.mark.parametrize("x", [X, np.zeros(3), np.ones((2, 2)), np.array([1.0, 2.0])], ids=str)
@pytest.mark.parametrize("f", NOT_ELEMENTWISE)
def test_a_function_that_is_not_elementwise_is_refused_whatever_the_data(f, x):
    with pytest.raises(TypeError, match=r"elementwise.*bp\.array_primitive"):
        bp.grad(lambda x: bp.primitive("f", f, lambda h, x: 1.0)(x).sum())(x)


def test_a_function_with_a_narrow_domain_is_not_taken_for_one():
    def strict(x):
        if np.any(x > 1):
            raise RuntimeError("too large")
        return np.arcsin(x)

    assert_allclose(bp.primitive("f", strict, lambda h, x: 1.0)([0, 1]), [0, np.pi / 2])


def test_a_function_may_treat_each_place_in_its_own_way():
    weighted = bp.primitive("weighted", lambda x: x * X, lambda h, x: X)
    assert_allclose(bp.grad(lambda x: weighted(x).sum())(np.ones(3)), X)


def test_a_primitive_is_an_ordinary_function():
    scaled = bp.primitive("scaled", lambda x, by: x * by, lambda h, x, by: by, lambda h, x, by: x)
    assert (scaled.__name__, str(inspect.signature(scaled))) == ("scaled", "(x, by)")
    assert scaled(2.0, by=3.0) == 6
    assert bp.grad(pickle.loads(pickle.dumps(twice)))(2.0) == pytest.approx(digamma(2))


def test_a_primitive_of_a_script_reaches_a_fresh_process(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, microbp as bp\n"
        "cube = bp.primitive('cubed', lambda x: x**3, lambda h, x: 3 * x * x)\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.apply_async(bp.grad(cube), (2.0,)).get(60))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "12.0"
