"""From a function and a call to the entry of a program: trace, choose a route, and build."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from microbp.compiler.api.audit import Audit
from microbp.compiler.api.entry import make_entry
from microbp.compiler.api.matching import Entry
from microbp.compiler.backends import numpy, python, python_loops
from microbp.compiler.backends.blocks import Blocks
from microbp.compiler.backends.kernel import Kernel, Run
from microbp.compiler.backends.regions import Regions
from microbp.compiler.backends.threads import count_cores
from microbp.compiler.ir import control
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.interpreter import region_runner
from microbp.compiler.ir.status import DONE, GUARD_FAILED
from microbp.compiler.passes import scalarize
from microbp.compiler.passes.assumptions import flag_assumptions
from microbp.compiler.passes.gather_to_slice import gather_to_slice
from microbp.compiler.passes.rolling import roll_loops
from microbp.compiler.passes.sink_broadcast import sink_broadcast
from microbp.compiler.passes.structured.importing import has_regions
from microbp.compiler.trace.signature import Call, Kind
from microbp.compiler.trace.tracing import trace
from microbp.engine.op import quietly

# Operations on single numbers: in one example under `rows`, and in a whole program.
_MOST_BY_ROW, _MOST_SINGLE = 300_000, 300_000
_MOST_NATIVE = 25_000  # instructions once loops are rolled; one on an array counts up to 8 times
_PER_NUMPY_CALL = 25  # operations of Python that take as long


def build(
    function: Callable[..., Any],
    call: Call,
    audit: Audit | None,
    backend: str,
    reduce: str | None,
    threads: int | None,
) -> Entry:
    by_row = any(leaf.kind is Kind.ROWS for leaf in call.leaves)
    token = region_runner.set(Regions(backend))
    try:
        traced = trace(function, call, by_row and reduce is None, audit is not None)
    finally:
        region_runner.reset(token)
    flagged = flag_assumptions(traced.program)
    program, work = flagged or traced.program, 0
    if has_regions(program):
        kernel, work = _with_regions(program, backend, 1 if by_row else threads)
    elif by_row:
        kernel, work = _over_rows(program, backend)
    else:
        kernel = _for_one(program, backend, threads)
    blocks = Blocks(kernel, work, program.buffers.stacked, backend, threads)
    entry = make_entry(call, traced, kernel, blocks, audit, reduce == "mean", bool(flagged))
    if audit is not None:
        audit.watch(entry, kernel, traced)
    return entry


def _with_regions(program: Graph, backend: str, threads: int | None) -> tuple[Kernel, int]:
    """The kernel, and a guess at the operations for one row."""
    looped, work = roll_loops(program), control.work(program)
    if backend == "python":
        return Kernel(partial(python_loops.build, looped)), work
    from microbp.compiler.backends.llvm.structured import driver

    looped = sink_broadcast(gather_to_slice(looped))
    return Kernel(partial(driver.build, looped, threads=threads or count_cores())), work


def _for_one(program: Graph, backend: str, threads: int | None) -> Kernel:
    if backend == "native":
        from microbp.compiler.backends.llvm.arrays import driver

        looped = sink_broadcast(gather_to_slice(roll_loops(program)))
        if sum(min(math.prod(form.shape), 8) for form in looped.forms()) <= _MOST_NATIVE:
            return Kernel(partial(driver.build, looped, threads=threads or count_cores()))
    most = min(_MOST_SINGLE, _PER_NUMPY_CALL * len(program.instructions))
    if scalarize.count(program, most) <= most:
        return _in_single_numbers(program, backend)[0]
    return Kernel(partial(numpy.build, program))


def _in_single_numbers(program: Graph, backend: str) -> tuple[Kernel, int]:
    """The kernel, and how many operations it has."""
    lowered = scalarize.lower(program)
    build: Callable[..., Run] = python.build
    if backend == "native":
        from microbp.compiler.backends.llvm import forms
        from microbp.compiler.backends.llvm.scalars import driver

        if all(forms.form_of(op) for op, operands in lowered.instructions if operands):
            build = driver.build
    kernel = Kernel(lambda nan_safe: build(lowered if nan_safe else lowered.fast(), nan_safe))
    return kernel, len(lowered.instructions) + len(lowered.outputs)


def _over_rows(program: Graph, backend: str) -> tuple[Kernel, int]:
    """Many rows at once where an example is small, and otherwise one after another."""
    if scalarize.count(program, _MOST_BY_ROW) <= _MOST_BY_ROW and not _guards_rows(program):
        return _in_single_numbers(program, backend)
    one = replace(program, buffers=program.buffers.for_one_row())
    run = partial(_row_by_row, _for_one(one, backend, 1), program.buffers)
    return Kernel(lambda nan_safe: run), _MOST_BY_ROW


def _guards_rows(program: Graph) -> bool:
    """Whether a guard depends on an example, as the bounds of an index may."""
    varying = set(range(len(program.buffers.shared), program.inputs))
    for place, (form, operands) in enumerate(program.instructions):
        if not varying.isdisjoint(operands):
            if form.kept:
                return True
            varying.add(place)
    return False


@quietly
def _row_by_row(kernel: Kernel, layout: Any, *buffers: Any) -> int:
    *arrays, count, divisor = buffers
    first, last = len(layout.shared), len(layout.shared) + len(layout.per_row)
    shared, rows, outputs = arrays[:first], arrays[first:last], arrays[last:]
    if not layout.stacked:
        terms = [np.empty_like(out) for out in outputs]
        for out in outputs:
            out[...] = 0.0
    for k in range(count):
        results = [out[k, ...] for out in outputs] if layout.stacked else terms
        if not kernel.fill(*shared, *(x[k, ...] for x in rows), *results, 1, 1):
            return GUARD_FAILED
        if not layout.stacked:
            for out, term in zip(outputs, terms, strict=True):
                out += term
    if not layout.stacked:
        for out in outputs:
            out /= divisor
    return DONE
