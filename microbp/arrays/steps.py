"""Temporary: this module has moved."""

# ruff: noqa
# mypy: ignore-errors
from microbp.ops.steps import *
from microbp.arrays.tensor import *
from microbp.ops.kinks import *
