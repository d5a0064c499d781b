"""A number or an array whose operations are recorded instead of being computed."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from microbp.arrays.convert import unconverted
from microbp.arrays.methods import Indexable
from microbp.compiler.ir.graph import Form
from microbp.compiler.trace import handlers
from microbp.compiler.trace.dtypes import (
    EXACT,
    FLOAT,
    INTEGER,
    MASK,
    PYTHON_INT,
    DType,
    dtype_of,
    exact_range,
)
from microbp.compiler.trace.recorder import Recorder
from microbp.engine import table
from microbp.engine.op import Number, Op, Operand
from microbp.follow.mutable.scalars import OPERATOR_OF
from microbp.ops import elementwise, ranks
from microbp.ops import shape as moves
from microbp.ops.errors import TRACED_TEXT, Assuming, Traits, Uncompilable
from microbp.ops.kinds import Symbolic
from microbp.ops.shape import Shape, shape_of

_INEXACT = "it computes with integers that overflow or pass 2**53"
_RAISING = frozenset([table.divide, table.power, elementwise.remainder, elementwise.floor_divide])
_SMALLEST_NORMAL = float(np.finfo(float).smallest_normal)


def _on_bits(function: Callable[[Any, Any], Any], logical: Any) -> Callable[[Any, Any], Any]:
    """The method for `&`, `|` or `^`. A program has no bits, so integers must give their values."""

    def method(self: "Traced", other: Any) -> Any:
        dtype = getattr(other, "dtype", FLOAT) if isinstance(other, Operand) else dtype_of(other)
        if self.dtype is FLOAT or dtype is FLOAT or self.dtype is dtype is MASK:
            return logical(self, other)
        is_low_bits = type(other) is int and 0 <= other < EXACT and not other & (other + 1)
        if function is operator.and_ and is_low_bits and self.dtype is not MASK:
            return self % (other + 1)
        return function(self.decided(), other.decided() if isinstance(other, Traced) else other)

    return method


class Traced(Indexable, Symbolic, Assuming):
    """A value of a recorder. A program holds only floats; `dtype` is what they stand for."""

    __slots__ = ("dtype", "place", "recorder", "shape")
    _rank = ranks.TRACED

    def __init__(self, recorder: Recorder, place: int, shape: Shape, dtype: DType = FLOAT) -> None:
        self.recorder, self.place, self.shape, self.dtype = recorder, place, shape, dtype

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        recorder, inputs = self.recorder, []
        for x in args:
            fresh = type(x) is Traced and x.recorder is recorder and not recorder.finished
            inputs.append(x if fresh else traced(x, recorder))
        result = recorder.rules(op, inputs, params)
        if op.partials and (noticed := handlers.noticed()):
            _assume_no_error(op, inputs, result, "under" in noticed)
        is_python = recorder.repeats and op in OPERATOR_OF and all(map(_may_be_python, inputs))
        if is_python:
            recorder.python_floats.add(result.place)
        if op in _RAISING and not inputs[1].shape and (is_python or handlers.is_in_try()):
            _assume_python_raises_nothing(op, inputs[1], result)
        return result

    __and__ = __rand__ = _on_bits(operator.and_, Indexable.__and__)
    __or__ = __ror__ = _on_bits(operator.or_, Indexable.__or__)
    __xor__ = __rxor__ = _on_bits(operator.xor, Indexable.__xor__)

    def __lshift__(self, places: Any) -> Any:
        return self * _power_of_two(self, places)

    def __rshift__(self, places: Any) -> Any:
        return self // _power_of_two(self, places)

    def __rlshift__(self, x: Any) -> Any:
        return traced(x, self.recorder) << self

    def __rrshift__(self, x: Any) -> Any:
        return traced(x, self.recorder) >> self

    def __invert__(self) -> Any:
        if self.dtype.kind == "u":
            return ~self.decided()
        return -1 - self if self.dtype.kind == "i" else super().__invert__()

    def made(self, form: Form, inputs: tuple[int, ...], dtype: DType = FLOAT) -> "Traced":
        """The result of an instruction of the same recorder."""
        return Traced(self.recorder, self.recorder.record(form, inputs), form.shape, dtype)

    def seen_as(self, dtype: DType) -> "Traced":
        return self if dtype is self.dtype else Traced(self.recorder, self.place, self.shape, dtype)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        kind = np.dtype(dtype).kind
        if kind == "b":
            return self != 0
        if np.dtype(dtype) == FLOAT or (kind == "f" and self.dtype is MASK):
            return self.seen_as(FLOAT)
        if kind in "iu":
            whole = _truncate(self) + 0.0 if self.dtype is FLOAT else self
            result = whole.seen_as(dtype_of(np.empty(0, dtype)))
            if self.dtype is MASK:
                self.recorder.bounds[self.place] = 1.0
            elif result.dtype is not INTEGER:
                result.assume_exact()
            return result
        raise Uncompilable(f"it converts a computed number to {np.dtype(dtype)}")

    @property
    def is_decidable(self) -> bool:
        """Whether a program can have a guard on it."""
        return not self.recorder.varies(self.place)

    def decided(self) -> Any:
        """The plain values. A guard lets the program be used only where they recur."""
        recorder = traced(self, self.recorder).recorder
        recorder.check_assumptions()
        if recorder.varies(self.place):
            raise Uncompilable(
                "it needs the plain value of a number that differs between the rounds of a loop, "
                "or between the examples of rows="
            )
        value = recorder.value(self.place)
        if self.dtype.kind in "iu" and not np.all(np.abs(value) < EXACT):
            raise Uncompilable(_INEXACT)
        if self.shape:
            axes = tuple(range(self.ndim))
            recorder.guard(
                moves.total(self.seen_as(FLOAT) != value, axes=axes, keepdims=False).place, 0.0
            )
        else:
            recorder.guard(self.place, value)
        return np.asarray(value).astype(self.dtype.type)[()]

    def assume_zero(self) -> None:
        """Leave the call to the plain function unless all entries, none negative, are 0."""
        total = self
        if self.shape:
            form = self.recorder.form(moves.total, (), tuple(range(self.ndim)))
            total = self.made(form, (self.place,))
        self.recorder.assume(total.place)

    def assume_finite(self) -> None:
        self.made(self.recorder.form(table.subtract, self.shape), (self.place,) * 2).assume_zero()

    def depend_on(self, traits: Traits) -> None:
        self.recorder.traits |= traits

    def bound(self) -> float:
        """How large these integers can be, as far as is known."""
        if self.place < 0:
            return float(np.max(np.abs(self.recorder.constants[~self.place]), initial=0.0))
        return 1.0 if self.dtype is MASK else self.recorder.bounds.get(self.place, math.inf)

    def assume_exact(self) -> None:
        """Leave the call to the plain function unless these integers are what NumPy would have."""
        low, high = exact_range(self.dtype)
        x, recorder = self.seen_as(FLOAT), self.recorder
        is_inside = abs(x) <= high if low == -high else (x >= low) & (x <= high)
        total = ~is_inside
        total = moves.total(total, axes=tuple(range(x.ndim)), keepdims=False) if x.shape else total
        if recorder.is_known(total.place) and recorder.value(total.place):
            raise Uncompilable(_INEXACT)
        total.assume_zero()
        recorder.bounds[self.place] = min(self.bound(), max(-low, high))

    def _as_index(self) -> Any:
        if self.dtype is FLOAT and self.size:
            raise TypeError("an index must be integers or a mask, but this one is computed floats")
        return self if self.dtype.kind in "iu" else self.decided()

    def __bool__(self) -> bool:
        return bool((self != 0).decided())

    def __index__(self) -> int:
        if self.dtype is FLOAT:
            raise TypeError("a computed float cannot be interpreted as an integer")
        return operator.index(self.decided().astype(int))

    def __int__(self) -> int:
        return operator.index(self.astype(int))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if self.dtype is FLOAT:
            raise TypeError("a traced number has no plain value")
        return np.asarray(self.decided(), dtype)

    def __hash__(self) -> int:
        """As a key, an integer or a truth must give its value."""
        return id(self) if self.dtype is FLOAT or self.shape else hash(self.decided())

    def __deepcopy__(self, memo: Any) -> "Traced":
        return self

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        self.recorder.has_made_text = True
        return f"{TRACED_TEXT}, shape {self.shape}>" if self.shape else f"{TRACED_TEXT}>"


_truncate = Op("trunc", lambda x: float(np.trunc(x)), native="trunc")


def traced(x: Number, recorder: Recorder) -> Traced:
    """A traced or plain number, or array, as a value of this recorder."""
    if type(x) is not Traced:
        if type(original := unconverted(x)) is float:
            return Traced(recorder, recorder.constant(x), ())
        return Traced(recorder, recorder.constant(x), shape_of(x), dtype_of(original))
    if x.recorder is not recorder or recorder.finished:
        raise TypeError(
            "a traced number was kept after the compiled function that made it had returned; "
            "return it from that function instead of storing it"
        )
    return x


def _power_of_two(x: Traced, places: Any) -> Number:
    """What a shift multiplies or divides by."""
    count = traced(places, x.recorder)
    if FLOAT in (x.dtype, count.dtype):
        raise TypeError("only integers can be shifted")
    (count < 0).assume_zero()
    return 2**places


def _may_be_python(x: Traced) -> bool:
    is_python = x.place < 0 or x.dtype is PYTHON_INT or x.place in x.recorder.python_floats
    return is_python and not x.shape


def _assume_python_raises_nothing(op: Op, right: Traced, result: Traced) -> None:
    """Python's own floats raise ZeroDivisionError or OverflowError, where NumPy's do not."""
    if op is not table.power:
        (right == 0.0).assume_zero()
    elif not result.shape and result.dtype is FLOAT:
        result.assume_finite()


def _assume_no_error(op: Op, inputs: list[Traced], result: Any, under: bool) -> None:
    """Leave it to NumPy wherever `np.errstate` may trap an op."""
    if type(result) is not Traced or result.dtype is not FLOAT or op is table.where:
        return
    result.assume_finite()
    if under and op.elementwise and op not in (table.add, table.subtract):
        with np.errstate(all="ignore"):
            is_lost = abs(result) < _SMALLEST_NORMAL
            for x in inputs:
                is_lost = is_lost & (x != 0.0)
        is_lost.assume_zero()
