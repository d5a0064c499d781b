"""What a trace gets from a clock. It is no obstacle until something is computed from it.

Many libraries note the time at which an object was made, and never look at it again.
"""

from typing import NoReturn

from microbp.follow.journal.known import CLOCK
from microbp.follow.journal.log import Irreversible, Journal
from microbp.follow.refusal import users_line


class Reading:
    """Stands in for a time. It can be stored and subtracted, and any other use stops the trace."""

    __slots__ = ("_journal", "line")

    def __init__(self, journal: Journal) -> None:
        self._journal, self.line = journal, users_line()

    def __sub__(self, _: object) -> "Reading":
        return self

    def stop(self, *_: object, **__: object) -> NoReturn:
        self._journal.obstruct(CLOCK, line=self.line)
        raise Irreversible(f"{CLOCK}\n{self.line}")

    __rsub__ = __sub__
    __add__ = __radd__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = stop
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __divmod__ = __rdivmod__ = stop
    __neg__ = __pos__ = __abs__ = __round__ = __and__ = __rand__ = __xor__ = __rshift__ = stop
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __hash__ = __bool__ = stop
    __float__ = __int__ = __index__ = __str__ = __repr__ = __format__ = __array__ = stop

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.stop()
