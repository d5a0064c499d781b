import math
import random


def matrix(rows, columns, fill=0.0):
    return [[fill] * columns for _ in range(rows)]


def slope(y):
    return 1.0 - y**2


class Net:
    def __init__(self, ni, nh, no):
        self.ni, self.nh, self.no = ni + 1, nh, no
        self.ai, self.ah, self.ao = [1.0] * self.ni, [1.0] * nh, [1.0] * no
        self.wi, self.wo = matrix(self.ni, nh), matrix(nh, no)
        for table in (self.wi, self.wo):
            for row in table:
                for j in range(len(row)):
                    row[j] = random.uniform(-1, 1)
        self.ci, self.co = matrix(self.ni, nh), matrix(nh, no)

    def run(self, inputs):
        self.ai[:-1] = inputs
        for j in range(self.nh):
            self.ah[j] = math.tanh(sum(self.ai[i] * self.wi[i][j] for i in range(self.ni)))
        for k in range(self.no):
            self.ao[k] = math.tanh(sum(self.ah[j] * self.wo[j][k] for j in range(self.nh)))

    def learn(self, targets, N, M):
        top = [slope(self.ao[k]) * (targets[k] - self.ao[k]) for k in range(self.no)]
        below = [0.0] * self.nh
        for j in range(self.nh):
            error = 0.0
            for k in range(self.no):
                error = error + top[k] * self.wo[j][k]
            below[j] = slope(self.ah[j]) * error
        for j in range(self.nh):
            for k in range(self.no):
                change = top[k] * self.ah[j]
                self.wo[j][k] = self.wo[j][k] + N * change + M * self.co[j][k]
                self.co[j][k] = change
        for i in range(self.ni):
            for j in range(self.nh):
                change = below[j] * self.ai[i]
                self.wi[i][j] = self.wi[i][j] + N * change + M * self.ci[i][j]
                self.ci[i][j] = change
        return sum(0.5 * (t - a) ** 2 for t, a in zip(targets, self.ao))


net = Net(2, 3, 1)
for epoch in range(500):
    error = 0.0
    for inputs, targets in [([0, 0], [0]), ([0, 1], [1]), ([1, 0], [1]), ([1, 1], [0])]:
        net.run(inputs)
        error += net.learn(targets, 0.5, 0.1)
    if epoch % 100 == 0:
        print("error %-.5f" % error)
