"""Put a program's instructions in running order, with a last instruction for each output.

Under `rows`, what depends on no example comes first, and is computed once on single floats. The
rest runs on vectors, with one example in each lane. There the terms of matrix products and of the
sum over rows are multiplied and added in one step, as BLAS does. No other arithmetic is fused.
"""

from typing import NamedTuple

from microbp.compiler.ir.program import Program, behind
from microbp.compiler.ir.scalar import ADD_TERM, FUSED, Instruction
from microbp.engine import table
from microbp.engine.op import Op


def _instruction(name: str) -> Op:
    return Op(name, NotImplementedError)


# These keep a running sum in their own place in memory, and add what the op on the right gives.
SUMS = {_instruction(f"sum_{op.name}"): op for op in (table.copy, *FUSED)}
_SUM_OF = {op: running for running, op in SUMS.items()}


class Schedule(NamedTuple):
    """Instructions and outputs still name places in the program, to which sinks are appended."""

    instructions: list[Instruction]
    varying: list[bool]  # for each place, whether it is a vector
    outputs: list[int]
    order: list[int]  # the places that are needed


def schedule(program: Program) -> Schedule:
    layout = program.buffers
    instructions = list(program.instructions)
    varying = [False] * len(instructions)

    def product_at(x: int) -> bool:
        return x >= 0 and varying[x] and instructions[x][0] in FUSED

    if layout.per_row:
        varying[sum(layout.shared) : layout.inputs] = [True] * sum(layout.per_row)
        for place in range(layout.inputs, len(instructions)):
            op, operands = instructions[place]
            varying[place] = any(x >= 0 and varying[x] for x in operands)
            if op is ADD_TERM and product_at(operands[1]):
                times, factors = instructions[operands[1]]
                instructions[place] = (FUSED[times], (*factors, operands[0]))

    turns: list[float] = list(range(len(instructions)))
    summed = bool(layout.per_row) and not layout.stacked
    sinks = {}
    for x in dict.fromkeys(program.outputs):
        if summed:
            op, operands = instructions[x] if product_at(x) else (table.copy, (x,))
            instructions.append((_SUM_OF[op], operands))
        elif x < 0 or (layout.stacked and not varying[x]):
            instructions.append((table.copy, (x,)))
        else:
            continue
        sinks[x] = len(varying)
        # A sum comes right after its term, which is then still in a register.
        turns.append(x + 0.5 if x >= layout.inputs and varying[x] else len(turns))
        varying.append(bool(layout.per_row))

    outputs = [sinks.get(x, x) for x in program.outputs]
    needed = behind(instructions, {*outputs, *program.guards})
    rest = (place for place in range(layout.inputs, len(instructions)) if place in needed)
    order = [*range(layout.inputs), *sorted(rest, key=lambda x: (varying[x], turns[x]))]
    return Schedule(instructions, varying, outputs, order)
