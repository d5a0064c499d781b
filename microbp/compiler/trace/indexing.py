"""Indexing, reshaping and joining of traced arrays, as windows and gathers."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.ir import graph, strided
from microbp.compiler.ir.strided import Window
from microbp.compiler.trace.dtypes import FLOAT, DType, common_dtype
from microbp.compiler.trace.recorder import Recorder, evaluating
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number
from microbp.ops import shape as moves
from microbp.ops.shape import Shape

_FEW = 6  # parts; more of one shape are stacked first, so that a loop can write them
_SHORT = 16  # entries


def window(x: Traced, picked: Window) -> Traced:
    recorder, place = x.recorder, x.place
    if picked.shape == x.shape and picked == strided.contiguous(x.shape):
        return x
    if place < 0 and (number := recorder.uniform(place)) is not None:
        return traced(np.broadcast_to(number, picked.shape), recorder).seen_as(x.dtype)
    form = recorder.form(graph.WINDOW, picked.shape, picked.strides)
    inputs, size = (place, recorder.constant(float(picked.offset))), math.prod(picked.shape)
    # A loop that comes back to an entry reads it again, so that all its rounds look alike.
    again = place >= 0 and size <= _SHORT and x.size > _SHORT * size
    return Traced(recorder, recorder.record(form, inputs, again), picked.shape, x.dtype)


def reshape(x: Traced, shape: Shape) -> Traced:
    if math.prod(shape) != x.size or min(shape, default=0) < 0:
        shape = np.broadcast_to(0.0, x.shape).reshape(shape).shape
    return window(x, strided.contiguous(tuple(shape)))


def transpose(x: Traced, axes: Shape) -> Traced:
    if len(axes) != x.ndim:
        raise ValueError("axes don't match array")
    strides = strided.contiguous(x.shape).strides
    return window(x, Window(0, tuple(x.shape[k] for k in axes), tuple(strides[k] for k in axes)))


def broadcast(x: Traced, shape: Shape) -> Traced:
    return x if shape == x.shape else window(x, strided.contiguous(x.shape).broadcast(tuple(shape)))


def slid(x: Traced, window_shape: Shape) -> Traced:
    starts = (n - k + 1 for n, k in zip(x.shape, window_shape, strict=True))
    shape, strides = (*starts, *window_shape), strided.contiguous(x.shape).strides * 2
    steps = (step if n > 1 else 0 for n, step in zip(shape, strides, strict=True))
    return window(x, Window(0, shape, tuple(steps)))


def _located(x: Traced, shape: Shape, index: moves.Index) -> Window | Traced:
    """What an index picks from an array of this shape: a window, or else flat positions."""
    parts, plain = [], True
    for part in index:
        if isinstance(part, Traced) and part.dtype.kind == "b":
            part = part.decided()
        if isinstance(part, np.ndarray | np.integer) and not part.ndim and part.dtype != bool:
            part = int(part)
        plain = plain and (type(part) in (int, slice) or part is None or part is ...)
        parts.append(part)
    if plain:
        return strided.sliced(shape, tuple(parts))
    if any(isinstance(part, Traced) for part in parts):
        return _computed_positions(x, shape, parts)
    positions = _positions(shape, tuple(parts))
    found = strided.through(positions) if positions.size else strided.contiguous(positions.shape)
    return found or traced(positions, x.recorder)


def _positions(shape: Shape, index: moves.Index) -> Any:
    """The flat position of each entry picked, in time that does not grow with the others."""
    positions = np.broadcast_to(0, shape)[index]
    for k, stride in enumerate(strided.contiguous(shape).strides):
        along = (np.arange(shape[k]) * stride).reshape(-1, *[1] * (len(shape) - k - 1))
        positions = positions + np.broadcast_to(along, shape)[index]
    return np.asarray(positions)


def _computed_positions(x: Traced, shape: Shape, parts: list[Any]) -> Traced:
    """Positions for an index that the program computes. A guard keeps them inside the array."""
    recorder = x.recorder
    samples = [
        np.asarray(recorder.value(part.place)).astype(int) if isinstance(part, Traced) else part
        for part in parts
    ]
    with evaluating():
        positions: Number = _positions(shape, tuple(samples))
    widths = [  # how many axes each part stands for
        0 if part is None or part is ... else np.ndim(part) if _is_mask(part) else 1
        for part in samples
    ]
    for k, (part, sample) in enumerate(zip(parts, samples, strict=True)):
        if not isinstance(part, Traced):
            continue
        part = part.seen_as(FLOAT)
        from_end = any(earlier is ... for earlier in parts[:k])
        axis = len(shape) - sum(widths[k:]) if from_end else sum(widths[:k])
        n, stride = float(shape[axis]), float(strided.contiguous(shape).strides[axis])
        recorder.guard(np.sum(~((part >= -n) & (part < n))).place, 0.0)
        # Index an axis that numbers this part's entries, to see where NumPy puts each of them.
        numbers = np.arange(part.size).reshape(-1, *[1] * (len(shape) - axis - 1))
        numbered = np.broadcast_to(numbers, (*shape[:axis], part.size, *shape[axis + 1 :]))
        which = numbered[(*samples[:k], numbers.reshape(part.shape), *samples[k + 1 :])]
        entries = table.where(part < 0.0, part + n, part)
        picked = take(reshape(entries, (part.size,)), (np.asarray(which),))
        positions = positions - sample.ravel()[which] % n * stride + picked * stride
    found: Traced = positions
    return found


def _is_mask(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.dtype == bool


def take(x: Traced, index: moves.Index) -> Traced:
    found = _located(x, x.shape, index)
    if isinstance(found, Window):
        return window(x, found)
    return x.made(x.recorder.form(graph.GATHER, found.shape), (x.place, found.place), x.dtype)


def _common_dtype(parts: Sequence[Traced]) -> DType:
    return common_dtype([part.dtype for part in parts])


def stack(*parts: Traced, axis: int) -> Traced:
    first = parts[0]
    if any(part.shape != first.shape for part in parts):
        raise ValueError("all input arrays must have the same shape")
    form = first.recorder.form(graph.STACK, (len(parts), *first.shape))
    stacked = first.made(form, tuple(part.place for part in parts), _common_dtype(parts))
    if not axis:
        return stacked
    return transpose(stacked, (*range(1, axis + 1), 0, *range(axis + 1, stacked.ndim)))


class _Piece(NamedTuple):
    entries: Traced
    target: Window


def _bundled(pieces: list[_Piece]) -> Iterator[tuple[Traced, Window | Any]]:
    """Pieces of one shape and spacing, each with its window, or stacked if they are many."""
    if len(pieces) <= _FEW:
        yield from pieces
        return
    offsets = np.array([piece.target.offset for piece in pieces])
    stacked = stack(*(piece.entries for piece in pieces), axis=0)
    _, shape, strides = pieces[0].target
    if line := strided.through(offsets):
        target = Window(line.offset, line.shape + shape, line.strides + strides)
        if not target.may_overlap():
            yield stacked, target
            return
    yield stacked, np.add.outer(offsets, Window(0, shape, strides).positions())


def placed(op: Any, pieces: Sequence[tuple[Traced, Window]], shape: Shape) -> Traced:
    first, target = pieces[0]
    if (
        len(pieces) == 1
        and first.size == math.prod(shape)
        and target == strided.contiguous(first.shape)
    ):
        return reshape(first, shape)
    recorder = first.recorder
    form = recorder.form(op, shape, tuple(target.strides for _, target in pieces))
    pairs = ((x.place, recorder.constant(float(target.offset))) for x, target in pieces)
    return first.made(form, tuple(place for pair in pairs for place in pair))


def concatenate(*parts: Traced, axis: int, bounds: Sequence[int]) -> Traced:
    shapes = {part.shape[:axis] + part.shape[axis + 1 :] for part in parts}
    if len(shapes) > 1:
        np.concatenate([np.broadcast_to(False, part.shape) for part in parts], axis)  # raises
    shape = (*parts[0].shape[:axis], bounds[-1], *parts[0].shape[axis + 1 :])
    if 0 in shape:
        return traced(np.empty(shape), parts[0].recorder)
    pieces = [
        _Piece(part, strided.sliced(shape, moves.along(axis, slice(*bounds[k : k + 2]))))
        for k, part in enumerate(parts)
        if part.size
    ]
    runs = groupby(pieces, lambda piece: piece.entries.shape)
    bundles = [bundle for _, run in runs for bundle in _bundled(list(run))]
    return placed(graph.JOIN, bundles, shape).seen_as(_common_dtype(parts))


def scatter(*parts: Traced, indices: Sequence[moves.Index], shape: Shape) -> Traced:
    recorder, shape = parts[0].recorder, tuple(shape)
    ordered = sorted(zip(parts, indices, strict=True), key=_turn)
    located = [(part, _located(part, shape, index)) for part, index in ordered]
    keys = [target if isinstance(target, Window) else target.place for _, target in located]
    # Pieces for the same entries are added as they appear, so that none is kept for long. Short
    # ones for many places are not: the rounds of a loop that reads here and there would differ.
    many = len(set(keys)) > _SHORT
    sums: dict[Any, tuple[Traced, Window | Traced]] = {}
    for k, (part, target) in enumerate(located):
        part = broadcast(part, target.shape)
        key = (k,) if many and part.size <= _SHORT else keys[k]
        if key in sums:
            add = recorder.form(table.add, part.shape)
            place = recorder.record_early(add, (sums[key][0].place, part.place))
            part = Traced(recorder, place, part.shape)
        if part.size:
            sums[key] = part, target

    alike: dict[Any, list[_Piece]] = {}
    bundles: list[tuple[Traced, Any]] = []
    for part, target in sums.values():
        if not isinstance(target, Window):
            bundles.append((part, target))
        elif target.may_overlap():
            bundles.append((part, target.positions()))
        else:
            alike.setdefault(target[1:], []).append(_Piece(part, target))
    bundles += [bundle for pieces in alike.values() for bundle in _bundled(pieces)]

    even = [(part, target) for part, target in bundles if isinstance(target, Window)]
    terms = [placed(graph.SCATTER, even, shape)] if even else []
    for part, target in bundles:
        if not isinstance(target, Window):
            inputs = part.place, traced(target, recorder).place
            terms.append(part.made(recorder.form(graph.SPREAD, shape), inputs))
    if not terms:
        return traced(np.zeros(shape), recorder)
    return sum(terms[1:], terms[0]).seen_as(FLOAT)


def _turn(pair: tuple[Traced, Any]) -> int:
    return pair[0].recorder.turn(pair[0].place)


def recurred(*inputs: Traced, step: Any, states: int) -> list[Traced]:
    """The results of a loop whose step uses nothing but its arguments and constants."""
    inner = Recorder(inputs[0].recorder.rules)
    shapes = [x.shape[k >= states :] for k, x in enumerate(inputs)]
    given = [Traced(inner, inner.input(np.broadcast_to(0.0, shape)), shape) for shape in shapes]
    body = inner.graph(len(given), [y.place for y in step(*given)])
    loop = graph.Loop(body, len(inputs[-1]), states, len(inputs) - states)
    return looped(loop, inputs, inputs[0].recorder)


def looped(loop: graph.Loop, inputs: Sequence[Traced], recorder: Recorder) -> list[Traced]:
    """The results of a loop: its last state, and then its stacked rows."""
    place = recorder.record(graph.Form(graph.LOOP, (), loop), tuple(x.place for x in inputs))
    results = []
    for i, output in enumerate(loop.body.outputs):
        shape = (loop.rounds,) * (i >= loop.states) + loop.body.shape(output)
        pick = recorder.record(recorder.form(graph.PICK, shape, i), (place,))
        results.append(Traced(recorder, pick, shape))
    return results
