"""Rules for `statistics`, whose own code works in exact fractions."""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.follow.rules.math import of_sequences
from microbp.follow.runtime.calls import call


def _numpy(function: Callable[..., Any], **options: Any) -> Any:
    return of_sequences(lambda data: call(function, data, **options)())


RULES: dict[Any, Callable[..., Any]] = {
    statistics.mean: _numpy(np.mean),
    statistics.fmean: of_sequences(lambda x, weights=None: call(np.average, x, None, weights)()),
    statistics.variance: _numpy(np.var, ddof=1),
    statistics.stdev: _numpy(np.std, ddof=1),
    statistics.pvariance: _numpy(np.var),
    statistics.pstdev: _numpy(np.std),
}
