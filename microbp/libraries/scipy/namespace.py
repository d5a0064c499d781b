"""SciPy's own wrappers round NumPy, which reach into its compiled parts."""

from typing import Any

import numpy as np

from microbp.engine.op import Rule


def rule_for(function: Any) -> Rule | None:
    name = f"{getattr(function, '__module__', '')}.{getattr(function, '__name__', '')}"
    return np.linalg.solve if name.endswith("array_api_compat.numpy.linalg.solve") else None
