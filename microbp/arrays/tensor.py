"""An array in a graph, and how any operation on nodes is recorded in the engine's form."""

import copy
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from microbp.arrays.convert import operand
from microbp.arrays.hints import TensorOperator, ValueOperator
from microbp.arrays.methods import ArrayLike, Indexable
from microbp.engine import Value, table
from microbp.engine.node import Node, record
from microbp.engine.op import Number, Op, Operand
from microbp.engine.reverse import backward
from microbp.ops import ranks, steps
from microbp.ops import shape as moves
from microbp.ops.errors import refuser
from microbp.ops.events import report_comparison, report_decision
from microbp.ops.kinds import Replayed
from microbp.ops.matmul import matmul
from microbp.ops.shape import Shape, own_index, shape_of
from microbp.ops.steps import Applied

# mypy: disable-error-code=assignment
_new = object.__new__
_ZERO, _FLOAT = np.array(0.0), np.dtype(float)
_OPERATORS = {op.kernel: op for op in (table.add, table.subtract, table.multiply, table.divide)}
_OPERATORS[np.matmul] = matmul
_COMPARISONS = {table.less, table.less_equal, table.greater, table.greater_equal}
_COMPARISONS |= {table.equal, table.not_equal}
FILL_ADVICE = (
    "In place of filling an array with `out[i] = ...`, collect the parts in a list and call "
    "`np.stack(parts)`; to replace some entries, use `np.where(mask, new, old)`."
)


def apply(_: Node, op: Op, args: Sequence[Number], **params: Any) -> Any:
    """The result of an operation on nodes and constants: a node, unless it has no derivative."""
    operands: list[Node | None] = []
    seen, all_plain = [], True
    for x in args:
        if isinstance(x, Node):
            operands.append(x)
            x = x._snapshot() if x._data_is_out else x._value  # type: ignore[attr-defined]
        else:
            operands.append(None)
            if type(x) is ndarray:
                x = x.astype(float)
        seen.append(x)
        if type(x) is not ndarray and type(x) is not float:
            all_plain = False
    if not all_plain:
        result = op(*seen, **params)
    else:
        result = op.compute(seen, **params) if params else op.compute(seen)
    if op.partials:
        return recorded(op, operands, seen, result, params)
    if op in _COMPARISONS:
        report_comparison(*args, *seen)
    if op is not moves.frozen:
        report_decision(result, args)
    if not all_plain and isinstance(result, Replayed):
        result.asked_of = args
    return result


def recorded(
    op: Op,
    operands: Sequence[Node | None],
    seen: Sequence[Number],
    result: Number,
    params: dict[str, Any],
    node: Any = None,
) -> Any:
    """A node for a step that has been computed. `operands` has None for each constant."""
    applied = _new(Applied)
    applied.op, applied.params, applied.result = op, params, result
    if op.kink or op.reads_pass:
        applied.kink, applied.reads_pass = op.kink, op.reads_pass
    if node is None and type(result) is ndarray:  # the commonest case of `_blank`
        node = _new(Tensor)
        node.shape, node._grad, node._data_is_out = result.shape, None, False
    else:
        node = _blank(result, node)
    if len(seen) == 1:
        return record(node, result, applied, operands[0], None, seen[0], None)
    record(node, result, applied, operands[0], operands[1], seen[0], seen[1])
    if len(seen) > 2:
        applied.more_operands, applied.more_inputs = tuple(operands[2:]), tuple(seen[2:])
        node.requires_grad = any(x is not None and x.requires_grad for x in operands)
    return node


def new_leaf(value: Number, requires_grad: bool, node: Node | None = None) -> Any:
    """A Value or a Tensor, whichever suits a value that nobody else can change."""
    node = record(_blank(value, node), value, None, None, None, None, None)
    node.requires_grad = requires_grad
    return node


def _blank(value: Number, node: Any) -> Any:
    shape = () if type(value) is float else getattr(value, "shape", ())
    if node is None:
        if not shape:
            return _new(Value)
        node = _new(Tensor)
    elif isinstance(node, Value):
        return node
    node.shape, node._grad, node._data_is_out = shape, None, False
    return node


