"""Functions that work entry by entry, with NumPy's broadcasting."""

from typing import Any

from microbp.arrays.convert import numeric, operand
from microbp.arrays.hints import unary
from microbp.engine import table
from microbp.engine.op import Number, Operand


def _taken(x: Any) -> Number:
    """A complex number must be a node: on plain numbers, these functions are real."""
    return numeric(x) if isinstance(x, Operand) else operand(x)


@unary
def exp(x: Any) -> Any:
    """eˣ.

    >>> bp.exp(0.0)
    1.0
    """
    return table.exp(_taken(x))


@unary
def expm1(x: Any) -> Any:
    """eˣ − 1, accurate near 0.

    >>> bp.expm1(1e-20)
    1e-20
    """
    return table.expm1(_taken(x))


@unary
def log(x: Any) -> Any:
    """The natural logarithm: −∞ at 0, and NaN below.

    >>> bp.log(0.0)
    -inf
    """
    return table.log(_taken(x))


@unary
def log1p(x: Any) -> Any:
    """log(1 + x), accurate near 0.

    >>> bp.log1p(1e-20)
    1e-20
    """
    return table.log1p(_taken(x))


@unary
def log2(x: Any) -> Any:
    """The logarithm to base 2.

    >>> bp.log2(8)
    3.0
    """
    return table.log2(_taken(x))


@unary
def log10(x: Any) -> Any:
    """The logarithm to base 10.

    >>> bp.log10(100)
    2.0
    """
    return table.log10(_taken(x))


@unary
def sqrt(x: Any) -> Any:
    """The square root, which is NaN below 0.

    >>> bp.sqrt([4, 9])
    array([2., 3.])
    """
    return table.sqrt(_taken(x))


@unary
def square(x: Any) -> Any:
    """x².

    >>> bp.square(-3)
    9.0
    """
    return table.square(_taken(x))


@unary
def sin(x: Any) -> Any:
    """The sine of an angle in radians.

    >>> bp.sin(0.0)
    0.0
    """
    return table.sin(_taken(x))


@unary
def cos(x: Any) -> Any:
    """The cosine of an angle in radians.

    >>> bp.cos(0.0)
    1.0
    """
    return table.cos(_taken(x))


@unary
def tan(x: Any) -> Any:
    """The tangent of an angle in radians.

    >>> bp.tan(0.0)
    0.0
    """
    return table.tan(_taken(x))


@unary
def arcsin(x: Any) -> Any:
    """The inverse sine, in radians.

    >>> bp.arcsin(1.0)
    1.5707963267948966
    """
    return table.arcsin(_taken(x))


@unary
def arccos(x: Any) -> Any:
    """The inverse cosine, in radians.

    >>> bp.arccos(-1.0)
    3.141592653589793
    """
    return table.arccos(_taken(x))


@unary
def arctan(x: Any) -> Any:
    """The inverse tangent, in radians.

    >>> bp.arctan(1.0)
    0.7853981633974483
    """
    return table.arctan(_taken(x))


@unary
def sinh(x: Any) -> Any:
    """The hyperbolic sine.

    >>> bp.sinh(0.0)
    0.0
    """
    return table.sinh(_taken(x))


@unary
def cosh(x: Any) -> Any:
    """The hyperbolic cosine.

    >>> bp.cosh(0.0)
    1.0
    """
    return table.cosh(_taken(x))


@unary
def tanh(x: Any) -> Any:
    """The hyperbolic tangent h, with slope 1 − h².

    >>> bp.tanh(50.0)
    1.0
    """
    return table.tanh(_taken(x))


@unary
def abs(x: Any) -> Any:
    """The absolute value, with slope 0 at 0.

    >>> bp.abs(-2)
    2.0
    """
    return table.absolute(_taken(x))


@unary
def sign(x: Any) -> Any:
    """−1, 0 or 1, with slope 0 everywhere.

    >>> bp.sign(-2)
    -1.0
    """
    return table.sign(_taken(x))


@unary
def sigmoid(x: Any) -> Any:
    """h = 1 / (1 + e⁻ˣ), with slope h(1 − h).

    >>> bp.sigmoid(0.0)
    0.5
    """
    return table.sigmoid(operand(x))


@unary
def softplus(x: Any) -> Any:
    """log(1 + eˣ), without overflow.

    >>> bp.softplus(1000.0)
    1000.0
    """
    return table.softplus(operand(x))


@unary
def relu(x: Any) -> Any:
    """max(x, 0), with slope 0 at 0. It keeps a NaN.

    >>> bp.relu([-1, 2])
    array([0., 2.])
    """
    return table.relu(operand(x))


def hypot(x: Any, y: Any) -> Any:
    """√(x² + y²), without overflow. Its gradient at the origin is 0.

    >>> bp.hypot(3, 4)
    5.0
    """
    return table.hypot(operand(x), operand(y))


def arctan2(y: Any, x: Any) -> Any:
    """The angle of the point (x, y), in radians.

    >>> bp.arctan2(0.0, -1.0)
    3.141592653589793
    """
    return table.arctan2(operand(y), operand(x))


def logaddexp(x: Any, y: Any) -> Any:
    """log(eˣ + eʸ), without overflow.

    >>> bp.logaddexp(1000.0, 0.0)
    1000.0
    """
    return table.logaddexp(operand(x), operand(y))


def maximum(x: Any, y: Any) -> Any:
    """The larger of x and y. It keeps a NaN, and a tie shares the gradient equally.

    >>> bp.maximum([1, 5], 2)
    array([2., 5.])
    """
    return table.maximum(_taken(x), _taken(y))


def minimum(x: Any, y: Any) -> Any:
    """The smaller of x and y. It keeps a NaN, and a tie shares the gradient equally.

    >>> bp.minimum([1, 5], 2)
    array([1., 2.])
    """
    return table.minimum(_taken(x), _taken(y))


def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    """x, held between two bounds. It is `minimum(maximum(x, min), max)`; None is no bound.

    >>> bp.clip([-1, 0.5, 2], 0, 1)
    array([0. , 0.5, 1. ])
    """
    above = table.copy(_taken(x)) if min is None else maximum(x, min)
    return above if max is None else minimum(above, max)


def where(condition: Any, x: Any, y: Any) -> Any:
    """x where the condition holds, and y elsewhere. The side left out cannot spoil a gradient.

    >>> bp.grad(lambda x: bp.where(x > 0, bp.sqrt(x), 2 * x))(-3.0)
    2.0
    """
    if type(condition) is int and condition in (-1, -2):
        raise TypeError(
            "this condition looks like ~ of a Python bool, which is never false. A Value compares "
            "like a float, so negate its comparison with `not` or np.logical_not."
        )
    return table.where(table.not_equal(_taken(condition), 0.0), _taken(x), _taken(y))
