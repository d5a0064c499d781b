"""Merge nests of one shape, so that what they share is read once and what passes between them
is never stored.
"""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heapify, heappop, heappush

from microbp.compiler.backends.llvm.arrays.steps import (
    Buffer,
    Guard,
    Indexed,
    KernelStep,
    Nest,
    Rounds,
    Source,
    Term,
    View,
)
from microbp.compiler.ir.scalar import ScalarBuilder

_MOST_TERMS = 160  # in one nest
_MOST_REDUCTIONS = 12
_SIBLINGS = 4  # earlier readers of a buffer that a nest tries to join


class Sources:
    """The buffers that steps read, through their single numbers too."""

    def __init__(self, scalars: ScalarBuilder) -> None:
        self._scalars = scalars
        self._of_numbers: list[frozenset[Buffer]] = []
        self.views: dict[Buffer, set[View]] = defaultdict(set)  # all that there are of each
        for op, operands in scalars.instructions:
            found: frozenset[Buffer] = frozenset()
            if isinstance(op, Source):
                found = frozenset(self.of_views([op.view]) if op.view else filter(None, [op.after]))
            for x in operands:
                if x >= 0 and not (more := self._of_numbers[x]) <= found:
                    found = more if found <= more else found | more
            self._of_numbers.append(found)

    def of_numbers(self, numbers: Iterable[int]) -> set[Buffer]:
        return set().union(*(self._of_numbers[x] for x in numbers if x >= 0))

    def of_views(self, views: Iterable[View], own: bool = True) -> set[Buffer]:
        found = set()
        for view in views:
            self.views[view.buffer].add(view)
            buffer = view.buffer
            if own:
                found.add(buffer.root)
            while buffer.origin:
                found |= self.of_views([other.whole(()) for _, other in buffer.later])
                buffer, index, _, _ = buffer.origin
                found |= self._of_numbers[index]
        return found


class _Group:
    """Steps that have become one. `before` has a bit for each step that must have ended."""

    def __init__(self, step: KernelStep, position: int) -> None:
        self.members, self.bits = {position: step}, 1 << position
        self.parents: set[int] = set()
        self.apart = self.before = 0  # `apart`: those of `before` that cannot share a nest with it
        self.terms = self.reductions = 0
        if isinstance(step, Nest):
            self.terms = len({x for x in step.statements[0].parts() if isinstance(x, Term | View)})
            self.reductions = step.statements[0].combine is not None


def fused(
    steps: list[KernelStep], sources: Sources, kept: Iterable[Buffer] = ()
) -> list[KernelStep]:
    """The steps in a new order. `kept` buffers are read after them."""
    for step in steps:
        step.reads = sources.of_numbers(step.numbers) | sources.of_views(step.views)
        step.reads |= sources.of_views(step.filled, own=False)
        if isinstance(step, Rounds):
            carried = sources.of_numbers(after for _, _, after, _ in step.carried)
            step.body = fused(step.body, sources, carried)
            step.kept = carried
            step.reads |= carried.union(*(inner.reads for inner in step.body))
            step.reads -= {view.buffer.root for inner in step.body for view in inner.filled}

    order = _Merging(steps, sources).ordered()
    readers: dict[Buffer, set[KernelStep | None]] = defaultdict(set)
    for reader in order:
        for buffer in reader.reads:
            readers[buffer].add(reader)
    for buffer in kept:
        readers[buffer].add(None)
    for step in order:
        if isinstance(step, Nest):
            plain = (s.target.buffer for s in step.statements if s.combine is None)
            step.unstored = {b for b in plain if b.is_working and readers[b] == {step}}
    return order


