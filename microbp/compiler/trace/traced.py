"""A number or an array whose operations are recorded instead of being computed."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.arrays.methods import Indexable
from microbp.compiler.ir.graph import Form
from microbp.compiler.trace.recorder import Recorder
from microbp.engine.op import Number, Op
from microbp.ops import ranks
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import Shape, shape_of

FLOAT, INTEGER, MASK = np.dtype(float), np.dtype(int), np.dtype(bool)


class Traced(Indexable):
    """A value of a recorder. A program holds only floats; `dtype` is what they stand for."""

    __slots__ = ("dtype", "place", "recorder", "shape")
    _rank = ranks.TRACED

    def __init__(
        self, recorder: Recorder, place: int, shape: Shape, dtype: np.dtype[Any] = FLOAT
    ) -> None:
        self.recorder, self.place, self.shape, self.dtype = recorder, place, shape, dtype

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        recorder, inputs = self.recorder, []
        for x in args:
            fresh = type(x) is Traced and x.recorder is recorder and not recorder.finished
            inputs.append(x if fresh else traced(x, recorder))
        return recorder.rules(op, inputs, params)

    def made(self, form: Form, inputs: tuple[int, ...], dtype: np.dtype[Any] = FLOAT) -> "Traced":
        """The result of an instruction of the same recorder."""
        return Traced(self.recorder, self.recorder.record(form, inputs), form.shape, dtype)

    def seen_as(self, dtype: np.dtype[Any]) -> "Traced":
        return self if dtype is self.dtype else Traced(self.recorder, self.place, self.shape, dtype)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        kind = np.dtype(dtype).kind
        if kind == "b":
            return self != 0
        if np.dtype(dtype) == FLOAT or (kind == "f" and self.dtype is MASK):
            return self.seen_as(FLOAT)
        if kind in "iu" and self.dtype is MASK:
            return self.seen_as(INTEGER)
        if np.dtype(dtype) == INTEGER:
            return _truncate(self).seen_as(INTEGER)
        raise Uncompilable(f"it converts a computed number to {np.dtype(dtype)}")

    @property
    def is_decidable(self) -> bool:
        """Whether a program can have a guard on it."""
        return not self.recorder.varies(self.place)

    def decided(self) -> Any:
        """A mask or integers as plain values. The program will be used only where they recur."""
        recorder = traced(self, self.recorder).recorder
        if recorder.varies(self.place):
            raise Uncompilable(
                "an `if`, `while` or mask depends on an example's data under rows=, or on the "
                "state of bp.scan, where one program serves them all; use bp.where or bp.maximum"
            )
        value = recorder.value(self.place)
        if self.shape:
            axes = tuple(range(self.ndim))
            recorder.guard(moves.total(self != value, axes=axes, keepdims=False).place, 0.0)
        else:
            recorder.guard(self.place, value)
        return np.asarray(value).astype(self.dtype)

    def _as_index(self) -> Any:
        if self.dtype is FLOAT and self.size:
            raise TypeError("an index must be integers or a mask, but this one is computed floats")
        return self if self.dtype is INTEGER else self.decided()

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

    def __deepcopy__(self, memo: Any) -> "Traced":
        return self

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"<traced, shape {self.shape}>" if self.shape else "<traced>"


_truncate = Op("trunc", lambda x: float(np.trunc(x)))


def traced(x: Number, recorder: Recorder) -> Traced:
    """A traced or plain number, or array, as a value of this recorder."""
    if type(x) is float:
        return Traced(recorder, recorder.constant(x), ())
    if type(x) is not Traced:
        return Traced(recorder, recorder.constant(x), shape_of(x), dtype_of(x))
    if x.recorder is not recorder or recorder.finished:
        raise TypeError(
            "a traced number was kept after the compiled function that made it had returned; "
            "return it from that function instead of storing it"
        )
    return x


def dtype_of(x: Any) -> np.dtype[Any]:
    return {"b": MASK, "i": INTEGER, "u": INTEGER}.get(np.asarray(x).dtype.kind, FLOAT)
