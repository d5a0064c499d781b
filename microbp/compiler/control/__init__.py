"""Trace `if`, `for` and `while` once, on symbols, so that a program has branches and loops too.

`syntax` turns the sides and bodies into functions, which `hooks` hands to `branches` and `loops`.
Those run each in a `scope`, which finds the `locations` that it wrote and takes the writes back.
`states` says which numbers make up a value that differs between sides or rounds, and `regions` cuts
the instructions out of the trace. Whatever cannot run on symbols is unrolled, with guards.
"""
