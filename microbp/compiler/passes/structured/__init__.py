"""From a graph with regions to steps on buffers, which a back end can write out one by one.

`importing` inlines the regions into nested blocks, through a `builder` that folds constants, finds
`integers` and moves work out of loops. `reverse` writes the blocks of each pullback, from the ops'
`rules`, and `residuals` chooses what to tape for them. `checkpoints` bounds those tapes, `pruning`
drops what is unused, `stencils` readies loops for vectors, and `buffers` gives each array a place.
"""
