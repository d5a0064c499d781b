"""The IR of a whole graph: an entry that Python calls, which runs the steps in their order."""

import math
from collections import ChainMap
from typing import Any

import numpy as np

from microbp.compiler.backends.kernel import Run
from microbp.compiler.backends.llvm import jit
from microbp.compiler.backends.llvm.arrays import callbacks, sharing
from microbp.compiler.backends.llvm.arrays.fusion import Sources, fused
from microbp.compiler.backends.llvm.arrays.memory import MemoryPlan
from microbp.compiler.backends.llvm.arrays.nests import NestWriter
from microbp.compiler.backends.llvm.arrays.steps import (
    Buffer,
    Callback,
    Guard,
    KernelStep,
    Nest,
    Put,
    Rounds,
    Source,
)
from microbp.compiler.backends.llvm.arrays.translation import Translation
from microbp.compiler.backends.llvm.arrays.values import Block
from microbp.compiler.backends.llvm.calling import BETWEEN_POLLS, EntryPoint
from microbp.compiler.backends.llvm.forms import form_of
from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.scalar import ADD_TERM, FUSED, ScalarBuilder
from microbp.compiler.ir.status import GUARD_FAILED
from microbp.compiler.passes.nan_checks import insert_nan_checks
from microbp.engine import table
from microbp.engine.op import chain

WORTH_RELEASING = 20_000  # entries computed; other threads cannot use a shorter time
_WORTH_OPTIMISING = 25_000  # lines of IR; more would keep LLVM busy for over a second


def build(program: Graph, nan_safe: bool, threads: int) -> Run:
    program = program if nan_safe else insert_nan_checks(program)
    block = Block(ScalarBuilder(0))
    inputs, outputs = (
        [
            Buffer(math.prod(shape), is_working=False).whole(shape)
            for shape in map(program.shape, side)
        ]
        for side in (range(program.inputs), program.outputs)
    )
    Translation(block, nan_safe).run(program, inputs, outputs)
    sources, lanes = Sources(block.scalars), jit.host_lanes()
    memory = MemoryPlan(sources, lanes)
    steps = fused(block.steps, sources)
    memory.borrow_outputs(steps, outputs)
    steps = memory.arranged(steps)
    memory.allocate(steps)
    entry = EntryPoint(memory.memory, releases=_work(steps) >= WORTH_RELEASING)
    module = Module(entry, lanes, nan_safe, threads)
    writer = StepWriter(module, block.scalars, memory)
    writer.known |= {view.buffer: entry.data(k) for k, view in enumerate(inputs + outputs)}
    writer.known |= {buffer: writer.known[x] for buffer, x in memory.aliases.items()}
    entry.begin()
    writer.run(steps)
    entry.end()
    text = entry.module(module.functions())
    return jit.load(text, module.kept, optimise=text.count("\n") <= _WORTH_OPTIMISING)


def _work(steps: list[KernelStep]) -> int:
    total = 0
    for step in steps:
        if isinstance(step, Rounds):
            total += step.rounds * (_work(step.body) + 10 * len(step.carried))
        total += math.prod(step.shape) if isinstance(step, Nest) else len(step.numbers)
    return total


def _call(name: str, arguments: list[tuple[str, str]]) -> str:
    return f"call void {name}({', '.join(f'{kind} {x}' for kind, x in arguments)})"


class Module:
    """An entry point, and the functions that it calls."""

    def __init__(self, entry: EntryPoint, lanes: int, nan_safe: bool, threads: int) -> None:
        self.entry, self.lanes, self.nan_safe, self.threads = entry, lanes, nan_safe, threads
        self.kept: list[Any] = []  # objects whose addresses are in the code
        self._names: dict[str, str] = {}  # by the function's text

    def named(self, function: str) -> str:
        return self._names.setdefault(function, f"@nest{len(self._names)}")

    def functions(self) -> list[str]:
        return [text.replace("@NAME", name) for text, name in self._names.items()]


