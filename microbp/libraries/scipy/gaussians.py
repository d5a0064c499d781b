"""The compiled parts of `gaussian_kde` and of the multivariate normal's distribution function."""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
from scipy import stats

from microbp import follow
from microbp.arrays.convert import operand
from microbp.arrays.numpy.reductions import logsumexp
from microbp.engine.op import Number, chain
from microbp.libraries.scipy.linalg.solving import symmetric, triangular
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.special.error import ndtr
from microbp.libraries.signatures import resolved
from microbp.ops.array_op import ArrayOp


def _kernels(kde: Any, points: Any) -> tuple[Number, Number]:
    """The log of each centre's density, with a row for each point, and the centres' weights."""
    centres, factor, weights = map(operand, follow.frozen((kde.dataset, kde.cho_cov, kde.weights)))
    x = np.atleast_2d(operand(points))
    x = x.T if x.shape == (1, kde.d) else x
    if len(x) != kde.d:
        raise ValueError(f"points have dimension {len(x)}, dataset has dimension {kde.d}")
    x, centres = (triangular(factor, y, lower=True, transposed=False) for y in (x, centres))
    volume = np.log(np.diagonal(factor)).sum() + kde.d * math.log(2 * math.pi) / 2
    return -np.square(x[:, :, None] - centres[:, None]).sum(0) / 2 - volume, weights


def _kde_density(kde: Any, points: Any) -> Number:
    kernels, weights = _kernels(kde, points)
    return np.exp(kernels) @ weights


def _kde_log_density(kde: Any, x: Any) -> Number:
    kernels, weights = _kernels(kde, x)
    return logsumexp(kernels + np.log(weights), axis=1)


def _probability(x: Number, cov: Number, options: Any) -> Number:
    """That a centred normal vector is below each row of x."""
    return ndtr(x[:, 0] / cov[0, 0] ** 0.5) if len(cov) == 1 else _below(x, cov, options=options)


def _slopes(x: Number, cov: Number, options: Any) -> Number:
    """By xᵢ: the density of entry i, times the probability of the others given that one."""
    slopes = []
    for i, others in enumerate(~np.eye(len(cov), dtype=bool)):
        own, variance, shared = x[:, i], cov[i, i], cov[others, i]
        given = x[:, others] - np.outer(own, shared) / variance
        left = cov[np.ix_(others, others)] - np.outer(shared, shared) / variance
        density = np.exp(-own * own / (2 * variance)) / np.sqrt(2 * math.pi * variance)
        slopes.append(density * _probability(given, left, options))
    return np.stack(slopes, 1)


def _cov_share(adjoint: Number, h: Number, x: Number, cov: Number, options: Any) -> Number:
    """By the heat equation, half the second derivatives by x."""
    slopes = Linearization(lambda x: _slopes(x, cov, options), [x], [0])
    rows = (slopes.vjp(np.outer(adjoint, unit))[0].sum(0) for unit in np.eye(len(cov)))
    return np.stack(list(rows)) / 2


def _integrated(x: Number, cov: Number, options: Any) -> Number:
    law = type(stats.multivariate_normal)(seed=0)  # the same points of integration at every call
    return np.reshape(law.cdf(x, None, cov, True, *options), len(x))


_below = ArrayOp(
    "multivariate_normal_cdf",
    _integrated,
    lambda adjoint, h, x, cov, options: chain(adjoint[:, None], _slopes(x, cov, options)),
    _cov_share,
)
_below.is_approximate = True


@cache
def _reads_lower(n: int) -> bool:
    """Which triangle of a covariance SciPy reads. That differs with its version and with n."""
    cov = np.eye(n) + np.tri(n, k=-1) / 2
    return n == 1 or bool(_integrated(np.full((1, n), 0.5), cov, ()) > 1.1 * ndtr(0.5) ** n)


def _cdf(law: Any, x: Any, mean: Any, cov: Any, *options: Any) -> Number:
    x, mean, lower = operand(x), operand(mean), options[3]
    cov = symmetric(operand(cov), lower=_reads_lower(min(len(cov), 3)))
    ends = [x] if lower is None else np.broadcast_arrays(x, operand(lower))
    far = 40 * np.sqrt(np.diagonal(cov))  # as good as infinite
    ends = [np.clip(end - mean, -far, far) for end in ends]
    total = 0.0
    for corner in itertools.product(range(len(ends)), repeat=len(cov)):
        limits = np.where(corner, ends[-1], ends[0]).reshape(-1, len(cov))
        total = total + (-1) ** sum(corner) * _probability(limits, cov, options[:3])
    return np.squeeze(np.reshape(total, ends[0].shape[:-1]))


RULES = {
    stats.gaussian_kde.evaluate: _kde_density,
    stats.gaussian_kde.logpdf: _kde_log_density,
}
RULES |= resolved("scipy.stats._multivariate", {"multivariate_normal_gen._cdf": _cdf})
