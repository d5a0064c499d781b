"""How any layer tells `bp.compile` that the function which it is tracing must run uncompiled."""

from contextvars import ContextVar

raised: ContextVar[list["Uncompilable"] | None] = ContextVar("raised", default=None)


class Uncompilable(TypeError):
    """Tracing cannot go on. The message ends the sentence "f runs uncompiled, because …".

    The trace learns of it when it is made, so an `except` in the user's code cannot hide it.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        if (so_far := raised.get()) is not None:
            so_far.append(self)
