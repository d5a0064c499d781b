# Editors and type checkers see the classes that lend their members.
from microbp.arrays.methods import ArrayLike as ArrayMethods
from microbp.arrays.tensor import NodeMethods

__all__ = ["ArrayMethods", "NodeMethods"]
