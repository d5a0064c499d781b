"""Rules for the methods of plain arrays and of ufuncs, and for NumPy's loops over a callback."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.convert import numeric
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import stand_in, writable
from microbp.follow.mutable.tracked import is_tracked, reaches
from microbp.follow.refusal import refusal, refused
from microbp.follow.registry import in_place, prepares, solver
from microbp.follow.rules.numpy import array_of, as_array
from microbp.follow.rules.text import displaying
from microbp.follow.runtime import numpy_calls
from microbp.follow.runtime.calls import call, compiled, following
from microbp.follow.runtime.items import item
from microbp.follow.runtime.operators import ARITHMETIC

Function = Callable[..., Any]


@solver
@in_place
def _vectorized(self: Any, *args: Any, **kwargs: Any) -> Any:
    """`np.vectorize` is a loop, whatever its function reads or returns."""
    if self.pyfunc is np._NoValue or not reaches((self.pyfunc, *args, *kwargs.values())):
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
    arrays = [array_of(list(c), k).reshape(shape) for c, k in zip(columns, kinds, strict=False)]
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
    if type(array) not in (np.ndarray, Array) and not name.startswith("__i"):
        array = _bare(array)
    if name in vars(Array) and (type(stand_in(array)) is Array or name in _OF_ANY_ARRAY):
        return partial(getattr(Array, name), stand_in(array), *rest, **kwargs)
    return compiled(function, args, kwargs)


def _bare(array: Any) -> Any:
    """The numbers of a subclass's array, unless they would lose their meaning."""
    try:
        return np.asarray(numeric(array))
    except TypeError as error:
        raise refused(error) from None


_OF_ANY_ARRAY = {"dot", "clip", "searchsorted", "take", "repeat", "choose", "compress", "sum"}
_OF_ANY_ARRAY |= {"mean", "max", "min", "prod", "cumsum"}
_OF_ANY_ARRAY |= {f"__{side}{name}__" for name in ARITHMETIC for side in ("", "r")}


@prepares
def _frompyfunc(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """Its ufunc calls back on objects, which may as well be Values."""
    callback = following(args[0])
    callback.__name__ = getattr(args[0], "__name__", "?")
    return partial(function, callback, *args[1:], **kwargs)


def rule_for(function: Any) -> Function | None:
    if getattr(function, "__objclass__", None) is np.ndarray:
        return _array_method
    return displaying if getattr(function, "__name__", "").startswith("assert_") else None


RULES: dict[Any, Function] = {
    np.frompyfunc: _frompyfunc,
    np.vectorize.__call__: _vectorized,
    **{getattr(np.ufunc, name): _ufunc_method for name in ("reduce", "accumulate", "outer", "at")},
    np.ufunc.reduceat: _ufunc_method,
}
