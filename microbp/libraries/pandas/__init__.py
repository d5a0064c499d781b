"""pandas keeps its meaning, or is refused. Its own code is never followed.

A method moves entries (`labelled`), computes (`computing`), has no gradient, or has no rule.
"""

import inspect
import operator
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.mutable.array import numbers_of
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import is_tracked, plain, reaches, thawed
from microbp.follow.refusal import refusal
from microbp.follow.registry import in_place, prepares
from microbp.follow.runtime import calls, numpy_calls
from microbp.follow.state import current_ledger
from microbp.libraries.pandas import computing
from microbp.libraries.pandas.computing import METHODS, elementwise, is_table, labels_of
from microbp.libraries.pandas.ewm import ExponentialWindow
from microbp.libraries.pandas.grouping import Parts
from microbp.libraries.pandas.labelled import Labelled, changed, encoded, moved
from microbp.ops.errors import Uncompilable

Function = Callable[..., Any]

_MOVING = """__getitem__ __copy__ __deepcopy__ add_prefix add_suffix align bfill copy drop droplevel
    dropna ffill fillna filter get head isna isnull items iterrows itertuples join mask notna
    notnull reindex rename rename_axis reset_index set_axis shift sort_index squeeze stack tail take
    to_dict to_frame to_list tolist transpose unstack where xs count keys"""
_CHANGING = ("__setitem__", "__delitem__", "insert", "pop", "update")
_BY_KEYS = ("groupby", "rolling", "expanding", "merge", "set_index")
_PICKING = ("sort_values", "nlargest", "nsmallest", "drop_duplicates")
_OF_VALUES = ("idxmax", "idxmin", "argmax", "argmin", "argsort", "rank", "any", "all", "between")
_SHOWING = ("to_string", "to_csv", "info", "__repr__", "__str__")
_OF_LABELS = ("index", "columns", "name", "ndim", "size", "axes", "empty")
_INDEXERS = ("loc", "iloc", "at", "iat")
_FUNCTIONS = (pd.Series, pd.DataFrame, pd.concat, pd.isna, pd.notna)


def _no_rule(name: str) -> BaseException:
    return refusal(
        f"pandas' {name}",
        "it has no derivative rule in microbp. Take the numbers with .to_numpy(), and use NumPy.",
    )


@cache
def _keywords(function: Function) -> list[str]:
    return list(inspect.signature(function).parameters)


