"""See what a trace did to the things in its function's reach, and take it back.

The function can then run uncompiled as if it had never been traced.
"""

import datetime
import io
import os
import queue
import random
import sys
import types
from collections import deque
from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np

from microbp.compiler.captured.origins import origin_of
from microbp.engine.node import Node
from microbp.engine.op import Operand

COMPILED_FUNCTIONS = ("builtin_function_or_method", "method-wrapper", "cython_function_or_method")
_MISSING = object()

_CLOCK, RANDOM, _OUTSIDE = "it reads a clock", "it draws random numbers", "it reads a file"
_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime")
# What gives another answer each time, with nothing to watch. By module and name.
_UNREPEATABLE = {
    **{("time", name + unit): _CLOCK for name in _CLOCKS for unit in ("", "_ns")},
    **{("time", name): _CLOCK for name in ("localtime", "gmtime")},
    **{(os.name, name): RANDOM for name in ("urandom", "getrandom")},
    **{("uuid", name): RANDOM for name in ("uuid1", "uuid4")},
    **{("secrets", name): RANDOM for name in ("randbelow", "token_bytes", "token_hex")},
    ("random", "SystemRandom"): RANDOM,
    **{("numpy", name): _OUTSIDE for name in ("load", "loadtxt", "genfromtxt", "fromfile")},
    **{(module, "open"): _OUTSIDE for module in ("io", "_io")},
    ("builtins", "input"): "it reads what is typed",
    **{("builtins", name): f"it calls {name}" for name in ("eval", "exec", "globals")},
}
_UNREPEATABLE_METHODS = {
    **dict.fromkeys(["now", "utcnow", "today"], _CLOCK),
    **dict.fromkeys(["read_text", "read_bytes", "read_csv"], _OUTSIDE),
}
# Without a seed, these take one from the system.
SEEDED = ("default_rng", "RandomState", "SeedSequence", "PCG64", "PCG64DXSM", "MT19937", "Philox",
          "SFC64", "Random")  # fmt: skip


def is_seeded_maker(x: Any) -> bool:
    module = str(getattr(x, "__module__", ""))
    return getattr(x, "__name__", "") in SEEDED and module.startswith(("random", "numpy.random"))


class Reach:
    """The things that a function can change, and those that it cannot be trusted with."""

    def __init__(self) -> None:
        self.holders: dict[int, tuple[Any, set[str] | None]] = {}
        self.generators: dict[int, Any] = {}  # by id
        self.makers: dict[Any, Any] = {}  # of generators, by the name that the code has for each
        self.has_extensions = False  # compiled code from outside the known libraries
        self.obstacle: str | None = None

    def hold(self, x: Any, names: Iterable[str] | None = None) -> None:
        """Note a container, an array or a cell; or these entries or attributes of something."""
        if names is not None:
            if (known := self.holders.setdefault(id(x), (x, set()))[1]) is not None:
                known.update(names)
        elif id(x) in self.holders and self.holders[id(x)][1] is None:
            return
        elif isinstance(x, np.ndarray | types.CellType | list | dict | set | deque | tuple):
            if type(x) is not tuple:
                self.holders[id(x)] = x, None
            if type(x) in (list, dict, tuple):
                for part in _parts(x):
                    if type(part) in (list, dict, set):
                        self.hold(part)

    def meet(self, x: Any, name: Any, in_library: bool = False) -> None:
        generators = (np.random.Generator, np.random.RandomState, np.random.BitGenerator)
        owner = getattr(x, "__self__", None) if in_library and callable(x) else None
        self.has_extensions |= _is_extension(x)
        if isinstance(x, random.SystemRandom) or isinstance(owner, random.SystemRandom):
            self.obstacle = RANDOM
        elif isinstance(x, (*generators, np.random.SeedSequence, random.Random)):
            self.generators[id(x)] = x
        elif isinstance(owner, (*generators, random.Random)):
            self.generators[id(owner)] = owner
        elif isinstance(x, Iterator | queue.Queue) and not _is_for_writing(x):
            self.obstacle = "it takes from an iterator, a queue or a file"
        elif isinstance(x, type | types.FunctionType) or type(x).__name__ in COMPILED_FUNCTIONS:
            if is_seeded_maker(x):
                self.makers[name] = x
            key = str(getattr(x, "__module__", "")), x.__name__
            self.obstacle = _UNREPEATABLE.get(key, self.obstacle)
            if getattr(x, "__self__", None) in (datetime.datetime, datetime.date):
                self.obstacle = _UNREPEATABLE_METHODS.get(x.__name__, self.obstacle)

    def obstacle_given(self, attributes: Iterable[str], own: set[str]) -> str | None:
        """Why no trace can stand for the function. `own` names the attributes of the user's."""
        methods = (_UNREPEATABLE_METHODS.get(name) for name in attributes if name not in own)
        return self.obstacle or next(filter(None, methods), None)


