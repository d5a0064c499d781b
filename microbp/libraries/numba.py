"""Rules for numba's functions: with a tracked argument, their Python source is followed.

On plain numbers they run as they are. In nopython mode they touch nothing but their arguments and
numba's own generators, since their globals were frozen when they were compiled.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from microbp import follow
from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.journal import known, whole
from microbp.follow.mutable.tracked import reaches
from microbp.follow.refusal import refusal
from microbp.follow.registry import Rule
from microbp.follow.runtime.calls import call, entered

_helperlib = import_module("numba._helperlib")


def _jitted(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    is_sealed = function.targetoptions.get("nopython") and not function.targetoptions.get(
        "forceobj"
    )
    if reaches((*args, *kwargs.values())) or not is_sealed:
        return entered(function.py_func, args, kwargs)
    return partial(_on_plain_numbers, function, args, kwargs)


def _vectorized(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    if not reaches((*args, *kwargs.values())):
        return partial(_on_plain_numbers, function, args, kwargs)
    if kwargs or len(args) != function.nin or isinstance(function, GUFunc):
        raise refusal(
            f"numba's {function.__name__}",
            "only njit, and vectorize without `out`, are followed. Write it in one of these forms, "
            "or give it a rule with bp.array_primitive.",
        )
    return call(np.vectorize(function._dispatcher.py_func, otypes=[float]), *args)


def _on_plain_numbers(function: Callable[..., object], args: Args, kwargs: Keywords) -> object:
    if (journal := follow.active_journal()) is None:
        return function(*args, **kwargs)
    whole.watch(journal, (*args, *kwargs.values()))
    generators = _helperlib.rnd_get_np_state_ptr(), _helperlib.rnd_get_py_state_ptr()
    before = list(map(_helperlib.rnd_get_state, generators))
    with follow.unnoted():  # the first call compiles
        result = function(*args, **kwargs)
    if before != list(map(_helperlib.rnd_get_state, generators)):
        for generator, state in zip(generators, before, strict=True) if journal.is_strict else ():
            _helperlib.rnd_set_state(generator, state)
        journal.obstruct(known.RANDOM, True)
    return result


def rule_for_instance(function: object) -> Function | None:
    if isinstance(function, Dispatcher):
        return Rule(_jitted, prepares=True)
    return Rule(_vectorized, prepares=True) if isinstance(function, DUFunc | GUFunc) else None
