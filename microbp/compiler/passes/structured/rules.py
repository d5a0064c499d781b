"""The shares that a node gives its operands, as a graph that its op's own rule has written."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.compiler.ir import graph
from microbp.compiler.ir.foreign import Foreign, Slot, replaced
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.structured import Node
from microbp.compiler.trace import cholesky, indexing
from microbp.compiler.trace.instructions import new_trace, signed_log_det
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.op import Number, Op, quietly
from microbp.ops import linalg
from microbp.ops import shape as moves
from microbp.ops.shape import Shape

# Calls that stand for another op: that op, which of their operands it takes, and which result.
_STANDING_FOR: dict[Op, tuple[Op, tuple[int, ...], int]] = {
    signed_log_det: (linalg.log_det, (0,), 1),
    cholesky.LOG_DET: (linalg.log_det, (0,), 1),
    cholesky.SOLVE: (linalg.solve, (0, 2), 0),
    cholesky.INVERSE: (linalg.inverse_or_nan, (0,), 0),
}


def differentiable(node: Node) -> tuple[Op, Sequence[int], int]:
    """The op whose rule applies, the operands that it may give a share, and its result."""
    op, arity = node.op, len(node.operands)
    if op is graph.CALL:
        op, arity = node.detail.op, node.detail.arity
    if op is linalg.solve and _is_identity(node.operands[1].constant, node.operands[0].shape):
        return linalg.inverse_or_nan, (0,), 0  # whose rule solves nothing again
    return _STANDING_FOR.get(op, (op, range(arity if op.partials else 0), 0))


def _is_identity(x: Any, shape: Shape) -> bool:
    return np.shape(x) == shape and np.array_equal(x, np.eye(shape[-1]))


@quietly
def shares(node: Node, wanted: Sequence[int]) -> Graph:
    """A graph from (adjoint, result, *operands) to the shares of the wanted operands."""
    op, taken, given = differentiable(node)
    shape = node.results[given].shape
    recorder, _ = new_trace()
    # A rule may call Python, which must then be run once to show its shapes.
    samples = [np.broadcast_to(0.5, x.shape) if x.shape else 0.5 for x in node.operands]
    sample: Number = np.broadcast_to(0.5, shape) if shape else 0.5
    if node.op is graph.CALL and node.detail.sample:
        samples, results = node.detail.sample
        sample = results[given]
    adjoint, h, *operands = (
        Traced(recorder, recorder.input(x, is_sample=True), moves.shape_of(x))
        for x in (np.zeros(shape) if shape else 0.0, sample, *samples)
    )
    inputs = [_known(node.operands[k].constant, operands[k]) for k in taken]
    options: dict[str, Any] = {}
    if node.op is graph.CALL and op is node.detail.op:
        options = _options(node.detail, operands)
    elif op in graph.REDUCTIONS:
        options = {"axes": node.detail, "keepdims": len(shape) == len(operands[0].shape)}
    outputs = []
    for k in wanted:
        share = op.share(taken.index(k), adjoint, h, inputs, **options)
        share = share.whole() if isinstance(share, moves.Scattered) else share
        own, found = operands[k].shape, traced(share, recorder)
        wide = indexing.broadcast(found, np.broadcast_shapes(found.shape, own))
        outputs.append(traced(moves.unbroadcast(wide, own), recorder).place)
    return recorder.graph(2 + len(operands), outputs)


def _known(constant: Any, operand: Traced) -> Number:
    """A constant single number lets a rule take its shortcuts."""
    return operand if constant is None or operand.shape else float(constant)


def _options(call: Foreign, operands: list[Traced]) -> Any:
    return replaced(
        call.options, lambda x: operands[x.position].seen_as(x.dtype) if isinstance(x, Slot) else x
    )
