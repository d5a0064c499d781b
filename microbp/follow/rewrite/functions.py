"""The rewritten copy of a function. Its code is compiled once, and lives as the original does."""

from collections import defaultdict
from types import CodeType, FunctionType
from weakref import finalize

from microbp.follow.interpreter import interpreter
from microbp.follow.rewrite.fast_paths import FastPathRewriter
from microbp.follow.rewrite.rewriter import REWRITTEN, Rewriter
from microbp.follow.rewrite.source import rewritten

# By id, since hashing a code object reads all of it. Each rewriter has its own.
_codes: dict[type, dict[int, CodeType | None]] = defaultdict(dict)


def followed(
    function: FunctionType, rewriter: type[Rewriter] = FastPathRewriter
) -> FunctionType | None:
    """A new copy of the function, with hooks, or None if it has no source."""
    code, codes = function.__code__, _codes[rewriter]
    if id(code) in codes:
        new = codes[id(code)]
    else:
        new = code if id(code) in REWRITTEN else _rewritten(function, rewriter)
    if new is None:
        return None
    twin = FunctionType(
        new, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    if function.__kwdefaults__:
        twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def has_hooks_of(code: CodeType, rewriter: type[Rewriter]) -> bool:
    """A closure that followed code has made keeps the hooks that it was made with."""
    return id(code) in REWRITTEN and issubclass(REWRITTEN[id(code)], rewriter)


def _rewritten(function: FunctionType, rewriter: type[Rewriter]) -> CodeType | None:
    code, codes = function.__code__, _codes[rewriter]
    new = codes[id(code)] = rewritten(code, function.__globals__, interpreter(), rewriter)
    finalize(code, codes.pop, id(code), None).atexit = False
    return new
