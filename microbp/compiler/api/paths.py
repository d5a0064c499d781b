"""Give up early on a long trace with many guards, unless calls keep taking the same path.

Tracing costs several uncompiled calls, and such a program may never be used twice. So each call may
trace only a few times as far as the part of the path that the call before it has confirmed.
"""

from microbp.compiler.control.stage import Stage

_FEW_GUARDS, _SHORT = 16, 1000  # the second counts instructions
_REACH = 8


class Strayed(BaseException):
    """The path is not that of the call before. `except Exception` lets it pass."""


class Unconfirmed(BaseException):
    """The trace has gone as far as this call may."""


class Paths:
    """The decisions with which the last trace of one function began."""

    def __init__(self) -> None:
        self._known: list[float] = []

    def watch(self, stage: Stage) -> None:
        recorder, known = stage.recorder, self._known

        def at_a_guard() -> None:
            if (
                recorder.decisions == len(known)
                and recorder.decided_values()[: len(known)] != known
            ):
                raise Strayed(stage.why_unrolled())
            is_far = recorder.decisions > max(_FEW_GUARDS, _REACH * len(known))
            if is_far and len(recorder.instructions) > _SHORT:
                self._known = recorder.decided_values()[: recorder.decisions]
                raise Unconfirmed

        recorder.on_guard = at_a_guard
