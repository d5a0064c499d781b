"""`np.matrix` in followed code: `*` and `**` are matrix products, and results keep two axes.

Any other call runs on the arrays. NumPy then runs it on plain matrices, to tell whether the result
is a matrix, and of what shape.
"""

import operator
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Keywords, Thunk
from microbp.follow.mutable.array import Array, numbers_of
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import frozen, is_tracked, mapped, plain, store
from microbp.follow.registry import in_place
from microbp.follow.rules.numpy import as_array
from microbp.follow.runtime import numpy_calls
from microbp.follow.runtime.calls import call
from microbp.follow.runtime.operators import operate
from microbp.ops.shape import shape_of

Function = Callable[..., Any]


def _binary(name: str) -> Function:
    return lambda x, y: apply_operator(name, x, y)


def _three_ways(name: str) -> tuple[Function, Function, Function]:
    """An operator's method, its reflection, and its form in place."""

    def update(self: "Matrix", other: Any) -> "Matrix":
        store(self.A, ..., _array_of(apply_operator(name, self, other)))
        return self

    return _binary(name), lambda y, x: apply_operator(name, x, y), in_place(update)


class Matrix(Proxy):
    """An Array with two axes that has np.matrix's manners."""

    __slots__ = ("A",)
    __hash__ = object.__hash__
    __array_ufunc__ = None
    _is_matrix = True

    __add__, __radd__, __iadd__ = _three_ways("add")
    __sub__, __rsub__, __isub__ = _three_ways("sub")
    __mul__, __rmul__, __imul__ = _three_ways("mul")
    __truediv__, __rtruediv__, __itruediv__ = _three_ways("truediv")
    __pow__, __rpow__, __ipow__ = _three_ways("pow")
    __matmul__, __rmatmul__, __imatmul__ = _three_ways("matmul")
    __mod__, __floordiv__ = _binary("mod"), _binary("floordiv")
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("lshift"), _binary("rshift")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __eq__, __ne__ = _binary("eq"), _binary("ne")

    def __init__(self, array: Any) -> None:
        self.A = array

    def _read(self) -> Any:
        return self.A._read()

    def _wrapper(self) -> Function:
        return operator.methodcaller("view", np.matrix)

    def _as_plain(self) -> Any:
        numbers = plain(self.A)
        return numbers if isinstance(numbers, Operand) else numbers.view(np.matrix)

    def __getattr__(self, name: str) -> Any:
        if name in _COMPUTED:
            return _COMPUTED[name](self)
        if name.startswith("_"):
            raise AttributeError(name)
        if not callable(member := getattr(self.A, name)):
            return Matrix(member) if name in ("T", "real", "imag") else member
        return partial(_method, name, self)

    def __getitem__(self, index: Any) -> Any:
        return _as_numpy_would(operator.getitem, operator.getitem, self, index)

    def __setitem__(self, index: Any, x: Any) -> None:
        x = _array_of(x)
        if np.size(x) > 1:
            x = np.broadcast_to(0, shape_of(self[index])) + x
            x = x.reshape(shape_of(self.A[index]))
        store(self.A, index, x.reshape(()) if np.size(x) == 1 and shape_of(x) else x)

    def __len__(self) -> int:
        return len(self.A)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __neg__(self) -> "Matrix":
        return Matrix(-self.A)

    def __abs__(self) -> "Matrix":
        return Matrix(abs(self.A))

    def __bool__(self) -> bool:
        return bool(self.A)

    def __repr__(self) -> str:
        return repr(self._as_plain())


_COMPUTED: dict[str, Function] = {
    "A1": lambda m: m.A.ravel(),
    "H": lambda m: Matrix(m.A.T.conj()),
    "I": lambda m: Matrix(call(np.linalg.inv if len(set(m.shape)) == 1 else np.linalg.pinv, m.A)()),
}


def _array_of(x: Any) -> Any:
    if type(x) is Matrix:
        return x.A
    return stand_in(np.asarray(x)) if type(x) is np.matrix else x


