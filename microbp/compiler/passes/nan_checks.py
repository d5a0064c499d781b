"""Let a graph use plain products in the chain rule, by checking for the NaN that they can give.

Where no check finds one, the zero rule would have changed nothing. A check stands at each output,
and before whatever could swallow a NaN, such as a condition or a call to Python.
"""

import math
from dataclasses import replace

from microbp.compiler.ir import graph
from microbp.compiler.ir.graph import Form, Graph, Instruction
from microbp.compiler.passes import elimination
from microbp.engine import table
from microbp.engine.op import chain
from microbp.ops import matmul as products
from microbp.ops import shape as moves

CHAINS = (chain, products.chain_matmul)
_CHECK = Form(graph.CHECK, ())
# A NaN that these read reaches their result, or was picked out with good reason.
_PASSING = {op for op in vars(table).values() if getattr(op, "partials", None)}
_PASSING -= {table.power, table.hypot}


def swallows(form: Form) -> bool:
    if form.op is graph.CALL:
        return form.detail.op is not moves.cumsum and form.detail.op not in elimination.WRITTEN_OUT
    return form.op is graph.GUARD or (form.op.elementwise and form.op not in _PASSING)


def insert_nan_checks(program: Graph, tainted: set[int] | None = None) -> Graph:
    """The graph with its checks. For a loop's body, `tainted` has the inputs that may need one."""
    is_whole, tainted = tainted is None, set(tainted or ())
    instructions: list[Instruction] = program.instructions[: program.inputs]
    moved, outputs = {x: x for x in range(program.inputs)}, set(program.outputs)

    def check(values: tuple[int, ...] | list[int]) -> None:
        for x in tainted.intersection(values):
            instructions.append((_CHECK, (moved[x],)))
            tainted.remove(x)

    for place, (form, operands) in enumerate(program.instructions):
        if place < program.inputs:
            continue
        if swallows(form) or (form.op is table.where and operands[0] in tainted):
            check(operands)
        elif form.op in (graph.SPREAD, graph.SCATTER) and is_whole and place in outputs:
            entries = sum(math.prod(program.shape(x)) for x in tainted.intersection(operands))
            if 2 * entries < math.prod(form.shape):  # the zeros need not be read
                check(operands)
        suspect = form.op in CHAINS or not tainted.isdisjoint(operands)
        if form.op is graph.LOOP:
            loop = form.detail
            suspect = suspect or any(inner.op in CHAINS for inner in loop.body.forms())
            inputs = {i for i, x in enumerate(operands) if x in tainted or i < loop.states}
            if suspect:
                form = Form(
                    graph.LOOP, (), loop._replace(body=insert_nan_checks(loop.body, inputs))
                )
        if suspect:
            tainted.add(place)
        moved[place] = len(instructions)
        instructions.append((form, tuple(map(moved.get, operands, operands))))
    if is_whole:
        check(program.outputs)
    results = list(map(moved.get, program.outputs, program.outputs))
    return replace(program, instructions=instructions, outputs=results)
