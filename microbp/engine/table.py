"""The rule table. A row is a name, the value h, and a partial of h for each input.

A partial receives h and then the inputs. It uses only operators and other rows, so it runs on
nodes as well as on floats, and can itself be differentiated.
"""

import math
import operator

import numpy as np

from microbp.engine.op import Number, Op, chain, one

_ZERO, _ONE = np.array(0.0), np.array(1.0)  # NumPy converts a Python float anew at every call


def _sigmoid(x: float) -> float:
    e = math.exp(-abs(x))  # which cannot overflow
    return (1.0 if x >= 0 else e) / (1 + e)


def _sigmoid_on_arrays(x: Number) -> Number:
    e = np.exp(np.negative(x))
    h, flat = np.reciprocal(e + _ONE), e.ravel("K")
    # Where e⁻ˣ overflows, the sigmoid is eˣ to the last digit.
    return h if flat.dot(flat) < math.inf else np.where(h == 0, np.exp(x), h)


# Rules refer to rows further down.
# mypy: disable-error-code=has-type
# fmt: off
_at_zero, _at_ends, _at_tie = lambda h, x: x == 0, lambda h, x: abs(x) == 1, lambda h, x, y: x == y

sigmoid = Op("sigmoid", _sigmoid, lambda h, x: h * (1 - h), kernel=_sigmoid_on_arrays)
tanh = Op("tanh", math.tanh, lambda h, x: 1 - h * h)
relu = Op("relu", lambda x: 0.0 if x <= 0 else x, lambda h, x: x > 0, kink=_at_zero,
          kernel=lambda x: np.maximum(x, _ZERO))
softplus = Op("softplus", lambda x: logaddexp.scalar(x, 0.0), lambda h, x: sigmoid(x),
              kernel=lambda x: np.maximum(x, _ZERO) + np.log1p(np.exp(-np.abs(x))))

add = Op("add", operator.add, one, one, symbol="+")
subtract = Op("subtract", operator.sub, one, lambda h, x, y: -1.0, symbol="-")
multiply = Op("multiply", operator.mul, lambda h, x, y: y, lambda h, x, y: x, symbol="*")
divide = Op("divide", operator.truediv, lambda h, x, y: 1 / y, lambda h, x, y: -h / y, symbol="/",
            kink=lambda h, x, y: y == 0)
power = Op("power", math.pow, lambda h, x, y: chain(y, power(x, y - 1)),
           lambda h, x, y: chain(h, log(x)), symbol="**",
           kink=lambda h, x, y: (type(y) is not float or y < 0 or y % 1 != 0) and x == 0)
negative = Op("negative", operator.neg, lambda h, x: -1.0, symbol="-")
copy = Op("copy", operator.pos, one, kernel=np.positive)

exp = Op("exp", math.exp, lambda h, x: h)
expm1 = Op("expm1", math.expm1, lambda h, x: exp(x))
log = Op("log", math.log, lambda h, x: 1 / x)
log1p = Op("log1p", math.log1p, lambda h, x: 1 / (1 + x))
log2 = Op("log2", math.log2, lambda h, x: 1 / log(2.0) / x)
log10 = Op("log10", math.log10, lambda h, x: 1 / log(10.0) / x)
logaddexp = Op("logaddexp",
               lambda x, y: maximum.scalar(x, y) + math.log1p(math.exp(-abs(gap.scalar(x, y)))),
               lambda h, x, y: sigmoid(gap(x, y)), lambda h, x, y: sigmoid(gap(y, x)))
# x − y, except that equal infinities are 0 apart.
gap = Op("gap", lambda x, y: 0.0 if x == y else x - y, *subtract.partials, symbol="-",
         kernel=lambda x, y: np.where(x == y, 0.0, x - y))

sqrt = Op("sqrt", math.sqrt, lambda h, x: 0.5 / h)
square = Op("square", lambda x: x * x, lambda h, x: 2 * x)
hypot = Op("hypot", math.hypot, lambda h, x, y: per(x, h), lambda h, x, y: per(y, h),
           kink=lambda h, x, y: h == 0)

sin = Op("sin", math.sin, lambda h, x: cos(x))
cos = Op("cos", math.cos, lambda h, x: -sin(x))
tan = Op("tan", math.tan, lambda h, x: 1 + h * h)
arcsin = Op("arcsin", math.asin, lambda h, x: divide(1, sqrt((1 - x) * (1 + x))), kink=_at_ends)
arccos = Op("arccos", math.acos, lambda h, x: divide(-1, sqrt((1 - x) * (1 + x))), kink=_at_ends)
arctan = Op("arctan", math.atan, lambda h, x: 1 / (1 + x * x))
arctan2 = Op("arctan2", math.atan2, lambda h, y, x: per(per(x, hypot(x, y)), hypot(x, y)),
             lambda h, y, x: per(per(-y, hypot(x, y)), hypot(x, y)),
             kink=lambda h, y, x: (y == 0) & (x <= 0))
sinh = Op("sinh", math.sinh, lambda h, x: cosh(x))
cosh = Op("cosh", math.cosh, lambda h, x: sinh(x))

absolute = Op("abs", math.fabs, lambda h, x: sign(x), kink=_at_zero)
sign = Op("sign", lambda x: 1.0 if x > 0 else -1.0 if x < 0 else abs(x), lambda h, x: 0.0,
          kink=_at_zero)
maximum = Op("maximum", lambda x, y: x if x > y or x != x else y,
             lambda h, x, y: (x > y) + 0.5 * (x == y), lambda h, x, y: (y > x) + 0.5 * (x == y),
             kink=_at_tie)
minimum = Op("minimum", lambda x, y: x if x < y or x != x else y,
             lambda h, x, y: (x < y) + 0.5 * (x == y), lambda h, x, y: (y < x) + 0.5 * (x == y),
             kink=_at_tie)
where = Op("where", lambda c, x, y: x if c else y,
           lambda h, c, x, y: 0.0, lambda h, c, x, y: c != 0, lambda h, c, x, y: c == 0)
# fmt: on

# Conditions have no partials.
less = Op("less", operator.lt, symbol="<")
less_equal = Op("less_equal", operator.le, symbol="<=")
greater = Op("greater", operator.gt, symbol=">")
greater_equal = Op("greater_equal", operator.ge, symbol=">=")
equal = Op("equal", operator.eq, symbol="==")
not_equal = Op("not_equal", operator.ne, symbol="!=")
logical_and = Op("logical_and", lambda x, y: bool(x and y), symbol="&")
logical_or = Op("logical_or", lambda x, y: bool(x or y), symbol="|")
logical_xor = Op("logical_xor", lambda x, y: bool(x) != bool(y), symbol="^")
logical_not = Op("logical_not", operator.not_, symbol="~")


def per(x: Number, length: Number) -> Number:
    """x divided by a length. The origin is a kink, where the slope is 0."""
    return where(length == 0, 0.0, divide(x, length))
