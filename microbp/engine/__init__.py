"""All that the gradient of a single number needs. Read `table`, `op`, `node` and `reverse`."""

from microbp.engine.value import Value

__all__ = ["Value"]
