"""Find the user's line for a refusal: the first `return` that is not the plain function's."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.engine.op import Number, quietly
from microbp.follow.origins import Origin, origin_of
from microbp.transforms.check.claim import Vector, distance, largest, split, vector
from microbp.transforms.check.log import Place
from microbp.transforms.check.probe import Probe
from microbp.transforms.recording import Recording, Tree

Returns = dict[tuple[Place, int], list[Number]]  # by the line, and how often it has returned before
_CALLING_PRIMITIVES = ("microbp.primitives", "microbp.engine")
_MOST_RETURNS = 20  # of one line


@contextmanager
def _noting(returns: Returns) -> Iterator[None]:
    """Note the numbers that the user's functions return in the block."""
    counts: Counter[Place] = Counter()

    def note(frame: FrameType, event: str, result: object) -> None:
        if event == "return" and origin_of(frame.f_code.co_filename) is Origin.USER:
            caller = frame.f_back.f_globals.get("__name__", "") if frame.f_back else ""
            if caller.startswith(_CALLING_PRIMITIVES):  # whose functions never see a node
                return
            place = Place(frame.f_code.co_filename, frame.f_lineno or 0)
            counts[place] += 1
            if counts[place] <= _MOST_RETURNS:
                with suppress(Exception):
                    leaves = map(operand, trees.flatten(follow.frozen(result))[0])
                    returns[place, counts[place]] = [
                        x.copy() if type(x) is np.ndarray else x for x in leaves
                    ]

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(before if callable(before) else None)


def _plain_returns(probe: Probe, shift: Vector | float) -> dict[tuple[Place, int], Vector]:
    returns: Returns = {}
    with _noting(returns):
        probe.value(shift)
    return {key: vector(leaves) for key, leaves in returns.items()}


def _tracked_returns(probe: Probe) -> tuple[Returns, Recording | None]:
    """With a recording whose outputs are all of them."""
    returns: Returns = {}

    def run(nodes: Tree) -> Tree:
        with _noting(returns):
            probe.call.run_on_nodes(nodes)
        return list(returns.values())

    return returns, probe.trials.result(lambda: Recording(run, probe.call.point, probe.call.name))


def _differ(x: Vector, y: Vector | None, tolerance: float, floor: float = 0.0) -> bool:
    if y is None or x.shape != y.shape:
        return y is not None
    return bool(np.any(distance(x, y) > tolerance * (largest(x) + largest(y)) + floor))


@quietly
def wrong_value(probe: Probe) -> Place | None:
    tracked, plain = _tracked_returns(probe)[0], _plain_returns(probe, 0.0)
    return next(
        (key[0] for key, y in tracked.items() if _differ(vector(y), plain.get(key), 1e-6)), None
    )


@quietly
def wrong_slope(probe: Probe, shift: Vector, step: float) -> Place | None:
    returns, recording = _tracked_returns(probe)
    if recording is None:
        return None
    seeds = split(shift, recording.inputs)
    pushed: Iterator[Number] = iter(
        probe.trials.result(lambda: recording.transposed().pull_back(seeds)) or ()
    )
    here, there = _plain_returns(probe, 0.0), _plain_returns(probe, step * shift)
    wrong: list[tuple[bool, int, Place]] = []
    for key, leaves in returns.items():
        slopes = vector([x for _, x in zip(leaves, pushed, strict=False)])
        if key in here and key in there and here[key].shape == there[key].shape == slopes.shape:
            chords = (there[key] - here[key]) / step
            tolerance = min(100 * step, 0.05)
            if _differ(slopes, chords, tolerance, tolerance * largest(here[key])):
                wrong.append((bool(slopes.any()), len(wrong), key[0]))
    # One with no gradient at all comes first: a solver's callback, say, is wrong by design.
    return min(wrong)[2] if wrong else next((place for place, _ in reversed(returns)), None)


def definition(function: Callable[..., object]) -> Place | None:
    """Where a function of the user's begins."""
    function = inspect.unwrap(function.func if isinstance(function, partial) else function)
    code = getattr(function, "__code__", None)
    if code is None or origin_of(code.co_filename) is not Origin.USER:
        return None
    return Place(code.co_filename, code.co_firstlineno)
