"""Under a journal, decide whether a call is followed to see what it does, or is written down."""

import builtins
import copy
import threading
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any, cast

import numpy as np

from microbp.engine.op import Operand
from microbp.follow import registry
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.journal import accesses, calls, known, whole
from microbp.follow.journal.clocks import Reading
from microbp.follow.journal.log import Journal
from microbp.follow.journal.places import member_of
from microbp.follow.origins import Origin, module_of, origin_of
from microbp.follow.registry import Rule
from microbp.follow.rewrite.functions import has_hooks_of
from microbp.follow.runtime.instances import instance_of
from microbp.follow.runtime.memos import memoized
from microbp.follow.runtime.unfollowed import transform

Preparer = Callable[[Any, Args, Keywords], Thunk]
_MEETING_PLACES = (threading.Barrier, threading.Condition, threading.Event, threading.Semaphore)


def prepared(
    journal: Journal, function: Any, args: Args, kwargs: Keywords, usual: Preparer, enter: Preparer
) -> Thunk:
    """`usual` prepares a call as without a journal, and `enter` follows a Python function."""
    kind = type(function)
    if kind is partial:
        accesses.look_at(journal, *function.args, *function.keywords.values())
    if kind in (partial, MethodType, staticmethod, Rule):  # each comes back with what it wraps
        return usual(function, args, kwargs)
    if (
        function is builtins.len
        and args
        and _is_worth_following(member_of(type(args[0]), "__len__"))
    ):
        function = member_of(type(args[0]), "__len__")
    thunk = usual(function, args, kwargs)
    if kind is FunctionType and args and _meets_threads(journal, function, args[0]):
        journal.obstruct("it waits for another thread, or wakes one", True)
        return thunk
    runs = getattr(thunk, "func", thunk)
    if runs is instance_of or runs is memoized or runs is transform:
        return thunk
    if kind is not FunctionType and registry.find_for_instance(function):
        return thunk
    if type(method := member_of(kind, "__call__")) is FunctionType:
        function, args = method, (function, *args)
    if runs is function and _is_worth_following(function, args):
        thunk = enter(function, args, kwargs)
        runs = getattr(thunk, "func", thunk)
    if type(runs) is FunctionType and has_hooks_of(runs.__code__, journal.rewriter):
        if type(function) is FunctionType:
            _note_entry(journal, function)
        return thunk
    if runs is function and hasattr(kind, "cache_info"):
        inner = cast(Any, function).__wrapped__
        round_it = usual(inner, args, kwargs) if journal.is_trial else thunk
        return partial(calls.through_cache, journal, function, args, kwargs, round_it)
    if journal.notes_reads and module_of(function) == "time" and _gives_a_time(function, args):
        return partial(Reading, journal)
    if (function is isinstance or function is type) and args and type(args[0]) is Reading:
        args[0].stop()
    has_rule = runs is not function and _has_rule(function)
    if not calls.note(journal, function, args, kwargs, has_rule):
        return _nothing
    return partial(_ending, journal, thunk) if journal.pending and journal.notes_reads else thunk


def _meets_threads(journal: Journal, method: FunctionType, owner: object) -> bool:
    is_shared = issubclass(type(owner), _MEETING_PLACES) and journal.is_outside(owner)
    return is_shared and method.__name__ != "is_set" and method.__module__ == "threading"


def _gives_a_time(function: Any, args: Args) -> bool:
    return not args and known.doubt_about(function) == (known.CLOCK, False)


def _ending(journal: Journal, thunk: Thunk) -> Any:
    """A rule's own calls have no hook on their result."""
    result = thunk()
    journal.call_ended(result, journal.calling_frame())
    return result


def _is_worth_following(function: Any, args: Args = ()) -> bool:
    if type(function) is not FunctionType or origin_of(function.__code__.co_filename) is Origin.OWN:
        return False
    if function is copy.copy or function is copy.deepcopy:  # to see which objects are new
        return bool(args) and not isinstance(args[0], Operand | np.ndarray)
    if (module := str(function.__globals__.get("__name__"))) == "copy":
        return True
    is_of_thread = bool(args) and isinstance(args[0], threading.Thread)
    return not (known.is_sealed(module) or known.package_of(module) in known.BEYOND or is_of_thread)


def _has_rule(function: Any) -> bool:
    is_own = known.package_of(module_of(function)) == "microbp"
    return is_own or registry.find(function) is not None


def _note_entry(journal: Journal, function: FunctionType) -> None:
    if journal.notes_reads and id(function) not in journal.looked_at:
        whole.note_definition(journal, function)
        if journal.is_outside(function):
            journal.looked_at[id(function)] = function
        accesses.look_at(journal, function.__defaults__, function.__kwdefaults__)


def _nothing() -> None:
    pass
