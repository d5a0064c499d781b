"""Plain `bp.compile` beside JAX's best form: `python -m benchmarks.suite [NAME ...]`."""

import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from benchmarks.suite_workloads import WORKLOADS  # first, because it sets XLA's flags

# isort: split
import jax
import numpy as np

import microbp as bp
from benchmarks.timing import Figures, check_agreement, interleaved, peak_bytes, seconds

Call = Callable[[], Any]
_ONE_CORE = partial(bp.compile, threads=1)


def ours(name: str, wrap: Callable[..., Any] = _ONE_CORE, check: bool = True) -> Call:
    """A workload's derivative, through `wrap`. Nothing is traced until the first call."""
    f, args, _ = WORKLOADS[name]()
    kind = getattr(f, "kind", "grad")
    if kind == "solve":
        return partial(wrap(f(partial(bp.grad, check=check))), *args)
    if kind == "per_row":
        return partial(wrap(bp.jacobian(f), rows=(0, 1)), *args)
    transform = bp.jacobian if kind == "jacobian" else bp.value_and_grad
    return partial(wrap(transform(f, check=check)), *args)


def uncompiled(name: str) -> Call:
    f, args, _ = WORKLOADS[name]()
    if getattr(f, "kind", "grad") != "per_row":
        return ours(name, lambda g: g, check=False)
    # The rows are independent, so one gradient for each column gives all their Jacobians.
    gradients = [bp.grad(lambda *args, k=k: f(*args)[:, k].sum(), check=False) for k in range(2)]
    return lambda: np.stack([gradient(*args) for gradient in gradients], axis=1)


def on_jax(name: str) -> list[tuple[Call, float, float]]:
    """Each form for JAX, with the seconds that it took to build and the bytes that a call needs."""
    f, args, first = WORKLOADS[name]()
    kind, forms = getattr(f, "kind", "grad"), []
    transforms = {
        "grad": [jax.value_and_grad],
        "jacobian": [jax.jacfwd, jax.jacrev],
        "per_row": [lambda g: jax.vmap(jax.jacrev(g)), lambda g: jax.vmap(jax.jacfwd(g))],
        "solve": [lambda g: g],
    }
    args = jax.device_put(args)
    for g in (first, *getattr(first, "others", ())):
        for transform in transforms[kind]:
            start = time.perf_counter()
            built = jax.jit(transform(g)).lower(*args).compile()
            building, memory = time.perf_counter() - start, built.memory_analysis()
            size = memory.temp_size_in_bytes + memory.output_size_in_bytes
            forms.append((partial(_waited, built, args), building, size))
    return forms


def _waited(built: Any, args: Any) -> Any:
    return jax.block_until_ready(built(*args))


def _memory(run: Call) -> float:
    """The peak of a call that finds no working memory left by an earlier one."""
    from microbp.compiler.backends.llvm import calling
    from microbp.compiler.backends.llvm.structured import tapes

    calling.release_spare()
    tapes.release_spare()
    return peak_bytes(run)


def measure(name: str) -> dict[str, float]:
    """Seconds for a call and for a build, and bytes for a call."""
    fast, slow, forms = ours(name), uncompiled(name), on_jax(name)
    building = seconds(fast)
    contenders = {"native": fast} | {f"JAX {k}": run for k, (run, _, _) in enumerate(forms)}
    start = time.perf_counter()
    answers = {"uncompiled": slow()}
    plain = time.perf_counter() - start
    answers |= {key: run() for key, run in contenders.items()}
    check_agreement(answers, 1e-6 if name in ("particle", "saddle") else 1e-8)
    times = interleaved(contenders | ({"uncompiled": slow} if plain < 0.1 else {}), rounds=5)
    best = min(range(len(forms)), key=lambda k: times[f"JAX {k}"])
    return {
        "native": times["native"],
        "JAX": times[f"JAX {best}"],
        "uncompiled": times.get("uncompiled", plain),
        "native build": building - times["native"],
        "JAX build": forms[best][1],
        "native memory": _memory(fast),
        "JAX memory": forms[best][2],
    }


def suite(names: Iterable[str] = WORKLOADS) -> Figures:
    _ONE_CORE(bp.grad(bp.sum))(np.ones(50))  # loading the compilers is no part of a build
    jax.jit(jax.grad(jax.numpy.sum))(np.ones(50))
    return {name: measure(name) for name in names}


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in WORKLOADS]:
        sys.exit(f"there is no workload {unknown[0]!r}; choose from {', '.join(WORKLOADS)}")
    ratios = []
    print("workload     call, µs  JAX/ours  uncompiled/ours  build, s (JAX)  memory, kB (JAX)")
    for name in names or WORKLOADS:
        x = suite([name])[name]
        ratios.append(x["JAX"] / x["native"])
        print(
            f"{name:10} {1e6 * x['native']:10.1f} {ratios[-1]:9.2f} "
            f"{x['uncompiled'] / x['native']:16.1f} "
            f"{x['native build']:8.2f} ({x['JAX build']:.2f}) "
            f"{x['native memory'] / 1e3:9.0f} ({x['JAX memory'] / 1e3:.0f})",
            flush=True,
        )
    print(f"geometric mean of JAX/ours: {np.exp(np.mean(np.log(ratios))):.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
