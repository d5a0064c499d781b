"""An op with several results. Its node holds them all, and a node of its own picks each."""

from typing import Any

from microbp.arrays.tensor import recorded
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops import steps
from microbp.ops.array_op import ArrayOp
from microbp.transforms.jacobian.patterns import Pattern


class Results:
    """The results, or the adjoints that have reached some of them, by position.

    Attributes:
        place: That of the instruction which makes them, where a trace needs to know.
        shares: Those of the op's inputs, by position, once a reverse pass has found them.
    """

    __array_ufunc__ = None

    def __init__(self, parts: dict[int, Number], place: int = -1) -> None:
        self.parts, self.place = parts, place
        self.shares: dict[int, Number] | None = None

    def __add__(self, other: "Results") -> "Results":
        shared = {i: x + other.parts[i] for i, x in self.parts.items() if i in other.parts}
        return Results(self.parts | other.parts | shared)


def _share(adjoint: Number, h: Number, results: Any, which: int) -> Results:
    if type(adjoint) is Pattern:
        raise TypeError("any result may depend on any input")
    return Results({which: adjoint})


_pick = ArrayOp("result", lambda results, which: results.parts[which], _share)


def picked(results: Node | Results, i: int) -> Number:
    if not isinstance(results, Node):
        return results.parts[i]
    several = steps.value_of(results)
    return recorded(_pick, [results], [several], several.parts[i], {"which": i})
