"""Tell whether a traced function draws random numbers, and take its draws back.

A draw changes a generator's state. But `random` and `np.random` each have one generator for all
threads, and a Dask worker, for one, draws in the background. So where a state has changed and there
are other threads, the function is traced again under a profiler, to see what this thread runs.
"""

import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, CodeType, FrameType, MethodType
from typing import Any

import numpy as np

from microbp.compiler.captured.effects import RANDOM, Reach
from microbp.follow.origins import Origin, origin_of
from microbp.ops.errors import Uncompilable

_METHODS = frozenset(name for name in dir(np.random.RandomState) if not name.startswith("_"))


class Draws:
    """What the traces for one call have drawn."""

    def __init__(self) -> None:
        self.drew = False
        self.is_in_doubt = False  # a state has changed, and the next trace must show who did it
        self._first: dict[int, tuple[Any, Any]] = {}  # by id: a generator, and its first state
        self._was_stopped = self._is_profiled = False

    def start(self) -> None:
        """Before each attempt. Once there has been doubt, every trace is profiled."""
        self._is_profiled |= self.is_in_doubt
        self.drew = self.is_in_doubt = self._was_stopped = False

    @contextmanager
    def watching(self, reach: Reach) -> Iterator[None]:
        """Around a trace."""
        generators = {id(g): g for g in (random._inst, np.random.mtrand._rand)} | reach.generators
        before = {key: (g, _state(g)) for key, g in generators.items()}
        self._first = before | self._first
        was_alone, ran = _is_alone(), _Profiler() if self._is_profiled else None
        if ran:
            sys.setprofile(ran)
        try:
            yield
        finally:
            if ran:
                sys.setprofile(None)
            changed = {key for key, (g, old) in before.items() if _differs(g, old)}
            self.drew = bool(changed) and (
                (was_alone and _is_alone())
                or not (self._was_stopped or changed.isdisjoint(reach.generators))
                or reach.has_extensions  # a profiler does not see into them
                or sys.getprofile() is not None  # the user's own, which must keep running
                or (ran is not None and ran.can_draw(changed, self._was_stopped))
            )
            self.is_in_doubt = bool(changed) and not self.drew and not ran

    def stop_before(self, function: Any) -> None:
        """A draw that is seen coming is not made, so there is nothing to take back."""
        if id(_owner(function)) in self._first:
            self._was_stopped = True
            raise Uncompilable(RANDOM)

    def take_back(self) -> None:
        """Only the function's own draws: another thread would get the same numbers again."""
        if self.drew:
            for generator, state in self._first.values():
                _set_state(generator, state)


@contextmanager
def rehearsal() -> Iterator[None]:
    """Around a call that a trace makes. The program will make it again, so its draws do not count.

    SciPy's `logm`, for one, estimates a norm with NumPy's shared generator.
    """
    shared, profiler = np.random.mtrand._rand, sys.getprofile()
    state = _state(shared) if _is_alone() else None
    if isinstance(profiler, _Profiler):
        sys.setprofile(None)
    try:
        yield
    finally:
        if isinstance(profiler, _Profiler):
            sys.setprofile(profiler)
        if state is not None:
            _set_state(shared, state)


class _Profiler:
    """Notes the Python code that this thread runs, in libraries too."""

    def __init__(self) -> None:
        self._ran: dict[int, tuple[CodeType, dict[str, Any]]] = {}

    def __call__(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            self._ran[id(frame.f_code)] = frame.f_code, frame.f_globals

    def can_draw(self, generators: set[int], was_stopped: bool) -> bool:
        """A trace that was stopped at the user's first draw can have drawn only in a library."""
        sources = generators | {id(random), id(np.random)}
        suspects = (Origin.LIBRARY,) if was_stopped else (Origin.LIBRARY, Origin.USER)
        return any(_can_draw(*ran, sources, suspects) for ran in self._ran.values())


def _can_draw(
    code: CodeType, namespace: dict[str, Any], sources: set[int], suspects: tuple[Origin, ...]
) -> bool:
    origin = origin_of(code.co_filename)
    if origin not in suspects:
        return False
    # With threading, it may leave the draw to another thread.
    if namespace.get("__name__") in ("random", "threading") or "random" in code.co_names:
        return True
    if origin is Origin.LIBRARY and not _METHODS.isdisjoint(code.co_names):
        return True  # the generators that the user's code holds are known from the walk
    return any(id(_owner(namespace.get(name))) in sources for name in code.co_names)


def _owner(x: Any) -> Any:
    return x.__self__ if type(x) in (MethodType, BuiltinFunctionType) else x


def _is_alone() -> bool:
    return len(sys._current_frames()) == 1


def _state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    source = getattr(generator, "bit_generator", generator)
    spawned = getattr(getattr(source, "seed_seq", None), "n_children_spawned", 0)
    return source.state, spawned


def _differs(generator: Any, state: Any) -> bool:
    return pickle.dumps(_state(generator)) != pickle.dumps(state)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif not isinstance(generator, np.random.SeedSequence):
        getattr(generator, "bit_generator", generator).state = state[0]
