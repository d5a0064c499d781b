"""See through an optimiser: take each update apart, to find the gradient that went into it."""

import math
from typing import Any, NamedTuple

import numpy as np

from microbp.diagnose.script.infer.training import Step, Training
from microbp.diagnose.script.run.tape import MOVES, SUMS, Record, cone, sources

_LINEAR = MOVES | SUMS | {"negative", "sum"}


class Parts(NamedTuple):
    """Three arrays that add up to a value."""

    fresh: Any  # from this step's backward pass; NaN where a constant has replaced it
    own: Any  # from the parameters alone, as in weight decay
    old: Any  # from earlier steps, as in momentum


class Move(NamedTuple):
    """A step's change to the flat vector of parameters."""

    parts: Parts
    start: Any
    touched: Any
    adaptive: bool  # whether clipping or a gain such as Adam's has been taken out
    has_gain: bool  # which leaves the size of each parameter's step free


def moves(training: Training, step: Step, forward: set[Record]) -> list[Move]:
    """The step as it stands and, where it is rescaled or clipped, as it was before that."""
    found = []
    for undo in (False, True):
        splitter = _Splitter(training, step, forward, undo)
        for record in step.used:
            if record not in forward and (parts := splitter.split(record)):
                splitter.parts[record] = parts
        if undo and not splitter.undone:
            break
        fresh, own, old, start, ones = [], [], [], [], []
        for update in step.updates:
            parts = splitter.split(update) or Parts(update.value, 0.0, 0.0)
            before = training.old[update].value
            fresh.append((update, parts.fresh))
            own.append((update, parts.own - before))
            old.append((update, parts.old))
            start.append((update, before))
            ones.append((update, 1.0))
        count = training.flat(ones)
        parts = Parts(training.flat(fresh), training.flat(own), training.flat(old))
        before = training.flat(start) / np.maximum(count, 1)
        found.append(Move(parts, before, count > 0, undo, splitter.has_gain))
    return found


