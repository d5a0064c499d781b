"""Group the entries of the flat vector under the script's own names, and find forgotten ones."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from microbp.diagnose.script.infer.training import Training
from microbp.diagnose.script.run.tape import (
    MOVES,
    Positions,
    Record,
    cone,
    descendants,
    in_order,
    nearby,
    sources,
)
from microbp.diagnose.script.run.watch import Paths

_LAST_INDICES = re.compile(r"(\[\d+\])+(\.(data|value|val))?$")


@dataclass(eq=False)
class Parameter:
    name: str
    positions: Positions  # in the flat vector
    root: Record
    is_updated: bool = True
    grows: bool = False  # whether an update changes its shape
    multiplies: bool = False  # like a weight, and unlike a bias

    @property
    def size(self) -> int:
        return len(self.positions)


def best_paths(training: Training, by_variable: list[Paths]) -> Paths:
    """A model that holds all the parameters names them better than a loop's variable does."""

    def rank(paths: Paths) -> tuple[int, bool, int]:
        held = {x: path for x, path in paths.items() if _version(training, x)}
        return (
            -len(held),
            not next(iter(paths.values())).startswith("self."),
            sum(path.count(".") + path.count("[") for path in held.values()),
        )

    best: Paths = {}
    for paths in sorted(by_variable, key=rank):
        best |= {x: path for x, path in paths.items() if x not in best}
    return best


def _version(training: Training, x: Record) -> Record | None:
    """The version that a record is; or that it has just been made from, as by decay."""
    if x in training.aliases or x.kind in MOVES:
        return x if x in training.aliases else None
    near = (y for y in nearby(x, 3) if y in training.positions and y.shape == x.shape)
    return next((y for y in near if x.marks == y.marks and (not x.uses or x.line == y.line)), None)


def strays(
    training: Training, forward: set[Record], errors: set[Record], names: Paths, is_sent_back: bool
) -> tuple[list[Record], Paths]:
    """The numbers that serve as weights but have no proper update, known by their place alone.

    The first list has those that stay as they are, and the second the new values of those that are
    replaced in another way, as by `w = step - w`. A whole first layer may be meant to stay fixed.
    So it must be kept with the others, have a bias that learns, or have its error computed.
    """
    if len(training.steps) < 2:
        return [], {}
    first, second = training.steps[:2]
    start = min(x.number for x in first.live)
    homes = {names[x].partition("[")[0] + "[" for x in names if x in training.aliases}
    before = _in_weights_place(training, forward & first.live, -1, names)
    after = _in_weights_place(training, forward & second.live, first.updates[-1].number, names)
    kept = [
        x
        for x in in_order(before.keys() & after.keys() & names.keys())
        if _is_drawn(x)
        and (after[x] or is_sent_back or (x.number < start and names[x].startswith((*homes,))))
    ]
    backward = descendants(in_order(first.live), errors) | errors & first.live
    replaced: Paths = {}
    for x in in_order(after.keys() - before.keys()):
        olds = [x] * (x in backward) + [y for y in nearby(x, 3) if y in before]
        replaced |= [(x, names[y]) for y in olds[::-1] if y in names]
    lists = {_group(names[x]) for x in training.positions if x in names and not x.shape}
    for x in in_order(cone(forward, lambda x: x not in training.aliases) & names.keys()):
        is_listed = _group(names[x]) != names[x] and _group(names[x]) in lists
        if is_listed and not (x in training.state or x in training.aliases or x in kept):
            kept.append(x)  # an entry that a loop over a list of weights stops short of
    return kept, replaced


def _is_drawn(x: Record) -> bool:
    made = {y.label for y in cone([x], lambda _: True) if y.kind == "leaf"}
    return "random" in made or made == {"zeros"}


