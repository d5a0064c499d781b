import numpy as np

rng = np.random.default_rng()


class Dense:
    def __init__(self, n_in, n_out):
        self.weights = 0.5 * rng.standard_normal((n_in, n_out))
        self.biases = np.zeros((1, n_out))

    def forward(self, inputs):
        self.inputs = inputs
        self.output = np.dot(inputs, self.weights) + self.biases

    def backward(self, dvalues):
        self.dweights = np.dot(self.inputs.T, dvalues)
        self.dbiases = np.sum(dvalues, axis=0, keepdims=True)
        self.dinputs = np.dot(dvalues, self.weights.T)


class Relu:
    def forward(self, inputs):
        self.inputs = inputs
        self.output = np.maximum(0, inputs)

    def backward(self, dvalues):
        self.dinputs = dvalues.copy()
        self.dinputs[self.inputs <= 0] = 0


class SoftmaxLoss:
    def forward(self, inputs, y):
        e = np.exp(inputs - np.max(inputs, axis=1, keepdims=True))
        self.output = e / np.sum(e, axis=1, keepdims=True)
        clipped = np.clip(self.output, 1e-7, 1 - 1e-7)
        return np.mean(-np.log(clipped[range(len(y)), y]))

    def backward(self, y):
        self.dinputs = self.output.copy()
        self.dinputs[range(len(y)), y] -= 1
        self.dinputs = self.dinputs / len(y)


class Adam:
    def __init__(self, rate=0.02, decay=1e-3):
        self.rate, self.decay, self.t = rate, decay, 0
        self.memory = {}

    def change(self, key, g):
        m, v = self.memory.get(key, (np.zeros_like(g), np.zeros_like(g)))
        m = 0.9 * m + 0.1 * g
        v = 0.999 * v + 0.001 * g**2
        self.memory[key] = m, v
        now = self.rate / (1 + self.decay * self.t)
        return -now * (m / (1 - 0.9**self.t)) / (np.sqrt(v / (1 - 0.999**self.t)) + 1e-7)

    def update(self, layer):
        layer.weights += self.change((id(layer), "w"), layer.dweights)
        layer.biases += self.change((id(layer), "b"), layer.dbiases)


X = rng.normal(size=(20, 2))
y = (X[:, 0] > 0).astype(int) + (X[:, 1] > 0)
dense1, relu, dense2, top = Dense(2, 6), Relu(), Dense(6, 3), SoftmaxLoss()
optimizer = Adam()
for epoch in range(500):
    dense1.forward(X)
    relu.forward(dense1.output)
    dense2.forward(relu.output)
    loss = top.forward(dense2.output, y)
    accuracy = np.mean(np.argmax(top.output, axis=1) == y)
    if not epoch % 100:
        print(f"epoch {epoch}, accuracy {accuracy:.3f}, loss {loss:.3f}")
    top.backward(y)
    dense2.backward(top.dinputs)
    relu.backward(dense2.dinputs)
    dense1.backward(relu.dinputs)
    optimizer.t += 1
    optimizer.update(dense1)
    optimizer.update(dense2)
