"""What a method or an attribute of a table does, where the table or an argument is tracked."""

import operator
from typing import Any

from microbp.follow.interpreter import Args, Keywords
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import plain, thawed
from microbp.follow.registry import in_place
from microbp.follow.runtime.escapes import note_written
from microbp.follow.state import current_ledger
from microbp.libraries.pandas import moving
from microbp.libraries.pandas.arguments import no_rule, options_for
from microbp.libraries.pandas.callbacks import CALLING_BACK, calling_back
from microbp.libraries.pandas.computing import METHODS
from microbp.libraries.pandas.ewm import ExponentialWindow
from microbp.libraries.pandas.grouping import parts_of
from microbp.libraries.pandas.labelled import (
    Labelled,
    Table,
    as_labels,
    as_plain,
    changed,
    encoded,
    labels_of,
    moved,
)
from microbp.libraries.pandas.moving import Indexer, with_plain_keys

_MOVING, _CHANGING, _PICKING = map(str.split, (moving.MOVING, moving.CHANGING, moving.PICKING))
_PARTING = ("groupby", "resample", "rolling", "expanding")
# Their results do not change with a small change in the numbers.
_STEPWISE = """all any argmax argmin argsort between duplicated equals idxmax idxmin isin nunique
    rank searchsorted""".split()  # noqa: SIM905
_LEAVING = ("to_csv", "to_html", "to_json", "to_latex", "to_markdown", "to_string", "value_counts")
_SHOWING = ("info", "__repr__", "__str__")
_OF_LABELS = ("index", "columns", "name", "ndim", "size", "axes", "empty", "attrs")
_OF_ORDER = ("is_unique", "is_monotonic_increasing", "is_monotonic_decreasing")


def method(table: Table, name: str, args: Args, kwargs: Keywords) -> Any:
    """`table.name(*args, **kwargs)`."""
    table = stand_in(table)
    if name in METHODS and name.startswith("__"):
        return METHODS[name](table, *args)
    if name in ("__getitem__", "__setitem__"):
        return getattr(Indexer(table), name)(*args)
    if name == "__delitem__":
        return changed(table, operator.delitem, as_labels(args), {})
    if name == "__setattr__":
        return moving.assign_attribute(table, *args)
    if name.startswith("__i") and f"__{name[3:]}" in METHODS:
        result = METHODS[f"__{name[3:]}"](table, *args)
        moving.overwrite(table, result.reindex_like(labels_of(table)))
        return table
    if kwargs.get("inplace"):
        return moving.overwrite(table, method(table, name, args, kwargs | {"inplace": False}))
    own = getattr(type(labels_of(table)), name)
    if rule := ExponentialWindow if name == "ewm" else METHODS.get(name):
        return rule(table, **options_for(rule, own, args, kwargs))
    if name in CALLING_BACK:
        return calling_back(table, name, args, kwargs)
    if name in _PICKING:
        return moving.picked(table, own, args, kwargs)
    if name == "unique":
        return table.drop_duplicates().to_numpy()
    if name in (*_MOVING, *_CHANGING, *_PARTING):
        args, kwargs = with_plain_keys(own, (table, *args), kwargs)
        if name in _PARTING:
            return parts_of(own(*encoded(args, current_ledger()), **kwargs))
        return (
            moved(own, args, kwargs) if name in _MOVING else changed(table, own, args[1:], kwargs)
        )
    if name in _LEAVING and name.startswith("to_"):
        targets = [*args[:1], *(kwargs[key] for key in ("path_or_buf", "buf") if key in kwargs)]
        if targets and targets[0] is not None:
            note_written(targets[0], (), True)
            return own(*plain((table, *args)), **plain(kwargs))
    if name in (*_STEPWISE, *_LEAVING, *_SHOWING):
        convert = as_plain if name in _STEPWISE else as_labels if name in _LEAVING else plain
        return own(*convert((table, *args)), **convert(kwargs))
    raise no_rule(name)


def attribute(table: Labelled, name: str) -> Any:
    labels = labels_of(table)
    if name in _OF_LABELS and hasattr(labels, name):
        return getattr(labels, name)
    if name in ("loc", "iloc", "at", "iat"):
        return Indexer(table, name)
    if name == "values":
        return METHODS["to_numpy"](table)
    if name in ("T", "dtype", "dtypes", "hasnans"):
        return moved(operator.attrgetter(name), (table,), {})
    if name in _OF_ORDER:
        return getattr(as_plain(table), name)
    if hasattr(type(labels), name):
        if callable(found := getattr(type(labels), name)) and not isinstance(found, type):
            return in_place(lambda *args, **kwargs: method(table, name, args, kwargs))
        raise no_rule(name)
    if name in labels.axes[-1]:
        return table[name]
    return getattr(thawed(table._read()), name)  # it still passes for a Tensor