def _in_weights_place(
    training: Training, forward: set[Record], start: int, names: Paths
) -> dict[Record, bool]:
    """The numbers, other than parameters, that a pass adds or multiplies as it does weights.

    Each comes with whether it is in a layer that learns. What a parameter multiplies is an input.
    """
    aliases, found, inputs = training.aliases, {}, set()
    products = [x for x in in_order(forward) if x.kind in ("matmul", "multiply")]
    side = next((int(x.operands[1] in aliases) for x in products if aliases & {*x.parents}), 0)

    def visit(x: Record, learns: bool, depth: int) -> None:
        """x is no parameter, and is computed from none in this pass."""
        for y in (y for y in sources(x) if y.marks and y not in aliases):
            if y.kind == "matmul" or (y.kind == "multiply" and y not in names and not y.shape):
                if y.number > start and (weight := y.operands[side] or y.parents[0]):
                    if y.kind == "multiply" or y.operands[side] or not _is_drawn(weight):
                        found.update(dict.fromkeys(sources(weight), learns))
                    if depth and (given := y.operands[1 - side]) and given is not weight:
                        below(given, depth)
            elif not _has_product(y, start):
                found[y] = found.get(y, False) or learns
            if (
                y.kind == "add"
                and y.number > start
                and depth
                and (_has_product(y, start) or y not in names)
            ):
                for z in y.parents:
                    visit(z, learns, depth - 1)

    def below(x: Record, depth: int) -> None:
        """Look through an input's activation for a layer that is run again at each step."""
        inside = cone([x], lambda y: y.number > start and not _has_product(y, start))
        for y in inside - aliases:
            if _has_product(y, start):
                visit(y, False, depth - 1)

    for x in (x for x in forward if x.kind in ("add", "matmul", "multiply")):
        for y in set(x.parents) - forward - aliases:
            if x.kind != "add" and not aliases.isdisjoint(x.operands):
                below(y, 8)
                inputs |= cone([y], lambda z: z.number > start and not _has_product(z, start))
            elif x.kind != "multiply" or not x.shape:
                visit(y, True, 8)
    return {x: learns for x, learns in found.items() if x not in aliases and x not in inputs}


def _has_product(x: Record, start: int) -> bool:
    """Whether it is a matrix product made after `start`, or that plus a bias."""
    terms = x.parents if x.kind == "add" else [x]
    return any(y.kind == "matmul" and y.number > start for y in terms)


def _group(path: str) -> str:
    """The list that a single number is in. A list of matrices is a list for each layer."""
    ending = _LAST_INDICES.search(path)
    if not ending:
        return re.sub(r"\.(data|value|val)$", "", path) if path.count(".") > 1 else path
    indices = re.findall(r"\[\d+\]", ending[0])
    return path[: ending.start()] + (indices[0] if len(indices) > 2 else "")


def parameters_of(
    training: Training, forward: set[Record], names: Paths, paths: Paths
) -> list[Parameter]:
    """The parameters by name, those nearest the output first.

    A name is the first that the numbers were stored under, unless others share it, as the `w` of
    each layer does. Then it is the path by which the script reaches their latest version.
    """
    labels = np.full(training.size + 1, "", object)
    owners = np.empty(training.size + 1, object)
    for root in training.roots:
        owners[training.positions[root]] = root
    roots = set(training.roots)
    first = {
        x: name
        for x, name in names.items()
        if x in training.aliases and roots.issuperset(sources(x))
    }
    counts = Counter(first.values())

    def label(record: Record, name: str) -> None:
        at = np.ravel(training.positions_of(record))
        labels[at[labels[at] == ""]] = name

    for record, name in first.items():
        if counts[name] == 1:
            label(record, name)
    for record, path in paths.items():
        if version := _version(training, record):
            label(version, path if record.shape else _group(path))
    for record, name in first.items():
        label(record, name)
    for root in training.roots:
        label(root, names.get(root, f"the parameter from line {root.line}"))

    step = training.steps[0]
    last_use, multiplied = np.zeros(training.size + 1), np.zeros(training.size + 1, bool)
    for x in in_order(step.live & forward) if forward else step.used:
        for operand in x.parents:
            if operand in training.aliases:
                at = training.positions_of(operand)
                last_use[at] = x.number
                multiplied[at] |= x.kind != "add"
    updated, grown = np.zeros((2, training.size + 1), bool)
    for update, old in training.old.items():
        updated[training.positions[update]] = True
        grown[training.positions[update]] |= old.shape != () and update.size > old.size
    groups: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(labels[:-1].tolist()):
        groups[name].append(position)
    found = []
    for name, group in groups.items():
        traits = (bool(trait[group].any()) for trait in (updated, grown, multiplied))
        found.append(Parameter(name, np.array(group), owners[group[0]], *traits))
    return sorted(found, key=lambda p: -last_use[p.positions].max())
