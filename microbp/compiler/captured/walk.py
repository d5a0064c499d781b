"""Follow a function's names to everything that it can reach, and list the places that hold it."""

import builtins
import contextvars
import functools
import importlib.util
import os
import sys
import threading
import types
import weakref
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from microbp.compiler.captured import effects
from microbp.compiler.captured.checks import Place, is_data
from microbp.compiler.captured.origins import origin_of, package_of
from microbp.compiler.captured.reads import Keys, Names, add, reads_of
from microbp.engine.node import Node
from microbp.engine.op import Op, Operand
from microbp.ops.errors import Uncompilable
from microbp.transforms.wrapper import Wrapper

_MOST_PLACES = 100_000
_UNREAD: Keys = frozenset()

# What the built-in wrappers hold, and the attributes of microbp's own that can matter.
_PARTS: dict[Any, tuple[str, ...]] = {
    (Wrapper, staticmethod, classmethod, type(functools.cache(len))): ("__wrapped__",),
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    (type({}.keys()), type({}.values()), type({}.items())): ("mapping",),
}
# Their objects hold nothing that a result depends on, and lead to very much else.
_OPAQUE = frozenset(["logging", "threading", "_thread", "_io", "asyncio", "concurrent", "unittest",
                     "multiprocessing", "matplotlib", "tqdm", "dask", "distributed", "IPython",
                     "ipykernel", "_pytest", "typing", "re"])  # fmt: skip
_WITHOUT_METHODS = ("builtins", "abc", "typing", "types", "argparse", "_thread")
_MAKING = ("__init__", "__new__", "__post_init__")
_NOT_ARITHMETIC = frozenset([*_MAKING, "__repr__", "__str__", "__eq__", "__hash__", "__del__",
                             "__getstate__", "__setstate__", "__reduce__", "__replace__",
                             "__init_subclass__", "__setattr__", "__delattr__"])  # fmt: skip


