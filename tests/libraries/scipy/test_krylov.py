"""Iterative linear solvers have the derivatives of the exact solution, as a direct one has."""

import numpy as np
import pytest

import microbp as bp
from tests.libraries.scipy.differences import assert_close, differences, mixed

pytest.importorskip("scipy")
from scipy import sparse
from scipy.sparse import linalg

N = 8
STEPS = sparse.csr_array(np.eye(N + 1, N) - np.eye(N + 1, N, k=-1))
SQUARE = ["bicg", "bicgstab", "cg", "cgs", "gcrotmk", "gmres", "lgmres", "minres", "qmr", "tfqmr"]
UNIFORM = np.ones(N + 1)  # where the iterations end long before their derivatives have settled


def rod(k, drift=0.0):
    return (STEPS.T @ sparse.diags(k) @ STEPS + drift * k[0] * sparse.eye(N, k=1)).tocsr()


def load(k):
    return np.ones(N) * k[1]


def agree(found, exact, x=UNIFORM, compiles=True):
    found, exact = mixed(found), mixed(exact)
    slopes = differences(exact, x, 1e-3)
    value, gradient = bp.value_and_grad(found)(x)
    assert_close(value, found(x), 1e-9)
    assert_close(gradient, slopes, 1e-6)
    if compiles:
        assert_close(bp.compile(bp.grad(found), backend="python")(x), slopes, 1e-6)


@pytest.mark.filterwarnings("error:.*uncompiled")
@pytest.mark.parametrize("name", SQUARE)
def test_each_solver(name):
    drift = 0.0 if name in ("cg", "minres") else 0.2
    agree(
        lambda k: getattr(linalg, name)(rod(k, drift), load(k), rtol=1e-11)[0],
        lambda k: np.linalg.solve(rod(k, drift).toarray(), load(k)),
    )


def exact(k):
    return np.linalg.solve(rod(k).toarray(), load(k))


def operator(k):
    def matvec(u):
        return -np.diff(k * np.diff(np.concatenate([[0], np.ravel(u), [0]])))

    return linalg.LinearOperator((N, N), matvec, matvec)


class Rod(linalg.LinearOperator):
    def __init__(self, k):
        super().__init__(float, (N, N))
        self.k = k

    def _matvec(self, u):
        return STEPS.T @ (self.k * (STEPS @ np.ravel(u)))


def incomplete(k):
    return linalg.LinearOperator((N, N), linalg.spilu(rod(k).tocsc()).solve)


FORMS = {
    "dense": lambda k: {"A": rod(k).toarray()},
    "operator": lambda k: {"A": operator(k)},
    "subclass": lambda k: {"A": Rod(k)},
    "sum of operators": lambda k: {
        "A": 0.25 * operator(k) + linalg.aslinearoperator(rod(k)) * 0.75
    },
    "started at the answer": lambda k: {"x0": exact(UNIFORM)},
    "tracked start": lambda k: {"x0": k[1:]},
    "Jacobi": lambda k: {"M": sparse.diags(1 / rod(k).diagonal())},
    "operator as M": lambda k: {"M": linalg.LinearOperator((N, N), lambda r: r / k[1:])},
    "incomplete LU": lambda k: {"M": incomplete(k)},
    "column": lambda k: {"b": load(k)[:, None]},
    "callback": lambda k: {"callback": lambda x: None},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["cg", "gmres"])
def test_each_form_of_a_system(name, form):
    def solve(k):
        given = {"A": rod(k), "b": load(k), "rtol": 1e-11} | FORMS[form](k)
        return getattr(linalg, name)(**given)[0]

    agree(solve, exact, compiles=name == "cg")


def test_a_loose_tolerance_is_not_refused():
    k = np.linspace(1, 2, N + 1)
    found = bp.grad(lambda k: linalg.cg(rod(k), load(k), rtol=0.02)[0].sum())(k)
    assert_close(found, differences(lambda k: exact(k).sum(), k, 1e-3), 0.02)


def test_a_few_iterations_are_differentiated_as_they_are():
    def smoothed(k):
        return linalg.cg(rod(k), load(k), maxiter=2)[0]

    agree(smoothed, smoothed, np.linspace(1, 2, N + 1), compiles=False)


def test_a_shift_and_a_complex_system():
    agree(
        lambda k: linalg.minres(rod(k), load(k), shift=-k[2], rtol=1e-12)[0],
        lambda k: np.linalg.solve(rod(k).toarray() + k[2] * np.eye(N), load(k)),
    )
    agree(
        lambda k: linalg.gmres(rod(k) + 1j * sparse.eye(N), load(k), rtol=1e-12)[0].imag,
        lambda k: np.linalg.solve(rod(k).toarray() + 1j * np.eye(N), load(k)).imag,
        compiles=False,
    )


def test_curvature():
    found = bp.hessian(mixed(lambda k: linalg.cg(rod(k), load(k), rtol=1e-12)[0]))(UNIFORM)
    assert_close(found, differences(bp.grad(mixed(exact)), UNIFORM, 1e-3), 1e-6)


@pytest.mark.parametrize("name", ["lsqr", "lsmr"])
@pytest.mark.parametrize(("is_wide", "damp"), [(False, 0), (True, 0), (False, 0.5)])
def test_least_squares(name, is_wide, damp):
    def system(k):
        A = sparse.diags(k) @ STEPS
        return (A.T, load(k)) if is_wide else (A, k**2)

    def by_numpy(k):
        A, b = system(k)
        whole = np.vstack([A.toarray(), damp * k[0] * np.eye(A.shape[1])])
        return np.linalg.pinv(whole)[:, : len(b)] @ b

    def solve(k):
        return getattr(linalg, name)(*system(k), damp and damp * k[0], 1e-13, 1e-13)[0]

    agree(solve, by_numpy, np.linspace(1, 1.5, N + 1))
