"""How an array's cells lie in memory, which decides whether NumPy gives a view or a copy."""

from typing import Any

import numpy as np

from microbp.arrays.cells import Cells, Ledger
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.follow.cells import Memory
from microbp.ops import shape as moves
from microbp.ops.errors import Assuming, Traits, Uncompilable
from microbp.ops.steps import step_of, value_of


def same_view(view: Any, of: Any, onto: Any) -> Any:
    """The view of the flat array `onto` that lies in it as `view` lies in `of`."""
    offset = view.__array_interface__["data"][0] - of.__array_interface__["data"][0]
    dtype, strides = view.dtype, view.strides
    if of.dtype != onto.dtype:  # the cells of integers and masks are floats
        offset, *strides = (n // of.itemsize * onto.itemsize for n in (offset, *strides))
        dtype = onto.dtype
    twin = np.ndarray(view.shape, dtype, onto, offset if view.size else 0, strides)
    twin.flags.writeable = view.flags.writeable
    return twin


def laid_out(ledger: Ledger, node: Number) -> Cells:
    """New cells in the memory order of the node's value, which decides what is a view later."""
    cells = np.asarray(ledger.cells_of(node))
    cells = cells if cells.dtype.kind in "fc" else cells.astype(float)
    if is_by_columns(node):
        ordered = np.empty_like(value_of(node), cells.dtype)
        ordered[...] = cells
        return ordered
    return cells


def check_order(memory: Memory) -> None:
    """Stop a trace if a reshaped matrix came from a transposed one, and so may lie by columns."""
    waiting: list[Any] = [memory.traced]
    if memory.traced is not None and isinstance(number := value_of(memory.traced), Assuming):
        number.depend_on(Traits.MEMORY_ORDER)
    memory.traced = None
    seen = set(waiting)
    while waiting:
        if (step := step_of(waiting.pop())) is None:
            continue
        is_turned = any(type(x) is np.ndarray and not x.flags.c_contiguous for x in step.operands)
        if step.op is moves.transpose or (is_turned and step.op.elementwise):
            raise Uncompilable("it depends on the memory order of a transposed array")
        if step.op.elementwise:
            new = {x for x in step.operands if isinstance(x, Node) and len(x.shape) > 1} - seen
            seen |= new
            waiting += new


def is_by_columns(node: Number) -> bool:
    value = getattr(node, "_value", None)
    return type(value) is np.ndarray and value.ndim > 1 and not value.flags.c_contiguous
