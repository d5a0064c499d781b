"""The journal: what a run reads and writes outside itself, and what it cannot take back.

`log` keeps the record, in terms of `places`. The hooks fill it through `accesses` and `calls`.
What is handed to code without hooks is watched `whole`, `known` says which such code can be
trusted, and `taps` notice the files and seeds that it uses. `leaving` runs with or without a
journal: it puts plain numbers wherever a call has stored nodes.
"""
