"""Which entries of a Jacobian can be other than zero, read from the graph and not from the point.

This is the reverse pass, with a `Pattern` in the place of each adjoint. The only numbers that it
looks at are the zeros of constant matrices.
"""

from collections import defaultdict

import numpy as np

from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Number, chain, quietly
from microbp.ops import matmul as products
from microbp.ops import shape as moves
from microbp.ops.shape import Shape, shape_of
from microbp.ops.steps import Step, step_of
from microbp.transforms.jacobian.passes import Integers, nodes_of, size_of, spans
from microbp.transforms.jacobian.patterns import Pattern, PatternSpace, TooDense
from microbp.transforms.recording import Recording


@quietly
def pattern_of(recording: Recording, most: int) -> Integers:
    """The sorted keys `column * rows + row`. Past `most` of them at any node, it is TooDense."""
    space = PatternSpace(sum(map(size_of, recording.outputs)), most)
    shares: dict[Node, list[Number]] = defaultdict(list)
    for y, (start, stop) in zip(recording.outputs, spans(recording.outputs), strict=True):
        if isinstance(y, Node):
            own_rows = np.arange(stop - start) * (space.rows + 1) + start
            shares[y].append(Pattern(space, y.shape, own_rows))
    inputs = set(recording.inputs)
    for node in nodes_of(recording):
        if node in shares and node not in inputs and (step := step_of(node)):
            adjoint = _sum(space, node.shape, shares.pop(node))
            varies = [isinstance(x, Node) and recording.is_active(x) for x in step.operands]
            for i in filter(varies.__getitem__, range(len(varies))):
                shares[step.operands[i]].append(_share(step, i, adjoint, varies))
    columns = zip(recording.inputs, spans(recording.inputs), strict=True)
    parts = [_sum(space, x.shape, shares[x]).keys + at * space.rows for x, (at, _) in columns]
    return space.union((), parts).keys


def _sum(space: PatternSpace, shape: Shape, shares: list[Number]) -> Pattern:
    if pieces := [x for x in shares if type(x) is moves.Scattered]:
        shares.append(sum(pieces[1:], pieces[0]).whole())
    patterns = [x for x in shares if type(x) is Pattern]
    if patterns and all(x is patterns[0] for x in patterns):
        return patterns[0]
    total = space.union(shape, [x.keys for x in patterns])
    if len(total.keys) > space.most:
        raise TooDense
    return total


def _share(step: Step, i: int, adjoint: Pattern, varies: list[bool]) -> Number:
    op, shape, inputs = step.op, shape_of(step.seen[i]), step.seen

    def zeros_stay(k: int) -> bool:
        return not varies[k] and type(inputs[k]) is np.ndarray and inputs[k].ndim > 1

    if op.elementwise:  # its partial may be zero here and not elsewhere, so it is never asked
        if op in (table.multiply, chain) and zeros_stay(1 - i):
            adjoint = adjoint.only_where(inputs[1 - i] != 0)
        elif op is table.where and i and zeros_stay(0):
            adjoint = adjoint.only_where((inputs[0] != 0) == (i == 1))
        return moves.unbroadcast(adjoint, shape)
    if op in (products.matmul, products.chain_matmul):
        inputs = [x != 0 if k != i and zeros_stay(k) else x for k, x in enumerate(inputs)]
    try:
        return moves.unbroadcast(op.share(i, adjoint, step.result, inputs, **step.params), shape)
    except TooDense:
        raise
    except Exception:  # the rule cannot run on a pattern, so any entry may depend on any other
        return moves.unbroadcast(adjoint, ()).widened(shape)
