"""Rows of a table. The places are an input, so no program is tied to those that it first met."""

import numpy as np

from microbp.engine.op import Number
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import scatter


def _added_up(values: Number, places: Number, count: int) -> Number:
    whole = np.zeros((count, *np.shape(values)[np.ndim(places) :]))
    np.add.at(whole, np.asarray(places, int), values)
    return whole


rows: ArrayOp = ArrayOp(
    "rows",
    lambda table, places: table[np.asarray(places, int)],
    lambda adjoint, h, table, places: _added(adjoint, places, count=table.shape[0]),
    formula=lambda table, places: table[places.astype(int)],
)
_added: ArrayOp = ArrayOp(
    "add_rows",
    _added_up,
    lambda adjoint, h, values, places, count: rows(adjoint, places),
    formula=lambda values, places, count: scatter(
        values, indices=[(places.astype(int),)], shape=(count, *values.shape[places.ndim :])
    ),
)
