"""Write down a call into code that has no hooks."""

import builtins
import contextvars
import io
import itertools
import logging
import random
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from microbp.engine.node import Node
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.journal import accesses, known, taps, whole
from microbp.follow.journal.log import Journal
from microbp.follow.journal.places import (
    CONTAINERS,
    Answer,
    Draw,
    Entry,
    Slot,
    Tail,
    member_of,
)
from microbp.follow.journal.whole import ATOMS, SHARED
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.tracked import is_tracked
from microbp.follow.origins import Origin, module_of, origin_of
from microbp.ops.steps import ancestors

# These only hold their arguments, or reach them through the hooks.
_TRANSPARENT = frozenset(
    map(id, (isinstance, issubclass, type, id, callable, super, setattr, range,
             slice, locals, globals, pow, divmod, partial, property, staticmethod, classmethod,
             object, object.__new__, object.__init__, object.__setattr__))
)  # fmt: skip
_ITERATING = frozenset(
    map(id, (sum, list, tuple, enumerate, zip, map, filter, reversed, iter, dict, set, deque,
             frozenset, any, all, itertools.chain, itertools.product, itertools.zip_longest,
             itertools.islice))
)  # fmt: skip
_ONLY_READING = frozenset(
    {"copy", "count", "index", "items", "keys", "values", "get", "__contains__", "__getitem__",
     "__iter__", "__len__"}
)  # fmt: skip
_OWN_WITH_STATE = ("microbp.nn", "microbp.optim", "microbp.networks")
_BOUND = (BuiltinFunctionType, MethodWrapperType)
_UNBOUND = (MethodDescriptorType, WrapperDescriptorType)


def note(journal: Journal, function: Any, args: Args, kwargs: Keywords, has_rule: bool) -> bool:
    """Before the call is made. The answer is False if a trial must skip it, as it only shows."""
    given = (*args, *kwargs.values())
    for x in args if function is range or function is slice else ():
        accesses.use_as_integer(journal, x)
    if id(function) in _TRANSPARENT or _is_exception(function):
        return True
    if isinstance(function, _BOUND) and not isinstance(function.__self__, ModuleType | type | None):
        return _method(journal, function, function.__self__, args, given)
    if args and (isinstance(function, _UNBOUND) or _is_compiled_method(function, args[0])):
        return _method(journal, function, args[0], args[1:], given[1:])
    if type(function) is FunctionType:
        return _python(journal, function, args, given, has_rule)
    if type(function) is np.ufunc:
        for x in given[: function.nin]:
            accesses.use(journal, x)
        whole.watch(journal, given[function.nin :])
    elif function is next and args:
        if not journal.is_new(args[0]):
            whole.take_from(journal, args[0], 1)
    elif function is vars or function is delattr:
        if args:
            accesses.read_attribute(journal, args[0], "__dict__")
            accesses.change(journal, vars(args[0]) if function is delattr else None)
    elif id(function) in _ITERATING:
        for x in args:
            accesses.iterate(journal, x)
    elif function is len and args:
        accesses.use(journal, args[0])
    elif function is getattr or function is hasattr:
        if args[1:] and isinstance(args[1], str):
            accesses.read_attribute(journal, args[0], args[1])
    elif function is builtins.print:
        whole.watch(journal, [kwargs.get("file")])
        return not (journal.is_silent and taps.is_terminal(kwargs.get("file") or sys.stdout))
    elif (tap := taps.BY_ID.get(id(function))) is not None:
        tap(journal, *args, **kwargs)
    else:
        whole.distrust(journal, function, args)
        if isinstance(function, type) and module_of(function).startswith(_OWN_WITH_STATE):
            whole.watch(journal, [random._inst])  # a new layer draws its weights
        if function is np.random.RandomState and any(x is not None for x in given):
            journal.after_call(lambda x: journal.unseeded.pop(id(x), None))  # it seeds twice
        is_stateful = not (isinstance(function, type | type(np.sum)) or known.is_routine(function))
        whole.watch(journal, (function, *given) if is_stateful else given, has_rule)
    return True


def _is_compiled_method(function: Any, first: Any) -> bool:
    """Cython's methods are bound as Python's are."""
    return known.is_routine(function) and any(
        vars(kind).get(function.__name__) is function for kind in type(first).__mro__
    )


def _is_exception(function: Any) -> bool:
    return isinstance(function, type) and issubclass(function, BaseException)


def _python(journal: Journal, function: Any, args: Args, given: Args, has_rule: bool) -> bool:
    owner = args[0] if args else None
    if origin_of(function.__code__.co_filename) is Origin.OWN:
        _own(journal, function, given)
        return True
    package = known.package_of(module_of(function))
    if package in ("logging", "tqdm", "warnings", "pprint"):
        if isinstance(owner, logging.Logger):
            journal.note_read(Answer(owner.getEffectiveLevel, ((), ())))
        is_a_bar = package == "tqdm" and function.__name__ != "__iter__"
        return not (journal.is_silent and is_a_bar and journal.is_outside(owner))
    if package == "inspect" or isinstance(owner, threading.Thread):  # its target is followed
        return True
    if function.__name__ == "__init__" and journal.is_new(owner):
        journal.after_call(lambda _: journal.made_whole(owner))
    elif filled := [x for x in given if type(x) is dict and journal.is_new(x)]:  # as a memo is
        journal.after_call(lambda _: _made_whole(journal, filled))
    if known.is_sealed(package) or package in known.BEYOND:
        whole.distrust(journal, function, args)
    whole.watch(journal, (function, *given), has_rule)
    if not (has_rule and is_tracked(given)):
        _watch_shared_generator(journal)
    return True


