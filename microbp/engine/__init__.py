"""All that the gradient of a single number needs.

Read `table`, `value`, `node`, `reverse` and `op`, in that order.
"""

from microbp.engine.value import Value

__all__ = ["Value"]
