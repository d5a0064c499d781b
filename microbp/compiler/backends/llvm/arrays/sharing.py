"""Cut a large nest into chunks that threads share out.

The cuts depend on the nest alone, and the chunks' sums are added in order. So the number of
threads cannot change a bit.
"""

import ctypes
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from microbp.compiler.backends.llvm.arrays.steps import Buffer, Nest, Term, View, nest_of
from microbp.compiler.backends.llvm.forms import length_of
from microbp.compiler.backends.threads import share
from microbp.compiler.ir.strided import Window

_CHUNKS = 16  # about so many
_WORTH_SHARING = 2**24  # instructions times entries: some times as long as starting a thread
_LARGEST_SUM = 2**13  # entries of a result to which every chunk adds

_Chunk = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # a call releases Python's lock


def work_of(nest: Nest) -> int:
    """The instructions at one point."""
    found = {x for statement in nest.statements for x in statement.parts()}
    return 1 + sum(length_of(x.op) for x in found if isinstance(x, Term))


def chunked(nest: Nest, lanes: int) -> list[Nest]:
    """Nests that do the same as a tiled one. If one `is_chunked`, its first axis counts chunks."""
    targets = [s.target for s in nest.statements if isinstance(s.target, View)]
    shape, tiling = nest.shape, nest.tiling
    if len(targets) < len(nest.statements) or math.prod(shape) * work_of(nest) < _WORTH_SHARING:
        return [nest]
    for axis in tiling.order:
        tile = tiling.counts[axis] * (lanes if axis == tiling.axis else 1)
        length = shape[axis] // (_CHUNKS * tile) * tile
        sums = [view.window.distinct() for view in targets if not view.window.strides[axis]]
        if length and max(sums, default=0) <= _LARGEST_SUM:
            break
    else:
        return [nest]
    count, left = divmod(shape[axis], length)
    wide = (count, *shape[:axis], length, *shape[axis + 1 :])
    short = (*shape[:axis], left, *shape[axis + 1 :])

    def in_chunks(w: Window) -> Window:
        return Window(w.offset, wide, (length * w.strides[axis], *w.strides))

    def left_over(w: Window) -> Window:
        return Window(w.offset + count * length * w.strides[axis], short, w.strides)

    main = replace(nest, shape=wide, statements=[], filled=list(nest.filled), is_chunked=True)
    main.tiling = tiling._replace(
        axis=None if tiling.axis is None else tiling.axis + 1,
        counts=(1, *tiling.counts),
        order=(0, *(k + 1 for k in tiling.order)),
    )
    rest = replace(nest, shape=short, statements=[], reads=set(nest.reads))
    totals = []
    for statement, (buffer, (offset, _, strides)) in zip(nest.statements, targets, strict=True):
        first, last = statement.with_windows(in_chunks), statement.with_windows(left_over)
        if not strides[axis]:
            kept = tuple(n if stride else 1 for n, stride in zip(shape, strides, strict=True))
            parts = Buffer(count * math.prod(kept)).whole((count, *kept))
            parts.buffer.is_fixed = True
            whole = View(buffer, Window(offset, parts.shape, (0, *strides)))
            total = nest_of(parts.shape, statement._replace(target=whole, value=parts))
            total.reads = nest.reads | {parts.buffer}
            totals.append(total)
            main.filled.append(parts)
            target = View(parts.buffer, parts.window._replace(shape=wide))
            first = first._replace(target=target, start=statement.start or 0.0)
            last = last._replace(start=None)
        main.statements.append(first)
        rest.statements.append(last)
    return [main, *totals, *([rest] if left else [])]


def runner(count: int, threads: int) -> Callable[[bytes], bool]:
    """What native code calls, with the addresses of a chunk's function and of its arguments."""

    def run(addresses: bytes) -> bool:
        function, arguments = memoryview(addresses).cast("P")
        chunk, waiting = _Chunk(function), list(range(count))

        def work() -> None:
            with suppress(IndexError):
                while True:
                    chunk(arguments, waiting.pop(0))

        share(work, min(threads, count), waiting.clear)
        return True

    return run
