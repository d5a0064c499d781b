"""The compiler's side of `bp.scan`: cut a step out of the trace, and make it a loop's body."""

from collections.abc import Sequence
from dataclasses import replace

from microbp.compiler.ir import graph
from microbp.compiler.ir.graph import Form, Graph, Loop
from microbp.compiler.trace import indexing
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.op import Number, Operand


class Scans:
    """A `transforms.scan_rule.Tracer`, which records on this recorder."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def traced(self, x: Number) -> Traced:
        if isinstance(x, Operand) and not isinstance(x, Traced):
            raise TypeError(f"a compiled scan cannot take a {type(x).__name__}")
        return traced(x, self._recorder)

    def placeholder(self, first: Number) -> Traced:
        x = self.traced(first)
        return Traced(self._recorder, self._recorder.placeholder(x.place), x.shape, x.dtype)

    def varying(self, inputs: Sequence[Traced], numbers: Sequence[Number]) -> list[bool]:
        places = [x.place if isinstance(x, Traced) else -1 for x in numbers]
        inside = set(self._between([x.place for x in inputs], places))
        inside.update(x.place for x in inputs)
        return [place in inside for place in places]

    def _between(self, inputs: Sequence[int], outputs: Sequence[int]) -> list[int]:
        """The instructions that depend on the inputs, and on which the outputs depend."""
        instructions = self._recorder.instructions
        lowest = min(inputs, default=len(instructions))
        behind, waiting = set(), list(outputs)
        while waiting:
            if (x := waiting.pop()) >= lowest and x not in behind:
                behind.add(x)
                waiting += instructions[x][1]
        inside, found = set(inputs), []
        for x in sorted(behind):
            if not inside.isdisjoint(instructions[x][1]):
                inside.add(x)
                found.append(x)
        return found

    def abandon(self, inputs: Sequence[Traced]) -> None:
        recorder = self._recorder
        recorder.cut_out.update(self._between([x.place for x in inputs], recorder.kept))

    def loop(
        self,
        inputs: Sequence[Traced],
        outputs: Sequence[Number],
        firsts: Sequence[Number],
        sequences: Sequence[Number],
        rounds: int,
    ) -> list[Traced]:
        recorder = self._recorder
        bound, results = [x.place for x in inputs], list(map(self.traced, outputs))
        places = [x.place for x in results]
        guards = [x for x in recorder.kept if x not in recorder.cut_out]
        order = recorder.in_order(self._between(bound, places + guards))
        used = [x for place in order for x in recorder.instructions[place][1]] + places
        free = sorted({x for x in used if x >= 0}.difference(bound, order))
        body = graph.extract(
            recorder.instructions,
            recorder.constants,
            bound + free,
            places,
            order,
            recorder.cut_out,
        )
        recorder.cut_out.update(order)
        operands = [*map(self.traced, [*firsts, *sequences])]
        operands += [Traced(recorder, x, recorder.shape(x)) for x in free]
        return indexing.looped(Loop(body, rounds, len(firsts), len(sequences)), operands, recorder)


def pruned(program: Graph) -> Graph:
    """The graph without the states, sequences and results of loops that nothing uses."""
    if not any(form.op is graph.LOOP for form, _ in program.instructions):
        return program
    instructions, live = list(program.instructions), set(program.outputs)
    picks: dict[int, list[int]] = {}
    for place in range(len(instructions) - 1, -1, -1):
        form, operands = instructions[place]
        if place not in live and not form.kept:
            continue
        if form.op is graph.PICK:
            picks.setdefault(operands[0], []).append(place)
        elif form.op is graph.LOOP:
            users = picks.get(place, [])
            loop, inputs, results = _cut(form.detail, {instructions[k][0].detail for k in users})
            operands = tuple(operands[i] for i in inputs)
            instructions[place] = Form(graph.LOOP, (), loop), operands
            for k in users:
                pick = instructions[k][0]
                instructions[k] = Form(graph.PICK, pick.shape, results.index(pick.detail)), (place,)
        live.update(operands)
    found = _extracted(replace(program, instructions=instructions), range(program.inputs))
    return replace(found, buffers=program.buffers)


def _extracted(program: Graph, inputs: Sequence[int]) -> Graph:
    order = range(program.inputs, len(program.instructions))
    return graph.extract(program.instructions, program.constants, inputs, program.outputs, order)


def _cut(loop: Loop, wanted: set[int]) -> tuple[Loop, list[int], list[int]]:
    """A loop that gives at least the wanted results, and which inputs and results it has kept."""
    while True:
        results = sorted(wanted)
        body = replace(loop.body, outputs=[loop.body.outputs[i] for i in results])
        body = pruned(_extracted(body, range(body.inputs)))
        read = {x for _, operands in body.instructions for x in operands}.union(body.outputs)
        states = read.intersection(range(loop.states))
        if states <= wanted:
            break
        wanted = wanted | states
    inputs = [i for i in range(body.inputs) if (i in wanted if i < loop.states else i in read)]
    count = sum(i < loop.states for i in inputs)
    sequences = sum(i < loop.states + loop.sequences for i in inputs) - count
    return Loop(_extracted(body, inputs), loop.rounds, count, sequences), inputs, results
