"""Each op on traced arrays, as instructions of a graph. Trivial ones are left out."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from microbp.compiler.ir import control, graph
from microbp.compiler.trace import cholesky, dtypes, indexing, queries
from microbp.compiler.trace.calls import record_call
from microbp.compiler.trace.dtypes import FLOAT, INTEGER, MASK, PYTHON_INT, DType, dtype_of
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Op, chain
from microbp.ops import elementwise, linalg, reductions
from microbp.ops import loops as recurrences
from microbp.ops import shape as moves
from microbp.ops import signal as sliding
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import Shape

_ON_MASKS = {table.add: table.logical_or, table.multiply: table.logical_and}  # as in NumPy
# The sign and the logarithm come from one factorisation.
signed_log_det = ArrayOp("slogdet", np.linalg.slogdet)
_EXACT = frozenset(
    {table.add, table.subtract, table.multiply, table.negative, table.absolute, table.maximum}
    | {table.minimum, elementwise.floor_divide, elementwise.remainder}
)
_broadcast = lru_cache(maxsize=4096)(np.broadcast_shapes)


class SelfRecording(ArrayOp):
    """An op that only a trace uses, and that knows its own instruction."""

    def record(self, inputs: list[Traced], **params: Any) -> Traced:
        raise NotImplementedError


def recorded(op: Op, inputs: list[Traced], params: dict[str, Any]) -> Number:
    if op.elementwise and not params:
        return _elementwise(op, inputs)
    if op in _REWRITTEN:
        return _REWRITTEN[op](*inputs, **params)
    if isinstance(op, SelfRecording):
        return op.record(inputs, **params)
    for x in inputs:
        if x.dtype.kind in "iu":
            _assume_unrounded(x)
    if (result := queries.rewritten(op, inputs, params)) is not NotImplemented:
        return result
    return record_call(op, inputs, params)


def new_trace(*shapes: Shape) -> tuple[Recorder, list[Traced]]:
    """A recorder that uses these rules, and an input for each shape, whose value is 0."""
    recorder = Recorder(recorded)
    return recorder, [Traced(recorder, recorder.input(np.broadcast_to(0.0, n)), n) for n in shapes]


def _elementwise(op: Op, inputs: list[Traced]) -> Traced:
    x, y = inputs[0], inputs[-1]
    if y.dtype is not FLOAT and (inputs[1] if op is table.where else x).dtype is not FLOAT:
        return _on_integers(op, inputs)
    return _on_floats(op, inputs)


def _on_floats(op: Op, inputs: list[Traced]) -> Traced:
    x, shape = inputs[0], inputs[0].shape
    if len(inputs) > 2 or inputs[-1].shape != shape:
        shape = _broadcast(*[part.shape for part in inputs])
    dtype = FLOAT if op.partials else _dtype_without_slope(op, len(inputs))
    if op in _SIMPLER and (simpler := _SIMPLER[op](*inputs)) is not None:
        return indexing.broadcast(simpler, shape).seen_as(dtype)
    recorder = x.recorder
    place = recorder.record(recorder.form(op, shape), tuple([part.place for part in inputs]))
    return Traced(recorder, place, shape, dtype)


@lru_cache(maxsize=256)
def _dtype_without_slope(op: Op, arity: int) -> DType:
    return dtype_of(op.compute([np.ones(2)] * arity))


def _on_integers(op: Op, inputs: list[Traced]) -> Traced:
    """An op whose operands are all integers or masks, with the result that NumPy would give."""
    operands = inputs[1:] if op is table.where else inputs
    kinds = [x.dtype for x in operands]
    if op is table.copy:
        return inputs[0]
    if all(kind is MASK for kind in kinds):
        is_scalar = not any(x.shape for x in inputs)
        if op is table.add and is_scalar:  # True + True is 2 in Python, and True in NumPy
            (inputs[0] & inputs[1]).assume_zero()
        if op is table.subtract and not is_scalar:  # which only np.diff asks for
            op = table.logical_xor
        elif op in (table.subtract, table.negative):  # which only Python's booleans allow
            kinds = [PYTHON_INT] * len(kinds)
        op = _ON_MASKS.get(op, op)
    try:
        dtype = dtypes.result_dtype(table.maximum if op is table.where else op, kinds)
    except TypeError:
        dtype = FLOAT
    if dtype is FLOAT:
        return _on_floats(op, inputs)
    if inputs[0].recorder.repeats and not any(x.shape for x in inputs):
        if dtype is MASK or (op is table.where and dtype == INTEGER):
            return _on_floats(op, inputs).seen_as(dtype)
        if op in _EXACT and dtype == INTEGER:
            return _exact(op, inputs, dtype)
    for x in operands:
        _assume_unrounded(x)
        if x.dtype is PYTHON_INT and dtype.kind in "iu" and dtype != INTEGER:
            x.seen_as(dtype).assume_exact()
    if dtype is MASK:
        return _on_floats(op, inputs).seen_as(MASK)
    if op is table.power:
        (inputs[1] < 0.0).assume_zero()
    result = _on_floats(op, inputs if op is table.where else [x.seen_as(FLOAT) for x in inputs])
    if op not in (table.add, table.subtract, table.where):
        result = result + 0.0  # integers have no −0
    return _as_integers(result, dtype, dtypes.bound(op, [x.bound() for x in operands]))


def _exact(op: Op, inputs: list[Traced], dtype: DType) -> Traced:
    """In a loop, a back end computes with single integers as such, and notices an overflow."""
    x = inputs[0]
    result = x.made(x.recorder.form(op, (), control.EXACT), tuple(y.place for y in inputs), dtype)
    x.recorder.bounds[result.place] = dtypes.bound(op, [y.bound() for y in inputs])
    return result


def _assume_unrounded(x: Traced) -> None:
    """Large integers have lost digits on their way into the program."""
    if x.dtype.itemsize == 8 and x.bound() >= dtypes.EXACT:
        x.assume_exact()


def _as_integers(x: Traced, dtype: DType, bound: float) -> Traced:
    """Floats that stand for the result of integer arithmetic, which is at most `bound` in size."""
    x = x.seen_as(dtype)
    if dtype.kind == "i" and bound <= dtypes.exact_range(dtype)[1]:
        x.recorder.bounds[x.place] = bound
    else:
        x.assume_exact()
    return x


# Cheaper forms, with the same value at ∞ and NaN too. `x * 0` has none.


def _multiply(x: Traced, y: Traced) -> Traced | None:
    if x.place < 0:
        x, y = y, x
    if y.place < 0 and x.recorder.uniform(y.place) == 1:
        return x.seen_as(FLOAT)
    return None


def _chain(x: Traced, y: Traced) -> Any:
    if x.place < 0 or x.dtype is MASK:
        x, y = y, x
    if y.place >= 0:
        return table.where(y, x.seen_as(FLOAT), 0.0) if y.dtype is MASK else None
    factor = x.recorder.uniform(y.place)
    if factor == 0:
        return traced(0.0, x.recorder)
    if factor is None or not math.isfinite(factor) or x.place < 0:
        return None
    return _elementwise(table.multiply, [x.seen_as(FLOAT), y.seen_as(FLOAT)])


def _power(x: Traced, y: Traced) -> Any:
    exponent, x = x.recorder.uniform(y.place), x.seen_as(FLOAT)
    if exponent == 0:
        return traced(1.0, x.recorder)
    if exponent == 0.5:
        return table.where(x == -math.inf, math.inf, table.sqrt(x) + 0.0)
    if exponent in (-0.5, 1.5, -1.5):
        root = x**0.5
        return (root if exponent == -0.5 else root * abs(x)) ** math.copysign(1, exponent)
    if exponent is None or not exponent.is_integer() or abs(exponent) > 16:
        return None
    if exponent < 0:
        return (1.0 / x) ** -exponent
    if exponent == 1:
        return x
    half = x ** (exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _not_equal(x: Traced, y: Traced) -> Traced | None:
    return x if x.dtype is MASK and x.recorder.uniform(y.place) == 0 else None


def _where(condition: Traced, x: Traced, y: Traced) -> Traced | None:
    truth = x.recorder.uniform(condition.place)
    if truth is None:
        return None
    return x if truth else y


_SIMPLER: dict[Op, Callable[..., Traced | None]] = {
    table.multiply: _multiply,
    chain: _chain,
    table.power: _power,
    table.not_equal: _not_equal,
    table.where: _where,
    table.copy: lambda x: x,
    table.square: lambda x: _elementwise(table.multiply, [x, x]),
}


def _reduced(op: Op, x: Traced, axes: Shape, keepdims: bool) -> Traced:
    shape, axes = reductions.reduced_shape(x, axes, keepdims), tuple(sorted(axes))
    adds = op in (moves.total, reductions.product)
    dtype = dtypes.sum_dtype(x.dtype) if adds else x.dtype
    if not x.size:
        empty = op.compute([np.empty(x.shape)], axes=axes, keepdims=keepdims)
        return traced(empty, x.recorder).seen_as(dtype)
    if math.prod(shape) == x.size:
        return indexing.reshape(x, shape).seen_as(dtype)
    result = x.made(x.recorder.form(op, shape, axes), (x.place,), dtype)
    if not adds or dtype is FLOAT:
        return result
    _assume_unrounded(x)
    is_small = op is moves.total or x.dtype is MASK
    return _as_integers(result, dtype, x.bound() * x.size if is_small else math.inf)


@lru_cache(maxsize=4096)
def _product_shape(left: Shape, right: Shape) -> Shape:
    if not left or not right or left[-1] != right[-2:][0]:
        raise ValueError(f"cannot multiply shapes {left} @ {right}")
    columns = right[-1:] if len(right) > 1 else ()
    return np.broadcast_shapes(left[:-2], right[:-2]) + left[-2:-1] + columns


def _matmul(op: Op, x: Traced, y: Traced) -> Any:
    shape = _product_shape(x.shape, y.shape)
    if not x.shape[-1]:
        return traced(np.zeros(shape), x.recorder)
    product = x.made(x.recorder.form(op, shape), (x.place, y.place))
    dtype = dtypes.common_dtype([x.dtype, y.dtype])
    if dtype is FLOAT or dtype is MASK:
        return product if dtype is FLOAT else product > 0.0
    _as_integers(_matmul(op, abs(x.seen_as(FLOAT)), abs(y.seen_as(FLOAT))), INTEGER, math.inf)
    return _as_integers(product, dtype, math.inf)


def _solve(a: Traced, b: Traced) -> Any:
    shape = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:]
    if cholesky.suits(a):
        (x,) = record_call(cholesky.SOLVE, (*cholesky.with_factor(a), b), {}, [shape])
    else:
        (x,) = record_call(linalg.solve, (a, b), {}, [shape])
    x.assume_finite()  # a matrix that may be singular gives NaN, and LAPACK has the last word
    return x


def _inverse_or_nan(a: Traced) -> Any:
    if cholesky.suits(a):
        return record_call(cholesky.INVERSE, cholesky.with_factor(a), {}, [a.shape])[0]
    return linalg.guarded_inverse(a)


def _signed_log_det(a: Traced) -> Any:
    if cholesky.suits(a):
        return record_call(cholesky.LOG_DET, cholesky.with_factor(a), {}, [(), ()])
    return record_call(signed_log_det, (a,), {}, [a.shape[:-2]] * 2)


def _is_regular(a: Traced) -> Any:
    """Small matrices take the way that always works, which spares them a guard."""
    if a.shape[-1] <= 4 or a.recorder.varies(a.place):
        return False
    return record_call(linalg.is_regular, (a,), {})


def _cumsum(x: Traced, axis: int) -> Any:
    sums = record_call(moves.cumsum, (x,), {"axis": axis}, [x.shape])[0]
    if x.dtype is FLOAT:
        return sums
    _assume_unrounded(x)
    return _as_integers(sums, dtypes.sum_dtype(x.dtype), x.bound() * x.size)


_REWRITTEN: dict[Op, Callable[..., Any]] = {
    moves.reshape: indexing.reshape,
    moves.transpose: indexing.transpose,
    moves.broadcast: indexing.broadcast,
    moves.take: indexing.take,
    moves.stack: indexing.stack,
    moves.concatenate: indexing.concatenate,
    moves.scatter: indexing.scatter,
    sliding.windows: indexing.slid,
    recurrences.loop: indexing.recurred,
    moves.frozen: lambda x: x,
    moves.cumsum: _cumsum,
    **{op: partial(_reduced, op) for op in graph.REDUCTIONS},
    **{op: partial(_matmul, op) for op in graph.PRODUCTS},
    # Their kernels are written with other ops.
    **{op: op.kernel for op in (reductions.norm, reductions.logsumexp, reductions.softmax)},
    linalg.solve: _solve,
    linalg.inverse_or_nan: _inverse_or_nan,
    linalg.det: lambda a: record_call(linalg.det, (a,), {}, [a.shape[:-2]])[0],
    linalg.det_sign: lambda a: _signed_log_det(a)[0],
    linalg.log_det: lambda a: _signed_log_det(a)[1],
    linalg.is_regular: _is_regular,
}
