"""Reductions along axes other than the sum, and running results."""

import math

import numpy as np

from microbp.engine import table
from microbp.engine.op import Number, Rule, chain
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import (
    Shape,
    along,
    concatenate,
    flip,
    reshaped,
    shape_of,
    take,
    total,
    transpose,
    with_axes_kept,
)


def reduced_shape(x: Number, axes: Shape, keepdims: bool) -> Shape:
    sizes = enumerate(shape_of(x))
    return tuple(1 if k in axes else n for k, n in sizes if keepdims or k not in axes)


def _reduction(name: str, kernel: Rule, partial: Rule, kink: Rule | None = None) -> ArrayOp:
    """An operation `(x, axes, keepdims)`, from its partial `(h, x, axes)` at each entry of x."""

    def rule(adjoint: Number, h: Number, x: Number, axes: Shape, keepdims: bool) -> Number:
        return chain(with_axes_kept(adjoint, x, axes), partial(with_axes_kept(h, x, axes), x, axes))

    return ArrayOp(name, kernel, rule, kink=kink)


def _shared_among_ties(h: Number, x: Number, axes: Shape) -> Number:
    ties = table.equal(x, h)
    return table.divide(ties, total(ties, axes=axes, keepdims=True))


def _is_tied(h: Number, x: Number, axes: Shape, keepdims: bool) -> Number:
    return total(x == with_axes_kept(h, x, axes), axes=axes, keepdims=keepdims) > 1


def _product_before(x: Number) -> Number:
    """For each entry, the product of the rows above it, found by doubling and never dividing."""
    count, *rest = shape_of(x)

    def moved_down(x: Number, by: int) -> Number:
        below = take(x, index=along(0, slice(count - by)))
        return concatenate(np.ones((by, *rest)), below, axis=0, bounds=(0, by, count))

    product, span = moved_down(x, 1), 1
    while span < count - 1:
        product, span = product * moved_down(product, span), 2 * span
    return product


def _product_of_others(h: Number, x: Number, axes: Shape) -> Number:
    shape = shape_of(x)
    if 0 in shape:
        return x
    order = (*axes, *(k for k in range(len(shape)) if k not in axes))
    moved = transpose(x, axes=order)
    rows = reshaped(moved, (math.prod(shape[k] for k in axes), -1))
    others = _product_before(rows) * flip(_product_before(flip(rows, 0)), 0)
    back = tuple(map(order.index, range(len(shape))))
    return transpose(reshaped(others, shape_of(moved)), axes=back)


def _norm(x: Number, axes: Shape, keepdims: bool) -> Number:
    # Scaling by a power of two is exact, and keeps the squares from overflow and underflow.
    size = total(abs(x), axes=axes, keepdims=True)
    scale = table.where(size > 1e130, 2.0**-600, table.where(size < 1e-130, 2.0**600, 1.0))
    length = table.sqrt(total(table.square(x * scale), axes=axes, keepdims=True)) / scale
    return reshaped(length, reduced_shape(x, axes, keepdims))


def _logsumexp(x: Number, axes: Shape, keepdims: bool) -> Number:
    top = largest(x, axes=axes, keepdims=True)
    # Each largest entry adds exactly 1. Leaving one of them out of the sum keeps a tiny rest.
    ties = total(x == top, axes=axes, keepdims=True)
    if type(x) is np.ndarray:
        terms = table.where(x == top, 0.0, table.exp(x - top))
    else:  # a compiled gradient shares these exponentials, and a compiled loop differentiates them
        terms = table.exp(table.gap(x, top)) - (x == top)
    rest = total(terms, axes=axes, keepdims=True)
    return reshaped(top + table.log1p(rest + (ties - 1)), reduced_shape(x, axes, keepdims))


def _softmax(x: Number, axes: Shape) -> Number:
    weights = table.exp(table.gap(x, largest(x, axes=axes, keepdims=True)))
    return weights / total(weights, axes=axes, keepdims=True)


def _by(ufunc: np.ufunc) -> Rule:
    return lambda x, axes, keepdims: ufunc.reduce(x, axes, keepdims=keepdims)


largest = _reduction("max", _by(np.maximum), _shared_among_ties, _is_tied)
smallest = _reduction("min", _by(np.minimum), _shared_among_ties, _is_tied)
product = _reduction("prod", _by(np.multiply), _product_of_others)
norm = _reduction("norm", _norm, lambda h, x, axes: table.per(x, h), lambda h, x, **_: h == 0)
logsumexp = _reduction("logsumexp", _logsumexp, lambda h, x, axes: softmax(x, axes=axes))
softmax: ArrayOp = ArrayOp(
    "softmax",
    _softmax,
    lambda adjoint, h, x, axes: chain(
        h, adjoint - total(chain(adjoint, h), axes=axes, keepdims=True)
    ),
)


def _part(x: Number, axis: int, *ends: int | None) -> Number:
    return take(x, index=along(axis, slice(*ends)))


def _joined(head: Number, tail: Number, axis: int) -> Number:
    first, rest = shape_of(head)[axis], shape_of(tail)[axis]
    return concatenate(head, tail, axis=axis, bounds=(0, first, first + rest))


def _delayed(x: Number, axis: int, by: int, filler: float) -> Number:
    head = np.full(shape_of(_part(x, axis, by)), filler)
    return _joined(head, _part(x, axis, -by), axis)


def running(combine: Rule, x: Number, axis: int) -> Number:
    """`ufunc.accumulate` of an associative function, by doubling: log₂ n steps on whole arrays."""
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
