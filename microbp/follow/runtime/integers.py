"""NumPy's and SciPy's functions on traced integers and masks alone.

The rules are written for floats. Where one gives another dtype than NumPy does, as for `np.round`
or `np.convolve`, the program calls NumPy itself. No gradient is lost, since integers have none.
"""

from typing import Any

import numpy as np

from microbp.arrays.numpy.queries import ask_with
from microbp.arrays.pytree import flatten, map_leaves
from microbp.engine.op import Operand, quietly
from microbp.follow import registry
from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.array import dtype_of
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.tracked import frozen, is_whole, thawed
from microbp.follow.origins import module_of
from microbp.ops.shape import shape_of

_NUMPY = (np.ufunc, type(np.sum))
_PLAIN = (np.ndarray, np.generic, int, float, str, type, np.dtype, type(None))


def takes_only_integers(function: object, args: Args, kwargs: Keywords) -> bool:
    """Whether this is such a function, on plain data and on traced integers or masks."""
    if not any(isinstance(x, Operand | list | tuple) for x in args):
        return False
    if "out" in kwargs or not (type(function) in _NUMPY or _has_numerical_rule(function)):
        return False
    others = [x for x in flatten((args, kwargs))[0] if not isinstance(x, _PLAIN)]
    return bool(others) and all(
        isinstance(x, Operand) and not issubclass(type(x), Proxy) and is_whole(frozen(x))
        for x in others
    )


def _has_numerical_rule(function: object) -> bool:
    is_numerical = module_of(function).partition(".")[0] in ("numpy", "scipy")
    rule = registry.find(function) if is_numerical and not isinstance(function, type) else None
    return rule is not None and rule.has_gradient and not rule.is_solver


def with_numpys_dtype(by_rule: Thunk, function: Function, args: Args, kwargs: Keywords) -> Any:
    result = by_rule()
    try:
        expected = _on_samples(function, *map_leaves(_sample, (args, kwargs)))
    except Exception:  # the samples need not be valid, as the edges of bins are not
        return result
    if _integer_dtypes(result) == _integer_dtypes(expected):
        return result
    return thawed(ask_with(function, frozen(args), frozen(kwargs), as_floats="f"))


@quietly
def _on_samples(function: Function, args: Args, kwargs: Keywords) -> Any:
    return function(*args, **kwargs)


def _sample(x: Any) -> Any:
    if not isinstance(x, Operand):
        return x.copy() if isinstance(x, np.ndarray) else x  # the function may write to it
    dtype = dtype_of(frozen(x))
    return 1 if dtype.metadata else np.resize([1, 2, 3], shape_of(x)).astype(dtype)[()]


def _integer_dtypes(result: Any) -> list[str | None]:
    """For each array in a result, the name of its dtype, or None for floats of any width."""
    dtypes = [
        dtype_of(frozen(x)) if isinstance(x, Operand) else np.asarray(x).dtype
        for x in flatten(result)[0]
    ]
    return [dtype.name if dtype.kind in "biu" else None for dtype in dtypes]
