"""Functions that only move, repeat or drop entries.

Most need no rule of their own. NumPy runs them on the entries' places, and the result says where
each entry comes from.
"""

from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.convert import axes_of, numeric
from microbp.arrays.numpy import shapes
from microbp.arrays.numpy.registry import FUNCTIONS, MOVING, Function, named, rule, rules
from microbp.arrays.refusal import NoRule
from microbp.arrays.shape import shape_of
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves


class _Places:
    """Numbers the entries of some arrays from 1. Place 0 holds the zeros that NumPy fills in."""

    def __init__(self) -> None:
        self._parts: list[Number] = [np.zeros(1)]
        self._count = 1

    def of(self, x: Any) -> Any:
        x = numeric(x)
        self._parts.append(shapes.ravel(x))
        start, self._count = self._count, self._count + self._parts[-1].shape[0]
        return np.arange(start, self._count).reshape(shape_of(x))

    def of_each(self, arrays: Any) -> Any:
        return [self.of(x) for x in arrays]

    def of_blocks(self, x: Any) -> Any:
        return list(map(self.of_blocks, x)) if isinstance(x, list) else self.of(x)

    def read(self, places: Any) -> Any:
        entries = shapes.concatenate(self._parts)
        if isinstance(places, list | tuple):
            return type(places)(moves.take(entries, index=(np.array(p),)) for p in places)
        return moves.take(entries, index=(np.array(places),))


def _as_index(x: Any) -> Any:
    return np.asarray(x._as_index()) if isinstance(x, Operand) else x  # type: ignore[attr-defined]


def _moved(function: Function, kinds: tuple[Function, ...], /, *args: Any, **options: Any) -> Any:
    """`kinds` says how to number each leading argument. The others are positions and counts."""
    places = _Places()
    kinds = kinds or (_Places.of,) * len(args)
    given = [kind(places, x) for kind, x in zip(kinds, args, strict=False)]
    rest = map(_as_index, args[len(kinds) :])
    if np.dtype(options.pop("dtype", None)) != np.float64:
        raise NoRule(f"numpy.{function.__name__} with dtype=")
    return places.read(function(*given, *rest, **{k: _as_index(x) for k, x in options.items()}))


def _position(places: _Places, x: Any) -> Any:
    return _as_index(x)


def _condition(places: _Places, x: Any) -> Any:
    return _as_index(numeric(x) != 0)


_BY_PLACES: dict[str, tuple[Function, ...]] = {
    """flip fliplr flipud rot90 roll tile repeat take take_along_axis delete resize triu tril
    diagflat split array_split hsplit vsplit dsplit unstack fft.fftshift fft.ifftshift
    lib.stride_tricks.sliding_window_view""": (_Places.of,),
    "append": (_Places.of, _Places.of),
    "insert": (_Places.of, _position, _Places.of),
    "compress extract": (_condition, _Places.of),
    "choose": (_position, _Places.of_each),
    "column_stack dstack": (_Places.of_each,),
    "block": (_Places.of_blocks,),
    "meshgrid broadcast_arrays": (),
}
for _names, _kinds in _BY_PLACES.items():
    FUNCTIONS.update((f, partial(_moved, f, _kinds)) for f in named(_names))
    MOVING.update(named(_names))


def _transposed(function: Function, x: Any, /, *args: Any, **options: Any) -> Number:
    """The order of the axes is read from an empty array whose axes have the lengths 0, 1, 2…"""
    x = numeric(x)
    marked = np.empty(axes_of(x, None))
    return moves.transpose(x, axes=function(marked, *args, **options).shape)


def _at_least(function: Function, /, *arrays: Any) -> Any:
    results = [shapes.reshape(x, function(shapes.outline(x)).shape) for x in map(numeric, arrays)]
    return results[0] if len(results) == 1 else tuple(results)


def _concatenate(
    arrays: Any, axis: int | None = 0, out: None = None, *, casting: Any = None
) -> Number:
    return shapes.concatenate(arrays, axis)


@rule("pad")
def _pad(
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    constant_values: Any = 0,
    reflect_type: str = "even",
) -> Number:
    places = _Places()
    if mode == "constant":
        filler = places.of(constant_values)
        return places.read(np.pad(places.of(x), pad_width, constant_values=filler))
    if mode not in ("edge", "wrap", "reflect", "symmetric") or reflect_type != "even":
        raise NoRule(f"numpy.pad with mode={mode!r} and reflect_type={reflect_type!r}")
    return places.read(np.pad(places.of(x), pad_width, mode))  # type: ignore[call-overload]


for _function in named("swapaxes moveaxis rollaxis matrix_transpose linalg.matrix_transpose"):
    FUNCTIONS[_function] = partial(_transposed, _function)
    MOVING.add(_function)
for _function in named("atleast_1d atleast_2d atleast_3d"):
    FUNCTIONS[_function] = partial(_at_least, _function)
    MOVING.add(_function)
_BY_SHAPES: dict[str, Function] = {
    "transpose": shapes.transpose,
    "reshape": shapes.reshape,
    "ravel": shapes.ravel,
    "squeeze": shapes.squeeze,
    "expand_dims": shapes.expand_dims,
    "broadcast_to": shapes.broadcast_to,
    "concatenate": _concatenate,
    "stack": shapes.stack,
    "hstack": shapes.hstack,
    "vstack": shapes.vstack,
    "diag": shapes.diag,
    "diagonal": shapes.diagonal,
    "linalg.diagonal": lambda x, offset=0: shapes.diagonal(x, offset, -2, -1),
}
rules(_BY_SHAPES)
MOVING.update(named(" ".join(_BY_SHAPES)))
