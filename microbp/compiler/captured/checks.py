"""Write the function that says whether all that a trace could read is as it was."""

import array
import copy
import enum
import types
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.api.matching import Source, same
from microbp.compiler.backends.python import define
from microbp.compiler.trace.tables import is_table

_ATOMS = frozenset([float, int, bool, str, bytes, complex, range, type(None), types.CodeType,
                    *np.sctypeDict.values()]) - {np.void}  # fmt: skip
_MOST_COPIED_BYTES = 4096  # up to here, copying an array's bytes is the quickest way to compare


def _identities(parts: Any) -> tuple[int, ...]:
    return tuple(map(id, parts.flat if isinstance(parts, np.ndarray) else parts))


def _holds(x: Any, held: bytes) -> bool:
    """Whether an array of the right size holds these bytes. `startswith` makes no copy of it."""
    return held.startswith(x if x.flags.c_contiguous and x.dtype.kind not in "mM" else x.tobytes())


_NAMES = {"identities": _identities, "holds": _holds, "same": same, "asarray": np.asarray}


class Place(NamedTuple):
    """Where a value is kept. `path` is an expression, with a gap for the holder and the key."""

    holder: Any
    path: str
    key: Any = None
    by_identity: bool = False

    def value(self) -> Any:
        return _reader(self.path)(self.holder, self.key)


@lru_cache(maxsize=64)
def _reader(path: str) -> Callable[[Any, Any], Any]:
    return define("holder, key", [f"return {path.format('holder', 'key')}"], dict(_NAMES))


def is_data(x: Any) -> bool:
    """Whether a copy can stand for `x`, to be compared with it later."""
    if isinstance(x, np.ndarray):
        return not x.dtype.hasobject
    return _is_plain(x) or isinstance(x, array.array | bytearray) or is_table(x)


def _is_plain(x: Any, depth: int = 0) -> bool:
    if type(x) not in (list, tuple, dict, set, frozenset):
        return type(x) in _ATOMS or isinstance(x, enum.Enum | np.dtype)
    parts = [*x, *x.values()] if type(x) is dict else x
    return _ATOMS.issuperset(map(type, parts)) or (
        depth < 8 and all(_is_plain(part, depth + 1) for part in parts)
    )


def _copied(x: Any) -> Any:
    """A copy of plain data that shares what cannot change, which `==` then need not look into."""
    if type(x) is dict:
        return dict(zip(x, map(_copied, x.values()), strict=True))
    if type(x) in (list, tuple) and not _ATOMS.issuperset(map(type, x)):
        parts = type(x)(map(_copied, x))
        return x if type(x) is tuple and _identities(parts) == _identities(x) else parts
    return copy.copy(x) if isinstance(x, list | set | array.array | bytearray) else x


@dataclass(eq=False, slots=True)
class Check:
    passes: Callable[[], bool]
    places: list[tuple[int, str, int]]  # to tell whether two checks watch the same
    size: int  # in bytes, of the arrays that it keeps


def check_of(
    read: list[tuple[Place, Any]], absent: Iterable[tuple[Mapping[Any, Any], frozenset[Any]]]
) -> Check:
    source = Source()
    source.names |= _NAMES
    tests: list[tuple[int, str]] = []
    first_paths: dict[int, str] = {}
    for place, x in read:
        key = source.name_of(place.key) if place.path.count("{}") > 1 else ""
        path = place.path.format(source.name_of(place.holder), key)
        if place.by_identity:
            tests.append((0, f"{path} is {source.name_of(x)}"))
        elif not isinstance(x, np.ndarray):
            tests.append((1, _test_of_data(source, path, x)))
        elif id(x) in first_paths:
            tests.append((0, f"{path} is {first_paths[id(x)]}"))
        else:
            first_paths[id(x)] = path
            tests.append((x.nbytes, _test_of_array(source, path, x)))
    for table, names in absent:
        if len(names) > 2:
            tests.append((0, f"{source.name_of(table.keys())}.isdisjoint({source.name_of(names)})"))
        else:
            tests += ((0, f"{source.name_of(n)} not in {source.name_of(table)}") for n in names)
    lines = [f" if not ({test}): return False" for _, test in sorted(tests, key=lambda t: t[0])]
    # A place that is gone, or holds something that cannot be compared, has changed.
    lines = ["try:", *lines, " return True", "except Exception: return False"]
    places = [(id(p.holder), p.path, hash(p.key)) for p, _ in read]
    return Check(define("", lines, source.names), places, sum(size for size, _ in tests))


def _test_of_data(source: Source, path: str, x: Any) -> str:
    kind = f"type(x := {path}) is {source.name_of(type(x))}"
    if is_table(x):
        return f"same({path}, {source.name_of(copy.deepcopy(x))})"
    kept = source.name_of(copied := _copied(x))
    if copied is x:
        return f"{path} is {kept} or same({path}, {kept})"
    order = f" and tuple(x) == {source.name_of(tuple(x))}" if type(x) is dict else ""
    return f"{kind} and x == {kept}{order}"


def _test_of_array(source: Source, path: str, x: Any) -> str:
    bare, name = (x, "x") if type(x) is np.ndarray else (np.asarray(x), "asarray(x)")
    if bare.flags.f_contiguous and bare.ndim > 1 and bare.nbytes > _MOST_COPIED_BYTES:
        bare, name = bare.T, f"{name}.T"
    held = source.name_of(bare.tobytes())
    small = bare.nbytes <= _MOST_COPIED_BYTES
    return (
        f"type(x := {path}) is {source.name_of(type(x))} and x.shape == {x.shape} and "
        f"x.dtype == {source.name_of(x.dtype)} and "
        + (f"{name}.tobytes() == {held}" if small else f"holds({name}, {held})")
    )
