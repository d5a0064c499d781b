"""Read a tape as training: which numbers are parameters, and which records belong to each step."""

from collections import Counter
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from microbp.diagnose.script.run.tape import (
    MOVES,
    SUMS,
    Adjoints,
    Floats,
    Positions,
    Record,
    Site,
    Tape,
    adjoints,
    cone,
    descendants,
    in_order,
    nearby,
    sources,
)
from microbp.engine.op import Number


@dataclass(eq=False)
class Step:
    """One forward pass or batch of them, and the updates that follow from it."""

    updates: list[Record] = field(default_factory=list)
    live: set[Record] = field(default_factory=set)  # what is computed from the step's parameters
    used: list[Record] = field(default_factory=list)  # those of them that lead to an update


class Training:
    """The parameters, as one flat vector whose entries are known by their positions."""

    def __init__(self, tape: Tape, updates: list[Record], finished: bool) -> None:
        self.records = in_order(tape.records.values())
        self.roots: list[Record] = []  # the parameters as they start
        self.positions: dict[Record, Positions] = {}  # for each root, and each later version of one
        self.aliases: set[Record] = set()  # the versions, and their rearrangements
        self.state: set[Record] = set()  # all that is computed from them, in any step
        self.old: dict[Record, Record] = {}  # what each update replaces
        self.adjusted = False  # whether parameters are changed between updates too, as by decay
        self.size = 0
        self._exact: dict[Record, Number] = {}  # the inputs that `lean` has moved
        self.steps: list[Step] = []
        self._split(updates, tape.sides)
        if not finished:
            del self.steps[-1:]
        self.sweep()

    def adopt(self, root: Record) -> None:
        self.positions[root] = self.size + np.arange(root.size).reshape(root.shape)
        self.roots.append(root)
        self.size += root.size

    def positions_of(self, record: Record) -> Positions:
        """The position of each entry of a version or an alias, or −1 where it has a constant."""
        if record in self.positions:
            return self.positions[record]
        moved: dict[Record | None, Number] = {}
        for x in in_order(cone([record], lambda x: x.kind in MOVES and x not in self.positions)):
            if x in self.positions:
                moved[x] = self.positions[x] + 1.0
            elif x.kind in MOVES:
                given = zip(x.operands, x.seen, strict=True)
                inputs = [moved[y] if y in moved else np.zeros(np.shape(v)) for y, v in given]
                moved[x] = x.op.compute(inputs, **x.params)
        return np.asarray(moved.get(record, np.zeros(record.shape)) - 1, np.intp)

    def _split(self, updates: list[Record], sides: dict[Site, int]) -> None:
        step_of: dict[Record, int] = {}
        afresh = _after_new_errors(self.records, set(updates))
        for update in updates:
            old = update.operands[sides[update.site]]
            if old is None:  # a parameter that started as an int, which is not tracked
                self.adopt(update)
                step_of[update] = len(self.steps) - 1
                continue
            old = old if old in step_of else update.base or old
            for source in sources(old):
                if source not in self.positions and source.marks:
                    version = next((x for x in nearby(source, 4) if x in step_of), None)
                    if version is not None and version.shape == source.shape:
                        self.positions[source] = self.positions[version]
                        step_of[source], self.adjusted = step_of[version], True
                    elif len(self.steps) > 1 and source.site == self.roots[0].site:
                        return  # training starts anew, as with another learning rate
                    else:
                        self.adopt(source)
            again = update.base and len(self.steps) - 1 in map(step_of.get, sources(update.base))
            again = again or len(self.steps) - 1 == step_of.get(afresh.get(update, update))
            if not self.steps and not again:
                step_of = dict.fromkeys(step_of, 0)  # those first updates were part of this step
            if again or not self.steps:
                early = self._of_next_step(update) if self.steps else []
                self.steps.append(Step(early))
                step_of |= dict.fromkeys(early, len(self.steps) - 1)
            self.steps[-1].updates.append(update)
            self.old[update], step_of[update] = old, len(self.steps) - 1
            self.positions[update] = np.broadcast_to(self.positions_of(old), update.shape)

    def _of_next_step(self, update: Record) -> list[Record]:
        """Take from the last step the updates of rows that follow this one's forward pass.

        Where each example has its own rows, a new step shows only once a row comes up again.
        """
        updates = self.steps[-1].updates
        if not any(old.kind in MOVES for old in self.old.values()):
            return []
        made, start = set(updates), updates[0].number
        behind = cone(update.parents, lambda x: x.number > start and x not in made)
        readers = (x for x in behind - made if x.number > start and x.kind not in MOVES)
        read = (x for x in readers if any(not made.isdisjoint(sources(y)) for y in x.parents))
        begins = min((x.number for x in read), default=update.number)
        early = [x for x in updates if x.number > begins]
        del updates[len(updates) - len(early) :]
        return early

    def sweep(self) -> None:
        """Give each record to the step whose parameters it is computed from."""
        ends = [step.updates[-1].number for step in self.steps]
        self.aliases = set(self.positions)
        belongs: dict[Record | None, int] = {}
        now = 0
        for record in self.records:
            while now < len(ends) and record.number > ends[now]:
                now += 1
            if record in self.aliases:
                continue
            from_step = max((belongs.get(x, -1) for x in record.operands), default=-1)
            if not self.aliases.isdisjoint(record.operands):
                if record.kind in MOVES and from_step < 0:
                    self.aliases.add(record)
                    continue
                from_step = now
            if from_step >= 0:
                belongs[record] = from_step
                if from_step < len(ends):
                    self.steps[from_step].live.add(record)
        self.state = {x for x in belongs if x is not None}
        for step in self.steps:
            behind = cone((x for u in step.updates for x in u.parents), step.live.__contains__)
            step.used = in_order(behind & step.live)

    def lean(self, side: float) -> bool:
        """Let the reverse pass take each kink from this side, and say whether any input is on one.

        A relu's slope at 0 is a matter of taste, and zero biases put many units there.
        """
        found = False
        for x in (x for x in self.state if x.kind in ("maximum", "minimum", "abs", "relu")):
            i = int(x.operands[0] not in self.state and x.operands[0] not in self.aliases)
            z: Number = self._exact.setdefault(x, x.seen[i])
            corner = x.seen[1 - i] if len(x.seen) > 1 else 0.0
            if np.any(z == corner) and np.shape(z) == x.shape:
                moved: Number = np.where(
                    z == corner, np.nextafter(z, side * np.inf) if side else z, z
                )
                x.seen[i] = moved if x.shape else float(moved)
                found = True
        return found

    def adjoints(self, step: Step, seeds: Adjoints) -> Adjoints:
        """A reverse pass through the script's own forward pass, as far as the parameters."""
        return adjoints(seeds, lambda x: x in step.live or x in self.aliases, self.positions)

    def flat(self, arrays: list[tuple[Record, Number]]) -> Floats:
        """One vector, from arrays that are each shaped like a version of a parameter."""
        vector = np.zeros(self.size + 1)  # constants go to the spare entry
        for record, array in arrays:
            at = self.positions[record]
            if at.ndim:
                np.add.at(vector, at, array)
            else:
                vector[at] += array
        return vector[:-1]

    def gradient(self, found: Adjoints) -> Floats:
        return self.flat([pair for pair in found.items() if pair[0] in self.positions])


