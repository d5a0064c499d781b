"""Seeded random programs with loops, branches and jumps. Those with odd seeds have aliases."""

import random

FLOATS = ["x", "y", "z", "box.u", "notes['v']"]
ARRAYS = ["a", "b"]

START = """
import math
from types import SimpleNamespace
import numpy as np

DATA = np.cos(np.arange(9.0) ** 2)
LINKS = np.array([3, 0, 5, 1, 4, 4, 2, 0, 1])

def limited(x, top):
    if x > top:
        return top + 0.1 * math.tanh(x - top)
    return x

def f(p):
    x, y, z, n, mode = p[0], p[1], 0.5, 0, "up"
    box, notes = SimpleNamespace(u=p[2]), {"v": 1}
    a, b, log = DATA[:6] * p[3], np.zeros(6), [p[0]]

    view, spare, pair, best, path = a[1:4], SimpleNamespace(u=0.3), [0.2, p[1]], None, [a * 1]

    def nudge(step):
        nonlocal z
        z = 0.9 * z + step

"""
END = """
    rest = view.sum() + 2 * spare.u + pair[0] - pair[1] + (best or 0.0) + np.sum(path) / 9 + n / 99
    return x + y * z + box.u - notes["v"] + a @ DATA[3:] + b.sum() + np.sum(log) + rest
"""
# Statements that give an object a second name, or write to what may have one.
SHARING = [
    "a = b",
    "view = b[2:5]",
    "view = a[{index} % 3 :][:3]",
    "view[{index} % 3] = {value}",
    "view *= {value}",
    "box, spare = spare, box",
    "box = SimpleNamespace(u={value})",
    "spare = box",
    "spare.u += {value}",
    "notes = dict(notes)",
    "pair[{index} % 2] = {value}",
    "pair = [pair[1], {value}]",
    "log = [{value}]",
    "log[-1] = {value}",
    "log = pair",
    "best = None",
    "best = {value} if best is None else min(best, {value} + 0.1)",
    "path.append(a)",
    "path.append(b * {value})",
    "b = path[-1]",
    "a[a > 0.31] = {value}",
]


