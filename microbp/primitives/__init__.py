"""Let users add an operation of their own."""

import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from microbp._pickles import picklable
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.engine.op import Operand
from microbp.ops.events import Event, report
from microbp.primitives.black_box import BlackBox
from microbp.primitives.elementwise import Custom, real_result

Function = Callable[..., Any]


def primitive(name: str, function: Function, *partials: Function) -> Function:
    """A new elementwise function, from its value and one partial derivative for each input.

    `function` receives plain floats or arrays. A partial receives the result h and then the
    inputs. Higher derivatives exist where the partials run on nodes: write them with operators,
    `bp` functions and other primitives. A function whose entries depend on each other, such as a
    running sum, is refused at its first call on an array: it needs `array_primitive`.

    >>> import math
    >>> erf = bp.primitive("erf", math.erf, lambda h, x: 2 / math.sqrt(math.pi) * bp.exp(-x * x))
    >>> round(bp.grad(erf)(0.0), 6), round(bp.grad(bp.grad(erf))(1.0), 6)
    (1.128379, -0.830215)
    """
    _check(name, function, partials, "one partial for each input, such as `lambda h, x: ...`")
    return _Elementwise(name, sys._getframe(1).f_globals.get("__name__"), function, *partials)


def array_primitive(name: str, function: Function, pullback: Function) -> Function:
    """A new function of whole arrays, such as an outside solver, from its value and its pullback.

    `function(*inputs)` receives plain numbers, and returns one number or one array h.
    `pullback(adjoint, h, *inputs)` returns a share for each input: the adjoint of h times the
    derivative of h by that input, in the input's shape. None stands for zeros. It is called once
    in a pass. Keywords, and inputs that hold no node, reach both functions as they are.
    Higher derivatives exist where the pullback runs on nodes.

    >>> def pullback(adjoint, h, x):
    ...     return (np.cumsum(adjoint[::-1])[::-1],)
    >>> running = bp.array_primitive("running", np.cumsum, pullback)
    >>> bp.grad(lambda x: running(x).sum())(np.zeros(3))
    array([3., 2., 1.])
    """
    _check(name, function, [pullback], "a pullback, such as `lambda adjoint, h, x: (...,)`")
    return _OfArrays(name, sys._getframe(1).f_globals.get("__name__"), function, pullback)


def _check(name: str, function: Function, rules: Sequence[Function], wanted: str) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError(f"a primitive's first argument is its name, but got {name!r}")
    if not rules or not all(map(callable, (function, *rules))):
        raise TypeError(f"the primitive {name!r} needs a function, and then {wanted}")


class _Primitive:
    """It passes for an ordinary function: it has a name and a signature, and can be pickled."""

    def __init__(self, name: str, module: Any, *parts: Function) -> None:
        self.__name__ = self.__qualname__ = name
        self.__module__, self.__doc__ = module, parts[0].__doc__
        self._parts = parts
        with suppress(TypeError, ValueError):  # not every compiled function has one
            self.__signature__ = inspect.signature(parts[0])

    def __repr__(self) -> str:
        return f"<primitive {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        parts = [getattr(self, f"_part_{k}") for k in range(len(self._parts))]
        return type(self), (self.__name__, self.__module__, *parts)

    def __getattr__(self, name: str) -> Any:
        """`_part_0` and so on: names by which pickle can find a lambda, if we are a global."""
        if not name.startswith("_part_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        f = self._parts[int(name.removeprefix("_part_"))]
        module = getattr(sys.modules.get(self.__module__), "__dict__", {})
        ours = next((key for key, value in module.items() if value is self), None)
        if ours and isinstance(f, FunctionType) and not _is_global(f):
            copy = FunctionType(f.__code__, f.__globals__, None, f.__defaults__, f.__closure__)
            copy.__kwdefaults__ = f.__kwdefaults__
            copy.__module__, copy.__qualname__ = self.__module__, f"{ours}.{name}"
            return vars(self).setdefault(name, copy)
        return f


def _is_global(f: FunctionType) -> bool:
    return getattr(sys.modules.get(f.__module__), f.__qualname__, None) is f


@picklable
class _Elementwise(_Primitive):
    def __init__(self, name: str, module: Any, function: Function, *partials: Function) -> None:
        super().__init__(name, module, function, *partials)
        self._op = Custom(name, function, partials)

    def __call__(self, *args: Any, **named: Any) -> Any:
        if named and hasattr(self, "__signature__"):
            bound = self.__signature__.bind(*args, **named)
            args, named = bound.args, bound.kwargs
        if named:
            raise TypeError(f"the primitive {self.__name__!r} does not take {', '.join(named)}=")
        return _call(self._op, *args)


def _call(op: Custom, *args: Any) -> Any:
    """Pickles of the first release name this function."""
    if len(args) != len(op.partials):
        raise TypeError(
            f"the primitive {op.name!r} has {len(op.partials)} partial(s), one for each input, "
            f"but got {len(args)} input(s)"
        )
    report(Event.OWN_RULE)
    return op(*map(operand, args))


@picklable
class _OfArrays(_Primitive):
    def __call__(self, *args: Any, **options: Any) -> Any:
        function, pullback = self._parts
        if _holds_node(options):
            raise TypeError(
                f"the primitive {self.__name__!r} got a node by keyword, where it would get no "
                "share of the gradient; pass it by position"
            )
        if not _holds_node(args):
            result = function(*args, **options)
            real_result(self.__name__, result)
            return result
        inputs = [operand(x) if _holds_node(x) else x for x in args]
        op = BlackBox(self.__name__, function, pullback, inputs, options)
        report(Event.OWN_RULE)
        return op(op.joined(inputs))


def _holds_node(tree: Any) -> bool:
    return any(
        _holds_node(x.tolist()) if isinstance(x, np.ndarray) and x.dtype == object
        else isinstance(x, Operand)
        for x in trees.flatten(tree)[0]
    )  # fmt: skip
