"""What a function reads besides its arguments, and what it does besides returning.

`reads` finds the names in its bytecode, and `walk` follows them to the objects. `checks` writes the
test that none has changed, and `effects` sees what a trace did to them and takes it back.
`draws` does the same for random numbers.
"""
