"""Read a call of pandas by its real signature, and refuse by name what a rule does not honour."""

import inspect
from functools import cache
from typing import Any

from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.refusal import refusal
from microbp.libraries.signatures import arguments_of, is_default


def no_rule(name: str) -> BaseException:
    return refusal(
        f"pandas' {name}",
        "it has no derivative rule in microbp. Take the numbers with .to_numpy(), and use NumPy.",
    )


@cache
def _options_of(rule: Function) -> list[str]:
    return list(inspect.signature(rule).parameters)


def options_for(rule: Function, method: Function, args: Args, kwargs: Keywords) -> dict[str, Any]:
    """The arguments after `self` in a call of pandas' unbound method, by name, for its rule."""
    _, *given = arguments_of(method, (None, *args), kwargs).items()
    known = _options_of(rule)
    for name, x in given:
        if name not in known and not is_default(method, name, x):
            raise no_rule(f"{method.__name__} with {name}=")
    return {name: x for name, x in given if name in known}
