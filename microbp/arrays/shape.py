"""The shape of any kind of number."""

from typing import TypeAlias

from microbp.engine.op import Number

Shape: TypeAlias = tuple[int, ...]


def shape_of(x: Number) -> Shape:
    return getattr(x, "shape", ())
