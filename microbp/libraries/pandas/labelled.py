"""A Series or a DataFrame of tracked numbers, and its exchange with pandas.

Whatever only moves entries, alignment included, is pandas' own work on a table of `codes`.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
import pandas as pd

from microbp.arrays.cells import Ledger
from microbp.engine.op import Number, Op, Operand
from microbp.follow import registry
from microbp.follow.interpreter import Args, Function, Keywords
from microbp.follow.mutable.array import Array, is_complex, numbers_of
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import frozen, is_whole, mapped, thawed
from microbp.follow.refusal import refusal
from microbp.follow.runtime import calls, numpy_calls
from microbp.follow.state import IDLE, current, current_ledger
from microbp.libraries.pandas.codes import codes_of, has_codes, numbers_for
from microbp.ops.errors import Uncompilable
from microbp.ops.events import Event, report
from microbp.ops.shape import shape_of

TABLES = (pd.Series, pd.DataFrame)
IS_BEFORE_3 = int(pd.__version__.partition(".")[0]) < 3
PlainTable: TypeAlias = "pd.Series | pd.DataFrame"
Table: TypeAlias = "Labelled | PlainTable"


class _Rules(Protocol):
    """The rules for pandas. They make tables, so a table finds them through the registry."""

    def method(self, table: Table, name: str, args: Args, kwargs: Keywords) -> Any: ...
    def attribute(self, table: "Labelled", name: str) -> Any: ...


def _rules() -> _Rules:
    return cast(_Rules, registry.adapter("pandas"))


def _special(*names: str) -> Iterator[registry.Rule]:
    """Special methods, which do what the rules say of pandas' own."""

    def special(name: str) -> registry.Rule:
        return registry.in_place(lambda table, *args: _rules().method(table, name, args, {}))

    return (special(f"__{name}__") for name in names)