def _is_extension(x: Any) -> bool:
    maker = x if isinstance(x, type) or type(x).__name__ in COMPILED_FUNCTIONS else type(x)
    module = sys.modules.get(str(getattr(maker, "__module__", None)))
    file = str(getattr(module, "__file__", None))
    return file.endswith((".so", ".pyd")) and origin_of(module) != "known"


def _is_for_writing(x: Any) -> bool:
    return x is sys.stdout or x is sys.stderr or (isinstance(x, io.IOBase) and _writes(x))


def _writes(file: io.IOBase) -> bool:
    return not file.closed and file.writable()


class Before:
    """The state of all in reach, just before a trace."""

    def __init__(self, reach: Reach) -> None:
        self._held = [(x, names, _contents(x, names)) for x, names in reach.holders.values()]

    def kept_a_number(self, shadowed: Container[int]) -> bool:
        """Whether a traced number was stored. `shadowed` has the ids of the arrays that got one."""
        for x, names, old in self._held:
            if isinstance(x, np.ndarray) and (id(x) in shadowed or id(x.base) in shadowed):
                return True
            if not isinstance(x, np.ndarray) or x.dtype.hasobject:
                known = set(map(id, _parts(old)))
                if any(_is_traced(y) for y in _parts(_contents(x, names)) if id(y) not in known):
                    return True
        return False

    def restore(self) -> None:
        for x, names, old in self._held:
            _put_back(x, names, old)


def _contents(x: Any, names: set[str] | None) -> Any:
    if names is not None:
        if isinstance(x, dict | type):
            return {n: (x if isinstance(x, dict) else vars(x)).get(n, _MISSING) for n in names}
        return {name: getattr(x, name, _MISSING) for name in names}
    if isinstance(x, types.CellType):
        return {"cell_contents": _MISSING if x == types.CellType() else x.cell_contents}
    return np.array(x) if isinstance(x, np.ndarray) else dict(x) if isinstance(x, dict) else list(x)


def _parts(x: Any) -> Iterable[Any]:
    return x.values() if isinstance(x, dict) else x.flat if isinstance(x, np.ndarray) else x


def _is_traced(x: Any, depth: int = 0) -> bool:
    if isinstance(x, Operand):
        return not isinstance(x, Node) or isinstance(x._value, Operand)
    if depth > 3 or isinstance(x, type | types.ModuleType):
        return False
    is_container = isinstance(x, list | tuple | dict | set | deque)
    parts = _parts(x if is_container else getattr(x, "__dict__", ()))
    return any(_is_traced(part, depth + 1) for part in parts)


def _put_back(x: Any, names: set[str] | None, old: Any) -> None:
    now = _contents(x, names)
    if isinstance(old, np.ndarray):
        if now.shape == old.shape and x.flags.writeable and now.tobytes() != old.tobytes():
            np.asarray(x)[...] = old
    elif isinstance(old, list):
        if list(map(id, now)) != list(map(id, old)):
            x.clear()
            (x.update if isinstance(x, set) else x.extend)(old)
    else:
        for key in [*old, *(now.keys() - old.keys())]:
            if (was := old.get(key, _MISSING)) is now.get(key, _MISSING):
                continue
            if isinstance(x, dict):
                x.pop(key) if was is _MISSING else x.__setitem__(key, was)
            else:
                delattr(x, key) if was is _MISSING else setattr(x, key, was)
