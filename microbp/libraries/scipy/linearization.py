"""Derivatives of a formula, for use inside a rule. They come from the transforms' own recording."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from microbp.engine.op import Number
from microbp.ops import shape as moves
from microbp.transforms.recording import Recording


class Linearization:
    """`formula(*inputs)`, with its derivatives there by the inputs at the positions `by`."""

    def __init__(
        self, formula: Callable[..., Number], inputs: Sequence[Number], by: Sequence[int]
    ) -> None:
        def varied(nodes: list[Number]) -> Number:
            chosen = dict(zip(by, nodes, strict=True))
            return formula(*(chosen.get(i, x) for i, x in enumerate(inputs)))

        self._recording = Recording(varied, [inputs[i] for i in by], "inputs")
        self.value: Number = self._recording.result()

    def vjp(self, adjoint: Number) -> list[Number]:
        """The adjoint of each chosen input, from that of the result."""
        return self._recording.pull_back([adjoint])

    def jvp(self, *tangents: Number) -> Number:
        """The tangent of the result, from those of the chosen inputs."""
        return self._transposed.pull_back(tangents)[0]

    @cached_property
    def _transposed(self) -> Recording:
        return self._recording.transposed()

    def jacobians(self) -> list[Number]:
        """For a vector of results, one matrix for each chosen input, with a row for each result."""
        rows = [self.vjp(unit) for unit in np.eye(self.value.shape[0])]
        return [moves.stack(*parts, axis=0) for parts in zip(*rows, strict=True)]
