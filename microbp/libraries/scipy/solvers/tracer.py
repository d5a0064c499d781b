"""Trace a solver's callback, so that one call of it can stand for many.

A tracer is the value inside a node. The nodes record the arithmetic; the tracers add what nodes do
not keep: the conditions, and each place where Python chose a path by one.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.arrays.methods import Indexable
from microbp.engine.op import Number, Op, Operand
from microbp.libraries.scipy.lookup import rows
from microbp.ops import ranks
from microbp.ops.array_op import ArrayOp
from microbp.ops.errors import Uncompilable
from microbp.ops.kinds import Replayed
from microbp.ops.shape import shape_of

_next_serial = itertools.count().__next__
_cast = ArrayOp("astype", lambda x, dtype: np.asarray(x).astype(dtype))
BRANCHES = "a solver's callback chooses its path by the numbers that it is given"


class Trace:
    """One call of a callback on tracers, with the branches that it took."""

    def __init__(self) -> None:
        self.serial = _next_serial()
        self.choices: list[tuple[Tracer, Number]] = []  # each with the value that it had
        self.is_over = False


class Tracer(Indexable, Replayed):
    """`value`, which is `op(*args, **params)`, or else one of the callback's variables."""

    __slots__ = ("args", "op", "owner", "params", "shape", "value")
    _rank = ranks.SOLVER_TRACER

    def __init__(
        self,
        trace: Trace,
        value: Number,
        op: Op | None = None,
        args: Sequence[Number] = (),
        **params: Any,
    ) -> None:
        self.owner, self.value, self.shape = trace, value, shape_of(value)
        self.op, self.args, self.params = op, args, params
        self.asked_of = args

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        traces = [x.owner for x in args if type(x) is Tracer]
        if any(trace.is_over for trace in traces):
            raise TypeError("a solver's callback keeps a number from one call for later use")
        trace = max(traces, key=lambda trace: trace.serial)  # solvers may nest
        value = op(*(x.value if is_own(x, trace) else x for x in args), **params)
        if isinstance(value, tuple):
            raise TypeError(f"{op.name} cannot be replayed")
        tracer = Tracer(trace, value, op, [x.copy() if type(x) is np.ndarray else x for x in args])
        tracer.params = params
        return tracer

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = getattr(self.value, "dtype", None) or np.dtype(type(self.value))
        return dtype

    def decided(self) -> Any:
        """The plain value, on which the path depends from here on."""
        if isinstance(self.value, Operand):
            raise Uncompilable(BRANCHES)
        self.owner.choices.append((self, self.value))
        return self.value

    def _as_index(self) -> Any:
        if self.dtype.kind == "f":
            raise TypeError("only integers and masks can be an index")
        return np.array(self.decided()) if self.shape else self.decided()

    def picked_from(self, table: Number) -> Number:
        """`table[self]` for real numbers, with no path of its own for each value of the index."""
        return (
            table[self]
            if hasattr(table, "dtype") and table.dtype.kind == "c"
            else rows(table, self)
        )

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Number:
        return _cast(self, dtype=np.dtype(dtype).str)

    def __bool__(self) -> bool:
        return bool((self if self.dtype == bool else self != 0).decided())

    def __int__(self) -> int:
        return int((np.trunc(self) if self.dtype.kind == "f" else self).decided())  # type: ignore[union-attr]

    def __index__(self) -> int:
        return int(self._as_index())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self._as_index(), dtype)

    def __deepcopy__(self, memo: Any) -> "Tracer":
        return self

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __repr__(self) -> str:
        return repr(self.value)


def is_own(x: Number, trace: Trace | None) -> bool:
    return type(x) is Tracer and x.owner is trace
