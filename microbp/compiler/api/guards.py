"""Write the function that says whether all that a trace has read from outside is as it was."""

import enum
import operator
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from microbp.compiler.api.matching import Source
from microbp.compiler.backends.python import define
from microbp.follow.journal.log import Journal
from microbp.follow.journal.places import (
    ABSENT,
    IMMUTABLE,
    Answer,
    Attribute,
    Contents,
    Draw,
    Entry,
    Member,
    Numbers,
    Place,
    Slot,
    Table,
)
from microbp.follow.journal.whole import watch

_ATOMS = frozenset(
    [float, int, bool, str, bytes, complex, range, type(None), *np.sctypeDict.values()]
) - {np.void, np.object_}
_MOST_WRITTEN_OUT = 16  # items of a list, each with a test of its own
_MOST_COPIED_BYTES = 4096  # up to here, copying an array's bytes is the quickest way to compare


@dataclass(eq=False, slots=True)
class Guards:
    passes: Callable[[], bool]
    places: dict[Hashable, Place]
    size: int  # in bytes, of the arrays that it keeps copies of


def guards_for(places: dict[Hashable, Place]) -> Guards:
    """They compare each place with what it holds now. The cheapest tests come first."""
    source = Source()
    source.names |= {"holds": _holds, "asarray": np.asarray, "is_": operator.is_}
    tests: dict[str, int] = {}
    lists = []
    for place in _expanded(places.values()):
        if type(place) is Numbers:
            tests[_test_of_numbers(source, place.holder)] = np.asarray(place.holder).nbytes
        elif type(place) is Contents and type(place.holder) is list and _are_values(place.holder):
            lists.append(place.holder)
        else:
            tests[_test(source, place)] = place.is_whole
    if lists:
        tests[f"{source.name_of(lists)} == {source.name_of(list(map(list, lists)))}"] = 1
    lines = [f" if not ({test}): return False" for test in sorted(tests, key=tests.__getitem__)]
    # A place that is gone, or holds something that cannot be compared, has changed.
    lines = ["try:", *lines, " return True", "except Exception: return False"]
    return Guards(define("", lines, source.names), places, sum(tests.values()))


def guards_on_all(roots: list[Any]) -> Guards:
    """For a function that has not been traced here: guards on everything that it names."""
    journal = Journal(reads=True)
    watch(journal, roots, is_followed_too=True, may_write=False)
    return guards_for({key: x for key, x in journal.read.items() if type(x) is not Draw})


def _expanded(places: Iterable[Place]) -> Iterable[Place]:
    """Each place once, and for a class's member what each base has, up to its own class."""
    found: dict[Hashable, Place] = {}
    for place in places:
        if type(place) is not Member:
            found[place.identity] = place
            continue
        for base in place.holder.__mro__:
            if not base.__flags__ & IMMUTABLE:
                own = Attribute(base, place.key)
                found[own.identity] = own
            if place.key in vars(base):
                break
    return found.values()


def _test(source: Source, place: Place) -> str:
    name, holder, x = source.name_of, place.holder, place.get()
    if type(place) is Entry or type(place) is Attribute:
        is_live = type(place) is Entry or isinstance(holder, type | type(np))
        table = name(holder if type(place) is Entry else vars(holder)) if is_live else None
        table, key = table or f"{name(holder)}.__dict__", name(place.key)
        return f"{key} not in {table}" if x is ABSENT else _is(source, f"{table}[{key}]", x)
    if type(place) is Slot and x is not ABSENT:
        is_plain = type(holder).__flags__ & IMMUTABLE  # so the name is Python's own
        path = f"{name(holder)}.{place.key.__name__}" if is_plain else None
        return _is(source, path or f"{name(place.key.__get__)}({name(holder)})", x)
    if type(place) is Slot or type(place) is Answer:
        return _is(source, f"{name(place.get)}()", x)
    if type(holder) is dict:
        order = f"tuple({name(holder)}) == {name(tuple(x))}"
        if _are_values(x.values()):
            return f"{name(holder)} == {name(x)} and {order}"
        return f"{order} and all(map(is_, {name(holder.values())}, {name(list(x.values()))}))"
    if type(holder) is list:
        if len(x) > _MOST_WRITTEN_OUT:
            return f"len({name(holder)}) == {len(x)} and all(map(is_, {name(holder)}, {name(x)}))"
        items = "".join(f" and x[{k}] is {name(item)}" for k, item in enumerate(x))
        return f"len(x := {name(holder)}) == {len(x)}{items}"
    if type(holder) is set and _are_values(x):
        return f"{name(holder)} == {name(set(x))}"
    now = name(holder) if type(place) is Table else f"{name(place.get)}()"
    return f"{name(place.same)}({now}, {name(x)})"


def _is(source: Source, path: str, x: Any) -> str:
    kept = source.name_of(x)
    return (
        f"(x := {path}) is {kept} or same(x, {kept})" if _are_values([x]) else f"{path} is {kept}"
    )


def _are_values(parts: Any) -> bool:
    """Whether none of them can change, so that an equal one is as good."""
    return _ATOMS.issuperset(map(type, parts)) or all(
        type(x) in _ATOMS or issubclass(type(x), enum.Enum) or (type(x) is tuple and _are_values(x))
        for x in parts
    )


def _test_of_numbers(source: Source, x: Any) -> str:
    bare, path = np.asarray(x), source.name_of(x)
    path = path if type(x) is np.ndarray else f"asarray({path})"
    if bare.flags.f_contiguous and bare.ndim > 1 and bare.nbytes > _MOST_COPIED_BYTES:
        bare, path = bare.T, f"{path}.T"
    if bare.dtype.hasobject:
        source.name_of(bare.copy())  # so that no other object gets the address of an entry
    held = source.name_of(bare.tobytes())
    is_small = bare.nbytes <= _MOST_COPIED_BYTES
    layout = f"(x := {path}).shape == {bare.shape} and x.dtype == {source.name_of(bare.dtype)}"
    return f"{layout} and " + (f"x.tobytes() == {held}" if is_small else f"holds(x, {held})")


def _holds(x: Any, held: bytes) -> bool:
    """Whether an array of the right size holds these bytes. `startswith` makes no copy of it."""
    return held.startswith(x if x.flags.c_contiguous and x.dtype.kind not in "mMO" else x.tobytes())
