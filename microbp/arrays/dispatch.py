"""NumPy's functions on nodes. Each is differentiated, has no gradient, or is refused by name."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.functions import elementwise, products, queries, reductions, shapes
from microbp.arrays.functions.convert import operand
from microbp.arrays.functions.einsum import einsum
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Op

Function = Callable[..., Any]

# By name, so that SciPy's expit needs no import.
_UFUNCS: dict[str, Function] = {
    **{
        op.kernel.__name__: op
        for op in vars(table).values()
        if isinstance(op, Op) and isinstance(op.kernel, np.ufunc)
    },
    "positive": table.copy,
    "expit": table.sigmoid,
    "bitwise_and": table.logical_and,  # `mask & (x > 0)`, where x is traced
    "bitwise_or": table.logical_or,
    "bitwise_xor": table.logical_xor,
    "fabs": table.absolute,
    "matmul": products.matmul,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
}
_UFUNC_METHODS: dict[tuple[str, str], Function] = {
    ("add", "reduce"): reductions.sum,
    ("add", "accumulate"): reductions.cumsum,
    ("multiply", "reduce"): reductions.prod,
    ("maximum", "reduce"): reductions.max,
    ("minimum", "reduce"): reductions.min,
}
_DIFFERENTIATED: dict[Function, Function] = {
    np.clip: elementwise.clip,
    np.where: lambda *args: elementwise.where(*args) if len(args) > 1 else np.nonzero(*args),
    np.copy: lambda x, order="K": table.copy(operand(x)),
    np.sum: reductions.sum,
    np.mean: reductions.mean,
    np.prod: reductions.prod,
    np.max: reductions.max,
    np.amax: reductions.max,
    np.min: reductions.min,
    np.amin: reductions.min,
    np.var: reductions.var,
    np.std: reductions.std,
    np.cumsum: reductions.cumsum,
    np.transpose: shapes.transpose,
    np.reshape: shapes.reshape,
    np.ravel: shapes.ravel,
    np.squeeze: shapes.squeeze,
    np.expand_dims: shapes.expand_dims,
    np.broadcast_to: shapes.broadcast_to,
    np.concatenate: shapes.concatenate,
    np.stack: shapes.stack,
    np.hstack: shapes.hstack,
    np.vstack: shapes.vstack,
    np.roll: shapes.roll,
    np.diff: shapes.diff,
    np.diag: shapes.diag,
    np.diagonal: shapes.diagonal,
    np.dot: products.dot,
    np.outer: products.outer,
    np.trace: products.trace,
    np.polyval: products.polyval,
    np.einsum: einsum,
    np.linalg.norm: reductions.norm,
    np.linalg.solve: products.solve,
    np.linalg.inv: products.inv,
    np.linalg.det: products.det,
    np.linalg.slogdet: products.slogdet,
}
_FUNCTIONS = _DIFFERENTIATED | queries.WITHOUT_GRADIENT
_RENAMED = {"a_min": "min", "a_max": "max", "newshape": "shape", "correction": "ddof"}
_ARRAY_ARGUMENTS = ("a", "b", "v", "array", "tup")  # NumPy's names, in their order


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if method == "__call__" and name in _UFUNCS and not kwargs:
        return _UFUNCS[name](*map(operand, args))
    shown = name if method == "__call__" else f"{name}.{method}"
    options = _options(shown, kwargs)
    if (name, method) in _UFUNC_METHODS:
        return _UFUNC_METHODS[name, method](*args, **{"axis": 0, **options})
    if name not in _UFUNCS or method not in ("__call__", "outer"):
        _refuse(shown)
    if options:
        _refuse(f"{shown} with {next(iter(options))}=")
    inputs = list(map(operand, args))
    if method == "outer":
        x, y = inputs
        inputs[0] = shapes.reshape(x, shape_of(x) + (1,) * len(shape_of(y)))
    return _UFUNCS[name](*inputs)


def call_function(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if function not in _FUNCTIONS:
        _refuse(name)
    ours = _FUNCTIONS[function]
    if not kwargs:
        return ours(*args)
    if function in _DIFFERENTIATED or kwargs.get("out") is not None:
        kwargs = _options(name, kwargs)
    args = [*args, *(kwargs.pop(keyword) for keyword in _ARRAY_ARGUMENTS if keyword in kwargs)]
    for keyword in ("where", "initial", "dtype", "casting"):
        if keyword in kwargs and function in _DIFFERENTIATED:
            _refuse(f"{name} with {keyword}=")
    return ours(*args, **kwargs)


def _options(name: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The keywords under our names, without those that ask for what is done anyway."""
    options = {_RENAMED.get(key, key): value for key, value in kwargs.items()}
    if options.pop("out", None) is not None:
        raise TypeError(
            f"{name} with out= would write a node into a plain array, and lose its gradient. "
            "Use the result instead: `a = a + x` in place of `a += x`. "
            "To add an operation of your own, see bp.primitive."
        )
    if np.dtype(options.get("dtype")) == np.float64:
        options.pop("dtype", None)
    return options


def _refuse(name: str) -> NoReturn:
    raise TypeError(
        f"{name} has no derivative rule in microbp. Give it one with bp.primitive, build it from "
        "functions that have one, or call it on .data if it needs no gradient."
    )
