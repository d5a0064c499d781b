"""Choose how a nest runs: the axis of its vectors, how much it unrolls, and its innermost loop.

Every choice is priced in rough processor cycles, and the cheapest wins. No clock is read, so the
same program always gives the same bits.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from microbp.ops.shape import Shape

_MOST_CODE = 420  # instructions in one tile
_CACHED = 24_000  # entries that stay near the processor
_LATENCY, _ACROSS_LANES, _LOOP = 3.0, 5.0, 0.6


class Access(NamedTuple):
    """How a nest reads or writes one view."""

    strides: Shape
    is_target: bool = False
    is_reduced: bool = False
    free_axes: Shape = ()  # along which its entries could be made adjacent at no cost


class Tiling(NamedTuple):
    axis: int | None  # of the vectors
    counts: Shape  # for each axis, how many vectors or entries one tile has
    order: Shape  # the axes, from the outermost loop in
    packed: Shape  # the accesses that are first copied, to be adjacent along `axis`


@lru_cache(maxsize=1024)
def cheapest(shape: Shape, accesses: tuple[Access, ...], work: int, lanes: int) -> Tiling:
    """`work` counts the instructions at one point."""
    sizes = [math.prod(n for n, s in zip(shape, a.strides, strict=True) if s) for a in accesses]
    best, least = Tiling(None, (1,) * len(shape), tuple(range(len(shape))), ()), math.inf
    for axis in [*range(len(shape)), None]:
        pricing = _Pricing(shape, accesses, sizes, work, axis, lanes)
        for counts in pricing.tiles():
            looped = [k for k in pricing.order if counts[k] < pricing.extents[k]]
            for inner in looped or [-1]:
                loops = sorted(looped, key=lambda k: k == inner)
                if (cycles := pricing.cycles(counts, loops)) < least:
                    order = (*(k for k in pricing.order if k not in loops), *loops)
                    best, least = Tiling(axis, counts, order, pricing.packed), cycles
    return best


class _Pricing:
    """For one axis of the vectors, or for none."""

    def __init__(
        self,
        shape: Shape,
        accesses: tuple[Access, ...],
        sizes: list[int],
        work: int,
        axis: int | None,
        lanes: int,
    ) -> None:
        self._shape, self._work, self._axis, self._lanes = shape, work, axis, lanes
        self.extents = [-(-n // lanes) if k == axis else n for k, n in enumerate(shape)]
        self.packed: Shape = ()
        self._once, self._code = 0.0, work
        self._accesses = []  # each with its price for one vector, its strides as run, and its size
        for i, (access, size) in enumerate(zip(accesses, sizes, strict=True)):
            strides, price = access.strides, 1.0 if access.is_target else 0.5
            if axis is not None and strides[axis] not in (0, 1):
                packs = not access.is_target and 3 * size <= math.prod(shape)
                if axis in access.free_axes or packs:
                    strides = tuple(
                        1 if k == axis else s * shape[axis] for k, s in enumerate(strides)
                    )
                if axis not in access.free_axes and packs:
                    self.packed += (i,)
                    self._once += size + 20
                elif axis not in access.free_axes:
                    price *= 1.5 * lanes
                    self._code += 2 * lanes
            self._code += 1
            self._accesses.append((access, price, strides, size))
        weights = [
            sum(
                size * math.log(1 + abs(strides[k]))
                for _, _, strides, size in self._accesses
                if strides[k]
            )
            / (1 + sum(size for _, _, strides, size in self._accesses if strides[k]))
            for k in range(len(shape))
        ]
        self.order = sorted(range(len(shape)), key=lambda k: -weights[k])

    def tiles(self) -> Iterator[Shape]:
        others = sorted(range(len(self._shape)), key=lambda k: self.extents[k])[:4]
        choices = []
        for k, n in enumerate(self.extents):
            counts = {1}
            if k == self._axis:
                counts |= {min(n, 2), min(n, 4)}
            elif k in others:
                counts.add(next(d for d in (5, 4, 3, 2, 1) if n % d == 0))
            if n <= 8 and (k == self._axis or k in others):
                counts.add(n)
            choices.append(sorted(counts))
        for tile in product(*choices):
            if math.prod(tile) * self._code <= max(_MOST_CODE, self._code):
                yield tile

    def cycles(self, counts: Shape, loops: list[int]) -> float:
        axis, copies = self._axis, math.prod(counts)
        trips = [-(-n // count) for n, count in zip(self.extents, counts, strict=True)]
        each, latency, held = copies * self._work * 0.4 + _LOOP, 0.0, 0
        for access, price, strides, size in self._accesses:
            distinct = math.prod([n for n, stride in zip(counts, strides, strict=True) if stride])
            run = 1  # tiles during which a sum stays in its register
            if access.is_reduced:
                for k in reversed(loops):
                    if strides[k]:
                        break
                    run *= trips[k]
                across = axis is not None and not strides[axis]
                sums = distinct * (counts[axis] if axis is not None and across else 1)
                held += sums
                latency = max(latency, _LATENCY * copies / sums if run > 4 else 0.0)
                each += (distinct * (price + 0.5 + _ACROSS_LANES * across) + 0.5 * sums) / run
            else:
                each += distinct * price
            if size > _CACHED and loops and run == 1:
                span = math.prod(
                    [
                        n
                        for n, s in zip(counts, strides, strict=True)
                        if 0 < abs(s) < abs(strides[loops[-1]])
                    ]
                )
                if abs(strides[loops[-1]]) > 2 * span * self._lanes:  # it jumps through memory
                    each += distinct * (0.5 + 2 / span)
        if held > (24 if self._lanes == 8 else 12):
            each += held
        fraction = math.prod(self.extents) / (copies * math.prod(trips))
        tiles = math.prod(trips) * (1 + fraction) / 2  # the last tile of vectors may be short
        # A little is charged for code, so that nothing is unrolled for a trifle.
        return max(each, latency) * tiles * (1 + copies * self._code / 3000) + self._once
