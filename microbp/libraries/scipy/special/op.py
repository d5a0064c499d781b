"""An elementwise operation whose value is one of SciPy's ufuncs."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.special

from microbp.arrays.convert import operand
from microbp.engine.op import Number, Op, Rule, chain
from microbp.engine.table import divide
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.operands import is_tracked
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.signatures import existing
from microbp.ops import shape as moves
from microbp.ops.shape import shape_of

_HOMES = [*existing("scipy.special", "_ufuncs"), scipy.special]
BY_NAME: dict[str, Rule] = {}  # every rule for a ufunc, under SciPy's name for the ufunc


def ufunc_named(name: str) -> Any:
    """SciPy's ufunc, or None if this version lacks it."""
    found = (getattr(home, name, None) for home in _HOMES)
    return next(filter(None, found), None)


def _found_later(name: str, *args: Number) -> Number:
    """Older versions keep some ufuncs in `scipy.stats`, which is loaded by the time they run."""
    return getattr(sys.modules["scipy.stats._boost"], name)(*args)


class Special(Op):
    """A special function. A partial that is None is not known, and is refused if it is needed."""

    def __init__(self, name: str, kernel: Rule, *partials: Rule | None, native: str = "") -> None:
        self.unknown = [i for i, rule in enumerate(partials) if rule is None]
        rules = [rule or partial(self._refuse, i) for i, rule in enumerate(partials)]
        super().__init__(
            name, lambda *args: float(kernel(*args)), *rules, kernel=kernel, native=native
        )

    def _refuse(self, i: int, *numbers: Number) -> Number:
        refuse(f"scipy.special.{self.name}", f"has no derivative rule for its argument {i + 1}")

    def on_arguments(self, *args: Any) -> Number:
        inputs = [operand(x) for x in args]
        if len(inputs) != len(self.partials):
            refuse(f"scipy.special.{self.name}", "has no derivative rule with an output array")
        for i in self.unknown:
            if is_tracked(inputs[i]):
                self._refuse(i)
        return self(*inputs)


def special(
    name: str, *partials: Rule | None, kernel: Rule | None = None, native: str = ""
) -> Special:
    """The op for SciPy's ufunc of this name."""
    kernel = kernel or ufunc_named(name) or partial(_found_later, name)
    op = Special(name, kernel, *partials, native=native)
    BY_NAME[name] = op.on_arguments
    return op


def formula(name: str, rule: Rule) -> Rule:
    """A ufunc that is written out in other ops, which the compiler can then see into."""
    BY_NAME[name] = lambda *args: rule(*map(operand, args))
    return rule


def slope_of(rule: Callable[..., Number], i: int) -> Rule:
    """A partial, found by differentiating an elementwise formula for the same function."""

    def slope(h: Number, *inputs: Number) -> Number:
        shape, wide = np.broadcast_shapes(*map(shape_of, inputs)), list(inputs)
        if shape_of(wide[i]) != shape:
            wide[i] = moves.broadcast(wide[i], shape=shape)
        return Linearization(rule, wide, [i]).vjp(np.ones(shape) if shape else 1.0)[0]

    return slope


def inverse(name: str, forward: Op, solved: int, order: Sequence[int] | None = None) -> Special:
    """The function that solves `forward` for its input `solved`.

    It takes forward's inputs, with forward's result in place of the solved one. If they come in
    another order, `order` gives the place that each has among forward's.
    """
    places = list(order or range(len(forward.partials)))

    def slope(i: int, h: Number, *inputs: Number) -> Number:
        at = [inputs[places.index(k)] for k in range(len(places))]
        result, at[solved] = at[solved], h
        per_result = divide(1.0, forward.slope(solved, result, at))
        return per_result if i == solved else -chain(forward.slope(i, result, at), per_result)

    unknown = forward.unknown if isinstance(forward, Special) else []
    return special(name, *(None if i in unknown else partial(slope, i) for i in places))
