"""Which mutable objects may be one and the same, though the trace holds two.

After `y = a if c else b`, y is a new array in the trace, but a or b in Python. That is right until
one of the three is written to. Then the others are spoilt, which does no harm unless they are read.
"""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

import numpy as np

from microbp.compiler.control.failures import CopyChanged, Site, Unstageable
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import owner_of, stand_in

Key = TypeVar("Key")

SHARED = "something is changed in place that has two names in some rounds or branches"


class Group:
    """One object, or the memory that an array shares with its views."""

    __slots__ = ("member", "partners", "site")

    def __init__(self, member: Any) -> None:
        self.member = member
        self.partners: set[Group] = set()
        self.site: Site | None = None


class _Watch(NamedTuple):
    group: Group
    contents: object


class Mark(NamedTuple):
    links: int
    watches: int


class Aliases:
    """The groups of one trace.

    Attributes:
        copied: The partner of whatever a packed list holds a copy of. That must never change.
    """

    def __init__(self) -> None:
        self._groups: dict[int, tuple[object, Group]] = {}
        self._links: list[tuple[Group, Group]] = []
        self._watches: list[_Watch] = []
        self.bases: dict[int, Any] = {}  # by the id of its memory: what a computed view is of
        self.copied = Group(None)

    def _owner(self, x: Any) -> object:
        if type(x) is Array:
            memory = x._shared()
            if id(memory) in self.bases:
                return self._owner(self.bases[id(memory)])
            return memory if memory.buffer is None else owner_of(memory.buffer)
        return owner_of(x) if isinstance(x, np.ndarray) else x

    def group(self, x: object) -> Group:
        owner = self._owner(x)
        return self._groups.setdefault(id(owner), (owner, Group(x)))[1]

    def partners(self, x: object) -> set[Group]:
        found = self._groups.get(id(self._owner(x))) if self._links else None
        return found[1].partners if found else set()

    def around(self, x: object) -> set[Group]:
        """The groups that x may belong to."""
        return {self.group(x), *self.partners(x)}

    def older(self, x: object, is_older: Callable[[Any], bool]) -> set[Group]:
        """Those of them that were there before a scope."""
        return {g for g in self.around(x) if g is self.copied or is_older(g.member)}

    def pairs(self, objects: dict[Key, Any]) -> set[tuple[Key, Key]]:
        """The keys of those that may be the same."""
        groups = {key: self.group(x) for key, x in objects.items()}
        return {
            (one, other)
            for one, other in combinations(groups, 2)
            if groups[one] is groups[other] or groups[one] in groups[other].partners
        }

    def link(self, x: object, others: Iterable[Group], site: Site | None) -> None:
        group = self.group(x)
        for other in set(others) - group.partners - {group}:
            for one, another in (group, other), (other, group):
                if not one.partners and (contents := _contents(one.member)) is not None:
                    self._watches.append(_Watch(one, contents))
                one.partners.add(another)
                one.site = site or one.site
            self._links.append((group, other))

    def note_copy(self, x: object, site: Site | None) -> None:
        for group in self.around(x) - {self.copied}:
            self.link(group.member, [self.copied], site)

    def check(self) -> None:
        """Only a write to a tracked array spoils its partners, so no other must have happened."""
        for group, before in self._watches:
            now = _contents(group.member)
            if now is not None and not _is_unchanged(before, now):
                is_copied = self.copied in group.partners
                raise CopyChanged(group.site) if is_copied else Unstageable(SHARED, group.site)

    def watch_anew(self, x: object) -> None:
        """Its form has changed, but not what it stands for."""
        self._watches = [
            w._replace(contents=_contents(x)) if w.group.member is x else w for w in self._watches
        ]

    def mark(self) -> Mark:
        return Mark(len(self._links), len(self._watches))

    def rewind(self, mark: Mark, keeps: Callable[[Any], bool] = lambda x: False) -> None:
        """Forget the links since a mark, but for the copies of what it `keeps`."""
        links, watches = self._links[mark.links :], self._watches[mark.watches :]
        del self._links[mark.links :], self._watches[mark.watches :]
        for group, other in links:
            if other is self.copied and keeps(group.member):
                self._links.append((group, other))
            else:
                group.partners.discard(other)
                other.partners.discard(group)
        self._watches += [x for x in watches if x.group.partners]


def _contents(x: Any) -> object:
    if x is None or type(x := stand_in(x)) is Array:
        return None
    if isinstance(x, np.ndarray):
        return owner_of(x).tobytes()
    if isinstance(x, dict):
        return [*x, *x.values()]
    return list(x) if isinstance(x, list) else list(attributes_of(x).values())


def _is_unchanged(before: Any, now: Any) -> bool:
    return bool(before == now if type(now) is bytes else [*map(id, before)] == [*map(id, now)])


def attributes_of(x: object) -> dict[str, Any]:
    """Those in an object's `__dict__` and in its slots."""
    state: Any = object.__getstate__(x) if type(x).__module__ != "types" else vars(x)
    own, slots = state if type(state) is tuple else (state, {})
    return {**(own or {}), **slots}