class NodeMethods(Node, ArrayLike):
    """What a node has beyond the engine: any operation, conversion, formatting and pickling.

    Value borrows these through `engine.extensions`, so none of them may use `super()`.
    """

    __slots__ = ()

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

    _apply: Any = apply

    def _keep_result(self) -> None:
        """Let the record hold the value that the step gave, since `.data` is about to change."""
        if self._made_by is not None and type(self._made_by) is not Applied:
            self._made_by = Applied.of(self._made_by, {}, self._value)

    def _copy_holding(self, value: Number) -> Any:
        return recorded(table.copy, (self,), (value,), value, {})

    def _start_from(self: Any, data: Any, label: str, requires_grad: bool) -> None:
        """Start as a leaf or, so that no gradient is dropped, as a copy of the nodes in `data`."""
        source = operand(data)
        value = steps.seen_of(source)
        if isinstance(source, Node) and source.requires_grad and requires_grad:
            recorded(table.copy, (source,), (value,), value, {}, self)
        else:
            new_leaf(value, bool(requires_grad), self)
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
            return moves.as_index(self._value)
        return ArrayLike._as_index(self)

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

    # Inside a transform, a copy keeps the gradient, and a node that has one is not pickled.

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Any:
        if _is_followed(self):
            return +self
        new = object.__new__(type(self))
        if memo is not None:
            memo[id(self)] = new
        state = self.__getstate__()
        new.__setstate__(state if memo is None else copy.deepcopy(state, memo))
        return new

    __copy__ = __deepcopy__

    def __reduce_ex__(self, protocol: Any) -> Any:
        if _is_followed(self) and (refusal := refuser.get()):
            raise refusal(
                "pickle",
                "a number would lose its gradient on the way to a file or another process. "
                "Pickle its .data, or do this work in the same process.",
            )
        return object.__reduce_ex__(self, protocol)

    # micrograd's recipe for drawing a graph reads these two.

    @property
    def _prev(self: Any) -> set[Any]:
        return set(steps.parents(self))

    @property
    def _op(self) -> str:
        return step.op.symbol if (step := steps.step_of(self)) else ""


def _is_followed(node: Node) -> bool:
    return refuser.get() is not None and (node.requires_grad or steps.is_traced(node))


def constant_of(x: Number) -> Number:
    """The numbers in `x`, to be stored as `.data` or `.grad`, where no gradient can follow them."""
    if isinstance(x, Node) and x.requires_grad:
        raise TypeError("expected plain numbers, but got a node; pass its .data")
    return steps.seen_of(x)


