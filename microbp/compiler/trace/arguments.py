"""Hand a traced call's arguments to the function, and take its result back."""

import copy
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.compiler.trace.signature import Call, Kind
from microbp.compiler.trace.tables import same_table
from microbp.follow.journal import accesses
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.scalars import mark_as_python
from microbp.ops.errors import Uncompilable


class Arguments:
    """The traced leaves of a call, as mutable arrays and tables that the function can use."""

    def __init__(self, call: Call, args: Any, kwargs: Any) -> None:
        self._call, self._tables = call, call.tables()
        values = call.values_in(args, kwargs)
        for k, leaf in enumerate(call.leaves):
            if leaf.table is not None:
                values[k] = follow.with_labels(values[k], leaf.table)
            elif leaf.kind is Kind.NUMBER and type(leaf.value) is float:
                values[k] = mark_as_python(values[k])
        copies: dict[int, Any] = {}
        for k, x in self._tables.items():  # a write must not be made twice
            values[k] = copy.deepcopy(x, copies)
        self._constants = [
            (x.value, x.value.copy())
            for x in call.leaves
            if x.kind is Kind.FIXED and isinstance(x.value, np.ndarray)
        ]
        mutable = list(map(follow.thawed, values))
        for k, leaf in enumerate(call.leaves):
            if leaf.kind is Kind.ARRAY and not leaf.shape:
                mutable[k] = Array(values[k])
            if leaf.alias_of is not None:
                mutable[k] = mutable[leaf.alias_of]
        self._values, self._before = values, list(map(follow.frozen, mutable))
        self.args, self.kwargs = call.with_values(mutable)

    def introduce(self, journal: follow.Journal) -> None:
        """Tell a journal which containers and tables were made for this call."""
        for k in self._tables:
            journal.made_whole(self._values[k])
        waiting = [((self.args, self.kwargs), self._call.structure)]
        for x, branch in waiting:  # the list grows as we go
            if branch is not None:
                journal.made(x)
                accesses.look_at(journal, *(setting for _, setting in branch.settings))
                waiting += zip(_children(x, branch), branch.children, strict=True)
            elif not isinstance(x, np.ndarray):  # the entry compares a fixed array
                accesses.look_at(journal, x)

    def restore(self) -> bool:
        """Undo any write into the caller's own arrays, and say whether there was one."""
        changed = [(x, old) for x, old in self._constants if _bits(x) != _bits(old)]
        for x, old in changed:
            x[...] = old
        return bool(changed)

    def check_unchanged(self) -> None:
        leaves, structure = trees.flatten((tuple(self.args), self.kwargs))
        if (
            self.restore()
            or len(leaves) != len(self._before)
            or not trees.same_form(structure, self._call.structure)
            or any(x is not follow.frozen(y) for x, y in zip(self._before, leaves, strict=True))
            or not all(same_table(self._values[k], x) for k, x in self._tables.items())
        ):
            raise Uncompilable("it writes into one of its arguments")


def _children(x: Any, branch: trees.Branch) -> Any:
    if branch.keys is None:
        return x
    return [x[key] if isinstance(x, dict) else getattr(x, key) for key in branch.keys]


def _bits(x: Any) -> bytes:
    return np.ndarray.tobytes(x)
