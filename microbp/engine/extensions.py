"""Room for what a gradient does not need, such as `x.sum()`, `np.exp(x)` and pickling."""

from microbp.engine.op import Operand


class NodeExtensions(Operand):
    """Empty here. The rest of the package adds methods to it, and so to every node."""

    __slots__ = ()
