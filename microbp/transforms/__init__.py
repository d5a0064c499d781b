"""Derivatives of functions: `grad` and its relatives."""
