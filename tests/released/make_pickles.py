"""Write sample pickles into the folder given. Run it with the release that they are to be of.

`first_release/` was written at commit 426e354, and `second_release/` at 773460d.
"""

import math
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import microbp as bp


def things():
    x = bp.Value(0.5, label="x")
    y = 3 * x * x
    y.backward()
    W = bp.Tensor([[1.0, 2.0], [3.0, 4.0]], label="W")
    (W * W).sum().backward()
    model = bp.nn.MLP(2, [2, 1])
    for k, parameter in enumerate(model.parameters()):
        parameter.data = (k - 2) / 4
    leaf = bp.Tensor([1.0, -1.0])
    optimizer = bp.optim.SGD([leaf], 0.25, momentum=0.5)
    leaf.grad = np.ones(2)
    optimizer.step()
    net = bp.Network([[[0.0, 1.0], [0.5, -1.0]], [[0.25, 2.0, -1.0]]], "tanh", "linear")
    problem = net, [[0.5]], [1.0]
    return {
        "nodes": [x, y, W, bp.Tensor([1.0], requires_grad=False)],
        "model": model,
        "optimizer": (leaf, optimizer),
        "network": net,
        "run": bp.backprop(*problem, loss="squared"),
        "fit": bp.fit(*problem, loss="squared", steps=2),
        "transforms": [t(np.sin) for t in (bp.grad, bp.value_and_grad, bp.hessian, bp.hvp)],
        "compiled": bp.compile(bp.grad(np.sin), backend="python"),
        "primitive": bp.primitive("grown", math.exp, max),  # max(h, x) is h, since eˣ > x
        "functions": [bp.sigmoid, bp.sum, bp.matmul, bp.stack, bp.grad, bp.check, bp.diagnose],
        "reports": [bp.check(*problem, loss="squared"), bp.gradcheck(np.sin, 1.0)],
        "nan": bp.find_nan(bp.Value(0.0, label="zero").log()),
        "mismatch": bp.check(*problem, loss="squared", gradients=net.thetas),
        "pictures": [bp.draw(y), bp.draw_network(bp.backprop(*problem, loss="squared"))],
        "public": {name: getattr(bp, name) for name in bp.__all__},
        "methods": [bp.Value.tanh, x.relu],
    }


def later_things():
    """What the first release did not have, or could not pickle."""
    A = bp.Tensor(np.diag([1.0, 2.0]))
    homework = Path(__file__).parents[2] / "examples" / "homework.py"
    script = Path(tempfile.mkdtemp(), "homework.py")
    script.write_bytes(homework.read_bytes())
    return {
        "activation": bp.nn.Neuron(1, activation=bp.tanh),
        "array_primitive": bp.array_primitive("total", np.sum, spread),
        "complex": bp.Tensor([1.0]) * 2j,
        "factors": [f(A) for f in (np.linalg.eigh, np.linalg.qr, np.linalg.svd, np.linalg.slogdet)],
        "diagnosis": bp.diagnose(unchanged),
        "script": bp.diagnose(script),
    }


def spread(adjoint, h, x):
    return np.full(x.shape, adjoint)


def unchanged(thetas, X, Y, ridge):
    return thetas


if __name__ == "__main__":
    from tests.released.make_pickles import later_things, things  # under a name that lasts

    for name, thing in (things() | (later_things() if hasattr(bp, "scan") else {})).items():
        Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(thing))