def updates_in(tape: Tape) -> list[Record]:
    records = in_order(tape.records.values())
    return _repeated_updates(records, tape.sides) or _single_updates(records)


def _repeated_updates(records: list[Record], sides: dict[Site, int]) -> list[Record]:
    """The sums at sites that have a run, unless the run starts from another's parameters.

    That leaves out a velocity or a recurrent state, which is computed from the weights.
    """
    sites = {x.site for x in records if x.run > 1}
    sums = [x for x in records if x.site in sites and x.kind in SUMS]
    # The sums of a residual network have had their run before training starts, and then start anew.
    begins = max({x.site: x.number for x in reversed(sums)}.values(), default=0)
    residual = {x.site for x in sums if x.run > 1 and x.number < begins}
    residual &= {x.site for x in sums if x.run == 1 and x.base and x.number > begins}
    # A velocity that the forward pass looks ahead by has a run too, and is itself a step.
    taken = (x.operands[1 - sides[x.site]] for x in sums)
    velocities = {y.site for step in taken if step for y in sources(step)}
    sums = [x for x in sums if x.site not in residual and x.site not in velocities]
    starts: dict[Site, list[Record]] = {}
    for x in sums:
        if x.run == 1 and x.base:
            starts.setdefault(x.site, []).extend(sources(x.base))
    first = {x for found in starts.values() for x in found}
    derived = descendants(records, first)
    plain = {site for site, found in starts.items() if not derived.issuperset(found)}
    # A parameter that starts as `0` is first seen after its first update, which is `0 - step`.
    opening = [x for x in sums if x.run == 1 and x.base and derived.isdisjoint(sources(x.base))]
    forward = {x for x in derived if x.kind in ("exp", "tanh") or _may_be_an_error(x)} - {*sums}
    needed = cone(  # as a velocity is, with no forward pass in between
        (y for x in [*opening, *first] for y in x.parents), (derived - forward).__contains__
    )
    late = {
        site
        for site, found in starts.items()
        if all(x.site == site and not x.operands[sides[site]] and x not in needed for x in found)
    }
    return [x for x in sums if x.site in plain | late]


def _may_be_an_error(x: Record) -> bool:
    return x.kind == "subtract" and None in x.operands


def _after_new_errors(records: list[Record], updates: set[Record]) -> dict[Record, Record]:
    """For each update, the latest other one that has gone into the errors behind its step.

    A script may run its forward pass again between two updates. Each is then a step of its own.
    """
    latest: dict[Record, Record] = {}  # the last update behind each record
    found: dict[Record, Record] = {}
    by_age = attrgetter("number")
    for x in records:
        if errors := [found[y] for y in x.parents if y in found and y not in updates]:
            found[x] = max(errors, key=by_age)
        if x in updates:
            latest[x] = x
        elif behind := [latest[y] for y in x.parents if y in latest]:
            latest[x] = max(behind, key=by_age)
            if _may_be_an_error(x):
                found[x] = latest[x]
    return found


def _single_updates(records: list[Record]) -> list[Record]:
    """In a script with no loop, the last possible update of each number that it starts from."""
    last: dict[object, Record] = {}
    after: set[Record] = set()  # what is computed from any of them
    for x in records:
        is_later = bool(x.parents) and after.issuperset(x.parents)
        if x.base and not x.base.layered and any(y.marks & ~x.base.marks for y in x.parents):
            start = x.base
            key = (start.parents[0], str(start.params)) if start.kind == "index" else start
            if not (
                is_later and last.get(key) in x.parents
            ):  # as a second forward pass adds a bias
                last[key] = x
                after.add(x)
        if not after.isdisjoint(x.parents):
            after.add(x)
    updates = in_order(last.values())
    derived = descendants(records, {y for x in updates if x.base for y in sources(x.base)})
    return [x for x in updates if x.base and derived.isdisjoint(sources(x.base))]


def discarded(training: Training) -> Record | None:
    """An update that is made again and again from the same old value, if none ever takes effect."""
    if len(training.steps) == 1:
        counts = Counter((x.site, x.base) for x in training.records if x.run and not x.uses)
        return next((x for x in training.steps[0].updates if counts[x.site, x.base] > 2), None)
    return None
