"""The transforms. Each returns an ordinary function, which pickles if the one it was given does.

Arguments are numbers, arrays, or lists, tuples, dicts and dataclasses of them. A derivative has
its argument's structure, in floats and ndarrays. The transforms nest to any order.

With `has_aux=True`, the function returns a pair (result, extra). Only the result is differentiated,
and the extra comes back last, in plain numbers.

The first call is held against the plain function, and so is one that meets an exact tie.
`check=False` skips that, for any transforms inside the function too.
"""

from collections.abc import Sequence
from typing import Any

from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.arrays.tensor import new_leaf
from microbp.engine.node import Node
from microbp.ops.events import Event, report
from microbp.ops.steps import seen_of
from microbp.transforms import modes
from microbp.transforms.check import stops
from microbp.transforms.check.schedule import Schedule
from microbp.transforms.differentiated import (
    Argnums,
    Gradient,
    HessianTimesVector,
    Jacobian,
    ValueAndGradient,
)
from microbp.transforms.invocation import Invocation
from microbp.transforms.recording import Tree
from microbp.transforms.wrapper import Function


def grad(
    f: Function, argnums: Argnums = 0, *, has_aux: bool = False, check: bool = True
) -> Function:
    """The gradient of a function that returns one number, with respect to argument `argnums`.

    With a tuple of `argnums`, it gives a tuple of gradients.

    >>> bp.grad(lambda p: p["a"] * p["b"] ** 2)({"a": 2.0, "b": 3.0})
    {'a': 9.0, 'b': 12.0}
    >>> bp.grad(lambda x: (x * x, {"next": x + 1}), has_aux=True)(2.0)
    (4.0, {'next': 3.0})
    """
    return Gradient(f, argnums, has_aux, check=check)


def value_and_grad(
    f: Function, argnums: Argnums = 0, *, has_aux: bool = False, check: bool = True
) -> Function:
    """Like `grad`, but the function gives the pair (value, gradient) from one evaluation.

    With `has_aux` the pair is ((value, extra), gradient).

    >>> bp.value_and_grad(lambda x: np.sum(x**2))(np.array([1.0, 2.0]))
    (5.0, array([2., 4.]))
    """
    return ValueAndGradient(f, argnums, has_aux, check=check)


def jacobian(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    sparse: bool = False,
    check: bool = True,
) -> Function:
    """The derivative of each output with respect to each input, the output's axes first.

    With `sparse=True` it is a `scipy.sparse.csr_array`, found from few passes.

    >>> bp.jacobian(lambda b: b[0] + b[1] * np.array([1.0, 2.0, 3.0]))(np.zeros(2))
    array([[1., 1.],
           [1., 2.],
           [1., 3.]])
    """
    return Jacobian(f, argnums, has_aux, sparse, check)


def hessian(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    sparse: bool = False,
    check: bool = True,
) -> Function:
    """The second derivatives: the Jacobian of the Jacobian.

    >>> bp.hessian(lambda x: x[0] ** 2 * x[1])(np.array([3.0, 5.0]))
    array([[10.,  6.],
           [ 6.,  0.]])
    """
    return Jacobian(Jacobian(f, argnums, has_aux), argnums, has_aux, sparse, check)


def hvp(f: Function, *, has_aux: bool = False, check: bool = True) -> Function:
    """The function `(x, v, *args)` that gives f's Hessian at x times v, without forming it.

    >>> bp.hvp(lambda x: np.sum(x**3))(np.array([1.0, 2.0]), np.array([1.0, 0.5]))
    array([6., 6.])
    """
    return HessianTimesVector(Gradient(f, 0, has_aux), 0, has_aux, check=check)


def vjp(f: Function, *args: Any, has_aux: bool = False, check: bool = True) -> Any:
    """`f(*args)`, and a function from that result's adjoint to a tuple of the arguments' adjoints.

    >>> result, pullback = bp.vjp(lambda x, y: x * y, 2.0, 3.0)
    >>> result, pullback(1.0)
    (6.0, (3.0, 2.0))
    """
    answer = Schedule(check).answer(_on_all(f, args, has_aux), modes.Pullback())
    return answer.result(), answer.derivative, *([answer.recording.aux] if has_aux else [])


def jvp(
    f: Function,
    args: Sequence[Any],
    tangents: Sequence[Any],
    *,
    has_aux: bool = False,
    check: bool = True,
) -> Any:
    """`f(*args)`, and its derivative in the direction of `tangents`, one for each argument.

    >>> bp.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (6.0, 3.0)
    """
    if not isinstance(args, list | tuple) or not isinstance(tangents, list | tuple):
        raise TypeError(
            "jvp takes a tuple of arguments and a tuple of tangents: jvp(f, (x,), (v,))"
        )
    answer = Schedule(check).answer(_on_all(f, args, has_aux), modes.Forward(tangents))
    return answer.result(), answer.derivative, *([answer.recording.aux] if has_aux else [])


def _on_all(f: Function, args: Sequence[Tree], has_aux: bool) -> Invocation:
    return Invocation(f, args, {}, tuple(range(len(args))), has_aux, name="args")


def stop_gradient(x: Tree) -> Tree:
    """The same numbers, as a constant through which no derivative of any order passes.

    >>> bp.grad(lambda x: x * bp.stop_gradient(x))(3.0)
    3.0
    """

    def stop(leaf: Any) -> Any:
        number = operand(leaf)
        is_node, through = isinstance(number, Node), stops.active.get()
        number = seen_of(number) if is_node else number
        number = through(number) if through else number
        report(Event.STOP)
        return new_leaf(number, False) if is_node else number

    return trees.map_leaves(stop, x)
