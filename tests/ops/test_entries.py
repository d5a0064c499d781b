"""The ops that each table lacks. A new op fails here until it has an entry, or is listed."""

import importlib
import pkgutil

import numpy as np

import microbp.ops
from microbp.arrays import dispatch
from microbp.engine import table
from microbp.engine.op import Op
from microbp.follow import rules
from microbp.ops.complex import form_of as complex_form_of
from microbp.ops.errors import NoRule
from tests.conftest import needs_llvmlite
from tests.ops.samples import SAMPLES


def modules_of(package):
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(module.name) for module in found]


MEMBERS = [x for module in (table, *modules_of(microbp.ops)) for x in vars(module).values()]
OPS = {x for x in MEMBERS if isinstance(x, Op)}
ELEMENTWISE = {op for op in OPS if op.elementwise}


def names(ops):
    return " ".join(sorted(op.name for op in ops))


def test_ops_without_samples():
    """A marker, and two that occur only in formulas for native code."""
    assert names(OPS - SAMPLES.keys()) == "limit loop sliding_windows"


@needs_llvmlite
def test_elementwise_ops_that_native_code_calls_back():
    from microbp.compiler.backends.llvm.forms import form_of

    lacking = {op for op in ELEMENTWISE if form_of(op) is None}
    assert names(lacking) == "heaviside nextafter signbit spacing"


def test_ops_that_refuse_complex_numbers_where_numpy_takes_them():
    def is_refused(op):
        try:
            complex_form_of(op)
        except NoRule:
            return True
        return False

    ufuncs = {op for op in ELEMENTWISE if op.kernel is getattr(np, op.name, None)}
    takes = {op for op in ufuncs if any("D" in types for types in getattr(op.kernel, "types", ()))}
    assert names(filter(is_refused, takes)) == ""


def test_ops_that_bend_or_jump_and_declare_no_kink():
    """On a grid of round numbers, slopes that differ to the left and to the right show a kink."""
    grid, lacking = np.arange(-2, 2.5, 0.5), set()
    for op in (op for op in ELEMENTWISE if op.partials):
        inputs = [x.ravel() for x in np.meshgrid(*[grid] * len(op.partials))]
        with np.errstate(all="ignore"):
            h = op(*inputs)
            declared = op.kink(h, *inputs) if op.kink else False
            for k, x in enumerate(inputs):
                below, above = (op(*inputs[:k], x + e, *inputs[k + 1 :]) for e in (-1e-6, 1e-6))
                is_bent = abs(below - 2 * h + above) > 1e-7
                if np.any(is_bent & np.isfinite(h) & ~np.asarray(declared)):
                    lacking.add(op)
    # The comparison that chooses for `where` reports its own ties.
    assert names(lacking) == "where"


def test_only_functions_that_concern_memory_have_a_second_form_for_mutable_arrays():
    twice = {
        function.__name__
        for module in modules_of(rules)
        for function in getattr(module, "RULES", ())
        if dispatch.has_rule(function)
    }
    assert twice == {"copy", "einsum", "full_like", "imag", "real"}
