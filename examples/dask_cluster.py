"""Logistic regression on 10 million rows that never leave their workers. Needs the extra `dask`.

The cluster here is two processes on this computer. For a real one, give `Client` its address.
"""

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import microbp as bp

ROWS, CHUNK = 10_000_000, 500_000
TRUE_THETA = np.array([0.5, 1.0, -2.0, 0.25])


def example_loss(theta, x, y):
    z = theta[0] + x @ theta[1:]
    return bp.softplus(z) - y * z


def main():
    rng = da.random.default_rng(0)
    X = rng.standard_normal((ROWS, 3), chunks=(CHUNK, 3))
    chance = 1 / (1 + da.exp(-TRUE_THETA[0] - (X * TRUE_THETA[1:]).sum(axis=1)))
    X, Y = X.persist(), (rng.random(ROWS, chunks=CHUNK) < chance).persist()
    wait([X, Y])

    # `fit` takes the Dask arrays as they are.
    start = bp.Network([np.zeros((1, 4))])
    result = bp.fit(start, X, Y, optimizer="sgd", learning_rate=6, momentum=0.3, steps=25)
    theta = result.network.thetas[0][0]
    print(f"{result}\nfitted {theta.round(3)}\ntrue   {TRUE_THETA}")
    assert np.allclose(theta, TRUE_THETA, atol=0.01), "the fit has missed the true weights"

    # So does any function compiled with `rows`. At the fit, the gradient is close to 0.
    mean_gradient = bp.compile(bp.grad(example_loss), rows=(1, 2), reduce="mean")
    gradient = mean_gradient(theta, X, Y)
    print(f"gradient there: {gradient}")
    assert np.abs(gradient).max() < 1e-4, "the fit has not converged"


if __name__ == "__main__":
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        main()
