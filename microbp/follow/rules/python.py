"""Rules for copies, threads, processes and context variables."""

import copy
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, cast

from microbp.follow.interpreter import Args, Function, Keywords, Thunk
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import live, reaches
from microbp.follow.origins import module_of
from microbp.follow.refusal import refusal
from microbp.follow.registry import Rule, prepares
from microbp.follow.rules.text import displaying
from microbp.follow.runtime.calls import call, entered
from microbp.follow.runtime.float_errors import notice_errstate
from microbp.follow.state import current

_UNFOLLOWED = ("threading", "concurrent", "multiprocessing", "pdb", "unittest", "inspect", "tqdm")
_SUBMITTING = ("submit", "map", "imap", "imap_unordered", "starmap", "apply", "apply_async")
_SUBMITTING += ("map_async", "starmap_async")  # type: ignore[assignment]


@prepares
def _copy(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """Nodes copy themselves, but a plain array does not know what it has received."""
    if args and stand_in(args[0]) is not args[0]:
        return partial(function, stand_in(args[0]), *args[1:], **kwargs)
    if function is copy.deepcopy and current().stand_ins and reaches(args[:1]):
        return entered(cast(Any, function), args, kwargs)
    return partial(function, *args, **kwargs)


def _in_this_session(function: Any) -> Function:
    context = copy_context()
    return lambda *args, **kwargs: context.copy().run(lambda: call(function, *args, **kwargs)())


@prepares
def _thread(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    if function.__name__ == "run":  # it calls the target
        return entered(function, args, kwargs)
    args[0].run = _in_this_session(args[0].run)
    return partial(function, *args, **kwargs)


@prepares
def _submit(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    pool, *work = args
    if work and any("Thread" in kind.__name__ for kind in type(pool).__mro__):
        work[0] = _in_this_session(work[0])
    elif reaches((*work, *kwargs.values())):
        raise refusal(function, "a gradient cannot pass through another process; use threads")
    return partial(function, pool, *work, **kwargs)


@prepares
def _as_it_is(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    return partial(function, *live(args), **live(kwargs))


def _setting(function: Any, args: Args, kwargs: Keywords) -> Thunk:
    """`np.seterr`, or the context variable through which `@np.errstate` works."""

    def setting() -> Any:
        before = function(*args, **kwargs)
        notice_errstate()
        return before

    return setting


setting_errstate = Rule(_setting, prepares=True, has_gradient=False)


def rule_for(function: Any) -> Function | None:
    module = module_of(function)
    package, name = module.partition(".")[0], getattr(function, "__name__", "")
    if package == "tqdm" and name.startswith(("set_postfix", "set_description", "write")):
        return displaying
    if package == "threading" and name in ("start", "run"):
        return _thread
    if package in ("concurrent", "multiprocessing") and name in _SUBMITTING:
        return _submit
    return _as_it_is if package in (*_UNFOLLOWED, "_pickle") else None


RULES: dict[Any, Function] = {
    copy.copy: _copy,
    copy.deepcopy: _copy,
    ContextVar.set: setting_errstate,
}
