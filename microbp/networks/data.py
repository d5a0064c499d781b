"""The examples that `fit` trains on: arrays in memory, or Dask arrays that stay where they are."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from microbp.arrays.convert import is_lazy
from microbp.engine.op import quietly
from microbp.networks.model import Model
from microbp.networks.sums import sums_over
from microbp.textbook.equations import Array
from microbp.textbook.examples import as_inputs, as_targets, require_equal_rows
from microbp.textbook.inputs import as_table

Rows: TypeAlias = NDArray[np.int64] | None  # None is every row


def training_data(model: Model, X: ArrayLike, Y: ArrayLike) -> "InMemory | InChunks":
    return InChunks(model, X, Y) if is_lazy(X) or is_lazy(Y) else InMemory(model, X, Y)


class InMemory:
    """Checked once. `sums` gives ΣC and its gradient over the rows asked for."""

    def __init__(self, model: Model, X: ArrayLike, Y: ArrayLike) -> None:
        self._model = model
        self._X, self._Y = _checked(model, X, Y)
        require_equal_rows(len(self._X), len(self._Y))
        self.examples = len(self._X)

    def sums(self, weights: Array, rows: Rows) -> tuple[float, Array]:
        X, Y = (self._X, self._Y) if rows is None else (self._X[rows], self._Y[rows])
        return sums_over(self._model, weights, X, Y)


class InChunks:
    """Each chunk is checked and summed on its worker. Only the sums come back."""

    def __init__(self, model: Model, X: Any, Y: Any) -> None:
        X, Y = _as_dask_array("X", X), _as_dask_array("Y", Y)
        require_equal_rows(len(X), len(Y))
        self._model, self.examples = model, len(X)

        X = X.rechunk((X.chunks[0], *X.shape[1:]))
        Y = Y.rechunk((X.chunks[0], *Y.shape[1:]))
        spans = pairwise(accumulate(X.chunks[0], initial=0))
        self._chunks = [
            (start, stop, x, y)
            for (start, stop), x, y in zip(
                spans, X.to_delayed().flat, Y.to_delayed().flat, strict=True
            )
            if stop > start
        ]

    def sums(self, weights: Array, rows: Rows) -> tuple[float, Array]:
        import dask

        task = dask.delayed(partial(_sums_of_chunk, self._model, weights))
        tasks = []
        for start, stop, x, y in self._chunks:
            mine = None if rows is None else rows[(start <= rows) & (rows < stop)] - start
            if mine is None or len(mine):
                tasks.append(task(x, y, start, mine))
        totals, gradients = zip(*dask.compute(*tasks), strict=True)
        return sum(totals), np.sum(gradients, axis=0)


@quietly
def _sums_of_chunk(
    model: Model, weights: Array, x: Any, y: Any, first_row: int, rows: Rows
) -> tuple[float, Array]:
    X, Y = _checked(model, x, y, first_row)
    if rows is None:
        return sums_over(model, weights, X, Y)
    # A chunk's part of a minibatch has another length at each step.
    return sums_over(model, weights, X[rows], Y[rows], compiled=False)


def _checked(model: Model, X: ArrayLike, Y: ArrayLike, first_row: int = 0) -> tuple[Array, Array]:
    inputs = as_inputs(X, model.sizes[0], first_row)
    return inputs, as_targets(Y, model.sizes[-1], model.output, model.loss, first_row)


def _as_dask_array(name: str, given: Any) -> Any:
    import dask.array

    if not is_lazy(given):  # checked as without Dask, which would drop a mask
        return dask.array.from_array(as_table(name, given))
    # A Dask data frame or series, or else a Dask array, bare or in an xarray.
    array = given.to_dask_array() if hasattr(given, "to_dask_array") else dask.array.asarray(given)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {array.shape}. It needs one row per example.")
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array
