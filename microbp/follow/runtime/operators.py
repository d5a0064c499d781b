"""The hooks on operators, in-place ones and comparisons included."""

import operator
from functools import partial
from types import FunctionType
from typing import Any, cast

import numpy as np

from microbp.arrays.convert import numeric
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.interpreter import Function
from microbp.follow.journal import leaving
from microbp.follow.journal.places import CONTAINERS
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.scalars import is_python_number
from microbp.follow.mutable.shadows import stand_in, writable
from microbp.follow.mutable.tracked import (
    SCALARS,
    frozen,
    is_tracked,
    joined,
    plain,
    reaches,
    thawed,
)
from microbp.follow.refusal import refused
from microbp.follow.registry import Matrices, adapter
from microbp.follow.runtime.calls import prepare, unwrapped
from microbp.follow.runtime.escapes import has_gradient, note_text
from microbp.follow.runtime.float_errors import replay_formula
from microbp.follow.state import WATCHED, current

ARITHMETIC = ("add", "sub", "mul", "truediv", "pow", "mod", "floordiv", "matmul")
ARITHMETIC += ("and", "or", "xor", "lshift", "rshift")  # type: ignore[assignment]
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_REFLECTED = {name: f"__{_MIRRORED.get(name, 'r' + name)}__" for name in (*ARITHMETIC, *_MIRRORED)}
OPERATORS = {name: getattr(operator, f"__{name}__") for name in _REFLECTED}
_IN_PLACE = {name: getattr(operator, f"__i{name}__") for name in ARITHMETIC}

_NATIVE = SCALARS | {dict, set, Tensor}  # their operators need no help
_blank, ndarray = object.__new__, np.ndarray
_UNSIGNED = _NATIVE - {np.bool_}


def use(x: Any) -> Any:
    """The hook on an operand of + - * / or **. The formula's result goes to `made`."""
    kind = type(x)
    if kind in _NATIVE:
        return x
    if kind is Array:
        return x._node if x._memory is None else x._read()
    if kind is ndarray:
        return x if not current().stand_ins or (array := stand_in(x)) is x else array._read()
    if kind is list or kind is tuple:
        return _Overloaded(x) if not SCALARS.issuperset(map(type, x)) and is_tracked(x) else x
    return frozen(x) if _is_numeric(x) else _Overloaded(x)


def signed(x: Any) -> Any:
    """`use`, beside a minus sign. `(x > 0) - (x < 0)` is fine for floats, so it stays so."""
    kind = type(x)
    if kind in _UNSIGNED:
        return x
    return x._read() if kind is Array else int(x) if kind is np.bool_ else use(x)


def negated(x: Any) -> Any:
    """`use`, after `~`. A comparison of tracked numbers is negated, even if they are floats."""
    return np.bool_(x) if type(x) is bool and current().has_compared else use(x)


def operands(x: Any, y: Any) -> tuple[Any, Any]:
    """`use` for both sides of an operator, where computing the right one may write to the left."""
    kind = type(x)
    if kind not in _NATIVE:
        x = x._node if kind is Array and x._memory is None else use(x)
    kind = type(y)
    if kind not in _NATIVE:
        y = y._node if kind is Array and y._memory is None else use(y)
    return x, y


def signed_operands(x: Any, y: Any) -> tuple[Any, Any]:
    """`operands`, for a minus sign."""
    return (signed(x), signed(y)) if np.bool_ in (type(x), type(y)) else operands(x, y)


def made(x: Any) -> Any:
    """The hook on the result of a formula."""
    if WATCHED:
        replay_formula(x)
    kind = type(x)
    if kind in SCALARS or kind is ndarray:
        return x
    if kind is Tensor:
        array = _blank(Array)  # `Array(x)`, in half the time
        array._node, array._memory = x, None
        return array
    if kind is _Overloaded:
        return x.subject
    return thawed(x) if isinstance(x, Operand) else x


def _is_numeric(x: Any) -> bool:
    """Whether x's operators are NumPy's or microbp's."""
    return isinstance(x, Operand | np.generic) and not issubclass(type(x), Proxy)


def _binary(name: str) -> Function:
    return lambda self, other: use(operate(name, self.subject, made(other)))


def _reflected(name: str) -> Function:
    return lambda self, other: use(operate(name, made(other), self.subject))


def _unary(name: str) -> Function:
    return lambda self: use(unary(name, self.subject))


class _Overloaded:
    """Stands in a formula for an object whose operators may be Python code, and follows them."""

    __slots__ = ("subject",)
    __array_ufunc__ = None

    def __init__(self, subject: Any) -> None:
        self.subject = subject

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("truediv"), _reflected("truediv")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __neg__ = _unary("neg")
    __pos__ = _unary("pos")
    __invert__ = _unary("invert")


def unary(name: str, x: Any) -> Any:
    """Any operator with one operand."""
    x = stand_in(x)
    method = getattr(type(x), f"__{name}__", None)
    if type(method) is FunctionType and not isinstance(x, Operand):
        return prepare(method, (x,), {})()
    return made(getattr(operator, name)(x))


def operate(name: str, x: Any, y: Any) -> Any:
    """Any operator with two operands."""
    if type(x) is str and name == "mod":
        return note_text(x % plain(y)) if has_gradient(y) else x % plain(y)
    left, right = use(x), use(y)
    if type(left) is _Overloaded or type(right) is _Overloaded:
        return _by_methods(name, stand_in(x), stand_in(y))
    return made(OPERATORS[name](left, right))


