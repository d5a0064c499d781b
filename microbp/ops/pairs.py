"""Complex numbers as pairs of real operands, so that the engine only ever sees real ones."""

from typing import Any

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves


class Pair(Operand):
    """What a `Complex` is to the modules that it is built from."""

    __slots__ = ()
    _rank = 80
    kind: Any  # `Complex`, which adds itself


def is_complex(x: Any) -> bool:
    return isinstance(x, Pair)


def paired(real: Number, imag: Number) -> Number:
    """real + i·imag. None is a missing imaginary part, and gives a real number."""
    if imag is None:
        return real
    if shape_of(real) != shape_of(imag):
        shape = np.broadcast_shapes(shape_of(real), shape_of(imag))
        real, imag = (
            x if shape_of(x) == shape else moves.broadcast(x, shape=shape) for x in (real, imag)
        )
    return Pair.kind(real, imag)


def parts_of(x: Number) -> tuple[Number, Number]:
    """The real part, and the imaginary part or None."""
    return (x.real, x.imag) if is_complex(x) else (x, None)


def real_part(x: Number) -> Number:
    return x.real if is_complex(x) else x


def imaginary_part(x: Number) -> Number:
    if is_complex(x):
        return x.imag
    return np.zeros(x.shape) if shape_of(x) else 0.0


def as_complex(x: Number) -> Number:
    return x if is_complex(x) else paired(x, 0.0)


def conjugate(x: Number) -> Number:
    return paired(x.real, table.negative(x.imag)) if is_complex(x) else x


def squared_size(x: Number) -> Number:
    """|x|², with no root taken."""
    if is_complex(x):
        return table.add(table.square(x.real), table.square(x.imag))
    return table.square(x)


def joined(real: Number, imag: Number) -> Any:
    """Plain parts as NumPy's complex numbers. `real + 1j * imag` would turn ∞ into NaN."""
    z = np.empty(shape_of(real), complex)
    z.real, z.imag = real, imag
    return z[()]
