"""Rows that are Dask arrays: each chunk is summed where it lives, and only the sums come back."""

import math
import pickle
import uuid
from functools import lru_cache
from typing import Any, NamedTuple

from microbp.arrays import pytree as trees
from microbp.arrays.convert import is_lazy
from microbp.compiler.trace.signature import Call, Kind
from microbp.engine.op import quietly


class Shipped:
    """A compiled function on its way to the workers, each of which builds it only once."""

    def __init__(self, summing: Any) -> None:
        self.summing = summing
        self._parcel: tuple[str, bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        if self._parcel is None:
            self._parcel = uuid.uuid4().hex, cloudpickle.dumps(self.summing)
        return _unpack, self._parcel


@lru_cache(maxsize=16)
def _unpack(name: str, pickled: bytes) -> Shipped:
    return Shipped(pickle.loads(pickled))


class _Part(NamedTuple):
    rows: int
    sums: Any = None
    obstacle: str | None = None  # why the worker runs the function uncompiled
    empty_chunks: tuple[Any, ...] = ()  # in place of sums, where there are no rows


class _Task:
    """The work on one chunk. Being an object, it keeps Dask from looking into the arguments."""

    def __init__(self, shipped: Shipped, call: Call) -> None:
        self._shipped = shipped
        leaves = [x._replace(value=None) if x.kind is Kind.ROWS else x for x in call.leaves]
        self._call = call._replace(leaves=leaves)

    def __call__(self, *chunks: Any) -> _Part:
        if not any(map(len, chunks)):  # uncompiled, it would have no result to take a shape from
            return _Part(0, empty_chunks=chunks)
        return _Part(len(chunks[0]), self.sums(chunks), self._shipped.summing._obstacle)

    def sums(self, chunks: tuple[Any, ...]) -> Any:
        rows = iter(chunks)
        args, kwargs = self._call.with_values(
            [next(rows) if x.kind is Kind.ROWS else x.value for x in self._call.leaves]
        )
        return self._shipped.summing(*args, **kwargs)


def run_on_chunks(shipped: Shipped, call: Call, mean: bool) -> tuple[Any, str | None]:
    """The result, and why the workers ran the function uncompiled, if they did."""
    import dask

    work = _Task(shipped, call)
    task = dask.delayed(work, name=f"microbp-{uuid.uuid4().hex}")
    columns = _aligned([leaf.value for leaf in call.leaves if leaf.kind is Kind.ROWS])
    parts = dask.compute(*(task(*chunks) for chunks in zip(*columns, strict=True)))
    count = sum(part.rows for part in parts)
    if mean and not count:
        raise ValueError("there are no rows to take the mean of")

    @quietly
    def combined(*sums: Any) -> Any:
        if sums[0] is None or isinstance(sums[0], str):
            return sums[0]
        return sum(sums) / (count if mean else 1)

    results = [part.sums for part in parts if part.rows] or [work.sums(parts[0].empty_chunks)]
    flat = list(map(trees.flatten, results))
    result = trees.build(flat[0][1], map(combined, *(leaves for leaves, _ in flat)))
    return result, next((part.obstacle for part in parts if part.obstacle), None)


def _aligned(arrays: list[Any]) -> list[list[Any]]:
    """Each array's chunks, cut at the same rows and nowhere else."""
    import dask.array

    arrays = [x.data if is_lazy(x) and hasattr(x, "dims") else x for x in arrays]  # an xarray's
    for x in arrays:
        if is_lazy(x) and not isinstance(x, dask.array.Array):
            raise TypeError(
                f"rows= takes Dask arrays, not {type(x).__name__}; use .to_dask_array()"
            )
    cuts = next(x for x in arrays if is_lazy(x)).chunks[0]
    columns = []
    for x in map(dask.array.asarray, arrays):
        if not math.isnan(sum(cuts) + x.shape[0]):
            x = x.rechunk({0: cuts})
        elif len(x.chunks[0]) != len(cuts):
            raise ValueError(
                "the Dask arrays' chunks cannot be matched while their sizes are unknown; "
                "call .compute_chunk_sizes() first"
            )
        # Optimised one by one, arrays with a common source would each compute it again. If it is
        # shuffled or random, their rows would then no longer belong together.
        x = x.rechunk(dict.fromkeys(range(1, x.ndim), -1))
        columns.append(list(x.to_delayed(optimize_graph=False).ravel()))
    if len(set(map(len, columns))) > 1:  # Dask does not recut an array that is empty
        return [column[:1] for column in columns]
    return columns
