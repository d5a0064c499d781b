"""A table of rules for NumPy's functions. Each module here has one, and `dispatch` joins them.

A rule takes the arguments for which NumPy has no default by position, and the others under NumPy's
names. It leaves out those that it cannot honour, and `out` and `dtype`: `dispatch` deals with them.
"""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

Function = Callable[..., Any]
_Rule = TypeVar("_Rule", bound=Function)


def named(names: str) -> list[Function]:
    """NumPy's functions of these names, as far as this version has them."""
    found = []
    for name in names.split():
        module, _, last = f"numpy.{name}".rpartition(".")
        holder = attrgetter(module.removeprefix("numpy."))(np) if "." in module else np
        if last in vars(holder):
            found.append(getattr(holder, last))
    return found


class Rules(dict[Function, Function]):
    """From NumPy's function to its rule. A function has one rule only."""

    def enter(self, function: Function, rule: Function) -> None:
        if self.setdefault(function, rule) is not rule:
            raise ValueError(f"{function.__name__} has two rules")

    def add(self, rules: Mapping[str, Function]) -> None:
        """Each key holds one or more names, such as "outer linalg.outer"."""
        for names, rule in rules.items():
            for function in named(names):
                self.enter(function, rule)

    def of(self, names: str) -> Callable[[_Rule], _Rule]:
        """`add`, as a decorator."""

        def decorate(rule: _Rule) -> _Rule:
            self.add({names: rule})
            return rule

        return decorate
