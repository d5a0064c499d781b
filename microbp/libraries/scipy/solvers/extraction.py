"""Extract a straight-line program from the graph that one call of a callback has left."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays import pytree as trees
from microbp.engine import table
from microbp.engine.node import Node, next_number
from microbp.engine.op import Number, Op, Operand, Rule
from microbp.libraries.scipy.operands import is_tracked, joined
from microbp.libraries.scipy.solvers.program import Instruction, Program, as_key, literal, piece
from microbp.libraries.scipy.solvers.tracer import Trace, Tracer, is_own
from microbp.ops import elementwise as rows
from microbp.ops import reductions
from microbp.ops import shape as moves
from microbp.ops.shape import shape_of
from microbp.ops.steps import parents, seen_of, step_of

# For each op that jumps or bends, something that is constant on each smooth piece. None: itself.
JUMPS: dict[Op, Rule | None] = {
    **dict.fromkeys([table.sign, rows.floor, rows.ceil, rows.trunc, rows.rint, rows.floor_divide]),
    **dict.fromkeys([rows.heaviside, table.arctan2], lambda x, y: x > 0),
    **dict.fromkeys([rows.remainder, rows.fmod], lambda x, y: np.floor(table.divide(x, y))),
    rows.copysign: lambda x, y: table.sign(x) + 3 * table.sign(y),
}
BENDS: dict[Op, Rule] = {
    **dict.fromkeys([table.absolute, table.relu], lambda x: x > 0),
    **dict.fromkeys([table.maximum, table.minimum], table.greater),
    **dict.fromkeys([reductions.largest, reductions.smallest], lambda x: np.argsort(joined([x]))),
}
_MARKED_BY_FIRST = (rows.heaviside, table.arctan2, reductions.largest, reductions.smallest)
_CHEAP = (moves.reshape, moves.transpose, moves.broadcast, moves.take, moves.scatter)
_CHEAP += (moves.stack, moves.concatenate)  # type: ignore[assignment]


class _Marks(NamedTuple):
    """A value of the program whose entries change where the function may jump, or only bend."""

    place: int
    size: int
    is_bend: bool = False


class MarkName(NamedTuple):
    formula: int
    occurrence: int
    entry: int
    is_bend: bool


class Decision(NamedTuple):
    """An answer with no gradient, such as a comparison's or a lookup's, and the nodes behind it."""

    answer: Number
    nodes: list[Node]


class Path(NamedTuple):
    program: Program
    fixed: Number
    mark_names: tuple[MarkName, ...]  # one for each entry of the marks; the same on every path
    identity: Any  # equal where two calls did the same with the same numbers
    answers: dict[Hashable, Hashable]  # without tracers: those that move with tracked numbers
    given: Any = None  # what the callback was handed


class Parameters:
    """The tracked nodes that a callback reads from outside, each with its place in theta."""

    def __init__(self, are_inputs: bool = False) -> None:
        """If they `are_inputs`, they are the transform's own, and so independent of one another."""
        self.are_inputs = are_inputs
        self.oldest = next_number()  # the callback made the nodes from this one on
        self.nodes: list[Node] = []
        self.starts: dict[int, int] = {}  # by name
        self.size = 0
        self.is_closed = False
        self.names: dict[Hashable, int] = {}  # the same name for the same computation

    def start_of(self, name: int, node: Node) -> int | None:
        """None for a node that is first met after the solution has been found without it."""
        if name not in self.starts and not self.is_closed:
            self.starts[name] = self.size
            self.nodes.append(node)
            self.size += math.prod(node.shape)
        return self.starts.get(name)


def _fewest_inputs(node: Node, depth: int = 8) -> tuple[set[Node], set[Node]]:
    """The fewest tracked numbers that give this node cheaply, and the nodes on the way to it.

    Each number costs a set of sensitivity equations, and `rate * matrix` is really only one.
    """
    step = step_of(node)
    # A copy may be a transform's input, behind which that transform does not look.
    if depth and step and step.op is not table.copy and (step.op.elementwise or step.op in _CHEAP):
        inputs, between = set(), {node}
        for parent in filter(is_tracked, set(parents(node))):
            found = _fewest_inputs(parent, depth - 1)
            inputs |= found[0]
            between |= found[1]
        if sum(math.prod(x.shape) for x in inputs) < math.prod(node.shape) + (depth < 8):
            return inputs, between
    return {node}, set()


