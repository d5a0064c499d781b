"""Plain arrays that receive tracked numbers.

Such an array goes on holding plain numbers. The buffer that owns its memory gets a shadow of
cells, and wherever followed code uses any view of that buffer, an Array on the shadow stands in.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from types import BuiltinMethodType, GetSetDescriptorType, MethodType
from typing import Any

import numpy as np

from microbp.arrays.cells import without_ids
from microbp.follow.cells import Memory
from microbp.follow.mutable.array import Array, on_cells
from microbp.follow.mutable.memory import same_view
from microbp.follow.refusal import refusal
from microbp.follow.state import IDLE, Session, current

_EXACT = (np.dtype(float), np.dtype(complex))


def owner_of(array: Any) -> Any:
    owner = array
    while (array := _base(array)) is not None:
        if isinstance(array, np.ndarray):
            owner = array
    return owner


def _base(x: Any) -> Any:
    base = x.obj if type(x) is memoryview else getattr(x, "base", None)
    if type(base) is np.nditer:
        with suppress(ValueError):  # it has been closed
            return next((y for y in base.operands if np.may_share_memory(x, y)), None)
    return None if base is x else base  # an array of Cython's is its own base


def stand_in(x: Any) -> Any:
    """What stands in for a plain array or a table, or else x itself."""
    session = current()
    if not session.stand_ins:
        return x
    if (known := session.stand_ins.get(id(x))) is not None:
        return known[1]
    if isinstance(x, np.ndarray) and x.base is not None:
        memory = session.shadows.get(id(owner_of(x)))
        if memory is not None:
            return _new_stand_in(x, memory, session)
    elif session.shadows and type(x).__module__.startswith("pandas"):
        blocks = getattr(getattr(x, "_mgr", None), "blocks", ())
        if any(id(owner_of(block.values)) in session.shadows for block in blocks):
            raise refusal(
                "pandas",
                "this table shares its memory with an array that has received numbers with a "
                "gradient; make the table after filling the array, or assign to its columns",
            )
    return x


def _new_stand_in(view: Any, memory: Memory, session: Session) -> Array:
    if (
        view.dtype not in (_EXACT if memory.kind is None else (memory.kind,))
        or type(view) is not np.ndarray
    ):
        raise refusal(
            None, f"{_described(view)} shares its memory with numbers that have a gradient"
        )
    array = on_cells(same_view(view, memory.buffer, memory.cells), memory)
    array._plain = view
    session.stand_ins[id(view)] = view, array
    return array


def writable(buffer: Any, may_be_whole: bool = False) -> Array:
    """The Array through which tracked numbers are written into a plain array.

    Only a trace has tracked integers and masks, and so says that the array `may_be_whole`.
    """
    if type(array := stand_in(buffer)) is Array:
        return array
    session, owner = current(), owner_of(buffer)
    flat = owner.view(np.ndarray).ravel("K")
    if session is IDLE:
        raise refusal(None, "outside a transform, a plain array cannot hold a node")
    kind = owner.dtype if may_be_whole and owner.dtype.kind in "biu" else None
    allowed = _EXACT if kind is None else (kind,)
    if type(buffer) is not np.ndarray or buffer.dtype not in allowed or owner.dtype not in allowed:
        raise refusal(
            None,
            f"{_described(owner if type(buffer) is np.ndarray else buffer)} cannot hold a number "
            "that has a gradient; make it a float64 array, as np.zeros(n) is",
        )
    if not buffer.flags.writeable:
        raise ValueError("assignment destination is read-only")
    if type(owner.base) is np.nditer or (flat.size and not np.may_share_memory(flat, owner)):
        raise refusal(None, "this array's memory is not NumPy's own; write into a copy of it")
    memory = session.shadows[id(owner)] = Memory(session.ledger, 1, kind)
    memory.buffer, memory.cells = flat, without_ids(flat) if kind is None else flat.astype(float)
    if type(owner) is np.ndarray:
        # Followed code in a thread that some library started has no session, and looks here.
        IDLE.stand_ins[id(owner)] = owner, _new_stand_in(owner, memory, session)
        IDLE.shadows[id(owner)] = memory
    return stand_in(buffer) if buffer is owner else _new_stand_in(buffer, memory, session)


def release(session: Session) -> None:
    """From here on, the session's plain arrays are only that."""
    memories = set(session.shadows.values())
    for key, (_, array) in list(IDLE.stand_ins.items()):
        if array._memory in memories:
            IDLE.stand_ins.pop(key, None)
            IDLE.shadows.pop(key, None)
    session.stand_ins.clear()
    session.shadows.clear()


def holds_shadowed(objects: Iterable[Any], depth: int = 3) -> bool:
    """Whether a compiled object, such as a Kalman filter, keeps a buffer that has a shadow.

    Its code would read the plain numbers there, and no argument would show it.
    """
    for x in objects:
        x = x.__self__ if type(x) in (MethodType, BuiltinMethodType) else x
        package = type(x).__module__.partition(".")[0]
        if package in sys.stdlib_module_names or package in ("numpy", "microbp", "pandas"):
            continue
        names = {
            name
            for kind in type(x).__mro__
            for name, member in vars(kind).items()
            if type(member) is GetSetDescriptorType and name[:2] != "__"
        }
        parts = []
        for name in names & {"base"} or names:  # a Cython memoryview leads to its array
            with suppress(AttributeError, ValueError):
                parts.append(getattr(x, name))
        if any(stand_in(part) is not part for part in parts):
            return True
        if depth and holds_shadowed(parts, depth - 1):
            return True
    return False


def _described(array: Any) -> str:
    is_plain = type(array) is np.ndarray
    return f"an array of {array.dtype}" if is_plain else f"a {type(array).__name__}"
