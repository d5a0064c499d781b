"""What a `for` can run over with a traced counter: ranges, arrays, lists, and zips of them."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from microbp.compiler.control.indices import whole_number
from microbp.compiler.control.shots import ListProxy, Unsized
from microbp.compiler.trace.dtypes import PYTHON_INT
from microbp.compiler.trace.traced import Traced
from microbp.engine import table
from microbp.engine.op import Number
from microbp.follow.journal.whole import is_table
from microbp.follow.mutable.array import Array, as_mutable
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.runtime import journaled
from microbp.follow.runtime.calls import call

Reader = Callable[[Any, Any], Any]  # the hook on `owner[index]`


class Source:
    """A sequence whose length is known before the loop, if only to the program."""

    def count(self) -> Number:
        """An int, a traced integer or ∞."""
        raise NotImplementedError

    def at(self, k: Number) -> Any:
        raise NotImplementedError

    def plain(self) -> Any:
        """What Python would have made."""
        raise NotImplementedError

    def lists(self) -> list[list[Any]]:
        """Those that it runs over. Python would notice a change in their lengths."""
        return []


class Range(Source):
    """A range whose ends may be traced. Anything but a loop needs their values."""

    def __init__(self, start: Number, stop: Number, step: int) -> None:
        self.start, self.stop, self.step = start, stop, step

    def count(self) -> Number:
        if self.stop is math.inf:
            return math.inf
        if type(self.start) is type(self.stop) is int:
            return len(self.plain())
        ends = (self.stop, self.start) if self.step > 0 else (self.start, self.stop)
        span, step = _minus(*ends), abs(self.step)
        return span if step == 1 else (span + (step - 1)) // step

    def at(self, k: Number) -> Any:
        moved = k if abs(self.step) == 1 else k * abs(self.step)
        if self.step < 0:
            return self.start - moved
        return moved if type(self.start) is int and not self.start else moved + self.start

    def plain(self) -> Any:
        if self.stop is math.inf:
            return journaled.born(itertools.count(operator.index(self.start), self.step))
        return range(self.start, self.stop, self.step)

    def __iter__(self) -> Iterator[int]:
        yield from self.plain()

    def __len__(self) -> int:
        return len(self.plain())

    def __getitem__(self, index: Any) -> Any:
        return self.plain()[index]


def _minus(x: Number, y: Number) -> Number:
    return x if type(y) is int and not y else x - y


def traced_range(*args: Any) -> Range | None:
    """`range(*args)`, if an end is traced."""
    ends = [whole_number(x) for x in args[:2]]
    if not 0 < len(args) < 4 or all(x is None for x in ends):
        return None
    given = [
        operator.index(x) if y is None else y.seen_as(PYTHON_INT)
        for x, y in zip(args, ends, strict=False)
    ]
    start, stop = given if len(given) == 2 else (0, given[0])
    return Range(start, stop, range(0, 1, *args[2:]).step)


class Items(Source):
    """Those of an array, a list or a tuple."""

    def __init__(self, sequence: Any, read: Reader) -> None:
        self.sequence, self._read = sequence, read

    def count(self) -> Number:
        return self.sequence.length() if isinstance(self.sequence, Unsized) else len(self.sequence)

    def at(self, k: Number) -> Any:
        return self._read(self.sequence, k)

    def plain(self) -> Any:
        return self.sequence

    def lists(self) -> list[list[Any]]:
        x = self.sequence.subject if isinstance(self.sequence, ListProxy) else self.sequence
        return [x] if type(x) is list else []


class Copied(Items):
    """The items of a table's column, or of one of its methods. A loop cannot write to a table."""

    def __init__(self, items: Iterable[Any], again: Callable[[], Any], read: Reader) -> None:
        super().__init__(journaled.born(list(journaled.each(items))), read)
        self._again = again

    def plain(self) -> Any:
        return self._again()


class Combined(Source):
    """The result of `zip`, `enumerate`, `reversed` or `itertools.product`."""

    def __init__(self, function: Any, parts: Sequence[Source], options: dict[str, Any]) -> None:
        self._function, self._parts, self._options = function, parts, options

    def count(self) -> Number:
        counts = [x.count() for x in self._parts]
        if self._function is itertools.product:
            return math.prod(counts)
        return reduce(_fewer, counts)

    def at(self, k: Number) -> Any:
        function, parts = self._function, self._parts
        if function is reversed:
            return parts[0].at(parts[0].count() - 1 - k)
        if function is enumerate:
            start = self._options.get("start", 0)
            return k + start if start else k, parts[0].at(k)
        if function is zip:
            return tuple(x.at(k) for x in parts)
        items = []
        for part in reversed(parts):
            items.append(part.at(k % part.count()))
            k = k // part.count()
        return tuple(reversed(items))

    def plain(self) -> Any:
        parts = (x.plain() for x in self._parts)
        return journaled.born(call(self._function, *parts, **self._options)())

    def lists(self) -> list[list[Any]]:
        return [x for part in self._parts for x in part.lists()]


def _fewer(x: Number, y: Number) -> Number:
    if x is math.inf or y is math.inf:
        return y if x is math.inf else x
    return table.minimum(x, y) if isinstance(x, Traced) or isinstance(y, Traced) else min(x, y)


def is_plain_table(x: Any) -> bool:
    return is_table(x) and not isinstance(stand_in(x), Proxy)


def source_of(x: Any, read: Reader) -> Source | None:
    if isinstance(x, Source):
        return x
    if type(x) is range:
        return Range(x.start, x.stop, x.step)
    if is_plain_table(x):
        return Copied(x, lambda: x, read)
    if isinstance(column := stand_in(x), Proxy) and hasattr(x, "iloc") and x.ndim == 1:
        return Items(as_mutable(column._read()), read)
    is_array = (type(x) is Array or type(x) is np.ndarray) and x.ndim and x.dtype.kind in "fiub"
    return (
        Items(x, read) if is_array or isinstance(x, Unsized) or type(x) in (list, tuple) else None
    )


def combined(
    function: Any, args: Sequence[Any], options: dict[str, Any], read: Reader
) -> Source | None:
    """The source for a call's result, where there is one."""
    if function is itertools.count and not options and all(type(x) is int for x in args):
        start, step = list(args) + [0, 1][len(args) :]
        return Range(start, math.inf, step) if step else None
    if function is enumerate and len(args) == 2 and not options:
        args, options = args[:1], {"start": args[1]}
    allowed = {zip: {"strict"}, enumerate: {"start"}, reversed: set(), itertools.product: set()}
    if not isinstance(function, type) or function not in allowed or not args:
        return None
    parts = [part for x in args if (part := source_of(x, read)) is not None]
    if len(parts) < len(args) or not allowed[function].issuperset(options):
        return None
    counts = [x.count() for x in parts]
    are_fixed = all(type(n) is int for n in counts)
    if function in (enumerate, reversed):
        is_valid = len(parts) == 1 and type(options.get("start", 0)) is int
        is_valid = is_valid and not (function is reversed and isinstance(parts[0], Combined))
    elif function is zip:
        is_valid = not options.get("strict") or (are_fixed and len(set(counts)) == 1)
    else:
        is_valid = are_fixed
    return Combined(function, parts, options) if is_valid else None
