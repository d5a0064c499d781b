"""All that rewritten code calls. The `rewriter` says where it puts each hook."""

from contextlib import suppress
from operator import add, mul, pow, sub, truediv
from types import FunctionType
from typing import Any

import numpy as np

from microbp.follow.journal.leaving import declared
from microbp.follow.mutable.tracked import frozen, store
from microbp.follow.origins import Origin, is_stateless, origin_of
from microbp.follow.refusal import caught
from microbp.follow.runtime import journaled
from microbp.follow.runtime.attributes import attribute, set_attribute
from microbp.follow.runtime.calls import call, prepare
from microbp.follow.runtime.escapes import shown
from microbp.follow.runtime.flat import Flat
from microbp.follow.runtime.float_errors import notice_errstate, waiting
from microbp.follow.runtime.items import contains, each, item, target, truth, unpacked, used_item
from microbp.follow.runtime.keys import key
from microbp.follow.runtime.numpy_calls import apply_ufunc, prepare_function, prepare_ufunc
from microbp.follow.runtime.operators import (
    Updated,
    compare,
    link,
    made,
    negated,
    operands,
    operate,
    signed,
    signed_operands,
    update,
    use,
    used_product,
)
from microbp.follow.runtime.type_tests import has_type, identical, patterns

__all__ = ["attribute", "call", "caught", "compare", "each", "has_type", "item", "made", "managing"]
__all__ += ["operate", "owner", "shown", "signed", "target", "unpacked", "update", "updating"]
__all__ += ["contains", "key", "negated", "patterns", "truth", "use", "used_item", "used_product"]
__all__ += ["add", "link", "mul", "operands", "pow", "signed_operands", "sub", "truediv", "waiting"]
__all__ += ["identical"]
__all__ += ["declared", "journaled"]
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
    if isinstance(manager, np.errstate):
        return _Errstate(manager)
    if isinstance(manager, suppress):
        return _Suppressing(manager)
    start = getattr(type(manager), "__enter__", None)
    if type(start) is not FunctionType or origin_of(start.__code__.co_filename) is Origin.OWN:
        return manager
    return manager if is_stateless(start.__code__.co_filename) else _Followed(manager)


class _Followed:
    def __init__(self, manager: Any) -> None:
        self.manager = manager

    def __enter__(self) -> Any:
        return call(self.manager.__enter__)()

    def __exit__(self, *error: Any) -> Any:
        caught(error[1])
        return call(self.manager.__exit__, *error)()


class _Errstate(_Followed):
    def __enter__(self) -> None:
        self.manager.__enter__()
        notice_errstate()

    def __exit__(self, *error: Any) -> None:
        self.manager.__exit__(*error)
        notice_errstate()


class _Suppressing(_Followed):
    def __enter__(self) -> Any:
        self.waiting = waiting()
        self.waiting.__enter__()
        return self.manager.__enter__()

    def __exit__(self, *error: Any) -> Any:
        self.waiting.__exit__(*error)
        caught(error[1])
        return self.manager.__exit__(*error)
