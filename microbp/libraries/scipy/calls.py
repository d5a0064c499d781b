"""Read a call's arguments as SciPy's own signature has them, which differs between versions."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from microbp.engine.op import Rule

_signature = cache(inspect.signature)


def arguments_of(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments that were given, all by name."""
    signature = _signature(function)
    given = dict(signature.bind(*args, **kwargs).arguments)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= given.pop(name, {})
    return given


def by_name(rules: dict[Any, Rule]) -> dict[Any, Rule]:
    """Rules that receive every argument by name, and so need list only those that they read."""

    def named(function: Callable[..., Any], rule: Rule) -> Rule:
        return lambda *args, **kwargs: rule(**arguments_of(function, args, kwargs))

    return {function: named(function, rule) for function, rule in rules.items()}
