"""The methods of `scipy.stats` distributions.

Each distribution's own formula is followed as SciPy wrote it. These rules replace only the frame
round it, which picks out the valid entries by masks and so would tie a compiled program to them.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Operand, quietly
from microbp.engine.table import expm1, log, where
from microbp.libraries.scipy.linalg.solving import triangular
from microbp.libraries.scipy.operands import flat, is_traced
from microbp.libraries.scipy.special.error import log_ndtr
from microbp.libraries.scipy.special.op import BY_NAME
from microbp.libraries.signatures import by_name, by_position, existing, resolved
from microbp.ops import events
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.linalg import is_short, whitening
from microbp.ops.shape import Shape, shape_of
from microbp.ops.steps import seen_of

_MARGIN = 1e6 * np.finfo(float).eps  # between the eigenvalues of a covariance


def _array(x: Any) -> Number:
    """A node, or else an array of the type that it has: some formulas count on integers."""
    is_sequence = isinstance(x, list | tuple) or getattr(x, "dtype", None) == np.dtype(object)
    if is_sequence and isinstance(node := operand(x), Operand):
        return node
    return x if isinstance(x, Operand) else np.asarray(x)


def _spread(x: Number, shape: Shape) -> Number:
    if not isinstance(x, Operand):
        return np.broadcast_to(x, shape).flatten()
    return flat(x if shape_of(x) == shape else moves.broadcast(x, shape=shape))


class _Call:
    """The arguments of one call as vectors. One that is a single number has one entry."""

    def __init__(self, law: Any, x: Any, args: Any, kwargs: Any) -> None:
        shapes, loc, scale = law._parse_args(*args, **kwargs)
        arrays = [_array(a) for a in (x, loc, scale, *shapes)]
        self.law, self.shape = law, np.broadcast_shapes(*map(shape_of, arrays))
        self.x = _spread(arrays[0], self.shape)
        self.loc, self.scale, *self.shapes = (
            _spread(a, shape_of(a) if a.size == 1 else self.shape) for a in arrays[1:]
        )
        self.is_valid = (self.ask("_argcheck") != 0) & (self.scale > 0)

    def standardised(self) -> Number:
        x = self.x if _is(self.loc, 0) else self.x - self.loc
        x = x if _is(self.scale, 1) else x / self.scale
        return x if isinstance(x, Operand) else x.astype(float)

    def ask(self, method: str, *first: Number) -> Any:
        """A condition or a bound, for which plain numbers will do if they are known."""
        args = [*first, *self.shapes]
        if (
            not events.is_every_decision_wanted()
        ):  # else a solver wants to know if the support moves
            args = [x if is_traced(x) else follow.plain(x) for x in args]
        return follow.run(getattr(self.law, method), args, {})

    def formula(self, method: str, x: Number, inside: Number) -> Number:
        """The distribution's own method. Its entries that are not `inside` mean nothing."""
        args = [x, *self.shapes]
        if isinstance(inside, Operand) or inside.all():
            return operand(follow.run(getattr(self.law, method), args, {}))
        if not inside.any():
            return 0.0
        index = np.nonzero(inside)
        args = [a[index] if a.size > 1 else a for a in args]
        found = operand(follow.run(getattr(self.law, method), args, {}))
        return moves.scatter(found, indices=[index], shape=inside.shape)

    def result(self, value: Number, inside: Number, outside: Callable[[], Number]) -> Number:
        if isinstance(inside, Operand) or not inside.all():
            is_known = self.is_valid & (self.x == self.x) & (self.loc == self.loc)
            value = where(inside, value, where(is_known, outside(), self.law.badvalue))
        if shape_of(value) != self.x.shape:
            value = moves.broadcast(value, shape=self.x.shape)
        return moves.reshaped(value, self.shape)


def _is(x: Number, number: float) -> bool:
    return not isinstance(x, Operand) and x.shape == (1,) and x[0] == number


@quietly
def _density(method: str, law: Any, x: Any, /, *args: Any, **kwargs: Any) -> Number:
    call = _Call(law, x, args, kwargs)
    x, is_log = call.standardised(), "log" in method
    if isinstance(law, stats.rv_continuous):
        inside = call.ask("_support_mask", x)
    else:
        low, high = call.ask("_get_support")
        inside = (x >= low) & (x <= high)
        if not hasattr(law, "xk"):
            inside = inside & call.ask("_nonzero", x)
    inside = inside & call.is_valid
    value = call.formula(method, x, inside)
    if not _is(call.scale, 1):
        value = value - log(operand(call.scale)) if is_log else value / call.scale
    return call.result(value, inside, lambda: -math.inf if is_log else 0.0)


_ENDS = {"_cdf": (0.0, 1.0), "_sf": (1.0, 0.0), "_logcdf": (-math.inf, 0.0)}
_ENDS["_logsf"] = (0.0, -math.inf)


@quietly
def _distribution(method: str, law: Any, x: Any, /, *args: Any, **kwargs: Any) -> Number:
    call = _Call(law, x, args, kwargs)
    x, (low, high) = call.standardised(), call.ask("_get_support")
    if isinstance(law, stats.rv_continuous):
        inside = call.ask("_open_support_mask", x)
    else:
        inside = (x >= low) & (x < high) & (x > -math.inf)
    inside = inside & call.is_valid
    below, above = _ENDS[method]
    value = call.formula(method, x, inside)
    return call.result(value, inside, lambda: where(x >= high, above, below))


