"""Temporary: this module has moved."""

# ruff: noqa
# mypy: ignore-errors
from microbp.arrays.methods import *
from microbp.ops.shape import *
from microbp.ops.shape import own_index as own_index
