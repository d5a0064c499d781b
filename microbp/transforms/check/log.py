"""The events of one differentiated run, and where in the user's code they happened."""

import sys
from collections.abc import Hashable
from types import FrameType
from typing import NamedTuple

from microbp.follow.origins import Origin, origin_of
from microbp.ops.events import Event

DOUBTS = frozenset([Event.TIE, Event.KINK, Event.ESCAPE])  # the reasons to check a later call
_MOST_PLACED = 50  # events in a run; finding the line of every tie would slow a long loop


class Place(NamedTuple):
    file: str
    line: int


Site = tuple[Event, Place | None]


class Log(dict[Site, int]):
    """A listener that counts the events by their site."""

    _heard = 0
    has_stairs = False  # whether a search, or text with few digits, may have hidden a slope

    def __call__(self, event: Event, count: int) -> None:
        place = None
        if event is Event.TIE or event is Event.ESCAPE:
            self._heard += 1
            place = users_place() if self._heard <= _MOST_PLACED else None
        self[event, place] = self.get((event, place), 0) + count

    def count(self, *events: Hashable) -> int:
        return sum(count for (event, _), count in self.items() if event in events)

    @property
    def ties(self) -> int:
        return self.count(Event.TIE, Event.KINK)

    def places(self, event: Event) -> list[Place]:
        return [place for kind, place in self if kind is event and place is not None]


def ignore(event: Event, count: int) -> None:
    """The listener under `check=False`. Where there is a listener, no transform checks itself."""


def users_place() -> Place | None:
    """The innermost line of the user's that is running, or else that of a library."""
    frame: FrameType | None = sys._getframe(1)
    found = None
    while frame is not None:
        origin = origin_of(frame.f_code.co_filename)
        if origin is Origin.USER:
            return Place(frame.f_code.co_filename, frame.f_lineno)
        if found is None and origin is Origin.LIBRARY:
            found = Place(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return found
