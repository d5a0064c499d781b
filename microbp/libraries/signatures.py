"""Find a library's functions, and read their arguments, as the installed version has them."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from microbp.engine.op import Rule
from microbp.follow.refusal import refusal

_signature = cache(inspect.signature)


@cache
def positional_names(function: Callable[..., Any]) -> list[str]:
    """The names for a call's positional arguments, those that are deprecated as such too."""
    found = (_signature(f).parameters.values() for f in (function, inspect.unwrap(function)))
    return max(([p.name for p in x if p.kind <= p.POSITIONAL_OR_KEYWORD] for x in found), key=len)


def arguments_of(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments that were given, all by name. Raises TypeError as the function would."""
    try:
        bound = _signature(function).bind(*args, **kwargs)
    except TypeError:  # a decorator may list as keyword-only what it still takes by position
        bound = _signature(inspect.unwrap(function)).bind(*args, **kwargs)
    given = dict(bound.arguments)
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= given.pop(name, {})
    return given


def is_default(function: Callable[..., Any], name: str, x: object) -> bool:
    """Whether giving this argument is the same as leaving it out."""
    parameter = _signature(function).parameters.get(name)
    default = None if parameter is None else parameter.default
    return x is default or (type(x) is type(default) in (int, float, str) and x == default)


@dataclass(frozen=True)
class ByName:
    """A rule that receives every argument by name.

    An option that is not in its signature must be among the `known` ones, which it reads from its
    `**options` or which cannot change the result. Any other is refused, unless it is the default.
    """

    function: Callable[..., Any]
    rule: Rule
    known: frozenset[str]

    def unknown(self, names: Iterable[str]) -> set[str]:
        return set(names) - self.known - _signature(self.rule).parameters.keys()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = arguments_of(self.function, args, kwargs)
        for name in self.unknown(given):
            if not is_default(self.function, name, given.pop(name)):
                raise refusal(self.function, f"it has no derivative rule with `{name}`")
        return self.rule(**given)


@dataclass(frozen=True)
class ByPosition:
    """A rule that receives by position every argument that can be given so."""

    function: Callable[..., Any]
    rule: Rule

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            bound = _signature(self.function).bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        return self.rule(*args, **kwargs)


def by_name(rules: dict[Any, Rule], known: str) -> dict[Any, Rule]:
    return {
        function: ByName(function, rule, frozenset(known.split()))
        for function, rule in rules.items()
    }


def by_position(rules: dict[Any, Rule]) -> dict[Any, Rule]:
    return {function: ByPosition(function, rule) for function, rule in rules.items()}


def resolved(package: str, rules: dict[str, Rule]) -> dict[Any, Rule]:
    """Rules for dotted names in a package. A name that this version lacks costs only its rule."""
    return {function: rule for name, rule in rules.items() for function in existing(package, name)}


def existing(package: str, names: str) -> list[Any]:
    """What these dotted names, with spaces between them, stand for. Missing ones are left out."""
    found = []
    for name in names.split():
        with suppress(ImportError, AttributeError):
            found.append(pkgutil.resolve_name(f"{package}.{name}"))
    return found
