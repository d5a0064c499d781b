"""What a rule is, and how the rule for a callee is found.

A rule stands in for a function that cannot be followed, or that has a better derivative of its own.
The modules of `follow.rules` and `microbp.libraries` are named after a library, such as `math` or
`numpy_moves`, and are loaded by that name when followed code first calls into it. Each may have:

- `RULES`: a dict from a function, ufunc, class or unbound method to its rule. A rule is called in
  its place when an argument is tracked, with nodes for the arrays. If it returns NotImplemented,
  the function's own source is followed.
- `NO_GRADIENT`: the callables that are run on the plain numbers.
- `rules_for(module_name)`: further modules like these, for the callees from one module.
- `rule_for(function)`: a rule for a callee that is in no table, or None.
- `rule_for_instance(function)`: the same, for an object of one of the library's classes that wraps
  a function from elsewhere. Such a rule `prepares`, and itself tells the journal what it does.
"""

import importlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from types import MethodType, ModuleType
from typing import Any, Protocol, cast

import numpy as np

from microbp.arrays.pytree import build, flatten
from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.tracked import plain
from microbp.follow.origins import all_rule_modules, module_of, rule_modules
from microbp.ops.array_op import ArrayOp
from microbp.ops.events import report_decision


@dataclass(slots=True, eq=False)
class Rule:
    """A function that is called in the place of another, and the terms on which it is called.

    A bare function in a table of rules has the default terms. A Rule also works as a method.
    """

    function: Function
    in_place: bool = False  # it takes Arrays and plain buffers as they are, to view or to write to
    is_solver: bool = False  # it runs with no tracked argument too, as one may hide in a closure
    prepares: bool = False  # it takes `(callee, args, kwargs)`, and gives a Thunk or None
    has_gradient: bool = True

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else MethodType(self, instance)


class Adapter(Protocol):
    """A module that applies NumPy's functions to one kind of container, such as pandas' tables."""

    def apply_ufunc(self, ufunc: np.ufunc, method: str, args: Args, kwargs: Keywords) -> Any: ...
    def prepare(self, function: Function, args: Args, kwargs: Keywords) -> Thunk | None: ...


class Tables(Adapter, Protocol):
    """The adapter for pandas."""

    def with_labels(self, node: Any, argument: Any) -> Any: ...


class Matrices(Adapter, Protocol):
    """The adapter for np.matrix."""

    def apply_operator(self, name: str, x: Any, y: Any) -> Any: ...


_rules: dict[Any, Rule] = {}
# The `rule_for` functions, for each module that has been met.
_finders: dict[str, list[Callable[[Any], Function | None]]] = {}
_loading = threading.RLock()


def _as_rule(rule: Function) -> Rule:
    return rule if isinstance(rule, Rule) else Rule(rule)


def solver(rule: Function) -> Rule:
    """Declare a rule that is called even with no tracked argument: one may hide in a closure."""
    if isinstance(rule, Rule):
        return replace(rule, is_solver=True)
    return Rule(rule, is_solver=True)


def in_place(rule: Function) -> Rule:
    """Declare a rule that takes Arrays and plain buffers as they are, to view or to write to."""
    return replace(rule, in_place=True) if isinstance(rule, Rule) else Rule(rule, in_place=True)


def prepares(rule: Callable[[Any, Args, Keywords], Thunk | None]) -> Rule:
    """Declare a rule that is asked at every call, and gives the call to make or None."""
    return Rule(rule, prepares=True)


def without_gradient(function: Function) -> Rule:
    """The rule that runs a function on plain numbers. Compiled code calls it back."""

    def rule(*args: Any, **kwargs: Any) -> Any:
        answer = on_numbers(args, kwargs)
        report_decision(answer, (*args, *kwargs.values()))
        return answer

    def on_numbers(args: Args, kwargs: Keywords) -> Any:
        args, kwargs = plain((args, kwargs))
        leaves, structure = flatten((args, kwargs))
        traced = [k for k, leaf in enumerate(leaves) if isinstance(leaf, Operand)]
        if not traced:
            return function(*args, **kwargs)
        constants = [None if isinstance(leaf, Operand) else leaf for leaf in leaves]

        def kernel(*numbers: Any) -> Any:
            given = dict(zip(traced, numbers, strict=True))
            args, kwargs = build(structure, (given.get(k, x) for k, x in enumerate(constants)))
            return function(*args, **kwargs)

        return ArrayOp(f"{function.__name__}()", kernel)(*(leaves[k] for k in traced))

    return Rule(rule, in_place=True, has_gradient=False)


@cache
def adapter(name: str) -> Adapter:
    """The module of rules with this short name."""
    return cast(Adapter, importlib.import_module(all_rule_modules()[name]))


def find(function: Any) -> Rule | None:
    """The rule for a callee, if it has one."""
    try:
        if (rule := _rules.get(function)) is not None:
            return rule
    except TypeError:  # it cannot be hashed
        return None
    module = getattr(function, "__module__", None) or module_of(function)
    if module not in _finders:
        _load(module)
        return find(function)
    for finder in _finders[module]:
        if (found := finder(function)) is not None:
            return _as_rule(found)
    return None


def find_for_instance(function: object) -> Rule | None:
    """The rule for a callable object, by its class."""
    for finder in _instance_finders(str(type(function).__module__).partition(".")[0]):
        if (found := finder(function)) is not None:
            return _as_rule(found)
    return None


@cache
def _instance_finders(package: str) -> list[Callable[[object], Function | None]]:
    modules = map(importlib.import_module, rule_modules(package))
    return [rules.rule_for_instance for rules in modules if hasattr(rules, "rule_for_instance")]


def _load(module: str) -> None:
    with _loading:
        found = list(map(importlib.import_module, rule_modules(module.partition(".")[0])))
        for rules in found:  # the list grows as we go
            found += rules.rules_for(module) if hasattr(rules, "rules_for") else ()
            _enter(rules)
        _finders[module] = [rules.rule_for for rules in found if hasattr(rules, "rule_for")]


@cache
def _enter(rules: ModuleType) -> None:
    _rules.update({f: without_gradient(f) for f in getattr(rules, "NO_GRADIENT", ())})
    _rules.update({f: _as_rule(rule) for f, rule in getattr(rules, "RULES", {}).items()})
