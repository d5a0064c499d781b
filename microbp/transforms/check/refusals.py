"""What the check says when an answer fails: the numbers, the user's line, and what to do."""

import linecache

import numpy as np

from microbp.follow.origins import name_of
from microbp.follow.refusal import warn as warn_user
from microbp.ops.events import Event
from microbp.transforms.check import locate
from microbp.transforms.check.differences import Contradiction, Line
from microbp.transforms.check.log import Place, users_place
from microbp.transforms.check.probe import CheckFailed, Probe
from microbp.transforms.check.run import Run

_CAUSES = {
    Event.ESCAPE: "A number leaves as text, bytes or a key here, and loses its gradient. Keep the "
    "number itself, and do not cache what is computed from it.",
    Event.TIE: "An exact tie decides something here. Use one formula that holds on both sides of "
    "it, or start from another point.",
}
_NO_CAUSE = (
    "Some step up to here depends on the argument in a way that no rule sees, as a bisection or a "
    "lookup does. Use a solver from scipy.optimize, or give the step a rule with "
    "bp.array_primitive."
)
_NO_CAUSE_OF_VALUE = (
    "Some step up to here treats tracked numbers unlike plain ones. Write it with plain NumPy "
    "arrays and functions, or give it a rule with bp.array_primitive."
)
_POLE = (
    "Some step up to here overflows, or has an infinite slope that a later one cancels. "
    "bp.find_nan names it; write the formula without it."
)
_WAY_OUT = "If the difference is meant, use bp.stop_gradient, or pass check=False."


def of_size(probe: Probe, run: Run, size: int) -> CheckFailed:
    what = (
        f"returns {len(run.value)} number(s) when it is differentiated, but {size} on plain numbers"
    )
    return _refusal(probe, run, what, locate.wrong_value(probe), _NO_CAUSE_OF_VALUE)


def of_value(probe: Probe, run: Run, entry: int, plain: float) -> CheckFailed:
    what = (
        f"returns {run.value[entry]:.9g}{_in_entry(run, entry)} when it is differentiated, "
        f"but {plain:.9g} on plain numbers"
    )
    return _refusal(probe, run, what, locate.wrong_value(probe), _NO_CAUSE_OF_VALUE)


def of_slope(probe: Probe, run: Run, found: Contradiction, line: Line) -> CheckFailed:
    shift = line.direction.shift
    if np.count_nonzero(shift) == 1 and run.claim.weights is None:
        unit, along = (
            float(shift.sum()),
            "" if len(shift) == 1 else f" by entry {abs(shift).argmax()} of {probe.call.name}",
        )
    else:
        unit, along = 1.0, " along a test direction"
    entry = _in_entry(run, found.row) if run.claim.weights is None else ""
    what = (
        f"would get the slope {found.claimed / unit + 0:.9g}{entry}{along}, but on plain numbers "
        f"its slope is {found.measured / unit + 0:.9g}"
    )
    place = locate.wrong_slope(probe, line.sides[0] * shift, line.step)
    return _refusal(probe, run, what, place, _NO_CAUSE if np.isfinite(found.claimed) else _POLE)


def of_state(probe: Probe, run: Run) -> CheckFailed:
    what = "has a wrong derivative at this special point, and its state has moved on since the call"
    return _refusal(probe, run, what, None, _CAUSES[Event.TIE])


def warn(probe: Probe, run: Run, obstacle: str) -> None:
    """The one warning: there is reason to doubt, and the function cannot be run again."""
    events = [event for event, _ in run.log if event in (Event.TIE, Event.ESCAPE, Event.KINK)]
    place = next(iter(run.log.places(events[0])), locate.definition(probe.call.function))
    warn_user(
        f"the derivative of {name_of(probe.call.function)} may be wrong: {events[0].value}.\n"
        f"{_shown(place)}\nIt cannot be checked, because {obstacle}\n"
        "Move that out of the function, or pass check=False."
    )


def _in_entry(run: Run, entry: int) -> str:
    return f" in entry {entry} of its result" if len(run.value) > 1 else ""


def _refusal(probe: Probe, run: Run, what: str, place: Place | None, otherwise: str) -> CheckFailed:
    parts = [f"{name_of(probe.call.function)} {what}."]
    for event, cause in _CAUSES.items():
        if places := run.log.places(event)[:3]:
            parts += [*map(_shown, places), cause]
    if len(parts) == 1:
        parts += [_shown(place or locate.definition(probe.call.function)), otherwise]
    elif place and not any(place == other for _, other in run.log):
        parts += ["The difference first shows in what is returned", _shown(place)]
    return CheckFailed("\n".join([*parts, _WAY_OUT]))


def _shown(place: Place | None) -> str:
    if (place := place or users_place()) is None:
        return "  from a library"
    text = linecache.getline(*place).strip()
    return f'  at "{place.file}", line {place.line}' + (text and f": {text}")
