"""The methods that call a function of the user's, or a statistic by its name, on parts of a table.

pandas cuts the codes into parts and puts the results together. The function sees tracked numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.runtime.calls import call
from microbp.follow.state import current_ledger, journal
from microbp.libraries.pandas.arguments import no_rule
from microbp.libraries.pandas.labelled import (
    IS_BEFORE_3,
    TABLES,
    Table,
    as_labels,
    decoded,
    encoded,
    labels_of,
    moved,
)
from microbp.libraries.pandas.moving import Indexer, evaluated
from microbp.libraries.signatures import arguments_of

# Before pandas 3, `agg` and `transform` take these for its own methods, which skip NaN.
_AS_METHODS: dict[Function, str] = {sum: "sum", max: "max", min: "min"}
_AS_METHODS |= {
    getattr(np, prefix + name): name
    for name in ("sum", "prod", "mean", "median", "var", "std", "max", "min", "cumsum", "cumprod")
    for prefix in ("", "nan")
}


def with_tracked_part(function: Function) -> Callable[[Any], Any]:
    """What pandas is to call on codes, in place of a function of tracked numbers."""
    ledger = current_ledger()

    def callback(codes: Any) -> Any:
        if isinstance(codes, TABLES):  # pandas reuses the table for its next part
            name, codes = getattr(codes, "name", None), codes.copy()
            if codes.ndim == 1 or "name" not in codes:
                object.__setattr__(codes, "name", name)
        return encoded(function(decoded(codes, ledger)), ledger)

    return callback


def on_codes(function: Function | str, /, *args: Any, **kwargs: Any) -> Callable[[Any], Any]:
    """What pandas is to call in place of `function(part, ...)`, or of the part's method."""

    @with_tracked_part
    def callback(part: Any) -> Any:
        given = (getattr(part, function),) if isinstance(function, str) else (function, part)
        return call(*given, *args, **kwargs)()

    callback.__name__ = function if isinstance(function, str) else getattr(function, "__name__", "")
    return callback


def each_on_codes(functions: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`on_codes` for each function in what `agg` takes: one, or a list or dict of them."""
    if isinstance(functions, dict):
        return {key: each_on_codes(f, *args, **kwargs) for key, f in functions.items()}
    if isinstance(functions, list):
        return [each_on_codes(f, *args, **kwargs) for f in functions]
    if isinstance(functions, pd.NamedAgg):
        return functions.column, each_on_codes(functions.aggfunc)
    if isinstance(functions, tuple):  # a label and a function
        return functions[0], each_on_codes(functions[1], *args, **kwargs)
    if functions == "size":
        return functions
    return on_codes(as_method(functions), *args, **kwargs)


def as_method(function: Function | str) -> Function | str:
    return _AS_METHODS.get(function, function) if IS_BEFORE_3 and callable(function) else function


def _assign(table: Table, /, **columns: Any) -> Table:
    table = table.copy()
    if (active := journal()) is not None:
        active.made(table)
    for label, x in columns.items():
        Indexer(table)[label] = evaluated(x, stand_in(table))
    return stand_in(table)


def _pipe(table: Table, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, tuple):
        return call(function[0], *args, **kwargs, **{function[1]: table})()
    return call(function, table, *args, **kwargs)()


_OWN_OPTIONS = ("axis", "raw", "result_type", "by_row", "na_action", "convert_dtype", "engine")


def _apply(name: str, table: Table, options: dict[str, Any]) -> Any:
    function, extra = options.pop("func", options.pop("arg", None)), options.pop("args", ())
    own = {key: options.pop(key) for key in _OWN_OPTIONS if key in options}
    if name == "map" and not callable(function):  # a lookup
        return moved(as_labels(table).map, (function,), own)
    if own.get("engine") not in (None, "python"):
        raise no_rule(f"{name} with engine=")
    if name in ("agg", "aggregate", "transform"):
        function = as_method(function)
    if isinstance(function, str):
        return call(getattr(table, function), *extra, **options, **own)()
    if isinstance(function, np.ufunc) and not own.get("na_action"):
        return call(function, table, *extra, **options)()
    if not callable(function):
        return _statistics(name, table, function, own | options)
    callback = on_codes(function, *extra, **options)
    return moved(lambda table: getattr(table, name)(callback, **own), (table,), {})


def _statistics(name: str, table: Table, functions: Any, options: Keywords) -> Any:
    """`agg` with a list or a dict of statistics."""
    if options or name not in ("agg", "aggregate") or functions is None:
        raise no_rule(f"{name} with these arguments")
    if table.ndim == 2:
        pairs = functions if isinstance(functions, dict) else dict.fromkeys(table, functions)
        is_flat = not any(isinstance(f, list) for f in pairs.values())
        found = {
            label: call(table[label].agg, f if is_flat or isinstance(f, list) else [f])()
            for label, f in pairs.items()
        }
        if is_flat:
            return moved(pd.Series, (found,), {})
        return moved(pd.concat, (found,), {"axis": 1, "sort": False})
    pairs = functions if isinstance(functions, dict) else {f: f for f in functions}
    labels = [getattr(label, "__name__", label) for label in pairs]
    results = [call(table.agg, f)() for f in pairs.values()]
    return moved(pd.Series, (results, labels), {"name": table.name})


CALLING_BACK = ("apply", "map", "applymap", "agg", "aggregate", "transform", "pipe", "assign")


def calling_back(table: Table, name: str, args: Args, kwargs: Keywords) -> Any:
    if name in ("assign", "pipe"):
        return (_assign if name == "assign" else _pipe)(table, *args, **kwargs)
    method = getattr(type(labels_of(table)), name)
    _, *given = arguments_of(method, (table, *args), kwargs).items()
    return _apply(name, table, dict(given))
