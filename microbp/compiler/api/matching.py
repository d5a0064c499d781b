"""Write the lines of Python that check a call against what a program assumes of it."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from microbp.arrays import pytree as trees
from microbp.compiler.backends.python import define
from microbp.compiler.trace.signature import Call, Kind, Leaf, is_value
from microbp.compiler.trace.tables import floats_of, is_table, same_table

MISS = object()  # what an entry returns for a call that its program does not cover
Entry = Callable[[tuple[Any, ...], dict[str, Any]], Any]


def same(x: Any, fixed: Any) -> bool:
    if type(x) is not type(fixed):
        return False
    if isinstance(fixed, np.ndarray):
        return x.dtype == fixed.dtype and np.array_equal(x, fixed)
    if isinstance(fixed, float):
        return float.hex(x) == fixed.hex()  # which tells −0 from 0, and not NaN from NaN
    if isinstance(fixed, tuple):
        return len(x) == len(fixed) and all(map(same, x, fixed))
    return same_table(x, fixed) if is_table(fixed) else bool(x == fixed)


def _same_settings(x: Any, branch: trees.Branch) -> bool:
    """Whether a dataclass has the same fields, and the same in those that are not leaves."""
    names = {*(branch.keys or ()), *dict(branch.settings)}
    return names.issuperset(getattr(x, "__dict__", ())) and all(
        same(getattr(x, name, MISS), setting) for name, setting in branch.settings
    )


_NAMES = {
    "MISS": MISS,
    "FLOATS": frozenset([float, np.float64, np.float32]),
    "INTEGERS": frozenset([int, np.int64]),
    "NUMBERS": frozenset([float, np.float64, np.float32, int, np.int64]),
    "float64": np.dtype(float),
    "ndarray": np.ndarray,
    "dense": np.ascontiguousarray,
    "empty": np.empty,
    "same": same,
    "floats_of": floats_of,
    "same_settings": _same_settings,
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
        elif not issubclass(structure.kind, dict):
            differs = f"not same_settings({name}, {self.name_of(structure)})"
            entries = listed(f"getattr({name}, {self.name_of(k)}, MISS)" for k in structure.keys)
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
            if is_value(value := leaf.value):
                can_change = isinstance(value, np.ndarray) or is_table(value)
                value = copy.deepcopy(value) if can_change else value
                self.miss_if(f"not same({name}, {self.name_of(value)})")
            else:
                self.miss_if(f"{name} is not {self.name_of(value)}")
            return
        if leaf.table is not None:
            self.lines.append(f"{name} = floats_of({name}, {self.name_of(leaf.table)})")
        shape = f"{name}.shape != {leaf.shape}"
        if leaf.kind is Kind.ROWS:
            shape = f"{name}.shape != (n, {listed(map(str, leaf.shape))})"
        kind = f"{name}.dtype is not float64 and {name}.dtype.kind not in 'fiu'"
        if leaf.is_mask:
            kind = f"{name}.dtype.kind != 'b'"
        elif leaf.is_index:
            kind = f"{name}.dtype.kind not in 'iu'"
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
    numbers: dict[str, list[str]] = {"FLOATS": [], "INTEGERS": [], "NUMBERS": []}
    for name, leaf in zip(names, call.leaves, strict=True):
        if leaf.kind is Kind.ROWS and not inputs[Kind.ROWS]:
            source.miss_if(f"type({name}) is not ndarray or not {name}.ndim")
            source.lines.append(f"n = len({name})")
        if leaf.kind is not Kind.NUMBER:
            source.check(name, leaf)
        else:  # only a trace that had an integer can know that it was used as a mere number
            kinds = "INTEGERS" if leaf.is_index else "NUMBERS" if leaf.is_whole else "FLOATS"
            numbers[kinds].append(name)
        inputs[leaf.kind].append(name)
    for kinds, group in numbers.items():
        if len(group) > 2:
            source.miss_if(f"not {kinds}.issuperset(map(type, ({listed(group)})))")
        else:
            for name in group:
                source.miss_if(f"type({name}) not in {kinds}")
    for name in (*numbers["NUMBERS"], *numbers["INTEGERS"]):
        source.miss_if(f"type({name}) is int and abs({name}) > {2**53}")
    return inputs


def matcher_of(call: Call) -> Entry:
    """An entry with no program. It gives None for a call like this one, and MISS for any other."""
    source = Source()
    read_arguments(source, call)
    return define("a, k", [*source.lines, "return None"], source.names)
