"""What an index picks when a program computes some of its integers."""

import operator
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.control.stage import Stage
from microbp.compiler.control.updates import checked_index
from microbp.compiler.ir.strided import Window
from microbp.compiler.trace.dtypes import INTEGER, PYTHON_INT
from microbp.compiler.trace.integers import Integer
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Operand
from microbp.follow.mutable.array import Array
from microbp.ops import shape as moves


class Placed(NamedTuple):
    """A window, which the program moves on by `shift` entries."""

    window: Window
    shift: Number


def whole_number(x: Any) -> Traced | None:
    """The traced integer that x is, if it is one."""
    if type(x) is Array and not x.shape:
        x = x._read()
    if isinstance(x, Integer):
        x = x._as_index()
    return x if type(x) is Traced and not x.shape and x.dtype.kind in "iu" else None


def parts_of(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def with_arrays(index: Any) -> Any:
    """The index with an array for each list of integers that holds a computed one."""
    if type(index) is tuple:
        return tuple(with_arrays(x) if type(x) is list else x for x in index)
    if type(index) is not list:
        return index
    found = [x if type(x) is int else whole_number(x) for x in index]
    if any(x is None for x in found) or all(type(x) is int for x in found):
        return index
    return moves.stack(*found, axis=0).seen_as(INTEGER)


def is_traced(part: Any) -> bool:
    if type(part) is slice:
        return any(isinstance(x, Operand) for x in (part.start, part.stop, part.step))
    return isinstance(part, Operand)


def difference(recorder: Recorder, first: Number, second: Number) -> int | None:
    """first − second, where that is a constant, as (i + 3) − i is."""
    terms: Counter[int] = Counter()
    total, waiting = (
        0.0,
        [(traced(first, recorder).place, 1.0), (traced(second, recorder).place, -1.0)],
    )
    while waiting:
        place, factor = waiting.pop()
        if place < 0:
            total += factor * recorder.constants[~place]
            continue
        form, operands = recorder.instructions[place]
        if form.op in (table.add, table.subtract) and len(waiting) < 64:
            sign = 1.0 if form.op is table.add else -1.0
            waiting += (operands[0], factor), (operands[1], sign * factor)
        elif form.op is table.multiply and min(operands) < 0:
            waiting.append((max(operands), factor * recorder.constants[~min(operands)]))
        else:
            terms[place] += factor  # type: ignore[assignment]
    return None if any(terms.values()) else int(total)


def has_fixed_length(recorder: Recorder, part: slice) -> bool:
    """Whether a slice with computed ends is as long wherever it lies inside its axis."""
    start, stop = (whole_number(x) for x in (part.start, part.stop))
    if start is None or stop is None or isinstance(part.step, Operand):
        return False
    return (part.step or 1) > 0 and difference(recorder, stop, start) is not None


def located(stage: Stage, window: Window, parts: tuple[Any, ...]) -> Placed | None:
    """What these parts pick from a window, or None if there is an array or a list among them."""
    if not all(map(_is_basic, parts)):
        return None
    named = sum(x is not None and x is not ... for x in parts)
    at = next((k for k, x in enumerate(parts) if x is ...), len(parts))
    if named > len(window.shape) or any(x is ... for x in parts[at + 1 :]):
        raise IndexError("too many indices for array")
    parts = (*parts[:at], *[slice(None)] * (len(window.shape) - named), *parts[at + 1 :])
    axes = zip(window.shape, window.strides, strict=True)
    offset, shift, shape, strides = window.offset, 0, [], []
    for part in parts:
        n, stride = (1, 0) if part is None else next(axes)
        first: Number
        if part is None or type(part) is slice:
            first, count, step = _sliced(stage, part or slice(None), n)
            shape.append(count)
            strides.append(step * stride if count > 1 else 0)
        elif (k := whole_number(part)) is not None:
            first = checked_index(k, n)
        else:
            first = range(n)[operator.index(part)]
        if type(first) is int:
            offset += first * stride
        else:
            shift = _sum(shift, first if stride == 1 else first * stride)
    return Placed(Window(offset, tuple(shape), tuple(strides)), shift)


def _sum(x: Number, y: Number) -> Number:
    return y if type(x) is int else x + y


def _is_basic(part: Any) -> bool:
    if part is None or part is ... or type(part) in (int, slice):
        return True
    return isinstance(part, np.integer) or whole_number(part) is not None


def _sliced(stage: Stage, part: slice, n: int) -> tuple[Number, int, int]:
    """The first entry, the count and the step."""
    if not (is_traced(part) and has_fixed_length(stage.recorder, part)):
        picked = range(n)[part]
        return picked.start, len(picked), picked.step
    start, stop = whole_number(part.start), whole_number(part.stop)
    assert start is not None
    span, step = difference(stage.recorder, stop, start) or 0, operator.index(part.step or 1)
    is_inside = (start >= 0) & (start <= n - span)
    reason = "a slice reaches past an end of its array"
    if span < 0 or not stage.require(is_inside, True, reason, None):
        picked = range(n)[slice(start.decided(), int(start.decided()) + span, step)]
        return picked.start, len(picked), picked.step
    return checked_index(start.seen_as(PYTHON_INT), n - span + 1), len(range(0, span, step)), step
