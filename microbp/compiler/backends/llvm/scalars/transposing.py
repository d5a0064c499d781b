"""The IR that turns successive rows of an array into one vector for each column."""

from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register

_NARROW = 8  # columns; rows up to this wide are loaded together and shuffled in registers


def load_rows(
    code: Function, array: str, width: int, row: str, count: str, target: str, stride: int
) -> None:
    """Store column c of the rows from `row` on at `target + c * stride`. There are `count` rows."""
    if width > _NARROW:
        _entry_by_entry(code, array, width, row, count, target, stride)
        return
    left = code.let(f"sub i64 {count}, {row}")
    with code.only_if(code.let(f"icmp slt i64 {left}, {code.lanes}")):
        _entry_by_entry(code, array, width, row, count, target, stride)
    with code.only_if(code.let(f"icmp sge i64 {left}, {code.lanes}")):
        kind = f"<{code.lanes * width} x double>"
        rows = code.load(kind, code.at(array, code.let(f"mul i64 {row}, {width}")))
        for column in range(width):
            vector = code.shuffle(kind, rows, range(column, code.lanes * width, width))
            code.store(code.float, vector, code.at(target, column * stride))


def _entry_by_entry(
    code: Function, array: str, width: int, row: str, count: str, target: str, stride: int
) -> None:
    """Lanes past the end hold 0. They read the last row, so nothing outside the array is read."""
    last = code.let(f"sub i64 {count}, 1")
    numbers = [code.let(f"add i64 {row}, {lane}") for lane in range(code.lanes)]
    starts = [code.at(array, code.let(f"mul i64 {code.least(n, last)}, {width}")) for n in numbers]
    live = code.lanes_below(code.let(f"sub i64 {count}, {row}"))
    with code.counting(width) as column:
        vector = "poison"
        for lane, start in enumerate(starts):
            x = code.load("double", code.at(start, column))
            vector = code.let(f"insertelement {code.float} {vector}, double {x}, i32 {lane}")
        vector = Register(code, live, is_truth=True).choose(Register(code, vector), 0.0).number
        code.store(code.float, vector, code.at(target, code.let(f"mul i64 {column}, {stride}")))
