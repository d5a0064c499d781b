"""Join the shots of a value from two sides or rounds into a *kind*.

That is a shot which fits them both, and is `MIXED` where they differ.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from microbp.compiler.control.choices import is_option
from microbp.compiler.control.failures import Lost, Site
from microbp.compiler.control.shots import (
    MIXED,
    VOID,
    Choice,
    Numbers,
    Record,
    Rows,
    Shot,
)
from microbp.compiler.control.stage import active_stage
from microbp.compiler.trace.dtypes import FLOAT, INTEGER, MASK, PYTHON_INT, DType

_MOST_APART = 32  # items in which two lists may differ, before they are packed
_OPAQUE = "it uses an object that a loop takes from a list, or puts into one"
_DIFFERS = "a variable changes its type or its shape between rounds or branches"


def is_same(x: Any, y: Any) -> bool:
    if x is MIXED or type(x) is not type(y):
        return False
    return x is y or (isinstance(x, int | float | str | np.generic) and repr(x) == repr(y))


def joined(one: Shot, other: Shot, site: Site | None) -> Shot:
    """The kind that fits both. Where there is none, its value is `Lost`."""
    if one is VOID or other is VOID:
        return _released(other if one is VOID else one)
    if isinstance(one.value, Lost) or is_same(one.value, other.value):
        return one
    if isinstance(other.value, Lost):
        return other
    return _joined(one, other, site) or Shot(Lost(site, _DIFFERS))


def _joined(one: Shot, other: Shot, site: Site | None) -> Shot | None:
    if any(isinstance(x, Choice) or is_option(x.value) for x in (one, other)):
        first, second = as_choice(one), as_choice(other)
        options = {active_stage().tag_of(x): x for x in first.options + second.options}
        rest = joined(first.other, second.other, site)
        if isinstance(rest.value, Lost) or len(options) > _MOST_APART:
            return None
        return Choice(MIXED, tuple(options.values()), None, rest, site)
    if isinstance(one, Numbers) and isinstance(other, Numbers):
        dtype = _common_dtype(one.dtype, other.dtype, bool(one.shape))
        if one.shape != other.shape or dtype is None:
            return None
        return Numbers(MIXED, None, one.shape, dtype, one.is_array or other.is_array)
    if isinstance(one, Record) and isinstance(other, Record) and one.form == other.form:
        parts = tuple(joined(*pair, site) for pair in zip(one.parts, other.parts, strict=True))
        kind = Record(MIXED, one.cls, one.keys, parts)
        is_long = sum(x.value is MIXED for x in parts) > _MOST_APART and one.cls is list
        return (_as_rows(one, other, site) if is_long else None) or kind
    one, other = as_complex(one, other), as_complex(other, one)
    if all(isinstance(x, Record) and x.cls is complex for x in (one, other)):
        return _joined(one, other, site)
    return _as_rows(one, other, site)


def as_complex(x: Shot, like: Shot) -> Shot:
    is_needed = isinstance(like, Record) and like.cls is complex
    if is_needed and isinstance(x, Numbers) and not x.shape:
        return Record(MIXED, complex, None, (x, Numbers(0.0, 0.0, (), FLOAT, False)))
    return x


def _released(shot: Shot) -> Shot:
    """The kind of a value that only one side gives. What that side made must come out of it."""
    if not shot.is_new:
        return shot
    if isinstance(shot, Record):
        return replace(shot, value=MIXED, parts=tuple(map(_released, shot.parts)))
    if isinstance(shot, Choice):
        return replace(shot, value=MIXED, other=_released(shot.other))
    return replace(shot, value=MIXED)


def _common_dtype(one: DType, other: DType, has_axes: bool) -> DType | None:
    if one is other or (one == other and one is not PYTHON_INT and other is not PYTHON_INT):
        return one
    if has_axes and (one is MASK or other is MASK):
        return None
    if one is FLOAT or other is FLOAT:
        return FLOAT
    widest = other if one is MASK or (one is PYTHON_INT and other is not MASK) else one
    return widest if widest == INTEGER and {one.char, other.char} <= {"?", INTEGER.char} else None


def as_choice(shot: Shot) -> Choice:
    if isinstance(shot, Choice):
        return shot
    if is_option(shot.value):
        return Choice(shot.value, (shot.value,), active_stage().tag_of(shot.value), VOID, None)
    return Choice(shot.value, (), 0, shot, None)


def item_kind(shots: Sequence[Shot]) -> Shot | None:
    """The kind by which these can be the rows of arrays, if there is one.

    A part of an item that is neither numbers nor one of a few constants is `Lost`.
    """
    kind = VOID
    for mixed in map(_all_mixed, shots):
        if signature(mixed) != signature(kind):
            kind = joined(kind, mixed, None)
    kind = _all_mixed(kind)
    return None if isinstance(kind.value, Lost) else kind


def _all_mixed(shot: Shot) -> Shot:
    if isinstance(shot, Record) and len(shot.parts) <= _MOST_APART:
        return Record(MIXED, shot.cls, shot.keys, tuple(map(_all_mixed, shot.parts)))
    if isinstance(shot, Numbers):
        return Numbers(MIXED, None, shot.shape, shot.dtype, shot.is_array)
    if isinstance(shot, Choice) or is_option(shot.value):
        choice = as_choice(shot)
        if not isinstance((other := _all_mixed(choice.other)).value, Lost):
            return Choice(MIXED, choice.options, None, other, choice.site)
    return shot if shot is VOID else Shot(Lost(active_stage().loop_site, _OPAQUE))


def _as_rows(one: Shot, other: Shot, site: Site | None) -> Rows | None:
    items, bounds = [], []
    for x in one, other:
        if isinstance(x, Rows):
            items.append(x.item)
            bounds.append((x.capacity, x.least, x.most))
        elif isinstance(x, Record) and x.cls is list:
            items += x.parts
            bounds.append((len(x.parts),) * 3)
        else:
            return None
    capacities, leasts, mosts = zip(*bounds, strict=True)
    item = item_kind(items)
    if item is None:
        return None
    return Rows(MIXED, item, {}, max(capacities), None, min(leasts), max(mosts))


def signature(kind: Shot) -> Hashable:
    """Equal for kinds that are flattened and built alike."""
    if kind.value is not MIXED:
        return Lost if isinstance(kind.value, Lost) else id(kind.value)
    if isinstance(kind, Numbers):
        return kind.shape, kind.dtype, kind.dtype is PYTHON_INT, kind.is_array
    if isinstance(kind, Record):
        return kind.cls, kind.keys, *map(signature, kind.parts)
    if isinstance(kind, Rows):
        return signature(kind.item), kind.capacity, kind.least, kind.most
    assert isinstance(kind, Choice)
    return frozenset(map(active_stage().tag_of, kind.options)), signature(kind.other)
