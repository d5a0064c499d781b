"""All that rewritten code calls. The `rewriter` says where it puts each hook."""

from types import FunctionType
from typing import Any

import numpy as np

from microbp.engine import Value
from microbp.engine.op import Operand
from microbp.follow.mutable.tracked import frozen, store
from microbp.follow.mutable.tracked import plain as shown
from microbp.follow.origins import Origin, origin_of
from microbp.follow.refusal import caught
from microbp.follow.runtime.attributes import attribute, set_attribute
from microbp.follow.runtime.calls import call, prepare
from microbp.follow.runtime.flat import Flat
from microbp.follow.runtime.items import each, item, target, unpacked, used_item
from microbp.follow.runtime.numpy_calls import apply_ufunc, prepare_function, prepare_ufunc
from microbp.follow.runtime.operators import (
    Updated,
    compare,
    made,
    operate,
    signed,
    update,
    use,
    used_product,
)

__all__ = ["attribute", "call", "caught", "compare", "each", "has_type", "item", "made", "managing"]
__all__ += ["operate", "owner", "shown", "signed", "target", "unpacked", "update", "updating"]
__all__ += ["use", "used_item", "used_product"]
# The rest of `Interpreter`, for the layers below.
__all__ += [
    "Flat",
    "apply_ufunc",
    "frozen",
    "prepare",
    "prepare_function",
    "prepare_ufunc",
    "store",
]

_subject = object.__getattribute__


class owner:
    """The hook on the `x` in `x.name = value`."""

    __slots__ = ("subject",)

    def __init__(self, subject: Any) -> None:
        object.__setattr__(self, "subject", subject)

    def __setattr__(self, name: str, value: Any) -> None:
        set_attribute(_subject(self, "subject"), name, value)


class updating(owner):
    """The hook on the `x` in `x[index] += y` and `x.name += y`."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Updated:
        return Updated(attribute(_subject(self, "subject"), name))

    def __getitem__(self, index: Any) -> Updated:
        return Updated(item(_subject(self, "subject"), index))

    def __setitem__(self, index: Any, value: Any) -> None:
        target(_subject(self, "subject"))[index] = value


def managing(manager: Any) -> Any:
    """The hook on the `manager` in `with manager:`."""
    start = getattr(type(manager), "__enter__", None)
    is_users = type(start) is FunctionType and origin_of(start.__code__.co_filename) is Origin.USER
    return _Manager(manager) if is_users else manager


class _Manager:
    def __init__(self, manager: Any) -> None:
        self.manager = manager

    def __enter__(self) -> Any:
        return call(self.manager.__enter__)()

    def __exit__(self, *error: Any) -> Any:
        return call(self.manager.__exit__, *error)()


def has_type(found: Any, wanted: Any, among: bool) -> bool:
    """The hook on `type(x) is wanted`, or if `among` on `type(x) in wanted`."""
    kinds = [found]
    if isinstance(found, type) and issubclass(found, Operand):
        kinds += (float, np.float64) if issubclass(found, Value) else [np.ndarray]
    return any(kind in wanted if among else kind == wanted for kind in kinds)