class Extractor:
    """Without a trace, the variables are ordinary nodes, and the program holds at one point."""

    def __init__(self, parameters: Parameters, variables: Sequence[Any], trace: Trace | None):
        self._parameters, self._variables, self._trace = parameters, variables, trace
        self._table = parameters.names if trace else {}
        self._names: dict[int, tuple[int, Any]] = {}  # by id, with the thing to keep it alive
        self._made_of: dict[int, tuple[Any, Any]] = {}  # likewise
        # By name: what the same formula has in every call, though a rule may make its op anew.
        self._forms: dict[Any, Any] = {}
        self._places: dict[int, int] = {}  # by name
        for i, x in enumerate(variables):
            self._names[id(x)] = (-1 - i, x)
            self._places[-1 - i] = i
        self._instructions: list[Instruction] = []
        self._fixed: list[Number] = []
        self._fixed_size = 0
        self._read: list[Number] = []  # the numbers of all that is given, tracked or not
        self._entered: set[Node] = set()
        self._varying = set(range(len(variables)))  # places, as is the next
        self._moving = {len(variables), *range(1, len(variables))}  # with theta, or with a state
        self._has_marks = False
        self._marks: dict[int, _Marks] = {}  # by name

    def read(self, result: Number, decisions: Sequence[Decision] | None = None) -> Path:
        """With `decisions`, the path has marks for where the function may jump or bend."""
        self._has_marks = decisions is not None
        answers = self._follow(decisions or ())
        place = self._place(result)
        choices = self._trace.choices if self._trace else []
        guards = {self._place(x): self._place(np.asarray(value, float)) for x, value in choices}
        for x, _ in choices:
            if self._is_moving(self._place(x)):
                self._marks.setdefault(self._name(x), _Marks(self._place(x), x.size))
        marks = [mark.place for mark in self._marks.values()]
        seen: Counter[int] = Counter()
        names: tuple[MarkName, ...] = ()
        for name, (_, size, is_bend) in self._marks.items():
            form = self._forms.get(name, name) if self._trace else 0  # no names last between calls
            seen[form] += 1
            names += tuple(MarkName(form, seen[form], k, is_bend) for k in range(size))
        program = Program(self._instructions, place, list(guards.items()), marks)
        steps = [(getattr(line.op, "name", None), line.operands) for line in self._instructions]
        identity = steps, [as_key(x) for x in self._read if not isinstance(x, Operand)]
        return Path(program, joined(self._fixed), names, identity, answers)

    def _follow(self, decisions: Sequence[Decision]) -> dict[Hashable, Hashable]:
        """Mark each answer that moves with theta or the state. Those not traced are returned."""
        answers: dict[Hashable, Hashable] = {}
        for k, (answer, nodes) in enumerate(decisions):
            traced = [x for x in trees.flatten(answer)[0] if is_own(x, self._trace)]
            if (self._trace and not traced) or self._moving.isdisjoint([*map(self._place, nodes)]):
                continue
            if not self._trace:
                answers["decision", k] = as_key(answer)
            for x in traced:
                if self._place(x) not in self._moving:  # its operands went in as plain numbers
                    self._moving.add(self._place(x))
                    self._marks[self._name(x)] = _Marks(self._place(x), x.size)
        return answers

    def _parts(self, x: Any) -> tuple[Op, Sequence[Any], dict[str, Any]] | None:
        """How `x` was made, unless it is an input or a constant."""
        if is_own(x, self._trace):
            if x.op is not None:
                return x.op, x.asked_of, x.params
            return moves.frozen, [v for v in self._variables if v._value is x], {}
        value = x._value if isinstance(x, Node) else x
        if type(value) is Tracer and value.owner.is_over and value.owner is not self._trace:
            raise TypeError("a solver's callback keeps a number from one call for later use")
        if not isinstance(x, Node) or any(x is v for v in self._variables):
            return None
        if (step := step_of(x)) is None:
            return (moves.frozen, [value], {}) if is_own(value, self._trace) else None
        return step.op, step.operands, step.params

    def _after_operands(
        self, root: Any, is_done: Callable[[Any], bool], is_step: Callable[[Any], bool]
    ) -> Iterator[tuple[Any, Any]]:
        """Each thing that is not done yet, with its parts if it is a step, in working order."""
        waiting = [(root, None)]
        while waiting:
            x, parts = waiting.pop()
            if is_done(x):
                continue
            if parts is not None:
                yield x, parts
                continue
            if id(x) not in self._made_of:
                self._made_of[id(x)] = self._parts(x), x
            if (parts := self._made_of[id(x)][0]) and is_step(x):
                waiting += [(x, parts), *[(y, None) for y in reversed(parts[1])]]
            else:
                yield x, None

    def _is_new(self, x: Any) -> bool:
        return not isinstance(x, Node) or x._number >= self._parameters.oldest

    def _name(self, root: Any) -> int:
        if known := self._names.get(id(root)):
            return known[0]
        for x, parts in self._after_operands(root, lambda x: id(x) in self._names, self._is_new):
            table = self._table
            if parts:
                key = parts[0], as_key(parts[2]), *(self._names[id(y)][0] for y in parts[1])
            elif is_tracked(x) and not self._is_new(x):
                key, table = x._number, self._parameters.names
            else:
                key = ("constant", as_key(seen_of(x)))
            if key not in table:
                table[key] = next_number()
            self._names[id(x)] = (table[key], x)
            if parts:
                operands = (self._forms.get(name, name) for name in key[2:])
                form = table.setdefault((parts[0].name, *operands), next_number())
                self._forms[table[key]] = form
        return self._names[id(root)][0]

    def _is_step(self, x: Any) -> bool:
        """Whether the program computes `x`. What is the same in every call, it is given instead."""
        if not isinstance(x, Node) or is_own(x._value, self._trace) or x in self._entered:
            return True
        if not x.requires_grad or self._name(x) in self._parameters.starts:
            return False
        if self._parameters.are_inputs:
            return (step := step_of(x)) is not None and step.op is not table.copy
        if self._trace is None and self._variables:
            return self._is_new(x)
        self._entered |= _fewest_inputs(x)[1]
        return x in self._entered

    def _place(self, root: Any) -> int:
        def is_done(x: Any) -> bool:
            return self._name(x) in self._places

        for x, parts in self._after_operands(root, is_done, self._is_step):
            self._places[self._name(x)] = self._step(x, *parts) if parts else self._given(x)
        return self._places[self._name(root)]

    def _add(self, op: Callable[..., Number], operands: Sequence[int], **params: Any) -> int:
        place = len(self._variables) + 2 + len(self._instructions)
        self._instructions.append(Instruction(op, tuple(operands), params))
        for kind in self._varying, self._moving:
            if not kind.isdisjoint(operands):
                kind.add(place)
        return place

    def _is_moving(self, place: int) -> bool:
        """Whether a step in this value would lie at a point that depends on tracked numbers."""
        # Without tracers, what comes of a plain time cannot be told from a constant.
        return place in self._moving and (place in self._varying or not self._trace)

    def _step(self, x: Any, op: Op, operands: Sequence[Any], params: dict[str, Any]) -> int:
        places = [self._places[self._name(y)] for y in operands]
        if op is table.power and type(operands[1]) is float and 2 * operands[1] % 1 == 0:
            places[1] = self._add(literal, (), value=operands[1])  # a square is quicker so
        place = self._add(op, places)
        self._instructions[-1].params.update(params)
        is_discrete = op in JUMPS or op in BENDS or not (op.partials or op is moves.frozen)
        if self._has_marks and is_discrete and self._is_moving(place):
            mark = self._add(rule, places) if (rule := JUMPS.get(op, BENDS.get(op))) else place
            size = math.prod(shape_of(operands[0] if op in _MARKED_BY_FIRST else x))
            self._marks[self._name(x)] = _Marks(mark, size, op in BENDS)
        return place

    def _given(self, x: Any) -> int:
        shape, theta = shape_of(x), len(self._variables)
        self._read.append(seen_of(x))
        if is_tracked(x) and (step_of(x) or not self._is_new(x)):
            start = self._parameters.start_of(self._name(x), x)
            if start is not None:
                return self._add(piece, (theta,), start=start, shape=shape)
        self._fixed.append(seen_of(x))
        start, self._fixed_size = self._fixed_size, self._fixed_size + math.prod(shape)
        return self._add(piece, (theta + 1,), start=start, shape=shape)
