"""A tracing compiler for functions of numbers and arrays. It holds no derivative rules.

Each package imports only from those listed before it:

- `ir`: graphs of array operations, and the programs that they are lowered to.
- `trace`: runs the function on traced numbers, which record a graph.
- `passes`: rewrite a graph into a cheaper one, a scalar program or a structured one.
- `backends`: turn each into a kernel, on NumPy, as Python source or as machine code.
- `control`: traces `if`, `for` and `while` once, as regions of the graph.
- `api`: `compile` itself, which matches each call to a kernel or builds a new one.
"""

from microbp.compiler.api.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
