"""Arithmetic and statistics of tables, with pandas' alignment, `ddof` and skipping of NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from microbp.follow.mutable.array import numbers_of
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import SCALARS, frozen, joined, thawed
from microbp.follow.refusal import refusal
from microbp.follow.runtime.calls import call
from microbp.follow.runtime.operators import operate
from microbp.libraries.pandas.labelled import TABLES, Labelled, labelled, moved
from microbp.ops.shape import shape_of

Function = Callable[..., Any]


def is_table(x: Any) -> bool:
    return isinstance(x, (Labelled, *TABLES))


def labels_of(table: Any) -> Any:
    return table._labels if isinstance(table, Labelled) else table


def values_of(x: Any) -> Any:
    x = stand_in(x)
    return (
        x._read() if type(x) is Labelled else x.to_numpy() if isinstance(x, TABLES) else joined(x)
    )


def _axis(axis: Any) -> Any:
    return {"index": 0, "rows": 0, "columns": 1}.get(axis, axis)


def elementwise(function: Function, *args: Any, axis: Any = 1, fill_value: Any = None) -> Any:
    """A function of the entries of some tables, aligned, and of arrays and numbers."""
    inputs = list(map(stand_in, args))
    places = [k for k, x in enumerate(inputs) if is_table(x)]
    places.sort(key=lambda k: -len(inputs[k].shape))
    first, axis = places[0], _axis(axis)
    for k in (*places[1:], *places[1:-1]):  # the later ones may have widened the first
        inputs[first], inputs[k] = _aligned(inputs[first], inputs[k], axis)
    labels = labels_of(inputs[first])
    if labels.ndim == 1 and any(labels_of(inputs[k]).name != labels.name for k in places):
        labels = labels.rename(None)
    values = list(map(values_of, inputs))
    if labels.ndim == 2 and axis == 0:
        values = [np.reshape(x, (-1, 1)) if len(shape_of(x)) == 1 else x for x in values]
    if fill_value is not None:
        x, y = values
        values = [np.where((a != a) & (b == b), fill_value, a) for a, b in ((x, y), (y, x))]
    return labelled(labels, function(*values))


def _aligned(x: Any, y: Any, axis: int) -> Any:
    left, right = labels_of(x), labels_of(y)
    is_mixed = left.ndim != right.ndim
    if all(map(pd.Index.equals, [left.axes[axis]] if is_mixed else left.axes, right.axes)):
        return x, y
    return moved(lambda x, y: x.align(y, axis=axis if is_mixed else None), (x, y), {})


def _is_alike(x: Any, y: Any) -> bool:
    """Whether two Series have the very same labels, as a frame's columns do."""
    return type(x) is type(y) is pd.Series and x.index.is_(y.index) and x.name == y.name


def operator_method(name: str, is_reflected: bool) -> Function:
    def method(table: Any, other: Any, axis: Any = 1, fill_value: Any = None) -> Any:
        if name in ("lt", "le", "gt", "ge", "eq", "ne") and is_table(other) and axis == 1:
            _ = labels_of(table).isna() == labels_of(other).isna()  # the labels must be the same
        sides = (other, table) if is_reflected else (table, other)
        labels = labels_of(table)
        is_aligned = type(other) in SCALARS or _is_alike(labels, labels_of(stand_in(other)))
        if is_aligned and fill_value is None:
            return labelled(labels, operate(name, *map(values_of, sides)))
        return elementwise(
            lambda x, y: operate(name, x, y), *sides, axis=axis, fill_value=fill_value
        )

    return method


def dot(x: Any, other: Any) -> Any:
    x, y = stand_in(x), stand_in(other)
    if is_table(x) and is_table(y):
        inner = labels_of(x).axes[-1]
        if len(inner.union(labels_of(y).index)) > min(len(inner), len(y)):
            raise ValueError("matrices are not aligned")
        if not inner.equals(labels_of(y).index):
            y = moved(lambda y: y.reindex(inner), (y,), {})
    product = operate("matmul", values_of(x), values_of(y))
    outlines = [_outline(z) for z in (x, y)]
    labels = outlines[0] @ outlines[1]
    return labelled(labels, product) if isinstance(labels, TABLES) else product


