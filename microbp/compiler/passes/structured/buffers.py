"""Give each array of a structured program a place, and gather the work on arrays into segments.

A block owns the slots of the arrays that it makes. A write takes over its array's slot if nothing
reads the old value later, and otherwise copies. An array moves to a loop's next round, or out of a
branch, by a swap of slots. So no round allocates, and `a[i] = x` costs one store.
"""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.graph import Form, Graph, Instruction
from microbp.compiler.ir.imperative import (
    Argument,
    Body,
    Choice,
    Place,
    Read,
    Rounds,
    Segment,
    Slot,
    Step,
    Storage,
    Swap,
    Table,
    Target,
    Write,
)
from microbp.compiler.ir.strided import contiguous
from microbp.compiler.ir.structured import Block, Node, Value
from microbp.engine.op import Op
from microbp.ops.shape import Shape

_START = ir.constant(0)
_ON_NUMBERS = {graph.GUARD, ir.TO_INTEGER, ir.WITHIN, ir.PUSH, ir.POP, ir.TOP, ir.RESET}


def place_arrays(
    program: Block, arguments: dict[Value, Argument], is_inline: Callable[[Op], bool]
) -> list[Step]:
    """An op on single numbers that is not `inline` goes into a segment too."""
    top = _Placing(_Shared(is_inline), program, ChainMap(dict(arguments)), {}, set())
    return top.body([])[0].steps


def _whole(storage: Storage, shape: Shape) -> Place:
    return Place(storage, _START, shape, contiguous(shape).strides)


def _numbers(values: Sequence[Value]) -> list[Value]:
    return [x for x in values if not x.shape]


def _arrays(values: Sequence[Value]) -> list[Value]:
    return [x for x in values if x.shape]


class _Shared:
    """What all the blocks of a program have in common."""

    def __init__(self, is_inline: Callable[[Op], bool]) -> None:
        self.is_inline = is_inline
        self.slots: dict[int, list[Slot]] = defaultdict(list)  # by size
        self.tables: dict[Value, Table] = {}


class _Pending:
    """A segment that can still grow."""

    def __init__(self) -> None:
        self.inputs: dict[Value, Value | Place] = {}
        self.nodes: list[Node] = []
        self.values: dict[Value, None] = {}  # that the nodes make
        self.writes: list[tuple[Value, Target]] = []
        self.later: list[Write] = []  # of single numbers among the values
        self.read: set[Storage] = set()
        self.written: set[Storage] = set()

    def segment(self, numbers: list[Value]) -> Segment:
        instructions: list[Instruction] = [(Form(graph.INPUT, x.shape), ()) for x in self.inputs]
        places = {x: k for k, x in enumerate(self.inputs)}
        constants: list[Any] = []

        def place(x: Value) -> int:
            if x not in places:
                places[x] = ~len(constants)
                constants.append(x.constant if x.shape else float(x.constant))
            return places[x]

        def add(form: Form, *operands: int) -> int:
            instructions.append((form, operands))
            return len(instructions) - 1

        for node in self.nodes:
            operands = list(map(place, node.operands))
            if node.op in (graph.CALL, graph.LOOP):
                call = add(Form(node.op, (), node.detail), *operands)
                for k, y in enumerate(node.results):
                    places[y] = add(Form(graph.PICK, y.shape, k), call)
            else:
                places[node.result] = add(Form(node.op, node.result.shape, node.detail), *operands)
        outputs = list(map(place, [*numbers, *(x for x, _ in self.writes)]))
        body = Graph(instructions, constants, len(self.inputs), outputs)
        return Segment(body, list(self.inputs.values()), numbers, [x for _, x in self.writes])


