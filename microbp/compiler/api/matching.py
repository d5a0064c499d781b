"""Write the lines of Python that check a call against what a program assumes of it."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from microbp.arrays import pytree as trees
from microbp.compiler.backends.python import define
from microbp.compiler.trace.dtypes import EXACT, FLOAT
from microbp.compiler.trace.signature import Call, Kind, Leaf, is_value
from microbp.compiler.trace.tables import floats_of, is_table, same_table
from microbp.ops import float_errors
from microbp.ops.errors import Traits

MISS = object()  # what an entry returns for a call that its program does not cover
Entry = Callable[[tuple[Any, ...], dict[str, Any]], Any]


def same(x: Any, fixed: Any) -> bool:
    """Whether no function could tell two values apart, as it can 1, 1.0 and True."""
    if type(x) is not type(fixed):
        return False
    if isinstance(fixed, np.ndarray):
        return x.dtype == fixed.dtype and np.array_equal(x, fixed)
    if isinstance(fixed, float):
        return float.hex(x) == fixed.hex()  # which tells −0 from 0, and not NaN from NaN
    if isinstance(fixed, np.generic):
        return bool(x.dtype == fixed.dtype and x.tobytes() == fixed.tobytes())
    if isinstance(fixed, complex):
        return same((x.real, x.imag), (fixed.real, fixed.imag))
    if isinstance(fixed, slice | range):
        return same((x.start, x.stop, x.step), (fixed.start, fixed.stop, fixed.step))
    if isinstance(fixed, tuple):
        return len(x) == len(fixed) and all(map(same, x, fixed))
    return same_table(x, fixed) if is_table(fixed) else bool(x == fixed)


def _same_settings(x: Any, branch: trees.Branch) -> bool:
    """Whether a dataclass has the same fields, and the same in those that are not leaves."""
    names = {*(branch.keys or ()), *dict(branch.settings)}
    return names.issuperset(getattr(x, "__dict__", ())) and all(
        same(getattr(x, name, MISS), setting) for name, setting in branch.settings
    )


def _same_container(x: Any, branch: trees.Branch) -> bool:
    """Whether an instance of a subclass of list, tuple or dict has the same keys and attributes."""
    if isinstance(x, dict) and not same(trees.stored_keys(x), branch.keys):
        return False
    attributes = trees.attributes_of(x)
    return (
        len(trees.stored_items(x)) == len(branch.children)
        and len(attributes) == len(branch.settings)
        and all(map(_same_attribute, attributes, branch.settings))
    )


def _same_attribute(found: tuple[str, Any], traced: tuple[str, Any]) -> bool:
    (name, x), (traced_name, fixed) = found, traced
    return name == traced_name and (x is fixed or (is_value(fixed) and same(x, fixed)))


_BUILT_IN = (list, tuple, dict)
_NAMES = {
    "MISS": MISS,
    "FLOATS": frozenset([float, np.float64, np.float32]),
    "errstate": float_errors.settings,
    "trapped": float_errors.trapped,
    "float64": np.dtype(float),
    "ndarray": np.ndarray,
    "dense": np.ascontiguousarray,
    "empty": np.empty,
    "same": same,
    "floats_of": floats_of,
    "same_settings": _same_settings,
    "same_container": _same_container,
    "stored_items": trees.stored_items,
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
        is_named_tuple = structure.kind.__bases__ == (tuple,) and hasattr(structure.kind, "_fields")
        is_plain = structure.kind in _BUILT_IN or is_named_tuple
        if issubclass(structure.kind, _BUILT_IN) and not is_plain:
            differs = f"not same_container({name}, {self.name_of(structure)})"
            entries = f"stored_items({name})"
        elif structure.keys is None:
            differs, entries = f"len({name}) != {len(parts)}", name
        elif not issubclass(structure.kind, dict):
            differs = f"not same_settings({name}, {self.name_of(structure)})"
            entries = listed(f"getattr({name}, {self.name_of(k)}, MISS)" for k in structure.keys)
        else:
            keys = self.name_of(structure.keys)
            differs = f"tuple({name}) != {keys}" if parts else name
            if any(type(key) is not str for key in structure.keys):
                differs = f"not same(tuple({name}), {keys})"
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
                if isinstance(value, np.ndarray):
                    contents = self.name_of(np.ndarray.tobytes(value))
                    self.miss_if(f"ndarray.tobytes({name}) != {contents}")
            return
        if leaf.table is not None:
            self.lines.append(f"{name} = floats_of({name}, {self.name_of(leaf.table)})")
        shape = f"{name}.shape != {leaf.shape}"
        if leaf.kind is Kind.ROWS:
            shape = f"{name}.shape != (n, {listed(map(str, leaf.shape))})"
        kind = f"{name}.dtype is not float64 and {name}.dtype.kind != 'f'"
        if leaf.dtype is not FLOAT:
            kind = f"{name}.dtype != {self.name_of(leaf.value.dtype)}"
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


def read_arguments(source: Source, call: Call, traits: Traits) -> dict[Kind, list[str]]:
    """Write the checks of a call, and return the names of its leaves by their kind."""
    assert call.structure is not None
    positional, keywords = call.structure.children
    names = [*source.unpack("a", positional), *source.unpack("k", keywords)]
    inputs: dict[Kind, list[str]] = {kind: [] for kind in Kind}
    floats = []
    for name, leaf in zip(names, call.leaves, strict=True):
        if leaf.kind is Kind.ROWS and not inputs[Kind.ROWS]:
            source.miss_if(f"type({name}) is not ndarray or not {name}.ndim")
            source.lines.append(f"n = len({name})")
        if leaf.kind is not Kind.NUMBER:
            source.check(name, leaf)
        elif leaf.is_integer:
            kind = source.name_of(type(leaf.value))
            too_large = f" or abs({name}) >= {EXACT}" if type(leaf.value) is int else ""
            source.miss_if(f"type({name}) is not {kind}{too_large}")
        elif Traits.FLOAT_TYPES in traits:
            source.miss_if(f"type({name}) is not {source.name_of(type(leaf.value))}")
        else:
            floats.append(name)
        inputs[leaf.kind].append(name)
    if len(floats) > 2:
        source.miss_if(f"not FLOATS.issuperset(map(type, ({listed(floats)})))")
    else:
        for name in floats:
            source.miss_if(f"type({name}) not in FLOATS")

    arrays = [(k, x) for k, x in enumerate(call.leaves) if _is_shared_array(x)]
    if Traits.IDENTITY in traits or any(x.alias_of is not None for _, x in arrays):
        _check_aliases(source, [(names[k], x.shape, _at(names, x.alias_of)) for k, x in arrays])
    assert positional is not None and keywords is not None
    branches = [*positional.children, *keywords.children]
    names = [f"a_{k}" for k in range(len(positional.children))]
    names += [f"k_{k}" for k in range(len(keywords.children))]
    firsts = dict(call.aliases)
    containers = [(k, x) for k, x in enumerate(branches) if x is not None]
    _check_aliases(source, [(names[k], x.kind, _at(names, firsts.get(k))) for k, x in containers])
    settings = float_errors.settings()
    source.miss_if(
        f"errstate() is not {source.name_of(settings)} "
        f"and trapped(errstate()) != {source.name_of(float_errors.trapped(settings))}"
    )
    return inputs


def _is_shared_array(x: Leaf) -> bool:
    is_numbers = type(x.value) is np.ndarray and x.value.dtype.kind in "biuf"
    return is_numbers and x.kind is not Kind.ROWS and x.table is None


def _at(names: list[str], k: int | None) -> str | None:
    return None if k is None else names[k]


def _check_aliases(source: Source, objects: list[tuple[str, Hashable, str | None]]) -> None:
    """Let `a is b` be what it was in the trace.

    Each object has its name, a key that it shares with any that could be the same object, and the
    name of an earlier one that was.
    """
    groups: dict[Hashable, list[str]] = {}
    for name, key, first in objects:
        if first is None:
            groups.setdefault(key, []).append(name)
        else:
            source.miss_if(f"{name} is not {first}")
    for group in groups.values():
        if len(group) == 2:
            source.miss_if(" is ".join(group))
        elif len(group) > 2:
            source.miss_if(f"len({{{listed(f'id({x})' for x in group)}}}) < {len(group)}")


def matcher_of(call: Call) -> Entry:
    """An entry with no program. It gives None for a call like this one, and MISS for any other."""
    source = Source()
    read_arguments(source, call, Traits(0))
    return define("a, k", [*source.lines, "return None"], source.names)
