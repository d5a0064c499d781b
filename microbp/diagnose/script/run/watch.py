"""Run a script with its own numbers tracked, and stop it after a few training steps."""

import ast
import contextlib
import itertools
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FrameType
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays.tensor import new_leaf
from microbp.diagnose.script.run.execution import Absent, Run, Stop
from microbp.diagnose.script.run.minimisers import descent
from microbp.diagnose.script.run.program import Program
from microbp.diagnose.script.run.rewriting import ScriptRewriter, added_to
from microbp.diagnose.script.run.tape import DATA, LARGE, Record, Tape
from microbp.engine import Value, table
from microbp.engine.node import Node
from microbp.follow.mutable.array import Array
from microbp.follow.origins import module_of, name_of
from microbp.follow.rewrite.rewriter import compile_followed
from microbp.follow.rules.numpy_matrix import Matrix
from microbp.follow.runtime import hooks

# Other packages draw, score and save. They are given plain numbers.
_FOLLOWED = {"numpy", "scipy", "math", "builtins", "copy", "random", "functools", "operator"}
_FOLLOWED |= {"itertools", "statistics", "collections", "typing", "abc", "dataclasses", "microbp"}
_NEED_THEIR_FRAME = (super, locals, globals, vars, eval, exec, dir)
_TAKING_A_TYPE = ("astype", "array", "asarray", "zeros", "ones", "empty", "full")
_ARRAYS = (Array, np.ndarray, Matrix, np.matrix)
MOST_STEPS, MOST_RECORDS, MOST_BYTES = 5, 400_000, 1_200_000_000
_PATIENCE = 50_000  # operations of one statement that takes no step, or 10 kB of numbers for each
Paths = dict[Record, str]
Birth = tuple[str, int]  # a line's text, and which of its results. Edits elsewhere keep it.


@dataclass(frozen=True)
class Options:
    """How to watch a run."""

    literals: bool = False  # whether typed-in numbers are tracked too, as typed-in weights need
    lenient: bool = False  # as for `Run`; and no statement is given up for being long
    steps: int = MOST_STEPS
    records: int = MOST_RECORDS
    fresh: Mapping[Birth, float] = field(default_factory=dict)  # weights to draw anew: their sizes
    seed: int = 0  # of those draws
    skipped: frozenset[str] = frozenset()  # the statements to leave out, by their first lines


class _GiveUp(BaseException):
    """Leaves a long statement that takes no step, such as the evaluation of a plot's grid."""


