"""How a node answers Python and NumPy: conversion, formatting, pickling and dispatch."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from microbp.engine import dispatch
from microbp.engine.methods import Methods
from microbp.functions.convert import operand
from microbp.ops.moves import frozen
from microbp.ops.op import Number, Operand, Shape

FILL_ADVICE = (
    "In place of filling an array with `out[i] = ...`, collect the parts in a list and call "
    "`np.stack(parts)`; to replace some entries, use `np.where(mask, new, old)`."
)


class Protocols(Methods):
    """The parts of a node that play no role in differentiation."""

    __slots__ = ()
    __pandas_priority__ = 5000  # `series * node` comes to `__rmul__`
    _value: Number
    _shape: Shape = ()

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def item(self) -> float:
        """The one number in this node, as a float that has no gradient."""
        if self.size != 1:
            raise ValueError(f"item() needs a single number, but the shape is {self.shape}")
        number: float = frozen(self.reshape(()))
        return number

    def tolist(self) -> Any:
        """Nested lists of Values, through which the gradient flows."""
        node: Any = self
        return [part.tolist() for part in node] if self.shape else self.reshape(())

    def _coerce(self, other: Any) -> Number:
        try:
            return other if isinstance(other, Operand) else operand(other)
        except TypeError:
            if isinstance(other, np.ndarray | list | tuple):
                raise
            return NotImplemented

    def __bool__(self) -> bool:
        truth = self != 0
        return bool(truth._value if isinstance(truth, Protocols) else truth)

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        if isinstance(self._value, Operand) or not self.shape:
            return format(self._value, spec)
        return np.array2string(self._value, formatter={"float_kind": lambda x: format(x, spec)})

    def __float__(self) -> NoReturn:
        self._refuse_conversion("float(), math's functions or `out[i] = ...`")

    def _refuse_conversion(self, through: str) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} cannot become plain numbers through {through}: its gradient "
            "would be lost. Use bp.exp, np.exp and the like on the node itself, and drop any "
            "np.asarray around it. For the numbers alone, use .item() or .data. " + FILL_ADVICE
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return dispatch.call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        return dispatch.call_function(function, args, kwargs)

    # `pickle` and `deepcopy` give a leaf, so that the depth of the graph cannot matter.

    def __getstate__(self) -> dict[str, Any]:
        node: Any = self
        state = {"data": self._value, "label": node.label, "requires_grad": node.requires_grad}
        return state | {"grad": node.grad} | getattr(self, "__dict__", {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        node: Any = self
        node._start_from(state["data"], state["label"], state["requires_grad"])
        for name in state.keys() - {"data", "label", "requires_grad"}:
            setattr(self, name, state[name])

    # micrograd's recipe for drawing a graph reads these two.

    @property
    def _prev(self) -> set[Any]:
        node: Any = self
        return set(node._parents())

    @property
    def _op(self) -> str:
        node: Any = self
        return str(step.op.symbol) if (step := node._step()) else ""
