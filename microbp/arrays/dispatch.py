"""NumPy's functions on nodes. Each is differentiated, has no gradient, or is refused by name.

NumPy's arguments are read here, once for all rules. Those that ask for what is done anyway are
dropped, and the rest reach the rule under NumPy's names.
"""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays.convert import numeric
from microbp.arrays.numpy import (
    einsum,
    fft,
    linalg,
    products,
    queries,
    reductions,
    shapes,
    signals,
    sorting,
    ufuncs,
)
from microbp.arrays.numpy.registry import Function, Rules
from microbp.arrays.numpy.ufuncs import UFUNCS as UFUNCS
from microbp.arrays.pytree import flatten
from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops import pairs
from microbp.ops.errors import NoRule
from microbp.ops.shape import broadcast, shape_of
from microbp.ops.steps import value_of

FUNCTIONS = Rules()
for _topic in (
    einsum,
    fft,
    linalg,
    products,
    queries,
    reductions,
    shapes,
    signals,
    sorting,
    ufuncs,
):
    for _function, _rule in _topic.RULES.items():
        FUNCTIONS.enter(_function, _rule)

_UNSET = np._NoValue
_RENAMED = {"a_min": "min", "a_max": "max", "newshape": "shape", "correction": "ddof"}
_RENAMED |= {"interpolation": "method"}
# These say how to store or to find a result, and not what it is.
_HARMLESS = {"casting", "copy", "device", "kind", "order", "overwrite_input", "stable", "subok"}


