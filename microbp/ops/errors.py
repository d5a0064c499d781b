"""The errors by which any layer says that a call cannot be differentiated, or compiled."""

from collections.abc import Callable
from contextvars import ContextVar
from enum import Flag, auto

from microbp._pickles import picklable


@picklable
class NoRule(TypeError):
    """Raised before anything is done, so that whoever catches it may try another way."""

    def __init__(self, call: str, elementwise: bool = False) -> None:
        super().__init__(call, elementwise)

    def __str__(self) -> str:
        call, elementwise = self.args
        maker = "bp.primitive, as it is elementwise" if elementwise else "bp.array_primitive"
        return (
            f"{call} has no derivative rule in microbp. Build it from functions that have one, "
            f"give it one with {maker}, or call it on .data if it needs no gradient."
        )


raised: ContextVar[list["Uncompilable"] | None] = ContextVar("raised", default=None)
# Inside a transform, `(what, why) -> error`, which names the user's line. None outside.
refuser: ContextVar[Callable[[str, str], Exception] | None] = ContextVar("refuser", default=None)


class Uncompilable(TypeError):
    """Tracing cannot go on. The message ends the sentence "f runs uncompiled, because …".

    The trace learns of it when it is made, so an `except` in the user's code cannot hide it.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        if (so_far := raised.get()) is not None:
            so_far.append(self)


class Deferred(Uncompilable):
    """This one call must run the plain function, which may raise. Others may still be compiled."""


TRACED_TEXT = "<traced"  # how the text of a traced number begins


class Traits(Flag):
    """What a program ignores about its arguments, unless the traced function has looked at it."""

    MEMORY_ORDER = auto()
    FLOAT_TYPES = auto()  # Python's or NumPy's
    IDENTITY = auto()  # which arrays are one object


class Assuming:
    """Traced numbers, whose program can hand a call over to the plain function."""

    __slots__ = ()

    def assume_finite(self) -> None:
        """Run the plain function in the place of the program wherever an entry is ∞ or NaN."""
        raise NotImplementedError

    def depend_on(self, traits: Traits) -> None:
        """Use the program only for calls whose arguments have the traced call's traits."""
        raise NotImplementedError
