"""Central differences of the plain function, and modules made from text."""

import importlib.util

import numpy as np


def differences(f, x, step=1e-6):
    """The Jacobian, with the result's axes first."""
    columns = [np.subtract(f(x + move), f(x - move)) / (2 * step) for move in step * np.eye(len(x))]
    return np.stack(columns, -1)


def imported(folder, source, name="program"):
    path = folder / f"{name}.py"
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
