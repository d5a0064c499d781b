"""Simulations as scientists write them: loops, with branches that depend on the numbers.

SIMULATIONS[name](scale=1) returns (f, args, jax_f). Derivatives are with respect to args[0], which
moves by a few percent at every call, as under an optimiser. `scale` multiplies the work. `jax_f` is
the same model rewritten for JAX, or None. `f.flat`, where present, is the form that numba can take.
numba's time for the value alone is the floor. JAX is imported only by its forms, so that the long
runs' memory does not count it.
"""

import math
from functools import partial

import numpy as np

rng = partial(np.random.default_rng, 31337)


def catchment(scale=1):
    """Ten years of daily runoff from snow, soil and two reservoirs."""
    r, days = rng(), 3650 * scale
    rain = r.gamma(0.4, 8, days)
    air = 8 + 12 * np.sin(np.arange(days) * 2 * np.pi / 365) + 3 * r.normal(size=days)

    def f(p, rain, air, gauged):
        frost, thaw, capacity, shape, quick, slow, spill, seep = p
        snow, soil, upper, lower = 0.0, 50.0, 0.0, 0.0
        flow = np.zeros(len(rain))
        for t in range(len(rain)):
            if air[t] < frost:
                snow += rain[t]
                water = 0.0
            else:
                melt = min(thaw * (air[t] - frost), snow)
                snow -= melt
                water = rain[t] + melt
            recharge = water * (soil / capacity) ** shape
            soil += water - recharge
            if soil > capacity:
                recharge += soil - capacity
                soil = capacity
            soil -= max(0.0, 0.2 * air[t]) * soil / capacity
            upper += recharge
            fast = quick * (upper - spill) if upper > spill else 0.0
            down = min(seep, upper - fast)
            upper -= fast + down
            lower += down - slow * lower
            flow[t] = fast + slow * lower
        return np.mean((flow - gauged) ** 2)

    def best(p, rain, air, gauged):
        from benchmarks.suite_workloads import REMAT, jnp, lax

        frost, thaw, capacity, shape, quick, slow, spill, seep = p

        def day(state, x):
            (snow, soil, upper, lower), (wet, warm) = state, x
            cold, melt = warm < frost, jnp.minimum(thaw * (warm - frost), snow)
            snow, water = jnp.where(cold, snow + wet, snow - melt), jnp.where(cold, 0, wet + melt)
            recharge = water * (soil / capacity) ** shape
            soil += water - recharge
            recharge, soil = recharge + jnp.maximum(soil - capacity, 0), jnp.minimum(soil, capacity)
            soil -= jnp.maximum(0, 0.2 * warm) * soil / capacity
            upper += recharge
            fast = quick * jnp.maximum(upper - spill, 0)
            down = jnp.minimum(seep, upper - fast)
            lower += down - slow * lower
            return (snow, soil, upper - fast - down, lower), fast + slow * lower

        return jnp.mean((lax.scan(REMAT(day), (0.0, 50.0, 0.0, 0.0), (rain, air))[1] - gauged) ** 2)

    return (
        f,
        (np.array([0.5, 3, 150, 2, 0.3, 0.05, 10, 1.5]), rain, air, r.gamma(2, 0.7, days)),
        best,
    )


def orbit(scale=1):
    """Radial velocities, with Kepler's equation solved by Newton's method at each time."""
    r, n = rng(), 1000 * scale

    def f(p, phases, seen):
        e, swing, turn = p
        total = 0.0
        for i in range(len(phases)):
            E = phases[i]
            while True:
                miss = E - e * math.sin(E) - phases[i]
                E -= miss / (1 - e * math.cos(E))
                if abs(miss) < 1e-12:
                    break
            angle = 2 * math.atan2(
                math.sqrt(1 + e) * math.sin(E / 2), math.sqrt(1 - e) * math.cos(E / 2)
            )
            total += (swing * (math.cos(angle + turn) + e * math.cos(turn)) - seen[i]) ** 2
        return total

    def best(p, phases, seen):
        from benchmarks.suite_workloads import jnp, lax

        e, swing, turn = p

        def miss(E, e):
            return E - e * jnp.sin(E) - phases

        def step(E, e):
            return E - miss(E, e) / (1 - e * jnp.cos(E))

        held = lax.stop_gradient(e)
        E = lax.while_loop(
            lambda E: jnp.abs(miss(E, held)).max() > 1e-12, lambda E: step(E, held), phases
        )
        E = step(E, e)
        angle = 2 * jnp.arctan2(jnp.sqrt(1 + e) * jnp.sin(E / 2), jnp.sqrt(1 - e) * jnp.cos(E / 2))
        return jnp.sum((swing * (jnp.cos(angle + turn) + e * jnp.cos(turn)) - seen) ** 2)

    return f, (np.array([0.4, 1.2, 0.3]), r.uniform(0, 6, n), r.normal(size=n)), best


