"""The way into one program: a generated function that checks a call, runs it and builds its result.

It has no loops and few calls, so a call whose shapes were seen before runs very little Python.
"""

import copy
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from microbp.arrays import trees
from microbp.compiler.blocks import Blocks
from microbp.compiler.kernel import Kernel
from microbp.compiler.python import define
from microbp.compiler.signature import Call, Kind, Leaf
from microbp.compiler.tracing import Fixed, Trace

MISS = object()  # what an entry returns for a call that its program does not cover
Entry = Callable[[tuple[Any, ...], dict[str, Any]], Any]


def _same(x: Any, fixed: Any) -> bool:
    if type(x) is not type(fixed):
        return False
    if isinstance(fixed, np.ndarray):
        return x.dtype == fixed.dtype and np.array_equal(x, fixed)
    return bool(x == fixed)


_NAMES = {
    "MISS": MISS,
    "NUMBERS": frozenset([float, int, np.float64, np.float32, np.int64]),
    "float64": np.dtype(float),
    "ndarray": np.ndarray,
    "dense": np.ascontiguousarray,
    "empty": np.empty,
    "same": _same,
    "copy": copy.copy,
}


class _Source:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names = dict(_NAMES)

    def name_of(self, thing: Any) -> str:
        name = f"c{len(self.names)}"
        self.names[name] = thing
        return name

    def miss_if(self, condition: str) -> None:
        self.lines.append(f"if {condition}: return MISS")

    def unpack(self, name: str, structure: trees.Structure) -> Iterator[str]:
        """Check a container's form, and yield the names of its leaves."""
        if structure is None:
            yield name
            return
        parts = [f"{name}_{i}" for i in range(len(structure.children))]
        if structure.keys is None:
            differs, entries = f"len({name}) != {len(parts)}", name
        else:
            differs = f"tuple({name}) != {self.name_of(structure.keys)}" if parts else name
            entries = f"{name}.values()"
        self.miss_if(f"type({name}) is not {self.name_of(structure.kind)} or {differs}")
        if parts:
            self.lines.append(f"{_listed(parts)} = {entries}")
        for part, child in zip(parts, structure.children, strict=True):
            yield from self.unpack(part, child)

    def check(self, name: str, leaf: Leaf) -> None:
        if leaf.kind is Kind.FIXED:
            value = leaf.value.copy() if isinstance(leaf.value, np.ndarray) else leaf.value
            self.miss_if(f"not same({name}, {self.name_of(value)})")
            return
        shape = f"{name}.shape != {leaf.shape}"
        if leaf.kind is Kind.ROWS:
            shape = f"{name}.shape != (n, {_listed(map(str, leaf.shape))})"
        kind = f"{name}.dtype is not float64 and {name}.dtype.kind not in 'fiu'"
        if leaf.is_mask:
            kind = f"{name}.dtype.kind != 'b'"
        self.miss_if(f"type({name}) is not ndarray or {shape} or ({kind})")

    def packed(self, structure: trees.Structure, leaves: Iterator[str]) -> str:
        """An expression that puts the leaves into their containers."""
        if structure is None:
            return next(leaves)
        parts = _listed([self.packed(child, leaves) for child in structure.children])
        if structure.kind in (list, tuple):
            return f"[{parts}]" if structure.kind is list else f"({parts})"
        return f"{self.name_of(structure.make)}(({parts}))"


def _listed(parts: Iterable[str]) -> str:
    return "".join(f"{part}, " for part in parts)


def make_entry(call: Call, trace: Trace, kernel: Kernel, blocks: Blocks, mean: bool) -> Entry:
    source = _Source()
    inputs = _read_arguments(source, call)
    outputs, results = _make_outputs(source, trace)
    source.names |= {"kernel": kernel, "blocks": blocks}
    source.names["pack"] = struct.Struct(f"{len(inputs[Kind.NUMBER])}d").pack

    def dense(kind: Kind) -> str:
        return _listed(f"dense({name}, float64)" for name in inputs[kind])

    shared = f"pack({_listed(inputs[Kind.NUMBER])}), {dense(Kind.ARRAY)}"
    counts = "1, 1" if not inputs[Kind.ROWS] else "n, n" if mean else "n, 1"
    result = source.packed(trace.structure, iter(results))
    singles = ["s = o0.tolist()"] if trace.program.buffers.outputs[0] else []
    if inputs[Kind.ROWS]:
        if mean:
            source.miss_if("not n")
        rows = _listed(inputs[Kind.ROWS])
        source.lines += [
            f"if n > {blocks.size}:",
            f" if not blocks.fill(({shared}), ({rows}), ({outputs}), {counts}):",
            "  return MISS",
            *(f" {line}" for line in singles),
            f" return {result}",
        ]
    source.lines.append(f"buffers = {shared}{dense(Kind.ROWS)}{outputs}{counts}")
    source.miss_if("(status := kernel.run(*buffers)) and not kernel.recover(status, buffers)")
    return define("a, k", [*source.lines, *singles, f"return {result}"], source.names)


def _read_arguments(source: _Source, call: Call) -> dict[Kind, list[str]]:
    assert call.structure is not None
    positional, keywords = call.structure.children
    names = [*source.unpack("a", positional), *source.unpack("k", keywords)]
    inputs: dict[Kind, list[str]] = {kind: [] for kind in Kind}
    for name, leaf in zip(names, call.leaves, strict=True):
        if leaf.kind is Kind.ROWS and not inputs[Kind.ROWS]:
            source.miss_if(f"type({name}) is not ndarray or not {name}.ndim")
            source.lines.append(f"n = len({name})")
        if leaf.kind is not Kind.NUMBER:
            source.check(name, leaf)
        inputs[leaf.kind].append(name)
    if inputs[Kind.NUMBER]:
        source.miss_if(f"not NUMBERS.issuperset(map(type, ({_listed(inputs[Kind.NUMBER])})))")
    return inputs


def _make_outputs(source: _Source, trace: Trace) -> tuple[str, list[str]]:
    """Allocate the output buffers. Return their names, and an expression for each result."""
    layout = trace.program.buffers
    rows = "n, " if layout.stacked else ""
    source.lines.append(f"o0 = empty(({rows}{layout.outputs[0]},))")
    buffers, results, singles = ["o0"], [], 0
    for result in trace.results:
        if isinstance(result, Fixed):
            results.append(f"copy({source.name_of(result.value)})")
            continue
        if result.shape or layout.stacked:
            text = f"o{len(buffers)}"
            buffers.append(text)
            source.lines.append(f"{text} = empty(({rows}{_listed(map(str, result.shape))}))")
        else:
            text = f"s[{singles}]"
            singles += 1
        results.append(f"{text} != 0" if result.is_condition else text)
    return _listed(buffers), results
