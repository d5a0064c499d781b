"""Arithmetic and statistics of tables, with pandas' alignment, `ddof` and skipping of NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from microbp.engine.op import Number
from microbp.follow.mutable.array import numbers_of
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import SCALARS, frozen, joined, thawed
from microbp.follow.runtime.calls import call
from microbp.follow.runtime.operators import operate
from microbp.libraries.pandas.arguments import no_rule
from microbp.libraries.pandas.labelled import (
    IS_BEFORE_3,
    TABLES,
    Labelled,
    PlainTable,
    Table,
    as_labels,
    as_plain,
    is_table,
    labelled,
    labels_of,
    moved,
)
from microbp.ops.shape import shape_of

Function = Callable[..., Any]


def values_of(x: Any) -> Number:
    if type(x := stand_in(x)) is Labelled:
        return x._read()
    if not isinstance(x, TABLES):
        return joined(x)
    numbers = x.to_numpy()  # objects, where columns are nullable or of several types
    return x.to_numpy(float, na_value=np.nan) if numbers.dtype == object else numbers


def _axis(axis: Any) -> Any:
    return {"index": 0, "rows": 0, "columns": 1}.get(axis, axis)


def elementwise(
    function: Function, *args: Any, axis: Any = 1, level: Any = None, fill_value: Any = None
) -> Table:
    """A function of the entries of some tables, aligned, and of arrays and numbers."""
    inputs = list(map(stand_in, args))
    places = [k for k, x in enumerate(inputs) if is_table(x)]
    places.sort(key=lambda k: -len(inputs[k].shape))
    first, axis = places[0], 1 if axis is None else _axis(axis)
    for k in (*places[1:], *places[1:-1]):  # the later ones may have widened the first
        inputs[first], inputs[k] = _aligned(inputs[first], inputs[k], axis, level=level)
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


def _aligned(x: Table, y: Table, axis: int, **options: Any) -> tuple[Table, Table]:
    left, right = labels_of(x), labels_of(y)
    is_mixed = left.ndim != right.ndim
    if all(map(pd.Index.equals, [left.axes[axis]] if is_mixed else left.axes, right.axes)):
        return x, y
    x, y = moved(type(left).align, (x, y), {"axis": axis if is_mixed else None, **options})
    return x, y


def _is_alike(x: Any, y: Any) -> bool:
    """Whether two Series have the very same labels, as a frame's columns do."""
    return type(x) is type(y) is pd.Series and x.index.is_(y.index) and x.name == y.name


def _operator(name: str, is_reflected: bool = False, aligns: bool = True) -> Function:
    def method(
        table: Table, other: Any, axis: Any = 1, level: Any = None, fill_value: Any = None
    ) -> Table:
        labels = labels_of(table)
        if not aligns and is_table(other):
            _ = labels.isna() == labels_of(other).isna()  # which raises unless they are the same
        sides = (other, table) if is_reflected else (table, other)
        is_aligned = type(other) in SCALARS or _is_alike(labels, labels_of(stand_in(other)))
        if is_aligned and fill_value is None:
            return labelled(labels, operate(name, *map(values_of, sides)))
        return elementwise(
            lambda x, y: operate(name, x, y), *sides, axis=axis, level=level, fill_value=fill_value
        )

    return method


def _clip(table: Table, lower: Any = None, upper: Any = None, axis: Any = None) -> Table:
    """A missing bound is no bound, and two numbers may come in either order."""
    axis = 1 if axis is None else _axis(axis)

    def bound(x: Any, none: float) -> Any:
        if is_table(x):
            return _aligned(table, call(x.fillna, none)(), axis, join="left")[1]
        return none if x is None else np.where((x := np.add(joined(x), 0.0)) != x, none, x)

    low, high = bound(stand_in(lower), -np.inf), bound(stand_in(upper), np.inf)
    if lower is not None and upper is not None and not shape_of(low) and not shape_of(high):
        low, high = np.minimum(low, high), np.maximum(low, high)
    result = elementwise(np.clip, table, low, high, axis=axis)
    return labelled(labels_of(table), values_of(result))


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


def _outline(x: Any) -> PlainTable:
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


def _numeric(table: Table, only: bool) -> Table:
    if only and table.ndim == 2:
        return moved(pd.DataFrame.select_dtypes, (table, ["number", "bool"], "timedelta"), {})
    return table


