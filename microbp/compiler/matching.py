"""Write the lines of Python that check a call against what a program assumes of it."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from microbp.arrays import trees
from microbp.compiler.signature import Call, Kind, Leaf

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


class Source:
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
            self.lines.append(f"{listed(parts)} = {entries}")
        for part, child in zip(parts, structure.children, strict=True):
            yield from self.unpack(part, child)

    def check(self, name: str, leaf: Leaf) -> None:
        if leaf.kind is Kind.FIXED:
            value = leaf.value.copy() if isinstance(leaf.value, np.ndarray) else leaf.value
            self.miss_if(f"not same({name}, {self.name_of(value)})")
            return
        shape = f"{name}.shape != {leaf.shape}"
        if leaf.kind is Kind.ROWS:
            shape = f"{name}.shape != (n, {listed(map(str, leaf.shape))})"
        kind = f"{name}.dtype is not float64 and {name}.dtype.kind not in 'fiu'"
        if leaf.is_mask:
            kind = f"{name}.dtype.kind != 'b'"
        self.miss_if(f"type({name}) is not ndarray or {shape} or ({kind})")

    def packed(self, structure: trees.Structure, leaves: Iterator[str]) -> str:
        """An expression that puts the leaves into their containers."""
        if structure is None:
            return next(leaves)
        parts = listed([self.packed(child, leaves) for child in structure.children])
        if structure.kind in (list, tuple):
            return f"[{parts}]" if structure.kind is list else f"({parts})"
        return f"{self.name_of(structure.make)}(({parts}))"


def listed(parts: Iterable[str]) -> str:
    return "".join(f"{part}, " for part in parts)


def read_arguments(source: Source, call: Call) -> dict[Kind, list[str]]:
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
        source.miss_if(f"not NUMBERS.issuperset(map(type, ({listed(inputs[Kind.NUMBER])})))")
    return inputs
