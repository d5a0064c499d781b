"""Functions of samples: grids, interpolation, convolution, differences and sums by bin."""

from typing import Any

import numpy as np

from microbp.arrays.convert import axes_of, numeric, operand
from microbp.arrays.numpy import reductions, shapes
from microbp.arrays.numpy.queries import WithFormula, ask, report_ties
from microbp.arrays.numpy.registry import Rules
from microbp.engine import table
from microbp.engine.op import Number, chain
from microbp.ops import elementwise as rows
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops import signal as signals
from microbp.ops.errors import NoRule
from microbp.ops.kinds import Replayed
from microbp.ops.shape import shape_of
from microbp.ops.signal import knots_up_to

RULES = Rules()
_MODES = "valid", "same", "full"  # in the order of the numbers that NumPy takes for them

RULES.add({"diff": shapes.diff})


@RULES.of("ediff1d")
def _ediff1d(x: Any, to_end: Any = None, to_begin: Any = None) -> Number:
    parts = (to_begin, shapes.diff(shapes.ravel(x)), to_end)
    return shapes.concatenate([part for part in parts if part is not None], None)


@RULES.of("unwrap")
def _unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Number:
    p, period = operand(p), operand(period)
    if shape_of(period) or (discont is not None and shape_of(operand(discont))):
        raise NoRule("numpy.unwrap with an array as discont or period")
    steps = shapes.diff(p, axis=axis)
    turns = table.sign(steps) * rows.ceil(abs(steps) / period - 0.5)
    if discont is not None:
        turns = table.where(abs(steps) < operand(discont), 0.0, turns)
    return p - period * reductions.cumulative(
        reductions.cumsum, 0.0, turns, axis=axis, include_initial=True
    )


def _segments(x: Any, knots: Any) -> Any:
    return np.maximum(np.searchsorted(knots, x, "right") - 1, 0)


def _segments_formula(x: Number, knots: Number) -> Number:
    count = knots_up_to(x, knots)
    return count if count is NotImplemented else table.maximum(count - 1.0, 0.0)


_segment_of = WithFormula(_segments, _segments_formula)


@RULES.of("interp")
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Number:
    """At a knot, the slope in x is that of the segment to its right, or of the last one."""
    x, xp, fp = operand(x), operand(xp), numeric(fp)
    if len(shape_of(xp)) != 1 or shape_of(xp) != shape_of(fp) or not xp.shape[0]:
        raise ValueError(
            f"interp needs xp and fp of one length, but got shapes {shape_of(xp)}, {shape_of(fp)}"
        )
    if period is not None:
        period, left, right = table.absolute(operand(period)), None, None
        x, xp = rows.remainder(x, period), rows.remainder(xp, period)
        xp, fp = (moves.take(z, index=(ask(np.argsort, xp),)) for z in (xp, fp))
        xp = shapes.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = shapes.concatenate([fp[-1:], fp, fp[:1]])
    slopes = table.per(shapes.diff(fp), shapes.diff(xp))
    slopes = shapes.concatenate([slopes, slopes[-1:] if slopes.shape[0] else [0.0]])
    segment = ask(_segment_of, x, xp)
    report_ties(np.isin, x, xp)
    start, level, slope = (
        segment.picked_from(z) if isinstance(segment, Replayed) else moves.take(z, index=(segment,))
        for z in (xp, fp, slopes)
    )
    y = table.where(table.equal(x, x), level + chain(slope, x - start), np.nan)
    y = table.where(table.less(x, xp[0]), numeric(fp[0] if left is None else left), y)
    return table.where(table.greater(x, xp[-1]), numeric(fp[-1] if right is None else right), y)


def _vector(x: Any) -> Number:
    x = numeric(x)
    if len(shape_of(x)) > 1 or 0 in shape_of(x):
        raise ValueError(f"expected a vector with entries, but got shape {x.shape}")
    return shapes.ravel(x)


def _convolved(x: Number, y: Number, mode: Any, late: bool = False) -> Number:
    """The middle of an even kernel is the earlier of its two middle entries, unless `late`."""
    mode = dict(enumerate(_MODES)).get(mode, mode)
    if mode not in _MODES:
        raise ValueError(f"mode must be 'valid', 'same' or 'full', not {mode!r}")
    h = signals.convolve(x, y, full=mode != "valid", chained=False)
    if mode != "same":
        return h
    short, long = sorted([x.shape[0], y.shape[0]])
    start = (short - 1 + late) // 2
    return moves.take(h, index=(slice(start, start + long),))


@RULES.of("convolve")
def _convolve(x: Any, y: Any, mode: Any = "full") -> Number:
    return _convolved(_vector(x), _vector(y), mode)


@RULES.of("correlate")
def _correlate(x: Any, y: Any, mode: Any = "valid") -> Number:
    x, y = _vector(x), _vector(y)
    return _convolved(x, pairs.conjugate(moves.flip(y, 0)), mode, late=x.shape < y.shape)


@RULES.of("bincount")
def _bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Number:
    bins = np.array(moves.as_index(x))
    counts = np.bincount(bins, minlength=minlength)
    if weights is None:
        return counts
    if shape_of(weights := operand(weights)) != bins.shape:
        raise ValueError(f"bincount got {bins.shape[0]} bins, and weights of {shape_of(weights)}")
    return moves.scatter(weights, indices=[(bins.astype(int),)], shape=counts.shape)


@RULES.of("trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Number:
    (k,) = axes_of(y := numeric(y), axis)
    if x is None:
        widths = numeric(dx)
    elif len(shape_of(x := numeric(x))) == 1:
        widths = shapes.reshape(shapes.diff(x), (-1, *[1] * (y.ndim - k - 1)))
    else:
        widths = shapes.diff(x, axis=axis)
    ends = (moves.take(y, index=moves.along(k, side)) for side in (slice(1, None), slice(-1)))
    return reductions.sum(widths * table.add(*ends) / 2.0, axis)


@RULES.of("linspace")
def _linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    axis: int = 0,
) -> Any:
    start, stop = numeric(start), numeric(stop)
    counts, intervals = np.arange(float(np.linspace(0, 1, num).size)), int(num) - bool(endpoint)
    step = (stop - start) / intervals if intervals > 0 else (stop - start) * 0.0
    counts = counts.reshape(-1, *[1] * len(shape_of(step)))
    grid = counts * step + start
    if endpoint and intervals > 0:
        grid = table.where(counts == intervals, stop, grid)
    if axis:
        order = list(range(1, grid.ndim))
        order.insert(axes_of(grid, axis)[0], 0)
        grid = shapes.transpose(grid, order)
    return (grid, step if intervals > 0 else np.nan) if retstep else grid
