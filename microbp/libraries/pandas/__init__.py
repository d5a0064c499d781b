"""pandas keeps its meaning, or is refused. Its own code is never followed.

A method moves entries (`moving`), computes (`computing`), calls back (`callbacks`, `grouping`), has
no gradient, or has no rule. This module is what `follow` sees of them.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.tracked import plain, reaches
from microbp.follow.registry import prepares
from microbp.follow.runtime import calls
from microbp.libraries.pandas import computing
from microbp.libraries.pandas.arguments import no_rule
from microbp.libraries.pandas.computing import elementwise
from microbp.libraries.pandas.grouping import GROUPS, WINDOWS, parts_of
from microbp.libraries.pandas.labelled import Labelled, as_labels, is_table, labels_of, moved
from microbp.libraries.pandas.methods import attribute, method
from microbp.libraries.pandas.moving import Indexer, with_plain_keys
from microbp.libraries.signatures import arguments_of, positional_names

__all__ = ["apply_ufunc", "attribute", "method", "prepare", "rule_for", "with_labels"]

_MOVING = (pd.concat, pd.merge, pd.isna, pd.notna)
_MAKING_LABELS = (pd.Index, pd.cut, pd.qcut)


def apply_ufunc(ufunc: np.ufunc, how: str, args: Args, kwargs: Keywords) -> Any:
    if ufunc is np.matmul:
        return computing.dot(*args)
    if how != "__call__" or kwargs or ufunc.nout > 1:
        raise no_rule(f"{ufunc.__name__}.{how}" + (" with options" if kwargs else ""))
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
    options = dict(zip(positional_names(function), args, strict=False)) | kwargs
    del options["a"]
    if name == "clip":
        bounds = [options.get(f"a_{end}", options.get(end)) for end in ("min", "max")]
        return partial(method, args[0], name, tuple(bounds), {})
    if name not in ("round", "transpose", "take"):
        options.setdefault("axis", None)
    if name in ("var", "std"):
        options.setdefault("ddof", 0)
    return partial(method, args[0], name, (), options)


def _moved(function: Function, args: Args, kwargs: Keywords) -> Any:
    return moved(function, *with_plain_keys(function, args, kwargs))


def _constructed(kind: type, args: Args, kwargs: Keywords) -> Any:
    options = arguments_of(kind, args, kwargs)
    dtype = options.pop("dtype", None)
    table = _moved(kind, (), options)
    return table if dtype is None else computing.astype(table, dtype)


@prepares
def _any_callable(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    owner: Any = args[0] if args else None
    name = function.__name__
    is_indexer = type(owner).__module__ == "pandas.core.indexing" and hasattr(owner, "obj")
    if not reaches((*args, *kwargs.values(), *([owner.obj] if is_indexer else []))):
        return partial(function, *args, **kwargs)
    if getattr(function, "__qualname__", "").startswith("is_"):  # a question about types
        return partial(function, *plain(args), **kwargs)
    if function in (pd.Series, pd.DataFrame):
        return partial(_constructed, function, args, kwargs)
    if function in _MOVING:
        return partial(_moved, function, args, kwargs)
    if function in _MAKING_LABELS:
        return partial(function, *as_labels(args), **as_labels(kwargs))
    if is_indexer and name in ("__getitem__", "__setitem__"):
        indexer = Indexer(owner.obj, owner.name, getattr(owner, "axis", None))
        return partial(getattr(indexer, name), *args[1:])
    if is_table(owner) and hasattr(type(labels_of(owner)), name):
        return partial(method, owner, name, args[1:], kwargs)
    if isinstance(owner, (*GROUPS, *WINDOWS)):
        return partial(parts_of(owner).call_method, name, args[1:], kwargs)
    raise no_rule(getattr(function, "__qualname__", name))


def rule_for(function: Any) -> Function | None:
    return _any_callable if hasattr(function, "__name__") else None