class StepWriter:
    """Writes steps into the entry point. The addresses of outside buffers must be `known`."""

    def __init__(self, module: Module, scalars: ScalarBuilder, memory: MemoryPlan) -> None:
        self._module, self._scalars, self._memory = module, scalars, memory
        self._entry, self._code = module.entry, module.entry.code
        # What has been computed, by the scalars's value or by buffer. A loop's body has its own.
        self.known: ChainMap[Any, Any] = ChainMap()

    def run(self, steps: list[KernelStep]) -> None:
        for step in steps:
            self._compute(step.numbers)
            if isinstance(step, Nest):
                self._nest(step)
            elif isinstance(step, Put):
                self._put(step)
            elif isinstance(step, Guard):
                holds = self.number(step.numbers[0]).truth
                self._entry.stop_if(
                    self._code.let(f"xor i1 {holds}, {int(step.truth)}"), step.status
                )
            elif isinstance(step, Callback):
                self._module.kept.append(receiver := callbacks.receiver(step))
                addresses = [self._address(view.buffer) for view in step.views + step.filled]
                self._entry.stop_if(self._entry.call_back(receiver, addresses), GUARD_FAILED)
            elif isinstance(step, Rounds):
                self._rounds(step)

    def number(self, x: int) -> Register:
        if x < 0:
            return Register(self._code, self._code.constant(self._scalars.constants[~x]))
        register: Register = self.known[x]
        return register

    def _instruction(self, x: int) -> tuple[Any, tuple[int, ...]]:
        """A term of a matrix product is multiplied and added in one step, as BLAS does."""
        op, operands = self._scalars.instructions[x]
        if op is ADD_TERM and operands[1] >= 0:
            times, factors = self._instruction(operands[1])
            if times in FUSED:
                return FUSED[times], (*factors, operands[0])
        return table.multiply if op is chain and not self._module.nan_safe else op, operands

    def _compute(self, numbers: list[int]) -> None:
        """Write the instructions that these numbers still need, in the order of the scalars."""
        code, known, needed, waiting = self._code, self.known, {}, list(numbers)
        while waiting:
            if (x := waiting.pop()) >= 0 and x not in needed and x not in known:
                needed[x] = self._instruction(x)
                waiting += needed[x][1]
        for x, (op, operands) in sorted(needed.items()):
            if x in known:  # an address has needed it meanwhile
                continue
            if isinstance(op, Source):
                assert op.view is not None
                address = code.at(self._address(op.view.buffer), op.view.stored().offset)  # type: ignore[union-attr]
                known[x] = Register(code, code.load("double", address))
            else:
                known[x] = form_of(op)(*map(self.number, operands))  # type: ignore[misc]

    def _address(self, buffer: Buffer) -> str:
        code, known = self._code, self.known
        if buffer in known:
            return str(known[buffer])
        if buffer.data is not None:
            self._module.kept.append(buffer.data)
            return f"inttoptr (i64 {buffer.data.ctypes.data} to ptr)"
        if buffer.origin is None:
            return code.at("%memory", self._memory.offsets[buffer])
        parent, index, step, start = buffer.origin
        if ("whole", index) not in known:
            self._compute([index])
            known["whole", index] = code.let(f"fptosi double {self.number(index).number} to i64")
        i = known["whole", index]
        address = code.at(code.at(self._address(parent), start), code.let(f"mul i64 {i}, {step}"))
        for first, other in buffer.later:
            reached = code.let(f"icmp sge i64 {i}, {first}")
            address = code.let(f"select i1 {reached}, ptr {self._address(other)}, ptr {address}")
        known[buffer] = address
        return address

    def _nest(self, nest: Nest) -> None:
        declared = self._entry.declared
        writer = NestWriter(
            nest, self._module.lanes, self._scalars.constants, self._module.nan_safe, declared
        )
        code, name = self._code, self._module.named(writer.text)
        arguments = [("ptr", self._address(buffer)) for buffer in writer.buffers]
        arguments += [("double", self.number(x).number) for x in writer.numbers]
        if not nest.is_chunked:
            code.do(_call(name, arguments))
        elif self._module.threads == 1:
            with code.counting(nest.shape[0]) as chunk:
                code.do(_call(name, [*arguments, ("i64", chunk)]))
        else:
            listed = code.reserved(f"[{len(arguments)} x i64]")
            one = Function("internal void @NAME(ptr %listed, i64 %chunk)", 1, declared)
            loaded = []
            for k, (kind, x) in enumerate(arguments):
                code.store(kind, x, code.at(listed, k))
                loaded.append((kind, one.load(kind, one.at("%listed", k))))
            one.do(_call(name, [*loaded, ("i64", "%chunk")]))
            one.do("ret void")
            self._module.kept.append(runner := sharing.runner(nest.shape[0], self._module.threads))
            self._entry.call_back(runner, [self._module.named(one.text()), listed])

    def _put(self, step: Put) -> None:
        code, (view,) = self._code, step.filled
        base = self._address(view.buffer)
        positions = np.ravel(view.stored().positions()).tolist()  # type: ignore[union-attr]
        for x, position in zip(step.numbers, positions, strict=True):
            address, number = code.at(base, position), self.number(x)
            if step.adds:
                number = Register(code, code.load("double", address)) + number
            code.store("double", number.number, address)

    def _rounds(self, step: Rounds) -> None:
        code, outer = self._code, self.known
        kinds = ["double"] * len(step.carried) + ["ptr"] * (2 * len(step.swapped))
        firsts = [self.number(first).number for first, *_ in step.carried]
        firsts += [self._address(buffer) for buffers in step.swapped for buffer in buffers[:2]]
        self.known = known = outer.new_child()
        with code.carrying(step.rounds, 1, kinds, firsts) as (i, carried):
            known["whole", step.counter], names = i, iter(carried)
            known |= {now: Register(code, next(names)) for _, now, _, _ in step.carried}
            known |= {buffer: next(names) for buffers in step.swapped for buffer in buffers[2:]}
            if _work([step]) > BETWEEN_POLLS:
                often = max(BETWEEN_POLLS * step.rounds // _work([step]), 1).bit_length() - 1
                low_bits = code.let(f"and i64 {i}, {2**often - 1}")
                with code.only_if(code.let(f"icmp eq i64 {low_bits}, 0")):
                    self._entry.answer_signals()
            self.run(step.body)
            nexts = [after for _, _, after, _ in step.carried]
            self._compute(nexts)
            carried[:] = [self.number(x).number for x in nexts]
            carried += [known[buffer] for *_, now, after in step.swapped for buffer in (after, now)]
        self.known = outer
        outer |= {last: Register(code, x) for (*_, last), x in zip(step.carried, carried)}  # noqa: B905
