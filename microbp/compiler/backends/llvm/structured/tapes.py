"""The memory of the tapes, which grows during a run and is kept for the next one."""

import ctypes
import weakref
from array import array

_MOST_SPARE = 2**25  # numbers: 256 MB
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))

# Let tape k hold at least so many numbers, or else return false.
GROW = """
define internal i1 @grow(ptr %table, i64 %k, i64 %needed) noinline cold nounwind {
  %index = shl i64 %k, 1
  %before = getelementptr i64, ptr %table, i64 %index
  %start = getelementptr i64, ptr %before, i64 1
  %room = getelementptr i64, ptr %before, i64 2
  %old = load ptr, ptr %start
  %half = lshr i64 %needed, 1
  %size = add i64 %needed, %half
  %bytes = shl i64 %size, 3
  %new = call ptr @PyMem_RawRealloc(ptr %old, i64 %bytes)
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %no, label %yes
no:
  ret i1 false
yes:
  %had = load i64, ptr %room
  %gain = sub i64 %size, %had
  %total = load i64, ptr %table
  %sum = add i64 %total, %gain
  store i64 %sum, ptr %table
  store ptr %new, ptr %start
  store i64 %size, ptr %room
  ret i1 true
}
declare ptr @PyMem_RawRealloc(ptr, i64) nounwind
"""


class Tapes:
    """`table` has the room on all of them, and then each one's address and room."""

    def __init__(self, count: int) -> None:
        self.count, self.table = count, array("q", bytes(8 + 16 * count))
        self.address = self.table.buffer_info()[0]
        weakref.finalize(self, _release, self.table).atexit = False


def _release(table: "array[int]") -> None:
    for address in table[1::2]:
        _free(address)


_spare: list[Tapes] = []  # fresh pages are slow to touch, so one set waits for the next call


def borrow(count: int) -> Tapes:
    try:
        tapes = _spare.pop()
    except IndexError:
        return Tapes(count)
    return tapes if tapes.count >= count else Tapes(count)


def release_spare() -> None:
    _spare.clear()


def give_back(tapes: Tapes) -> None:
    if not _spare and tapes.table[0] <= _MOST_SPARE:
        _spare.append(tapes)
