"""Run a program as `python script.py` would, but repeatably, and past what is not training.

A top-level statement that fails is passed over, as a notebook's cell is. An import that fails
binds its names to an `Absent`, and a prompt that has no answer is given an empty line.
"""

import ast
import builtins
import contextlib
import io
import random
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple, NoReturn
from unittest import mock

import numpy as np

from microbp.diagnose.script.run.program import Program, import_roots
from microbp.follow.origins import Origin, origin_of

RUN = "_microbp_run_"  # the builtin by which the script's code reaches its `Run`


class Stop(BaseException):
    """Ends a script that has shown enough. It passes through `except Exception`."""


class OutOfTime(Stop):
    pass


class Failure(NamedTuple):
    """An exception of the script's."""

    text: str  # where, and what
    is_its_own: bool  # whether it would also happen where the learner runs it
    kind: type[BaseException]
    in_training: bool  # whether its statement had computed with tracked numbers


class Absent:
    """Stands for what could not be imported. It raises that error once it is used as data."""

    def __init__(self, error: ImportError) -> None:
        self._error = error

    def __getattr__(self, name: str) -> "Absent":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: object, **kwargs: object) -> object:
        """A decorator gives its function back, and a progress bar its range."""
        return args[0] if args and (callable(args[0]) or type(args[0]) is range) else self

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def _fail(self, *_: object, **__: object) -> NoReturn:
        raise self._error.with_traceback(None)

    __iter__ = __len__ = __getitem__ = __array__ = __float__ = __index__ = __eq__ = _fail
    __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = __lt__ = __gt__ = _fail
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rmatmul__ = __mro_entries__ = _fail


