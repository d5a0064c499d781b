"""Arrays and lists as a loop's state: written by index, by slice and through views."""

import math
from collections import deque

import numpy as np
import pytest

N = 400
DATA = np.cos(np.arange(float(N)) ** 2)


def diffused(u, new, rate):
    for i in range(1, len(u) - 1):
        new[i] = u[i] + rate * (u[i + 1] - 2 * u[i] + u[i - 1])


def swapped_buffers(p):
    u, new = DATA[:20] * p[0], np.zeros(20)
    for _ in range(51):
        diffused(u, new, 0.3 + 0.1 * p[1])
        u, new = new, u
    return u @ u + new[3]


def one_buffer_by_mistake(p):
    """From the second round on, both names are the same array."""
    u, new = DATA[:20] * p[0], np.zeros(20)
    for _ in range(50):
        diffused(u, new, 0.3 + 0.1 * p[1])
        u = new
    return u @ u


def slices(p):
    u = np.outer(DATA[:8], DATA[:9])
    inner = u[1:-1, 1:-1]
    for t in range(N):
        inner += 0.1 * (u[2:, 1:-1] + u[1:-1, :-2] - 2 * inner) * (1 + p[0] / 2)
        u[0] = p[1] * DATA[t]
        u[:, -1] *= 0.99
    return np.sum(u**2)


def views_at_the_counter(p):
    path = np.zeros((N, 2))
    path[0] = p[:2]
    for t in range(1, N):
        row, before = path[t], path[t - 1]
        row[0] = before[1] * p[2]
        path[t][1] = math.sin(row[0] + DATA[t])
        path[t] += 0.1 * row
        before[0] *= 2
    return np.mean(path**2)


def stored_trajectory(p):
    path = np.empty((N, 2))
    path[0] = 1.0
    x = path[0]
    for t in range(1, N):
        path[t - 1] = x
        x = np.tanh(x[::-1] * p[:2] + DATA[t])
    return np.sum(path[:-1]) + x[0]


def moving_window(p):
    total = 0.0
    for t in range(3, N - 1):
        total += max(DATA[t - 3 : t + 1] @ p, 0.0)
    return total


def index_arrays(p):
    a, picks = np.zeros(6), np.array([[0, 2, 2], [5, 1, 0]])
    for t in range(N):
        a[picks[t % 2]] = np.tanh(a[picks[1 - t % 2]] * p[:3] + DATA[t])
    return a.sum()


def counts_and_flags(p):
    counts, seen, total = np.zeros(5, int), np.zeros(5, bool), 0.0
    for d in DATA:
        k = int((math.tanh(d + p[0]) + 1) * 2.5)
        counts[k] += 1
        if not seen[k]:
            seen[k] = True
            total += d * p[1]
    return total + counts @ np.arange(5) * p[2] + seen.sum()


def masks(p):
    v, total = DATA[:9] * p[0], 0.0
    for d in DATA:
        v += 0.052 * (2 + p[1] + d)
        fired = v > 1
        total += np.sum(v[fired] ** 2) + len(v[~fired]) * p[2]
        v[fired] -= 1 + 0.1 * v[fired]
        v[v < -0.5] = -0.5
    return total / N


def triangular_solve(p):
    L, x = np.add.outer(DATA[:40], DATA[40:80]) * p[0] / 9, np.zeros(40)
    for i in range(40):
        for _ in range(9):
            x[i] = DATA[i] * p[1] - L[i, :i] @ x[:i] + np.sum(x[i + 1 :])
            x[i + 1 :] -= 0.01 * L[i + 1 :, i] * x[i]
    return x @ x


def running_mean(p):
    xs, total = DATA * p[0], 0.0
    for t in range(1, N):
        recent = xs[max(0, t - 5) : t]
        total += abs(np.mean(recent) - p[1]) + recent.max() + np.exp(recent).sum()
    return total / N


def growing_list(p):
    xs, pairs = [0, 1], []
    for t in range(N):
        xs.append(math.tanh(p[0] * xs[-1] + p[1] * xs[t] + DATA[t]))
        pairs += [(t, xs[-1])]
    return np.mean(np.array(xs) ** 2) + sum(xs) + np.array(pairs)[7:, 1].sum() + len(xs) * p[2]


def list_of_arrays(p):
    y, path = p[:2] * 1, []
    for d in DATA:
        y = np.tanh(y[::-1] * p[2:] + d)
        path.append(y)
    return np.sum(np.array(path)[:, 0]) + np.stack(path[5:9]).sum() + path[-2][1]


def spike_times(p):
    v, spikes = 0.0, []
    for t in range(3 * N):
        before, v = v, v + 0.01 * (2 + p[0] - v)
        if v > 1:
            spikes.append(t + (1 - before) / (v - before))
            v = 0.1 * p[1]
    if len(spikes) < 2:
        return p[2]
    gaps = np.diff(spikes)
    return gaps.mean() + np.std(np.array(spikes)[1:]) + max(spikes) / len(spikes) + spikes[0]


def steps_that_adapt(p):
    t, y, ts, ys = 0.0, 1.0, [0.0], [1.0]
    while t < 3:
        h = 0.01 + 0.02 * y * y
        t, y = t + h, y - h * y * (1.5 + p[0])
        ts.append(t)
        ys.append(y)
    return np.sum(np.interp(np.array([0.5, 1.5, 9.0]), ts, ys)) + np.trapezoid(ys, ts)


def list_by_index(p):
    u = [0.0] * 40
    u[20] = p[0]
    for _ in range(30):
        new = u[:]
        for i in range(1, 39):
            new[i] = u[i] + (0.3 + 0.1 * p[1]) * (u[i + 1] - 2 * u[i] + u[i - 1])
        u = new
    return sum(x * x for x in u)


