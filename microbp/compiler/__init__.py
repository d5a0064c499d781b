"""A tracing compiler for functions of numbers and arrays. It holds no derivatives of its own.

Each package imports only from those listed before it:

- `ir`: graphs of array operations, and programs of scalar ones.
- `trace`: runs the function on traced numbers, which record a graph.
- `passes`: rewrite a graph into a cheaper one, or into a scalar program.
- `backends`: turn either into a kernel, on NumPy, as Python source or as machine code.
- `api`: `compile` itself, which matches each call to a kernel or builds a new one.
"""

from microbp.compiler.api.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
