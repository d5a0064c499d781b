"""The graph of a running script, with the place of each node and the sums that may be updates.

An update replaces a number by itself plus a step that depends on it. Sums in a forward pass can
look like that once, so what marks training is a run of them at one place, each on the last.
"""

import itertools
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops.shape import unbroadcast
from microbp.ops.steps import parents, serial_of, step_of, value_of, whole

MOVES = {"reshape", "transpose", "broadcast_to", "index", "scatter", "stack", "concatenate", "copy"}
SUMS = {"add", "subtract"}
LARGE = 4_000_000  # an array with more entries is data
DATA = "data"  # the label of a leaf that holds such an array. It is recorded as a constant.
Floats = NDArray[np.float64]
Positions = NDArray[np.intp]
_MARKS = 4093  # in a graph with more sources, some share a mark


class Site(NamedTuple):
    """Where a node was made. The same function, called from two lines, makes two sites."""

    lines: tuple[int, ...]  # of the calls in progress, outermost first
    instruction: int
    depth: int  # within the expression


class Record:
    """A node, laid out for reading. `operands` has None for each constant."""

    __slots__ = ("base", "kind", "label", "layered", "marks", "number", "op", "operands", "params",
                 "run", "seen", "site", "uses", "value")  # fmt: skip

    def __init__(self, node: Node, site: Site, records: dict[Node, "Record"]) -> None:
        step = step_of(node)
        self.label, self.site, self.number = node.label, site, serial_of(node)
        self.op: Any = step and step.op
        self.kind = step.op.name if step else "leaf"
        self.params, self.seen = (step.params, list(step.seen)) if step else ({}, [])
        self.value: Number = step.result if step else value_of(node)
        self.operands: list[Record | None] = [
            records.get(x) if isinstance(x, Node) else None for x in (step.operands if step else ())
        ]
        self.marks = 0  # a bit for each leaf and each possible update behind it
        self.uses = 0
        self.layered = self.kind == "matmul"
        self.base: Record | None = None  # what it replaces, if it may be an update
        self.run = 0  # how many such sums at its site have led to it
        for x in self.parents:
            self.marks |= x.marks
            self.layered |= x.layered
            x.uses += 1

    @property
    def parents(self) -> list["Record"]:
        return [x for x in self.operands if x is not None]

    @property
    def line(self) -> int:
        return self.site.lines[-1]

    @property
    def shape(self) -> tuple[int, ...]:
        return getattr(self.value, "shape", ())

    @property
    def size(self) -> int:
        return getattr(self.value, "size", 1)

    def share(self, i: int, adjoint: Number) -> Number:
        """The chain rule: what operand `i` receives from this record's adjoint."""
        share = whole(self.op.share(i, adjoint, self.value, self.seen, **self.params))
        shape = getattr(self.seen[i], "shape", ())
        return share if getattr(share, "shape", ()) == shape else unbroadcast(share, shape)


Adjoints = dict[Record, Number]


def cone(ends: Iterable[Record], enters: Callable[[Record], bool]) -> set[Record]:
    """The ends, and all that lies behind them by way of the records that are entered."""
    found = set(ends)
    waiting = list(found)
    while waiting:
        if enters(record := waiting.pop()):
            for parent in record.operands:
                if parent is not None and parent not in found:
                    found.add(parent)
                    waiting.append(parent)
    return found


def in_order(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=lambda record: record.number)


def descendants(records: Iterable[Record], first: set[Record]) -> set[Record]:
    """Those of some records, given in order, that are computed from any of `first`."""
    found: set[Record] = set()
    for x in records:
        if not (found.isdisjoint(x.operands) and first.isdisjoint(x.operands)):
            found.add(x)
    return found


def adjoints(
    seeds: Adjoints, within: Callable[[Record], bool], ends: Container[Record] = ()
) -> Adjoints:
    """A reverse pass by the engine's rules, over the records `within` it, up to its `ends`."""
    found = dict(seeds)
    for x in reversed(in_order(cone(seeds, lambda x: within(x) and x not in ends))):
        for i, y in enumerate(x.operands if x in found and x not in ends else ()):
            if y is not None and within(y):
                found[y] = found[y] + x.share(i, found[x]) if y in found else x.share(i, found[x])
    return found


def is_linear(x: Record, varies: Callable[[Record], bool], also: Container[Record] = ()) -> bool:
    """Whether it is linear in the operands that vary, and in those that `also` do."""
    varying = [i for i, y in enumerate(x.operands) if y and (varies(y) or y in also)]
    if x.kind in ("multiply", "matmul", "divide"):
        return varying == [0] or (varying == [1] and x.kind != "divide")
    return x.kind in MOVES or x.kind in (*SUMS, "negative", "sum", "where")


def sources(record: Record) -> list[Record]:
    """The records whose entries this one only rearranges; or itself."""
    if record.kind not in MOVES:
        return [record]
    return in_order(x for x in cone([record], lambda x: x.kind in MOVES) if x.kind not in MOVES)