def _reduction(name: str) -> Function:
    def method(
        table: Table,
        axis: Any = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        ddof: Any = None,
        min_count: int = 0,
    ) -> Any:
        table, options = _numeric(table, numeric_only), {} if ddof is None else {"ddof": ddof}
        x, labels, axis = values_of(table), labels_of(table), _axis(axis)
        if labels.ndim == 2:
            labels = getattr(_outline(table), name)(axis=axis)
            axis = (axis or 0) if isinstance(labels, TABLES) else None
        if name in ("sum", "mean") and not min_count and not np.isnan(_total(x)):
            result = getattr(np, name)(x, axis)
            return labelled(labels, result) if shape_of(result) else result
        known = x == x if skipna else np.ones(shape_of(x), bool)
        result = _REDUCTIONS[name](x, known, axis, **options)
        if min_count:
            result = result + np.where(np.sum(known, axis) < min_count, np.nan, 0.0)
        return labelled(labels, result) if shape_of(result) else result

    return method


def _quantile(
    table: Table,
    q: Any = 0.5,
    axis: Any = 0,
    numeric_only: bool = False,
    interpolation: str = "linear",
) -> Any:
    table, q = _numeric(table, numeric_only), joined(q)
    result = call(np.nanquantile, values_of(table), q, _axis(axis), method=interpolation)()
    if table.ndim == 1 and not np.ndim(q):
        return result
    along = {"axis": axis} if table.ndim == 2 else {}
    return labelled(_outline(table).quantile(as_labels(q), **along), result)


def _describe(table: Table, percentiles: Any = None) -> Table:
    if table.ndim == 2:
        table = moved(pd.DataFrame.select_dtypes, (table, "number"), {})
    labels = _outline(table).describe(percentiles)
    levels = [float(label[:-1]) / 100 for label in labels.index[4:-1]]
    asked = [0.25, 0.75] if percentiles is None else list(percentiles)
    levels = [min([*asked, 0.5], key=lambda q: abs(q - level)) for level in levels]

    def summary(x: Table) -> list[Any]:
        return [x.count(), x.mean(), x.std(), x.min(), *(_quantile(x, q) for q in levels), x.max()]

    if table.ndim == 1:
        return labelled(labels, joined(summary(table)))
    return labelled(labels, np.transpose(joined([summary(x) for _, x in table.items()])))


def _shifted(table: Table, periods: int, **options: Any) -> Table:
    return moved(lambda table: table.shift(as_plain(periods), **options), (table,), {})


def _pct_change(
    table: Table, periods: int = 1, fill_method: Any = "pad" if IS_BEFORE_3 else None, axis: Any = 0
) -> Table:
    if fill_method is not None:
        table = getattr(table, "ffill" if fill_method in ("pad", "ffill") else "bfill")(axis=axis)
    return table / _shifted(table, periods, axis=axis) - 1


def _interpolate(
    table: Table,
    method: str = "linear",
    limit: Any = None,
    limit_direction: Any = None,
    limit_area: Any = None,
) -> Table:
    """pandas interpolates the ranks of the known entries, which places each gap between two."""
    if method not in ("linear", "time", "index", "values"):
        raise no_rule(f"interpolate with method={method!r}")
    known = table.notna()
    if method != "linear" and not table.index.is_monotonic_increasing:
        raise no_rule("interpolate with labels that do not ascend")
    options = {"limit": limit, "limit_direction": limit_direction, "limit_area": limit_area}
    fraction = known.cumsum().where(known).interpolate(method, **options) % 1
    before, after = table.ffill().bfill(), table.bfill().ffill()
    return (before + (after - before) * fraction).mask(known, table)


def _replace(table: Table, to_replace: Any = None, value: Any = ()) -> Table:
    if any(isinstance(x, dict | pd.Series) for x in (to_replace, value)) or np.ndim(value):
        raise no_rule("replace with several new values")
    found = as_plain(table).isin(np.ravel(as_plain(to_replace)))
    return moved(type(labels_of(table)).mask, (table, found, value), {})


def _pairs(x: Table, y: Table) -> Number:
    """The entries of two columns, where both have one."""
    x, y = map(values_of, _aligned(stand_in(x), stand_in(y), 0))
    known = np.asarray((x == x) & (y == y))
    return np.stack([x[known], y[known]])


