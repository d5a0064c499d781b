"""What every node gains beside the engine: any operation, conversion, formatting and pickling."""

from typing import Any, NoReturn, cast

import numpy as np

from microbp.arrays import steps
from microbp.arrays.array_like import ArrayLike
from microbp.arrays.convert import operand
from microbp.arrays.hints import ValueOperator
from microbp.arrays.math_methods import MathMethods
from microbp.arrays.methods import Methods
from microbp.arrays.shape import shape_of
from microbp.engine import extensions, table
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand

FILL_ADVICE = (
    "In place of filling an array with `out[i] = ...`, collect the parts in a list and call "
    "`np.stack(parts)`; to replace some entries, use `np.where(mask, new, old)`."
)


class NodeProtocols(ArrayLike):
    """Never a base class: `install` copies these methods to the engine's nodes."""

    __slots__ = ()
    _data_is_out = False  # whether the user holds the value's array, and could change it
    _value: Number

    __add__: ValueOperator
    __radd__: ValueOperator
    __sub__: ValueOperator
    __rsub__: ValueOperator
    __mul__: ValueOperator
    __rmul__: ValueOperator
    __truediv__: ValueOperator
    __rtruediv__: ValueOperator
    __pow__: ValueOperator
    __rpow__: ValueOperator

    _apply: Any = steps.apply
    _keep_result: Any = steps.keep_result

    def _snapshot(self) -> Number:
        """The value, in a form that nobody can change afterwards."""
        return self._value

    def _start_from(self: Any, data: Any, label: str, requires_grad: bool) -> None:
        """Start as a leaf or, so that no gradient is dropped, as a copy of the nodes in `data`."""
        source = operand(data)
        value = steps.seen_of(source)
        if isinstance(source, Node) and source.requires_grad and requires_grad:
            steps.recorded(table.copy, (source,), (value,), value, {}, self)
        else:
            steps.new_leaf(value, bool(requires_grad), self)
        self.label = label

    def _single(self, data: Any) -> Number:
        number = operand(data)
        if shape_of(number):
            raise TypeError(f"a Value holds one number, but got shape {number.shape}; use Tensor")
        return number

    def _constant(self, data: Any) -> Number:
        return constant_of(self._single(data))

    def _as_index(self) -> Any:
        if isinstance(self._value, Operand):
            return self._value._as_index()  # type: ignore[attr-defined]
        return ArrayLike._as_index(self)

    def __bool__(self) -> bool:
        return bool(self != 0)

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

    # `pickle` and `deepcopy` give a leaf, so that the depth of the graph cannot matter.

    def __getstate__(self: Any) -> dict[str, Any]:
        state = {"data": self._value, "label": self.label, "requires_grad": self.requires_grad}
        return state | {"grad": self.grad} | getattr(self, "__dict__", {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start_from(state["data"], state["label"], state["requires_grad"])
        for name in state.keys() - {"data", "label", "requires_grad"}:
            setattr(self, name, state[name])

    # micrograd's recipe for drawing a graph reads these two.

    @property
    def _prev(self: Any) -> set[Any]:
        return set(steps.parents(self))

    @property
    def _op(self) -> str:
        return step.op.symbol if (step := steps.step_of(cast(Node, self))) else ""


def constant_of(x: Number) -> Number:
    """The numbers in `x`, to be stored as `.data` or `.grad`, where no gradient can follow them."""
    if isinstance(x, Node) and x.requires_grad:
        raise TypeError("expected plain numbers, but got a node; pass its .data")
    return steps.seen_of(x)


def install() -> None:
    for kind in (MathMethods, Methods, ArrayLike, NodeProtocols):
        for name, member in vars(kind).items():
            if name not in ("__module__", "__doc__", "__slots__", "__annotations__"):
                setattr(extensions.NodeExtensions, name, member)
