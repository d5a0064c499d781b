"""Right scripts of many styles, and the same with one slip planted in each."""

from pathlib import Path

import pytest

from microbp.diagnose.script import judge_source, judging

HERE = Path(__file__).parent
RIGHT = sorted((HERE / "right").glob("*.py"))


def source_of(name):
    return next(HERE.glob(f"*/{name}.py")).read_text()


def planted(name, old, new):
    """The script with a slip, and the slip's line."""
    source = source_of(name)
    assert source.count(old) == 1
    return source.replace(old, new), source[: source.index(old)].count("\n") + 1


@pytest.mark.parametrize("path", RIGHT, ids=lambda path: path.stem)
def test_a_right_script_is_called_right(path):
    verdict = judge_source(path.read_text(), path.name)
    assert (verdict.ok, verdict.error, verdict.wrong) == (True, None, [])
    assert verdict.right


SLIPS = [
    ("recurrent_adagrad", "R.T @ draw", "R @ draw", "transpose_missing"),
    ("from_zero", "w-=0.1*dw", "w+=0.1*dw", "uphill"),
    ("bias_column", " * g(z2) * (1 - g(z2))", " * g(z2)", None),
    ("clipped_by_norm", " * leaky_slope(zs[k - 1])", "", "slope_missing"),
    ("max_pooling", "conv[i, j, f] == pool", "conv[i, j, f] <= pool", None),
    ("matrix_class", "theta1 - alpha * delta1 / m", "theta1 - alpha * delta1", None),
    ("lists_of_layers", "len(W) - 1, -1, -1", "len(W) - 1, 0, -1", "never_updated"),
    ("p18", "len(signal)):\n                cell", "len(signal) - 1):\n                cell", None),
    ("max_pooling", "d_filters[f] += d_pool", "d_filters[f] = d_pool", "last_example_only"),
    ("relu_at_zero", " * (z > 0)", "", "slope_missing"),
    ("look_ahead", "softplus_grad(z)\n    n", "softplus_grad(h)\n    n", None),
    ("hinge_margin", " * (1 - h**2)", "", "slope_missing"),
    ("hinge_margin", "h.T @ ds", "h.T @ Y", None),
    ("hinge_clone", "c.grad += ", "c.grad = ", "last_example_only"),
    ("own_targets", "(1 - h**2)", "(1 - h)", None),
]


@pytest.mark.parametrize(("name", "old", "new", "slip"), SLIPS, ids=[x[0] for x in SLIPS])
def test_a_slip_is_placed_and_mended(name, old, new, slip):
    source, line = planted(name, old, new)
    verdict = judge_source(source, "slip.py")
    assert verdict.wrong and not verdict.ok and line in verdict.lines
    assert slip is None or verdict.slip == slip
    assert judge_source(*verdict.mends.values(), "mended.py").ok


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("minimiser", " * a2 * (1 - a2)", " * a2"),
        ("minimiser", "D1[:, 1:] += lam / len(X) * T1[:, 1:]", "D1 += lam / len(X) * T1"),
        ("minimiser", "d3 = h - Y", "d3 = Y - h"),
        ("two_terms", "dz * eps * 0.5", "dz * eps"),
        ("signs_only", "(1 - h**2)", "h * (1 - h)"),
        ("rewards", "dh[eph <= 0] = 0", "dh[eph > 0] = 0"),
        ("typed_rates", "s**3", "s**2"),
        ("hinge_scores", "-ds.sum(1)", "-1"),
        ("two_heads", "dp @ V.T", "dp @ U.T"),
        ("averaged_weights", "ds.sum(0)", "ds.mean(0)"),
        ("slope_by_difference", "d2 * w2 * slope", "d2 * w1 * slope"),
        ("class_weights", " * (1 - h**2)", ""),
        ("two_steps_by_hand", "(1 - h**2)", "(1 - h)"),
        ("warm_heavy_and_noisy", "(1 - h**2)", "(1 - h)"),
        ("margin_only", "pull - sign", "pull + sign"),
        ("pruned", "g1 * M", "g1 * (1 - M)"),
        ("truncated", "W.T.dot(dt)", "W.dot(dt)"),
        ("conjugate", "(1 - h**2)", "(1 - h)"),
        ("conjugate", "-g + beta * d", "g + beta * d"),
        ("conjugate_line_search", "X.T @ (", "X.T**2 @ ("),
        ("gain_per_weight", "(1 - h**2)", "(1 - h)"),
        ("gain_per_weight", "params[i] -=", "params[i] +="),
        ("gain_per_weight", "gains[i] * g", "np.random.randn(*g.shape) * g"),
        ("rate_by_width", "(1 - h**2)", "(1 - h)"),
        ("rate_by_width", "lr / np.sqrt(W1.shape[0])", "lr / len(X)"),
        ("rounded_by_hand", "w3 * h * (1 - h)", "w3 * h"),
        ("rounded_gradients", "(1 - h**2)", "(1 - h)"),
    ],
)
def test_a_slip_is_found_under_a_rarer_loss_or_optimiser(name, old, new, monkeypatch):
    monkeypatch.setattr(judging, "SEARCH", 0)
    assert judge_source(planted(name, old, new)[0], "slip.py").wrong


def test_a_slope_of_the_target_is_no_weight_for_its_error():
    script = """
import numpy as np
X, y, w = np.random.randn(9, 3), np.random.rand(9), np.random.randn(3)
for _ in range(9):
    a = 1 / (1 + np.exp(-X @ w))
    w -= 0.1 * X.T @ ((a - y) * (y * (1 - y)))
"""
    assert judge_source(script, "slip.py").wrong == ["w"]


def test_a_truncated_pass_through_time_gets_a_remark():
    remarks = judge_source(source_of("truncated"), "short.py").remarks
    assert any("`bptt_truncate` cuts" in remark for remark in remarks)


