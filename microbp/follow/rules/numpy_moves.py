"""NumPy's functions that only move entries. They need no derivative rule: they run on the cells."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib import stride_tricks

from microbp.arrays.dispatch import FUNCTIONS
from microbp.arrays.numpy.shapes import Moves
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


def rule_for(function: Function) -> Function | None:
    """The form for mutable arrays of a rule that `arrays.numpy.shapes` declares."""
    if type(function) is not type(np.sum):
        return None
    return _rule_for(function)


@cache
def _rule_for(function: Function) -> Function | None:
    if not isinstance(moves := FUNCTIONS.get(function), Moves):
        return None
    if function in (np.reshape, np.ravel, np.transpose, np.squeeze):
        return _by_method(function.__name__)
    return _viewing(moves) if moves.on_nodes else _on_cells(moves)


def _on_cells(moves: Moves) -> Function:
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

        return restored(moves.run(cells, _settings, args, kwargs))

    return rule


def _settings(x: Any, is_mask: bool = False) -> Any:
    """Counts, indices and masks, which are plain numbers unless they are traced."""
    if is_mask and is_tracked(x):
        return np.asarray(x != 0)
    return decided(x) if isinstance(x, Operand | tuple) else x


def _viewing(moves: Moves) -> Function:
    """Until an array is written to, its view needs no cells."""
    function, on_cells = moves.function, _on_cells(moves)

    @in_place
    def rule(*args: Any, **kwargs: Any) -> Any:
        if not moves.data and len(args) > 1:  # as for `np.atleast_1d`, each alone
            return tuple(map(rule, args))
        array = as_array(args[0]) if args else None
        if type(array) is not Array or is_tracked(args[1:]):
            return on_cells(*args, **kwargs)
        if not moves.data and function(np.broadcast_to(0, array.shape)).shape == array.shape:
            return array
        if not array._is_untouched():
            return on_cells(*args, **kwargs)
        node = function(array._read(), *args[1:], **kwargs)
        return array._view(node, lambda cells: function(cells, *args[1:], **kwargs))

    return rule


def _by_method(name: str) -> Function:
    """The rule of a function that Array has a method for, which makes cells only if it must."""

    @in_place
    def rule(a: Any, *args: Any, **kwargs: Any) -> Any:
        args += tuple(kwargs.pop(k) for k in ("shape", "newshape", "axes") if k in kwargs)
        if name == "reshape" and len(args) > 1:
            args, kwargs = args[:1], {**kwargs, "order": args[1]}
        return getattr(as_array(a), name)(*args, **kwargs)

    return rule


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
def _einsum(*args: Any, **kwargs: Any) -> Any:
    """With one operand and no sum, NumPy's result is a view."""
    if len(args) == 2 and type(args[0]) is str and not kwargs:
        outline = np.empty(as_array(args[1]).shape, bool)
        if np.may_share_memory(np.einsum(args[0], outline), outline):
            return _on_cells(Moves(partial(np.einsum, args[0])))(args[1])
    return NotImplemented


RULES: dict[Any, Function] = {
    np.real: in_place(lambda val: val.real if _is_number(val) else as_array(val).real),
    np.imag: in_place(lambda val: val.imag if _is_number(val) else as_array(val).imag),
    stride_tricks.as_strided: _on_cells(Moves(stride_tricks.as_strided, "x")),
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
