"""The rewritten copy of a function. Its code is compiled once, and lives as the original does."""

from types import CodeType, FunctionType
from weakref import finalize

from microbp.follow.interpreter import interpreter
from microbp.follow.rewrite.fast_paths import FastPathRewriter
from microbp.follow.rewrite.rewriter import REWRITTEN, Rewriter
from microbp.follow.rewrite.source import rewritten

# By id, since hashing a code object reads all of it. The second is for use under an observer.
_codes: tuple[dict[int, CodeType | None], ...] = ({}, {})


def followed(function: FunctionType, is_observed: bool) -> FunctionType | None:
    """A new copy of the function, with hooks, or None if it has no source."""
    code, codes = function.__code__, _codes[is_observed]
    if id(code) in codes:
        new = codes[id(code)]
    else:
        new = code if id(code) in REWRITTEN else _rewritten(function, is_observed)
    if new is None:
        return None
    twin = FunctionType(
        new, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    if function.__kwdefaults__:
        twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _rewritten(function: FunctionType, is_observed: bool) -> CodeType | None:
    code, codes = function.__code__, _codes[is_observed]
    rewriter = Rewriter if is_observed else FastPathRewriter  # an observer must see every step
    new = codes[id(code)] = rewritten(code, function.__globals__, interpreter(), rewriter)
    finalize(code, codes.pop, id(code), None).atexit = False
    return new
