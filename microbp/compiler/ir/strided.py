"""Evenly spaced entries of a flat array. Slices, transposes and broadcasts are all of this kind."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from microbp.ops.shape import Shape

_BOUNDS = frozenset({int, type(None)})


class Window(NamedTuple):
    """Entry (i, j, …) is number `offset + i * strides[0] + j * strides[1] + …` of a flat array."""

    offset: int
    shape: Shape
    strides: Shape  # 0 along an axis of length 1

    def of(self, flat: Any) -> Any:
        """A view of a contiguous array of 8-byte numbers."""
        strides = [8 * stride for stride in self.strides]
        return np.ndarray(self.shape, flat.dtype, flat, 8 * self.offset, strides)

    def positions(self) -> Any:
        places = np.array(self.offset)
        for n, stride in zip(self.shape, self.strides, strict=True):
            places = np.add.outer(places, np.arange(n) * stride)
        return places

    def broadcast(self, shape: Shape) -> "Window":
        return Window(self.offset, shape, (0,) * (len(shape) - len(self.shape)) + self.strides)

    def distinct(self) -> int:
        """How many entries it has, not counting those that broadcasting repeats."""
        return math.prod(n for n, stride in zip(self.shape, self.strides, strict=True) if stride)

    def may_overlap(self) -> bool:
        reach = 0
        for stride, n in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if n > 1 and stride <= reach:
                return True
            reach += (n - 1) * stride
        return False


@lru_cache(maxsize=4096)
def contiguous(shape: Shape) -> Window:
    """All of an array that lies row after row."""
    strides = (math.prod(shape[k + 1 :]) if n > 1 else 0 for k, n in enumerate(shape))
    return Window(0, shape, tuple(strides))


def sliced(shape: Shape, index: tuple[Any, ...]) -> Window:
    """What an index of integers, slices, None and `...` picks."""
    key = [(x.start, x.stop, x.step) if type(x) is slice else x for x in index]
    if all(type(x) is not tuple or _BOUNDS.issuperset(map(type, x)) for x in key):
        return _remembered(shape, *key)
    return _sliced(shape, index)


@lru_cache(maxsize=4096)
def _remembered(shape: Shape, *key: Any) -> Window:
    return _sliced(shape, tuple(slice(*x) if type(x) is tuple else x for x in key))


def _sliced(shape: Shape, index: tuple[Any, ...]) -> Window:
    named = len(index) - index.count(None) - index.count(...)
    if named > len(shape) or index.count(...) > 1:
        np.broadcast_to(0.0, shape)[index]  # raises NumPy's error
    at = index.index(...) if ... in index else len(index)
    parts = (*index[:at], *[slice(None)] * (len(shape) - named), *index[at + 1 :])
    axes = enumerate(zip(shape, contiguous(shape).strides, strict=True))
    offset, sizes, strides = 0, [], []
    for part in parts:
        if part is None:
            sizes.append(1)
            strides.append(0)
            continue
        axis, (n, stride) = next(axes)
        if type(part) is slice:
            picked = range(n)[part]
            offset += picked.start * stride
            sizes.append(len(picked))
            strides.append(picked.step * stride if len(picked) > 1 else 0)
        elif -n <= part < n:
            offset += part % n * stride
        else:
            raise IndexError(f"index {part} is out of bounds for axis {axis} with size {n}")
    return Window(offset, tuple(sizes), tuple(strides))


def through(positions: Any) -> Window | None:
    """The window that has these positions, if they are evenly spaced."""
    flat, shape = positions.ravel(), positions.shape
    first = int(flat[0])
    window = Window(
        first, shape, tuple(int(flat[step]) - first for step in contiguous(shape).strides)
    )
    return window if np.array_equal(window.positions(), positions) else None


def within(outer: Window, inner: Window) -> Window | None:
    """`inner`, which takes `outer` for an array that lies row after row, as a single window.

    There is none where `inner` runs over the end of a row, and the rows are not adjacent.
    """
    sizes: list[int] = []
    strides: list[int] = []
    for n, stride in zip(outer.shape, outer.strides, strict=True):
        if sizes and strides[-1] == n * stride:
            sizes[-1], strides[-1] = sizes[-1] * n, stride
        elif n > 1:
            sizes.append(n)
            strides.append(stride)

    def digits(position: int) -> list[int]:
        found = []
        for n in reversed(sizes):
            position, digit = divmod(position, n)
            found.append(digit)
        return found[::-1]

    def distance(steps: list[int]) -> int:
        return sum(step * stride for step, stride in zip(steps, strides, strict=True))

    start = digits(inner.offset)
    moves = [
        [b - a for a, b in zip(start, digits(inner.offset + stride), strict=True)]
        for stride in inner.strides
    ]
    for axis, (first, n) in enumerate(zip(start, sizes, strict=True)):
        spans = [move[axis] * (count - 1) for move, count in zip(moves, inner.shape, strict=True)]
        low, high = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
        if first + low < 0 or first + high >= n:
            return None
    return Window(outer.offset + distance(start), inner.shape, tuple(map(distance, moves)))
