"""Make an instance of a class, with the class's own code followed."""

from types import FunctionType, SimpleNamespace
from typing import Any

from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.state import journal


def instance_of(kind: Any, args: Args, kwargs: Keywords, prepare: Function) -> Any:
    """What `type.__call__` does, with `__new__` and `__init__` followed."""
    if kind.__new__ is object.__new__:
        instance = object.__new__(kind)
    elif type(kind.__new__) is FunctionType:
        instance = prepare(kind.__new__, (kind, *args), kwargs)()
    else:
        instance = kind.__new__(kind, *args, **kwargs)
    if (active := journal()) is not None and type(kind.__new__) is not FunctionType:
        active.made(instance)
    if not isinstance(instance, kind) or (start := type(instance).__init__) is object.__init__:
        return instance
    if not hasattr(kind, "__dataclass_fields__") or not _is_generated(start):
        prepare(start, (instance, *args), kwargs)()
    elif not hasattr(kind, "__post_init__"):
        start(instance, *args, **kwargs)
    else:  # the generated `__init__` has no source, and would call `__post_init__` unfollowed
        finish: list[Args] = []
        fields = _Fields(__post_init__=lambda *extra: finish.append(extra))
        start(fields, *args, **kwargs)
        if active is not None:
            active.made_whole(fields)
        for name in list(vars(fields))[1:]:
            object.__setattr__(instance, name, getattr(fields, name))
        for extra in finish:
            prepare(instance.__post_init__, extra, {})()
    return instance


class _Fields(SimpleNamespace):
    __setattr__ = object.__setattr__


def _is_generated(function: Any) -> bool:
    return type(function) is FunctionType and function.__code__.co_filename == "<string>"
