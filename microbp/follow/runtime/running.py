"""The start and the end of a followed call."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from microbp.arrays import pytree as trees
from microbp.engine.node import Node
from microbp.engine.op import Operand
from microbp.follow import registry
from microbp.follow.mutable.shadows import release
from microbp.follow.mutable.tracked import frozen, reaches, thawed
from microbp.follow.refusal import is_about_nodes, is_refusal, refusal, refused, warn, without_hooks
from microbp.follow.registry import Tables
from microbp.follow.runtime.attributes import Left, settle
from microbp.follow.runtime.calls import call, prepare
from microbp.follow.state import IDLE, OBSERVER, SESSION, Observer, Session, current, observer
from microbp.ops.errors import refuser
from microbp.ops.steps import ancestors


def run(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    has_aux: bool | None = None,
) -> Any:
    """`function(*args, **kwargs)`, where the arguments may hold nodes. So may the result.

    A caller that will differentiate the result says whether it `has_aux`.
    """
    state = current()
    token = SESSION.set(state := Session(args)) if state is IDLE else None
    refusing = refuser.set(refusal) if token else None
    cuts = len(state.cuts)
    try:
        keywords = {name: thawed(x) for name, x in kwargs.items()} if kwargs else {}
        is_unobserved = observer() is None
        given = tuple(map(thawed, args))
        thunk = (
            prepare(function, given, keywords)
            if is_unobserved
            else call(function, *given, **keywords)
        )
        result = frozen(thunk())
        if state.attributes:  # the result may be a dataclass, which is about to be settled
            result = trees.map_leaves(lambda leaf: leaf, result)
            if has_aux and isinstance(result, tuple | list) and len(result) == 2:
                result = trees.map_leaves(_as_array, result[0]), result[1]
            elif has_aux is False:
                result = trees.map_leaves(_as_array, result)
    except BaseException as error:
        if (is_refusal(error) or is_about_nodes(error)) and (placed := refused(error)) is not error:
            raise without_hooks(placed) from None
        without_hooks(error)
        raise
    finally:
        if refusing is not None:
            refuser.reset(refusing)
        if token is not None:
            if state.attributes or state.stand_ins:
                _finish(state)
            SESSION.reset(token)
    if token is not None and state.refusals:
        warn(
            "an `except` caught this refusal, so the function may not have done what it does on "
            f"plain numbers: {state.refusals[0]}"
        )
    if type(result) is Left and _with_gradient(args):
        warn("the result was stored by an earlier call, so its derivative is 0; clear that cache")
    if len(state.cuts) > cuts:
        _warn_if_cut_off(args, result, state.cuts[cuts:])
    return result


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


def _finish(state: Session) -> None:
    settle(state)
    release(state)


def with_labels(nodes: Any, argument: Any) -> Any:
    """The nodes for an argument, with the labels of any Series or DataFrame in it."""
    if type(argument) in (np.ndarray, float) or "pandas" not in sys.modules:
        return nodes
    leaves, structure = trees.flatten(argument)
    if not any(hasattr(type(leaf), "iloc") or hasattr(type(leaf), "_codes") for leaf in leaves):
        return nodes
    tables = cast(Tables, registry.adapter("pandas"))
    return trees.build(structure, map(tables.with_labels, trees.flatten(nodes)[0], leaves))


def _warn_if_cut_off(args: Any, result: Any, cuts: list[tuple[Any, str]]) -> None:
    inputs = set(_with_gradient(args))
    if not inputs or not inputs.isdisjoint(ancestors(_with_gradient(result))):
        return
    if not inputs.isdisjoint(ancestors(_with_gradient([node for node, _ in cuts]))):
        warn(
            "the result is a constant, so its derivative is 0: .item() or .data dropped the "
            f"gradient. float(x) keeps it, and bp.stop_gradient drops it quietly.\n{cuts[0][1]}"
        )


def _with_gradient(tree: Any) -> list[Node]:
    return [x for x in trees.flatten(frozen(tree))[0] if isinstance(x, Node) and x.requires_grad]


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


@contextmanager
def observed(observer: Observer) -> Iterator[None]:
    """Tell an observer what followed code does."""
    token = OBSERVER.set(observer)
    try:
        yield
    finally:
        OBSERVER.reset(token)
