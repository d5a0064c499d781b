"""The page of slips is current, and the manual's report and adapters are true."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import microbp as bp
from tests.diagnose.marking import EQUATION_OF, load

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "diagnosing.md").read_text("utf-8")


def test_the_page_of_slips_is_current():
    page = runpy.run_path(str(DOCS / "make_slips.py"))["page"]()
    assert (DOCS / "slips.md").read_text("utf-8") == page, "run python docs/make_slips.py"
    listed = {}
    for section in page.split("\n## ")[1:]:
        equation, *names = re.findall(r"`(\w+)`", section)
        listed |= dict.fromkeys(names, equation)
    assert listed.items() >= EQUATION_OF.items()


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The names that the manual's blocks define."""
    script = tmp_path_factory.mktemp("manual") / "blocks.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), "utf-8")
    return runpy.run_path(str(script))


def test_the_manual_shows_the_report_that_is_printed(manual):
    assert manual["report"].to_dict()["text"] in MANUAL


def test_the_adapter_for_one_hot_targets(manual):
    right, _ = load("unrolled_vectorised")
    adapted = manual["with_labels"](
        lambda p, n, s, K, X, Y, r: right(p, n, s, K, X, Y.argmax(1), r)
    )
    bp.diagnose(adapted, "unrolled").assert_ok()


def test_the_adapter_for_nielsen_s_class(manual):
    right, _ = load("nielsen_vectorised")

    class Network:
        def __init__(self, sizes):
            self.sizes = sizes

        def backprop(self, x, y):
            assert self.sizes == [self.weights[0].shape[1], *map(len, self.weights)]
            return right(self.biases, self.weights, x, y)

    bp.diagnose(manual["from_nielsen"](Network), "nielsen").assert_ok()


def test_the_adapter_for_a_cached_forward_pass(manual):
    def forward(X, p):
        A1 = np.tanh(p["W1"] @ X + p["b1"])
        A2 = 1 / (1 + np.exp(-p["W2"] @ A1 - p["b2"]))
        return A2, (A1, A2)

    def backward(p, cache, X, Y):
        dZ2 = (cache[1] - Y) / X.shape[1]
        dZ1 = p["W2"].T @ dZ2 * (1 - cache[0] ** 2)
        return {"dW1": dZ1 @ X.T, "db1": dZ1.sum(1), "dW2": dZ2 @ cache[0].T, "db2": dZ2.sum(1)}

    bp.diagnose(manual["from_course"](forward, backward), "columns", sizes=(2, 4, 1)).assert_ok()


def test_the_adapter_for_the_two_layer_class(manual):
    right, _ = load("cs231n_vectorised")

    class TwoLayerNet:
        def __init__(self, input_dim, hidden_dim, num_classes):
            assert (input_dim, hidden_dim, num_classes) == (4, 10, 3)

        def loss(self, X, y):
            return right(X, self.params, y, self.reg)

    bp.diagnose(manual["from_class"](TwoLayerNet), "cs231n", sizes=(4, 10, 3)).assert_ok()
