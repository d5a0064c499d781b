"""`bp.compile`: find the program that covers a call, trace a new one, or do without."""

import operator
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast
from weakref import proxy

from microbp import follow
from microbp._pickles import picklable
from microbp.arrays.convert import is_lazy
from microbp.compiler.api import cluster, eager
from microbp.compiler.api.attempt import Lessons, Options, program_for
from microbp.compiler.api.audit import Audit
from microbp.compiler.api.budget import Budget
from microbp.compiler.api.effects import ChangesState
from microbp.compiler.api.guards import Guards, guards_on_all
from microbp.compiler.api.matching import MISS, Entry, matcher_of
from microbp.compiler.backends import availability
from microbp.compiler.control.failures import OUTGROWN
from microbp.compiler.ir.control import RegionFailed
from microbp.compiler.trace.signature import Call, read_call
from microbp.compiler.trace.tracing import is_tracing
from microbp.engine.node import Node, next_number
from microbp.follow.refusal import NO_LINE, line_in, warn
from microbp.follow.state import IDLE, current
from microbp.ops.errors import Deferred, Uncompilable
from microbp.transforms.wrapper import Wrapper

MOST_PROGRAMS = 64
_MOST_OUTDATED = 2**20  # bytes of arrays that have changed since, kept in case they change back
_RETRACING = (
    "tracing it again and again costs more than it saves. Its branches, shapes, integers or what "
    "it reads from outside keep changing; pass what changes as an argument"
)
_DISAGREES = "its program gives another result than it does"

Program = tuple[Entry, Guards | None]