def table_of_lists(p):
    D = [[float(i + j) for j in range(40)] for i in range(9)]
    for i in range(1, 9):
        row = D[i]
        for j in range(1, 40):
            row[j] = abs(DATA[i] * p[0] - DATA[j] * p[1]) + min(D[i - 1][j], D[i][j - 1])
    return D[-1][-1]


def delay_lines(p):
    line, queue, x = [0.0] * 5, deque([0.0] * 3, maxlen=3), 0.1
    for d in np.tile(DATA, 3):
        x = math.tanh(p[0] * line.pop(0) + p[1] * queue[0] + d)
        line.append(x)
        queue.append(x)
    return x


def pivoted(p):
    A = DATA[:64].reshape(8, 8) + p[0] * np.eye(8)
    for k in range(8):
        pivot = k + np.argmax(np.abs(A[k:, k]))
        if pivot != k:
            A[[k, pivot]] = A[[pivot, k]]
        for i in range(k + 1, 8):
            A[i, k:] -= A[i, k] / A[k, k] * A[k, k:]
    return np.sum(np.abs(np.diag(A)))


def lists_in_a_dict(p):
    found, x = {"x": [], "y": []}, 0.5
    for d in DATA:
        x = max(x * p[0] + d, 0)
        found["x"].append(x)
        found["y"].append(x * x)
    return np.array(list(found.values())).mean()


STATES = [pivoted, lists_in_a_dict]
STATES += [swapped_buffers, one_buffer_by_mistake, slices, views_at_the_counter, stored_trajectory]
STATES += [moving_window, index_arrays, counts_and_flags, masks, triangular_solve, running_mean]
STATES += [growing_list, list_of_arrays, spike_times, steps_that_adapt, list_by_index]
STATES += [delay_lines]


@pytest.mark.parametrize("f", STATES)
def test_the_state_is_carried_by_one_program(compiling, f):
    compiling.once(f)


def alias_from_before(p):
    y = first = p[:2] * 1
    for d in np.tile(DATA, 3):
        y[0] += 0.1
        y = np.tanh(y * p[2] + d)
    return y.sum() + first[0]


def alias_chosen_by_a_branch(p):
    a, b = p[:2] * 1, p[2:] * 1
    for d in DATA:
        chosen = a if d > p[0] else b
        chosen[0] = math.tanh(chosen[1] + d)
    return a[0] + 2 * b[0]


def alias_in_a_list(p):
    y, path = p[:2] * 1, []
    for d in np.tile(DATA, 3):
        y += 0.01 * np.sin(y + d)
        path.append(y)
    return np.sum(path)


def alias_after_no_round(p):
    y = first = p[:2] * 1
    while y[0] > 0.1:
        y = y / 2
    y[1] = 5.0
    return first[1] * p[2]


def alias_of_objects(p):
    left, right = {"x": p[0]}, {"x": p[1]}
    for d in DATA[:50]:
        side = left if d > p[2] else right
        side["x"] = side["x"] * 0.9 + d
    return left["x"] - right["x"]


def slice_past_the_end(p):
    total = 0.0
    for t in range(N):
        total += max(np.sum(DATA[t : t + 3]) * p[0], p[1])
    return total


def attribute_made_late(p):
    class Filter:
        pass

    state = Filter()
    for d in np.tile(DATA, 3):
        state.mean = 0.9 * state.mean + d * p[0] if hasattr(state, "mean") else p[1]
    return state.mean


def list_grows_as_it_is_read(p):
    xs = [p[0], p[1], p[2], p[3], 0.9]
    for x in xs:
        if abs(x) > 0.2:
            xs.append(x / 2)
    return sum(xs)


def shrinking_array(p):
    x = p[0] * DATA[:12]
    while len(x) > 1 and x[0] < 2:
        x = x[1:] + x[:-1] * p[1]
    return x.sum()


def identity_of_items(p):
    items, total = [{"x": d} for d in DATA[:200]], 0.0
    for item in items:
        total += p[0] if item is items[7] else item["x"] * p[1]
    return total


TRAPS = [identity_of_items]
TRAPS += [alias_from_before, alias_chosen_by_a_branch, alias_in_a_list, alias_after_no_round]
TRAPS += [alias_of_objects, slice_past_the_end, attribute_made_late, list_grows_as_it_is_read]


@pytest.mark.parametrize("f", [*TRAPS, shrinking_array, table_of_lists])
def test_what_a_program_cannot_hold_is_still_right(compiling, f):
    compiling.right(f)


def test_a_list_may_outgrow_the_room_set_aside_for_it(compiling):
    def f(x):
        xs = []
        while x > 0:
            x -= 1
            xs.append(x)
        return np.sum(xs)

    fast = compiling(f)
    assert [fast(n) for n in (10.0, 20_000.0, 30_000.0)] == [45, 199_990_000, 449_985_000]
    assert len(compiling.programs) == 2


def test_a_grown_list_is_returned_as_a_list(compiling):
    def f(x):
        xs = []
        for _ in range(6):
            while x > 1:
                x /= 2
            xs.append(x := x * 3)
        return {"xs": xs}

    assert compiling(f)(5.0) == f(5.0)


def test_what_has_a_computed_length_is_returned_by_one_program(compiling):
    def f(x):
        xs, notes = [], []
        while x > 0.1:
            x /= 2
            xs.append(x)
            notes.append({"round": len(xs), "pair": (np.array([x, -x]), x > 1)})
        return xs, notes, 2 * np.array(xs)[1:]

    fast = compiling(f)
    for x in 5.0, 0.0, 90.0:
        np.testing.assert_equal(fast(x), f(x))
    assert [type(x) for x in fast(1.0)[1][0].values()] == [int, tuple]
    compiling.assert_built_once()
