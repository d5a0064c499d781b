"""Settle each nest's tiling, the order of the entries in each buffer, and the buffers' places."""

import math
from collections import defaultdict
from collections.abc import Iterable

from microbp.compiler.backends.llvm.arrays import sharing, tiling
from microbp.compiler.backends.llvm.arrays.fusion import Sources
from microbp.compiler.backends.llvm.arrays.steps import (
    Buffer,
    Indexed,
    KernelStep,
    Nest,
    Rounds,
    Statement,
    View,
    nest_of,
)
from microbp.compiler.ir.strided import Window

_ALIGNED = 8  # entries in a line of the cache


def _views(nest: Nest) -> dict[View, Statement | None]:
    """What a nest reads from memory, and what it writes with the statement that does."""
    found: dict[View, Statement | None] = {}
    for statement in nest.statements:
        found |= {x: None for x in statement.parts() if isinstance(x, View) and x not in found}
        if isinstance(statement.target, View):
            found[statement.target] = statement
    return {view: s for view, s in found.items() if view.buffer not in nest.unstored}


def _stored(view: View) -> Window:
    window = view.stored()
    assert window is not None
    return window


def _merge_axes(nest: Nest) -> None:
    """Make one axis of two, wherever every view runs through both at an even pace."""
    for k in range(len(nest.shape) - 1, 0, -1):
        n = nest.shape[k]
        views = {x for s in nest.statements for x in s.parts() if isinstance(x, View)}
        both = [window for view in views for window in (view.window, _stored(view))]
        if all(window.strides[k - 1] == n * window.strides[k] for window in both):
            nest.shape = shape = (*nest.shape[: k - 1], nest.shape[k - 1] * n, *nest.shape[k + 1 :])

            def merged(w: Window, k: int = k, shape: tuple[int, ...] = shape) -> Window:
                return Window(w.offset, shape, w.strides[: k - 1] + w.strides[k:])

            nest.statements = [statement.with_windows(merged) for statement in nest.statements]


