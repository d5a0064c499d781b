"""The interface through which the lower layers call back into the runtime.

An interpreter is recursive by nature. To run a call it rewrites the callee, whose code calls the
hooks, and it makes arrays, whose methods make calls. Those ways back all go through `Interpreter`,
so that the modules themselves import one another in a single direction.
"""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, Protocol, TypeAlias, cast

import numpy as np

Function: TypeAlias = Callable[..., Any]
Args: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = dict[str, Any]
# A call that is ready to be made. The user's frame makes it, so tracebacks and warnings name that.
Thunk: TypeAlias = Callable[[], Any]


class Interpreter(Protocol):
    """The part of `runtime.hooks` that is used from below."""

    def call(self, function: Function, /, *args: Any, **kwargs: Any) -> Thunk: ...
    def prepare(self, function: Function, args: Args, kwargs: Keywords) -> Thunk: ...
    def prepare_ufunc(self, ufunc: np.ufunc, args: Args, kwargs: Keywords) -> Thunk: ...
    def prepare_function(self, function: Function, args: Args, kwargs: Keywords) -> Thunk: ...
    def apply_ufunc(self, ufunc: np.ufunc, method: str, args: Args, kwargs: Keywords) -> Any: ...
    def operate(self, name: str, x: Any, y: Any) -> Any: ...
    def update(self, name: str, x: Any, y: Any) -> Any: ...
    def store(self, array: Any, index: Any, x: Any) -> None: ...
    def frozen(self, x: Any) -> Any: ...
    def Flat(self, array: Any) -> Iterator[Any]: ...


@cache
def interpreter() -> Interpreter:
    """The hooks. They are found by name, as the modules of rules are."""
    return cast(Interpreter, import_module("microbp.follow.runtime.hooks"))
