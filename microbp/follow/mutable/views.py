"""The methods of Array that give a view or a copy, whichever NumPy's would."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.engine.op import Operand
from microbp.follow.mutable.array import Array, new_array
from microbp.follow.refusal import refusal

Function = Callable[..., Any]


class ViewMethods:
    """Never a base class: `methods.install` copies these to Array."""

    @property
    def T(self: Any) -> Any:
        return self.transpose()

    @property
    def mT(self: Any) -> Any:
        return self.swapaxes(-1, -2)

    @property
    def real(self: Any) -> Any:
        return self._part("real") if self.dtype.kind == "c" else self

    @property
    def imag(self: Any) -> Any:
        return self._part("imag") if self.dtype.kind == "c" else np.zeros(self.shape)

    def _part(self: Any, name: str) -> Any:
        part = operator.attrgetter(name)
        return self._rearranged(part, part)

    def _rearranged(self: Any, on_node: Function, on_cells: Function) -> Any:
        """A view where NumPy gives one. Until something is written, it needs no cells."""
        if self._is_untouched():
            return self._view(on_node(self._node), on_cells)
        return self._moved(on_cells(self._own_cells()))

    def transpose(self: Any, *axes: Any) -> Any:
        move = operator.methodcaller("transpose", *axes)
        return self._rearranged(move, move)

    def squeeze(self: Any, axis: Any = None) -> Any:
        move = operator.methodcaller("squeeze", axis)
        return self._rearranged(move, move)

    def reshape(self: Any, *shape: Any, order: Any = "C", copy: bool | None = None) -> Any:
        shape = tuple(map(_fixed, shape))
        move = operator.methodcaller("reshape", *shape, order=order)
        array = self.copy("K") if copy else self
        array._note_use_of_order(order)
        if order in ("C", "F"):
            return array._rearranged(move, move)
        return array._moved(move(array._own_cells()))

    def ravel(self: Any, order: Any = "C") -> Any:
        move = operator.methodcaller("ravel", order)
        self._note_use_of_order(order)
        if order in ("C", "F"):
            return self._rearranged(move, move)
        return self._moved(move(self._own_cells()))

    def flatten(self: Any, order: Any = "C") -> Any:
        return self.ravel(order).copy()

    def view(self: Any, dtype: Any = None, type: Any = None) -> Any:
        if all(kind is None or kind is np.ndarray or kind == self.dtype for kind in (dtype, type)):
            return self[...]
        kind = getattr(type or dtype, "__name__", dtype)
        raise refusal("view", f"numbers with a gradient cannot be seen as {kind}; use an ndarray")

    def copy(self: Any, order: Any = "C") -> Any:
        x = self._read()
        if len(self.shape) < 2 or (self._is_untouched() and _keeps_order(x, order)):
            return Array(x) if isinstance(x, Operand) else np.array(x)
        return new_array(self._own_cells().copy(order), self._memory.ledger, self._memory.kind)

    def __copy__(self: Any) -> Any:
        return self.copy("K")

    def __deepcopy__(self: Any, memo: Any) -> Any:
        return self.copy("K")


def _fixed(shape: Any) -> Any:
    return tuple(shape) if isinstance(shape, list | np.ndarray) else shape


def _keeps_order(x: Any, order: Any) -> bool:
    """Whether a node's value is laid out as its copy in this order would be."""
    value = getattr(x, "_value", None)
    flags = value.flags if type(value) is np.ndarray else None
    return order in ("K", "A") or (order == "C" and (flags is None or flags.c_contiguous))
