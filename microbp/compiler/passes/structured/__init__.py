"""From a graph with regions to steps on buffers, which a back end can write out one by one.

`lowering` runs the passes. `importing` inlines the regions into nested blocks, through a `builder`
that folds constants, finds `integers` and moves work out of loops. `reverse` writes the blocks of
each pullback from the ops' `rules`, `residuals` chooses what to tape for them, and `tangents` is
forward mode. `pruning` drops what is unused, `checkpoints` bounds the tapes, `stencils`
readies loops for vectors, and `buffers` gives each array a place.
"""