class Writer:
    def __init__(self, seed):
        self.random, self.counters, self.items, self.names = random.Random(seed), [], [], 0
        self.loops, self.shares = 0, seed % 2

    def pick(self, *makers):
        return self.random.choice(makers)()

    def constant(self):
        return repr(round(self.random.uniform(-1, 1), 3))

    def integer(self):
        k, j = (self.random.choice([*self.counters * 2, "n", "2"]) for _ in range(2))
        return self.random.choice(
            [k, f"{k} + 1", f"{k} - {j}", f"LINKS[{k} % 9]", f"{k} * {j} // 2"]
        )

    def index(self):
        return f"({self.integer()}) % 6" + self.random.choice(["", "", " - 6"])

    def leaf(self):
        choice = self.random.choice
        return self.pick(
            lambda: choice(FLOATS + self.items),
            lambda: choice(FLOATS + self.items),
            lambda: f"p[{choice(range(4))}]",
            lambda: f"{choice([*ARRAYS, 'DATA'])}[{self.index()}]",
            lambda: choice(["log[-1]", "log[0]", "log[len(log) // 2]", self.constant()]),
            lambda: f"0.1 * ({self.integer()})",
            lambda: f"{choice(ARRAYS)}[: {self.index()}].sum()",
        )

    def number(self, depth=2):
        if not depth:
            return self.leaf()
        one, other = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            lambda: f"({one} + {other})",
            lambda: f"({one} - 0.5 * {other})",
            lambda: f"math.sin({one} * {other})",
            lambda: f"{self.random.choice(['min', 'max'])}({one}, {other} + {self.constant()})",
            lambda: f"({one} if {self.condition(depth - 1)} else {other})",
            lambda: f"limited({one}, {self.constant()})",
            lambda: f"math.sqrt(1 + abs({one} + {self.constant()}))",
            lambda: one,
        )

    def condition(self, depth=1):
        return self.pick(
            *[lambda: f"{self.number(depth)} > {self.constant()}"] * 3,
            lambda: f"({self.integer()}) % 3 == 1",
            lambda: f"mode {self.random.choice(['==', '!='])} 'up'",
            lambda: f"-0.613 < {self.leaf()} < 0.427",
            lambda: (
                f"({self.condition(0)} {self.random.choice(['and', 'or'])} {self.condition(0)})"
            ),
            lambda: f"not {self.condition(0)}",
        )

    def simple(self):
        choice, value = self.random.choice, f"math.tanh({self.number()})"
        array, other = self.random.sample(ARRAYS, 2)
        if self.shares and self.random.random() < 0.4:
            return choice(SHARING).format(value=value, index=f"({self.index()})")
        return self.pick(
            *[lambda: f"{choice(FLOATS)} = {value}"] * 3,
            lambda: f"{choice(FLOATS)} += 0.1 * {value}",
            lambda: "{0}, {1} = {1}, {0}".format(*self.random.sample(FLOATS, 2)),
            lambda: f"{array}[{self.index()}] {choice(['=', '+=', '*='])} {value}",
            lambda: f"{array}[1:4] = 0.5 * {other}[2:5] + {value}",
            lambda: f"{array}[{self.index()} :] *= {value}",
            lambda: f"{array} = np.tanh({other} * {value} + {array}[::-1])",
            lambda: choice(["a, b = b, a", f"{array} = {other}.copy()", f"{array} *= 0.9"]),
            lambda: f"log.append({value})",
            lambda: choice(["n += 1", "n = (n + 2) % 5", "mode = 'up'", "mode = 'down'"]),
            lambda: f"nudge(0.1 * {value})",
        )

    def jump(self):
        jumps = ["break", "continue"] * 2 * bool(self.loops) + [f"return {self.number()}"]
        return [
            f"if {self.condition()} and {self.condition(0)}:",
            "    " + self.random.choice(jumps),
        ]

    def branch(self, depth):
        lines = [f"if {self.condition()}:", *self.block(depth - 1)]
        if self.random.random() < 0.3:
            lines += [f"elif {self.condition()}:", *self.block(depth - 1)]
        return lines + (["else:", *self.block(depth - 1)] if self.random.random() < 0.6 else [])

    def loop(self, depth):
        self.names += 1
        k, d, before = f"k{self.names}", f"d{self.names}", (self.counters, self.items)
        head = self.pick(
            lambda: [f"for {k} in range({self.random.randint(4, 7)}):"],
            lambda: [f"for {k} in range(7, ({self.integer()}) % 4, -2):"],
            lambda: [f"for {k} in range(({self.integer()}) % 6):"],
            lambda: [f"for {k}, {d} in enumerate({self.random.choice(['DATA[:5]', *ARRAYS])}):"],
            lambda: [f"for {k}, {d} in zip(LINKS, reversed(DATA[4:] * x)):"],
            lambda: [f"{k} = 0", f"while {k} < 5 and {self.condition()}:", f"    {k} += 1"],
        )
        self.counters, self.items = [*self.counters, k], self.items + [d] * (d in head[0])
        self.loops += 1
        body = self.block(depth - 1)
        self.loops -= 1
        self.counters, self.items = before
        return head + body + (["else:", *self.block(0)] if self.random.random() < 0.15 else [])

    def block(self, depth):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            nested = [lambda: self.branch(depth), lambda: self.loop(depth), self.jump] * bool(depth)
            lines += self.pick(lambda: [self.simple()], lambda: [self.simple()], *nested)
        return ["    " + line for line in lines]


def source(seed):
    writer = Writer(seed)
    lines = ["    " + line for line in writer.loop(3)] + writer.block(3)
    return START + "\n".join(lines) + "\n" + END
