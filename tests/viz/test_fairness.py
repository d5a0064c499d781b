"""On random lessons, a calculator's answer from the numbers shown is right, and 5% off is wrong.

The calculator reads only the text of the page, and knows nothing of how that was made.
"""

import random
import re
from itertools import pairwise

import numpy as np
import pytest

import microbp as bp
from microbp import Tensor, Value
from tests.viz.tools import hide_graphviz

READ = """() => [...document.querySelectorAll(".step")].map((step) => {
    const seen = (x) => [...step.querySelectorAll(x)].filter((y) => y.getClientRects().length);
    const task = ["dd", ".givens li", "label span"].map((x) => seen(x).map((y) => y.textContent));
    document.getElementById("next").click();
    return task;
})"""
# Types each list of answers at its step, and returns the verdicts.
TYPE = """(steps) => steps.map(([index, attempts]) => {
    show(index);
    const form = document.querySelector(".current form");
    return attempts.map((typed) => {
        typed.forEach((text, i) => (form.elements[i].value = text));
        practice.mark();
        return [...form.querySelectorAll(".verdict")].map((x) => x.textContent);
    });
})"""
KEYS = {
    **{
        key: getattr(np, key)
        for key in ["exp", "log", "sin", "cos", "sqrt", "abs", "sum", "outer", "array"]
    },
    "max": np.maximum,
    "maximum": np.maximum,
    "when": lambda test: test * 1.0,
    "broadcast_to": np.broadcast_to,
}
SEEDS = 8
SPELLINGS = {"−": "-", "·": "*", "×": "*", "²": "**2", "³": "**3", "ᵀ": ".T", "^": "**"}


def calculate(text, known):
    values = {}
    for i, name in enumerate(sorted(known, key=len, reverse=True)):
        pattern = rf"(?<![a-z]){re.escape(name)}(?![a-z₀-₉])"
        text, values[f"K{i}_"] = re.sub(pattern, f"K{i}_", text), known[name]
    text = re.sub(r"\(1 if (.*?), else 0\)", r"when(\1)", text)
    text = text.replace(" = ", " == ").translate(str.maketrans(SPELLINGS))
    text = re.sub(r"(?<![_)])\[\[.*?\]\]|(?<![_)])\[.*?\]", r"array(\g<0>)", text)
    with np.errstate(all="ignore"):
        return np.asarray(eval(text, {**KEYS, **values}), dtype=float)  # noqa: S307


def solve(lines, givens, asked):
    """The answers to one step."""
    pairs = (re.sub(r" step \d+$", "", given).split(" = ") for given in givens)
    known = {name: calculate(value, {}) for name, value in pairs}
    rules = {}
    for line in sorted(lines, key=lambda line: not line.startswith("h′")):
        name, *_, rule = re.split(r" = (?![^(]*, else)", line)
        if "θⱼₖ" not in name:
            known[name] = rules[name] = calculate(rule, known)
    answers = []
    for symbol in (label.removesuffix(" =") for label in asked):
        if symbol in rules:
            answers.append(rules[symbol])
        elif weight := re.fullmatch(r"∂C/∂θ(.)(.)(⁽.⁾)", symbol):
            (delta,) = (known[x] for x in known if x.startswith(f"δ{weight[1]}"))
            answers.append(delta * known[f"a{weight[2]}{weight[3]}"])
        elif unit := re.fullmatch(r"a(.⁽.⁾)", symbol):  # the softmax's rule is for unit 1
            first = f"z₁{unit[1][1:]}"
            answers.append(answers[0] * np.exp(known[f"z{unit[1]}"] - known[first]))
        else:  # an adjoint
            ((name, rule),) = rules.items()
            share = rule if "ᵀ" in name else rule * next(iter(known.values()))
            answers.append(share + known.get(symbol.removesuffix(" so far") + " before", 0))
    return answers


def typed(answers, digits, factor=1.0):
    return [" ".join(f"{x * factor:.{digits}g}" for x in np.ravel(answer)) for answer in answers]


