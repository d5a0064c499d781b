"""Groups and windows. pandas cuts the codes into parts, and each part is computed on its own."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import typing as kinds

from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.refusal import refusal
from microbp.follow.registry import in_place
from microbp.follow.runtime.calls import call
from microbp.follow.state import current_ledger
from microbp.libraries.pandas.arguments import no_rule, options_for
from microbp.libraries.pandas.callbacks import as_method, each_on_codes, on_codes, with_tracked_part
from microbp.libraries.pandas.computing import METHODS
from microbp.libraries.pandas.labelled import Table, as_plain, decoded, encoded
from microbp.libraries.pandas.moving import with_plain_keys
from microbp.libraries.signatures import arguments_of

GROUPS = (kinds.DataFrameGroupBy, kinds.SeriesGroupBy, kinds.Resampler)
WINDOWS = (kinds.Rolling, kinds.Expanding)

_REDUCING = ("sum", "prod", "mean", "var", "std", "sem", "max", "min", "median", "quantile")
_RUNNING = ("cumsum", "cumprod", "cummax", "cummin", "diff", "pct_change")
_MOVING = """first last head tail nth shift ffill bfill asfreq get_group size count ngroup cumcount
    rolling expanding"""
_OF_LABELS = ("ngroups", "groups", "indices")


class _Parts:
    """pandas' own groups or windows of a table of codes, whose results come back as tracked."""

    def __init__(self, parts: Any) -> None:
        self._parts, self._ledger = parts, current_ledger()

    @in_place
    def __getitem__(self, columns: Any) -> Any:
        return type(self)(self._parts[columns])

    def __iter__(self) -> Iterator[Any]:
        return (decoded(part, self._ledger) for part in self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _OF_LABELS:
            return getattr(self._parts, name)
        if not hasattr(type(self._parts), name):
            return type(self)(getattr(self._parts, name))  # a column
        return in_place(lambda *args, **kwargs: self.call_method(name, args, kwargs))

    def call_method(self, name: str, args: Args, kwargs: Keywords) -> Any:
        own = getattr(type(self._parts), name)
        if name == "pipe":
            return call(args[0], self, *args[1:], **kwargs)()
        if name in _MOVING.split() and callable(own):
            args, kwargs = encoded(with_plain_keys(own, (None, *args), kwargs), self._ledger)
            result = own(self._parts, *args[1:], **kwargs)
        else:
            result = self._computed(name, own, args, kwargs)
        return parts_of(result) if isinstance(result, WINDOWS) else decoded(result, self._ledger)

    def _computed(self, name: str, own: Function, args: Args, kwargs: Keywords) -> Any:
        """A table of codes."""
        raise refusal(f"pandas' {name}", "on groups or windows, it has no derivative rule")

    def _statistic(self, name: str, own: Function, args: Args, kwargs: Keywords) -> Keywords:
        options = options_for(METHODS[name], own, args, kwargs)
        if np.ndim(options.get("q", 0)):
            raise no_rule("quantile of groups with several values of q")
        if options.get("min_count", 0) < 0:
            del options["min_count"]
        return options


class Groups(_Parts):
    """What `groupby` or `resample` gives."""

    def _computed(self, name: str, own: Function, args: Args, kwargs: Keywords) -> Any:
        if name in (*_REDUCING, *_RUNNING):
            return self._by_name("agg" if name in _REDUCING else "transform", name, args, kwargs)
        if name not in ("agg", "aggregate", "apply", "transform", "filter"):
            return super()._computed(name, own, args, kwargs)
        options = dict(kwargs)
        function, *extra = args or [options.pop("func", None)]
        if options.pop("engine", None) not in (None, "cython"):
            raise no_rule(f"{name} with engine=")
        if function is None:  # the results are named by keywords
            return own(self._parts, **each_on_codes(options))
        if name != "filter" and isinstance(method := as_method(function), str):
            if name == "transform" and method in _REDUCING:
                return self._by_name(name, method, tuple(extra), options)
            if name == "transform" and method in _MOVING.split():
                return own(self._parts, method, *as_plain(extra), **as_plain(options))
            return encoded(self.call_method(method, tuple(extra), options), self._ledger)
        settings = {key: options.pop(key) for key in ("include_groups", "dropna") if key in options}
        return own(self._parts, each_on_codes(function, *extra, **options), **settings)

    def _by_name(self, how: str, name: str, args: Args, kwargs: Keywords) -> Any:
        parts = self._parts
        options = self._statistic(name, getattr(type(parts), name), args, kwargs)
        if options.pop("numeric_only", False) and parts.obj.ndim == 2:
            parts = parts[parts.count().columns.intersection(_numeric_columns(parts), sort=False)]
        result = getattr(parts, how)(on_codes(name, **options))
        if name in ("sum", "prod") and how == "agg" and not options.get("min_count"):
            counts = parts.count()  # an empty group is not called back
            is_empty = (counts == 0) & result.isna()
            return (
                result.mask(is_empty, float(name == "prod")) if is_empty.any(axis=None) else result
            )
        return result


def _numeric_columns(groups: Any) -> pd.Index:
    """Those that are not keys."""
    others = groups.first() if isinstance(groups, kinds.Resampler) else groups.shift(0)
    return others.select_dtypes(["number", "bool"]).columns


class Windows(_Parts):
    """What `rolling` or `expanding` gives."""

    def _computed(self, name: str, own: Function, args: Args, kwargs: Keywords) -> Any:
        if name in ("agg", "aggregate") and args and isinstance(method := as_method(args[0]), str):
            return encoded(self.call_method(method, args[1:], kwargs), self._ledger)
        if name in ("agg", "aggregate") and args and callable(args[0]):
            return self._each(args[0], args[1:], kwargs)
        if name == "apply":
            given = arguments_of(own, (None, *args), kwargs)
            if given.get("engine") not in (None, "cython"):
                raise no_rule("apply with engine=")
            extra, keywords = given.get("args") or (), given.get("kwargs") or {}
            return self._each(given["func"], extra, keywords, given.get("raw", False))
        if name not in _REDUCING:
            return super()._computed(name, own, args, kwargs)
        options = self._statistic(name, own, args, kwargs)
        if options.pop("numeric_only", False) and self._parts.obj.ndim == 2:
            numeric = self._parts.obj.select_dtypes(["number", "bool"]).columns
            return Windows(self._parts[numeric])._each(name, (), options)
        return self._each(name, (), options)

    def _each(
        self, function: Function | str, args: Args, kwargs: Keywords, raw: bool = False
    ) -> Any:
        least = self._parts.min_periods
        if least is None:
            least = self._parts.window if isinstance(self._parts.window, int) else 1

        def on_window(window: Table) -> Any:
            # Windows take an infinity for missing, and pandas cannot see that a code is one.
            if (is_infinite := np.isinf(window)).any():
                window = window.mask(is_infinite)
                if window.count() < least:
                    return np.nan
            if function == "sem" and _divides_sem_by_freedom():
                return _sem_by_freedom(window, **kwargs)
            if isinstance(function, str):
                return call(getattr(window, function), **kwargs)()
            return call(function, window.to_numpy() if raw else window, *args, **kwargs)()

        return self._parts.apply(with_tracked_part(on_window))


@cache
def _divides_sem_by_freedom() -> bool:
    """Older versions of pandas divide a window's deviation by √(n − ddof), and not by √n."""
    return bool(pd.Series([0.0, 2.0]).rolling(2).sem().iloc[1] > 1.2)


def _sem_by_freedom(window: Table, ddof: int = 1) -> Any:
    return window.std() / np.sqrt(window.count() - ddof) if window.count() > ddof else np.nan


def parts_of(parts: Any) -> Groups | Windows:
    """For pandas' groups or windows, whether of codes or of a plain table."""
    if not isinstance(parts, (*GROUPS, *WINDOWS)) or vars(parts).get("method") == "table":
        raise no_rule("rolling with win_type= or method=")
    return Groups(parts) if isinstance(parts, GROUPS) else Windows(parts)
