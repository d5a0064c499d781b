"""The start and the end of a followed call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from microbp.arrays import pytree as trees
from microbp.engine.op import Operand
from microbp.follow import registry
from microbp.follow.journal.leaving import settle
from microbp.follow.mutable.scalars import mark_as_python
from microbp.follow.mutable.shadows import release
from microbp.follow.mutable.tracked import frozen, reaches, thawed
from microbp.follow.refusal import (
    Refusal,
    is_about_nodes,
    is_refusal,
    refusal,
    refused,
    without_hooks,
)
from microbp.follow.registry import Tables
from microbp.follow.runtime.calls import call, prepare
from microbp.follow.runtime.escapes import report_texts
from microbp.follow.runtime.float_errors import notice_errstate
from microbp.follow.state import IDLE, SESSION, STAGER, WATCHED, Session, current
from microbp.ops.errors import Uncompilable, refuser
from microbp.ops.float_errors import settings, trapped


def run(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    has_aux: bool | None = None,
    keeps_nodes: bool = False,
    freeze: Callable[[Any], Any] = frozen,
) -> Any:
    """`function(*args, **kwargs)`, where the arguments may hold nodes. So may the result.

    A caller that will differentiate the result says whether it `has_aux`. `freeze` reads the
    result while its mutable arrays are still live. Nodes that the function stores become plain
    numbers at the end, unless the caller `keeps_nodes` for a graph of its own.
    """
    state = current()
    token = SESSION.set(state := Session(args)) if state is IDLE else None
    refusing = refuser.set(refusal) if token else None
    if token is not None:
        state.settles = True
    try:
        if token is not None and trapped(settings()):
            notice_errstate()
        keywords = {name: thawed(x) for name, x in kwargs.items()} if kwargs else {}
        given = tuple(map(thawed, args))
        thunk = prepare(function, given, keywords)
        result = thunk()
        if freeze is frozen and (stager := STAGER.get()) is not None:
            result = stager.settled(result)
        result = freeze(result)
        if token is not None and state.written:  # the result's containers may be settled
            result = trees.map_leaves(lambda leaf: leaf, result)
            if has_aux and isinstance(result, tuple | list) and len(result) == 2:
                result = trees.map_leaves(_as_array, result[0]), result[1]
            elif has_aux is False:
                result = trees.map_leaves(_as_array, result)
        if state.texts:
            report_texts(state)
    except BaseException as error:
        if (is_refusal(error) or is_about_nodes(error)) and (placed := refused(error)) is not error:
            raise without_hooks(placed) from None
        if token is not None and state.refusals and _is_consequence(error):
            raise without_hooks(state.refusals[0]) from None
        without_hooks(error)
        raise
    finally:
        if refusing is not None:
            refuser.reset(refusing)
        if token is not None:
            try:
                if state.written or state.stand_ins or WATCHED:
                    _finish(state, keeps_nodes)
            finally:
                SESSION.reset(token)
    if token is not None and state.refusals:
        caught = state.refusals[0]
        caught.add_note("An `except` caught this, where plain numbers would have gone on.")
        raise without_hooks(caught)
    return result


def _is_consequence(error: BaseException) -> bool:
    """Whether an error may have come of catching a refusal, and so should not hide it."""
    return isinstance(error, Exception) and not isinstance(error, Refusal | Uncompilable)


def attempt(rule: Callable[..., Any], args: Sequence[Any], options: dict[str, Any]) -> Any:
    """`run`, for a caller that has another way: a refusal is raised, and then forgotten."""
    refusals = current().refusals
    before = len(refusals)
    try:
        return run(rule, args, options)
    except Exception:
        del refusals[before:]
        raise


def _as_array(x: Any) -> Any:
    """An object that NumPy can read as an array is read now, before its attributes are settled."""
    is_readable = hasattr(type(x), "__array__") or hasattr(type(x), "__len__")
    if isinstance(x, Operand | np.ndarray) or not is_readable or not reaches((x,)):
        return x
    return frozen(call(np.asarray, x)())


def _finish(state: Session, keeps_nodes: bool = False) -> None:
    state.relax(is_over=True)
    settle(state, keeps_nodes)
    release(state)


def with_labels(nodes: Any, argument: Any) -> Any:
    """The nodes for an argument, which pass for its floats, its Series and its DataFrames."""
    if type(argument) is np.ndarray:
        return nodes
    if type(argument) is float:
        return mark_as_python(nodes)
    leaves, structure = trees.flatten(argument)
    if not {float, int}.isdisjoint(map(type, leaves)):
        for node, leaf in zip(trees.flatten(nodes)[0], leaves, strict=True):
            if type(leaf) in (float, int):
                mark_as_python(node)
    if not any(hasattr(type(leaf), "iloc") or hasattr(type(leaf), "_codes") for leaf in leaves):
        return nodes
    tables = cast(Tables, registry.adapter("pandas"))
    return trees.build(structure, map(tables.with_labels, trees.flatten(nodes)[0], leaves))


@contextmanager
def session() -> Iterator[Session]:
    """For running code from `compile_followed`, which `run` does not call."""
    token, refusing = SESSION.set(state := Session()), refuser.set(refusal)
    try:
        yield state
    finally:
        refuser.reset(refusing)
        _finish(state)
        SESSION.reset(token)
