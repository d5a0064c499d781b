"""What is promised for good: the public names and signatures, and a light import."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import microbp as bp

PINNED = Path(__file__).with_name("public_names.txt")
HOMEWORK = Path(__file__).parents[1] / "examples" / "homework.py"


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def members(name, thing):
    for member in dir(thing):
        if not member.startswith("_"):
            method = getattr(type(thing), member, None)
            is_method = inspect.isfunction(method) or inspect.ismethod(method)
            yield f"{name}.{member}{signature(getattr(thing, member)) if is_method else ''}"


def surface():
    for module in (bp, bp.nn, bp.optim):
        for name in module.__all__:
            yield f"{module.__name__}.{name}{signature(getattr(module, name))}"
    x, net = bp.Value(0.0), bp.Network.random((1, 2, 1), seed=0)
    problem = net, [[1.0]], [1]
    run = bp.backprop(*problem)
    things = [x, bp.Tensor([1.0]), net, run, bp.fit(*problem, steps=1), bp.compile(abs)]
    things += [bp.check(*problem), bp.gradcheck(bp.exp, 1.0), bp.find_nan(x.log())]
    things += [bp.diagnose(lambda thetas, X, Y, ridge: thetas), bp.diagnose(HOMEWORK)]
    things += [bp.draw(x), bp.draw_network(run), bp.explain(run)]
    things += [bp.nn.Neuron(1), bp.nn.Layer(1, 1), bp.nn.MLP(1, [1])]
    things += [bp.optim.SGD([x], 0.1), bp.optim.Adam([x])]
    for thing in things:
        yield from members(type(thing).__name__, thing)


def test_the_public_names_and_signatures_are_pinned():
    assert sorted(surface()) == PINNED.read_text(encoding="utf-8").splitlines()


def test_importing_loads_nothing_heavy():
    script = "import sys, microbp; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "microbp.engine" in loaded
    assert not {"llvmlite", "dask", "graphviz", "tqdm", "scipy", "microbp.compiler"} & set(loaded)


def test_a_function_that_names_the_package_can_be_shipped_by_value():
    cloudpickle = pytest.importorskip("cloudpickle")
    shipped = cloudpickle.loads(cloudpickle.dumps(bp.grad(lambda x: bp.sigmoid(x))))
    assert shipped(0.0) == 0.25
