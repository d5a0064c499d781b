"""Array's operators, methods and attributes: an ndarray's, and then a Tensor's."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.refusal import NoRule
from microbp.arrays.tensor import Tensor
from microbp.engine.op import Op, Operand
from microbp.follow.mutable.array import Array, dtype_of, is_complex, numbers_of
from microbp.follow.mutable.tracked import frozen, is_tracked, plain, store, thawed
from microbp.follow.mutable.views import ViewMethods
from microbp.follow.refusal import refusal
from microbp.follow.rules import in_place
from microbp.follow.runtime import numpy_calls, operators
from microbp.follow.runtime.calls import DIRECT, call, cut, prepare
from microbp.follow.runtime.flat import Flat

Function = Callable[..., Any]

# Each of these is NumPy's function of the same name.
_REDUCING = ("sum", "mean", "prod", "max", "min", "var", "std", "cumsum")
_DELEGATED = """all any argmax argmin argpartition argsort choose cumprod diagonal dot nonzero put
    repeat round searchsorted swapaxes take trace"""


class ArrayMethods:
    """Never a base class: `install` copies these to Array, which is defined before `call` is."""

    __hash__ = object.__hash__
    __array_priority__ = 100.0
    __pandas_priority__ = 5000

    def _apply(self, op: Op, args: Sequence[Any], **params: Any) -> Any:
        return thawed(op(*map(frozen, args), **params))

    def _as_index(self: Any) -> Any:
        x = self._read()
        return x if type(x) is np.ndarray else x._as_index()

    def __getattr__(self: Any, name: str) -> Any:
        if name.startswith("__") or name in Array.__slots__:
            raise AttributeError(name)
        x = self._read()
        if callable(getattr(np.ndarray, name, None)) and not hasattr(x, name):
            return partial(_refuse, f"ndarray.{name}")
        member = getattr(x, name)
        return partial(lambda *a, **k: prepare(member, a, k)()) if callable(member) else member

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return numpy_calls.apply_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        return prepare(function, args, kwargs)()

    def __array__(self: Any, dtype: Any = None, copy: Any = None) -> Any:
        x = self._read()
        if isinstance(x, Operand):
            return np.asarray(x, dtype)
        x = np.array(x, dtype)
        x.flags.writeable = bool(copy)  # a write to this copy would be lost
        return x

    def __setitem__(self, index: Any, x: Any) -> None:
        store(self, index, x)

    def __len__(self: Any) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self: Any) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(self.shape[0]))

    def __contains__(self: Any, x: Any) -> bool:
        return bool(np.any(self == x))

    def __bool__(self: Any) -> bool:
        return bool(self._read())

    def __float__(self: Any) -> float:
        return float(self._read())

    def __index__(self: Any) -> int:
        return operator.index(self._read())

    def __format__(self: Any, spec: str) -> str:
        return format(self._read() if spec else plain(self), spec)

    def __repr__(self) -> str:
        return repr(plain(self))

    def __str__(self) -> str:
        return str(plain(self))

    def __divmod__(self: Any, y: Any) -> Any:
        return self // y, self % y

    @property
    def ndim(self: Any) -> int:
        return len(self.shape)

    @property
    def size(self: Any) -> Any:
        return (self._cells if self._node is None else self._node).size

    @property
    def dtype(self: Any) -> Any:
        if self._node is None:
            return self._memory.kind or self._cells.dtype
        return dtype_of(self._node)

    @property
    def data(self: Any) -> Any:
        cut(self)
        return self._read().data

    @property
    def flat(self) -> Flat:
        return Flat(self)

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        return self._read().__reduce_ex__(protocol)

    def astype(
        self: Any, dtype: Any, order: Any = "K", *_: Any, copy: bool = True, **__: Any
    ) -> Any:
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self.copy(order) if copy else self
        x = self._read()
        if not is_tracked(x):
            return np.asarray(x).astype(dtype)
        if dtype.kind == "O":
            return np.array(self.tolist(), object)
        if dtype.kind in "biuUS":
            if (numbers := numbers_of(x)) is not None:
                return np.asarray(numbers).astype(dtype)
            whole: Any = x if self.dtype.kind in "biu" else call(np.trunc, x)()
            return thawed(
                x != 0 if dtype.kind == "b" else getattr(whole, "_value", whole).astype(dtype)
            )
        if dtype.itemsize < (16 if dtype.kind == "c" else 8):
            raise refusal("astype", f"numbers with a gradient are float64, and cannot be {dtype}")
        return Array(x + 0j if dtype.kind == "c" else x.real if is_complex(x) else x * 1.0)

    def tolist(self: Any) -> Any:
        return [x.tolist() for x in self] if self.shape else self[()]

    def item(self: Any, *index: Any) -> Any:
        cut(self)
        if not index:
            return self._read().item()
        return (self[index] if len(index) > 1 else self.flat[index[0]]).item()

    def fill(self, value: Any) -> None:
        store(self, ..., value)

    def sort(self, *args: Any, **kwargs: Any) -> None:
        store(self, ..., call(np.sort, self, *args, **kwargs)())

    def partition(self, *args: Any, **kwargs: Any) -> None:
        store(self, ..., call(np.partition, self, *args, **kwargs)())

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return call(np.clip, self, min, max, out=out)()

    def compress(self, condition: Any, *args: Any, **kwargs: Any) -> Any:
        return call(np.compress, condition, self, *args, **kwargs)()

    def conj(self: Any) -> Any:
        return call(np.conjugate, self)() if self.dtype.kind == "c" else self

    conjugate = conj

    def setflags(self: Any, *args: Any, **kwargs: Any) -> None:
        self._own_cells().setflags(*args, **kwargs)

    def is_integer(self: Any) -> Any:
        return call(np.floor, self)() == self


def _refuse(name: str, *args: Any, **kwargs: Any) -> NoReturn:
    raise refusal(name, str(NoRule(name)))


def _reducing(name: str) -> Function:
    function, simple = getattr(np, name), {"axis"} if name == "cumsum" else {"axis", "keepdims"}

    def method(self: Array, *args: Any, **kwargs: Any) -> Any:
        x = self._read()
        if type(x) is Tensor and len(args) < 2 and kwargs.keys() <= simple:
            return thawed(getattr(x, name)(*args, **kwargs))
        return call(function, self, *args, **kwargs)()

    return method


def _delegated(name: str) -> Function:
    function = getattr(np, name)
    return lambda *args, **kwargs: call(function, *args, **kwargs)()


def _binary(hook: Function, name: str, is_reflected: bool = False) -> Function:
    return (lambda y, x: hook(name, x, y)) if is_reflected else lambda x, y: hook(name, x, y)


def _unary(function: Function) -> Function:
    return lambda self: thawed(function(self._read()))


def _filling(name: str) -> Function:
    return lambda self, x: operator.setitem(getattr(self, name), ..., x)


def _of_cells(name: str) -> property:
    return property(lambda self: getattr(self._own_cells(), name))


def _of_node(name: str) -> property:
    return property(
        lambda self: getattr(self._read(), name), lambda self, x: setattr(self._read(), name, x)
    )


def install() -> None:
    both = vars(ArrayMethods) | vars(ViewMethods)
    members = {name: member for name, member in both.items() if name not in _OF_THE_CLASS}
    members |= {name: _reducing(name) for name in _REDUCING}
    members |= {name: _delegated(name) for name in _DELEGATED.split()}
    members |= {name: _of_node(name) for name in ("grad", "label", "requires_grad")}
    members["data"] = members["data"].setter(_of_node("data").fset)
    for name in ("real", "imag", "flat"):
        members[name] = members[name].setter(_filling(name))
    for name in ("flags", "strides", "itemsize", "nbytes", "base", "device"):
        members[name] = _of_cells(name)
    for name in operators.OPERATORS:
        members[f"__{name}__"] = _binary(operators.operate, name)
    for name in operators.ARITHMETIC:
        members[f"__r{name}__"] = _binary(operators.operate, name, is_reflected=True)
        members[f"__i{name}__"] = _binary(operators.update, name)
    for name in ("neg", "pos", "abs", "invert"):
        members[f"__{name}__"] = _unary(getattr(operator, name))
    for name, member in members.items():
        setattr(Array, name, member)
        if type(member) is FunctionType:
            DIRECT[id(member)] = in_place(member), None


_OF_THE_CLASS = ("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__")
_OF_THE_CLASS += ("__firstlineno__", "__static_attributes__")  # type: ignore[assignment]