def method(table: Any, name: str, args: Args, kwargs: Keywords) -> Any:
    """`table.name(...)`, where the table or an argument is tracked."""
    table = stand_in(table)
    kwargs = {k: x for k, x in kwargs.items() if not (k in ("out", "dtype") and x is None)}
    if name in METHODS:
        if kwargs and (unknown := kwargs.keys() - _keywords(METHODS[name])):
            raise _no_rule(f"{name} with {min(unknown)}=")
        return METHODS[name](table, *args, **kwargs)

    def own(table: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(table, name)(*args, **kwargs)

    is_asked = any(map(callable, (*args, *kwargs.values())))  # a callback would be shown codes
    if name.startswith("__i") and f"__{name[3:]}" in METHODS:
        result = METHODS[f"__{name[3:]}"](table, *args)
        result = moved(lambda x, y: x.reindex_like(y), (result, labels_of(table)), {})
        changed(table, _replace, (result,), {})
        return table
    if name == "ewm":
        return ExponentialWindow(table, *args, **kwargs)
    if name in ("apply", "map", "pipe", "assign"):
        return _calling_back(table, name, *args, **kwargs)
    if not is_asked and (name in _CHANGING or (name in _MOVING.split() and kwargs.get("inplace"))):
        return changed(table, own, args, kwargs)
    if not is_asked and name in _MOVING.split():
        return moved(own, (table, *args), kwargs)
    if not is_asked and name in _BY_KEYS:
        _check_keys(name, table, args, kwargs)
        if name in ("groupby", "rolling", "expanding"):
            return Parts(own(*encoded((table, *args), current_ledger()), **kwargs))
        return moved(own, (table, *args), kwargs)
    if name in (*_PICKING, *_OF_VALUES) and numbers_of(_any_part(table)) is None:
        raise Uncompilable(f"it calls pandas' {name} on computed numbers")
    if name in _PICKING and not kwargs.get("inplace"):
        numbered = plain(table).reset_index(drop=True)
        rows = own(
            numbered, *args, **{k: x for k, x in kwargs.items() if k != "ignore_index"}
        ).index
        picked = moved(lambda table: table.take(rows), (table,), {})
        return picked.reset_index(drop=True) if kwargs.get("ignore_index") else picked
    if name in _SHOWING or name in _OF_VALUES:
        return own(*plain((table, *args)), **plain(kwargs))
    raise _no_rule(name)


def _any_part(table: Any) -> Any:
    """A tracked column of a table, which tells whether its numbers are known."""
    columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    return next((column._read() for column in columns if isinstance(column, Labelled)), 0.0)


def _check_keys(name: str, table: Any, args: Args, kwargs: Keywords) -> None:
    """Codes that differ may stand for equal numbers, so they cannot be keys."""
    tables = [x for x in map(stand_in, (table, *args)) if is_table(x) and x.ndim == 2]
    keys = [x for x in (*args, *kwargs.values()) if name != "merge" or not is_table(x)]
    keys = [key for x in keys for key in (x if isinstance(x, list) else [x])]
    if name == "merge" and not kwargs.keys() & {"on", "left_on", "left_index"}:
        keys += set.intersection(*(set(x.columns) for x in tables))
    keys += [x[k] for x in tables for k in keys if isinstance(k, Hashable) and k in x.columns]
    if is_tracked(keys) or kwargs.keys() & {"inplace", "win_type"}:
        raise _no_rule(f"{name} with these arguments")


def _replace(table: Any, new: Any) -> None:
    table._update_inplace(new.copy())


def _calling_back(table: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    if name == "assign":
        table = table.copy()
        for label, x in kwargs.items():
            changed(
                table, operator.setitem, (label, calls.call(x, table)() if callable(x) else x), {}
            )
        return stand_in(table)
    if name == "pipe":
        return calls.call(args[0], table, *args[1:], **kwargs)()
    if name == "map" and len(args) == 1 and not callable(args[0]) and not is_tracked(table):
        return moved(table.map, args, kwargs)
    if len(args) != 1 or not callable(function := args[0]):
        raise _no_rule(f"{name} with these arguments")
    if isinstance(function, np.ufunc):
        return calls.call(function, table)()
    labels, extra = labels_of(table), kwargs.pop("args", ())
    if labels.ndim == 1:
        parts = iter(table)
    elif name == "apply" and kwargs.pop("axis", 0) in (1, "columns"):
        parts, labels = (row for _, row in table.iterrows()), pd.Series(0.0, labels.index)
    elif name == "apply":
        parts, labels = (column for _, column in table.items()), pd.Series(0.0, labels.columns)
    else:
        raise _no_rule("DataFrame.map")
    if kwargs.keys() & {"na_action", "raw", "result_type", "by_row"}:
        raise _no_rule(f"{name} with {', '.join(kwargs)}")
    results = [calls.call(function, x, *extra, **kwargs)() for x in parts]
    if any(np.ndim(x) for x in map(labels_of, results)):
        raise _no_rule(f"{name} with a function that returns more than one number")
    return moved(pd.Series, (results, labels.index), {"name": labels.name})


class _Indexer:
    """`table.loc` and its like."""

    def __init__(self, table: Any, name: str) -> None:
        self._table, self._name = table, name

    @in_place
    def __getitem__(self, key: Any) -> Any:
        return moved(lambda table: getattr(table, self._name)[key], (self._table,), {})

    @in_place
    def __setitem__(self, key: Any, x: Any) -> None:
        changed(
            self._table, lambda table, x: getattr(table, self._name).__setitem__(key, x), (x,), {}
        )


def _attribute(table: Any, name: str) -> Any:
    labels = table._labels
    if name in _OF_LABELS and hasattr(labels, name):
        return getattr(labels, name)
    if name in _INDEXERS:
        return _Indexer(table, name)
    if name == "values":
        return thawed(table._read())
    if name in ("T", "dtype", "dtypes"):
        return moved(operator.attrgetter(name), (table,), {})
    if callable(getattr(type(labels), name, None)):
        return in_place(lambda *args, **kwargs: method(table, name, args, kwargs))
    if hasattr(type(labels), name):
        raise _no_rule(name)
    if name in labels.axes[-1]:
        return table[name]
    return getattr(thawed(table._read()), name)  # it still passes for a Tensor


def apply_ufunc(ufunc: np.ufunc, how: str, args: Args, kwargs: Keywords) -> Any:
    if ufunc is np.matmul:
        return computing.dot(*args)
    if how != "__call__" or kwargs or ufunc.nout > 1:
        raise _no_rule(f"{ufunc.__name__}.{how}" + (" with options" if kwargs else ""))
    return elementwise(lambda *values: calls.call(ufunc, *values)(), *args)


def with_labels(node: Any, argument: Any) -> Any:
    """The node for an argument, with its labels if the argument is a Series or a DataFrame."""
    return Labelled(labels_of(argument), node) if is_table(argument) else node


_BY_METHOD = "sum mean prod max min var std cumsum cumprod clip round transpose squeeze take repeat"
_BY_METHOD += " argmax argmin argsort any all"


def prepare(function: Any, args: Args, kwargs: Keywords) -> Thunk | None:
    """Some of NumPy's functions call a table's own method. The others take its numbers."""
    name = {"amax": "max", "amin": "min", "around": "round"}.get(
        function.__name__, function.__name__
    )
    if name not in _BY_METHOD.split() or function.__module__ != "numpy" or not is_table(args[0]):
        return None
    options = dict(zip(_keywords(function), args, strict=False)) | kwargs
    del options["a"]
    if name == "clip":
        bounds = [options.get(f"a_{end}", options.get(end)) for end in ("min", "max")]
        return partial(method, args[0], name, tuple(bounds), {})
    if name not in ("round", "transpose", "take"):
        options.setdefault("axis", None)
    if name in ("var", "std"):
        options.setdefault("ddof", 0)
    return partial(method, args[0], name, (), options)


@prepares
def _any_callable(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    owner, name = args[0] if args else None, function.__name__
    is_indexer = type(owner).__module__ == "pandas.core.indexing" and hasattr(owner, "obj")
    if not reaches((*args, *kwargs.values(), *([owner.obj] if is_indexer else []))):  # type: ignore[union-attr]
        return partial(function, *args, **kwargs)
    if getattr(function, "__qualname__", "").startswith("is_"):  # a question about types
        return partial(function, *plain(args), **kwargs)
    if function in _FUNCTIONS:
        return partial(moved, function, args, kwargs)
    if is_indexer and name in ("__getitem__", "__setitem__"):
        return partial(getattr(_Indexer(owner.obj, owner.name), name), *args[1:])  # type: ignore[union-attr]
    if is_table(owner) and name == "__setattr__":
        return partial(changed, owner, setattr, args[1:], {})
    if is_table(owner):
        return partial(method, owner, name, args[1:], kwargs)
    raise _no_rule(getattr(function, "__qualname__", name))


def rule_for(function: Any) -> Function | None:
    return _any_callable if hasattr(function, "__name__") else None


def _special(name: str) -> Function:
    return in_place(lambda table, *args: method(table, name, args, {}))


Labelled.attribute = staticmethod(_attribute)
for _name in (*METHODS, *_CHANGING, "__getitem__", "__copy__", "__deepcopy__"):
    if _name.startswith("__"):
        setattr(Labelled, _name, _special(_name))
for _name in ("add", "sub", "mul", "truediv", "pow"):
    setattr(Labelled, f"__i{_name}__", _special(f"__i{_name}__"))
Labelled.__array_ufunc__ = lambda self, ufunc, how, *args, **kwargs: numpy_calls.apply_ufunc(  # type: ignore[attr-defined]
    ufunc, how, args, kwargs
)
Labelled.__array_function__ = lambda self, function, types, args, kwargs: calls.prepare(  # type: ignore[attr-defined]
    function, args, kwargs
)()
