"""Truth, identity and membership, as masks where a program computes them."""

import sys
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from microbp.compiler.control import lookups
from microbp.compiler.control.aliases import SHARED
from microbp.compiler.control.branches import Block, cells_of, choose, nothing
from microbp.compiler.control.choices import NOTHING, OneOf, is_option
from microbp.compiler.control.failures import CopyChanged, Site, Unstageable
from microbp.compiler.control.indices import whole_number
from microbp.compiler.control.jumps import Truth, negated
from microbp.compiler.control.shots import ListProxy
from microbp.compiler.control.stage import ACTIVE
from microbp.compiler.trace.dtypes import MASK
from microbp.compiler.trace.traced import Traced
from microbp.engine import table
from microbp.engine.node import Node
from microbp.follow.journal.places import member_of
from microbp.follow.mutable.array import Array
from microbp.follow.runtime import hooks as followed
from microbp.ops import steps

_MOST_COMPARED = 32  # items, for `in`


def callers_site() -> Site:
    """Where the followed code stands that has called a hook."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno or 0, frame.f_lasti)


def truth(x: Any) -> Truth:
    """`bool(x)`, but a mask where only the program knows."""
    if type(x) is bool:
        return x
    if type(x) is OneOf:
        masks = [x.is_(option) for option in x.options if option]
        masks += [] if x.other is NOTHING else [_and(x.tag == 0, truth(x.other))]
        return _any(masks)
    if isinstance(x, ListProxy):
        return truth(x.length())
    number = x._read() if type(x) is Array and x.size == 1 else x
    if isinstance(number, Node) and isinstance(steps.value_of(number), Traced):
        number = table.not_equal(number, 0)
    if type(number) is not Traced or number.size != 1:
        return bool(followed.journaled.truth(x))
    mask: Traced = number if number.dtype is MASK else number != 0
    return mask.reshape(()) if mask.shape else mask if mask.place >= 0 else bool(mask)


def _and(x: Truth, y: Truth) -> Truth:
    return (x and y) if type(x) is bool else (y and x) if type(y) is bool else x & y


def _or(x: Truth, y: Truth) -> Truth:
    return (x or y) if type(x) is bool else (y or x) if type(y) is bool else x | y


def _any(truths: Iterable[Truth]) -> Truth:
    none: Truth = False
    return reduce(_or, truths, none)


def _equals_only_itself(x: object) -> bool:
    return member_of(type(x), "__eq__") is object.__eq__


def negation(x: Any) -> Truth:
    """The hook on `not x`."""
    return negated(truth(x))


def branch(test: Any, then: Block | None, otherwise: Block | None) -> Block:
    """The hook on `if`. It gives what the user's frame is to call."""
    if type(found := truth(test)) is bool:
        return (then if found else otherwise) or nothing
    cells = cells_of(then, otherwise)
    return choose(found, then or nothing, otherwise or nothing, callers_site(), cells)


def both(x: Any, rest: Block) -> Block:
    """The hook on `x and rest`."""
    return branch(x, rest, partial(_known_to_be, x, False))


def either(x: Any, rest: Block) -> Block:
    """The hook on `x or rest`."""
    return branch(x, partial(_known_to_be, x, True), rest)


def _known_to_be(x: Any, known: bool) -> Any:
    if type(x) is OneOf and known and not any(x.options):
        return x.other
    return known if type(x) is Traced and x.dtype is MASK and not x.shape else x


def identical(x: Any, y: Any) -> Any:
    """The hook on `x is y`."""
    x, y = (z.subject if isinstance(z, ListProxy) else z for z in (x, y))
    if x is y or (stage := ACTIVE.get()) is None:
        return followed.identical(x, y)
    for one, other in (x, y), (y, x):
        if type(one) is OneOf:
            return one.is_(other) if is_option(other) else identical(one.decided(), other)
        if type(one) is Traced and one.dtype is MASK and type(other) is bool:
            raise Unstageable("it asks whether a computed truth `is` True or False")
        if stage.aliases.copied in stage.aliases.partners(one) and type(one) is type(other):
            raise CopyChanged(stage.aliases.group(one).site)
        if not is_option(other) and any(g.member is other for g in stage.aliases.partners(one)):
            raise Unstageable(SHARED, stage.aliases.group(one).site)
    return followed.identical(x, y)


def compare(name: str, x: Any, y: Any) -> Any:
    """The hook on a comparison. That of two plain objects may be `is`."""
    if name in ("eq", "ne") and _equals_only_itself(x) and type(y) is not OneOf:
        identical(x, y)
    return followed.compare(name, followed.journaled.used(x), followed.journaled.used(y))


def position_in(container: Any, x: Any) -> Traced | None:
    """Where a computed integer is among a container's, if a guard on it will not do."""
    stage, k = ACTIVE.get(), whole_number(x)
    if stage is None or k is None or stage.is_known(k):
        return None
    if type(container) not in (tuple, list, set, frozenset, dict, range):
        return None
    return lookups.position(followed.journaled.used(container), k)


def contains(x: Any, container: Any) -> Any:
    """The hook on `x in container`."""
    is_computed = type(x) is OneOf or (type(x) is Traced and not x.shape)
    if is_computed and type(container) is range and container.step == 1 and type(x) is Traced:
        return (x >= container.start) & (x < container.stop) & (x == np.floor(x))
    if is_computed and type(container) in (tuple, list, set, frozenset, dict):
        is_simple = all(is_option(y) or type(y) in (int, float) for y in container)
        if is_simple and len(container) <= _MOST_COMPARED:
            options = [y for y in container if type(x) is OneOf or not is_option(y)]
            return _any(truth(x == y) for y in options)
    if (place := position_in(container, x)) is not None:
        return place >= 0
    if type(container) in (tuple, list) and _equals_only_itself(x):
        for y in container:
            identical(x, y)
    return followed.journaled.contains(x.decided() if is_computed else x, container)
