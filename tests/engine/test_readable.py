"""The engine stays small, and is all that the gradient of a single number runs."""

import re
import shutil
import subprocess
import sys
from inspect import isfunction
from pathlib import Path

import microbp as bp
from microbp.arrays.methods import ArrayLike
from microbp.arrays.tensor import NodeMethods
from microbp.engine import extensions
from microbp.engine.node import Node
from microbp.engine.value import Arithmetic

ENGINE = Path(bp.engine.__file__).parent


def test_it_can_be_read_in_one_sitting():
    assert sum(len(path.read_text("utf-8").splitlines()) for path in ENGINE.glob("*.py")) < 560


def test_alone_it_runs_its_own_docstring(tmp_path):
    shutil.copytree(ENGINE, tmp_path / "microbp" / "engine")
    (tmp_path / "microbp" / "__init__.py").touch()
    script = """if True:
        import doctest, microbp, microbp.engine
        from microbp.engine import Value
        example = doctest.DocTestParser().get_doctest(Value.__doc__, {"Value": Value}, "", "", 0)
        print(*doctest.DocTestRunner().run(example), microbp.__path__[0])

        x, y = Value(0), Value(2)
        loss = (-x / y + y**3).tanh().log() - abs(x).relu() if x == 0 and y else None
        loss.backward()
        y.data -= 0.1 * y.grad
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.strip() == f"0 5 {tmp_path / 'microbp'}"


def test_the_declared_route_brings_every_method_of_an_array():
    lent = {*vars(ArrayLike), *vars(NodeMethods)}
    own = {name for base in (bp.Value, Node, Arithmetic) for name in vars(base)}
    borrowed = {*vars(extensions.ArrayMethods), *vars(extensions.NodeMethods)}
    missing = lent - own - borrowed
    assert not [x for x in missing if x[:2] != "__" or isfunction(getattr(NodeMethods, x))]
    assert all(getattr(bp.Value, name) is not None for name in borrowed - {"__doc__"})


def test_the_sigmoid_example_stays_in_it_but_for_the_public_function():
    outside = set()

    def note(frame, event, _):
        path = Path(frame.f_code.co_filename)
        if event == "call" and ENGINE.parent in path.parents and path.parent != ENGINE:
            outside.add(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        x = bp.Value(0.5)
        bp.sigmoid(3 * x + 1).backward()
    finally:
        sys.setprofile(None)
    assert outside == {"sigmoid", "operand"}


def test_the_manual_quotes_the_real_code():
    page = (Path(__file__).parents[2] / "docs" / "engine.md").read_text("utf-8")
    quoted = "".join(re.findall(r"```py\n(.*?)```", page, re.DOTALL)).splitlines()
    source = "".join(path.read_text("utf-8") for path in ENGINE.glob("*.py")).splitlines()
    assert quoted
    assert set(map(str.strip, quoted)) <= set(map(str.strip, source))
