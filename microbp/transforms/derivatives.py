"""The transforms. Each returns a function that pickles if the one it was given does.

Arguments are numbers, arrays, or lists, tuples and dicts of them. A derivative has its argument's
structure, in floats and ndarrays. The transforms nest to any order.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from microbp import follow
from microbp.arrays import trees
from microbp.arrays.functions.convert import operand
from microbp.arrays.ops import moves
from microbp.arrays.shape import shape_of
from microbp.arrays.steps import new_leaf, seen_of
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.transforms.jacobians import jacobian_of
from microbp.transforms.recording import Recording, as_numbers

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The gradient of a function that returns one number, with respect to argument `argnums`.

    With a tuple of `argnums`, it gives a tuple of gradients.

    >>> bp.grad(lambda p: p["a"] * p["b"] ** 2)({"a": 2.0, "b": 3.0})
    {'a': 9.0, 'b': 12.0}
    """
    return _transform(_grad, f, argnums)


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """Like `grad`, but the function gives the pair (value, gradient) from one evaluation.

    >>> bp.value_and_grad(lambda x: np.sum(x**2))(np.array([1.0, 2.0]))
    (5.0, array([2., 4.]))
    """
    return _transform(_value_and_grad, f, argnums)


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """The derivative of each output with respect to each input, the output's axes first.

    It takes one pass for each input or for each output, whichever are fewer.

    >>> bp.jacobian(lambda b: b[0] + b[1] * np.array([1.0, 2.0, 3.0]))(np.zeros(2))
    array([[1., 1.],
           [1., 2.],
           [1., 3.]])
    """
    return _transform(_jacobian, f, argnums)


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """The second derivatives: the Jacobian of the Jacobian.

    >>> bp.hessian(lambda x: x[0] ** 2 * x[1])(np.array([3.0, 5.0]))
    array([[10.,  6.],
           [ 6.,  0.]])
    """
    return jacobian(jacobian(f, argnums), argnums)


def hvp(f: Function) -> Function:
    """The function `(x, v, *args)` that gives f's Hessian at x times v, without forming it.

    >>> bp.hvp(lambda x: np.sum(x**3))(np.array([1.0, 2.0]), np.array([1.0, 0.5]))
    array([6., 6.])
    """
    return partial(_hvp, grad(f))


def vjp(f: Function, *args: Any) -> tuple[Any, Function]:
    """`f(*args)`, and a function from that result's adjoint to a tuple of the arguments' adjoints.

    >>> result, pullback = bp.vjp(lambda x, y: x * y, 2.0, 3.0)
    >>> result, pullback(1.0)
    (6.0, (3.0, 2.0))
    """
    recording = Recording(lambda args: follow.run(f, args, {}), args, "args")

    def pullback(cotangent: Any) -> Any:
        seeds = _seeds(cotangent, recording.result_structure, recording.outputs, "the cotangent")
        return recording.as_arguments(recording.pull_back(seeds))

    return recording.result(), pullback


def jvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*args)`, and its derivative in the direction of `tangents`, one for each argument.

    >>> bp.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (6.0, 3.0)
    """
    if not isinstance(args, list | tuple) or not isinstance(tangents, list | tuple):
        raise TypeError(
            "jvp takes a tuple of arguments and a tuple of tangents: jvp(f, (x,), (v,))"
        )
    recording = Recording(lambda args: follow.run(f, args, {}), tuple(args), "args")
    seeds = _seeds(tangents, recording.argument_structure, recording.inputs, "tangents")
    pushed = map(recording.handed_out, recording.transposed().pull_back(seeds))
    return recording.result(), trees.build(recording.result_structure, pushed)


def stop_gradient(x: Any) -> Any:
    """The same numbers, as a constant through which no derivative of any order passes.

    >>> bp.grad(lambda x: x * bp.stop_gradient(x))(3.0)
    3.0
    """

    def stop(leaf: Any) -> Any:
        number = operand(leaf)
        return new_leaf(seen_of(number), False) if isinstance(number, Node) else number

    return trees.map_leaves(stop, x)


def _transform(transform: Function, f: Function, argnums: Argnums) -> Function:
    if not callable(f):
        raise TypeError(f"expected a function, but got {type(f).__name__}")
    if isinstance(argnums, Sequence):
        return partial(transform, f, tuple(map(operator.index, argnums)))
    return partial(transform, f, operator.index(argnums))


def _record(f: Function, argnums: Argnums, args: Sequence[Any], kwargs: Any) -> Recording:
    chosen = [argnums] if isinstance(argnums, int) else argnums
    if not all(-len(args) <= i < len(args) for i in chosen):
        raise TypeError(
            f"argnums is {argnums}, but the call has {len(args)} positional argument(s)"
        )
    if len({i % len(args) for i in chosen}) < len(chosen):
        raise ValueError(f"argnums is {argnums}, which names an argument twice")

    def call(varied: Any) -> Any:
        arguments = list(args)
        for i, x in zip(chosen, [varied] if isinstance(argnums, int) else varied, strict=True):
            arguments[i] = x
        return follow.run(f, arguments, kwargs)

    if isinstance(argnums, int):
        return Recording(call, args[argnums], f"args[{argnums}]")
    return Recording(call, tuple(args[i] for i in argnums), f"the arguments {argnums}")


def _seeds(tree: Any, structure: trees.Structure, like: list[Number], name: str) -> list[Number]:
    seeds = as_numbers(list(trees.leaves_like(structure, tree, name)), structure, name)
    for path, seed, x in zip(trees.paths(structure, name), seeds, like, strict=True):
        if shape_of(seed) != shape_of(x):
            raise ValueError(f"{path} must have shape {shape_of(x)}, but has {shape_of(seed)}")
    return seeds


def _value_and_grad(f: Function, argnums: Argnums, /, *args: Any, **kwargs: Any) -> Any:
    def single(*args: Any, **kwargs: Any) -> Number:
        result = f(*args, **kwargs)
        if isinstance(result, list | tuple | dict) or result is None:
            found = type(result).__name__
        elif math.prod(shape_of(result)) != 1:
            found = f"shape {result.shape}"
        else:
            return moves.reshaped(operand(result), ())
        raise TypeError(
            f"a gradient needs a function that returns one number, but it returned {found}; "
            "sum the result, or use bp.jacobian"
        )

    recording = _record(single, argnums, args, kwargs)
    return recording.result(), recording.as_arguments(recording.pull_back([1.0]))


def _grad(f: Function, argnums: Argnums, /, *args: Any, **kwargs: Any) -> Any:
    return _value_and_grad(f, argnums, *args, **kwargs)[1]


def _hvp(gradient: Function, x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
    recording = _record(gradient, 0, (x, *args), kwargs)
    seeds = _seeds(v, recording.result_structure, recording.outputs, "v")
    return recording.as_arguments(recording.pull_back(seeds))


def _jacobian(f: Function, argnums: Argnums, /, *args: Any, **kwargs: Any) -> Any:
    return jacobian_of(_record(f, argnums, args, kwargs))
