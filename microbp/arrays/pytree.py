"""Nested lists, tuples, dicts and dataclasses: take out their leaves, and put others in."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import Enum
from typing import Any, NamedTuple

from numpy import ndarray

from microbp.engine import Value
from microbp.ops.shape import shape_of

_CONTAINERS = (tuple, list, OrderedDict, dict, object)
_ITSELF = ...  # the `__dict__` of a dict whose items are its attributes


class Branch(NamedTuple):
    """A container without its leaves. In the place of each leaf stands None."""

    kind: type
    keys: tuple[Any, ...] | None  # of a dict, or the fields of a dataclass
    children: tuple["Branch | None", ...]
    settings: tuple[tuple[str, Any], ...] = ()  # attributes that are not leaves

    def make(self, parts: Iterable[Any]) -> Any:
        if self.kind is list or self.kind is tuple:
            return self.kind(parts)
        if self.kind is dict:
            return dict(zip(self.keys or (), parts, strict=True))
        # No `__init__` runs. It has had its say, and might refuse a gradient or change it.
        base: Any = next(kind for kind in _CONTAINERS if issubclass(self.kind, kind))
        instance = base.__new__(self.kind, parts) if base is tuple else base.__new__(self.kind)
        attributes = self.settings
        if base is list:
            list.extend(instance, parts)
        elif base is object:
            attributes = (*zip(self.keys or (), parts, strict=True), *attributes)
        elif base is not tuple:
            for key, part in zip(self.keys or (), parts, strict=True):
                base.__setitem__(instance, key, part)
        for name, x in attributes:
            object.__setattr__(instance, name, instance if x is _ITSELF else x)
        return instance


Structure = Branch | None
_LEAVES = frozenset([ndarray, float, Value])  # the commonest, which need no further look


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    """The leaves in order, and the structure that `build` needs to put them back."""
    leaves: list[Any] = []
    return leaves, _collect(tree, leaves)


def _collect(tree: Any, leaves: list[Any]) -> Structure:
    if type(tree) in _LEAVES:
        leaves.append(tree)
        return None
    if isinstance(tree, (list, tuple)):
        kind = type(tree)
        if kind is not list and kind is not tuple:
            children = tuple([_collect(part, leaves) for part in stored_items(tree)])
            return Branch(kind, None, children, attributes_of(tree))
        if _LEAVES.issuperset(map(type, tree)):
            leaves += tree
            return Branch(kind, None, (None,) * len(tree))
        return Branch(kind, None, tuple([_collect(part, leaves) for part in tree]))
    if isinstance(tree, dict):
        children = tuple([_collect(part, leaves) for part in stored_items(tree)])
        return Branch(type(tree), stored_keys(tree), children, attributes_of(tree))
    if is_dataclass(tree):
        fields, settings = _fields(tree)
        children = tuple(_collect(part, leaves) for part in fields.values())
        return Branch(type(tree), tuple(fields), children, tuple(settings.items()))
    leaves.append(tree)
    return None


def stored_keys(tree: dict[Any, Any]) -> tuple[Any, ...]:
    return tuple(OrderedDict.keys(tree) if isinstance(tree, OrderedDict) else dict.keys(tree))


def stored_items(tree: list[Any] | tuple[Any, ...] | dict[Any, Any]) -> Collection[Any]:
    """What a container holds, whatever its class does when an item is read."""
    if type(tree) is dict:
        return tree.values()
    if isinstance(tree, dict):
        return [dict.__getitem__(tree, key) for key in stored_keys(tree)]
    return list(list.__iter__(tree) if isinstance(tree, list) else tuple.__iter__(tree))


def attributes_of(tree: object) -> tuple[tuple[str, Any], ...]:
    """What an instance of a subclass of list, tuple or dict holds beside its items."""
    if type(tree) is dict:
        return ()
    state = object.__getstate__(tree)
    own, slots = state if isinstance(state, tuple) else (state, {})
    found = {**(own or {}), **slots}
    if own and vars(tree) is tree:
        found = {"__dict__": _ITSELF}
    if isinstance(tree, defaultdict):
        found["default_factory"] = tree.default_factory
    return tuple(found.items())


def same_form(first: Structure, second: Structure) -> bool:
    """Whether two structures have the same containers and keys, and the very same settings."""
    if first is None or second is None:
        return first is second
    settings = [[(name, id(x)) for name, x in branch.settings] for branch in (first, second)]
    return (
        (first.kind, first.keys, len(first.children))
        == (second.kind, second.keys, len(second.children))
        and settings[0] == settings[1]
        and all(map(same_form, first.children, second.children))
    )


def is_dataclass(x: Any) -> bool:
    return hasattr(x, "__dataclass_fields__") and not isinstance(x, type)


def _fields(instance: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A dataclass's attributes: those that hold numbers, and settings such as a name or a count."""
    declared = {field.name: field.type for field in dataclasses.fields(instance)}
    numbers: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    for name in (*declared, *getattr(instance, "__dict__", ())):
        if hasattr(instance, name):
            x = getattr(instance, name)
            is_count = isinstance(x, int) and declared.get(name, int) in (int, "int")
            is_setting = x is None or isinstance(x, str | bool | Enum) or is_count
            (settings if is_setting or (callable(x) and not is_dataclass(x)) else numbers)[name] = x
    return numbers, settings


def build(structure: Structure, leaves: Iterable[Any]) -> Any:
    return next(iter(leaves)) if structure is None else _fill(structure, iter(leaves))


def _fill(structure: Branch, leaves: Iterator[Any]) -> Any:
    return structure.make(
        [next(leaves) if child is None else _fill(child, leaves) for child in structure.children]
    )


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return build(structure, map(function, leaves))


def paths(structure: Structure, root: str) -> Iterator[str]:
    """A name for each leaf, such as `x['w'][0]`, for error messages."""
    if structure is None:
        yield root
        return
    for key, child in zip(_keys(structure), structure.children, strict=True):
        yield from paths(child, _path(structure, root, key))


def _path(branch: Branch, root: str, key: Any) -> str:
    return f"{root}.{key}" if dataclasses.is_dataclass(branch.kind) else f"{root}[{key!r}]"


def _keys(branch: Branch) -> Iterable[Any]:
    return range(len(branch.children)) if branch.keys is None else branch.keys


def leaves_like(structure: Structure, tree: Any, root: str) -> Iterator[Any]:
    """The parts of `tree` that stand where the structure has leaves. A list may mean an array."""
    if structure is None:
        yield tree
        return
    if structure.keys is not None:
        tree = _fields(tree)[0] if is_dataclass(tree) else tree
        if not isinstance(tree, dict) or tree.keys() != set(structure.keys):
            raise ValueError(f"{root} must be a dict with the keys {list(structure.keys)}")
    elif not (isinstance(tree, list | tuple) or shape_of(tree)) or (
        len(tree) != len(structure.children)
    ):
        raise ValueError(f"{root} must be a sequence of length {len(structure.children)}")
    if isinstance(tree, dict) and type(tree) is not dict:
        tree = dict(zip(stored_keys(tree), stored_items(tree), strict=True))
    elif isinstance(tree, list | tuple):
        tree = stored_items(tree)
    for key, child in zip(_keys(structure), structure.children, strict=True):
        yield from leaves_like(child, tree[key], _path(structure, root, key))
