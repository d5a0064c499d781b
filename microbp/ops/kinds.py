"""What the rules may ask of the kinds of operand that are defined above them."""

from collections.abc import Sequence

from microbp.engine.op import Number, Operand


class ManyAdjoints(Operand):
    """The adjoints of many seeds, which a Jacobian pulls back together."""

    __slots__ = ()
    stacked: Number  # with the seeds along a first axis


class Symbolic(Operand):
    """Numbers of a program that is being compiled. A branch on them becomes a guard."""

    __slots__ = ()

    @property
    def is_decidable(self) -> bool:
        """Whether a branch may be taken on them here."""
        raise NotImplementedError


class Replayed(Operand):
    """Numbers inside the nodes of a solver's callback, whose one call stands for many."""

    __slots__ = ("asked_of",)
    asked_of: Sequence[Number]  # for a result that is no node: the nodes that it was made from

    def picked_from(self, table: Number) -> Number:
        """`table[self]`, with no path of its own for each value of the index."""
        raise NotImplementedError
