"""Let users add an operation of their own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from microbp.arrays.functions.convert import operand
from microbp.arrays.ops.custom import Custom


def primitive(
    name: str, function: Callable[..., Any], *partials: Callable[..., Any]
) -> Callable[..., Any]:
    """A new elementwise function, from its value and one partial derivative for each input.

    `function` receives plain floats or arrays. A partial receives the result h and then the
    inputs. Higher derivatives exist where the partials run on nodes: write them with operators,
    `bp` functions and other primitives. Compiled code that uses a primitive runs in the Python
    back end.

    >>> import math
    >>> erf = bp.primitive("erf", math.erf, lambda h, x: 2 / math.sqrt(math.pi) * bp.exp(-x * x))
    >>> round(bp.grad(erf)(0.0), 6), round(bp.grad(bp.grad(erf))(1.0), 6)
    (1.128379, -0.830215)
    """
    if not isinstance(name, str) or not name:
        raise TypeError(f"a primitive's first argument is its name, but got {name!r}")
    if not partials or not all(map(callable, (function, *partials))):
        raise TypeError(
            f"the primitive {name!r} needs a function, and then one partial for each input, "
            "such as `lambda h, x: ...`"
        )
    return partial(_call, Custom(name, function, partials))


def _call(op: Custom, *args: Any) -> Any:
    if len(args) != len(op.partials):
        raise TypeError(
            f"the primitive {op.name!r} has {len(op.partials)} partial(s), one for each input, "
            f"but got {len(args)} input(s)"
        )
    return op(*map(operand, args))
