"""Native code for a scalar program. Under `rows`, each lane of a vector holds one example.

`schedule` orders the instructions, `plan` rerolls their repeats into `loops` and assigns memory,
and `module` and `parts` write the LLVM IR.
"""
