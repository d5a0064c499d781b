"""An exercise may ask for gradients, and for no training. Each is then read as a step of size 1."""

import numpy as np

from microbp.diagnose.script.infer.losses import ones
from microbp.diagnose.script.run.tape import (
    SUMS,
    Record,
    adjoints,
    cone,
    descendants,
    in_order,
    sources,
)
from microbp.diagnose.script.run.watch import Watch
from microbp.engine import table
from microbp.engine.op import Number

Pairs = dict[Record, tuple[Record, float]]  # a weight's gradient, and how like the true one it is


def as_updates(watch: Watch) -> list[Record]:
    """Put `weight - gradient` on the tape, for each result that is meant as a gradient."""
    tape, records = watch.tape, in_order(watch.tape.records.values())
    nudges = {x for x in records if _is_nudge(x)}
    checking = nudges | descendants(records, nudges)
    pairs = _best_pairs([x for x in records if x not in checking], watch)
    nodes, updates = {record: node for node, record in tape.records.items()}, []
    for x in checking if pairs else ():
        del tape.records[nodes[x]]
    pairs = pairs or _best_pairs(records * bool(checking), watch)
    for weight, (gradient, _) in sorted(pairs.items(), key=lambda pair: pair[1][0].number):
        step = nodes[gradient].reshape(weight.shape)  # type: ignore[attr-defined]
        updates.append(tape.observe(table.subtract(nodes[weight], step), gradient.site.lines, -1))
        updates[-1].base, tape.sides[updates[-1].site] = weight, 0
    return updates


def _is_nudge(x: Record) -> bool:
    """Whether it moves one weight a little, as a check by finite differences does."""
    if x.kind not in SUMS or not x.operands[0] or np.count_nonzero(x.seen[1]) != 1:
        return False
    is_weight = all(y.marks.bit_count() <= 1 for y in sources(x.parents[0]))
    return is_weight and np.abs(x.seen[1]).max() <= 0.01


def _best_pairs(records: list[Record], watch: Watch) -> Pairs:
    kept = {x for paths in [watch.names, *watch.paths] for x in paths}
    kept |= {x for x in records if not x.uses}
    layered = [x for x in records if x.layered] or [x for x in records if x.marks.bit_count() > 2]
    errors = [x for x in layered if x.kind == "subtract" and (x.size > 1 or x.uses > 1)][:3]
    ends = [x for x in layered if x.size == 1 and x in kept][:12]
    seeds = [(x, ones(x)) for x in ends] + [(x, x.value) for x in errors]
    tried = [_paired(records, kept, end, seed, watch) for end, seed in seeds]
    pairs = max(tried, key=lambda pairs: sum(abs(x[1]) ** 4 for x in pairs.values()), default={})
    return pairs if any(abs(likeness) > 0.5 for _, likeness in pairs.values()) else {}


def _paired(
    records: list[Record], kept: set[Record], end: Record, seed: Number, watch: Watch
) -> Pairs:
    """The weights behind an end, each with the later result that is most like its gradient."""
    forward, true = cone([end], lambda _: True), adjoints({end: seed}, lambda _: True)
    made = [x for x in forward if x.kind in ("matmul", "multiply", "add")]
    weights = {
        z: x
        for x in in_order(made)[::-1]
        for y in x.parents
        for z in sources(y)
        if z.marks.bit_count() == 1 and z in kept and not z.layered and x.marks != z.marks
        if x.kind != "multiply" or not x.shape
    }
    results = descendants(records, {x for x in forward if x.marks.bit_count() > 1}) & kept - forward
    options = [
        (_likeness(x.value, true[weight]), x, weight)
        for x in in_order(results)[:500]
        for weight in weights
        if [n for n in x.shape if n > 1] == [n for n in weight.shape if n > 1]
    ]
    pairs: Pairs = {}
    taken: set[Record] = set()
    for likeness, x, weight in sorted(options, key=lambda o: (-round(abs(o[0]), 9), -o[1].number)):
        # A first layer's input has a gradient too, but few scripts compute it.
        is_plain = abs(likeness) > 0.99 or (not x.uses and weights[weight] not in taken)
        if (is_plain or (abs(likeness) > 0.5 and x.size > 2)) and not {x, weight} & taken:
            later = [y for y in descendants(records, {x}) if y.shape == x.shape and y in kept]
            last = [x, *(y for y in later if watch.names.get(y, 0) == watch.names.get(x))]
            pairs[weight] = in_order(last)[-1], likeness  # as after `dW += ridge * W`
            taken |= {*last, weight, *[weights[weight]] * (weights[weight].kind != "add")}
    return pairs


def _likeness(x: Number, y: Number) -> float:
    """The cosine between two arrays; or for single numbers, the smaller over the larger."""
    a, b = np.linalg.norm(x), np.linalg.norm(y)
    return float(np.nan_to_num(np.vdot(x, y) / (a * b if np.size(x) > 1 else max(a, b) ** 2)))
