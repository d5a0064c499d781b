"""Rules for NumPy's functions that make or convert arrays."""

import math
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from microbp.arrays.dispatch import FUNCTIONS
from microbp.arrays.numpy.queries import OfLayout
from microbp.engine.node import Node
from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import is_tracked, joined, live, plain, store
from microbp.follow.registry import in_place, prepares, without_gradient
from microbp.follow.rules.python import setting_errstate
from microbp.follow.rules.text import saving, to_text
from microbp.follow.runtime.calls import call
from microbp.follow.runtime.flat import Flat
from microbp.follow.runtime.items import each, item
from microbp.ops.shape import shape_of
from microbp.ops.steps import value_of

Function = Callable[..., Any]


_COPY_MODES = {"ALWAYS": True, "IF_NEEDED": None, "NEVER": False}


def as_array(x: Any) -> Any:
    """Anything that NumPy would make an array of, as an Array or a plain array."""
    x = stand_in(x)
    if type(x) is Array:
        return x
    if isinstance(x, Flat):
        return x[:]
    if not isinstance(x, Operand | np.ndarray | np.generic) and hasattr(x, "__array__"):
        return call(x.__array__)()
    x = joined(x)
    return Array(x) if isinstance(x, Operand) else np.asarray(x)


def array_of(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = None,
    ndmin: int = 0,
    **options: Any,
) -> Any:
    is_objects = dtype is not None and np.dtype(dtype) == np.dtype("O")
    if is_objects and type(object) is not Array:
        return np.array(_as_lists(live(object)), dtype, ndmin=ndmin)
    array, copy = as_array(object), _COPY_MODES.get(getattr(copy, "name", ""), copy)
    if type(array) is not Array:
        return np.array(array, dtype, copy=copy, order=order, ndmin=ndmin, **options)
    is_given = stand_in(object) is array
    if dtype is not None and array.dtype != dtype:
        array = array.astype(dtype)
    elif (copy and is_given) or (order in ("C", "F") and not _is_laid_out(array, order)):
        array = array.copy(order or "K")
    if array.ndim < ndmin:
        return array[(None,) * (ndmin - array.ndim) + (...,)]
    return object if array is stand_in(object) else array


def _is_laid_out(array: Any, order: str) -> bool:
    return (array.ndim < 2 and array._memory is None) or bool(array.flags[f"{order}_CONTIGUOUS"])


def _as_lists(x: Any) -> Any:
    if type(x) is Array:
        return x.tolist()
    return list(map(_as_lists, x)) if isinstance(x, list | tuple) and is_tracked(x) else x


def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, **_: Any) -> Any:
    return array_of(a, dtype, copy=copy, order=order)


def _in_order(order: str) -> Function:
    return lambda a, dtype=None, **_: array_of(a, dtype, copy=None, order=order, ndmin=1)


def _scalar_type(kind: Any) -> Function:
    def rule(x: Any) -> Any:
        array = array_of(x, kind, copy=None)
        return array if array.shape else item(array, ())

    return rule


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", **_: Any) -> Any:
    fill = array_of(fill_value, dtype, copy=None)
    return call(np.broadcast_to, fill, shape)().copy(order)