def _wrapped(x: Any) -> Any:
    if type(x) is Array:
        return Matrix(x)
    return x.view(np.matrix) if type(x) is np.ndarray else x


def _example(x: Any) -> Any:
    """Plain numbers of x's shape and kind: its own, unless it is traced."""
    if not isinstance(x, Operand):
        return x
    numbers = numbers_of(frozen(x))
    if numbers is None:
        shape = shape_of(x)
        numbers = (
            np.eye(*shape) + 1 if len(shape) == 2 else np.ones(shape, getattr(x, "dtype", float))
        )
    return np.array(numbers).view(np.matrix if type(x) is Matrix else np.ndarray)[()]


def _as_numpy_would(followed: Function, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    arrays, options = mapped(_array_of, (args, kwargs))
    result = followed(*arrays, **options)
    examples, options = mapped(_example, (args, kwargs), scalars=True)
    with warnings.catch_warnings():  # about the examples; another thread's must still be heard
        warnings.filterwarnings("ignore", module=r"(numpy|scipy|microbp\.follow)\b")
        return _like(result, original(*examples, **options))


def _like(result: Any, model: Any) -> Any:
    if isinstance(model, list | tuple) and isinstance(result, list | tuple):
        parts = map(_like, result, model)
        return list(parts) if isinstance(result, list) else tuple.__new__(type(result), parts)
    if type(model) is not np.matrix:
        return result
    return _wrapped(as_array(result).reshape(model.shape))


@in_place
def _method(name: str, /, *args: Any, **kwargs: Any) -> Any:
    def method(x: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(x, name)(*args, **kwargs)

    if name in ("sort", "fill", "put", "partition"):
        return method(*mapped(_array_of, args), **kwargs)
    return _as_numpy_would(method, method, *args, **kwargs)


def apply_operator(name: str, x: Any, y: Any) -> Any:
    """An operator, where one side is a matrix and one side is tracked."""
    left, right = (as_array(z) if isinstance(z, list | tuple) else _array_of(z) for z in (x, y))
    if name == "pow" and type(x) in (Matrix, np.matrix):
        return _wrapped(call(np.linalg.matrix_power, left, operator.index(right))())
    if name == "mul" and shape_of(left) and shape_of(right):
        return _wrapped(operate("matmul", _as_rows(left), _as_rows(right)))
    result = operate(name, left, right)
    return _wrapped(_as_rows(result)) if len(shape_of(result)) in (1, 2) else result


def _as_rows(x: Any) -> Any:
    return x if len(shape_of(x)) == 2 else x.reshape(1, -1)


def apply_ufunc(ufunc: np.ufunc, method: str, args: Args, kwargs: Keywords) -> Any:
    def followed(*args: Any, **kwargs: Any) -> Any:
        return numpy_calls.apply_ufunc(ufunc, method, args, kwargs)

    return _as_numpy_would(followed, getattr(ufunc, method), *args, **kwargs)


def prepare(function: Function, args: Args, kwargs: Keywords) -> Thunk:
    def followed(*args: Any, **kwargs: Any) -> Any:
        return call(function, *args, **kwargs)()

    return partial(_as_numpy_would, followed, function, *args, **kwargs)


@in_place
def _matrix(data: Any, dtype: Any = None, copy: bool = True) -> Any:
    if not is_tracked(data):
        return np.matrix(data, dtype, copy)
    array = call(np.array, _array_of(data), dtype, copy=copy or None, ndmin=2)()
    if array.ndim > 2:
        raise ValueError("matrix must be 2-dimensional")
    return _wrapped(array)


RULES: dict[Any, Function] = {
    np.matrix: _matrix,
    np.asmatrix: in_place(lambda data, dtype=None: _matrix(data, dtype, False)),
    np.bmat: in_place(lambda obj: _matrix(call(np.block, mapped(_array_of, obj))())),
}
