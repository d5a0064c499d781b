"""Sparse matrices that are assembled, indexed and stacked, as finite-element code does it."""

import copy

import numpy as np
import pytest

import microbp as bp
from tests.libraries.scipy.differences import check

pytest.importorskip("scipy")
from scipy import sparse
from scipy.sparse.linalg import bicgstab, cg, eigsh, expm, expm_multiply, spsolve

pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.sparse.SparseEfficiencyWarning", "ignore::PendingDeprecationWarning"
)
SPRING = np.array([[1.0, -1.0], [-1.0, 1.0]])
LOAD = np.array([0.0, 0.3, -0.2, 1.0])
POINT = [1.2, 0.4, 0.9]
WRITABLE = ["lil_matrix", "lil_array", "dok_matrix", "dok_array", "csr_matrix", "csc_array"]


def chain(p):
    """Three springs in a row, from triplets that meet on the diagonal."""
    ends = np.c_[np.arange(3), np.arange(1, 4)]
    rows, columns = np.repeat(ends, 2, 1).ravel(), np.tile(ends, 2).ravel()
    return sparse.coo_matrix((np.outer(p, SPRING).ravel(), (rows, columns))).tocsc()


@pytest.mark.parametrize("kind", WRITABLE)
def test_assembly_by_entries(kind):
    def displacements(p):
        K = getattr(sparse, kind)((4, 4))
        for e in range(3):
            for i, j in np.ndindex(2, 2):
                K[e + i, e + j] += p[e] * SPRING[i, j]
        K[0, :] = 0
        K[0, 0] = 1
        return spsolve(K.tocsr(), LOAD)

    check(displacements, POINT, step=1e-4)
    # Each spring stretches by the load beyond it, over its stiffness.
    tip = bp.grad(lambda p: displacements(p)[3])(np.array(POINT))
    np.testing.assert_allclose(tip, -np.array([1.1, 0.8, 1.0]) / np.square(POINT))


@pytest.mark.parametrize("kind", WRITABLE)
def test_assembly_by_blocks(kind):
    def stiffness(p):
        K = getattr(sparse, kind)((4, 4))
        for e in range(3):
            K[np.ix_([e, e + 1], [e, e + 1])] += p[e] ** 2 * SPRING
        K.setdiag(np.sin(p[1:]), 2)
        return K.toarray()

    check(stiffness, POINT)


def aliased(p):
    K = chain(p).tolil()
    same, other = K, K.copy()
    K *= p[0]
    K += sparse.eye(4)
    K[1, 2] = 5.0
    return same.toarray() * np.exp(other.toarray())


def rebound(p):
    K = chain(p)
    before = K
    K += sparse.eye(4)
    return before.toarray() * K.toarray()


FREE = np.arange(1, 4)
CASES = {
    "free rows and columns": lambda p: spsolve(chain(p)[FREE, :][:, FREE], LOAD[FREE]),
    "slices": lambda p: chain(p)[1:, :-1].toarray() * chain(p)[1, 1] + chain(p)[0, 3],
    "pairs": lambda p: np.asarray(chain(p)[FREE, FREE] * SPRING[[0, 1, 0]]),
    "todense": lambda p: np.asarray(chain(p).todense() ** 2 * chain(p).sum(1)),
    "blocks": lambda p: sparse.bmat([[chain(p), None], [sparse.eye(4), p[0] * chain(p)]]).toarray(),
    "stacks": lambda p: sparse.vstack([sparse.block_diag([SPRING * p[0]] * 2), chain(p)]) @ LOAD,
    "its kind": lambda p: p * sparse.issparse(chain(p)) * isinstance(chain(p), sparse.csc_matrix),
    "entry by entry": lambda p: (abs(chain(p) - 2 * sparse.eye(4)) + chain(p).power(3)).toarray(),
    "copied": lambda p: copy.deepcopy(chain(p)[1:, 1:]).trace(),
    "exponential": lambda p: expm_multiply(-chain(p), LOAD) + expm(chain(p)).toarray(),
    "aliased": aliased,
    "rebound": rebound,
}


@pytest.mark.parametrize("name", CASES)
def test_against_differences(name):
    check(CASES[name], POINT, step=1e-4)


@pytest.mark.parametrize("solver", [cg, bicgstab])
def test_an_iterative_solver(solver):
    def solution(p):
        return solver(chain(p) + sparse.eye(4), LOAD, rtol=1e-13)[0]

    check(solution, POINT, step=1e-4, second=False, compiles=False)


def test_a_matrix_made_before_the_call_keeps_plain_numbers():
    K = sparse.lil_array((2, 2))

    def f(x):
        K[0, 1] = x**2
        return (K @ np.array([1.0, 3.0]))[0]

    assert bp.grad(f)(2.0) == 12
    assert K.toarray().tolist() == [[0, 4], [0, 0]]
    assert bp.compile(bp.grad(f), backend="python")(3.0) == 18


def test_what_has_no_rule_is_refused_at_its_line():
    def truncated(x):
        K = sparse.lil_array((2, 2), dtype=int)
        K[0, 1] = x
        return K.sum()

    def as_a_dict(x):
        K = sparse.dok_array((2, 2))
        K[0, 1] = x
        return dict(K)[0, 1]

    with pytest.raises(TypeError, match=r"(?s)of int64 cannot hold.*K\[0, 1\] = x"):
        bp.grad(truncated)(1.5)
    with pytest.raises(TypeError, match=r"(?s)setting \.data.*line"):
        bp.grad(lambda p: setattr(chain(p), "data", np.ones(10)))(np.array(POINT))
    with pytest.raises(TypeError, match=r"(?s)comparisons.*line"):
        bp.grad(lambda p: p[0] * np.sum(chain(p) != 0))(np.array(POINT))
    with pytest.raises(TypeError, match=r"(?s)dict has no derivative rule.*dict\(K\)"):
        bp.grad(as_a_dict)(1.5)
    with pytest.raises(TypeError, match=r"(?s)eigsh, called at.*eigsh\(chain"):
        bp.grad(lambda p: eigsh(chain(p), 1)[0][0])(np.array(POINT))