class Walk:
    """An attribute is taken to be read if any of the user's code in reach reads one of its name.

    `strangers` are functions that a trace met, and an earlier walk had not.
    """

    def __init__(self, roots: Iterable[Any], strangers: Iterable[types.FunctionType]) -> None:
        roots, strangers = list(roots), list(strangers)
        self._adopted = set(map(package_of, strangers))
        self.attributes: Names = {}
        self.reflects = False
        self.given_constants: dict[str, bool] = {}
        known = None
        while known != (known := (dict(self.attributes), self.reflects)):
            self._start()
            self._waiting += ((None, root, None) for root in roots)
            for function in strangers:
                self._code(function)
            while self._waiting:
                self._visit(*self._waiting.popleft())

    def _start(self) -> None:
        self.read: list[tuple[Place, Any]] = []
        self.absent: list[tuple[Mapping[Any, Any], frozenset[Any]]] = []
        self.effects = effects.Reach()
        self.global_names: set[str] = set()
        self.code_places: set[tuple[str, int]] = set()
        self.own_names: set[str] = set()  # of the attributes that the user's classes define
        self.unloaded: set[str] = set()  # modules that a function has yet to import
        self._seen: dict[tuple[int, str], Any] = {}
        self._waiting: deque[tuple[Place | None, Any, Keys]] = deque()

    def is_own(self, thing: Any) -> bool:
        origin = origin_of(thing)
        return origin == "own" or (origin == "installed" and package_of(thing) in self._adopted)

    def _is_new(self, thing: Any, role: str = "") -> bool:
        is_new = (id(thing), role) not in self._seen
        self._seen[id(thing), role] = thing
        return is_new

    def _visit(self, place: Place | None, x: Any, keys: Keys) -> None:
        if len(self.read) > _MOST_PLACES:
            raise Uncompilable(f"it can reach over {_MOST_PLACES:,} objects, too many to watch")
        if keys == _UNREAD and (is_data(x) or type(x) in (list, set, dict, deque)):
            self.effects.hold(x)
        elif keys and isinstance(x, dict):
            self.read.append((place._replace(by_identity=True), x))  # type: ignore[union-attr]
            self._entries(x, dict.fromkeys(keys))
            self.effects.hold(x)
        elif is_data(x):
            self.read.append((place or Place(x, "{}"), x))
            self.effects.hold(x)
            if isinstance(x, np.ndarray) and type(x) is not np.ndarray and self._is_new(x):
                self._instance(x)
        else:
            if place:
                self.read.append((place._replace(by_identity=True), x))
            if self._is_new(x):
                self.effects.meet(x, place.key if place else None)
                self._inside(x)

    def _follow(self, holder: Any, path: str, key: Any = None, keys: Keys = None) -> None:
        place = Place(holder, path, key)
        self._waiting.append((place, place.value(), keys))

    def _entries(self, table: Mapping[Any, Any], names: Mapping[Any, Keys]) -> None:
        for name, keys in names.items():
            if name in table:
                self._follow(table, "{}[{}]", name, keys)
        absent = frozenset(n for n, keys in names.items() if keys != _UNREAD and n not in table)
        if absent:
            self.absent.append((table, absent))

    def _inside(self, x: Any) -> None:
        parts = next((names for kinds, names in _PARTS.items() if isinstance(x, kinds)), ())
        if parts:
            self._waiting += ((None, getattr(x, name), None) for name in parts)
        elif isinstance(x, types.FunctionType):
            self._function(x)
        elif isinstance(x, types.ModuleType):
            self._module(x)
        elif isinstance(x, type):
            self._class(x, made_here=True)
        elif isinstance(x, Node):
            self._node(x)
        elif isinstance(x, Op):
            held = [y for y in vars(x).values() if isinstance(y, tuple) or callable(y)]
            self._waiting += ((None, y, None) for y in held if y)
        elif isinstance(x, weakref.ref):
            self._follow(x, "{}()")
        elif isinstance(x, contextvars.ContextVar):
            self._follow(x, "{}.get({})")
        elif type(x).__name__ in effects.COMPILED_FUNCTIONS:
            if not isinstance(owner := getattr(x, "__self__", None), types.ModuleType | type):
                self._waiting.append((None, owner, _UNREAD if x.__name__ == "append" else None))
        elif not isinstance(x, Operand) and not hasattr(type(x), "_is_pure"):
            self._container(x)
            self._instance(x)

    def _container(self, x: Any) -> None:
        self.effects.hold(x)
        if isinstance(x, dict | types.MappingProxyType):
            self._follow(x, "tuple({})")
            self._entries(x, dict.fromkeys(x))
        elif isinstance(x, tuple | frozenset):
            self._waiting += ((None, part, None) for part in x)
        elif isinstance(x, list):
            self._follow(x, "len({})")
            for k in range(len(x)):
                self._follow(x, "{}[{}]", k)
        elif isinstance(x, set | deque | np.ndarray):
            parts = list(x.flat if isinstance(x, np.ndarray) else x)
            self._follow(x, "identities({})")
            self._waiting += ((None, part, None) for part in parts)

    def _function(self, f: types.FunctionType) -> None:
        cells = dict(zip(f.__code__.co_freevars, f.__closure__ or (), strict=True))
        used: Names = dict.fromkeys(cells)
        if self.is_own(f):
            used = reads_of(f.__code__, f.__code__.co_filename).cells
            self._code(f)
            self._follow(f, "{}.__code__")
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(f, name) is not None:
                    self._follow(f, "{}." + name)
            self.effects.hold(vars(f))
            if names := {n: k for n, k in self.attributes.items() if n in vars(f)}:
                self._entries(vars(f), names)
        elif f is os.getenv:
            self._waiting.append((None, os.environ, None))
        elif "registry" in vars(f):  # of functools.singledispatch
            self._waiting.append((None, vars(f)["registry"], None))
            self.global_names.add("isinstance")
        for name, cell in cells.items():
            self.effects.hold(cell)
            if name in used and name != "__class__" and cell != types.CellType():
                self._follow(cell, "{}.cell_contents", name, used[name])

    def _code(self, f: types.FunctionType) -> None:
        reads = reads_of(f.__code__, f.__code__.co_filename)
        self.reflects |= reads.reflects
        self.code_places |= reads.places
        self.global_names |= reads.globals.keys()
        for name, keys in reads.attributes.items():
            add(self.attributes, name, keys)
        for name, always in reads.given_constants.items():
            self.given_constants[name] = always and self.given_constants.get(name, True)
        fresh = {n: k for n, k in reads.globals.items() if self._is_new(f.__globals__, f"{n}{k}")}
        self._entries(f.__globals__, fresh)
        self.effects.hold(f.__globals__, reads.globals)
        for name in reads.globals.keys() - f.__globals__.keys():
            self.effects.meet(vars(builtins).get(name), name)
        for name, dots in reads.imports:
            package = f.__globals__.get("__package__") or "__main__"
            name = importlib.util.resolve_name("." * dots + name, package)
            if name not in sys.modules:
                self.unloaded.add(name)
            for module in map(sys.modules.get, {name, name.partition(".")[0]}):
                self._waiting.append((None, module, None))

    def _module(self, module: types.ModuleType) -> None:
        table = vars(module)
        names = {name: keys for name, keys in self.attributes.items() if name in table}
        if self.is_own(module):
            self._entries(table, {**names, **self._reflected(table)})
            self.effects.hold(table, self.attributes)
            return
        for name, x in ((name, table[name]) for name in names):
            is_setting = origin_of(module) != "known" and is_data(x)
            if is_setting or x is os.environ or x is os.getenv:
                self._follow(table, "{}[{}]", name, names[name])
            elif isinstance(x, types.ModuleType):
                self._waiting.append((None, x, None))
            else:
                self.effects.meet(x, name, in_library=True)
        if module is np and "random" in self.attributes:  # which NumPy loads on first use
            self._waiting.append((None, np.random, None))

    def _reflected(self, table: Mapping[str, Any]) -> Names:
        plain = (n for n, x in table.items() if not n.startswith("__") and is_data(x))
        return dict.fromkeys(plain) if self.reflects else {}

    def _class(self, kind: type, made_here: bool) -> None:
        for base in filter(self.is_own, kind.__mro__):
            table = vars(base)
            if made_here:
                self._entries(table, {name: None for name in _MAKING if name in table})
            if self._is_new(base, "class"):
                self.own_names |= table.keys()
                special = (n for n, x in table.items() if n.startswith("__") and callable(x))
                names = {n: k for n, k in self.attributes.items() if n in table}
                names |= dict.fromkeys(n for n in special if n not in _NOT_ARITHMETIC)
                self._entries(table, names | self._reflected(table))
                inherited = {n for n in self.attributes if n not in table and hasattr(base, n)}
                self._entries(table, dict.fromkeys(inherited))
                self.effects.hold(base, self.attributes)

    def _instance(self, x: Any) -> None:
        kinds = type(x).__mro__
        if package_of(kinds[0]) in _OPAQUE and not isinstance(x, threading.local):
            return
        self._class(kinds[0], made_here=False)
        # A library's methods are not read, so any attribute of its objects may matter.
        everything = self.reflects or not all(
            self.is_own(kind) or package_of(kind) in _WITHOUT_METHODS for kind in kinds
        )
        if type(table := getattr(x, "__dict__", None)) is dict:
            self.read.append((Place(x, "{}.__dict__", by_identity=True), table))
            self._entries(table, self.attributes | (dict.fromkeys(table) if everything else {}))
            self.effects.hold(table)
            self.own_names |= table.keys()
        for kind in kinds:
            for name in _slots(kind):
                if everything or name in self.attributes:
                    keys = None if everything else self.attributes[name]
                    self._follow(x, "getattr({}, {}, None)", name, keys)
                    self.effects.hold(x, [name])

    def _node(self, node: Node) -> None:
        names = ["_value", "requires_grad"]
        if {"grad", "backward", "zero_grad", "step"} & self.attributes.keys():
            names += ["_adjoint", "_grad"] if node.shape else ["_adjoint"]
        for name in names:
            self._follow(node, "{}." + name)
        self.effects.hold(node, [*names, "_data_is_out"] if node.shape else names)


def _slots(kind: type) -> list[str]:
    if "__slots__" not in vars(kind):
        return []
    return [n for n, x in vars(kind).items() if isinstance(x, types.MemberDescriptorType)]
