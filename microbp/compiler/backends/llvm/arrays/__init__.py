"""Native code for a graph of whole arrays.

`translation` turns the graph into `steps` on buffers, and `fusion` merges those that can share a
loop nest. `tiling` chooses each nest's vectors and loops, `layout` the order of entries in memory,
and `nests` and `driver` write the IR.
"""