def _outline(x: Any) -> Any:
    """Plain zeros in the form of x, from which pandas works out a result's labels."""
    zeros = np.zeros(shape_of(x) or np.shape(joined(x)))
    return labelled(labels_of(x), zeros) if is_table(x) else zeros


def _mean(x: Any, known: Any, axis: Any) -> Any:
    return np.sum(np.where(known, x, 0.0), axis, keepdims=True) / np.sum(known, axis, keepdims=True)


def _variance(x: Any, known: Any, axis: Any, ddof: int = 1) -> Any:
    gaps = np.where(known, x - _mean(x, known, axis), 0.0)
    freedom = np.sum(known, axis) - ddof
    return np.sum(gaps * gaps, axis) / np.where(freedom > 0, freedom, np.nan)


def _deviation(x: Any, known: Any, axis: Any, ddof: int = 1) -> Any:
    return np.sqrt(_variance(x, known, axis, ddof))


def _standard_error(x: Any, known: Any, axis: Any, ddof: int = 1) -> Any:
    return np.sqrt(_variance(x, known, axis, ddof) / np.sum(known, axis))


def _extreme(function: Function, bound: float) -> Function:
    return lambda x, known, axis: (
        function(np.where(known, x, bound), axis) + np.where(np.any(known, axis), 0.0, np.nan)
    )


_REDUCTIONS: dict[str, Function] = {
    "sum": lambda x, known, axis: np.sum(np.where(known, x, 0.0), axis),
    "prod": lambda x, known, axis: np.prod(np.where(known, x, 1.0), axis),
    "mean": lambda x, known, axis: np.sum(_mean(x, known, axis), axis),
    "var": _variance,
    "std": _deviation,
    "sem": _standard_error,
    "max": _extreme(np.max, -np.inf),
    "min": _extreme(np.min, np.inf),
    "median": lambda x, known, axis: call(np.nanmedian, x, axis)() + _missing(x, known, axis),
    "cumsum": lambda x, known, axis: np.where(known, np.cumsum(np.where(known, x, 0.0), axis), x),
    "cumprod": lambda x, known, axis: np.where(known, np.cumprod(np.where(known, x, 1.0), axis), x),
    "cummax": lambda x, known, axis: np.where(
        known, np.maximum.accumulate(np.where(known, x, -np.inf), axis or 0), x
    ),
    "cummin": lambda x, known, axis: np.where(
        known, np.minimum.accumulate(np.where(known, x, np.inf), axis or 0), x
    ),
}


def _missing(x: Any, known: Any, axis: Any) -> Any:
    return np.where(np.any(known & (x != x), axis), np.nan, 0.0)


def _total(x: Any) -> float:
    """NaN if x may have gaps."""
    numbers = numbers_of(x)
    return np.nan if numbers is None or numbers.dtype != float else float(np.abs(numbers).sum())


def _reduction(name: str) -> Function:
    def method(table: Any, axis: Any = 0, skipna: bool = True, ddof: Any = None) -> Any:
        options = {} if ddof is None else {"ddof": ddof}
        x, labels, axis = values_of(table), labels_of(table), _axis(axis)
        if labels.ndim == 2:
            labels = getattr(_outline(table), name)(axis=axis)
            axis = (axis or 0) if isinstance(labels, TABLES) else None
        if name in ("sum", "mean") and not np.isnan(_total(x)):
            result = getattr(np, name)(x, axis)
            return labelled(labels, result) if shape_of(result) else result
        known = x == x if skipna else np.ones(shape_of(x), bool)
        result = _REDUCTIONS[name](x, known, axis, **options)
        return labelled(labels, result) if shape_of(result) else result

    return method


