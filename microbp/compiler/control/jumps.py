"""`break`, `continue` and `return` as flags, which a program can compute like any other number."""

from typing import Any, NamedTuple, TypeAlias

from microbp.compiler.control.choices import NOTHING
from microbp.compiler.trace.traced import Traced

Truth: TypeAlias = bool | Traced


class Jump(NamedTuple):
    """How a block ended. Each flag implies the one before it."""

    skips: Truth  # the rest of the round
    stops: Truth  # the loop
    returns: Truth
    value: Any

    def taken(self) -> "Jump":
        """What it is where it does skip. A flag that is the same number is then true as well."""
        place = getattr(self.skips, "place", None)
        stops, returns = (
            getattr(x, "place", ...) == place or x for x in (self.stops, self.returns)
        )
        return Jump(True, stops, returns, self.value)


NO_JUMP = Jump(False, False, False, NOTHING)
CONTINUE = Jump(True, False, False, NOTHING)
BREAK = Jump(True, True, False, NOTHING)


def returning(value: Any) -> Jump:
    return Jump(True, True, True, value)


def negated(truth: Truth) -> Truth:
    return ~truth if isinstance(truth, Traced) else not truth