class _Merging:
    def __init__(self, steps: list[KernelStep], sources: Sources) -> None:
        self._steps, self._sources = steps, sources
        self._groups: list[_Group] = []  # for each position
        writers: dict[Buffer, list[int]] = defaultdict(list)
        readers: dict[Buffer, list[int]] = defaultdict(list)
        stops: list[int] = []
        guards: list[int] = []
        for position, step in enumerate(steps):
            group = _Group(step, position)
            self._groups.append(group)
            written = {view.buffer.root for view in step.filled}
            hard = {k for buffer in written for k in writers[buffer][-1:]}
            hard.update(stops[-1:] if step.may_stop else ())
            hard.update(guards[-1:] if _has_computed_address(step) else ())
            soft: set[int] = set()
            for buffer in step.reads:
                found = writers[buffer]
                handed = len(found) == 1 and self._hands_over(steps[found[0]], step, buffer)
                (soft if handed else hard).update(found[-1:])
            group.parents = hard | soft
            for k in group.parents:
                parent = self._groups[k]
                group.before |= parent.before | parent.bits
                group.apart |= parent.before | (parent.bits if k in hard else 0)

            shared = [v.buffer.root for v in step.views if _is_streamed(step, v)]
            siblings = {k for buffer in shared for k in readers[buffer][-_SIBLINGS:]}
            for k in [*sorted(soft, reverse=True), *sorted(siblings, reverse=True)]:
                self._try(self._groups[k], self._groups[position])
            for buffer in written:
                writers[buffer].append(position)
            for buffer in dict.fromkeys(shared):
                readers[buffer].append(position)
            if step.may_stop:
                stops.append(position)
            if isinstance(step, Guard):
                guards.append(position)

    def _hands_over(self, writer: KernelStep, reader: KernelStep, buffer: Buffer) -> bool:
        """Whether the reader needs each entry at just the point where the writer makes it."""
        if not (isinstance(writer, Nest) and isinstance(reader, Nest)):
            return False
        target, _, combine, _ = writer.statements[0]
        indirect = self._sources.of_numbers(reader.numbers)
        indirect |= self._sources.of_views(reader.views + reader.filled, own=False)
        found = reader.statements[0].parts()
        indirect |= {x.positions.buffer.root for x in found if isinstance(x, Indexed)}
        return (
            combine is None
            and writer.shape == reader.shape != ()
            and buffer not in indirect
            and all(view == target for view in reader.views if view.buffer.root is buffer)
        )

    def _try(self, one: _Group, other: _Group) -> None:
        first, second = (next(iter(group.members.values())) for group in (one, other))
        if (
            one is other
            or not (isinstance(first, Nest) and isinstance(second, Nest))
            or first.shape != second.shape
            or one.terms + other.terms > _MOST_TERMS
            or one.reductions + other.reductions > _MOST_REDUCTIONS
            or one.apart & other.bits
            or other.apart & one.bits
            or self._lies_between(one, other)
            or self._lies_between(other, one)
        ):
            return
        one.members |= other.members
        one.bits |= other.bits
        one.parents |= other.parents
        one.before = (one.before | other.before) & ~one.bits
        one.apart |= other.apart
        one.terms, one.reductions = one.terms + other.terms, one.reductions + other.reductions
        for k in other.members:
            self._groups[k] = one
        for group in self._groups[min(one.members) :]:
            if group is not one and group.before & one.bits:
                group.before |= one.before | one.bits

    def _lies_between(self, earlier: _Group, later: _Group) -> bool:
        parents = (self._groups[k] for k in later.parents)
        return any(p is not earlier and p is not later and p.before & earlier.bits for p in parents)

    def ordered(self) -> list[KernelStep]:
        groups = list(dict.fromkeys(self._groups))
        waiting = {group: {self._groups[k] for k in group.parents} - {group} for group in groups}
        children = defaultdict(list)
        for group in groups:
            for parent in waiting[group]:
                children[parent].append(group)
        ready = [min(group.members) for group in groups if not waiting[group]]
        heapify(ready)
        order = []
        while ready:
            group = self._groups[heappop(ready)]
            order.append(_joined([group.members[k] for k in sorted(group.members)]))
            for child in children[group]:
                waiting[child].remove(group)
                if not waiting[child]:
                    heappush(ready, min(child.members))
        assert len(order) == len(groups)
        return order


def _is_streamed(step: KernelStep, view: View) -> bool:
    """Whether a nest reads enough of a buffer to gain from sharing it with another."""
    if not isinstance(step, Nest) or not view.shape:
        return False
    return not step.is_product and all(view.window.strides)


def _has_computed_address(step: KernelStep) -> bool:
    """Such a step waits for the guards before it, which may be what keeps it within bounds."""
    if not isinstance(step, Nest):
        return False
    return any(not isinstance(x, Term | View | int) for x in step.statements[0].parts())


def _joined(steps: list[KernelStep]) -> KernelStep:
    first, *others = steps
    for other in others:
        assert isinstance(first, Nest)
        assert isinstance(other, Nest)
        first.statements += other.statements
        first.numbers += other.numbers
        first.views += other.views
        first.filled += other.filled
        first.reads |= other.reads
    return first
