"""Functions that rearrange, join or pick entries."""

import inspect
import operator
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from microbp.arrays.cells import Ledger, moved
from microbp.arrays.convert import Axis, axes_of, holds_operand, numeric, stacked
from microbp.arrays.numpy.registry import Function, Rules, named
from microbp.engine import table
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves
from microbp.ops.errors import NoRule
from microbp.ops.shape import Shape, shape_of

RULES = Rules()


def outline(x: Number) -> Any:
    """An array of x's shape that takes no memory, on which NumPy can work out or check a shape."""
    return np.broadcast_to(0.0, shape_of(x))


def _as_shape(shape: int | Sequence[int]) -> Shape:
    return tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))


def transpose(x: Any, axes: Sequence[int] | None = None) -> Any:
    """x with its axes reversed, or put in the given order.

    >>> bp.transpose([[1, 2, 3]]).shape
    (3, 1)
    """
    x = numeric(x)
    return moves.transpose(x, axes=axes_of(x, None)[::-1] if axes is None else axes_of(x, axes))


def reshape(x: Any, shape: int | Sequence[int], order: str = "C") -> Any:
    """The same entries in another shape, read by rows ("C") or by columns ("F").

    >>> bp.reshape([1, 2, 3, 4], (2, -1), order="F")
    array([[1., 3.],
           [2., 4.]])
    """
    x, order = numeric(x), (order or "C").upper()
    if order in "AK" and sum(n > 1 for n in shape_of(x)) < 2:  # there is one layout
        order = "C"
    if order == "F":
        return transpose(reshape(transpose(x), _as_shape(shape)[::-1]))
    if order != "C":
        raise ValueError(f"order must be 'C' or 'F', not {order!r}: nodes have no memory layout")
    return moves.reshape(x, shape=_as_shape(shape))


def ravel(x: Any, order: str = "C") -> Any:
    """All entries along one axis.

    >>> bp.ravel([[1, 2], [3, 4]])
    array([1., 2., 3., 4.])
    """
    return reshape(x, -1, order)


def squeeze(x: Any, axis: Axis = None) -> Any:
    """x without its axes of length 1, or without the ones named.

    >>> bp.squeeze([[1, 2]])
    array([1., 2.])
    """
    x = numeric(x)
    return reshape(x, outline(x).squeeze(None if axis is None else axes_of(x, axis)).shape)


def expand_dims(x: Any, axis: int | Sequence[int]) -> Any:
    """x with new axes of length 1.

    >>> bp.expand_dims([1, 2], -1).shape
    (2, 1)
    """
    x = numeric(x)
    return reshape(x, np.expand_dims(outline(x), axis).shape)


def broadcast_to(x: Any, shape: int | Sequence[int]) -> Any:
    """x, repeated to fill a shape.

    >>> bp.broadcast_to(2, (3,))
    array([2., 2., 2.])
    """
    x = numeric(x)
    return moves.broadcast(x, shape=np.broadcast_to(outline(x), shape).shape)


def _parts(arrays: Iterable[Any]) -> list[Number]:
    parts = [numeric(part) for part in arrays]
    if not parts:
        raise ValueError("there must be at least one array to join")
    return parts


def _with_axes(parts: list[Number], ndim: int) -> list[Number]:
    return [moves.reshaped(x, (1,) * (ndim - len(shape_of(x))) + shape_of(x)) for x in parts]


def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> Any:
    """Join arrays along an axis that they have. With None, they are flattened first.

    >>> bp.concatenate([[1, 2], [3]])
    array([1., 2., 3.])
    """
    parts = _parts(arrays)
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    ranks = {len(shape_of(part)) for part in parts}
    if len(ranks) > 1 or 0 in ranks:
        raise ValueError(
            "concatenate needs arrays with equally many axes, and at least one, but got arrays "
            f"with {' and '.join(map(str, sorted(ranks)))}; hstack and stack take single numbers"
        )
    (axis,) = axes_of(parts[0], axis)
    bounds = (0, *accumulate(shape_of(part)[axis] for part in parts))
    return moves.concatenate(*parts, axis=axis, bounds=bounds)


def stack(arrays: Iterable[Any], axis: int = 0) -> Any:
    """Join numbers or arrays of one shape along a new axis.

    >>> bp.stack([bp.Value(1), 2]).data
    array([1., 2.])
    """
    parts = _parts(arrays)
    return stacked(parts, *axes_of(outline(parts[0])[None], axis))


def hstack(arrays: Iterable[Any]) -> Any:
    """Join side by side: numbers and vectors end to end, matrices along their columns.

    >>> bp.hstack([1, [2, 3]])
    array([1., 2., 3.])
    """
    parts = _with_axes(_parts(arrays), 1)
    return concatenate(parts, 0 if len(shape_of(parts[0])) == 1 else 1)


def vstack(arrays: Iterable[Any]) -> Any:
    """Join one above the other, with vectors as rows.

    >>> bp.vstack([[1, 2], [3, 4]]).shape
    (2, 2)
    """
    return concatenate(_with_axes(_parts(arrays), 2))


# The rest are reached through NumPy's functions of the same name.


