"""Temporary: this module has moved."""

# ruff: noqa
# mypy: ignore-errors
from microbp.ops.ties import *
