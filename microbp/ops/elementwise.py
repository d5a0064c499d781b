"""More rows like those of the engine's table: NumPy's functions that a learner need not meet."""

import math
from typing import Any

import numpy as np

from microbp.engine import table
from microbp.engine.op import QUIET, Number, Op, Rule, one


def _by_numpy(name: str, *partials: Rule, **traits: Any) -> Op:
    """A row that leaves single numbers to NumPy too."""
    ufunc = getattr(np, name)
    return Op(name, lambda *xs: QUIET.copy().run(ufunc, *xs).item(), *partials, **traits)


def _flat(h: Number, *inputs: Number) -> float:
    return 0.0


def _wraps(h: Number, x: Number, y: Number) -> Number:
    """x − h is a whole number of y's."""
    return -rint(table.divide(x - h, y))


def _at_zero(h: Number, x: Number, y: Number) -> Number:
    return x == 0


def _at_whole(h: Number, x: Number) -> Number:
    return x == h


def _at_multiple(h: Number, x: Number, y: Number) -> Number:
    return fmod(x, y) == 0


# fmt: off
arcsinh = Op("arcsinh", math.asinh, lambda h, x: 1 / table.hypot(x, 1.0), native="asinh")
arccosh = Op("arccosh", math.acosh,
             lambda h, x: table.divide(1, table.sqrt(x - 1) * table.sqrt(x + 1)),
             native="acosh", kink=lambda h, x: x == 1)
arctanh = Op("arctanh", math.atanh, lambda h, x: 1 / ((1 - x) * (1 + x)), native="atanh")
cbrt = Op("cbrt", math.cbrt, lambda h, x: 1 / (3 * h * h), native="cbrt")
exp2 = Op("exp2", math.exp2, lambda h, x: math.log(2) * h, native="exp2")

# Steps: the slope is 0 between the jumps, and is taken to be 0 at them.
floor = _by_numpy("floor", _flat, native="floor", kink=_at_whole)
ceil = _by_numpy("ceil", _flat, native="ceil", kink=_at_whole)
trunc = _by_numpy("trunc", _flat, native="trunc", kink=_at_whole)
rint = _by_numpy("rint", _flat, native="rint", kink=lambda h, x: abs(x - h) == 0.5)
spacing = _by_numpy("spacing", _flat)
floor_divide = _by_numpy("floor_divide", _flat, _flat, symbol="//", kink=_at_multiple)
heaviside = _by_numpy("heaviside", _flat, _at_zero, kink=_at_zero)

remainder = _by_numpy("remainder", one, _wraps, symbol="%", kink=_at_multiple)
fmod: Op = _by_numpy("fmod", one, _wraps, native="fmod", kink=_at_multiple)
nextafter = _by_numpy("nextafter", one, _flat)
copysign = _by_numpy("copysign", lambda h, x, y: table.sign(x) * table.sign(h), _flat,
                     native="copysign", kink=lambda h, x, y: (x == 0) | (y == 0))
# fmt: on

signbit = _by_numpy("signbit")
