"""A graph's instructions on arrays that are too large to be single numbers."""

import math
from collections.abc import Callable
from typing import Any

from microbp.compiler.backends.llvm.arrays.steps import (
    Expression,
    Indexed,
    Statement,
    Term,
    View,
    nest_of,
    with_windows,
)
from microbp.compiler.backends.llvm.arrays.values import Array, Block, Lazy, Pending, shape_of
from microbp.compiler.ir import graph, strided
from microbp.compiler.ir.graph import Form
from microbp.compiler.ir.strided import Window
from microbp.engine import table
from microbp.engine.op import Op
from microbp.ops.shape import Shape

_SHORTEST_FOR_BLAS, _LEAST_FOR_BLAS = 32, 400_000  # a side, and multiplications in one product
_MOST_RUNS = 4


def is_for_blas(left: Shape, right: Shape) -> bool:
    if len(left) < 2 or len(right) < 2:
        return False
    sides = (*left[-2:], right[-1])
    return min(sides) >= _SHORTEST_FOR_BLAS and math.prod(sides) >= _LEAST_FOR_BLAS


def _elementwise(block: Block, form: Form, *operands: Array) -> Array:
    shape = form.shape
    if form.op is table.add and operands[0] is not operands[1]:
        first, second = sorted(operands, key=lambda x: isinstance(x, Pending))
        if isinstance(second, Pending) and second.shape == shape_of(first) == shape:

            def write(target: View, adds: bool) -> None:
                block.write(first, target, adds)
                second.write(target, True)

            depth = 1 + max(second.depth, getattr(first, "depth", 0))
            return Pending(shape, write, depth=depth)
    found = {id(x): x for x in operands}
    expressions = {key: block.expression(x, shape) for key, x in found.items()}
    return Lazy(shape, Term(form.op, tuple(expressions[id(x)] for x in operands)))


def _offset(block: Block, x: Array) -> tuple[int, int | None]:
    """A constant offset, or else 0 and the number that holds it."""
    place = block.numbers(x)
    return (int(block.scalars.constants[~place]), None) if place < 0 else (0, place)


def _part_of(dense: View, picked: Window, index: int | None) -> View:
    buffer = dense.buffer if index is None else dense.buffer.shifted(index)
    return View(buffer, picked._replace(offset=dense.window.offset + picked.offset))


def _window(block: Block, form: Form, x: Array, offset: Array) -> Array:
    start, index = _offset(block, offset)
    picked = Window(start, form.shape, form.detail)
    if isinstance(x, Lazy) and isinstance(x.expression, int):
        return Lazy(form.shape, x.expression)
    if index is not None:
        return _part_of(block.dense(x), picked, index)
    repeats = math.prod(form.shape) > picked.distinct()
    if isinstance(x, Lazy) and not repeats:
        found = with_windows(x.expression, lambda window: strided.within(window, picked))
        if found is not None:
            return Lazy(form.shape, found)
    buffer, window = x = block.view(x)
    if within := strided.within(window, picked):
        return View(buffer, within)
    if window.strides != strided.contiguous(window.shape).strides:
        x = block.copy(x)
    return _part_of(x, picked, None)


def row(block: Block, x: Array, counter: int) -> Array:
    """The row of x that a loop's counter names."""
    if isinstance(x, Lazy) and isinstance(x.expression, int):
        return Lazy(x.shape[1:], x.expression)
    if isinstance(x, Pending) and (found := _row_of_pieces(block, x, counter)):
        return found
    buffer, (offset, shape, strides) = block.view(x)
    return View(buffer.shifted(counter, strides[0]), Window(offset, shape[1:], strides[1:]))


