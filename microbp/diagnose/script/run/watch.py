"""Run a script with its own numbers tracked, and stop it after a few training steps."""

import ast
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays.tensor import new_leaf
from microbp.diagnose.script.infer.parameters import WEIGHT_WORDS, paths_in
from microbp.diagnose.script.run.minimisers import descent
from microbp.diagnose.script.run.processes import Stop, run_as_main
from microbp.diagnose.script.run.rewriting import ScriptRewriter, added_to
from microbp.diagnose.script.run.tape import LARGE, Record, Tape
from microbp.engine import Value, table
from microbp.engine.node import Node
from microbp.follow.mutable.array import Array
from microbp.follow.origins import module_of, name_of
from microbp.follow.rewrite.rewriter import compile_followed
from microbp.follow.rules.numpy_matrix import Matrix
from microbp.follow.runtime import hooks

_RATE_WORDS = re.compile(r"lr|rate|alpha|(?<![bh])eta|step|pace|learn", re.IGNORECASE)
# Other packages draw, score and save. They are given plain numbers.
_FOLLOWED = {"numpy", "scipy", "math", "builtins", "copy", "random", "functools", "operator"}
_FOLLOWED |= {"itertools", "statistics", "collections", "typing", "abc", "dataclasses"}
_NEED_THEIR_FRAME = (super, locals, globals, vars, eval, exec, dir)
_TAKING_A_TYPE = ("astype", "array", "asarray", "zeros", "ones", "empty", "full")
_ARRAYS = (Array, np.ndarray, Matrix, np.matrix)
MOST_STEPS, MOST_RECORDS, MOST_BYTES = 5, 400_000, 1_200_000_000


