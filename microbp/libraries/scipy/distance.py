"""The rules for `scipy.spatial.distance`. Each metric works along the last axis of its points."""

import itertools
from typing import Any

import numpy as np
from scipy.spatial import distance

from microbp import follow
from microbp.arrays.cells import moved
from microbp.arrays.convert import operand
from microbp.arrays.numpy.reductions import norm
from microbp.engine.op import Number, Rule
from microbp.engine.table import per, sqrt, where
from microbp.follow.registry import in_place
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.signatures import existing
from microbp.ops.steps import seen_of


def _sum(x: Number, w: Number) -> Number:
    return np.sum(x if w is None else w * x, -1)


def _root(square: Number) -> Number:
    """Where points meet, the slope is 0, as for a norm."""
    return where(square == 0, 0.0, sqrt(where(square == 0, 1.0, square)))


def _minkowski(u: Number, v: Number, p: Any = 2, w: Number = None) -> Number:
    if p == np.inf:
        return np.max(abs(u - v) if w is None else where(w > 0, abs(u - v), 0.0), -1)
    if type(p) is not float and type(p) is not int:
        total = _sum(abs(u - v) ** p, w)
        return where(total == 0, 0.0, where(total == 0, 1.0, total) ** (1 / p))
    return norm(u - v if w is None else (u - v) * w ** (1 / p), p, -1)


def _cosine(u: Number, v: Number, w: Number = None) -> Number:
    return 1 - _sum(u * v, w) / sqrt(_sum(u * u, w) * _sum(v * v, w))


def _correlation(u: Number, v: Number, w: Number = None) -> Number:
    count = u.shape[-1] if w is None else np.sum(w)
    u, v = (x - _sum(x, w)[..., None] / count for x in (u, v))
    return _cosine(u, v, w)


_METRICS: dict[str, Rule] = {
    "euclidean": lambda u, v, w=None: _minkowski(u, v, 2, w),
    "sqeuclidean": lambda u, v, w=None: _sum(np.square(u - v), w),
    "cityblock": lambda u, v, w=None: _sum(abs(u - v), w),
    "chebyshev": lambda u, v, w=None: _minkowski(u, v, np.inf, w),
    "minkowski": _minkowski,
    "cosine": _cosine,
    "correlation": _correlation,
    "seuclidean": lambda u, v, V: norm((u - v) / sqrt(V), axis=-1),
    "mahalanobis": lambda u, v, VI: _root(np.sum(((u - v) @ VI) * (u - v), -1)),
    "braycurtis": lambda u, v, w=None: _sum(abs(u - v), w) / _sum(abs(u + v), w),
    "canberra": lambda u, v, w=None: _sum(per(abs(u - v), abs(u) + abs(v)), w),
}


_ALIASES: dict[str, Any] = next(iter(existing("scipy.spatial.distance", "_METRIC_ALIAS")), {})


def _measured(name: str, metric: Any, u: Number, v: Number, points: Any, options: Any) -> Number:
    metric = getattr(metric, "__name__", metric).lower()
    metric = getattr(_ALIASES.get(metric), "canonical_name", metric)
    if metric not in _METRICS:
        refuse(
            f"scipy.spatial.distance.{name}", f"has no derivative rule for the metric {metric!r}"
        )
    options = {key: operand(x) for key, x in options.items() if x is not None}
    if metric == "seuclidean" and not options:
        options["V"] = np.var(np.vstack(points), axis=0, ddof=1)
    elif metric == "mahalanobis" and not options:
        options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(np.vstack(points).T)))
    return _METRICS[metric](u, v, **options)


def _is_users(metric: Any) -> bool:
    return (
        callable(metric) and getattr(distance, getattr(metric, "__name__", ""), None) is not metric
    )


def _by_callback(metric: Any, pairs: Any, options: Any) -> Number:
    return operand([follow.run(metric, pair, options) for pair in pairs])


def _cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    a, b = operand(XA), operand(XB)
    if np.ndim(a) != 2 or np.ndim(b) != 2 or a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must be matrices with the same number of columns")
    if _is_users(metric):
        return _by_callback(metric, itertools.product(a, b), options).reshape(len(a), len(b))
    return _measured("cdist", metric, a[:, None], b[None], [a, b], options)


def _pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    x = operand(X)
    if np.ndim(x) != 2:
        raise ValueError("X must be a matrix")
    if _is_users(metric):
        return _by_callback(metric, itertools.combinations(x, 2), options)
    first, second = np.triu_indices(len(x), 1)
    return _measured("pdist", metric, x[first], x[second], [x], options)


def _squareform(X: Any, force: str = "no", checks: bool = True) -> Number:
    x = operand(X)
    if checks and x.ndim == 2 and isinstance(numbers := seen_of(x), np.ndarray):
        distance.is_valid_dm(numbers, throw=True, name="X")
    return moved(lambda places: distance.squareform(places, force, checks=False), x)


def _euclidean(u: Any, v: Any, w: Any = None) -> Any:
    u, v = operand(u), operand(v)
    return norm(u - v) if w is None and np.ndim(u) == np.ndim(v) == 1 else NotImplemented


def _with_out(rule: Rule) -> Rule:
    @in_place
    def measured(*args: Any, out: Any = None, **options: Any) -> Any:
        result = rule(*follow.frozen(args), **follow.frozen(options))
        if out is None:
            return follow.thawed(result)
        follow.store(out, ..., result)
        return out

    return measured


RULES = {
    distance.cdist: _with_out(_cdist),
    distance.pdist: _with_out(_pdist),
    distance.squareform: _squareform,
    distance.euclidean: _euclidean,
}