class Watch(Run):
    """The hooks of a script's run, and what they have seen.

    Random numbers, new arrays of one value and arrays that are added to are tracked.
    """

    guards_inside = tracks = True

    def __init__(self, program: Program, options: Options) -> None:
        vars(self).update({k: v for k, v in vars(hooks).items() if not hasattr(type(self), k)})
        super().__init__(program, options.lenient)
        self.options, self.tape = options, Tape()
        self.names: Paths = {}  # the first that each number was stored under
        self.paths: list[Paths] = []  # from each variable to tracked numbers: `net.layers[0].w`
        self.cuts: dict[Record, tuple[str, list[Record]]] = {}  # results that have lost a gradient
        self.compared: set[Record] = set()
        self.margins: set[Record] = set()  # the numbers that are compared with 1
        self.births: dict[Record, Birth] = {}
        self.lines: list[str] = []
        self.costs: set[Record | None] = set()  # those that a minimiser is given
        self.unrounded: set[Record | None] = set()  # the copies that stand for rounded numbers
        self.stopped = self.gave_up = False
        self.skipped = set(options.skipped)
        self.unfinished: set[Record] = set()  # what top-level statements made before they failed
        self.trainer = ""  # the innermost guarded statement that has taken all the steps
        self.variables: dict[str, object] = {}  # what was last stored under each name
        self._results: Counter[str] = Counter()
        self._updated: set[str] = set()
        self._leaves: Counter[tuple[int, int]] = Counter()
        self._data: list[tuple[Any, Node]] = []
        self._open: list[tuple[int, int]] = []  # the work and the steps before each `attempt`
        self._untracked = 0
        self._from_library: Exception | None = None
        self._generator = np.random.default_rng([1, options.seed])

    def execute(self, seconds: float) -> Stop | None:
        with follow.session():
            ending = super().execute(seconds)
            self.paths = [p for item in self.variables.items() if (p := self._paths_from(*item))]
        return ending

    def compiled(self, tree: ast.Module, path: str) -> CodeType:
        self.lines = ["", *self.program.source.split("\n")]
        for line, name in added_to(tree):
            self.tape.adding[line] = name
            self._updated.add(name)
        return compile_followed(tree, path, self, partial(ScriptRewriter, self.guarded))

    def progress(self) -> int:
        return len(self.tape.records) + self.tape.bytes // 10_000

    def is_harmless(self, error: Exception, before: int) -> bool:
        return error is self._from_library or super().is_harmless(error, before)

    @contextlib.contextmanager
    def attempt(self, is_top: bool, is_needed: bool, text: str) -> Iterator[None]:
        tape, count, size = self.tape, len(self.tape.records), self.tape.bytes
        self._open.append((start := self.progress(), tape.longest_run))
        has_ended = False
        try:
            with super().attempt(is_top, is_needed, text):
                yield
                has_ended = True
        except _GiveUp:
            if self.progress() - start < _PATIENCE:
                raise
            self.gave_up, tape.bytes = True, size
            while len(tape.records) > count:
                tape.records.popitem()
            self.skipped.add(text)
        finally:
            if is_top and not has_ended and self.failures and not self.stopped:
                self.unfinished.update(itertools.islice(tape.records.values(), count, None))
            if self._open.pop()[1] < 2 <= tape.longest_run and self.stopped:
                self.trainer = self.trainer or text

    def _paths_from(self, name: str, start: object) -> Paths:
        paths: Paths = {}
        seen: set[int] = set()
        waiting = deque([(name, start, 0)])
        while waiting and len(seen) < 20_000:
            path, x, depth = waiting.popleft()
            if (type(x) is Value or type(x) in _ARRAYS) and isinstance(follow.frozen(x), Node):
                paths.setdefault(self.tape.observe(follow.frozen(x), (1,), 0), path)
            elif id(x) not in seen and depth < 8:
                seen.add(id(x))
                waiting.extend((path + key, part, depth + 1) for key, part in self._parts(x))
        return paths

    def _parts(self, x: Any) -> Iterator[tuple[str, object]]:
        if isinstance(x, list | tuple) or (type(x) is np.ndarray and x.dtype == object and x.ndim):
            yield from ((f"[{i}]", part) for i, part in enumerate(x[:2000]))
        elif isinstance(x, dict):
            for key, part in list(x.items())[:2000]:
                if isinstance(key, str | int | tuple):
                    yield f'["{key}"]' if isinstance(key, str) else f"[{key}]", part
        elif type(x).__module__ in ("types", *self.own_modules):
            names = [*getattr(x, "__dict__", ()), *getattr(type(x), "__slots__", ())]
            yield from ((f".{n}", getattr(x, n, None)) for n in names if not n.startswith("__"))

    def _see(self, x: Any, frame: Any) -> Record | None:
        """Put a result on the tape, as made at the frame's place."""
        if self.stopped:  # the script has caught the first one
            raise Stop
        if type(x) is np.ndarray and x.dtype == object:
            for part in x.flat:
                self._see(part, frame)
            return None
        node = x if type(x) is Value else follow.frozen(x) if type(x) in _ARRAYS else None
        if not isinstance(node, Node):
            return None
        tape, options = self.tape, self.options
        if node in tape.records:
            return tape.records[node]
        lines, instruction = [], frame.f_lasti
        while frame is not None:
            if frame.f_code.co_filename in self.program.files:
                lines.append(frame.f_lineno)
            frame = frame.f_back
        record = tape.observe(node, tuple(reversed(lines)), instruction)
        count = len(tape.records)
        is_modest = count < 150_000 and tape.bytes < MOST_BYTES / 2
        steps = min(options.steps, MOST_STEPS if count < 6000 else 3 if is_modest else 2)
        if not self.lenient and (work := self.progress()) > _PATIENCE:
            idle = (start for start, run in self._open if run == tape.longest_run)
            if work - next(idle, work) > _PATIENCE * 1.1:
                raise _GiveUp
        if tape.longest_run > steps or count > options.records or tape.bytes > MOST_BYTES:
            self.stopped = True
            raise Stop
        return record

    def _result(self, x: Any, frame: FrameType) -> Any:
        """What the script gets for a new result: itself, or fresh weights in its place."""
        text = self.lines[frame.f_lineno]
        self._results[text] = count = self._results[text] + 1
        if (record := self._see(x, frame)) and not self.tape.longest_run > 1:
            self.births.setdefault(record, (text, count))
        if size := self.options.fresh.get((text, count)):
            draw = self._generator.normal(0, size, np.shape(follow.plain(x)) or None)
            fresh = self._leaf(draw, "random", frame)
            return hooks.call(np.asmatrix, fresh)() if isinstance(x, Matrix | np.matrix) else fresh
        return x

    def _shared(self, x: Any) -> Any:
        """A large array as a node. The engine copies a plain one at each use."""
        if type(x) is not np.ndarray or x.size <= LARGE or follow.is_tracked(x):
            return x
        for kept, node in self._data:
            if np.array_equal(kept[:1], x[:1]) and np.array_equal(kept, x):
                return follow.thawed(node)
        node = new_leaf(kept := x.astype(float), False)
        node.label = DATA
        self._data.append((kept, node))
        self.tape.bytes += kept.nbytes // 2
        return follow.thawed(node)

    def _leaf(self, x: Any, label: str, frame: FrameType) -> Any:
        """A number or a float array as a new leaf, unless its place makes so many as data does."""
        is_array = type(x) is np.ndarray and x.dtype.kind == "f" and 0 < x.size <= LARGE and x.ndim
        if not is_array and type(x) not in (float, np.float64):
            return x
        place = (frame.f_lineno, frame.f_lasti)
        self._leaves[place] += 1
        if not self.tracks or self._leaves[place] > (1000 if is_array else 50_000):
            return x.astype(float) if is_array else x
        leaf = new_leaf(x.astype(float) if is_array else float(x), True)
        leaf.label = label
        self._see(x := follow.thawed(leaf), frame)
        return x

    def _literal(self, x: Any, frame: FrameType) -> Any:
        if type(x) in (list, dict):
            for key in range(len(x)) if type(x) is list else x:
                x[key] = self._literal(x[key], frame)
            return x
        if type(x) is tuple:
            return tuple(self._literal(part, frame) for part in x)
        return self._result(self._leaf(x, "literal", frame) if type(x) is float else x, frame)

    # The hooks

    def made(self, x: Any) -> Any:
        return self._result(hooks.made(x), sys._getframe(1))

    def operate(self, name: str, a: Any, b: Any) -> Any:
        if name == "matmul" and follow.is_tracked((a, b)):
            a, b = self._shared(a), self._shared(b)
        return self._result(hooks.operate(name, a, b), sys._getframe(1))

    def update(self, name: str, a: Any, b: Any) -> Any:
        self._see(x := hooks.update(name, a, b), sys._getframe(1))
        return x

    def compare(self, name: str, a: Any, b: Any) -> Any:
        for x in a, b:
            if record := self._see(x, sys._getframe(1)):
                self.tape.compared |= record.marks
                self.compared.add(record)
                if type(b) in (int, float) and b == 1:
                    self.margins.add(record)
        return hooks.compare(name, a, b)

    def updating(self, owner: Any) -> Any:
        key = self.key if isinstance(owner, dict) else lambda index: index
        return _Updating(hooks.updating(owner), self._see, key)

    def key(self, x: Any) -> Any:
        return follow.plain(x) if type(x) is Value else x

    def item(self, owner: Any, index: Any) -> Any:
        return hooks.item(owner, self.key(index) if isinstance(owner, dict) else index)

    def target(self, owner: Any) -> Any:
        if type(owner) is dict:
            return _Target(owner, self.key, lambda x: x)
        if type(owner) is np.ndarray and owner.dtype.kind in "iu":  # such as predictions
            return _Target(owner, lambda index: index, follow.plain)
        return hooks.target(owner)

    def stored(self, x: Any, name: Any, is_literal: bool, is_new: bool) -> Any:
        frame, literals = sys._getframe(1), self.options.literals
        if is_new and type(x) is np.ndarray and name in self._updated and not follow.is_tracked(x):
            is_whole = literals and x.dtype.kind in "iu"
            x = self._leaf(x.astype(float) if is_whole else x, "literal", frame)
        x = self._result(x, frame) if is_new else x
        if is_literal and literals:
            x = self._literal(x, frame)
        if isinstance(x, float | np.ndarray) and not (literals or self.lenient or self.tape.sides):
            self._untracked += 1
            if self._untracked > _PATIENCE and self.tracks:  # it may train typed-in weights
                self.gave_up = True
                raise Stop
        if type(name) is tuple and type(x) not in (tuple, list):
            x = _unpacked(x, name)
        for one, part in zip(name, x, strict=False) if type(name) is tuple else [(name, x)]:
            if type(one) is str:
                if "[" not in one:
                    self.variables[one] = part
                if (record := self._see(part, frame)) is not None:
                    self.names.setdefault(record, one)
                    if record in self.unrounded:
                        self.names.setdefault(record.parents[0], one)
        return x

    def each(self, x: Any, *depth: int) -> Any:
        return x if type(x) is Absent else hooks.each(x, *depth)

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        module, frame = module_of(function), sys._getframe(1)
        is_own = module in self.own_modules
        if self.options.literals and is_own and isinstance(function, type):
            args, kwargs = self._literal((args, kwargs), frame)
        if type(function) is Absent:
            return partial(function, *args, **kwargs)
        if is_own or any(function is f for f in _NEED_THEIR_FRAME):
            return hooks.call(function, *args, **kwargs)
        called = partial(self._library_call, function, module.lstrip("_"), args, kwargs, frame)
        return lambda: self._result(called(), frame)

    def _library_call(
        self, function: Any, module: str, args: Any, kwargs: Any, frame: FrameType
    ) -> Any:
        name = str(getattr(function, "__name__", ""))
        is_random = module.startswith("numpy.random") or module == "random" or name == "rvs"
        if function in (set, frozenset, Counter) and args and not isinstance(args[0], dict):
            return function(map(self.key, hooks.each(args[0])))
        if name in ("get", "add", "setdefault") and type(_owner(function)) in (dict, set):
            return function(self.key(args[0]), *args[1:])
        if module.startswith("scipy.optimize") and name:
            steps = descent(function, args, kwargs, lambda x: self._leaf(x, "literal", frame))
            for count, (cost, x) in enumerate(steps):
                self.costs.add(self._see(cost, frame))
                self._see(x, frame)
                if count > MOST_STEPS:
                    raise Stop
        if (exact := self._unrounded(function, args, kwargs, frame)) is not None:
            return exact
        if name == "shuffle" and is_random and type(args[0]) is Array:
            order = np.arange(len(args[0]))
            function(order)
            return follow.store(args[0], ..., args[0][order])
        if is_random and name not in ("shuffle", "choice", "choices", "sample", "permutation"):
            return self._leaf(
                function(*follow.plain(args), **follow.plain(kwargs)), "random", frame
            )
        if name.startswith(_TAKING_A_TYPE) and module.startswith(("numpy", "microbp")):
            args, kwargs = tuple(map(_widened, args)), {k: _widened(x) for k, x in kwargs.items()}
        if name in ("dot", "matmul") and follow.is_tracked((owner := _owner(function), *args)):
            if type(owner) is np.ndarray:
                function, args = np.dot, (owner, *args)
            args = tuple(map(self._shared, args))
        package, function = module.partition(".")[0], _widened(function)
        is_plain = package in sys.modules and package not in _FOLLOWED
        is_plain |= module.startswith("numpy") and name.startswith("save")
        try:
            x = None if is_plain else hooks.call(function, *args, **kwargs)()
        except TypeError:
            if not (is_plain := follow.is_tracked((args, kwargs))):
                raise
        try:
            x = function(*follow.plain(args), **follow.plain(kwargs)) if is_plain else x
        except Exception as error:
            self._from_library = None if package in _FOLLOWED else error
            raise
        if is_plain and (given := [r for a in args if (r := self._see(a, frame))]):
            if record := self._see(x := self._leaf(x, "cut", frame), frame):
                self.cuts[record] = (name_of(function), given)
        elif function is round and type(x) is float and (old := self._see(args[0], frame)):
            x = self._leaf(x, "random", frame) if old.marks.bit_count() == 1 else x
        elif package == "numpy" and type(x) is np.ndarray:
            if name.startswith("zeros"):
                x = self._leaf(x, "zeros", frame)
            elif name.startswith(("ones", "full")):
                x = self._leaf(x, "filled", frame)
            elif self.options.literals and np.ndarray not in map(type, (_owner(function), *args)):
                x = self._leaf(x, "literal", frame)  # from typed-in numbers, or from a file
        return x

    def _unrounded(self, function: Any, args: Any, kwargs: Any, frame: FrameType) -> Any:
        """A copy of the tracked number that a call would round to two decimals or more, if any.

        Such rounding has no slope, but the script means the slope of the exact number.
        """
        if type(owner := _owner(function)) in (Value, Array, np.ndarray):
            if function != owner.round:
                return None
            args = (owner, *args)
        elif not any(function is f for f in (round, np.round, np.around)):
            return None
        match [*args, *kwargs.values()]:
            case [x, int(decimals)] if decimals > 1 and self._see(x, frame):
                x = follow.thawed(table.copy(follow.frozen(x)))
                self.unrounded.add(self._see(x, frame))
                return x
            case [float() | np.ndarray() as x, int(decimals)] if decimals > 1 and not self.tracks:
                return x
        return None