class Watch:
    """The hooks of a script's run, and what they have seen.

    Random numbers, new arrays of zeros and arrays that are added to are tracked. With `literals`,
    so are those. That takes in the data too, so it is kept for weights that are typed in.
    """

    def __init__(
        self, source: str, filename: str, literals: bool, steps: int, records: int
    ) -> None:
        vars(self).update({k: v for k, v in vars(hooks).items() if not hasattr(type(self), k)})
        self.source, self.filename, self.literals = source, filename, literals
        self.tape, self._most_steps, self._most_records = Tape(), steps, records
        self.names: dict[Record, str] = {}  # the first that each number was stored under
        self.paths: list[dict[Record, str]] = []
        self.rates: set[float] = set()
        self.cuts: dict[Record, tuple[str, list[Record]]] = {}  # results that have lost a gradient
        self.margins: set[Record] = set()  # the numbers that are compared with 1
        self.costs: set[Record | None] = set()  # those that a minimiser is given
        self.unrounded: set[Record | None] = set()  # the copies that stand for rounded numbers
        self.stopped = False
        self._leaves: Counter[tuple[int, int]] = Counter()
        self._frames: list[FrameType] = []

    def run(self, seconds: float) -> BaseException | None:
        """Run the script, and return what ended it early."""
        tree = ast.parse(self.source, self.filename)
        self.tape.adding = {line for line, _ in added_to(tree)}
        self._updated = {name for _, name in added_to(tree)}
        code = compile_followed(tree, self.filename, self, ScriptRewriter)
        with follow.session():
            scope, ending = run_as_main(code, seconds)
            scopes = [scope, *(frame.f_locals for frame in self._frames)]
            self.paths = paths_in(scopes, self._record_of)
        return ending

    def _record_of(self, x: Any) -> Record | None:
        if (type(x) is Value or type(x) in _ARRAYS) and isinstance(node := follow.frozen(x), Node):
            return self.tape.observe(node, (1,), 0)
        return None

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
        tape = self.tape
        if node in tape.records:
            return tape.records[node]
        frames, instruction = [], frame.f_lasti
        while frame is not None:
            if frame.f_code.co_filename == self.filename:
                frames.append(frame)
            frame = frame.f_back
        frames.reverse()
        record = tape.observe(node, tuple([frame.f_lineno for frame in frames]), instruction)
        count = len(tape.records)
        is_modest = count < 150_000 and tape.bytes < MOST_BYTES / 2
        steps = min(self._most_steps, MOST_STEPS if count < 6000 else 3 if is_modest else 2)
        if tape.longest_run > steps or count > self._most_records or tape.bytes > MOST_BYTES:
            self.stopped, self._frames = True, frames
            raise Stop
        return record

    def _leaf(self, x: Any, label: str, frame: FrameType) -> Any:
        """A number or a float array as a new leaf, unless its place makes so many as data does."""
        is_array = type(x) is np.ndarray and x.dtype.kind == "f" and 0 < x.size <= LARGE and x.ndim
        if not is_array and type(x) not in (float, np.float64):
            return x
        place = (frame.f_lineno, frame.f_lasti)
        self._leaves[place] += 1
        if self._leaves[place] > (1000 if is_array else 50_000):
            return x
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
        return self._leaf(x, "literal", frame) if type(x) is float else x

    def _note_rates(self, x: Any) -> None:
        """One rate, or a rate for each layer."""
        for rate in x.values() if type(x) is dict else x if type(x) in (list, tuple) else [x]:
            if type(rate) in (float, Value) and len(self.rates) < 9:
                self.rates.add(abs(follow.plain(rate)) or 1.0)

    # The hooks

    def made(self, x: Any) -> Any:
        self._see(x := hooks.made(x), sys._getframe(1))
        return x

    def operate(self, name: str, a: Any, b: Any) -> Any:
        self._see(x := hooks.operate(name, a, b), sys._getframe(1))
        return x

    def update(self, name: str, a: Any, b: Any) -> Any:
        self._see(x := hooks.update(name, a, b), sys._getframe(1))
        return x

    def compare(self, name: str, a: Any, b: Any) -> Any:
        for x in a, b:
            if record := self._see(x, sys._getframe(1)):
                self.tape.compared |= record.marks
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
            return _Keyed(owner, self.key)
        return _Whole(owner) if _holds_integers(owner) else hooks.target(owner)

    def stored(self, x: Any, name: Any, is_literal: bool, is_new: bool) -> Any:
        frame = sys._getframe(1)
        if is_new and type(x) is np.ndarray and name in self._updated and not follow.is_tracked(x):
            is_whole = x.dtype.kind in "iu" and WEIGHT_WORDS.search(name)  # unlike an index
            x = self._leaf(x.astype(float) if is_whole else x, "literal", frame)
        if is_literal and self.literals:
            x = self._literal(x, frame)
        is_unpacked = type(name) is tuple
        if is_unpacked and type(x) not in (tuple, list):
            x = list(x)
        for one, part in zip(name, x, strict=False) if is_unpacked else [(name, x)]:
            if type(one) is str:
                if (record := self._see(part, frame)) is not None:
                    self.names.setdefault(record, one)
                    if record in self.unrounded:
                        self.names.setdefault(record.parents[0], one)
                if _RATE_WORDS.search(one):
                    self._note_rates(part)
        return x

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        module = module_of(function).lstrip("_")
        if self.literals and module == "main__" and isinstance(function, type):
            args, kwargs = self._literal((args, kwargs), sys._getframe(1))
        if module == "main__" or any(function is f for f in _NEED_THEIR_FRAME):
            return hooks.call(function, *args, **kwargs)
        return partial(self._library_call, function, module, args, kwargs)

    def _library_call(self, function: Any, module: str, args: Any, kwargs: Any) -> Any:
        frame, name = sys._getframe(1), getattr(function, "__name__", "")
        is_random = module.startswith("numpy.random") or module == "random" or name == "rvs"
        if function is time.sleep:
            return None
        if function in (set, frozenset, Counter) and args and not isinstance(args[0], dict):
            return function(map(self.key, hooks.each(args[0])))
        if name in ("get", "add", "setdefault") and type(getattr(function, "__self__", 0)) in (
            dict,
            set,
        ):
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
        package, function = module.partition(".")[0], _widened(function)
        x = None
        try:
            if (
                is_plain := package in sys.modules
                and package not in _FOLLOWED
                and package != "microbp"
            ):
                x = function(*follow.plain(args), **follow.plain(kwargs))
            else:
                x = hooks.call(function, *args, **kwargs)()
        except TypeError:
            if is_plain or not follow.is_tracked((args, kwargs)):
                raise
            x, is_plain = function(*follow.plain(args), **follow.plain(kwargs)), True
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
            elif self.literals and _is_new(x, function, args):
                x = self._leaf(x, "literal", frame)
        self._see(x, frame)
        return x

    def _unrounded(self, function: Any, args: Any, kwargs: Any, frame: FrameType) -> Any:
        """A copy of the tracked number that a call would round to two decimals or more, if any.

        Such rounding has no slope, but the script means the slope of the exact number.
        """
        owner: Any = getattr(function, "__self__", None)
        if type(owner) in (Value, Array):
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
        return None


def _widened(x: Any) -> Any:
    """Tracked numbers are float64, so a script's narrower floats are too."""
    is_type = isinstance(x, str | np.dtype | type)
    return np.float64 if is_type and x in (np.float32, np.float16, "float32", "float16") else x


def _is_new(x: Any, function: Any, args: Any) -> bool:
    """Whether an array is made from nothing but typed-in numbers, or a file."""
    return not any(type(a) is np.ndarray for a in (getattr(function, "__self__", None), *args))


def _holds_integers(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype.kind in "iu"


class _Whole:
    """Takes `a[i] = x` for an array of integers, such as predictions. Rounding has no slope."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __setitem__(self, index: Any, x: Any) -> None:
        self.array[index] = follow.plain(x)


class _Keyed:
    """Takes `table[key] = x` for a dict."""

    def __init__(self, table: dict[Any, Any], key: Callable[[Any], Any]) -> None:
        self.table, self.key = table, key

    def __setitem__(self, index: Any, x: Any) -> None:
        self.table[self.key(index)] = x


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
