"""The IR of a whole structured program, and the function that Python calls to run it."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from microbp.compiler.backends.kernel import Run
from microbp.compiler.backends.llvm import jit
from microbp.compiler.backends.llvm.arrays.driver import WORTH_RELEASING, Module, StepWriter
from microbp.compiler.backends.llvm.calling import BETWEEN_POLLS, EntryPoint
from microbp.compiler.backends.llvm.forms import form_of
from microbp.compiler.backends.llvm.structured import tapes
from microbp.compiler.backends.llvm.structured.numbers import Numbers, kind_of
from microbp.compiler.backends.llvm.structured.segments import Plan
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.control import RegionFailed
from microbp.compiler.ir.graph import Graph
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
    Write,
    all_steps,
    work,
)
from microbp.compiler.ir.structured import Failure, Field, Node, Tape, Value
from microbp.compiler.passes.structured.lowering import Lowered, lower

_OUT_OF_MEMORY, _FIRST_FAILURE = 3, 4  # statuses beyond those of every kernel
_MOST_ON_STACK = 36  # entries of a slot that LLVM may hold in registers
_MOST_RESERVED = 2**22  # numbers on a tape, for all the rounds of a loop before it starts
_WORTH_OPTIMISING = 60_000  # lines of IR
_OF_FLOATS = re.compile(r"^(declare double @(?!llvm)\w+\([double, ]*\) nounwind)$", re.MULTILINE)


def build(program: Graph, nan_safe: bool, threads: int) -> Run:
    driver = _Driver(lower(program, nan_safe, lambda op: bool(form_of(op))), nan_safe, threads)
    native, details, count = driver.loaded(), driver.details, len(driver.tapes)
    borrow, give_back = tapes.borrow, tapes.give_back

    def run(*buffers: Any) -> int:
        memory = borrow(count)
        status = native(*buffers, memory.address)
        if status == _OUT_OF_MEMORY:
            del memory
            raise MemoryError("no memory is left for what a loop keeps for its derivative")
        give_back(memory)
        if status >= _FIRST_FAILURE:
            raise RegionFailed(details[status - _FIRST_FAILURE])
        return status

    return run


def _storages(step: Step) -> Iterator[Storage]:
    if isinstance(step, Read | Write):
        yield step.place.storage
    elif isinstance(step, Swap):
        yield from step
    elif isinstance(step, Segment):
        places = [*step.inputs, *(target.place for target in step.targets)]
        yield from (x.storage for x in places if isinstance(x, Place))


def _pushed(steps: Sequence[Step]) -> Iterator[Tape]:
    """The tapes that get at most one frame from these steps."""
    for step in steps:
        if isinstance(step, Node) and step.op is ir.PUSH:
            yield step.detail
        elif isinstance(step, Choice):
            for side in step.sides:
                yield from _pushed(side.steps)


class _TapeVariables:
    """Stack variables: where it starts, how much it holds and can hold, and the present frame."""

    def __init__(self, number: int, *names: str) -> None:
        self.number = number
        self.start, self.top, self.room, self.frame = names


class _Driver:
    def __init__(self, program: Lowered, nan_safe: bool, threads: int) -> None:
        self._program, steps, lanes = program, list(all_steps(program.steps)), jit.host_lanes()
        self._plans = {id(x): Plan(x, nan_safe, lanes) for x in steps if isinstance(x, Segment)}
        self._storages = list(dict.fromkeys(x for step in steps for x in _storages(step)))
        self._offsets: dict[Storage, int] = {}
        floats = max((plan.memory.memory for plan in self._plans.values()), default=0)
        for slot in self._storages:
            if isinstance(slot, Slot) and slot.size > _MOST_ON_STACK:
                self._offsets[slot] = floats
                floats += (math.ceil(slot.size / 8) + 1) * 8
        self._entry = EntryPoint(floats, releases=work(program.steps, math.inf) >= WORTH_RELEASING)
        self._module = Module(self._entry, lanes, nan_safe=True, threads=threads)
        self._code = code = self._entry.code
        self._numbers = Numbers(code, self._fail_if)
        self.details: list[Any] = []  # of the failures
        self.tapes: dict[Tape, _TapeVariables] = {}
        for step in steps:
            if (
                isinstance(step, Node)
                and isinstance(step.detail, Tape)
                and step.detail not in self.tapes
            ):
                names = map(code.reserved, ("ptr", "i64", "i64", "ptr"))
                self.tapes[step.detail] = _TapeVariables(len(self.tapes), *names)
        self._reserved: set[Tape] = set()  # that have room for all of the present loop
        self._addresses: dict[Storage, str] = {}  # for a large slot, that of its pointer
        # Only slots that swap can ever have the same memory, and LLVM is told so.
        self._families = {x: k for k, x in enumerate(self._storages)}
        for step in steps:
            if isinstance(step, Swap):
                old, new = self._families[step.one], self._families[step.other]
                self._families = {x: new if k == old else k for x, k in self._families.items()}

    def loaded(self) -> Run:
        code, program = self._code, self._program
        self._begin()
        self._steps(program.steps)
        self._entry.end()
        families = ['!0 = !{!"memory"}']
        for k in set(self._families.values()):
            families.append(f'!{2 * k + 1} = !{{!"{k}", !0}}')
            families.append(f"!{2 * k + 2} = !{{!{2 * k + 1}, !{2 * k + 1}, i64 0}}")
        declared = _OF_FLOATS.sub(r"\1 readnone", "\n".join(sorted(self._entry.declared)))
        nests = [x.replace("define internal", "define", 1) for x in self._module.functions()]
        headers = [x[: x.index("{")].replace("define", "declare", 1) for x in nests]
        text = "\n".join([declared, *headers, tapes.GROW, code.text(), *families])
        is_short = text.count("\n") + sum(x.count("\n") for x in nests) <= _WORTH_OPTIMISING
        return jit.load("\n".join([declared, *nests]), self._module.kept, is_short, control=text)

    def _begin(self) -> None:
        code, entry, arrays = self._code, self._entry, self._program.arrays
        *integers, table = (
            code.call("i64", "PyLong_AsLongLong", ("ptr", entry.argument(k)))
            for k in range(arrays, arrays + 3)
        )
        self._numbers.known.update(zip(self._program.integers, integers, strict=True))
        self._table = code.let(f"inttoptr i64 {table} to ptr")
        for x in self._storages:
            if isinstance(x, Argument):
                self._addresses[x] = entry.data(x.position)
            elif isinstance(x, Table):
                self._module.kept.append(data := np.ascontiguousarray(x.data))
                self._addresses[x] = f"inttoptr (i64 {data.ctypes.data} to ptr)"
        entry.begin()
        for x in self._storages:
            if x in self._offsets:
                self._addresses[x] = self._variable("ptr", code.at("%memory", self._offsets[x]))
            elif isinstance(x, Slot):
                self._addresses[x] = code.reserved(f"[{x.size + 8} x double]")
        for tape in self.tapes.values():
            code.store("i64", "0", tape.top)
            self._look_up(tape)
        self._fuel = self._variable("i64", str(BETWEEN_POLLS))

    def _variable(self, kind: str, first: str) -> str:
        address = self._code.reserved(kind)
        self._code.store(kind, first, address)
        return address

    def _fail_if(self, condition: str, failure: Failure) -> None:
        status = failure.status
        if status is None:
            if not any(x is failure.detail for x in self.details):
                self.details.append(failure.detail)
            status = _FIRST_FAILURE + [x is failure.detail for x in self.details].index(True)
        self._entry.stop_if(self._seldom(condition), status)

    def _seldom(self, condition: str) -> str:
        return self._code.call("i1", "llvm.expect.i1", ("i1", condition), ("i1", "false"))

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            match step:
                case Node(detail=Tape() as tape):
                    self._on_tape(step, tape)
                case Node():
                    self._numbers.write(step)
                case Read(result, place):
                    load = f"load {kind_of(result)}, {self._access(place)}"
                    self._numbers.define(result, self._code.let(load))
                case Write():
                    self._write(step)
                case Swap():
                    self._swap(step)
                case Segment():
                    self._segment(step)
                case Rounds():
                    self._rounds(step)
                case Choice():
                    self._choice(step)

    # Memory

    def _address(self, storage: Storage, offset: Value | None) -> str:
        code = self._code
        if isinstance(storage, Field):
            start = code.at(code.load("ptr", self.tapes[storage.tape].frame), storage.offset)
        elif storage in self._offsets:
            start = code.load("ptr", self._addresses[storage])
        else:
            start = self._addresses[storage]
        if offset is None:
            return start
        index = self._numbers.integer(offset)
        return code.let(f"getelementptr inbounds double, ptr {start}, i64 {index}")

    def _access(self, place: Place) -> str:
        family = 2 * self._families[place.storage] + 2
        return f"ptr {self._address(place.storage, place.offset)}, align 1, !tbaa !{family}"

    def _write(self, step: Write) -> None:
        code, storage, access = self._code, step.place.storage, self._access(step.place)
        kind = kind_of(storage) if isinstance(storage, Field) else "double"
        number = self._numbers.of_kind(kind, step.value)
        if step.adds:
            number = code.let(f"fadd double {code.let(f'load double, {access}')}, {number}")
        code.do(f"store {kind} {number}, {access}")

    def _swap(self, step: Swap) -> None:
        """A slot on the stack has no pointer, so its entries move."""
        code, is_large = self._code, step.one in self._offsets
        kind = "ptr" if is_large else "double"
        for k in range(1 if is_large else step.one.size):
            places = [code.at(self._addresses[slot], k) for slot in step]
            for place, x in zip(places[::-1], [code.load(kind, x) for x in places], strict=True):
                code.store(kind, x, place)

    def _segment(self, step: Segment) -> None:
        code, plan, numbers = self._code, self._plans[id(step)], self._numbers
        writer = StepWriter(self._module, plan.scalars, plan.memory)
        for (storage, offset, shift), buffer in plan.buffers.items():
            writer.known[buffer] = code.at(self._address(storage, offset), shift)
        writer.known.update((place, numbers.float(x)) for place, x in plan.given.items())
        writer.run(plan.steps)
        numbers.known.update(zip(step.numbers, map(writer.number, plan.numbers), strict=True))

    # Tapes

    def _look_up(self, tape: _TapeVariables) -> None:
        code = self._code
        for k, kind, variable in ((1, "ptr", tape.start), (2, "i64", tape.room)):
            code.store(kind, code.load(kind, code.at(self._table, 2 * tape.number + k)), variable)

    def _make_room(self, tape: _TapeVariables, more: object) -> None:
        code = self._code
        needed = code.let(f"add nsw i64 {code.load('i64', tape.top)}, {more}")
        is_full = code.let(f"icmp sgt i64 {needed}, {code.load('i64', tape.room)}")
        with code.only_if(self._seldom(is_full)):
            grown = code.let(f"call i1 @grow(ptr {self._table}, i64 {tape.number}, i64 {needed})")
            self._entry.stop_if(code.let(f"xor i1 {grown}, true"), _OUT_OF_MEMORY)
            self._look_up(tape)

    def _on_tape(self, node: Node, tape: Tape) -> None:
        code, variables = self._code, self.tapes[tape]
        if node.op is ir.RESET:
            code.store("i64", self._numbers.integer(node.operands[0]), variables.top)
            return
        top = code.load("i64", variables.top)
        if node.op is ir.TOP:
            self._numbers.define(node.result, top)
            return
        is_push = node.op is ir.PUSH
        if is_push and tape not in self._reserved:
            self._make_room(variables, tape.frame)
        moved = code.let(f"add nsw i64 {top}, {tape.frame if is_push else -tape.frame}")
        code.store("i64", moved, variables.top)
        start, offset = code.load("ptr", variables.start), top if is_push else moved
        frame = code.let(f"getelementptr inbounds double, ptr {start}, i64 {offset}")
        code.store("ptr", frame, variables.frame)

    # Control flow

    def _set(
        self, variables: Sequence[str], like: Sequence[Value], values: Sequence[Value]
    ) -> None:
        for variable, kind, x in zip(variables, map(kind_of, like), values, strict=True):
            self._code.store(kind, self._numbers.of_kind(kind, x), variable)

    def _get(self, variables: Sequence[str], values: Sequence[Value]) -> None:
        for variable, x in zip(variables, values, strict=True):
            self._numbers.define(x, self._code.load(kind_of(x), variable))

    def _choice(self, step: Choice) -> None:
        code = self._code
        variables, name = [code.reserved(kind_of(x)) for x in step.results], code.new_label()
        code.do(f"br i1 {self._numbers.truth(step.condition)}, label %{name}.0, label %{name}.1")
        for k, side in enumerate(step.sides):
            code.label(f"{name}.{k}")
            self._steps(side.steps)
            self._set(variables, step.results, side.results)
            code.do(f"br label %{name}")
        code.label(name)
        self._get(variables, step.results)

    def _rounds(self, step: Rounds) -> None:
        code, body, most = self._code, step.body, self._numbers.integer(step.most)
        variables = [code.reserved(kind_of(x)) for x in body.parameters]
        self._set(variables, body.parameters, [ir.constant(0), *step.firsts])
        reserved = [x for x in _pushed(body.steps) if step.most.high * x.frame <= _MOST_RESERVED]
        for tape in reserved:
            count = code.call("i64", "llvm.smax.i64", ("i64", most), ("i64", 0))
            self._make_room(self.tapes[tape], code.let(f"mul nsw i64 {count}, {tape.frame}"))
        around, self._reserved = self._reserved, set(reserved)
        own_work, is_long = int(1 + work(body.steps, 0)), work([step], math.inf) > BETWEEN_POLLS

        name = code.new_label()
        code.do(f"br i1 {code.let(f'icmp sgt i64 {most}, 0')}, label %{name}, label %{name}.end")
        code.label(name)
        self._get(variables, body.parameters)
        self._steps(body.steps)
        if is_long:
            self._poll_after(own_work)
        code.do(
            f"br i1 {self._next_round(body, variables, most)}, label %{name}, label %{name}.end"
        )
        code.label(f"{name}.end")

        self._reserved = around
        self._get(variables, step.results)
        if not is_long:
            self._spend(code.let(f"mul i64 {self._numbers.integer(step.results[0])}, {own_work}"))

    def _next_round(self, body: Body, variables: list[str], most: str) -> str:
        """Move on to the next state, and return whether there is another round."""
        code, (counter, *state), (goes_on, *nexts) = self._code, body.parameters, body.results
        self._set(variables[1:], state, nexts)
        done = code.let(f"add nuw nsw i64 {self._numbers.integer(counter)}, 1")
        code.store("i64", done, variables[0])
        is_left = code.let(f"icmp slt i64 {done}, {most}")
        return code.let(f"and i1 {is_left}, {self._numbers.truth(goes_on)}")

    def _spend(self, operations: object) -> str:
        code = self._code
        left = code.let(f"sub i64 {code.load('i64', self._fuel)}, {operations}")
        code.store("i64", left, self._fuel)
        return left

    def _poll_after(self, operations: int) -> None:
        code = self._code
        with code.only_if(self._seldom(code.let(f"icmp slt i64 {self._spend(operations)}, 0"))):
            self._entry.answer_signals()
            code.store("i64", str(BETWEEN_POLLS), self._fuel)
