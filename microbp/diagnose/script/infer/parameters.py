"""Group the entries of the flat vector under the script's own names, and find forgotten ones."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from microbp.diagnose.script.infer.training import Step, Training
from microbp.diagnose.script.run.tape import MOVES, SUMS, Record, cone, in_order, nearby, sources

WEIGHT_WORDS = re.compile(r"(^|[._\"])(w|weight|theta|syn|kernel|filter)[^.]*$", re.IGNORECASE)
_PARAMETER = re.compile(
    r"(^|[._\"])(w|b|weights?|bias(es)?|theta|syn)(\d|_|\[|\"|$)[^.]*$", re.IGNORECASE
)
_LAST_INDICES = re.compile(r"(\[\d+\])+(\.(data|value|val))?$")


@dataclass(eq=False)
class Parameter:
    name: str
    positions: Any  # in the flat vector
    root: Record
    is_updated: bool = True
    grows: bool = False  # whether an update changes its shape
    multiplies: bool = False  # like a weight, and unlike a bias

    @property
    def size(self) -> int:
        return len(self.positions)


Paths = dict[Record, str]


def paths_in(
    scopes: list[dict[str, Any]], record_of: Callable[[Any], Record | None]
) -> list[Paths]:
    """For each variable, the paths from it to tracked numbers, such as `net.layers[0].w`."""
    found = []
    for start in [item for scope in scopes for item in scope.items() if item[0][:2] != "__"]:
        paths: Paths = {}
        seen: set[int] = set()
        waiting = deque([(*start, 0)])
        while waiting and len(seen) < 20_000:
            path, x, depth = waiting.popleft()
            if (record := record_of(x)) is not None:
                paths.setdefault(record, path)
            elif id(x) not in seen and depth < 8:
                seen.add(id(x))
                waiting.extend((path + key, part, depth + 1) for key, part in _parts(x))
        found += [paths] if paths else []
    return found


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


def _parts(x: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(x, list | tuple) or (type(x) is np.ndarray and x.dtype == object and x.ndim):
        yield from ((f"[{i}]", part) for i, part in enumerate(x[:2000]))
    elif isinstance(x, dict):
        for key, part in list(x.items())[:2000]:
            if isinstance(key, str | int | tuple):
                yield f'["{key}"]' if isinstance(key, str) else f"[{key}]", part
    elif type(x).__module__ in ("__main__", "types") or (
        isinstance(x, type) and x.__module__ == "__main__"
    ):
        names = [*getattr(x, "__dict__", ()), *getattr(type(x), "__slots__", ())]
        yield from ((f".{n}", getattr(x, n, None)) for n in names if not n.startswith("__"))


def forgotten(
    training: Training, forward: set[Record], names: dict[Record, str], paths: dict[Record, str]
) -> list[Record]:
    """The numbers that are made and used like parameters, step after step, but never updated."""
    users: dict[Record, list[Record]] = defaultdict(list)
    steps: dict[Record, set[int]] = defaultdict(set)
    for k, step in enumerate(training.steps):
        for x in step.used:
            for operand in x.parents if x in forward else ():
                if operand not in training.state and operand not in training.aliases:
                    for source in sources(operand):
                        users[source].append(x)
                        steps[source].add(k)
    found = []
    inner = cone((y for x in users for y in x.parents), lambda _: True)
    for root, used_by in users.items():
        made = {x.node.label for x in cone([root], lambda _: True) if x.kind == "leaf"}
        if len(steps[root]) < max(2, len(training.steps)) or not (root in names or root in paths):
            continue
        meets_weights = (x for x in used_by if not training.aliases.isdisjoint(x.operands))
        if root in inner or any(x.kind != "add" for x in meets_weights):
            continue  # an input
        is_bias = all(x.kind == "add" for x in used_by) and ("random" in made or made == {"zeros"})
        is_named = WEIGHT_WORDS.search(names.get(root) or paths[root])
        is_weight = "random" in made and (is_named or all(x.kind == "matmul" for x in used_by))
        if is_bias or is_weight:
            found.append(root)
    lists = {_group(paths[x]) for x in training.positions if x in paths and not x.shape}
    used = cone(forward, lambda x: x not in training.aliases)
    for x, path in paths.items():  # an entry that a loop over a list of weights stops short of
        is_fixed = x in used and x not in training.state and x not in training.aliases
        is_listed = _group(path) != path and _group(path) in lists
        if is_fixed and is_listed and x not in found and len(training.steps) > 1:
            found.append(x)
    return found


def frozen_layer(
    training: Training, forward: set[Record], names: Paths, is_sent_back: bool
) -> list[Record]:
    """The weights and biases of first layers that are run again at each step, and never updated.

    A fixed layer may be meant. So it must be kept with the others, or have its error computed.
    """
    if len(training.steps) < 2:
        return []
    before, step = training.steps[:2]
    start = before.updates[-1].number
    inputs = {y for x in forward & step.live for y in x.parents} - training.state - training.aliases
    again = {x for x in cone(inputs, lambda x: x.number > start) if x.number > start}
    homes = {_holder(names[x]) for x in names if x in training.aliases} - {""}
    found: list[Record] = []
    for x in in_order(x for x in again if x.kind in ("matmul", "multiply", "add")):
        roots = [z for y in x.parents for z in sources(y) if z in names]
        roots = [z for z in roots if z.number < min(y.number for y in before.live) and z.marks]
        if x.kind != "add":
            named = [z for z in roots if WEIGHT_WORDS.search(names[z])]
            roots = named or roots * (x.kind == "matmul" and len(x.parents) == 1)
        if x.kind != "add" or found:
            found += [z for z in roots if is_sent_back or _holder(names[z]) in homes]
    return list(dict.fromkeys(found))


def _holder(path: str) -> str:
    """The path of a list or a dict that holds layers."""
    return path.partition("[")[0] if "[" in path else ""


def overwritten(training: Training, errors: set[Record]) -> list[Record]:
    """The results of the first backward pass that the second forward pass uses as they are."""
    if len(training.steps) < 2:
        return []
    first, second = training.steps[:2]
    backward = errors & first.live
    for x in in_order(first.live):
        if not backward.isdisjoint(x.operands):
            backward.add(x)
    sites = {x.site for x in cone(errors & first.live, lambda x: x not in training.aliases)}

    def is_forward(x: Record) -> bool:
        return x not in training.aliases and (x.site in sites or x.kind in MOVES)

    used = [x for x in cone(errors & second.live, is_forward) & backward if not is_forward(x)]
    return in_order(
        x for x in used if not any(y.kind in SUMS or y.kind == "exp" for y in nearby(x, 1))
    )


def misshapen(training: Training, forward: set[Record], names: Paths) -> list[Record]:
    """New values of weights that are no updates, as from `w -= rate` and `w = step - w`."""
    if len(training.steps) < 2:
        return []

    # The products in a unit's sum, as in `w1 * x1 + w2 * x2`, use a weight and do not replace it.
    sums = (x for x in forward & training.steps[0].live if x.kind == "add")
    terms = {y.site for x in sums for y in x.parents if y.kind == "multiply"}

    def pass_of(step: Step, start: int) -> set[Record]:
        """With any first layer that has no other parameter, and so is in no step."""

        def is_inside(x: Record) -> bool:
            if x in step.live or x in training.aliases or x.number <= start:
                return x in step.live
            near = [x] if x.site in terms else nearby(x, 3)
            return not any(_PARAMETER.search(names.get(y, "")) for y in near)

        return set(filter(is_inside, cone(forward & step.live, is_inside)))

    first = pass_of(training.steps[0], -1)
    second = pass_of(training.steps[1], training.steps[0].updates[-1].number)
    weights = set()
    for x in first:
        if x.kind == "add" or training.aliases.isdisjoint(x.operands):  # unlike an input
            weights |= {
                z for y in x.parents for z in sources(y) if _PARAMETER.search(names.get(z, ""))
            }
    weights -= training.state | training.aliases
    read = {z for x in second for y in x.parents for z in sources(y)} - second - training.aliases
    return in_order(x for x in read - weights if not weights.isdisjoint(nearby(x, 3)))


def _group(path: str) -> str:
    """The list that a single number is in. A list of matrices is a list for each layer."""
    ending = _LAST_INDICES.search(path)
    if not ending:
        return re.sub(r"\.(data|value|val)$", "", path) if path.count(".") > 1 else path
    indices = re.findall(r"\[\d+\]", ending[0])
    return path[: ending.start()] + (indices[0] if len(indices) > 2 else "")


def parameters_of(
    training: Training, forward: set[Record], names: dict[Record, str], paths: dict[Record, str]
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
    for name, at in groups.items():
        traits = (bool(trait[at].any()) for trait in (updated, grown, multiplied))
        found.append(Parameter(name, np.array(at), owners[at[0]], *traits))
    return sorted(found, key=lambda p: -last_use[p.positions].max())
