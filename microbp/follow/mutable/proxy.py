"""The base of the tracked forms of other libraries' containers."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from microbp.engine.op import Number, Operand
from microbp.ops import ranks


class Proxy(Operand):
    """Stands for a container, such as a DataFrame or an np.matrix, that holds tracked numbers."""

    __slots__ = ()
    _rank = ranks.MUTABLE
    _is_matrix: ClassVar[bool] = False  # whether `*` is a matrix product

    @property
    def _plain_type(self) -> type:
        """The class that it passes for."""
        return np.ndarray

    def _read(self) -> Number:
        """Its numbers as they are now, as one node."""
        raise NotImplementedError

    def _wrapper(self) -> Callable[[Any], object]:
        """A function that puts plain numbers of this shape into the library's own container."""
        raise NotImplementedError

    def _as_plain(self) -> Any:
        """The library's own container, with the plain numbers."""
        raise NotImplementedError
