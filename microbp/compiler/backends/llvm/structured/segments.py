"""Plan a segment with the array back end: its fused nests, their tilings and its scratch memory."""

import math
from typing import NamedTuple

from microbp.compiler.backends.llvm.arrays.fusion import Sources, fused
from microbp.compiler.backends.llvm.arrays.memory import MemoryPlan
from microbp.compiler.backends.llvm.arrays.steps import Buffer, KernelStep, Source, View
from microbp.compiler.backends.llvm.arrays.translation import Translation
from microbp.compiler.backends.llvm.arrays.values import Array, Block
from microbp.compiler.ir.imperative import Place, Segment, Slot, Storage
from microbp.compiler.ir.scalar import ScalarBuilder
from microbp.compiler.ir.strided import Window
from microbp.compiler.ir.structured import Value


class Address(NamedTuple):
    """Where a buffer starts: in some storage, at a computed offset or none, plus a constant."""

    storage: Storage
    offset: Value | None
    shift: int


class Plan:
    def __init__(self, segment: Segment, nan_safe: bool, lanes: int) -> None:
        self.scalars = ScalarBuilder(0)
        self.buffers: dict[Address, Buffer] = {}
        self.given: dict[int, Value] = {}  # the single numbers from outside, by their places
        self._roots: dict[Storage, Buffer] = {}
        block, count = Block(self.scalars), len(segment.numbers)
        views = [self._view(target.place) for target in segment.targets]
        pairs = list(zip(segment.targets, views, strict=True))
        outputs = Translation(block, nan_safe, keeps_zero_rule=True).run(
            segment.graph,
            list(map(self._input, segment.inputs)),
            [None] * count + [view if target.is_final else None for target, view in pairs],
        )
        for x, (target, view) in zip(outputs[count:], pairs, strict=True):
            if not target.is_final:
                block.write(x, view, target.adds)
        self.numbers: list[int] = list(map(block.numbers, outputs[:count]))
        block.steps.append(KernelStep(list(self.numbers)))
        sources = Sources(self.scalars)
        self.memory = MemoryPlan(sources, lanes)
        self.steps = self.memory.arranged(fused(block.steps, sources))
        self.memory.allocate(self.steps)

    def _input(self, x: Value | Place) -> Array:
        if isinstance(x, Place):
            return self._view(x)
        place = Source().on(self.scalars)
        self.given[place] = x
        return place

    def _view(self, place: Place) -> View:
        storage, offset, shape, strides = place
        address, start, size = Address(storage, None, 0), offset.constant, storage.size
        if start is None:
            spans = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
            start = -sum(min(span, 0) for span in spans)
            address, size = Address(storage, offset, -start), math.prod(shape)
        if address not in self.buffers:
            buffer = self.buffers[address] = Buffer(size, is_working=False)
            buffer.root = self._roots.setdefault(storage, buffer)
            buffer.is_padded = isinstance(storage, Slot) and address.offset is None
        return View(self.buffers[address], Window(start, shape, strides))
