"""What a mutable array shares with its views."""

from typing import Any

import numpy as np

from microbp.arrays.cells import Cells, Ledger
from microbp.engine.node import Node


class Memory:
    """What an array shares with its views. For a shadow, that includes a plain buffer."""

    __slots__ = ("buffer", "cells", "is_reshaped", "kind", "ledger", "traced", "writes")

    def __init__(self, ledger: Ledger, writes: int = 0, kind: np.dtype[Any] | None = None) -> None:
        self.ledger, self.writes = ledger, writes
        self.kind = kind  # the dtype of traced masks and integers, whose cells are floats too
        self.traced: Node | None = None  # the traced node that it began as
        self.is_reshaped = False
        self.buffer: Any = None  # flat; it receives the plain value of all that is written
        self.cells: Cells = None  # flat, and laid out like the buffer
