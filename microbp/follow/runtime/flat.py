"""`array.flat`, for an Array or for a plain array that may yet receive tracked numbers."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from microbp.follow.mutable.array import Array
from microbp.follow.mutable.indices import decided
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import store
from microbp.follow.runtime.calls import call


class Flat:
    """The entries of an array along one axis, to read or to write."""

    def __init__(self, array: Any) -> None:
        self.base = array
        self._next = 0

    def _places(self, index: Any) -> Any:
        places = range(self.base.size)
        if isinstance(index, slice | int | np.integer):
            return np.asarray(places[index], int)[()]
        return np.arange(len(places))[decided(index)]

    def __getitem__(self, index: Any) -> Any:
        array = stand_in(self.base)
        if type(array) is not Array:
            return array.flat[index]
        return array._moved(array._own_cells().flat[decided(index)])

    def __setitem__(self, index: Any, x: Any) -> None:
        places = self._places(index)
        if call(np.ndim, x)():  # as in NumPy, too few values are repeated
            x = call(np.resize, x, np.shape(places))()
        store(self.base, np.unravel_index(places, self.base.shape) if self.base.ndim else (), x)

    def __len__(self) -> int:
        return operator.index(self.base.size)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self._next >= len(self):
            raise StopIteration
        self._next += 1
        return self[self._next - 1]

    @property
    def index(self) -> int:
        return self._next

    @property
    def coords(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self._next % max(len(self), 1), self.base.shape)))

    def copy(self) -> Any:
        return self[:]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self[:], dtype)
