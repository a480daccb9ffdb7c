"""Programs of other kinds, on which Whorl was never tuned. Keep it so: they show what a new program can expect."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from field_ops import Workload, initial, integers, normal

f32, f64, i32 = np.float32, np.float64, np.int32


def shortest_paths() -> Workload:
    """Floyd and Warshall's method on 160 places: a row and a column update the whole matrix in each step."""

    def program(xp, lengths):
        def step(k, d):
            return [xp.minimum(d, xp.take(xp.transpose(d), k)[:, None] + xp.take(d, k)[None])]

        return xp.loop(160, step, [lengths])

    return Workload(program, {"lengths": np.abs(normal(1, 160, 160)) + 0.01})


def knapsack() -> Workload:
    """The best load of 300 items for each capacity up to 2,000: integers, and a gather at shifted places."""

    def program(xp, sizes, values):
        places = xp.constant(np.arange(2001, dtype=i32))

        def step(best, size, value):
            taken = xp.take(best, xp.maximum(places - size, 0)) + value
            return [xp.where(places >= size, xp.maximum(best, taken), best)]

        return xp.scan(step, [xp.zeros([2001], i32)], [sizes, values])

    return Workload(program, {"sizes": integers(2, 80, 300) + 1, "values": integers(3, 100, 300)})


def value_iteration() -> Workload:
    """The values of 200 states under 6 actions, iterated until they converge."""

    def program(xp, moves, rewards):
        def step(v, _):
            better = xp.max(rewards + 0.95 * xp.einsum("ast,t->as", moves, v), 0)
            return [better, xp.max(xp.abs(better - v))]

        return xp.while_loop(lambda _, change: change > 1e-6, step, [xp.zeros([200], f64), xp.constant(f64(1))])[:1]

    moves = np.exp(normal(4, 6, 200, 200, dtype=f64))
    inputs = {"moves": moves / moves.sum(-1, keepdims=True), "rewards": normal(5, 6, 200, dtype=f64)}
    return Workload(program, inputs, tolerance=1e-6)


def mixture_fit() -> Workload:
    """40 rounds of expectation and maximisation, for 8 Gaussians on 4,000 points in 4 dimensions."""

    def program(xp, x):
        def step(_, means, spreads, shares):
            z = (x[:, None] - means[None]) / spreads[None]
            belongs = xp.softmax(xp.log(shares) - xp.sum(0.5 * z * z + xp.log(spreads)[None], -1))
            counts = xp.sum(belongs, 0)
            means = xp.transpose(belongs) @ x / counts[:, None]
            squares = xp.transpose(belongs) @ (x * x) / counts[:, None]
            return [means, xp.sqrt(squares - means * means + 1e-3), counts / 4000.0]

        return xp.loop(40, step, [x[:8], xp.zeros([8, 4]) + 1.0, xp.zeros([8]) + 0.125])

    return Workload(program, {"x": normal(6, 4000, 4) + 4 * normal(7, 8, 4)[np.arange(4000) % 8]}, tolerance=0.01)


def filter_bank() -> Workload:
    """32 second-order recursive filters over 16,000 samples of sound."""

    def program(xp, sound, a1, a2):
        def step(y1, y2, x):
            y = x + a1 * y1 + a2 * y2
            return [y, y1, y]

        return xp.scan(step, [xp.zeros([32]), xp.zeros([32])], [sound], emits=f32)[2:]

    poles = {"a1": (1.9 * np.cos(np.linspace(0.1, 3, 32))).astype(f32), "a2": np.full(32, -0.9025, f32)}
    return Workload(program, {"sound": normal(8, 16000), **poles})


def sphere_tracing() -> Workload:
    """The depth of a torus along 128 x 128 rays, each of which marches until it hits or leaves."""

    def program(xp, us, vs):
        def depth(u, v):
            direction = xp.stack([u, v, 1.0 + 0.0 * u])
            direction = direction * xp.rsqrt(xp.sum(direction * direction))

            def step(t, _, n):
                p = t * direction - xp.constant(f32([0, 0, 3]))
                ring = xp.sqrt(p[0] * p[0] + p[1] * p[1]) - 1.0
                gap = xp.sqrt(ring * ring + p[2] * p[2]) - 0.4
                return [t + gap, gap, n + 1]

            start = [xp.zeros([]), xp.constant(f32(1)), xp.zeros([], i32)]
            t = xp.while_loop(lambda t, gap, n: (gap > 1e-3) & (t < 8.0) & (n < 80), step, start)[0]
            return xp.minimum(t, 8.0)

        return [xp.map(depth, [us, vs], f32)]

    us, vs = np.meshgrid(*[np.linspace(-0.6, 0.6, 128, dtype=f32)] * 2)
    return Workload(program, {"us": us.ravel(), "vs": vs.ravel()}, tolerance=0.02)


def factorisation() -> Workload:
    """100 multiplicative updates that split a 400 x 300 matrix into positive factors of rank 16."""

    def program(xp, x, w, h):
        def step(_, w, h):
            h = h * (xp.transpose(w) @ x) / (xp.transpose(w) @ w @ h + 1e-6)
            return [w * (x @ xp.transpose(h)) / (w @ (h @ xp.transpose(h)) + 1e-6), h]

        return xp.loop(100, step, [w, h])

    inputs = {"x": normal(9, 400, 300), "w": normal(10, 400, 16), "h": normal(11, 16, 300)}
    return Workload(program, {name: np.abs(value) for name, value in inputs.items()}, tolerance=0.01)


def policy_grad() -> Workload:
    """The gradient of 200 steps in which a small network steers 64 damped springs."""

    def program(xp, state, **w):
        def step(_, state, cost):
            push = xp.tanh(xp.tanh(state @ w["w1"] + w["b1"]) @ w["w2"])
            x, v = state[:, :2], state[:, 2:]
            v = v + 0.02 * (push - x - 0.1 * v)
            return [xp.concat([x + 0.02 * v, v], 1), cost + xp.mean(x * x) + 0.01 * xp.mean(push * push)]

        return xp.loop(200, step, [state, xp.zeros([])])[1:]

    weights = initial(12, {"w1": (4, 32), "b1": (32,), "w2": (32, 2)})
    return Workload(program, {"state": normal(13, 64, 4), **weights}, wrt=list(weights))


WORKLOADS: dict[str, Callable[[], Workload]] = {
    make.__name__: make
    for make in (
        shortest_paths,
        knapsack,
        value_iteration,
        mixture_fit,
        filter_bank,
        sphere_tracing,
        factorisation,
        policy_grad,
    )
}
