"""Turn a function into straight-line code. It holds no derivatives of its own.

The function runs once on nodes that hold `traced` numbers, and the ordinary passes write a `tape`.
That becomes a `program`, which a back end (`python` or `native`) makes into a `kernel`.
`signature` and `entry` lead from a call's arguments to the kernel's buffers and back.
"""

from microbp.compiler.api.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