class Run:
    """One run on plain numbers. Subclasses put their hooks into the code.

    A `lenient` run also passes over calls and assertions that fail inside functions and loops.
    """

    guards_inside = False  # whether `attempt` is to see those statements in any case

    def __init__(self, program: Program, lenient: bool = False) -> None:
        self.program, self.lenient = program, lenient
        self.failures: list[Failure] = []
        self.output = _Tail()
        self.exited = False
        self.skipped: set[str] = set()  # the first lines of statements that are left out
        self.prompts = 0  # that had no answer
        self.own_modules = {"__main__"}
        self.nan_lines: set[int] = set()  # where NumPy has warned of an invalid value

    def compiled(self, tree: ast.Module, path: str) -> CodeType:
        return compile(self.guarded(tree), path, "exec", dont_inherit=True)

    def progress(self) -> int:
        """How many operations on tracked numbers there have been."""
        return 0

    def execute(self, seconds: float) -> Stop | None:
        """Run the script, and return the `Stop` that ended it early, if any."""
        path, source = next(iter(self.program.files.items()))
        tree, folder = self.program.parsed(path, source), Path(path).resolve().parent
        module, roots = ModuleType("__main__"), import_roots(folder)
        module.__file__ = path
        if level := max(getattr(x, "level", 0) for x in ast.walk(tree)):  # as `python -m` runs it
            module.__package__ = ".".join(folder.parts[-level:])
        code = self.compiled(tree, path)
        generator, get_code, ask = np.random.default_rng, SourceFileLoader.get_code, input

        def own_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            file = str(Path(loader.path).resolve())
            if origin_of(file) is not Origin.USER or not Path(file).is_relative_to(roots[-2]):
                return get_code(loader, name)
            self.own_modules.add(name)
            text = decode_source(loader.get_data(loader.path))
            return self.compiled(self.program.parsed(file, text), file)

        def answer(prompt: object = "") -> str:
            try:
                return ask()
            except EOFError:
                self.prompts += 1
                if self.prompts > 50:
                    raise
                return ""

        def warned(message: object, kind: type, file: str, line: int, *_: object) -> None:
            if file in self.program.files and str(message).startswith("invalid value"):
                self.nan_lines.add(line)

        random.seed(0)
        np.random.seed(0)
        with (
            mock.patch.dict(sys.modules, {"__main__": module}),
            mock.patch.dict(vars(builtins), {RUN: self, "input": answer}),
            mock.patch.multiple(
                sys,
                argv=[path, *self.program.args],
                path=[str(folder), *sys.path, *map(str, roots[1:])],
                stdin=io.StringIO(self.program.stdin),
                stdout=self.output,
                stderr=self.output,
            ),
            mock.patch.object(SourceFileLoader, "get_code", own_code),
            mock.patch("time.sleep", lambda seconds: None),
            mock.patch(
                "numpy.random.default_rng", lambda seed=None: generator(0 if seed is None else seed)
            ),
            warnings.catch_warnings(action="default"),
        ):
            warnings.showwarning = warned  # type: ignore[assignment]
            try:
                _alarm(seconds)
                exec(code, vars(module))  # noqa: S102
            except SystemExit:
                self.exited = True
            except Stop as ending:
                return ending
            except BaseException as error:
                self.failures.append(self.failure(error, True))
            finally:
                _alarm(0)
        return None

    def guarded(self, tree: ast.Module) -> ast.Module:
        """Put `attempt` round the statements that may be passed over, and `absent` on imports."""

        def visit(node: ast.AST, is_top: bool) -> None:
            if isinstance(node, ast.Try | ast.TryStar):  # which expects its errors
                return
            is_top &= isinstance(node, ast.Module | ast.If)
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr):
                    visit(child, is_top)
            if type(body := getattr(node, "body", None)) is list:
                is_loop = isinstance(node, ast.For | ast.While)
                body[:] = [guard(x, is_top, is_loop) for x in body]

        def guard(x: ast.stmt, is_top: bool, in_loop: bool) -> ast.stmt:
            match x:
                case ast.ImportFrom("__future__") | ast.Expr(ast.Constant()):
                    return x
                case ast.Import(names) | ast.ImportFrom(_, names) if names[0].name != "*":
                    if len(names) > 1:  # one at a time
                        kind: Any = type(x)
                        each = [kind(**vars(x) | {"names": [name]}) for name in names]
                        body = [guard(one, is_top, in_loop) for one in each]
                        return placed("if True: pass", x, body)
                    name = names[0].asname or names[0].name.partition(".")[0]
                    return placed(f"try: pass\nexcept ImportError: {name} = {RUN}.absent()", x, [x])
            is_aside = isinstance(x, ast.Expr | ast.Assert) or (in_loop and isinstance(x, ast.If))
            is_needed = self.lenient and isinstance(x, ast.Assign | ast.With)
            if is_top or is_needed or (is_aside and (self.lenient or self.guards_inside)):
                text = lines[x.lineno - 1]
                body = [ast.copy_location(ast.Pass(), x) if text in self.skipped else x]
                return placed(f"with {RUN}.attempt({is_top}, {is_needed}, {text!r}): pass", x, body)
            return x

        lines = self.program.source.split("\n")
        visit(tree, True)
        return tree

    def absent(self) -> Absent:
        error = sys.exception()
        assert isinstance(error, ImportError)
        return Absent(error)

    @contextlib.contextmanager
    def attempt(self, is_top: bool, is_needed: bool, text: str) -> Iterator[None]:
        """What comes later may need an assignment, so only the lack of a file excuses one."""
        before = self.progress()
        try:
            yield
        except Exception as error:
            is_excused = self.lenient and (
                not is_needed or isinstance(error, OSError | ImportError)
            )
            if not (is_top or (is_excused and self.is_harmless(error, before))):
                raise
            self.failures.append(self.failure(error, self.progress() > before))

    def is_harmless(self, error: Exception, before: int) -> bool:
        """Whether a statement that has failed can have been no part of the training."""
        return self.progress() == before or isinstance(error, AssertionError)

    def failure(self, error: BaseException, in_training: bool) -> Failure:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [n for frame, n in frames if frame.f_code.co_filename in self.program.files]
        message = str(error).split("\n")[0][:300]
        text = f"at line {[1, *lines][-1]} with {type(error).__name__}{message and ': '}{message}"
        is_ours = self.prompts or isinstance(error, ImportError | OSError | EOFError | MemoryError)
        return Failure(text, not is_ours, type(error), in_training)


def placed(template: str, at: ast.stmt, body: list[ast.stmt]) -> ast.stmt:
    """A compound statement on the line of another, with this body."""
    new: Any = ast.parse(template).body[0]
    for x in ast.walk(new):
        ast.copy_location(x, at)
    new.body = body
    return new  # type: ignore[no-any-return]


class _Tail(io.TextIOWrapper):
    """Drops what is written to it, but for the end."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO(), "utf-8")
        self.text = ""

    def write(self, text: str) -> int:
        self.text = (self.text + text)[-300:]
        return len(text)


def _alarm(seconds: float) -> None:
    def ring(*_: object) -> None:
        raise OutOfTime

    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, seconds, 0.5 if seconds else 0)
    else:  # on Windows. The timer's thread ends with the run's process.
        signal.signal(signal.SIGINT, ring if seconds else signal.SIG_IGN)
        threading.Timer(seconds, signal.raise_signal, [signal.SIGINT]).start()