def _row_of_pieces(block: Block, x: Pending, counter: int) -> View | None:
    """The same for a few joined runs of rows, which are read where they are."""
    size, row = math.prod(x.shape[1:]), strided.contiguous(x.shape[1:])
    pieces = sorted(x.pieces, key=lambda piece: piece[1].offset)
    if not 0 < len(pieces) <= _MOST_RUNS or not all(
        window.offset % size == 0 and window.strides == strided.contiguous(window.shape).strides
        for _, window in pieces
    ):
        return None
    runs = []
    for part, window in pieces:
        view, first = block.view(part), window.offset // size
        rows = strided.contiguous((math.prod(window.shape) // size, *row.shape))
        found = strided.within(view.window, rows)
        if found is None or found.strides[1:] != row.strides:
            view, found = block.copy(view), rows
        step = found.strides[0]
        runs.append((first, view.buffer.shifted(counter, step, found.offset - first * step)))
    chosen = runs[0][1]
    chosen.later = runs[1:]
    return View(chosen, row)


def _gather(block: Block, form: Form, x: Array, positions: Array) -> Array:
    buffer, window = block.dense(x)
    return Lazy(form.shape, Indexed(buffer, window.offset, block.view(positions)))


def _in_rows(block: Block, shape: Shape, write: Callable[[View, bool], None]) -> Pending:
    """An array whose writer needs a target that lies row after row."""

    def write_anywhere(target: View, adds: bool) -> None:
        if target.window.strides == strided.contiguous(shape).strides:
            write(target, adds)
        else:
            block.write(block.copy(Pending(shape, write)), target, adds)

    return Pending(shape, write_anywhere)


def _spread(block: Block, form: Form, entries: Array, positions: Array) -> Array:
    shape, places = shape_of(entries), block.view(positions)
    value = block.expression(entries, shape)

    def write(target: View, adds: bool) -> None:
        if not adds:
            block.clear(target)
        target.buffer.is_fixed = True
        indexed = Indexed(target.buffer, target.window.offset, places)
        block.steps.append(nest_of(shape, Statement(indexed, value, table.add)))

    return _in_rows(block, form.shape, write)


def _placed(block: Block, form: Form, *operands: Array) -> Array:
    pieces = []
    for part, offset, strides in zip(operands[::2], operands[1::2], form.detail, strict=True):
        start, index = _offset(block, offset)
        pieces.append((part, Window(start, shape_of(part), strides), index))
    return _assembled(block, form, pieces)


def _stack(block: Block, form: Form, *parts: Array) -> Array:
    rows = (strided.sliced(form.shape, (k,)) for k in range(len(parts)))
    return _assembled(block, form, [(x, row, None) for x, row in zip(parts, rows, strict=True)])


def _assembled(block: Block, form: Form, pieces: list[tuple[Array, Window, int | None]]) -> Array:
    sums = form.op is graph.SCATTER
    depth = 1 + max(getattr(part, "depth", 0) for part, _, _ in pieces)

    def write(target: View, adds: bool) -> None:
        if sums and not adds:
            block.clear(target)
        for part, window, index in pieces:
            block.write(part, _part_of(target, window, index), adds or sums)

    found = _in_rows(block, form.shape, write)._replace(depth=depth)
    if not sums and all(index is None for _, _, index in pieces):
        return found._replace(pieces=tuple((part, window) for part, window, _ in pieces))
    return found


def _reduction(
    block: Block, form: Form, space: Shape, axes: Shape, value: Expression, op: Op, start: float
) -> Array:
    def write(target: View, adds: bool) -> None:
        if adds and op is not table.add:
            block.write(block.copy(Pending(form.shape, write)), target, adds)
            return
        offset, shape, strides = target.window
        kept = (stride for n, stride in zip(shape, strides, strict=True) if n > 1)
        strides = tuple(0 if k in axes or n == 1 else next(kept) for k, n in enumerate(space))
        wide = View(target.buffer, Window(offset, space, strides))
        statement = Statement(wide, value, op, None if adds else start)
        block.steps.append(nest_of(space, statement, is_product=form.op in graph.PRODUCTS))

    return Pending(form.shape, write)


def _reduced(block: Block, form: Form, x: Array) -> Array:
    value = block.expression(x, x.shape)
    return _reduction(block, form, x.shape, form.detail, value, *graph.REDUCTIONS[form.op])


def _matmul(block: Block, form: Form, x: Array, y: Array) -> Array:
    """A sum along the last axis of (…, rows, columns, inner)."""
    rows, columns = x.shape[-2:-1] or (1,), y.shape[-1:] if len(y.shape) > 1 else (1,)
    batch = form.shape[: len(form.shape) - (len(x.shape) > 1) - (len(y.shape) > 1)]
    space = (*batch, *rows, *columns, x.shape[-1])

    def factor(side: Array, arranged: Callable[[Shape], Shape]) -> Expression:
        found = block.expression(side, side.shape, uses=math.prod(space) // math.prod(side.shape))
        return with_windows(  # type: ignore[no-any-return]
            found,
            lambda w: Window(w.offset, arranged(w.strides), arranged(w.strides)).broadcast(space),
        )

    left = factor(x, lambda strides: (*strides[:-1], 0, strides[-1]))
    right = factor(y, lambda s: s if len(s) == 1 else (*s[:-2], 0, s[-1], s[-2]))
    value = Term(graph.PRODUCTS[form.op], (left, right))
    if space[-1] == 1:  # an outer product, which has nothing to add up
        flat = strided.contiguous(form.shape)
        return Lazy(form.shape, with_windows(value, lambda window: strided.within(window, flat)))
    return _reduction(block, form, space, (len(space) - 1,), value, table.add, 0.0)


_STEPS: dict[Op, Callable[..., Any]] = {
    graph.WINDOW: _window,
    graph.GATHER: _gather,
    graph.SPREAD: _spread,
    graph.STACK: _stack,
    graph.JOIN: _placed,
    graph.SCATTER: _placed,
}
_STEPS |= dict.fromkeys(graph.REDUCTIONS, _reduced)
_STEPS |= dict.fromkeys(graph.PRODUCTS, _matmul)


def step(block: Block, form: Form, *operands: Array) -> Array:
    return _STEPS.get(form.op, _elementwise)(block, form, *operands)
