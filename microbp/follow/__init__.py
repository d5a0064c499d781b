"""Run plain Python and NumPy code on nodes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


def run(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`function(*args, **kwargs)`, where the arguments may hold nodes. So may the result."""
    return function(*args, **kwargs)
