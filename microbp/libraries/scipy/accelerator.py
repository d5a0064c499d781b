"""The compiler, for the solvers. It lies in a layer above them, so the package root sets it."""

from collections.abc import Callable
from typing import Any

compile: Callable[..., Callable[..., Any]]  # as `bp.compile`
