"""Find the tracked numbers in any value, and change their form.

A tracked array has three forms. Rules take it `frozen`, as a node. Followed code has it `thawed`,
as an Array. Functions without a gradient take it `plain`.
"""

import copy
import operator
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any
from weakref import ProxyTypes

import numpy as np

from microbp.arrays.convert import numeric
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.mutable.array import Array, as_mutable, dtype_of, numbers_of
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in, writable
from microbp.follow.origins import Origin, is_stateless, origin_of
from microbp.follow.state import current

CONSTANTS = frozenset(
    {float, int, bool, complex, str, bytes, type(None), slice, range, type, ModuleType}
    | {np.float64, np.int64, np.bool_, np.complex128, np.dtypes.Float64DType}
)
SCALARS = CONSTANTS | {Value}
_MUTABLE = (Array, Proxy)
_DEEPEST = 32  # NumPy has no use for lists nested more deeply, and a list may hold itself
_MOST_VISITS = 2000


def is_tracked(x: Any, depth: int = 0) -> bool:
    """Whether x is a tracked number or array, or a container of one."""
    kind = type(x)
    if kind is Value or kind is Array:
        return True
    if kind in CONSTANTS:
        return False
    if kind is np.ndarray:
        return stand_in(x) is not x or (x.dtype.hasobject and _any_tracked(x.ravel(), depth))
    if isinstance(x, (list, tuple, deque)):
        return _any_tracked(x, depth)
    if isinstance(x, dict):
        return _any_tracked(x.values(), depth) or stand_in(x) is not x
    return isinstance(x, Operand) or stand_in(x) is not x


def _any_tracked(parts: Any, depth: int) -> bool:
    if depth < _DEEPEST and not CONSTANTS.issuperset(map(type, parts)):
        for part in parts:
            if is_tracked(part, depth + 1):
                return True
    return False


def reaches(roots: Iterable[Any], wanted: Callable[[Any], bool] | None = None) -> bool:
    """Whether code that is given `roots` could get at a tracked number, by attributes or closures.

    A search that grows too long says yes, unless it is for something particular that is `wanted`.
    """
    waiting, seen = deque(roots), set()
    while waiting:
        x = waiting.popleft()
        if type(x) in CONSTANTS or id(x) in seen:
            continue
        if type(x) in ProxyTypes and not _is_alive(x):
            continue
        if isinstance(x, Operand) or stand_in(x) is not x:
            if wanted is None or wanted(x):
                return True
            continue
        seen.add(id(x))
        if len(seen) > _MOST_VISITS:
            return wanted is None
        parts = _parts(x)
        if not CONSTANTS.issuperset(map(type, parts)):
            waiting.extend(parts)
    return False


def _is_alive(proxy: object) -> bool:
    try:
        return proxy.__class__ is not None
    except ReferenceError:
        return False


def _parts(x: Any) -> Any:
    if type(x) is np.ndarray:
        return x.ravel() if x.dtype == object else ()
    if isinstance(x, list | tuple | set | deque):
        return x
    if isinstance(x, dict):
        return x.values()
    if type(x) is FunctionType:
        parts = [*(x.__defaults__ or ()), *map(_contents, x.__closure__ or ())]
        named = map(x.__globals__.get, x.__code__.co_names)
        if origin_of(x.__code__.co_filename) is Origin.USER:
            parts += named
        elif not is_stateless(x.__code__.co_filename):
            parts += [part for part in named if not callable(part)]
        return parts
    if type(x) is MethodType:
        return x.__self__, x.__func__
    if isinstance(x, partial):
        return x.func, x.args, x.keywords
    if isinstance(x, type) or type(x).__module__.partition(".")[0] in _SEALED:
        return ()
    slots = getattr(type(x), "__slots__", ())
    parts = [slot_of(x, name, None) for name in slots if name[:2] != "__"]
    return [*parts, *slot_of(x, "__dict__", {}).values()] if type(x).__dictoffset__ else parts


def slot_of(x: Any, name: str, default: Any) -> Any:
    """Without asking `__getattr__`, which may recurse on an object that is half made."""
    try:
        return object.__getattribute__(x, name)
    except AttributeError:
        return default


