"""Cut what a side or a loop's body recorded out of the trace, as a graph of its own.

A back end differentiates that graph, so it must say what the nodes said. Each node is therefore
applied again, to the body's inputs. A number that reached a node as a constant passes a `STOP`.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from microbp.compiler.control.failures import Unstageable
from microbp.compiler.ir import control, graph
from microbp.compiler.ir.foreign import replaced
from microbp.compiler.ir.graph import Graph
from microbp.compiler.trace.dtypes import FLOAT
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops import steps
from microbp.ops.steps import Step
from microbp.transforms.several import Results


def needs_gradient(x: object) -> bool:
    return isinstance(x, Node) and x.requires_grad


def may_be_speculated(recorder: Recorder, place: int) -> bool:
    """Whether an instruction can run where its own path is not taken."""
    form, operands = recorder.instructions[place]
    if form.op in (graph.GATHER, graph.SPREAD, graph.PUT) and operands[1] >= 0:
        return False  # it relies on a guard
    return not (form.kept or form.op is graph.REGION or form.detail is control.EXACT)


class Cut:
    """The bodies of one region. They share their inputs: the `bound` ones, and then `operands`.

    Args:
        start: The place of the region's first instruction.
        oldest: The number of its first node.
        bound: The placeholders of a loop's counter and state. What depends on none of them is
            left outside the loop.
    """

    def __init__(
        self, recorder: Recorder, start: int, oldest: int, bound: Sequence[Number] = ()
    ) -> None:
        self._recorder, self._oldest = recorder, oldest
        self._bound = [steps.seen_of(x).place for x in bound]
        self._states = {x for x in bound if isinstance(x, Node)}
        self._inside = self._inside_from(start)
        self.operands: list[Number] = []
        self._inputs: dict[Hashable, Traced] = {}  # by the node or the place outside
        self._copies = {x: x for x in self._bound}
        self._varying = {steps.seen_of(x).place for x in self._states}  # with a derivative

    def _inside_from(self, start: int) -> set[int]:
        recorder, inside = self._recorder, set(self._bound)
        for place in range(start, len(recorder.instructions)):
            if (
                not self._bound
                or not may_be_speculated(recorder, place)
                or not inside.isdisjoint(recorder.instructions[place][1])
            ):
                inside.add(place)
        return inside

    def graphs(self, *bodies: tuple[Sequence[Number], Sequence[int]]) -> list[Graph]:
        """A graph for each pair of outputs and of instructions that run even if unused."""
        recorder, kept = self._recorder, len(self._recorder.kept)
        nodes = [self._nodes_inside(outputs) for outputs, _ in bodies]
        found = []
        for (outputs, guards), inner in zip(bodies, nodes, strict=True):
            copies, mark = dict(self._copies), recorder.mark()
            places = self._replayed(outputs, guards, inner, copies)
            found.append((places, range(mark.start, len(recorder.instructions))))
            recorder.leave(mark)
        assert len(recorder.kept) == kept
        inputs = self._bound + [x.place for x in self._inputs.values()]
        return [self._extracted(inputs, places, span) for places, span in found]

    def _extracted(self, inputs: list[int], outputs: list[int], span: range) -> Graph:
        instructions = self._recorder.instructions
        order = [x for x in span if instructions[x][0].op is not graph.INPUT]
        return graph.extract(instructions, self._recorder.constants, inputs, outputs, order)

    def _nodes_inside(self, outputs: Iterable[Number]) -> list[Node]:
        """Those to apply again, oldest first. The ones that they use become inputs."""
        ends = [y for y in outputs if needs_gradient(y)]
        inside, found = set(self._states), []
        for node in steps.ancestors(ends, self._oldest):
            if steps.serial_of(node) < self._oldest or node in inside or not node.requires_grad:
                continue
            place = getattr(steps.value_of(node), "place", -1)
            if place in self._inside or not inside.isdisjoint(steps.parents(node)):
                inside.add(node)
                found.append(node)
        for node in [*(x for y in found for x in steps.parents(y)), *ends]:
            if node.requires_grad and node not in inside and node not in self._inputs:
                self._capture(node)
        return found

    def _capture(self, node: Node) -> None:
        if isinstance(value := steps.seen_of(node), Results):
            raise Unstageable("a result of bp.scan or of a loop is picked inside another loop")
        x = traced(value, self._recorder)
        inner = self._input(node, node, x)
        if x.place >= 0 and x.place not in self._copies:
            self._copies[x.place] = inner.place
            self._varying.add(x.place)

    def _input(self, key: Hashable, operand: Number, x: Traced) -> Traced:
        if key not in self._inputs:
            place = self._recorder.placeholder(x.place)
            self._inputs[key] = Traced(self._recorder, place, x.shape)
            self.operands.append(operand)
        return self._inputs[key]

    def _replayed(
        self,
        outputs: Sequence[Number],
        guards: Sequence[int],
        nodes: list[Node],
        copies: dict[int, int],
    ) -> list[int]:
        """The instructions are copied first, so that the nodes find them in their old order."""
        recorder, used = self._recorder, list(guards)

        def note(x: Any) -> Any:
            if isinstance(x, Traced):
                used.append(x.place)
            return x

        made = [(node, steps.step_of(node)) for node in nodes]
        for node, step in made:
            note(steps.value_of(node))
            if step is not None:
                replaced([step.params, list(step.seen)], note)
        for y in outputs:
            note(steps.seen_of(y))
        replay = _Replay(recorder, made, copies, set(self._varying), self._place_of)
        replay.values = {x: steps.seen_of(x) for x in self._states} | self._inputs
        for place in self._behind(used, copies):
            replay.copy(place)
        replay.apply(len(made))
        return [traced(replay.value(y), recorder).place for y in outputs]

    def _behind(self, used: list[int], copies: dict[int, int]) -> list[int]:
        """The instructions inside on which these depend."""
        live: set[int] = set()
        while used:
            if (x := used.pop()) in self._inside and x not in live and x not in copies:
                live.add(x)
                used += self._recorder.instructions[x][1]
        return sorted(live)

    def _place_of(self, place: int, copies: dict[int, int]) -> int:
        if place < 0 or place in copies:
            return copies.get(place, place)
        x = Traced(self._recorder, place, self._recorder.shape(place))
        return self._input(place, x, x).place


class _Replay:
    """Records the instructions of one body again, and applies its nodes to them.

    Args:
        copies: The new place for each old one.
        varying: The old places whose numbers may have a derivative.
    """

    def __init__(
        self,
        recorder: Recorder,
        made: list[tuple[Node, Step | None]],
        copies: dict[int, int],
        varying: set[int],
        place_of: Callable[[int, dict[int, int]], int],
    ) -> None:
        self._recorder, self._made, self._copies, self._varying = recorder, made, copies, varying
        self._place_of: Callable[[int], int] = lambda place: place_of(place, copies)
        self.values: dict[Any, Any] = {}  # by node
        self._applied, self._regions = 0, {}  # the latter: how many nodes lead up to each
        latest = -1
        for k, (node, _) in enumerate(made, start=1):
            place = getattr(value := steps.value_of(node), "place", -1)
            if isinstance(value, Results) and place > latest:
                self._regions[place] = k
            latest = max(latest, place)

    def copy(self, place: int) -> None:
        recorder, copies = self._recorder, self._copies
        form, operands = recorder.instructions[place]
        if form.op is graph.LOOP:
            raise Unstageable("it calls bp.scan inside a loop or a branch")
        if form.op is graph.INPUT:
            raise Unstageable("a number from one round of a loop is used outside that round")
        if (count := self._regions.get(place)) is not None:  # lest it run twice, once for its masks
            self.apply(count)
            copies[place] = self.values[self._made[count - 1][0]].place
        else:
            copies[place] = recorder.record(form, tuple(map(self._place_of, operands)))
        if place in recorder.bounds:
            recorder.bounds[copies[place]] = recorder.bounds[place]
        if (form.op.partials or not form.op.elementwise) and not self._varying.isdisjoint(operands):
            self._varying.add(place)

    def apply(self, count: int) -> None:
        """The nodes up to this many."""
        for node, step in self._made[self._applied : count]:
            if step is None:
                self.values[node] = self._constant(steps.value_of(node))
            else:
                params = replaced(step.params, self._copied)
                self.values[node] = step.op(*map(self.value, step.operands), **params)
        self._applied = count

    def value(self, x: Number) -> Number:
        return self.values[x] if needs_gradient(x) else self._constant(steps.seen_of(x))

    def _copied(self, x: Any) -> Any:
        if not isinstance(x, Traced) or x.place < 0:
            return x
        return Traced(self._recorder, self._place_of(x.place), x.shape, x.dtype)

    def _constant(self, x: Number) -> Number:
        y = self._copied(x)
        if isinstance(x, Traced) and x.dtype is FLOAT and x.place in self._varying:
            return y.made(self._recorder.form(graph.STOP, y.shape), (y.place,))
        return y