def _between_columns(function: Function) -> Function:
    def of_pair(x: Table, y: Table, least: int, options: dict[str, Any]) -> Number:
        pairs = _pairs(x, y)
        is_enough = shape_of(pairs)[1] >= max(least, 2)
        return frozen(call(function, pairs, **options)())[0, 1] if is_enough else np.nan

    def method(
        table: Table,
        other: Any = None,
        min_periods: int | None = None,
        ddof: int | None = None,
        numeric_only: bool = False,
    ) -> Any:
        least, options = min_periods or 1, {} if ddof is None else {"ddof": ddof}
        if other is not None:
            return of_pair(table, other, least, options)
        table = _numeric(table, numeric_only)
        x, names = values_of(table), labels_of(table).columns
        if np.any(x != x) or len(x) < least:  # here pandas passes over `ddof`
            columns = [table.iloc[:, k] for k in range(len(names))]
            matrix = joined([[of_pair(a, b, least, {}) for b in columns] for a in columns])
        else:
            matrix = call(function, x.T, **options)().reshape(len(names), len(names))
        return labelled(pd.DataFrame(0.0, names, names), matrix)

    return method


def _to_numpy(
    table: Table, dtype: Any = None, copy: bool = False, na_value: Any = np.nan
) -> Number:
    kinds = [labels_of(table).dtype] if table.ndim == 1 else labels_of(table).dtypes
    if dtype is None and any(kind.kind in "OMm" for kind in kinds):  # an array of objects
        return moved(lambda table: table.to_numpy(), (table,), {})
    x = values_of(table)
    array = thawed(x if na_value is np.nan else np.where(x != x, frozen(na_value), x))
    return array if dtype is None else array.astype(dtype)


def astype(table: Table, dtype: Any, copy: Any = None) -> Table:
    if not isinstance(table := stand_in(table), Labelled):
        return table.astype(dtype)
    if table.ndim == 2:
        kinds = dtype if isinstance(dtype, dict) else dict.fromkeys(table, dtype)
        parts = [astype(x, kinds[k]) if k in kinds else x for k, x in table.items()]
        result = moved(pd.concat, (parts,), {"axis": 1})
        return result.set_axis(table.columns, axis=1)
    kind = pd.api.types.pandas_dtype(dtype)
    if kind in (float, object, pd.Float64Dtype()):
        return moved(pd.Series.astype, (table, kind), {})
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return labelled(labels_of(table), _to_numpy(table, kind))
    if kind.kind in "fc":
        raise no_rule(f"astype({kind})")
    return as_labels(table).astype(kind)


def _round(table: Table, decimals: Any = 0) -> Table:
    if isinstance(decimals, dict | pd.Series):
        raise no_rule("round with decimals for each column")
    return elementwise(lambda x: np.round(x, decimals), table)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "pow", "mod", "floordiv")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
METHODS: dict[str, Function] = {
    **{name: _reduction(name) for name in _REDUCTIONS},
    **{form % name: _operator(name) for name in _ARITHMETIC for form in ("%s", "__%s__")},
    **{form % name: _operator(name, True) for name in _ARITHMETIC for form in ("r%s", "__r%s__")},
    **{name: _operator(name) for name in _COMPARISONS},
    **{f"__{name}__": _operator(name, aligns=False) for name in _COMPARISONS},
    "__divmod__": lambda table, other: tuple(METHODS[x](table, other) for x in _DIVMOD),
    "__rdivmod__": lambda table, other: tuple(METHODS[f"r{x}"](table, other) for x in _DIVMOD),
    **dict.fromkeys(("dot", "__matmul__"), dot),
    "__rmatmul__": lambda table, other: dot(other, table),
    **dict.fromkeys(("abs", "__abs__"), lambda table: elementwise(abs, table)),
    "__neg__": lambda table: elementwise(np.negative, table),
    "__pos__": lambda table: elementwise(np.positive, table),
    **dict.fromkeys(("round", "__round__"), _round),
    "clip": _clip,
    "diff": lambda table, periods=1, axis=0: table - _shifted(table, periods, axis=axis),
    "pct_change": _pct_change,
    "interpolate": _interpolate,
    "replace": _replace,
    "quantile": _quantile,
    "describe": _describe,
    "cov": _between_columns(np.cov),
    "corr": _between_columns(np.corrcoef),
    "autocorr": lambda table, lag=1: METHODS["corr"](table, _shifted(table, lag)),
    "to_numpy": _to_numpy,
    "astype": astype,
}
_DIVMOD: tuple[str, str] = ("floordiv", "mod")
_ALIASES = {"div": "truediv", "divide": "truediv", "rdiv": "rtruediv", "multiply": "mul"}
_ALIASES |= {"subtract": "sub", "product": "prod"}
METHODS |= {alias: METHODS[name] for alias, name in _ALIASES.items()}