_SEALED = ("pandas", "logging", "threading", "matplotlib")  # these never hold a tracked number


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def mapped(
    convert: Callable[[Any], Any],
    x: Any,
    scalars: bool = False,
    depth: int = 0,
    is_leaf: Callable[[Any], bool] | None = None,
) -> Any:
    """Containers with `convert` applied to their leaves. One that does not change is not copied.

    Values are passed over, unless `scalars` is set.
    """
    kind: Any = type(x)
    if kind in CONSTANTS:
        return x
    if kind is Array or kind is Value or kind is Tensor or kind is np.ndarray:
        return convert(x)
    if is_leaf is not None and is_leaf(x):
        return convert(x)
    if isinstance(x, (list, tuple, deque)):
        parts: Any = x
    elif kind is dict or (isinstance(x, dict) and stand_in(x) is x):  # as SciPy's dok may not be
        parts = x.values()
    elif hasattr(kind, "__dataclass_fields__"):
        names = list(kind.__dataclass_fields__ | getattr(x, "__dict__", {}))
        parts = [getattr(x, name, None) for name in names]
    else:
        return convert(x)
    if depth == _DEEPEST or (CONSTANTS if scalars else SCALARS).issuperset(map(type, parts)):
        return x
    new = [mapped(convert, part, scalars, depth + 1, is_leaf) for part in parts]
    if all(map(operator.is_, new, parts)):
        return x
    if kind is list or kind is tuple:
        return kind(new)
    if kind is dict:
        return dict(zip(x, new, strict=True))
    if isinstance(x, tuple):
        return tuple.__new__(kind, new) if not hasattr(x, "__dict__") else _like(x, new)
    x = copy.copy(x)
    if isinstance(x, list | deque):
        x.clear()
        x.extend(new)
    elif isinstance(x, dict):
        x.update(zip(list(x), new, strict=True))
    else:
        for name, old, part in zip(names, parts, new, strict=True):
            if part is not old:
                object.__setattr__(x, name, part)
    return x


def _like(x: Any, parts: list[Any]) -> Any:
    new = tuple.__new__(type(x), parts)
    vars(new).update(vars(x))
    return new


def _frozen(x: Any) -> Any:
    if type(x) is Value or type(x) is Tensor:
        return x
    if type(x) is not Array:
        x = stand_in(x)
    return x._read() if issubclass(type(x), _MUTABLE) else x


def frozen(x: Any) -> Any:
    """x with a node, or another immutable operand, for each tracked array in it."""
    return x if type(x) is Value else x._read() if type(x) is Array else mapped(_frozen, x)


def frozen_arrays(x: Any) -> Any:
    """Like `frozen`, but a table or a matrix stays as it is."""
    return mapped(lambda leaf: leaf if isinstance(stand_in(leaf), Proxy) else _frozen(leaf), x)


def thawed(x: Any) -> Any:
    """x with a new mutable Array for each operand in it that has axes."""
    kind = type(x)
    if kind is Value or kind is np.ndarray or kind is float:
        return x
    if kind is Tensor:
        return Array(x)
    if kind is list and x and type(x[0]) is Tensor:  # parameters, most likely
        return [Array(part) if type(part) is Tensor else thawed(part) for part in x]
    return mapped(as_mutable, x)


def live(x: Any) -> Any:
    """x with the stand-in for each plain array in it that has received tracked numbers."""
    return mapped(stand_in, x) if current().stand_ins else x


def _plain(x: Any) -> Any:
    x = stand_in(x)
    if not isinstance(x, Operand):
        return x
    if isinstance(x, _MUTABLE):
        return x._as_plain()
    numbers = numbers_of(x)
    if numbers is None:
        return x
    return np.array(numbers) if np.ndim(numbers) else numbers


def plain(x: Any) -> Any:
    """x with plain numbers for the tracked ones. Those that are only traced stay operands."""
    return mapped(_plain, x, scalars=True)


def joined(x: Any) -> Any:
    """A tracked number, array, or list of parts, as one operand. Anything else stays as it is."""
    x = frozen(list(x) if type(x) is deque else x)
    return numeric(x) if not isinstance(x, Operand) and is_tracked(x) else x


def store(array: Any, index: Any, x: Any) -> None:
    """`array[index] = x`, for an Array or a plain array."""
    if type(array) is not Array:
        array = stand_in(array)
    if type(x) not in SCALARS and array.dtype != object:
        x = joined(x)
    if type(array) is Array:
        array._write(index, x)
    elif array.dtype == object:
        array[index] = np.array(x.tolist(), "O") if type(x := live(x)) is Array else x
    elif not isinstance(x, Operand) and not (isinstance(index, Operand) and array.dtype == float):
        array[index] = x
    elif array.dtype == bool or (array.dtype.kind in "iu" and is_whole(x)):
        array[index] = np.asarray(x != 0 if array.dtype == bool else x)
    else:
        writable(array)._write(index, x)


def is_whole(x: Any) -> bool:
    """Whether an operand is a traced mask or traced integers."""
    return dtype_of(x).kind in "biu"
