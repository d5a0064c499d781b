"""Trace `if`, `for` and `while` once, on symbols, so that a program has branches and loops too.

`syntax` and `blocks` turn sides and bodies into functions, which `hooks` hands to `branches` and
`loops`. Those run each in a scope of the `stage`, find the `locations` that it wrote, and take the
writes back. `shots`, `kinds` and `flattening` say which numbers make up what differs between sides
or rounds, and `cutting` makes the instructions a graph of their own, for one of the `regions`.

`buffers`, `lists`, `ragged` and `lookups` serve indices and lengths that a program computes.
Whatever cannot run on symbols is one of the `failures`, and is unrolled, with guards.
"""
