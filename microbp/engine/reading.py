"""A way to learn when a node's value is read, which leaves no mark in the graph."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

# Set while a function is traced. It receives each node that is compared, printed or unwrapped.
reader: ContextVar[Callable[[Any], None] | None] = ContextVar("reader", default=None)
