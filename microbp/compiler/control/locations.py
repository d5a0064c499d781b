"""Where a side or a round has written: variables, attributes, items and arrays."""

from collections import deque
from collections.abc import Hashable
from types import CellType
from typing import Any

import numpy as np

from microbp.compiler.control.buffers import Root
from microbp.compiler.control.failures import Lost, Site, Unstageable
from microbp.compiler.control.indices import whole_number
from microbp.compiler.control.shots import MIXED, Camera, Choice, Rows, Shot, in_place_of
from microbp.compiler.control.stage import Scope, Stage
from microbp.follow.journal import places
from microbp.follow.journal.places import ABSENT, Place
from microbp.follow.mutable.array import Array

SOMETIMES = "only some rounds or branches write to what lies outside it"

Locations = dict[Hashable, "Location"]


class Location:
    """A place, whose value is taken and given in the form of a shot.

    Attributes:
        is_counter: Whether it lies outside the function, and has only been added to.
    """

    def __init__(self, stage: Stage, place: Place, is_journaled: bool = True) -> None:
        self._stage, self.place = stage, place
        self._is_journaled = is_journaled and type(place) is not Root
        self._is_outside = self._is_journaled and stage.journal.is_outside(place.holder)
        self.is_counter = place.identity in stage.journal.steps
        if self._is_outside and place.is_whole:
            raise Unstageable(f"it changes a {type(place.holder).__name__} outside itself")

    def may_stay(self) -> bool:
        """Whether a program can leave it as it was. It does not know what lies outside."""
        is_known = self.is_counter or self._stage.journal.has_overwritten(self.place)
        return is_known or not self._is_outside

    def is_written_as_before(self) -> bool:
        """At the end of a round: whether it has been counted or overwritten, as in the others."""
        journal, identity = self._stage.journal, self.place.identity
        if not self._is_outside or identity in journal.read:
            return True
        return identity in journal.steps if self.is_counter else journal.has_overwritten(self.place)

    def shot(self, camera: Camera) -> Shot:
        value = self.place.get()
        if type(self.place) is Root:  # its entries are taken as one number, which has no aliases
            return camera.of_numbers(value)
        return camera.of_contents(value) if self.place.is_whole else camera(value)

    def set(self, value: Any, is_final: bool = True) -> None:
        """Give it what the sides or rounds have left, or else what a round starts from."""
        place = self.place
        if isinstance(value, Lost) and place.is_whole:
            value.fail()
        if isinstance(value, Lost) and type(place) is Root:
            value = Lost(value.site, value.reason, (place.holder.size,))
        journal = self._stage.journal
        if self.is_counter:
            is_whole = _is_integer(value) and _is_integer(place.get())
            if not (is_whole and journal.count(place, "add", value - place.get())):
                journal.note_read(place)
        if self._is_journaled:
            journal.write(place, overwrites=is_final and not self.is_counter)
        place.set(in_place_of(place.holder, value) if type(place.holder) is list else value)

    def check(self, kind: Shot, site: Site | None) -> None:
        """Only a variable may be missing, since all its uses pass a hook."""
        is_missing = isinstance(kind, Choice) and any(x is ABSENT for x in kind.options)
        if kind.value is MIXED and is_missing and type(self.place.holder) is not CellType:
            raise Unstageable("an attribute or a key exists only in some rounds or branches", site)
        if type(self.place.holder) is deque and isinstance(kind, Rows):
            raise Unstageable("a deque changes its length", site)


def _is_integer(x: object) -> bool:
    return type(x) is int or whole_number(x) is not None


def written(stage: Stage, scope: Scope) -> Locations:
    """The locations that are older than the scope, and that it has changed."""
    found = {
        place.identity: Location(stage, place, is_journaled=False)
        for place, old in scope.variables
        if place.get() is not old
    }
    for write in stage.journal.writes(scope.noted):
        place = _whole(write.place)
        found[place.identity] = Location(stage, place)
    return found


def _whole(place: Place) -> Place:
    holder = place.holder
    if type(holder) is Array or (type(holder) is np.ndarray and holder.dtype.kind in "fiub"):
        return Root(holder)
    if type(holder) is list or (type(holder) in (dict, deque) and place.is_whole):
        return places.Contents(holder)
    if isinstance(place, places.Draw):
        raise Unstageable("it draws random numbers in a loop or a branch")
    if place.is_whole:
        raise Unstageable(f"it changes a {type(holder).__name__} in a loop or a branch")
    return place
