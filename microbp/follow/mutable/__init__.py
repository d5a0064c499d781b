"""Mutable arrays of tracked numbers, and plain arrays that receive some."""