def _made_whole(journal: Journal, things: list[Any]) -> None:
    for x in things:
        journal.made_whole(x)


def _own(journal: Journal, function: FunctionType, given: Args) -> None:
    """microbp's transforms follow their functions themselves, and its operations write nothing."""
    if function.__name__ == "backward":
        for node in ancestors([x for x in given if isinstance(x, Node)]):
            for name in ("_adjoint", "_grad") if journal.is_outside(node) else ():
                if hasattr(node, name):
                    whole.watch(journal, [node])
                    journal.write(Slot(node, member_of(type(node), name)))
    elif function.__module__.startswith(_OWN_WITH_STATE):
        whole.watch(journal, given, is_followed_too=True)
        if function.__name__ == "__init__":
            whole.watch(journal, [random._inst])
    elif given and type(given[0]) is Array:
        whole.watch(journal, given[1:], is_followed_too=True)
    else:
        for x in given:
            accesses.look_at(journal, x)


def _watch_shared_generator(journal: Journal) -> None:
    """All threads draw from it, so only a change during this very call counts."""
    if not journal.may_draw and threading.active_count() > 1:
        return
    place = Draw(SHARED)
    before = place.get()

    def compare(_: Any) -> None:
        now = place.get()
        if any(not np.array_equal(now["state"][k], x) for k, x in before["state"].items()) or (
            now["has_gauss"] != before["has_gauss"]
        ):
            journal.note_read(place)
            journal.has_changed(place, before)

    journal.after_call(compare)


@contextmanager
def rehearsal() -> Iterator[None]:
    """Around a call that a trace makes. The program will make it again, so its draws do not count.

    SciPy's `logm`, for one, estimates a norm with the shared generator.
    """
    place = Draw(SHARED)
    before = place.get() if threading.active_count() == 1 else None
    try:
        yield
    finally:
        if before is not None:
            place.set(before)


def _method(journal: Journal, function: Any, owner: Any, args: Args, given: Args) -> bool:
    """A compiled method. `args` and `given` are without the object itself."""
    name = function.__name__
    if name in ("__setattr__", "__delattr__") and args:
        accesses.write_attribute(journal, owner, args[0])
    elif name == "__getattribute__" and args:
        accesses.read_attribute(journal, owner, args[0])
    elif isinstance(owner, CONTAINERS):
        _of_container(journal, owner, name, args)
    elif taps.is_terminal(owner):
        return not (journal.is_silent and name.startswith("write"))
    elif name == "seed" and isinstance(owner, random.Random | np.random.RandomState):
        if all(x is None for x in given):
            journal.unseeded[id(owner)] = owner
        journal.write(Draw(owner), overwrites=True)
    elif journal.notes_reads and _draws_from_outside(journal, owner, name):
        journal.obstruct(
            known.RANDOM, True
        )  # to take it back would make other threads repeat theirs
    elif name == "locked" and journal.is_outside(owner):
        journal.note_read(Answer(owner.locked, ((), ())))
    elif isinstance(owner, contextvars.ContextVar):
        _of_context_variable(journal, owner, name, args)
    elif name == "__next__" and not journal.is_new(owner):
        whole.take_from(journal, owner, 1)
    elif name in ("__init__", "__init_subclass__") or isinstance(owner, tuple | property):
        accesses.use(journal, owner)
    else:
        if not isinstance(owner, io.IOBase):  # its opening has been noted, or its use will be
            whole.distrust(journal, function)
        whole.watch(journal, (owner, *given))
    return True


def _draws_from_outside(journal: Journal, owner: Any, name: str) -> bool:
    is_generator = isinstance(owner, (*whole.GENERATORS, np.random.Generator))
    if not is_generator or "state" in name or not journal.is_outside(owner):
        return False
    return not journal.has_overwritten(Draw(owner))


def _of_container(journal: Journal, owner: Any, name: str, args: Args) -> None:
    if name in ("extend", "update", "extendleft") and args:
        accesses.iterate(journal, args[0])
    if journal.is_new(owner):
        return
    place = accesses.place_of_item(owner, args[0]) if args else None
    if type(owner) is list and name in ("append", "extend"):
        journal.write(Tail(owner, len(owner)))
    elif type(place) is Entry and name in ("get", "setdefault", "__getitem__", "__contains__"):
        accesses.read_item(journal, owner, args[0])
        if name == "setdefault":
            journal.write(place)
    elif name in _ONLY_READING and not hasattr(type(owner), "__missing__"):
        accesses.look_at(journal, owner)
    else:
        accesses.change(journal, owner)


def _of_context_variable(journal: Journal, variable: Any, name: str, args: Args) -> None:
    if name == "get":
        journal.note_read(Answer(variable.get, ((None,), ())))
    elif journal.is_outside(variable):
        journal.obstruct("it sets a context variable")


def through_cache(journal: Journal, cache: Any, args: Args, kwargs: Keywords, run: Thunk) -> Any:
    """The answer of `functools.lru_cache`, which cannot forget one entry. `run` goes round it."""
    place = Answer(cache, (args, tuple(kwargs.items())))
    if journal.is_trial:
        if place.identity not in journal.answers:
            journal.answers[place.identity] = run()
        return journal.answers[place.identity]
    misses = cache.cache_info().misses
    answer = journal.answers[place.identity] = cache(*args, **kwargs)
    if cache.cache_info().misses != misses:
        journal.is_warming_up = True
    if type(answer) not in ATOMS:
        journal.forget(answer)
    if journal.is_outside(cache):
        journal.note_read(place)
    return answer
