"""Running results along an axis, found by doubling: log₂ n steps on whole arrays."""

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.engine.op import Number, Rule, chain
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import along, concatenate, flip, take


def _part(x: Number, axis: int, *ends: int | None) -> Number:
    return take(x, index=along(axis, slice(*ends)))


def _joined(head: Number, tail: Number, axis: int) -> Number:
    first, rest = shape_of(head)[axis], shape_of(tail)[axis]
    return concatenate(head, tail, axis=axis, bounds=(0, first, first + rest))


def _delayed(x: Number, axis: int, by: int, filler: float) -> Number:
    head = np.full(shape_of(_part(x, axis, by)), filler)
    return _joined(head, _part(x, axis, -by), axis)


def running(combine: Rule, x: Number, axis: int) -> Number:
    """`ufunc.accumulate`, for a function that is associative."""
    span = 1
    while span < shape_of(x)[axis]:
        later = combine(_part(x, axis, -span), _part(x, axis, span, None))
        x, span = _joined(_part(x, axis, span), later, axis), 2 * span
    return x


def _cumprod_share(adjoint: Number, h: Number, x: Number, axis: int) -> Number:
    """The product before an entry, times sᵢ = adjointᵢ + xᵢ₊₁·sᵢ₊₁. It never divides."""
    total, factor, span = flip(adjoint, axis), _delayed(flip(x, axis), axis, 1, 0.0), 1
    while span < shape_of(x)[axis]:
        total = total + chain(_delayed(total, axis, span, 0.0), factor)
        factor, span = chain(factor, _delayed(factor, axis, span, 0.0)), 2 * span
    return chain(flip(total, axis), _delayed(h, axis, 1, 1.0))


cumprod = ArrayOp("cumprod", np.cumprod, _cumprod_share)