class MemoryPlan:
    def __init__(self, sources: Sources, lanes: int) -> None:
        self._views, self._lanes = sources.views, lanes
        self.offsets: dict[Buffer, int] = {}
        self.aliases: dict[Buffer, Buffer] = {}  # those that lie in an output, until it is due
        self.memory = 0  # entries in all
        self._taken: dict[Buffer, tuple[int, int]] = {}

    def borrow_outputs(self, steps: list[KernelStep], outputs: list[View]) -> None:
        """Where an output is computed entry by entry from a buffer's last use, let it hold both."""
        last_reader = {buffer: step for step in steps for buffer in step.reads}
        looped = {x.buffer for step in steps if isinstance(step, Rounds) for x in step.filled}
        for output in outputs:
            writers = [s for s in steps if any(x.buffer.root is output.buffer for x in s.filled)]
            if len(writers) != 1 or not isinstance(nest := writers[0], Nest):
                continue
            k = next(
                k for k, s in enumerate(nest.statements) if s.target.buffer.root is output.buffer
            )
            later = {x for s in nest.statements[k + 1 :] for x in s.parts()}
            target, _, combine, _ = nest.statements[k]
            if combine or not isinstance(target, View):
                continue
            for view in nest.views:
                buffer = view.buffer
                if (
                    buffer.is_working
                    and buffer.size == output.buffer.size
                    and last_reader[buffer] is nest
                    and view not in later
                    and buffer not in looped  # a loop's body may store past the end
                    and buffer not in nest.unstored
                    and all(
                        x == View(buffer, target.window)
                        for x in nest.views
                        if x.buffer.root is buffer
                    )
                ):
                    buffer.is_working = buffer.is_padded = False
                    buffer.is_fixed, self.aliases[buffer] = True, output.buffer
                    break

    def arranged(self, steps: list[KernelStep]) -> list[KernelStep]:
        """The steps with their tilings, and with the copies that those ask for."""
        result: list[KernelStep] = []
        copies: dict[tuple[Buffer, Window], View] = {}
        for step in steps:
            if isinstance(step, Rounds):
                for buffer in step.reads:
                    buffer.is_fixed = True
                step.body = self.arranged(step.body)
            elif isinstance(step, Nest):
                for view in self._tile(step):
                    result += self._packed(step, view, copies)
            for view in step.filled:
                view.buffer.is_fixed = True
            for part in sharing.chunked(step, self._lanes) if isinstance(step, Nest) else [step]:
                if isinstance(part, Nest) and part.tiling is None:
                    self._tile(part)
                result.append(part)
        return result

    def _tile(self, nest: Nest) -> list[View]:
        """Choose the tiling, and return the views that it wants packed."""
        _merge_axes(nest)
        views, shape = _views(nest), nest.shape
        accesses = tuple(
            tiling.Access(
                _stored(view).strides,
                statement is not None,
                statement is not None and statement.combine is not None,
                tuple(k for k in range(len(shape)) if statement and self._may_turn(view, k)),
            )
            for view, statement in views.items()
        )
        found = {x for statement in nest.statements for x in statement.parts()}
        work = sharing.work_of(nest)
        # Entries at computed positions are reached one by one, and vectors gain nothing.
        lanes = 1 if any(isinstance(x, Indexed) for x in found) and work < 20 else self._lanes
        chosen = tiling.cheapest(shape, accesses, work, lanes)
        axis = None if lanes == 1 else chosen.axis
        nest.tiling = chosen._replace(axis=axis)
        if axis is None:
            return []
        for view, access in zip(views, accesses, strict=True):
            if chosen.axis in access.free_axes:
                view.buffer.width = view.window.strides[axis]
        return [view for i, view in enumerate(views) if i in chosen.packed]

    def _may_turn(self, target: View, axis: int) -> bool:
        """Whether a buffer could be stored with this axis of its first writer innermost."""
        buffer, width = target.buffer, target.window.strides[axis]
        if buffer.is_fixed or width < 2 or buffer.size % width:
            return False
        return all(view.stored(width) for view in (target, *self._views[buffer]))

    def _packed(
        self, nest: Nest, view: View, copies: dict[tuple[Buffer, Window], View]
    ) -> list[KernelStep]:
        """Let a nest read a copy of a view, in which the entries of a vector are adjacent."""
        offset, shape, strides = view.window
        axes = sorted((k for k, s in enumerate(strides) if s), key=lambda k: k == nest.tiling.axis)
        source = Window(offset, *(tuple(side[k] for k in axes) for side in (shape, strides)))
        steps: list[KernelStep] = []
        if (view.buffer, source) not in copies:
            copy = copies[view.buffer, source] = Buffer(source.distinct()).whole(source.shape)
            copy.buffer.is_fixed = True
            packing = nest_of(source.shape, Statement(copy, View(view.buffer, source)))
            packing.reads = set(nest.reads)
            self._tile(packing)
            steps.append(packing)
        copy = copies[view.buffer, source]
        new = dict(zip(axes, copy.window.strides, strict=True))
        packed = View(
            copy.buffer, Window(0, shape, tuple(new.get(k, 0) for k in range(len(shape))))
        )
        nest.statements = [statement.replaced(view, packed) for statement in nest.statements]
        nest.reads.add(copy.buffer)
        return steps

    def allocate(self, steps: list[KernelStep], kept: Iterable[Buffer] = ()) -> None:
        """Give each buffer a place that is free from its first step to its last."""
        filled = [
            [
                b
                for view in step.filled
                if (b := view.buffer.root).is_working and b not in getattr(step, "unstored", ())
            ]
            for step in steps
        ]
        own = {buffer: k for k, buffers in enumerate(filled) for buffer in buffers}
        for k, step in enumerate(steps):
            own |= {buffer: max(k, own[buffer]) for buffer in step.reads if buffer in own}
        own |= {buffer: len(steps) for buffer in kept if buffer in own}
        ending = defaultdict(list)
        for buffer, k in own.items():
            ending[k].append(buffer)
        for k, step in enumerate(steps):
            for buffer in filled[k]:
                if buffer not in self.offsets:
                    self._place(buffer)
            if isinstance(step, Rounds):
                self.allocate(step.body, step.kept)
            for buffer in ending[k]:
                del self._taken[buffer]
        for buffer in ending[len(steps)]:
            del self._taken[buffer]

    def _place(self, buffer: Buffer) -> None:
        size, start = (math.ceil(buffer.size / _ALIGNED) + 1) * _ALIGNED, 0
        for low, high in sorted(self._taken.values()):
            if start + size <= low:
                break
            start = high
        self.offsets[buffer], self._taken[buffer] = start, (start, start + size)
        self.memory = max(self.memory, start + size)