def used_product(x: Any, y: Any) -> Any:
    """`use(operate("matmul", x, y))` for operands that `use` has seen, in one step."""
    if type(x) is _Overloaded or type(y) is _Overloaded:
        return use(operate("matmul", made(x), made(y)))
    return x @ y


def _by_methods(name: str, x: Any, y: Any) -> Any:
    """Python's protocol for operators, with the methods that are written in Python followed."""
    if np.matrix in (type(x), type(y)) and is_tracked((x, y)):
        return cast(Matrices, adapter("numpy_matrix")).apply_operator(name, x, y)
    if "MaskedArray" in (type(x).__name__, type(y).__name__) and is_tracked((x, y)):
        try:
            return operate(name, numeric(frozen(x)), numeric(frozen(y)))
        except TypeError as error:
            raise refused(error) from None
    attempts = [(f"__{name}__", x, y), (_REFLECTED[name], y, x)]
    if type(x) is not type(y) and (issubclass(type(y), type(x)) or issubclass(type(y), Proxy)):
        attempts.reverse()
    elif isinstance(x, np.ndarray | np.generic) and not reaches((y,)):
        attempts.pop()  # NumPy decides for itself whether to leave it to y
    for method_name, first, second in attempts:
        if issubclass(type(first), Proxy):
            result = getattr(first, method_name)(second)
        elif type(
            method := getattr(type(first), method_name, None)
        ) is not FunctionType or isinstance(first, Operand):
            continue
        else:
            result = prepare(method, (first, second), {})()
        if result is not NotImplemented:
            return result
    if isinstance(x, np.ndarray | np.generic | Operand) or isinstance(y, np.ndarray | np.generic):
        x, y = joined(unwrapped(x)), joined(unwrapped(y))
    return made(OPERATORS[name](x, frozen(y) if isinstance(y, Operand) else y))


def compare(name: str, x: Any, y: Any) -> Any:
    """The hook on a comparison. It gives Python's booleans or NumPy's, as plain numbers would."""
    left, right = type(x), type(y)
    if left in SCALARS and right in SCALARS:
        truth = OPERATORS[name](x, y)
        if left is not Value and right is not Value:
            return truth
        if type(truth) is bool and is_python_number(x) and is_python_number(y):
            current().has_compared = True
            return truth
    else:
        truth = operate(name, x, y)
        if not (isinstance(x, Operand) or isinstance(y, Operand)):
            return truth
    return np.True_ if truth is True else np.False_ if truth is False else truth


def _comparing(name: str) -> Function:
    return lambda self, other: compare(name, self.side, other.side)


class link:
    """The hook on each side of a chain such as `low < f(x) < high`."""

    __slots__ = ("side",)

    def __init__(self, side: Any) -> None:
        self.side = side

    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparing, _MIRRORED)


def update(name: str, x: Any, y: Any) -> Any:
    """The hook on `x += y` and its like. It gives what is then assigned to x."""
    kind = type(x)
    if kind in SCALARS:
        if type(y) in SCALARS and kind is not str and not WATCHED:
            return OPERATORS[name](x, y)
        return operate(name, x, y)
    array = stand_in(x)
    if type(array) is Array:
        array._replace(joined(operate(name, array, y)))
        return x
    if isinstance(x, np.ndarray) and is_tracked(y) and not _is_decided(x, y):
        if x.dtype == object:
            x[...] = np.array(operate(name, x, y).tolist(), object)
        else:
            result = joined(operate(name, x, y))
            writable(x)._replace(result)
        return x
    if isinstance(x, CONTAINERS):
        leaving.note(x, len(x) if kind is list and name == "add" else 0)
    method = getattr(type(array), f"__i{name}__", None)
    if method is None:
        return operate(name, x, y)
    if type(method) is FunctionType:
        result = prepare(method, (array, y), {})()
        return operate(name, x, y) if result is NotImplemented else x if result is array else result
    return _IN_PLACE[name](x, np.asarray(y) if _is_decided(x, y) else stand_in(y))


def _is_decided(x: Any, y: Any) -> bool:
    """Whether a traced mask or count meets a plain one, and must give its values."""
    is_whole = isinstance(y, Operand) and getattr(y, "dtype", np.dtype(float)).kind in "biu"
    return is_whole and isinstance(x, np.ndarray) and x.dtype.kind in "biu"


def _updating(name: str) -> Function:
    return lambda self, y: update(name, self.old, y)


class Updated:
    """The old value in `a[i] += y` or `a.name += y`. Python asks it for the new one."""

    __slots__ = ("old",)

    def __init__(self, old: Any) -> None:
        self.old = old

    __iadd__ = _updating("add")
    __isub__ = _updating("sub")
    __imul__ = _updating("mul")
    __itruediv__ = _updating("truediv")
    __ipow__ = _updating("pow")
    __imod__ = _updating("mod")
    __ifloordiv__ = _updating("floordiv")
    __imatmul__ = _updating("matmul")
    __iand__ = _updating("and")
    __ior__ = _updating("or")
    __ixor__ = _updating("xor")
    __ilshift__ = _updating("lshift")
    __irshift__ = _updating("rshift")


BY_FUNCTION = {
    **{getattr(operator, f"__{name}__"): partial(operate, name) for name in ARITHMETIC},
    **{getattr(operator, name): partial(compare, name) for name in _MIRRORED},
    **{function: partial(update, name) for name, function in _IN_PLACE.items()},
    **{getattr(operator, name): partial(unary, name) for name in ("neg", "pos", "invert", "abs")},
    abs: partial(unary, "abs"),
}
