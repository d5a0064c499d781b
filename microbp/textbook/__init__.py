"""Networks and backpropagation as the textbooks write them, in NumPy alone.

Nothing here imports the engine, so the two can be held against each other. Start reading at
`equations`.
"""

from microbp.textbook.network import Network
from microbp.textbook.run import Run

__all__ = ["Network", "Run"]
