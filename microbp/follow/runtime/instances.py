"""Make an instance of a class, with the class's own code followed."""

import sys
from types import FunctionType
from typing import Any

from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.state import journal


def _count_of_a_local() -> int:
    x = object()
    return sys.getrefcount(x)


_UNSHARED = _count_of_a_local()


def instance_of(kind: Any, args: Args, kwargs: Keywords, prepare: Function) -> Any:
    """What `type.__call__` does, with `__new__` and `__init__` followed."""
    if kind.__new__ is object.__new__:
        instance = object.__new__(kind)
    elif type(kind.__new__) is FunctionType:
        instance = prepare(kind.__new__, (kind, *args), kwargs)()
    else:
        instance = kind.__new__(kind, *args, **kwargs)
    is_new = type(kind.__new__) is not FunctionType or sys.getrefcount(instance) <= _UNSHARED
    if is_new and (active := journal()) is not None:
        active.made(instance)
    if isinstance(instance, kind) and (start := type(instance).__init__) is not object.__init__:
        prepare(start, (instance, *args), kwargs)()
    return instance
