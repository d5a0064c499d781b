"""A small script, right or with one slip, for the tests of all that is round the judge."""

import json

RIGHT = """\
import numpy as np

X = np.array([[0.0, 0.5], [1.0, 0.2], [0.3, 1.0], [0.9, 0.8]])
y = np.array([[0.0], [1.0], [1.0], [0.0]])
np.random.seed(1)
W1, W2 = np.random.randn(2, 3), np.random.randn(3, 1)
for step in range(1000):
    hidden = np.tanh(X @ W1)
    out = hidden @ W2
    loss = np.sum((out - y) ** 2) / 2
    d_out = out - y
    d_hidden = (d_out @ W2.T) * (1 - hidden**2)
    W2 -= 0.05 * hidden.T @ d_out
    W1 -= 0.05 * X.T @ d_hidden
"""
WRONG = RIGHT.replace("(1 - hidden**2)", "hidden * (1 - hidden)")
WRONG_LINE = 12


def notebook(*cells):
    """Each is the source of a code cell. A cell of Markdown comes first."""
    listed = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps(
        {"nbformat": 4, "cells": [{"cell_type": "markdown", "source": "# A"}, *listed]}
    )


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
