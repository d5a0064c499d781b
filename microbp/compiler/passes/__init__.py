"""Transformations of the IR, between the trace and a back end."""