def _widened(x: Any) -> Any:
    """Tracked numbers are float64, so a script's narrower floats are too."""
    is_type = isinstance(x, str | np.dtype | type)
    return np.float64 if is_type and x in (np.float32, np.float16, "float32", "float16") else x


def _owner(function: object) -> Any:
    return getattr(function, "__self__", None)


def _unpacked(x: Any, names: Any) -> Any:
    """The parts of x for some names. With no Matplotlib, `fig, ax = plt.subplots()` has some."""
    if type(x) is not Absent:
        return list(x)
    return [_unpacked(x, name) if type(name) is tuple else x for name in names]


@dataclass
class _Target:
    """Takes `owner[index] = x`, and converts both."""

    owner: Any
    index: Callable[[Any], Any]
    value: Callable[[Any], Any]

    def __setitem__(self, index: Any, x: Any) -> None:
        self.owner[self.index(index)] = self.value(x)


class _Updating:
    """Passes on `a[i] += x` and `a.name += x`, and shows each new value to the watch."""

    def __init__(self, owner: Any, see: Callable[[Any, FrameType], Any], key: Any) -> None:
        object.__setattr__(self, "parts", (owner, see, key))

    def __getattribute__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "parts")[0], name)

    def __getitem__(self, index: Any) -> Any:
        owner, _, key = object.__getattribute__(self, "parts")
        return owner[key(index)]

    def __setattr__(self, name: str, x: Any) -> None:
        owner, see, _ = object.__getattribute__(self, "parts")
        setattr(owner, name, x)
        see(x, sys._getframe(1))

    def __setitem__(self, index: Any, x: Any) -> None:
        owner, see, key = object.__getattribute__(self, "parts")
        see(x, sys._getframe(1))
        owner[key(index)] = x