@prepares
def _fromiter(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    def rule(iter: Any, dtype: Any, count: int = -1, **_: Any) -> Any:
        items = each(iter)
        parts = list(items) if count < 0 else [x for _, x in zip(range(count), items, strict=False)]
        return array_of(parts, dtype) if is_tracked(parts) else np.fromiter(parts, dtype, count)

    return partial(rule, *args, **kwargs)


def _arange(
    *args: Any, dtype: Any = None, device: Any = None, like: Any = None, **named: Any
) -> Any:
    if len(args) > 3:
        args, dtype = args[:3], args[3]
    if named:
        is_stop_first = len(args) == 1 and "stop" not in named
        given = dict(zip(("stop",) if is_stop_first else ("start", "stop"), args, strict=False))
        given |= {name: x for name, x in named.items() if x is not None}
        args = given.get("start", 0), given["stop"], given.get("step", 1)
    if np.dtype(dtype).kind in "iu":
        return without_gradient(np.arange)(*args, dtype=dtype)
    start, _, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    count = int(without_gradient(lambda *args: len(np.arange(*args)))(*args))
    return start + step * np.arange(count, dtype=float)


class _Converter:
    """NumPy's compiled `_array_converter`, with which its functions take in their arguments."""

    def __init__(self, *parts: Any) -> None:
        self._parts, self._arrays = parts, list(map(as_array, parts))
        self.scalar_input = tuple(
            not x.ndim and not isinstance(stand_in(part), Array | np.ndarray)
            for part, x in zip(parts, self._arrays, strict=True)
        )

    def __getitem__(self, k: int) -> Any:
        return self._arrays[k]

    def as_arrays(self, **options: Any) -> tuple[Any, ...]:
        return tuple(self._arrays)

    def result_type(self, extra_dtype: Any = None, ensure_inexact: bool = False) -> Any:
        kinds = [x.dtype for x in self._arrays] + ([] if extra_dtype is None else [extra_dtype])
        return np.result_type(*kinds, *([1.0] if ensure_inexact else []))

    @in_place
    def wrap(self, array: Any, to_scalar: bool | None = None) -> Any:
        is_single = all(self.scalar_input) if to_scalar is None else to_scalar
        return item(array, ()) if is_single and not shape_of(array) else array


def _broadcast(*parts: Any) -> Any:
    """`np.broadcast`, for those who ask it about the shape."""
    shape = np.broadcast_shapes(*(as_array(x).shape for x in parts))
    return SimpleNamespace(shape=shape, size=math.prod(shape), ndim=len(shape), nd=len(shape))


def _isscalar(element: Any) -> bool:
    return type(element) is not Array and isinstance(element, Operand) and not shape_of(element)


def _with_each(change: Function, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(change, args), **{key: change(x) for key, x in kwargs.items()})


def _outline(x: Any) -> Any:
    """A plain array with the shape, type and memory order of a tracked one."""
    if not is_tracked(x) or type(x := as_array(x)) is not Array:
        return x
    if x._node is None:
        return np.empty_like(x._cells, x.dtype)
    numbers = value_of(x._node) if isinstance(x._node, Node) else None
    return numbers if type(numbers) is np.ndarray else np.empty(x.shape, x.dtype)


def _full_like(a: Any, fill_value: Any, *args: Any, **kwargs: Any) -> Any:
    array = np.empty_like(_outline(a), *args, **kwargs)
    store(array, ..., fill_value)
    return array


def rule_for(function: Any) -> Function | None:
    """A function that looks only at shapes and types need not gather an array's numbers."""
    rule = FUNCTIONS.get(function) if type(function) is type(np.sum) else None
    return _of_outlines(rule) if isinstance(rule, OfLayout) else None


@cache
def _of_outlines(rule: OfLayout) -> Function:
    return in_place(partial(_with_each, _outline, rule.function))


def _on_cells(function: Function) -> Function:
    def cells(x: Any) -> Any:
        x = stand_in(x)
        return x._own_cells() if type(x) is Array else plain(x)

    return partial(_with_each, cells, function)


_SCALAR_TYPES = {np.dtype(code).type for code in np.typecodes["AllInteger"] + "?fdgD"}
_IN_PLACE: dict[Any, Function] = {
    np.array: array_of,
    np.asarray: _asarray,
    np.asanyarray: _asarray,
    np.ascontiguousarray: _in_order("C"),
    np.asfortranarray: _in_order("F"),
    np.copy: lambda a, order="K", subok=False: array_of(a, order=order),
    np._core._multiarray_umath._array_converter: _Converter,  # type: ignore[attr-defined]
    np.full: _full,
    np.broadcast: _broadcast,
    np.isscalar: _isscalar,
    np.arange: _arange,
    np.iterable: lambda y: bool(shape_of(y)) if isinstance(y, Operand) else np.iterable(y),
    np.full_like: _full_like,
    np.finfo: lambda dtype: np.finfo(_outline(dtype).dtype),
    **{kind: _scalar_type(kind) for kind in _SCALAR_TYPES},
    **{f: _on_cells(f) for f in (np.shares_memory, np.may_share_memory)},
}

RULES: dict[Any, Function] = {
    **{function: in_place(rule) for function, rule in _IN_PLACE.items()},
    np.fromiter: _fromiter,
    **dict.fromkeys((np.array2string, np.array_str, np.array_repr), to_text),
    **dict.fromkeys((np.save, np.savez, np.savez_compressed, np.savetxt), saving(0)),
    **dict.fromkeys((np.format_float_positional, np.format_float_scientific), to_text),
    np.seterr: setting_errstate,
}
