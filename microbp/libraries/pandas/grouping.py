"""Groups and windows. pandas cuts the codes into parts, and each part is computed on its own."""

from collections.abc import Iterator
from typing import Any

from microbp.follow.refusal import refusal
from microbp.follow.registry import in_place
from microbp.follow.runtime.calls import call
from microbp.follow.state import current_ledger
from microbp.libraries.pandas.labelled import decoded, encoded

_REDUCING = ("sum", "prod", "mean", "var", "std", "sem", "max", "min", "median")
_RUNNING = ("cumsum", "cumprod", "cummax", "cummin", "diff", "pct_change")
_MOVING = ("first", "last", "head", "tail", "shift", "get_group", "size", "count", "ngroup")


class Parts:
    """What `groupby`, `rolling` or `expanding` gives for a table of tracked numbers."""

    def __init__(self, parts: Any) -> None:
        self._parts, self._ledger = parts, current_ledger()

    @in_place
    def __getitem__(self, columns: Any) -> "Parts":
        return Parts(self._parts[columns])

    def __iter__(self) -> Iterator[Any]:
        return (decoded(part, self._ledger) for part in self._parts)

    def __getattr__(self, name: str) -> Any:
        is_grouped = hasattr(self._parts, "ngroup")
        reduce = "agg" if is_grouped else "apply"
        if name in _REDUCING or (name in _RUNNING and is_grouped):
            how = reduce if name in _REDUCING else "transform"
            return in_place(lambda *args, **kwargs: self._each(how, name, *args, **kwargs))
        if name in ("agg", "aggregate", "apply") or (name == "transform" and is_grouped):
            how = name if is_grouped else reduce
            return in_place(lambda *args, **kwargs: self._each(how, *args, **kwargs))
        if name in _MOVING:
            moving = getattr(self._parts, name)
            return lambda *args, **kwargs: decoded(moving(*args, **kwargs), self._ledger)
        if name in getattr(self._parts.obj, "columns", ()):
            return self[name]
        if name.startswith("_"):
            raise AttributeError(name)
        raise refusal(f"pandas' {name}", "on groups or windows, it has no derivative rule")

    def _each(self, how: str, function: Any = None, /, *args: Any, **kwargs: Any) -> Any:
        if not callable(function) and function not in (*_REDUCING, *_RUNNING):
            given = kwargs if function is None else function
            raise refusal(f"pandas' {how}", f"with {given!r}, it has no derivative rule")

        def on_codes(codes: Any) -> Any:
            part = decoded(codes, self._ledger)
            given = (getattr(part, function),) if isinstance(function, str) else (function, part)
            return encoded(call(*given, *args, **kwargs)(), self._ledger)

        return decoded(getattr(self._parts, how)(on_codes), self._ledger)