def rod(scale=1):
    """Heat in a rod, a cell at a time."""
    n, steps = 100, 2000 * scale

    def f(k):
        u = np.zeros(n)
        u[n // 2] = 1.0
        for _ in range(steps):
            new = u.copy()
            for i in range(1, n - 1):
                new[i] = u[i] + 0.2 * k[i] * (u[i + 1] - 2 * u[i] + u[i - 1])
            u = new
        return np.sum(u**2)

    def best(k):
        from benchmarks.suite_workloads import jnp, lax

        def step(u, _):
            return u.at[1:-1].add(0.2 * k[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2])), None

        return jnp.sum(lax.scan(step, jnp.zeros(n).at[n // 2].set(1.0), length=steps)[0] ** 2)

    return f, (rng().uniform(0.5, 1, n),), best


def warping(scale=1):
    """Dynamic time warping."""
    r = rng()

    def f(a, b):
        D = np.full((len(a) + 1, len(b) + 1), np.inf)
        D[0, 0] = 0
        for i in range(1, len(a) + 1):
            for j in range(1, len(b) + 1):
                D[i, j] = (a[i - 1] - b[j - 1]) ** 2 + min(
                    D[i - 1, j], D[i, j - 1], D[i - 1, j - 1]
                )
        return D[-1, -1]

    def best(a, b):
        from benchmarks.suite_workloads import jnp, lax

        def cell(left, x):
            return (left := x[0] + jnp.minimum(x[1], left)), left

        def row(above, x):
            cells = lax.scan(cell, 1e30, ((x - b) ** 2, jnp.minimum(above[1:], above[:-1])))[1]
            return jnp.concatenate([jnp.full(1, 1e30), cells]), None

        return lax.scan(row, jnp.full(len(b) + 1, 1e30).at[0].set(0), a)[0][-1]

    return f, (r.normal(size=200 * scale), r.normal(size=200)), best


def fluid(scale=1):
    """Lennard-Jones energy in a periodic box, with a cut-off."""
    side = round(6 * scale ** (1 / 6))
    box = 1.2 * side

    def f(x):
        at, energy = np.empty((side**3, 3)), 0.0
        for i in range(len(at)):
            at[i, 0], at[i, 1], at[i, 2] = (
                1.2 * (i % side),
                1.2 * (i // side % side),
                1.2 * (i // side**2),
            )
        at = at + x.reshape(-1, 3)
        for i in range(len(at)):
            for j in range(i + 1, len(at)):
                r2 = 0.0
                for k in range(3):
                    d = at[i, k] - at[j, k]
                    if d > box / 2:
                        d -= box
                    elif d < -box / 2:
                        d += box
                    r2 += d * d
                if r2 > 6.25:
                    continue
                inverse = 1 / (r2 * r2 * r2)
                energy += 4 * inverse * (inverse - 1) * (1 - r2 / 6.25)
        return energy

    cells = 1.2 * np.stack([np.arange(side**3) // side**k % side for k in range(3)])

    def best(x):
        from benchmarks.suite_workloads import jnp

        at = cells + x.reshape(-1, 3).T
        d = at[:, :, None] - at[:, None]
        r2 = jnp.sum((d - box * jnp.round(d / box)) ** 2, axis=0) + 9 * jnp.eye(side**3)
        inverse = 1 / (r2 * r2 * r2)
        return jnp.sum(jnp.where(r2 > 6.25, 0, 2 * inverse * (inverse - 1) * (1 - r2 / 6.25)))

    return f, (0.1 * rng().normal(size=3 * side**3),), best


def option(scale=1):
    """An American put on a binomial tree."""
    n = round(500 * scale**0.5)

    def f(p):
        spot, rate, spread = p
        up = math.exp(spread * math.sqrt(1 / n))
        growth = math.exp(rate / n)
        chance = (growth - 1 / up) / (up - 1 / up)
        price = spot * up ** (2.0 * np.arange(n + 1) - n)
        worth = np.maximum(100 - price, 0.0)
        for level in range(n, 0, -1):
            for i in range(level):
                price[i] *= up
                keep = (chance * worth[i + 1] + (1 - chance) * worth[i]) / growth
                worth[i] = keep if keep > 100 - price[i] else 100 - price[i]
        return worth[0]

    def best(p):
        from benchmarks.suite_workloads import REMAT, jnp, lax

        spot, rate, spread = p
        up, growth = jnp.exp(spread * n**-0.5), jnp.exp(rate / n)
        chance = (growth - 1 / up) / (up - 1 / up)

        def back(state, _):
            price, worth = state[0] * up, state[1]
            keep = (chance * jnp.roll(worth, -1) + (1 - chance) * worth) / growth
            return (price, jnp.where(keep > 100 - price, keep, 100 - price)), None

        price = spot * up ** (2.0 * np.arange(n + 1) - n)
        return lax.scan(REMAT(back), (price, jnp.maximum(100 - price, 0)), length=n)[0][1][0]

    return f, (np.array([97.3, 0.05, 0.25]),), best


class Ball:
    def __init__(self, stiffness, damping, drag):
        self.stiffness, self.damping, self.drag = stiffness, damping, drag
        self.height, self.speed, self.path = 2.0, 0.0, []

    def force(self):
        if self.height >= 0:
            return -9.81 - self.drag * self.speed * abs(self.speed)
        return -9.81 - self.stiffness * self.height * (1 - self.damping * self.speed)

    def advance(self, dt):
        self.speed += dt * self.force()
        self.height += dt * self.speed
        self.path.append(self.height)


def bounce(scale=1):
    """An object with methods, an early return, and a list that grows."""
    steps = 20_000 * scale

    def f(p):
        ball = Ball(*p)
        for _ in range(steps):
            ball.advance(4 / steps)
        return np.mean(np.array(ball.path) ** 2)

    def flat(p):
        height, speed, total = 2.0, 0.0, 0.0
        for _ in range(steps):
            push = p[2] * speed * abs(speed) if height >= 0 else p[0] * height * (1 - p[1] * speed)
            speed += 4 / steps * (-9.81 - push)
            height += 4 / steps * speed
            total += height**2
        return total / steps

    def best(p):
        from benchmarks.suite_workloads import REMAT, jnp, lax

        def advance(state, _):
            height, speed = state
            push = jnp.where(
                height >= 0, p[2] * speed * abs(speed), p[0] * height * (1 - p[1] * speed)
            )
            speed += 4 / steps * (-9.81 - push)
            return (height := height + 4 / steps * speed, speed), height

        return jnp.mean(lax.scan(REMAT(advance), (2.0, 0.0), length=steps)[1] ** 2)

    f.flat = flat
    return f, (np.array([900.0, 0.05, 0.02]),), best


def oscillator(scale=1):
    """Heun's method with steps that adapt, on small arrays. Each call has its own length."""

    def f(p):
        def slope(y):
            return np.array([y[1], p[0] * (1 - y[0] ** 2) * y[1] - p[1] * y[0]])

        t, h, end, y = 0.0, 0.01, 20.0 * scale, np.array([2.0, 0.0])
        while t < end:
            h = min(h, end - t)
            first = slope(y)
            second = slope(y + h * first)
            error = h / 2 * np.sqrt(np.sum((second - first) ** 2))
            if error < 1e-4:
                t, y = t + h, y + h / 2 * (first + second)
                if error < 2e-5:
                    h *= 2
            else:
                h /= 2
        return y[0] ** 2 + y[1] ** 2

    return f, (np.array([1.5, 1.1]),), None


def waves(scale=1):
    """Whole arrays through many steps, for memory: all the states together take 640 MB."""
    n, steps = 200, 2000 * scale
    source = np.sin(0.2 * np.arange(steps)) * np.exp(-((np.arange(steps) / 60) ** 2))

    def f(speed, source):
        old, u, total = np.zeros((n, n)), np.zeros((n, n)), 0.0
        for t in range(len(source)):
            new = np.zeros((n, n))
            bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
            new[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - old[1:-1, 1:-1] + speed * bend
            new[50, 60] += source[t]
            old, u = u, new
            total += np.sum(u[5] ** 2)
        return total

    def best(speed, source):
        from benchmarks.suite_workloads import REMAT, jnp, lax

        def step(state, push):
            old, u = state
            bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
            new = (
                jnp.pad(2 * u[1:-1, 1:-1] - old[1:-1, 1:-1] + speed * bend, 1).at[50, 60].add(push)
            )
            return (u, new), jnp.sum(new[5] ** 2)

        stretch = REMAT(lambda state, pushes: lax.scan(step, state, pushes))
        return lax.scan(stretch, (jnp.zeros((n, n)),) * 2, source.reshape(-1, 50))[1].sum()

    return f, (rng().uniform(0.2, 0.3, (n - 2, n - 2)), source), best


SIMULATIONS = {
    f.__name__: f
    for f in (catchment, orbit, rod, warping, fluid, option, bounce, oscillator, waves)
}