def check(page):
    """Returns the number of questions."""
    tasks = [(i, task) for i, task in enumerate(page.evaluate(READ)) if task[2]]
    found = [(i, solve(*task)) for i, task in tasks]
    attempts = [
        (
            i,
            [
                typed(x, 3),
                typed(x, 4),
                typed(x, 10),
                typed(x, 6, 1.05),
                typed(x, 6, 0.95),
                typed(x, 1, 0),
            ],
        )
        for i, x in found
    ]
    verdicts = page.evaluate(TYPE, attempts)
    for (_, task), (_, answers), said in zip(tasks, found, verdicts, strict=True):
        for answer, words in zip(answers, zip(*said, strict=True), strict=True):
            assert all(x.startswith("Right: ") for x in words[:3]), (task, answer, words)
            figure = calculate(words[0].removeprefix("Right: "), {})
            assert np.all(np.isclose(answer, figure, 0.02, 0) | (figure == 0)), (task, answer)
            is_zero = not figure.any()  # then the others are as good as 0 too
            assert is_zero or not any("Right" in x for x in words[3:]), (task, answer, words)
    return sum(len(answers) for _, answers in found)


def random_run(rng):
    activation = rng.choice(["sigmoid", "tanh", "relu"])
    output, loss = rng.choice(
        [
            *(("sigmoid", "cross_entropy"), ("sigmoid", "squared")),
            *(("softmax", "deviance"), ("linear", "squared")),
        ]
    )
    sizes = [rng.choice([1, 2, 3, 8]), *rng.choices([1, 2, 3, 7], k=rng.randint(1, 2)), 2]
    scale, places = rng.choice([(0.5, 1), (1, 9), (3, 9), (4, 0)])

    def matrix(rows, columns, scale):
        return [[round(rng.gauss(0, scale), places) for _ in range(columns)] for _ in range(rows)]

    thetas = [matrix(m, n + 1, scale) for n, m in pairwise(sizes)]
    net = bp.Network(thetas, activation, output)
    return bp.backprop(net, matrix(2, sizes[0], 1), [0, 1], rng.choice([0, 0.7]), loss)


def random_graph(rng):
    """Short decimals make ties and noise, long ones cancel, and large ones saturate."""

    def number():
        return rng.choice([rng.randint(-4, 4) / 10, rng.randint(-7, 7), 1 + rng.gauss(0, 1e-3)])

    if rng.random() < 0.4:
        W = Tensor([[number(), number()], [number(), number()]], label="W")
        x = Tensor([number(), number()], label="x")
        nodes, extra = [x, W @ x], [lambda x, y: W @ x]
    else:
        nodes, extra = [Value(number(), label=label) for label in "xyw"], []
    operations = [
        *(lambda x, y: x + y, lambda x, y: x - y, lambda x, y: x * y, lambda x, y: x - number()),
        *(lambda x, y: x / (y**2 + 1), lambda x, y: bp.tanh(x), lambda x, y: bp.sigmoid(x)),
        *(lambda x, y: bp.relu(x - y), lambda x, y: bp.sin(100 * x), lambda x, y: bp.cos(x)),
        *(lambda x, y: bp.log(x**2 + 1), lambda x, y: bp.maximum(x * 3, y), *extra),
    ]
    for _ in range(6):
        nodes.append(rng.choice(operations)(nodes[-1], rng.choice(nodes)))
    return nodes[-1]


@pytest.mark.parametrize("subject", [random_run, random_graph])
def test_what_a_calculator_finds_is_right_and_five_percent_off_is_wrong(
    subject, visit, monkeypatch
):
    hide_graphviz(monkeypatch)
    questions = 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        lesson = bp.explain(subject(rng), digits=rng.choice([3, 4, 4, 6]), worksheet=True)
        questions += check(page := visit(lesson.html))
        page.close()
    assert questions > 15 * SEEDS
