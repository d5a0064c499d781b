"""An operation whose input may be complex, and whose results may be complex and several.

The engine sees one real array go in and one come out. The adjoint of a complex number is the
adjoint of its real part, plus i times that of its imaginary part.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from microbp.engine.op import Number, Rule
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import Shape, shape_of


class Part(NamedTuple):
    """One of the results."""

    shape: Shape
    is_complex: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape) * (1 + self.is_complex)


Parts = tuple[Part, ...]


class Packed(ArrayOp):
    """A NumPy function `(a, **options)`, and its rule `(adjoints, results, a, **options)`."""

    def __init__(self, name: str, function: Rule, rule: Rule, formula: Rule | None = None) -> None:
        super().__init__(name, self._kernel, self._share, formula=formula)
        self._function, self._rule = function, rule

    def of(self, a: Number, *layout: Part, **options: Any) -> list[Number]:
        """The results, which have the given layout."""
        h = self(_stacked(a), paired=pairs.is_complex(a), layout=layout, **options)
        return unpacked(h, layout)

    def _kernel(self, a: Number, paired: bool, layout: Parts, **options: Any) -> Number:
        results = self._function(pairs.joined(*a) if paired else a, **options)
        arrays = []
        for x, part in zip(results if len(layout) > 1 else [results], layout, strict=True):
            arrays += [np.real(x), np.imag(x)] if part.is_complex else [np.real(x)]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=None)

    def _share(
        self, adjoint: Number, h: Number, a: Number, paired: bool, layout: Parts, **options: Any
    ) -> Number:
        if paired:
            a = pairs.paired(moves.take(a, index=(0,)), moves.take(a, index=(1,)))
        share = self._pull_back(adjoint, h, a, layout, options)
        return _stacked(pairs.as_complex(share)) if paired else pairs.real_part(share)

    def _pull_back(
        self, adjoint: Number, h: Number, a: Number, layout: Parts, options: dict[str, Any]
    ) -> Number:
        return self._rule(unpacked(adjoint, layout), unpacked(h, layout), a, **options)


def like(x: Number) -> Part:
    return Part(shape_of(x), pairs.is_complex(x))


def _stacked(a: Number) -> Number:
    return moves.stack(a.real, a.imag, axis=0) if pairs.is_complex(a) else a


def unpacked(h: Number, layout: Sequence[Part]) -> list[Number]:
    if len(layout) == 1 and not layout[0].is_complex:
        return [h]
    results, start = [], 0
    for part in layout:
        sides, size = [], math.prod(part.shape)
        for _ in range(1 + part.is_complex):
            flat = moves.take(h, index=(slice(start, start + size),))
            sides.append(moves.reshaped(flat, part.shape))
            start += size
        results.append(pairs.paired(*sides) if part.is_complex else sides[0])
    return results
