"""NumPy's functions that only move entries. They need no derivative rule: they run on the cells."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib import stride_tricks

from microbp.engine.op import Operand
from microbp.follow.mutable.array import Array, new_array, on_cells
from microbp.follow.mutable.indices import decided
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import is_tracked, store
from microbp.follow.registry import in_place
from microbp.follow.rules.numpy import as_array
from microbp.follow.runtime.calls import call
from microbp.follow.runtime.flat import Flat
from microbp.follow.state import current_ledger

Function = Callable[..., Any]


def moving(function: Function, *data: int | str) -> Function:
    """The rule of a function whose `data` arguments, by place and by name, are only moved.

    With none given, they are its positional ones.
    """

    @in_place
    def rule(*args: Any, **kwargs: Any) -> Any:
        ledger = current_ledger()
        arrays: list[Array] = []

        def cells(x: Any) -> Any:
            if isinstance(x, list | tuple) and is_tracked(x):
                return type(x)(map(cells, x)) if type(x) is list else tuple(map(cells, x))
            if not is_tracked(x) or type(x := as_array(x)) is not Array:
                return x
            arrays.append(x)
            return x._cells_in(ledger)

        def given(key: int | str, x: Any) -> Any:
            if key in data or (not data and type(key) is int):
                return cells(x)
            return _settings(x, function in (np.compress, np.extract))

        def restored(result: Any) -> Any:
            if isinstance(result, list | tuple):
                return type(result)(map(restored, result))
            if not isinstance(result, np.ndarray):
                return ledger.entry(result)
            for array in arrays:
                if array._cells is result:
                    return array
                if array._cells is not None and np.may_share_memory(result, array._cells):
                    return on_cells(result, array._shared())
            kinds = {array._shared().kind for array in arrays}
            return new_array(result, ledger, kinds.pop() if len(kinds) == 1 else None)

        moved = [given(k, x) for k, x in enumerate(args)]
        return restored(function(*moved, **{k: given(k, x) for k, x in kwargs.items()}))

    return rule


def _settings(x: Any, is_mask: bool = False) -> Any:
    """Counts, indices and masks, which are plain numbers unless they are traced."""
    if is_mask and is_tracked(x):
        return np.asarray(x != 0)
    return decided(x) if isinstance(x, Operand | tuple) else x


def _by_method(name: str) -> Function:
    """The rule of a function that Array has a method for, which makes cells only if it must."""

    @in_place
    def rule(a: Any, *args: Any, **kwargs: Any) -> Any:
        args += tuple(kwargs.pop(k) for k in ("shape", "newshape", "axes") if k in kwargs)
        if name == "reshape" and len(args) > 1:
            args, kwargs = args[:1], {**kwargs, "order": args[1]}
        return getattr(as_array(a), name)(*args, **kwargs)

    return rule


def _viewing(function: Function, name: str) -> Function:
    """The rule of a function that gives a view of one array, and has a rule for nodes."""
    on_cells = moving(function, 0, name)

    @in_place
    def rule(*args: Any, **kwargs: Any) -> Any:
        array = as_array(args[0]) if args else None
        if type(array) is not Array or not array._is_untouched() or is_tracked(args[1:]):
            return on_cells(*args, **kwargs)
        node = function(array._read(), *args[1:], **kwargs)
        return array._view(node, lambda cells: function(cells, *args[1:], **kwargs))

    return rule


def _at_least(function: Function, ndim: int) -> Function:
    def one(x: Any) -> Any:
        array = as_array(x)
        shape = function(np.broadcast_to(0, array.shape)).shape
        return array if array.ndim >= ndim else array.reshape(shape)

    return in_place(lambda *xs: one(xs[0]) if len(xs) == 1 else tuple(map(one, xs)))


def _writing(function: Function, *names: str) -> Function:
    """The rule of a function that copies its last named argument into its first."""

    @in_place
    def rule(*args: Any, **kwargs: Any) -> None:
        given = dict(zip(names, args, strict=False)) | kwargs
        array, values = given[names[0]], as_array(given[names[-1]])
        places = np.full(array.shape, -1)  # for each entry, which of the values it receives
        given |= {names[0]: places, names[-1]: np.arange(values.size).reshape(values.shape)}
        ordered = [_settings(given.pop(name), name == "mask") for name in names]
        function(*ordered, *args[len(names) :], **{k: _settings(x) for k, x in given.items()})
        written = places >= 0
        store(array, written, stand_in(values).ravel()[places[written]])

    return rule


@in_place
def _copyto(dst: Any, src: Any, casting: Any = None, where: Any = True) -> None:
    store(dst, ..., src if where is True else call(np.where, where, src, dst)())


@in_place
def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    marks = np.zeros(a.shape, bool)
    np.fill_diagonal(marks, True, wrap)
    Flat(a)[np.flatnonzero(marks)] = val


@in_place
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    if (
        mode in ("constant", "edge", "wrap", "reflect", "symmetric")
        and "reflect_type" not in kwargs
    ):
        return moving(np.pad, 0, "constant_values")(array, pad_width, mode, **kwargs)
    return NotImplemented


@in_place
def _einsum(*args: Any, **kwargs: Any) -> Any:
    """With one operand and no sum, NumPy's result is a view."""
    if len(args) == 2 and type(args[0]) is str and not kwargs:
        outline = np.empty(as_array(args[1]).shape, bool)
        if np.may_share_memory(np.einsum(args[0], outline), outline):
            return moving(np.einsum, 1)(*args)
    return NotImplemented


