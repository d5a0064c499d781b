"""Which floating-point errors `np.errstate` traps. A program itself never raises one."""

from contextvars import Context
from functools import lru_cache

import numpy as np

from microbp.ops.events import note_pole

# NumPy keeps its settings in a context variable, which is far quicker to read than `np.geterr`.
_changed = Context()
_changed.run(np.seterr, all="ignore")
settings = next(iter(_changed)).get


@lru_cache(maxsize=32)
def trapped(current_settings: object) -> frozenset[str]:
    """Given `settings()`, the kinds of error that raise or call back, such as "divide"."""
    ways = ("raise",) if np.geterrcall() is note_pole else ("raise", "call", "log")
    return frozenset(kind for kind, way in np.geterr().items() if way in ways)