def compile(
    f: Callable[..., Any],
    *,
    backend: str = "auto",
    rows: int | Sequence[int] | None = None,
    reduce: str | None = None,
    threads: int | None = None,
    frozen: bool = False,
    check: bool = True,
) -> "Compiled":
    """A fast function that returns what `f` returns, in floats and fresh arrays.

    `f` is traced on the first call, and again for another shape or branch, or when something that
    it reads from outside has changed. Where no program can stand for it, as when it draws random
    numbers, it runs uncompiled, with one warning.

    Args:
        f: Any function, such as the result of `value_and_grad`.
        backend: "native" (LLVM), "python", or "auto" for native code where that is possible.
        rows: The positions of the arguments whose first axis runs over examples. `f` is then
            written for one example. These arguments may be Dask arrays.
        reduce: None to stack the examples' results, or "sum" or "mean".
        threads: How many threads share the rows; by default one for each core. The result has
            the same bits for any number.
        frozen: Skip the check, at each call, of what `f` reads from outside.
        check: Whether to hold each new program, and any derivative in it, against the plain `f`.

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
    return Compiled(
        f,
        backend,
        tuple(map(operator.index, positions)),
        reduce,
        threads,
        bool(frozen),
        bool(check),
    )


@picklable
class Compiled(Wrapper):
    """What `compile` returns. It pickles if its function does, and is built anew where it lands."""

    def __init__(
        self,
        function: Callable[..., Any],
        backend: str,
        rows: tuple[int, ...],
        reduce: str | None,
        threads: int | None,
        frozen: bool = False,
        check: bool = True,
    ) -> None:
        super().__init__(function)
        self._asked, self._rows, self._frozen = backend, rows, frozen
        self._is_checked = check
        self._options = Options(availability.chosen(backend), reduce, threads)
        self._programs: tuple[Program, ...] = ()  # the latest to be used comes first
        self._hopeless: tuple[Entry, ...] = ()  # each matches calls that cannot be compiled
        self._budget, self._lessons, self._lock = Budget(), Lessons(), threading.RLock()
        self._changed_state = False
        self._obstacle: str | None = None  # the reason given in its one warning
        self._shapes_of_arrays: set[Any] = set()  # of tables that `f` takes only as arrays
        self._shipped: cluster.Shipped | None = None
        self._shipped_check: Guards | None = None

    @property
    def backend(self) -> str:
        """Either "native" or "python"."""
        return self._options.backend

    def __reduce__(self) -> tuple[Any, ...]:
        settings = self._asked, self._rows, *self._options[1:], self._frozen, self._is_checked
        return Compiled, (self._picklable(), *settings)

    def __repr__(self) -> str:
        return (
            f"<compiled {self.__name__}, {self.backend} back end, {len(self._programs)} program(s)>"
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if current() is not IDLE:
            return self._in_followed_code(args, kwargs)
        if (result := self._by_programs(args, kwargs)) is not MISS:
            return result
        return self._without_a_program(args, kwargs)

    def _in_followed_code(self, args: Any, kwargs: Any) -> Any:
        if current().shadows:  # a plain array in reach may hold numbers that have a gradient
            return self._in_a_graph(args, kwargs)
        if (result := self._by_programs(args, kwargs)) is MISS:
            return self._without_a_program(args, kwargs)
        if (journal := follow.active_journal()) and (guards := self._programs[0][1]):
            for place in guards.places.values():
                journal.note_read(place)
        return result

    def _without_a_program(self, args: Any, kwargs: Any) -> Any:
        if is_tracing.get():
            return self._in_a_graph(args, kwargs)
        if follow.in_trial():
            return self._uncompiled(args, kwargs)
        for matches in self._hopeless:
            if matches(args, kwargs) is not MISS:
                return self._uncompiled(args, kwargs)
        if not self._rows and self._budget.rests():
            return self._uncompiled(args, kwargs)
        return self._unfamiliar(args, kwargs)

    def _by_programs(self, args: Any, kwargs: Any) -> Any:
        programs, failed, passed = self._programs, None, None
        for program in programs:
            entry, check = program
            if check is not None and check is not passed:
                if check is failed or not check.passes():
                    failed = check
                    continue
                passed = check
            try:
                result = entry(args, kwargs)
            except Exception as error:
                return self._after_failure(entry, error, args, kwargs)
            if result is not MISS:
                self._budget.hits += 1
                if program is not programs[0]:
                    with self._lock:
                        self._programs = (program, *(p for p in self._programs if p is not program))
                return result
        return MISS

    def _after_failure(self, entry: Entry, error: Exception, args: Any, kwargs: Any) -> Any:
        """An assumption has failed, or there is an error that the function may catch.

        A program is dropped if it mostly takes paths that its trace could not follow.
        """
        detail = error.args[0] if isinstance(error, RegionFailed) else None
        result = MISS if detail is OUTGROWN else self._uncompiled(args, kwargs)
        is_worthless = result is MISS or self._budget.fails_often()
        with self._lock:
            if is_worthless and self._lessons.control.learn(detail):
                self._programs = tuple(x for x in self._programs if x[0] is not entry)
        return result

    def _unfamiliar(self, args: Any, kwargs: Any) -> Any:
        call = read_call(args, kwargs, self._rows)
        if nodes := [leaf.value for leaf in call.leaves if isinstance(leaf.value, Node)]:
            if any(node.requires_grad for node in nodes):
                return self._in_a_graph(args, kwargs)
            args, kwargs = call.with_values([eager.unwrapped(x.value) for x in call.leaves])
            call = read_call(args, kwargs, self._rows)._replace(is_converted=True)
        if call.has_rows and any(is_lazy(leaf.value) for leaf in call.leaves):
            return self._on_cluster(call)
        if not (shapes := tuple((k, x.shape) for k, x in call.tables().items())):
            return self._by_any_means(call, args, kwargs)
        arrays = call.with_tables_as_arrays
        if shapes in self._shapes_of_arrays:
            return self._by_any_means(call := arrays(), *call.arguments())
        try:
            return self._by_any_means(call, args, kwargs)
        except Exception as error:  # `f` may be written for arrays, as `X[:, 0]` is
            try:
                result = self._by_any_means(call := arrays(), *call.arguments())
            except Exception:
                raise error from None
            self._shapes_of_arrays.add(shapes)
            return result

    def _by_any_means(self, call: Call, args: Any, kwargs: Any) -> Any:
        if self._options.reduce == "mean" and not call.count_rows():
            raise ValueError("there are no rows to take the mean of")
        tried = self._programs
        if call.is_converted and (result := self._by_programs(*call.arguments())) is not MISS:
            return result
        is_hopeless = any(matches(*call.arguments()) is not MISS for matches in self._hopeless)
        if is_hopeless or (self._rows and self._budget.rests()):
            return self._uncompiled(args, kwargs)
        with self._lock:
            fresh = self._programs is not tried  # another thread has built one
            if fresh and (result := self._by_programs(*call.arguments())) is not MISS:
                return result
            outcome = self._new_program(call) if self._budget.allows_a_trace() else _RETRACING
        if callable(outcome):
            try:
                if (result := outcome(*call.arguments())) is not MISS:
                    return result
            except Exception as error:
                result = self._after_failure(outcome, error, args, kwargs)
                return self._by_any_means(call, args, kwargs) if result is MISS else result
        result = self._uncompiled(args, kwargs)  # first, since the error may be the function's own
        if isinstance(outcome, Exception):
            self._hopeless = (matcher_of(call), *self._hopeless[: MOST_PROGRAMS - 1])
        if isinstance(outcome, str | Exception):
            self._warn_once(_reason(outcome, self.__wrapped__))
        return result

    def _warn_once(self, obstacle: str) -> None:
        if self._obstacle is None:
            self._obstacle = obstacle
            warn(f"{self.__name__} runs uncompiled, because {obstacle}", RuntimeWarning)

    def _new_program(self, call: Call) -> Entry | Exception | None:
        """Its entry, or why there can be none. None means that the next call may have one."""
        oldest, changed_before = next_number(), self._changed_state
        self._changed_state = False
        self._options = self._options._replace(backend=availability.chosen(self._asked))
        function, options = self.__wrapped__, self._options
        audit = (
            Audit(function, self._rows, options.reduce, options.backend)
            if self._is_checked
            else None
        )
        try:
            entry, check = program_for(function, call, options, self._lessons, audit)
        except Deferred:
            return None
        except ChangesState as error:
            self._changed_state = True
            return error if changed_before else None
        except Exception as error:
            if call.has_rows and not isinstance(error, Uncompilable):
                raise  # a loop over the examples in Python would hide the mistake, and be slow
            return error
        finally:
            self._budget.charge(next_number() - oldest)
        if audit is not None:
            audit.give_up = partial(Compiled._give_up, cast(Compiled, proxy(self)), id(entry))
        self._keep(entry, None if self._frozen else check)
        return entry

    def _give_up(self, entry_id: int, args: Any, kwargs: Any) -> None:
        """Drop a program that the check has found wrong."""
        self._programs = tuple(x for x in self._programs if id(x[0]) != entry_id)
        self._hopeless = (matcher_of(read_call(args, kwargs, self._rows)), *self._hopeless)
        self._warn_once(_reason(_DISAGREES, self.__wrapped__))

    def _keep(self, entry: Entry, check: Guards | None) -> None:
        older = self._programs[: MOST_PROGRAMS - 1]
        if check is not None:  # programs that assume the same share one check, and its copies
            twins = (
                c for _, c in older if c and c.places.keys() == check.places.keys() and c.passes()
            )
            check = next(twins, check)
            outdated = {c for _, c in older if c and c is not check and c.size and not c.passes()}
            while sum(c.size for c in outdated) > max(_MOST_OUTDATED, check.size):
                outdated.remove(oldest := next(c for _, c in reversed(older) if c in outdated))
                older = tuple(program for program in older if program[1] is not oldest)
        self._programs = ((entry, check), *older)

    def _in_a_graph(self, args: Any, kwargs: Any) -> Any:
        """Inside another trace or a derivative, the function joins the graph around it."""
        return self._each(partial(follow.run, self.__wrapped__, keeps_nodes=True), args, kwargs)

    def _uncompiled(self, args: Any, kwargs: Any) -> Any:
        return eager.as_results(
            self._each(partial(eager.run_plainly, self.__wrapped__), args, kwargs)
        )

    def _each(self, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if not self._rows:
            return run(args, kwargs)
        return eager.run_by_rows(run, read_call(args, kwargs, self._rows), self._options.reduce)

    def _on_cluster(self, call: Call) -> Any:
        if self._options.reduce is None:
            raise ValueError("Dask arrays need reduce='sum' or 'mean': only sums come back")
        shipped, check = self._shipped, self._shipped_check
        if shipped is None or (check is not None and not check.passes()):
            if not self._frozen:  # the workers have copies of what the function captures
                self._shipped_check = guards_on_all([self.__wrapped__, *call.objects()])
            threads = self._options.threads or 1  # Dask has threads of its own
            summing = Compiled(
                self.__wrapped__,
                self._asked,
                self._rows,
                "sum",
                threads,
                self._frozen,
                self._is_checked,
            )
            self._shipped = shipped = cluster.Shipped(summing)
        result, obstacle = cluster.run_on_chunks(shipped, call, mean=self._options.reduce == "mean")
        if obstacle and not shipped.summing._obstacle:  # else a thread of this process has said it
            self._warn_once(obstacle)
        return result


def _reason(outcome: str | Exception, function: Callable[..., Any]) -> str:
    """It names the user's line where the trace stopped, or else the function's first line."""
    reason = str(outcome)
    if not isinstance(outcome, str | Uncompilable):
        reason = f"tracing it raised {type(outcome).__name__}: {outcome}"
    if '", line ' in reason:
        return reason
    trail = None if isinstance(outcome, str) else outcome.__traceback__
    return f"{reason.removesuffix(NO_LINE).rstrip()}\n{line_in(trail, function)}"
