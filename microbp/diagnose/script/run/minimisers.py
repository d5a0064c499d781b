"""A script may hand its gradient to SciPy's minimiser. Plain descent then takes the steps."""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from microbp import follow
from microbp.follow.runtime import hooks

MINIMISER = re.compile(r"\b(minimize\b|fmin_)")
_GIVING_BOTH = ("fmin_l_bfgs_b", "fmin_tnc")  # with no `fprime`, their function returns a pair


def descent(minimiser: Any, args: Any, kwargs: Any, tracked: Callable[[Any], Any]) -> Iterator[Any]:
    """Each cost and the parameters after it, without end; or none, if the call has no gradient."""
    if not MINIMISER.match(minimiser.__name__):
        return
    given = inspect.signature(minimiser).bind(*args, **kwargs).arguments
    cost, slope = next(iter(given.values())), given.get("jac", given.get("fprime"))
    if minimiser.__name__ in _GIVING_BOTH and not given.get("approx_grad"):
        slope = slope or True
    if slope is not True and not callable(slope):
        return
    extra = given.get("args", ())
    extra = extra if isinstance(extra, tuple) else (extra,)
    x, rate = tracked(hooks.call(np.ravel, given["x0"])()), 0.0
    while True:
        result = hooks.call(cost, x, *extra)()
        value, gradient = result if slope is True else (result, hooks.call(slope, x, *extra)())
        gradient = hooks.call(np.ravel, hooks.call(np.asarray, gradient)())()
        rate = rate or 0.01 / max(1.0, float(np.abs(follow.plain(gradient)).max()))
        yield value, (x := hooks.operate("sub", x, hooks.operate("mul", rate, gradient)))
