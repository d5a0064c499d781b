"""Tell Dask's collections from data in memory, without importing Dask."""

from typing import Any


def is_lazy(x: Any) -> bool:
    """Whether this is Dask's. An xarray has the method too, and no graph if it is in memory."""
    return hasattr(type(x), "__dask_graph__") and x.__dask_graph__() is not None
