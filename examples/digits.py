"""Handwritten digits: check the gradient, train a 64-25-10 network, and test it on unseen rows.

The 8×8 images are E. Alpaydin and C. Kaynak's, from the UCI repository. Needs scikit-learn, which
ships them.
"""

import numpy as np
from sklearn.datasets import load_digits

import microbp as bp

images, labels = load_digits(return_X_y=True)
X = images / 16
test, train = np.split(np.random.default_rng(0).permutation(len(X)), [450])

net = bp.Network.random((64, 25, 10), seed=0, activation="tanh", output="softmax")
report = bp.check(net, X[train], labels[train], ridge=0.5)
print(report)
report.assert_ok()

result = bp.fit(net, X[train], labels[train], ridge=0.5, batch_size=64, steps=2000)
accuracy = np.mean(result.network.predict(X[test]).argmax(axis=1) == labels[test])
print(f"\n{result}\naccuracy on {len(test)} held-out images: {accuracy:.1%}")
assert accuracy >= 0.95, "the network should get at least 95% right"