def diff(x: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    x = numeric(x)
    if n < 0:
        raise ValueError(f"the order of diff must not be negative, but is {n}")
    (axis,) = axes_of(x, axis)
    if n and (prepend is not None or append is not None):
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [numeric(part) for part in (prepend, x, append) if part is not None]
        x = concatenate([p if shape_of(p) else broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        later = moves.take(x, index=moves.along(axis, slice(1, None)))
        x = table.subtract(later, moves.take(x, index=moves.along(axis, slice(-1))))
    return x


def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    x = numeric(x)
    pair = axes_of(x, (axis1, axis2))
    x = transpose(x, (*(k for k in axes_of(x, None) if k not in pair), *pair))
    steps = np.arange(outline(x).diagonal(offset, -2, -1).shape[-1])
    return moves.take(x, index=(..., steps + max(-offset, 0), steps + max(offset, 0)))


def diag(x: Any, k: int = 0) -> Any:
    x = numeric(x)
    if len(shape_of(x)) == 2:
        return diagonal(x, k)
    if len(shape_of(x)) != 1:
        raise ValueError(f"diag needs a vector or a matrix, but got shape {shape_of(x)}")
    steps, side = np.arange(x.shape[0]), x.shape[0] + abs(k)
    return moves.scatter(x, indices=[(steps + max(-k, 0), steps + max(k, 0))], shape=(side, side))


def _transposed(function: Function, x: Any, /, *args: Any, **options: Any) -> Number:
    """The order of the axes is read from an empty array whose axes have the lengths 0, 1, 2…"""
    x = numeric(x)
    marked = np.empty(axes_of(x, None))
    return moves.transpose(x, axes=function(marked, *args, **options).shape)


def _concatenate(
    arrays: Any, axis: int | None = 0, out: None = None, *, casting: Any = None
) -> Number:
    return concatenate(arrays, axis)


def _at_least(function: Function, /, *arrays: Any) -> Any:
    results = [moves.reshaped(x, function(outline(x)).shape) for x in map(numeric, arrays)]
    return results[0] if len(results) == 1 else tuple(results)


@RULES.of("pad")
def _pad(
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    constant_values: Any = 0,
    reflect_type: str = "even",
) -> Number:
    if mode == "constant":
        return moved(lambda x, y: np.pad(x, pad_width, constant_values=y), x, constant_values)
    if mode not in ("edge", "wrap", "reflect", "symmetric") or reflect_type != "even":
        raise NoRule(f"numpy.pad with mode={mode!r} and reflect_type={reflect_type!r}")
    return moved(partial(np.pad, pad_width=pad_width, mode=mode), x)


class Moves:
    """The rule of a function that only moves, repeats or drops entries: NumPy runs it on cells.

    `data` names the parameters that hold the entries; with none named, all positional ones do. The
    others are counts, positions and masks. `on_nodes` is a quicker rule for immutable operands.
    """

    def __init__(self, function: Function, *data: str, on_nodes: Function | None = None) -> None:
        self.function, self.data, self.on_nodes = function, data, on_nodes

    @cached_property
    def _names(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def run(self, cells: Function, setting: Function, args: Sequence[Any], options: Any) -> Any:
        """Call the function, with its arguments converted by one or the other."""

        def given(name: str, x: Any) -> Any:
            if name in self.data:
                return cells(x)
            return setting(numeric(x) != 0 if name == "condition" and holds_operand([x]) else x)

        keywords = {name: given(name, x) for name, x in options.items()}
        if not self.data:
            return self.function(*map(cells, args), **keywords)
        return self.function(*map(given, self._names, args), *args[len(self._names) :], **keywords)

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        ledger = Ledger()

        def cells(x: Any) -> Any:
            if isinstance(x, list | tuple) and holds_operand(x):
                return type(x)(map(cells, x))
            return ledger.cells_of(numeric(x))

        return ledger.read(self.run(cells, _plain_index, args, options))


def _plain_index(x: Any) -> Any:
    return np.asarray(moves.as_index(x)) if isinstance(x, Operand) else x


# Each function that only moves entries, under the parameters that hold them.
_MOVED = {
    "a": "roll repeat take resize compress",
    "m": "flip fliplr flipud rot90 triu tril",
    "x": "unstack fft.fftshift fft.ifftshift lib.stride_tricks.sliding_window_view",
    "A": "tile",
    "v": "diagflat",
    "arr": "delete extract take_along_axis",
    "arr values": "append insert",
    "ary": "split array_split hsplit vsplit dsplit",
    "arrays": "block",
    "choices": "choose",
    "tup": "column_stack dstack",
    "": "meshgrid broadcast_arrays",
}
for _data, _names in _MOVED.items():
    for _function in named(_names):
        RULES.enter(_function, Moves(_function, *_data.split()))

for _names, _data, _rule in [
    ("swapaxes moveaxis rollaxis", "a", _transposed),
    ("matrix_transpose linalg.matrix_transpose", "x", _transposed),
    ("atleast_1d atleast_2d atleast_3d", "", _at_least),
]:
    for _function in named(_names):
        RULES.enter(_function, Moves(_function, *_data.split(), on_nodes=partial(_rule, _function)))

RULES.add(
    {
        "transpose": Moves(np.transpose, "a", on_nodes=transpose),
        "reshape": Moves(np.reshape, "a", on_nodes=reshape),
        "ravel": Moves(np.ravel, "a", on_nodes=ravel),
        "squeeze": Moves(np.squeeze, "a", on_nodes=squeeze),
        "expand_dims": Moves(np.expand_dims, "a", on_nodes=expand_dims),
        "broadcast_to": Moves(np.broadcast_to, "array", on_nodes=broadcast_to),
        "diag": Moves(np.diag, "v", on_nodes=diag),
        "diagonal": Moves(np.diagonal, "a", on_nodes=diagonal),
        "linalg.diagonal": Moves(
            np.linalg.diagonal, "x", on_nodes=lambda x, offset=0: diagonal(x, offset, -2, -1)
        ),
        "concatenate": _concatenate,
        "stack": stack,
        "hstack": hstack,
        "vstack": vstack,
    }
)
