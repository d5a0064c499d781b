"""Each class is written whole, and no part of the package is wired to another by a side effect."""

import ast
from pathlib import Path

import pytest

import microbp as bp

PACKAGE = Path(bp.__file__).parent
TREES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def run_at_import(node):
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.Lambda):
            yield child
            yield from run_at_import(child)


def patches(tree):
    """The lines that set an attribute by a computed name at import, or one of a class anywhere."""
    for node in run_at_import(tree):
        match node:
            case ast.Call(ast.Name("setattr" | "install")) | ast.Call(ast.Attribute(_, "install")):
                yield node.lineno
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("setattr"), [ast.Name(name), *_]) if is_class(name):
                yield node.lineno
            case ast.Attribute(ast.Name(name), _, ast.Store()) if is_class(name):
                yield node.lineno


def is_class(name):
    return name.lstrip("_")[:1].isupper() and not name.isupper()


@pytest.mark.parametrize(
    "source",
    ["for n in a: setattr(b, n, 1)", "def f(): setattr(Node, n, 1)", "Op.x = 1", "m.install()"],
)
def test_a_patch_would_be_seen(source):
    assert set(patches(ast.parse(source))) == {1}


def test_no_class_is_assembled_from_afar():
    assert [f"{path}:{line}" for path, tree in TREES.items() for line in patches(tree)] == []


def test_only_the_watcher_of_a_learners_script_reads_the_variables_of_a_frame():
    readers = {
        path.partition("/")[0]
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr == "f_locals"
    }
    assert readers == {"diagnose"}
