"""A Series or a DataFrame of tracked numbers.

Whatever only moves entries, alignment included, is pandas' own work on a table of codes. A code is
a cell's id, turned from a NaN into a tiny number so that pandas does not take it for missing.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from microbp.engine.op import Number, Op, Operand
from microbp.follow.cells import Ledger, has_ids
from microbp.follow.mutable.array import Array, is_complex, numbers_of
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import frozen, is_whole, mapped, thawed
from microbp.follow.refusal import refusal
from microbp.follow.state import IDLE, current, current_ledger
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import shape_of

TABLES = (pd.Series, pd.DataFrame)
_EXPONENT, _CODE = 0x7FF << 52, 0x000D  # an id without its exponent has these top 16 bits


class Labelled(Proxy):
    """It holds a node with the labels of a plain table, or a table of codes, or both."""

    __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]
    attribute: Callable[..., Any]  # `(table, name)`; the package sets it, and the operators

    def __init__(self, labels: Any, node: Number = None, ledger: Ledger | None = None) -> None:
        self._labels, self._node = labels, node
        self._table: Any = labels if node is None else None
        self._ledger = ledger or current_ledger()
        self._home: Any = None  # the plain table that this stands in for

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._labels.shape)

    @property
    def _plain_type(self) -> type:
        return type(self._labels)

    def _codes(self) -> Any:
        if self._table is None:
            self._table = self._labels = like(self._labels, _codes_of(self._node, self._ledger))
        return self._table

    def _read(self) -> Number:
        if self._node is None:
            try:
                codes = self._table.to_numpy(float)
            except ValueError as error:
                raise TypeError(f"not every column of this table is numeric: {error}") from None
            self._node = self._ledger.gather(_cells_of(codes))
        return self._node

    def _wrapper(self) -> Callable[[Any], object]:
        if self._table is not None and np.any(self._table.dtypes != np.dtype(float)):
            raise Uncompilable("it returns a table with a column that does not hold floats")
        return partial(like, self._labels)

    def _as_plain(self) -> Any:
        """The table of plain numbers. Those that are only traced are missing."""
        if self._table is None or self._table.ndim == 1:
            numbers = numbers_of(self._read())
            return like(self._labels, np.full(self.shape, np.nan) if numbers is None else numbers)
        table = self._table.copy()
        for k in range(table.shape[1]):
            if isinstance(column := decoded(table.iloc[:, k], self._ledger), Labelled):
                table.isetitem(k, column._as_plain().to_numpy())
        return table

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Any:
        return thawed(op(*map(frozen, args), **params))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Labelled.attribute(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            changed(self, setattr, (name, value), {})

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        yield from self._labels if self._labels.ndim == 2 else thawed(self._read())

    def __contains__(self, label: Any) -> bool:
        return label in self._labels

    def __bool__(self) -> bool:
        return bool(self._labels)

    def __repr__(self) -> str:
        return repr(self._as_plain())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self._read(), dtype)


def like(labels: Any, numbers: Any) -> Any:
    """A plain table with the labels of another."""
    if labels.ndim == 1:
        return pd.Series(numbers, labels.index, name=labels.name)
    return pd.DataFrame(numbers, labels.index, labels.columns)


def labelled(labels: Any, x: Any) -> Any:
    """Numbers of any kind, with the labels of a table."""
    x = frozen(x)
    if shape_of(x) != labels.shape:
        raise ValueError(f"the result has shape {shape_of(x)}, but its labels have {labels.shape}")
    if is_complex(x) and isinstance(x, Operand):
        raise refusal("pandas", "a table cannot hold complex numbers that have a gradient")
    if not isinstance(x, Operand) or is_whole(x):
        return like(labels, np.asarray(x))
    return Labelled(labels, x)


def _codes_of(x: Number, ledger: Ledger) -> Any:
    if not isinstance(x, Operand) or is_whole(x):
        return np.asarray(x)[()]
    codes = (np.asarray(ledger.cells_of(x)).view(np.int64) ^ _EXPONENT).view(float)
    return np.where(np.asarray(x != x), np.nan, codes)[()]


def _cells_of(codes: Any) -> Any:
    bits = np.asarray(codes).view(np.int64)
    return np.where(bits >> 48 == _CODE, bits | _EXPONENT, bits).view(float)


def _has_codes(column: Any) -> bool:
    if column.dtype == object:  # a row of a table that also holds text
        column = np.array([x for x in np.ravel(column) if isinstance(x, float)])
    return bool(column.dtype == float) and has_ids(_cells_of(column))


def encoded(x: Any, ledger: Ledger) -> Any:
    """x with codes for the tracked numbers in it."""

    def codes(leaf: Any) -> Any:
        leaf = stand_in(leaf)
        if isinstance(leaf, Labelled):
            if leaf._ledger is not ledger:
                leaf = Labelled(leaf._labels, leaf._read(), ledger)
            return leaf._codes()
        return _codes_of(frozen(leaf), ledger) if isinstance(leaf, Operand) else leaf

    return mapped(codes, x, scalars=True)


def decoded(x: Any, ledger: Ledger) -> Any:
    """What pandas made of some codes, as tracked numbers."""
    if isinstance(x, TABLES):
        columns = [x] if x.ndim == 1 else [column for _, column in x.items()]
        return Labelled(x, None, ledger) if any(map(_has_codes, columns)) else x
    if isinstance(x, float):
        return ledger.entry(_cells_of(x)[()])
    if isinstance(x, np.ndarray) and _has_codes(x):
        return Array(ledger.gather(_cells_of(x.astype(float))))
    if isinstance(x, dict):
        return {key: decoded(part, ledger) for key, part in x.items()}
    if isinstance(x, list | tuple):
        parts = [decoded(part, ledger) for part in x]
        return type(x)(*parts) if hasattr(x, "_fields") else type(x)(parts)
    if isinstance(x, Iterator):
        return (decoded(part, ledger) for part in x)
    return x


def moved(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function that only moves entries."""
    ledger = current_ledger()
    return decoded(function(*encoded(args, ledger), **encoded(kwargs, ledger)), ledger)


def changed(table: Any, change: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call `change(table, ...)`, which moves entries into a table. A plain one gets a stand-in."""
    if not isinstance(table := stand_in(table), Labelled):
        if current() is IDLE:
            raise refusal("pandas", "outside a transform, a table cannot hold a node")
        home, table = table, Labelled(table.copy())
        table._home = home
        current().stand_ins[id(home)] = home, table
    ledger = table._ledger
    result = change(table._codes(), *encoded(args, ledger), **encoded(kwargs, ledger))
    table._node = None
    if table._home is not None:
        label, frame = vars(table._home).get("_cacher", (None, lambda: None))
        change(table._home, *_numbers(args), **_numbers(kwargs))
        if frame() is not None:  # before pandas 3, a column that was taken out is a view
            changed(frame(), operator.setitem, (label, table), {})
    return decoded(result, ledger)


def _numbers(x: Any) -> Any:
    def numbers(leaf: Any) -> Any:
        if isinstance(leaf := stand_in(leaf), Labelled):
            return leaf._as_plain()
        if not isinstance(leaf, Operand):
            return leaf
        found = numbers_of(node := frozen(leaf))
        return np.array(np.full(shape_of(node), np.nan) if found is None else found)[()]

    return mapped(numbers, x, scalars=True)
