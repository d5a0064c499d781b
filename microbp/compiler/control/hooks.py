"""All that a trace's rewritten code calls, beside the hooks of `follow`.

Such code may outlive its trace, as a closure does, so each hook also works without one.
"""

from microbp.compiler.control.accesses import item, loaded, target, update, updating
from microbp.compiler.control.calls import call, call_to_iterate
from microbp.compiler.control.conditions import (
    both,
    branch,
    compare,
    contains,
    either,
    identical,
    negation,
    truth,
)
from microbp.compiler.control.folds import (
    Generated,
    Iterated,
    for_loop,
    listed,
    returned,
    then,
    while_loop,
)
from microbp.compiler.control.jumps import BREAK, CONTINUE, returning

# These take the place of the hooks of the same name.
REPLACED = frozenset(
    {"call", "compare", "contains", "identical", "item", "target", "truth", "update", "updating"}
)

__all__ = ["call", "compare", "contains", "item", "target", "truth", "update", "updating"]
__all__ += ["BREAK", "CONTINUE", "Generated", "Iterated", "both", "branch"]
__all__ += ["call_to_iterate", "either", "for_loop", "identical", "listed", "loaded", "negation"]
__all__ += ["returned", "returning", "then", "while_loop"]