def _quantile(table: Any, q: float = 0.5) -> Any:
    if np.ndim(q) or table.ndim == 2:
        raise refusal("pandas' quantile", "it has a rule only for one quantile of a Series")
    return call(np.nanquantile, values_of(table), q)()


def _describe(table: Any) -> Any:
    def summary(x: Any) -> list[Any]:
        quartiles = (_quantile(x, q) for q in (0.25, 0.5, 0.75))
        return [x.count(), x.mean(), x.std(), x.min(), *quartiles, x.max()]

    labels = _outline(table).describe() if table.ndim == 2 else None
    if labels is None:
        return labelled(pd.Series(0.0, [0], name=table.name).describe(), joined(summary(table)))
    return labelled(labels, joined([summary(table[name]) for name in labels.columns]).T)


def _shifted(table: Any, periods: int) -> Any:
    return moved(lambda table: table.shift(periods), (table,), {})


def _pairs(x: Any, y: Any) -> Any:
    """The entries of two columns, where both have one."""
    x, y = map(values_of, _aligned(stand_in(x), stand_in(y), 0))
    known = np.asarray((x == x) & (y == y))
    return np.stack([x[known], y[known]])


def _between_columns(function: Function) -> Function:
    def method(table: Any, other: Any = None) -> Any:
        if other is not None:
            return frozen(call(function, _pairs(table, other))())[0, 1]
        x, names = values_of(table), labels_of(table).columns
        if np.any(x != x):
            columns = [table.iloc[:, k] for k in range(len(names))]
            matrix = joined([[method(a, b) for b in columns] for a in columns])
        else:
            matrix = call(function, x.T)().reshape(len(names), len(names))
        return labelled(pd.DataFrame(0.0, names, names), matrix)

    return method


def _as_numbers(table: Any, dtype: Any = None, copy: bool = False) -> Any:
    array = thawed(values_of(table))
    return array if dtype is None else array.astype(dtype)


METHODS: dict[str, Function] = {
    **{name: _reduction(name) for name in _REDUCTIONS},
    **dict.fromkeys(("dot", "__matmul__"), dot),
    "__rmatmul__": lambda table, other: dot(other, table),
    **dict.fromkeys(("abs", "__abs__"), lambda table: elementwise(abs, table)),
    "__neg__": lambda table: elementwise(np.negative, table),
    "__pos__": lambda table: elementwise(np.positive, table),
    "round": lambda table, decimals=0: elementwise(lambda x: np.round(x, decimals), table),
    "clip": lambda table, lower=None, upper=None, axis=1: elementwise(
        np.clip,
        table,
        -np.inf if lower is None else lower,
        np.inf if upper is None else upper,
        axis=axis,
    ),
    "diff": lambda table, periods=1: table - _shifted(table, periods),
    "pct_change": lambda table, periods=1: table / _shifted(table, periods) - 1,
    "quantile": _quantile,
    "describe": _describe,
    "cov": _between_columns(np.cov),
    "corr": _between_columns(np.corrcoef),
    "to_numpy": _as_numbers,
    "astype": lambda table, dtype: labelled(labels_of(table), _as_numbers(table, dtype)),
}
for _name in ("add", "sub", "mul", "truediv", "pow", "mod", "floordiv"):
    METHODS[_name] = METHODS[f"__{_name}__"] = operator_method(_name, False)
    METHODS[f"r{_name}"] = METHODS[f"__r{_name}__"] = operator_method(_name, True)
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    METHODS[_name] = METHODS[f"__{_name}__"] = operator_method(_name, False)
_ALIASES = {"div": "truediv", "divide": "truediv", "rdiv": "rtruediv", "multiply": "mul"}
_ALIASES |= {"subtract": "sub", "product": "prod"}
METHODS |= {alias: METHODS[name] for alias, name in _ALIASES.items()}
