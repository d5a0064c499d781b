"""What any release pickled opens whole, and a new pickle names no private module.

`make_pickles.py` shows what is in the files.
"""

import copy
import copyreg
import importlib
import io
import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp
from microbp import _pickles
from tests.released import make_pickles

HERE = Path(__file__).parent
OUTPUT = 0.25 + 2 * math.tanh(0.5)  # of the network, at 0.5
PUBLIC = {"microbp", "microbp.engine", "microbp.nn", "microbp.optim"}


@pytest.fixture(scope="module")
def new_pickles():
    things = make_pickles.things() | make_pickles.later_things()
    return {name: pickle.dumps(thing) for name, thing in things.items()}


@pytest.fixture(params=["first_release", "second_release", "today"])
def load(request, new_pickles):
    if request.param == "today":
        return lambda name: pickle.loads(new_pickles[name])
    return lambda name: pickle.loads((HERE / request.param / f"{name}.pickle").read_bytes())


since_the_second = pytest.mark.parametrize("load", ["second_release", "today"], indirect=True)


def test_nodes(load):
    x, y, W, data = load("nodes")
    assert (type(x), x.data, x.grad, x.label) == (bp.Value, 0.5, 3.0, "x")
    assert (y.data, y.grad, y._prev) == (0.75, 1.0, set())
    assert (type(W), W.label, data.requires_grad) == (bp.Tensor, "W", False)
    (x * W).sum().backward()
    assert x.grad == 3 + 10
    assert_array_equal(W.grad, 2 * np.array([[1, 2], [3, 4]]) + 0.5)


def test_a_model_still_has_relu(load):
    model = load("model")
    assert [p.data for p in model.parameters()] == [(k - 2) / 4 for k in range(9)]
    assert model([1.0, 2.0]).data == 1.5 + 1.0 * 0 + 1.25 * 2
    assert "ReLUNeuron(2)" in repr(model)


def test_an_optimizer_keeps_its_momentum(load):
    leaf, optimizer = load("optimizer")
    optimizer.step()
    assert_array_equal(leaf.data, np.array([1, -1]) - 0.25 * (1 + 1.5))


def test_a_network_and_what_was_done_with_it(load):
    assert_allclose(load("network").predict([[0.5]]), [[OUTPUT]])
    run, fit = load("run"), load("fit")
    assert_allclose([run.cost, fit.costs[0]], (OUTPUT - 1) ** 2 / 2)
    assert_allclose(run.delta[3], [[OUTPUT - 1]])
    assert fit.network.activation == "tanh"
    assert all(report.ok and str(report) for report in load("reports"))


@pytest.mark.parametrize("again", [lambda f: f, lambda f: pickle.loads(pickle.dumps(f))])
def test_functions(load, again):
    grad, value_and_grad, hessian, hvp = again(load("transforms"))
    sin, cos = math.sin(1), math.cos(1)
    found = [grad(1.0), *value_and_grad(1.0), hessian(1.0), hvp(1.0, 2.0)]
    assert_allclose(found, [cos, sin, cos, -sin, -2 * sin])
    assert_allclose(again(load("compiled"))(1.0), cos)
    assert_allclose(bp.grad(again(load("primitive")))(1.0), math.e)
    names = "sigmoid", "sum", "matmul", "stack", "grad", "check", "diagnose"
    assert load("functions") == [getattr(bp, name) for name in names]


def test_every_public_name(load):
    for name, thing in load("public").items():
        assert thing is getattr(bp, name)
    tanh, relu = load("methods")
    assert (tanh(bp.Value(0.5)).data, relu().data) == (math.tanh(0.5), 0.5)


def test_findings_and_pictures(load):
    nan, mismatch = load("nan"), load("mismatch")
    assert (nan.op, nan.node.data, "zero" in str(nan)) == ("log", -math.inf, True)
    assert not mismatch.ok
    assert str(mismatch)
    graph, network = load("pictures")
    assert "digraph" in graph.source and "<svg" in network.svg


