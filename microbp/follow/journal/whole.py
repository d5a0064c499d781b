"""Watch all that code without hooks can reach from what it is handed.

Each place on the way counts as read, and is saved, since that code may also write it.
"""

import array
import builtins
import gc
import io
import random
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import (
    BuiltinFunctionType,
    CellType,
    ClassMethodDescriptorType,
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any
from weakref import ProxyTypes, ref

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Op, Operand
from microbp.follow.journal import known, taps
from microbp.follow.journal.log import Journal
from microbp.follow.journal.places import (
    ABSENT,
    CONTAINERS,
    IMMUTABLE,
    Answer,
    Attribute,
    Contents,
    Draw,
    Entry,
    Numbers,
    Place,
    Position,
    Slot,
    Stream,
    Table,
    member_of,
    variable,
)
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.tracked import CONSTANTS, slot_of
from microbp.follow.origins import Origin, name_of, origin_of
from microbp.follow.rewrite.rewriter import codes_in

ATOMS = (CONSTANTS - {type, ModuleType}) | {type(...), CodeType, FrameType, np.ufunc}
SHARED = np.random.mtrand._rand  # the generator behind `np.random.normal`, for all threads
GENERATORS = (random.Random, np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence)
BUFFERS = (np.ndarray, bytearray, array.array, memoryview)
_SEQUENCE_ITERATORS = frozenset(map(type, map(iter, ([], (), reversed([])))))
_OF_A_CLASS = (classmethod, staticmethod, ClassMethodDescriptorType)
_BIRTH_AND_DEATH = ("__new__", "__init__", "__post_init__", "__del__", "__init_subclass__")


def is_table(x: Any) -> bool:
    has_labels = ABSENT is not member_of(type(x), "iloc") and hasattr(type(x), "axes")
    return has_labels and not isinstance(x, Operand)


def behind_proxy(x: Any) -> Any:
    """x, or what a weak proxy stands for. None if that is gone."""
    if type(x) not in ProxyTypes:
        return x
    with suppress(ReferenceError, AttributeError):
        return x.__repr__.__self__
    return None


def watch(
    journal: Journal, roots: Iterable[Any], is_followed_too: bool = False, may_write: bool = True
) -> None:
    """`is_followed_too` says that the functions among the roots are also run with hooks."""
    roots = [x for x in roots if type(x) not in ATOMS and id(x) not in journal.watched]
    if roots and (journal.is_strict or not journal.irreversible):  # else nothing will be taken back
        _Walk(journal, may_write).run(roots, not is_followed_too)


def distrust(journal: Journal, function: Any, args: tuple[Any, ...] = ()) -> None:
    """Note the obstacle, if there is one, in a call of compiled code."""
    if doubt := known.doubt_about(function, args):
        journal.obstruct(*doubt)


class _Walk:
    """A function without hooks is taken to use each global and attribute that its code names."""

    def __init__(self, journal: Journal, may_write: bool) -> None:
        self._journal, self._may_write = journal, may_write
        self._waiting: list[tuple[Any, bool]] = []  # with whether it is likely to be called
        self._visited: dict[int, Any] = {}
        self._names: dict[str, None] = {}  # in the order in which they were met
        self._namespaces: dict[int, list[Any]] = {}  # with how many names it has been asked for
        self._classes: set[tuple[type, bool]] = set()  # whose members have been taken
        self._is_called = True

    def run(self, roots: list[Any], are_called: bool) -> None:
        journal = self._journal
        self._waiting += ((x, are_called) for x in roots)
        while self._waiting:
            x, self._is_called = self._waiting.pop()
            x = behind_proxy(x)
            if id(x) not in self._visited and id(x) not in journal.watched:
                self._visited[id(x)] = x
                self._visit(x)
            if not self._waiting:
                self._look_up_names()
        for key, x in self._visited.items() if self._may_write and are_called else ():
            is_passing = isinstance(x, tuple | np.ndarray | Iterator | ModuleType | type)
            if not is_passing and journal.is_outside(x):
                journal.watched[key] = x

    def _add(self, parts: Iterable[Any], is_called: bool | None = None) -> None:
        if not ATOMS.issuperset(map(type, parts)):
            flag = self._is_called if is_called is None else is_called
            self._waiting += ((x, flag) for x in parts if type(x) not in ATOMS and x is not SHARED)

    def _note(self, place: Place) -> None:
        if self._journal.is_outside(place.holder):
            self._journal.note_read(place)
        if self._may_write:
            self._journal.write(place)

    def _enter(self, place: Place) -> None:
        self._note(place)
        if (x := place.get()) is not ABSENT:
            self._add([x])

    def _visit(self, x: Any) -> None:
        if type(x) is Array or x is None or x is sys.modules:
            return
        if isinstance(x, Node):
            self._node(x)
        elif isinstance(x, Operand | np.generic | np.dtype) or taps.is_terminal(x):
            return
        elif type(x) is FunctionType:
            self._function(x)
        elif isinstance(x, ModuleType | type):
            self._namespace(x)
            if isinstance(x, type) and not x.__flags__ & IMMUTABLE:
                self._add([member_of(x, name) for name in _BIRTH_AND_DEATH if _is_users(x)])
        elif type(x) is MethodType or known.is_routine(x):
            self._method(x)
        elif type(x) is CellType:
            self._enter(variable(x))
        elif isinstance(x, Op):
            self._add([y for y in vars(x).values() if type(y) is tuple or callable(y)], False)
        elif is_table(x):
            self._note(Table(x))
        elif known.is_state(x) or isinstance(x, threading.local):
            self._compiled_part(x)
            if not isinstance(x, (*GENERATORS, threading.Thread)) and not _is_index(x):
                self._python_part(x)

    def _compiled_part(self, x: Any) -> None:
        journal = self._journal
        if isinstance(x, CONTAINERS):
            place = Contents(x)
            self._note(place)
            parts = place.get()
            self._add([*parts, *parts.values()] if type(parts) is dict else parts)
        elif isinstance(x, tuple | frozenset):
            self._add([*tuple.__iter__(x)] if isinstance(x, tuple) else x)  # its own may compute
        elif isinstance(x, BUFFERS):
            self._buffer(x)
        elif isinstance(x, (*GENERATORS, np.random.Generator)):
            self._generator(x)
        elif journal.is_new(x) or known.compiled_base(type(x)) is object:
            self._add_hidden(x)
        elif isinstance(x, io.StringIO | io.BytesIO):
            self._note(Stream(x))
        elif isinstance(x, io.IOBase):
            journal.obstruct("it uses an open file", True)
        elif isinstance(x, Iterator):
            take_from(journal, x)
        elif isinstance(x, ref):
            self._enter_answer(x)
        elif known.is_opaque(x) and self._is_called:
            journal.obstruct(f"it uses a {name_of(type(x))}, whose state cannot be seen", True)
        else:
            self._add_hidden(x)

    def _add_hidden(self, x: Any) -> None:
        """What a compiled object refers to, as a `partial` does to its arguments."""
        if known.compiled_base(type(x)) is object or _is_index(x):
            return
        if hasattr(type(x), "cache_info"):
            self._add([x.__wrapped__])
        elif not isinstance(x, Iterator):
            self._add([y for y in gc.get_referents(x) if y is not type(x)])

    def _enter_answer(self, x: Any) -> None:
        self._journal.note_read(Answer(x, ((), ())))
        self._add([x()])

    def _python_part(self, x: Any) -> None:
        kind = type(x)
        if isinstance(x, threading.local) or slot_of(x, "__dict__", ABSENT) is not ABSENT:
            self._journal.made(x.__dict__, like=x)
            self._add([x.__dict__])
        for base in kind.__mro__:
            if "__slots__" in vars(base):
                for member in vars(base).values():
                    if type(member) is MemberDescriptorType:
                        self._enter(Slot(x, member))
            if (base, self._is_called) not in self._classes and _is_users(base):
                self._classes.add((base, self._is_called))
                self._members(base)
        if not kind.__flags__ & IMMUTABLE:
            self._namespace(kind)

    def _members(self, kind: type) -> None:
        """A library may call any method of a user's object, but is likely to call `__these__`."""
        for name, member in list(vars(kind).items()):
            is_special = name.startswith("__")
            if name not in _BIRTH_AND_DEATH and (callable(member) or not is_special):
                self._note(Attribute(kind, name))
                self._add([member], self._is_called and is_special)

    def _buffer(self, x: Any) -> None:
        journal = self._journal
        if not journal.is_new(x):
            extent = journal.extent_of(x) if isinstance(x, np.ndarray) else x
            if journal.is_outside(x):
                journal.note_read(Numbers(extent))
            if self._may_write and not np.asarray(x).__array_interface__["data"][1]:  # read-only
                journal.write(Numbers(extent))
        if isinstance(x, np.ndarray) and x.dtype == object:
            self._add(list(np.asarray(x).flat))

    def _generator(self, x: Any) -> None:
        if id(x) in self._journal.unseeded or isinstance(x, random.SystemRandom):
            self._journal.obstruct(known.RANDOM)
        if isinstance(x, np.random.Generator):
            self._add([x.bit_generator])
        elif not isinstance(x, random.SystemRandom):
            self._note(Draw(x))
            self._add([getattr(x, "seed_seq", None)])

    def _node(self, node: Any) -> None:
        if self._journal.is_outside(node):
            for name in ("_value", "_adjoint", "_grad", "requires_grad"):
                if type(slot := member_of(type(node), name)) is MemberDescriptorType:
                    self._enter(Slot(node, slot))

    def _method(self, x: Any) -> None:
        owner = getattr(x, "__self__", None)
        if type(x) is MethodType:
            self._add([x.__func__])
        elif self._is_called:
            distrust(self._journal, x)
        if not isinstance(owner, ModuleType) and type(owner) not in ATOMS:
            self._waiting.append((owner, self._is_called))

    def _function(self, function: FunctionType) -> None:
        code, journal = function.__code__, self._journal
        if origin_of(code.co_filename) is Origin.OWN:
            self._add(function.__closure__ or (), False)
        elif known.is_sealed(str(function.__globals__.get("__name__"))):
            self._add(function.__closure__ or ())
        else:
            note_definition(journal, function)
            self._add([*(function.__closure__ or ()), vars(function)])
            self._add([function.__defaults__, function.__kwdefaults__])
            names = {name for part in (code, *codes_in(code)) for name in part.co_names}
            self._names |= dict.fromkeys(names)
            for name in names:
                self._enter(Entry(function.__globals__, name))
                if name not in function.__globals__:
                    self._add([vars(builtins).get(name)])

    def _namespace(self, holder: Any) -> None:
        self._namespaces.setdefault(id(holder), [holder, 0, self._is_called])

    def _look_up_names(self) -> None:
        for namespace in self._namespaces.values():
            holder, count, self._is_called = namespace
            if count == len(self._names):
                continue
            names, namespace[1] = set(islice(self._names, count, None)), len(self._names)
            for base in holder.__mro__ if isinstance(holder, type) else [holder]:
                for name in names & vars(base).keys():
                    if is_fixed(base):
                        x = vars(base)[name]
                        x = x.__get__(None, base) if isinstance(x, _OF_A_CLASS) else x
                        self._add([x] if _may_lead_on(x) else [])
                    else:
                        self._enter(Attribute(base, name))


def _may_lead_on(x: Any) -> bool:
    return isinstance(x, ModuleType | type | BuiltinFunctionType | MethodType)


def is_fixed(holder: Any) -> bool:
    """Whether a module or a class is taken never to change, as NumPy's are."""
    if isinstance(holder, type):
        return bool(holder.__flags__ & IMMUTABLE) or known.is_sealed(str(holder.__module__))
    return known.is_sealed(holder.__name__) or holder.__name__ in ("math", "builtins", "operator")


def _is_users(kind: type) -> bool:
    if is_fixed(kind):
        return False
    codes = (x.__code__ for x in vars(kind).values() if type(x) is FunctionType)
    return not any(origin_of(code.co_filename) is Origin.LIBRARY for code in codes)


def _is_index(x: Any) -> bool:
    """pandas' labels cannot be changed."""
    return hasattr(type(x), "get_indexer")


def note_definition(journal: Journal, function: FunctionType) -> None:
    """A function's code and defaults can be replaced, as a notebook's autoreload does."""
    if journal.notes_reads and journal.is_outside(function):
        is_users = origin_of(function.__code__.co_filename) is Origin.USER
        for name in ("__code__", "__defaults__", "__kwdefaults__") if is_users else ():
            if getattr(function, name) is not None:
                journal.note_read(Slot(function, vars(FunctionType)[name]))


def take_from(journal: Journal, iterator: Any, count: int | None = None) -> None:
    """Before `count` items, or any number, are taken from an iterator that is not new."""
    if type(iterator) in _SEQUENCE_ITERATORS and count is not None:
        with suppress(IndexError):  # it has ended
            if iterator.__length_hint__() >= count:
                journal.note_read(Position(iterator))
                journal.write(Position(iterator))
                return
    journal.use_up(iterator, "it takes from an iterator")