@quietly
def _quantile(method: str, law: Any, q: Any, /, *args: Any, **kwargs: Any) -> Number:
    call = _Call(law, q, args, kwargs)
    q = call.x
    inside = (q > 0) & (q < 1) & call.is_valid

    def ends() -> Number:
        bounds = map(operand, follow.run(law._get_support, call.shapes, {}))
        at_0, at_1 = list(bounds)[:: 1 if method == "_ppf" else -1]
        return where(q == 0, at_0, where(q == 1, at_1, law.badvalue)) * call.scale + call.loc

    return call.result(call.formula(method, q, inside) * call.scale + call.loc, inside, ends)


def _either(condition: Any, args: Any, first: Any, second: Any, fill_value: Any) -> Any:
    """SciPy's lazy `where`. With a condition that is not known yet, both sides are computed."""
    args = [_array(x) for x in (args if isinstance(args, tuple | list) else [args])]
    condition = _array(condition)
    shape = np.broadcast_shapes(*map(shape_of, (condition, *args)))
    condition, *args = (_spread(x, shape) for x in (condition, *args))

    def side(function: Any, taken: Number) -> Number:
        if isinstance(taken, Operand) or taken.all():
            return operand(follow.run(function, args, {}))
        index = np.nonzero(taken)
        found = operand(follow.run(function, [x[index] for x in args], {})) if taken.any() else 0.0
        return moves.scatter(found, indices=[index], shape=taken.shape)

    with np.errstate(all="ignore"):
        other = side(second, condition == 0) if second else _spread(_array(fill_value), shape)
        return moves.reshaped(where(condition, side(first, condition != 0), operand(other)), shape)


def _apply_where(cond: Any, args: Any, f1: Any, f2: Any = None, **options: Any) -> Any:
    if options.get("kwargs"):
        return NotImplemented
    return _either(cond, args, f1, f2, options.get("fill_value"))


def _lazywhere(cond: Any, arrays: Any, f: Any, fillvalue: Any = None, f2: Any = None) -> Any:
    return _either(cond, arrays, f, f2, fillvalue)


def _log_gauss_mass(a: Any, b: Any) -> Number:
    """log(Φ(b) − Φ(a)) for a truncated normal, from the tail that keeps the digits."""
    a, b = operand(a), operand(b)
    low, high = log_ndtr(where(a > 0, -b, a)), log_ndtr(where(a > 0, -a, b))
    return high + log(-expm1(low - high))


def _is_definite(matrix: Number) -> bool:
    """By the margin that SciPy demands."""
    if not np.isfinite(matrix).all():
        return False
    sizes = np.linalg.eigvalsh(matrix)
    return bool(sizes[0] > _MARGIN * sizes[-1])


def _clearly_definite(matrix: Number) -> Number:
    if not is_short(matrix):
        return NotImplemented
    _, condition = whitening(matrix)
    return where(condition < 0.5 / _MARGIN, 1.0, math.nan) + 0.0 * matrix.sum()


_definite = ArrayOp("is_definite", _is_definite, formula=_clearly_definite)


def _whitening(self: Any, M: Any, cond: Any = None, rcond: Any = None, **options: Any) -> Any:
    """A covariance by Cholesky's factor, which unlike eigenvectors is smooth at σ²I too."""
    matrix = operand(M)
    if cond or rcond or not options.get("lower", True) or not _definite(seen_of(matrix)):
        return NotImplemented
    n, factor = len(matrix), np.linalg.cholesky(matrix)
    self._M, self._pinv, self.rank = follow.thawed(matrix), None, n
    self.U = follow.thawed(triangular(factor, np.eye(n), lower=True, transposed=True))
    self.log_pdet = 2 * log(np.diagonal(factor)).sum()
    self.V, self.eps = np.zeros((n, 0)), 1e-300  # the null space is empty
    return None


RULES = resolved(
    "scipy.stats",
    {
        "_continuous_distns._log_gauss_mass": _log_gauss_mass,
        "_continuous_distns._lazywhere": _lazywhere,
        "_continuous_distns.xpx.apply_where": _apply_where,
    },
)
RULES |= by_name(
    resolved("scipy.stats", {"_multivariate._PSD.__init__": _whitening}),
    known="allow_singular check_finite lower",
)
for _kind, _rule, _names in [
    (stats.rv_continuous, _density, "pdf logpdf"),
    (stats.rv_discrete, _density, "pmf logpmf"),
    (stats.rv_continuous, _distribution, "cdf logcdf sf logsf"),
    (stats.rv_discrete, _distribution, "cdf logcdf sf logsf"),
    (stats.rv_continuous, _quantile, "ppf isf"),
]:
    RULES |= by_position({vars(_kind)[x]: partial(_rule, f"_{x}") for x in _names.split()})
for _boost in existing("scipy.stats", "_continuous_distns._boost"):  # later, these are in `special`
    RULES |= {getattr(_boost, x): rule for x, rule in BY_NAME.items() if hasattr(_boost, x)}

NO_GRADIENT = [stats.rv_discrete.ppf, stats.rv_discrete.isf, stats.rankdata]
