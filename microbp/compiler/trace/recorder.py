"""The array operations of a trace as they arrive, with repeated ones merged."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.ir import graph, interpreter
from microbp.compiler.ir.graph import Form, Graph, Instruction
from microbp.engine.op import Number, Op, quietly
from microbp.follow.journal.calls import rehearsal
from microbp.follow.state import STAGER
from microbp.ops.errors import Deferred, Traits, Uncompilable
from microbp.ops.shape import Shape, shape_of

MOST_OPERATIONS = 3_000_000
_FOLDED = 64  # entries; a constant may always grow to this size
_MAY_RAISE = "it may raise an error for these numbers"

# Records an op on traced inputs, with its options: `instructions.recorded`.
Rules = Callable[[Op, list[Number], dict[str, Any]], Number]


@contextmanager
def evaluating() -> Iterator[None]:
    """Compute on the traced call's numbers. An error must not reach the function's own `except`,
    because the program that followed would have no guard for it."""
    token = STAGER.set(None)
    try:
        with rehearsal():
            yield
    except Uncompilable:
        raise
    except Exception as error:
        raise Deferred(_MAY_RAISE) from error
    finally:
        STAGER.reset(token)


def _may_raise(op: Op) -> bool:
    return op in (graph.CALL, graph.LOOP) or (
        op.elementwise and not isinstance(op.kernel, np.ufunc)
    )


class Mark(NamedTuple):
    """A moment in a trace."""

    start: int  # the place of the next instruction
    kept: int
    decisions: int
    unchecked: list[int]


class Recorder:
    """A growing list of instructions. Values are computed only when the trace asks for one."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.instructions: list[Instruction] = []
        self.constants: list[Any] = []  # one whose entries are all equal has strides of 0
        self.finished = False
        self.kept: list[int] = []  # the guards, and whatever else runs even if it is unused
        self.cut_out: set[int] = set()  # those of them that a loop or a branch has taken over
        self.decisions = 0  # how many plain values the trace has asked for
        self.on_guard: Callable[[], None] = lambda: None
        self.repeats = 0  # how many loops round this point are being traced once
        self.python_floats: set[int] = set()  # those in such loops that may be Python's own
        self.bounds: dict[int, float] = {}  # on the magnitude of integers, where one is known
        self.has_made_text = False  # whether a traced number was formatted, without its digits
        self.traits = Traits(0)  # of the arguments, at which the function has looked
        self._unchecked: list[int] = []  # assumptions that have not been tried on the traced call
        self._forms: dict[Hashable, Form] = {}
        self._places: dict[Instruction, int] = {}
        self._constant_places: dict[Hashable, int] = {}
        self._values: dict[int, Any] = {}
        self._samples: set[int] = set()  # whose value is that of one row or round among many
        self._after_regions: set[int] = set()  # whose value needs a whole loop to be run
        self._first_values: dict[int, int] = {}  # for the inputs of a loop's body
        self._turns: dict[int, int] = {}  # for instructions that run before their place

    def input(self, value: Number, is_sample: bool = False) -> int:
        place = len(self.instructions)
        self.instructions.append((Form(graph.INPUT, shape_of(value)), ()))
        self._values[place] = value
        if is_sample:
            self._samples.add(place)
        return place

    def placeholder(self, first: int) -> int:
        """An input of a loop's body, which has this value in the first round."""
        place = len(self.instructions)
        self.instructions.append((Form(graph.INPUT, self.shape(first)), ()))
        self._first_values[place] = first
        self._samples.add(place)
        return place

    def constant(self, x: Any) -> int:
        key: Hashable
        if type(x) is float or not shape_of(x):
            x = float(x)
            key = x or repr(x)  # 0.0 and −0.0 are equal as keys
        else:
            x = np.asarray(x, float)
            bits = x.view(np.int64)
            if x.size and (not any(x.strides) or (bits == bits.flat[0]).all()):
                x, key = np.broadcast_to(x.flat[0], x.shape), (x.shape, bits.flat[0])
            else:
                key = x.shape, (data := x.tobytes())
                x = np.frombuffer(data).reshape(x.shape)
        place = self._constant_places.get(key)
        if place is None:
            place = self._constant_places[key] = ~len(self.constants)
            self.constants.append(x)
        return place

    def uniform(self, place: int) -> float | None:
        """The number in every entry, if this is such a constant."""
        if place >= 0:
            return None
        x = self.constants[~place]
        return (
            x if type(x) is float else float(x.flat[0]) if x.size and not any(x.strides) else None
        )

    def shape(self, x: int) -> Shape:
        return self.instructions[x][0].shape if x >= 0 else shape_of(self.constants[~x])

    def form(self, op: Op, shape: Shape, detail: Any = None, key: Hashable = None) -> Form:
        """The one form of this kind. `key` stands for a detail that cannot be compared."""
        key = op, shape, key or detail
        form = self._forms.get(key)
        if form is None:
            form = self._forms[key] = Form(op, shape, detail)
        return form

    def record(self, form: Form, inputs: tuple[int, ...], again: bool = False) -> int:
        """The value of an instruction. It is that of an equal one before it, unless `again`."""
        instruction = form, inputs
        place = None if again and not self.repeats else self._places.get(instruction)
        if place is None:
            if 0 in form.shape:
                place = self.constant(np.empty(form.shape))
            elif inputs and max(inputs) < 0 and self._folds(form, inputs):
                place = self.constant(self._folded(form, inputs))
            else:
                place = len(self.instructions)
                if place > MOST_OPERATIONS:
                    raise Uncompilable(
                        f"it has more than {MOST_OPERATIONS:,} operations, which is too many to "
                        "trace"
                    )
                self.instructions.append(instruction)
                if form.kept:
                    self.kept.append(place)
                if not self._samples.isdisjoint(inputs):
                    self._samples.add(place)
                if form.op is graph.REGION or not self._after_regions.isdisjoint(inputs):
                    self._after_regions.add(place)
            self._places[instruction] = place
        return place

    def _folds(self, form: Form, inputs: tuple[int, ...]) -> bool:
        if form.op in (graph.CALL, graph.LOOP, graph.REGION, graph.GUARD):
            return False
        sizes = [math.prod(self.shape(x)) for x in inputs]
        return math.prod(form.shape) <= max(sum(sizes), _FOLDED)

    @quietly
    def _folded(self, form: Form, inputs: tuple[int, ...]) -> Number:
        return interpreter.step(form, *(self.constants[~x] for x in inputs))

    def record_early(self, form: Form, inputs: tuple[int, ...]) -> int:
        """Like `record`, but the instruction will run as soon as its inputs exist."""
        count, place = len(self.instructions), self.record(form, inputs)
        if place == count:
            turn = max(map(self.turn, inputs))
            while turn >= 0 and self.instructions[turn + 1][0].op is graph.PICK:
                turn += 1  # a call stays with its results
            self._turns[place] = turn
        return place

    def turn(self, place: int) -> int:
        return self._turns.get(place, place)

    def guard(self, x: int, expected: float) -> None:
        """Let the program hold only where the single number x is what it is expected to be."""
        if x >= 0:
            form = self.form(graph.GUARD, ())
            self.record(form, (x, self.constant(expected)))
            self.decisions += 1
            self.on_guard()

    def assume(self, x: int) -> None:
        """Leave it to the plain function wherever the single number x, never negative, is not 0."""
        if x >= 0:
            self.record(self.form(graph.GUARD, (), graph.ASSUMED), (x, self.constant(0.0)))
            self._unchecked.append(x)
        elif self.constants[~x] != 0:
            raise Deferred(_MAY_RAISE)

    def check_assumptions(self) -> None:
        """Stop before a branch on numbers that the plain function may never have reached."""
        while self._unchecked:
            if self.is_known(x := self._unchecked.pop()) and self.value(x) != 0:
                raise Deferred(_MAY_RAISE)

    @quietly
    def value(self, place: int) -> Any:
        """What a value is in the traced call."""
        values, waiting = self._values, [place]
        while waiting:
            x = waiting[-1]
            if x not in values:
                if x < 0:
                    values[x] = self.constants[~x]
                    continue
                form, inputs = self.instructions[x]
                if x in self._first_values:
                    inputs = (self._first_values[x],)
                if missing := [k for k in inputs if k not in values]:
                    waiting += missing
                    continue
                found = [values[k] for k in inputs]
                is_input = form.op is graph.INPUT
                with evaluating() if _may_raise(form.op) else nullcontext():
                    self.remember(x, found[0] if is_input else interpreter.step(form, *found))
            waiting.pop()
        return values[place]

    def remember(self, place: int, value: Any) -> None:
        self._values[place] = value

    def varies(self, place: int) -> bool:
        """Whether it depends on a row, or on the round of a loop."""
        return place in self._samples

    def is_known(self, place: int) -> bool:
        """Whether it has one value in the traced call, and that is cheap to find."""
        return place not in self._samples and place not in self._after_regions

    def mark(self) -> Mark:
        return Mark(len(self.instructions), len(self.kept), self.decisions, list(self._unchecked))

    def leave(self, mark: Mark) -> list[int]:
        """Keep the instructions since a mark out of what follows. Give those that were `kept`."""
        kept, self.kept[mark.kept :] = self.kept[mark.kept :], []
        self.cut_out.update(kept)
        self.decisions, self._unchecked = mark.decisions, list(mark.unchecked)
        for place in range(mark.start, len(self.instructions)):
            if self._places.get(self.instructions[place]) == place:
                del self._places[self.instructions[place]]
        return kept

    @contextmanager
    def repeating(self) -> Iterator[None]:
        """Inside, the instructions are those of a loop's body."""
        self.repeats += 1
        try:
            yield
        finally:
            self.repeats -= 1

    def decided_values(self) -> list[float]:
        """What the guards outside all regions expect, in their order."""
        guards = (self.instructions[x] for x in self.kept)
        return [
            self.constants[~x[1]]
            for form, x in guards
            if form.op is graph.GUARD and not form.detail
        ]

    @property
    def has_bodies(self) -> bool:
        return bool(self._first_values)

    def in_bodies(self) -> set[int]:
        """The values that exist only inside the body of a loop."""
        found = set(self._first_values)
        for place in range(min(found, default=len(self.instructions)), len(self.instructions)):
            if not found.isdisjoint(self.instructions[place][1]):
                found.add(place)
        return found

    def in_order(self, places: Sequence[int]) -> Sequence[int]:
        return sorted(places, key=self.turn) if self._turns else places

    def graph(self, inputs: int, outputs: Sequence[int]) -> Graph:
        """The program whose inputs are the first instructions."""
        order = self.in_order(range(inputs, len(self.instructions)))
        found = graph.extract(
            self.instructions, self.constants, range(inputs), outputs, order, self.cut_out
        )
        if any(form.op is graph.INPUT for form, _ in found.instructions[inputs:]):
            raise Uncompilable("a number from one round of a loop is used outside that round")
        return found