def nearby(record: Record, levels: int) -> Iterator[Record]:
    """The record's sources, and those a few entrywise operations behind them, nearest first.

    Behind an update lies only what it replaces, and not its step.
    """
    level = sources(record)
    for _ in range(levels):
        yield from level
        level = [
            source
            for x in level
            if x.op and x.op.elementwise
            for parent in ([x.base] if x.base else x.parents)
            if parent.shape == x.shape
            for source in sources(parent)
        ]


class Tape:
    """Every node that the script has made so far."""

    def __init__(self) -> None:
        self.records: dict[Node, Record] = {}
        self.sides: dict[Site, int] = {}  # of each possible update: which operand it replaces
        self.adding: dict[int, str] = {}  # the lines that add to a name, as `w -= step` does
        self.compared = 0  # the marks behind every number that has been compared
        self.longest_run = 0
        self.bytes = 0
        self._marks = itertools.cycle(range(_MARKS))
        self._early: set[Site] = set()
        self._has_error = False  # whether anything has been subtracted from a layer's output

    def observe(self, node: Node, lines: tuple[int, ...], instruction: int) -> Record:
        """Record a node, and those behind it that are new, as made at this place."""
        if node not in self.records:
            depths, new = {node: 0}, [node]
            for x in new:  # the list grows as we go
                for parent in parents(x):
                    if parent not in depths and parent not in self.records and parent.label != DATA:
                        depths[parent] = depths[x] + 1
                        new.append(parent)
            for x in sorted(new, key=serial_of):
                self.records[x] = Record(x, Site(lines, instruction, depths[x]), self.records)
                self._add(self.records[x], x.requires_grad)
        return self.records[node]

    def _add(self, record: Record, requires_grad: bool) -> None:
        if record.kind == "leaf" and requires_grad:
            record.marks = 1 << next(self._marks)
        elif record.kind in SUMS:
            self._has_error |= record.kind == "subtract" and record.layered
            self._try_as_update(record)
        if record.kind not in ("reshape", "transpose", "index"):
            self.bytes += 8 * record.size

    def _try_as_update(self, total: Record) -> None:
        for side in range(2 if total.kind == "add" else 1):
            old, step = total.operands[side], total.operands[1 - side]
            for base in _bases(old, 3) if old else ():
                if self._depends(step, base, total.line):
                    total.base, total.run = base, self._run_before(base, total.site) + 1
                    total.marks |= 1 << next(self._marks)
                    self.sides.setdefault(total.site, side)
                    # A residual network has such runs too, but from a layer, or before any error.
                    total.layered = (total.run == 1 and base.layered) or self._layered(base, total)
                    if step and step.layered and not self._has_error:
                        self._early.add(total.site)
                    if not (total.layered or total.site in self._early) or total.run > 50:
                        self.longest_run = max(self.longest_run, total.run)
                    return
        if total.site in self.sides and (old := total.operands[self.sides[total.site]]):
            total.run = self._run_before(old, total.site)
            total.layered = self._layered(old, total) if total.run else old.layered

    def _depends(self, step: Record | None, base: Record, line: int) -> bool:
        """Under a hinge loss, the last layer's step depends on it only through a comparison."""
        marks = step.marks if step else 0
        is_weight = base.run or (base.marks.bit_count() == 1 and base.uses > 1)
        if line in self.adding and is_weight and (step or base.shape):
            marks |= self.compared
        is_behind = bool(base.marks) and not base.marks & ~marks
        return is_behind and not (step and _only_shrinks(step, base))

    @staticmethod
    def _run_before(base: Record, site: Site) -> int:
        return max((x.run for x in nearby(base, 4) if x.site == site), default=0)

    @staticmethod
    def _layered(base: Record, total: Record) -> bool:
        return any(x.layered for x in nearby(base, 4) if x.site == total.site)


def _bases(old: Record, levels: int) -> Iterator[Record]:
    """The number itself, or if it is a passing result such as `0.99 * w`, what it came from."""
    if old.uses > 1 or old.kind not in ("add", "subtract", "multiply"):
        yield old
    elif levels and old.kind in SUMS:
        if old.operands[0]:
            yield from _bases(old.operands[0], levels - 1)
    elif levels:
        factors = [(x, i) for i, x in enumerate(old.seen) if np.ndim(x) == 0 and 0.5 < x <= 1]
        if factors and (shrunk := old.operands[1 - max(factors)[1]]):
            yield from _bases(shrunk, levels - 1)


def _only_shrinks(step: Record, base: Record) -> bool:
    """Whether the step is a multiple of the number, as in weight decay."""
    for _ in range(4):
        if step.kind not in ("multiply", "divide", "negative", "sign"):
            break
        inner = [x for x in step.parents if not base.marks & ~x.marks]
        if len(inner) != 1:
            break
        step = inner[0]
    return step is base or (step.kind == base.kind == "index" and step.marks == base.marks)