class Tensor(NodeMethods, Indexable):
    """An array that remembers how it was computed. A result with no axes is a Value.

    `requires_grad=False` marks data, for which no gradient is computed.

    >>> W = bp.Tensor([[1.0, 2.0], [3.0, 4.0]], label="W")
    >>> (W @ [0.5, -1.0]).sum().backward()
    >>> W.grad
    array([[ 0.5, -1. ],
           [ 0.5, -1. ]])
    """

    # The graph shares arrays and never writes to them. `.data` and `.grad` hand out arrays of the
    # user's own, which are made on first use. Once `.data` is out, each step takes a copy of it.
    __slots__ = ("_data_is_out", "_grad", "shape")
    __module__ = "microbp"  # for pickles
    _rank = ranks.TENSOR
    _grad: Number

    # These always give a Tensor, which is narrower than what other nodes declare.
    __add__: TensorOperator
    __radd__: TensorOperator
    __sub__: TensorOperator
    __rsub__: TensorOperator
    __mul__: TensorOperator
    __rmul__: TensorOperator
    __truediv__: TensorOperator
    __rtruediv__: TensorOperator
    __pow__: TensorOperator
    __rpow__: TensorOperator

    def __init__(self, data: Any, *, label: str = "", requires_grad: bool = True) -> None:
        self._start_from(data, label, requires_grad)

    @property
    def data(self) -> NDArray[np.float64]:
        """The array. Changing it changes nothing that was computed from it before."""
        if not self._data_is_out and not isinstance(self._value, Operand):
            self._value, self._data_is_out = np.array(self._value), True
        array: NDArray[np.float64] = self._value
        return array

    @data.setter
    def data(self, data: Any) -> None:
        if data is not self._value:  # `.data -= step` has already done its work
            self._value, self._data_is_out = self._fitted(data, ".data"), False

    @property
    def grad(self) -> NDArray[np.float64]:
        """The derivative of the output of `backward()` with respect to each entry."""
        if self._grad is None:
            self._grad = (
                np.zeros(self.shape) if self._adjoint is None else _summed(self._adjoint, _ZERO)
            )
        array: NDArray[np.float64] = self._grad
        return array

    @grad.setter
    def grad(self, grad: Any) -> None:
        if grad is None:
            self._grad = self._adjoint = None
        elif grad is not self._grad:
            filled = grad if np.ndim(grad) else moves.broadcast(operand(grad), shape=self.shape)
            self._grad = _summed(np.zeros(self.shape), self._fitted(filled, ".grad"))

    @property
    def dtype(self) -> np.dtype[np.float64]:
        return np.dtype(np.float64)

    def backward(self, gradient: Any = None) -> None:
        """Like `Value.backward`. With more than one entry, `gradient` must give their adjoints."""
        if gradient is None and self.size != 1:
            raise ValueError(
                f"backward() needs a single number, but this Tensor has shape {self.shape}; "
                "call .sum() first, or pass a gradient of that shape"
            )
        seed = np.ones(self.shape) if gradient is None else gradient
        backward(self, self._fitted(seed, "the gradient"))

    def __getitem__(self, index: Any) -> Any:
        params = {"index": own_index(index)}
        # Only the entries picked are copied, so that reading one does not cost the whole array.
        picked = moves.take(self._value, **params)
        if self._data_is_out and shape_of(picked):
            picked = picked.copy()
        return recorded(moves.take, (self,), (self._value,), picked, params)

    def __matmul__(self, other: Any) -> Any:
        if type(other) is Tensor and _are_factors(self.shape, other.shape):
            return apply(self, matmul, (self, other))
        return super().__matmul__(other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        """With a short way for an operator whose left side is an array of floats."""
        x, op = args[0], _OPERATORS.get(ufunc)
        is_short = op and method == "__call__" and type(x) is np.ndarray and not kwargs
        if is_short and x.dtype is _FLOAT and x.ndim:  # noqa: SIM102
            if op is not matmul or _are_factors(x.shape, self.shape):
                return apply(self, op, args)  # type: ignore[arg-type]
        return super().__array_ufunc__(ufunc, method, *args, **kwargs)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError(f"a Tensor cannot be changed in place. {FILL_ADVICE}")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self._refuse_conversion("np.asarray, np.array or `out[i] = ...`")

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        data = "" if self.requires_grad else ", requires_grad=False"
        entries = str(self._value).replace("\n", "\n" + " " * len("Tensor("))
        return f"Tensor({entries}{label}{data})"

    def _snapshot(self) -> Number:
        """The value of a node whose `.data` is out, in a form that nobody can change."""
        return operand(self._value.copy())

    def _receive(self, adjoint: Number) -> None:
        adjoint = steps.whole(adjoint)
        if self._made_by is not None:
            self._grad = None
        elif self._grad is not None or self._adjoint is not None:
            self._grad = _summed(self._adjoint if self._grad is None else self._grad, adjoint)
        self._adjoint = adjoint

    def _fitted(self, data: Any, what: str) -> Number:
        array = constant_of(operand(data))
        if shape_of(array) != self.shape:
            raise ValueError(f"{what} must have shape {self.shape}, but has {shape_of(array)}")
        return array


def _are_factors(left: Shape, right: Shape) -> bool:
    return 0 < len(right) < 3 and left[-1:] == right[:1]


def _summed(x: Number, y: Number) -> Number:
    total = x + y
    return total if isinstance(total, Operand) else np.asarray(total, order="C")