class _Placing:
    """Turns one block into steps."""

    def __init__(
        self,
        shared: _Shared,
        block: Block,
        homes: ChainMap[Value, Storage],
        owned: dict[Value, Slot],
        busy: set[Slot],
    ) -> None:
        """It may overwrite the slots that it has `owned`, and must not touch the `busy` ones."""
        self._shared, self._block, self._homes, self._busy = shared, block, homes, busy
        self._owned = owned
        self._steps: list[Step] = []
        self._pending = _Pending()
        self._now = 0
        self._uses = [*map(ir.uses, block.nodes), block.results]
        self._last: dict[Value, int] = defaultdict(lambda: -1)
        for position, used in enumerate(self._uses):
            self._last.update(dict.fromkeys(used, position))
        self._views: dict[Value, list[Value]] = defaultdict(list)
        for x in self._last:
            if x.node and ir.is_view(x):
                self._views[x.node.operands[0]].append(x)

    def body(self, slots: list[Slot] | None) -> tuple[Body, list[Slot]]:
        """The steps, which leave the arrays among the results in these slots, or else in any."""
        for node in self._block.nodes:
            self._node(node)
            self._now += 1
        found = self._take_all(_arrays(self._block.results), ())
        self._flush()
        for k, slot in enumerate(slots or ()):
            if (source := found[k]) is not slot:
                self._steps.append(Swap(source, slot))
                found = [slot if x is source else source if x is slot else x for x in found]
        parameters, results = self._block.parameters, self._block.results
        return Body(_numbers(parameters), self._steps, _numbers(results)), found

    def _node(self, node: Node) -> None:
        op, operands, pending = node.op, node.operands, self._pending
        if op is ir.REPEAT:
            self._loop(node)
        elif op is ir.BRANCH:
            self._branch(node)
        elif op in (graph.UPDATE, ir.ADD_AT):
            x, offset, part = operands
            slot = self._take(x, [part])
            self._own(node.result, slot)
            self._write(part, Target(Place(slot, offset, part.shape, node.detail), op is ir.ADD_AT))
        elif op is ir.SAVE:
            self._keep(operands[0], _whole(node.detail, operands[0].shape))
        elif op is ir.OUTPUT:
            self._keep(
                operands[0], _whole(node.detail, operands[0].shape)._replace(offset=operands[1])
            )
        elif op is ir.LOAD and node.result.shape:
            self._homes[node.result] = node.detail
        elif op is ir.LOAD:
            self._steps.append(Read(node.result, Place(node.detail, _START)))
        elif op is graph.WINDOW and (node.result.shape or operands[0] not in pending.values):
            self._settle(operands[1:])
            if not node.result.shape:
                storage = self._storage(operands[0])
                assert storage is not None
                if storage in self._pending.written:
                    self._flush()
                self._steps.append(Read(node.result, Place(storage, operands[1])))
        elif self._stays_out(node):
            self._settle(operands)
            self._steps.append(node)
        else:
            self._add(node)

    def _stays_out(self, node: Node) -> bool:
        """Whether a node is a step of its own, and no part of a segment."""
        if node.op in _ON_NUMBERS:
            return True
        if not node.op.elementwise or node.result.shape:
            return False
        is_on_floats = node.op in ir.CONDITIONS and not all(x.is_integer for x in node.operands)
        if node.result.is_integer and not is_on_floats:
            return True
        return self._shared.is_inline(node.op) and self._pending.values.keys().isdisjoint(
            node.operands
        )

    # Segments

    def _storage(self, x: Value) -> Storage | None:
        """Where all of an array lies, row after row, if it is in memory."""
        if x.shape and x.constant is not None:
            return self._shared.tables.setdefault(x, Table(x.constant))
        return self._homes.get(x)

    def _place(self, x: Value) -> Place | None:
        if x in self._homes:
            return _whole(self._homes[x], x.shape)
        if x.node and ir.is_view(x) and (storage := self._storage(x.node.operands[0])):
            return Place(storage, x.node.operands[1], x.shape, x.node.detail)
        return None

    def _admit(self, values: Sequence[Value]) -> None:
        """Let the pending segment use these values."""
        places = (self._place(x) for x in values if x not in self._pending.values)
        if any(place and place.storage in self._pending.written for place in places):
            self._flush()
        pending = self._pending
        for x in values:
            if x in pending.values or x in pending.inputs or x.constant is not None:
                continue
            if place := self._place(x):
                pending.inputs[x] = place
                pending.read.add(place.storage)
            elif x.node and ir.is_view(x):  # of a single number, or of an array that is pending
                self._admit(x.node.operands)
                pending.nodes.append(x.node)
                pending.values[x] = None
            else:
                assert not x.shape
                pending.inputs[x] = x

    def _add(self, node: Node) -> None:
        self._admit(node.operands)
        self._pending.nodes.append(node)
        self._pending.values.update(dict.fromkeys(node.results))

    def _settle(self, numbers: Sequence[Value]) -> None:
        if not self._pending.values.keys().isdisjoint(numbers):
            self._flush()

    def _write(self, x: Value, target: Target) -> None:
        storage = target.place.storage
        self._settle([target.place.offset])
        if not x.shape:
            if x in self._pending.values or storage in self._pending.read | self._pending.written:
                self._flush()
            self._steps.append(Write(x, target.place, target.adds))
        elif x.size:
            if storage in self._pending.read:
                self._flush()
            self._admit([x])
            self._pending.writes.append((x, target))
            self._pending.written.add(storage)

    def _keep(self, x: Value, place: Place) -> None:
        """Write to a field or an output. A pending array is computed straight into it."""
        is_pending = x in self._pending.values and not ir.is_view(x)
        if is_pending and not x.shape:
            self._pending.later.append(Write(x, place))
            return
        is_home = is_pending and x not in self._homes and place.offset.constant == 0
        self._write(x, Target(place, is_final=is_home))
        if is_home:
            self._homes[x] = place.storage

    def _flush(self) -> None:
        pending = self._pending
        if not pending.nodes and not pending.writes:
            return
        live = [x for x in pending.values if not ir.is_view(x) and self._is_live(x, self._now)]
        for x in _arrays(live):
            if x not in self._homes:
                slot = self._homes[x] = self._owned[x] = self._free_slot(x.size)
                pending.writes.append((x, Target(_whole(slot, x.shape), is_final=True)))
        numbers = list(dict.fromkeys([*_numbers(live), *(x.value for x in pending.later)]))
        self._steps += [pending.segment(numbers), *pending.later]
        self._pending = _Pending()

    # Slots

    def _lookers(self, x: Value) -> list[Value]:
        """The views that depend on x's memory."""
        return [view for view in self._views.get(x, ()) if view not in self._homes]

    def _is_live(self, x: Value, position: int) -> bool:
        return any(self._last[y] >= position for y in (x, *self._lookers(x)))

    def _own(self, x: Value, slot: Slot) -> None:
        self._homes[x] = self._owned[x] = slot
        self._last[x] = max(self._last[x], self._now)

    def _held(self) -> set[Slot]:
        self._owned = {x: slot for x, slot in self._owned.items() if self._is_live(x, self._now)}
        return self._busy.union(self._owned.values())

    def _free_slot(self, size: int) -> Slot:
        taken = self._held() | self._pending.read | self._pending.written
        slots = self._shared.slots[size]
        if (slot := next((x for x in slots if x not in taken), None)) is None:
            slots.append(slot := Slot(size))
        return slot

    def _copy(self, x: Value) -> Slot:
        self._admit([x])
        slot = self._free_slot(x.size)
        self._pending.written.add(slot)
        self._write(x, Target(_whole(slot, x.shape)))
        return slot

    def _can_release(self, x: Value, still_used: Collection[Value]) -> bool:
        """Whether x's slot may change after the present node. Small views of it are copied out."""
        if x not in self._owned or self._last[x] > self._now or x in still_used:
            return False
        lookers = [y for y in self._lookers(x) if self._last[y] > self._now or y in still_used]
        if sum(view.size for view in lookers) >= x.size:
            return False
        for view in lookers:
            self._own(view, self._copy(view))
        return True

    def _take(self, x: Value, still_used: Collection[Value]) -> Slot:
        """A slot with the entries of x, which the present node may overwrite."""
        whole = x if x in self._homes else ir.unshaped(x)
        return self._owned.pop(whole) if self._can_release(whole, still_used) else self._copy(x)

    def _take_all(self, arrays: list[Value], still_used: Collection[Value]) -> list[Slot]:
        slots = []
        for k, x in enumerate(arrays):
            slots.append(self._take(x, {*still_used, *arrays[k + 1 :]}))
            self._own(Value(x.shape), slots[-1])
        return slots

    # Control flow

    def _loop(self, node: Node) -> None:
        (block,), (most, *firsts) = node.blocks, node.operands
        slots = self._take_all(_arrays(firsts), ir.captured(node.blocks))
        self._flush()
        state = dict(zip(_arrays(block.parameters), slots, strict=True))
        homes = self._homes.new_child(dict(state))
        body, _ = _Placing(self._shared, block, homes, state, self._held() - set(slots)).body(slots)
        self._steps.append(Rounds(most, _numbers(firsts), body, _numbers(node.results)))
        for y, slot in zip(_arrays(node.results), slots, strict=True):
            self._own(y, slot)

    def _branch(self, node: Node) -> None:
        self._flush()
        given = {}
        if _arrays(node.results):
            for x in _arrays(self._uses[self._now]):
                if self._can_release(whole := x if x in self._homes else ir.unshaped(x), ()):
                    given[whole] = self._owned[whole]
            self._flush()
        busy, slots, sides = self._held() - set(given.values()), None, []
        for block in node.blocks:
            side, slots = _Placing(
                self._shared, block, self._homes.new_child(), dict(given), busy
            ).body(slots)
            sides.append(side)
        self._steps.append(Choice(node.operands[0], sides, _numbers(node.results)))
        for y, slot in zip(_arrays(node.results), slots or (), strict=True):
            self._own(y, slot)
