"""Each operation on complex numbers, written with operations on their parts."""

from functools import partial
from typing import Any

import numpy as np

from microbp.engine import table
from microbp.engine.op import Number, Op, Rule, chain
from microbp.ops import elementwise, linalg, reductions
from microbp.ops import linalg as factors
from microbp.ops import matmul as products
from microbp.ops import reductions as running
from microbp.ops import shape as moves
from microbp.ops import signal as signals
from microbp.ops.errors import NoRule
from microbp.ops.packed import Packed, Part, like
from microbp.ops.pairs import conjugate, imaginary_part, is_complex, paired, parts_of, real_part
from microbp.ops.shape import Shape, shape_of


def form_of(op: Op) -> Rule:
    if op not in _FORMS:
        raise NoRule(f"{op.name} of complex numbers", op.elementwise)
    return _FORMS[op]


def _linear(op: Op, *args: Number, **params: Any) -> Number:
    return paired(op(*map(real_part, args), **params), op(*map(imaginary_part, args), **params))


def _bilinear(op: Op, x: Number, y: Number, **params: Any) -> Number:
    (a, b), (c, d) = parts_of(x), parts_of(y)
    of = partial(op, **params)
    if b is None:
        return paired(of(a, c), of(a, d))
    if d is None:
        return paired(of(a, c), of(b, c))
    return paired(table.subtract(of(a, c), of(b, d)), table.add(of(a, d), of(b, c)))


def _size(z: Number) -> Number:
    return table.hypot(z.real, z.imag)


def _divide(x: Number, y: Number) -> Number:
    if not is_complex(y):
        return paired(table.divide(x.real, y), table.divide(x.imag, y))
    # In units of the size of y, the squares neither overflow nor underflow.
    unit = moves.frozen(table.maximum(table.absolute(y.real), table.absolute(y.imag)))
    y = _divide(y, unit)
    return _divide(x * conjugate(y), (table.square(y.real) + table.square(y.imag)) * unit)


def _power(x: Number, y: Number) -> Number:
    if isinstance(y, int | float) and abs(y) <= 100 and y == int(y):
        return _whole_power(x, int(y))
    x = paired(real_part(x), imaginary_part(x))
    at_zero = table.equal(x, 0.0)
    result = table.exp(table.multiply(y, table.log(table.where(at_zero, 1.0, x))))
    # An array of exponents may hold small whole numbers, which are smooth at 0.
    near_zero = table.where(table.equal(y, 1.0), x, table.where(table.equal(y, 2.0), x * x, 0.0))
    return table.where(at_zero, table.where(table.equal(y, 0.0), 1.0, near_zero), result)


