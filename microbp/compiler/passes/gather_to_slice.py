"""Replace chains of gathers and joins by a few windows of the arrays that the entries come from.

Code that fills an array, updates it in place or rolls it reaches a trace as such chains. A gather
moves one entry at a time, whereas a window moves whole vectors.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from microbp.compiler.ir import graph
from microbp.compiler.ir.graph import Form, Graph
from microbp.compiler.ir.strided import Window
from microbp.compiler.trace import indexing
from microbp.compiler.trace.instructions import new_trace
from microbp.compiler.trace.traced import Traced, traced

_FEWEST, _MOST = 64, 2**21  # entries of an array that is worth the search
_MOST_WINDOWS = 12
_MOST_ENTRIES = 2**24  # in all the maps of one graph

# An array as a sum of terms: each a source, and for each entry a flat position in that or −1.
Origins = list[tuple[int, Any]]


def gather_to_slice(program: Graph) -> Graph:
    if not any(form.op in (graph.GATHER, graph.SPREAD) for form in program.forms()):
        return program
    recorder, _ = new_trace(*map(program.shape, range(program.inputs)))
    new = {x: x for x in range(program.inputs)}
    known: dict[int, Origins] = {}
    indirect: set[int] = set()  # the moves with a gather among them
    budget = _MOST_ENTRIES
    users = Counter(x for _, operands in program.instructions for x in operands)

    def value(x: int) -> Traced:
        if x < 0:
            return traced(program.constants[~x], recorder)
        return Traced(recorder, new[x], program.shape(x))

    for place, (form, operands) in enumerate(program.instructions):
        if place < program.inputs:
            continue
        if form.op is graph.LOOP:
            form = Form(
                graph.LOOP, (), form.detail._replace(body=gather_to_slice(form.detail.body))
            )
        new[place] = recorder.record(form, tuple(value(x).place for x in operands))
        size = math.prod(form.shape)
        if size <= min(_MOST, budget) and (found := _origins(program, form, operands, known)):
            known[place], budget = found, budget - size * len(found)
            if form.op in (graph.GATHER, graph.SPREAD) or not indirect.isdisjoint(operands):
                indirect.add(place)
                pieces = _pieces(found) if size >= _FEWEST else []
                # The many windows of a stencil share one join, and get none of their own.
                is_shared = form.op is graph.WINDOW and users[operands[0]] > 2
                if 0 < len(pieces) <= (1 if is_shared else min(_MOST_WINDOWS, size // 16)):
                    tiles = np.all(sum(positions >= 0 for _, positions in found) == 1)
                    parts = [(indexing.window(value(x), a), b) for x, a, b in pieces]
                    op = graph.JOIN if tiles else graph.SCATTER
                    new[place] = indexing.placed(op, parts, form.shape).place
    outputs = [value(x).place for x in program.outputs]
    return replace(recorder.graph(program.inputs, outputs), buffers=program.buffers)


def _origins(
    program: Graph, form: Form, operands: tuple[int, ...], known: dict[int, Origins]
) -> Origins:
    """Nothing, unless the instruction only moves entries to places that are known."""
    moves = form.op in (graph.WINDOW, graph.GATHER, graph.SPREAD, graph.JOIN, graph.SCATTER)
    if not moves or max(operands[1::2]) >= 0:
        return []
    size, found = math.prod(form.shape), []
    for k, (x, where) in enumerate(zip(operands[::2], operands[1::2], strict=True)):
        shape, at = program.shape(x), np.asarray(program.constants[~where]).astype(int)
        if form.op is graph.WINDOW:
            at = Window(int(at), form.shape, form.detail).positions()
        elif form.op in (graph.JOIN, graph.SCATTER):
            at = Window(int(at), shape, form.detail[k]).positions()
        at = at.ravel()
        if form.op in (graph.WINDOW, graph.GATHER):
            taken = [(y, positions[at]) for y, positions in known.get(x, [])] or [(x, at)]
            return [(y, positions) for y, positions in taken if positions.max() >= 0]
        if form.op is graph.SPREAD and np.bincount(at).max() > 1:
            return []
        for y, positions in known.get(x) or [(x, np.arange(len(at)))]:
            found.append((y, np.full(size, -1)))
            found[-1][1][at] = positions
    terms = sum(np.count_nonzero(positions >= 0) for _, positions in found)
    return found if len(found) <= _MOST_WINDOWS and terms <= 2 * size else []


def _pieces(origins: Origins) -> list[tuple[int, Window, Window]]:
    """Each source with a window of it, and the window that this fills. None if they are many."""
    pieces = []
    for x, positions in origins:
        filled = np.flatnonzero(positions >= 0)
        pairs = np.stack([positions[filled], filled], axis=1)
        for source, target in _boxes(pairs, (), np.zeros((0, 2), int)):
            pieces.append((x, source, target))
            if len(pieces) > _MOST_WINDOWS:
                return []
    return pieces


def _boxes(starts: Any, shape: tuple[int, ...], steps: Any) -> Iterator[tuple[Window, Window]]:
    """Gather boxes of one shape, which start at these (source, target) pairs, into larger ones."""
    gaps = np.diff(starts, axis=0)
    if len(starts) > 1 and len(shape) < 4:
        # Runs are made with the commonest gap; what is left over is tried again by itself.
        codes = gaps[:, 0] * (2 * _MOST + 1) + gaps[:, 1]
        distinct, counts = np.unique(codes, return_counts=True)
        joins = codes == distinct[counts.argmax()]
        firsts = np.flatnonzero(np.concatenate([[True], ~joins]))
        lengths = np.diff(firsts, append=len(starts))
        if 4 * len(firsts) <= 3 * len(starts):
            for n in np.unique(lengths).tolist():
                wider = (
                    ((n, *shape), np.vstack([gaps[joins][0], steps])) if n > 1 else (shape, steps)
                )
                yield from _boxes(starts[firsts[lengths == n]], *wider)
            return
    for source, target in starts.tolist():
        yield (
            Window(source, shape, tuple(steps[:, 0].tolist())),
            Window(target, shape, tuple(steps[:, 1].tolist())),
        )