_FIRST_ARGUMENT = {
    "a": "swapaxes moveaxis rollaxis take repeat resize",
    "m": "flip flipud fliplr rot90 tril triu",
    "A": "tile",
    "v": "diagflat",
    "arr": "delete take_along_axis",
    "ary": "split array_split hsplit vsplit dsplit",
    "arrays": "block",
    "tup": "dstack column_stack",
    "x": "matrix_transpose unstack",
}

RULES: dict[Any, Function] = {
    **{
        getattr(np, name): moving(getattr(np, name), 0, first)
        for first, names in _FIRST_ARGUMENT.items()
        for name in names.split()
        if hasattr(np, name)
    },
    **{
        getattr(np, name): _by_method(name) for name in ("reshape", "ravel", "transpose", "squeeze")
    },
    np.real: in_place(lambda val: val.real if _is_number(val) else as_array(val).real),
    np.imag: in_place(lambda val: val.imag if _is_number(val) else as_array(val).imag),
    np.expand_dims: _viewing(np.expand_dims, "a"),
    np.broadcast_to: _viewing(np.broadcast_to, "array"),
    np.diagonal: _viewing(np.diagonal, "a"),
    np.diag: _viewing(np.diag, "v"),
    np.atleast_1d: _at_least(np.atleast_1d, 1),
    np.atleast_2d: _at_least(np.atleast_2d, 2),
    np.atleast_3d: _at_least(np.atleast_3d, 3),
    np.broadcast_arrays: moving(np.broadcast_arrays),
    np.meshgrid: moving(np.meshgrid),
    np.append: moving(np.append, 0, 1, "arr", "values"),
    np.insert: moving(np.insert, 0, 2, "arr", "values"),
    np.compress: moving(np.compress, 1, "a"),
    np.extract: moving(np.extract, 1, "arr"),
    np.choose: moving(np.choose, 1, "choices"),
    stride_tricks.sliding_window_view: moving(stride_tricks.sliding_window_view, 0, "x"),
    stride_tricks.as_strided: moving(stride_tricks.as_strided, 0, "x"),
    np.pad: _pad,
    np.einsum: _einsum,
    np.put: _writing(np.put, "a", "ind", "v"),
    np.place: _writing(np.place, "arr", "mask", "vals"),
    np.putmask: _writing(np.putmask, "a", "mask", "values"),
    np.put_along_axis: _writing(np.put_along_axis, "arr", "indices", "values"),
    np.copyto: _copyto,
    np.fill_diagonal: _fill_diagonal,
}


def _is_number(x: Any) -> bool:
    return type(x) is not Array and isinstance(x, Operand) and hasattr(x, "real")
