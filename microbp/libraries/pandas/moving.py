"""The methods that only move entries. pandas runs them, on codes for the data that they move.

Every other argument is a label, a key or an option. pandas reads those, so it gets plain numbers.
"""

import operator
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.registry import in_place
from microbp.follow.runtime.calls import call
from microbp.libraries.pandas.labelled import (
    Labelled,
    Table,
    as_labels,
    as_plain,
    changed,
    is_table,
    labels_of,
    moved,
)
from microbp.libraries.signatures import positional_names

MOVING = """__copy__ __deepcopy__ add_prefix add_suffix align asfreq at_time between_time bfill
    combine_first copy count drop droplevel dropna explode ffill fillna filter first_valid_index get
    head infer_objects isna isnull item items iterrows itertuples join keys last_valid_index mask
    melt merge notna notnull pivot reindex reindex_like rename rename_axis reorder_levels repeat
    reset_index select_dtypes set_axis set_index shift sort_index squeeze stack swaplevel tail take
    to_dict to_frame to_list to_period to_timestamp tolist transpose truncate unstack where xs"""
CHANGING = "insert pop update"
PICKING = "sort_values nlargest nsmallest drop_duplicates"

_DATA = ("self", "data", "objs", "obj", "left", "right", "other", "value", "fill_value", "default")
_COLUMNS_AS_KEYS = {
    "merge": ("on", "left_on", "right_on"),
    "pivot": ("index", "columns"),
    "set_index": ("keys",),
    "groupby": ("by",),
    **dict.fromkeys(("join", "rolling", "resample"), ("on",)),
}


def with_plain_keys(function: Function, args: Args, kwargs: Keywords) -> tuple[Args, Keywords]:
    """The arguments of a call, in which only the data to be moved are still tracked."""
    names = positional_names(function)
    names = [*names, *map(str, range(len(names), len(args)))]  # for `*args`
    if kwargs.keys() & names[: len(args)]:
        raise TypeError(f"{function.__name__}() got an argument both by position and by name")
    given = dict(zip(names, args, strict=False)) | kwargs
    if function.__name__ in ("where", "mask"):
        given |= {k: evaluated(given[k], args[0]) for k in ("cond", "other") if k in given}
    given = {k: stand_in(x) if k in _DATA else as_labels(x) for k, x in given.items()}
    keys = [given.get(name) for name in _COLUMNS_AS_KEYS.get(function.__name__, ())]
    keys = [key for x in keys for key in (x if isinstance(x, list) else [x]) if key is not None]
    keys = [key.key if isinstance(key, pd.Grouper) else key for key in keys]
    frames = {k: x for k, x in given.items() if is_table(x) and k in ("self", "left", "right")}
    if function.__name__ == "merge" and not keys and not given.get("left_index"):
        frames = {k: x if x.ndim == 2 else x.to_frame() for k, x in frames.items()}
        if given.get("how") != "cross":
            keys = list(set.intersection(*(set(x.columns) for x in frames.values())))
    given |= {k: _with_plain_columns(x, keys) for k, x in frames.items()}
    return tuple(given.pop(name) for name in names[: len(args)]), given


def _with_plain_columns(table: Table, labels: list[Any]) -> Table:
    """Codes that differ may stand for equal numbers, so they cannot be keys."""
    labels = [label for label in labels if isinstance(label, Hashable)]
    if table.ndim == 1:
        return as_labels(table) if table.name in labels else table
    for label in labels:
        if label in table.columns and isinstance(column := table[label], Labelled):
            table = table.copy()
            changed(table, operator.setitem, (label, as_labels(column)), {})
    return table


def evaluated(x: Any, table: Table) -> Any:
    """An argument that may be given as a function of the table."""
    return call(x, table)() if callable(x) and not is_table(x) else x


def index_key(key: Any, table: Table) -> Any:
    if type(key) is tuple:
        return tuple(index_key(part, table) for part in key)
    return as_labels(evaluated(key, table))


def picked(table: Table, function: Function, args: Args, kwargs: Keywords) -> Table:
    """The rows or columns that a method such as `sort_values` picks by their plain numbers."""
    options = dict(zip(positional_names(function)[1:], args, strict=False)) | kwargs
    axis = int(options.get("axis") in (1, "columns"))
    numbers, is_renumbered = as_plain(table), options.pop("ignore_index", False)
    labels = numbers.axes[axis]
    levels = [*map(labels.get_level_values, range(labels.nlevels)), np.arange(len(labels))]
    numbered = numbers.set_axis(pd.MultiIndex.from_arrays(levels), axis=axis)
    places = function(numbered, **as_plain(options)).axes[axis].get_level_values(-1)
    result = moved(lambda table: table.take(places, axis=axis), (table,), {})
    return result.set_axis(range(len(places)), axis=axis) if is_renumbered else result


def overwrite(table: Table, new: Table) -> None:
    """Give a table new contents, for all who hold it."""
    changed(table, lambda table, new: table._update_inplace(new.copy()), (new,), {})


def assign_attribute(table: Table, name: str, x: Any) -> None:
    is_data = name in labels_of(table).axes[-1] and not hasattr(type(labels_of(table)), name)
    changed(table, setattr, (name, x if is_data else as_labels(x)), {})


class Indexer:
    """`table.loc` and its like, or with no name, the table's own brackets."""

    def __init__(self, table: Table, name: str | None = None, axis: Any = None) -> None:
        self._table, self._name, self._axis = table, name, axis

    def _of(self, table: Table) -> Any:
        indexer = table if self._name is None else getattr(table, self._name)
        return indexer if self._axis is None else indexer(self._axis)  # type: ignore[operator]

    def __call__(self, axis: Any = None) -> "Indexer":
        return Indexer(self._table, self._name, axis)

    @in_place
    def __getitem__(self, key: Any) -> Any:
        key = index_key(key, self._table)
        return moved(lambda table: self._of(table)[key], (self._table,), {})

    @in_place
    def __setitem__(self, key: Any, x: Any) -> None:
        key = index_key(key, self._table)
        changed(self._table, lambda table, x: self._of(table).__setitem__(key, x), (x,), {})
