"""A number or an array whose operations are written to a tape instead of being computed."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.array_like import Indexable
from microbp.arrays.functions.queries import Query
from microbp.arrays.shape import Shape
from microbp.compiler import lowering, queries
from microbp.compiler.tape import Tape, check_size
from microbp.engine import table
from microbp.engine.op import Number, Op

_ON_MASKS = {table.add: table.logical_or, table.multiply: table.logical_and}  # as in NumPy


class Traced(Indexable):
    """`places` is one value of the tape, or an integer array of them."""

    __slots__ = ("places", "shape", "tape")
    _rank = 1

    def __init__(self, tape: Tape, places: Any) -> None:
        self.tape = tape
        self.shape: Shape = () if type(places) is int else places.shape
        self.places = places if self.shape else int(places)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        tape = self.tape
        inputs = tuple([places_of(arg, tape) for arg in args])
        if op.elementwise:
            if np.ndarray in map(type, inputs):
                if op in _ON_MASKS and all(Traced(tape, x).is_condition() for x in inputs):
                    op = _ON_MASKS[op]
                return Traced(tape, lowering.elementwise(tape, op, *inputs))
            return Traced(tape, tape.record(op, inputs))
        if op in lowering.ON_PLACES:
            return Traced(tape, lowering.ON_PLACES[op](tape, *inputs, **params))
        if op in lowering.REWRITTEN:
            return lowering.REWRITTEN[op](*(Traced(tape, x) for x in inputs), **params)
        if isinstance(op, Query) and op.function in queries.REWRITTEN:
            return queries.REWRITTEN[op.function](*args, *params["more"], **params["keywords"])
        raise TypeError(
            f"the compiler cannot lower {op.name}; run this function without bp.compile"
        )

    def is_condition(self) -> bool:
        places = np.ravel(self.places).tolist()
        return bool(places) and all(map(self.tape.is_condition, places))

    def decided(self) -> Any:
        """This condition as plain booleans, with a guard on each."""
        truths = map(self.tape.decide, np.ravel((self != 0).places).tolist())
        return np.fromiter(truths, bool).reshape(self.shape)

    def _as_index(self) -> Any:
        if 0 in self.shape or self.is_condition():
            return self.decided()
        raise TypeError(
            "in compiled code an index cannot be an example's data or a computed number. "
            "To pick entry k of x, use bp.sum(bp.where(np.arange(len(x)) == k, x, 0))."
        )

    def __bool__(self) -> bool:
        return bool(self.decided())

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError("a traced number has no plain value")

    def __deepcopy__(self, memo: Any) -> "Traced":
        return self

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"<traced, shape {self.shape}>" if self.shape else "<traced>"


def places_of(x: Number, tape: Tape) -> Any:
    """Where a traced or plain number, or array, stands on the tape."""
    if type(x) is Traced:
        if x.tape is not tape or tape.finished:
            raise TypeError(
                "a traced number was kept after the compiled function that made it had returned; "
                "return it from that function instead of storing it"
            )
        return x.places
    if not isinstance(x, np.ndarray):
        return tape.constant(x)
    check_size(x.size)
    places = np.fromiter(map(tape.constant, x.ravel().tolist()), np.int64, x.size)
    return places.reshape(x.shape) if x.shape else int(places[0])
