"""`bp.compile`: find the program that covers a call, or trace a new one."""

import gc
import operator
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from microbp.arrays.lazy import is_lazy
from microbp.compiler import backends, cluster, eager
from microbp.compiler.building import build
from microbp.compiler.matching import MISS, Entry
from microbp.compiler.signature import Call, read_call
from microbp.compiler.tracing import is_tracing
from microbp.engine.node import Node
from microbp.transforms.wrapper import Wrapper

MOST_PROGRAMS = 64


def compile(
    f: Callable[..., Any],
    *,
    backend: str = "auto",
    rows: int | Sequence[int] | None = None,
    reduce: str | None = None,
    threads: int | None = None,
) -> "Compiled":
    """A fast function that returns what `f` returns, in floats and fresh arrays.

    `f` is traced on the first call, and again for another shape or another branch. Plain numbers
    that it captures from outside are constants from then on; a captured node is a TypeError.

    Args:
        f: Any function that runs on nodes, such as the result of `value_and_grad`.
        backend: "native" (LLVM), "python", or "auto" for native code where that is possible.
        rows: The positions of the arguments whose first axis runs over examples. `f` is then
            written for one example. These arguments may be Dask arrays.
        reduce: None to stack the examples' results, or "sum" or "mean".
        threads: How many threads share the rows; by default one for each core. The result has
            the same bits for any number.

    >>> def loss(w, x, y):
    ...     return (w @ x - y) ** 2
    >>> step = bp.compile(bp.value_and_grad(loss), rows=(1, 2), reduce="mean")
    >>> step(np.ones(2), np.array([[1.0, 2.0], [3.0, 0.0]]), np.array([1.0, 3.0]))
    (2.0, array([2., 4.]))
    """
    if not callable(f):
        raise TypeError(f"expected a function to compile, but got {type(f).__name__}")
    if backend not in ("auto", "native", "python"):
        raise ValueError(f"backend must be 'auto', 'native' or 'python', not {backend!r}")
    if reduce not in (None, "sum", "mean"):
        raise ValueError(f"reduce must be None, 'sum' or 'mean', not {reduce!r}")
    positions = () if rows is None else rows if isinstance(rows, Sequence) else (rows,)
    if reduce and not positions:
        raise ValueError(f"reduce={reduce!r} needs rows=, the arguments that hold the examples")
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return Compiled(f, backend, tuple(map(operator.index, positions)), reduce, threads)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A build makes many objects and no cycles. Searching them would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Compiled(Wrapper):
    """What `compile` returns. It pickles if its function does, and is built anew where it lands."""

    def __init__(
        self,
        function: Callable[..., Any],
        backend: str,
        rows: tuple[int, ...],
        reduce: str | None,
        threads: int | None,
    ) -> None:
        super().__init__(function)
        self._asked = backend
        self._rows, self._reduce, self._threads = rows, reduce, threads
        self._backend = backends.chosen(backend)
        self._entries: tuple[Entry, ...] = ()  # the latest to be used comes first
        self._lock = threading.RLock()
        self._integers_fixed = self._warned = False
        self._shipped: cluster.Shipped | None = None

    @property
    def backend(self) -> str:
        """Either "native" or "python"."""
        return self._backend

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._picklable(), self._asked, self._rows, self._reduce, self._threads)

    def __repr__(self) -> str:
        return f"<compiled function, {self._backend} back end, {len(self._entries)} program(s)>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        entries = self._entries
        if entries and (result := entries[0](args, kwargs)) is not MISS:
            return result
        if (result := self._first_of(entries[1:], args, kwargs)) is not MISS:
            return result
        return self._unfamiliar(read_call(args, kwargs, self._rows))

    def _first_of(self, entries: Sequence[Entry], args: Any, kwargs: Any) -> Any:
        for entry in entries:
            if (result := entry(args, kwargs)) is not MISS:
                if entry is not self._entries[0]:
                    with self._lock:
                        self._entries = (entry, *(e for e in self._entries if e is not entry))
                return result
        return MISS

    def _unfamiliar(self, call: Call) -> Any:
        nodes = [leaf.value for leaf in call.leaves if isinstance(leaf.value, Node)]
        if is_tracing.get() or any(node.requires_grad for node in nodes):
            # Inside another trace or a derivative, the function joins the graph around it.
            return eager.run_as_given(self.__wrapped__, call, self._reduce)
        if nodes:
            leaves = [x._replace(value=eager.unwrapped(x.value)) for x in call.leaves]
            call = call._replace(leaves=leaves)
        if any(is_lazy(leaf.value) for leaf in call.leaves):
            return self._on_cluster(call)
        if self._reduce == "mean" and not call.count_rows():
            raise ValueError("there are no rows to take the mean of")
        args, kwargs = call.arguments()
        tried = self._entries
        if (result := self._first_of(tried, args, kwargs)) is not MISS:
            return result
        with self._lock:
            untried = [entry for entry in self._entries if entry not in tried]  # other threads'
            result = self._first_of(untried, args, kwargs)
            if result is MISS and len(self._entries) < MOST_PROGRAMS:
                self._entries = (self._build(call), *self._entries)
                result = self._entries[0](args, kwargs)
        return self._eagerly(call) if result is MISS else result

    @_collector_paused()
    def _build(self, call: Call) -> Entry:
        """Integers are traced as numbers, unless they are needed for `range` or an index."""
        options = self._backend, self._reduce, self._threads
        if not self._integers_fixed:
            try:
                return build(self.__wrapped__, call, *options)
            except Exception:
                if not any(leaf.is_whole for leaf in call.leaves):
                    raise
        entry = build(self.__wrapped__, call.with_integers_fixed(), *options)
        self._integers_fixed = True
        return entry

    def _eagerly(self, call: Call) -> Any:
        if len(self._entries) >= MOST_PROGRAMS and not self._warned:
            self._warned = True
            warnings.warn(
                f"this function has needed {MOST_PROGRAMS} programs, so other branches and shapes "
                "now run uncompiled. Write `if` on numbers as bp.where, bp.relu or bp.maximum.",
                RuntimeWarning,
                stacklevel=4,
            )
        call = call.with_integers_fixed() if self._integers_fixed else call
        return eager.run_on_constants(self.__wrapped__, call, self._reduce)

    def _on_cluster(self, call: Call) -> Any:
        if self._reduce is None:
            raise ValueError("Dask arrays need reduce='sum' or 'mean': only sums come back")
        if self._shipped is None:  # Dask has threads of its own
            summing = Compiled(self.__wrapped__, self._asked, self._rows, "sum", self._threads or 1)
            self._shipped = cluster.Shipped(summing)
        return cluster.run_on_chunks(self._shipped, call, mean=self._reduce == "mean")