def has_rule(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return function.__name__ in UFUNCS
    return function in FUNCTIONS


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if method == "__call__" and name in UFUNCS and not kwargs:
        result = UFUNCS[name](*map(numeric, args))
        return np.bool_(result) if type(result) is bool else result
    shown = name if method == "__call__" else f"{name}.{method}"
    if name not in UFUNCS:
        raise NoRule(shown, elementwise=method == "__call__" and ufunc.signature is None)
    if method == "at":
        raise _writes(shown)
    options = {key: x for key, x in kwargs.items() if key not in _HARMLESS and x is not _UNSET}
    _no_out(shown, options)
    is_complex = _no_dtype(shown, options, args, ufunc, method)
    if method == "__call__":
        if isinstance(types := options.get("signature"), str) and set(types) <= set("d->"):
            del options["signature"]
        mask = options.pop("where", True)
        if extra := options.keys() - ({"axis"} if name == "vecdot" else set()):
            raise NoRule(f"{shown} with {min(extra)}=")
        inputs = (pairs.as_complex(x) if is_complex else x for x in map(numeric, args))
        result = UFUNCS[name](*inputs, **options)
        parts = result if type(result) is tuple else (result,)
        if mask is not True:  # NumPy leaves the other entries unset
            parts = tuple(table.where(numeric(mask), x, 0.0) for x in parts)
        parts = tuple(_laid_out(x, kwargs.get("order"), args) for x in parts)
        result = parts if len(parts) > 1 else parts[0]
    else:
        result = ufuncs.METHODS[method](ufunc, *args, **options)
    return np.bool_(result) if type(result) is bool else _finished(result, is_complex)


def call_function(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if function not in FUNCTIONS:
        raise NoRule(_name(function))
    form = _form(function)
    rule = form.rule
    if not kwargs and len(args) <= form.agreed and id(_UNSET) not in map(id, args):
        return rule(*args)
    options = dict(kwargs)
    if form.names is not None:
        options.update(zip(form.names[form.leading :], args[form.leading :], strict=False))
        missing = form.names[len(args) : form.leading]
        args = [*args[: form.leading], *(options.pop(key) for key in missing)]
    order = None if form.takes("order") else options.get("order")
    options = {
        key: x
        for key, x in options.items()
        if x is not _UNSET and (key not in _HARMLESS or form.takes(key))
    }
    for key in options.keys() & _RENAMED:  # where it is given, it overrides the other name
        if (x := options.pop(key)) is not form.defaults.get(key, _UNSET):
            options[_RENAMED[key]] = x
    _no_out(_name(function), options)
    is_complex = not form.takes("dtype") and _no_dtype(_name(function), options, args)
    for key in [key for key in options if not form.takes(key)]:
        if options.pop(key) is not form.defaults.get(key, _UNSET):
            raise NoRule(f"{_name(function)} with {key}=")
    return _finished(_laid_out(rule(*args, **options), order, args), is_complex)


class _Form(NamedTuple):
    """How a call of NumPy's function becomes a call of its rule."""

    rule: Function
    names: tuple[str, ...] | None  # NumPy's positional parameters; None if it has *args
    leading: int  # how many of those have no default, and go to the rule by position
    agreed: float  # how many the rule has in the same places
    keywords: frozenset[str] | None  # the rule's parameters; None if it has **options
    defaults: dict[str, Any]

    def takes(self, key: str) -> bool:
        return self.keywords is None or key in self.keywords


@cache
def _form(function: Function) -> _Form:
    rule = FUNCTIONS[function]
    if isinstance(rule, shapes.Moves):
        rule = rule.on_nodes or rule
    ours = inspect.signature(rule).parameters.values()
    try:
        theirs = inspect.signature(function).parameters.values()
    except ValueError:  # compiled, in an older NumPy; its rule has the same signature
        theirs = ours
    is_open = any(p.kind is p.VAR_KEYWORD for p in ours)
    keywords = None if is_open else frozenset(p.name for p in ours)
    defaults = {p.name: p.default for p in theirs}
    if any(p.kind is p.VAR_POSITIONAL for p in theirs):
        return _Form(rule, None, 0, np.inf, keywords, defaults)
    names, mine = (
        [p for p in side if p.kind <= p.POSITIONAL_OR_KEYWORD] for side in (theirs, ours)
    )
    agreed = leading = sum(p.default is p.empty for p in names)
    while agreed < min(len(names), len(mine)) and names[agreed].name == mine[agreed].name != "out":
        agreed += 1
    return _Form(rule, tuple(p.name for p in names), leading, agreed, keywords, defaults)


def _name(function: Function) -> str:
    return f"{function.__module__}.{function.__name__}"


def _no_out(name: str, options: dict[str, Any]) -> None:
    out = options.pop("out", None)
    if out is not None and out is not ...:  # which only asks for an array, not a scalar
        raise _writes(f"{name} with out=")


def _writes(call: str) -> TypeError:
    return TypeError(
        f"{call} would write a node into a plain array, and lose its gradient. Use the result "
        "instead, as in `a = a + x` for `a += x`, or do this inside a transform such as bp.grad."
    )


def _no_dtype(
    name: str,
    options: dict[str, Any],
    args: Sequence[Any],
    ufunc: np.ufunc | None = None,
    method: str = "",
) -> bool:
    """Take out `dtype`, and say whether it asks for complex numbers."""
    given = options.pop("dtype", None)
    is_class = type(given) is type(np.dtype)  # such as Float64DType
    dtype = np.dtype(given.type if is_class else given)
    is_cast = given is not None and dtype.kind != "c" and method != "__call__"
    if is_cast and any(pairs.is_complex(x) for x in flatten(args)[0]):
        raise TypeError(f"{name} with dtype={dtype} would drop imaginary parts; take .real first")
    if dtype in (np.float64, np.longdouble, np.complex128):
        return bool(dtype.kind == "c")
    is_mask = ufunc is not None and ufunc.types[0].endswith("?")
    counts = getattr(args[0], "dtype", np.dtype(float)).kind in "biu"  # a traced mask
    if (dtype.kind == "b" and is_mask) or (dtype.kind in "iu" and counts):
        return False
    raise NoRule(f"{name} with dtype={dtype}")


def _laid_out(result: Number, order: object, args: Sequence[Any]) -> Number:
    """The result in the memory order that was asked for, which `ravel("K")` would show."""
    if not isinstance(order, str) or order.upper() == "K" or len(shape_of(result)) < 2:
        return result
    if (order := order.upper()) == "A":
        inputs = (value_of(x) if isinstance(x, Node) else x for x in args)
        are_fortran = [x.flags.f_contiguous for x in inputs if isinstance(x, np.ndarray)]
        order = "F" if all(are_fortran) else "C"
    if order == "F":
        return shapes.transpose(_laid_out(shapes.transpose(result), "C", ()))
    return broadcast(result, shape=result.shape)  # a copy in C's order


def _finished(result: Any, is_complex: bool) -> Any:
    return pairs.as_complex(result) if is_complex else result
