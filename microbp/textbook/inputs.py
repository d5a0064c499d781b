"""Turn what a user passes into float64 arrays and known options, or say what is wrong with it."""

import difflib
import math
import numbers
import reprlib
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from microbp.textbook.equations import Array

_NUMBERS = (numbers.Real, Decimal, np.bool_)


def one_of(name: str, given: object, known: Collection[str]) -> str:
    """Return `given` if it is among the `known` options."""
    if isinstance(given, str) and given in known:
        return given
    close = difflib.get_close_matches(given[:100].lower(), known) if isinstance(given, str) else []
    if isinstance(given, str) and given.upper() in known:
        close = [given.upper()]
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(
        f"unknown {name} {reprlib.repr(given)}.{hint} Choose from {', '.join(map(repr, known))}."
    )


def as_number(name: str, given: Any) -> float:
    """Return `given` as a finite float that is not negative."""
    if fault := (f"is {given}, not a number" if isinstance(given, bool) else _fault(given)):
        raise ValueError(f"{name} {fault}.")
    if given < 0:
        raise ValueError(f"{name} is negative ({given}). It must be 0 or more.")
    return float(given)


def as_count(name: str, given: object, least: int) -> int:
    """Return `given` as a whole number of at least `least`."""
    if isinstance(given, bool) or not isinstance(given, numbers.Integral) or int(given) < least:
        raise ValueError(
            f"{name} must be a whole number, {least} or more, not {reprlib.repr(given)}."
        )
    return int(given)


def as_table(name: str, given: Any, first_row: int = 0) -> Array:
    """Copy a list, array or data frame into a finite array with one or two axes.

    `first_row` is where `given` starts, if it is one chunk of a longer table.
    """
    cells = _cells(name, given)
    if cells.ndim not in (1, 2):
        found = f"has shape {cells.shape}" if cells.ndim else f"is {reprlib.repr(given)}"
        raise ValueError(f"{name} {found}. It must be a table: a list of rows, or a 2-D array.")
    if cells.dtype == object and not set(map(type, cells.flat)) <= {float, bool}:
        suspects = np.arange(cells.size)
    else:
        suspects = np.flatnonzero(~np.isfinite(np.asarray(cells, dtype=np.float64)))
    for position in suspects:
        if fault := _fault(cells.flat[position]):
            row, column = divmod(int(position), cells.size // len(cells))
            raise ValueError(f"{cell_name(name, first_row + row, column, given)} {fault}.")
    return np.array(cells, dtype=np.float64, order="C")


def cell_name(name: str, row: int, column: int, table: object) -> str:
    """Say where a cell is, with its column's heading if `table` is a data frame."""
    headings = getattr(table, "columns", None)
    heading = "" if headings is None else f" {reprlib.repr(headings[column])}"
    return f"{name} at row {row}, column {column}{heading} (counting from 0)"


def _cells(name: str, given: Any) -> np.ndarray[Any, Any]:
    """The cells of `given`: as numbers if they are stored as such, else as objects."""
    if _is_list(given) and not hasattr(given, "__array__"):
        return _cells_of_list(name, given)
    cells = np.asarray(given)
    if np.ma.is_masked(given):
        return np.where(given.mask, np.array(None), cells.astype(object))
    if cells.dtype.kind in "mM":  # as objects, dates could pass for whole numbers
        cells = cells.astype(str)
    if cells.dtype == object and cells.ndim == 1:
        return _cells_of_list(name, list(cells))
    return cells if cells.dtype.kind in "biuf" else cells.astype(object)


def _cells_of_list(name: str, rows: Sequence[Any]) -> np.ndarray[Any, Any]:
    if not rows or not _is_list(rows[0]):
        return np.fromiter(rows, dtype=object, count=len(rows))
    width = len(rows[0])
    for number, row in enumerate(rows):
        if not _is_list(row) or len(row) != width:
            found = f"has length {len(row)}" if _is_list(row) else f"is {reprlib.repr(row)}"
            raise ValueError(
                f"{name} is ragged: row {number} {found}, but row 0 has length {width} "
                "(counting from 0). Every row must be a list of the same length."
            )
    cells = np.fromiter((cell for row in rows for cell in row), dtype=object)
    return cells.reshape(len(rows), width)


def _is_list(given: object) -> bool:
    if isinstance(given, str | bytes):
        return False
    return isinstance(given, Sequence) or getattr(given, "ndim", 0) > 0


def _fault(cell: Any) -> str | None:
    """Why `cell` is not a finite number, or None if it is one."""
    if isinstance(cell, _NUMBERS):
        try:
            number = float(cell)
        except OverflowError:
            number = math.inf
        if math.isnan(number):
            return "is empty (NaN). Fill in a number"
        return "is infinite, or too large for a float64" if math.isinf(number) else None
    if isinstance(cell, str) and cell.strip():
        text = f"is the text {reprlib.repr(str(cell))}, not a number"
        try:
            float(cell)
        except ValueError:
            return text
        return f"{text}. Remove the quotes, or convert it"
    if cell is None or cell is np.ma.masked or isinstance(cell, str) or _is_pandas_na(cell):
        return "is empty. Fill in a number"
    if isinstance(cell, np.ndarray) and cell.ndim == 0:
        return _fault(cell.item())
    if _is_list(cell):
        return "is a list, not a number. It is nested too deeply"
    return f"is {reprlib.repr(cell)}, not a real number"


def _is_pandas_na(cell: object) -> bool:
    return type(cell).__name__ == "NAType"
