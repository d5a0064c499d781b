"""Rules for the functions that turn numbers into text, pictures or files. They get plain ones."""

import json
import pprint
from functools import partial
from typing import Any

from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.tracked import plain
from microbp.follow.origins import module_of
from microbp.follow.registry import Rule
from microbp.follow.runtime.escapes import has_gradient, note_printed, note_text, note_written
from microbp.ops import events


def _rule(prepare: Function) -> Rule:
    return Rule(prepare, prepares=True, has_gradient=False)


def _on_plain_numbers(function: Function, args: Args, kwargs: Keywords) -> Thunk:
    return partial(function, *plain(args), **plain(kwargs))


@_rule
def displaying(function: Function, args: Args, kwargs: Keywords) -> Thunk:
    """For a function whose output the program cannot read back, as a log's or a plot's."""
    note_printed((*args, *kwargs.values()))
    return _on_plain_numbers(function, args, kwargs)


@_rule
def printing(function: Function, args: Args, kwargs: Keywords) -> Thunk:
    note_written(kwargs.get("file"), args, "file" in kwargs and has_gradient(args))
    return _on_plain_numbers(function, args, kwargs)


@_rule
def to_text(function: Function, args: Args, kwargs: Keywords) -> Thunk:
    thunk = _on_plain_numbers(function, args, kwargs)
    return (lambda: note_text(thunk())) if has_gradient((args, kwargs)) else thunk


def saving(place: int) -> Rule:
    """For a function that writes to the file or path at this place among its arguments."""

    def prepare(function: Function, args: Args, kwargs: Keywords) -> Thunk:
        if has_gradient((args, kwargs)):
            named = (kwargs[name] for name in ("file", "fname", "fp") if name in kwargs)
            note_written(next(named, args[place] if len(args) > place else None), (), True)
        return _on_plain_numbers(function, args, kwargs)

    return _rule(prepare)


@_rule
def _escaping(function: Function, args: Args, kwargs: Keywords) -> Thunk:
    events.report(events.Event.ESCAPE, has_gradient((args, kwargs)))
    return _on_plain_numbers(function, args, kwargs)


def rule_for(function: Any) -> Function | None:
    package = module_of(function).partition(".")[0]
    return _escaping if package in ("json", "_hashlib", "_blake2") else displaying


RULES: dict[Any, Function] = {json.dumps: to_text, pprint.pformat: to_text, json.dump: saving(1)}
