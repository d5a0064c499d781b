"""Array's operators, methods and attributes: an ndarray's, and then a Tensor's."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.refusal import NoRule
from microbp.engine.op import Op, Operand
from microbp.follow import numpy_calls, operators
from microbp.follow.array import Array, dtype_of, is_complex, new_array, numbers_of
from microbp.follow.calls import DIRECT, call, cut, prepare
from microbp.follow.flat import Flat
from microbp.follow.refusal import refusal
from microbp.follow.rules import in_place
from microbp.follow.tracked import frozen, plain, store, thawed

Function = Callable[..., Any]

# Each of these is NumPy's function of the same name.
_REDUCING = ("sum", "mean", "prod", "max", "min", "var", "std", "cumsum", "any", "all")
_DELEGATED = ("argmax", "argmin", "argsort", "argpartition", "choose", "cumprod", "diagonal", "dot")
_DELEGATED += ("nonzero", "put", "repeat", "round", "searchsorted", "swapaxes", "take", "trace")  # type: ignore[assignment]


class ArrayMethods:
    """Never a base class: `install` copies these to Array, which is defined before `call` is."""

    __hash__ = object.__hash__
    __array_priority__ = 100.0
    __pandas_priority__ = 5000

    def _apply(self, op: Op, args: Sequence[Any], **params: Any) -> Any:
        return thawed(op(*map(frozen, args), **params))

    def _as_index(self: Any) -> Any:
        x = self._read()
        return x._as_index() if isinstance(x, Operand) else x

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

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        return self._read().__reduce_ex__(protocol)

    def astype(
        self: Any, dtype: Any, order: Any = "K", *_: Any, copy: bool = True, **__: Any
    ) -> Any:
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self.copy(order) if copy else self
        x = self._read()
        if not isinstance(x, Operand):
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


def _fixed(shape: Any) -> Any:
    return tuple(shape) if isinstance(shape, list | np.ndarray) else shape


def _keeps_order(x: Any, order: Any) -> bool:
    """Whether a node's value is laid out as its copy in this order would be."""
    value = getattr(x, "_value", None)
    flags = value.flags if type(value) is np.ndarray else None
    return order in ("K", "A") or (order == "C" and (flags is None or flags.c_contiguous))


def _reducing(name: str) -> Function:
    function = getattr(np, name)

    def method(self: Array, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs or name in ("any", "all"):
            return call(function, self, *args, **kwargs)()
        return thawed(getattr(self._read(), name)())

    return method


def _delegated(name: str) -> Function:
    function = getattr(np, name)
    return lambda *args, **kwargs: call(function, *args, **kwargs)()


def _of_node(name: str) -> property:
    return property(
        lambda self: getattr(self._read(), name), lambda self, x: setattr(self._read(), name, x)
    )


def install() -> None:
    members = {k: v for k, v in vars(ArrayMethods).items() if k not in _OF_THE_CLASS}
    members |= {name: _reducing(name) for name in _REDUCING}
    members |= {name: _delegated(name) for name in _DELEGATED}
    members |= {name: _of_node(name) for name in ("grad", "label", "requires_grad")}
    members["data"] = members["data"].setter(_of_node("data").fset)
    for name in ("real", "imag", "flat"):
        members[name] = members[name].setter(
            lambda self, x, name=name: getattr(self, name).__setitem__(..., x)
        )
    for name in ("flags", "strides", "itemsize", "nbytes", "base", "device"):
        members[name] = property(lambda self, name=name: getattr(self._own_cells(), name))
    for name in operators.OPERATORS:
        members[f"__{name}__"] = lambda x, y, name=name: operators.operate(name, x, y)
    for name in operators.ARITHMETIC:
        members[f"__r{name}__"] = lambda y, x, name=name: operators.operate(name, x, y)
        members[f"__i{name}__"] = lambda x, y, name=name: operators.update(name, x, y)
    for name in ("neg", "pos", "abs", "invert"):
        members[f"__{name}__"] = lambda x, name=name: thawed(getattr(operator, name)(x._read()))
    for name, member in members.items():
        setattr(Array, name, member)
        if type(member) is FunctionType:
            DIRECT[id(member)] = in_place(member), None


_OF_THE_CLASS = ("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__")
_OF_THE_CLASS += ("__firstlineno__", "__static_attributes__")  # type: ignore[assignment]