class Labelled(Proxy):
    """It holds a node with the labels of a plain table, or a table of codes, or both."""

    __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    def __init__(
        self, labels: PlainTable, node: Number = None, ledger: Ledger | None = None
    ) -> None:
        self._labels, self._node = labels, node
        self._table: Any = labels if node is None else None
        self._gathered = b""  # the codes that the node stands for; a view may change the table's
        self._ledger = ledger or current_ledger()
        self._home: Any = None  # the plain table that this stands in for

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._labels.shape)

    @property
    def _plain_type(self) -> type:
        return type(self._labels)

    def _codes(self) -> PlainTable:
        if self._table is None:
            codes = codes_of(self._node, self._ledger)
            self._table = self._labels = like(self._labels, codes)
            self._gathered = codes.tobytes()
        return self._table

    def _read(self) -> Number:
        if self._table is None:
            return self._node
        try:
            codes = self._table.to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise refusal("pandas", f"not every column of this table is numeric: {error}") from None
        if (found := codes.tobytes()) != self._gathered or shape_of(self._node) != codes.shape:
            self._node, self._gathered = numbers_for(codes, self._ledger), found
        return self._node

    def _wrapper(self) -> Callable[[Any], object]:
        if self._table is not None and np.any(self._table.dtypes != np.dtype(float)):
            raise Uncompilable("it returns a table with a column that does not hold floats")
        return partial(like, self._labels)

    def _as_plain(self) -> PlainTable:
        """The table of plain numbers. Those that are only traced are missing."""
        if self._table is None:
            return like(self._labels, _plain_numbers(self._node))
        if self._table.ndim == 1:
            if self._table.dtype == object:
                entries = map(_plain_numbers, self)
                return pd.Series(list(entries), self._table.index, object, self._table.name)
            return like(self._labels, _plain_numbers(self._read())).astype(self._table.dtype)
        table = self._table.copy()
        for k in range(table.shape[1]):
            if isinstance(column := decoded(table.iloc[:, k], self._ledger), Labelled):
                table.isetitem(k, column._as_plain().array)
        return table

    def _is_traced(self) -> bool:
        """Whether some of its numbers are not known yet."""
        if self._table is None:
            return numbers_of(self._node) is None
        return bool(np.any(self._as_plain().isna().to_numpy() & self._table.notna().to_numpy()))

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Any:
        return thawed(op(*map(frozen, args), **params))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _rules().attribute(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            _rules().method(self, "__setattr__", (name, value), {})

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        if self._labels.ndim == 2:
            yield from self._labels
        elif self._table is not None and self._table.dtype == object:
            yield from decoded(list(self._table), self._ledger)
        else:
            yield from thawed(self._read())

    def __contains__(self, label: Any) -> bool:
        return as_labels(label) in self._labels

    def __bool__(self) -> bool:
        return bool(self._labels)

    def __repr__(self) -> str:
        return repr(self._as_plain())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self._read(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *args: Any, **kwargs: Any) -> Any:
        return numpy_calls.apply_ufunc(ufunc, how, args, kwargs)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        return calls.prepare(function, args, kwargs)()

    __getitem__, __setitem__, __delitem__ = _special("getitem", "setitem", "delitem")
    __copy__, __deepcopy__ = _special("copy", "deepcopy")
    __abs__, __neg__, __pos__, __round__ = _special("abs", "neg", "pos", "round")
    __add__, __radd__, __iadd__ = _special("add", "radd", "iadd")
    __sub__, __rsub__, __isub__ = _special("sub", "rsub", "isub")
    __mul__, __rmul__, __imul__ = _special("mul", "rmul", "imul")
    __truediv__, __rtruediv__, __itruediv__ = _special("truediv", "rtruediv", "itruediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _special("floordiv", "rfloordiv", "ifloordiv")
    __mod__, __rmod__, __imod__ = _special("mod", "rmod", "imod")
    __pow__, __rpow__, __ipow__ = _special("pow", "rpow", "ipow")
    __divmod__, __rdivmod__ = _special("divmod", "rdivmod")
    __matmul__, __rmatmul__ = _special("matmul", "rmatmul")
    __lt__, __le__, __gt__, __ge__ = _special("lt", "le", "gt", "ge")
    __eq__, __ne__ = _special("eq", "ne")


def is_table(x: object) -> bool:
    return isinstance(x, (Labelled, *TABLES))


def labels_of(table: Table) -> PlainTable:
    """A plain table with the same labels. Its entries mean nothing."""
    return table._labels if isinstance(table, Labelled) else table


def like(labels: PlainTable, numbers: Any) -> PlainTable:
    """A plain table with the labels of another."""
    if labels.ndim == 1:
        return pd.Series(numbers, labels.index, name=labels.name)
    return pd.DataFrame(numbers, labels.index, labels.columns)


def labelled(labels: PlainTable, x: Number) -> Table:
    """Numbers of any kind, with the labels of a table."""
    x = frozen(x)
    if shape_of(x) != labels.shape:
        raise ValueError(f"the result has shape {shape_of(x)}, but its labels have {labels.shape}")
    if is_complex(x) and isinstance(x, Operand):
        raise refusal("pandas", "a table cannot hold complex numbers that have a gradient")
    if not isinstance(x, Operand) or is_whole(x):
        return like(labels, np.asarray(x))
    return Labelled(labels, x)


def encoded(x: Any, ledger: Ledger) -> Any:
    """x with codes for the tracked numbers in it."""

    def codes(leaf: Any) -> Any:
        leaf = stand_in(leaf)
        if isinstance(leaf, Labelled):
            if leaf._ledger is not ledger:
                leaf = Labelled(leaf._labels, leaf._read(), ledger)
            return leaf._codes()
        if isinstance(leaf, np.ndarray) and leaf.dtype == object:
            return np.frompyfunc(codes, 1, 1)(leaf)
        if not isinstance(leaf, Operand):
            return leaf
        if is_complex(leaf := frozen(leaf)):
            raise refusal("pandas", "a table cannot hold complex numbers that have a gradient")
        return codes_of(leaf, ledger)

    return mapped(codes, x, scalars=True)


def decoded(x: Any, ledger: Ledger) -> Any:
    """What pandas made of some codes, as tracked numbers."""
    if isinstance(x, TABLES):
        columns = [x] if x.ndim == 1 else (column for _, column in x.items())
        return Labelled(x, None, ledger) if any(has_codes(c, ledger) for c in columns) else x
    if isinstance(x, float):
        return found if isinstance(found := numbers_for(x, ledger), Operand) else x
    if isinstance(x, np.ndarray) and has_codes(x, ledger):
        if x.dtype == object:
            return np.frompyfunc(lambda entry: decoded(entry, ledger), 1, 1)(x)
        return Array(numbers_for(x, ledger))
    if isinstance(x, dict):
        return {key: decoded(part, ledger) for key, part in x.items()}
    if isinstance(x, list | tuple):
        parts = [decoded(part, ledger) for part in x]
        return type(x)(*parts) if hasattr(x, "_fields") else type(x)(parts)
    if isinstance(x, Iterator):
        return (decoded(part, ledger) for part in x)
    return x


def as_plain(x: Any, event: Event | None = None) -> Any:
    """x with plain numbers, by which pandas is to decide something. `event` is reported of them."""

    def numbers(leaf: Any) -> Any:
        if not isinstance(leaf := stand_in(leaf), Operand):
            return leaf
        if isinstance(leaf, Labelled):
            found = None if leaf._is_traced() else leaf._as_plain()
        elif is_whole(leaf := frozen(leaf)):
            return np.asarray(leaf)[()]
        else:
            found = None if numbers_of(leaf) is None else _plain_numbers(leaf)
        if found is None:
            raise Uncompilable("it lets pandas look up, sort or show computed numbers")
        if event is not None:
            report(event)
        return found

    return mapped(numbers, x, scalars=True)


def as_labels(x: Any) -> Any:
    """x for use as labels or keys. Those have no gradient, which the transform's check is told."""
    if type(x) is slice:
        return slice(*map(as_labels, (x.start, x.stop, x.step)))
    return tuple(map(as_labels, x)) if type(x) is tuple else as_plain(x, Event.ESCAPE)


def moved(function: Callable[..., Any], args: Args, kwargs: Keywords) -> Any:
    """Call a function that only moves the entries of its arguments."""
    ledger = current_ledger()
    return decoded(function(*encoded(args, ledger), **encoded(kwargs, ledger)), ledger)


def changed(table: Table, change: Callable[..., Any], args: Args, kwargs: Keywords) -> Any:
    """Call `change(table, ...)`, which moves entries into a table. A plain one gets a stand-in."""
    if not isinstance(table := stand_in(table), Labelled):
        if current() is IDLE:
            raise refusal("pandas", "outside a transform, a table cannot hold a node")
        home, table = table, Labelled(table.copy())
        table._home = home
        current().stand_ins[id(home)] = home, table
    ledger = table._ledger
    result = change(table._codes(), *encoded(args, ledger), **encoded(kwargs, ledger))
    if table._home is not None:
        label, frame = vars(table._home).get("_cacher", (None, lambda: None))
        args, kwargs = mapped(_plain_numbers, (args, kwargs), scalars=True)
        change(table._home, *args, **kwargs)
        if frame() is not None:  # before pandas 3, a column that was taken out is a view
            changed(frame(), operator.setitem, (label, table), {})
    return decoded(result, ledger)


def _plain_numbers(x: Any) -> Any:
    """Those that are only traced are missing."""
    if isinstance(x := stand_in(x), Labelled):
        return x._as_plain()
    if not isinstance(x, Operand):
        return x
    found = numbers_of(node := frozen(x))
    return np.array(np.full(shape_of(node), np.nan) if found is None else found)[()]
