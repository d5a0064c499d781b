"""Rules for the compiled helpers that NumPy's own Python code reaches with tracked arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy._core import multiarray

from microbp.follow.mutable.tracked import reaches
from microbp.follow.registry import in_place, solver
from microbp.follow.rules.numpy import as_array
from microbp.follow.runtime.calls import call


def _correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    """`np.convolve` comes here, longer array first, with objects such as `np.poly1d`."""
    return np.convolve(a, v[::-1], mode) if len(a) >= len(v) else NotImplemented


@solver
@in_place
def _apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    if not reaches((func1d, arr, *args, *kwargs.values())):
        return np.apply_along_axis(func1d, axis, arr, *args, **kwargs)
    array = as_array(arr)
    lines = call(np.moveaxis, array, axis, -1)()
    results = [call(func1d, lines[k], *args, **kwargs)() for k in np.ndindex(lines.shape[:-1])]
    if not results:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    joined = as_array(results)
    joined = joined.reshape(lines.shape[:-1] + joined.shape[1:])
    first, others = axis % array.ndim, array.ndim - 1
    return joined.transpose([*range(first), *range(others, joined.ndim), *range(first, others)])


RULES: dict[Any, Callable[..., Any]] = {
    multiarray.correlate: _correlate,
    np.apply_along_axis: _apply_along_axis,
}
