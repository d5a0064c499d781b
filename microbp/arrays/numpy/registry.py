"""The tables of rules.

A rule takes the arguments for which NumPy has no default by position, and the others under NumPy's
names. It leaves out those that it cannot honour, and `out` and `dtype`: `dispatch` deals with them.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

Function = Callable[..., Any]
_Rule = TypeVar("_Rule", bound=Function)

FUNCTIONS: dict[Function, Function] = {}
UFUNCS: dict[str, Function] = {}  # by name, so that SciPy's need no import
WITHOUT_GRADIENT: set[Function] = set()  # those of FUNCTIONS whose results are plain
MOVING: set[Function] = set()  # those that only move entries


def named(names: str) -> list[Function]:
    """NumPy's functions of these names, as far as this version has them."""
    found = []
    for name in names.split():
        module, _, last = f"numpy.{name}".rpartition(".")
        holder = attrgetter(module.removeprefix("numpy."))(np) if "." in module else np
        if last in vars(holder):
            found.append(getattr(holder, last))
    return found


def rule(names: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        FUNCTIONS.update(dict.fromkeys(named(names), function))
        return function

    return register


def rules(table: dict[str, Function]) -> None:
    for names, function in table.items():
        rule(names)(function)
