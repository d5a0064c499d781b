"""`for` itself, and the built-in functions that are loops: `sum`, `max`, `any` and their like."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias

from microbp.compiler.control import loops
from microbp.compiler.control.accesses import item, loaded
from microbp.compiler.control.branches import Block, cells_of, choose
from microbp.compiler.control.choices import NOTHING, OneOf
from microbp.compiler.control.conditions import branch, callers_site, compare, truth
from microbp.compiler.control.jumps import NO_JUMP, Jump, Truth, negated, returning
from microbp.compiler.control.lists import PackedList
from microbp.compiler.control.sources import Range, Source, source_of
from microbp.compiler.control.stage import ACTIVE, active_stage
from microbp.follow.journal.places import Item, Tail
from microbp.follow.runtime import hooks as followed
from microbp.follow.runtime import journaled

Body: TypeAlias = Callable[[Any], Jump | None]
# Hands each item to its argument, until that gives a jump.
Producer: TypeAlias = Callable[[Body], Jump | None]


class Iterated:
    """The hook on what a loop runs over. Each item is unpacked to `depth` levels."""

    def __init__(self, iterable: Any, depth: int = 0) -> None:
        self.iterable = loaded(iterable.plain()) if type(iterable) is OneOf else iterable
        self._depth = depth

    def items(self) -> Iterable[Any]:
        x, stage = self.iterable, ACTIVE.get()
        if type(x) is list and stage is not None and not stage.journal.is_outside(x):
            x = PackedList(x)  # which it may yet become
        found: Iterable[Any] = journaled.each(
            x.plain() if isinstance(x, Source) else x, self._depth
        )
        return found

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items())


def read(sequence: Any, k: Any) -> Any:
    return loaded(journaled.value(item(loaded(sequence), k)))


def _round(body: Body, x: Any) -> tuple[Truth, Jump]:
    jump = body(x) or NO_JUMP
    return negated(jump.stops), jump


def for_loop(iterated: Iterated, body: Body, orelse: Block | None) -> Jump | None:
    """The hook on `for`."""
    step, site, cells = partial(_round, body), callers_site(), cells_of(body)
    if (stage := ACTIVE.get()) is None:
        return loops.after(loops.as_in_python(iterated, step), orelse, site, cells)
    source = source_of(iterated.iterable, read)
    jump = loops.Loop(stage, site, cells, step, iterated.items, source).run()
    return loops.after(jump, orelse, site, cells)


def while_loop(test: Block, body: Block, orelse: Block | None) -> Jump | None:
    """The hook on `while`. The test is made once before the loop, and then after each round."""
    site, cells = callers_site(), cells_of(body)

    def step(_: object) -> tuple[Truth, Jump]:
        jump = body() or NO_JUMP
        return choose(jump.stops, bool, lambda: truth(test()), None, cells)(), jump

    if (starts := truth(test())) is False:
        jump = NO_JUMP
    elif (stage := ACTIVE.get()) is None:
        jump = loops.as_in_python(loops.endless(), step)
    else:
        jump = loops.Loop(stage, site, cells, step, loops.endless, Range(0, math.inf, 1)).run(
            starts
        )
    return loops.after(jump, orelse, site, cells)


def then(outcome: Jump | None, rest: Block) -> Block:
    """The hook on the statements after one that may jump."""
    if outcome is None:
        return rest
    return choose(outcome.skips, outcome.taken, rest, callers_site(), cells_of(rest))


def returned(outcome: Jump | None) -> Any:
    """The hook on the end of a function. It gives the function's value."""
    if outcome is None:
        return None
    return choose(outcome.returns, lambda: outcome.value, lambda: None, callers_site())()


def listed(produce: Producer) -> list[Any]:
    """The hook on a list comprehension."""
    items: list[Any] = journaled.born([])

    def emit(x: Any) -> None:
        if type(held := loaded(items)) is PackedList:
            held.append(x)
            return
        if (stage := ACTIVE.get()) is not None:
            stage.journal.write(Tail(items, len(items)))
        items.append(x)

    produce(emit)
    return items


class Generated:
    """The hook on a generator expression that is the one argument of a call."""

    def __init__(self, produce: Producer, generator: Callable[[], Iterator[Any]]) -> None:
        self.produce, self.generator = produce, generator


def producer_of(iterable: Any) -> Producer:
    if type(iterable) is Generated:
        return iterable.produce
    return lambda emit: for_loop(Iterated(iterable), emit, None)


def fold(produce: Producer, start: Any, combine: Callable[[Any, Any], Any]) -> Any:
    box, journal = journaled.born([start]), active_stage().journal

    def emit(x: Any) -> None:
        total = combine(loaded(box[0]), x)
        journal.write(Item(box, 0))
        box[0] = total

    produce(emit)
    return loaded(box[0])


def total(produce: Producer, start: Any = 0) -> Any:
    return fold(produce, start, lambda x, y: journaled.value(followed.operate("add", x, y)))


def product(produce: Producer, start: Any = 1) -> Any:
    return fold(produce, start, lambda x, y: journaled.value(followed.operate("mul", x, y)))


def better(name: str, best: Any, x: Any) -> Any:
    """One step of Python's `min` or `max`, which keep the first of equals."""
    return branch(compare(name, x, best), lambda: x, lambda: best)()


def extreme(name: str, produce: Producer, default: Any = NOTHING) -> Any:
    def combine(best: Any, x: Any) -> Any:
        if type(best) is OneOf:
            return branch(best.is_(None), lambda: x, lambda: better(name, best.other, x))()
        return x if best is None else better(name, best, x)

    def if_empty() -> Any:
        return {"lt": min, "gt": max}[name](()) if default is NOTHING else default

    found = fold(produce, None, combine)
    if type(found) is OneOf:
        return branch(found.is_(None), if_empty, lambda: found.other)()
    return if_empty() if found is None else found


def finds(wanted: bool, produce: Producer) -> Truth:
    """Whether the truth of some item is as wanted. It stops at the first."""

    def emit(x: Any) -> Jump | None:
        found = truth(x) if wanted else negated(truth(x))
        jump: Jump | None = branch(found, partial(returning, None), None)()
        return jump

    return (produce(emit) or NO_JUMP).returns
