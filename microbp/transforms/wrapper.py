"""A callable object that passes for the function it wraps."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

Function = Callable[..., Any]


class Wrapper:
    """It has the function's name, docstring and signature, works as a method, and can be pickled.

    A subclass's `__reduce__` gives `self._picklable()` in the place of the function.
    """

    __wrapped__: Function

    def __init__(self, function: Function) -> None:
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        if not hasattr(self, "__name__"):  # a partial, or an object with `__call__`
            self.__name__ = self.__qualname__ = type(function).__name__

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """A function that takes `self` is a method. Any other stays as it is in a class."""
        if instance is None or not takes_self(self):
            return self
        return MethodType(self, instance)  # type: ignore[arg-type]

    def _picklable(self) -> Function:
        """The function. As a decorator we have taken its name, by which pickle would look it up."""
        function = self.__wrapped__
        if isinstance(function, FunctionType):
            holder: Any = sys.modules.get(function.__module__)
            for name in function.__qualname__.split("."):
                holder = getattr(holder, name, None)
            if isinstance(holder, Wrapper) and holder._innermost() is function:
                return holder._renamed
        return function

    def _innermost(self) -> Any:
        return inspect.unwrap(self, stop=lambda f: not isinstance(f, Wrapper))  # type: ignore[arg-type]

    @functools.cached_property
    def _renamed(self) -> Function:
        """A copy of the innermost function, under a name that leads to it."""
        f = self._innermost()
        copy = FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
        copy.__kwdefaults__ = f.__kwdefaults__
        functools.update_wrapper(copy, f)
        vars(copy).pop("__wrapped__")
        copy.__qualname__ += "._renamed"
        return copy


def takes_self(function: Any) -> bool:
    """Whether the first parameter is `self` or `cls`, and is still unbound."""
    function = inspect.unwrap(function, stop=inspect.ismethod)
    names = function.__code__.co_varnames if inspect.isfunction(function) else ()
    return bool(names) and names[0] in ("self", "cls")
