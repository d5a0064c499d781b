"""A loop whose step the compiler traces only once."""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand, stacked
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import flip, shape_of
from microbp.ops.steps import value_of
from microbp.transforms.recording import Tree
from microbp.transforms.scan_rule import Tracer, traced_scan

StepFunction = Callable[[Tree, Tree], tuple[Tree, Tree]]

tracer: ContextVar[Tracer | None] = ContextVar("tracer", default=None)  # set during a trace


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `state, y = step(state, x)` for each row x of `xs`. Return the state and the stacked ys.

    It means the same as a `for` loop, and has derivatives of every order, by what `step` captures
    too. Under `compile` the step is traced once, so the time to build does not grow with the rows.
    A step that changes anything else, as one that draws from a generator does, is traced for each.

    Args:
        step: It must keep the state's structure and shapes. Its y may be None.
        state: Numbers and arrays, or lists, tuples and dicts of them.
        xs: An array, or a tuple or dict of arrays with equally many rows; or None with `length`.
        length: The number of steps.
        reverse: Whether to go from the last row to the first. The ys keep the order of the rows.

    >>> bp.scan(lambda total, x: (total + x, total * x), 1.0, np.array([1.0, 2.0, 3.0]))
    (7.0, array([ 1.,  4., 12.]))
    """
    if not callable(step):
        raise TypeError(f"scan needs a function step(state, x), but got {type(step).__name__}")
    columns, layout = _columns(xs)
    rounds = _count(columns, length)
    checked = _Step(step, state, layout)
    if reverse:
        columns = [flip(x, 0) for x in columns]
    if not rounds:  # one step on zeros shows what shape the ys would have
        ys = checked(checked.first, [np.zeros(x.shape[1:], x.dtype)[()] for x in columns])[1]
        last, stacks = checked.first, [np.zeros((0, *shape_of(y))) for y in ys]
    elif (traced := _traced_once(checked, columns, rounds)) is not None:
        last, stacks = traced
    else:
        last, rows = checked.first, []
        for k in range(rounds):
            last, ys = checked(last, [x[k] for x in columns])
            rows.append(ys)
        stacks = [_stacked(ys) for ys in zip(*rows, strict=True)]
    if reverse:
        stacks = [flip(y, 0) for y in stacks]
    return checked.states.built(last), checked.results.built(stacks)  # type: ignore[union-attr]


class _HasEffects(Exception):
    """The step changes something beside its state, so one round cannot stand for all."""


def _traced_once(
    step: "_Step", columns: list[Number], rounds: int
) -> tuple[list[Number], list[Number]] | None:
    """The last state and the ys, or None if the step must be run for each row."""
    active, journal = tracer.get(), follow.active_journal()
    if active is None or journal is None:
        return None

    def without_effects(state: list[Number], row: list[Number]) -> Any:
        mark = journal.mark()
        results = step(state, row)
        if obstacle := journal.obstacle(mark):
            raise Uncompilable(obstacle)
        if journal.writes(mark):
            journal.rollback(mark)
            active.abandon([value_of(x) if isinstance(x, Node) else x for x in (*state, *row)])
            raise _HasEffects
        return results

    try:
        return traced_scan(active, without_effects, step.first, columns, rounds)
    except _HasEffects:
        return None


def _number(x: Any) -> Number:
    """Integers and masks stay as they are, since a step may use them as indices."""
    if isinstance(x, Operand):
        return operand(x)
    array = np.asarray(x) if not isinstance(x, list | tuple) else None
    if array is not None and array.dtype.kind in "biu":
        return array if array.ndim else x
    return float(x) if isinstance(x, np.floating) else operand(x)


def _stacked(ys: tuple[Number, ...]) -> Number:
    return stacked(ys, 0) if any(isinstance(y, Operand) for y in ys) else np.array(ys)


class _Tree:
    """The structure of a tree, and where it has None in place of a number."""

    def __init__(self, tree: Tree) -> None:
        leaves, self.structure = trees.flatten(tree)
        self.present = [leaf is not None for leaf in leaves]
        self.numbers = [_number(leaf) for leaf in leaves if leaf is not None]

    def built(self, numbers: list[Number]) -> Tree:
        parts = iter(numbers)
        return trees.build(self.structure, [next(parts) if has else None for has in self.present])

    def check(self, other: "_Tree", name: str) -> None:
        if other.present != self.present:
            raise ValueError(f"the step of scan must keep the structure of {name}")
        paths = (p for p, has in zip(trees.paths(self.structure, name), self.present) if has)  # noqa: B905
        for before, after in zip(self.numbers, other.numbers, strict=True):
            path = next(paths)
            if shape_of(before) != shape_of(after):
                raise ValueError(
                    f"the step of scan must keep the shape of {path}, but it went from "
                    f"{shape_of(before)} to {shape_of(after)}"
                )


def _columns(xs: Tree) -> tuple[list[Number], _Tree]:
    if isinstance(xs, list) and not any(isinstance(x, dict) or shape_of(x) for x in xs):
        plain = not any(isinstance(x, Operand) for x in trees.flatten(xs)[0])
        xs = np.array(xs) if plain else operand(xs)  # a list of numbers means an array
    layout = _Tree(xs)
    return layout.numbers, layout


def _count(columns: list[Number], length: int | None) -> int:
    if not all(map(shape_of, columns)):
        raise ValueError("scan's xs must have a first axis, but holds a single number")
    counts = {len(x) for x in columns} | ({operator.index(length)} if length is not None else set())
    if len(counts) != 1 or min(counts) < 0:
        raise ValueError(
            "scan needs one number of steps, from the rows of xs or from length=, "
            f"but got {sorted(counts) or 'none'}"
        )
    return counts.pop()


class _Step:
    """The user's step, from lists of numbers to lists of numbers."""

    def __init__(self, step: StepFunction, state: Tree, rows: _Tree) -> None:
        self._step, self._rows, self.states = step, rows, _Tree(state)
        self.first = self.states.numbers
        self.results: _Tree | None = None

    def __call__(self, state: list[Number], row: list[Number]) -> tuple[list[Number], list[Number]]:
        # The step may write into what it receives, as into variables of its own.
        state, row = ([x.copy() if type(x) is np.ndarray else x for x in xs] for xs in (state, row))
        pair = follow.run(
            self._step, (self.states.built(state), self._rows.built(row)), {}, keeps_nodes=True
        )
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(
                f"the step of scan must return a pair (state, y), not {type(pair).__name__}; "
                "y may be None"
            )
        state_tree = trees.leaves_like(self.states.structure, pair[0], "the step's state")
        after, ys = _Tree(trees.build(self.states.structure, state_tree)), _Tree(pair[1])
        self.states.check(after, "the state")
        self.results = self.results or ys
        self.results.check(ys, "y")
        return after.numbers, ys.numbers
