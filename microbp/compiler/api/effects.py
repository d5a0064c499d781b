"""Repeat, after each run of a program, the writes that its trace made outside itself.

The computed numbers in them become further results of the program.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from microbp import follow
from microbp.compiler.api.matching import MISS, Entry
from microbp.compiler.control.outputs import final
from microbp.compiler.control.shots import ListProxy, is_packed
from microbp.compiler.trace.signature import Call, Kind
from microbp.engine.node import Node
from microbp.engine.op import Operand
from microbp.follow.journal import known
from microbp.follow.journal.clocks import Reading
from microbp.follow.journal.log import Journal, Write
from microbp.follow.journal.places import ABSENT, Contents, Draw, Numbers, Place, Tail
from microbp.follow.journal.whole import ATOMS
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import reaches
from microbp.follow.runtime.operators import OPERATORS
from microbp.follow.state import current
from microbp.ops.errors import Uncompilable

# Makes a stored value anew, from the program's further results and what has been made so far.
Recipe = Callable[[Sequence[Any], dict[int, Any]], Any]


class ChangesState(Uncompilable):
    """The next trace may not: this one may only have filled a cache."""


class Effects:
    """The writes of a trace that has just ended. `outputs` are the computed numbers in them."""

    def __init__(self, journal: Journal, has_rows: bool) -> None:
        self.outputs: list[Any] = []
        self._journal: Any = journal
        self._recipes: dict[int, tuple[Any, Recipe]] = {}
        self._actions: list[Callable[[Sequence[Any], dict[int, Any]], None]] = []
        for plain, tracked in list(current().stand_ins.values()):
            if (
                isinstance(tracked, Proxy)
                and journal.is_outside(plain)
                and journal.has_saved(plain)
            ):
                raise Uncompilable(
                    f"it stores computed numbers in a {type(plain).__name__} outside"
                )
        for write in journal.effects():
            self._add(write)
            if has_rows and self.outputs:
                raise Uncompilable(f"it stores a computed number for each example\n{write.line}")
        self._journal, self._recipes = None, {}

    def __bool__(self) -> bool:
        return bool(self._actions)

    def _add(self, write: Write) -> None:
        place, journal = write.place, self._journal
        is_filled = type(place) is Numbers and stand_in(place.holder) is not place.holder
        if journal.has_read(place) or (is_filled and not journal.has_overwritten(place)):
            if type(place) is Draw and not place.same(write.old, write.new):
                raise Uncompilable(f"{known.RANDOM}\n{write.line}")
            if is_filled or not _is_as_before(write):
                raise ChangesState(f"it changes what it reads from outside\n{write.line}")
        elif steps := journal.steps.get(place.identity):
            recipes = [(OPERATORS[name], self._recipe(step, write)) for name, step in steps]
            self._actions.append(partial(_count, place, recipes))
        elif type(place) is Tail:
            self._actions.append(partial(_extend, place.holder, self._parts(write.new, write)))
        elif is_filled or not place.is_whole:
            new = self._recipe(stand_in(place.holder) if is_filled else write.new, write, is_filled)
            self._actions.append(partial(_set, place, new))
        elif type(place) is Contents:
            self._actions.append(partial(_set, place, self._parts(write.new, write)))
        else:
            self._actions.append(partial(_set, place, partial(_constant, write.new)))

    def _recipe(self, x: Any, write: Write, is_copied: bool = False) -> Recipe:
        if type(x) is Reading:
            raise Uncompilable(f"{known.CLOCK}\n{x.line}")
        is_outside = not isinstance(x, Operand | ListProxy) and self._journal.is_outside(x)
        is_shared = is_outside and type(x) is not tuple and not is_copied
        holds_tracked = isinstance(x, tuple | frozenset) and follow.is_tracked(tuple(x))
        if (type(x) in ATOMS or x is ABSENT or is_shared) and not holds_tracked:
            return partial(_constant, x)
        if id(x) not in self._recipes:
            self._recipes[id(x)] = x, partial(_refuse, write)  # for one that holds itself
            self._recipes[id(x)] = x, partial(_once, id(x), self._new_recipe(x, write))
        recipe = self._recipes[id(x)][1]
        if getattr(recipe, "func", None) is _refuse:
            _refuse(write)
        return recipe

    def _new_recipe(self, x: Any, write: Write) -> Recipe:
        if isinstance(stand_in(x), Operand | ListProxy) or is_packed(x):
            if isinstance(x, Node) and self._journal.is_outside(x):  # made by hand
                return partial(_constant, x)
            self.outputs.append(final(x))
            return partial(_output, len(self.outputs) - 1)
        if isinstance(x, np.ndarray | np.generic) and not x.dtype.hasobject:
            return partial(_copied, x.copy())
        if type(x) in (list, dict, set) or (isinstance(x, tuple) and not hasattr(x, "__dict__")):
            return self._parts(x, write)
        if known.compiled_base(type(x)) is object and "__slots__" not in dir(type(x)):
            return partial(_instance, type(x), self._parts(getattr(x, "__dict__", {}), write))
        raise ChangesState(f"it stores a new {type(x).__name__} outside itself\n{write.line}")

    def _parts(self, x: Any, write: Write) -> Recipe:
        parts = [tuple(pair) for pair in x.items()] if type(x) is dict else x
        if type(x) is dict and any(stand_in(key) is not key for key in x):
            raise ChangesState(f"it stores something under a computed key\n{write.line}")
        return partial(_container, type(x), [self._recipe(part, write) for part in parts])

    def after(self, entry: Entry, call: Call) -> Entry:
        """The entry that runs the program, and then makes the writes."""
        actions, has_outputs = self._actions, bool(self.outputs)
        rows = next((k for k, leaf in enumerate(call.leaves) if leaf.kind is Kind.ROWS), None)
        structure = Call([], call.structure)  # which keeps none of the arguments alive
        self.outputs = []

        def run(args: Any, kwargs: Any) -> Any:
            if (result := entry(args, kwargs)) is MISS:
                return MISS
            result, outputs = result if has_outputs else (result, ())
            for _ in range(1 if rows is None else len(structure.values_in(args, kwargs)[rows])):
                made: dict[int, Any] = {}
                for action in actions:
                    action(outputs, made)
            return result

        return run


def _is_as_before(write: Write) -> bool:
    """A setting that is put back at the end, or is given an equal value, has not changed."""
    old, new = write.old, write.new
    is_equal = type(old) in ATOMS and type(old) is type(new) and repr(old) == repr(new)
    return is_equal or write.place.same(old, new) or _is_equal_value(old, new)


def _is_equal_value(old: Any, new: Any) -> bool:
    """For objects that are hashed by their value, and so never change, as frozen dataclasses."""
    kind = type(old)
    if kind is not type(new) or type(kind.__hash__) is not FunctionType or reaches([new]):
        return False
    try:
        return bool(old == new)
    except ValueError:  # it holds arrays
        return False


def _refuse(write: Write, *_: Any) -> None:
    raise ChangesState(f"it stores an object that holds itself\n{write.line}")


def _constant(x: Any, outputs: Sequence[Any], made: dict[int, Any]) -> Any:
    return x


def _copied(x: Any, outputs: Sequence[Any], made: dict[int, Any]) -> Any:
    return copy.copy(x)


def _output(k: int, outputs: Sequence[Any], made: dict[int, Any]) -> Any:
    return outputs[k]


def _once(key: int, recipe: Recipe, outputs: Sequence[Any], made: dict[int, Any]) -> Any:
    if key not in made:
        made[key] = recipe(outputs, made)
    return made[key]


def _container(kind: Any, parts: list[Recipe], outputs: Sequence[Any], made: dict[int, Any]) -> Any:
    items = [part(outputs, made) for part in parts]
    return tuple.__new__(kind, items) if issubclass(kind, tuple) else kind(items)


def _instance(kind: type, members: Recipe, outputs: Sequence[Any], made: dict[int, Any]) -> Any:
    instance: Any = object.__new__(kind)
    getattr(instance, "__dict__", {}).update(members(outputs, made))
    return instance


def _set(place: Place, new: Recipe, outputs: Sequence[Any], made: dict[int, Any]) -> None:
    if (journal := follow.active_journal()) is not None:
        journal.write(place, overwrites=True)
    place.set(new(outputs, made))


def _extend(log: list[Any], new: Recipe, outputs: Sequence[Any], made: dict[int, Any]) -> None:
    if (journal := follow.active_journal()) is not None:
        journal.write(Tail(log, len(log)))
    log += new(outputs, made)


def _count(
    place: Place, steps: list[tuple[Any, Recipe]], outputs: Sequence[Any], made: dict[int, Any]
) -> None:
    if (journal := follow.active_journal()) is not None:
        journal.note_read(place)
        journal.write(place)
    total = place.get()
    for apply, step in steps:
        total = apply(total, step(outputs, made))
    place.set(total)
