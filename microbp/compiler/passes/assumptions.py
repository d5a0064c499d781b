"""Replace a graph's assumptions by one more output, which is 0 only if they all hold.

A failed guard asks for a new trace, but a failed assumption asks for the plain function. As an
output it needs no branch, so examples can still share a vector.
"""

from dataclasses import replace

from microbp.compiler.ir import graph
from microbp.compiler.ir.graph import Form, Graph, Instruction
from microbp.engine import table
from microbp.ops import shape as moves

_ADD, _TOTAL = Form(table.add, ()), Form(moves.total, (), (0,))


# For each op, how many of its first operands are finite wherever its result is.
_SPREADS_NAN = {table.add: 2, table.subtract: 2, table.multiply: 2, table.divide: 1}
_SPREADS_NAN |= dict.fromkeys([table.negative, table.sqrt, table.log, table.sin, table.cos], 1)


def _without_implied(program: Graph) -> Graph:
    """Drop the assumption that a number is finite, where a later one could not hold otherwise."""
    instructions, order = program.instructions, []
    finite: set[int] = set()
    for place in reversed(range(program.inputs, len(instructions))):
        form, operands = instructions[place]
        if form.detail is graph.ASSUMED and operands[0] >= 0:
            test, sides = instructions[operands[0]]
            if test.op is table.subtract and sides[0] == sides[1]:  # x − x is 0 if x is finite
                if sides[0] in finite:
                    continue
                finite.add(sides[0])
        elif place in finite:
            finite.update(operands[: _SPREADS_NAN.get(form.op, 0)])
        order.append(place)
    inputs = range(program.inputs)
    needed = graph.extract(instructions, program.constants, inputs, program.outputs, order[::-1])
    return replace(needed, buffers=program.buffers)


def flag_assumptions(program: Graph) -> Graph | None:
    """The graph with that last output, or None if it assumes nothing."""
    forms = list(program.forms())
    may_not_end = any(form.op is graph.REGION for form in forms)  # once an assumption has failed
    if may_not_end or not any(form.detail is graph.ASSUMED for form in forms):
        return None
    program = _without_implied(program)
    instructions: list[Instruction] = program.instructions[: program.inputs]
    moved: dict[int, int] = {}
    flag: int | None = None

    def append(form: Form, *operands: int) -> int:
        instructions.append((form, operands))
        return len(instructions) - 1

    def add_to_flag(x: int) -> None:
        nonlocal flag
        flag = x if flag is None else append(_ADD, flag, x)

    pending = None  # a loop's flags, which wait for its other results to be picked
    for place in range(program.inputs, len(program.instructions)):
        form, operands = program.instructions[place]
        operands = tuple(map(moved.get, operands, operands))
        if pending is not None and form.op is not graph.PICK:
            add_to_flag(append(_TOTAL, pending))
            pending = None
        if form.detail is graph.ASSUMED:
            add_to_flag(operands[0])
        elif form.op is graph.LOOP and (body := flag_assumptions(form.detail.body)):
            moved[place] = append(Form(graph.LOOP, (), form.detail._replace(body=body)), *operands)
            each_round = Form(graph.PICK, (form.detail.rounds,), len(body.outputs) - 1)
            pending = append(each_round, moved[place])
        else:
            moved[place] = append(form, *operands)
    if pending is not None:
        add_to_flag(append(_TOTAL, pending))
    if flag is None:  # they are all in branches, where they remain guards
        return None
    outputs = [*map(moved.get, program.outputs, program.outputs), flag]
    buffers = program.buffers._replace(outputs=[*program.buffers.outputs, 1])
    return replace(program, instructions=instructions, outputs=outputs, buffers=buffers)
