"""Rules for the functions that cannot be followed, or that have a better derivative of their own.

The modules here that are named after a library, such as `math` or `numpy_moves`, are loaded when
followed code first calls into that library. Each may have:

- `RULES`: a dict from a function, ufunc, class or unbound method to its rule. A rule is called in
  its place when an argument is tracked, with nodes for the arrays. If it returns NotImplemented,
  the function's own source is followed.
- `NO_GRADIENT`: the callables that are run on the plain numbers.
- `rules_for(module_name)`: further modules like these, for the callees from one module.
- `rule_for(function)`: a rule for a callee that is in no table, or None.
"""

import importlib
import pkgutil
import threading
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

from microbp.arrays.pytree import build, flatten
from microbp.engine.op import Operand
from microbp.follow.mutable.tracked import plain
from microbp.follow.origins import module_of
from microbp.ops.array_op import ArrayOp

Rule = TypeVar("Rule", bound=Callable[..., Any])

# Python's own modules are many and small, so several share one file of rules.
_FILED_UNDER = {
    "cmath": "math",
    **dict.fromkeys(("_operator", "_functools", "itertools", "collections"), "builtins"),
    **dict.fromkeys(("copy", "_pickle", "threading", "concurrent", "multiprocessing"), "python"),
    **dict.fromkeys(("logging", "warnings", "_warnings", "pprint", "json", "_io"), "python"),
    **dict.fromkeys(("matplotlib", "tqdm", "IPython", "pdb", "unittest", "inspect"), "python"),
}

_rules: dict[Any, Callable[..., Any]] = {}
# The `rule_for` functions, for each module that has been met.
_finders: dict[str, list[Callable[[Any], Callable[..., Any] | None]]] = {}
_loading = threading.RLock()


def solver(rule: Rule) -> Rule:
    """Mark a rule that is called even with no tracked argument: one may hide in a closure."""
    rule.is_solver = True  # type: ignore[attr-defined]
    return rule


def in_place(rule: Rule) -> Rule:
    """Mark a rule that takes Arrays and plain buffers as they are, to view or to write to."""
    rule.in_place = True  # type: ignore[attr-defined]
    return rule


def prepares(rule: Rule) -> Rule:
    """Mark a rule `(function, args, kwargs)` that always gives the call to make, or None."""
    rule.prepares = True  # type: ignore[attr-defined]
    return rule


def without_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """The rule that runs a function on plain numbers. Compiled code calls it back."""

    @in_place
    def rule(*args: Any, **kwargs: Any) -> Any:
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

    return rule


def find(function: Any) -> Callable[..., Any] | None:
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
        if (rule := finder(function)) is not None:
            return rule
    return None


def _load(module: str) -> None:
    package = module.partition(".")[0]
    package = _FILED_UNDER.get(package, package)
    with _loading:
        found = [
            importlib.import_module(module_name)
            for name, module_name in _names().items()
            if name == package or name.startswith(f"{package}_")
        ]
        for rules in found:  # the list grows as we go
            found += rules.rules_for(module) if hasattr(rules, "rules_for") else ()
            _enter(rules)
        _finders[module] = [rules.rule_for for rules in found if hasattr(rules, "rule_for")]


@cache
def _names() -> dict[str, str]:
    """The modules of rules, by their short names. Those of `libraries` lie above this package."""
    homes = map(importlib.import_module, (__name__, "microbp.libraries"))
    return {
        module.name: f"{home.__name__}.{module.name}"
        for home in homes
        for module in pkgutil.iter_modules(home.__path__)
    }


@cache
def _enter(rules: ModuleType) -> None:
    _rules.update({f: without_gradient(f) for f in getattr(rules, "NO_GRADIENT", ())})
    _rules.update(getattr(rules, "RULES", {}))
