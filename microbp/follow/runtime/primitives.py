"""Follow the derivative rules of users' primitives too, where they run on nodes."""

from collections.abc import Callable, Sequence
from typing import Any

from microbp.follow.runtime.running import run
from microbp.follow.state import current
from microbp.ops.custom import Custom


def _attempt(rule: Callable[..., Any], args: Sequence[Any], options: dict[str, Any]) -> Any:
    """If the rule is refused, the primitive runs it on plain numbers, so there is no warning."""
    refusals = current().refusals
    before = len(refusals)
    try:
        return run(rule, args, options)
    except Exception:
        del refusals[before:]
        raise


def install() -> None:
    Custom.run_on_nodes = staticmethod(_attempt)  # type: ignore[method-assign]
