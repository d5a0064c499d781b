"""Time contenders in turns, after checking that they give the same answer."""

import gc
import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

Contenders = dict[str, Callable[[], Any]]
Forms = dict[str, Callable[[], Callable[[], Any]]]  # each builds a contender
Figures = dict[str, dict[str, Any]]  # by workload, then by contender


def flat(result: Any) -> np.ndarray:
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, list | tuple):
        return np.concatenate([flat(part) for part in result])
    return np.array(result, float).ravel()


def check_agreement(answers: dict[str, Any], tolerance: float = 1e-9) -> None:
    (first, expected), *others = ((name, flat(answer)) for name, answer in answers.items())
    for name, found in others:
        error = np.abs(found - expected).max() / np.abs(expected).max()
        if not error <= tolerance:
            raise AssertionError(f"{name} differs from {first} by {error:.1e}")


def seconds(run: Callable[[], Any], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def interleaved(
    contenders: Contenders, rounds: int = 15, fewest_calls: int = 1
) -> dict[str, float]:
    """Each one's median time for a call. Garbage is collected between turns, off the clock."""
    calls = {}
    for name, run in contenders.items():
        run()  # whatever is built on first use
        calls[name] = fewest_calls
        while seconds(run, calls[name]) * calls[name] < 0.02:
            calls[name] *= 3
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            gc.collect()
            times[name].append(seconds(run, calls[name]))
    return {name: statistics.median(found) for name, found in times.items()}


def race(
    contenders: Contenders, rounds: int = 15, fewest_calls: int = 1, **unchecked: Callable[[], Any]
) -> dict[str, float]:
    """Check and time the contenders. Of the forms "peer/a" and "peer/b", the faster counts."""
    check_agreement({name: run() for name, run in contenders.items()})
    best: dict[str, float] = {}
    for name, found in interleaved(contenders | unchecked, rounds, fewest_calls).items():
        peer = name.partition("/")[0]
        best[peer] = min(found, best.get(peer, found))
    return best


def build_and_race(forms: Forms, rounds: int = 15) -> dict[str, Any]:
    """Like `race`, with the name of each peer's best form and its time to a first result."""
    contenders, building = {}, {}
    for name, build in forms.items():
        start = time.perf_counter()
        contenders[name] = build()
        contenders[name]()
        building[name] = time.perf_counter() - start
    check_agreement({name: run() for name, run in contenders.items()})
    times = interleaved(contenders, rounds)
    figures: dict[str, Any] = {}
    for name in sorted(times, key=times.get, reverse=True):
        peer, _, form = name.partition("/")
        figures |= {peer: times[name], f"{peer} form": form, f"{peer} build": building[name]}
    return figures


def peak_bytes(run: Callable[[], Any]) -> float:
    gc.collect()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
