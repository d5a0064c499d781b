"""Every rule takes the arguments that the installed library's function takes."""

import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest

import microbp as bp
from microbp.follow.registry import Rule
from microbp.libraries.scipy import _PARTS
from microbp.libraries.signatures import ByName, ByPosition, by_name, positional_names

pytest.importorskip("scipy")
# Options that a rule refuses by name.
REFUSED = {"plan", "eigvals", "cond", "rcond"}


@pytest.mark.parametrize("part", sorted({part for parts in _PARTS.values() for part in parts}))
def test_a_rule_of_scipy_takes_each_argument_at_its_place_and_by_its_name(part):
    module = importlib.import_module(f"microbp.libraries.scipy.{part}")
    assert hasattr(module, "RULES") or hasattr(module, "rule_for")
    for function, rule in getattr(module, "RULES", {}).items():
        name = getattr(function, "__name__", "")
        if isinstance(function, np.ufunc) or (name[:1] == "_" and name[:2] != "__"):
            continue
        try:
            theirs = inspect.signature(function).parameters
        except ValueError:  # it is compiled
            continue
        rule = rule.function if isinstance(rule, Rule) else rule
        named = [p.name for p in theirs.values() if p.kind in (1, 3)]
        if isinstance(rule, ByName):
            assert rule.unknown(named) <= REFUSED, name
            continue
        ours = inspect.signature(rule.rule if isinstance(rule, ByPosition) else rule)
        places = positional_names(function)
        bound = ours.bind_partial(*places).arguments
        if not isinstance(rule, ByPosition) and not name.startswith("__"):
            assert all(k == x or x == "self" or type(x) is tuple for k, x in bound.items()), name
        ours.bind_partial(**{k: k for k in named if k not in places})


def test_an_option_that_a_rule_does_not_know_is_refused_unless_it_is_the_default():
    def scaled(x, factor=2, check=True, offset=0):
        return factor * x + offset

    rule = by_name({scaled: lambda x, factor=2, **options: factor * x}, known="check")[scaled]
    assert rule(1.0, 3, False, 0) == 3
    with pytest.raises(TypeError, match=r"scaled.*`offset`"):
        rule(1.0, offset=1)


@pytest.mark.parametrize(
    ("missing", "call"),
    [
        ("signal._peak_finding._select_by_peak_distance", "signal.lfilter([x], [1.0], [2.0])[0]"),
        ("stats._continuous_distns._log_gauss_mass", "stats.expon.ppf(1 - np.exp(-2), scale=x)"),
        ("interpolate._ppoly.fix_continuity", "interpolate.interp1d([0, 2], [0, 4])(x)"),
    ],
)
def test_a_missing_private_name_costs_only_its_rule(missing, call, tmp_path):
    source = f"""
import numpy as np, microbp as bp
from scipy import {missing.partition(".")[0]}
del {missing}
slope = bp.grad(lambda x: {call})(1.5)
assert np.isclose(slope, 2), slope
"""
    (script := tmp_path / "script.py").write_text(source)
    subprocess.run([sys.executable, script], check=True)


def test_a_table_among_a_solvers_args_keeps_its_labels():
    pd = pytest.importorskip("pandas")
    from scipy.integrate import quad

    def area(x):
        rates = pd.DataFrame({"name": ["a", "b"], "rate": x}, index=["u", "v"])
        return quad(lambda t, rates: rates.rate["v"] ** 2 * t, 0, 2, (rates,))[0]

    np.testing.assert_allclose(bp.grad(area)(np.array([1.0, 3.0])), [0, 12])
