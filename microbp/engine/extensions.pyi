# Editors and type checkers see the methods that the class has once the package is imported.
from microbp.arrays.protocols import NodeProtocols as NodeExtensions

__all__ = ["NodeExtensions"]