def test_rounding_gets_a_remark_only_where_it_touches_a_step():
    [remark] = judge_source(source_of("rounded_gradients"), "rounded.py").remarks
    assert "leaves out rounding, as on line 14" in remark
    printed = source_of("conjugate") + "    print(np.round(out, 3))\n"
    assert judge_source(printed, "printed.py").remarks == []


def test_a_mean_in_one_layer_is_no_rate_by_width():
    source, _ = planted("rate_by_width", "lr / np.sqrt(W1.shape[0])", "lr / len(X)")
    as_many_examples_as_units = source.replace("randn(12, 3)", "randn(5, 3)")
    assert judge_source(as_many_examples_as_units, "slip.py").wrong == ["W1"]


def test_a_mend_keeps_the_loss_that_the_script_computes():
    source, _ = planted("minimiser", "d3 = h - Y", "d3 = (h - Y) * h * (1 - h)")
    verdict = judge_source(source, "slip.py")
    assert verdict.mends == {"slip.py": source_of("minimiser")}


def test_a_term_that_is_kept_apart_is_part_of_the_loss(monkeypatch):
    monkeypatch.setattr(judging, "SEARCH", 0)
    source, _ = planted("two_terms", " + 0.5 * (np.exp(lv) - 1)", "")
    verdict = judge_source(source, "slip.py")
    assert "`kl`" in verdict.loss
    assert "Wm" in verdict.right and "Wv" in verdict.wrong


def test_newtons_method_is_not_judged():
    newton = "w-=np.linalg.solve(X.T@(X*(p*(1-p))[:,None])/50,dw)"
    verdict = judge_source(planted("from_zero", "w-=0.1*dw", newton)[0], "newton.py")
    assert not verdict.wrong and "line 8 turns its step" in verdict.error


def test_a_relu_may_have_either_slope_at_zero():
    assert judge_source(planted("relu_at_zero", "z > 0", "z >= 0")[0], "other.py").ok


@pytest.mark.parametrize(
    "new", ["b1 -= 0.1", "b1 = 0.1 * back.sum(axis=0) - b1", "b1 -= 0.1 * X.sum(axis=0)[0]"]
)
def test_an_update_that_has_lost_its_form(new):
    source, line = planted("relu_at_zero", "b1 -= 0.1 * back.sum(axis=0)", new)
    verdict = judge_source(source, "slip.py")
    assert not verdict.ok and verdict.lines[0] == line


@pytest.mark.parametrize("new", ["w1 + 0.5 * x1", "round(w1 + 0.5 * x1, 4)"])
def test_a_single_weight_whose_step_lacks_its_delta(new):
    source, line = planted("rounded_by_hand", "round(w1 + 0.5 * dh * x1, 4)", new)
    verdict = judge_source(source, "slip.py")
    assert verdict.wrong == ["w1"] and verdict.lines[0] == line


@pytest.mark.parametrize("new", ["alpha * delta1 / m - theta1", "theta1 - alpha * theta1 / m"])
def test_a_whole_first_layer_whose_update_has_lost_its_form(new):
    source, line = planted("matrix_class", "theta1 - alpha * delta1 / m", new)
    verdict = judge_source(source, "slip.py")
    assert verdict.wrong == ["theta1"] and verdict.lines[0] == line


@pytest.mark.parametrize(
    ("name", "target"), [("rate_by_width", "b2"), ("embedding_residual", "head")]
)
def test_a_weight_that_is_replaced_by_its_step(name, target, monkeypatch):
    monkeypatch.setattr(judging, "SEARCH", 0)
    source, line = planted(name, f"{target} -= ", f"{target} = ")
    verdict = judge_source(source, "slip.py")
    assert verdict.wrong == [target] and verdict.lines[0] == line


def test_a_first_layer_whose_error_is_computed_but_never_used():
    source, _ = planted("p19", "    first += data.T.dot(mid_change)\n", "")
    verdict = judge_source(source, "slip.py")
    assert (verdict.wrong, verdict.right, verdict.slip) == (["first"], ["second"], "never_updated")


def test_a_gradient_that_is_never_reset_in_a_clone():
    source, _ = planted("p10", "    for p in knobs:\n        p.grad = 0.0\n", "")
    verdict = judge_source(source, "slip.py")
    assert (
        verdict.slip == "gradient_not_reset"
        and judge_source(*verdict.mends.values(), "mended.py").ok
    )


def test_an_error_that_is_sent_back_is_no_loss_whatever_its_name():
    back = "        back = self.W @ chain\n"
    update = "        self.W = self.W - 0.01 * np.outer(self.x, chain)\n"
    source, line = planted("one_output_layers", back + update, update + back)
    source = source.replace("back =", "input_error =").replace("return back", "return input_error")
    verdict = judge_source(source, "slip.py")
    assert verdict.slip == "updated_before_propagating" and verdict.lines[0] in (line, line + 1)
    assert sorted(verdict.wrong) == ["model[0].B", "model[0].W"]


def test_the_search_does_not_read_numpys_index_tricks():
    source, _ = planted("bias_column", "np.hstack([np.ones((m, 1)), X])", "np.c_[np.ones(m), X]")
    assert judge_source(source.replace(" * (1 - g(z2))", ""), "slip.py").mends


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("fixed_features", "readout -= 0.01", "readout -= 5.0", "diverges"),
        ("lists_of_layers", "np.random.randn(a, b)", "np.full((a, b), 0.5)", "start equal"),
    ],
)
def test_a_right_gradient_with_which_training_cannot_work(name, old, new, words):
    verdict = judge_source(planted(name, old, new)[0], "hopeless.py")
    assert verdict.ok and words in verdict.warnings[0]
