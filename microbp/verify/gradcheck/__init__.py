"""`gradcheck`: hold the derivatives of a user's function against finite differences."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.numpy.shapes import ravel
from microbp.arrays.tensor import Tensor
from microbp.engine.op import Number, Operand, quietly
from microbp.ops.steps import seen_of
from microbp.textbook.inputs import as_count
from microbp.transforms.api import jacobian, vjp
from microbp.verify.differences import Array, judge
from microbp.verify.gradcheck.layout import Layout, flat
from microbp.verify.gradcheck.report import GradcheckReport

__all__ = ["GradcheckReport", "gradcheck"]

Function = Callable[..., Any]


@quietly
def gradcheck(
    f: Function, *args: Any, order: int = 1, gradient: Function | None = None
) -> GradcheckReport:
    """Compare the derivatives of `f` at `args` with finite differences.

    The differences are taken on the plain function, whose value is compared too. Each entry gets
    a step of its own, so arguments may differ widely in scale.

    Args:
        f: A function of numbers, arrays, or containers of them. It may return arrays.
        *args: The point. Every argument is differentiated.
        order: 2 checks the second derivatives as well, and so on.
        gradient: Your own gradient function, to be checked in place of the engine's. With several
            arguments it returns a tuple, with one gradient for each.

    Examples:
        >>> bp.gradcheck(lambda x: np.sum(np.log(x)), np.array([1e-9, 1e9]), order=2).ok
        True
        >>> bp.gradcheck(lambda x: x**3, 2.0, gradient=lambda x: 3 * x)
        WRONG at order 1: 1 of 1 derivatives. The worst:
          ∂f/∂args[0] is 6, and finite differences give 12.
          f is smooth here, so a derivative rule is wrong, or a path was cut.
    """
    order = as_count("order", order, least=1)
    report = GradcheckReport()
    if gradient is not None and len(args) > 1 and _is_for_first_argument(gradient, args):
        report._notes.append("Your gradient is for args[0], so only that argument was checked.")
        f, gradient, args = _fixing(f, args[1:]), _fixing(gradient, args[1:]), args[:1]

    inputs = Layout(args, "args")
    x = inputs.numbers
    outputs = Layout(_run(lambda x: f(*inputs.build(x)), x), "f")
    if not len(x) or not len(outputs.numbers):
        raise ValueError("gradcheck needs arguments and a result, as in gradcheck(np.sin, 1.5)")

    # From here on, every function maps one flat array to another.
    def flat_f(x: Number) -> Number:
        return flat(_call(f, inputs, x), "f")

    function: Function = flat_f
    derivative = _derivative(flat_f) if gradient is None else _given(gradient, inputs, outputs)
    if gradient is None:
        report._compare_values(
            seen_of(vjp(flat_f, x.copy(), check=False)[0]), outputs.numbers, outputs.name
        )
    for reached in range(1, order + 1):
        values = seen_of(_run(function, x))
        claims = seen_of(derivative(x.copy())).reshape(len(values), len(x))
        for j in range(len(x)):
            along = partial(_along, function, x, j, len(values))
            finding = judge(along, float(x[j]), claims[:, j])
            name = partial(_name, outputs, inputs, reached, j)
            report._add(reached, finding, claims[:, j], name)
        if not report.ok:
            break
        function, derivative = derivative, _derivative(derivative)
    return report


def _call(f: Function, inputs: Layout, x: Number) -> Any:
    """On plain numbers the function runs just as it is, so the differences owe us nothing."""
    args = inputs.build(x)
    return f(*args) if isinstance(x, np.ndarray) else follow.run(f, args, {})


def _run(function: Function, x: Array) -> Any:
    """Evaluate on plain numbers, or else on nodes: the function may call `x.sigmoid()`."""
    try:
        return function(x.copy())
    except (AttributeError, TypeError):
        return function(Tensor(x, requires_grad=False))


def _along(function: Function, x: Array, j: int, outputs: int, x_j: float) -> Array:
    moved = x.copy()
    moved[j] = x_j
    try:
        return np.asarray(seen_of(_run(function, moved)))
    except (ValueError, ArithmeticError):  # a long step has left the function's domain
        return np.full(outputs, np.nan)


def _derivative(function: Function) -> Function:
    return lambda x: ravel(jacobian(function, check=False)(x))


def _given(gradient: Function, inputs: Layout, outputs: Layout) -> Function:
    if len(outputs.numbers) != 1:
        raise ValueError(
            f"gradient= needs a function that returns one number, not {len(outputs.numbers)}"
        )

    def derivative(x: Number) -> Number:
        args, result = inputs.build(x), _call(gradient, inputs, x)
        return inputs.flat_like((result,) if len(args) == 1 else result, "gradient(*args)")

    return derivative


def _is_for_first_argument(gradient: Function, args: tuple[Any, ...]) -> bool:
    """SciPy's gradients, and `bp.grad` by default, treat the other arguments as data."""
    first = Layout(args[:1], "args")
    result = gradient(*first.build(first.numbers.copy()), *args[1:])
    return len(flat(result, "gradient(*args)")) == len(first.numbers)


def _fixing(function: Function, rest: tuple[Any, ...]) -> Function:
    return partial(_with_rest, function, rest)


def _with_rest(function: Function, rest: tuple[Any, ...], first: Any) -> Any:
    tracked = any(isinstance(x, Operand) for x in trees.flatten(first)[0])
    return follow.run(function, (first, *rest), {}) if tracked else function(first, *rest)


def _name(outputs: Layout, inputs: Layout, order: int, j: int, row: int) -> str:
    """Name a derivative by input `j` of entry `row` of the derivative one order lower."""
    shape = (len(outputs.numbers), *[len(inputs.numbers)] * (order - 1))
    output, *earlier = map(int, np.unravel_index(row, shape))
    power = {1: "", 2: "²", 3: "³"}.get(order, f"^{order}")
    by = " ".join(f"∂{inputs.name(i)}" for i in [*earlier, j])
    return f"∂{power}{outputs.name(output)}/{by}"