class _Splitter:
    def __init__(self, training: Training, step: Step, forward: set[Record], undo: bool) -> None:
        self.training, self.live, self.forward, self.undo = training, step.live, forward, undo
        self.parts: dict[Record | None, Parts] = {}  # a record that is absent is wholly fresh
        self.lines = {update.line for update in step.updates}
        self.shapes = {update.shape for update in step.updates}
        self.coefficients: set[Record] = set()
        products = (x.number for x in step.used if x.kind == "matmul" and x not in forward)
        self.sent_back = max(products, default=math.inf)
        self.undone = self.has_gain = False

    def _is_live(self, x: Record | None) -> bool:
        return x in self.live or x in self.training.aliases

    def _is_mixed(self, x: Record | None) -> bool:
        if x in self.live:
            return x in self.parts
        return x in self.training.aliases or x in self.training.state or self._is_noise(x)

    def _is_noise(self, x: Record | None) -> bool:
        """Whether it has been drawn at random since the errors were sent back."""
        if x is None or x in self.training.state:
            return False
        return any(y.node.label == "random" and y.number > self.sent_back for y in [x, *x.parents])

    def _of(self, x: Record | None, value: Any) -> Parts:
        if x in self.parts:
            return self.parts[x]
        zero = np.zeros(np.shape(value)) if np.ndim(value) else 0.0
        if x in self.training.aliases:
            return Parts(zero, value, zero)
        if (x in self.training.state and x not in self.live) or self._is_noise(x):
            return Parts(zero, zero, value)
        return Parts(value, zero, zero)

    def split(self, record: Record) -> Parts | None:
        """The parts of a record, from those of its operands; None if it is all fresh."""
        kind, operands, seen = record.kind, record.operands, record.seen
        live = [i for i, x in enumerate(operands) if self._is_live(x)]
        if self.undo and (i := self._limited(record, live)) is not None:
            self.undone = True
            self.has_gain |= kind not in ("maximum", "minimum")
            parts = self._of(operands[i], np.broadcast_to(seen[i], record.shape))
            is_negated = kind in ("multiply", "divide") and np.all(seen[1 - i] < 0)
            return Parts(*(-x for x in parts)) if is_negated else parts
        if (
            self.undo
            and kind == "multiply"
            and len(live) == 1
            and self._is_pruning(seen[1 - live[0]])
        ):
            self.undone, parts = True, self._of(operands[live[0]], seen[live[0]])
            return Parts(*(np.where(seen[1 - live[0]], x, np.nan) for x in parts))
        if kind == "subtract" and self._are_versions(operands):  # momentum, as the last change
            return Parts(0.0 * record.value, 0.0 * record.value, record.value)
        cut = self.undo and kind in ("concatenate", "scatter", "stack", "where")
        if not cut and not any(map(self._is_mixed, operands)):
            return None
        given = [self._of(x, value) for x, value in zip(operands, seen, strict=True)]
        if kind in _LINEAR:
            varying = list(range(len(seen)))
        elif kind == "where":
            varying = [1, 2]
        elif self.undo and kind == "multiply" and (way := self._direction(record, given)):
            varying, self.undone = way, True
        elif (
            kind in ("multiply", "divide")
            and live in ([0], [1])
            and (kind, live) != ("divide", [1])
        ):
            varying = live
        elif live and not any(np.any(given[i].fresh) or np.any(given[i].old) for i in live):
            pure = record.op.elementwise and all(map(self._is_mixed, (operands[i] for i in live)))
            return self._of(operands[live[0]], 0)._replace(own=record.value) if pure else None
        else:
            return None
        for i in varying if cut else ():
            if i not in live and not self._is_mixed(operands[i]) and np.any(seen[i]):
                given[i] = given[i]._replace(fresh=np.where(seen[i], np.nan, 0.0))
                self.undone = True  # as in `g[g > 5] = 5`
        return Parts(*(
            record.op.compute([given[i][k] if i in varying else x for i, x in enumerate(seen)],
                              **record.params)
            for k in range(3)
        ))  # fmt: skip

    def _direction(self, product: Record, given: list[Parts]) -> list[int]:
        """The operand that recalls earlier steps, if the other is a single number.

        Conjugate gradients computes such numbers from the gradient: its β, and a step's length.
        """
        for i in (0, 1):
            number = product.operands[1 - i]
            if number and number in self.live and number.size == 1 and np.any(given[i].old):
                if product.size > 1:
                    self.coefficients.add(number)
                if number in self.coefficients:
                    return [i]
        return []

    def _limited(self, record: Record, live: list[int]) -> int | None:
        """The operand that the record only clips, or multiplies by a gain; if there is one."""
        if record.kind in ("maximum", "minimum") and len(live) == 1:
            bound = record.seen[1 - live[0]]
            outside = np.all(bound < 0) if record.kind == "maximum" else np.all(bound > 0)
            return live[0] if outside else None
        if self._is_sign_of_step(record):
            return 0
        if record.kind in ("multiply", "divide"):
            for i in (0, 1) if record.kind == "multiply" else (0,):
                if i in live and self._is_gain(record.operands[1 - i], record.operands[i]):
                    return i
                if i in live and self._is_table_of_rates(record.operands[1 - i], record):
                    return i
                if self._is_sign_of_step(record.operands[i]) and np.all(record.seen[1 - i] > 0):
                    return i
        return None

    def _are_versions(self, pair: list[Any]) -> bool:
        """Whether both are the same parameter, at different times."""
        return (
            self.training.aliases.issuperset(pair)
            and sources(pair[0]) != sources(pair[1])
            and np.array_equal(*map(self.training.positions_of, pair))
        )

    def _is_pruning(self, mask: Any) -> bool:
        """Whether it is 0 where a weight is, and 1 elsewhere."""
        starts = (x.value for x in self.training.roots if x.shape == np.shape(mask) != ())
        return any(np.any(w) and not np.all(w) and np.array_equal(mask, w != 0) for w in starts)

    def _is_sign_of_step(self, x: Record | None) -> bool:
        """As in Rprop. The sign of a parameter is the slope of a penalty instead."""
        if x is None or x.kind != "sign":
            return False
        return x.line in self.lines and x.operands[0] in self.live

    def _is_table_of_rates(self, factor: Record | None, product: Record) -> bool:
        """Whether a factor holds a rate for each weight: all alike at first, and then adapted."""
        if factor is None or self._is_live(factor) or factor in self.training.state:
            return False
        if factor.size == 1 or not (np.all(factor.value > 0) or np.all(factor.value < 0)):
            return False
        leaves = [x for x in cone([factor], lambda _: True) if x.kind == "leaf"]
        return product.shape in self.shapes and all(
            x.node.label == "filled" and x.shape == product.shape for x in leaves
        )

    def _is_gain(self, factor: Record | None, gradient: Record | None) -> bool:
        """Whether a factor has one sign, and comes from the size of the gradient beside it."""
        if factor not in self.live or factor in self.forward or not factor or not gradient:
            return False
        has_one_sign = np.all(factor.value > 0) or np.all(factor.value < 0)
        if not has_one_sign or (np.all(gradient.value >= 0) and gradient in self.forward):
            return False
        level, rooted = {factor}, False
        for _ in range(8):
            for x in level:
                rooted |= x.kind in ("sqrt", "norm", "abs")
                rooted |= x.kind == "power" and bool(np.all(np.abs(x.seen[1]) == 0.5))
            level = {
                y for x in level for y in x.parents if y in self.live and y not in self.forward
            }
        if not rooted:
            return False

        def behind(end: Record) -> set[Record]:
            return cone(
                [end], lambda x: x in self.live and x.kind != "matmul" and x not in self.forward
            )

        return any(
            x in self.live and x not in self.forward for x in behind(factor) & behind(gradient)
        )
