"""More rows like those of the engine's table: NumPy's functions that a learner need not meet."""

import math

import numpy as np

from microbp.engine import table
from microbp.engine.op import QUIET, Number, Op, Rule


def _row(
    name: str, *partials: Rule, symbol: str = "", integral: bool = False, native: str = ""
) -> Op:
    """A row that leaves single numbers to NumPy too."""
    ufunc = getattr(np, name)
    return Op(
        name,
        lambda *xs: QUIET.copy().run(ufunc, *xs).item(),
        *partials,
        symbol=symbol,
        integral=integral,
        native=native,
    )


def _flat(h: Number, *inputs: Number) -> float:
    return 0.0


def _one(h: Number, *inputs: Number) -> float:
    return 1.0


def _wraps(h: Number, x: Number, y: Number) -> Number:
    """x − h is a whole number of y's."""
    return -rint(table.divide(x - h, y))


# fmt: off
arcsinh = Op("arcsinh", math.asinh, lambda h, x: 1 / table.hypot(x, 1.0))
arccosh = Op("arccosh", math.acosh,
             lambda h, x: table.divide(1, table.sqrt(x - 1) * table.sqrt(x + 1)))
arctanh = Op("arctanh", math.atanh, lambda h, x: 1 / ((1 - x) * (1 + x)))
cbrt = Op("cbrt", math.cbrt, lambda h, x: 1 / (3 * h * h))
exp2 = Op("exp2", math.exp2, lambda h, x: math.log(2) * h)
# fmt: on

# Steps: the slope is 0 between the jumps, and is taken to be 0 at them.
floor = _row("floor", _flat, native="floor")
ceil = _row("ceil", _flat, native="ceil")
trunc = _row("trunc", _flat, native="trunc")
rint = _row("rint", _flat, native="rint")
spacing = _row("spacing", _flat)
floor_divide = _row("floor_divide", _flat, _flat, symbol="//", integral=True)
heaviside = _row("heaviside", _flat, lambda h, x, y: x == 0)

remainder = _row("remainder", _one, _wraps, symbol="%", integral=True)
fmod = _row("fmod", _one, _wraps, native="fmod")
nextafter = _row("nextafter", _one, _flat)
copysign = _row("copysign", lambda h, x, y: table.sign(x) * table.sign(h), _flat, native="copysign")

signbit = _row("signbit")
