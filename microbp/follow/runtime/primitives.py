"""Follow the derivative rules of users' primitives too, where they run on nodes."""

from microbp.follow.runtime.running import attempt
from microbp.ops.custom import Custom


def install() -> None:
    Custom.run_on_nodes = staticmethod(attempt)  # type: ignore[method-assign]
