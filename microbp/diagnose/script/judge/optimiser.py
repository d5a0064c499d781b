"""See through any optimiser, to the gradient that went into it.

No rule is known by name. What is linear in an update is split into this step's gradient, decay and
momentum. Where an update is not linear, the gradient is a value on the way to it through which
alone the forward pass reaches it. Only the sign is then taken from the update itself.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.infer.training import Step
from microbp.diagnose.script.run.tape import Floats, Record, Site, cone, is_linear, sources
from microbp.engine.op import Number


class Parts(NamedTuple):
    """Three arrays that add up to a value."""

    fresh: Number  # from this step's backward pass
    own: Number  # from the parameters alone, as in weight decay
    old: Number  # from earlier steps, as in momentum; or noise


class Move(NamedTuple):
    """A step's change to the flat vector of parameters."""

    parts: Parts
    start: Floats
    touched: NDArray[np.bool_]
    rescaled: NDArray[np.bool_]  # the entries whose parts are those before a gain or a clip
    decays_later: bool  # whether decay follows that


def moves(reading: Reading, step: Step, signs: dict[tuple[Site, Site], float]) -> Iterator[Move]:
    """The step as it stands, and then as it was before each thing that rescales it, in turn."""
    training, splitter = reading.training, _Splitter(reading, step)
    count = training.flat([(update, 1.0) for update in step.updates])
    start = training.flat([(u, training.old[u].value) for u in step.updates]) / np.maximum(count, 1)
    plain = {u: splitter.split(u) or Parts(u.value, 0.0, 0.0) for u in step.updates}
    plain = {u: x._replace(own=x.own - training.old[u].value) for u, x in plain.items()}
    now, changed = dict(plain), True
    waiting = {u: splitter.gradients(u, plain[u].fresh, signs) for u in step.updates}
    while changed:
        parts = Parts(*(training.flat([(u, x[k]) for u, x in now.items()]) for k in range(3)))
        cut = [u for u in now if now[u] is not plain[u]]
        rescaled = training.flat([(u, 1.0) for u in cut]) > 0
        yield Move(parts, start, count > 0, rescaled, any(np.any(plain[u].own) for u in cut))
        earlier = {u: x for u in now if (x := next(waiting[u], None))}
        now, changed = now | earlier, bool(earlier)


class _Splitter:
    def __init__(self, reading: Reading, step: Step) -> None:
        self.reading, self.training, self.step = reading, reading.training, step
        self.parts: dict[Record | None, Parts] = {}  # a record that is absent is wholly fresh
        products = (x for x in step.used if x.kind == "matmul" and x not in reading.forward)
        self.sent_back = max((x.number for x in products), default=np.inf)
        for record in step.used:
            if record not in reading.forward and (parts := self.split(record)):
                self.parts[record] = parts

    def _is_live(self, x: Record | None) -> bool:
        return x in self.step.live or x in self.training.aliases

    def _is_old(self, x: Record | None) -> bool:
        """Whether it is from an earlier step, or has been drawn since the errors were sent back."""
        if x is None or x in self.training.state:
            return x is not None and x not in self.step.live
        return any(y.label == "random" and y.number > self.sent_back for y in [x, *x.parents])

    def _of(self, x: Record | None, value: Number) -> Parts:
        if x in self.parts:
            return self.parts[x]
        zero = np.zeros(np.shape(value)) if np.ndim(value) else 0.0
        if x in self.training.aliases:
            return Parts(zero, value, zero)
        return Parts(zero, zero, value) if self._is_old(x) else Parts(value, zero, zero)

    def split(self, record: Record) -> Parts | None:
        """The parts of a record, from those of its operands; None if it is all fresh."""
        kind, operands, seen = record.kind, record.operands, record.seen
        aliases = self.training.aliases
        mixed = [x in self.parts or x in aliases or self._is_old(x) for x in operands]
        if not any(mixed):
            return None
        if kind == "subtract" and aliases.issuperset(operands):  # momentum, as the last change?
            a, b = record.parents
            at = self.training.positions_of
            if sources(a) != sources(b) and np.array_equal(at(a), at(b)):
                return Parts(0.0 * record.value, 0.0 * record.value, record.value)
        given = [self._of(x, value) for x, value in zip(operands, seen, strict=True)]
        live = [i for i, x in enumerate(operands) if self._is_live(x)]
        # A single number that multiplies an earlier direction, as β does, is held fixed.
        recalling = [i for i, x in enumerate(given) if np.any(x.old) and np.ndim(x.old)]
        if kind == "multiply" and len(recalling) == 1 and not np.ndim(seen[1 - recalling[0]]):
            varying = recalling
        elif kind != "matmul" and is_linear(record, self._is_live):
            varying = (
                live if kind in ("multiply", "divide") else [*range(len(seen))][kind == "where" :]
            )
        elif live and not any(np.any(given[i].fresh) or np.any(given[i].old) for i in live):
            pure = record.op.elementwise and all(mixed[i] for i in live)
            return Parts(0.0, record.value, 0.0) if pure else None
        else:
            return None
        inputs = (
            [given[i][k] if i in varying else x for i, x in enumerate(seen)] for k in range(3)
        )
        return Parts(*(record.op.compute(x, **record.params) for x in inputs))

    def gradients(
        self, update: Record, change: Number, signs: dict[tuple[Site, Site], float]
    ) -> Iterator[Parts]:
        """The values that an update rescales, last first, each with the sign that it gets.

        That sign is read in the first step, before any momentum, and all entries must agree on it.
        """
        for x in self._rescaled(update):
            agreement, key = change * np.reshape(x.value, update.shape), (update.site, x.site)
            sign = signs.get(key) or signs.setdefault(key, 0) or float(np.sign(np.sum(agreement)))
            signs[key] = sign
            if self.step is not self.training.steps[0] or np.all(sign * agreement >= 0):
                parts = (part + 0 * x.value for part in self._of(x, x.value))
                yield Parts(*(sign * np.reshape(part, update.shape) for part in parts))

    def _rescaled(self, update: Record) -> Iterator[Record]:
        """Walk back from an update for as long as it meets no number of the forward pass."""

        def is_fresh(x: Record) -> bool:
            parts = self.parts.get(x)
            return x in self.step.live and (not parts or np.any(parts.fresh))  # type: ignore[return-value]

        frontier, bends = {update}, False
        singles: list[Record] = []
        for _ in range(60):
            x = max(frontier, key=lambda x: x.number)
            if x in self.reading.forward or (x.kind == "matmul" and len(frontier) > 1):
                return
            frontier.remove(x)
            if not frontier and x is not update:
                if x.size != update.size:
                    return
                # A single number that scales it, such as a norm, must be computed from it.
                is_whole = all(x in cone([y], lambda z: z.number > x.number) for y in singles)  # noqa: B023
                if is_whole and (
                    bends or singles or not self.reading.compared.isdisjoint(sources(x))
                ):
                    yield x
                    singles, bends = [], False
            fresh = [y for y in x.parents if is_fresh(y)]
            singles += [y for y in fresh if x.shape and not y.shape]
            frontier.update(y for y in fresh if y.shape or not x.shape)
            bends |= not is_linear(x, is_fresh)
            if not frontier or x.kind == "matmul":
                return