def _whole_power(z: Number, n: int) -> Number:
    if n < 0:
        return 1.0 / _whole_power(z, -n)
    if n < 2:
        return z if n else paired(moves.broadcast(1.0, shape=z.shape), 0.0)
    half = _whole_power(z * z, n // 2)
    return half * z if n % 2 else half


def _exp(z: Number) -> Number:
    return chain(table.exp(z.real), paired(table.cos(z.imag), table.sin(z.imag)))


def _analytic(z: Number, row: Op) -> Number:
    return analytic.of(z, like(z), row=row)[0]


def _analytic_share(adjoints: list[Number], results: list[Number], z: Number, row: Op) -> Number:
    h = results[0]
    slope = 1 / _INVERSE_SLOPES[row](h) if row in _INVERSE_SLOPES else row.partials[0](h, z)
    return chain(adjoints[0], conjugate(slope))


def _equal(x: Number, y: Number) -> Number:
    return table.logical_and(*(table.equal(part(x), part(y)) for part in _PARTS))


def _before(order: Op, x: Number, y: Number) -> Number:
    """NumPy orders by the real parts, and then by the imaginary parts."""
    a, c = real_part(x), real_part(y)
    second = table.logical_and(table.equal(a, c), order(imaginary_part(x), imaginary_part(y)))
    return table.logical_or(table.logical_and(table.not_equal(a, c), order(a, c)), second)


def _of_truths(op: Op, *args: Number) -> Number:
    return op(*(table.not_equal(x, 0.0) for x in args))


def _where(condition: Number, x: Number, y: Number) -> Number:
    if is_complex(condition):
        return table.where(table.not_equal(condition, 0.0), x, y)
    return paired(*(table.where(condition, part(x), part(y)) for part in _PARTS))


def _by_running(combine: Op, z: Number, axes: Shape, keepdims: bool) -> Number:
    shape = reductions.reduced_shape(z, axes, keepdims)
    if 0 in z.shape and combine is table.multiply:
        return paired(moves.broadcast(1.0, shape=shape), 0.0)
    for axis in axes:
        z = moves.take(running.running(combine, z, axis), index=moves.along(axis, slice(-1, None)))
    return moves.reshaped(z, shape)


def _norm(z: Number, axes: Shape, keepdims: bool) -> Number:
    both = moves.stack(z.real, z.imag, axis=z.ndim)
    length = reductions.norm(both, axes=(*axes, z.ndim), keepdims=False)
    return moves.reshaped(length, reductions.reduced_shape(z, axes, keepdims))


def _solve(a: Number, b: Number) -> Number:
    """As a real system of twice the size."""
    if not is_complex(a):
        return paired(linalg.solve(a, b.real), linalg.solve(a, b.imag))
    n = a.shape[-1]

    def join(x: Number, y: Number, axis: int) -> Number:
        return moves.concatenate(x, y, axis=len(shape_of(x)) + axis, bounds=(0, n, 2 * n))

    wide = join(join(a.real, -a.imag, -1), join(a.imag, a.real, -1), -2)
    x = linalg.solve(wide, join(real_part(b), imaginary_part(b), -2))
    halves = slice(n), slice(n, None)
    return paired(*(moves.take(x, index=(..., half, slice(None))) for half in halves))


def _logdet(a: Number) -> Number:
    return factors.complex_logdet.of(a, Part(a.shape[:-2], True))[0]


def _det(a: Number) -> Number:
    return _exp(_logdet(a))


def _det_sign(a: Number) -> Number:
    logarithm = _logdet(a)
    return chain(_exp(paired(0.0, logarithm.imag)), table.not_equal(logarithm.real, -np.inf))


analytic = Packed("analytic", lambda z, row: row.kernel(z), _analytic_share)

# Written in h, these are on the side of a branch cut that NumPy chose for h.
_INVERSE_SLOPES: dict[Op, Rule] = {
    table.arcsin: table.cos,
    table.arccos: lambda h: -table.sin(h),
    elementwise.arcsinh: table.cosh,
    elementwise.arccosh: table.sinh,
}
_PARTS = real_part, imaginary_part
_LINEAR = [table.add, table.subtract, table.negative, table.copy, elementwise.rint]
_LINEAR += [moves.reshape, moves.transpose, moves.broadcast, moves.total, moves.cumsum]
_LINEAR += [moves.take, moves.scatter, moves.stack, moves.concatenate, moves.frozen]
_BILINEAR = [table.multiply, chain, products.matmul, products.chain_matmul, signals.convolve]
_ANALYTIC = [table.expm1, table.log1p, table.log2, table.log10, table.sqrt, elementwise.exp2]
_ANALYTIC += [table.tan, table.tanh, table.arcsin, table.arccos, table.arctan]
_ANALYTIC += [elementwise.arcsinh, elementwise.arccosh, elementwise.arctanh]
_ORDERS = [table.less, table.less_equal, table.greater, table.greater_equal]
_LOGICAL = [table.logical_and, table.logical_or, table.logical_xor, table.logical_not]

_FORMS: dict[Op, Rule] = {
    **{op: partial(_linear, op) for op in _LINEAR},
    **{op: partial(_bilinear, op) for op in _BILINEAR},
    **{op: partial(_analytic, row=op) for op in _ANALYTIC},
    **{op: partial(_before, op) for op in _ORDERS},
    **{op: partial(_of_truths, op) for op in _LOGICAL},
    table.divide: _divide,
    table.power: _power,
    table.square: lambda z: z * z,
    table.exp: _exp,
    table.log: lambda z: paired(table.log(_size(z)), table.arctan2(z.imag, z.real)),
    table.sin: lambda z: paired(
        table.sin(z.real) * table.cosh(z.imag), table.cos(z.real) * table.sinh(z.imag)
    ),
    table.cos: lambda z: paired(
        table.cos(z.real) * table.cosh(z.imag), -table.sin(z.real) * table.sinh(z.imag)
    ),
    table.sinh: lambda z: paired(
        table.sinh(z.real) * table.cos(z.imag), table.cosh(z.real) * table.sin(z.imag)
    ),
    table.cosh: lambda z: paired(
        table.cosh(z.real) * table.cos(z.imag), table.sinh(z.real) * table.sin(z.imag)
    ),
    table.absolute: _size,
    table.sign: lambda z: table.per(z, _size(z)),
    table.equal: _equal,
    table.not_equal: lambda x, y: table.logical_not(_equal(x, y)),
    table.where: _where,
    table.maximum: lambda x, y: _where(table.greater_equal(x, y), x, y),
    table.minimum: lambda x, y: _where(table.less_equal(x, y), x, y),
    reductions.product: partial(_by_running, table.multiply),
    reductions.largest: partial(_by_running, table.maximum),
    reductions.smallest: partial(_by_running, table.minimum),
    reductions.norm: _norm,
    running.cumprod: partial(running.running, table.multiply),
    linalg.solve: _solve,
    linalg.det: _det,
    linalg.log_det: lambda a: _logdet(a).real,
    linalg.det_sign: _det_sign,
}
