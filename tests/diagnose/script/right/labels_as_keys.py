import math

rows = [[0.5, 1.5, 3.0], [1.5, 0.2, 7.0], [0.1, 1.1, 3.0], [1.9, 0.4, 7.0]]
assert len(set(row[-1] for row in rows)) == len({row[-1] for row in rows}) == 2
numbers = {}
for row in rows:
    if row[-1] not in numbers:
        numbers[row[-1]] = len(numbers)
weights = [0.1, -0.2]
for epoch in range(50):
    for row in rows:
        p = 1 / (1 + math.exp(-(weights[0] * row[0] + weights[1] * row[1])))
        miss = p - [0, 1][numbers[row[-1]]]
        for k in range(2):
            weights[k] -= 0.1 * miss * row[k]
