"""SciPy indexes, assigns and stacks matrices of place numbers, which lead to the entries."""

from array import array
from typing import Any

import numpy as np

from microbp.arrays.cells import Ledger
from microbp.engine.op import Number
from microbp.libraries.scipy.refusal import refuse
from microbp.ops.pairs import parts_of


class Places:
    """A growing list of entries. Place 0 is the constant 0, which a sparse matrix leaves out."""

    def __init__(self) -> None:
        self._ledger, self._cells = Ledger(), array("d", [0.0])

    def of(self, x: Number) -> Any:
        """New places for the entries of x, as floats."""
        if parts_of(x)[1] is not None:
            refuse("a scipy.sparse matrix", "of complex numbers has no rule for moving entries")
        cells, first = np.asarray(self._ledger.cells_of(x), float), len(self._cells)
        self._cells.frombytes(cells.tobytes())
        return np.where(cells == 0, 0.0, first + np.arange(cells.size).reshape(cells.shape))

    def entries(self, places: Any) -> Number:
        cells = np.frombuffer(self._cells)[np.asarray(places, int)]
        return self._ledger.gather(cells) if cells.ndim else self._ledger.entry(cells)
