"""Rules for NumPy's functions that make or convert arrays, and for the methods of plain arrays."""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.engine.op import Operand
from microbp.follow import numpy_calls
from microbp.follow.array import Array
from microbp.follow.calls import Args, Keywords, Thunk, call, compiled, following
from microbp.follow.flat import Flat
from microbp.follow.items import each, item
from microbp.follow.refusal import refusal
from microbp.follow.rules import in_place, prepares, solver, without_gradient
from microbp.follow.rules.builtins import showing
from microbp.follow.shadows import stand_in, writable
from microbp.follow.tracked import is_tracked, joined, live, plain, reaches, store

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


def _array(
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
    return _array(a, dtype, copy=copy, order=order)


def _in_order(order: str) -> Function:
    return lambda a, dtype=None, **_: _array(a, dtype, copy=None, order=order, ndmin=1)


def _scalar_type(kind: Any) -> Function:
    def rule(x: Any) -> Any:
        array = _array(x, kind, copy=None)
        return array if array.shape else item(array, ())

    return rule


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", **_: Any) -> Any:
    fill = _array(fill_value, dtype, copy=None)
    return call(np.broadcast_to, fill, shape)().copy(order)


def _like(function: Function) -> Function:
    def rule(prototype: Any = None, *args: Any, **kwargs: Any) -> Any:
        x = as_array(kwargs.pop("a") if prototype is None else prototype)
        numbers = getattr(getattr(x, "_node", None), "_value", None)
        if type(x) is Array and type(numbers) is not np.ndarray:
            numbers = (
                np.empty_like(x._cells, x.dtype) if x._node is None else np.empty(x.shape, x.dtype)
            )
        if function is not np.full_like:
            return function(numbers if type(x) is Array else x, *args, **kwargs)
        fill = args[0] if args else kwargs.pop("fill_value")
        array = np.empty_like(numbers if type(x) is Array else x, *args[1:], **kwargs)
        store(array, ..., fill)
        return array

    return rule


@prepares
def _fromiter(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    def rule(iter: Any, dtype: Any, count: int = -1, **_: Any) -> Any:
        items = each(iter)
        parts = list(items) if count < 0 else [x for _, x in zip(range(count), items, strict=False)]
        return _array(parts, dtype) if is_tracked(parts) else np.fromiter(parts, dtype, count)

    return partial(rule, *args, **kwargs)


def _arange(*args: Any, dtype: Any = None) -> Any:
    if np.dtype(dtype).kind in "iu":
        return without_gradient(np.arange)(*args, dtype=dtype)
    start, _, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    count = int(without_gradient(lambda *args: len(np.arange(*args)))(*args))
    return start + step * np.arange(count, dtype=float)


@solver
@in_place
def _vectorized(self: Any, *args: Any, **kwargs: Any) -> Any:
    """`np.vectorize` is a loop, whatever its function reads or returns."""
    if self.pyfunc is np._NoValue or not reaches((self.pyfunc, *args, *kwargs.values())):  # type: ignore[attr-defined]
        return self(*args, **kwargs)
    if self.signature is not None:
        return NotImplemented
    given = dict(enumerate(args)) | kwargs
    looped = {key: as_array(x) for key, x in given.items() if key not in self.excluded}
    shape = np.broadcast_shapes(*(x.shape for x in looped.values()))
    looped = {key: call(np.broadcast_to, x, shape)() for key, x in looped.items()}
    results = []
    for place in np.ndindex(shape):
        values = given | {key: item(x, place) for key, x in looped.items()}
        named = {key: values[key] for key in kwargs}
        results.append(call(self.pyfunc, *map(values.get, range(len(args))), **named)())
    columns = zip(*results, strict=True) if results and type(results[0]) is tuple else [results]
    kinds = self.otypes or (
        None if is_tracked(x) else np.asarray(x).dtype for x in _firsts(results)
    )
    arrays = [_array(list(c), k).reshape(shape) for c, k in zip(columns, kinds, strict=False)]
    return tuple(arrays) if len(arrays) > 1 else arrays[0]


def _firsts(results: list[Any]) -> Any:
    """The first results, whose types NumPy gives to all."""
    return [0.0] if not results else results[0] if type(results[0]) is tuple else results[:1]


@prepares
def _ufunc_method(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    if is_tracked((args, kwargs)):
        return partial(numpy_calls.apply_ufunc, args[0], function.__name__, args[1:], kwargs)
    return partial(function, *args, **kwargs)


@prepares
def _array_method(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """A plain array's method, such as `X.dot(w)`, is an Array's if an argument is tracked."""
    if not is_tracked((args, kwargs) if kwargs else args):
        return partial(function, *args, **kwargs)
    (array, *rest), name = args, function.__name__
    if name in ("fill", "put", "__setitem__") or name.startswith("__i"):
        array = stand_in(array) if array.dtype == object else writable(array)
    if (
        name == "astype"
        and array.dtype == object
        and np.dtype(*rest[:1] or [kwargs["dtype"]]).kind in "fc"
    ):
        return partial(as_array(array).astype, *rest, **kwargs)
    if type(array) is np.ndarray and array.dtype == object and not is_tracked((rest, kwargs)):
        return partial(function, *args, **kwargs)
    if type(array) is np.matrix:
        raise refusal(function, "np.matrix is not followed; use np.asarray(matrix)")
    if name in vars(Array) and (type(stand_in(array)) is Array or name in _OF_ANY_ARRAY):
        return partial(getattr(Array, name), stand_in(array), *rest, **kwargs)
    return compiled(function, args, kwargs)


_OF_ANY_ARRAY = ("dot", "clip", "searchsorted", "take", "repeat", "choose", "compress", "sum")
_OF_ANY_ARRAY += ("mean", "max", "min", "prod", "cumsum", "__matmul__", "__mul__", "__add__")  # type: ignore[assignment]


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


@prepares
def _frompyfunc(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """Its ufunc calls back on objects, which may as well be Values."""
    callback = following(args[0])
    callback.__name__ = getattr(args[0], "__name__", "?")
    return partial(function, callback, *args[1:], **kwargs)


def _isscalar(element: Any) -> bool:
    return type(element) is not Array and isinstance(element, Operand) and not shape_of(element)


def _with_each(change: Function, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(change, args), **{key: change(x) for key, x in kwargs.items()})


def _by_dtype(function: Function) -> Function:
    """The rule of a function that looks only at its arguments' types."""

    def example(x: Any) -> Any:
        return np.zeros(1, as_array(x).dtype) if is_tracked(x) else x

    return partial(_with_each, example, function)


def _by_shape(function: Function) -> Function:
    def outline(x: Any) -> Any:
        return np.broadcast_to(0.0, as_array(x).shape) if is_tracked(x) else x

    return partial(_with_each, outline, function)


def _on_cells(function: Function) -> Function:
    def cells(x: Any) -> Any:
        x = stand_in(x)
        return x._own_cells() if type(x) is Array else plain(x)

    return partial(_with_each, cells, function)


_SCALAR_TYPES = (np.float64, np.float32, np.longdouble, np.complex128, np.int64, np.int32, np.bool_)
_BY_DTYPE = (np.iscomplexobj, np.isrealobj, np.result_type, np.common_type, np.can_cast, np.finfo)
_IN_PLACE: dict[Any, Function] = {
    np.array: _array,
    np.asarray: _asarray,
    np.asanyarray: _asarray,
    np.ascontiguousarray: _in_order("C"),
    np.asfortranarray: _in_order("F"),
    np.copy: lambda a, order="K", subok=False: _array(a, order=order),
    np._core._multiarray_umath._array_converter: _Converter,  # type: ignore[attr-defined]
    np.full: _full,
    np.broadcast: _broadcast,
    np.isscalar: _isscalar,
    np.arange: _arange,
    np.iterable: lambda y: bool(shape_of(y)) if isinstance(y, Operand) else np.iterable(y),
    **{f: _like(f) for f in (np.zeros_like, np.ones_like, np.empty_like, np.full_like)},
    **{kind: _scalar_type(kind) for kind in _SCALAR_TYPES},
    **{f: _by_dtype(f) for f in _BY_DTYPE},
    **{f: _by_shape(f) for f in (np.shape, np.ndim, np.size)},
    **{f: _on_cells(f) for f in (np.shares_memory, np.may_share_memory)},
}

RULES: dict[Any, Function] = {
    **{function: in_place(rule) for function, rule in _IN_PLACE.items()},
    np.fromiter: _fromiter,
    np.frompyfunc: _frompyfunc,
    np.vectorize.__call__: _vectorized,
    **{getattr(np.ufunc, name): _ufunc_method for name in ("reduce", "accumulate", "outer", "at")},
    np.ufunc.reduceat: _ufunc_method,
    **dict.fromkeys((np.array2string, np.array_str, np.array_repr), showing),
    **dict.fromkeys((np.save, np.savez, np.savez_compressed, np.savetxt), showing),
    **dict.fromkeys((np.format_float_positional, np.format_float_scientific), showing),
}


def rule_for(function: Any) -> Function | None:
    if getattr(function, "__objclass__", None) is np.ndarray:
        return _array_method
    return showing if getattr(function, "__name__", "").startswith("assert_") else None