@since_the_second
def test_what_the_second_release_added(load):
    assert -1 < load("activation")([100.0]).data ** 2 - 1 <= 0
    assert_array_equal(bp.grad(load("array_primitive"))(np.zeros(2)), [1, 1])
    assert_array_equal(load("complex").data, [2j])
    eigh, qr, svd, slogdet = load("factors")
    found = [eigh.eigenvalues[1], abs(qr.R[1, 1]), svd.S[0], slogdet.logabsdet.exp()]
    assert_allclose([x.data for x in found], 2)


@since_the_second
def test_diagnoses(load):
    for report in load("diagnosis"), load("script"):
        assert not report.ok and report.error is None
        assert report.to_dict()["text"] == str(report)


def test_old_pickles_open_in_a_process_that_has_imported_nothing():
    script = "import pickle, sys; [pickle.load(open(x, 'rb')) for x in sys.argv[1:]]"
    files = sorted(HERE.glob("*/*.pickle"))
    subprocess.run([sys.executable, "-c", script, *files], check=True, cwd=HERE.parents[1])


def modules_named_by(pickled):
    modules = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Reader(io.BytesIO(pickled)).load()
    return {module for module in modules if module.partition(".")[0] == "microbp"}


@pytest.fixture
def without_tblib(monkeypatch):
    """Once Dask's scheduler is imported, its tblib pickles every exception in a way of its own."""
    for cls, how in list(copyreg.dispatch_table.items()):
        is_ours = f"{cls.__module__}:{cls.__qualname__}" in _pickles.paths().values()
        if is_ours and how.__module__.startswith("tblib"):
            monkeypatch.setitem(copyreg.dispatch_table, cls, _pickles._reduce)


@pytest.mark.usefixtures("without_tblib")
def test_new_pickles_name_only_public_modules(new_pickles):
    x, net = bp.Value(0.5), bp.Network.random((1, 2, 1), seed=0)
    with pytest.raises(TypeError) as refusal:
        np.packbits(bp.Tensor([1.0]))
    more = {
        "adam": bp.optim.Adam([x]),
        "sparse": bp.jacobian(np.sin, sparse=True),
        "rows": bp.compile(np.sin, rows=0),
        "lessons": [bp.explain(x * 2), bp.explain(bp.backprop(net, [[1.0]], [1]))],
        "errors": [refusal.value, bp.follow.GradientWarning("doubt")],
        "released": [pickle.loads(path.read_bytes()) for path in HERE.glob("*/*.pickle")],
    }
    for name, pickled in (new_pickles | {k: pickle.dumps(v) for k, v in more.items()}).items():
        assert modules_named_by(pickled) <= PUBLIC, name


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_any_protocol_and_a_copy(protocol):
    run = bp.backprop(bp.Network([[[0.0, 1.0]]]), [[0.0]], [1])
    for again in pickle.loads(pickle.dumps(run, protocol)), copy.copy(run), copy.deepcopy(run):
        assert (type(again), type(again.z), again.cost) == (type(run), type(run.z), math.log(2))


def test_a_lesson_keeps_its_texts():
    lesson = bp.explain(bp.Value(0.5, label="x") * 2)
    again = pickle.loads(pickle.dumps(lesson))
    assert (again.html, again.latex, repr(again)) == (lesson.html, lesson.latex, repr(lesson))


@pytest.mark.usefixtures("without_tblib")
def test_the_table_of_homes_is_up_to_date():
    found = {name: _pickles.find(name) for name in _pickles.paths()}
    assert {name: f"{x.__module__}:{x.__qualname__}" for name, x in found.items()} == (
        _pickles.paths()
    )
    marked = {cls for cls, how in copyreg.dispatch_table.items() if how is _pickles._reduce}
    assert marked == set(found.values())
    assert len(found) == sum(len(names.split()) for names in _pickles.HOMES.values())


@pytest.mark.parametrize("former", _pickles.RELEASED)
def test_a_former_module_is_gone_and_still_answers(former):
    module = importlib.import_module(f"microbp.{former}")
    assert isinstance(module.__spec__.loader, _pickles.FormerModules)
    assert all(
        callable(vars(module)[x.partition("=")[0]]) for x in _pickles.RELEASED[former].split()
    )


def test_no_other_module_is_made_up():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("microbp.functions.einsum")


def test_diagnose_is_the_function_even_after_its_package_is_imported():
    script = "import microbp.diagnose, microbp as bp; print(type(bp.diagnose).__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "function\n"
