"""The rule table. A row is a name, the value on floats, the value on arrays, and the partials.

A partial receives the result h and then the inputs. They may be floats, arrays, nodes, traced
numbers or symbols, so it uses only operators and the operations of this table.
"""

import math
import operator

import numpy as np

from microbp.ops import kernels
from microbp.ops.op import Elementwise as Row
from microbp.ops.op import Number, chain

# Rules refer to rows further down.
# mypy: disable-error-code=has-type
# fmt: off
sigmoid = Row("sigmoid", kernels.sigmoid, kernels.sigmoid_array, lambda h, x: h * (1 - h))
tanh = Row("tanh", math.tanh, np.tanh, lambda h, x: 1 - h * h)
relu = Row("relu", kernels.relu, kernels.relu_array, lambda h, x: x > 0)
softplus = Row("softplus", kernels.softplus, kernels.softplus_array, lambda h, x: sigmoid(x))

add = Row("add", operator.add, np.add, lambda h, x, y: 1.0, lambda h, x, y: 1.0, symbol="+")
subtract = Row("subtract", operator.sub, np.subtract,
               lambda h, x, y: 1.0, lambda h, x, y: -1.0, symbol="-")
multiply = Row("multiply", operator.mul, np.multiply,
               lambda h, x, y: y, lambda h, x, y: x, symbol="*")
divide = Row("divide", operator.truediv, np.divide,
             lambda h, x, y: 1 / y, lambda h, x, y: -h / y, symbol="/")
power = Row("power", math.pow, np.power,
            lambda h, x, y: chain(y, power(x, y - 1)), lambda h, x, y: chain(h, log(x)),
            symbol="**")
negative = Row("negative", operator.neg, np.negative, lambda h, x: -1.0, symbol="-")
copy = Row("copy", operator.pos, np.positive, lambda h, x: 1.0)

exp = Row("exp", math.exp, np.exp, lambda h, x: h)
expm1 = Row("expm1", math.expm1, np.expm1, lambda h, x: exp(x))
log = Row("log", math.log, np.log, lambda h, x: 1 / x)
log1p = Row("log1p", math.log1p, np.log1p, lambda h, x: 1 / (1 + x))
log2 = Row("log2", math.log2, np.log2, lambda h, x: 1 / log(2.0) / x)
log10 = Row("log10", math.log10, np.log10, lambda h, x: 1 / log(10.0) / x)
logaddexp = Row("logaddexp", kernels.logaddexp, np.logaddexp,
                lambda h, x, y: sigmoid(gap(x, y)), lambda h, x, y: sigmoid(gap(y, x)))
# x − y, except that equal infinities are 0 apart.
gap = Row("gap", kernels.gap, kernels.gap_array,
          lambda h, x, y: 1.0, lambda h, x, y: -1.0, symbol="-")

sqrt = Row("sqrt", math.sqrt, np.sqrt, lambda h, x: 0.5 / h)
square = Row("square", lambda x: x * x, np.square, lambda h, x: 2 * x)
hypot = Row("hypot", math.hypot, np.hypot,
            lambda h, x, y: direction(x, h), lambda h, x, y: direction(y, h))

sin = Row("sin", math.sin, np.sin, lambda h, x: cos(x))
cos = Row("cos", math.cos, np.cos, lambda h, x: -sin(x))
tan = Row("tan", math.tan, np.tan, lambda h, x: 1 + h * h)
arcsin = Row("arcsin", math.asin, np.arcsin, lambda h, x: divide(1, sqrt((1 - x) * (1 + x))))
arccos = Row("arccos", math.acos, np.arccos, lambda h, x: divide(-1, sqrt((1 - x) * (1 + x))))
arctan = Row("arctan", math.atan, np.arctan, lambda h, x: 1 / (1 + x * x))
arctan2 = Row("arctan2", math.atan2, np.arctan2,
              lambda h, y, x: x / hypot(x, y) / hypot(x, y),
              lambda h, y, x: -y / hypot(x, y) / hypot(x, y))
sinh = Row("sinh", math.sinh, np.sinh, lambda h, x: cosh(x))
cosh = Row("cosh", math.cosh, np.cosh, lambda h, x: sinh(x))

absolute = Row("abs", math.fabs, np.abs, lambda h, x: sign(x))
sign = Row("sign", kernels.sign, np.sign, lambda h, x: 0.0)
maximum = Row("maximum", kernels.maximum, np.maximum,
              lambda h, x, y: (x > y) + 0.5 * (x == y), lambda h, x, y: (y > x) + 0.5 * (x == y))
minimum = Row("minimum", kernels.minimum, np.minimum,
              lambda h, x, y: (x < y) + 0.5 * (x == y), lambda h, x, y: (y < x) + 0.5 * (x == y))
where = Row("where", kernels.where, np.where,
            lambda h, c, x, y: 0.0, lambda h, c, x, y: c != 0, lambda h, c, x, y: c == 0)
# fmt: on

# Conditions have no partials.
less = Row("less", operator.lt, np.less, symbol="<")
less_equal = Row("less_equal", operator.le, np.less_equal, symbol="<=")
greater = Row("greater", operator.gt, np.greater, symbol=">")
greater_equal = Row("greater_equal", operator.ge, np.greater_equal, symbol=">=")
equal = Row("equal", operator.eq, np.equal, symbol="==")
not_equal = Row("not_equal", operator.ne, np.not_equal, symbol="!=")
logical_and = Row("logical_and", lambda x, y: bool(x and y), np.logical_and, symbol="&")
logical_or = Row("logical_or", lambda x, y: bool(x or y), np.logical_or, symbol="|")
logical_xor = Row("logical_xor", lambda x, y: bool(x) != bool(y), np.logical_xor, symbol="^")
logical_not = Row("logical_not", operator.not_, np.logical_not, symbol="~")


def direction(x: Number, length: Number) -> Number:
    """The slope of a vector's length along its component x, which is 0 at the origin."""
    return where(length == 0, 0.0, divide(x, length))
